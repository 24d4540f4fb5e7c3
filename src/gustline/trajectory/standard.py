"""The paths on which Gustline and the thesis are measured."""

import math

import numpy as np
from numpy.polynomial import Polynomial

from gustline.trajectory.path import Trajectory
from gustline.trajectory.piecewise import Piecewise, poses, require_above_zero, taylor
from gustline.trajectory.shapes import Lissajous, ramped, ring

STANDARD_DURATION = 25.0  # s

_RADIUS = 10.0  # m
_THESIS_WAYPOINTS = np.array(
    [(0, 0, 3), (5, 0, 6), (5, 5, 9), (-5, 5, 12), (-5, -5, 9), (5, -5, 6), (0, 0, 3)], float
)
_THESIS_ARRIVALS = np.array([0, 0.1837, 0.2955, 0.4485, 0.6025, 0.7801, 1])  # of least jerk
_THESIS_SPEEDS = np.array([12.0, 9.0, 6.0, 3.0])  # m/s
_THESIS_DURATIONS = np.array([11.2, 12.4, 15.0, 25.1])  # s, its logs without their hover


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
    """The thesis' tour of seven waypoints, for as long as its log at `v_max` [m/s] lasts.

    Its generator, uav_trajectories, minimises jerk and optimises the legs' durations; so does this.
    Minimum snap of the same duration would peak 13% faster.
    """
    from scipy.interpolate import make_interp_spline

    require_above_zero(speed=v_max)
    duration = np.interp(1 / v_max, 1 / _THESIS_SPEEDS, _THESIS_DURATIONS)
    duration *= max(1.0, _THESIS_SPEEDS.min() / v_max)
    times = duration * _THESIS_ARRIVALS
    rest = [(order, np.zeros(4)) for order in (1, 2)]
    rows = poses(_THESIS_WAYPOINTS, 0.0, "waypoints")
    spline = make_interp_spline(times, rows, k=5, bc_type=(rest, rest))
    return Trajectory(times, taylor(spline, times[:-1]))


def _trajectory(path: Piecewise) -> Trajectory:
    return Trajectory(path.breaks, path.coefficients)
