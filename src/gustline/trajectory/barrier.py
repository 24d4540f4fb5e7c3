"""The quickest spline through waypoints that keeps within bounds, by a barrier method.

Each bound is a vector r of the pose and its derivatives, with ‖r‖ < 1. The method minimises
Σ durations − μ ∫ Σ log(1 − ‖r‖²) dt over the control points and the durations, by damped
Gauss–Newton steps, while μ falls. A piece depends only on its neighbours, so a step is one banded
solve. Every iterate passes the waypoints and keeps the bounds at its samples.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import casadi as ca
import numpy as np

from gustline.files import InputError
from gustline.trajectory.spline import (
    HULL,
    MIDDLE,
    ORDER,
    RESTING,
    ROW_ORDERS,
    SPAN,
    Spline,
    basis,
    derivatives,
    sampler,
)
from gustline.vehicle import Array

_FIRST_BARRIER, _BARRIER_FALL = 0.1, 0.75
_STEPS = 0.5 ** np.arange(8)
_CORRECTIONS = 3
_MOST_CHANGE = 0.5  # of a duration, in a step
_KEPT_SLACK = 0.2  # of each bound's, in a step; from closer it would creep along the bound
_SETTLED = 3e-4  # of the duration, gained in a step
_PINNING = 1e3  # a waypoint's stiffness in a step, over that of its control point
_CHUNK = 256  # pieces whose Jacobians are held at once

# The variables lie in slots of a control point and a relative change of a duration. Piece k has
# the durations of slots k to k + 8, and the control points of slots k + 2 to k + 7.
_SLOT, _FIRST_CONTROL = 5, 2
_POINTS = (_SLOT * (_FIRST_CONTROL + np.arange(ORDER))[:, None] + np.arange(4)).ravel()
_LOCAL = np.append(_POINTS, _SLOT * np.arange(SPAN) + 4)
_ROWS, _COLUMNS = np.nonzero(_LOCAL[:, None] >= _LOCAL)
_OWN = slice(SPAN // 2, -(SPAN // 2))


class Bounds:
    """`vectors(flat, point, leg)` lists the bounds, from symbols: the (4, 6) pose with its
    derivatives, a Bézier point of the position, and the (3, 2) ends of the leg.

    They hold at `samples` times on each piece.
    """

    def __init__(self, vectors: Callable[..., list[ca.SX]], samples: int = ORDER) -> None:
        self.samples = sampler(samples)
        flat, leg = ca.SX.sym("flat", 4, len(ROW_ORDERS)), ca.SX.sym("leg", 3, 2)
        listed = vectors(flat[:, :HULL], flat[:3, HULL], leg)
        stacked = ca.cse(ca.densify(ca.vertcat(*listed)))
        slopes = ca.densify(ca.jacobian(stacked, ca.vec(flat), {"allow_forward": False}).T)
        # Mapping a function takes longer than evaluating the map.
        self._values = cache(ca.Function("values", [flat, leg], [stacked]).map)
        self._slopes = cache(ca.Function("slopes", [flat, leg], [slopes]).map)
        self.members = np.repeat(np.eye(len(listed)), [r.numel() for r in listed], axis=1)
        """(bounds, entries): 1 where an entry of `values` belongs to a bound."""

    def values(self, flat: Array, legs: Array) -> Array:
        """(m, samples, entries), from (m, samples, 7, 4) and (m, 2, 3)."""
        return _mapped(self._values, flat, legs)

    def slopes(self, flat: Array, legs: Array) -> Array:
        """(m, samples, entries, 28)"""
        return _mapped(self._slopes, flat, legs).reshape(*flat.shape[:2], -1, 4 * len(ROW_ORDERS))

    def slack(self, spline: Spline, legs: Array) -> Array:
        """(m, samples, bounds): 1 − ‖r‖²."""
        return 1 - self.values(spline.sampled(self.samples), legs) ** 2 @ self.members.T


@dataclass(frozen=True)
class Course:
    """Waypoints, and which pieces of a spline lie between them."""

    rows: Array  # (n, 4)
    counts: np.ndarray  # (n − 1,) pieces on each leg
    pinned: int = 4  # axes on which it passes the inner waypoints; 3 frees the yaw
    moving: int = 4  # axes that may change; 3 holds the yaw

    @property
    def gates(self) -> np.ndarray:
        """The pieces that start at the inner waypoints."""
        return np.cumsum(self.counts)[:-1]

    @property
    def legs(self) -> Array:
        """(m, 2, 3): the ends of each piece's leg."""
        return np.repeat(np.stack([self.rows[:-1, :3], self.rows[1:, :3]], 1), self.counts, axis=0)


