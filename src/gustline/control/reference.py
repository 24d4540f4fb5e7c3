"""What the optimiser is asked to track: the trajectory, joined smoothly and kept feasible."""

import math

import casadi as ca
import numpy as np

from gustline import jit
from gustline.control import governor, transition
from gustline.control.estimator import Estimator
from gustline.control.governor import ENVELOPE, LEAST_LIFT
from gustline.control.model import Model, angular_authority, speed_scale
from gustline.control.planner import Planner
from gustline.control.record import clip
from gustline.control.settings import Limits, Settings
from gustline.control.transition import ORDERS
from gustline.trajectory import Trajectory
from gustline.trajectory.flatness import feedforward
from gustline.vehicle import GRAVITY, Array, Vehicle
from gustline.vehicle.dynamics import RIGID_STATES, unpack

_USABLE_THRUST = 0.95
_MOST_REFERENCE_RATE = 10.0  # rad/s
_LONGEST_COAST = 2  # first intervals, for which the governor's last acceleration holds
_GOVERNED = 0.5  # an offset in any SI unit, past which the governor has left the path
_CLOSE = np.array([[0.05, 0.3], [0.05, 0.3], [0.05, 0.3], [0.1, 0.5]])
"""Errors of position and yaw, and of their rates, that a first step leaves to the optimiser."""


def _derivatives(coefficients: ca.SX, time: ca.SX) -> list[ca.SX]:
    """A polynomial's value and first four derivatives, by repeated synthetic division."""
    terms = ca.horzsplit(coefficients)
    for order in range(ORDERS):
        for power in reversed(range(order, len(terms) - 1)):
            terms[power] = terms[power] + time * terms[power + 1]
    return [math.factorial(order) * terms[order] for order in range(ORDERS)]


def _sample() -> ca.Function:
    """One node's flat outputs. The preview runs on past the end, so nothing brakes early."""
    piece, start, ahead = ca.SX.sym("piece", 4, 8), ca.SX.sym("start"), ca.SX.sym("ahead")
    blend, clock = ca.SX.sym("blend", 4, 2 * ORDERS), ca.SX.sym("clock", 4)
    path_time, end, blend_time, blend_duration = ca.vertsplit(clock)
    time = ca.fmin(path_time + ahead, end)
    p, v, a, j, s = _derivatives(piece, time - start)
    over = path_time + ahead - time
    path = [p + over * (v + over * (a / 2 + over * j / 6)), v + over * (a + over * j / 2)]
    path += [a + over * j, j, s * (over <= 0)]
    share = (blend_time + ahead) / blend_duration
    offsets = _derivatives(blend, ca.fmin(share, 1))
    flat = [x + (share < 1) / blend_duration**k * offsets[k] for k, x in enumerate(path)]
    return ca.Function("sample", [piece, start, ahead, blend, clock], [ca.horzcat(*flat)])


def _governing() -> tuple[ca.Function, ca.Function]:
    offset, goal = ca.SX.sym("offset", 3, 2), ca.SX.sym("goal", 3, 2)
    acceleration, next_velocity = ca.SX.sym("acceleration", 3), ca.SX.sym("next_velocity", 3)
    h, rigid = ca.SX.sym("h"), ca.SX.sym("rigid", RIGID_STATES)
    now = governor.leashed(governor.coast(offset, acceleration, h), goal, unpack(rigid))
    steering = governor.steer(offset, goal, next_velocity, h)
    return (
        ca.Function("catch_up", [offset, acceleration, h, goal, rigid, ENVELOPE.vector], [now]),
        ca.Function(
            "steer",
            [offset, goal, next_velocity, h, ENVELOPE.vector],
            [steering, governor.coast(offset, steering, h)],
        ),
    )


def _target(model: Model, flatness: bool) -> ca.Function:
    """One node's state and input reference."""
    flat, offset = ca.SX.sym("flat", 4, ORDERS), ca.SX.sym("offset", 3, 3)
    governed = flat + ca.diagcat(offset, ca.SX(1, 2))
    # The path's jerk and snap mean little where the governor has left it.
    governed[:3, 3:] /= 1 + ca.sumsqr(offset[:, 2])
    shown = governed if flatness else ca.horzcat(governed[:, :2], ca.SX(4, 3))
    ideal = feedforward(model.body, shown, least_lift=LEAST_LIFT, mixer=model.known.mixer)
    state, fractions = ideal.state, clip(ideal.thrust_fractions, 0, 1)
    rates = clip(state.body_rates, -_MOST_REFERENCE_RATE, _MOST_REFERENCE_RATE)
    inputs = (
        ca.vertcat(ca.sum1(fractions) / model.rotor_count, rates) if model.by_rates else fractions
    )
    target = ca.vertcat(state.position, state.quaternion_wxyz, state.velocity, rates, inputs)
    return ca.Function("target", [flat, offset, model.constants], [target], {"cse": True})


