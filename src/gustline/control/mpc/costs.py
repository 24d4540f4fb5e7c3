"""What the optimiser minimises."""

import casadi as ca

from gustline.control.model.symbols import clip
from gustline.control.mpc.terms import Cost, Node
from gustline.vehicle.rotations import conjugate, multiply

_NOMINAL_LAG = 0.02  # s; a command's distance from the thrust counts as a change over this time
_HEIGHT_FIRST, _MOST_HEIGHT_FIRST = 20.0, 4.0  # times the weight, for each metre of strain; in all
_CALMING = 100.0  # times the weight of the inputs' rate, for each metre of strain
_SLEW_SHARE = 2.0  # times an autopilot's slew, that is charged like a full range of thrust
_BRISKEST = 300.0  # rad/s², likewise; cheaper rates would be commanded to and fro at every step
_YAW_OBEDIENCE = 3.0  # s; so dear that the optimiser does not steer by yawing
_YAW_YIELDING = 10.0  # for each metre of strain: to hold the heading would cost a weak rotor lift


def height_factor(strain: ca.SX) -> ca.SX:
    """Where not everything can be had, height comes first."""
    return ca.fmin(1 + _HEIGHT_FIRST * strain, _MOST_HEIGHT_FIRST)


def position(node: Node) -> Cost:
    error = node.model.state.position - node.goal.position
    error[2] *= ca.sqrt(height_factor(node.strain))
    return Cost("position", error, node.tuning.position)


def velocity(node: Node) -> Cost:
    return Cost("velocity", node.model.state.velocity - node.goal.velocity, node.tuning.velocity)


def attitude(node: Node) -> Cost:
    """The vector part of q_goal⁻¹ ⊗ q, which is half the angle."""
    tuning = node.tuning
    weight = ca.vertcat(tuning.tilt, tuning.tilt, tuning.yaw)
    return Cost("attitude", _attitude_error(node)[1:], weight)


def _attitude_error(node: Node) -> ca.SX:
    return multiply(conjugate(node.goal.quaternion_wxyz), node.model.state.quaternion_wxyz)


def body_rates(node: Node) -> Cost:
    error = node.model.state.body_rates - node.goal.body_rates
    return Cost("body rates", error, node.tuning.body_rates)


def inputs(node: Node) -> Cost:
    weight = node.tuning.input * _thrust_moved(node) ** 2
    return Cost("input", node.model.input - node.goal_input, weight, terminal=False)


def input_rate(node: Node) -> Cost:
    """An input's distance from the state that lags it, which is that state's rate."""
    model = node.model
    followers = ca.vertcat(model.thrusts, model.state.body_rates)[: model.input.numel()]
    weight = node.tuning.input_rate * (node.mean_rate(_NOMINAL_LAG) * _thrust_moved(node)) ** 2
    if model.by_rates:
        followers[3], weight[3] = _yaw_command(node), _YAW_OBEDIENCE
    change = model.input - followers
    residual = change * ca.sqrt(1 + _CALMING * node.strain)
    if not model.by_rates:
        tipping = model.body.allocation[1:3, :]
        shares = tipping @ change / ca.sqrt(ca.sum2(tipping**2))
        residual = ca.vertcat(residual, ca.sqrt(node.caution) * shares)
    return Cost("input rate", residual, weight, terminal=False)


def _yaw_command(node: Node) -> ca.SX:
    """The rate that turns to the goal's heading, and from which the vehicle can stop there.

    Yaw moves much thrust. Charged for that, its command would stay near the vehicle's own rate, so
    that the least error in the model of the loop would spin a heavy vehicle up.
    """
    model, tuning, error = node.model, node.tuning, _attitude_error(node)
    angle, rate = 2 * error[3] * ca.sign(error[0]), model.state.body_rates[2]
    back = angle / ca.sqrt(1 / tuning.yaw_gain**2 + ca.fabs(angle) / tuning.yaw_authority)
    heeded = ca.fmin(tuning.yaw, 1) / (1 + _YAW_YIELDING * node.strain)
    cancelling = model.rate_lags[2] * node.held_turning[2]
    command = rate + heeded * (node.goal_input[3] - back - rate) - cancelling
    # Were it past the input's bound, the optimiser would leave the path to bring it nearer.
    return clip(command, -tuning.most_yaw_rate, tuning.most_yaw_rate)


def _thrust_moved(node: Node) -> ca.SX | float:
    """Every input is charged for the thrust fractions that one unit of it moves.

    Where an autopilot's slew runs out first, it is charged for its share of that. Feedback as quick
    as the rotors allow would meet the slew after a gust, and swing between its limits for good.
    """
    model = node.model
    if not model.by_rates:
        return 1.0
    steering = model.known.mixer[:, 1:] @ model.body.inertia @ ca.diag(1 / model.stated_lags)
    moved = ca.sqrt(ca.sum1(steering**2)).T
    turning = ca.fmin(_SLEW_SHARE * node.tuning.turning_limit, _BRISKEST)
    slewed = 1 / (model.stated_lags[:2] * turning)
    return ca.vertcat(model.rotor_count**0.5, ca.fmax(moved[:2], slewed), moved[2])
