"""Loops, found again in an unrolled tape, for a target with little room for code.

A formula for each axis or rotor reaches CasADi as so many copies. Results whose expressions have
the same shape, and whose entries lie evenly spaced, can share one copy in a loop.
"""

import operator
from collections import defaultdict
from collections.abc import Hashable, Iterable
from functools import reduce
from typing import Any, NamedTuple

import casadi as ca

_LOOP_COST = 6  # as many steps take the room of a loop's own instructions
_TIME_COST = 0.05  # of running a step, where its room costs 1
_USUAL_COUNTS = {3, 4}

Address = tuple[str, int]
Bundle = tuple[int, ...]
"""The steps of the tape that one step of a loop stands for, in each pass."""


class Step(NamedTuple):
    """An operation of CasADi on earlier steps. `leaf` is a constant, or a view to read or write."""

    opcode: int
    sources: tuple[Any, ...]
    leaf: Any = None


Tape = dict[Hashable, Step]


class Loop(NamedTuple):
    passes: int
    body: Tape
    """Its views are those of the first pass. A source that is a number is a step outside it."""
    strides: dict[Hashable, int]
    """How far each input and output moves in a pass."""
    reads: set[Address]


class _Group(NamedTuple):
    """Outputs that could be one step of a loop. Sets of steps are the bits of an integer."""

    outputs: Bundle
    bundles: set[Bundle]
    held: set[int]
    """Results from outside, which wait in a register or on the stack."""
    outside: int
    reads: dict[Address, int]
    """The last pass that reads each address."""


def rolled(steps: list[Step]) -> tuple[Tape, list[Loop]]:
    """The steps that stay as they are, and the loops to run after them."""
    search = _Search(steps)
    classes = defaultdict(list)
    for output in search.unrolled:
        classes[search.shapes[output]].append(output)
    loops = []
    for count in sorted({len(c) for c in classes.values() if len(c) > 1} | _USUAL_COUNTS)[::-1]:
        left = [[o for o in outputs if o in search.unrolled] for outputs in classes.values()]
        if loop := search.roll([group for run in left for group in search.groups(run, count)]):
            loops.append(loop)
    needed = search.needed([])
    return {i: step for i, step in enumerate(steps) if needed >> i & 1}, loops


def _union(sets: Iterable[int]) -> int:
    return reduce(operator.or_, sets, 0)


class _Search:
    def __init__(self, steps: list[Step]) -> None:
        self._steps, self._outside = steps, 0
        self._written: set[Address] = set()
        self.unrolled = {i: None for i, step in enumerate(steps) if step.opcode == ca.OP_OUTPUT}
        self.shapes: list[int] = []
        self._cones: list[int] = []  # each step, with all that it needs
        known: dict[object, int] = {}
        for i, (opcode, sources, leaf) in enumerate(steps):
            shape = opcode, getattr(leaf, "base", repr(leaf)), *(self.shapes[s] for s in sources)
            self.shapes.append(known.setdefault(shape, len(known)))
            self._cones.append(1 << i | _union(self._cones[s] for s in sources))

    def groups(self, alike: list[int], count: int) -> Iterable[_Group]:
        start = 0
        while start + count <= len(alike):
            if group := self._group(tuple(alike[start : start + count])):
                yield group
            start += count if group else 1

    def _group(self, outputs: Bundle) -> _Group | None:
        bundles, outside, reads, waiting = set(), 0, dict[Address, int](), [outputs]
        held = set()
        while waiting:
            if (bundle := waiting.pop()) in bundles:
                continue
            steps = [self._steps[i] for i in bundle]
            if steps[0].opcode == ca.OP_INPUT:
                for number, step in enumerate(steps):
                    reads[step.leaf.address] = max(number, reads.get(step.leaf.address, 0))
            if len(set(bundle)) == 1:
                outside |= self._cones[bundle[0]]
                if steps[0].sources:
                    held.add(bundle[0])
                continue
            if steps[0].opcode in (ca.OP_INPUT, ca.OP_OUTPUT):
                offsets = [step.leaf.offset for step in steps]
                if len(set(map(operator.sub, offsets[1:], offsets))) > 1:
                    return None
            bundles.add(bundle)
            waiting += zip(*(step.sources for step in steps), strict=True)
        is_spoiled = not self._written.isdisjoint(reads)
        return None if is_spoiled else _Group(outputs, bundles, held, outside, reads)

    def needed(self, groups: list[_Group]) -> int:
        """The steps outside the loops, if these groups were rolled too."""
        gone = {output for group in groups for output in group.outputs}
        cones = (self._cones[output] for output in self.unrolled if output not in gone)
        return _union(cones) | _union(group.outside for group in groups) | self._outside

    def _cost(self, groups: list[_Group]) -> float:
        """Mainly the room that the code takes, in steps. A loop may repeat work done outside it."""
        outside = self.needed(groups).bit_count()
        if not groups:
            return (1 + _TIME_COST) * outside
        inside = len(set().union(*(group.bundles for group in groups)))
        held = len(set().union(*(group.held for group in groups)))
        time = outside + (inside + held) * len(groups[0].outputs)
        return outside + inside + 2 * held + _LOOP_COST + _TIME_COST * time

    def _is_read_later(self, group: _Group, others: list[_Group]) -> bool:
        places = enumerate(self._steps[output].leaf.address for output in group.outputs)
        return any(
            other.reads.get(place, 0) > number for number, place in places for other in others
        )

    def roll(self, groups: list[_Group]) -> Loop | None:
        """One loop of those groups that make the code smaller."""
        groups = [group for group in groups if not self._is_read_later(group, groups)]
        least = self._cost(groups)
        for group in list(groups):
            fewer = [other for other in groups if other is not group]
            if (cost := self._cost(fewer)) <= least:
                groups, least = fewer, cost
        if least >= self._cost([]):
            return None
        loop = Loop(len(groups[0].outputs), {}, {}, set())
        for bundle in sorted(set().union(*(group.bundles for group in groups))):
            steps = [self._steps[i] for i in bundle]
            sources = zip(*(step.sources for step in steps), strict=True)
            keys = tuple(source if len(set(source)) > 1 else source[0] for source in sources)
            loop.body[bundle] = steps[0]._replace(sources=keys)
            if steps[0].opcode in (ca.OP_INPUT, ca.OP_OUTPUT):
                loop.strides[bundle] = steps[1].leaf.offset - steps[0].leaf.offset
        for group in groups:
            self._outside |= group.outside
            loop.reads.update(group.reads)
            for output in group.outputs:
                self._written.add(self._steps[output].leaf.address)
                del self.unrolled[output]
        return loop
