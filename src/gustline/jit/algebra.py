"""Dense linear algebra, unrolled for the shapes at hand."""

import math
import operator
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, reduce
from typing import Any

import casadi as ca
import numpy as np
from numpy.typing import NDArray

from gustline.jit import form, packed
from gustline.jit.arrays import View
from gustline.jit.flow import Variable, loop
from gustline.jit.tape import call
from gustline.jit.values import Operand, Value, constant, lookup
from gustline.jit.vectors import fold, transpose

# Of AVX2's 16 vector registers, these hold sums, and the rest hold factors. AVX-512 has 32.
_ACCUMULATORS = 12
_LONGEST_UNROLLED_SUM, _LONGEST_UNROLLED_SPARSE_SUM = 4, 32
_TALLEST_GROUP = 4  # rows that share a table of their nonzero columns
_LARGEST_UNROLLED_FACTOR = 6  # rows, on a target of one lane


def _is_packed() -> bool:
    return form.target().lanes == 1


def _accumulators() -> int:
    return _ACCUMULATORS * (2 if form.target().lanes == 8 else 1)


def _chunks(length: int) -> list[slice]:
    lanes = form.target().lanes
    return [slice(start, min(start + lanes, length)) for start in range(0, length, lanes)]


def _bands(size: int, *matrices: View) -> Iterator[list[View]]:
    """Cut matrices alike into bands of `size` rows: a loop over the whole ones, then the rest."""
    whole, rest = divmod(len(matrices[0]), size)
    if whole:
        for band in loop(whole):
            yield [matrix.window(band * size, size) for matrix in matrices]
    if rest:
        yield [matrix[-rest:] for matrix in matrices]


def copy(target: View, source: View) -> None:
    """target = source, for vectors or matrices."""
    assert target.shape == source.shape
    if _is_packed():
        packed.copy(target, source)
    elif len(target.shape) == 1:
        for chunk in _chunks(len(target)):
            target[chunk].store(source[chunk].load())
    elif source.strides[0] == 1 == target.strides[1] and min(target.shape) >= 4:
        transpose(target, source.T)
    else:
        for row in loop(len(target)):
            copy(target[row], source[row])


def add(vector: View, other: View) -> None:
    """vector += other."""
    if _is_packed():
        packed.add(vector, other[: len(vector)])
        return
    for chunk in _chunks(len(vector)):
        vector[chunk].store(vector[chunk].load() + other[chunk].load())


def scale(vector: View, factor: Operand) -> None:
    """vector *= factor."""
    factor = factor if isinstance(factor, Value) else constant(factor)
    if _is_packed():
        for (entry,) in packed.entries(vector):
            entry.store(entry.load() * factor)
        return
    for chunk in _chunks(len(vector)):
        part = vector[chunk].load()
        vector[chunk].store(part * factor.broadcast(part.lanes))


def matmul(
    target: View,
    left: View,
    right: View,
    *,
    plus: View | None = None,
    sign: int = 1,
    nonzero: NDArray[np.bool_] | None = None,
    symmetric: bool = False,
) -> None:
    """target = plus + sign × left @ right. Fastest where only `left` is transposed.

    `nonzero` marks the entries of `left` that can be other than 0. On a target of one lane the
    others may hold anything, and may be set to 0.
    `symmetric` promises that the result is, so that one triangle may be mirrored into the other.
    `plus` must then lie apart from `target`.
    """
    assert left.shape[1] == len(right) and target.shape == (len(left), right.shape[1])
    assert not (symmetric and plus == target), "a symmetric product cannot be made in place"
    if _is_packed():
        packed.matmul(target, left, right, plus, sign, nonzero, symmetric)
        return
    if nonzero is not None and len(right) > _LONGEST_UNROLLED_SPARSE_SUM:
        _multiply_by_table(target, left, right, plus, sign, nonzero)
        return
    vectors = len(_chunks(target.shape[1]))
    tile_vectors = 2 if vectors == 4 else min(vectors, 3)
    start = target if plus is None else plus
    width = tile_vectors * form.target().lanes
    for out, columns, first in _bands(width, target.T, right.T, start.T):
        tallest = _accumulators() // max(2, len(_chunks(len(out))))
        height = math.ceil(len(left) / math.ceil(len(left) / tallest))
        matrices = out.T, left, first.T
        tiles: Iterable[Sequence[Any]] = ((*band, None) for band in _bands(height, *matrices))
        if nonzero is not None:
            tops = range(0, len(left), height)
            tiles = ([m[top : top + height] for m in (*matrices, nonzero)] for top in tops)
        for tile, rows, initial, counted in tiles:
            _multiply_tile(tile, rows, columns.T, None if plus is None else initial, sign, counted)


