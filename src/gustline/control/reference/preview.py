"""What the optimiser is asked to track: the trajectory, joined smoothly and kept feasible."""

import math

import casadi as ca

from gustline import jit
from gustline.control import timing
from gustline.control.model.dynamics import Model
from gustline.control.model.symbols import clip
from gustline.control.reference import cross_error, governor, slip
from gustline.control.reference.acrobatics import Acrobatics
from gustline.control.reference.detour import Detour
from gustline.control.reference.easing import Easing
from gustline.control.reference.governor import Envelope
from gustline.control.reference.legs import Course
from gustline.control.reference.obstacles import Watch
from gustline.control.reference.sampling import FLAT, Sampler
from gustline.control.reference.shelf import SHELF_SHAPES, Shelf
from gustline.control.reference.steering import Circumstances, Steering
from gustline.control.reference.swerve import KNOTS
from gustline.control.reference.transition import ORDERS, Blend, Departure
from gustline.control.signals import OPEN, Estimate, Forecast, Sample, Setup, Targets, Verdict
from gustline.trajectory.feasibility import LEAST_LIFT
from gustline.trajectory.flatness import feedforward
from gustline.vehicle.dynamics import POSITION, unpack

_MOST_REFERENCE_RATE, _MOST_FLIP_RATE = 10.0, 25.0  # rad/s
_RETURNED, _PASSING = 0.8, 0.4  # m from the path; and s, as one that crosses it fast is not back
_GOVERNED = 0.5  # m/s², off the path's acceleration
_RISING = 1e-3  # m/s
_PRESS_GAIN, _PRESS_FROM, _MOST_PRESS, _PRESS_MEMORY = 6.0, 0.01, 0.3, 0.3  # 1, m, m and s
_LONGEST_COAST = 2  # first intervals, for which the governor's last acceleration holds


class ReferenceMemory(jit.Record):
    time = timing.instant()  # of the last update
    flat = jit.field("SI", "nodes", *FLAT, lanes=True)
    height = jit.field("m")  # the path's, at the last update
    offsets = jit.field("SI", "nodes", 4, 3, lanes=True)  # the governor's, to the acceleration
    unleashed = jit.field("SI", 4, 3)  # the first of them, had the vehicle never dragged it
    pressed = jit.field("m")  # by which the targets lie deeper than a reference under the ground


class Aim(jit.Record):
    position = jit.field("m", 3)  # the governed reference at the sample's time, or the vehicle


def _is_far(offset: ca.SX) -> ca.SX:
    """From the path, for an offset and its rate."""
    return ca.norm_2(offset[:, 0]) + _PASSING * ca.norm_2(offset[:, 1]) > _RETURNED


def _target(model: Model, flatness: bool) -> ca.Function:
    """One node's state and input reference."""
    flat, offset = ca.SX.sym("flat", 4, ORDERS), ca.SX.sym("offset", 4, 3)
    eased, heading_offset = ca.SX.sym("eased", *FLAT), ca.SX.sym("heading_offset")
    governed = flat + eased + ca.horzcat(offset, ca.SX(4, 2))
    governed[3, 0] -= heading_offset
    cross_fit = ca.SX.sym("cross_fit", 3)
    governed[:2, :2] -= cross_error.expected(cross_fit, flat) / (1 + ca.sumsqr(offset[:3, 2]))
    barrier, pressed = ca.SX.sym("barrier", 3), ca.SX.sym("pressed")
    governed[2, 0] -= pressed
    along = barrier[:2].T @ governed[:2, :] - ca.horzcat(barrier[2], 0, 0, 0, 0)
    governed[:2, :] -= (along[0] > 0) * barrier[:2] @ along
    # The path's jerk and snap mean little where the governor has left it.
    governed[:3, 3:] /= 1 + ca.sumsqr(offset[:3, 2])
    shown = governed if flatness else ca.horzcat(governed[:, :2], ca.SX(4, 3))
    free, mixer = ca.SX.sym("free"), model.known.mixer
    least_lift = ca.if_else(free, -OPEN, LEAST_LIFT)
    ideal = feedforward(model.body, shown, least_lift=least_lift, mixer=mixer)
    # In a flip the torques would be those of holding the heading, which is given up.
    fractions = clip(ca.if_else(free, mixer[:, 0] * ideal.wrench[0], ideal.thrust_fractions), 0, 1)
    state, fastest = ideal.state, ca.if_else(free, _MOST_FLIP_RATE, _MOST_REFERENCE_RATE)
    rates = clip(state.body_rates, -fastest, fastest)
    inputs = fractions
    if model.by_rates:
        # The body's own yaw rate jitters with the feedback's pitching, and yaw moves much thrust.
        upright = 1 - 2 * ca.sumsqr(state.quaternion_wxyz[1:3])
        early = upright * (shown[3, 1] + model.known.yaw_lag * shown[3, 2])
        mean = ca.sum1(fractions) / model.rotor_count
        inputs = ca.vertcat(mean, rates[:2], clip(early, -fastest, fastest))
    target = ca.vertcat(state.position, state.quaternion_wxyz, state.velocity, rates)
    return ca.Function(
        "target",
        [flat, offset, eased, free, heading_offset, cross_fit, barrier, pressed, model.constants],
        [target, inputs],
        {"cse": True},
    )


