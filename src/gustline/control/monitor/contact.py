"""Is something other than air holding the vehicle up?

A vehicle that stays still, although the model says that its thrust would let it sink, is on the
ground. So is one that stays above its reference all the same, as on a moving deck.
The learner would soon explain that away as a lighter vehicle, so the model that judges is
the one from before the vehicle came to rest, and what was learned since is taken back.
"""

import casadi as ca

from gustline import jit
from gustline.control.model.symbols import clip, followed
from gustline.control.signals import Estimate, Targets, Verdict
from gustline.vehicle import GRAVITY
from gustline.vehicle.dynamics import POSITION, QUATERNION, VELOCITY
from gustline.vehicle.rotations import rotation_matrix

_STILL_SPEED = 0.04  # m/s, beyond the noise
_CLEARANCE = 0.004  # m, beyond the noise
_HOP = 0.05  # m
_FALL = 0.03  # m, beyond the noise
_BALANCED, _SINKING, _RESTING = 0.03 * GRAVITY, 0.15 * GRAVITY, 0.5 * GRAVITY
_NOTE_MOVING, _NOTE_STILL = 0.3, 5.0  # s between notes of what was learned
_HELD_ABOVE, _HELD_FOR, _FIRMLY = 0.015, 0.35, 3.0  # m beyond the noise, s, and how much sooner
_WARILY, _LAPSING = 0.2, 0.3  # of that pace: in trouble, and backwards while there is no sign
_IF_LIGHTER = 0.1  # of that pace; not 0, as a deck may have lifted it
_PARKED, _DROPPING = 1.0, 1.0  # s of that proof, which no flight gives; and m/s, as off an edge
_FASTEST_DECK, _CLIMB_MEMORY = 0.6, 0.1  # m/s, up or down, and s
_CATCHING_UP = 0.3  # m/s down; faster than a landing, it is closing on its reference
_MISLED = 1.0  # m/s, by which the two climbs may differ; more is a jump of the height
_DIP = 0.1  # s; a briefer lack of thrust is only feedback
_BOUNCE, _AFTER_RISING = 0.4, 1.5  # s


class ContactMemory(jit.Record):
    started = jit.flag()
    first_height = jit.field("m")
    foot = jit.field("m")  # the lowest one's height over that
    has_flown = jit.flag()  # until then it may well have been started on the ground
    lowest = jit.field("m")  # since it last descended
    met_height = jit.field("m")  # at which it last was no higher than its reference
    bouncing_for = jit.field("s")  # more
    airborne_for = jit.field("s")  # more
    forgone = jit.field("m/s")  # the descent that the model expected while it stayed still
    height = jit.field("m")  # the last
    usual_climb = jit.field("m/s", 2)  # by the velocity, and by the height
    falling = jit.field("m/s²")
    usual_sink = jit.field("m/s²")
    held_for = jit.field("s")  # above its reference
    landing_steps = jit.field("count")
    since_note = jit.field("s")


