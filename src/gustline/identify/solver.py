"""Weighted least squares on windowed equations, with intervals that allow for a wrong model.

docs/identification.md derives the weights and the covariance.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Generic, NamedTuple, Protocol, Self, TypeVar

import numpy as np
from scipy import linalg, ndimage

from gustline.identify.windows import Cells
from gustline.vehicle import Array

Values = TypeVar("Values", bound=tuple[Any, ...])
"""A model's named tuple of unknowns, each a number or an array."""

_MISFIT_CORRELATION = 0.2  # assumed between what a model misses and any one of its terms
_GAIN_FLOOR = 0.001  # the share by which interpolation may change a signal
_GATE = 4.0  # the signal-to-residual ratio at which a cell keeps a quarter of its weight
_UNGATED_ROUNDS = 4
_MAX_ROUNDS = 30


class Prior(NamedTuple):
    """What is plausible for an unknown before seeing data. A spread of 0 fixes it."""

    mean: Any
    spread: Any
    low: Any = -np.inf
    high: Any = np.inf
    optional: bool = False
    """Reported at its mean unless the data speak against that; intervals allow for either."""


class Model(Protocol[Values]):
    """Equations, one for each channel: measured = predicted + residual."""

    priors: Values  # holding a Prior for each unknown
    measured: Cells
    measured_noise: Cells

    def predict(self, values: Values) -> Cells: ...

    def predict_noise(self, values: Values) -> Cells | None:
        """What the noise twins of the model's inputs add to the prediction."""


class _Unknowns(Generic[Values]):
    """Maps values to a vector of the free ones, in spreads from their means."""

    def __init__(self, priors: Values) -> None:
        self._type: Any = type(priors)
        self._shapes = [np.shape(prior.mean) for prior in priors]
        self._ends = np.cumsum([np.size(prior.mean) for prior in priors])
        self._mean, spread, low, high, optional = (
            np.concatenate([np.broadcast_to(p[i], np.shape(p.mean)).ravel() for p in priors])
            for i in range(len(Prior._fields))
        )
        self._free = free = spread > 0
        self._spread = spread[free]
        self.low, self.high = ((limit - self._mean)[free] / self._spread for limit in (low, high))
        self.optional = optional[free]

    def values(self, x: Array) -> Values:
        flat = self._mean.astype(float)
        flat[self._free] += x * self._spread
        return self._type._make(
            flat[end - shape[0] : end] if shape else float(flat[end - 1])
            for end, shape in zip(self._ends, self._shapes, strict=True)
        )

    def jacobian(self, function: Callable[[Values], Any], x: Array) -> Any:
        """(unknowns, ...): forward differences."""
        base, step = function(self.values(x)), 1e-6
        moved = np.array([function(self.values(x + step * unit)) for unit in np.eye(len(x))])
        moved -= base
        moved /= step
        return moved


@dataclass(frozen=True)
class Fit(Generic[Values]):
    """The best values of a model's unknowns, and how sure they are."""

    unknowns: _Unknowns[Values]
    free: Array  # the optimum
    chosen: Array  # the same, with the optional unknowns that are not needed at their means
    covariance: Array
    explained: Array  # per channel, the share of its weighted variation that the model explains

    @property
    def values(self) -> Values:
        return self.unknowns.values(self.chosen)

    def interval(self, function: Callable[[Values], float]) -> tuple[float, float, float]:
        """A function of the values, and the ends of its 95% interval."""
        gradient = self.unknowns.jacobian(function, self.free)
        half = 2 * np.sqrt(gradient @ self.covariance @ gradient)
        centre, value = function(self.unknowns.values(self.free)), function(self.values)
        value = np.clip(value, centre - 0.95 * half, centre + 0.95 * half)
        return float(value), float(centre - half), float(centre + half)

    def simplified(self) -> Self:
        """Put each optional unknown that is within 3.5 deviations of its mean at that mean."""
        x, covariance = self.free.copy(), self.covariance.copy()
        candidates = list(np.flatnonzero(self.unknowns.optional))
        while candidates:
            score, i = min((x[i] ** 2 / max(covariance[i, i], 1e-30), i) for i in candidates)
            if score > 3.5**2:
                break
            gain = covariance[i] / max(covariance[i, i], 1e-30)
            x -= gain * x[i]
            covariance -= np.outer(gain, covariance[i])
            candidates.remove(i)
        x[np.abs(x) < 1e-12] = 0
        return replace(self, chosen=np.clip(x, self.unknowns.low, self.unknowns.high))


class _Weights(NamedTuple):
    cells: Array
    variance: Array  # of each cell's residual
    misfit: Array  # per channel: the variance from model error over that from chance


def _power(cells: Cells) -> Array:
    return cells.real**2 + cells.imag**2


def _varying(cells: Cells, weights: Array) -> Cells:
    """Cells less each channel's overall mean."""
    cells = cells.copy()
    cells[..., 0] -= np.average(cells[..., 0], axis=1, weights=weights[..., 0], keepdims=True)
    return cells


