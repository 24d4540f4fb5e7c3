"""Turns the reference to each new goal, and back to its leg after an upset or a jump."""

import math
from collections import deque
from dataclasses import replace

import numpy as np

from gustline import jit
from gustline.control.estimation.clock import ClockMemory
from gustline.control.given import Bounds, GivenLimits, write_limits
from gustline.control.reference import easing, envelope, legs
from gustline.control.reference.acrobatics import Programme
from gustline.control.reference.governor import Envelope, coasted
from gustline.control.reference.legs import Goal, Landing, Leg, Stop, TakeOff, Timed
from gustline.control.reference.preview import LONGEST_COAST, Queried, ReferenceMemory
from gustline.control.reference.sampling import Course
from gustline.control.reference.setpoints import Setpoint, Stream
from gustline.control.reference.slip import Attempt, Slip
from gustline.control.reference.tightening import Tightening, loosest
from gustline.control.reference.transition import ORDERS, Blend, Departure
from gustline.control.settings import Limits, Settings
from gustline.control.signals import Estimate, Forecast, Setup, Targets, Verdict
from gustline.trajectory.feasibility import inversions
from gustline.vehicle import GRAVITY, Array, Vehicle
from gustline.vehicle.dynamics import POSITION

_GOVERNED = 0.5  # an offset in any SI unit, past which the governor has left the path
_JUMP = 0.1  # m; a reset that leaves a larger error is flown off smoothly
_CLOSE = np.array([[0.05, 0.3], [0.05, 0.3], [0.05, 0.3], [0.1, 0.5]])
"""Errors of position and yaw, and of their rates, that a first step leaves to the optimiser."""
_WORTH = np.array([1.0, 0.3])  # m, of a metre and of a metre a second
_STICK_STEP = 0.15  # m/s; a slip would overshoot a larger step of a velocity alone
_BRAKING = 0.3  # m/s, from which it is urgent
_STARTING_SNAP = 2.5  # of jerk² / acceleration; a ramp's own peak is 1.6
_MOVING = 0.02  # m/s or rad/s
_LEAST_SHARE = 0.35  # of the speed and the acceleration, however much the goal's own motion takes
_OLDEST, _NEWEST = 0.5, 2.0  # s from now; a set-point's time beyond them is taken as at them
_MOST_WAITING = 64  # goals between two steps
_FELT, _HELD_UP = 0.15 * GRAVITY, 0.004  # m/s² of thrust that it does without, and m
_PRESS, _PRESS_EVERY = 0.04, 1.0  # m and s
_TAYLOR = np.array([1, 1, 2, 6, 24])


def _shorten(vector: Array, most: float) -> None:
    vector *= min(1, most / (math.hypot(*vector) + 1e-9))


