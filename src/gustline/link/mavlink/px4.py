"""PX4, flown in its Offboard mode."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import ClassVar

import numpy as np
from msgspec.structs import replace

from gustline.control import Settings
from gustline.link.findings import Finding, NotReady
from gustline.link.mavlink.autopilot import Autopilot, Reading, Request, Stage
from gustline.link.mavlink.dialect import Message, mavlink
from gustline.link.mavlink.px4_airframe import WIRING, Pin, authority, pins
from gustline.logs.frames import attitude_from_ned, enu_from_ned, flu_from_frd
from gustline.vehicle import Array, Command, State
from gustline.vehicle.attitudes import to_world

MODES = {
    "MANUAL": (1, 0),
    "ALTITUDE": (2, 0),
    "POSITION": (3, 0),
    "ORBIT": (3, 1),
    "POSITION_SLOW": (3, 2),
    "TAKEOFF": (4, 2),
    "HOLD": (4, 3),
    "MISSION": (4, 4),
    "RETURN": (4, 5),
    "LAND": (4, 6),
    "ACRO": (5, 0),
    "OFFBOARD": (6, 0),
    "STABILIZED": (7, 0),
    "TERMINATION": (10, 0),
}
"""The main mode and the sub-mode, which are the upper two bytes of a heartbeat's `custom_mode`."""
_MODE_NAMES = {main << 16 | sub << 24: name for name, (main, sub) in MODES.items()}

_OLDEST = (1, 14, 0)
_LOSS_TIME, _LONGEST_LOSS_TIME = 0.2, 0.3  # s
_TO_POSITION, _TO_RETURN, _TO_HOLD = 0, 3, 5  # of COM_OBL_RC_ACT
_NO_STICKS = 4  # of COM_RC_IN_MODE
_TERMINATION_OFF = 121212  # of CBRK_FLIGHTTERM
_MOST_BATTERY_SCALE = 1.3
_TAKING_THRUST = (
    mavlink.MAV_TYPE_QUADROTOR,
    mavlink.MAV_TYPE_HEXAROTOR,
    mavlink.MAV_TYPE_OCTOROTOR,
    mavlink.MAV_TYPE_COAXIAL,
)
_LOCATED = (
    mavlink.ESTIMATOR_ATTITUDE
    | mavlink.ESTIMATOR_VELOCITY_HORIZ
    | mavlink.ESTIMATOR_VELOCITY_VERT
    | mavlink.ESTIMATOR_POS_HORIZ_REL
)
SAFE_PARAMETERS = {"COM_OF_LOSS_T": _LOSS_TIME, "COM_OBL_RC_ACT": _TO_HOLD}
"""What the checks demand of a PX4 on its defaults, with a global position."""
_RATE_GAINS = [[f"MC_{axis}RATE_{term}" for term in "KPD"] for axis in ("ROLL", "PITCH")]
_LOST = Finding(
    "PX4's estimator has no valid position.",
    "Wait for a GPS fix, or feed it motion capture or vision (EKF2_EV_CTRL).",
)
_IN_FAILSAFE = Finding(
    "PX4 is in a failsafe, from which commands could return it to Offboard with no switch.",
    "Switch to Position or Hold first.",
)


def mode_request(name: str) -> Request:
    custom = mavlink.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED
    return Request(mavlink.MAV_CMD_DO_SET_MODE, (custom, *MODES[name]))


