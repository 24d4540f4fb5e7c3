"""From the evidence to a status, its likely cause, and what the other stages may do."""

import math

import casadi as ca

from gustline import jit
from gustline.control.model.dynamics import Model
from gustline.control.monitor import (
    agreement,
    conduct,
    lift_off,
    pressing,
    stuck,
    swinging,
    symptoms,
)
from gustline.control.monitor.blame import BlameMemory, blame, likeliest
from gustline.control.monitor.contact import Contact
from gustline.control.monitor.lateness import Lateness
from gustline.control.signals import (
    SENSORS,
    STATUSES,
    Estimate,
    Forecast,
    Memory,
    Sample,
    Setup,
    Verdict,
)
from gustline.vehicle import GRAVITY, Status
from gustline.vehicle.dynamics import BODY_RATES, QUATERNION
from gustline.vehicle.rotations import rotation_matrix

# Cosines of the tilt at which the fallback takes over, and hands back.
_UPSET, _RIGHTED = math.cos(math.radians(100)), math.cos(math.radians(45))
_OFF_PLAN = math.cos(math.radians(70))
_UPSET_FOR = 1.2  # s, by when a vehicle that obeys is upright
_RIGHTING_RATE = 20.0  # rad/s; that time runs faster for one that spins beyond it
_START_OVER = 2.0  # s out of control, after each of which all that was learned is dropped
_MEETING_WIND = 1.5  # s at first, in which a wind would pass for a wall or a swinging load
_SETTLED = 0.5  # s since the state jumped, before anything learned is noted
_CLEARED, _REGAINED = 2.0, 2.0  # s without evidence, to leave DEGRADED and OUT_OF_CONTROL
_ON_RETURN = 0.1  # s, for which it stays DEGRADED once it is back on its path
_POSITION, _RATES = map(SENSORS.index, ("position", "body_rates"))


class MonitorMemory(jit.Record):
    upset = jit.flag()
    toppled = jit.flag()  # in this step, out of a flight that was under control
    upset_for = jit.field("s")
    degraded_for = jit.field("s")  # more
    lost_for = jit.field("s")  # more
    hopeless_for = jit.field("s")  # since control was lost, or since it last started over
    flying_for = jit.field("s")
    since_jump = jit.field("s")
    since_timely = jit.field("s")  # the last sample whose stamp was good
    may_note = jit.flag()  # what is learned


