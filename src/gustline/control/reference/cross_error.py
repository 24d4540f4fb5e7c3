"""The error that an onboard estimator makes across the path's acceleration, learned and undone.

Its heading is a few degrees off, so between slow fixes it integrates each acceleration a little to
one side. That error follows from the path alone, so it can be met ahead of time, with no feedback.
"""

import casadi as ca

from gustline import jit
from gustline.control.model.symbols import clip_norm
from gustline.control.signals import Estimate

_LEFT = ca.DM([[0, -1], [1, 0]])
_MEMORY = 30.0  # s
_PRIOR = ca.DM([6, 9])  # m²/s³ and m²/s⁵: as if a second of brisk flight had shown no error
_REACH = 3.0  # √s, times the position's drift: an estimator that drifts little errs little


class CrossErrorMemory(jit.Record):
    """A least-squares fit to the path's acceleration and its jerk, which are nearly orthogonal."""

    products = jit.field("m²/s and m²/s²", 2)  # of the error with each, turned to the left
    squares = jit.field("m²/s³ and m²/s⁵", 2)
    fit = jit.field("s², s³ and m", 3)  # its two factors, and the most that it may amount to


def learn(memory: CrossErrorMemory, estimate: Estimate, flat: ca.SX, error: ca.SX) -> None:
    """From the path's flat outputs, and the `error` that feedback alone would leave [m]."""
    now, past, sideways = estimate.symbols, memory.symbols, _LEFT @ flat[:2, 2:4]
    keep, reach = _MEMORY / (_MEMORY + now.elapsed), _REACH * now.position_drift[0]
    products = keep * past.products + now.elapsed * sideways.T @ clip_norm(error[:2], reach)
    squares = keep * past.squares + now.elapsed * ca.sum1(sideways**2).T
    fit = ca.vertcat(products / (squares + _PRIOR), reach)
    memory.update(products=products, squares=squares, fit=fit)


def expected(fit: ca.SX, flat: ca.SX) -> ca.SX:
    """(2, 2): the error in x and y, and its rate."""
    error = _LEFT @ (fit[0] * flat[:2, 2:4] + fit[1] * flat[:2, 3:5])
    return error * ca.fmin(1, fit[2] / (ca.norm_2(error[:, 0]) + 1e-9))
