"""Which samples are usable, when the filter starts afresh, and when learning pauses."""

import math

import casadi as ca

from gustline import jit
from gustline.control.estimation import priors, process, sensors
from gustline.control.estimation.clock import LONGEST_OUTAGE, ClockMemory, tick
from gustline.control.estimation.evidence import note_demands
from gustline.control.estimation.filter import Filter, StatedLag
from gustline.control.estimation.kalman import Update
from gustline.control.estimation.publishing import Publisher
from gustline.control.estimation.state import FilterState, LearningInFilter
from gustline.control.estimation.unknowns import Unknowns
from gustline.control.estimation.withholding import Withholding
from gustline.control.model.symbols import clip
from gustline.control.model.terms import TermValues
from gustline.control.settings import Settings
from gustline.control.signals import (
    CLEAR_VELOCITY,
    SENSORS,
    Estimate,
    Forecast,
    Innovations,
    Memory,
    Sample,
    Setup,
    Verdict,
)
from gustline.vehicle import GRAVITY
from gustline.vehicle.dynamics import BODY_RATES

_LOST_AFTER = 0.5  # s without a usable position, or attitude
_LEAPS_APART = 0.3  # s
_PAUSE = 0.2  # s without learning, after a jump or a blow
_FINDING_SPEED = 0.5  # s, from positions alone, or from noisy readings
_VAGUE = 0.1  # m/s of doubt in a velocity, which is too much to plan from
_FASTEST, _FASTEST_TURN = 200.0, 100.0  # m/s and rad/s; beyond them a reading's unit is wrong
_POSITION, _ATTITUDE, _VELOCITY, _RATES, _FORCE, _SPEEDS = range(len(SENSORS))


class GuardMemory(jit.Record):
    has_state = jit.flag()
    was_disengaged = jit.flag()
    time_broke = jit.flag()  # since the last pose, so the vehicle may have moved in any way
    misled = jit.flag()  # since the last pose, which it takes to start afresh
    position_missing_for = jit.field("s")
    attitude_missing_for = jit.field("s")
    paused_for = jit.field("s")  # more
    pose_doubted_for = jit.field("s")  # more, after an outlier, so it may be the one that is wrong
    since_leap = jit.field("s")  # of the position
    since_adoption = jit.field("s")


def set_up(routine: jit.Routine, settings: Settings) -> None:
    priors.set_noise_levels(routine, settings)
    lag = settings.avionics.velocity_lag
    routine.record(StatedLag).velocity = math.nan if lag is None else lag


def reserve_scratch(program: jit.Program, unknowns: Unknowns) -> None:
    """For its largest phase, the correction by the four readings of the rigid body's state."""
    jit.Workspace(program).reserve(Update.scratch_size(4 * 3, unknowns.size))


