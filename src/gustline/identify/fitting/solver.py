"""Weighted least squares on windowed equations, with intervals that allow for a wrong model."""

from typing import Generic, Protocol

import numpy as np
from scipy import linalg, ndimage

from gustline.identify.fitting.residuals import Residuals, power
from gustline.identify.fitting.unknowns import Fit, Unknowns, Values
from gustline.identify.flights.windows import Cells
from gustline.vehicle import Array

_GAIN_FLOOR = 0.001  # the share by which interpolation may change any signal
_ROUGH_ROUNDS = 4  # before residuals are small enough to judge the cells by
_MAX_ROUNDS = 16
_SETTLED = 0.1  # a fall in cost; moving an unknown by one deviation costs 1
_CIRCLING = 50.0  # the same, over four rounds that gain no ground


class Model(Protocol[Values]):
    """Equations, one for each channel: measured = predicted + residual."""

    priors: Values  # holding a Prior for each unknown
    measured: Cells
    measured_noise: Cells

    def predict(self, values: Values) -> Cells: ...

    def predict_noise(self, values: Values) -> Cells | None:
        """What the noise twins of the model's inputs add to the prediction."""

    def sampling_error(self, values: Values) -> Array:
        """The share by which the log's sample rate may err the gain, at each frequency."""


def fit(model: Model[Values], start: Fit[Values] | None = None) -> Fit[Values]:
    """Reweighted Gauss–Newton, from the priors' means or from an earlier fit."""
    unknowns = Unknowns(model.priors)
    x = np.zeros(len(unknowns.low)) if start is None else start.optimum
    for _ in range(_ROUGH_ROUNDS if start is None else 0):
        x, _ = _Linearised(model, unknowns, x, rough=True).descend()
    falls: list[float] = []
    while True:
        problem = _Linearised(model, unknowns, x, rough=False)
        x, fall = problem.descend()
        falls.append(fall)
        # Where the model fits badly, each step changes the weights, and they undo the step.
        circling = len(falls) > 4 and falls[-4] < 1.3 * fall and sum(falls[-4:]) < _CIRCLING
        if fall < _SETTLED or circling or len(falls) == _MAX_ROUNDS:
            return problem.conclude().simplified()
        del problem  # Its Jacobian is most of a fit's memory.


