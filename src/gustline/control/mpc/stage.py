"""One real-time iteration from the last plan."""

import math

import casadi as ca

from gustline import jit
from gustline.control.given import Ability, Bounds
from gustline.control.model.dynamics import Model
from gustline.control.model.symbols import clip
from gustline.control.model.terms import TermValues
from gustline.control.mpc.problem import Formulation, TrackingProblem
from gustline.control.mpc.terms import Tuning
from gustline.control.mpc.user_stage import UserStage
from gustline.control.settings import FAR
from gustline.control.signals import OPEN, Forecast, Plan, Setup, Targets, Verdict
from gustline.jit.program import AnyRecord
from gustline.ocp.iteration import Iteration
from gustline.vehicle.dynamics import BODY_RATES, POSITION, QUATERNION, RIGID_STATES, VELOCITY
from gustline.vehicle.rotations import conjugate, multiply

_BOX_PLAY = 0.005  # m, or a hover on the box's face would be kicked at each bit of noise
_TILT_MARGIN = 0.95  # of the limit: a real rate loop overshoots, and an attitude is 1° or 2° off
_MOST_TURN = 0.9  # rad
_YAW_GAIN, _YAW_PHASE = 3.0, 0.6  # 1/s, and the most rad that the loop's stated lag may cost there
_LEAST_YAW_AUTHORITY = 0.1  # rad/s²
_EASY_ERROR = 0.1  # m, up to which a plan is under no strain
_TROUBLED_STRAIN = 0.35  # m


