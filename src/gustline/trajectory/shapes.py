"""Closed curves, each a sinusoid per axis of a phase that starts from rest."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import Polynomial

from gustline.files.documents import require
from gustline.trajectory.piecewise import (
    MAX_PIECES,
    Piecewise,
    hermite,
    joined,
    require_above_zero,
    require_duration,
)

_PIECE_ANGLE = 0.25  # rad of the fastest sinusoid; the error is under 1e-9 of the amplitude
_RAMP_ACCELERATION = 2.5  # m/s², along the path
_RISE = Polynomial([0, 0, 0, 10, -15, 6])

Leg = tuple[float, Polynomial]
"""A duration [s], and the share of full speed over that leg, as s goes from 0 to 1."""


@dataclass(frozen=True)
class Lissajous:
    """Per axis, the position Im(amplitude exp(i harmonic a)) at phase a, above `height`."""

    amplitudes: tuple[complex, complex, complex]  # m; real for a sine, imaginary for a cosine
    harmonics: tuple[int, int, int]
    height: float  # m

    def flown(self, rate: float, legs: Sequence[Leg]) -> Piecewise:
        """The curve with its phase advancing at `rate` [rad/s] times each leg's share."""
        require(math.isfinite(self.height), f"`height` is {self.height}; give a finite number")
        parts, start = [], 0.0
        for duration, share in legs:
            require_duration(duration)
            pieces = 32 + math.ceil(duration * rate * max(self.harmonics) / _PIECE_ANGLE)
            require(pieces <= MAX_PIECES, "the shape has too many laps; shorten its `duration`")
            phase = start + rate * duration * share.integ()
            s = np.linspace(0, 1, pieces + 1)
            harmonics = 1j * np.array([*self.harmonics, 0])
            a, a1, a2, a3 = (np.outer(phase.deriv(d)(s) / duration**d, harmonics) for d in range(4))
            chain = np.stack([np.ones_like(a), a1, a2 + a1**2, a3 + 3 * a1 * a2 + a1**3], axis=-1)
            derivatives = ((np.array([*self.amplitudes, 0]) * np.exp(a))[..., None] * chain).imag
            derivatives[:, 2, 0] += self.height
            parts.append(hermite(s * duration, derivatives))
            start = phase(1.0)
        return joined(parts)


def ring(radius: float, height: float) -> Lissajous:
    """A level circle about the z axis, anticlockwise from +x."""
    return Lissajous((1j * radius, radius, 0), (1, 1, 0), height)


def ramped(duration: float, rise: float, fall: float = 0.0) -> list[Leg]:
    """Speed that rises as 10s³ − 15s⁴ + 6s⁵ for `rise` seconds, stays, and falls likewise."""
    if duration < rise:
        return [(duration, _RISE(Polynomial([0, duration / rise])))]
    legs = [(rise, _RISE), (duration - rise - fall, Polynomial([1.0])), (fall, 1 - _RISE)]
    return [leg for leg in legs if leg[0] > 1e-3 * min(rise, 1)]


def _rest_to_rest(speed: float, duration: float, ramp: float | None) -> list[Leg]:
    if ramp is None:
        ramp = min(max(2.0, _RISE.deriv()(0.5) * speed / _RAMP_ACCELERATION), duration / 2)
    require(2 * ramp <= duration, f"`ramp` is {ramp:g} s; give at most half the `duration`")
    return ramped(duration, ramp, ramp)


def circle(
    radius: float, speed: float, duration: float, ramp: float | None, height: float
) -> Piecewise:
    require_above_zero(radius=radius, speed=speed, duration=duration, ramp=ramp)
    return ring(radius, height).flown(speed / radius, _rest_to_rest(speed, duration, ramp))


def lemniscate(
    radius: float, speed: float, duration: float, ramp: float | None, height: float
) -> Piecewise:
    require_above_zero(radius=radius, speed=speed, duration=duration, ramp=ramp)
    eight = Lissajous((radius, radius / 2, 0), (1, 2, 0), height)
    return eight.flown(speed / (radius * math.sqrt(2)), _rest_to_rest(speed, duration, ramp))
