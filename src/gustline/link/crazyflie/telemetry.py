"""The log blocks that Gustline asks for, and their values in its own units and frames.

`stateEstimateZ` comes in mm, mm/s and mrad/s, with pitch nose up and a packed quaternion, and
`acc` in g.
"""

import math
import struct
from enum import IntFlag
from typing import NamedTuple

import numpy as np

from gustline.link.clock import SECOND
from gustline.link.crazyflie.packets import FULL_SCALE
from gustline.vehicle import GRAVITY, Array, State

LOG_TYPES = {"B": 1, "H": 2, "I": 3, "b": 4, "h": 5, "f": 7, "e": 8}  # by `struct`'s codes
_STAMP_RANGE = 1 << 24  # ms


class Block(NamedTuple):
    number: int
    variables: dict[str, str]
    """Each with the type that it is sent as. Together they have at most 26 bytes."""

    def values(self, data: bytes) -> tuple[float, ...]:
        return struct.unpack("<" + "".join(self.variables.values()), data)


def _each(pattern: str, names: str, code: str) -> dict[str, str]:
    return {pattern.format(name): code for name in names.split()}


INERTIAL = Block(
    1,
    _each("stateEstimateZ.rate{}", "Roll Pitch Yaw", "h")
    | _each("acc.{}", "x y z", "e")
    | _each("motor.m{}", "1 2 3 4", "H"),
)
MOTION = Block(
    2,
    _each("stateEstimateZ.{}", "x y z vx vy vz", "h")
    | {"stateEstimateZ.quat": "I"}
    | _each("{}", "pm.vbatMV supervisor.info ctrltarget.thrust stabilizer.thrust", "H"),
)
HEALTH = Block(3, _each("kalman.varP{}", "X Y Z", "f") | {"pm.state": "b"})


class Info(IntFlag):
    """The bits of `supervisor.info`."""

    CAN_ARM = 0x001
    ARMED = 0x002
    ARMS_ITSELF = 0x004
    CAN_FLY = 0x008
    FLYING = 0x010
    TUMBLED = 0x020
    LOCKED = 0x040
    CRASHED = 0x080
    PLANNER_ACTIVE = 0x100
    PLAN_FINISHED = 0x200


class Reading(NamedTuple):
    stamp: int  # ns, since the Crazyflie started
    state: State
    info: Info
    asked_thrust: int  # by the set-point that counts; the planner's has 0
    thrust: int  # what the onboard controller gives
    throttles: Array | None  # M1 to M4

    @property
    def aloft(self) -> bool:
        """The firmware says that it flies until 2 s after its motors stop."""
        return Info.FLYING in self.info and self.thrust > 0


class Health(NamedTuple):
    velocity_variances: Array  # m²/s²
    power_state: int


class Telemetry:
    """Joins the two quick blocks into readings."""

    def __init__(self, period: int) -> None:
        self._period = period  # ms
        self._time = 0  # ms
        self._inertial: tuple[int, tuple[float, ...]] | None = None
        self.health: Health | None = None

    def read(self, data: bytes) -> Reading | None:
        """Raises `ValueError` for a packet that is damaged or of no block of ours."""
        block = {each.number: each for each in (INERTIAL, MOTION, HEALTH)}.get(data[0])
        if block is None:
            raise ValueError("it is of a log block that Gustline did not ask for")
        try:
            stamp, values = int.from_bytes(data[1:4], "little"), block.values(data[4:])
        except struct.error:
            raise ValueError("its length is wrong") from None
        if block is MOTION:
            return self._reading(stamp, values)
        if block is INERTIAL:
            self._inertial = stamp, values
        else:
            self.health = Health(np.array(values[:3]), int(values[3]))
        return None

    def _reading(self, stamp: int, values: tuple[float, ...]) -> Reading:
        packed, millivolts, info, asked, thrust = map(int, values[6:])
        motion = np.array(values[:6]) / 1000
        state = State(motion[:3], unpacked_quaternion(packed), motion[3:], None, millivolts / 1000)
        throttles = None
        if self._inertial and abs(_since(self._inertial[0], stamp)) <= self._period:
            inertial, self._inertial = np.array(self._inertial[1]), None
            state.body_rates = inertial[:3] * (1e-3, -1e-3, 1e-3)  # the pitch rate is nose up
            state.specific_force = inertial[3:6] * GRAVITY
            throttles = inertial[6:] / FULL_SCALE
        self._time += _since(self._time, stamp) if self._time else stamp
        return Reading(self._time * SECOND // 1000, state, Info(info), asked, thrust, throttles)


def _since(earlier: int, stamp: int) -> int:
    """[ms]. A stamp wraps after 4.7 hours."""
    return (stamp - earlier + _STAMP_RANGE // 2) % _STAMP_RANGE - _STAMP_RANGE // 2


def unpacked_quaternion(packed: int) -> Array:
    """Two bits place the largest of x, y, z and w. Each other has a sign bit and nine of size."""
    fields = [packed >> shift & 0x3FF for shift in (20, 10, 0)]
    parts = [(field & 0x1FF) / 0x1FF * math.sqrt(0.5) * (-1) ** (field >> 9) for field in fields]
    rest = 1 - sum(part * part for part in parts)
    if rest < 0.2:
        raise ValueError("its quaternion is no rotation")
    parts.insert(packed >> 30, math.sqrt(rest))
    return np.array([parts[3], *parts[:3]])
