"""The rules for a text table: where it starts, how it is marked, and which lines are its rows."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from gustline.files.errors import InputError
from gustline.files.text import open_text

Row = tuple[int, list[str]]  # the number of its first line, and its cells

_HEAD_CHARACTERS = 200_000
_HEAD_ROWS = 500
_DELIMITERS = "\t;|, "  # A space stands for any run of spaces and tabs.
_NUMBER = re.compile(r"\s*[-+−]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan|inf)\s*", re.IGNORECASE)
_NAME = re.compile(r"\s*[^\W\d][\w.^]*\s*(\[.*\]|\(.*\))?\s*")
_SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")  # a bad cell, though it starts with #
_SUMMARY = re.compile(r"\s*((grand |sub)?totals?|sum|average|mean)[:\s]*", re.IGNORECASE)
_NUMBERED_LABEL = re.compile(r"\s*#\s*\d")


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    decimal: str
    names: tuple[str, ...]  # as written; empty without a header
    width: int
    fewest_cells: int  # A row may leave off the columns of text at its end.
    labelled: bool  # whether the first column holds text, so that `#1` is a name there
    first_line: int  # below the titles and the header


def sniff(path: Path) -> Dialect:
    """Work out the dialect from the start of the file."""
    with open_text(path) as file:
        head = file.read(_HEAD_CHARACTERS)
    if "\0" in head.rstrip("\0"):
        raise InputError(f"{path}: is neither Parquet nor text. Save it as CSV.")
    lines = head.split("\n")[: -1 if len(head) == _HEAD_CHARACTERS else None]
    lines = [line + "\n" for line in lines]
    delimiter = max(_DELIMITERS, key=lambda option: _count_numbers(lines, option))
    records = list(islice(_records(path, lines, delimiter), _HEAD_ROWS))
    data = [(line, cells) for line, cells in records if _is_data(cells)]
    data = data or [row for row in records if _is_numbered(row[1]) and _is_data(row[1][1:])]
    if not data:
        raise InputError(f"{path}: holds no rows of numbers. Give a CSV or Parquet table.")
    start, first = data[0]
    above = [row for row in records if row[0] < start]
    header_line, names = _header(path, above, len(_trimmed(first)), delimiter)
    width = len(names) or len(_trimmed(first))
    columns = [[c[i] for _, c in data if i < len(c) and c[i].strip()] for i in range(width)]
    numeric = [bool(column) and all(map(_NUMBER.fullmatch, column)) for column in columns]
    numbers = "".join(c for _, cells in data for c in cells if _NUMBER.fullmatch(c))
    return Dialect(
        delimiter=delimiter,
        decimal="," if numbers.count(",") > numbers.count(".") else ".",
        names=names,
        width=width,
        fewest_cells=max((i + 1 for i in range(width) if numeric[i]), default=width),
        labelled=bool(names and columns[0]) and not numeric[0],
        first_line=header_line + 1 if names else start,
    )


def read_rows(path: Path, dialect: Dialect, skip: int = 0) -> Iterator[Row]:
    """Every row of data, of whatever length. Blank rows and comments are none.

    `skip` lines below the header are passed over unread.
    """
    with open_text(path) as file:
        first = dialect.first_line + skip
        yield from rows_among(path, dialect, islice(file, first - 1, None), first)


def rows_among(path: Path, dialect: Dialect, lines: Iterable[str], first: int) -> Iterator[Row]:
    """The rows in some of a file's lines, which start at its line `first`."""
    for row in _records(path, lines, dialect.delimiter, first):
        line, cells = row
        if dialect.labelled and cells and _SUMMARY.fullmatch(cells[0]):
            raise InputError(
                f"{path}: line {line}: {cells[0]!r} looks like a summary of the other rows. "
                "Remove or rename it."
            )
        if _has_content(cells):
            yield row
        elif dialect.labelled and len(cells) >= dialect.fewest_cells and _is_data(cells[1:]):
            if _is_numbered(cells):
                yield row
            elif not cells[0].lstrip().startswith("# "):
                raise InputError(
                    f"{path}: line {line}: {cells[0][:40]!r} may be a row's name, or a "
                    "comment. Remove the # to keep the row, or put a space after it to skip it."
                )