def _last_at_most(rising: jit.View, count: jit.Value, value: jit.Value) -> jit.Value:
    """By bisection, the last of the first `count` entries that is at most `value`, or else 0."""
    low, high = jit.Variable(jit.index(0)), jit.Variable(count.cast("fptosi", "i64"))
    for _ in jit.loop(64):
        jit.leave_if(high.value - low.value <= 1)
        middle = (low.value + high.value) / 2
        below = rising[middle] <= value
        low.value, high.value = (
            jit.select(below, middle, low.value),
            jit.select(below, high.value, middle),
        )
    return low.value


def _record(program: jit.Program, model: Model, nodes: int, flatness: bool, stride: int) -> None:
    count = nodes + 1
    pieces = program.array("pieces", count, 4, 8)
    starts, ahead = program.array("starts", count), program.array("ahead", count)
    blend, clock = program.array("blend", 4, 2 * ORDERS), program.array("clock", 5)
    flat = program.array("flat", count, 4, ORDERS, lanes=True)
    offsets = program.array("offsets", count, 3, 3, lanes=True)
    previous, intervals = program.array("previous", 3, 3), program.array("intervals", nodes)
    envelope = program.array("envelope", ENVELOPE.size)
    constants = program.array("constants", model.constants.numel())
    piece_count = program.array("piece_count")
    names = "breaks", "coefficients", "rigid", "disturbance", "targets"
    lent = {name: program.array(name) for name in names}
    catch_up, steer = _governing()

    @program.procedure
    def sample() -> None:
        breaks, coefficients = lent["breaks"].borrowed(0), lent["coefficients"].borrowed(0, 4, 8)
        for k in jit.loop(count):
            piece = _last_at_most(breaks, piece_count[()], clock[0] + ahead[k])
            starts[k] = breaks[piece]
            jit.copy(pieces[k], coefficients[piece])
        jit.call_each(_sample(), pieces, starts, ahead, blend.shared, clock[:4].shared, flat)

    @program.procedure
    def main() -> None:
        rigid = lent["rigid"].borrowed(RIGID_STATES)
        targets = lent["targets"].borrowed(count, stride)[:, : RIGID_STATES + model.input.numel()]
        jit.copy(envelope[ENVELOPE.places["disturbance"]], lent["disturbance"].borrowed(3))
        sample()
        jit.copy(previous, offsets[0])
        clock[4] = jit.minimum(clock[4], _LONGEST_COAST * intervals[0])
        before = previous[:, :2], previous[:, 2], clock.at(4)
        jit.call(catch_up, *before, flat[0, :3, :2], rigid, envelope, offsets[0, :, :2])
        for k in jit.loop(nodes):
            here = offsets[k, :, :2], flat[k, :3, :2], flat[k + 1, :3, 1], intervals.at(k)
            jit.call(steer, *here, envelope, offsets[k, :, 2], offsets[k + 1, :, :2])
        jit.copy(offsets[-1, :, 2], offsets[-2, :, 2])
        jit.call_each(_target(model, flatness), flat, offsets, constants.shared, targets)