def _weigh(model: Model[Any], predicted: Cells, input_noise: Cells, *, gated: bool) -> _Weights:
    """Whiten by frequency, mistrust windows that fit badly, and gate cells with no signal."""
    residual, signal = _power(model.measured - predicted), _power(predicted)
    median_of_unit_power = np.where(np.arange(residual.shape[2]) == 0, 0.455, np.log(2))
    floor = 1e-8 * signal.mean(axis=(1, 2), keepdims=True) + 1e-10
    spectrum = np.median(residual, axis=1, keepdims=True) / median_of_unit_power + floor
    variance = spectrum * np.maximum(1, np.mean(residual / spectrum, axis=2, keepdims=True) / 2)
    variance[..., 0] *= 2  # a mean is real, so holds half of what a complex cell does
    if not gated:
        return _Weights(1 / variance, variance, np.zeros(len(variance)))

    sensors = _power(input_noise) + _power(model.measured_noise)
    noise = np.maximum(variance, np.median(sensors, axis=1, keepdims=True))
    # The neighbours' signal decides, as a cell's own would favour cells whose noise adds to it.
    ratio = ndimage.convolve1d(signal, [0.5, 0, 0.5], axis=1, mode="mirror") / noise + 1e-6
    weights = (ratio / (ratio + _GATE)) ** 2 / variance

    count = np.maximum(np.sum(weights * variance, axis=1), 1)
    margin = 1.3 + 4 / np.sqrt(count)
    excess = np.sum(weights * residual, axis=1) - margin * np.sum(weights * sensors, axis=1)
    misfit = _MISFIT_CORRELATION**2 * np.maximum(excess, 0).sum(axis=1)
    return _Weights(weights / (1 + misfit[:, None, None]), variance, misfit)


def _gram(jacobian: Cells, weights: Array) -> Array:
    """Re Σ w J Jᴴ over all cells."""
    rows = (jacobian * np.sqrt(weights)).reshape(len(jacobian), -1).view(float)
    return rows @ rows.T


def _scores(jacobian: Cells, weighted: Cells) -> Array:
    """(unknowns, windows): Re Σ J̄ w r over each window's cells."""
    return np.einsum("pcwk,cwk->pw", jacobian.view(float), weighted.view(float))


def _less_noise(curvature: Array, from_noise: Array, most: float) -> Array:
    """`curvature − from_noise`, with no direction losing more than the share `most`."""
    if not from_noise.any():
        return curvature
    shares, directions = linalg.eigh(from_noise, curvature)
    basis = curvature @ directions
    return basis * (1 - np.clip(shares, 0, most)) @ basis.T


