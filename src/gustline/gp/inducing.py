"""Inducing points, chosen by a Gaussian mixture."""

import numpy as np
from numpy.typing import ArrayLike

from gustline.files.documents import require
from gustline.gp.curve import MAX_POINTS
from gustline.gp.kernel import Array, finite_vector

_BINS = 2_000
_ITERATIONS = 100


def inducing_points(x: ArrayLike, count: int = 20) -> Array:
    """The sorted means of a mixture of `count` Gaussians fitted to `x` by expectation–maximisation.

    The means start halfway between the data's quantiles and an even grid: the choice needs no
    seed, and a long hover cannot draw every point to one place.
    """
    x = finite_vector(x, "x")
    require(1 <= count <= MAX_POINTS, f"`count` is {count}; give 1 to {MAX_POINTS}")
    counts, edges = np.histogram(x, _BINS)
    centres = (edges[1:] + edges[:-1])[counts > 0, None] / 2
    counts = counts[counts > 0, None]
    levels, span = (np.arange(count) + 0.5) / count, edges[-1] - edges[0]
    means = (np.quantile(x, levels) + edges[0] + span * levels) / 2
    variances, shares = np.full(count, (span / count / 2) ** 2), np.ones(count)
    least_variance = (span / count / 10) ** 2
    for _ in range(_ITERATIONS):
        scores = np.log(shares) - (np.log(variances) + (centres - means) ** 2 / variances) / 2
        owned = np.exp(scores - scores.max(axis=1, keepdims=True))
        owned *= counts / owned.sum(axis=1, keepdims=True)
        # A faint pull to where it was keeps a component that owns no data in place.
        shares = owned.sum(axis=0) + 1e-9
        means = means + (owned * (centres - means)).sum(axis=0) / shares
        variances = (owned * (centres - means) ** 2).sum(axis=0) / shares + least_variance
    return np.sort(means)
