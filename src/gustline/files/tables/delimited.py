"""The numbers in a text table's rows."""

import math
import re
import struct
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from gustline.files.errors import InputError
from gustline.files.kernels import is_large
from gustline.files.tables.base import Table, normalised
from gustline.files.tables.plain import read_plain_start
from gustline.files.tables.rows import Row, read_rows, sniff
from gustline.files.text import open_text

_BLOCK_ROWS = 200  # few enough to stay in the processor's cache
_METADATA = re.compile(r"# (gustline\.\w+) (.*)")
_LONGEST_METADATA = 100_000
_GAPS = ("", "na", "n/a", "#n/a", "null", "none")
# Swapped, not replaced: beside decimal commas, 1.234 may mean a thousand and must fail.
_SWAP_MARKS = str.maketrans(",.", ".,")


class TextTable(Table):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._dialect = dialect = sniff(path)
        self.names, self.width = tuple(map(normalised, dialect.names)), dialect.width
        with open_text(path) as file:
            if keyed := _METADATA.fullmatch(file.readline(_LONGEST_METADATA).strip()):
                self.metadata = {keyed[1]: keyed[2]}

    def __len__(self) -> int:
        return sum(1 for _ in self._rows())

    def place(self, row: int) -> str:
        return f"{self.path}: line {next(islice(self._rows(), row, None))[0]}"

    def _rows(self) -> Iterator[Row]:
        return read_rows(self.path, self._dialect)

    def _text(self, index: int) -> list[str]:
        return ["".join(cells[index : index + 1]) for _, cells in self._rows()]

    def blocks(self, names: Sequence[str], *, gaps: bool = False) -> Iterator[NDArray[np.float64]]:
        """The rows of `matrix`, some thousands at a time."""
        return self._blocks([self._index(name) for name in names], gaps)

    def _matrix(self, indices: list[int], gaps: bool) -> NDArray[np.float64]:
        packed = bytearray()
        for block in self._blocks(indices, gaps):
            packed += block.tobytes()
        return np.frombuffer(packed).reshape(-1, len(indices))

    def _blocks(self, indices: list[int], gaps: bool) -> Iterator[NDArray[np.float64]]:
        judge = partial(self._judged, indices, gaps)
        lines_done: int | None = 0
        if is_large(self.path):
            lines_done = yield from read_plain_start(self.path, self._dialect, indices, judge)
        if lines_done is not None:
            yield from judge(read_rows(self.path, self._dialect, lines_done))

    def _judged(
        self, indices: list[int], gaps: bool, rows: Iterator[Row]
    ) -> Iterator[NDArray[np.float64]]:
        pieces = self._pieces(indices, gaps, rows)
        while packed := b"".join(islice(pieces, 25)):
            yield np.frombuffer(packed).reshape(-1, len(indices))

    def _pieces(self, indices: list[int], gaps: bool, rows: Iterator[Row]) -> Iterator[bytes]:
        while block := list(islice(rows, _BLOCK_ROWS)):
            try:
                yield self._numbers([cells for _, cells in block], indices, gaps)
            except InputError:
                yield b"".join(self._row(row, indices, gaps) for row in block)

    def _row(self, row: Row, indices: list[int], gaps: bool) -> bytes:
        """Read one row, so as to name it if it is at fault."""
        line, cells = row
        try:
            return self._numbers([cells], indices, gaps)
        except InputError as error:
            if not (gaps and self._ends_within(line)):
                raise InputError(f"{self.path}: line {line}: {error}") from None
        self.cut_off = True
        return np.full(len(indices), np.nan).tobytes()

    def _numbers(self, rows: list[list[str]], indices: list[int], gaps: bool) -> bytes:
        fewest = max(self._dialect.fewest_cells, max(indices) + 1)
        for row in (row for row in rows if len(row) != self.width):
            if len(row) < fewest or "".join(row[self.width :]).strip():
                raise InputError(
                    f"has {len(row)} cells where the table has {self.width} columns. Give each row "
                    "one cell for each column; with decimal commas, separate cells by semicolons."
                )
        picked = map(itemgetter(*indices), rows)
        cells = written = list(chain.from_iterable(picked) if indices[1:] else picked)
        if self._dialect.decimal == ",":
            cells = [cell.translate(_SWAP_MARKS) for cell in cells]
        values: list[Any]
        try:
            values = msgspec.convert(cells, list[float], strict=False)  # thrice as fast as `float`
        except msgspec.ValidationError:
            values = [_number(cell) if cell else math.nan for cell in cells]
            if None in values:
                at = values.index(None)
                raise self._bad_cell(written[at], indices[at % len(indices)]) from None
        packed = _packed(values)
        for at in () if gaps else np.flatnonzero(~np.isfinite(np.frombuffer(packed))).tolist():
            raise self._bad_cell(written[at], indices[at % len(indices)])
        return packed

    def _bad_cell(self, cell: str, index: int) -> InputError:
        cell = cell.strip()
        if re.fullmatch(r"[-+]?[\d.,' ]*\d", cell):
            return InputError(
                f"{self._label(index)} is {cell[:40]!r}, but this file's decimal mark is "
                f"{self._dialect.decimal!r}. Use one mark throughout, and no thousands separators."
            )
        found = repr(cell[:40]) if cell else "empty"
        return InputError(
            f"{self._label(index)} is {found}. Give a finite number, or remove that row."
        )

    def _ends_within(self, line: int) -> bool:
        with open_text(self.path) as file:
            return not next(islice(file, line - 1, None)).endswith("\n")


def _packed(values: list[float]) -> bytes:
    return struct.pack(f"{len(values)}d", *values)


def _number(cell: str) -> float | None:
    """The value of a cell in any spelling: NaN for a gap, and None for what is no number."""
    try:
        return float(cell.replace("−", "-"))
    except ValueError:
        return math.nan if cell.strip().lower() in _GAPS else None