class Preview:
    """It follows the `course`, the `blend` and the `slip`, which a `Navigator` is to write."""

    def __init__(
        self,
        program: jit.Program,
        model: Model,
        setup: Setup,
        flatness: bool,
        forecast: Forecast,
        targets: Targets,
    ) -> None:
        self._model, self._setup, self._flatness = model, setup, flatness
        self._forecast, self._targets = forecast, targets
        self.course, self.shelf = program.record(Course), program.record(Shelf)
        self.departure, self.blend = program.record(Departure), program.record(Blend)
        self.attempt, self.slip = program.record(slip.Attempt), program.record(slip.Slip)
        self._course, self._envelope = self.course.read_only, program.record(Envelope).read_only
        self._memory, self._aim = program.record(ReferenceMemory), program.record(Aim)
        self.memory = self._memory.read_only
        self._steering = Steering(program, self._envelope, max(program.sizes["nodes"], KNOTS))
        self._easing = Easing(program, model, setup)
        self._cross_error = program.record(cross_error.CrossErrorMemory)
        self.acrobatics = Acrobatics(program, targets, model.by_rates)
        self._coast = program.array("coast")
        sampled = forecast.views["time"], self._course, self.shelf, self.blend, self.slip
        self.nodes = Sampler(program, program.sizes["nodes"], *sampled)

        def look_at_present(*shelved: jit.View) -> None:
            """The flat outputs of the course, at the first node alone."""
            self.nodes.run(self._memory.flat[:1], *shelved)

        self.look_at_present = program.procedure(look_at_present, *SHELF_SHAPES)
        self._watch, self.detour = None, None
        if program.sizes["obstacles"]:
            with program.scope("knots"):
                knots = Sampler(program, KNOTS, *sampled)
            self._watch = Watch(program)
            self.detour = Detour(
                program, self._watch.seen, targets.planes, self._envelope, knots, self._steering
            )

    @property
    def coasting_time(self) -> ca.SX:
        """For which the governor's last acceleration has held."""
        elapsed = self._forecast.symbols.time - self._memory.symbols.time
        return ca.fmin(elapsed, _LONGEST_COAST * self._setup.symbols.intervals[0])

    def watch(
        self, sample: Sample, estimate: Estimate, forecast: Forecast, verdict: Verdict
    ) -> None:
        """Obstacles move on while there is nothing to track, too."""
        if self._watch:
            self._watch.run(sample, estimate, forecast, verdict, self._targets.read_only)

    def tell_aim(self, estimate: Estimate, verdict: Verdict) -> None:
        memory, back = self._memory, -self._forecast.symbols.delay
        flat = jit.read(memory.flat[0, :3])
        flat[:, :3] += jit.read(memory.offsets[0, :3])
        then = flat @ ca.vertcat(*(back**order / math.factorial(order) for order in range(ORDERS)))
        here = estimate.symbols.state[POSITION]
        self._aim.update(position=ca.if_else(verdict.symbols.tracking, then, here))

    def run(
        self, estimate: Estimate, forecast: Forecast, verdict: Verdict, *path: jit.View
    ) -> None:
        memory, intervals, targets = self._memory, self._setup.intervals, self._targets
        flat, offsets, limits = memory.flat, memory.offsets, self._envelope.symbols
        for k in jit.loop(len(intervals)):
            self.nodes.ahead[k + 1] = self.nodes.ahead[k] + intervals[k]
        self.nodes.run(flat, *path)
        with jit.when(self._course.departed):
            course = self._course.symbols
            dragged = ca.if_else(
                course.rejoined, 0, jit.read(offsets[0]) - memory.symbols.unleashed
            )
            jit.assign((offsets[0], course.handed + dragged), (memory.unleashed, course.handed))
        self._easing.run(estimate, forecast, verdict, self._course.rejoined)
        with jit.when(~verdict.troubled & ~targets.governed):
            left = jit.read(self._easing.offsets[0, :, 0])
            cross_error.learn(self._cross_error, estimate, jit.read(flat[0]), left)
        jit.assign((self._coast, self.coasting_time))
        self._permit_acrobatics(estimate, forecast, verdict)
        targets.lands, targets.departed = self._course.lands, self._course.departed
        targets.takes_off = self._course.takes_off
        risen = flat[0, 2, 0] > memory.height + _RISING * self._coast[()]
        targets.rises, memory.height = self._course.takes_off | risen, flat[0, 2, 0]
        memory.time, targets.rejoined = forecast.time, self._course.rejoined

        behind = memory.symbols.unleashed[:3, :2]
        away = _is_far(behind + jit.read(flat[0, :3, :2]) - jit.read(self.nodes.leg[0, :3, :2]))
        targets.update(
            returning=away * ca.fmax(targets.symbols.returning, targets.symbols.rejoined),
            behind=_is_far(behind),
        )

        last, now = jit.read(offsets[0]), forecast.symbols
        coasted = governor.coast(last[:, :2], last[:, 2], jit.read(self._coast))
        eased = jit.read(flat[0, :, :2]) + jit.read(self._easing.offsets[0, :, :2])
        eased[3, 0] -= now.heading_offset
        if detour := self.detour:
            detour.advance(estimate, verdict, self._course.rejoined)
            eased[:3, :] += detour.present
        any_heading = self.acrobatics.memory.symbols.in_sight
        leashed = governor.leashed(coasted, eased, unpack(now.state), limits, any_heading)
        jit.assign((offsets[0, :, :2], leashed))
        self._measure_error(forecast)
        if detour:
            targets.update(error=targets.symbols.error + detour.present[:, 0])
        self._press(estimate, verdict)
        given = Circumstances(forecast.disturbance, targets.error.at(2), self.acrobatics.free)
        self._steering.run(offsets, flat, intervals, given)
        if detour:
            given = given._replace(free=self.acrobatics.memory.views["in_sight"].shared)
            detour.plan(estimate, verdict, offsets[0, :, :2], given, *path)
            detour.bend(flat, self.nodes.ahead)
            detour.fence(forecast, verdict, flat, offsets, self.nodes.ahead)
        targets.update(demand=ca.norm_2(jit.read(flat[0, :3, 2]) + jit.read(offsets[0, :3, 2])))
        target, constants = _target(self._model, self._flatness), self._setup.constants
        turned = forecast.views["heading_offset"].shared
        jit.call_each(
            target,
            flat,
            offsets,
            self._easing.offsets,
            self.acrobatics.free,
            turned,
            self._cross_error.fit.shared,
            verdict.barrier.shared,
            memory.views["pressed"].shared,
            constants.shared,
            targets.states,
            targets.inputs,
        )
        self.acrobatics.untwist(forecast)

    def _permit_acrobatics(self, estimate: Estimate, forecast: Forecast, verdict: Verdict) -> None:
        memory = self._memory
        detour = jit.read(memory.flat[0, :3, 1:3]) - jit.read(self.nodes.leg[0, :3, 1:3])
        if self.detour:
            detour[:, 0] += self.detour.present[:, 1]
        self.acrobatics.permit(
            estimate,
            forecast,
            verdict,
            ahead=self.nodes.ahead,
            last_time=memory.symbols.time,
            departed=self._course.departed,
            detour=ca.vertcat(ca.vec(detour), memory.symbols.unleashed[:3, 1]),
            thrust=self._envelope.symbols.thrust,
        )

    def _press(self, estimate: Estimate, verdict: Verdict) -> None:
        """A few centimetres of error would leave most of the thrust on, and never show contact."""
        now, memory = estimate.symbols, self._memory
        below = -self._targets.symbols.error[2] - _PRESS_FROM - 2 * now.position_noise
        most = clip(_PRESS_GAIN * below, 0, _MOST_PRESS)
        fading = memory.symbols.pressed * _PRESS_MEMORY / (_PRESS_MEMORY + now.elapsed)
        memory.update(pressed=ca.if_else(verdict.symbols.grounded, most, ca.fmin(fading, most)))

    def _measure_error(self, forecast: Forecast) -> None:
        memory, targets, flat = self._memory, self._targets, self._memory.flat
        unleashed, h = memory.symbols.unleashed, self._setup.intervals.at(0)
        offset = governor.coast(unleashed[:, :2], unleashed[:, 2], jit.read(self._coast))
        jit.assign((memory.unleashed[:, :2], offset))
        given = Circumstances(forecast.disturbance, targets.error.at(2), self.acrobatics.free)
        self._steering.steer_first(memory.unleashed, flat, h, given, targets.views["lacking"])
        aim = jit.read(flat[0, :3, 0]) + unleashed[:3, 0]
        targets.update(
            error=aim - unpack(forecast.symbols.state).position,
            governed=ca.norm_2(unleashed[:3, 2]) > _GOVERNED,
        )
