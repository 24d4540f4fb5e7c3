"""Linear algebra for a target of one lane: short loops that keep their sums in registers.

A Cortex-M spends one instruction on a load and one on a multiply-add. So what counts is how often
each loaded number is used, and that the code is not repeated.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gustline.jit import form
from gustline.jit.arrays import View
from gustline.jit.flow import Variable, loop, when
from gustline.jit.sharing import shared
from gustline.jit.values import Value, constant, index, lookup, sqrt

_INLINE_ENTRIES, _UNROLLED_ROW, _UNROLLING = 2, 24, 4
_SHORTEST_UNROLLED = 32  # entries of a vector
_SHORT_SUM = 4  # terms
_LONGEST_UNROLLED_SPARSE_SUM = 32
_WIDEST_TILE, _TALLEST_BAND = 22, 4
_TABLE_COST = 7  # instructions that find a term from a table


def _registers() -> int:
    return 32 if form.target().single else 16


def _spans(length: int, size: int) -> Iterator[tuple[Value, int]]:
    """The start and length of each piece: a loop over the whole ones, then the rest."""
    whole, rest = divmod(length, size)
    if whole > 1:
        for piece in loop(whole):
            yield piece * size, size
    elif whole:
        yield index(0), size
    if rest:
        yield index(length - rest), rest


def _even(length: int, most: int) -> int:
    """A size of at most `most` that cuts a length into few pieces, if possible all alike."""
    fewest = -(-length // most)
    alike = (length // n for n in (fewest, fewest + 1) if length % n == 0)
    size = next(alike, most)
    return size if 3 * size > 2 * min(most, length) else most


def entries(*views: View) -> Iterator[list[View]]:
    """The entries at each place of vectors or matrices of one shape, in order."""
    if len(views[0].shape) > 1 and all(v.strides == (v.shape[1], 1) for v in views):
        views = tuple(
            View((math.prod(v.shape),), (1,), v.offset, v.base, v.writable) for v in views
        )
    if len(views[0].shape) > 1:
        length = views[0].shape[1]
        for row in loop(len(views[0])):
            rows = [view.at(row) for view in views]
            yield from _along(rows, length if 0 < length <= _UNROLLED_ROW else _UNROLLING)
    else:
        yield from _along(list(views), _UNROLLING if len(views[0]) >= _SHORTEST_UNROLLED else 1)


def _along(vectors: list[View], unrolling: int) -> Iterator[list[View]]:
    for start, size in _spans(len(vectors[0]), unrolling):
        parts = [vector.window(start, size) for vector in vectors]
        for i in range(size):
            yield [part.at(i) for part in parts]


def _entrywise(name: str, body: Callable[..., None], views: list[View], *options: Any) -> None:
    assert views[0].writable, "only a record's own stage may write it"
    if math.prod(views[0].shape) <= _INLINE_ENTRIES:
        body(*views, *options)
    else:
        shared(name, body, views, *options)


def copy(target: View, source: View) -> None:
    _entrywise("copy", _copy, [target, source])


def _copy(target: View, source: View) -> None:
    for to, entry in entries(target, source):
        to.store(entry.load())


def add(vector: View, other: View) -> None:
    _entrywise("add", _add, [vector, other])


def _add(vector: View, other: View) -> None:
    for to, entry in entries(vector, other):
        to.store(to.load() + entry.load())


def fill(target: View, number: float) -> None:
    _entrywise("fill", _fill, [target], number)


def _fill(target: View, number: float) -> None:
    for (to,) in entries(target):
        to.store(constant(number))


class _Product(NamedTuple):
    """target = plus + sign × left @ right; and `mirror`, if given, is set alike."""

    target: View
    left: View
    right: View
    plus: View | None
    mirror: View | None
    sign: int

    def rows(self, start: Value, size: int) -> "_Product":
        target, left, plus, mirror = (
            None if view is None else view.window(start, size)
            for view in (self.target, self.left, self.plus, self.mirror)
        )
        assert target is not None and left is not None
        return _Product(target, left, self.right, plus, mirror, self.sign)

    def columns(self, start: Value, size: int) -> "_Product":
        return self.transposed().rows(start, size).transposed()

    def transposed(self) -> "_Product":
        plus, mirror = (None if view is None else view.T for view in (self.plus, self.mirror))
        return _Product(self.target.T, self.right.T, self.left.T, plus, mirror, self.sign)

    def first(self, row: int, column: int) -> Value | None:
        return None if self.plus is None else self.plus[row, column]

    def more(self, total: Value | None, term: Value) -> Value:
        if total is None:
            return term if self.sign > 0 else -term
        return total + term if self.sign > 0 else total - term

    def finish(self, row: int, column: int, total: Value | None) -> None:
        for view in (self.target, self.mirror):
            if view is not None:
                view[row, column] = 0.0 if total is None else total

    def call(self, body: Callable[..., None], *options: Any) -> None:
        """Run `body(product, *options)` as a shared function, with each view passed once."""
        views = list(dict.fromkeys(view for view in self[:5] if isinstance(view, View)))
        roles = tuple(views.index(view) if isinstance(view, View) else None for view in self[:5])
        shared("product", _unpack, views, (body, roles, self.sign, options))


def _unpack(*arguments: Any) -> None:
    *views, (body, roles, sign, options) = arguments
    parts: list[Any] = [None if role is None else views[role] for role in roles]
    body(_Product._make([*parts, sign]), *options)


def matmul(
    target: View,
    left: View,
    right: View,
    plus: View | None,
    sign: int,
    nonzero: NDArray[np.bool_] | None,
    symmetric: bool,
) -> None:
    assert target.writable, "only a record's own stage may write it"
    if 0 in target.shape:
        return
    product = _Product(target, left, right, plus, target.T if symmetric else None, sign)
    depth = len(right)
    if nonzero is not None and not nonzero.all():
        pattern = tuple(tuple(np.flatnonzero(row).tolist()) for row in nonzero)
        if depth <= _LONGEST_UNROLLED_SPARSE_SUM:
            product.call(_unrolled, pattern)
        else:
            tallest = _TALLEST_BAND if left.writable else 1
            product._replace(mirror=None).call(_by_table, pattern, tallest)
    elif depth <= _SHORT_SUM or (len(target) == 1 and depth <= _registers() - 2):
        product.call(_holding_left)
    else:
        _tiled(product)


def _holding_left(product: _Product) -> None:
    """Short sums: a band of `left` stays in registers while the columns pass."""
    (height, depth), width = product.left.shape, product.target.shape[1]
    most = min(max((_registers() - 2) // max(depth, 1) - 1, 1), 6)
    for top, size in _spans(height, _even(height, most)):
        band = product.rows(top, size)
        held = [[band.left[i, k] for k in range(depth)] for i in range(size)]
        for j in loop(width if product.mirror is None else top + size):
            column = band.columns(j, 1)
            factors = [column.right[k, 0] for k in range(depth)]
            for i in range(size):
                total = column.first(i, 0)
                for a, b in zip(held[i], factors, strict=True):
                    total = column.more(total, a * b)
                column.finish(i, 0, total)


def _tiled(product: _Product) -> None:
    """Long sums: a tile of them stays in registers, and all tiles of a size share their code."""
    height, width = product.target.shape
    side, registers = math.isqrt(_registers() - 7), _registers() - 2
    down = _even(height, min(side, 4) if width >= side else min(registers // (width + 1), 8))
    across = _even(width, min((registers - down) // down, 12))
    for top, rows in _spans(height, down):
        band = product.rows(top, rows)
        for start, columns in _spans(width, across):
            if product.mirror is None:
                band.columns(start, columns).call(_tile)
            else:
                with when(start < top + rows):
                    band.columns(start, columns).call(_tile)


def _tile(tile: _Product, terms: Iterator[Value] | None = None) -> None:
    height, width = tile.target.shape
    firsts = {place: tile.first(*place) for place in np.ndindex(height, width)}
    sums = {place: Variable(0.0 if first is None else first) for place, first in firsts.items()}
    for k in terms or loop(len(tile.right)):
        column, row = tile.left[:, k], tile.right[k]
        scales = [column[i] for i in range(height)]
        for j in range(width):
            factor = row[j]
            for i, scale in enumerate(scales):
                sums[i, j].value = tile.more(sums[i, j].value, scale * factor)
    for (i, j), total in sums.items():
        tile.finish(i, j, total.value)


def _by_table(product: _Product, pattern: tuple[tuple[int, ...], ...], tallest: int) -> None:
    """A large sparse `left`: a band of rows at a time, with its columns from a table."""
    left, width = product.left, product.target.shape[1]

    def bands(down: int) -> list[list[int]]:
        tops = range(0, len(pattern), down)
        return [sorted(set().union(*pattern[top : top + down])) for top in tops]

    def across(down: int) -> int:
        return _even(width, min((_registers() - 1) // down - 1, _WIDEST_TILE))

    def cost(down: int) -> float:
        """Neighbouring rows share each load of `right`, but multiply each other's zeros too."""
        term = down * across(down) + down + across(down) + _TABLE_COST
        return term / across(down) * sum(len(band) + 2 for band in bands(down))

    down = min(range(1, tallest + 1), key=cost)
    columns = bands(down)
    places, starts = [k for band in columns for k in band], np.cumsum([0, *map(len, columns)])
    zeros = [(i, k) for i, row in enumerate(pattern) for k in columns[i // down] if k not in row]
    if zeros:  # In a workspace, another phase may have left anything there.
        for n in loop(len(zeros)):
            left[tuple(lookup(axis, n) for axis in zip(*zeros, strict=True))] = 0.0
    for top, height in _spans(len(pattern), down):
        band, first = product.rows(top, height), lookup(starts, top / down)
        count = lookup(starts, top / down + 1) - first
        for start, size in _spans(width, across(down)):
            terms = (lookup(places or [0], first + n) for n in loop(count))
            _tile(band.columns(start, size), terms)


def _unrolled(product: _Product, pattern: tuple[tuple[int, ...], ...]) -> None:
    """A small sparse `left`: its nonzeros are written out, in a loop over strips of columns."""
    width = product.target.shape[1]
    # A wider strip is quicker, and longer. The processors of single precision have less flash.
    sizes = (2, 3, 1) if form.target().single else (3, 4, 2)
    across = next((size for size in sizes if width % size == 0), min(width, sizes[0]))
    for start in loop(width // across):
        _strip(product, pattern, start * across, across)
    if rest := width % across:
        for column in loop(rest):
            _strip(product, pattern, column + (width - rest), 1)


def _strip(
    product: _Product, pattern: tuple[tuple[int, ...], ...], start: Value, width: int
) -> None:
    strip, down = product.columns(start, width), (_registers() - 2) // width - 1
    if product.mirror is None:
        for top in range(0, len(pattern), down):
            _sparse_tile(strip, dict(list(enumerate(pattern))[top : top + down]))
    else:
        for top in range(0, len(pattern), 4):
            with when(start < top + 4):
                _sparse_tile(strip, dict(list(enumerate(pattern))[top : top + 4]))


def _sparse_tile(strip: _Product, rows: dict[int, tuple[int, ...]]) -> None:
    columns = range(strip.target.shape[1])
    sums = {(i, j): strip.first(i, j) for i in rows for j in columns}
    for k in sorted({k for row in rows.values() for k in row}):
        factors = [strip.right[k, j] for j in columns]
        for i in (i for i, row in rows.items() if k in row):
            scale = strip.left[i, k]
            for j, factor in enumerate(factors):
                sums[i, j] = strip.more(sums[i, j], scale * factor)
    for (i, j), total in sums.items():
        strip.finish(i, j, total)


def inverse_cholesky(target: View, matrix: View) -> None:
    assert target.writable, "only a record's own stage may write it"
    shared("inverse_cholesky", _inverse_cholesky, [target, matrix])


def _inverse_cholesky(X: View, A: View) -> None:
    """Row by row. The row of L is l = X a, and that of X = L⁻¹ is −lᵀ X over L's diagonal."""
    for i in loop(len(A)):
        rest = Variable(A[i, i])
        for j in loop(i):
            total = Variable(0.0)
            for k in loop(j + 1):
                total.value += X[j, k] * A[i, k]
            X[i, j] = total.value
            rest.value -= total.value * total.value
        X[i, i] = reciprocal = sqrt(1 / rest.value)
        for j in loop(i):
            total = Variable(0.0)
            for k in loop(i - j):
                total.value -= X[i, j + k] * X[j + k, j]
            X[i, j] = total.value * reciprocal
