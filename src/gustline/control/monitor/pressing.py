"""Does something hold the vehicle back, such as a wall?

It leans ever harder towards its goal and gets no nearer, or it was thrown back. That shows an
obstacle only under a learner that would else remove a steady error. The reference then stops at a
barrier, which creeps on for as long as the vehicle can follow it.
"""

import casadi as ca

from gustline import jit
from gustline.control.model.symbols import followed
from gustline.control.monitor.smoothing import lasting, remember
from gustline.control.signals import Estimate, Targets
from gustline.vehicle import GRAVITY
from gustline.vehicle.dynamics import unpack
from gustline.vehicle.rotations import rotation_matrix

_PRESSING, _PROOF = 2.5, 0.25  # m/s² and s
_SHORT_OF, _STILL, _BOUNCING = 0.04, 0.15, 0.15  # m beyond the noise, m/s and s
_SLIDING = 0.5  # m/s; a vehicle that is faster only trails a hard turn
_SPINNING = 3.0  # rad/s; one that yaws faster than that beyond its plan cannot aim its lean
_BUMP, _BUMP_MEMORY = 0.2, 0.5  # m/s and s
_USUAL_LEAN_MEMORY = 1.0  # s
_LEANING = 0.02  # m, by which the barrier lies beyond the vehicle
_CREEP, _HASTE, _FREE_AFTER = 0.1, 1.0, 0.4  # m/s, 1/s and m
_GIVING_WAY = 0.1  # m/s
_FARTHEST_BOUNCE = 1.0  # m; what drives it further back is no wall, and it may be astray


class PressingMemory(jit.Record):
    usual_lean = jit.field("m/s²", 2)  # the thrust's horizontal part, beyond the path's
    closing = jit.field("m/s")  # on its goal, smoothed
    bump = jit.field("m/s", 2)  # the recent jumps of the velocity
    pressing_for = jit.field("s")
    blocked = jit.flag()
    direction = jit.field("1", 2)  # in which it is
    barrier = jit.field("m")  # along that
    crept = jit.field("m")


def _lean(quaternion: ca.SX) -> ca.SX:
    """The horizontal acceleration at this attitude, in level flight."""
    axis = rotation_matrix(quaternion)[:, 2]
    return GRAVITY * axis[:2] / ca.fmax(axis[2], 0.3)


def update(memory: PressingMemory, estimate: Estimate, targets: Targets, settled: ca.SX) -> None:
    past, now, h = memory.symbols, estimate.symbols, estimate.symbols.elapsed
    state, error = unpack(now.state), targets.symbols.error[:2]
    planned = unpack(jit.read(targets.states[0]))
    lean = _lean(state.quaternion_wxyz) - _lean(planned.quaternion_wxyz)
    direction = ca.if_else(past.blocked, past.direction, error / (ca.norm_2(error) + 1e-9))
    closing = followed(past.closing, ca.dot(direction, state.velocity[:2]), h, _BOUNCING)
    bump = followed(past.bump, 0, h, _BUMP_MEMORY) + now.bump[:2]
    short = ca.dot(direction, error) > _SHORT_OF + 2 * now.position_noise
    leans = ca.dot(direction, lean - past.usual_lean) > _PRESSING
    still = (ca.fabs(closing) < _STILL) * (ca.norm_2(state.velocity) < _SLIDING)
    presses = ca.fmax(ca.dot(direction, bump) < -_BUMP, leans * still * settled)
    presses *= ca.fabs(state.body_rates[2] - planned.body_rates[2]) < _SPINNING
    pressing_for = lasting(past.pressing_for, short * presses, h, 2 * _PROOF)

    reached = ca.dot(direction, state.position[:2]) + _LEANING
    creep = (past.barrier < reached) * (_CREEP + _HASTE * past.crept) * h
    # On a position that drifts, the wall seems to come nearer.
    creep -= (past.barrier > reached) * leans * _GIVING_WAY * h
    driven_back = past.barrier - reached - ca.fmin(past.crept, 0)
    stays = short * (past.crept < _FREE_AFTER) * (driven_back < _FARTHEST_BOUNCE)
    remember(
        memory,
        usual_lean=followed(
            past.usual_lean, lean, (1 - short * ca.fmax(leans, still)) * h, _USUAL_LEAN_MEMORY
        ),
        closing=closing,
        bump=bump,
        pressing_for=pressing_for,
        blocked=ca.if_else(past.blocked, stays, pressing_for > _PROOF),
        direction=direction,
        barrier=ca.if_else(past.blocked, past.barrier + creep, reached),
        crept=past.blocked * (past.crept + creep),
    )
