"""Tables of numbers in CSV or Parquet. A row is read exactly, or named in an error."""

import difflib
import glob
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
from numpy.typing import NDArray

from gustline.files.atomic import atomic_path
from gustline.files.dialect import COMMENT, SPREADSHEET_ERROR, find_row, sniff
from gustline.files.errors import InputError, require_file

PARQUET_MAGIC = b"PAR1"

# Below this size one thread reads a CSV file, which lets quoted cells hold line breaks.
_PARALLEL_BYTES = 20_000_000
# Read beyond a CSV file's width, to tell trailing separators from cells that have no column.
_SPARE_COLUMNS = 4


class Table(ABC):
    """An open table. Each call reads the file, so ask for a large CSV file's columns at once.

    A column is given by its name in any letter case, or by its index.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.names: tuple[str, ...] = ()
        """In lower case, with words joined by `_`; empty for a file without a header."""
        self.width = 0
        self.metadata: dict[str, str] = {}
        """A Parquet file's keys and values."""
        self.cut_off = False
        """Whether `matrix(gaps=True)` met an unfinished last line, and gave NaN for it."""
        self._database = _connect()
        self._pattern = _literal(glob.escape(str(path.absolute())))
        self._rows = ""  # SQL, to follow FROM, with columns c0, c1, ...

    def __len__(self) -> int:
        return int(self._fetch(f"SELECT count(*) FROM {self._rows}")[0][0])

    @abstractmethod
    def place(self, row: int) -> str:
        """The start of a message on a row (from 0), such as `path.csv: line 12`."""

    def column(self, name: str | int, *, gaps: bool = False) -> NDArray[np.float64]:
        """One column as (rows,). See `matrix`."""
        return self.matrix([name], gaps=gaps)[:, 0]

    def matrix(
        self, names: Sequence[str | int] | None = None, *, gaps: bool = False
    ) -> NDArray[np.float64]:
        """These columns, or all, as (rows, columns).

        Every cell must be a finite number. With `gaps`, a cell may also be empty (read as NaN),
        NaN or infinite, and the last line may be unfinished.
        """
        indices = [self._index(name) for name in (range(self.width) if names is None else names)]
        self._require_room(len(indices))
        numbers = [self._number(index) for index in indices]
        ragged, *columns = self._fetch(
            f"SELECT {', '.join([self._ragged(), *numbers])} FROM {self._rows}"
        )
        matrix = np.empty((len(ragged), len(indices)), order="F")
        wrong = np.empty(matrix.shape, dtype=bool, order="F")
        for slot in range(len(indices)):
            column = columns.pop(0)
            matrix[:, slot] = np.ma.getdata(column)
            wrong[:, slot] = np.ma.getmaskarray(column)
        if not gaps:
            wrong |= ~np.isfinite(matrix)
        for row in np.flatnonzero(ragged | wrong.any(axis=1))[:1].tolist():
            if not (gaps and row == len(matrix) - 1 and self._ends_abruptly()):
                index = None if ragged[row] else indices[wrong[row].argmax()]
                raise InputError(f"{self.place(row)}: {self._fault(row, index)}")
            matrix[row], self.cut_off = np.nan, True
        return matrix

    def text(self, name: str | int) -> list[str]:
        """One column as text."""
        self._require_room(1)
        cell = f"coalesce(c{self._index(name)}::VARCHAR, '')"
        return self._fetch(f"SELECT {cell} FROM {self._rows}")[0].tolist()

    def _index(self, name: str | int) -> int:
        if not isinstance(name, str):
            if not 0 <= name < self.width:
                raise InputError(f"{self.path}: has only {self.width} columns. Add the others.")
            return name
        name = _normalised(name)
        if self.names.count(name) > 1:
            raise InputError(f"{self.path}: has two columns named `{name}`. Rename or remove one.")
        if name not in self.names:
            close = difflib.get_close_matches(name, self.names, n=3) or self.names[:12]
            found = f"it has {', '.join(close)}" if close else "it has no header row"
            raise InputError(f"{self.path}: has no column `{name}` ({found}). Add or rename it.")
        return self.names.index(name)

    def _fetch(self, query: str) -> list[Any]:
        try:
            return list(self._database.execute(query).fetchnumpy().values())
        except (duckdb.Error, UnicodeDecodeError) as error:
            reason = " ".join(str(error).split("Possible")[0].split("LINE 1")[0].split())[:300]
            raise InputError(
                f"{self.path}: cannot be read as a table ({reason}). "
                "Save it again, as Parquet or as CSV in UTF-8."
            ) from None

    @abstractmethod
    def _require_room(self, columns: int) -> None:
        """Raise if reading this many columns would pass the limit that the file's size met."""

    def _number(self, index: int) -> str:
        """SQL for a cell's value: NaN if it is empty, NULL if it is no number."""
        return f"if(c{index} IS NULL, 'nan'::DOUBLE, try_cast(c{index} AS DOUBLE))"

    def _ragged(self) -> str:
        """SQL for whether a row has the wrong count of cells."""
        return "false"

    def _ends_abruptly(self) -> bool:
        return False

    def _fault(self, row: int, index: int | None) -> str:
        """What is wrong with a cell or, without an index, with the row's length."""
        return f"{self._label(index or 0)} is not a finite number. Correct or remove that row."

    def _label(self, index: int) -> str:
        return f"`{self.names[index]}`" if self.names else f"column {index + 1}"


