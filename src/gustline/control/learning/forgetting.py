"""How fast `adaptive` forgets each parameter: process noise that tunes itself.

In a filter whose forgetting is right, successive corrections to a parameter are uncorrelated.
Their running sum, squared and divided by its expected variance, is then about 1. Well above that,
the parameter moves faster than the filter allows; below, it is being shaken for nothing.
"""

import casadi as ca
import numpy as np

from gustline import jit
from gustline.control.learning.excitation import Motion
from gustline.control.model.adaptive import CURVES, AdaptiveForm
from gustline.control.model.symbols import clip

# How far each parameter may wander in a second, at least and at most, in its own unit.
_CALM = {"wind": (2e-3, 2e-3, 1e-3), "lightness": 3e-4, "health": 3e-4}
_WILD = {"wind": (0.5, 0.5, 0.005), "lightness": 0.01, "health": 0.01}
_WINDOWS = {"wind": 2.0, "lightness": 1.0, "health": 1.0}  # s
_PACES = {"wind": 0.6, "lightness": 1.0, "health": 1.0}  # 1/s
_TOLERATED_TREND, _LARGEST_TREND = 2.0, 10.0

# A payload or a fault comes at once. It shows as a trend of about three standard deviations.
_JUMPS = {"lightness": 0.2, "health": 0.2}
_JUMP_WINDOW, _JUMP_TREND = 0.05, 8.0

# Drag times wind is not linear. What linearising leaves out is counted as a wandering force.
_CURVATURE_WEIGHT, _MOST_CURVATURE_NOISE = 4.0, 0.55**2
_FIRST_NOISE = ca.DM([0.5, 0.5, 0.7]) ** 2  # and so, at the start, is what the held drag misses


class ForgettingMemory(jit.Record):
    """For the wind, the lightness and each rotor's health."""

    rate = jit.field("variance per second", "lasting")
    level = jit.field("logarithm of the rate over the least", "lasting")
    quick_sum = jit.field("the parameter's", "lasting")
    quick_variance = jit.field("its square", "lasting")
    slow_sum = jit.field("the parameter's", "lasting")
    slow_variance = jit.field("its square", "lasting")


def count(form: AdaptiveForm) -> int:
    return form.fields.places["health"].stop


def update(
    memory: ForgettingMemory, form: AdaptiveForm, change: ca.SX, expected: ca.SX, elapsed: ca.SX
) -> None:
    """From this step's `change` of each parameter, and its `expected` square."""
    past = memory.symbols

    def table(values: dict) -> ca.DM:
        return ca.DM(form.fields.pack(0.0, **values)[: count(form)])

    def trend(total: ca.SX, variance: ca.SX, window: ca.DM | float) -> tuple[ca.SX, ca.SX, ca.SX]:
        keep = window / (window + elapsed)
        total, variance = keep * total + change, keep**2 * variance + ca.fmax(expected, 0)
        return total, variance, total**2 / (variance + 1e-30)

    quick_sum, quick_variance, sudden = trend(past.quick_sum, past.quick_variance, _JUMP_WINDOW)
    slow_sum, slow_variance, steady = trend(past.slow_sum, past.slow_variance, table(_WINDOWS))
    rise = table(_PACES) * elapsed * (ca.fmin(steady, _LARGEST_TREND) - _TOLERATED_TREND)
    level = clip(past.level + rise, 0, 2 * ca.log(table(_WILD) / table(_CALM)))
    alarm = clip(sudden / _JUMP_TREND - 1, 0, 1)
    memory.update(
        rate=table(_CALM) ** 2 * ca.exp(level) + alarm * table(_JUMPS) ** 2,
        level=level,
        quick_sum=quick_sum,
        quick_variance=quick_variance,
        slow_sum=slow_sum,
        slow_variance=slow_variance,
    )


def first_force_noise(form: AdaptiveForm, variances: ca.SX, motion: Motion, scale: ca.SX) -> ca.SX:
    """The least variance per second of the force, while drag and wind are both uncertain."""
    of = form.fields.named(variances)
    orders = ca.DM(np.tile(np.arange(1, form.harmonics + 1), CURVES))
    slope = of.rotor_drag[[0, 0, 1]] + of.linear_drag + of.quadratic_drag * scale**2 / 2
    slope += ca.dot(orders**2, ca.vec(of.weights)) / scale**2
    # Noise that outlasts its cause biases the filter, so with practice it ends.
    curvature = _CURVATURE_WEIGHT * slope * ca.sum1(of.wind) * motion.inexperience
    return ca.fmin(curvature + (1 - motion.maturity) * _FIRST_NOISE, _MOST_CURVATURE_NOISE)