class Estimation:
    def __init__(
        self,
        program: jit.Program,
        unknowns: Unknowns,
        terms: TermValues,
        setup: Setup,
        learning: type[LearningInFilter] | None,
        estimate: Estimate,
        innovations: Innovations,
        forecast: Forecast,
    ) -> None:
        self._model, self._setup, self._unknowns = unknowns.model, setup, unknowns
        self._estimate, self._innovations, self._forecast = estimate, innovations, forecast
        self._terms = terms
        self._clock, self._guard = program.record(ClockMemory), program.record(GuardMemory)
        self.clock = self._clock.read_only
        with program.scope("filter"):
            self._state = FilterState(
                program, self._unknowns, setup, forecast.term_values, learning
            )
            self._filter = Filter(program, self._state, setup, innovations)
            self._predict = program.procedure(self._filter.predict)
            self._look_ahead = program.procedure(self._filter.predictor.look_ahead)
            self._restart = program.procedure(self._start_afresh)
        self._withholding = Withholding(program, self._state, forecast.learned)
        self._publisher = Publisher(
            program, self._state, self._filter, setup, estimate, innovations, forecast
        )
        self._size = program.array("size_of_the_state")
        program.procedure(self.begin)

    def begin(self) -> None:
        self._restart()

    def _start_afresh(self) -> None:
        self._guard.position_missing_for = math.inf
        self._take_back()
        self._filter.restart()
        self._state.step.update(delay=self._state.at(self._model.delay))

    def run(self, sample: Sample, memory: Memory) -> None:
        clock, guard, estimate, state = self._clock, self._guard, self._estimate, self._state
        step, present = state.step, state.step.present
        judged = memory.verdict.symbols
        disputed = judged.disputed * (guard.symbols.pose_doubted_for <= 0)
        heeded = sample.symbols.present * (1 - ca.fmax(judged.set_aside, disputed))
        heeded[_VELOCITY] *= ca.norm_2(sample.symbols.velocity) < _FASTEST
        heeded[_RATES] *= ca.norm_2(sample.symbols.body_rates) < _FASTEST_TURN
        step.update(present=heeded)
        self._withholding.resume(memory.verdict)
        if state.learning:
            with jit.when(memory.verdict.note_knowledge):
                state.learning.note_knowledge()
            with jit.when(memory.verdict.start_over):
                state.learning.forget_notes()
            with jit.when(memory.verdict.excess_delay > 0):
                state.learning.note_delay(memory.verdict.excess_delay)
        with jit.when(memory.verdict.take_back):
            self._take_back()
        self._take_inputs(sample, memory)
        tick(clock, sample.stamp, self._setup.period)
        usable, step.elapsed = clock.good, clock.elapsed
        step.known_for = jit.select(step.inputs_known, step.known_for + clock.elapsed, 0.0)
        estimate.elapsed, estimate.first = clock.elapsed, ~guard.has_state

        self._feel_blows(sample)
        note_demands(state.evidence, memory.targets.symbols.demand, judged.degraded)
        guard.paused_for -= clock.elapsed
        free = sample.engaged & (guard.paused_for <= 0) & ~memory.verdict.touching
        # A slope that tilts it would pass for weak rotors, and the answer would flip it.
        free &= ~memory.verdict.touches_down
        step.learning = free & step.inputs_known & ~self._is_lost()
        # With unknown inputs the model is trusted instead, so that the motion reveals the thrusts.
        step.blind = ~step.learning & (step.inputs_known | (present[_SPEEDS] > 0))
        has_pose = usable & (present[_POSITION] > 0) & (present[_ATTITUDE] > 0)
        guard.time_broke |= clock.rebased
        # After so long a gap the estimator on board may have started afresh.
        guard.misled |= clock.renewed | (guard.has_state & (self._missing_for() > LONGEST_OUTAGE))
        estimate.adopted = has_pose & (guard.time_broke | self._is_lost())
        guard.time_broke &= ~has_pose
        self._predict()
        step.update(lead=state.at(process.lead(self._unknowns)), delay=state.at(self._model.delay))
        self._look_ahead()
        self._publisher.note_uncorrected()
        self._filter.correct(sample, usable & ~estimate.adopted & guard.has_state)

        everything = jit.read(state.x), jit.read(state.kalman.mean)
        jit.assign((self._size, ca.sum1(ca.fabs(ca.vertcat(*everything)))))
        with jit.when(~(self._size[()] < math.inf)):
            self._restart()
            estimate.adopted = has_pose
        # A sensor that was set aside has by then corrupted what is believed of the others. And if
        # the position jumps twice, it is the filter that is wrong.
        moved, turned = (self._innovations.jumped[i] > 0 for i in (_POSITION, _ATTITUDE))
        due = guard.misled | memory.verdict.misled | (moved & (guard.since_leap < _LEAPS_APART))
        # Only a flight proves an attitude. Without one, it has most likely jumped to the truth.
        due |= turned & (~sample.engaged | memory.verdict.grounded)
        misled, guard.misled = due & has_pose, due & ~has_pose
        guard.since_leap = jit.select(moved, 0.0, guard.since_leap + clock.elapsed)
        with jit.when(misled):
            self._take_back()
            self._filter.forget_sensors()
        guard.since_adoption += clock.elapsed
        with jit.when(estimate.adopted | misled):
            self._filter.adopt(sample)
            guard.has_state, guard.since_adoption = True, 0.0
        # The next prediction starts from here too, so one tangent serves both.
        self._terms.write(self._forecast.term_values, state.x[: self._model.moving.numel()])
        self._look_ahead()
        self._withholding.tell(memory.verdict)
        self._publisher.publish_correction()
        self._sum_up(usable, sample.plausible, memory.verdict)
        self._publisher.publish_forecast(clock.now, memory)
        self._publisher.publish_estimate(sample)
        drift, period = estimate.symbols.position_drift, self._setup.symbols.period
        age = guard.symbols.since_adoption
        priors.keep_levels_plausible(state.noise.levels, drift, period, age)
        guard.was_disengaged = ~sample.engaged

    def _is_lost(self) -> jit.Value:
        return self._missing_for() > _LOST_AFTER

    def _missing_for(self) -> jit.Value:
        return jit.maximum(self._guard.position_missing_for, self._guard.attitude_missing_for)

    def _sum_up(self, usable: jit.Value, whole: jit.Value, verdict: Verdict) -> None:
        guard, estimate, seen = self._guard, self._estimate, self._innovations
        accepted, jumped = usable & whole & guard.has_state, usable & False
        for i in range(len(sensors.STATE_SENSORS)):
            accepted &= seen.fused[i] >= seen.offered[i]
            jumped |= seen.jumped[i] > 0
        estimate.jumped = jumped | (estimate.adopted & ~estimate.first)
        with jit.when(seen.jumped[_ATTITUDE] > 0):
            self._state.evidence.released = 0.0  # The heading may have jumped to the truth.
        estimate.turned = abs(self._filter.compass.turn) > 0
        estimate.moved = estimate.adopted | (seen.jumped[_POSITION] > 0)
        with jit.when(jumped):
            self._pause()
        for name, i in (("position_missing_for", _POSITION), ("attitude_missing_for", _ATTITUDE)):
            had = usable & (self._state.step.present[i] > 0) & (seen.fused[i] >= seen.offered[i])
            found = estimate.adopted | (had & ~self._is_lost())
            setattr(guard, name, jit.select(found, 0.0, getattr(guard, name) + estimate.elapsed))
        estimate.lost, estimate.accepted, estimate.leapt = self._is_lost(), accepted, seen.leapt
        position, attitude = (seen.offered[i] - seen.fused[i] for i in (_POSITION, _ATTITUDE))
        doubted = (position + attitude > 0) | ~usable | estimate.lost
        guard.pose_doubted_for -= estimate.elapsed
        guard.pose_doubted_for = jit.select(doubted, _PAUSE, guard.pose_doubted_for)
        estimate.timely, estimate.modelled = usable, usable & self._state.step.learning
        estimate.instructive = accepted & estimate.modelled & ~estimate.jumped & ~verdict.degraded
        # While a velocity is still being found, its corrections would pass for accelerations.
        finding = guard.since_adoption <= _FINDING_SPEED
        estimate.velocity_doubt = jit.sqrt(self._state.variances("velocity")[0])
        read = self._state.step.present[_VELOCITY] > 0
        estimate.instructive &= ~finding | (read & (estimate.velocity_doubt < CLEAR_VELOCITY))
        vague = finding & (estimate.velocity_doubt > _VAGUE)
        estimate.guessing = (estimate.guessing | estimate.adopted) & vague
        flies = verdict.tracking & ~verdict.grounded
        with jit.when(estimate.moved | verdict.misled | ~flies):
            estimate.update(correction=0, force_correction=0)

    def _take_inputs(self, sample: Sample, memory: Memory) -> None:
        """Tell the filter what acted since the last step, as far as that is known."""
        state, step = self._state, self._state.step
        given, setup, thrusts = sample.symbols, self._setup.symbols, state.thrusts
        applied = clip(given.applied, ca.fmin(setup.least_input, 0), ca.fmax(setup.most_input, 1))
        finite = ca.sum1(ca.fabs(given.applied)) < math.inf
        was_engaged = 1 - self._guard.symbols.was_disengaged
        step.update(
            sent=ca.if_else(given.overridden * finite, applied, memory.output.symbols.input),
            inputs_known=ca.if_else(given.overridden, finite, was_engaged),
        )
        with jit.when((step.present[_SPEEDS] > 0) & ~(self._guard.has_state & step.inputs_known)):
            read = state.at(sensors.thrusts_at(self._model, given.rotor_speeds))
            believable = ca.sum1(read <= 1.2**2) == read.numel()
            jit.assign((thrusts, ca.if_else(believable, ca.fmin(read, 1), jit.read(thrusts))))
        with jit.when(~step.inputs_known):
            # They are assumed to have kept the thrusts and rates where they were.
            held = ca.vertcat(jit.read(thrusts), jit.read(state.x[BODY_RATES]))
            step.update(sent=held[: len(step.sent)])

    def _feel_blows(self, sample: Sample) -> None:
        hover, given = self._state.at(self._model.known.hover), sample.symbols
        felt = ca.norm_2(given.specific_force)
        hard = (felt > 1.5 * GRAVITY / hover + GRAVITY) * (felt < math.inf)
        self._estimate.update(struck=self._state.step.symbols.present[_FORCE] * hard)
        with jit.when(self._estimate.struck):
            self._pause()

    def _pause(self) -> None:
        with jit.when(self._guard.paused_for <= 0):
            self._take_back()
        self._guard.paused_for = _PAUSE

    def _take_back(self) -> None:
        if self._state.learning:
            self._state.learning.take_back()