class Monitor:
    def __init__(
        self, program: jit.Program, model: Model, setup: Setup, verdict: Verdict, integrates: bool
    ) -> None:
        self._verdict, self._memory = verdict, program.record(MonitorMemory)
        self._contact, self._integrates = Contact(program, verdict), integrates
        self._lift_off = program.record(lift_off.LiftOffMemory)
        self._stuck = program.record(stuck.StuckMemory)
        self._agreement = program.record(agreement.AgreementMemory)
        self._conduct = program.record(conduct.ConductMemory)
        self._blame = program.record(BlameMemory)
        self._swinging = program.record(swinging.SwingingMemory)
        self._pressing = program.record(pressing.PressingMemory)
        self._lateness, self._model, self._setup = Lateness(program, model, setup), model, setup

    def run(
        self,
        sample: Sample,
        estimate: Estimate,
        forecast: Forecast,
        last: Memory,
    ) -> None:
        verdict, memory = self._verdict, self._memory
        verdict.note_knowledge = verdict.take_back = False
        self._judge_sensors(sample, estimate)
        with jit.when(estimate.accepted):
            self._contact.update(estimate, last.targets, memory.may_note, self._arm())
        verdict.grounded &= self._stuck.stuck[_POSITION] <= 0
        verdict.idle &= verdict.grounded & sample.engaged
        verdict.resting = self._contact.is_resting(estimate)
        has_flown = self._contact.has_flown
        lift_off.update(self._lift_off, estimate, last.targets, verdict, has_flown, self._arm())
        # The last step's targets are the plan, if it had any.
        with jit.when(verdict.tracking & ~estimate.adopted & ~verdict.grounded):
            due = self._lift_due(estimate)
            conduct.watch_oscillation(self._conduct, estimate, forecast, last.targets, due)
            conduct.watch_progress(
                self._conduct, estimate, last.targets, last.output, due, self._model.by_rates
            )
            memory.flying_for = jit.minimum(memory.flying_for + estimate.elapsed, _MEETING_WIND)
            settled = memory.symbols.flying_for >= _MEETING_WIND
            swinging.update(self._swinging, estimate, settled)
            if self._integrates:
                pressing.update(self._pressing, estimate, last.targets, settled)
        self._lateness.update(estimate, forecast, last.output)
        verdict.excess_delay = self._lateness.memory.excess
        with jit.when(~sample.engaged | verdict.touching | estimate.lost):
            memory.flying_for = 0.0
            self._conduct.clear()
            self._pressing.clear()
            self._swinging.clear()
        with jit.when(
            self._pressing.blocked | self._conduct.spins | memory.upset | estimate.turned
        ):
            self._swinging.clear()
        # In a tumble, or on a doubtful gyroscope, a false delay would fit and lose the vehicle.
        confused = self._conduct.spins | memory.upset | (memory.lost_for > 0)
        confused |= estimate.lost | (verdict.set_aside[_RATES] > 0)
        # A load changes how it turns, too, and so does a foot that strikes the ground.
        confused |= self._conduct.laden | self._lift_off.skims
        with jit.when(~sample.engaged | sample.overridden | verdict.touching | confused):
            self._lateness.distrust()
            verdict.excess_delay = 0.0
        if self._integrates:
            verdict.misled |= verdict.excess_delay > 0
        with jit.when(~sample.engaged):
            # Nothing that a lost flight taught is to be used in the next.
            verdict.misled |= memory.lost_for > 0
            memory.update(upset_for=0, lost_for=0, degraded_for=0)

        _, x, y, _ = (estimate.state[QUATERNION][i] for i in range(4))
        memory.upset = 1 - 2 * (x * x + y * y) < jit.select(memory.upset, _RIGHTED, _UPSET)
        with jit.when(verdict.tracking & last.targets.acrobatic):
            # In a loop, it is upset only if it also leans far from its plan.
            planned = rotation_matrix(jit.read(last.targets.states[0, QUATERNION]))[:, 2]
            axis = rotation_matrix(forecast.symbols.state[QUATERNION])[:, 2]
            memory.update(upset=memory.symbols.upset * (ca.dot(axis, planned) < _OFF_PLAN))
        # A jump of the attitude is no toppling, unless the vehicle was in trouble before it.
        smoothly = (memory.since_jump > _SETTLED) & ~estimate.jumped
        troubled = verdict.degraded | self._conduct.uneasy | (self._conduct.spinning_for > 0)
        memory.toppled = memory.upset & verdict.tracking & (smoothly | troubled)
        spin = sum(estimate.state[BODY_RATES][i] * estimate.state[BODY_RATES][i] for i in range(3))
        pace = jit.select(memory.upset & ~estimate.lost, 1 + spin / _RIGHTING_RATE**2, -0.5)
        rise = pace * estimate.elapsed
        memory.upset_for = jit.minimum(jit.maximum(memory.upset_for + rise, 0.0), 2 * _UPSET_FOR)
        verdict.tracking = sample.engaged & ~memory.upset & ~estimate.lost
        verdict.reset = estimate.jumped
        self._conclude(sample, estimate, last.targets.returning & verdict.tracking)

    def _arm(self) -> ca.SX:
        return jit.at(self._model.known.arm, *self._model.on(self._setup))

    def _lift_due(self, estimate: Estimate) -> ca.SX:
        """What the present thrusts would give the bare vehicle [m/s²]."""
        thrusts = estimate.symbols.thrusts
        hover = jit.at(self._model.known.hover, *self._model.on(self._setup))
        return GRAVITY * ca.sum1(thrusts) / thrusts.numel() / hover

    def _judge_sensors(self, sample: Sample, estimate: Estimate) -> None:
        verdict, agreed = self._verdict, self._agreement
        self._memory.since_timely += estimate.elapsed
        with jit.when(estimate.timely):
            elapsed = self._memory.symbols.since_timely
            stuck.update(self._stuck, sample, elapsed, verdict.symbols.grounded)
            new_pose, seen = stuck.new_pose(self._stuck, sample), self._conduct.symbols
            new_pose[1] *= 1 - estimate.symbols.leapt
            troubled = seen.forced + seen.shakes + self._swinging.symbols.swings
            agreement.update(agreed, sample, estimate, elapsed, new_pose, troubled)
            self._memory.since_timely = 0.0
        with jit.when(estimate.adopted):
            agreement.restart(agreed, sample)
        doubted = ca.vertcat(0, 0, agreed.symbols.doubted_for > 0)
        aside = ca.fmax(doubted, ca.vertcat(self._stuck.symbols.stuck, 0, 0))
        newly = ca.mmax(aside - verdict.symbols.set_aside)
        # A late or clipped accelerometer shakes the vehicle, which flies well without one.
        shaken = self._conduct.symbols.shakes * verdict.symbols.degraded
        disputed = ca.vertcat(0, 0, agreement.disputed(agreed), shaken, 0)
        verdict.update(set_aside=aside, misled=newly > 0, disputed=disputed)

    def _conclude(self, sample: Sample, estimate: Estimate, returning: jit.Value) -> None:
        verdict, memory, seen = self._verdict, self._memory, self._conduct
        signs = symptoms.Signs(
            seen,
            tumbles=seen.spins | memory.toppled | (memory.upset_for > _UPSET_FOR),
            blocked=self._pressing.blocked,
            maybe_late=self._lateness.memory.suspected_for > 0,
        )
        harmful = signs.harmful(self._stuck, self._agreement, self._swinging, verdict)
        fatal, passing = signs.fatal(), signs.passing(estimate, verdict, memory.upset)

        recovering = verdict.degraded | (memory.lost_for > 0)
        clearing = jit.maximum(
            memory.degraded_for - estimate.elapsed,
            jit.select(recovering & returning, _ON_RETURN, 0.0),
        )
        memory.degraded_for = jit.select(likeliest(harmful) > 0, _CLEARED, clearing)
        unsettled = (memory.lost_for > 0) & (seen.shakes | ~verdict.tracking)
        unsettled |= likeliest(fatal) > 0
        memory.lost_for = jit.select(unsettled, _REGAINED, memory.lost_for - estimate.elapsed)
        verdict.degraded, lost = memory.degraded_for > 0, memory.lost_for > 0
        self._restrain(estimate, signs, lost)

        root = blame(
            self._blame,
            harmful,
            fatal,
            estimate.elapsed,
            degraded=verdict.degraded,
            lost=lost,
            astray=signs.astray,
            maybe_late=signs.maybe_late,
        )
        verdict.cause = jit.select(root > 0, root, likeliest(passing))

        # Of those that hold, the last is reported.
        verdict.status = STATUSES.index(Status.OK)
        touches = estimate.struck | verdict.grounded | signs.blocked
        for status, holds in (
            (Status.SATURATED, signs.short),
            (Status.DEGRADED, verdict.degraded),
            (Status.CONTACT, estimate.accepted & touches),
            (Status.COASTING, ~estimate.accepted & ~estimate.adopted),
            (Status.STATE_LOST, estimate.lost),
            (Status.STATE_RESET, verdict.reset),
            (Status.OUT_OF_CONTROL, lost),
            (Status.DISENGAGED, ~sample.engaged),
        ):
            verdict.status = jit.select(holds, STATUSES.index(status), verdict.status)

    def _restrain(self, estimate: Estimate, signs: symptoms.Signs, lost: jit.Value) -> None:
        """What the learner, the reference and the optimiser may still do."""
        verdict, memory, seen = self._verdict, self._memory, self._conduct
        if self._integrates:
            verdict.troubled = verdict.degraded | lost | seen.saturated
        # One that keeps its path on a weak rotor spins and shakes, but has learned nothing wrong.
        hopeless = memory.upset | signs.astray | ((seen.spins | seen.shakes) & ~seen.saturated)
        memory.hopeless_for += jit.select(hopeless & ~signs.falls, estimate.elapsed, 0.0)
        memory.hopeless_for = jit.select(lost, memory.hopeless_for, 0.0)
        with jit.when(memory.hopeless_for > _START_OVER):
            verdict.start_over, verdict.misled, memory.hopeless_for = True, True, 0.0
        wall, swing = self._pressing.symbols, self._swinging.symbols
        verdict.update(
            swing=self._integrates * swing.swings * swing.force[:, -1],
            blocked=wall.blocked,
            barrier=wall.blocked * ca.vertcat(wall.direction, wall.barrier),
        )
        # What is learned while the vehicle strays may be wrong, so the trusted note stays older.
        uneasy = seen.uneasy | self._swinging.uneasy | (self._pressing.pressing_for > 0)
        memory.since_jump = jit.select(estimate.jumped, 0.0, memory.since_jump + estimate.elapsed)
        memory.may_note = ~(verdict.degraded | lost | uneasy) & (memory.since_jump > _SETTLED)
        verdict.note_knowledge &= memory.may_note
