"""A GP of an odd function in a basis that does not depend on its hyperparameters.

The input x is warped to an angle φ = 2 atan(x / scale), and f = Σⱼ wⱼ sin jφ with independent
weights. So f(0) = 0, f fades far from the origin, and a kernel is only a prior on the weights:
changing it loses nothing that was learned.
"""

import casadi as ca

_SMOOTHNESS = 2.5  # Matérn's ν; its heavy tail lets too long a length scale be found out


def slope(weights: ca.SX, squared: ca.SX) -> ca.SX:
    """f(x) / t, given t² for t = x / scale. Clenshaw's recurrence needs no trigonometry."""
    shrink = 2 / (1 + squared)
    twice_cosine, later, latest = 2 * shrink - 2, 0, 0
    for weight in reversed(ca.vertsplit(weights)):
        later, latest = weight - latest + twice_cosine * later, later
    return shrink * later


def prior_variances(count: int, log_hyperparameters: ca.SX) -> ca.SX:
    """Of each weight, for the logarithms of a length scale (in φ) and of the signal's std."""
    length, std = ca.vertsplit(ca.exp(log_hyperparameters))
    frequencies = ca.DM(range(1, count + 1))
    spectrum = (1 + (length * frequencies) ** 2 / (2 * _SMOOTHNESS)) ** -int(_SMOOTHNESS + 0.5)
    return 2 * std**2 * spectrum / ca.sum1(spectrum)


def evidence_step(
    means: ca.SX,
    variances: ca.SX,
    priors: ca.SX,
    log_hyperparameters: ca.SX,
    start: ca.SX,
    spread: float,
) -> ca.SX:
    """A Fisher-scoring step on the marginal likelihood of all data so far.

    The posterior of the weights holds all that is needed: ∂ log p / ∂ log sⱼ is
    ½ ((μⱼ² + Σⱼⱼ) / sⱼ − 1) for prior variance sⱼ. The posterior was found under `priors`, which
    may be a little behind the hyperparameters. A Gaussian of std `spread` about `start` keeps the
    step defined where the data say nothing.
    """
    spectrum = prior_variances(means.numel(), log_hyperparameters)
    sensitivity = ca.jacobian(ca.log(spectrum), log_hyperparameters)
    determined = 1 - variances / priors
    score = (means**2 / priors - determined) / 2
    information = ca.fmax(determined**2 / 2, score)
    gradient = sensitivity.T @ score - (log_hyperparameters - start) / spread**2
    curvature = sensitivity.T @ ca.diag(information) @ sensitivity + ca.SX.eye(2) / spread**2
    return ca.solve(curvature, gradient)
