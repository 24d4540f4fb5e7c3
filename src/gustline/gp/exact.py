"""Exact Gaussian process regression, and hyperparameters by maximum likelihood."""

import math
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from gustline.files.documents import require
from gustline.gp.kernel import Array, Kernel, observations

MAX_OBSERVATIONS = 5_000

_NOISE_RATIOS = np.geomspace(1e-4, 1e2, 400)  # noise_std / signal_std
_LENGTH_STEPS = 12


class ExactGP:
    """The posterior of a zero-mean process with `kernel`, seen as `y` at up to 5,000 values `x`."""

    def __init__(self, x: ArrayLike, y: ArrayLike, kernel: Kernel) -> None:
        from scipy.linalg import cho_solve

        self.x, self.y = _limited(x, y)
        self.kernel = kernel
        noise = max(kernel.noise_std, 1e-6 * kernel.signal_std) ** 2 * np.eye(len(self.x))
        self._factor = np.linalg.cholesky(kernel(self.x, self.x) + noise)
        self.weights: Array = cho_solve((self._factor, True), self.y)
        """(K + σn² I)⁻¹ y, for `mean_expression` with `x` as the points."""

    @classmethod
    def fit(
        cls, x: ArrayLike, y: ArrayLike, *, length_scales: tuple[float, float] | None = None
    ) -> Self:
        """Take the kernel under which `y` at `x` is likeliest, between the two `length_scales`.

        The likelihood may have several peaks, so a coarse scan comes before the fine search.
        """
        from scipy.optimize import minimize_scalar

        x, y = _limited(x, y)
        span = float(np.ptp(x)) or 1.0
        shortest, longest = length_scales or (span / len(x), 3 * span)
        require(0 < shortest <= longest < math.inf, "`length_scales` must be above 0, and rise")

        def cost(log_length: float) -> float:
            return _best_kernel(x, y, math.exp(log_length))[0]

        scan = np.linspace(math.log(shortest), math.log(longest), _LENGTH_STEPS)
        best = int(np.argmin([cost(log_length) for log_length in scan]))
        bounds = scan[max(best - 1, 0)], scan[min(best + 1, len(scan) - 1)]
        found = minimize_scalar(cost, bounds=bounds, method="bounded", options={"xatol": 5e-3})
        return cls(x, y, _best_kernel(x, y, math.exp(found.x))[1])

    @property
    def log_likelihood(self) -> float:
        """log p(y | x) = −½ yᵀ (K + σn² I)⁻¹ y − Σ log Lᵢᵢ − ½ n log 2π."""
        misfit = self.y @ self.weights + len(self.y) * math.log(math.tau)
        return float(-misfit / 2 - np.log(self._factor.diagonal()).sum())

    def predict(self, x: ArrayLike) -> tuple[Array, Array]:
        """The function's mean and standard deviation at `x`, without the noise."""
        mean, explained = self._project(np.ravel(x))
        variance = np.maximum(self.kernel.signal_std**2 - (explained**2).sum(axis=0), 0)
        return mean.reshape(np.shape(x)), np.sqrt(variance).reshape(np.shape(x))

    def sample(self, x: ArrayLike, count: int = 1, *, seed: int | None = None) -> Array:
        """Draw `count` functions from the posterior at `x`, one a row. A `seed` repeats them."""
        x = np.ravel(x)
        mean, explained = self._project(x)
        variances, directions = np.linalg.eigh(self.kernel(x, x) - explained.T @ explained)
        draws = np.random.default_rng(seed).standard_normal((count, len(x)))
        return mean + (draws * np.sqrt(variances.clip(0))) @ directions.T

    def _project(self, x: Array) -> tuple[Array, Array]:
        from scipy.linalg import solve_triangular

        cross = self.kernel(self.x, x)
        return self.weights @ cross, solve_triangular(self._factor, cross, lower=True)


def _limited(x: ArrayLike, y: ArrayLike) -> tuple[Array, Array]:
    x, y = observations(x, y)
    require(
        len(x) <= MAX_OBSERVATIONS,
        f"{len(x):,} observations are past an exact GP's limit of {MAX_OBSERVATIONS:,}; "
        "thin them, or use `Curve.fit`",
    )
    return x, y


def _best_kernel(x: Array, y: Array, length_scale: float) -> tuple[float, Kernel]:
    """The likeliest kernel of this length scale, after −2 log likelihood less a constant.

    One eigendecomposition serves every noise ratio, and the signal variance then has a closed form.
    """
    strengths, directions = np.linalg.eigh(Kernel(length_scale, 1.0, 1.0)(x, x))
    spectra = strengths.clip(0) + _NOISE_RATIOS[:, None] ** 2
    variances = np.maximum(((y @ directions) ** 2 / spectra).mean(axis=1), 1e-24)
    costs = len(x) * np.log(variances) + np.log(spectra).sum(axis=1)
    best = costs.argmin()
    signal_std = math.sqrt(variances[best])
    return costs[best], Kernel(length_scale, signal_std, signal_std * float(_NOISE_RATIOS[best]))
