"""A smooth path from time-stamped samples, as close to them as their noise deserves."""

from functools import reduce
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gustline.files.documents import require
from gustline.trajectory.piecewise import (
    Piecewise,
    constant,
    hermite,
    require_duration,
    subdivided,
    taylor,
)
from gustline.trajectory.waypoints import minimum_snap
from gustline.vehicle import Array

MAX_SAMPLES = 5_000_000

_DEGREE = 5  # the lowest whose snap is continuous
_WAYPOINT_INTERVAL = 0.99  # s; samples this far apart do not show how the path starts
_DENSE_INTERVAL = 0.21  # s; further apart, noise cannot be told from motion
_LONG_GAP = 1.0  # s
_TOLERANCE = 1e-7  # m or rad, for samples without noise
_FIRST_PIECE = 2.56  # s
_SHORTEST_PIECE = 0.02  # s
_SHORTEST_NOISY_PIECE = 0.1  # s
_NOISY = 1e-5  # m or rad
_DIFFERENCE_ORDER = 10
_NOISE_BLOCK = 64  # samples


def from_samples(times: Array, rows: Array) -> Piecewise:
    """The path along (n, 4) poses. Its time 0 is the first sample's."""
    require(
        times.shape == rows.shape[:1],
        f"`times` has shape {times.shape}; give one time for each of the {len(rows)} positions",
    )
    require(len(times) <= MAX_SAMPLES, f"there are over {MAX_SAMPLES:,} samples; thin them")
    require(np.isfinite(times).all(), f"`times[{np.isfinite(times).argmin()}]` is not finite")
    disorder = first_disorder(times, rows)
    require(disorder is None, f"`times[{disorder}]` is not later than the one before; sort by time")
    fresh = np.append(True, np.diff(times) > 0)
    times, rows = times[fresh] - times[0], rows[fresh]
    require_duration(times[-1])
    if len(times) == 1:
        return constant(rows[0], 1.0)
    if len(times) <= _DEGREE or np.median(np.diff(times)) >= _WAYPOINT_INTERVAL:
        return _sparse(times, rows)
    times, rows = _bridged(_unrounded(times), rows)
    splines = [fit(times, values - values[0], _noise(times, values)) for values in rows.T]
    breaks = reduce(np.union1d, (spline.t for spline in splines))
    coefficients = np.stack([taylor(spline, breaks[:-1]) for spline in splines], axis=1)
    coefficients[:, :, 0] += rows[0]
    return Piecewise(breaks, coefficients)


def first_disorder(times: Array, rows: Array) -> int | None:
    """The first sample that is not later than the one before, nor a plain repeat of it."""
    steps = np.diff(times)
    wrong = (steps < 0) | ((steps == 0) & np.diff(rows, axis=0).any(axis=1))
    return int(wrong.argmax()) + 1 if wrong.any() else None


