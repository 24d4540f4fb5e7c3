"""Trajectories stay in the caller's memory, so their size has no limit. Each has a slot."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gustline import jit
from gustline.trajectory.piecewise import TERMS

SLOTS = 3  # for the one that is flown, one that is due, and one that is to follow that
NO_SLOT = -1.0
INVERSION = 12  # numbers: the fields of an `Inversion`, in their order
PATH_SHAPES = (0,), (0, 4, TERMS), (0, INVERSION)
SHELF_SHAPES = SLOTS * PATH_SHAPES


class Path(NamedTuple):
    """The arrays of one slot. They are read only while it is needed."""

    breaks: jit.View
    coefficients: jit.View
    inversions: jit.View


class Shelf(jit.Record):
    """What is known of each slot's trajectory. `Post` writes it."""

    newest = jit.field("slot")  # where the caller is to put the one that was last posted
    needed = jit.field("1 or 0", SLOTS)  # else the caller may free its memory
    pieces = jit.field("count", SLOTS)
    inversions = jit.field("count", SLOTS)
    durations = jit.field("s", SLOTS)
    last_poses = jit.field("m and rad", SLOTS, 4)


def in_slot(slot: jit.Value, shelved: Sequence[jit.View]) -> Iterator[Path]:
    """`for path in in_slot(…)` runs its body on that slot's arrays, or for `NO_SLOT` not at all."""
    for each in range(SLOTS):
        with jit.when(slot.equals(each)):
            yield Path(*shelved[each * len(PATH_SHAPES) : (each + 1) * len(PATH_SHAPES)])


def last_at_most(rising: jit.View, count: jit.Value, value: jit.Value) -> jit.Value:
    """By bisection, the last of the first `count` entries that is at most `value`, or else 0."""
    low, high = jit.Variable(jit.index(0)), jit.Variable(count.as_index())
    for _ in jit.loop(64):
        jit.leave_if(high.value - low.value <= 1)
        middle = (low.value + high.value) / 2
        below = rising[middle] <= value
        low.value, high.value = (
            jit.select(below, middle, low.value),
            jit.select(below, high.value, middle),
        )
    return low.value
