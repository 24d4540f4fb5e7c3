"""The way from the present motion into a new leg: a slip where that will do, or a transition."""

import math

import casadi as ca

from gustline import jit
from gustline.control.model.dynamics import Model
from gustline.control.model.symbols import clip, clip_norm, wrapped
from gustline.control.reference import governor, slip, transition
from gustline.control.reference.envelope import Pace, Paces
from gustline.control.reference.legs import Leg
from gustline.control.reference.preview import Preview
from gustline.control.reference.sampling import FLAT
from gustline.control.reference.transition import GROUP_OF
from gustline.control.signals import Forecast, Setup, Verdict
from gustline.vehicle import GRAVITY
from gustline.vehicle.rotations import heading, rotation_matrix

_GOVERNED = 0.5  # an offset in any SI unit, past which the governor has left the path
_CLOSE = ((0.05, 0.3), (0.05, 0.3), (0.05, 0.3), (0.1, 0.5))
"""Errors of position and yaw, and of their rates, that a first step leaves to the optimiser."""
_WORTH = 0.3  # m, of a metre a second
_STICK_STEP = 0.15  # m/s; a slip would overshoot a larger step of a velocity alone
_BRAKING = 0.3  # m/s, from which it is urgent
_ABREAST = 1.0  # m/s
_STARTING_SNAP = 2.5  # of jerk² / acceleration; a ramp's own peak is 1.6
_HOPELESS = 1.5  # times the thrust; up to there the governor trims a transition smoothly
_SOON = 0.1  # s, for which a jerk goes on
_MOVING = 0.02  # m/s or rad/s
_LEAST_SHARE = 0.35  # of each limit, however much the goal's own motion takes


def _left(limit: ca.SX, taken: ca.SX) -> ca.SX:
    return ca.fmax(limit - taken, _LEAST_SHARE * limit)


class Junction(jit.Record):
    """All at the forecast's time."""

    flat = jit.field("SI", *FLAT)  # the motion to go on from
    old_leg = jit.field("SI", *FLAT)  # with its slip
    step = jit.field("SI", 3, 2)  # from the old leg's own position and velocity to the new one's
    unwrapped = jit.field("SI", 4)  # a slip's first offset, before it was moved
    slips = jit.flag()
    goes_on = jit.flag()  # with the transition that is under way
    unless_close = jit.flag()  # see `_CLOSE`


