"""How the state and its errors move over one short step."""

import casadi as ca

from gustline.control.estimation.unknowns import Unknowns
from gustline.control.model.dynamics import Model
from gustline.control.model.symbols import clip
from gustline.vehicle import dynamics
from gustline.vehicle.dynamics import BODY_RATES, POSITION, QUATERNION, VELOCITY

_THRUST_OFFSET = 1e-4  # keeps the root of an idle rotor's thrust differentiable
_UNEVEN_LAG = 0.25  # the doubt in a change of thrust: motors speed up faster than they slow down
_UNEVEN_FOR = 0.01  # s, for which that error lasts
_YAW_OBEYS = 1.0  # rad/s of error, beyond which none of a rate loop's answer is counted on
_UNMET_FOR = 0.09  # s, for which that error lasts
_TILT_OBEYS = 1.5  # rad/s of error in roll and pitch, beyond which it may have met a limit
_WINDUP_MEMORY, _MOST_WINDUP = 2.0, 0.2  # s and rad; what lasts longer is a torque


def _thrusts_after(model: Model, elapsed: ca.SX) -> ca.SX:
    """It is a rotor's speed, the root of its thrust, that lags."""
    fractions = model.thrusts, model.thrust_commands
    now, target = (ca.sqrt(ca.fmax(f, 0) + _THRUST_OFFSET) for f in fractions)
    return dynamics.lag(now, target, elapsed, model.motor_lag) ** 2 - _THRUST_OFFSET


def _turning_after(unknowns: Unknowns, elapsed: ca.SX, h: ca.SX) -> ca.SX:
    """A rate loop asks for its error over its lag, taken here at the middle of the step."""
    model, loop = unknowns.model, unknowns.loop
    if not model.by_rates:
        return loop.turning
    rates = model.state.body_rates + h / 2 * unknowns.angular_acceleration
    error = unknowns.set_point + unknowns.faults.integral_gain * loop.windup - rates
    return dynamics.lag(loop.turning, error / model.rate_lags, elapsed, unknowns.turning_lags)


def _actuators_after(unknowns: Unknowns, elapsed: ca.SX, h: ca.SX) -> ca.SX:
    return ca.vertcat(_thrusts_after(unknowns.model, elapsed), _turning_after(unknowns, elapsed, h))


def derivative(unknowns: Unknowns) -> ca.SX:
    accelerations = unknowns.specific_force, unknowns.angular_acceleration
    return unknowns.model.motion(*accelerations, unknowns.faults.tracked_height)


def point(unknowns: Unknowns) -> list[ca.SX]:
    """The first arguments of each function here."""
    model = unknowns.model
    terms = [model.term_values] if model.terms else []
    return [unknowns.state, unknowns.steady, unknowns.taught, model.constants, *terms, model.input]


def advance(unknowns: Unknowns) -> tuple[ca.Function, ca.Function]:
    """A Runge–Kutta step of length h, with the actuators' lags solved exactly.

    The first function gives a stage's slope from the one before. The second sums up all four.
    """
    model, h, share = unknowns.model, ca.SX.sym("h"), ca.SX.sym("share")
    changing, windup = ca.vertcat(model.moving, unknowns.loop.turning), unknowns.loop.windup
    k = [ca.SX.sym("slope", model.rigid.shape) for _ in range(4)]
    reached = ca.vertcat(model.rigid + share * h * k[0], _actuators_after(unknowns, share * h, h))
    slope = ca.densify(ca.substitute(derivative(unknowns), changing, reached))
    rigid = model.rigid + h / 6 * (k[0] + 2 * (k[1] + k[2]) + k[3])
    rigid[QUATERNION] /= ca.norm_2(rigid[QUATERNION])
    if model.by_rates:
        read = (model.state.body_rates + rigid[BODY_RATES]) / 2 + unknowns.faults.gyroscope_bias
        windup = (windup + h * (unknowns.set_point - read)) / (1 + h / _WINDUP_MEMORY)
        windup = clip(windup, -_MOST_WINDUP, _MOST_WINDUP)
    moved = ca.vertcat(rigid, _actuators_after(unknowns, h, h), windup)
    return (
        ca.Function("slope", [*point(unknowns), h, share, k[0]], [slope], {"cse": True}),
        ca.Function("advance", [*point(unknowns), h, *k], [moved], {"cse": True}),
    )


def lead(unknowns: Unknowns) -> ca.SX:
    """The time [s] by which a rate loop's inner lag puts off the effect of a command."""
    return ca.sum1(unknowns.turning_lags[:2]) / 2 if unknowns.model.by_rates else ca.SX(0)


def coast(unknowns: Unknowns) -> ca.Function:
    """The rigid body after h, were the thrust and the angular acceleration to stay as they are.

    The yaw rate is held: h is the lag of roll and pitch, and may be far longer than its own.
    """
    model, h, slope = unknowns.model, ca.SX.sym("h"), derivative(unknowns)
    slope[BODY_RATES.stop - 1] = 0
    rigid = dynamics.rk4(lambda _, x: ca.substitute(slope, model.rigid, x), model.rigid, h)
    rigid[QUATERNION] /= ca.norm_2(rigid[QUATERNION])
    return ca.Function("coast", [*point(unknowns), h], [rigid], {"cse": True})