class _ParquetTable(Table):
    def __init__(self, path: Path, max_bytes: int) -> None:
        super().__init__(path)
        self._max_bytes = max_bytes
        source = f"read_parquet({self._pattern}, hive_partitioning = false)"
        self.names = tuple(map(_normalised, self._fetch(f"DESCRIBE FROM {source}")[0]))
        self.width = len(self.names)
        self._rows = f"{source} AS rows({', '.join(f'c{i}' for i in range(self.width))})"
        pairs = self._fetch(f"SELECT key, value FROM parquet_kv_metadata({self._pattern})")
        self.metadata = {
            key.decode(errors="replace"): value.decode(errors="replace")
            for key, value in zip(*pairs, strict=True)
        }

    def place(self, row: int) -> str:
        return f"{self.path}: row {row + 1}"

    def _require_room(self, columns: int) -> None:
        rows = len(self)
        if 8 * rows * columns > self._max_bytes:
            raise InputError(
                f"{self.path}: its {rows:,} rows unpack to more than the limit of "
                f"{self._max_bytes / 1e6:,.0f} MB for this kind of file. Shorten it."
            )


class _TextTable(Table):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._dialect = dialect = sniff(path)
        self.names, self.width = tuple(map(_normalised, dialect.names)), dialect.width
        cells = [f"c{i}" for i in range(self.width + _SPARE_COLUMNS)]
        # An empty cell is '', and only a cell that a short row lacks is NULL. The reader's own
        # `skip` miscounts mixed line endings.
        self._rows = f"""(FROM read_csv(
            {self._pattern}, columns = {dict.fromkeys(cells, "VARCHAR")}, auto_detect = false,
            delim = {_literal(dialect.delimiter)}, quote = '"', escape = '"', header = false,
            null_padding = true, nullstr = '\x01', strict_mode = false,
            compression = 'none', hive_partitioning = false,
            parallel = {path.stat().st_size > _PARALLEL_BYTES}
        ) WHERE CASE WHEN regexp_matches(c0, '{COMMENT}')
                     THEN regexp_matches(c0, '{SPREADSHEET_ERROR}')
                     WHEN regexp_matches(c0, '\\S') THEN true
                     ELSE regexp_matches(concat({", ".join(cells)}), '\\S') END
        OFFSET {dialect.offset})"""

    def place(self, row: int) -> str:
        return f"{self.path}: line {find_row(self.path, self._dialect, row)[0]}"

    def _require_room(self, columns: int) -> None:
        """Text is not compressed, so the file's size bounds what it holds."""

    def _number(self, index: int) -> str:
        cell = f"c{index}"
        # Swapped, not replaced: beside decimal commas, 1.234 may mean a thousand and must fail.
        text = cell if self._dialect.decimal == "." else f"translate({cell}, ',.', '.,')"
        return f"""coalesce(try_cast({text} AS DOUBLE), CASE
            WHEN lower(trim({cell})) IN ('', 'na', 'n/a', '#n/a', 'null', 'none') THEN 'nan'::DOUBLE
            ELSE try_cast(replace({text}, '−', '-') AS DOUBLE) END)"""

    def _ragged(self) -> str:
        spare = ", ".join(f"c{self.width + i}" for i in range(_SPARE_COLUMNS))
        return f"c{self.width - 1} IS NULL OR regexp_matches(concat({spare}), '\\S')"

    def _ends_abruptly(self) -> bool:
        with self.path.open("rb") as file:
            file.seek(-1, os.SEEK_END)
            return file.read() not in b"\r\n"

    def _fault(self, row: int, index: int | None) -> str:
        cells = find_row(self.path, self._dialect, row)[1]
        if index is None or index >= len(cells):
            return (
                f"has {len(cells)} cells where the table has {self.width} columns. Give each row "
                "one cell for each column; with decimal commas, separate cells by semicolons."
            )
        cell = cells[index].strip()
        if re.fullmatch(r"[-+]?[\d.,' ]*\d", cell):
            return (
                f"{self._label(index)} is {cell[:40]!r}, but this file's decimal mark is "
                f"{self._dialect.decimal!r}. Use one mark throughout, and no thousands separators."
            )
        found = repr(cell[:40]) if cell else "empty"
        return f"{self._label(index)} is {found}. Give a finite number, or remove that row."


