"""Learners outside the filter: the protocol, and the thesis' GPs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import casadi as ca
import numpy as np

from gustline.gp import Curve, RecursiveGP
from gustline.vehicle import Array, State

LEARNERS = ("none", "rgp", "gp", "adaptive")


@dataclass(slots=True)
class Observation:
    """What the physics alone did not explain between two samples. Copy what you keep."""

    state: State
    """In the middle of the interval."""
    body_velocity: Array
    """That state's velocity, in the body frame [m/s]."""
    thrust_fractions: Array
    """Each rotor's share of its maximum thrust."""
    acceleration: Array
    """Unexplained, in the body frame [m/s²]."""
    angular_acceleration: Array
    """Unexplained, in the body frame [rad/s²]."""
    elapsed: float
    """Between the two samples [s]: one step, or more while the velocity is in doubt."""


@runtime_checkable
class Learner(Protocol):
    """A learner of your own. Its residual is compiled into the optimiser and the filter."""

    @property
    def parameters(self) -> Array:
        """The present values, which are read after each update. Their count is fixed."""
        ...

    def residual(self, state: State, thrust_fractions: ca.SX, parameters: ca.SX) -> ca.SX:
        """The acceleration [m/s²] to add, in the body frame, as an expression of the symbols.

        Three more entries, if given, add to the angular acceleration [rad/s²]. It is called while
        compiling, with CasADi symbols for the `state`, each rotor's `thrust_fractions` and the
        `parameters`.
        """
        ...

    def update(self, observation: Observation) -> None:
        """Learn from one `observation`. It is not called for rejected states, or in a pause."""
        ...


class CurveLearner:
    """A GP for each body axis, from velocity to acceleration: none, fixed, or recursive."""

    def __init__(self, curves: Sequence[Curve], *, recursive: bool) -> None:
        self._curves = tuple(curves)
        self._processes = [RecursiveGP.from_curve(curve) for curve in curves if recursive]
        parts = [
            (c.weights, c.points, [c.kernel.length_scale, c.kernel.signal_std]) for c in curves
        ]
        self.parameters = np.concatenate([[], *(part for curve in parts for part in curve)])
        starts = np.cumsum([0, *(2 * len(curve.points) + 2 for curve in curves)])
        self._weights = [slice(s, s + len(c.points)) for s, c in zip(starts, curves, strict=False)]

    @property
    def curves(self) -> tuple[Curve, ...]:
        return tuple(process.curve for process in self._processes) or self._curves

    def update(self, observation: Observation) -> None:
        seen = observation.body_velocity.tolist(), observation.acceleration.tolist()
        for process, weights, x, y in zip(self._processes, self._weights, *seen, strict=False):
            process.update(x, y)
            self.parameters[weights] = process.weights
