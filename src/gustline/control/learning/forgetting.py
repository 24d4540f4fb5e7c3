"""How fast `adaptive` forgets each parameter: process noise that tunes itself.

In a filter whose forgetting is right, successive corrections to a parameter are uncorrelated.
Their running sum, squared and divided by its expected variance, is then about 1. Well above that,
the parameter moves faster than the filter allows; below, it is being shaken for nothing.
"""

from typing import Any, NamedTuple

import casadi as ca
import numpy as np

from gustline import jit
from gustline.control.learning.excitation import Motion
from gustline.control.model.adaptive import CURVES, AdaptiveForm
from gustline.control.model.symbols import clip


class _Change(NamedTuple):
    """How far an unknown may wander in a second, in its own unit."""

    calm: Any  # at least
    wild: Any  # at most
    jump: float = 0.0  # more, while it seems to have jumped
    window: float = 1.0  # s, over which its corrections are summed
    pace: float = 1.0  # 1/s


_CHANGES = {
    "wind": _Change((2e-3, 2e-3, 1e-3), (0.5, 0.5, 0.005), window=2.0, pace=0.6),
    "lightness": _Change(3e-4, 0.01, 0.2),
    "health": _Change(3e-4, 0.01, 0.2),
    "velocity_lag": _Change(1e-4, 0.02, 0.05),
    "velocity_scale": _Change(1e-4, 0.05, 0.1),
    "attitude_lag": _Change(1e-4, 0.01, 0.03),
    "accelerometer_lag": _Change(1e-4, 0.01, 0.03),
    "mounting": _Change(1e-4, 0.03, window=0.5, pace=3.0),  # a simple filter leans in each turn
}
# A shock or a tumble drags these along too, so it is no evidence that they have changed.
_RESPONSES = {
    "torque_gain": _Change(1e-3, 0.1, 0.3),  # a payload adds inertia
    "rate_scale": _Change(1e-4, 0.1, pace=3.0),
    "delay": _Change(5e-4, 0.02, 0.04),  # a link's queue fills and empties
    "position_lag": _Change(1e-4, 0.02, pace=3.0),
}
_CHANGES |= _RESPONSES
_TOLERATED_TREND, _LARGEST_TREND = 2.0, 10.0
# A payload or a fault comes at once. It shows as a trend of about three standard deviations.
_JUMP_WINDOW, _JUMP_TREND = 0.05, 8.0

# Drag times wind is not linear. What linearising leaves out is counted as a wandering force.
_CURVATURE_WEIGHT, _MOST_CURVATURE_NOISE = 4.0, 0.55**2
_FIRST_NOISE = ca.DM([0.5, 0.5, 0.7]) ** 2  # and so, at the start, is what the held drag misses


class ForgettingMemory(jit.Record):
    """For each of the unknowns at the `entries`."""

    rate = jit.field("variance per second", "lasting")
    level = jit.field("logarithm of the rate over the least", "lasting")
    quick_sum = jit.field("the parameter's", "lasting")
    quick_variance = jit.field("its square", "lasting")
    slow_sum = jit.field("the parameter's", "lasting")
    slow_variance = jit.field("its square", "lasting")


def entries(places: dict[str, slice]) -> list[int]:
    """Those of the filter's unknowns, at these `places`, that may change for good."""
    return [i for name in _CHANGES for i in range(places[name].start, places[name].stop)]


def update(
    memory: ForgettingMemory,
    places: dict[str, slice],
    change: ca.SX,
    expected: ca.SX,
    composure: ca.SX,
    elapsed: ca.SX,
) -> None:
    """From this step's `change` of each of the `entries`, and its `expected` square.

    `composure` falls from 1 to 0 in a shock or a tumble.
    """
    past, counts = memory.symbols, [places[name].stop - places[name].start for name in _CHANGES]
    kind = _Change(
        *(
            ca.DM(np.concatenate([*map(np.broadcast_to, column, counts)]))
            for column in zip(*_CHANGES.values(), strict=True)
        )
    )
    others = sum(counts[: -len(_RESPONSES)])
    change = ca.vertcat(change[:others], composure * change[others:])

    def trend(total: ca.SX, variance: ca.SX, window: ca.DM | float) -> tuple[ca.SX, ca.SX, ca.SX]:
        keep = window / (window + elapsed)
        total, variance = keep * total + change, keep**2 * variance + ca.fmax(expected, 0)
        return total, variance, total**2 / (variance + 1e-30)

    quick_sum, quick_variance, sudden = trend(past.quick_sum, past.quick_variance, _JUMP_WINDOW)
    slow_sum, slow_variance, steady = trend(past.slow_sum, past.slow_variance, kind.window)
    rise = kind.pace * elapsed * (ca.fmin(steady, _LARGEST_TREND) - _TOLERATED_TREND)
    level = clip(past.level + rise, 0, 2 * ca.log(kind.wild / kind.calm))
    alarm = clip(sudden / _JUMP_TREND - 1, 0, 1)
    memory.update(
        rate=kind.calm**2 * ca.exp(level) + alarm * kind.jump**2,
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
