"""Choosing a log's reader by the file's content."""

import os
import tempfile
from codecs import BOM_UTF16_LE
from collections.abc import Callable
from pathlib import Path

import numpy as np

from gustline.files import require_file
from gustline.files.documents import require
from gustline.files.tables import PARQUET_MAGIC, read_table
from gustline.logs import (
    ardupilot,
    bag_files,
    bags,
    blackbox,
    crazyflie,
    dataflash,
    px4,
    table,
    ulog,
)
from gustline.logs.column_map import ColumnMap, read_column_map
from gustline.logs.decoding import Progress, plainly_named
from gustline.logs.flight_log import FlightLog
from gustline.logs.tidy import tidy

MAX_AUTOPILOT_BYTES = 1_000_000_000  # these formats are indexed record by record

_HEAD_BYTES = 65_536


def read_logs(
    path: str | os.PathLike[str],
    columns: str | os.PathLike[str] | None = None,
    *,
    progress: Progress | None = None,
) -> list[FlightLog]:
    """Read each flight in a log of any supported format, or raise `InputError`.

    Args:
        path: The file, or a ROS 2 bag's folder.
        columns: The path of a column map, which applies to tables and bags.
        progress: Is told the share of the file that has been read.
    """
    column_map = None if columns is None else read_column_map(columns)
    report = progress or (lambda share: None)
    # Damaged bytes decode to any number; `tidy` drops what comes of them.
    with np.errstate(all="ignore"):
        logs = [tidy(log) for log in _decode(Path(path), column_map, report)]
    report(1.0)
    return logs


def _decode(path: Path, column_map: ColumnMap | None, progress: Progress) -> list[FlightLog]:
    if os.path.isdir(path):  # noqa: PTH112, for over-long names
        return bags.read(path, column_map, progress)
    require(
        not os.path.isfile(path) or path.stat().st_size,  # noqa: PTH113
        f"{path}: the file is empty. Copy it again. A Crazyflie's log stays empty unless "
        "`usd.logging` is set to 0 before the battery is pulled.",
    )
    with require_file(path, bag_files.MAX_BAG_BYTES).open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if head.startswith(bag_files.MAGICS):
        return bags.read(path, column_map, progress)
    if read := _autopilot_reader(head):
        return read(require_file(path, MAX_AUTOPILOT_BYTES), progress)
    require(
        not head.startswith(b"FMT, 128"),
        f"{path}: is a DataFlash log turned into text. Give the .bin file that it came from.",
    )
    require(
        head.startswith((PARQUET_MAGIC, BOM_UTF16_LE)) or b"\0" not in head,
        f"{path}: is no flight log. Give a PX4 ULog, an ArduPilot DataFlash, a Blackbox, a "
        "Crazyflie uSD, a ROS bag, or a CSV or Parquet table.",
    )
    with tempfile.TemporaryDirectory() as scratch:
        is_parquet = head.startswith(PARQUET_MAGIC)
        named = plainly_named(path, Path(scratch, "table")) if is_parquet else path
        opened = read_table(named, max_bytes=table.MAX_BYTES)
        opened.path = path
        return table.read(opened, column_map)


def _autopilot_reader(head: bytes) -> Callable[[Path, Progress], list[FlightLog]] | None:
    if head.startswith(ulog.MAGIC):
        return px4.read
    if head.startswith(dataflash.HEAD):
        return ardupilot.read
    if head[0] == 0xBC and head[2:3] == b"\0":
        return crazyflie.read
    # A flash chip's dump may start with the tail of an older flight.
    return blackbox.read if blackbox.START in head else None
