"""A user's terms in flight: which can be used, and what the monitor must not hold against them."""

from collections.abc import Callable

import casadi as ca

from gustline import jit
from gustline.control.model.dynamics import Model
from gustline.control.model.symbols import clip, clip_norm
from gustline.control.mpc.problem import TrackingProblem
from gustline.control.mpc.user_forms import HUGE
from gustline.control.signals import STATUSES, Forecast, Plan, Setup, Targets, Verdict
from gustline.jit.program import AnyRecord
from gustline.ocp.iteration import Iteration
from gustline.vehicle import Status
from gustline.vehicle.dynamics import BODY_RATES, POSITION, QUATERNION, RIGID_STATES
from gustline.vehicle.rotations import conjugate, multiply, rotation_matrix

PARAMETERS = "Parameters"
"""The record whose fields are the user's parameters, by their names. The `Controller` writes it."""

FAR_OFF = 5.0  # m from the path, beyond which even the terms' own doing is reported
_REST = 1.0  # s, so that a term does not come and go at each step
_AT_ONCE = 0.5  # m; a violation that costs no more than this error is to end at once
_REGAIN = 0.8  # s, over which the rest of it is to end
_EASY_EFFORT, _EFFORT_MEMORY = 0.05, 1.0  # m, and s
_HELD_OFF = 0.3  # m, from the end of the plan to its target; less than the monitor minds
_HELD_FOR, _RETURN = 3.0, 0.25  # s in which to turn back to the path, and m/s at which to near it
_JUST = 0.3  # s
_FULL = 0.85  # thrust fraction; a vehicle that needs more is held back by the rotors
_WILD = 0.35  # cosine of the angle, 70°, by which no term may tilt the plan from its targets
_MOST_YAW_RATE = 3.0  # rad/s; the most that is put down to a term, and not to a spin
_YAW_KEPT = 0.9  # of the planned yaw rate, that a rate loop is asked for at no cost


class UserMemory(jit.Record):
    unsound_for = jit.field("s", "user_terms")  # more; each is set aside meanwhile
    unsolved_for = jit.field("s")  # more; all are set aside meanwhile
    held_for = jit.field("s")  # more, since the terms last held the plan off the path
    allowance = jit.field("m")  # of the distance from the path, which is their doing


class Intent(jit.Record):
    """Fields of `Targets` and `Verdict`, as the terms amend them. `mpc` writes it."""

    states = jit.field("SI", "nodes", RIGID_STATES)
    error = jit.field("m", 3)
    status = jit.field("place in STATUSES")


def _turned(target: ca.SX, attitude: ca.SX) -> ca.SX:
    """The same motion, turned about the thrust's axis to the heading of `attitude`."""
    error = multiply(conjugate(target[QUATERNION]), attitude)
    twist = ca.vertcat(error[0], 0, 0, error[3])
    twist = ca.if_else(ca.norm_2(twist) > 1e-3, twist / ca.norm_2(twist), ca.DM([1, 0, 0, 0]))
    turned = ca.SX(target)
    turned[QUATERNION] = multiply(target[QUATERNION], twist)
    turned[BODY_RATES] = rotation_matrix(twist).T @ target[BODY_RATES]
    return turned


