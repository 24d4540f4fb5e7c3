"""Work across the lanes of vectors: transposing, searching, and sums of many rows."""

import math
import operator
from collections.abc import Callable, Iterator
from functools import reduce

from gustline.jit import form
from gustline.jit.arrays import View
from gustline.jit.flow import Variable, loop
from gustline.jit.values import Operand, Value, constant, gather, maximum, minimum, select

_SUMS = 12  # that are kept in registers


def _pieces(width: int, *vectors: View) -> Iterator[list[View]]:
    """Cut vectors alike: a loop over the whole pieces, then the rest."""
    whole, rest = divmod(len(vectors[0]), width)
    if whole == 1:
        yield [vector[:width] for vector in vectors]
    elif whole:
        for piece in loop(whole):
            yield [vector.window(piece * width, width) for vector in vectors]
    if rest:
        yield [vector[-rest:] for vector in vectors]


def clear(vector: View) -> None:
    """vector = 0."""
    for (piece,) in _pieces(form.target().lanes, vector):
        piece.store(constant(0, lanes=len(piece)))


def accumulate(vector: View, factor: Operand, *others: View) -> None:
    """vector += factor × the others, entry by entry."""
    factor = factor if isinstance(factor, Value) else constant(factor)
    for piece, *parts in _pieces(form.target().lanes, vector, *others):
        added = reduce(operator.mul, (part.load() for part in parts), factor.broadcast(len(piece)))
        piece.store(piece.load() + added)


def fold(operation: Callable[[Value, Value], Value], vector: Value) -> Value:
    """One scalar from all the lanes, by halves."""
    while vector.lanes > 2 and vector.lanes % 2 == 0:
        scalars, half = [vector.lane(i) for i in range(vector.lanes)], vector.lanes // 2
        vector = operation(gather(scalars[:half]), gather(scalars[half:]))
    return reduce(operation, map(vector.lane, range(vector.lanes)))


def largest(vector: View) -> tuple[Value, Value]:
    """The largest entry, and the index of one that has it. NaN is passed over."""
    lanes = form.target().lanes
    best, at = (Variable(constant(first, lanes=lanes)) for first in (-math.inf, 0))
    places = Variable(gather([constant(lane) for lane in range(lanes)]))
    for (piece,) in _pieces(lanes, vector):
        if len(piece) == lanes:
            entries = piece.load()
        else:
            spare = [constant(-math.inf)] * (lanes - len(piece))
            entries = gather([piece[i] for i in range(len(piece))] + spare)
        at.value = select(entries > best.value, places.value, at.value)
        best.value = maximum(best.value, entries)
        places.value += lanes
    most = fold(maximum, best.value)
    holders = select(best.value.equals(most.broadcast(lanes)), at.value, 0.0)
    return most, fold(maximum, holders).as_index()


def combine(target: View, rows: View, count: Value, weight: Callable[[Value], Value]) -> None:
    """target = Σ weight(i) × rows[i], over the first `count` rows."""
    lanes = form.target().lanes
    for out, columns in _pieces(_SUMS * lanes, target, rows.T):
        chunks = [slice(start, start + lanes) for start in range(0, len(out), lanes)]
        sums = [Variable(constant(0, lanes=len(out[chunk]))) for chunk in chunks]
        for i in loop(count):
            row, factor = columns[:, i], weight(i)
            for total, chunk in zip(sums, chunks, strict=True):
                total.value += row[chunk].load() * factor.broadcast(len(row[chunk]))
        for total, chunk in zip(sums, chunks, strict=True):
            out[chunk].store(total.value)


def transpose(target: View, source: View) -> None:
    """target = sourceᵀ, in square blocks, of which the last overlap the ones before them."""
    side = min(form.target().lanes, 2 ** int(math.log2(min(source.shape))))

    def starts(length: int) -> Iterator[Value]:
        for block in loop(math.ceil(length / side)):
            yield minimum(block * side, length - side) if length % side else block * side

    for top in starts(len(source)):
        for left in starts(len(target)):
            block = source.window(top, side).T.window(left, side).T
            rows = [block[i].load() for i in range(side)]
            for bit in (2**power for power in range(int(math.log2(side)))):
                # Swap this bit of the row's number with that of the lane's.
                rows = [
                    gather([rows[i & ~bit | j & bit].lane(j & ~bit | i & bit) for j in range(side)])
                    for i in range(side)
                ]
            block = target.window(left, side).T.window(top, side).T
            for i, row in enumerate(rows):
                block[i].store(row)