def quickened(
    spline: Spline, course: Course, bounds: Bounds, *, last_barrier: float, iterations: int
) -> Spline:
    """The quickest spline found, from one that keeps the bounds if it is slow enough."""
    legs, barrier, damping = course.legs, _FIRST_BARRIER, 0.3
    spline = _slowed_into(spline, legs, bounds)
    shares = spline.durations / spline.durations.sum()
    slack = bounds.slack(spline, legs)
    for _ in range(iterations):
        total = spline.durations.sum()
        try:
            step = _Step(spline, slack, course, bounds, barrier * total * shares, damping / barrier)
        except np.linalg.LinAlgError:
            damping *= 10
            continue
        spline, slack, length, saved = step.taken()
        damping *= 0.5 if length == 1 else 1 if length >= 0.5 else 2
        if barrier <= last_barrier and saved <= _SETTLED * total * length:
            break
        if saved <= 0.2 * barrier * total * length:
            barrier = max(barrier * _BARRIER_FALL, last_barrier)
    return spline


class _Step:
    """One damped Gauss–Newton step. `weights` are each piece's μ dt [s]."""

    def __init__(
        self,
        spline: Spline,
        slack: Array,
        course: Course,
        bounds: Bounds,
        weights: Array,
        damping: float,
    ) -> None:
        from scipy.linalg import cholesky_banded

        self._spline, self._course, self._bounds, self._weights = spline, course, bounds, weights
        self._slack = slack
        bands, gradient, self._outward = _model(spline, course, bounds, weights, damping)
        self._factor = cholesky_banded(bands, lower=True)
        self._places = _SLOT * np.arange(len(weights))[:, None] + _LOCAL
        self._direction = self._descent(gradient)

    def taken(self) -> tuple[Spline, Array, float, float]:
        """The next spline, its slack, the share of the step taken, and the cost's fall [s]."""
        bounds, legs, slack = self._bounds, self._course.legs, self._slack
        cost = _cost(self._spline, slack, self._weights)
        change = np.abs(self._direction[4::_SLOT]).max()
        for length in min(1, _MOST_CHANGE / max(change, 1e-12)) * _STEPS:
            step = length * self._direction
            for _ in range(1 + _CORRECTIONS):
                trial = _stepped(self._spline, self._course, step.reshape(-1, _SLOT))
                kept = (left := bounds.slack(trial, legs)) / slack
                if kept.min() > _KEPT_SLACK and (new := _cost(trial, left, self._weights)) < cost:
                    return trial, left, length, cost - new
                if not np.isfinite(kept).all():
                    break
                step = length * self._direction + self._correction(step, kept)
                if np.abs(step[4::_SLOT]).max() > 1.5 * _MOST_CHANGE:
                    break
        return self._spline, self._slack, 0.0, 0.0

    def _correction(self, step: Array, kept: Array) -> Array:
        """Undoes the slack that the bounds' curvature took, which would else jam the method."""
        foreseen = (self._outward @ step[self._places][..., None])[..., 0]
        excess = 1 - kept.reshape(foreseen.shape) - foreseen
        excess *= self._weights[:, None] / kept.shape[1]
        pushes = excess[:, None] @ self._outward
        return self._descent(np.bincount(self._places.ravel(), pushes.ravel()))

    def _descent(self, gradient: np.ndarray) -> Array:
        from scipy.linalg import cho_solve_banded

        return -cho_solve_banded((self._factor, True), gradient)


def _slowed_into(spline: Spline, legs: Array, bounds: Bounds) -> Spline:
    for attempt in range(1, 30):
        if (bounds.slack(spline, legs) > 0.02).all():
            return spline
        spline = spline.slowed(1 + 0.1 * attempt)
    raise InputError("no path through these waypoints keeps the limits; check their units")


def _cost(spline: Spline, slack: Array, weights: Array) -> float:
    """The durations have a barrier too, which keeps a piece from vanishing."""
    logs = np.log(slack).sum(axis=2).mean(axis=1) + np.log(spline.durations)
    return float(spline.durations.sum() - weights @ logs)


def _stepped(spline: Spline, course: Course, step: Array) -> Spline:
    moved = replace(
        spline,
        durations=spline.durations * (1 + step[_OWN, 4]),
        controls=spline.controls + step[_FIRST_CONTROL:-1, :4],
    )
    return moved.through(course.gates, course.rows[1:-1], course.pinned)


