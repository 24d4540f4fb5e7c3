"""What the vehicle and the user's limits allow the reference."""

import math
from typing import NamedTuple

from gustline import jit
from gustline.control.model.dynamics import angular_authority, speed_scale
from gustline.control.reference.governor import Envelope
from gustline.control.reference.slip import Attempt
from gustline.control.reference.transition import Departure
from gustline.control.settings import Limits
from gustline.control.signals import Setup
from gustline.trajectory.feasibility import usable_thrust
from gustline.vehicle import GRAVITY, Vehicle

_CATCHING_UP = 0.7 * GRAVITY  # m/s², of the governor
_MARGIN, _RATE_MARGIN = 0.95, 0.8  # of a limit
# The acceleration [g], the body rate [rad/s], the share of the angular acceleration that hover
# leaves room for, and that of the usable thrust beyond the weight.
_EASY, _URGENT = (0.8, 3.0, 0.085, 0.85), (0.9, 7.0, 0.55, 1.0)
_SLEW_SHARE = 0.45  # of an autopilot's limit on the angular acceleration
_SLIP_SNAP = 0.5  # of the urgent pace's
_YAW_SHARE, _YAW_RATE = 0.3, 2.0  # of that too, and rad/s
_YAW_RAMP = 0.2  # s
_MOST_YAWING = 5.0  # rad/s²; with more, the horizon's end turns farther than one iteration can


class Pace(NamedTuple):
    """The limits of a transition to a still goal, in SI units."""

    speed: float
    acceleration: float
    jerk: float
    snap: float
    thrust: float


def paces(vehicle: Vehicle, limits: Limits, slew: float = math.inf) -> tuple[Pace, Pace]:
    """The easy and the urgent one. `slew` is the autopilot's limit in roll and pitch [rad/s²]."""
    speed = min(speed_scale(vehicle.arm), _MARGIN * (limits.speed or math.inf))
    rate = _RATE_MARGIN * (limits.body_rate or math.inf)
    snap = GRAVITY * angular_authority(vehicle)[:2].min()
    most_snap = GRAVITY * _SLEW_SHARE * slew
    spare = usable_thrust(vehicle) - GRAVITY
    easy, urgent = (
        Pace(
            speed,
            lean * GRAVITY,
            GRAVITY * min(turn, rate),
            min(share * snap, most_snap),
            GRAVITY + used * spare,
        )
        for lean, turn, share, used in (_EASY, _URGENT)
    )
    return easy, urgent


def _tilt_tangent(limits: Limits) -> float:
    return math.tan(min(_MARGIN * (limits.tilt or math.inf), 1.5))


def approach_acceleration(vehicle: Vehicle, limits: Limits) -> float:
    """The governor's [m/s²]."""
    spare = usable_thrust(vehicle) - GRAVITY
    return min(_CATCHING_UP, 0.8 * GRAVITY * _tilt_tangent(limits), 0.8 * spare)


def set_up_governor(routine: jit.Routine, vehicle: Vehicle, limits: Limits) -> None:
    envelope = routine.record(Envelope)
    envelope.thrust, envelope.tilt_tangent = usable_thrust(vehicle), _tilt_tangent(limits)
    envelope.approach_speed = paces(vehicle, limits)[0].speed
    envelope.approach_acceleration = approach_acceleration(vehicle, limits)
    envelope.speed = limits.speed or 1e3
    envelope.box_min[:], envelope.box_max[:] = limits.box
    envelope.yaw_acceleration = 2 * _YAW_SHARE * angular_authority(vehicle)[2]


def set_up_planning(routine: jit.Routine, vehicle: Vehicle, limits: Limits) -> tuple[Pace, Pace]:
    """Write the limits of transitions and slips, and return the `paces`."""
    wish, authority = routine.record(Departure), angular_authority(vehicle)
    easy, urgent = paces(vehicle, limits, routine.record(Setup).most_turning[:2].min())
    rate = _RATE_MARGIN * (limits.body_rate or math.inf)
    yawing = min(_YAW_SHARE * authority[2], _MOST_YAWING)
    wish.tilt_tangent = _MARGIN * _tilt_tangent(limits)
    wish.speed[1], wish.acceleration[1] = min(_YAW_RATE, rate), yawing
    wish.jerk[1], wish.snap[1] = 2 * yawing / _YAW_RAMP, 6 * yawing / _YAW_RAMP**2
    attempt = routine.record(Attempt)
    attempt.jerk[:] = easy.jerk, wish.jerk[1]
    attempt.snap[:] = _SLIP_SNAP * urgent.snap, wish.snap[1]
    return easy, urgent