class PX4(Autopilot):
    NAME = "PX4"
    KIND = mavlink.MAV_AUTOPILOT_PX4
    PARAMETERS = (
        "THR_MDL_FAC",
        "MPC_THR_HOVER",
        "MC_BAT_SCALE_EN",
        "BAT1_N_CELLS",
        "BAT1_V_CHARGED",
        "COM_OF_LOSS_T",
        "COM_OBL_RC_ACT",
        "COM_RC_IN_MODE",
        "CBRK_FLIGHTTERM",
        "MAV_FWDEXTSP",
        *(name for axis in _RATE_GAINS for name in axis),
        *WIRING,
    )
    SIGNATURE = "MPC_THR_HOVER"
    CURVE = ("THR_MDL_FAC",)
    BYTEWISE = True
    OBEDIENT_MODES = ("OFFBOARD",)
    TAKE_OFF_MODES = ("TAKEOFF", "HOLD")
    POLLED: ClassVar = {"HEARTBEAT": 20.0}  # its own rate is fixed at 1 Hz

    def mode(self) -> str:
        number = self.latest["HEARTBEAT"].custom_mode
        return _MODE_NAMES.get(number, f"MODE_{number >> 16 & 0xFF}_{number >> 24}")

    def mode_after(self, request: Request) -> str | None:
        return next((name for name in MODES if request == mode_request(name)), None)

    def streams(self) -> dict[str, float]:
        return {
            "ODOMETRY": self.rate,
            "HIGHRES_IMU": self.rate,
            **({"SERVO_OUTPUT_RAW": self.rate} if self._pins else {}),
            "ESTIMATOR_STATUS": 5.0,
            "GLOBAL_POSITION_INT": 2.0,
            "EXTENDED_SYS_STATE": 5.0,
            "SYS_STATUS": 5.0,
        }

    def read(self, message: Message) -> Reading | None:
        """ODOMETRY alone has the whole state under one stamp, and counts the resets."""
        if message.get_type() != "ODOMETRY":
            return None
        attitude = np.array([message.q], dtype=float)
        velocity = np.array([[message.vx, message.vy, message.vz]])
        if message.child_frame_id == mavlink.MAV_FRAME_BODY_FRD:
            velocity = to_world(attitude, velocity)
        state = State(
            enu_from_ned(np.array([[message.x, message.y, message.z]]))[0],
            attitude_from_ned(attitude)[0],
            enu_from_ned(velocity)[0],
            flu_from_frd(np.array([message.rollspeed, message.pitchspeed, message.yawspeed])),
            self.voltage(),
            specific_force=self.specific_force(message.time_usec / 1e6),
        )
        return Reading(message.time_usec * 1000, state)

    def objection(self) -> str | None:
        """On rates, Offboard needs no position: no failsafe acts, and ODOMETRY drifts on.

        The failsafe for lost commands ends when they return, and PX4 re-enters Offboard unasked.
        """
        if not self._estimates(_LOCATED):
            return _LOST.problem
        return _IN_FAILSAFE.problem if self._in_failsafe else None

    def resets(self) -> int:
        odometry = self.latest.get("ODOMETRY")
        return odometry.reset_counter if odometry else 0

    def thrust(self, command: Command, state: State) -> float:
        """PX4 scales the field for the battery, and solves f u² + (1 − f) u for the throttle u."""
        factor, throttle = self._thrust_factor, command.collective_throttle
        wanted = factor * throttle**2 + (1 - factor) * throttle
        return wanted / self._battery_scale(state.voltage)

    def hover_thrust(self) -> tuple[str, float] | None:
        hover = self.parameters.get("MPC_THR_HOVER")
        return None if hover is None else ("MPC_THR_HOVER", hover)

    def throttles(self) -> Array | None:
        outputs = self.latest.get("SERVO_OUTPUT_RAW")
        if not self._pins or outputs is None or outputs.port != 0:
            return None
        pulses = np.array([getattr(outputs, f"servo{pin.number}_raw") for pin in self._pins])
        _, shortest, longest = np.transpose(self._pins)
        return ((pulses - shortest) / np.maximum(longest - shortest, 1)).clip(0, 1)

    def settings(self, settings: Settings) -> Settings:
        """The rate loop's lag follows from its gains, and from what the vehicle makes of them."""
        gains = np.array([[self.parameters.get(n, np.nan) for n in axis] for axis in _RATE_GAINS])
        overall, proportional, derivative = gains.T
        loop = overall * authority(self.vehicle, self._thrust_factor)[:2]
        chosen = settings.rate_time_constant != Settings().rate_time_constant
        if chosen or not (np.isfinite(gains).all() and (loop * proportional > 0).all()):
            return settings
        lag = np.mean((1 + loop * derivative) / (loop * proportional))
        return replace(settings, rate_time_constant=float(np.clip(lag, 0.01, 0.3)))

    def engage(self) -> Request:
        return mode_request("OFFBOARD")

    def hand_back(self) -> Sequence[Request]:
        return [mode_request("HOLD"), mode_request("POSITION")]

    def land(self) -> Request:
        return mode_request("LAND")

    def take_off(self, height: float) -> Iterator[Stage]:
        place = self.latest.get("GLOBAL_POSITION_INT")
        if place is None:
            problem = "PX4 takes off to a given height only with a global position."
            raise NotReady([Finding(problem, "Take off by hand, and then switch to Offboard.")])
        here, altitude = [math.nan] * 6, place.alt / 1000 + height
        yield Stage(
            "enter its take-off mode",
            Request(mavlink.MAV_CMD_NAV_TAKEOFF, (*here, altitude)),
            lambda: self.mode() == "TAKEOFF",
        )
        arm = Request(mavlink.MAV_CMD_COMPONENT_ARM_DISARM, (1,))
        yield Stage("arm", arm, lambda: self.armed, patience=30.0)
        yield Stage("climb", None, self._hovers, patience=20.0 + 2 * height)

    def checks(self) -> Iterable[Finding]:
        yield from self._check_firmware()
        if not self._estimates(_LOCATED):
            yield _LOST
        if self._in_failsafe:
            yield _IN_FAILSAFE
        yield from self._check_failsafes()
        if self.parameters.get("MC_BAT_SCALE_EN"):
            yield Finding(
                "MC_BAT_SCALE_EN is 1, and Gustline can undo that scaling only roughly, since PX4 "
                "does not report it.",
                "Set MC_BAT_SCALE_EN to 0, and give the vehicle file's motor a `voltage`.",
                {"MC_BAT_SCALE_EN": 0},
                refuses=False,
            )

    def _check_firmware(self) -> Iterator[Finding]:
        if self.version is not None and self.version < _OLDEST:
            yield Finding(
                f"PX4 {'.'.join(map(str, self.version))} has other failsafes than those that "
                "Gustline checks.",
                "Update to PX4 1.14 or later.",
            )
        if (kind := self.latest["HEARTBEAT"].type) not in _TAKING_THRUST:
            yield Finding(
                f"MAV_TYPE is {kind}, for which PX4 does not read Gustline's thrust as upward.",
                "On a multirotor, set MAV_TYPE to 2 (four rotors), 13 (six) or 14 (eight or more).",
            )
        if self.parameters.get("MAV_FWDEXTSP") == 0:
            yield Finding(
                "MAV_FWDEXTSP is 0, so PX4 ignores Gustline's commands.",
                "Set MAV_FWDEXTSP to 1.",
                {"MAV_FWDEXTSP": 1},
            )
        needed = ("THR_MDL_FAC", "COM_OF_LOSS_T", "COM_OBL_RC_ACT")
        if missing := [name for name in needed if name not in self.parameters]:
            yield Finding(
                f"PX4 did not give {', '.join(missing)}.",
                "Check that the link carries packets both ways, and try again.",
            )

    def _check_failsafes(self) -> Iterator[Finding]:
        loss_time = self.parameters.get("COM_OF_LOSS_T", _LOSS_TIME)
        shortest = 3 / self.rate
        good = round(max(_LOSS_TIME, shortest), 2)
        if not shortest - 0.01 <= loss_time <= _LONGEST_LOSS_TIME + 0.001:
            harm = (
                "PX4 would leave Offboard at the first late command"
                if loss_time < shortest
                else "after a cut link PX4 would keep turning at the last rates for that long"
            )
            yield Finding(
                f"COM_OF_LOSS_T is {loss_time:g} s: {harm}.",
                f"Set COM_OF_LOSS_T to {good:g}.",
                {"COM_OF_LOSS_T": good},
            )
        yield from self._check_loss_action()
        if self.parameters.get("CBRK_FLIGHTTERM", _TERMINATION_OFF) != _TERMINATION_OFF:
            yield Finding(
                "CBRK_FLIGHTTERM lets PX4 stop the motors at a tilt past FD_FAIL_R or FD_FAIL_P.",
                "Keep `limits.tilt` in the settings well below both.",
                refuses=False,
            )

    def _check_loss_action(self) -> Iterator[Finding]:
        """Hold and Return need a global position, and Position needs a pilot's sticks."""
        action = self.parameters.get("COM_OBL_RC_ACT")
        indoors = self._estimates(_LOCATED) and not self._estimates(mavlink.ESTIMATOR_POS_HORIZ_ABS)
        saving = (_TO_POSITION,) if indoors else (_TO_HOLD, _TO_RETURN)
        if action is not None and action not in saving:
            yield Finding(
                f"COM_OBL_RC_ACT is {action:g}, which may not keep the vehicle in the air after a "
                f"cut link{', with no global position' if indoors else ''}.",
                f"Set COM_OBL_RC_ACT to {saving[0]} ({'Position' if indoors else 'Hold'}).",
                {"COM_OBL_RC_ACT": saving[0]},
            )
        if self.parameters.get("COM_RC_IN_MODE") == _NO_STICKS:
            yield Finding(
                "COM_RC_IN_MODE is 4, so no pilot can take over"
                + (", and with no global position PX4 cannot hold alone." if indoors else "."),
                "Connect a radio, and set COM_RC_IN_MODE to 0.",
                refuses=indoors,
            )

    def _estimates(self, flags: int) -> bool:
        status = self.latest.get("ESTIMATOR_STATUS")
        return status is not None and status.flags & flags == flags

    def _hovers(self) -> bool:
        return self.airborne and self.mode() == "HOLD" and abs(self.latest["ODOMETRY"].vz) < 0.2

    @property
    def _in_failsafe(self) -> bool:
        critical = self.latest["HEARTBEAT"].system_status == mavlink.MAV_STATE_CRITICAL
        return critical and not self.obeys

    @cached_property
    def _pins(self) -> list[Pin]:
        return pins(self.vehicle, self.parameters)

    @property
    def _thrust_factor(self) -> float:
        factor = self.parameters.get("THR_MDL_FAC", 0.0)
        return factor if 0 < factor <= 1 else 0.0

    def _battery_scale(self, voltage: float | None) -> float:
        if not (self.parameters.get("MC_BAT_SCALE_EN") and voltage):
            return 1.0
        charged = self.parameters.get("BAT1_N_CELLS", 0) * self.parameters.get("BAT1_V_CHARGED", 0)
        return min(max(charged / voltage, 1.0), _MOST_BATTERY_SCALE)