class Contact:
    def __init__(self, program: jit.Program, verdict: Verdict) -> None:
        self._verdict, self._memory = verdict, program.record(ContactMemory)

    @property
    def has_flown(self) -> jit.Value:
        return self._memory.has_flown

    def is_resting(self, estimate: Estimate) -> jit.Value:
        """Whether the ground carries most of the weight."""
        return self._verdict.grounded & (estimate.sink > _RESTING)

    def _falling(self, estimate: Estimate) -> jit.Value:
        """The downward acceleration. On the ground the filter's velocity may follow the model."""
        memory, now, past = self._memory, estimate.symbols, self._memory.symbols
        height, climb = now.state[POSITION][2], now.state[VELOCITY][2]
        risen = clip((height - past.height) / now.elapsed, climb - _MISLED, climb + _MISLED)
        falling = (past.usual_climb - ca.vertcat(climb, risen)) / (_CLIMB_MEMORY + now.elapsed)
        usual = past.usual_climb - falling * now.elapsed
        memory.update(height=height, usual_climb=usual, falling=ca.mmin(falling))
        return memory.falling

    def _lowest_foot(self, estimate: Estimate, arm: ca.SX) -> jit.Value:
        """Its height over the first. A vehicle that tips over a foot rises too."""
        state, memory = estimate.symbols.state, self._memory
        tipped = arm * ca.norm_2(rotation_matrix(state[QUATERNION])[:2, 2])
        memory.update(foot=state[POSITION][2] - memory.symbols.first_height - tipped)
        return memory.foot

    def _has_become_lighter(
        self, estimate: Estimate, targets: Targets, above: jit.Value, least_speed: jit.Value
    ) -> jit.Value:
        """No ground keeps it from a height at which it has just flown, and from which it rose."""
        verdict, memory, height = self._verdict, self._memory, estimate.state[POSITION][2]
        with jit.when(~verdict.tracking | (targets.error[2] >= 0)):
            memory.met_height = memory.height
        was_there = height + targets.error[2] > memory.met_height - _HELD_ABOVE
        lifted = above & was_there & ~targets.lands & ~verdict.grounded
        with jit.when(lifted & (estimate.state[VELOCITY][2] > 2 * least_speed)):
            memory.airborne_for = _AFTER_RISING
        return lifted & (memory.airborne_for > 0)

    def _is_parked(self, estimate: Estimate, targets: Targets) -> jit.Value:
        """Only the reference may end that, and not an estimate that drifts or jumps below it."""
        has_idled = self._verdict.idle & (self._memory.held_for > _PARKED)
        return has_idled & ~targets.rises & (estimate.state[VELOCITY][2] > -_DROPPING)

    def update(self, estimate: Estimate, targets: Targets, may_note: jit.Value, arm: ca.SX) -> None:
        verdict, memory, elapsed = self._verdict, self._memory, estimate.elapsed
        height, velocity = estimate.state[POSITION][2], estimate.state[VELOCITY]
        least_speed, unsure = (
            _STILL_SPEED + 2 * estimate.velocity_noise,
            2 * estimate.position_noise,
        )
        with jit.when(~memory.started):
            memory.lowest = memory.height = memory.first_height = memory.met_height = height
            memory.started = True
        # A vehicle that has become lighter would seem grounded until that is noted.
        memory.airborne_for -= jit.select(may_note, elapsed, 0.0)
        above = verdict.tracking & (targets.error[2] < -_HELD_ABOVE - unsure)
        lighter = self._has_become_lighter(estimate, targets, above, least_speed)
        # The filter may credit idle rotors with what the ground does.
        due_sink = jit.select(verdict.idle, GRAVITY, estimate.sink)
        sinks = (due_sink > _SINKING) & (self._falling(estimate) < due_sink / 3)
        carried = above & sinks & (abs(velocity[2]) < _FASTEST_DECK) & ~targets.acrobatic
        carried &= verdict.grounded | (velocity[2] > -_CATCHING_UP)
        carried |= self._is_parked(estimate, targets)
        pace = jit.select(estimate.sink > _RESTING, _FIRMLY, 1.0)
        # A long delay, or a wall's friction, holds it up for a moment too.
        foot = self._lowest_foot(estimate, arm)
        memory.has_flown |= verdict.degraded | (foot > _HOP) | (height < memory.first_height - _HOP)
        pace = jit.select(memory.has_flown & ~may_note & ~targets.lands, _WARILY * pace, pace)
        pace = jit.select(lighter, _IF_LIGHTER, pace)
        # The thrust's jitter must not undo the proof, but a wish to rise does at once.
        lapsed = jit.minimum(memory.held_for, _HELD_FOR) - _LAPSING * elapsed
        lapsed = jit.select(above, jit.maximum(lapsed, 0.0), 0.0)
        memory.held_for = jit.select(carried, memory.held_for + pace * elapsed, lapsed)
        held = memory.held_for > _HELD_FOR
        verdict.touches_down = targets.lands & (memory.held_for > 0)
        with jit.when(held):
            verdict.take_back |= ~verdict.grounded
            verdict.grounded, memory.lowest = True, height
        descending = velocity[2] < -least_speed
        memory.bouncing_for = jit.select(descending, _BOUNCE, memory.bouncing_for - elapsed)
        verdict.grounded &= (height >= memory.lowest - _FALL - unsure) & (due_sink >= -_BALANCED)
        with jit.when((memory.bouncing_for > 0) & ~verdict.grounded):
            memory.lowest = height
        with jit.when((height > memory.lowest + _CLEARANCE + unsure) & ~self.is_resting(estimate)):
            # The ground cannot lift it from rest. It took off, or it really is lighter.
            verdict.grounded, memory.lowest, memory.airborne_for = False, height, _AFTER_RISING
        verdict.grounded &= height <= memory.lowest + _FALL + unsure

        verdict.idle = verdict.grounded & held

        with jit.when(~verdict.grounded):
            memory.lowest = jit.minimum(memory.lowest, height)
            still = sum(velocity[i] * velocity[i] for i in range(3)) < least_speed * least_speed
            still &= ~targets.acrobatic  # The top of a flip is no ground.
            gained = jit.maximum(memory.forgone + (estimate.sink - _BALANCED) * elapsed, 0.0)
            memory.forgone = jit.select(still, gained, 0.0)
            memory.since_note += elapsed
            usual = followed(
                memory.symbols.usual_sink, estimate.symbols.sink, estimate.symbols.elapsed, _DIP
            )
            memory.update(usual_sink=clip(usual, -GRAVITY, GRAVITY))
            moving = ~still | (memory.airborne_for > 0)
            sink = jit.minimum(estimate.sink, memory.usual_sink)
            # By now it would have fallen out of stillness, even from the top of a hop.
            # At the start or in trouble the thrust dips, and the model is rougher.
            fallen = memory.forgone > jit.select(may_note, 3.0, 6.0) * least_speed
            with jit.when(~moving & (sink > _SINKING) & fallen):
                verdict.grounded = verdict.take_back = True
                memory.lowest, memory.forgone, memory.since_note = height, 0.0, 0.0
            due = memory.since_note >= jit.select(moving, _NOTE_MOVING, _NOTE_STILL)
            # A deck that sinks may take up the weight so gently that the vehicle only seems
            # lighter. So both notes are taken as a landing begins, and no more.
            memory.landing_steps = jit.select(targets.lands, memory.landing_steps + 1, 0.0)
            due &= ~targets.lands & (moving | (estimate.sink < _BALANCED))
            due |= targets.lands & (memory.landing_steps <= 2)
            with jit.when(due & ~above & may_note):
                verdict.note_knowledge, memory.since_note = True, 0.0
