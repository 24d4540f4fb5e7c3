"""The drag GP's length scales and signal sizes, adapted inside the filter."""

import casadi as ca
import numpy as np

from gustline import jit
from gustline.control.estimation.kalman import Kalman
from gustline.control.model.adaptive import CURVES
from gustline.control.model.symbols import clip
from gustline.gp import spectral

_SPREAD = 2.0  # of their logarithms, about the start
_LONGEST_STEP = 0.3
_WORTHWHILE_CHANGE = 1.5  # times a weight's prior variance; each costs a pass over the covariance
# Of the length scale and of the signal's std [m/s²]. Hours of one path drive that std to its bound,
# and a larger GP then takes the physical drag's place, which spoils the wind and the mass.
_BOUNDS = np.log([0.05, 0.003]), np.log([1.0, 0.5])


def _retune(harmonics: int) -> ca.Function:
    means, variances, priors = (ca.SX.sym(name, harmonics) for name in ("μ", "Σ", "s"))
    now, start = ca.SX.sym("now", 2), ca.SX.sym("start", 2)
    step = spectral.evidence_step(means, variances, priors, now, start, _SPREAD)
    step *= ca.fmin(0.5, _LONGEST_STEP / (ca.mmax(ca.fabs(step)) + 1e-12))
    low, high = _BOUNDS
    moved = clip(now + step, ca.fmin(low, now), ca.fmax(high, now))
    outputs = [moved, spectral.prior_variances(harmonics, moved)]
    return ca.Function("retune", [means, variances, priors, now, start], outputs, {"cse": True})


class Hyperparameters:
    """Of the weights that end the filter's mean."""

    def __init__(self, program: jit.Program, kalman: Kalman, harmonics: int) -> None:
        self._kalman, self._harmonics = kalman, harmonics
        self._values = program.array("hyperparameters", CURVES, 2)
        self._start = program.array("first_hyperparameters", CURVES, 2)
        self._moved = program.array("next_hyperparameters", 2)
        self._priors = program.array("weight_variances", CURVES * harmonics)
        self._wanted = program.array("next_weight_variances", harmonics)
        self.turn, self._enabled = program.array("turn"), program.array("tunes_hyperparameters")
        self.known = self._values, self._priors

    def tune(self) -> None:
        if self._harmonics:
            with jit.when(self._enabled[()] > 0):
                self._retune_one_weight()

    def _retune_one_weight(self) -> None:
        """The weights take turns to get their new prior, so that every step costs the same."""
        kalman, harmonics = self._kalman, self._harmonics
        turn = self.turn[()].as_index()
        curve = turn / harmonics
        harmonic = turn - curve * harmonics
        first = len(kalman.mean) - len(self._priors) + curve * harmonics
        with jit.when(harmonic.equals(0)):
            means = kalman.mean.window(first, harmonics)
            variances = kalman.covariance.diagonal.window(first, harmonics)
            now, start = self._values[curve], self._start[curve]
            weights = means, variances, self._priors.window(turn, harmonics)
            jit.call(_retune(harmonics), *weights, now, start, self._moved, self._wanted)
            jit.copy(now, self._moved)
        wanted, prior = self._wanted[harmonic], self._priors[turn]
        with jit.when(jit.maximum(wanted, prior) > _WORTHWHILE_CHANGE * jit.minimum(wanted, prior)):
            self._change_prior(first + harmonic, prior, wanted)
            self._priors[turn] = wanted
        self.turn[()] = jit.select(turn < len(self._priors) - 1, self.turn[()] + 1, 0.0)

    def _change_prior(self, weight: jit.Value, prior: jit.Value, wanted: jit.Value) -> None:
        """Loosening a prior leaves what the data told, as a difference of two precisions.

        In single precision much of that is rounding, which loosening again and again would magnify
        until the filter diverges. So there the weight gains the same variance, by itself.
        """
        kalman, exact, change = self._kalman, wanted > 0, 1 / wanted - 1 / prior
        if jit.target().single:
            exact, variances = change > 0, kalman.covariance.diagonal
            with jit.when(~exact):
                told = jit.maximum(1 / variances[weight] - 1 / prior, 0.0)
                variances[weight] = jit.maximum(variances[weight], 1 / (told + 1 / wanted))
        with jit.when(exact):
            kalman.add_precision(weight, change)
