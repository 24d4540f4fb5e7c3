"""What the filter's recent corrections say of those to come.

They would be white if the filter's model were whole. But a gust builds up smoothly, so a correction
of the acceleration is followed by more of the same. And an onboard estimator with slow fixes goes
on moving its position the same way, and takes back what it did to its velocity.
"""

import casadi as ca

from gustline import jit
from gustline.control.signals import Estimate

# Of the position, the velocity and the acceleration.
_FOLLOWING = ca.DM([0.36, -1.5, 0.6])  # for each unit of the recent corrections
_RECENT = ca.DM([0.42, 0.42, 0.135])  # s
_ABRUPT = ca.DM([0.3, 0.25, 0.5])  # SI; more comes of a fault or a blow, and foretells nothing
_SLOW_FIXES = 0.02  # m/√s, the drift at which half of the first two is expected
LEADS = _RECENT.numel()


class AnticipationMemory(jit.Record):
    recent = jit.field("SI, world frame", 3, LEADS)  # fading sums of the corrections
    lead = jit.field("SI, world frame", 3, LEADS)  # by which the forecast is expected to move on


def anticipate(memory: AnticipationMemory, estimate: Estimate, axis: ca.SX, heeded: ca.SX) -> None:
    """Nothing is led along the thrust's `axis`, whose quick loop has no margin to spare."""
    now = estimate.symbols
    summed = memory.symbols.recent @ ca.diag(1 / (1 + now.elapsed / _RECENT))
    summed += now.correction[:3, :LEADS]
    recent = heeded * (summed - axis @ (axis.T @ summed))
    slow = 1 - 1 / (1 + (now.position_drift[0] / _SLOW_FIXES) ** 2)
    gradual = 1 / (1 + (ca.sum1(recent**2).T / _ABRUPT**2) ** 2)
    shares = _FOLLOWING * ca.vertcat(slow, slow, 1) * gradual
    memory.update(recent=recent, lead=recent @ ca.diag(shares))


def coasted(lead: ca.SX, h: ca.SX) -> ca.SX:
    """Where the optimiser's model would take it in a time h [s]."""
    position, velocity, acceleration = ca.horzsplit(lead)
    moved = position + h * (velocity + h / 2 * acceleration)
    return ca.horzcat(moved, velocity + h * acceleration, acceleration)
