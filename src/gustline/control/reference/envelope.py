"""What the vehicle and the user's limits allow the reference."""

import math
from typing import Any, NamedTuple

import casadi as ca

from gustline import jit
from gustline.control.given import Ability, Bounds, GivenLimits
from gustline.control.reference.governor import Envelope
from gustline.control.reference.slip import Attempt
from gustline.control.reference.transition import Departure
from gustline.vehicle import GRAVITY

AnyLimits = GivenLimits | Bounds

_CATCHING_UP = 0.7 * GRAVITY  # m/s², of the governor
_MARGIN, _TILT_MARGIN, _RATE_MARGIN = 0.95, 0.92, 0.8  # of a limit
# The acceleration [g], the body rate [rad/s], the share of the angular acceleration that hover
# leaves room for, and that of the usable thrust beyond the weight.
_EASY, _URGENT = (0.8, 3.0, 0.085, 0.85), (0.9, 6.3, 0.55, 1.0)
_SLEW_SHARE = 0.45  # of an autopilot's limit on the angular acceleration
_SLIP_SNAP = 0.5  # of the urgent pace's
_YAW_SHARE, _YAW_RATE = 0.3, 2.0  # of that too, and rad/s
_YAW_RAMP = 0.2  # s
_MOST_YAWING = 5.0  # rad/s²; with more, the horizon's end turns farther than one iteration can


class Pace(NamedTuple):
    """The limits of a transition to a still goal, in SI units."""

    speed: Any
    acceleration: Any
    jerk: Any
    snap: Any
    thrust: Any


class Paces(jit.Record):
    """The easy `Pace` and the urgent one, under the `GivenLimits`. `SetUp` writes it."""

    speed = jit.field("m/s", 2)
    acceleration = jit.field("m/s²", 2)
    jerk = jit.field("m/s³", 2)
    snap = jit.field("m/s⁴", 2)
    thrust = jit.field("m/s²", 2)
    tilt_tangent = jit.field("1")
    approach_acceleration = jit.field("m/s²")  # the governor's, once those limits bind


def paces(ability: Ability, limits: AnyLimits, slew: Any = math.inf) -> tuple[Pace, Pace]:
    """The easy and the urgent one. `slew` is the autopilot's limit in roll and pitch [rad/s²]."""
    speed = ca.fmin(ability.speed_scale, _MARGIN * limits.speed)
    rate = _RATE_MARGIN * limits.body_rate
    snap = GRAVITY * ca.mmin(ability.authority[:2])
    most_snap = GRAVITY * _SLEW_SHARE * slew
    spare = ability.usable_thrust - GRAVITY
    easy, urgent = (
        Pace(
            speed,
            lean * GRAVITY,
            GRAVITY * ca.fmin(turn, rate),
            ca.fmin(share * snap, most_snap),
            GRAVITY + used * spare,
        )
        for lean, turn, share, used in (_EASY, _URGENT)
    )
    return easy, urgent


def _tilt_tangent(limits: AnyLimits) -> ca.SX:
    tilt = ca.fmin(_TILT_MARGIN * limits.tilt, 1.5)
    return ca.sin(tilt) / ca.cos(tilt)


def approach_acceleration(ability: Ability, limits: AnyLimits) -> ca.SX:
    """The governor's [m/s²]."""
    spare = ability.usable_thrust - GRAVITY
    return ca.fmin(_CATCHING_UP, 0.8 * ca.fmin(GRAVITY * _tilt_tangent(limits), spare))


def set_up_governor(envelope: Envelope, ability: Ability, bounds: Bounds) -> None:
    """`envelope` is written, from the symbols of the others."""
    envelope.update(
        thrust=ability.usable_thrust,
        tilt_tangent=_tilt_tangent(bounds),
        approach_speed=paces(ability, bounds)[0].speed,
        approach_acceleration=approach_acceleration(ability, bounds),
        speed=ca.fmin(bounds.speed, 1e3),
        box_min=bounds.box_min,
        box_max=bounds.box_max,
        yaw_acceleration=2 * _YAW_SHARE * ability.authority[2],
    )


def set_up_planning(
    both: Paces, wish: Departure, attempt: Attempt, ability: Ability, limits: GivenLimits, slew: Any
) -> None:
    """Write the limits of transitions and slips, from the symbols of the last three."""
    easy, urgent = paces(ability, limits, slew)
    yawing = ca.fmin(_YAW_SHARE * ability.authority[2], _MOST_YAWING)
    yaw_jerk, yaw_snap = 2 * yawing / _YAW_RAMP, 6 * yawing / _YAW_RAMP**2
    pairs = zip(Pace._fields, easy, urgent, strict=True)
    jit.assign(
        *((both.views[name], ca.vertcat(*pair)) for name, *pair in pairs),
        (both.views["approach_acceleration"], approach_acceleration(ability, limits)),
        (both.views["tilt_tangent"], _MARGIN * _tilt_tangent(limits)),
        (wish.speed.at(1), ca.fmin(_YAW_RATE, _RATE_MARGIN * limits.body_rate)),
        (wish.acceleration.at(1), yawing),
        (wish.jerk.at(1), yaw_jerk),
        (wish.snap.at(1), yaw_snap),
        (attempt.jerk, ca.vertcat(easy.jerk, yaw_jerk)),
        (attempt.snap, ca.vertcat(_SLIP_SNAP * urgent.snap, yaw_snap)),
    )
