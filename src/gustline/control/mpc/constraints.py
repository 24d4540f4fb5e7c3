"""What the optimiser keeps to, besides the inputs' bounds."""

import casadi as ca

from gustline.control.mpc.terms import Constraint, Node
from gustline.control.signals import OPEN

_STIFFNESS = 300.0  # of a penalty, over the weight of position
_YIELDING = 0.3  # A plane lies a margin off its obstacle, and moves with every report.
_SLEW_MARGIN = 0.7  # A command also takes time to get ahead of the rate that it pulls.


def _stiff(node: Node, name: str, violation: ca.SX) -> Constraint:
    tuning = node.tuning
    return Constraint(name, violation, _STIFFNESS * tuning.position * tuning.mean_interval)


def speed(node: Node) -> Constraint:
    size = ca.sqrt(ca.sumsqr(node.model.state.velocity) + 1e-6)
    return _stiff(node, "speed", size / node.tuning.speed_limit - 1)


def tilt(node: Node) -> Constraint:
    q = node.model.state.quaternion_wxyz
    sine_of_half = ca.sqrt((q[1] ** 2 + q[2] ** 2) / ca.sumsqr(q) + 1e-6)
    return _stiff(node, "tilt", sine_of_half / node.tuning.tilt_limit - 1)


def body_rates(node: Node) -> Constraint:
    shares = node.model.state.body_rates / node.tuning.rate_limit
    return _stiff(node, "body rates", ca.vertcat(shares - 1, -shares - 1))


def box(node: Node) -> Constraint:
    position, tuning = node.model.state.position, node.tuning
    outside = ca.vertcat(position - tuning.box_max, tuning.box_min - position)
    return _stiff(node, "box", ca.fmax(outside, -OPEN))


def obstacles(node: Node) -> Constraint:
    planes = ca.reshape(node.planes, 4, -1)
    beyond = planes[3, :].T - planes[:3, :].T @ node.model.state.position
    return _stiff(node, "obstacles", _YIELDING * beyond)


def turning(node: Node) -> Constraint:
    """An autopilot that slews the commanded rates falls behind a plan that turns harder."""
    model = node.model
    asked = (model.input[1:] - model.state.body_rates) * node.mean_rate(model.rate_lags)
    shares = asked[:2] / (_SLEW_MARGIN * node.tuning.turning_limit)
    return _stiff(node, "turning", ca.vertcat(shares - 1, -shares - 1))


def rotors_behind_rate_loop(node: Node) -> Constraint:
    """The thrust fractions that a rate loop would ask for stay between idle and full.

    Yaw is left out, since the loop gives it up first.
    """
    model = node.model
    known, body = model.known, model.body
    turning = (model.input[1:] - model.state.body_rates) * node.mean_rate(model.rate_lags)
    turning[2] = 0
    thrust = model.input[0] * ca.sum2(body.allocation[0, :])
    fractions = known.mixer @ ca.vertcat(thrust, body.inertia @ turning)
    return _stiff(node, "rotors", ca.vertcat(fractions - 1, known.idle - fractions))
