"""Parquet files, through DuckDB."""

import glob
import os
import weakref
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
from numpy.typing import NDArray

from gustline.files.atomic import atomic_path
from gustline.files.errors import InputError
from gustline.files.tables.base import Table, normalised


class ParquetTable(Table):
    def __init__(self, path: Path, max_bytes: int) -> None:
        super().__init__(path)
        self._max_bytes, self._database = max_bytes, _connect()
        pattern = _literal(glob.escape(_name_for_duckdb(path, os.O_RDONLY, self)))
        source = f"read_parquet({pattern}, hive_partitioning = false)"
        self.names = tuple(map(normalised, self._fetch(f"DESCRIBE FROM {source}")[0]))
        self.width = len(self.names)
        self._rows = f"{source} AS rows({', '.join(f'c{i}' for i in range(self.width))})"
        self._length = int(self._fetch(f"SELECT count(*) FROM {self._rows}")[0][0])
        pairs = self._fetch(f"SELECT key, value FROM parquet_kv_metadata({pattern})")
        self.metadata = {
            key.decode(errors="replace"): value.decode(errors="replace")
            for key, value in zip(*pairs, strict=True)
        }

    def __len__(self) -> int:
        return self._length

    def place(self, row: int) -> str:
        return f"{self.path}: row {row + 1}"

    def _matrix(self, indices: list[int], gaps: bool) -> NDArray[np.float64]:
        self._require_room(len(indices))
        matrix = np.empty((len(self), len(indices)), order="F")
        for slot, index in enumerate(indices):  # one at a time, to hold no second copy
            number = f"if(c{index} IS NULL, 'nan'::DOUBLE, try_cast(c{index} AS DOUBLE))"
            (column,) = self._fetch(f"SELECT {number} FROM {self._rows}")
            matrix[:, slot] = np.ma.getdata(column)
            wrong = np.ma.getmaskarray(column) | ~(gaps | np.isfinite(matrix[:, slot]))
            if wrong.any():
                raise InputError(
                    f"{self.place(int(wrong.argmax()))}: {self._label(index)} is not a finite "
                    "number. Correct or remove that row."
                )
        return matrix

    def coarse_column(self, name: str) -> NDArray[Any]:
        """`column(name, gaps=True)`, in single precision where it can be: twice as quick."""
        self._require_room(1)
        (column,) = self._fetch(f"SELECT try_cast(c{self._index(name)} AS FLOAT) FROM {self._rows}")
        return self.column(name, gaps=True) if np.ma.is_masked(column) else np.asarray(column)

    def _text(self, index: int) -> list[str]:
        self._require_room(1)
        return self._fetch(f"SELECT coalesce(c{index}::VARCHAR, '') FROM {self._rows}")[0].tolist()

    def _fetch(self, query: str) -> list[Any]:
        try:
            return list(self._database.execute(query).fetchnumpy().values())
        except (duckdb.Error, UnicodeDecodeError) as error:
            reason = " ".join(str(error).split("Possible")[0].split("LINE 1")[0].split())[:300]
            raise InputError(
                f"{self.path}: cannot be read as a table ({reason}). Save or copy it again."
            ) from None

    def _require_room(self, columns: int) -> None:
        rows = len(self)
        if 8 * rows * columns > self._max_bytes:
            raise InputError(
                f"{self.path}: its {rows:,} rows unpack to more than the limit of "
                f"{self._max_bytes / 1e6:,.0f} MB for this kind of file. Shorten it."
            )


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
        target = _literal(_name_for_duckdb(scratch, os.O_WRONLY, database))
        try:
            database.execute(f"COPY (SELECT {selection} FROM arrays) TO {target} ({options})")
        except duckdb.IOException as error:
            raise OSError(0, str(error)) from None


def _name_for_duckdb(path: Path, mode: int, user: object) -> str:
    """It takes only UTF-8, so a file of another name goes by a descriptor, while `user` lives."""
    name = str(path.absolute())
    if name.encode(errors="replace").decode() == name:
        return name
    descriptor = os.open(path, mode)
    weakref.finalize(user, os.close, descriptor)
    return f"/dev/fd/{descriptor}"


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


# Binding parameters instead would make DuckDB import pandas, which takes longer than a read.
def _literal(text: str) -> str:
    return "'" + text.replace("'", "''").replace("\0", "\ufffd") + "'"


def _identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