def _without_slow(unknowns: Unknowns, slope: ca.SX) -> ca.SX:
    """With no columns of the faults and the parameters, but for the force's and the torque's."""
    kept = ca.SX(slope)
    kept[:, unknowns.moving : unknowns.size] = ca.SX(slope.size1(), unknowns.steady.numel())
    for name in ("force", "torque"):
        kept[:, unknowns.places[name]] = slope[:, unknowns.places[name]]
    return kept


def _by_trail(unknowns: Unknowns, F: ca.SX, A: ca.SX, h: ca.SX, acceleration: ca.SX) -> ca.SX:
    """The slope of what a step adds to a late position's trail: ℓ Δv − ½ ℓ² Δv'."""
    places, lag = unknowns.places, unknowns.position_lag
    change = _without_slow(unknowns, F - ca.SX.eye(F.size2())[: F.size1(), :])
    slope = lag * change[places["velocity"], :]
    for name in ("attitude", "thrusts"):
        slope -= lag**2 / 2 / h * A[places["velocity"], places[name]] @ change[places[name], :]
    acceleration = ca.substitute(acceleration, unknowns.errors.vector, ca.SX.zeros(unknowns.moving))
    slope[:, places["position_lag"]] = (1 - unknowns.blind) * h * acceleration
    return slope


def linearise(unknowns: Unknowns) -> ca.Function:
    """The errors' rows of the step's Jacobian, to second order in h, and the inputs' noise."""
    model, places, h = unknowns.model, unknowns.places, ca.SX.sym("h")
    actuators, inputs = ca.vertcat(model.thrusts, unknowns.loop.turning), model.input.numel()
    final = _actuators_after(unknowns, h, h)
    mean = (actuators + 4 * _actuators_after(unknowns, h / 2, h) + final) / 6
    slope = unknowns.perturbed(ca.substitute(derivative(unknowns), actuators, mean))
    errors = unknowns.errors
    turning = errors.body_rates - ca.cross(model.state.body_rates, errors.attitude)
    rigid = ca.vertcat(slope[POSITION], turning, slope[VELOCITY], slope[BODY_RATES])
    A = unknowns.slope(h * rigid, model.input)

    # Second-order terms in the slow parameters would double the work, and mostly lie far below any
    # noise. The attitude's do not: without them it would tell a weak rotor from a low thrust.
    first = _without_slow(unknowns, A)
    F = ca.SX.eye(A.size2())[: A.size1(), :] + A
    # Of the others, those through the velocity matter only to the position.
    F[places["position"], :] += h / 2 * first[places["velocity"], :]
    F[places["attitude"], :] += h / 2 * (A - first)[places["body_rates"], :]
    for name in ("attitude", "body_rates"):
        F += A[:, places[name]] / 2 @ first[places[name], :]
    F = ca.vertcat(F, unknowns.slope(unknowns.perturbed(final), model.input))
    F[places["position"], :] -= _by_trail(unknowns, F, first, h, slope[VELOCITY])
    F = unknowns.weighed(F)
    if model.by_rates:
        # The ground, or a loop that has run out of slew or torque, would pass for a lower scale.
        unmet = ca.norm_2(unknowns.set_point[:2] - model.state.body_rates[:2])
        F[:, places["rate_scale"]] *= (1 - unknowns.blind) * (unmet < _TILT_OBEYS)

    # A longer delay acts through the inputs, by putting earlier ones in their place.
    by_delay, misfit = ca.SX.sym("by_delay", inputs), ca.SX.sym("misfit", inputs)
    by_input = F[:, -inputs:]
    F = F[:, :-inputs] + by_input @ by_delay @ unknowns.slope(ca.SX(model.correction.delay))
    # Unknown inputs are taken to be the thrusts, so an error of those is one of these too.
    inputs_known = ca.SX.sym("inputs_known")
    F[:, places["thrusts"]] += (1 - inputs_known) * by_input[:, : model.thrusts.numel()]
    noise = ca.densify(by_input**2 @ misfit)
    change = _thrusts_after(model, h) - model.thrusts
    noise[places["thrusts"]] += (_UNEVEN_LAG * change) ** 2 * _UNEVEN_FOR / ca.fmax(h, 1e-3)
    if model.by_rates:
        # A rate loop that has run out of yaw torque would else pass for a slow one in every axis.
        unmet = ca.fmax(ca.fabs(model.input[3] - model.state.body_rates[2]) - _YAW_OBEYS, 0)
        noise[places["body_rates"].stop - 1] += (unmet / model.stated_lags[2]) ** 2 * _UNMET_FOR * h
    modes = *unknowns.evidence.values(), inputs_known, unknowns.blind
    arguments = [*point(unknowns), h, by_delay, misfit, *modes]
    return ca.Function("linearise", arguments, [F, noise], {"cse": True})
