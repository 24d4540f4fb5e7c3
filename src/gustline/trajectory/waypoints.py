"""Paths through waypoints: minimum snap where that keeps to the legs, and how they are timed."""

import math
from typing import Any

import numpy as np

from gustline.files.documents import require
from gustline.trajectory import short
from gustline.trajectory.corridor import DEFAULT_RADIUS, Corridor, cruising
from gustline.trajectory.piecewise import (
    YAW,
    Piecewise,
    constant,
    joined,
    peak,
    probe_times,
    require_above_zero,
    taylor,
)
from gustline.trajectory.short import YAW_ACCELERATION, YAW_RATE
from gustline.vehicle import Array

MAX_WAYPOINTS = 10_000
DEFAULT_ACCELERATION = 4.0  # m/s²

_SAME_POSE = 1e-4  # m or rad
_HOVER_TIME = 5.0  # s, of a path that goes nowhere
_LONG_LEG = 2.0  # times speed² / acceleration; past that, minimum snap wastes a fifth of the time
_TIMING_ITERATIONS = 60
_SLOWINGS = 1.05 ** np.arange(20)


def minimum_snap(times: Array, rows: Array) -> Piecewise:
    """The path of least ∫ snap² through (n, 4) poses at `times`, from rest to rest.

    Between two equal poses it waits at rest.
    """
    waits = np.flatnonzero(_repeats(rows))
    parts = []
    for first, last in zip([0, *(waits + 1)], [*waits, len(rows) - 1], strict=True):
        if last > first:
            breaks = times[first : last + 1] - times[first]
            coefficients = taylor(_spline(breaks, rows[first : last + 1]), breaks[:-1])
            coefficients[:, :, 0] = rows[first:last]
            parts.append(Piecewise(breaks, coefficients))
        if last + 1 < len(rows):
            parts.append(constant(rows[last], times[last + 1] - times[last]))
    return joined(parts)


def through(
    rows: Array,
    speed: float | None,
    acceleration: float | None,
    start: Array | None = None,
    radius: float | None = None,
) -> Piecewise:
    """A path through (n, 4) poses, timed so that it just reaches the tighter limit.

    `start` is the first velocity. Without it, the path starts at rest, and keeps within `radius`
    of its legs. With it, or with an infinite radius, the path is the one of minimum snap.
    """
    require_above_zero(speed=speed, acceleration=acceleration)
    require(
        len(rows) <= MAX_WAYPOINTS,
        f"{len(rows):,} waypoints are past the limit of {MAX_WAYPOINTS:,}; thin them, or give "
        "them times",
    )
    require(
        start is None or radius in (None, math.inf),
        "a path that starts in motion cannot keep to a `corridor`; leave out one of the two",
    )
    rows = distinct(rows)
    if len(rows) == 1 and start is None:
        return constant(rows[0], _HOVER_TIME)
    acceleration = acceleration or DEFAULT_ACCELERATION
    if speed is None:
        extent = math.dist(rows[:, :YAW].min(axis=0), rows[:, :YAW].max(axis=0))
        speed = min(10.0, math.sqrt(acceleration * max(extent, 0.01)))
    if start is None:
        return _within(rows, DEFAULT_RADIUS if radius is None else radius, speed, acceleration)
    if len(rows) <= 3:
        rows = rows if len(rows) > 1 else rows[[0, 0]]
        return short.from_motion(rows, start, None, speed, acceleration)
    return _joining(rows, start, speed, acceleration)


def distinct(rows: Array) -> Array:
    """The poses, without those that repeat the one before."""
    repeats = _repeats(rows)
    return rows[np.append(True, ~repeats)] if repeats.any() else rows


def _within(rows: Array, radius: float, speed: float, acceleration: float) -> Piecewise:
    """Minimum snap is the smoother and far quicker to find, so it stays wherever it serves."""
    corridor = Corridor.about(rows, radius)
    smoothest = (short.from_rest if len(rows) <= 3 else _from_rest)(rows, speed, acceleration)
    if math.isinf(radius):
        return smoothest
    holds = corridor.holds(smoothest, rows)
    longest = np.linalg.norm(np.diff(rows[:, :YAW], axis=0), axis=1).max()
    if holds and longest <= _LONG_LEG * speed**2 / acceleration:
        return smoothest
    path = _at_limits(cruising(rows, corridor, speed, acceleration), speed, acceleration)
    return smoothest if holds and smoothest.duration < path.duration else path


def _joining(rows: Array, start: Array, speed: float, acceleration: float) -> Piecewise:
    """Two legs take up the motion and join the path from rest, which is slowed until they can."""
    whole = _from_rest(rows, speed, acceleration)
    later = Piecewise(whole.breaks[2:] - whole.breaks[2], whole.coefficients[2:])
    fastest = max(speed, math.hypot(*start))
    for factor in _SLOWINGS:
        rest = later.slowed(factor)
        end = np.array([rest.evaluate(0.0, order) for order in (1, 2, 3)])
        first = short.from_motion(rows[:3], start, end, speed, acceleration)
        if max(peak(first, 1) / fastest, peak(first, 2) / acceleration) < 1.01:
            break
    return joined([first, rest])


