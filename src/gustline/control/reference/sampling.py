"""The course at any times ahead: the leg that is flown, with the transition and slip into it."""

import math

import casadi as ca

from gustline import jit
from gustline.control.model.symbols import clip
from gustline.control.reference import slip, transition
from gustline.control.reference.legs import Course
from gustline.control.reference.shelf import PATH_SHAPES, Shelf, in_slot, last_at_most
from gustline.control.reference.transition import GROUPS, ORDERS, Blend
from gustline.trajectory.piecewise import TERMS

_BLEND = "start", "accelerations", "times"
FLAT = (4, ORDERS)  # x, y, z and yaw, and their derivatives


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


def _blending() -> tuple[ca.Function, ca.Function]:
    """The shapes of a group's transition; and from those, one axis' flat outputs."""
    ahead, elapsed = ca.SX.sym("ahead"), ca.SX.sym("elapsed")
    start, held, times = (ca.SX.sym(name, Blend.fields[name].shape[1]) for name in _BLEND)
    found = transition.shapes_at(elapsed + ahead, times)
    shapes = ca.SX.sym("shapes", found.sparsity())
    leg, slipping = ca.SX.sym("leg", ORDERS), ca.SX.sym("slipping", ORDERS)
    flat = leg + slipping + shapes.T @ ca.vertcat(start, held)
    return (
        ca.Function("shapes", [ahead, elapsed, times], [found], {"cse": True}),
        ca.Function("blended", [leg, slipping, shapes, start, held], [flat]),
    )


def _settled() -> ca.Function:
    """The flat outputs once the transition has ended."""
    leg, slipping = ca.SX.sym("leg", *FLAT), ca.SX.sym("slipping", *FLAT)
    start, held, times = blend = [ca.SX.sym(name, *Blend.fields[name].shape) for name in _BLEND]
    flat = leg + slipping + transition.offset_at(ca.SX(math.inf), start, held, times, over=True)
    return ca.Function("settled", [leg, slipping, *blend], [flat], {"cse": True})


def _slipped() -> ca.Function:
    ahead, now, began = ca.SX.sym("ahead"), ca.SX.sym("now"), ca.SX.sym("began")
    start, durations = ca.SX.sym("start", *FLAT), ca.SX.sym("durations", 2)
    offset = slip.offset_at(now - began + ahead, start, durations)
    return ca.Function("slipped", [ahead, now, began, start, durations], [offset], {"cse": True})


class Sampler:
    """Its owner writes `ahead`, the times from `now` [s]."""

    def __init__(
        self,
        program: jit.Program,
        count: int,
        now: jit.View,
        course: Course,
        shelf: Shelf,
        blend: Blend,
        slipping: slip.Slip,
    ) -> None:
        self._now, self._course, self._blend, self._slip = now, course, blend, slipping
        self._pieces = program.array("pieces", count, 4, TERMS)
        self._starts, self.ahead = program.array("starts", count), program.array("ahead", count)
        self._blend_time = program.array("blend_time")
        self.leg = program.array("leg", count, *FLAT, lanes=True)
        self.slipping = program.array("slipping", count, *FLAT, lanes=True)
        self._shapes = jit.Workspace(program).array("shapes", count, ORDERS + 2, ORDERS, lanes=True)
        self._shelf, self._count = shelf, program.array("sampled")
        self._add_pieces = program.procedure(self.add_pieces, *PATH_SHAPES[:2])

    def add_pieces(self, breaks: jit.View, coefficients: jit.View) -> None:
        course = self._course
        count, elapsed = self._shelf.pieces[course.slot.as_index()], self._now[()] - course.began
        for k in jit.loop(self._count[()]):
            piece = last_at_most(breaks, count, elapsed + self.ahead[k])
            self._starts[k] = breaks[piece]
            for axis in jit.loop(4):
                jit.add(self._pieces[k, axis], coefficients[piece, axis])

    def run(self, flat: jit.View, *shelved: jit.View) -> None:
        """At as many of the times as `flat` has room for."""
        course, ahead, count = self._course, self.ahead, len(flat)
        self._count[()] = count
        for k in jit.loop(count):
            self._starts[k] = 0.0
            jit.copy(self._pieces[k], course.line)
        for path in in_slot(course.followed_slot, shelved):
            self._add_pieces(path.breaks, path.coefficients)
        clocks = (
            view.shared for view in (self._now, course.views["began"], course.views["duration"])
        )
        jit.call_each(_sample(), self._pieces, self._starts, ahead, *clocks, self.leg[:count])
        self._blend_time[()] = self._now[()] - self._blend.began
        slipping = (view.shared for view in (self._now, *self._slip.views.values()))
        ended = slip.has_ended(self._slip, self._now[()])
        with jit.when(~ended):
            jit.call_each(_slipped(), ahead, *slipping, self.slipping[:count])
        with jit.when(ended):
            for axis in jit.loop(FLAT[0]):
                for order in jit.loop(FLAT[1]):
                    jit.clear(self.slipping[:count, axis, order])
        over, ends = jit.index(0) > 0, self._blend.times[:, -1]
        if jit.target().lanes > 1:  # A small processor has no room for both.
            over = (self._blend_time[()] >= ends[0]) & (self._blend_time[()] >= ends[1])
            with jit.when(over):
                blend = (self._blend.views[name].shared for name in _BLEND)
                jit.call_each(_settled(), self.leg, self.slipping, *blend, flat)
        with jit.when(~over):
            self._add_transition(flat)

    def _add_transition(self, flat: jit.View) -> None:
        (shape, add), blend, shapes = _blending(), self._blend, self._shapes[: len(flat)]
        for group in jit.loop(len(GROUPS)):
            times = blend.times[group].shared
            jit.call_each(shape, self.ahead, self._blend_time.shared, times, shapes)
            for axis in transition.axes_of(group):
                parts = self.leg[:, axis], self.slipping[:, axis], shapes
                amounts = blend.start[axis].shared, blend.accelerations[axis].shared
                jit.call_each(add, *parts, *amounts, flat[:, axis])
