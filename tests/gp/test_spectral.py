"""The spectral GP of the `adaptive` learner, against plain NumPy."""

import casadi as ca
import numpy as np

from gustline.gp import spectral


def sines(t, count):
    return np.sin(np.outer(2 * np.arctan(t), np.arange(1, count + 1)))


def test_the_spectral_curve_is_a_sum_of_sines():
    weights, t = np.random.default_rng(2).normal(size=9), np.linspace(-4, 4, 11)
    values = [float(spectral.slope(ca.DM(weights), x**2)) * x for x in t]
    np.testing.assert_allclose(values, sines(t, 9) @ weights, atol=1e-12)


def test_evidence_steps_reach_the_batch_gps_maximum_likelihood():
    from scipy.optimize import minimize

    random = np.random.default_rng(3)
    t = random.uniform(-1, 1, 80)
    y = np.sign(t) * np.exp(-(((abs(t) - 0.5) / 0.12) ** 2) / 2) + 0.05 * random.normal(size=80)
    basis, start = sines(t, 16), np.log([1.5, 0.1])

    def prior(logs):
        return spectral.prior_variances(16, ca.DM(logs)).full().ravel()

    def cost(logs):
        K = basis * prior(logs) @ basis.T + 0.05**2 * np.eye(len(t))
        return y @ np.linalg.solve(K, y) + np.linalg.slogdet(K)[1] + np.sum((logs - start) ** 2) / 4

    symbols = [
        *(ca.SX.sym(name, 16) for name in ("means", "variances", "priors")),
        ca.SX.sym("l", 2),
    ]
    step = ca.Function("step", symbols, [spectral.evidence_step(*symbols, start, 2.0)])
    logs = start
    for _ in range(100):
        covariance = np.linalg.inv(np.diag(1 / prior(logs)) + basis.T @ basis / 0.05**2)
        mean = covariance @ basis.T @ y / 0.05**2
        change = step(mean, covariance.diagonal(), prior(logs), logs)
        logs = logs + change.full().ravel().clip(-0.3, 0.3) / 2
    np.testing.assert_allclose(logs, minimize(cost, start).x, atol=1e-3)
