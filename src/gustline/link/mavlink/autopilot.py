"""All that is particular to one autopilot. It translates, and neither sends nor waits."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from gustline.control import Settings
from gustline.control.model.dynamics import Actuation
from gustline.link.clock import SECOND
from gustline.link.controllers import is_credible
from gustline.link.findings import Finding
from gustline.link.mavlink.dialect import Message, mavlink
from gustline.logs.frames import attitude_from_ned, enu_from_ned, flu_from_frd
from gustline.vehicle import Array, Command, State, Vehicle
from gustline.vehicle.signals import GRAVITY

Version = tuple[int, int, int]


class Request(NamedTuple):
    """A COMMAND_LONG. Parameters that are left out are 0."""

    command: int
    parameters: tuple[float, ...] = ()


@dataclass(frozen=True)
class Stage:
    """A request that is repeated until it is accepted, and then `done` is waited for."""

    purpose: str  # completes "The autopilot did not ..."
    request: Request | None
    done: Callable[[], bool]
    patience: float = 10.0  # s


class Reading(NamedTuple):
    stamp: int  # ns since the autopilot started
    state: State


class Target(NamedTuple):
    """The fields of SET_ATTITUDE_TARGET, in MAVLink's frames."""

    type_mask: int
    quaternion_wxyz: Sequence[float]
    body_rates: Sequence[float]  # rad/s
    thrust: float


