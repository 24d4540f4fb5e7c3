"""The one way to name a trajectory in a command or a study: a file, or `shape:option=value,...`."""

import difflib
import inspect
import math
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from gustline.files import InputError
from gustline.files.documents import require
from gustline.trajectory import feasibility, formats, route, standard, waypoints
from gustline.trajectory.excitation import excitation
from gustline.trajectory.heading import Yaw
from gustline.trajectory.path import Trajectory
from gustline.trajectory.piecewise import YAW, peak, require_above_zero
from gustline.vehicle import Array, Vehicle

_KNOT_SPEED_PER_RATE = 12.0  # m, the knot's peak speed at a rate of 1 rad/s


def resolve(
    text: str | os.PathLike[str],
    *,
    vehicle: Vehicle | None = None,
    speed: float | None = None,
    acceleration: float | None = None,
    yaw: float | str | None = None,
    axes: str | None = None,
    corridor: float | None = None,
) -> Trajectory:
    """Make the trajectory that `text` names. The other arguments override its own.

    Waypoints are timed to the limits `speed` [m/s] and `acceleration` [m/s²], and to what
    `vehicle` can do where `acceleration` is not given. A file that has its own timing is replayed
    so as to just reach the limits given. `yaw` is an angle [rad] or "path". `axes` is as for
    `Trajectory.load`. `corridor` [m] is as for `Trajectory.through`, and only for waypoints.
    """
    text = os.fspath(text)
    name, _, listed = text.partition(":")
    name = name.strip().lower().replace("_", "-")
    with formats.blamed_on(text):
        require_above_zero(speed=speed, acceleration=acceleration)
    is_shape = name in _SHAPES and not os.path.isfile(text)  # noqa: PTH113, for over-long names
    source = None if is_shape else formats.read(_existing(text, name), axes)
    with formats.blamed_on(text):
        rule = None if yaw is None else _yaw(yaw)
        require(
            corridor in (None, math.inf) or isinstance(source, formats.Waypoints),
            "only a file of waypoints has a corridor; leave out --corridor",
        )
        if source is None:
            require(axes is None, "only a file has other axes; leave out --axes")
            given = {"speed": speed, "acceleration": acceleration, "yaw": rule}
            overrides = {key: value for key, value in given.items() if value is not None}
            return _shape(_SHAPES[name], _options(listed, _SHAPES[name]) | overrides, vehicle)
        if isinstance(source, formats.Waypoints):
            headings = source.rows[:, YAW] if rule is None else rule
            return _timed(source.rows[:, :YAW], headings, vehicle, speed, acceleration, corridor)
        if isinstance(source, route.Route):
            if vehicle is not None and acceleration is None:
                reserve = feasibility.level_acceleration(vehicle) / 2
                acceleration = min(route.DEFAULT_ACCELERATION, reserve)
            source, speed, acceleration = source.timed(speed, acceleration), None, None
        path = _retimed(Trajectory(source.breaks, source.coefficients), speed, acceleration)
        return path if rule is None else path.with_yaw(rule)


def resolve_fastest(
    text: str, vehicle: Vehicle, *, yaw: float | str | None, axes: str | None, **limits: Any
) -> Trajectory:
    """`Trajectory.fastest` through a file's waypoints. A yaw that is 0 throughout is left free."""
    source = formats.read(text, axes) if os.path.exists(text) else None  # noqa: PTH110
    if not isinstance(source, formats.Waypoints):
        raise InputError(f"{text}: is no file of waypoints. Give --fastest a table of x,y,z.")
    with formats.blamed_on(text):
        own = source.rows[:, YAW] if source.rows[:, YAW].any() else None
        headings = own if yaw is None else _yaw(yaw)
        return Trajectory.fastest(source.rows[:, :YAW], vehicle, yaw=headings, **limits)


def _existing(text: str, name: str) -> Path:
    if not os.path.exists(text):  # noqa: PTH110, for over-long names
        close = difflib.get_close_matches(name, SHAPES, n=1)
        cure = f"Did you mean `{close[0]}`?" if close else f"The shapes are {', '.join(SHAPES)}."
        raise InputError(f"{text}: no such file or shape. {cure}")
    return Path(text)


