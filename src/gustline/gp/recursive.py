"""Huber's recursive Gaussian process, whose cost per observation never grows."""

import math
from functools import cache
from typing import Self

import casadi as ca
import numpy as np
from numpy.typing import ArrayLike

from gustline.files.documents import require
from gustline.gp.curve import Curve
from gustline.gp.kernel import Array, Kernel, kernel_expression
from gustline.jit import compile_function

# Added to each whitened variance at each update. It outweighs rounding, which over millions of
# updates could otherwise leave a variance negative.
_VARIANCE_FLOOR = 1e-14


class RecursiveGP:
    """Huber's recursive GP: a Gaussian over a function's values, updated by each observation.

    Args:
        points: Up to 200 fixed arguments, at which the values are held.
        kernel: The prior, and the observations' noise.
        forgetting: The share of what was learned that returns to the prior at each update.
    """

    def __init__(self, points: ArrayLike, kernel: Kernel, *, forgetting: float = 0.0) -> None:
        require(0 <= forgetting < 1, f"`forgetting` is {forgetting}; give at least 0, and below 1")
        self.points, self.kernel = Curve.prior(points, kernel).points, kernel
        self._factor = kernel.factor(self.points)
        self._lower = np.triu_indices(len(self.points))[::-1]  # in CasADi's order, by columns
        self._step = step = compile_function(update_function(len(self.points)))
        step["points"][:] = self.points
        step["whitener"][:] = np.linalg.inv(self._factor)[self._lower]
        step["settings"][:] = kernel.length_scale, kernel.signal_std, kernel.noise_std, forgetting
        self.reset()

    @property
    def weights(self) -> Array:
        """K⁻¹ mean, for `mean_expression`. Each update rewrites this array in place."""
        return self._step["weights"]

    @classmethod
    def from_curve(cls, curve: Curve, *, forgetting: float = 0.0) -> Self:
        """Go on learning from `curve`, with `forgetting` as for a new one."""
        process = cls(curve.points, curve.kernel, forgetting=forgetting)
        process._hold(*curve.whitened())
        return process

    def reset(self) -> None:
        """Return to the prior."""
        self._hold(np.zeros(len(self.points)), np.eye(len(self.points)))

    def update(self, x: float, y: float) -> None:
        """Learn that the function was seen as `y` at `x`. A pair that is not finite is skipped."""
        if math.isfinite(x + y):
            self._step["observation"][:] = x, y
            self._step()

    def predict(self, x: ArrayLike) -> tuple[Array, Array]:
        """The function's mean and standard deviation at `x`, without the noise."""
        return self.curve.predict(x)

    @property
    def curve(self) -> Curve:
        """A snapshot, which later updates leave alone."""
        covariance = np.empty_like(self._factor)
        covariance[self._lower] = covariance.T[self._lower] = self._step["covariance"]
        factor = self._factor
        mean = factor @ self._step["mean"]
        return Curve(self.points, mean, factor @ covariance @ factor.T, self.kernel)

    def _hold(self, mean: Array, covariance: Array) -> None:
        self._step["mean"][:] = mean
        self._step["covariance"][:] = covariance[self._lower]
        self.weights[:] = np.linalg.solve(self._factor.T, mean)


@cache
def update_function(size: int) -> ca.Function:
    """One update, on values whitened by the prior's Cholesky factor L so that K is never inverted.

        φ = L⁻¹ k(points, x),    s = k(x, x) − φᵀφ + φᵀ P φ + σn²,
        m ← m + P φ (y − φᵀ m) / s,    P ← P − P φ φᵀ P / s.

    Only lower triangles are stored, so P stays symmetric.
    """
    lower = ca.Sparsity.lower(size)
    lengths = {"observation": 2, "settings": 4, "points": size, "mean": size}
    lengths |= {"whitener": lower.nnz(), "covariance": lower.nnz()}
    inputs = {name: ca.SX.sym(name, length) for name, length in lengths.items()}
    x, y = ca.vertsplit(inputs["observation"])
    length_scale, signal_std, noise_std, forgetting = ca.vertsplit(inputs["settings"])
    whitener = ca.SX(lower, inputs["whitener"])

    mean = ca.sqrt(1 - forgetting) * inputs["mean"]
    covariance = (1 - forgetting) * ca.SX(lower, inputs["covariance"])
    covariance += (forgetting + _VARIANCE_FLOOR) * ca.SX.eye(size)

    features = whitener @ kernel_expression(x, inputs["points"], length_scale, signal_std)
    spread = ca.tril2symm(covariance) @ features
    off_basis = ca.fmax(signal_std**2 - ca.sumsqr(features), 0)
    gain = spread * (1 / (off_basis + ca.dot(features, spread) + noise_std**2))
    mean += gain * (y - ca.dot(features, mean))
    covariance -= ca.tril(gain @ spread.T)

    outputs = [mean, ca.vertcat(*covariance.nonzeros()), whitener.T @ mean]
    names = ["next_mean", "next_covariance", "weights"]
    return ca.Function("recursive_gp", list(inputs.values()), outputs, list(inputs), names)
