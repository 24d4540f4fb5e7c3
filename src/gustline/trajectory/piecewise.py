"""Piecewise polynomials of x, y, z and yaw."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from gustline.files.documents import require
from gustline.vehicle import Array

TERMS = 8
YAW = 3
MAX_DURATION = 86_400.0  # s
MAX_PIECES = 2_000_000

_POWERS = np.arange(TERMS)
# Row d holds what d differentiations multiply each power's coefficient by.
_FALLING = np.array([[math.perm(power, d) for power in range(TERMS)] for d in range(TERMS)], float)


@dataclass(frozen=True, eq=False, repr=False)
class Piecewise:
    """x, y, z [m] and unwrapped yaw [rad] over time, each of degree 7 at most on every piece."""

    breaks: Array
    """(m + 1,): the times at which pieces start and end, from 0 [s]."""
    coefficients: Array
    """(m, 4, 8): lowest power first, in seconds since the piece's start."""

    def __post_init__(self) -> None:
        for name in ("breaks", "coefficients"):
            values = np.array(getattr(self, name), dtype=float, order="C")
            require(np.isfinite(values).all(), f"the path's `{name}` must be finite numbers")
            values.flags.writeable = False
            object.__setattr__(self, name, values)
        pieces = self.breaks.size - 1
        require(
            pieces > 0 and self.breaks.ndim == 1 and self.coefficients.shape == (pieces, 4, TERMS),
            f"give m + 1 `breaks` and `coefficients` of shape (m, 4, {TERMS})",
        )
        require(
            self.breaks[0] == 0 and (self.breaks[1:] > self.breaks[:-1]).all(),
            "`breaks` must start at 0 and rise",
        )
        require_duration(self.duration)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.duration:g} s in {len(self.coefficients)} pieces>"

    @property
    def duration(self) -> float:
        """[s]"""
        return float(self.breaks[-1])

    def evaluate(self, t: ArrayLike, derivative: int = 0) -> Array:
        """(..., 4): x, y, z [m] and yaw [rad] at times `t` [s], or that `derivative` of them.

        Outside its time, it rests at an end.
        """
        require(derivative >= 0, f"`derivative` is {derivative}; give 0 or more")
        t = np.asarray(t, dtype=float)
        within = np.minimum(np.maximum(t, 0.0), self.breaks[-1])
        piece = self.breaks[1:-1].searchsorted(within, side="right")
        elapsed = (within - self.breaks[piece])[..., None]
        values = np.zeros((*t.shape, 4))
        for power in range(TERMS - 1, derivative - 1, -1):
            values *= elapsed
            values += self.coefficients[piece, :, power] * _FALLING[derivative, power]
        return values * (np.abs(within - t) < 1e-9)[..., None] if derivative else values

    def shifted(self, offset: ArrayLike) -> Self:
        """The same path, moved by `offset` [m]."""
        coefficients = self.coefficients.copy()
        shift = point(offset, "offset")
        require(np.abs(shift).max() <= 1e8, "`offset` is past 1e8; give it in metres")
        coefficients[:, :YAW, 0] += shift
        return type(self)(self.breaks, coefficients)

    def slowed(self, factor: float) -> Self:
        """The same path, taking `factor` times as long."""
        require_above_zero(factor=factor)
        require_duration(self.duration * factor)
        return type(self)(self.breaks * factor, self.coefficients / float(factor) ** _POWERS)


def require_above_zero(**values: float | None) -> None:
    """Require that each value which is set is a number of a size that a path can have."""
    for name, value in values.items():
        require(
            value is None or 1e-6 <= value <= 1e6,
            f"`{name}` is {value}; give a value above 0, between 1e-6 and 1e6",
        )


def require_duration(duration: float) -> None:
    require(
        duration <= MAX_DURATION,
        f"the path lasts {duration:.6g} s, past the limit of {MAX_DURATION:.0f} s; "
        "check that its units are seconds and metres",
    )