class Navigator:
    """Writes the `Course` and the `Departure`. Its times are those of the forecast."""

    bounds: Limits
    """What the governor keeps to, and the optimiser should."""
    _leg: Leg
    _tightening: Tightening | None

    def __init__(
        self, routine: jit.Routine, vehicle: Vehicle, settings: Settings, goal: Goal
    ) -> None:
        self._routine, self._vehicle, record = routine, vehicle, routine.record
        self._course, self._wish = record(Course), record(Departure)
        self._clock = record(ClockMemory)
        self._estimate, self._forecast = record(Estimate), record(Forecast)
        self._verdict, self._targets = record(Verdict), record(Targets)
        self._memory, self._queried = record(ReferenceMemory), record(Queried)
        self._blend, self._slip, self._attempt = record(Blend), record(Slip), record(Attempt)
        self._longest_coast = LONGEST_COAST * record(Setup).intervals.item(0)
        record(easing.EasingTuning).bandwidth = min(settings.avionics.bandwidth or math.nan, 1e3)
        self._waiting, self._stream = deque[Goal]([], _MOST_WAITING), Stream()
        self._programme, self._limits = Programme(routine), Limits()
        self._flips = settings.feedforward
        self.head_for(goal)
        self._previews, self._pressed = Stream(), -math.inf
        self._take(legs.stopping(0.0))
        record(Envelope).max_error = settings.max_error
        self.tracking = self._departed = False
        self.set_limits(settings.limits or Limits())

    def set_limits(self, limits: Limits) -> None:
        """They are planned with at once, and become the `bounds` when the reference meets them."""
        write_limits(self._routine.record(GivenLimits), limits)
        self._routine.procedure("take_limits")()
        paces = self._routine.record(envelope.Paces)
        both = np.array([getattr(paces, name) for name in envelope.Pace._fields])
        self._easy, self._urgent = (envelope.Pace(*pace) for pace in both.T.tolist())
        self._limits = limits
        self._bind(loosest(self.bounds, limits) if self.tracking else limits)
        if self.tracking:
            self._tightening = Tightening(limits, self.bounds, paces.approach_acceleration)

    def _bind(self, bounds: Limits) -> None:
        write_limits(self._routine.record(Bounds), bounds)
        self._routine.procedure("retune")()
        self.bounds, self._tightening, self._replan = bounds, None, True

    def head_for(self, goal: Goal) -> None:
        if isinstance(goal, Timed) and self._flips:
            goal = replace(goal, inversions=inversions(goal.trajectory, self._vehicle))
        self.goal = goal
        self._waiting.append(goal)

    def update(self) -> None:
        verdict, course = self._verdict, self._course
        if self._departed:
            course.departed = course.rejoined = self._departed = False
        if not verdict.tracking:
            self.tracking = False
        elif self._programme.is_committed() and self.tracking:
            return
        elif not self.tracking or (self._estimate.moved and self._has_moved()):
            self._rejoin()
        elif self._tightening:
            self._tighten(self._tightening)
        elif self._waiting or self._replan or self._has_ended():
            self._turn()
        elif self._leg.lands:
            self._press_if_touching()

    def position(self) -> Array:
        """Where the governed reference was at the last sample's time."""
        flat = self._memory.flat[0, :3] + coasted(self._memory.offsets[0], 0.0)[:3]
        return flat @ ((-self._forecast.delay) ** np.arange(ORDERS) / _TAYLOR)

    def _has_moved(self) -> bool:
        return math.dist(self._forecast.state[POSITION], self._targets.states[0, POSITION]) > _JUMP

    def _has_ended(self) -> bool:
        leg = self._leg
        return self._forecast.time > leg.ends or (leg.lands and self._verdict.idle)

    def _press_if_touching(self) -> None:
        """On a slope one foot touches first, and a vehicle that levers on it would leap off."""
        now, planned = self._forecast.time, self._memory.flat[0, 2, 2]
        felt = self._estimate.sink + planned > _FELT and self._targets.error[2] < -_HELD_UP
        if felt and now > self._pressed + _PRESS_EVERY:
            self._pressed = now
            self._take(legs.lowered(self._leg, _PRESS))

    def _rejoin(self, leg: Leg | None = None) -> None:
        flat = self._query("query_vehicle")
        self._resume()
        if self._verdict.grounded:
            flat[:, 2:] = flat[2:, 1] = 0
        # An upset vehicle's acceleration is not one to go on with.
        for order, most in ((2, self._easy.acceleration), (3, self._easy.jerk)):
            _shorten(flat[:3, order], most)
        flat[3, 1] = min(max(flat[3, 1], -self._wish.speed[1]), self._wish.speed[1])
        self._depart(flat, leg or self._next_leg(flat) or self._leg, self._estimate.first)
        self._course.rejoined = self.tracking = True

    def _tighten(self, tightening: Tightening) -> None:
        """Goals wait while the reference gives way, but a stop brakes at once."""
        flat, stops = self._feasible(), bool(self._waiting) and isinstance(self.goal, Stop)
        if self._verdict.grounded or tightening.is_met(flat):
            self._bind(self._limits)
            self._turn()
            return
        cruises = self._leg.free[0] and self._leg.coefficients.any()
        strays = self._leg.free[0] and not tightening.stays_inside(flat)
        if self._replan or not self._leg.gives_way or strays or (stops and cruises):
            self._resume()
            self._depart(flat, tightening.giving_way(flat, self._leg, self._clock.now, stops))

    def _resume(self) -> None:
        if self._leg.gives_way and self._leg.then:
            self._take(self._leg.then)

    def _feasible(self) -> Array:
        elapsed = min(self._forecast.time - self._memory.time, self._longest_coast)
        offset = coasted(self._memory.unleashed, elapsed)
        flat = self._query("query_course", *self._path) + offset
        if np.abs(offset).max() > _GOVERNED:
            flat[:, 3:] = 0  # those of an infeasible path, which would fling the vehicle
        return flat

    def _turn(self) -> None:
        """Go on from the feasible reference, so that the vehicle's own error is not forgotten."""
        flat, resting = self._feasible(), self._verdict.idle
        self._resume()
        if resting:
            flat[2, 1:] = 0  # or what the touchdown stirred up could lift the reference again
        leg = self._next_leg(self._query("query_vehicle") if resting else flat)
        if leg and resting and self._lifts_off(leg):
            self._rejoin(leg)
        elif self._replan or (leg and not self._slip_into(flat, leg)):
            self._depart(flat, leg or self._leg)

    def _slip_into(self, flat: Array, leg: Leg) -> bool:
        """Take a moving leg that continues the last one, with no new transition; or say no."""
        if leg.free != self._leg.free or leg.lands or self._leg.lands:
            return False
        before, slipping = self._leg_now(), self._queried.slip.copy()
        self._take(leg)
        after = self._leg_now()
        step, detour = before - after, flat - before - slipping
        if not np.abs(after[:, 1]).max() > _MOVING:
            return False
        if leg.free[0] and math.hypot(*step[:3, 1]) > _STICK_STEP:
            return False
        # A leg that starts from the vehicle has the detour in it, which must not count twice.
        worth = _WORTH * (not leg.free[0], 1)
        goes_on = np.linalg.norm(step[:3, :2] * worth) < np.linalg.norm(detour[:3, :2] * worth) / 2
        offset, attempt = step + slipping if goes_on else flat - after, self._attempt
        attempt.start[:], attempt.free[:] = offset, leg.free
        attempt.start[3, 0] = math.remainder(offset[3, 0], math.tau)
        self._routine.procedure("fit_slip")()
        if attempt.durations.max() == math.inf:
            return False
        coefficients = leg.coefficients.copy()
        coefficients[:, :, 0] += offset[:, 0] - attempt.start[:, 0]
        self._take(replace(leg, coefficients=coefficients))
        slip = self._slip
        slip.began, slip.start[:] = self._forecast.time, attempt.start
        slip.durations[:] = attempt.durations
        if not goes_on:
            self._blend.start[:] = self._blend.accelerations[:] = self._course.handed[:] = 0
            self._course.departed = self._departed = True
        return True

    def _lifts_off(self, leg: Leg) -> bool:
        height, climb = leg.coefficients[0, 2, :2]
        above = height > self._forecast.state[2] or leg.duration < math.inf
        return bool(climb > 0 if leg.free[0] else above)

    def _next_leg(self, flat: Array) -> Leg | None:
        """Of the goals that wait, or else of what follows a leg that has ended."""
        now, stream, leg = self._clock.now, self._stream, None
        while self._waiting:
            goal = self._waiting.popleft()
            if isinstance(goal, Setpoint):
                time = min(max(self._own_time(goal.time), now - _OLDEST), now + _NEWEST)
                self._previews.forget()
                if stream.add(goal, time, now):
                    leg = legs.streamed(stream)
                elif leg is None and self._leg.ends < math.inf:
                    self._leg = replace(self._leg, ends=stream.ends)
                continue
            if isinstance(goal, Timed):
                began = self._own_time(goal.start)
                if began > self._forecast.time and not goal.starts_at_rest:
                    # Until it is due, the old reference leads up to it.
                    if not self._waiting:
                        self._waiting.append(goal)
                        break
                    continue
                leg = self._previewed(goal, began)
            elif isinstance(goal, TakeOff):
                leg = legs.rising(flat[:3, 0], goal.height, now)
            elif isinstance(goal, Landing):
                leg = legs.descending(goal, now)
            else:
                leg = legs.stopping(now)
            stream.forget()
            if not isinstance(goal, Timed):
                self._previews.forget()
        return self._after(leg or self._leg, flat) or leg

    def _previewed(self, goal: Timed, began: float) -> Leg:
        """Straight previews are set-points with a velocity, and bend as their stream does."""
        leg, previews = legs.following(goal, began), self._previews
        setpoint = goal.as_setpoint()
        if setpoint is None or began <= previews.time:
            previews.forget()
        if setpoint and previews.add(setpoint, began, self._clock.now) and previews.bends:
            return replace(legs.streamed(previews), ends=min(previews.ends, leg.ends), then=leg)
        return leg

    def _after(self, leg: Leg, flat: Array) -> Leg | None:
        now, last = self._forecast.time, self._stream.last
        if leg.lands and self._verdict.idle:
            return legs.landed(leg, flat[:3, 0], now)
        if now <= leg.ends:
            return None
        if leg.then:
            return self._after(leg.then, flat) or leg.then
        if last is not None:
            self._stream.forget()
            return legs.after_stream(last, now)
        piece = leg.coefficients[-1] @ (leg.duration - leg.breaks[-2]) ** np.arange(8)
        return legs.holding(piece[:3], piece[3], now)

    def _own_time(self, stamp: float | None) -> float:
        clock = self._clock
        return clock.now if stamp is None else clock.good_now + (stamp - clock.good_stamp.sum())

    def _depart(self, flat: Array, leg: Leg, unless_close: bool = False) -> None:
        wish, self._replan = self._wish, False
        self._take(leg)
        self._course.departed = self._departed = True
        self._slip.start[:] = 0
        goal = self._leg_now()
        offset = flat - goal
        if not leg.free[1]:
            offset[3, 0] = math.remainder(offset[3, 0], math.tau)
        if leg.has_landed:
            offset[:3] = 0
        if unless_close:
            errors = np.abs(offset[:, :2])
            errors[:, 0] *= np.repeat(np.logical_not(leg.free), (3, 1))
            if (errors < _CLOSE).all():
                offset[:, 0] *= np.repeat(leg.free, (3, 1))
                offset[:, 1:] = 0
        speed, acceleration, jerk = (math.hypot(*goal[:3, order]) for order in (1, 2, 3))
        self._course.handed[:] = 0
        if acceleration > self._easy.thrust or jerk > self._urgent.jerk:
            # An offset from an infeasible leg is no more feasible, so the governor gets it.
            self._course.handed[:3, :2], offset[:3] = offset[:3, :2], 0
        pace = self._urgent if self._is_urgent(flat, offset, leg) else self._easy
        # Under a limit on the rates the ramps are long, and would blow up what they start with.
        _shorten(offset[:3, 3], self._urgent.jerk)
        _shorten(offset[:3, 4], _STARTING_SNAP * pace.jerk**2 / pace.acceleration)
        wish.offset[:], wish.free[:], wish.thrust = offset, leg.free, pace.thrust
        wish.speed[0] = min(max(pace.speed - speed, _LEAST_SHARE * pace.speed), leg.speed)
        # Snap stands for turning the vehicle, and a vertical change needs none of that.
        level = np.abs(offset[:2, leg.free[0] : 3]).sum() / (
            np.abs(offset[:3, leg.free[0] : 3]).sum() + 1e-9
        )
        most, wish.jerk[0] = pace.acceleration, pace.jerk
        wish.snap[0] = pace.snap / (max(level, _LEAST_SHARE) if pace is self._urgent else 1)
        wish.acceleration[0] = max(most - acceleration, _LEAST_SHARE * most)
        self._routine.procedure("plan_blend")()

    def _is_urgent(self, flat: Array, offset: Array, leg: Leg) -> bool:
        """Braking is, and so is keeping up with a goal that is near already."""
        velocity, easy = flat[:3, 1], self._easy
        if math.hypot(*offset[:3, 3]) > easy.jerk:
            return True
        if leg.free[0]:
            return bool(velocity @ offset[:3, 1] > 0.5 * velocity @ velocity > 0.5 * _BRAKING**2)
        speed, ramp = math.hypot(*velocity), math.sqrt(6 * easy.acceleration / easy.snap)
        return math.hypot(*offset[:3, 0]) < speed * (speed / easy.acceleration + ramp) / 2

    def _take(self, leg: Leg) -> None:
        course, self._leg = self._course, leg
        course.began, course.duration = leg.began, leg.duration
        course.pieces = len(leg.coefficients)
        self._programme.load(leg.inversions, leg.began, self._limits)
        course.lands, self._path = leg.lands, (leg.breaks, leg.coefficients)
        self.act = self._routine.procedure("act", *self._path)
        """The rest of the step, on the leg that is now flown."""

    def _query(self, name: str, *path: Array) -> Array:
        self._routine.procedure(name, *path)()
        return self._queried.flat.copy()

    def _leg_now(self) -> Array:
        self._routine.procedure("query_course", *self._path)()
        return self._queried.leg.copy()
