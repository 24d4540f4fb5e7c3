"""A user's residual, made safe to fly."""

import casadi as ca
import numpy as np

from gustline.control.learners import Learner, ResidualForm
from gustline.files.documents import require
from gustline.vehicle import Array, State
from gustline.vehicle.dynamics import RIGID_STATES, unpack


def custom_form(learner: Learner, hover_fractions: Array) -> ResidualForm:
    """It must be finite in hover. Where it is not in flight, it counts as 0."""
    values, hover = np.ravel(learner.parameters), np.r_[0, 0, 1, 1, np.zeros(9), hover_fractions]
    point, parameters = ca.SX.sym("point", len(hover)), ca.SX.sym("parameters", len(values))
    given = learner.residual(unpack(point), point[RIGID_STATES:], parameters)
    given = ca.vec(ca.SX(ca.vertcat(*given) if isinstance(given, list | tuple) else given))
    residual = ca.Function("residual", [point, parameters], [given])
    slope = ca.Function("slope", [point, parameters], [ca.jacobian(given, point)])
    require(
        residual(hover, values).is_regular(),
        "the learner's residual is not finite in hover. Check its parameters, and use CasADi's "
        "functions on the symbols (`casadi.tanh`), since those of `math` give NaN.",
    )
    require(
        slope(hover, values).is_regular(),
        "the learner's residual has no finite derivative in hover. Smooth each norm or root, as in "
        "`casadi.sqrt(casadi.sumsqr(v) + 1e-6)`.",
    )

    def guarded(state: State, fractions: ca.SX, parameters: ca.SX) -> ca.SX:
        rigid = state.position, state.quaternion_wxyz, state.velocity, state.body_rates
        here = ca.vertcat(*rigid, fractions)
        finite = ca.sum1(ca.fabs(residual(here, parameters))) < np.inf
        # Choosing the argument too keeps a NaN out of the derivative.
        return ca.if_else(finite, residual(ca.if_else(finite, here, hover), parameters), 0)

    return ResidualForm(guarded, len(values))
