"""The squared-exponential kernel, for numbers and for symbols."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import casadi as ca
import numpy as np
from numpy.typing import ArrayLike, NDArray

from gustline.files.documents import require, require_positive

Array: TypeAlias = NDArray[Any]

# Of the signal variance. It bounds the condition of a basis that is dense against the length scale.
_JITTER = 1e-9


@dataclass(frozen=True)
class Kernel:
    """k(a, b) = signal_std² exp(−(a − b)² / 2 length_scale²), seen through white noise."""

    length_scale: float
    """In the unit of the function's argument."""
    signal_std: float
    """Of the function's prior, in the unit of its values."""
    noise_std: float
    """Of each observation, in that unit."""

    def __post_init__(self) -> None:
        require_positive(self, "length_scale", "signal_std", "noise_std")

    def __call__(self, a: ArrayLike, b: ArrayLike) -> Array:
        """The covariance of every `a` with every `b`, without the noise."""
        distances = np.subtract.outer(a, b) / self.length_scale
        return self.signal_std**2 * np.exp(-0.5 * distances**2)

    def factor(self, points: Array) -> Array:
        """The lower Cholesky factor L of the prior covariance at `points`."""
        jitter = _JITTER * self.signal_std**2 * np.eye(len(points))
        return np.linalg.cholesky(self(points, points) + jitter)


def kernel_expression(x: Any, points: Any, length_scale: Any, signal_std: Any) -> ca.SX:
    """The column k(points, x). Any argument may be symbolic."""
    distances = (ca.SX(points) - x) * (1 / length_scale)
    return signal_std**2 * ca.exp(-0.5 * distances**2)


def mean_expression(x: Any, points: Any, weights: Any, length_scale: Any, signal_std: Any) -> ca.SX:
    """A curve's mean, Σ weightsᵢ k(pointsᵢ, x), to optimise over. Any argument may be symbolic.

    Args:
        x: Where it is taken, in the unit of the points.
        points: Those of a `Curve` or a `RecursiveGP`.
        weights: Its `weights`.
        length_scale: That of its kernel.
        signal_std: Likewise.
    """
    return signal_std**2 * ca.dot(ca.SX(weights), kernel_expression(x, points, length_scale, 1))


def finite_vector(values: ArrayLike, name: str) -> Array:
    """A read-only copy of `values`, which must be one or more finite numbers."""
    vector = np.array(values, dtype=float)
    require(
        vector.ndim == 1 and vector.size and np.isfinite(vector).all(),
        f"`{name}` must be a list of one or more finite numbers",
    )
    vector.flags.writeable = False
    return vector


def observations(x: ArrayLike, y: ArrayLike) -> tuple[Array, Array]:
    x, y = finite_vector(x, "x"), finite_vector(y, "y")
    require(len(x) == len(y), f"`x` has {len(x)} values and `y` has {len(y)}; give as many of each")
    return x, y