class Joining:
    def __init__(
        self, program: jit.Program, preview: Preview, paces: Paces, forecast: Forecast
    ) -> None:
        self._preview, self._course, self._paces = preview, preview.course, paces
        self._forecast, self._junction = forecast, program.record(Junction)
        self._scratch = program.array("search", 2)
        self.flat = self._junction.flat

    def start_from_reference(self, *shelved: jit.View) -> None:
        """From the feasible one, so that the vehicle's own error is not forgotten."""
        preview, memory = self._preview, self._preview.memory.symbols
        preview.look_at_present(*shelved)
        last = memory.unleashed
        offset = governor.coast(last[:, :2], last[:, 2], preview.coasting_time)
        offset = ca.horzcat(offset, last[:, 2])
        flat = jit.read(preview.memory.flat[0])
        # The jerk and snap of an infeasible path would fling the vehicle.
        higher = ca.if_else(ca.mmax(ca.fabs(offset)) > _GOVERNED, 0, flat[:, 3:])
        self._junction.update(flat=ca.horzcat(flat[:, :3] + offset, higher))

    def start_from_vehicle(self, model: Model, setup: Setup, verdict: Verdict) -> None:
        state, force, (easy, _) = model.state, model.accelerations[0], self._both_paces()
        R, most_yawing = rotation_matrix(state.quaternion_wxyz), self._preview.departure.speed
        yaw_rate = R[2, :] @ state.body_rates
        # An upset vehicle's acceleration is not one to go on with.
        acceleration = clip_norm(R @ force - ca.vertcat(0, 0, GRAVITY), easy.acceleration)
        jerk = clip_norm(R @ ca.cross(state.body_rates, force), easy.jerk)
        path = ca.horzcat(state.position, state.velocity, acceleration, jerk, ca.SX(3, 1))
        yaw = ca.horzcat(
            heading(state.quaternion_wxyz) + self._forecast.symbols.heading_offset,
            clip(yaw_rate, -jit.read(most_yawing.at(1)), jit.read(most_yawing.at(1))),
            ca.SX(1, 3),
        )
        flat = jit.at(ca.vertcat(path, yaw), *model.on(setup, self._forecast))
        self._junction.update(flat=flat)
        with jit.when(verdict.grounded):
            jit.assign((self.flat[:, 2:4], 0), (self.flat[2:, 1], 0))

    def join(
        self, leg: Leg, may_slip: jit.Value, unless_close: jit.Value, *shelved: jit.View
    ) -> None:
        """Make the leg the course. It may slip only just after `start_from_reference`."""
        junction, course, nodes = self._junction, self._course, self._preview.nodes
        alike = leg.free[0].equals(course.free[0]) & leg.free[1].equals(course.free[1])
        junction.slips = may_slip & alike & ~leg.lands & ~course.lands
        junction.unless_close = unless_close
        with jit.when(junction.slips):
            before = jit.read(nodes.leg[0])
            junction.update(old_leg=before + jit.read(nodes.slipping[0]), step=before[:3, :2])
        course.become(leg)
        self._preview.look_at_present(*shelved)
        with jit.when(junction.slips):
            self._try_slip()
        with jit.when(~junction.slips):
            self._depart()

    def _try_slip(self) -> None:
        """Take a moving leg that continues the last one, with no new transition."""
        junction, course, preview = self._junction, self._course, self._preview
        now, free, attempt = junction.symbols, course.symbols.free, preview.attempt
        after = jit.read(preview.nodes.leg[0])
        step, detour = now.step - after[:3, :2], (now.flat - now.old_leg)[:3, :2]
        jolts = free[0] * (ca.norm_2(step[:, 1]) > _STICK_STEP)
        # A leg that starts from the vehicle has the detour in it, which must not count twice.
        worth = ca.diag(ca.vertcat(1 - free[0], _WORTH))
        junction.update(
            slips=(ca.mmax(ca.fabs(after[:, 1])) > _MOVING) * (1 - jolts),
            goes_on=4 * ca.sumsqr(step @ worth) < ca.sumsqr(detour @ worth),
        )
        with jit.when(junction.slips):
            start = ca.if_else(now.goes_on, now.old_leg, now.flat) - after
            junction.update(unwrapped=start[:, 0])
            start[3, 0] = wrapped(start[3, 0])
            attempt.update(start=start, free=free)
            slip.fit(attempt, self._scratch.at(0))
            junction.slips = jit.maximum(attempt.durations[0], attempt.durations[1]) < math.inf
        with jit.when(junction.slips):
            shift = now.unwrapped - attempt.symbols.start[:, 0]
            jit.assign((course.line[:, 0], jit.read(course.line[:, 0]) + shift))
            flown = preview.slip
            flown.began, flown.start = self._forecast.time, attempt.start
            flown.durations = attempt.durations
            with jit.when(~junction.goes_on):
                preview.blend.update(start=0, accelerations=0)
                course.update(handed=0, departed=1)

    def _depart(self) -> None:
        preview, course, leg = self._preview, self._course, self._course.symbols
        wish, goal = preview.departure, jit.read(preview.nodes.leg[0])
        easy, urgent = self._both_paces()
        offset, handed = self._offset_from(goal), ca.SX(4, 3)
        speed, acceleration, jerk = (ca.norm_2(goal[:3, order]) for order in (1, 2, 3))
        # An offset from an infeasible leg is no more feasible, so the governor gets it.
        infeasible = ca.logic_or(acceleration > _HOPELESS * easy.thrust, jerk > urgent.jerk)
        handed[:3, :2] = ca.if_else(infeasible, offset[:3, :2], 0)
        offset[:3, :] = ca.if_else(infeasible, 0, offset[:3, :])
        hurries = self._is_urgent(offset[:3, :], easy)
        pace = Pace(*(ca.if_else(hurries, *pair) for pair in zip(urgent, easy, strict=True)))
        # Under a limit on the rates the ramps are long, and would blow up what they start with.
        offset[:3, 3] = clip_norm(offset[:3, 3], urgent.jerk)
        offset[:3, 4] = clip_norm(offset[:3, 4], _STARTING_SNAP * pace.jerk**2 / pace.acceleration)
        leaning = ca.norm_2(goal[:2, 2]) / GRAVITY
        jit.assign(
            (course.handed, handed),
            (wish.offset, offset),
            (wish.free, leg.free),
            (wish.views["thrust"], pace.thrust),
            (wish.speed.at(0), ca.fmin(_left(pace.speed, speed), leg.speed)),
            (wish.acceleration.at(0), _left(pace.acceleration, acceleration)),
            (wish.views["tilt_tangent"], _left(self._paces.symbols.tilt_tangent, leaning)),
            (wish.jerk.at(0), pace.jerk),
            (wish.snap.at(0), pace.snap * ca.if_else(hurries, self._snap_share(offset, easy), 1)),
            (preview.slip.start, 0),
        )
        course.departed, preview.blend.began = True, self._forecast.time
        transition.plan(wish.read_only, preview.blend, self._scratch)

    def _snap_share(self, offset: ca.SX, easy: Pace) -> ca.SX:
        """Snap stands for turning. A vertical change needs none, and less thrust a quicker turn."""
        changes = ca.fabs(offset[:3, :3]) @ ca.vertcat(1 - self._course.symbols.free[0], 1, 1)
        level = ca.sum1(changes[:2]) / (ca.sum1(changes) + 1e-9)
        level = ca.fmax(level, ca.norm_2(offset[:2, 3]) / (easy.jerk / 2))
        soon = self._junction.symbols.flat[2, 2] + _SOON * ca.fmin(offset[2, 3], 0)
        return clip(1 + soon / GRAVITY, _LEAST_SHARE, 1) / clip(level, _LEAST_SHARE, 1)

    def _offset_from(self, goal: ca.SX) -> ca.SX:
        """What a transition is to bring to rest."""
        now, leg = self._junction.symbols, self._course.symbols
        offset, free = now.flat - goal, leg.free[GROUP_OF]
        offset[3, 0] = ca.if_else(free[3], offset[3, 0], wrapped(offset[3, 0]))
        offset[:3, :] = ca.if_else(leg.has_landed, 0, offset[:3, :])
        errors = ca.fabs(ca.horzcat((1 - free) * offset[:, 0], offset[:, 1]))
        close = now.unless_close * ca.logic_all(ca.vec(errors < ca.DM(_CLOSE)))
        return ca.if_else(close, ca.horzcat(free * offset[:, 0], ca.SX(4, FLAT[1] - 1)), offset)

    def _is_urgent(self, offset: ca.SX, easy: Pace) -> ca.SX:
        """Braking is, and so is keeping up with a goal that is near already."""
        velocity = self._junction.symbols.flat[:3, 1]
        speed, ramp = ca.norm_2(velocity), ca.sqrt(6 * easy.acceleration / easy.snap)
        brakes = (ca.dot(velocity, offset[:, 1]) > speed**2 / 2) * (speed > _BRAKING)
        is_near = ca.norm_2(offset[:, 0]) < speed * (speed / easy.acceleration + ramp) / 2
        # A jump of the estimate leaves nothing to keep up with.
        is_near *= 1 - self._course.symbols.rejoined * (ca.norm_2(offset[:, 1]) < _ABREAST)
        by_motion = ca.if_else(self._course.symbols.free[0], brakes, is_near)
        return ca.logic_or(ca.norm_2(offset[:, 3]) > easy.jerk, by_motion)

    def _both_paces(self) -> tuple[Pace, Pace]:
        pairs = [getattr(self._paces.symbols, name) for name in Pace._fields]
        return Pace(*(pair[0] for pair in pairs)), Pace(*(pair[1] for pair in pairs))
