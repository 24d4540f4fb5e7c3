"""Trajectory files: polynomial pieces, time-stamped samples and waypoints."""

import difflib
import logging
import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from gustline.files import InputError, atomic_path
from gustline.files.documents import require
from gustline.trajectory import samples
from gustline.trajectory.piecewise import MAX_PIECES, TERMS, YAW, Piecewise, poses
from gustline.vehicle import Array

if TYPE_CHECKING:
    from gustline.files.tables import Table

MAX_BYTES = 500_000_000

_log = logging.getLogger(__name__)

_PIECE_COLUMNS = (
    "duration",
    *(f"{axis}^{power}" for axis in ("x", "y", "z", "yaw") for power in range(TERMS)),
)
_HEADERLESS = {3: ("x", "y", "z"), 5: ("time", "x", "y", "z", "yaw"), 33: _PIECE_COLUMNS}
_ALIASES = {"t": "time", "timestamp": "time", "heading": "yaw", "psi": "yaw"} | {
    f"{prefix}{axis}": axis for prefix in ("position_", "pos_", "p") for axis in "xyz"
}
_LENGTHS = {"m": 1.0, "cm": 1e-2, "mm": 1e-3}
_UNITS = {
    "time": {"s": 1.0, "sec": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9},
    "x": _LENGTHS,
    "y": _LENGTHS,
    "z": _LENGTHS,
    "yaw": {"rad": 1.0, "deg": math.pi / 180, "°": math.pi / 180},
}
_WITH_UNIT = re.compile(r"(.*?)(?:\s*[(\[](.+)[)\]]|[ _](m|cm|mm|s|sec|ms|us|ns|rad|deg))?", re.S)
_NOTABLE_JUMP = 0.01  # m


@dataclass(frozen=True)
class Waypoints:
    """Poses that have no times yet."""

    rows: Array  # (n, 4)


def read(path: str | os.PathLike[str]) -> Piecewise | Waypoints:
    """Read any trajectory file. Its header, or else its width, says which kind it is."""
    from gustline.files.tables import read_table

    table = read_table(path, max_bytes=MAX_BYTES)
    names = table.names or _HEADERLESS.get(table.width)
    if names is None:
        raise InputError(
            f"{path}: has {table.width} columns and no header, so what they hold is unclear. Add a "
            "first line such as `time,x,y,z` for samples, or `x,y,z,yaw` for waypoints."
        )
    return _pieces(table) if "x^0" in names else _points(table, names)


def write(path: str | os.PathLike[str], trajectory: Piecewise) -> None:
    rows = np.column_stack(
        [np.diff(trajectory.breaks), trajectory.coefficients.reshape(-1, 4 * TERMS)]
    )
    with atomic_path(path) as scratch:
        header = ",".join(_PIECE_COLUMNS)
        np.savetxt(scratch, rows + 0.0, fmt="%.17g", delimiter=",", header=header, comments="")


