"""Choosing a log's reader by the file's content."""

import os
from pathlib import Path

import numpy as np

from gustline.files import InputError, require_file
from gustline.files.documents import read_toml, require
from gustline.files.tables import PARQUET_MAGIC, read_table
from gustline.logs import blackbox, crazyflie, table
from gustline.logs.column_map import ColumnMap
from gustline.logs.decoding import Progress
from gustline.logs.flight_log import FlightLog
from gustline.logs.tidy import tidy

MAX_LOG_BYTES = 4_000_000_000
MAX_BINARY_BYTES = 1_000_000_000
"""For the autopilots' own formats, which are decoded in memory."""

_HEAD_BYTES = 65_536


def read_logs(
    path: str | os.PathLike[str],
    columns: str | os.PathLike[str] | None = None,
    *,
    progress: Progress | None = None,
) -> list[FlightLog]:
    """Read each flight in a log of any supported format.

    `columns` is the path of a column map, which applies to tables and bags. `progress` is called
    with the share of the file that has been read.
    """
    column_map = None if columns is None else read_toml(columns, ColumnMap)
    report = progress or (lambda share: None)
    # Damaged bytes decode to any number; `tidy` drops what comes of them.
    with np.errstate(all="ignore"):
        logs = [tidy(log) for log in _decode(Path(path), column_map, report)]
    report(1.0)
    return logs


def _decode(path: Path, column_map: ColumnMap | None, progress: Progress) -> list[FlightLog]:
    with require_file(path, MAX_LOG_BYTES).open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if head.startswith(PARQUET_MAGIC):
        return table.read(read_table(path, max_bytes=MAX_LOG_BYTES), column_map)
    if head[0] == 0xBC and head[2:3] == b"\0":
        return crazyflie.read(require_file(path, MAX_BINARY_BYTES), progress)
    if blackbox.START in head:
        return blackbox.read(require_file(path, MAX_BINARY_BYTES), progress)
    return table.read(read_table(path, max_bytes=MAX_LOG_BYTES), column_map)
