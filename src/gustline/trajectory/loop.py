"""A vertical loop, between a level run-up from rest and a level run-out to rest."""

import math

import numpy as np
from numpy.polynomial import Polynomial

from gustline.files.documents import require
from gustline.trajectory.piecewise import Piecewise, hermite, joined, require_above_zero
from gustline.vehicle import GRAVITY, Array

_RISE = Polynomial([0, 0, 0, 10, -15, 6])
_SLOWING = 0.25  # the share of its speed that is lost by the top
_FROUDE = 2.8  # speed² / (g radius), at which the top needs about the thrust of a hover
_RUN_UP = 5.0  # m/s²
_PIECES = 64


def loop(radius: float, speed: float | None, height: float) -> Piecewise:
    """The direction of travel turns once in the x-z plane, fastest at the top, like a coaster's."""
    require_above_zero(radius=radius, speed=speed)
    require(math.isfinite(height), f"`height` is {height}; give a finite number")
    speed = speed or math.sqrt(_FROUDE * GRAVITY * radius)
    s = np.linspace(0, 1, _PIECES + 1)
    nodes, weights = np.polynomial.legendre.leggauss(6)
    steps = _velocity(s[:-1, None] + (nodes + 1) / (2 * _PIECES))[0] @ weights / (2 * _PIECES)
    way = np.append(0, np.cumsum(steps))
    duration = 2 * radius / (speed * way.imag.max())
    turn = np.column_stack([way - way[-1].real / 2, *_velocity(s)])
    turn *= speed * duration ** (1.0 - np.arange(4))

    ramp = _RISE.deriv()(0.5) * speed / _RUN_UP
    run = np.array([speed * ramp / 2, -speed, 0, 0])
    parts = (
        (np.array([0, ramp]), np.array([turn[0] - np.abs(run), turn[0]])),
        (s * duration, turn),
        (np.array([0, ramp]), np.array([turn[-1], turn[-1] + run])),
    )
    flat = joined(
        [hermite(t, np.stack([w.real, 0 * w.real, w.imag, 0 * w.real], 1)) for t, w in parts]
    )
    return flat.shifted((0, 0, height))


def _velocity(s: Array) -> Array:
    """As x + i z in shares of the speed, with its first two derivatives by s."""
    total = np.zeros((3, *s.shape), complex)
    for harmonic, share in enumerate((_SLOWING / 4, 1 - _SLOWING / 2, _SLOWING / 4)):
        a, a1, a2 = (1j * math.tau * harmonic * _RISE.deriv(order)(s) for order in range(3))
        total += share * np.exp(a) * np.array([np.ones_like(a), a1, a2 + a1**2])
    return total
