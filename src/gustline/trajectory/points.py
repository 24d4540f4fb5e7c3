"""A table of waypoints or samples, as poses in our units and axes."""

import logging
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from gustline.files import InputError
from gustline.files.documents import require
from gustline.trajectory import samples
from gustline.trajectory.columns import QUATERNION, find_columns
from gustline.vehicle import Array

if TYPE_CHECKING:
    from gustline.files.tables import Table

_log = logging.getLogger(__name__)

_UNDERGROUND = 0.25  # m, below which a path is not merely on an uneven floor


@dataclass(frozen=True)
class Points:
    positions: Array  # (n, 3) m, z up
    yaw: Array  # (n,) rad
    times: Array | None  # (n,), as the file gives them
    seconds: float  # in one unit of `times`


def read_points(table: "Table", names: tuple[str, ...], axes: str | None) -> Points:
    """`axes` is "ned" or "enu" where the user has said which the file is in."""
    found = find_columns(names, table.path)
    matrix = table.matrix([column.index for column in found.values()])
    require(
        len(matrix) <= samples.MAX_SAMPLES,
        f"{table.path}: has over {samples.MAX_SAMPLES:,} rows. Shorten it.",
    )
    values = dict(zip(found, matrix.T, strict=True))
    times, seconds = values.pop("time", None), 1.0
    if times is not None:
        seconds = found["time"].factor or _epoch_unit(times[0])
    values = {name: column * (found[name].factor or 1) for name, column in values.items()}

    if {*"xyz"} <= values.keys():
        x, y, z = (values[axis] for axis in "xyz")
        if axes is None:
            _require_above_ground(table, z)
        positions = np.column_stack([y, x, -z] if axes == "ned" else [x, y, z])
    else:
        axes = "ned" if "down" in values else axes
        height = -values["down"] if "down" in values else values["up"]
        positions = np.column_stack([values["east"], values["north"], height])

    yaw = values.get("yaw")
    if yaw is None:
        yaw = _quaternion_yaw(table, values)
    elif found["yaw"].factor is None and not _follows(
        yaw * (-1 if axes == "ned" else 1), positions
    ):
        _require_one_turn(table, yaw)
    if yaw is None:
        return Points(positions, np.zeros(len(positions)), times, seconds)
    return Points(positions, math.pi / 2 - yaw if axes == "ned" else yaw, times, seconds)


def _epoch_unit(stamp: float) -> float:
    """The unit [s] in which `stamp` is a Unix time of the years 2001 to 2049; or else 1."""
    return next((unit for unit in (1e-3, 1e-6, 1e-9) if 1e9 < stamp * unit < 2.5e9), 1.0)


def _quaternion_yaw(table: "Table", values: dict[str, Array]) -> Array | None:
    if not {*QUATERNION} <= values.keys():
        return None
    w, x, y, z = (values[part] for part in QUATERNION)
    squares = w * w + x * x + y * y + z * z
    is_unit = np.abs(squares - 1) < 0.05
    require(
        table.names or is_unit.all(),
        f"{table.path}: has 8 columns and no header, but is not TUM's `t x y z qx qy qz qw`. Add "
        "a first line that names them, such as `time,x,y,z,...`.",
    )
    nose_x, nose_y = w * w + x * x - y * y - z * z, 2 * (x * y + w * z)
    upright = np.median(w * w - x * x - y * y + z * z) > 0.2
    if is_unit.all() and upright and np.hypot(nose_x, nose_y).min() > 0.1:
        return np.arctan2(nose_y, nose_x)
    _log.warning(
        "%s: its quaternions are not those of an upright body with a heading, so yaw is 0.",
        table.path,
    )
    return None


def _follows(yaw: Array, positions: Array) -> bool:
    """Whether yaw, taken as radians, turns step by step with a direction of travel that turns."""
    steps = np.diff(positions[:, 0] + 1j * positions[:, 1])
    length = np.abs(steps).sum()
    in_step = abs((steps * np.exp(-1j * yaw[1:])).sum()) > 0.9 * length
    turns = abs(steps.sum()) < 0.7 * length  # Any steady yaw is in step with a straight line.
    return len(steps) > 8 and bool(in_step and turns and np.abs(np.diff(yaw)).max() < math.pi)


def _require_one_turn(table: "Table", yaw: Array) -> None:
    """Past one turn in radians, nothing in the numbers alone tells the unit."""
    beyond = np.abs(yaw) > math.tau + 0.02
    if beyond.any():
        row, largest = int(beyond.argmax()), np.abs(yaw).max()
        raise InputError(
            f"{table.place(row)}: `yaw` has no unit, and reaches {largest:g}, which looks like "
            f"degrees, but may be {largest / math.tau:.1f} turns in radians. Name the column "
            f"`yaw_deg` or `yaw_rad`{'' if table.names else ', in a first line `time,x,y,z,...`'}."
        )


def _require_above_ground(table: "Table", z: Array) -> None:
    depth = -z.min()
    require(
        depth <= max(_UNDERGROUND, 4 * z.max()),
        f"{table.path}: lies below z = 0, by up to {depth:.3g} m, and may be north-east-down. Give "
        "`gustline plan` or `fly` --axes ned to convert it, or --axes enu if its z is up.",
    )