class _Linearised(Generic[Values]):
    """The cost Σ w (|residual|² − |what input noise adds to it|²) + |x|², about one point."""

    def __init__(self, model: Model[Values], unknowns: _Unknowns[Values], x: Array, gated: bool):
        self._model, self._unknowns, self._x = model, unknowns, x
        values = unknowns.values(x)
        self._predicted, noise = model.predict(values), model.predict_noise(values)
        self._noise = np.zeros_like(self._predicted) if noise is None else noise
        self._weights = _weigh(model, self._predicted, self._noise, gated=gated)
        self._residual = model.measured - self._predicted
        self._compensated = gated and noise is not None

        w = self._weights.cells
        self._jacobian = unknowns.jacobian(model.predict, x)
        self._scores = _scores(self._jacobian, w * self._residual)
        self._curvature = _gram(self._jacobian, w) * (1 + 1e-12 * np.eye(len(x))) + np.eye(len(x))
        self._from_noise = np.zeros_like(self._curvature)
        if self._compensated:
            jacobian = unknowns.jacobian(model.predict_noise, x)
            self._scores += _scores(jacobian, w * self._noise)
            self._from_noise = _gram(jacobian, w)

    def _cost(self, x: Array) -> float:
        values = self._unknowns.values(x)
        power = _power(self._model.measured - self._model.predict(values))
        noise = self._model.predict_noise(values) if self._compensated else None
        if noise is not None:
            power -= _power(noise)
        return float(np.sum(self._weights.cells * power) + x @ x)

    def descend(self) -> tuple[Array, float]:
        """A Gauss–Newton step within the bounds: the new point, and the fall in cost."""
        x, low, high = self._x, self._unknowns.low, self._unknowns.high
        downhill = self._scores.sum(axis=1) - x
        curvature = _less_noise(self._curvature, self._from_noise, 0.5)
        step, moving = np.zeros_like(x), np.ones(len(x), bool)
        while moving.any():
            pull = downhill - curvature[:, ~moving] @ step[~moving]
            step[moving] = np.linalg.solve(curvature[np.ix_(moving, moving)], pull[moving])
            outside = moving & ((x + step < low) | (x + step > high))
            if not outside.any():
                break
            step[outside] = np.clip(x + step, low, high)[outside] - x[outside]
            moving &= ~outside
        plain = np.clip(x + np.linalg.solve(curvature * (1 + np.eye(len(x))), downhill), low, high)
        before = self._cost(x)
        for direction in (step / max(1, np.abs(step).max()), plain - x):
            for share in (1, 0.4, 0.1):
                fall = before - self._cost(x + share * direction)
                if fall > 0:
                    return x + share * direction, fall
        return x, 0.0

    def _in_closed_loop(self) -> Array:
        """Per channel: the input goes with the residual where there is no signal, or may do."""
        predicted, residual, noise = (
            cells[..., 1:] for cells in (self._predicted, self._residual, self._noise)
        )
        products = predicted * residual.conj() + _power(noise)
        together = _power(products.sum(axis=1)) > 8 * _power(products).sum(axis=1)
        quiet = _power(predicted).sum(axis=1) < 3 * _power(residual).sum(axis=1)
        return together.any(axis=1) | ~quiet.any(axis=1) | (self._weights.misfit > 1)

    def _gain_drift(self) -> Array:
        """Per channel: the RMS share by which measured over predicted strays across frequencies.

        Where disturbances drive the motion, a log shows the controller's inverse, which a model
        can match at one frequency but not at all. So these weights ignore the residuals.
        """
        trust = 1 / (self._weights.variance / self._weights.variance.min(axis=1, keepdims=True))
        trust = trust[..., 1:] ** 0.5
        measured, predicted = self._model.measured[..., 1:], self._predicted[..., 1:]
        out, given, out_noise, given_noise = (
            np.sum(trust * _power(cells), axis=1) + 1e-30
            for cells in (
                measured,
                predicted,
                self._model.measured_noise[..., 1:],
                self._noise[..., 1:],
            )
        )
        cross = np.sum(trust * measured * predicted.conj(), axis=1)
        coherence = _power(cross) / (out * given)
        noisy = out_noise / out + given_noise / given
        stray = _power(np.log(cross / given + 1e-9))
        by_chance = 4 * (1 - coherence) / (coherence * trust.sum(axis=1) + 1e-9) + (2 * noisy) ** 2
        weights = out * coherence / (1.02 - coherence) / (1 + (30 * noisy) ** 2) + 1e-300
        return np.sqrt(np.average(np.maximum(stray - by_chance, 0), axis=1, weights=weights))

    def conclude(self) -> Fit[Values]:
        """The covariance: chance, model error, feedback of noise, and the priors."""
        w, variance, misfit = self._weights
        jacobian, share = self._jacobian, (misfit / (1 + misfit))[:, None, None]
        inverse = np.linalg.inv(_less_noise(self._curvature, self._from_noise, 0.95))

        # Chance: as the whitened residuals give it, or where more as the windows' scores do.
        scores = self._scores - self._scores.mean(axis=1, keepdims=True)
        run = int(np.clip(scores.shape[1] // 12, 1, 8))
        sums = ndimage.uniform_filter1d(scores, run, axis=1, mode="wrap") * np.sqrt(run)
        whitened = _gram(jacobian, w**2 * variance) + np.diag(1e-9 * self._curvature.diagonal())
        ratios, directions = linalg.eigh(sums @ sums.T, whitened)
        basis = whitened @ directions
        by_chance = (1 + np.sqrt(len(scores) * run / scores.shape[1])) ** 2
        spread = basis * np.maximum(ratios / by_chance, 1) @ basis.T

        spread += _gram(jacobian, w * share) + np.eye(len(scores))

        signal = _varying(self._predicted, w)
        strength = np.sum(w * _power(signal), axis=(1, 2)) + 1e-30
        left = np.sum(w * _power(self._residual), axis=(1, 2))
        # Feedback turns residuals into input, which errs a channel's gain by up to their share.
        fed_back = np.maximum(left - np.sum(w * _power(self._noise), axis=(1, 2)), 0) / strength
        fed_back = np.minimum(fed_back, 4) * np.where(self._in_closed_loop(), 0.5, 0.1)
        drift = self._gain_drift()
        for channel, error in enumerate(np.sqrt(fed_back**2 + drift**2 + _GAIN_FLOOR**2)):
            rows = slice(channel, channel + 1)
            shift = error * _scores(jacobian[:, rows], (w * signal)[rows]).sum(axis=1)
            spread += np.outer(shift, shift)

        covariance = inverse @ spread @ inverse
        return Fit(self._unknowns, self._x, self._x, covariance, strength / (strength + left))


def fit(model: Model[Values], start: Fit[Values] | None = None) -> Fit[Values]:
    """Reweighted Gauss–Newton, from the priors' means or from an earlier fit."""
    unknowns = _Unknowns(model.priors)
    x = np.zeros(len(unknowns.low)) if start is None else start.free
    for round_ in range(0 if start is None else _UNGATED_ROUNDS, _MAX_ROUNDS):
        gated = round_ >= _UNGATED_ROUNDS
        problem = _Linearised(model, unknowns, x, gated)
        x, fall = problem.descend()
        if gated and fall < 0.03:
            break
    return problem.conclude().simplified()
