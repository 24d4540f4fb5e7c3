"""Has a reading stopped?

A number that repeats proves nothing if its sensor is slow or coarse, or in a perfect simulator at
rest. So each number's own habits are learned, and it is stuck when it breaks them.
"""

import casadi as ca
import numpy as np

from gustline import jit
from gustline.control.monitor.smoothing import remember
from gustline.control.signals import Sample
from gustline.vehicle.rotations import multiply

_SENSOR_OF = np.repeat(range(4), (3, 4, 3, 3)).tolist()  # of each number of the state
_LEAST_HOLD, _USUAL_HOLDS = 0.2, 3.0  # s, and times its usual interval
_FINE = 20.0  # its usual change over its smallest, which for a coarse sensor is near 1
_AT_REST = 1e-6  # SI
_CREEPING = 0.2  # m/s
_HABIT = 0.1  # the weight of one change


class StuckMemory(jit.Record):
    """For each number of the state."""

    last = jit.field("SI", 13)
    present = jit.field("1 or 0", 13)
    step = jit.field("SI", 13)  # from the reading before
    due = jit.field("1 or 0", 13)  # the vehicle moves, so it should change
    held_for = jit.field("s", 13)
    interval = jit.field("s", 13)  # the longest lately between changes
    change = jit.field("SI", 13)  # the usual one
    fineness = jit.field("1/SI", 13)  # the inverse of the smallest
    overdue = jit.field("1 or 0", 13)
    stuck = jit.field("1 or 0", 4)  # for each of its sensors


def update(memory: StuckMemory, sample: Sample, elapsed: ca.SX, grounded: ca.SX) -> None:
    _take_reading(memory, sample, grounded)
    _judge(memory, elapsed)
    by_sensor = ca.vertsplit(memory.symbols.overdue, [0, 3, 7, 10, 13])
    memory.update(stuck=ca.vertcat(*map(ca.mmax, by_sensor)))


def _rounding(reading: ca.SX) -> ca.SX:
    """Rounding to the step's own precision makes any sensor coarse, and hides a slow motion."""
    return _FINE * jit.target().epsilon * ca.fabs(reading)


def _take_reading(memory: StuckMemory, sample: Sample, grounded: ca.SX) -> None:
    given = sample.symbols
    reading = ca.vertcat(given.position, given.quaternion_wxyz, given.velocity, given.body_rates)
    step = ca.fabs(reading - memory.symbols.last)
    # A coarse quaternion is completed to unit length, which makes one of its numbers seem fine.
    step[3:7] = ca.mmax(step[3:7])
    turning = multiply(given.quaternion_wxyz, ca.vertcat(0, given.body_rates / 2))
    shows = ca.fabs(ca.vertcat(given.velocity, turning)) * _LEAST_HOLD >= _rounding(reading[:7])
    moves = ca.fabs(reading[7:]) > _AT_REST
    shows *= ca.vertcat(moves[:3], ca.repmat(ca.norm_1(given.body_rates) > _AT_REST, 4))
    due = ca.vertcat(ca.fmax(shows, 1 - given.present[[2] * 3 + [3] * 4]), moves)
    # An estimator may hold still on the ground, but a height that is stuck in flight feigns one.
    due *= 1 - grounded * (ca.norm_2(given.velocity) * given.present[2] < _CREEPING)
    memory.update(last=reading, present=given.present[_SENSOR_OF], step=step, due=due)


def _judge(memory: StuckMemory, elapsed: ca.SX) -> None:
    """One formula for all the numbers, which a small processor runs as a loop."""
    past = memory.symbols
    waited, changed = past.held_for + elapsed, past.present * (past.step > 0)
    habitual = changed * (past.interval > 0)  # the first reading is no change
    held_for = past.present * (1 - changed) * waited
    lively = (past.change * past.fineness > _FINE) * (past.change > _AT_REST + _rounding(past.last))
    remember(
        memory,
        held_for=held_for,
        interval=ca.if_else(changed, ca.fmax(waited, (1 - _HABIT) * past.interval), past.interval),
        change=past.change + habitual * _HABIT * (ca.fmin(past.step, 1) - past.change),
        fineness=ca.fmax(past.fineness, ca.if_else(changed, 1 / ca.fmax(past.step, 1e-20), 0)),
        overdue=past.due * lively * (held_for > ca.fmax(_LEAST_HOLD, _USUAL_HOLDS * past.interval)),
    )


def new_pose(memory: StuckMemory, sample: Sample) -> ca.SX:
    """After `update`: whether the position, and the attitude, have changed and are not stuck."""
    now = memory.symbols
    changed = ca.vertcat(ca.mmin(now.held_for[:3]) == 0, ca.mmin(now.held_for[3:7]) == 0)
    return changed * sample.symbols.present[:2] * (1 - now.stuck[:2])
