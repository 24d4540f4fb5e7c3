"""The paths on which Gustline and the thesis are measured."""

import math

import numpy as np
from numpy.polynomial import Polynomial

from gustline.trajectory.path import Trajectory
from gustline.trajectory.piecewise import Piecewise, poses, require_above_zero
from gustline.trajectory.shapes import Lissajous, ramped, ring
from gustline.trajectory.waypoints import minimum_snap

STANDARD_DURATION = 25.0  # s

_RADIUS = 10.0  # m
_THESIS_WAYPOINTS = np.array(
    [(0, 0, 3), (5, 0, 6), (5, 5, 9), (-5, 5, 12), (-5, -5, 9), (5, -5, 6), (0, 0, 3)], float
)


def standard_circle(speed: float = 12.0, *, duration: float = STANDARD_DURATION) -> Trajectory:
    """A circle of radius 10 m that reaches `speed` [m/s] after 10 s, and ends in motion."""
    require_above_zero(speed=speed, duration=duration)
    return _trajectory(ring(_RADIUS, 10.0).flown(speed / _RADIUS, ramped(duration, 10.0)))


def standard_knot(
    rate: float = 0.6, scale: float = 1.0, *, duration: float = STANDARD_DURATION
) -> Trajectory:
    """`scale` (8 sin a, 4 sin 2a, 10 + 4/3 sin 3a) m, where a' reaches `rate` [rad/s] after 5 s."""
    require_above_zero(rate=rate, scale=scale, duration=duration)
    knot = Lissajous((8 * scale, 4 * scale, 4 / 3 * scale), (1, 2, 3), 10 * scale)
    return _trajectory(knot.flown(rate, ramped(duration, 5.0)))


def thesis_circle(v_max: float = 6.0) -> Trajectory:
    """One lap of radius 10 m, its speed rising linearly to `v_max` [m/s] and falling back."""
    require_above_zero(speed=v_max)
    half = 2 * math.pi * _RADIUS / v_max
    legs = [(half, Polynomial([0, 1])), (half, Polynomial([1, -1]))]
    return _trajectory(ring(_RADIUS, 3.0).flown(v_max / _RADIUS, legs))


def thesis_random(v_max: float = 6.0) -> Trajectory:
    """Minimum snap through the thesis' seven waypoints."""
    require_above_zero(speed=v_max)
    lengths = np.linalg.norm(np.diff(_THESIS_WAYPOINTS, axis=0), axis=1)
    durations = np.where(lengths < v_max, 2 * np.sqrt(lengths / v_max), 1 + lengths / v_max)
    times = np.append(0, np.cumsum(durations))
    return _trajectory(minimum_snap(times, poses(_THESIS_WAYPOINTS, 0.0, "waypoints")))


def _trajectory(path: Piecewise) -> Trajectory:
    return Trajectory(path.breaks, path.coefficients)