def _records(path: Path, lines: Iterable[str], delimiter: str, first: int = 1) -> Iterator[Row]:
    if delimiter == " ":
        lines = (line.expandtabs(1) for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    line = first
    with suppress(csv.Error):  # a cell of over 128 kB
        for cells in reader:
            if first + reader.line_num > line + 1 and _swallows_a_row(cells, delimiter):
                break
            yield line, cells
            line = first + reader.line_num
        else:
            return
    raise InputError(
        f"{path}: line {line}: a cell runs on, as if its quotation mark were not closed. Close or "
        "remove the mark."
    )


def _swallows_a_row(cells: list[str], delimiter: str) -> bool:
    lines = (line for cell in cells if "\n" in cell for line in cell.split("\n"))
    return any(_numbers(line.split(delimiter)) >= 2 for line in lines)


def _count_numbers(lines: list[str], delimiter: str) -> float:
    """Line by line, so that a stray quotation mark does not count against a delimiter."""
    rows = (cells for line in lines for _, cells in _records(Path(), [line[:50_000]], delimiter))
    wanted = (cells for cells in rows if _has_content(cells) or _is_numbered(cells))
    count = sum(map(_numbers, islice(wanted, 100)))
    # Spaces also part tabs' cells, and find more numbers in names such as `Gate 2`.
    return count / 2 if delimiter == " " and "\t" in "".join(lines) else count


def _numbers(cells: list[str]) -> int:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)


def _has_content(cells: list[str]) -> bool:
    start = cells[0].lstrip()[:1] if cells else ""
    if start == "#":
        return bool(_SPREADSHEET_ERROR.fullmatch(cells[0]))
    return bool(start) or any(map(str.strip, cells))


def _is_numbered(cells: list[str]) -> bool:
    return bool(cells and _NUMBERED_LABEL.match(cells[0]))


def _is_data(cells: list[str]) -> bool:
    """Lean towards data: a mistyped first row must be reported, not skipped as a title."""
    filled = [cell for cell in cells if cell.strip()]
    return _has_content(cells) and bool(_numbers(filled[:1]) or _numbers(filled) >= 2)


def _trimmed(cells: list[str]) -> list[str]:
    """Without the empty cells that trailing separators leave."""
    return cells[: max((i + 1 for i, cell in enumerate(cells) if cell.strip()), default=0)]


def _header(
    path: Path, above: list[Row], width: int, delimiter: str
) -> tuple[int, tuple[str, ...]]:
    """The last row above the data, unless it is a title; or names in a comment, as NumPy writes."""
    if delimiter == " ":
        above = [(line, _with_units(cells)) for line, cells in above]
    rows = [(line, _trimmed(cells)) for line, cells in above if _has_content(cells)]
    if rows and sum(bool(cell.strip()) for cell in rows[-1][1]) >= min(width, 2):
        line, names = rows[-1]
        before = [_trimmed(cells) for at, cells in above if at == line - 1]
        if before and len(before[0]) >= len(names) > len(set(names)):
            raise InputError(
                f"{path}: has a second header row ({', '.join(names[:4])[:60]}), such as one of "
                "units. Remove it, and give the values in SI units."
            )
        return line, tuple(names)
    for line, (first, *others) in reversed([row for row in above if _trimmed(row[1])]):
        first, others = first.strip().lstrip("#"), _trimmed(others)
        names = [first, *others] if first else others
        if all(map(_NAME.fullmatch, names)):
            if len(names) == width:
                return line, tuple(names)
            if len(names) == width - 1 and not first and delimiter != " ":
                return line, ("#", *names)
        if not _is_data(others):
            break
    return 0, ()


def _with_units(cells: list[str]) -> list[str]:
    """Where spaces part the columns, `x [m]` is still one name."""
    names: list[str] = []
    for cell in cells:
        if names and cell.startswith(("(", "[")):
            names[-1] += f" {cell}"
        else:
            names.append(cell)
    return names
