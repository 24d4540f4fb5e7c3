"""The forms of the learners that add to the accelerations: the thesis' GPs, and a user's own."""

from dataclasses import dataclass
from typing import ClassVar

import casadi as ca

from gustline.control.model.dynamics import Correction, Model
from gustline.gp import mean_expression
from gustline.vehicle.rotations import rotation_matrix


@dataclass(frozen=True)
class CurveForm:
    """A GP for each body axis, from velocity to acceleration, with these counts of points.

    Each curve's parameters are its weights, its points, its length scale and its signal's std.
    """

    points: tuple[int, ...]

    @property
    def size(self) -> int:
        return sum(2 * count + 2 for count in self.points)

    def correction(self, model: Model) -> Correction:
        velocity = rotation_matrix(model.state.quaternion_wxyz).T @ model.state.velocity
        acceleration, start = ca.SX(3, 1), 0
        for axis, count in enumerate(self.points):
            own, start = model.learned[start : start + 2 * count + 2], start + 2 * count + 2
            curve = ca.vertsplit(own, [0, count, 2 * count, 2 * count + 1, 2 * count + 2])
            weights, points, length_scale, std = curve
            acceleration[axis] = mean_expression(velocity[axis], points, weights, length_scale, std)
        return model.bounded(acceleration)


@dataclass(frozen=True)
class CustomForm:
    size: int
    residual: str
    """A serialised CasADi function of the state and thrust fractions, and the parameters."""
    local: ClassVar[bool] = False

    def added(self, point: ca.SX, values: ca.SX) -> ca.SX:
        return ca.Function.deserialize(self.residual)(point, values)

    def correction(self, model: Model) -> Correction:
        return model.bounded(self.added(model.point, model.learned))