@contextmanager
def blamed_on(source: object) -> Iterator[None]:
    """Start the message of any `InputError` with where the input came from."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {str(error).rstrip('.')}.") from None


def _pieces(table: "Table") -> Piecewise:
    has_yaw = not table.names or any(name.startswith("yaw") for name in table.names)
    wanted = _PIECE_COLUMNS if has_yaw else _PIECE_COLUMNS[:-TERMS]
    require("x^8" not in table.names, f"{table.path}: has `x^8`. Give degree 7 at most.")
    _require_rows(table, MAX_PIECES, "pieces")
    rows = table.matrix(wanted if table.names else None)
    rows = np.pad(rows, [(0, 0), (0, len(_PIECE_COLUMNS) - len(wanted))])
    if (rows[:, 0] < 0).any() or not rows[:, 0].any():
        raise InputError(f"{table.place(int(rows[:, 0].argmin()))}: give a `duration` above 0.")
    kept = np.flatnonzero(rows[:, 0])
    durations, coefficients = rows[kept, 0], rows[kept, 1:].reshape(-1, 4, TERMS)
    with np.errstate(all="ignore"):
        ends = np.polynomial.polynomial.polyval(durations, coefficients.T, tensor=False).T
    bounded = (np.abs(ends) <= 1e8).all(axis=1)
    if not bounded.all():
        place = table.place(int(kept[bounded.argmin()]))
        raise InputError(f"{place}: this piece ends past 1e8 m. Check its `duration`, in seconds.")
    jumps = coefficients[1:, :, 0] - ends[:-1]
    coefficients[1:, YAW, 0] -= math.tau * np.cumsum(np.round(jumps[:, YAW] / math.tau))
    gaps = np.linalg.norm(jumps[:, :YAW], axis=1)
    if gaps.max(initial=0) > _NOTABLE_JUMP:
        place = table.place(int(kept[gaps.argmax() + 1]))
        _log.warning("%s: this piece starts %.3g m from where the last ended.", place, gaps.max())
    with blamed_on(table.path):
        return Piecewise(np.append(0, np.cumsum(durations)), coefficients)


def _points(table: "Table", names: tuple[str, ...]) -> Piecewise | Waypoints:
    found = _columns(table, names)
    indices, factors = zip(*found.values(), strict=True)
    _require_rows(table, samples.MAX_SAMPLES, "rows")
    values = dict(zip(found, (table.matrix(indices) * factors).T, strict=True))
    positions = np.column_stack([values[axis] for axis in "xyz"])
    yaw = values.get("yaw", np.zeros(len(positions)))
    leaps = np.abs(np.diff(yaw, prepend=0)) > 4 * math.pi
    if leaps.any():
        raise InputError(
            f"{table.place(int(leaps.argmax()))}: `yaw` is {yaw[leaps.argmax()]:g}, which looks "
            "like degrees. Give radians, or name the column `yaw_deg`."
        )
    with blamed_on(table.path):
        rows = poses(positions, yaw, "x, y, z")
    if "time" not in values:
        return Waypoints(rows)
    times = values["time"]
    if (row := samples.first_disorder(times, rows)) is not None:
        raise InputError(
            f"{table.place(row)}: `time` is {times[row]:.15g}, not later than the "
            f"{times[row - 1]:.15g} before it. Sort the rows, and give each its own time."
        )
    with blamed_on(table.path):
        return samples.from_samples(times, rows)


def _columns(table: "Table", names: tuple[str, ...]) -> dict[str, tuple[int, float]]:
    """For each quantity that the table holds, its column and the factor to SI units."""
    found, others = {}, []
    for index, name in enumerate(names):
        parts = _WITH_UNIT.fullmatch(name)
        assert parts is not None
        quantity, unit = _ALIASES.get(parts[1], parts[1]), parts[2] or parts[3]
        if quantity not in _UNITS:
            others.append(name)
            continue
        units = _UNITS[quantity]
        require(quantity not in found, f"{table.path}: has two `{quantity}` columns. Remove one.")
        require(
            unit is None or unit in units,
            f"{table.path}: column `{name}` has an unknown unit. Use {', '.join(units)}.",
        )
        found[quantity] = (index, units.get(unit, 1.0))
    for quantity in (quantity for quantity in _UNITS if quantity not in found):
        close = difflib.get_close_matches(quantity, others, n=1, cutoff=0.65)
        if quantity in "xyz" or close:
            cure = f"Rename or remove `{close[0]}`" if close else "Name them `[time,]x,y,z[,yaw]`"
            raise InputError(f"{table.path}: has no column `{quantity}` in its header. {cure}.")
    if others and "time" not in found:
        _log.warning(
            "%s: has no `time` column, so it is read as waypoints, ignoring `%s`.",
            table.path,
            "`, `".join(others),
        )
    return found


def _require_rows(table: "Table", most: int, kind: str) -> None:
    count = len(table)
    require(count, f"{table.path}: has no rows of numbers. Add them below the header.")
    require(count <= most, f"{table.path}: has over {most:,} {kind}. Shorten it.")
