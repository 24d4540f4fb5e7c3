"""Quintic B-splines from rest to rest, whose pieces' durations are variables too."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gustline.trajectory.piecewise import TERMS, Piecewise
from gustline.vehicle import Array

ORDER = 6  # control points that shape a piece, and derivatives that it has, from the 0th
SPAN = 9  # durations that shape a piece: its own, and four either side
RESTING = 5  # equal control points at each end, which leave no derivative up to snap
MIDDLE = 2  # control point k + MIDDLE has the most say in where piece k starts

HULL = ORDER  # the row of a sample, after its derivatives, that holds a Bézier point
ROW_ORDERS = np.append(np.arange(ORDER), 0)

_POWERS = np.arange(ORDER)
_FALLING = np.array([[math.perm(power, d) for power in _POWERS] for d in _POWERS], float)


def sampler(count: int = ORDER) -> Array:
    """(count, row, power): what gives a piece's derivatives at times across it.

    The times crowd towards its ends. The last row gives the piece's `count` Bézier points: a convex
    room that holds those holds the whole piece.
    """
    even = np.linspace(0, 1, count)
    times = (even + np.sin(np.pi / 2 * even) ** 2) / 2
    samples = _FALLING * times[:, None, None] ** np.maximum(_POWERS - _POWERS[:, None], 0)
    choices = np.array([[math.comb(k, power) for power in _POWERS] for k in range(count)])
    return np.concatenate([samples, (choices / choices[-1])[:, None]], axis=1)


@dataclass(frozen=True)
class Spline:
    durations: Array  # (m,) s
    controls: Array  # (m + 5, 4): x, y, z [m] and yaw [rad]

    @cached_property
    def spans(self) -> Array:
        """(m, SPAN): the durations around each piece."""
        padding = np.zeros(SPAN // 2)
        return sliding_window_view(np.concatenate([padding, self.durations, padding]), SPAN)

    @cached_property
    def basis(self) -> Array:
        return basis(self.spans)

    @property
    def offsets(self) -> Array:
        """(m, ORDER, 4): each piece's control points from its middle one, to keep their digits."""
        windows = sliding_window_view(self.controls, ORDER, axis=0).swapaxes(1, 2)
        return windows - windows[:, MIDDLE, None]

    @property
    def terms(self) -> Array:
        """(m, ORDER, 4): each piece's coefficients, in its own time from 0 to 1."""
        terms = self.basis @ self.offsets
        terms[:, 0] += self.controls[MIDDLE : MIDDLE + len(terms)]
        return terms

    def sampled(self, samples: Array) -> Array:
        """(m, samples, rows, 4): the pose and its derivatives, where a `sampler` takes them."""
        return derivatives(self.terms, self.durations, samples)

    def through(self, pieces: np.ndarray, poses: Array, axes: int = 4) -> Self:
        """With one control point moved for each of `pieces`, so that they start at `poses`.

        Only the first `axes` coordinates move. Each piece starts three or more from either end.
        """
        from scipy.linalg import solve_banded

        count = len(pieces)
        if not count:
            return self
        bands = np.zeros((2 * MIDDLE + 1, count))
        for shift in range(-MIDDLE, MIDDLE + 1):
            rows = np.arange(max(0, -shift), min(count, count - shift))
            apart = pieces[rows + shift] - pieces[rows]
            rows, apart = rows[abs(apart) <= MIDDLE], apart[abs(apart) <= MIDDLE]
            bands[MIDDLE - shift, rows + shift] = self.basis[pieces[rows], 0, MIDDLE + apart]
        missed = (poses - self.terms[pieces, 0])[:, :axes]
        controls = self.controls.copy()
        controls[pieces + MIDDLE, :axes] += solve_banded((MIDDLE, MIDDLE), bands, missed)
        moved = replace(self, controls=controls)
        vars(moved)["basis"] = self.basis
        return moved

    def slowed(self, factor: float) -> Self:
        return replace(self, durations=self.durations * factor)

    def piecewise(self) -> Piecewise:
        coefficients = np.zeros((len(self.durations), 4, TERMS))
        scales = self.durations[:, None, None] ** _POWERS
        coefficients[..., :ORDER] = self.terms.swapaxes(1, 2) / scales
        return Piecewise(np.append(0, np.cumsum(self.durations)), coefficients)


def basis(spans: Array) -> Array:
    """(..., power, control point): the Cox–de Boor recursion on polynomials in a piece's own time.

    `spans` may be complex, which gives exact derivatives by them.
    """
    own = SPAN // 2
    ends = np.cumsum(spans, axis=-1)
    knots = np.concatenate([0 * ends[..., :1], ends], axis=-1) - ends[..., own - 1, None]
    knots = (knots / spans[..., own, None])[..., None, :]
    values = np.ones((*spans.shape[:-1], 1, 1), spans.dtype)
    for degree in range(1, ORDER):
        low, high = knots[..., own + 1 - degree : own + 1], knots[..., own + 1 : own + 1 + degree]
        scaled = values / (high - low)
        values = np.zeros((*spans.shape[:-1], degree + 1, degree + 1), spans.dtype)
        values[..., :-1, :-1] += high * scaled
        values[..., 1:, :-1] -= scaled
        values[..., :-1, 1:] -= low * scaled
        values[..., 1:, 1:] += scaled
    return values


def derivatives(terms: Array, durations: Array, samples: Array) -> Array:
    """(m, samples, rows, n): the derivatives by time of (m, ORDER, n) polynomials in own time."""
    values = (samples.reshape(-1, ORDER) @ terms).reshape(len(terms), *samples.shape[:2], -1)
    return values / (durations[:, None] ** ROW_ORDERS)[:, None, :, None]
