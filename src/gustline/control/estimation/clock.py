"""The controller's own time, which follows the caller's stamps wherever they make sense."""

import math

from gustline import jit
from gustline.control import timing

_LONGEST_GAP = 0.25  # s, or ten periods if that is longer
_STAMPS_TO_REBASE = 3
LONGEST_OUTAGE = 2.0  # s of a link; a longer leap is a new clock, or a pause


class ClockMemory(jit.Record):
    now = timing.instant()
    elapsed = jit.field("s")  # by the last tick
    good = jit.flag()  # the last stamp was
    rebased = jit.flag()  # it was good, but the motion cannot be followed up to it
    renewed = jit.flag()  # nor can the time
    started = jit.flag()
    good_stamp = timing.stamp()  # the last
    good_now = timing.instant()  # the time then
    rounded_away = jit.field("s")  # from that, which would add up over an hour
    suspect_stamp = timing.stamp()  # the last, if it was not good
    consistent_suspects = jit.field("count")


def own_time(clock: ClockMemory, stamp: jit.View) -> jit.Value:
    """The instant that a stamp of the caller's stands for."""
    return clock.good_now + timing.between(clock.good_stamp, stamp)


def tick(clock: ClockMemory, stamp: jit.View, period: jit.Value) -> None:
    """A stamp that is not finite, repeated, backward or too far ahead counts as one period."""
    before, longest_gap = clock.now, jit.maximum(10 * period, _LONGEST_GAP)

    def follows(earlier: jit.View) -> jit.Value:
        gap = timing.between(earlier, stamp)
        return (gap > 0) & (gap <= longest_gap)

    passed = timing.between(clock.good_stamp, stamp) + clock.rounded_away
    overtaken = clock.good_now + passed < before - period / 4  # by the steps that had no good one
    in_order = clock.started & follows(clock.good_stamp) & ~overtaken
    with jit.when(in_order):
        clock.now = clock.good_now + passed
        clock.rounded_away = passed - (clock.now - clock.good_now)
        clock.good, clock.rebased, clock.renewed = True, False, False
        clock.elapsed = jit.maximum(clock.now - before, 1e-6)
    with jit.when(~in_order):
        count = jit.select(follows(clock.suspect_stamp), clock.consistent_suspects + 1, 1.0)
        repeats = timing.between(clock.suspect_stamp, stamp).equals(0)
        count = jit.select(repeats, clock.consistent_suspects, count)
        first = ~clock.started & (abs(stamp[0]) < math.inf)
        clock.consistent_suspects, clock.suspect_stamp, clock.now = count, stamp, before + period
        clock.good = clock.rebased = first | (count >= _STAMPS_TO_REBASE)
        clock.elapsed = period
        # The vehicle flew on through an outage, so its path must too.
        clock.renewed = clock.good & clock.started & ~((passed > 0) & (passed <= LONGEST_OUTAGE))
        with jit.when(clock.good & clock.started & ~clock.renewed):
            clock.now = clock.good_now + passed
    with jit.when(clock.good):
        clock.good_stamp, clock.good_now, clock.suspect_stamp[0] = stamp, clock.now, math.nan
        clock.started = True
