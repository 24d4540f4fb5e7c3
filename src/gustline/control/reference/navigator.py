"""Turns the reference to each new goal, and back to its leg after an upset or a jump."""

import math

from gustline import jit
from gustline.control import timing
from gustline.control.estimation.clock import ClockMemory
from gustline.control.model.dynamics import Model
from gustline.control.reference.acrobatics import Programme
from gustline.control.reference.itinerary import Itinerary
from gustline.control.reference.joining import Joining
from gustline.control.reference.legs import InterruptedLeg
from gustline.control.reference.mailbox import Kind, Post
from gustline.control.reference.preview import Preview
from gustline.control.reference.shelf import PATH_SHAPES
from gustline.control.reference.tightening import Tightening, Tuner
from gustline.control.signals import Estimate, Forecast, Setup, Targets, Verdict
from gustline.vehicle import GRAVITY
from gustline.vehicle.dynamics import POSITION

_JUMP = 0.1  # m; a reset that leaves a larger error is flown off smoothly
_FELT, _HELD_UP = 0.15 * GRAVITY, 0.004  # m/s² of thrust that it does without, and m
_PRESS, _PRESS_EVERY = 0.04, 1.0  # m and s


class NavigatorMemory(jit.Record):
    tracking = jit.flag()  # else the reference must set out from the vehicle
    replan = jit.flag()  # the limits have changed since the last transition was planned
    pressed = timing.instant()


