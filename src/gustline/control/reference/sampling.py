"""The course at any times ahead: the leg that is flown, with the transition and slip into it."""

import math

import casadi as ca

from gustline import jit
from gustline.control.model.symbols import clip
from gustline.control.reference import slip, transition
from gustline.control.reference.transition import ORDERS, Blend
from gustline.trajectory.piecewise import TERMS

_BLEND = "start", "accelerations", "times"
FLAT = (4, ORDERS)  # x, y, z and yaw, and their derivatives


class Course(jit.Record):
    """The leg that is flown. `Navigator` writes it."""

    pieces = jit.field("count")
    began = jit.field("s")
    duration = jit.field("s")
    handed = jit.field("SI", 4, 3)  # the offset that a departure leaves to the governor
    lands = jit.flag()
    departed = jit.flag()  # in this step, so the feasible offset is now part of the blend
    rejoined = jit.flag()  # from the vehicle, and not from the last reference


def _sample() -> ca.Function:
    """One node's flat outputs. The preview runs on past the end, so nothing brakes early."""
    piece, start, ahead = ca.SX.sym("piece", 4, TERMS), ca.SX.sym("start"), ca.SX.sym("ahead")
    clocks = now, began, end = ca.vertsplit(ca.SX.sym("clock", 3))
    # A trajectory waits for its start, and a set-point holds before its time too.
    due = now - began + ahead
    time = ca.if_else(end < math.inf, clip(due, 0, end), due)
    p, v, a, j, s = slip.derivatives(piece, time - start)
    over = ca.fmax(due - time, 0)
    moving = [v + over * (a + over * j / 2), a + over * j, j, s * (over <= 0)]
    flat = ca.horzcat(
        p + over * (v + over * (a / 2 + over * j / 6)), (due >= time) * ca.horzcat(*moving)
    )
    return ca.Function("sample", [piece, start, ahead, *clocks], [flat])


def _blended() -> ca.Function:
    leg, ahead, elapsed = ca.SX.sym("leg", *FLAT), ca.SX.sym("ahead"), ca.SX.sym("elapsed")
    blend = [ca.SX.sym(name, *Blend.fields[name].shape) for name in _BLEND]
    slipping = ca.SX.sym("slipping", *FLAT)
    flat = leg + slipping + transition.offset_at(elapsed + ahead, *blend)
    return ca.Function("blended", [leg, slipping, ahead, elapsed, *blend], [flat], {"cse": True})


def _slipped() -> ca.Function:
    ahead, now, began = ca.SX.sym("ahead"), ca.SX.sym("now"), ca.SX.sym("began")
    start, durations = ca.SX.sym("start", *FLAT), ca.SX.sym("durations", 2)
    offset = slip.offset_at(now - began + ahead, start, durations)
    return ca.Function("slipped", [ahead, now, began, start, durations], [offset], {"cse": True})


def _last_at_most(rising: jit.View, count: jit.Value, value: jit.Value) -> jit.Value:
    """By bisection, the last of the first `count` entries that is at most `value`, or else 0."""
    low, high = jit.Variable(jit.index(0)), jit.Variable(count.as_index())
    for _ in jit.loop(64):
        jit.leave_if(high.value - low.value <= 1)
        middle = (low.value + high.value) / 2
        below = rising[middle] <= value
        low.value, high.value = (
            jit.select(below, middle, low.value),
            jit.select(below, high.value, middle),
        )
    return low.value


class Sampler:
    """Its owner writes `ahead`, the times from `now` [s]."""

    def __init__(
        self,
        program: jit.Program,
        count: int,
        now: jit.View,
        course: Course,
        blend: Blend,
        slipping: slip.Slip,
    ) -> None:
        self._now, self._course, self._blend, self._slip = now, course, blend, slipping
        self._pieces = program.array("pieces", count, 4, TERMS)
        self._starts, self.ahead = program.array("starts", count), program.array("ahead", count)
        self._blend_time = program.array("blend_time")
        self.leg = program.array("leg", count, *FLAT, lanes=True)
        self.slipping = program.array("slipping", count, *FLAT, lanes=True)

    def run(self, flat: jit.View, breaks: jit.View, coefficients: jit.View) -> None:
        course, ahead = self._course, self.ahead
        for k in jit.loop(len(ahead)):
            piece = _last_at_most(breaks, course.pieces, self._now[()] - course.began + ahead[k])
            self._starts[k] = breaks[piece]
            jit.copy(self._pieces[k], coefficients[piece])
        clocks = (
            view.shared for view in (self._now, course.views["began"], course.views["duration"])
        )
        jit.call_each(_sample(), self._pieces, self._starts, ahead, *clocks, self.leg)
        self._blend_time[()] = self._now[()] - self._blend.began
        blend = (
            view.shared for view in (self._blend_time, *(self._blend.views[n] for n in _BLEND))
        )
        slipping = (view.shared for view in (self._now, *self._slip.views.values()))
        jit.call_each(_slipped(), ahead, *slipping, self.slipping)
        jit.call_each(_blended(), self.leg, self.slipping, ahead, *blend, flat)