class _Linearised(Generic[Values]):
    """The cost Σ w (|residual|² − |what input noise adds to it|²) + |x|², about one point."""

    def __init__(
        self, model: Model[Values], unknowns: Unknowns[Values], x: Array, *, rough: bool
    ) -> None:
        self._model, self._unknowns, self._x = model, unknowns, x
        values = unknowns.values(x)
        noise = None if rough else model.predict_noise(values)
        residuals = Residuals(model.measured, model.predict(values), model.measured_noise, noise)
        self._residuals = residuals
        self._weights = 1 / residuals.variance if rough else residuals.weights
        self._noise_weights = 0 * self._weights if noise is None else residuals.noise_weights

        prior, windows = np.eye(len(x)), model.measured.shape[1]
        self._scores, self._from_noise = np.zeros((len(x), windows)), np.zeros_like(prior)
        if noise is not None:
            jacobian = unknowns.jacobian(model.predict_noise, x)
            self._scores = _scores(jacobian, self._noise_weights * noise)
            self._from_noise = _gram(jacobian, self._noise_weights)
            del jacobian
        self._jacobian = unknowns.jacobian(model.predict, x)
        self._scores += _scores(self._jacobian, self._weights * residuals.cells)
        self._curvature = _gram(self._jacobian, self._weights) * (1 + 1e-12 * prior) + prior

    def _cost(self, x: Array) -> float:
        model, values = self._model, self._unknowns.values(x)
        cost = np.sum(self._weights * power(model.measured - model.predict(values))) + x @ x
        noise = model.predict_noise(values)
        return float(cost if noise is None else cost - np.sum(self._noise_weights * power(noise)))

    def _curvature_less_noise(self, most: float) -> Array:
        """The cost's curvature, with no direction losing more than the share `most` to noise."""
        if not self._from_noise.any():
            return self._curvature
        shares, directions = linalg.eigh(self._from_noise, self._curvature)
        basis = self._curvature @ directions
        return basis * (1 - np.clip(shares, 0, most)) @ basis.T

    def descend(self) -> tuple[Array, float]:
        """A Gauss–Newton step within the bounds: the new point, and the fall in cost."""
        x, low, high = self._x, self._unknowns.low, self._unknowns.high
        downhill, curvature = self._scores.sum(axis=1) - x, self._curvature_less_noise(0.5)
        step, moving = np.zeros_like(x), np.ones(len(x), bool)
        while moving.any():
            pull = downhill - curvature[:, ~moving] @ step[~moving]
            step[moving] = np.linalg.solve(curvature[np.ix_(moving, moving)], pull[moving])
            outside = moving & ((x + step < low) | (x + step > high))
            if not outside.any():
                break
            step[outside] = np.clip(x + step, low, high)[outside] - x[outside]
            moving &= ~outside
        damped = np.linalg.solve(curvature * (1 + np.eye(len(x))), downhill)
        before = self._cost(x)
        for direction in (step, np.clip(x + damped, low, high) - x):
            for share in np.array([1, 0.4, 0.1]) / max(1, np.abs(direction).max()):
                fall = before - self._cost(x + share * direction)
                if fall > 0:
                    return x + share * direction, fall
        return x, 0.0

    def _spread_by_chance(self) -> Array:
        """The scores' covariance: from the residuals' spectrum, or from their own runs if more."""
        scores = self._scores - self._scores.mean(axis=1, keepdims=True)
        count, windows = scores.shape
        run = int(np.clip(windows // 12, 1, 8))
        sums = ndimage.uniform_filter1d(scores, run, axis=1, mode="wrap") * np.sqrt(run)
        variance = self._residuals.variance * self._residuals.uncancelled
        spectral = _gram(self._jacobian, self._weights**2 * variance)
        spectral += np.diag(1e-9 * self._curvature.diagonal())
        ratios, directions = linalg.eigh(sums @ sums.T, spectral)
        basis = spectral @ directions
        largest_by_chance = (1 + np.sqrt(count * run / windows)) ** 2  # Marchenko–Pastur
        for_few_windows = 1 + (8 / windows) ** 2  # their residuals understate the noise
        return basis * np.maximum(ratios / largest_by_chance, for_few_windows) @ basis.T

    def conclude(self) -> Fit[Values]:
        """The covariance H⁻¹ S H⁻¹. S sums chance, the priors, model error and gain errors."""
        residuals, x = self._residuals, self._x
        spread = self._spread_by_chance() + np.eye(len(x))
        spread += _gram(self._jacobian, self._weights * residuals.misfit / (1 + residuals.misfit))
        sampling = self._model.sampling_error(self._unknowns.values(x))
        errors = np.hypot(residuals.gain_error(sampling), _GAIN_FLOOR)
        weighted = errors * self._weights * residuals.signal
        shifts = np.einsum("pcwk,cwk->pc", self._jacobian.view(float), weighted.view(float))
        spread += shifts @ shifts.T
        inverse = np.linalg.inv(self._curvature_less_noise(0.95))
        shares = residuals.explained.ravel(), residuals.missed.ravel()
        return Fit(self._unknowns, x, x, inverse @ spread @ inverse, *shares)


def _gram(jacobian: Cells, weights: Array) -> Array:
    """Re Σ w J Jᴴ over all cells."""
    gram = np.zeros((len(jacobian), len(jacobian)))
    parts = jacobian.view(float)
    roots = np.repeat(np.sqrt(weights), parts.shape[-1] // jacobian.shape[-1], axis=-1)
    for channel in range(len(roots)):
        rows = (parts[:, channel] * roots[channel]).reshape(len(jacobian), -1)
        gram += rows @ rows.T
    return gram


def _scores(jacobian: Cells, weighted: Cells) -> Array:
    """(unknowns, windows): Re Σ J̄ w r over each window's cells."""
    return np.einsum("pcwk,cwk->pw", jacobian.view(float), weighted.view(float))