def _multiply_by_table(
    target: View, left: View, right: View, plus: View | None, sign: int, nonzero: NDArray[np.bool_]
) -> None:
    """Unrolled, a large product would take longer to fetch than to compute."""
    vectors = len(_chunks(target.shape[1]))
    for rows in _alike(nonzero):
        places = np.flatnonzero(nonzero[rows].any(axis=0)).tolist()
        widest = (_accumulators() - 1) // len(left[rows])
        width = math.ceil(vectors / math.ceil(vectors / widest)) * form.target().lanes
        start = target if plus is None else plus
        for out, columns, first in _bands(width, target[rows].T, right.T, start[rows].T):
            terms = (lookup(places or [0], n) for n in loop(len(places)))
            initial = None if plus is None else first.T
            _multiply_tile(out.T, left[rows], columns.T, initial, sign, None, terms)


def _alike(nonzero: NDArray[np.bool_]) -> list[slice]:
    """Groups of neighbouring rows, for the fewest loads and products in all."""
    best: list[tuple[int, list[slice]]] = [(0, [])]
    for end in range(1, len(nonzero) + 1):
        choices = []
        for top in range(max(end - _TALLEST_GROUP, 0), end):
            cost = (nonzero[top:end].any(axis=0).sum() + 4) * (end - top + 2)
            choices.append((best[top][0] + cost, [*best[top][1], slice(top, end)]))
        best.append(min(choices, key=operator.itemgetter(0)))
    return best[-1][1]


def _multiply_tile(
    target: View,
    left: View,
    right: View,
    plus: View | None,
    sign: int,
    nonzero: NDArray[np.bool_] | None,
    terms: Iterator[Value] | None = None,
) -> None:
    chunks, depth = _chunks(target.shape[1]), len(right)

    def first_value(row: int, chunk: slice) -> Value:
        zero = constant(0, lanes=chunk.stop - chunk.start)
        return zero if plus is None else plus[row, chunk].load()

    sums = [[Variable(first_value(row, c)) for c in chunks] for row in range(len(target))]
    unrolled = nonzero is not None or depth <= _LONGEST_UNROLLED_SUM
    inner: Any
    for inner in terms or (range(depth) if unrolled else loop(depth)):
        rows = range(len(target)) if nonzero is None else np.flatnonzero(nonzero[:, inner]).tolist()
        if not rows:
            continue
        column, factors = left[:, inner], [right[inner, chunk].load() for chunk in chunks]
        for row in rows:
            scale = column[row]
            spread = {lanes: scale.broadcast(lanes) for lanes in sorted({f.lanes for f in factors})}
            for total, factor in zip(sums[row], factors, strict=True):
                term = spread[factor.lanes] * factor
                total.value = total.value + term if sign > 0 else total.value - term
    for row, totals in enumerate(sums):
        for chunk, total in zip(chunks, totals, strict=True):
            target[row, chunk].store(total.value)


def matvec(target: View, matrix: View, vector: View, *, sign: int = 1) -> None:
    """target = sign × matrix @ vector."""
    assert matrix.shape == (len(target), len(vector))
    if _is_packed():
        matmul(target.shared, vector.shared, matrix.T, sign=sign)
        return
    chunks = _chunks(len(vector))
    factors = [vector[chunk].load() for chunk in chunks]
    for row in loop(len(target)):
        terms = [matrix[row, c].load() * factor for c, factor in zip(chunks, factors, strict=True)]
        full = [term for term in terms if term.lanes == form.target().lanes]
        parts = ([reduce(operator.add, full)] if full else []) + terms[len(full) :]
        total = reduce(operator.add, (fold(operator.add, part) for part in parts))
        target[row] = total if sign > 0 else -total


def inverse_cholesky(target: View, matrix: View) -> None:
    """Write the lower triangle of L⁻¹, where L Lᵀ = matrix. NaN unless it is positive definite."""
    if _is_packed() and len(matrix) > _LARGEST_UNROLLED_FACTOR:
        packed.inverse_cholesky(target, matrix)
    else:
        call(_inverse_cholesky(len(matrix)), matrix, target)


@cache
def _inverse_cholesky(size: int) -> ca.Function:
    matrix = ca.SX.sym("matrix", size, size)
    rest = [[matrix[i, j] for j in range(i + 1)] for i in range(size)]
    inverse = [[ca.SX(float(i == j)) for j in range(i + 1)] for i in range(size)]
    # Elimination by L D Lᵀ keeps the slow square roots off the chain of dependent steps.
    for k in range(size):
        reciprocal = 1 / rest[k][k]
        for i in range(k + 1, size):
            multiple = rest[i][k] * reciprocal
            for j in range(k + 1, i + 1):
                rest[i][j] -= multiple * rest[j][k]
            for j in range(k + 1):
                inverse[i][j] -= multiple * inverse[k][j]
        inverse[k] = [entry * ca.sqrt(reciprocal) for entry in inverse[k]]
    by_column = [inverse[i][j] for j in range(size) for i in range(j, size)]
    lower = ca.SX(ca.Sparsity.lower(size), ca.vertcat(*by_column))
    return ca.Function("inverse_cholesky", [matrix], [lower], {"cse": True})
