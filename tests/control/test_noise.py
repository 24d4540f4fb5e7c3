"""The noise levels' gradient and information, against a plain Kalman filter's likelihood."""

import numpy as np
import pytest

from gustline.control.estimation import noise

H, STEPS = 0.01, 60
READS = np.array([[1, 0, 0, 0, 0], [0, 1, 0, 1, 0], [0, 0, 1, 0, 1]])  # value, rate, push
LEVELS = 2 * np.log([0.02, 0.2, 1.5, 0.1, 0.5, 0.003, 0.03, 0.3])
FIRST_VARIANCE = 1e-3


def plain_filter(levels, damping, present, readings):
    """Each reading's innovation and its variance, which are 0 and 1 for one that is absent."""
    variances = np.exp(levels)
    F = np.diag(1 / (1 + H * np.array([0, damping, *[noise._FADING] * 3])))
    F[0, 1] = F[1, 2] = H
    x, P = np.zeros(5), FIRST_VARIANCE * np.eye(5)
    innovations, spreads = np.zeros(present.shape), np.ones(present.shape)
    for k in range(STEPS):
        x, P = F @ x, F @ P @ F.T + np.diag(variances[:5] * H)
        for i in np.flatnonzero(present[k]):
            innovations[k, i] = readings[k, i] - READS[i] @ x
            spreads[k, i] = READS[i] @ P @ READS[i] + variances[5 + i]
            K = P @ READS[i] / spreads[k, i]
            x, P = x + K * innovations[k, i], P - np.outer(K, K) * spreads[k, i]
    return innovations, spreads


@pytest.mark.parametrize(("damping", "shares"), [(0, (1, 1, 1)), (30, (0.3, 0.8, 0))])
def test_the_score_is_the_likelihoods_gradient(damping, shares):
    random = np.random.default_rng(0)
    present = random.uniform(size=(STEPS, 3)) < shares
    given = damping, present, random.normal(size=(STEPS, 3)) * (0.006, 0.05, 0.4)
    innovations, spreads = plain_filter(LEVELS, *given)

    advance, score, total = noise.advance(), noise.score(), np.zeros((2, len(LEVELS)))
    covariance = FIRST_VARIANCE * np.eye(5)[np.triu_indices(5)]
    memories = [np.zeros(score.size1_in(0))] * len(LEVELS)
    for whitened, fused in zip(innovations / np.sqrt(spreads), present * 1.0, strict=True):
        covariance, step = advance(covariance, np.exp(LEVELS), whitened, fused, H, damping)
        for level, memory in enumerate(memories):
            memories[level], *evidence = score(memory, level, step)
            total[:, level] += [float(part) for part in evidence]

    for (gradient, information), step in zip(total.T, 1e-5 * np.eye(len(LEVELS)), strict=True):
        ends = np.array([plain_filter(LEVELS + sign * step, *given) for sign in (1, -1)])
        more, less = (-np.sum(v**2 / S + np.log(S)) / 2 for v, S in ends)
        assert gradient == pytest.approx((more - less) / 2e-5, rel=1e-6, abs=1e-7)
        dv, dS = (ends[0] - ends[1]) / 2e-5
        fisher = np.sum(dv**2 / spreads + (dS / spreads) ** 2 / 2)
        assert information == pytest.approx(fisher, rel=1e-6, abs=1e-12)