def fit(times: Array, values: Array, noise: Array) -> Any:
    """A least-squares B-spline whose pieces are split until only `noise` is left on each.

    Knots are samples, so that every piece has data, however unevenly they come.
    """
    from scipy.interpolate import BSpline

    if not values.any():
        return BSpline(times[[0, -1]], [0.0], 0)
    last = len(times) - 1
    first_count = max(round(_FIRST_PIECE / np.median(np.diff(times))), 1)
    edges = np.append(np.arange(0, max(last - first_count // 2, 1), first_count), last)
    while True:
        # With knots at the two samples next to an end, there would be more unknowns than data.
        inner = edges[(edges > _DEGREE // 2) & (edges < last - _DEGREE // 2)]
        knots = times[np.concatenate([[0] * (_DEGREE + 1), inner, [last] * (_DEGREE + 1)])]
        spline, residuals = _least_squares(times, values, knots)
        counts = np.diff(edges)
        chi_squared = np.add.reduceat((residuals / noise) ** 2, edges[:-1])
        excess = chi_squared / (counts + 4 * np.sqrt(2 * counts) + 8)
        shortest = np.where(noise[edges[:-1]] > _NOISY, _SHORTEST_NOISY_PIECE, _SHORTEST_PIECE)
        room = np.minimum(counts, np.diff(times[edges]) / shortest + 1e-6)
        split = (excess > 1) & (room >= 2)
        if not split.any():
            return spline
        # Halving a piece divides its squared error by up to 4^(degree + 1).
        wanted = np.maximum(2, excess ** (1 / (2 * _DEGREE + 2)))
        parts = np.where(split, 2 ** np.floor(np.log2(np.minimum(wanted, room))), 1).astype(int)
        edges = np.unique(subdivided(edges, parts).round().astype(int))


def _sparse(times: Array, rows: Array) -> Piecewise:
    """Minimum snap, unless uneven times swing it wide; then pieces that each keep to their leg."""
    path = minimum_snap(times, rows)
    probes = path.evaluate(subdivided(times, 8)[:-1]).reshape(-1, 8, 4).swapaxes(0, 1)
    outside = probes - probes.clip(np.minimum(rows[1:], rows[:-1]), np.maximum(rows[1:], rows[:-1]))
    legs = np.diff(rows, axis=0)
    nearby = sliding_window_view(np.pad(np.linalg.norm(legs, axis=1), 1), 3).max(axis=1)
    if (np.linalg.norm(outside, axis=-1) <= nearby / 2 + 1e-3).all():
        return path
    slopes = legs / np.diff(times)[:, None]
    before, after = slopes[:-1], slopes[1:]
    slower = np.where(np.abs(before) < np.abs(after), before, after)
    derivatives = np.zeros((len(rows), 4, 4))
    derivatives[:, :, 0], derivatives[1:-1, :, 1] = rows, slower * (before * after > 0)
    return hermite(times, derivatives)


def _bridged(times: Array, rows: Array) -> tuple[Array, Array]:
    """The samples, with more in a straight line across each gap that a spline would swing over."""
    steps = np.diff(times)
    usual = max(float(np.median(steps)), _SHORTEST_PIECE)
    filled = subdivided(times, np.where(steps > max(_LONG_GAP, 3 * usual), steps // usual, 1))
    return filled, np.column_stack([np.interp(filled, times, values) for values in rows.T])


def _least_squares(times: Array, values: Array, knots: Array) -> tuple[Any, Array]:
    """The spline and its residuals. SciPy's `make_lsq_spline` takes minutes on long records."""
    from scipy.interpolate import BSpline
    from scipy.linalg import solveh_banded

    basis = BSpline.design_matrix(times, knots, _DEGREE)
    normal = basis.T @ basis
    bands = np.array([np.pad(normal.diagonal(k), (0, k)) for k in range(_DEGREE + 1)])
    # Crowded samples beside a gap can leave a coefficient all but free.
    bands[0] *= 1 + 1e-13
    weights, residuals = np.zeros(basis.shape[1]), values
    for _ in range(2):  # the second pass wins back the digits that normal equations lose
        weights += solveh_banded(bands, basis.T @ residuals, lower=True)
        residuals = values - basis @ weights
    return BSpline(knots, weights, _DEGREE), residuals


def _unrounded(times: Array) -> Array:
    """The even times that these were before rounding, as 0.033, 0.067, 0.1; or else these."""
    steps = np.arange(len(times))
    interval, start = np.polyfit(steps, times, 1)
    error = np.abs(start + interval * steps - times).max()
    return interval * steps if 1e-9 < error <= min(0.55 * _rounding(times), interval / 4) else times


def _noise(times: Array, values: Array) -> Array:
    """Each sample's standard deviation: its neighbourhood's scatter, or its rounding."""
    floor = np.full(len(times), _TOLERANCE)
    if np.median(np.diff(times)) > _DENSE_INTERVAL or not np.ptp(values):
        return floor
    return np.maximum(np.maximum(floor, _rounding(values) / 2), _scatter(times, values))


def _rounding(values: Array) -> float:
    """The last decimal place, if the values were rounded. Slow motion hides it from `_scatter`."""
    for decimals in range(1, 7):
        scaled = values * 10**decimals
        if np.abs(scaled - scaled.round()).max() < 1e-4:
            return 10.0**-decimals if decimals > 1 else 0.0
    return 0.0


def _scatter(times: Array, values: Array) -> Array | float:
    """Local white noise, from divided differences of an order that smooth motion does not reach."""
    width = min(_DIFFERENCE_ORDER + 1, len(times) // 2)
    if width <= _DEGREE:
        return 0.0
    # Neighbouring windows say nearly the same, so in a long record most are skipped.
    stride = 1 if len(times) < 20_000 else 4
    t, y = (sliding_window_view(series, width)[::stride].T for series in (times, values))
    t = (t - t[0]) / (t[-1] - t[0])
    weights = np.array([1 / np.delete(t - t[j], j, axis=0).prod(axis=0) for j in range(width)])
    differences = np.abs((weights * (y - y[0])).sum(axis=0)) / np.linalg.norm(weights, axis=0)
    block = min(_NOISE_BLOCK // stride, len(differences))
    local = np.median(sliding_window_view(differences, block)[::block], axis=1)
    around = sliding_window_view(np.pad(local, 1, mode="edge"), 3).max(axis=1)
    centres = (np.arange(len(local)) + 0.5) * block * stride
    median_to_std = 1.4826
    level = median_to_std * np.maximum(around, np.median(differences))
    return np.interp(np.arange(len(times)), centres, level)
