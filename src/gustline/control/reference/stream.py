"""The set-points so far, as one polynomial about the newest one's time."""

import math

import casadi as ca

from gustline import jit
from gustline.control import timing
from gustline.control.model.symbols import clip, clip_norm, wrapped
from gustline.control.reference.mailbox import Goal
from gustline.control.reference.transition import GROUP_OF, ORDERS
from gustline.control.reference.trend import POWERS, WINDOWS, Trend

_FIRST_PATIENCE, _LEAST_PATIENCE, _MOST_PATIENCE = 0.5, 0.25, 2.5  # s
_MISSED = 3.0  # usual intervals, after which a stream has ended
_NOISE, _NOISE_MEMORY = 0.02, 0.3  # m, by which a position may give way to its velocities, and s
_MOST_ACCELERATION, _MOST_JERK = 12.0, 30.0  # m/s² and m/s³, that are inferred
_NEGLIGIBLE = 1e-6


class StreamMemory(jit.Record):
    terms = jit.field("SI", 4, ORDERS)  # Taylor's
    time = timing.instant()  # of the last set-point; -inf if there is none
    values = jit.field("see Goal", 4, 3)  # its own
    present = jit.field("see Goal", 2, 3)
    is_straight = jit.flag()  # it was the start of a straight trajectory
    arrived = timing.instant()
    interval = jit.field("s")  # the usual one; infinite until it is known
    ends = timing.instant()  # unless more arrives
    bends = jit.flag()
    repeated = jit.flag()  # by the goal in hand
    elapsed = jit.field("s")  # from the last but one


def _has_motion(setpoint: Goal | StreamMemory) -> ca.SX:
    moves = ca.mmax(ca.fabs(setpoint.values[:3, 1])) > 0
    return setpoint.present[0, 0] * moves


def _steadied(before: ca.SX, after: ca.SX, elapsed: ca.SX) -> ca.SX:
    """What takes a position's noise out: a share of the way to where the velocities lead."""
    travel = (before[:, 1] + after[:, 1]) * elapsed / 2
    travel += (before[:, 2] - after[:, 2]) * elapsed**2 / 6
    change = (before[:, 0] - after[:, 0] + travel) * ca.exp(-elapsed / _NOISE_MEMORY)
    return clip_norm(change, _NOISE)


class Stream:
    def __init__(self, program: jit.Program) -> None:
        self._memory, self._trend = program.record(StreamMemory), Trend(program)
        self.so_far = self._memory.read_only

    def begin(self) -> None:
        self.forget()
        self._memory.arrived = -math.inf

    def forget(self) -> None:
        self._memory.time = -math.inf
        self._trend.forget()

    def add(self, goal: Goal, time: jit.Value, now: jit.Value) -> jit.Value:
        """Whether it is news. One that is older than the last, or repeats it, is not."""
        memory, new, past = self._memory, goal.symbols, self._memory.symbols
        with jit.when(~goal.views["is_straight"][()].equals(memory.views["is_straight"][()])):
            self.begin()
        differences = ca.veccat(new.values - past.values, new.present - past.present)
        memory.update(repeated=(past.time > -math.inf) * (ca.mmax(ca.fabs(differences)) == 0))
        overtaken = goal.has_time & (time < memory.time)
        counts = ~(overtaken | (memory.repeated & (goal.present[0, 0] > 0)))
        waited, is_news = now - memory.arrived, counts & ~memory.repeated
        with jit.when(counts & (waited > 0)):
            usual = jit.minimum(memory.interval, _FIRST_PATIENCE / _MISSED) * 0.9
            interval = jit.maximum(waited, usual)
            memory.interval = jit.select(waited < _MOST_PATIENCE, interval, math.inf)
        with jit.when(counts):
            memory.arrived = now
        with jit.when(is_news):
            memory.elapsed, memory.time = time - memory.time, time
            self._take(new)
        patience = ca.if_else(past.interval < math.inf, _MISSED * past.interval, _FIRST_PATIENCE)
        ends = past.arrived + clip(patience, _LEAST_PATIENCE, _MOST_PATIENCE)
        bend = ca.mmax(ca.fabs(past.terms[:, 2:]))
        moves = ca.fmax(ca.mmax(ca.fabs(past.terms[:, 1])), bend) > 0
        memory.update(ends=ca.if_else(moves, ends, math.inf), bends=bend > _NEGLIGIBLE)
        return is_news

    def _take(self, new: Goal) -> None:
        memory, past, trend = self._memory, self._memory.symbols, self._trend
        given, last_yaw = ca.SX(new.values), past.terms[3, 0]
        given[3, 0] = last_yaw + wrapped(given[3, 0] - last_yaw)
        # Without a position it is a joystick's wish, whose trend would only overshoot.
        position, velocity, acceleration = ca.horzsplit(new.present)
        highest = position * (1 + velocity * (1 + acceleration)) - 1
        is_highest = [(highest == order)[GROUP_OF] for order in range(3)]
        sample = sum(is_it * given[:, order] for order, is_it in enumerate(is_highest))
        jit.assign((trend.orders, highest), (trend.terms[:, 0], sample))
        trend.add(memory.elapsed)

        fitted, terms = jit.read(trend.terms), ca.SX(4, ORDERS)
        for top, is_it in enumerate(is_highest):
            for order in range(top, min(top + POWERS, ORDERS)):
                terms[:, order] += is_it * fitted[:, order - top] / math.perm(order, top)
        for order, is_it in enumerate(is_highest):
            stands = new.present[GROUP_OF, order] * (1 - is_it)
            own = given[:, order] / math.factorial(order)
            terms[:, order] = ca.if_else(stands, own, terms[:, order])
        # A few samples of two different motions would fit a bend that neither has.
        terms[:3, 3:] *= ca.fmin(_MOST_JERK / (6 * ca.norm_2(terms[:3, 3]) + _NEGLIGIBLE), 1)
        inferred = ca.fmin(_MOST_ACCELERATION / (2 * ca.norm_2(terms[:3, 2]) + _NEGLIGIBLE), 1)
        terms[:3, 2:] *= ca.if_else(new.present[0, 2], 1, inferred)
        recent = (past.elapsed >= 0) * (past.elapsed < WINDOWS[0])
        steadied = _steadied(past.terms[:3, :], terms[:3, :], past.elapsed)
        terms[:3, 0] += ca.if_else(recent * _has_motion(past) * _has_motion(new), steadied, 0)
        memory.update(
            terms=terms, values=new.values, present=new.present, is_straight=new.is_straight
        )
