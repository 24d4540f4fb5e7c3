"""What the filter's recent corrections say of those to come.

They would be white if the filter's model were whole. But a gust builds up smoothly, so a correction
of the force is followed by more of the same. And an onboard estimator goes on moving its position
the same way, and takes back what it did to its velocity.
"""

from typing import NamedTuple

import casadi as ca

from gustline import jit
from gustline.control.model.symbols import beyond, followed
from gustline.control.signals import Estimate
from gustline.vehicle.dynamics import BODY_RATES


class _Kind(NamedTuple):
    """Of correction. Its share in the lead is the sum of the last four, as far as each applies."""

    order: int  # of the derivative
    recent: float  # s, in which their sum fades
    abrupt: float  # SI; a larger sum comes of a fault or a blow, and foretells nothing
    always: float = 0.0
    drifting: float = 0.0
    slow_fixes: float = 0.0
    gusty: float = 0.0


# The shares rest on a least-squares fit, for the least error at the same wobble.
_KINDS = (
    _Kind(0, 0.28, 0.3, always=0.25, slow_fixes=0.42),  # position
    _Kind(1, 0.4, 0.25, always=0.5, drifting=-2.1, slow_fixes=-4.0),  # velocity
    _Kind(2, 0.2, 0.5, always=1.9, drifting=1.8),  # acceleration
    _Kind(2, 0.13, 0.5, drifting=4.5, gusty=2.5),  # the part of that which is a force, not a turn
)
_DRIFTING, _SLOW_FIXES = 0.005, 0.02  # m/√s of the position, as on visual odometry and on RTK
_GUSTY = 0.04  # m/s²/√s of the force, as in a light gust
_HUMMING = 0.4  # m/s² in the accelerometer, at which half of a force's correction is only that
_SLOWEST = 5.0  # rad/s; scaled for a lower bandwidth, the lead would be too large to be eased
_SPINNING = 4.0  # rad/s of yaw, from which the corrections come of a failed rotor
_SETTLING = 0.85  # s, in which the filter corrects its first guess, which foretells nothing either


class AnticipationMemory(jit.Record):
    age = jit.field("s")
    recent = jit.field("SI, world frame", 3, len(_KINDS))  # fading sums of the corrections
    lead = jit.field("m, world frame", 3)  # by which the feedback takes the forecast to be further


def anticipate(
    memory: AnticipationMemory, estimate: Estimate, bandwidth: ca.SX, axis: ca.SX, heeded: ca.SX
) -> None:
    """Nothing is led along the thrust's `axis`, whose quick loop has no margin to spare."""
    now, past = estimate.symbols, memory.symbols
    felt = (1 - beyond(now.hum**2, _HUMMING**2)) * now.force_correction
    corrections = ca.horzcat(now.correction[:3, :3], felt)
    settled, drift = beyond(past.age**2, _SETTLING**2), now.position_drift[0]
    gusty = beyond(now.force_drift, _GUSTY)
    applying = 1, beyond(drift, _DRIFTING), beyond(drift, _SLOW_FIXES), gusty
    heeded *= ca.fabs(now.state[BODY_RATES][2]) < _SPINNING
    sums, lead = [], ca.SX(3, 1)
    for i, kind in enumerate(_KINDS):
        summed = followed(past.recent[:, i], 0, now.elapsed, kind.recent)
        summed += settled * corrections[:, i]
        sums.append(heeded * (summed - axis * ca.dot(axis, summed)))
        share = sum(part * how_far for part, how_far in zip(kind[3:], applying, strict=True))
        gradual = 1 - beyond(ca.sumsqr(sums[i]), kind.abrupt**2)
        lead += share * gradual / ca.fmax(bandwidth, _SLOWEST) ** kind.order * sums[i]
    age = ca.fmin(past.age + now.elapsed, 10 * _SETTLING)
    memory.update(age=age, recent=ca.horzcat(*sums), lead=lead)
