"""A model's unknowns: what is plausible before a fit, and what is known after it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Generic, NamedTuple, Self, TypeVar

import numpy as np

from gustline.identify.fitting.intervals import Interval
from gustline.vehicle import Array

Values = TypeVar("Values", bound=tuple[Any, ...])
"""A model's named tuple of unknowns, each a number or an array."""

_NEEDED = 3.5  # deviations from its mean, past which an optional unknown is kept


class Prior(NamedTuple):
    """What is plausible for an unknown before seeing data. A spread of 0 fixes it."""

    mean: Any
    spread: Any
    low: Any = -np.inf
    high: Any = np.inf
    optional: bool = False
    """Taken at its mean unless the data speak against that. Intervals never assume so."""


class Unknowns(Generic[Values]):
    """Maps between values and a vector of the free ones, in spreads from their means."""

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
        slopes = np.empty((len(x), *np.shape(base)), np.result_type(base))
        for i, unit in enumerate(np.eye(len(x))):
            slope = slopes[i : i + 1]
            np.subtract(function(self.values(x + step * unit)), base, out=slope)
            slope.view(float)[...] *= 1 / step
        return slopes


@dataclass(frozen=True)
class Fit(Generic[Values]):
    """The best values of a model's unknowns, and how sure they are."""

    unknowns: Unknowns[Values]
    optimum: Array
    chosen: Array  # the same, with the optional unknowns that are not needed at their means
    covariance: Array
    explained: Array  # per channel, the share of its weighted variation that the model explains
    missed: Array  # per channel, the RMS residual beyond noise, over the RMS signal

    @property
    def values(self) -> Values:
        return self.unknowns.values(self.chosen)

    def interval(self, function: Callable[[Values], Any], index: Any = ()) -> Interval:
        """A function of the values, or its entry `index`, with a 95% interval."""

        def entry(values: Values) -> float:
            return float(np.asarray(function(values))[index])

        gradient = self.unknowns.jacobian(entry, self.optimum)
        half = 1.96 * float(np.sqrt(max(gradient @ self.covariance @ gradient, 0)))
        centre = entry(self.unknowns.values(self.optimum))
        value = np.clip(entry(self.values), centre - 0.95 * half, centre + 0.95 * half)
        return Interval(float(value), centre - half, centre + half)

    def given(self, function: Callable[[Values], float], value: float) -> Self:
        """What is known once a function of the values is taken to equal `value`."""
        gradient = self.unknowns.jacobian(function, self.optimum)
        along = self.covariance @ gradient
        gain = along / max(gradient @ along, 1e-30)
        optimum, chosen = (
            x + gain * (value - function(self.unknowns.values(x)))
            for x in (self.optimum, self.chosen)
        )
        covariance = self.covariance - np.outer(gain, along)
        return replace(self, optimum=optimum, chosen=chosen, covariance=covariance)

    def simplified(self) -> Self:
        """Put the optional unknowns that are not needed at their means, and adjust the rest."""
        x, covariance = self.optimum.copy(), self.covariance.copy()
        candidates = list(np.flatnonzero(self.unknowns.optional))
        while candidates:
            score, i = min((x[i] ** 2 / max(covariance[i, i], 1e-30), i) for i in candidates)
            if score > _NEEDED**2:
                break
            gain = covariance[i] / max(covariance[i, i], 1e-30)
            x -= gain * x[i]
            covariance -= np.outer(gain, covariance[i])
            candidates.remove(i)
        x[np.abs(x) < 1e-12] = 0
        return replace(self, chosen=np.clip(x, self.unknowns.low, self.unknowns.high))