def read_table(path: str | os.PathLike[str], *, max_bytes: int) -> Table:
    """Open a Parquet or CSV file, told apart by content.

    A CSV file may have titles above its header, or no header. Blank rows and `#` comments are
    skipped.
    """
    file = require_file(path, max_bytes)
    with file.open("rb") as stream:
        is_parquet = stream.read(4) == PARQUET_MAGIC
    return _ParquetTable(file, max_bytes) if is_parquet else _TextTable(file)


def write_parquet(
    path: str | os.PathLike[str], columns: Mapping[str, Any], metadata: Mapping[str, str]
) -> None:
    """Write columns of numbers, booleans or strings, all of one length, atomically."""
    arrays = {f"c{i}": np.ascontiguousarray(values) for i, values in enumerate(columns.values())}
    selection = ", ".join(
        f"{key}{'::VARCHAR' if array.dtype.kind in 'OU' else ''} AS {_identifier(name)}"
        for name, (key, array) in zip(columns, arrays.items(), strict=True)
    )
    pairs = ", ".join(f"{_literal(key)}: {_literal(value)}" for key, value in metadata.items())
    options = "FORMAT parquet, COMPRESSION zstd, USE_TMP_FILE false"
    options += f", KV_METADATA {{{pairs}}}" if pairs else ""
    with atomic_path(path) as scratch, _connect() as database:
        database.register("arrays", arrays)
        target = _literal(str(scratch.absolute()))
        try:
            database.execute(f"COPY (SELECT {selection} FROM arrays) TO {target} ({options})")
        except duckdb.IOException as error:
            raise OSError(0, str(error)) from None


def _connect() -> duckdb.DuckDBPyConnection:
    database = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "temp_directory": "",
            "threads": min(4, os.cpu_count() or 1),
        }
    )
    database.execute("SET enable_progress_bar = false")
    return database


def _normalised(name: str) -> str:
    return re.sub(r"(?<=\w) +(?=\w)", "_", name.strip().lower())


# Binding parameters instead would make DuckDB import pandas, which takes longer than a read.
def _literal(text: str) -> str:
    return "'" + text.replace("'", "''").replace("\0", "\ufffd") + "'"


def _identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
