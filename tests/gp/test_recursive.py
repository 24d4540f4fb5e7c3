import subprocess
import sys

import casadi as ca
import numpy as np
import pytest
from numpy.testing import assert_allclose

from gustline.files import InputError
from gustline.gp import Curve, ExactGP, Kernel, RecursiveGP, mean_expression

POINTS = np.linspace(-5, 5, 12)
KERNEL = Kernel(length_scale=1.3, signal_std=2.0, noise_std=0.2)
GRID = np.linspace(-8, 8, 41)


def learned(x, y, kernel=KERNEL, points=POINTS, **options):
    process = RecursiveGP(points, kernel, **options)
    for pair in zip(x, y, strict=True):
        process.update(*pair)
    return process


def noisy_sine(x, seed=0):
    return x, np.sin(x) + 0.2 * np.random.default_rng(seed).normal(size=len(x))


def test_it_matches_the_batch_gp_where_the_data_lie_on_its_basis():
    x, y = noisy_sine(np.random.default_rng(1).choice(POINTS, 150))
    assert_allclose(learned(x, y).predict(GRID), ExactGP(x, y, KERNEL).predict(GRID), atol=2e-6)


def test_it_matches_hubers_equations_off_the_basis():
    x, y = noisy_sine(np.random.default_rng(2).uniform(-6, 6, 100))
    prior = KERNEL(POINTS, POINTS)
    mean, covariance = np.zeros(len(POINTS)), prior.copy()
    for at, seen in zip(x, y, strict=True):
        cross = KERNEL(at, POINTS)
        row = np.linalg.solve(prior, cross)
        variance = KERNEL(at, at) - row @ cross + row @ covariance @ row
        gain = covariance @ row / (variance + KERNEL.noise_std**2)
        mean = mean + gain * (seen - row @ mean)
        covariance = covariance - np.outer(gain, row @ covariance)
    for curve in (learned(x, y).curve, Curve.fit(POINTS, KERNEL, x, y)):
        assert_allclose(curve.mean, mean, atol=1e-5)
        assert_allclose(curve.covariance, covariance, atol=1e-6)


def test_the_live_weights_give_the_mean_in_an_expression():
    process = RecursiveGP(POINTS, KERNEL)
    weights = process.weights
    for pair in zip(*noisy_sine(GRID), strict=True):
        process.update(*pair)
    symbols = [ca.SX.sym("s", size) for size in (1, len(POINTS), len(POINTS), 1, 1)]
    mean = ca.Function("mean", symbols, [mean_expression(*symbols)])
    expected = process.predict(0.7)[0]
    assert float(mean(0.7, POINTS, weights, 1.3, 2.0)) == pytest.approx(expected)
    assert float(mean_expression(0.7, POINTS, weights, 1.3, 2.0)) == pytest.approx(expected)
    assert_allclose(process.curve.weights, weights, atol=1e-9)


def test_learning_resumes_from_a_snapshot_which_stays_as_it_was():
    x, y = noisy_sine(np.random.default_rng(3).uniform(-5, 5, 60))
    first = learned(x[:30], y[:30])
    snapshot, before = first.curve, first.predict(GRID)
    resumed = RecursiveGP.from_curve(snapshot)
    for pair in zip(x[30:], y[30:], strict=True):
        first.update(*pair)
        resumed.update(*pair)
    assert_allclose(resumed.predict(GRID), first.predict(GRID), atol=1e-9)
    assert_allclose(snapshot.predict(GRID), before)


def test_a_dense_basis_survives_an_hour_at_one_place_and_still_learns_elsewhere():
    process = RecursiveGP(POINTS, Kernel(length_scale=30.0, signal_std=10.0, noise_std=1e-4))
    for _ in range(360_000):
        process.update(0.3, 1.3)
    for x in np.tile(POINTS, 20):
        process.update(x, 1 + x)
    mean, std = RecursiveGP.from_curve(process.curve).predict(POINTS)
    assert_allclose(mean, 1 + POINTS, atol=1e-3)
    assert ((std > 0) & (std < 1e-2)).all()


def test_forgetting_follows_a_change_that_plain_learning_averages():
    x, y = np.zeros(2000), np.repeat([1.0, -1.0], 1000)
    assert learned(x, y).predict(0.0)[0] == pytest.approx(0, abs=0.01)
    assert learned(x, y, forgetting=1e-3).predict(0.0)[0] == pytest.approx(-1, abs=0.01)


def test_reset_and_unusable_observations_leave_the_prior():
    process = learned([1.0], [5.0])
    process.reset()
    for pair in ((np.nan, 1.0), (1.0, np.inf), (1e200, 1.0)):
        process.update(*pair)
    assert_allclose(process.predict(GRID), [0 * GRID, 0 * GRID + 2], atol=1e-6)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Kernel(0.0, 1.0, 1.0), "length_scale"),
        (lambda: Kernel(1.0, 1.0, np.nan), "noise_std"),
        (lambda: RecursiveGP([], KERNEL), "points"),
        (lambda: RecursiveGP(np.arange(201), KERNEL), "limit of 200"),
        (lambda: RecursiveGP(POINTS, KERNEL, forgetting=1.0), "forgetting"),
        (lambda: Curve(POINTS, POINTS, np.eye(3), KERNEL), "12 x 12"),
        (lambda: Curve.fit(POINTS, KERNEL, [1, 2], [1]), "as many"),
        (lambda: ExactGP(np.zeros(5001), np.zeros(5001), KERNEL), "limit of 5,000"),
    ],
)
def test_bad_values_are_named(make, words):
    with pytest.raises(InputError, match=words):
        make()


def test_importing_the_package_leaves_scipy_alone():
    check = "import sys, gustline.gp, gustline.trajectory; sys.exit('scipy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