class Optimiser:
    def __init__(
        self,
        program: jit.Program,
        model: Model,
        terms: TermValues,
        setup: Setup,
        formulation: Formulation,
        plan: Plan,
    ) -> None:
        self._model, self._terms, self._setup, self._plan = model, terms, setup, plan
        self._tuning = program.record(Tuning)
        self._tracking = TrackingProblem(model, formulation)
        with program.scope("solver"):
            self._solver = Iteration(program, self._tracking.problem)
            self._iterate = program.procedure(self._solver.main)
        self._linearise = program.procedure(self._linearise_terms)
        self._user = None
        if formulation.user.terms:
            self._user = UserStage(
                program, setup, self._tracking, self._solver, self._parameter, model
            )

    def amend(self, record: AnyRecord) -> AnyRecord:
        """The `Targets` or the `Verdict`, with what a user's terms have made of them."""
        return self._user.amend(record) if self._user else record

    def tune(self, ability: Ability, bounds: Bounds) -> None:
        """Give the solver what follows from the `Setup`, the `Tuning` and these symbols."""
        solver, setup, tracking = self._solver, self._setup, self._tracking
        yaw_lag = jit.at(self._model.known.yaw_lag, *self._model.on(setup))
        self._tuning.update(
            speed_limit=ca.fmin(bounds.speed, OPEN),
            rate_limit=ca.fmin(bounds.body_rate, OPEN),
            tilt_limit=ca.if_else(
                bounds.tilt < OPEN, ca.sin(_TILT_MARGIN * ca.fmin(bounds.tilt, 2) / 2), OPEN
            ),
            most_yaw_rate=setup.symbols.most_input[-1],
            yaw_gain=ca.fmin(_YAW_GAIN, _YAW_PHASE / yaw_lag),
            yaw_authority=ca.fmax(ability.authority[2], _LEAST_YAW_AUTHORITY),
            turning_room=ca.fmin(ca.fmin(bounds.tilt, 0.2 * bounds.body_rate), 1),
            box_min=bounds.box_min - _BOX_PLAY,
            box_max=bounds.box_max + _BOX_PLAY,
        )
        least = ca.mmin(
            ca.vertcat(bounds.speed, bounds.tilt, bounds.body_rate, setup.symbols.most_turning[:2])
        )
        nearest = ca.mmin(ca.vertcat(bounds.box_max, -bounds.box_min))
        jit.assign((solver.model.keep_optional, ca.logic_or(least < OPEN, nearest < FAR / 2)))
        tuned = ca.vertcat(*vars(self._tuning.symbols).values())
        jit.copy(self._parameter(self._model.constants), setup.constants)
        jit.assign((self._parameter(tracking.tuning.vector), tuned))
        jit.copy(solver.intervals, setup.intervals)
        jit.copy(solver.model.lower, setup.least_input)
        jit.copy(solver.model.upper, setup.most_input)
        solver.step_length[()] = 1.0

        known = tracking.problem.parameters, solver.parameters
        h, reference = setup.symbols.intervals, solver.model.reference
        jit.assign(
            (solver.qp.penalties, jit.at(tracking.penalties, known)),
            (reference[:-1, tracking.per_node.places["interval"]], h),
            (
                reference[1:, tracking.per_node.places["damping"]],
                jit.at(tracking.damping, known) * h,
            ),
        )
        weigh = ca.Function("weigh", [known[0], tracking.problem.reference], [tracking.weights])
        jit.call_each(weigh, solver.parameters.shared, reference, solver.model.weights)

    def run(self, forecast: Forecast, verdict: Verdict, targets: Targets) -> None:
        plan, user = self._plan, self._user
        with jit.when(verdict.tracking):
            with jit.when(targets.departed & plan.guides):
                self._move_with(targets)
            self._load(forecast, targets)
            with jit.when(verdict.reset | targets.rejoined | ~(plan.solved & plan.guides)):
                self._restart(targets)
            if user:
                user.prepare(forecast, verdict, targets)
            self._solve(verdict, targets)
            if user:
                with jit.when(user.spoil(plan)):
                    user.set_aside()
                    self._load(forecast, targets)
                    self._restart(targets)
                    self._solve(verdict, targets)
                    user.blame(plan)
        plan.solved &= verdict.tracking
        if user:
            user.review(verdict, targets, plan)

    def _solve(self, verdict: Verdict, targets: Targets) -> None:
        solver, plan = self._solver, self._plan
        self._measure_strain(verdict, targets)
        self._linearise()
        self._iterate()
        # Where a quaternion is far from unit length, the plan has left the model's validity.
        # If only its end has, its start will do, but the next must not be built on it.
        nodes = len(solver.intervals) // 2, -1
        lengths = (ca.norm_2(jit.read(solver.states[k, QUATERNION])) for k in nodes)
        midway, at_end = ((length > 0.5) * (length < 1.7) for length in lengths)
        solved = (jit.read(solver.qp.solved) > 0) * midway
        plan.update(solved=solved, guides=solved * at_end)
        plan.input = solver.inputs[0]
        jit.copy(plan.positions.T, solver.states[:, POSITION].T)

    def _parameter(self, symbols: ca.SX) -> jit.View:
        """Where the solver keeps these, which stand together among its parameters."""
        if symbols.is_empty():
            return self._solver.parameters[:0]
        everything = [hash(entry) for entry in ca.vertsplit(self._tracking.problem.parameters)]
        return self._solver.parameters[everything.index(hash(symbols[0])) :][: symbols.numel()]

    def _load(self, forecast: Forecast, targets: Targets) -> None:
        solver, places = self._solver, self._tracking.per_node.places
        start = self._parameter(self._tracking.start)
        jit.copy(start[: len(forecast.state)], forecast.state)
        jit.copy(start[len(forecast.state) :], forecast.thrusts)
        jit.copy(solver.initial_state, start[: len(solver.initial_state)])
        jit.copy(self._parameter(self._model.learned), forecast.learned)
        self._parameter(self._tracking.tracked_height)[0] = forecast.tracked_height
        self._parameter(self._tracking.spin_up)[0] = forecast.spin_up
        self._parameter(self._tracking.caution)[0] = forecast.caution
        jit.copy(self._parameter(self._model.term_parameters), self._terms.parameters)
        jit.copy(solver.model.reference[:, places["state"]], targets.states)
        jit.copy(solver.model.reference[:, places["input"]], targets.inputs)
        if targets.planes.shape[1]:
            jit.copy(solver.model.reference[:, places["planes"]], targets.planes)

    def _move_with(self, targets: Targets) -> None:
        """Change the last plan as its targets have changed.

        Linearised about the old lean, less thrust would seem a way to turn to the new one.
        """
        solver, setup = self._solver, self._setup.symbols
        places, before = self._tracking.per_node.places, solver.model.reference
        for k in jit.loop(len(solver.intervals)):
            state = solver.states[k + 1, :RIGID_STATES]
            old, new = jit.read(before[k + 1, places["state"]]), jit.read(targets.states[k + 1])
            moved = jit.read(state) + new - old
            turn = multiply(new[QUATERNION], conjugate(old[QUATERNION]))
            # Near free fall a target's attitude means little.
            is_small = ca.fabs(turn[0]) > math.cos(_MOST_TURN / 2)
            turn = ca.if_else(is_small, ca.sign(turn[0]) * turn, ca.DM([1, 0, 0, 0]))
            moved[QUATERNION] = multiply(turn, jit.read(state[QUATERNION]))
            change = jit.read(targets.inputs[k]) - jit.read(before[k, places["input"]])
            guess = clip(jit.read(solver.inputs[k]) + change, setup.least_input, setup.most_input)
            pairs = [(state, moved), (solver.inputs[k], guess)]
            if len(thrusts := solver.states[k + 1, RIGID_STATES:]):
                pairs.append((thrusts, clip(jit.read(thrusts) + change[: len(thrusts)], 0, 1)))
            jit.assign(*pairs)

    def _linearise_terms(self) -> None:
        """Halfway through each interval of the last plan, which is nearest to all of it."""
        solver, place = self._solver, self._tracking.per_node.places["tangents"]

        def midway(k: jit.Value) -> ca.SX:
            state = (jit.read(solver.states[k]) + jit.read(solver.states[k + 1])) / 2
            # Where the thrusts are no states, they are the first inputs.
            return ca.vertcat(state, jit.read(solver.inputs[k]))[: self._model.moving.numel()]

        self._terms.linearise("plan", midway, solver.model.reference[:-1, place])

    def _measure_strain(self, verdict: Verdict, targets: Targets) -> None:
        """In trouble a plan may reach its target only by rocking, which the vehicle cannot."""
        end, target = self._solver.states[-1, POSITION], targets.states[-1, POSITION]
        excess = ca.norm_2(jit.read(end) - jit.read(target)) - _EASY_ERROR
        strain = ca.if_else(excess > 0, ca.fmin(excess, 1), 0)
        troubled = verdict.symbols.troubled * (1 - targets.symbols.acrobatic)
        strain = ca.fmax(strain, troubled * _TROUBLED_STRAIN)
        if self._user:
            strain *= 1 - self._user.holds  # or the height would come before them
        jit.assign((self._parameter(self._tracking.strain), strain))

    def _restart(self, targets: Targets) -> None:
        """Guess that the vehicle keeps its attitude and velocity, with the reference's inputs."""
        solver, setup = self._solver, self._setup.symbols
        jit.copy(solver.states[0], solver.initial_state)
        for k in jit.loop(len(solver.intervals)):
            state = jit.read(solver.states[k])
            state[POSITION] += jit.read(solver.intervals.at(k)) * state[VELOCITY]
            state[BODY_RATES] = 0
            guess = clip(jit.read(targets.inputs[k]), setup.least_input, setup.most_input)
            jit.assign((solver.states[k + 1], state), (solver.inputs[k], guess))
        for k in jit.loop(len(solver.states)):
            jit.assign((solver.qp.active[k], 0))