class Navigator:
    """Writes the `Course`, and the way into it. Its times are those of the forecast.

    Between steps a caller may use the procedures `post` and `set_limits`.
    """

    def __init__(
        self,
        program: jit.Program,
        model: Model,
        setup: Setup,
        preview: Preview,
        tuner: Tuner,
        clock: ClockMemory,
        forecast: Forecast,
        targets: Targets,
    ) -> None:
        self._model, self._setup, self._preview, self._tuner = model, setup, preview, tuner
        self._course, self._forecast, self._targets = preview.course, forecast, targets
        self._memory = program.record(NavigatorMemory)
        self._interrupted, shelf = program.record(InterruptedLeg), preview.shelf.read_only
        self._post = Post(program, preview.shelf, self._course.views["slot"])
        self._itinerary = Itinerary(program, self._post, shelf, clock, forecast)
        self._joining = Joining(program, preview, tuner.paces, forecast)
        self._tightening = Tightening(program, tuner, self._joining.flat)
        self._programme = Programme(
            program, preview.acrobatics, self._course, shelf, tuner.limits, setup, forecast
        )
        program.procedure(self.begin_navigation)
        program.procedure(self.post, *PATH_SHAPES[:2])
        program.procedure(self.set_limits)

    def begin_navigation(self) -> None:
        """Until something is posted, it stops wherever it is."""
        self._itinerary.begin()
        self._course.become(self._itinerary.leg)
        self._memory.pressed = -math.inf

    def post(self, breaks: jit.View, coefficients: jit.View) -> None:
        """Take the `Request`. The arrays are read only for a trajectory, which they are then of."""
        box = self._post.box
        before = box.last_kind
        self._post.post(breaks, coefficients)
        if detour := self._preview.detour:
            # On a detour, the place that a stop means is the vehicle's, and not the path's.
            kind = box.last_kind
            from_here = ~(kind.equals(Kind.SETPOINT) | kind.equals(Kind.TRAJECTORY))
            with jit.when(from_here & ~kind.equals(before) & ~self._targets.acrobatic):
                self._memory.tracking &= ~detour.is_under_way()

    def set_limits(self) -> None:
        """The `GivenLimits` are planned with at once, and bind when the reference meets them."""
        self._tuner.take_limits()
        self._bind(loosely=self._memory.tracking)

    def _bind(self, *, loosely: jit.Value | bool) -> None:
        self._tightening.memory.under_way, self._memory.replan = loosely, True
        self._tightening.bind()

    def run(self, estimate: Estimate, verdict: Verdict, *shelved: jit.View) -> None:
        memory, course, box = self._memory, self._course, self._post.box
        tightening = self._tightening
        course.departed = course.rejoined = False
        is_free = verdict.tracking & ~(memory.tracking & self._programme.is_committed())
        moved = estimate.guessing | (estimate.moved & self._has_moved())
        rejoins = is_free & (~memory.tracking | moved)
        tightens = is_free & ~rejoins & tightening.memory.under_way
        carries_on = is_free & ~rejoins & ~tightens
        has_ended = (self._forecast.time > course.ends) | (course.lands & verdict.idle)
        turns = carries_on & ((box.count > 0) | memory.replan | has_ended)
        memory.tracking = verdict.tracking
        with jit.when(carries_on & ~turns & course.lands):
            self._press_if_touching(estimate)
        with jit.when(turns | tightens):
            self._joining.start_from_reference(*shelved)
        with jit.when(tightens):
            tightening.judge(self._forecast.symbols.disturbance)
        binds = tightens & (verdict.grounded | tightening.memory.is_met)
        with jit.when(binds):
            self._bind(loosely=False)
        # Goals wait while the reference gives way, but a stop brakes at once.
        stops = (box.count > 0) & box.last_kind.equals(Kind.STOP)
        gives_way = tightens & ~binds & (memory.replan | tightening.needs_new_way(course, stops))
        with jit.when(rejoins | turns | binds | gives_way):
            self._choose_leg(verdict, rejoins, gives_way, stops)
            self._turn(estimate, verdict, rejoins, *shelved)
            self._post.review()
        self._programme.run(*shelved)

    def _choose_leg(
        self, verdict: Verdict, rejoins: jit.Value, gives_way: jit.Value, stops: jit.Value
    ) -> None:
        itinerary, course, flat = self._itinerary, self._course, self._joining.flat
        leg, choice = itinerary.leg, itinerary.choice
        with jit.when(~course.gives_way):
            self._interrupted.become(course)
        leg.become(self._interrupted)
        choice.is_new, choice.here = course.gives_way, flat[:3, 0]
        with jit.when(gives_way):
            itinerary.stop()
            leg.slot = self._interrupted.slot
            self._tightening.give_way(leg, stops)
        with jit.when(~gives_way):
            with jit.when(rejoins | verdict.idle):
                choice.here = self._forecast.state[POSITION]
                # Or what the touchdown stirred up could lift the reference again.
                jit.assign((flat[2, 1:], 0))
            itinerary.choose(verdict)

    def _turn(
        self, estimate: Estimate, verdict: Verdict, rejoins: jit.Value, *shelved: jit.View
    ) -> None:
        memory, course = self._memory, self._course
        leg, is_new = self._itinerary.leg, self._itinerary.choice.is_new
        course.ends = leg.ends  # which a repeated set-point puts off
        course.rejoined = rejoins | (is_new & verdict.idle & self._lifts_off())
        with jit.when(course.rejoined):
            self._joining.start_from_vehicle(self._model, self._setup, verdict)
        departs = course.rejoined | memory.replan | leg.gives_way
        with jit.when(departs | is_new):
            unless_close = course.rejoined & (estimate.first | estimate.guessing)
            self._joining.join(leg, ~departs, unless_close, *shelved)
            memory.replan = False

    def _lifts_off(self) -> jit.Value:
        leg = self._itinerary.leg
        above = (leg.line[2, 0] > self._forecast.state[2]) | leg.follows_trajectory
        is_free = leg.free[0] > 0
        return (is_free & (leg.line[2, 1] > 0)) | (~is_free & above)

    def _has_moved(self) -> jit.Value:
        x, y, z = (self._forecast.state[i] - self._targets.states[0, i] for i in range(3))
        return x * x + y * y + z * z > _JUMP**2

    def _press_if_touching(self, estimate: Estimate) -> None:
        """On a slope one foot touches first, and a vehicle that levers on it would leap off."""
        now, planned = self._forecast.time, self._preview.memory.flat[0, 2, 2]
        felt = (estimate.sink + planned > _FELT) & (self._targets.error[2] < -_HELD_UP)
        with jit.when(felt & (now > self._memory.pressed + _PRESS_EVERY)):
            self._memory.pressed = now
            self._course.line[2, 0] -= _PRESS
