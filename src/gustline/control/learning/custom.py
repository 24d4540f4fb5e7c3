"""A user's residual, made safe to fly."""

from collections.abc import Callable
from typing import Any

import casadi as ca
import numpy as np

from gustline.control.learning.learner import Learner
from gustline.control.model.network import Network, NetworkForm, column
from gustline.control.model.residuals import CustomForm
from gustline.files.documents import require
from gustline.vehicle import Array, State
from gustline.vehicle.dynamics import RIGID_STATES, unpack

Expression = Callable[[State, ca.SX, ca.SX], Any]


def custom_form(learner: Learner, hover_fractions: Array) -> CustomForm:
    values = np.ravel(learner.parameters)
    return _form("the learner's residual", learner.residual, values, hover_fractions)


def function_form(function: Callable[[State, ca.SX], Any], hover_fractions: Array) -> CustomForm:
    return _form("the residual", lambda x, f, _: function(x, f), np.zeros(0), hover_fractions)


def network_form(network: Network, hover_fractions: Array) -> NetworkForm:
    widths = network.layers[0][0].shape[1], *(len(biases) for _, biases in network.layers)
    inputs = _guarded(
        "the network's input", lambda x, f, _: network.inputs(x, f), np.zeros(0), hover_fractions
    )
    require(
        inputs.numel_out(0) == widths[0],
        f"the network's first layer takes {widths[0]} inputs, but its `inputs` gives "
        f"{inputs.numel_out(0)} for this vehicle.",
    )
    return NetworkForm(widths, network.activation, inputs.serialize())


def _form(name: str, expression: Expression, values: Array, hover_fractions: Array) -> CustomForm:
    residual = _guarded(name, expression, values, hover_fractions)
    count = residual.numel_out(0)
    require(count in (3, 6), f"{name} has {count} entries; give 3 or 6")
    return CustomForm(len(values), residual.serialize())


def _guarded(name: str, expression: Expression, values: Array, fractions: Array) -> ca.Function:
    """It must be finite in hover. Where it is not in flight, it counts as 0."""
    hover = np.r_[0, 0, 1, 1, np.zeros(9), fractions]
    point, parameters = ca.SX.sym("point", len(hover)), ca.SX.sym("parameters", len(values))
    given = column(expression(unpack(point), point[RIGID_STATES:], parameters))
    residual = ca.Function("residual", [point, parameters], [given], {"allow_free": True})
    require(not residual.has_free(), f"{name} holds symbols besides those that it was given.")
    slope = ca.Function("slope", [point, parameters], [ca.jacobian(given, point)])
    require(
        residual(hover, values).is_regular(),
        f"{name} is not finite in hover. Check its parameters, and use CasADi's "
        "functions on the symbols (`casadi.tanh`), since those of `math` give NaN.",
    )
    require(
        slope(hover, values).is_regular(),
        f"{name} has no finite derivative in hover. Smooth each norm or root, as in "
        "`casadi.sqrt(casadi.sumsqr(v) + 1e-6)`.",
    )

    finite = ca.sum1(ca.fabs(given)) < np.inf
    # Choosing the argument too keeps a NaN out of the derivative.
    guarded = ca.if_else(finite, residual(ca.if_else(finite, point, hover), parameters), 0)
    return ca.Function("f", [point, parameters], [guarded])