def _model(
    spline: Spline, course: Course, bounds: Bounds, weights: Array, damping: float
) -> tuple[Array, Array, Array]:
    """The lower bands of the cost's damped Gauss–Newton Hessian, its gradient, and the gradients
    (m, samples × bounds, 33) of each −log(slack)."""
    count, legs = len(spline.durations), course.legs
    free = np.zeros((count + SPAN - 1, _SLOT), bool)
    free[_FIRST_CONTROL + RESTING : -1 - RESTING, : course.moving] = free[_OWN, 4] = True
    bands, gradient = np.zeros((_SLOT * SPAN, free.size)), np.zeros(free.size)
    flat, offsets = spline.sampled(bounds.samples), spline.offsets
    at_gate = np.isin(np.arange(count), course.gates)
    outwards = np.empty((count, flat.shape[1], len(bounds.members), len(_LOCAL)))
    for first in range(0, count, _CHUNK):
        part = slice(first, first + _CHUNK)
        places = _SLOT * np.arange(count)[part, None] + _LOCAL
        chain = _chain(spline, part, offsets[part], flat[part], bounds.samples)
        chain *= free.ravel()[places][:, None, None]
        values = bounds.values(flat[part], legs[part])
        slopes = bounds.slopes(flat[part], legs[part]) @ chain
        slack = 1 - values**2 @ bounds.members.T
        outward = (bounds.members * values[:, :, None]) @ slopes * (2 / slack[..., None])
        outwards[part] = outward
        slopes *= np.sqrt(2 / slack @ bounds.members + damping)[..., None]
        rows = np.concatenate([slopes, outward], axis=2).reshape(len(places), -1, len(_LOCAL))
        weight = weights[part, None] / flat.shape[1]
        blocks = rows.swapaxes(1, 2) @ rows * weight[..., None]
        stiffness = _PINNING * blocks.diagonal(0, 1, 2)[:, 4 * MIDDLE : 4 * MIDDLE + course.pinned]
        pins = chain[:, 0, : course.pinned] * np.sqrt(stiffness * at_gate[part, None])[..., None]
        blocks += pins.swapaxes(1, 2) @ pins
        entries = (_LOCAL[_ROWS] - _LOCAL[_COLUMNS]) * free.size + places[:, _COLUMNS]
        np.add.at(bands.ravel(), entries.ravel(), blocks[:, _ROWS, _COLUMNS].ravel())
        np.add.at(gradient, places.ravel(), (weight * outward.sum(axis=(1, 2))).ravel())
    gradient.reshape(-1, _SLOT)[_OWN, 4] += spline.durations - weights
    bands[0].reshape(-1, _SLOT)[_OWN, 4] += weights * (1 + 4 * damping)
    bands[0] = bands[0] * (1 + 1e-13) + ~free.ravel()
    return bands, gradient, outwards.reshape(count, -1, len(_LOCAL))


def _chain(spline: Spline, part: slice, offsets: Array, flat: Array, samples: Array) -> Array:
    """(pieces, samples, 28, 33): the derivatives of `flat` by each piece's variables."""
    durations, tiny = spline.durations[part], 1e-30
    count = len(durations)
    chain = np.zeros((*flat.shape, len(_LOCAL)))
    by_points = derivatives(spline.basis[part], durations, samples)
    for axis in range(4):
        chain[:, :, :, axis, axis : 4 * ORDER : 4] = by_points
    nudged = basis(spline.spans[part, None] * (1 + 1j * tiny * np.eye(SPAN))).imag / tiny
    terms = (nudged @ offsets[:, None]).transpose(0, 2, 3, 1).reshape(count, ORDER, -1)
    chain[..., -SPAN:] = derivatives(terms, durations, samples).reshape(*flat.shape, SPAN)
    chain[..., 4 * ORDER + SPAN // 2] -= flat * ROW_ORDERS[:, None]
    return chain.reshape(count, flat.shape[1], -1, len(_LOCAL))


def _mapped(maps: Callable[[int], ca.Function], flat: Array, legs: Array) -> Array:
    """Through CasADi's buffers, since converting its matrices takes longer than evaluating them."""
    count, samples = flat.shape[:2]
    arguments = np.ascontiguousarray(flat), np.repeat(legs, samples, axis=0)
    function = maps(count * samples)
    result = np.empty(function.nnz_out(0)).reshape(count, samples, -1)
    buffer, evaluate = function.buffer()
    for index, argument in enumerate(arguments):
        buffer.set_arg(index, argument.data)
    buffer.set_res(0, result.data)
    evaluate()
    return result