def _from_rest(rows: Array, speed: float, acceleration: float) -> Piecewise:
    # A radian of yaw counts as the distance that is as hard to accelerate through.
    scaled = (rows - rows[0]) * [1, 1, 1, acceleration / YAW_ACCELERATION]
    durations = _smoothest_durations(scaled)
    path = minimum_snap(np.append(0, np.cumsum(durations / durations.mean())), rows)
    return _at_limits(path, speed, acceleration)


def _at_limits(path: Piecewise, speed: float, acceleration: float) -> Piecewise:
    t = probe_times(path)
    turn_rate, turn_acceleration = (np.abs(path.evaluate(t, d)[:, YAW]).max() for d in (1, 2))
    return path.slowed(
        max(
            peak(path, 1) / speed,
            math.sqrt(peak(path, 2) / acceleration),
            turn_rate / YAW_RATE,
            math.sqrt(turn_acceleration / YAW_ACCELERATION),
        )
    )


def scattered(seed: int, count: int, size: float, height: float) -> Array:
    """A closed tour of `count` random positions, each a quarter of `size` or more from the last."""
    require_above_zero(size=size)
    require(seed >= 0, f"`seed` is {seed}; give a whole number of 0 or more")
    require(1 <= count <= MAX_WAYPOINTS - 2, f"`count` is {count}; give 1 to {MAX_WAYPOINTS - 2}")
    generator = np.random.default_rng(seed)
    tour = [np.zeros(3)]
    while len(tour) <= count:
        candidate = generator.uniform([-0.5, -0.5, 0.0], [0.5, 0.5, 0.5])
        if min(np.linalg.norm(candidate - tour[-1]), np.linalg.norm(candidate)) >= 0.25:
            tour.append(candidate)
    return size * np.array([*tour, tour[0]]) + [0, 0, height]


def _repeats(rows: Array) -> Any:
    return np.abs(rows[1:] - rows[:-1]).max(axis=1) < _SAME_POSE


def _spline(times: Array, rows: Array) -> Any:
    """The minimiser is the interpolating spline of degree 7: one banded solve in B-splines."""
    from scipy.interpolate import make_interp_spline

    rest = [(order, np.zeros(4)) for order in (1, 2, 3)]
    return make_interp_spline(times, rows - rows[0], k=7, bc_type=(rest, rest))


def _smoothest_durations(rows: Array) -> Array:
    """The legs' shares of the time that leave the least snap.

    Minimises the scale-free log ∫ snap² + 7 log Σ T. The derivative of that integral by a leg's
    duration is the leg's Hamiltonian, −p₄² + 2 p₅ p₃ − 2 p₆ p₂ + 2 p₇ p₁, where pₖ is the k-th
    derivative anywhere on it.
    """
    from scipy.optimize import minimize

    def cost(log_durations: Array) -> tuple[float, Array]:
        durations = np.exp(log_durations)
        times = np.append(0, np.cumsum(durations))
        spline = _spline(times, rows)
        p = [spline(times[:-1] + durations / 2, nu=order) for order in range(8)]
        slopes = (2 * (p[5] * p[3] - p[6] * p[2] + p[7] * p[1]) - p[4] ** 2).sum(axis=1)
        # The integral is homogeneous of degree −7 in the durations.
        snap = max(-(slopes @ durations) / 7, 1e-300)
        return math.log(snap * times[-1] ** 7), durations * (slopes / snap + 7 / times[-1])

    start = np.log(_first_durations(rows))
    start -= start.mean()
    bounds = np.column_stack([start - 4, start + 4])
    options = {"maxiter": _TIMING_ITERATIONS}
    found = minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return np.exp(found.x)


def _first_durations(rows: Array) -> Array:
    """Each leg's time for a point of unit acceleration, which slows for corners."""
    legs = np.diff(rows, axis=0)
    lengths = np.linalg.norm(legs, axis=1)
    turns = np.linalg.norm(np.diff(legs / lengths[:, None], axis=0), axis=1)
    radii = (lengths[1:] + lengths[:-1]) / 2 * (1 - turns / 2.001) / (turns + 1e-9)
    squared = np.concatenate([[0], radii, [0]])
    reach = 2 * np.append(0, np.cumsum(lengths))
    squared = reach + np.minimum.accumulate(squared - reach)
    squared = np.minimum.accumulate((squared + reach)[::-1])[::-1] - reach
    speeds = np.sqrt(np.maximum(squared, 0))
    top = np.sqrt(lengths + (speeds[1:] ** 2 + speeds[:-1] ** 2) / 2)
    return 4 * lengths / (speeds[1:] + speeds[:-1] + 2 * top)
