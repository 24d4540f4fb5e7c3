"""Logs as CSV or Parquet tables: in our columns, in a published layout, or through a map."""

import re
from array import array
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from gustline.files import InputError
from gustline.files.documents import read_toml, require
from gustline.files.tables import Table
from gustline.files.tables.delimited import TextTable
from gustline.files.tables.parquet import ParquetTable
from gustline.logs.column_map import ColumnMap, Columns, mapped_log
from gustline.logs.decoding import CUT_OFF, blank_values, precision
from gustline.logs.flight_log import FlightLog, Signal
from gustline.logs.layouts import CRAZYFLIE, Layout, from_positions
from gustline.vehicle import Array

FORMAT = "table"
MAX_BYTES = 4_000_000_000

_PUBLISHED = Path(__file__).with_name("maps")  # all are of Crazyflies
_RECORDING = "gustline.flight"  # the key of a recorded flight's Parquet metadata
_FAR = 1000.0  # from the origin, as on a map's grid: single precision would lose millimetres
_JITTER = 0.05  # s: rows that are out of order by less are sorted
_LONGEST_STEP = 0.9  # s, for most rows
_OUR_COLUMNS = {
    "time": ("time",),
    **{
        name: tuple(f"{name}_{axis}" for axis in "xyz")
        for name in ("gyro", "accel", "position", "velocity")
    },
    "quaternion_wxyz": tuple(f"quaternion_{part}" for part in "wxyz"),
    "voltage": ("voltage",),
    "rate_setpoints": tuple(f"rate_setpoint_{axis}" for axis in "xyz"),
}


def read(table: Table, column_map: ColumnMap | None) -> list[FlightLog]:
    if column_map is None and "gyro_x" not in table.names:
        for file in sorted(_PUBLISHED.glob("*.toml")):
            published = read_toml(file, ColumnMap)
            names = {name.lower() for _, entry in published.entries() for name in entry.columns}
            if names <= set(table.names):
                return [replace(_read_mapped(table, published), layout=CRAZYFLIE)]
    layout = _recorded_layout(table)
    return [replace(_read_mapped(table, column_map or ColumnMap()), layout=layout)]


def _recorded_layout(table: Table) -> Layout | None:
    """A flight that Gustline recorded names its vehicle."""
    if _RECORDING not in table.metadata:
        return None
    try:
        about = msgspec.json.decode(table.metadata[_RECORDING])
        require(
            about["format"] in (1, 2),
            f"{table.path}: is newer than this Gustline reads. Upgrade it.",
        )
        rotors = msgspec.convert(about["setup"]["vehicle"]["rotors"], Layout)
    except (msgspec.DecodeError, KeyError, TypeError):
        return None
    return from_positions([r.position for r in rotors], [r.spin == "cw" for r in rotors])


def _read_mapped(table: Table, column_map: ColumnMap) -> FlightLog:
    where = _our_columns(table) | dict(column_map.entries())
    if missing := [name for name in ("time", "gyro", "accel") if name not in where]:
        found = ", ".join(table.names[:8]) + ", ..." * (len(table.names) > 8) or "no header row"
        raise InputError(
            f"{table.path}: has no column `{_OUR_COLUMNS[missing[0]][0]}` (it has {found}). Name "
            "the columns time, gyro_x|y|z and accel_x|y|z, or give a column map with --columns."
        )
    where = {"time": where["time"]} | where
    cells = _cells(table, where)
    time = where["time"].to_si("time", next(cells))
    _check_time(table, time)
    raw = {}
    for name, entry in list(where.items())[1:]:
        values = blank_values(len(time), len(entry.columns))
        for slot in range(len(entry.columns)):
            column = next(cells)
            if name == "position" and _is_far(column):
                values = values.astype(float, copy=False)
            values[:, slot] = column
        raw[name] = Signal(time, values)
    return mapped_log(table.path, FORMAT, where, raw, [CUT_OFF] * table.cut_off)


def _is_far(column: Array) -> bool:
    return bool((column > _FAR).any() or (column < -_FAR).any())


def _cells(table: Table, where: dict[str, Columns]) -> Iterator[Array]:
    """Each signal's columns in turn. Text is parsed once; Parquet holds its columns apart."""
    names = [name for entry in where.values() for name in entry.columns]
    exact = [key in ("time", "position") for key in where for _ in where[key].columns]
    if isinstance(table, TextTable):
        return _parsed(table, names, exact)
    assert isinstance(table, ParquetTable)
    require(
        8 * len(table) * len(names) <= MAX_BYTES,
        f"{table.path}: its {len(table):,} rows unpack to more than the limit of "
        f"{MAX_BYTES / 1e6:,.0f} MB for this kind of file. Shorten it.",
    )
    is_short = precision(len(table)) == np.float64
    return (
        table.column(name, gaps=True) if is_short or is_exact else table.coarse_column(name)
        for name, is_exact in zip(names, exact, strict=True)
    )


def _parsed(table: TextTable, names: list[str], exact: list[bool]) -> Iterator[Array]:
    """Once the table proves long, only the `exact` columns stay in double precision."""
    columns, rows = [array("d") for _ in names], 0
    for block in table.blocks(names, gaps=True):
        rows += len(block)
        for slot, values in enumerate(block.T):
            kind = "d" if exact[slot] else precision(rows).char
            if columns[slot].typecode != kind:
                columns[slot] = array(kind, np.asarray(columns[slot], kind).tobytes())
            columns[slot].frombytes(np.ascontiguousarray(values, kind).data.cast("B"))
    while columns:
        yield np.asarray(columns.pop(0))[: rows - table.cut_off]


def _our_columns(table: Table) -> dict[str, Columns]:
    """The signals of which the table has any column: the others of each must then be there."""
    found = {
        name: Columns(columns=columns)
        for name, columns in _OUR_COLUMNS.items()
        if set(columns) & set(table.names)
    }
    for name, stem in (("rotor_speeds", "rotor_speed"), ("commands", "command")):
        count = sum(bool(re.fullmatch(rf"{stem}_\d+", column)) for column in table.names)
        if count:
            found[name] = Columns(columns=tuple(f"{stem}_{i}" for i in range(count)))
    return found


def _check_time(table: Table, time: Array) -> None:
    known = np.isfinite(time)
    steps = np.diff(time if known.all() else time[known])
    require(len(steps), f"{table.path}: has fewer than two rows with a time. Give a whole log.")
    for step in np.flatnonzero(steps < -_JITTER)[:1]:
        raise InputError(
            f"{table.place(int(np.flatnonzero(known)[step + 1]))}: time goes back by "
            f"{-steps[step]:.6g} s. Sort the rows by time, and give each flight a file of its own."
        )
    if 2 * np.count_nonzero(steps >= _LONGEST_STEP) >= np.count_nonzero(steps > 0):
        typical = np.median(steps[steps > 0]) if steps.max() > 0 else 0.0
        raise InputError(
            f"{table.path}: time advances by {typical:g} s at a step. Give it in seconds with all "
            "its decimals, or give its `unit` in a column map (--columns)."
        )
