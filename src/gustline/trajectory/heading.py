"""Yaw that is fixed, or follows the direction of travel."""

import math
from typing import Literal

import numpy as np

from gustline.files.documents import require
from gustline.trajectory.piecewise import YAW, Piecewise, recut, taylor
from gustline.trajectory.samples import fit
from gustline.vehicle import Array

Yaw = float | Literal["path"]

_INTERVAL = 0.05  # s
_SMOOTHING = 0.3  # s, a Gaussian's standard deviation; a reversal then turns at 4 rad/s
_SLOW = 0.02  # of the top speed; below it, the direction of travel means little
_TOLERANCE = 1e-4  # rad


def with_yaw(path: Piecewise, yaw: Yaw) -> Piecewise:
    """The same positions, facing one way [rad] or, for "path", the way that they move."""
    if yaw == "path":
        return _along_path(path)
    require(
        not isinstance(yaw, str) and abs(yaw) <= 1e8,
        f"`yaw` is {yaw!r}; give an angle in radians, or 'path'",
    )
    coefficients = path.coefficients.copy()
    coefficients[:, YAW] = 0
    coefficients[:, YAW, 0] = yaw
    return Piecewise(path.breaks, coefficients)


def _along_path(path: Piecewise) -> Piecewise:
    t = np.linspace(0, path.duration, 8 + math.ceil(path.duration / _INTERVAL))
    velocity = path.evaluate(t, 1)[:, :YAW]
    level_speed = np.hypot(velocity[:, 0], velocity[:, 1])
    moving = level_speed > max(_SLOW * np.linalg.norm(velocity, axis=1).max(), 1e-3)
    if not moving.any():
        return with_yaw(path, 0.0)
    headings = np.unwrap(np.arctan2(velocity[moving, 1], velocity[moving, 0]))
    smooth = _smoothed(np.interp(t, t[moving], headings), _SMOOTHING / t[1])
    spline = fit(t, smooth, np.full(len(t), _TOLERANCE))
    breaks = np.union1d(path.breaks, spline.t)
    coefficients = recut(path, breaks[:-1])
    coefficients[:, YAW] = taylor(spline, breaks[:-1])
    distinct = np.append(np.diff(breaks) > 1e-9, True)
    distinct[0] = True
    return Piecewise(breaks[distinct], coefficients[distinct[:-1]])


def _smoothed(values: Array, width: float) -> Array:
    """A Gaussian blur of `width` samples, which keeps the values and slopes at both ends."""
    reach = min(math.ceil(5 * width), 10 * len(values))
    kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) / width) ** 2)
    padded = np.pad(values, reach, mode="reflect", reflect_type="odd")
    return np.convolve(padded, kernel / kernel.sum(), mode="valid")
