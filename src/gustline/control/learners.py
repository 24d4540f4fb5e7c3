"""Learners that correct the accelerations: the protocol, the thesis' GPs, and what feeds them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Protocol, runtime_checkable

import casadi as ca
import numpy as np

from gustline import jit
from gustline.control.model import Correction, Model
from gustline.control.record import clip
from gustline.gp import Curve, RecursiveGP, mean_expression
from gustline.vehicle import GRAVITY, Array, State
from gustline.vehicle.dynamics import QUATERNION, RIGID_STATES, unpack
from gustline.vehicle.rotations import aligned, rotation_matrix

LEARNERS = ("none", "rgp", "gp", "adaptive")

_MOST_ACCELERATION = 3 * GRAVITY


@dataclass(slots=True)
class Observation:
    """What the physics alone did not explain between two samples. Copy what you keep."""

    state: State
    """In the middle of the interval."""
    body_velocity: Array
    """That state's velocity, in the body frame [m/s]."""
    thrust_fractions: Array
    acceleration: Array
    """Unexplained, in the body frame [m/s²]."""
    angular_acceleration: Array
    """Unexplained [rad/s²]."""
    elapsed: float
    """[s]"""


@runtime_checkable
class Learner(Protocol):
    """A learner of your own. Its residual is compiled into the optimiser and the filter."""

    @property
    def parameters(self) -> Array:
        """The present values, which are read after each update. Their count is fixed."""
        ...

    def residual(self, state: State, thrust_fractions: ca.SX, parameters: ca.SX) -> ca.SX:
        """The acceleration [m/s²] to add, in the body frame, as an expression of the symbols.

        Three more entries, if given, add to the angular acceleration [rad/s²].
        """
        ...

    def update(self, observation: Observation) -> None:
        """Learn from one step. It is not called for rejected states, or while learning pauses."""
        ...


class ResidualForm:
    """The `Discrepancy` of a `Learner`."""

    def __init__(self, residual: Callable[[State, ca.SX, ca.SX], ca.SX], size: int) -> None:
        self._residual, self.parameters = residual, ca.SX.sym("learned", size)

    def correction(self, model: Model, state: State, fractions: ca.SX) -> Correction:
        residual = ca.vec(ca.SX(self._residual(state, fractions, self.parameters)))
        if residual.numel() not in (3, 6):
            raise ValueError(f"the learner's residual has {residual.numel()} entries; give 3 or 6")
        acceleration = clip(residual[:3], -_MOST_ACCELERATION, _MOST_ACCELERATION)
        if residual.numel() == 3:
            return Correction(acceleration)
        most = model.body.mass * GRAVITY * model.known.arm * ca.diag(model.body.inverse_inertia)
        return Correction(acceleration, clip(residual[3:], -most, most))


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
        self._weights = [
            self.parameters[s:][: len(c.points)] for s, c in zip(starts, curves, strict=False)
        ]

    @property
    def curves(self) -> tuple[Curve, ...]:
        return tuple(process.curve for process in self._processes) or self._curves

    def update(self, observation: Observation) -> None:
        seen = observation.body_velocity.tolist(), observation.acceleration.tolist()
        for process, weights, x, y in zip(self._processes, self._weights, *seen, strict=False):
            process.update(x, y)
            weights[:] = process.weights


@cache
def curve_form(sizes: tuple[int, ...]) -> ResidualForm:
    """For a `CurveLearner` whose curves have these counts of points."""

    def residual(state: State, thrust_fractions: ca.SX, parameters: ca.SX) -> ca.SX:
        velocity = rotation_matrix(state.quaternion_wxyz).T @ state.velocity
        acceleration, start = ca.SX(3, 1), 0
        for axis, size in enumerate(sizes):
            own, start = parameters[start : start + 2 * size + 2], start + 2 * size + 2
            weights, points, length_scale, std = own[:size], own[size:-2], own[-2], own[-1]
            acceleration[axis] = mean_expression(velocity[axis], points, weights, length_scale, std)
        return acceleration

    return ResidualForm(residual, sum(2 * size + 2 for size in sizes))


@lru_cache(maxsize=32)
def _observe(model: Model) -> ca.Function:
    moving = model.moving.numel()
    before, now, elapsed = ca.SX.sym("before", moving), ca.SX.sym("now", moving), ca.SX.sym("h")
    after = ca.SX(now)
    q = now[QUATERNION]
    after[QUATERNION] = aligned(q / ca.norm_2(q), before[QUATERNION])
    middle = (before + after) / 2
    middle[QUATERNION] /= ca.norm_2(middle[QUATERNION])
    physics = ca.Function(
        "physics",
        [model.moving, model.input, model.constants],
        [*model.accelerations_under(Correction()), model.fractions],
    )
    specific_force, turning, fractions = physics(middle, model.input, model.constants)
    # Velocities are subtracted in the world frame, and only then rotated.
    to_body, slope = rotation_matrix(middle[QUATERNION]).T, unpack((after - before) / elapsed)
    seen = ca.vertcat(
        middle[:RIGID_STATES],
        to_body @ unpack(middle).velocity,
        to_body @ (slope.velocity + ca.vertcat(0, 0, GRAVITY)) - specific_force,
        slope.body_rates - turning,
        fractions,
    )
    return ca.Function(
        "observe",
        [before, now, elapsed, model.input, model.constants],
        [seen, after],
        ["before", "now", "elapsed", "input", "constants"],
        ["seen", "next_before"],
    )


class Observer:
    """Turns successive measurements into observations."""

    def __init__(self, model: Model, constants: Array) -> None:
        routine = self._routine = jit.compile_function(_observe(model))
        routine["constants"][:] = constants
        self._rigid, self._thrusts = np.split(routine["now"], [RIGID_STATES])
        rigid, velocity, linear, angular, fractions = np.split(routine["seen"], [13, 16, 19, 22])
        self._observation = Observation(unpack(rigid), velocity, fractions, linear, angular, 0.0)

    def observe(self, rigid: Array, thrusts: Array, acting: Array, elapsed: float) -> Observation:
        """What happened since the last call, `elapsed` seconds ago."""
        self._rigid[:], self._thrusts[:], self._routine["input"][:] = rigid, thrusts, acting
        self._routine["elapsed"][0] = self._observation.elapsed = elapsed
        self._routine()
        return self._observation