class UserStage:
    def __init__(
        self,
        program: jit.Program,
        setup: Setup,
        tracking: TrackingProblem,
        solver: Iteration,
        place_of: Callable[[ca.SX], jit.View],
        model: Model,
    ) -> None:
        user = self._user = tracking.user
        self._setup, self._solver, self._model = setup, solver, model
        count = program.sizes["user_terms"] = len(user.form.terms)
        with program.scope(PARAMETERS):
            self._given = [program.array(name, *shape) for name, shape in user.form.parameters]
        self._memory, self._intent = program.record(UserMemory), program.record(Intent)
        self._parameters, self._kept = place_of(user.parameters), place_of(user.kept)
        self._aims = solver.model.reference[:, -user.aim.numel() :]
        self._slacks = solver.model.reference[:, -user.per_node.numel() : -user.aim.numel()]
        self._effort, self._position_weight = (
            place_of(user.effort),
            place_of(tracking.tuning.position),
        )
        self._goals = solver.model.reference[:, tracking.per_node.places["state"]]
        self._goal_inputs = solver.model.reference[:, tracking.per_node.places["input"]]
        self._scratch = program.array("user_scratch", 2)
        self._sound = program.array("user_sound", count)
        self._pulls = program.array("user_pulls", count)  # the largest weighted value in the plan

    def amend(self, record: AnyRecord) -> AnyRecord:
        """The record, with those of its fields that `Intent` has too taken from there."""
        amended = self._intent.read_only.views
        return type(record)({name: amended.get(name, v) for name, v in record.views.items()})

    @property
    def holds(self) -> ca.SX:
        """Whether the terms, and no lack of thrust, have just kept the plan from its targets."""
        return self._memory.symbols.held_for > _HELD_FOR - _JUST

    def prepare(self, forecast: Forecast, verdict: Verdict, targets: Targets) -> None:
        """Give the solver the terms' numbers, and set aside those that it could not use."""
        aims, memory, period = self._aims, self._memory, self._setup.symbols.period
        if self._given:
            jit.assign((self._parameters, ca.veccat(*map(jit.read, self._given))))
        jit.copy(aims[:, :RIGID_STATES], targets.states)
        jit.copy(aims[:, RIGID_STATES:-1], targets.inputs)
        aims[0, -1] = forecast.delay
        for k in jit.loop(len(aims) - 1):
            aims[k + 1, -1] = aims[k, -1] + self._setup.intervals[k]
        self._slacken()

        jit.assign((self._sound, 1), (self._pulls, 0))
        for k in jit.loop(len(aims) - 1):
            self._examine(k, last=False)
        self._examine(-1, last=True)
        past = memory.symbols
        rested = ca.fmax(past.unsound_for - period, 0)
        memory.update(
            unsound_for=ca.if_else(jit.read(self._sound), rested, _REST),
            unsolved_for=ca.fmax(past.unsolved_for - period, 0),
        )
        with jit.when(verdict.status.equals(STATUSES.index(Status.OUT_OF_CONTROL))):
            memory.unsolved_for = _REST  # staying in the air comes first
        jit.assign((self._kept, (past.unsound_for <= 0) * (past.unsolved_for <= 0)))
        self._yield_heading()
        self._measure_effort()

    def _slacken(self) -> None:
        """No plan could end a large violation at once, and one that tried would be violent."""
        user, slacks, aims = self._user, self._slacks, self._aims
        if not slacks.shape[1]:
            return
        now = ca.vertcat(
            *(
                term.weighted(user.point, user.aim, user.parameters)
                if term.terminal
                else ca.SX.zeros(term.size)  # it depends on the input, which can change at once
                for term in user.form.terms
                if not term.is_cost
            )
        )
        state = self._solver.initial_state[:RIGID_STATES]
        now = jit.at(now, (user.point[:RIGID_STATES], state), (user.aim, aims[0]), self._known)
        now -= _AT_ONCE * ca.sqrt(jit.read(self._position_weight))
        jit.assign((slacks[0], ca.if_else((now > 0) * (now < HUGE), now, 0)))
        for k in jit.loop(len(slacks) - 1):
            time = jit.read(aims[k + 1])[-1] - jit.read(aims[0])[-1]
            jit.assign((slacks[k + 1], jit.read(slacks[0]) * ca.exp(-((time / _REGAIN) ** 2))))

    def _measure_effort(self) -> None:
        """By their values, and by the last plan's late errors, when a gust's would be mended."""
        states, pulls = self._solver.states, jit.read(self._pulls)
        pulls = ca.if_else(jit.read(self._kept), pulls, 0)
        late = slice(len(states) // 2, None)
        errors = jit.read(states[late, POSITION]) - jit.read(self._goals[late, POSITION])
        asked = (ca.mmax(pulls) > 0) * ca.sqrt(ca.mmax(ca.sum2(errors**2)))
        asked = ca.fmax(asked, ca.mmax(pulls) / ca.sqrt(jit.read(self._position_weight)))
        excess = ca.if_else(asked > _EASY_EFFORT, ca.fmin(asked - _EASY_EFFORT, 1), 0)
        fading = jit.read(self._effort) - self._setup.symbols.period / _EFFORT_MEMORY * (
            jit.read(self._effort) + _EASY_EFFORT
        )
        jit.assign((self._effort, ca.fmax(excess, fading)))
        # Gauss–Newton overshoots where residuals stay large, and the commands would alternate.
        jit.assign((self._solver.step_length, 1 - jit.read(self._effort) / 2))

    def _examine(self, k: jit.Value | int, last: bool) -> None:
        """At the very point where the solver will linearise them."""
        user, solver = self._user, self._solver
        sound, pulls = ca.SX.ones(user.kept.shape), ca.SX.zeros(user.kept.shape)
        for i, term in enumerate(user.form.terms):
            if term.terminal or not last:
                sound[i] = ca.logic_and(*term.soundness(user.point, user.aim, user.parameters))
                values = term.weighted(user.point, user.aim, user.parameters)
                pulls[i] = ca.if_else(
                    sound[i], ca.mmax(ca.fabs(values) if term.is_cost else values), 0
                )
        point = ca.vertcat(jit.read(solver.states[k, :RIGID_STATES]), jit.read(solver.inputs[k]))
        here = (user.point, point), (user.aim, self._aims[k]), self._known
        jit.assign(
            (self._sound, jit.read(self._sound) * jit.at(sound, *here)),
            (self._pulls, ca.fmax(jit.read(self._pulls), jit.at(pulls, *here))),
        )

    @property
    def _known(self) -> tuple[ca.SX, ca.SX]:
        return self._user.parameters, jit.read(self._parameters) if self._given else ca.SX(0, 1)

    def _yield_heading(self) -> None:
        """To a cost that has its own. The yaw's weight then only damps the iteration."""
        steering = [i for i, term in enumerate(self._user.form.terms) if term.steers]
        if steering:
            first, *others = (self._kept[i] * self._pulls[i] for i in steering)
            with jit.when(sum(others, first) > 0):
                for k in jit.loop(len(self._goals)):
                    planned = jit.read(self._solver.states[k, QUATERNION])
                    goal = _turned(jit.read(self._goals[k]), planned)
                    goal[BODY_RATES.stop - 1] = 0  # the reference keeps turning back to its own
                    jit.assign((self._goals[k], goal))
                    if self._model.by_rates:
                        rate = self._solver.states[k, BODY_RATES.stop - 1]
                        self._goal_inputs[k, -1] = _YAW_KEPT * rate

    def set_aside(self) -> None:
        """All of them, for another try in this step."""
        jit.assign((self._kept, 0), (self._solver.step_length, 1))

    def blame(self, plan: Plan) -> None:
        """If that try succeeded, it was they that had failed."""
        self._memory.unsolved_for = jit.select(plan.solved & ~self._is_wild(), _REST, 0.0)

    def spoil(self, plan: Plan) -> jit.Value:
        """Whether the terms may be why there is no plan, or one that throws the vehicle about."""
        pulls = ca.dot(jit.read(self._kept), jit.read(self._pulls))
        jit.assign((self._scratch, ca.vertcat(pulls, ca.mmax(jit.read(self._kept)))))
        pulled, used = self._scratch[0] > 0, self._scratch[1] > 0
        return (used & ~plan.solved) | (pulled & self._is_wild())

    def _is_wild(self) -> jit.Value:
        """Late in the plan, by when a vehicle that is tilted now would be righted."""
        states, goals = self._solver.states, self._goals
        cosines = []
        for k in range(len(states) // 2, len(states)):
            ours, theirs = (rotation_matrix(jit.read(x[k, QUATERNION])) for x in (states, goals))
            cosines.append(ca.dot(ours[:, 2], theirs[:, 2]))
        jit.assign((self._scratch.at(0), ca.mmin(ca.vertcat(*cosines))))
        return self._scratch[0] < _WILD

    def review(self, verdict: Verdict, targets: Targets, plan: Plan) -> None:
        """Write the `Intent`, so that the monitor does not take the terms' work for a fault."""
        solver, intent, memory = self._solver, self._intent, self._memory
        past, aim, period = memory.symbols, targets.symbols, self._setup.symbols.period
        pulled = plan.symbols.solved * (ca.dot(jit.read(self._kept), jit.read(self._pulls)) > 0)

        # A vehicle that strays plans to be back soon. One that is held off its path does not.
        end = jit.read(solver.states[-1, POSITION]) - jit.read(targets.states[-1, POSITION])
        thrust = ca.mmax(jit.read(solver.inputs[0, : self._model.thrusts.numel()]))
        held = pulled * (ca.norm_2(end) > _HELD_OFF) * (thrust < _FULL)
        held_for = ca.if_else(held, _HELD_FOR, ca.fmax(past.held_for - period, 0))
        distance = ca.norm_2(aim.error)
        shrunk = clip(past.allowance - _RETURN * period, 0, distance)
        memory.update(held_for=held_for, allowance=ca.if_else(held_for > 0, distance, shrunk))
        error = clip_norm(aim.error, ca.fmax(distance - past.allowance, 0))
        error[2] = ca.if_else(aim.lands, aim.error[2], error[2])  # which shows the touchdown
        intent.update(error=error)

        jit.copy(intent.states, targets.states)
        target, planned = jit.read(targets.states[0]), jit.read(solver.states[1])
        rates = _turned(target, jit.read(solver.states[0, QUATERNION]))[BODY_RATES]
        rates[2] = clip(planned[BODY_RATES][2], -_MOST_YAW_RATE, _MOST_YAW_RATE)
        jit.assign((intent.states[0, BODY_RATES], ca.if_else(pulled, rates, target[BODY_RATES])))

        status = verdict.symbols.status
        milder = sum(status == STATUSES.index(each) for each in (Status.OK, Status.SATURATED))
        lacking = plan.symbols.solved * (ca.mmin(jit.read(self._kept)) < 1)
        amiss = lacking + (past.allowance > FAR_OFF)
        intent.update(status=ca.if_else(milder * amiss, STATUSES.index(Status.DEGRADED), status))
