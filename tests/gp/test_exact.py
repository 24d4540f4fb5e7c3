from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal

from gustline.gp import ExactGP, Kernel, inducing_points

KERNEL = Kernel(length_scale=0.8, signal_std=1.5, noise_std=0.1)


def covariance(a, b):
    return 1.5**2 * np.exp(-((a[:, None] - b) ** 2) / (2 * 0.8**2))


def drawn(count):
    generator = np.random.default_rng(0)
    x = generator.uniform(-10, 10, count)
    prior = covariance(x, x) + 0.1**2 * np.eye(count)
    return x, np.linalg.cholesky(prior) @ generator.normal(size=count), prior


def test_the_posterior_is_the_conditioned_gaussian():
    x, y, prior = drawn(30)
    grid = np.linspace(-11, 11, 9)
    gain = covariance(grid, x) @ np.linalg.inv(prior)
    posterior = covariance(grid, grid) - gain @ covariance(x, grid)
    process = ExactGP(x, y, KERNEL)
    assert_allclose(process.predict(grid), [gain @ y, np.sqrt(posterior.diagonal())], atol=1e-9)
    assert process.log_likelihood == pytest.approx(multivariate_normal(cov=prior).logpdf(y))
    draws = process.sample(grid, 40_000, seed=1)
    assert_allclose(draws.mean(axis=0), gain @ y, atol=0.03)
    assert_allclose(np.cov(draws.T), posterior, atol=0.05)


def test_maximum_likelihood_finds_the_kernel_that_made_the_data():
    x, y, _ = drawn(200)
    fitted = ExactGP.fit(x, y)
    for name, tolerance in (("length_scale", 0.15), ("signal_std", 0.35), ("noise_std", 0.15)):
        value = getattr(fitted.kernel, name)
        assert value == pytest.approx(getattr(KERNEL, name), rel=tolerance)
        for factor in (0.93, 1.07):
            nearby = ExactGP(x, y, replace(fitted.kernel, **{name: value * factor}))
            assert nearby.log_likelihood < fitted.log_likelihood


@pytest.mark.parametrize("x", [[1.0], [2.0] * 5, [0.0, 1.0, 2.0]])
@pytest.mark.parametrize("level", [0.0, 3.0])
def test_data_without_variety_still_fit(x, level):
    mean, std = ExactGP.fit(x, np.full(len(x), level)).predict(x)
    assert (np.abs(mean - level) <= 3.1 * np.maximum(std, 0.01) + level * (len(x) == 1)).all()


def test_inducing_points_find_clusters():
    generator = np.random.default_rng(0)
    x = np.concatenate([generator.normal(centre, 0.2, 500) for centre in (-4, 1, 3)])
    assert_allclose(inducing_points(x, 3), [-4, 1, 3], atol=0.05)


def test_a_long_hover_leaves_inducing_points_for_the_rest_of_the_flight():
    generator = np.random.default_rng(0)
    x = np.append(generator.normal(0, 0.01, 50_000), generator.uniform(-10, 10, 1000))
    points = inducing_points(x)
    assert len(points) == 20
    assert np.diff([-10, *points, 10]).max() < 3
    assert np.isfinite(inducing_points(np.zeros(5))).all()
