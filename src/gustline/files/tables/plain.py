"""Lines that are nothing but a full row of numbers, read by compiled code.

They leave nothing to judge. The parsers of NumPy and DuckDB take several times as long over them,
which for an hour's log is more than all the rest of an identification.
"""

import re
from codecs import BOM_UTF8
from collections.abc import Callable, Generator, Iterator
from ctypes import POINTER, c_char_p, c_int64, c_uint8
from io import BufferedReader, StringIO
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gustline.files.kernels import kernel
from gustline.files.tables.rows import Dialect, Row, rows_among

_LINE = re.compile(rb"[^\0\r\n]*\r?\n")
_BLOCK_BYTES = 1 << 18  # few enough to stay in the processor's cache
_TENS = np.array([10**power for power in range(16)], float)
_DOUBLES = np.ctypeslib.ndpointer(np.float64)
_ARGUMENTS = (c_char_p, c_int64, c_uint8, c_uint8, _DOUBLES, _DOUBLES, c_int64, POINTER(c_int64))


def read_plain_start(
    path: Path,
    dialect: Dialect,
    indices: list[int],
    judge: Callable[[Iterator[Row]], Iterator[NDArray[np.float64]]],
) -> Generator[NDArray[np.float64], None, int | None]:
    """Blocks of these columns. From any other line to its block's end, `judge` reads the rows.

    Where only text tells the rows apart, it ends, and returns how many lines it has done.
    """
    read = kernel(__file__, "read_plain_rows", *_ARGUMENTS)
    width, used, done = dialect.width, c_int64(), 0
    marks = ord(dialect.delimiter), ord(dialect.decimal)
    room = _BLOCK_BYTES // width + 2  # rows in two blocks, at two bytes a cell
    columns = np.empty((width, room))
    with path.open("rb") as file:
        if dialect.delimiter == dialect.decimal or not _skip_head(file, dialect.first_line - 1):
            return 0
        while text := file.read(_BLOCK_BYTES):
            text += file.readline(_BLOCK_BYTES)
            text += b"" if file.peek(1) or text.endswith(b"\n") else b"\n"
            rows = read(text, width, *marks, _TENS, columns, room, used)
            done += rows
            yield columns[indices, :rows].T
            if rest := text[used.value :]:
                if not _is_a_row_a_line(rest):
                    return done
                lines = StringIO(rest.decode(), newline=None).readlines()
                yield from judge(rows_among(path, dialect, lines, dialect.first_line + done))
                done += len(lines)
    return None


def _is_a_row_a_line(text: bytes) -> bool:
    """Whole lines, alike in every encoding, with no quotation that may run over their ends."""
    return text.endswith(b"\n") and text.isascii() and b'"' not in text and b"\0" not in text


def _skip_head(file: BufferedReader, lines: int) -> bool:
    """Whether the lines are the same as bytes and as text: not in UTF-16, nor ended by a CR."""
    file.read(len(BOM_UTF8) * file.peek().startswith(BOM_UTF8))
    return all(_LINE.fullmatch(file.readline(_BLOCK_BYTES)) for _ in range(lines))
