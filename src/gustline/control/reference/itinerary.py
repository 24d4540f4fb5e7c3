"""Which leg comes next: that of the goals that wait, or what follows one that has ended."""

import math

import casadi as ca

from gustline import jit
from gustline.control.estimation.clock import ClockMemory, own_time
from gustline.control.reference.legs import NextLeg
from gustline.control.reference.mailbox import Kind, Post
from gustline.control.reference.shelf import NO_SLOT, Shelf
from gustline.control.reference.stream import Stream
from gustline.control.reference.transition import ORDERS
from gustline.control.signals import Forecast, Verdict

LANDING_SPEED = 0.22  # m/s, so that it meets a heaving deck at under 0.5
_TAKE_OFF_SPEED = 1.5  # m/s
_SETTLED_BELOW = 0.5  # m
_OLDEST, _NEWEST = 0.5, 2.0  # s from now; a set-point's time beyond them is taken as at them


class Choice(jit.Record):
    is_new = jit.flag()  # the next leg is not the one that is flown
    here = jit.field("m", 3)  # where the reference sets out from


class Itinerary:
    """`leg` starts as the one that is flown, and is changed in place."""

    def __init__(
        self, program: jit.Program, post: Post, shelf: Shelf, clock: ClockMemory, forecast: Forecast
    ) -> None:
        self._post, self._shelf, self._clock, self._forecast = post, shelf, clock, forecast
        self._stream = Stream(program)
        self.leg, self.choice = program.record(NextLeg), program.record(Choice)

        def next_leg_stops() -> None:
            self.leg.become_stop(clock.now)
            self.choice.is_new = True

        def next_leg_follows() -> None:
            """The trajectory in its slot, from when it began."""
            leg = self.leg
            slot, began = leg.slot, leg.began
            self.stop()
            leg.slot, leg.began, leg.duration = slot, began, shelf.durations[slot.as_index()]
            leg.update(ends=leg.symbols.began + leg.symbols.duration, free=0)

        self.stop = program.procedure(next_leg_stops)
        self._follow = program.procedure(next_leg_follows)

    def begin(self) -> None:
        self._stream.begin()
        self.stop()

    def choose(self, verdict: Verdict) -> None:
        post, goal, clock = self._post, self._post.goal, self._clock
        for _ in jit.loop(post.box.count):
            post.read_first()
            time = jit.select(goal.has_time, own_time(clock, goal.time), clock.now)
            # Until a trajectory that starts in motion is due, the old reference leads up to it.
            is_early = goal.kind.equals(Kind.TRAJECTORY) & (time > self._forecast.time)
            waits = is_early & ~goal.starts_at_rest
            jit.leave_if(waits & (post.box.count <= 1))
            post.drop_first()
            with jit.when(~waits & (goal.kind >= 0)):
                self._head_for_goal(time)
        with jit.when(self.leg.lands & verdict.idle):
            self._settle()
        with jit.when(self._has_ended() & ~self.leg.follows_trajectory & (self.leg.slot >= 0)):
            self._follow()
        with jit.when(self._has_ended()):
            self._come_to_rest()

    def _has_ended(self) -> jit.Value:
        return self._forecast.time > self.leg.ends

    def _head_for_goal(self, time: jit.Value) -> None:
        goal, leg, stream, now = self._post.goal, self.leg, self._stream, self._clock.now
        is_setpoint = goal.kind.equals(Kind.SETPOINT)
        with jit.when(~is_setpoint & ~(goal.is_straight & (time > stream.so_far.time))):
            stream.forget()
        with jit.when(~is_setpoint):
            self.stop()
        with jit.when(goal.kind.equals(Kind.TRAJECTORY)):
            leg.slot, leg.began = goal.slot, time
            self._follow()
        with jit.when(goal.kind.equals(Kind.TAKE_OFF)):
            top = self.choice.symbols.here + ca.vertcat(0, 0, goal.symbols.height)
            jit.assign((leg.line[:3, 0], top), (leg.free.at(0), 0))
            leg.speed, leg.takes_off = _TAKE_OFF_SPEED, True
        with jit.when(goal.kind.equals(Kind.LAND)):
            jit.assign((leg.line[:3, 1], ca.vertcat(goal.symbols.values[:2, 1], -LANDING_SPEED)))
            leg.lands = True
        # Straight previews are set-points with a velocity, and bend as their stream does.
        with jit.when(is_setpoint | goal.is_straight):
            believed = jit.minimum(jit.maximum(time, now - _OLDEST), now + _NEWEST)
            is_news = stream.add(goal, jit.select(is_setpoint, believed, time), now)
            with jit.when(is_news & (is_setpoint | stream.so_far.bends)):
                self._follow_stream(is_setpoint)
            with jit.when(is_setpoint & ~is_news & (leg.ends < math.inf)):
                leg.ends = stream.so_far.ends

    def _follow_stream(self, of_setpoints: jit.Value) -> None:
        """One of previews goes on with the last of them, when it ends."""
        leg, stream = self.leg, self._stream.so_far
        slot = jit.select(of_setpoints, NO_SLOT, leg.slot)
        ends = jit.select(of_setpoints, stream.ends, jit.minimum(stream.ends, leg.ends))
        self.stop()
        leg.slot, leg.began, leg.ends = slot, stream.time, ends
        jit.copy(leg.line[:, :ORDERS], stream.terms)
        leg.update(free=1 - stream.symbols.present[:, 0])

    def _settle(self) -> None:
        """Travel with the deck, and far enough below it that heaving never lifts the vehicle."""
        leg, below = self.leg, self.choice.symbols.here - ca.DM([0, 0, _SETTLED_BELOW])
        jit.assign((leg.line[:3, 0], below), (leg.line.at((2, 1)), 0), (leg.free.at(0), 0))
        leg.began, leg.lands, leg.has_landed = self._forecast.time, False, True
        self.choice.is_new = True

    def _come_to_rest(self) -> None:
        """A trajectory and a stream of bare positions hold their last, and any other just stops."""
        leg, last = self.leg, self._stream.so_far.symbols
        slot, shift = leg.slot, [leg.line[axis, 0] for axis in range(4)]
        self.stop()
        with jit.when(slot >= 0):
            for axis in range(4):
                leg.line[axis, 0] = shift[axis] + self._shelf.last_poses[slot.as_index(), axis]
            leg.update(free=0)
        with jit.when(slot < 0):
            holds = last.present[0, 0] * (1 - last.present[0, 1])
            free = 1 - holds * last.present[:, 0]
            jit.assign((leg.line[:, 0], holds * last.values[:, 0]), (leg.free, free))
            self._stream.forget()