def point(value: ArrayLike, name: str) -> Array:
    """`value` as three finite numbers."""
    vector = np.asarray(value, dtype=float)
    require(
        vector.shape == (3,) and np.isfinite(vector).all(),
        f"`{name}` is {vector.tolist()}; give three finite numbers: x, y, z",
    )
    return vector


def poses(positions: ArrayLike, yaw: ArrayLike, name: str) -> Array:
    """(n, 4) from n positions and one or n yaw angles, each reached by the shorter turn."""
    positions, yaw = np.asarray(positions, dtype=float), np.asarray(yaw, dtype=float)
    require(
        positions.ndim == 2 and positions.shape[1] == 3 and len(positions) > 0,
        f"`{name}` has shape {positions.shape}; give rows of x, y, z",
    )
    require(
        yaw.shape in ((), positions.shape[:1]),
        f"`yaw` has shape {yaw.shape}; give one angle, or one for each of the `{name}`",
    )
    rows = np.empty((len(positions), 4))
    rows[:, :YAW], rows[:, YAW] = positions, yaw
    usable = (np.abs(rows) <= 1e8).all(axis=1)
    require(usable.all(), f"row {usable.argmin()} of `{name}` or `yaw` is not finite, or past 1e8")
    if yaw.ndim:
        rows[:, YAW] = np.unwrap(rows[:, YAW])
    return rows


def constant(pose: ArrayLike, duration: float) -> Piecewise:
    coefficients = np.zeros((1, 4, TERMS))
    coefficients[0, :, 0] = pose
    return Piecewise(np.array([0.0, duration]), coefficients)


def hermite(times: Array, derivatives: Array) -> Piecewise:
    """The pieces that match (n, 4, 4) values, velocities, accelerations and jerks at `times`."""
    scale = np.diff(times)[:, None, None] ** _POWERS
    low = derivatives[:-1] / _FALLING.diagonal()[:4]
    missing = derivatives[1:] * scale[..., :4] - (low * scale[..., :4]) @ _FALLING[:4, :4].T
    high = missing @ np.linalg.inv(_FALLING[:4, 4:]).T / scale[..., 4:]
    return Piecewise(times - times[0], np.concatenate([low, high], axis=-1))


def taylor(spline: Any, starts: Array) -> Array:
    """A SciPy B-spline's coefficients on pieces that begin at `starts`, powers last."""
    terms = []
    for power in range(TERMS):
        terms.append(spline(starts, nu=min(power, spline.k)) * (power <= spline.k))
    return np.stack(terms, axis=-1) / _FALLING.diagonal()


def recut(path: Piecewise, starts: Array) -> Array:
    """The path's coefficients on pieces that begin at `starts`."""
    terms = [path.evaluate(starts, power) for power in range(TERMS)]
    return np.stack(terms, axis=-1) / _FALLING.diagonal()


def joined(parts: Sequence[Piecewise]) -> Piecewise:
    """One path after another."""
    starts = np.cumsum([0.0, *(part.duration for part in parts)])
    ends = [start + part.breaks[1:] for start, part in zip(starts, parts, strict=False)]
    return Piecewise(
        np.concatenate([[0.0], *ends]), np.concatenate([part.coefficients for part in parts])
    )


def subdivided(breaks: Array, counts: ArrayLike) -> Array:
    """`breaks`, with each interval cut into its count of equal parts."""
    marks = np.append(0, np.cumsum(np.broadcast_to(counts, len(breaks) - 1)))
    return np.interp(np.arange(marks[-1] + 1), marks, breaks)


def probe_times(path: Piecewise) -> Array:
    """Times close enough to find the path's peaks: up to 64 a piece, and about a million in all."""
    count = max(1, min(64, 1_000_000 // len(path.coefficients)))
    return subdivided(path.breaks, count)


def peak(path: Piecewise, derivative: int) -> float:
    """The largest speed (1), acceleration (2) or higher derivative along the path."""
    values = path.evaluate(probe_times(path), derivative)[:, :YAW]
    return float(np.linalg.norm(values, axis=1).max())
