"""Where the table starts in a text file, and how its cells and decimals are marked."""

import csv
import io
import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from gustline.files.errors import InputError

# DuckDB reads these two patterns too.
COMMENT = r"^\s*#"
SPREADSHEET_ERROR = r"^#(N/A|[A-Z/0]+[!?])$"  # a bad cell, though it starts like a comment

_HEAD_CHARACTERS = 200_000
_DELIMITERS = "\t;|, "
_NUMBER = re.compile(r"\s*[-+−]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan|inf)\s*", re.IGNORECASE)
_NAME = re.compile(r"\s*[^\W\d][\w.^]*\s*(\[.*\]|\(.*\))?\s*")


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    decimal: str
    names: tuple[str, ...]  # as written; empty without a header
    width: int
    offset: int  # titles and headers above the data; blank rows and comments do not count


def sniff(path: Path) -> Dialect:
    """Work out the dialect from the start of the file."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        head = file.read(_HEAD_CHARACTERS)
    if "\0" in head or "\ufffd" in head:
        raise InputError(f"{path}: is neither Parquet nor UTF-8 text. Save it as CSV in UTF-8.")
    try:
        delimiter = max(_DELIMITERS, key=lambda option: _count_numbers(head, option))
        records = list(islice(csv.reader(io.StringIO(head), delimiter=delimiter), 500))
    except csv.Error:
        records = []
    first = next((i for i, cells in enumerate(records) if _is_data(cells)), None)
    if first is None:
        raise InputError(f"{path}: holds no rows of numbers. Give a CSV or Parquet table.")
    width = len(_trimmed(records[first]))
    names = _header(records[:first], width)
    widths = [len(_trimmed(cells)) for cells in records[:first] if _has_content(cells)]
    if widths[-2:] == [len(names)] * 2 and len(set(names)) < len(names):
        raise InputError(
            f"{path}: has a second header row ({', '.join(names[:4])[:60]}), such as one of units. "
            "Remove it, and give the values in SI units."
        )
    numbers = "".join(c for cells in records[first:] for c in cells if _NUMBER.fullmatch(c))
    decimal = "," if numbers.count(",") > numbers.count(".") else "."
    offset = sum(map(_has_content, records[:first]))
    return Dialect(delimiter, decimal, names, len(names) or width, offset)


def find_row(path: Path, dialect: Dialect, row: int) -> tuple[int, list[str]]:
    """The line number and the cells of a row of data. Slow: for error messages."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        reader = csv.reader(file, delimiter=dialect.delimiter)
        try:
            cells = next(islice(filter(_has_content, reader), dialect.offset + row, None), [])
        except csv.Error:
            cells = []
        return reader.line_num, cells


def _count_numbers(head: str, delimiter: str) -> int:
    rows = filter(_has_content, csv.reader(io.StringIO(head), delimiter=delimiter))
    return sum(bool(_NUMBER.fullmatch(cell)) for cells in islice(rows, 100) for cell in cells)


def _has_content(cells: list[str]) -> bool:
    if cells and re.match(COMMENT, cells[0]):
        return bool(re.match(SPREADSHEET_ERROR, cells[0]))
    return any(cell.strip() for cell in cells)


def _trimmed(cells: list[str]) -> list[str]:
    """Without the empty cells that trailing separators leave."""
    return cells[: max((i + 1 for i, cell in enumerate(cells) if cell.strip()), default=0)]


def _is_data(cells: list[str]) -> bool:
    """Lean towards data: a mistyped first row must be reported, not skipped as a title."""
    numeric = [bool(_NUMBER.fullmatch(cell)) for cell in cells if cell.strip()]
    return _has_content(cells) and (numeric[0] or sum(numeric) >= 2)


def _header(above: list[list[str]], width: int) -> tuple[str, ...]:
    """The last row above the data, unless it is a title; or names in a comment, as NumPy writes."""
    rows = [_trimmed(cells) for cells in above if _has_content(cells)]
    if rows and sum(bool(cell.strip()) for cell in rows[-1]) >= min(width, 2):
        return tuple(rows[-1])
    if above and above[-1]:
        first, *others = above[-1]
        first = first.strip().lstrip("#")
        names = _trimmed([first, *others] if first else others)
        if len(names) == width and all(map(_NAME.fullmatch, names)):
            return tuple(names)
    return ()
