"""A Gaussian process held as a Gaussian over its values at a few points."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from gustline.files.documents import require
from gustline.gp.kernel import Array, Kernel, finite_vector, observations

MAX_POINTS = 200

_CHUNK = 50_000  # observations in memory at once


@dataclass(frozen=True, eq=False)
class Curve:
    """What is known of a function of one variable. Far from `points` it returns to the prior."""

    points: Array
    """(n,): arguments of the function."""
    mean: Array
    """(n,): of its values there."""
    covariance: Array
    """(n, n): of those values."""
    kernel: Kernel
    """The prior, and the observations' noise."""

    def __post_init__(self) -> None:
        points, mean = _basis(self.points), finite_vector(self.mean, "mean")
        size = len(points)
        require(
            len(mean) == size and np.shape(self.covariance) == (size, size),
            f"for {size} `points`, give {size} of `mean` and a {size} x {size} `covariance`",
        )
        covariance = finite_vector(np.ravel(self.covariance), "covariance").reshape(size, size)
        for name, values in (("points", points), ("mean", mean), ("covariance", covariance)):
            object.__setattr__(self, name, values)

    @classmethod
    def prior(cls, points: ArrayLike, kernel: Kernel) -> Self:
        """The curve at `points` before any data, as `kernel` has it."""
        points = _basis(points)
        factor = kernel.factor(points)
        return cls(points, np.zeros(len(points)), factor @ factor.T, kernel)

    @classmethod
    def fit(cls, points: ArrayLike, kernel: Kernel, x: ArrayLike, y: ArrayLike) -> Self:
        """The curve at `points` under `kernel`, given all of `y` at `x`.

        It is in one batch what `RecursiveGP` reaches in steps.
        """
        points, (x, y) = _basis(points), observations(x, y)
        factor = kernel.factor(points)
        information, evidence = np.eye(len(points)), np.zeros(len(points))
        for start in range(0, len(x), _CHUNK):
            features = np.linalg.solve(factor, kernel(points, x[start : start + _CHUNK]))
            weighted = features / (_off_basis(kernel, features) + kernel.noise_std**2)
            information += weighted @ features.T
            evidence += weighted @ y[start : start + _CHUNK]
        # Data only add to the prior's information; rounding may say otherwise.
        strengths, directions = np.linalg.eigh(information)
        root = directions / np.sqrt(np.maximum(strengths, 1))
        spread = factor @ root
        return cls(points, spread @ (root.T @ evidence), spread @ spread.T, kernel)

    @cached_property
    def weights(self) -> Array:
        """K⁻¹ mean, for `mean_expression`."""
        return np.linalg.solve(self._factor.T, np.linalg.solve(self._factor, self.mean))

    def predict(self, x: ArrayLike) -> tuple[Array, Array]:
        """The function's mean and standard deviation at `x`, without the noise."""
        mean, covariance = self.whitened()
        features = np.linalg.solve(self._factor, self.kernel(self.points, np.ravel(x)))
        variance = _off_basis(self.kernel, features) + (features * (covariance @ features)).sum(0)
        return (mean @ features).reshape(np.shape(x)), np.sqrt(variance.clip(0)).reshape(
            np.shape(x)
        )

    def whitened(self) -> tuple[Array, Array]:
        """The mean and covariance of L⁻¹ times the values, whose prior is a standard normal."""
        half = np.linalg.solve(self._factor, self.covariance)
        variances, directions = np.linalg.eigh(np.linalg.solve(self._factor, half.T))
        covariance = (directions * variances.clip(0)) @ directions.T
        return np.linalg.solve(self._factor, self.mean), covariance

    @cached_property
    def _factor(self) -> Array:
        return self.kernel.factor(self.points)


def _basis(points: ArrayLike) -> Array:
    points = finite_vector(points, "points")
    require(len(points) <= MAX_POINTS, f"{len(points)} `points` are past the limit of {MAX_POINTS}")
    return points


def _off_basis(kernel: Kernel, features: Array) -> Array:
    """The variance that would be left if the values at the points were known."""
    return np.maximum(kernel.signal_std**2 - (features**2).sum(axis=0), 0)
