"""The small step from one moving goal to the next: an offset that dies along one polynomial.

A transition that began anew with each set-point would never end. This one may: refitted at any
rate, it is a stable linear filter. It is smooth through snap, and as short as jerk and snap allow.
"""

import math

import casadi as ca
import numpy as np

from gustline import jit
from gustline.control import timing
from gustline.control.reference.transition import GROUPS, ORDERS, axes_of

_SHORTEST, _GROWTH, _DURATIONS = 0.35, 1.12, 11  # s, so the longest takes 1.1 s
_TERMS = 2 * ORDERS


def _powers(x: float) -> list[list[float]]:
    """The derivatives of 1, x, x² and so on."""
    return [[math.perm(p, k) * x ** max(p - k, 0) for p in range(_TERMS)] for k in range(ORDERS)]


_HERMITE = np.linalg.inv(_powers(0) + _powers(1))[:, :ORDERS].T.round(12)
"""From the derivatives at x = 0 to the polynomial that has none left at x = 1."""
_CHECKED = np.array([_HERMITE @ np.transpose(_powers(x)) for x in np.linspace(0.1, 0.9, 9)])


class Slip(jit.Record):
    """The one that is flown. Pairs are for the position and the yaw."""

    began = timing.instant()
    start = jit.field("SI", 4, ORDERS)
    durations = jit.field("s", 2)


class Attempt(jit.Record):
    """`Joining` writes the wish, and `fit` the durations: infinite where none will do."""

    start = jit.field("SI", 4, ORDERS)
    free = jit.field("1 or 0", 2)  # so `fit` moves the start to where the rate changes most evenly
    jerk = jit.field("SI", 2)
    snap = jit.field("SI", 2)
    durations = jit.field("s", 2)
    squares = jit.field("SI", 2, len(_CHECKED))  # of a trial's scaled jerk and snap, along it


def _scaled(start: ca.SX, duration: ca.SX) -> ca.SX:
    return start @ ca.diag(ca.vertcat(*(duration**order for order in range(ORDERS))))


def fit(attempt: Attempt, trial: jit.View) -> None:
    """`trial` holds one number."""
    for group in jit.loop(len(GROUPS)):
        found = attempt.durations.at(group)
        trial[()], found[()] = _SHORTEST, math.inf
        for _ in jit.loop(_DURATIONS):
            duration, squares = jit.read(trial), jit.read(attempt.squares)
            attempt.update(squares=0)
            for axis in axes_of(group):
                start = _scaled(jit.read(attempt.start[axis]).T, duration)
                even = -start[:, 1:] @ (_HERMITE[1:, -1] / _HERMITE[0, -1])
                start[0] = ca.if_else(jit.read(attempt.free.at(group)), even, start[0])
                checked = ca.vertcat(*(start @ _CHECKED[:, :, order].T for order in (3, 4)))
                jit.assign(
                    (attempt.start[axis, :1], start[0]), (attempt.squares, squares + checked**2)
                )
            fits = ca.SX(1)
            for row, (order, most) in enumerate(((3, attempt.jerk), (4, attempt.snap))):
                allowed = jit.read(most.at(group)) * duration**order
                fits *= ca.mmax(squares[row, :]) <= allowed**2
            jit.assign((found, ca.if_else(fits, duration, math.inf)))
            jit.leave_if(found[()] < math.inf)
            trial[()] *= _GROWTH


def has_ended(slip: Slip, now: jit.Value) -> jit.Value:
    longest = jit.maximum(jit.maximum(slip.durations[0], slip.durations[1]), _SHORTEST)
    return now - slip.began >= longest


def offset_at(elapsed: ca.SX, start: ca.SX, durations: ca.SX) -> ca.SX:
    """(4, 5), from the fields of a `Slip`."""
    parts = []
    for group, rows in enumerate(GROUPS):
        duration = ca.fmax(durations[group], _SHORTEST)
        terms = _scaled(start[rows, :], duration) @ ca.sparsify(ca.DM(_HERMITE))
        flat = ca.horzcat(*derivatives(terms, ca.fmin(elapsed / duration, 1)))
        parts.append((elapsed < duration) * _scaled(flat, 1 / duration))
    return ca.vertcat(*parts)


def derivatives(coefficients: ca.SX, time: ca.SX) -> list[ca.SX]:
    """A polynomial's value and first four derivatives, by repeated synthetic division."""
    terms = ca.horzsplit(coefficients)
    for order in range(ORDERS):
        for power in reversed(range(order, len(terms) - 1)):
            terms[power] = terms[power] + time * terms[power + 1]
    return [math.factorial(order) * terms[order] for order in range(ORDERS)]