class Reference:
    """Fills the planner's targets, as seen from the estimator's forecast.

    Its times are the controller's own, in seconds.
    """

    def __init__(
        self,
        model: Model,
        vehicle: Vehicle,
        settings: Settings,
        constants: Array,
        estimator: Estimator,
        planner: Planner,
    ) -> None:
        intervals, targets = planner.intervals, planner.targets
        shape = len(intervals), settings.feedforward, targets.strides[0] // targets.itemsize
        routine = self._routine = jit.Routine(jit.compiled(_record, model, *shape))
        routine.lend("rigid", estimator.situation)
        routine.lend("disturbance", estimator.disturbance)
        routine.lend("targets", targets)
        self._run, self._sample = routine.procedure("main"), routine.procedure("sample")
        self._blend, self._clock = routine["blend"], jit.cells(routine["clock"])
        self._flat, self._offsets = routine["flat"], routine["offsets"]
        routine["constants"][:], routine["intervals"][:] = constants, intervals
        routine["ahead"][1:] = np.cumsum(intervals)
        self._longest_coast = _LONGEST_COAST * intervals.item(0)

        limits, authority = settings.limits or Limits(), angular_authority(vehicle)
        most = GRAVITY / vehicle.hover_fractions.max()
        thrust = max(_USABLE_THRUST * most, (most + GRAVITY) / 2)
        tangent = math.tan(min(0.95 * (limits.tilt or math.inf), 1.5))
        acceleration = min(0.7 * GRAVITY, 0.8 * GRAVITY * tangent, 0.8 * (thrust - GRAVITY))
        speed = min(speed_scale(vehicle.arm), 0.95 * (limits.speed or math.inf))
        routine["envelope"][:] = ENVELOPE.pack(
            thrust=thrust,
            tilt_tangent=tangent,
            speed=limits.speed or 1e3,
            box_min=limits.box[0],
            box_max=limits.box[1],
            approach_speed=speed,
            approach_acceleration=acceleration,
            disturbance=0,
            max_error=settings.max_error,
        )
        yaw = (
            min(2.0, 0.8 * (limits.body_rate or math.inf)),
            0.3 * authority[2],
            10 * authority[2],
        )
        self._blend_limits = np.array(
            [(speed, acceleration, 0.15 * GRAVITY * authority[:2].min()), yaw]
        )
        self._blend_began, self._clock[3] = -1e9, 1.0
        self._began = self._now = self._end = 0.0
        self._next: tuple[Trajectory, float] | None = None

    def follow(self, trajectory: Trajectory, began: float) -> None:
        """Turn to this trajectory, whose time 0 is `began`, at the next update."""
        self._next = trajectory, began

    @property
    def heading(self) -> float:
        """The yaw [rad] at the last update."""
        return self._flat.item(0, 3, 0)

    def update(self, now: float) -> None:
        """Look ahead from `now`, the time of the forecast."""
        elapsed, self._now = now - self._now, now
        if self._next is not None or now - self._began > self._end:
            offset = self._governor_offset(elapsed)
            flat = self._flat_outputs() + offset
            if np.abs(offset).max() > _GOVERNED:
                flat[:, 2:] = 0  # those of an infeasible path, which would fling the vehicle
            self._depart(flat)
        self._set_clock()
        self._clock[4] = elapsed
        self._run()

    def join(self, now: float, flat: Array, *, unless_close: bool) -> None:
        """Lead to the trajectory from the vehicle's own (4, 5) flat outputs."""
        self._now = now
        self._depart(flat, unless_close)

    def position(self, before: float) -> Array:
        """Where the governed reference was, `before` seconds ahead of the last update."""
        flat = self._flat[0, :3] + self._governor_offset(0.0)[:3]
        return flat @ ((-before) ** np.arange(ORDERS) / (1, 1, 2, 6, 24))

    def _depart(self, flat: Array, unless_close: bool = False) -> None:
        if self._next is not None:
            self._take(*self._next)
        if self._now - self._began > self._end:
            *position, yaw = self._trajectory.evaluate(self._end)
            self._take(Trajectory.hover(position, yaw=yaw), self._now)
            self._end = math.inf
        self._blend[:] = self._offsets[:] = 0
        offset = flat - self._flat_outputs()
        offset[3, 0] = math.remainder(offset[3, 0], math.tau)
        if not (unless_close and (np.abs(offset[:, :2]) < _CLOSE).all()):
            self._blend[:], self._clock[3] = transition.plan(offset, self._blend_limits)
            self._blend_began = self._now

    def _take(self, trajectory: Trajectory, began: float) -> None:
        self._trajectory, self._began, self._next = trajectory, began, None
        self._end = self._clock[1] = trajectory.duration
        self._routine.lend("breaks", trajectory.breaks)
        self._routine.lend("coefficients", trajectory.coefficients)
        self._routine["piece_count"][0] = len(trajectory.coefficients)

    def _set_clock(self) -> None:
        self._clock[0], self._clock[2] = self._now - self._began, self._now - self._blend_began

    def _flat_outputs(self) -> Array:
        self._set_clock()
        self._sample()
        return self._flat[0].copy()

    def _governor_offset(self, elapsed: float) -> Array:
        offset = np.zeros((4, ORDERS))
        offset[:3, :3] = self._offsets[0]
        offset[:, :2] += min(elapsed, self._longest_coast) * offset[:, 1:3]
        return offset