class Autopilot(ABC):
    """Through mavros only the parameters and `thrust` are used, and no message is ever heard."""

    NAME: ClassVar[str]
    KIND: ClassVar[int]
    """The MAV_AUTOPILOT of its heartbeat."""
    PARAMETERS: ClassVar[Sequence[str]]
    """Those to read, under every name that they have had. One that it lacks is left out."""
    SIGNATURE: ClassVar[str]
    """A parameter that tells its parameters from other autopilots'."""
    CURVE: ClassVar[Sequence[str]]
    """Those without which `thrust` is wrong."""
    BYTEWISE: ClassVar[bool] = False
    """Whether an integer parameter's bytes, not its value, are sent as the float."""
    ACTUATION: ClassVar[Actuation] = "rates"
    OBEDIENT_MODES: ClassVar[Sequence[str]]
    TAKE_OFF_MODES: ClassVar[Sequence[str]] = ()
    """Those that it enters unasked during `take_off`. Any other is taken as the pilot's choice."""
    POLLED: ClassVar[Mapping[str, float]] = {}
    """Messages that it will not stream faster, and so are asked for one by one [Hz]."""
    OUR_TYPE: ClassVar[int] = mavlink.MAV_TYPE_ONBOARD_CONTROLLER
    """What Gustline's heartbeat must call itself, for the failsafe to miss it."""
    LATENCY: ClassVar[float] = 0.0
    """What it adds to the link's round trip, from a state's stamp until a command acts [s]."""

    def __init__(
        self,
        parameters: Mapping[str, float],
        vehicle: Vehicle,
        rate: float = 50.0,
        version: Version | None = None,
        source_system: int = 255,
    ) -> None:
        self.parameters, self.vehicle = dict(parameters), vehicle
        self.rate, self.version, self.source_system = rate, version, source_system
        self.latest: dict[str, Message] = {}
        """The newest message of each type. The link keeps it, before it calls `read`."""
        self._paired = -1

    @abstractmethod
    def mode(self) -> str:
        """Its name, from the latest heartbeat."""

    @abstractmethod
    def mode_after(self, request: Request) -> str | None:
        """The mode that this request asks for, if it asks for one."""

    @abstractmethod
    def checks(self) -> Iterable[Finding]:
        """Of its parameters, version and position. The link checks streams and hover thrust."""

    @abstractmethod
    def thrust(self, command: Command, state: State) -> float:
        """The `thrust` field that makes the rotors give `command.collective_thrust`."""

    @abstractmethod
    def hover_thrust(self) -> tuple[str, float] | None:
        """The parameter that holds its own idea of hovering, and that as a `thrust` field."""

    @abstractmethod
    def engage(self) -> Request:
        """Into the mode in which it obeys."""

    @abstractmethod
    def hand_back(self) -> Sequence[Request]:
        """Into a mode that holds the vehicle. Each later one is for when the earlier is refused."""

    @abstractmethod
    def take_off(self, height: float) -> Iterable[Stage]:
        """From disarmed on the ground, to its own hover `height` [m] above. May be a generator."""

    @abstractmethod
    def land(self) -> Request:
        """Into its own landing, at the end of which it disarms."""

    def thrust_checks(self) -> Iterable[Finding]:
        """Those of `checks` that need only parameters, and decide what a command means."""
        return ()

    def streams(self) -> dict[str, float]:
        """The messages to ask for [Hz]. Those at `rate` are needed, and are checked."""
        return {
            "LOCAL_POSITION_NED": self.rate,
            "ATTITUDE_QUATERNION": self.rate,
            "HEARTBEAT": 20.0,
            "EXTENDED_SYS_STATE": 5.0,
            "SYS_STATUS": 5.0,
        }

    def settings(self, settings: Settings) -> Settings:
        """The user's settings, with what follows from the parameters where they left a default."""
        return settings

    def top_throttle(self) -> float:
        """The most that it ever sends to an ESC."""
        return 1.0

    def read(self, message: Message) -> Reading | None:
        """The state that this message completes. It is shown every message."""
        if message.get_type() not in ("LOCAL_POSITION_NED", "ATTITUDE_QUATERNION"):
            return None
        place, turn = map(self.latest.get, ("LOCAL_POSITION_NED", "ATTITUDE_QUATERNION"))
        if place is None or turn is None or place.time_boot_ms == self._paired:
            return None
        if abs(place.time_boot_ms - turn.time_boot_ms) > 500 / self.rate:
            return None
        self._paired = place.time_boot_ms
        motion = np.array([[place.x, place.y, place.z], [place.vx, place.vy, place.vz]])
        position, velocity = enu_from_ned(motion)
        state = State(
            position,
            attitude_from_ned(np.array([[turn.q1, turn.q2, turn.q3, turn.q4]]))[0],
            velocity,
            flu_from_frd(np.array([turn.rollspeed, turn.pitchspeed, turn.yawspeed])),
            self.voltage(),
            specific_force=self.specific_force(place.time_boot_ms / 1000),
        )
        return Reading(place.time_boot_ms * SECOND // 1000, state)

    def objection(self) -> str | None:
        """Why it must get no commands just now, though it would obey them."""
        return None

    def resets(self) -> int:
        """A number that changes when its estimator says that it was reset."""
        return 0

    def target(self, command: Command, state: State) -> Target:
        rates = flu_from_frd(command.body_rates).tolist()
        ignored = mavlink.ATTITUDE_TARGET_TYPEMASK_ATTITUDE_IGNORE
        return Target(ignored, (1.0, 0.0, 0.0, 0.0), rates, self.thrust(command, state))

    def throttles(self) -> Array | None:
        """What its ESCs were last sent, in [0, 1] and the vehicle file's order, for `identify`."""
        return None

    def voltage(self) -> float | None:
        """Of the battery [V], if it is near enough to the vehicle file's to be believed."""
        if (status := self.latest.get("SYS_STATUS")) is None:
            return None
        voltage = status.voltage_battery / 1000
        known = status.voltage_battery < 0xFFFF
        return voltage if known and is_credible(voltage, self.vehicle) else None

    def specific_force(self, time: float) -> Array | None:
        """From HIGHRES_IMU or SCALED_IMU, if one is streamed and was taken near `time` [s]."""
        if imu := self.latest.get("HIGHRES_IMU"):
            taken, unit = imu.time_usec / 1e6, 1.0
        elif imu := self.latest.get("SCALED_IMU"):
            taken, unit = imu.time_boot_ms / 1000, GRAVITY / 1000
        else:
            return None
        force = flu_from_frd(unit * np.array([imu.xacc, imu.yacc, imu.zacc], dtype=float))
        return force if abs(time - taken) < 1.5 / self.rate else None

    @property
    def armed(self) -> bool:
        return bool(self.latest["HEARTBEAT"].base_mode & mavlink.MAV_MODE_FLAG_SAFETY_ARMED)

    @property
    def airborne(self) -> bool:
        status = self.latest.get("EXTENDED_SYS_STATE")
        aloft = status is not None and status.landed_state > mavlink.MAV_LANDED_STATE_ON_GROUND
        return self.armed and aloft

    @property
    def obeys(self) -> bool:
        return self.armed and self.mode() in self.OBEDIENT_MODES