def _options(listed: str, make: Callable[..., Trajectory]) -> dict[str, Any]:
    known = list(dict.fromkeys([*inspect.signature(make).parameters, "yaw"]))
    known = [key for key in known if key != "vehicle"]
    options: dict[str, Any] = {}
    for entry in filter(str.strip, listed.split(",")):
        key, _, value = (part.strip().lower() for part in entry.partition("="))
        require(key in known, f"unknown option `{key}`; choose from {', '.join(known)}")
        require(key not in options, f"`{key}` is given twice; remove one")
        kind, parse = ("a whole number", int) if key in ("seed", "count") else ("a number", float)
        if key == "yaw":
            options[key] = _yaw(value)
            continue
        try:
            options[key] = parse(value)
        except ValueError:
            raise InputError(f"`{key}` is {value!r}; give {kind}, as in `{key}=2`") from None
    return options


def _yaw(value: float | str) -> Yaw:
    if str(value).strip().lower() == "path":
        return "path"
    try:
        return float(value)
    except ValueError:
        raise InputError(f"`yaw` is {value!r}; give an angle in radians, or `path`") from None


def _shape(
    make: Callable[..., Trajectory], options: dict[str, Any], vehicle: Vehicle | None
) -> Trajectory:
    taken = inspect.signature(make).parameters
    yaw = None if "yaw" in taken else options.pop("yaw", None)
    for key in options:
        require(key in taken, f"this shape takes no {key}; leave it out")
    path = make(**options, **({"vehicle": vehicle} if "vehicle" in taken else {}))
    return path if yaw is None else path.with_yaw(yaw)


def _timed(
    positions: Array,
    yaw: Array | Yaw,
    vehicle: Vehicle | None,
    speed: float | None,
    acceleration: float | None,
    corridor: float | None,
) -> Trajectory:
    through = partial(Trajectory.through, positions, speed=speed, yaw=yaw, corridor=corridor)
    if vehicle is None or acceleration is not None:
        return through(acceleration=acceleration)
    # Whoever names a speed wants it reached, so gets more of the vehicle's reserve.
    share = 0.5 if speed is None else 0.8
    acceleration = share * feasibility.level_acceleration(vehicle)
    if speed is None:
        acceleration = min(acceleration, waypoints.DEFAULT_ACCELERATION)
    return feasibility.eased(through(acceleration=acceleration), vehicle, share)


def _retimed(path: Trajectory, speed: float | None, acceleration: float | None) -> Trajectory:
    factors = [
        (peak(path, order) / limit) ** (1 / order)
        for order, limit in ((1, speed), (2, acceleration))
        if limit is not None
    ]
    return path.slowed(max(factors)) if max(factors, default=0) > 1e-6 else path


def _hover(x: float = 0, y: float = 0, z: float = 2, duration: float = 10) -> Trajectory:
    return Trajectory.hover((x, y, z), duration=duration)


def _random(
    vehicle: Vehicle | None,
    seed: int = 0,
    count: int = 8,
    size: float = 10,
    height: float = 2,
    speed: float | None = None,
    acceleration: float | None = None,
    yaw: Yaw = 0.0,
) -> Trajectory:
    tour = waypoints.scattered(seed, count, size, height)
    return _timed(tour, yaw, vehicle, speed, acceleration, math.inf)


def _knot(
    rate: float = 0.6,
    scale: float = 1,
    speed: float | None = None,
    duration: float = standard.STANDARD_DURATION,
) -> Trajectory:
    require_above_zero(scale=scale, speed=speed)
    rate = rate if speed is None else speed / (_KNOT_SPEED_PER_RATE * scale)
    return standard.standard_knot(rate, scale, duration=duration)


def _identification(
    vehicle: Vehicle | None, duration: float = 40, radius: float = 1, height: float = 2
) -> Trajectory:
    if vehicle is None:
        raise InputError("this shape is scaled to a vehicle; give --vehicle")
    return excitation(vehicle, duration=duration, radius=radius, height=height)


_SHAPES: dict[str, Callable[..., Trajectory]] = {
    "hover": _hover,
    "circle": Trajectory.circle,
    "lemniscate": Trajectory.lemniscate,
    "loop": Trajectory.loop,
    "random": _random,
    "knot": _knot,
    "standard-circle": standard.standard_circle,
    "thesis-circle": lambda speed=6.0: standard.thesis_circle(speed),
    "thesis-random": lambda speed=6.0: standard.thesis_random(speed),
    "identification": _identification,
}
SHAPES = tuple(_SHAPES)
