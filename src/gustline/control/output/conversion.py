"""From an input to the fields of a command, each within its bounds."""

import casadi as ca

from gustline.control.model.dynamics import Model
from gustline.control.model.symbols import clip, clip_norm
from gustline.control.output import fallback
from gustline.control.signals import OPEN, Forecast, Setup
from gustline.vehicle.dynamics import allocate
from gustline.vehicle.rotations import from_rotation_vector, multiply

_MOST_RATE = 35.0  # rad/s, a gyroscope's usual range
_MOST_TURN = 1.5  # rad, from the vehicle to a commanded attitude; past π it would turn back


def _throttles(fractions: ca.SX, curve: ca.SX, supply: ca.SX) -> ca.SX:
    """The rising root of the thrust curve, in the form that stays exact when it is a line."""
    c0, c1, c2 = ca.vertsplit(curve)
    root = ca.sqrt(ca.fmax(c1**2 + 4 * c2 * (fractions - c0), 0))
    drive = ca.if_else(c1 > 0, 2 * (fractions - c0) / (c1 + root), (root - c1) / (2 * c2))
    return clip(drive / supply, 0, 1)


def _finite(values: ca.SX, otherwise: ca.SX | float) -> ca.SX:
    return ca.if_else(ca.fabs(values) < 1e30, values, otherwise)


def _attitude_for(rates: ca.SX, lags: ca.SX, expected: ca.SX) -> ca.SX:
    """The set-point at which an attitude loop asks for these rates.

    Autopilots first tilt the thrust's axis the shortest way, and then turn about it.
    """
    turn = lags * rates
    tilt = from_rotation_vector(ca.vertcat(clip_norm(turn[:2], _MOST_TURN), 0))
    yaw = from_rotation_vector(ca.vertcat(0, 0, clip(turn[2], -_MOST_TURN, _MOST_TURN)))
    attitude = multiply(expected, multiply(tilt, yaw))
    length = ca.norm_2(attitude)
    return ca.if_else(ca.fabs(length - 1) < 0.5, attitude / length, ca.DM([1, 0, 0, 0]))


def convert(
    model: Model,
    setup: Setup,
    forecast: Forecast,
    curve: ca.SX,
    supply: ca.SX,
    last_rates: ca.SX,
    carried: ca.SX,
    unwinding: ca.SX,
) -> dict[str, ca.SX]:
    """The fields of `Output`, from the model's input.

    A vehicle that the ground has `carried` is asked for no turn, whatever the model expects of it.
    """
    known, rates = model.known, model.state.body_rates
    hover = ca.vertcat(known.hover * ca.SX.ones(model.thrusts.shape), ca.SX(3 * model.by_rates, 1))
    early = ca.SX(model.input.shape[0], 1)
    early[0] = ca.if_else(carried, 0, forecast.added_thrust) if model.by_rates else 0
    u = clip(_finite(model.input - early, hover), setup.least_input, setup.most_input)
    full = model.body.allocation[0, :]
    if model.by_rates:
        # Ask only for what the rotors can give, so that the model of the rate loop holds.
        torque = fallback.torque_for(model, (u[1:] - rates) / model.rate_lags)
        torque = ca.if_else(carried, 0, torque)
        fractions = _finite(allocate(known.mixer, known.idle, u[0] * ca.sum2(full), torque), u[0])
        fractions = clip(fractions, known.idle, 1)
        unmet = model.body.inverse_inertia @ (torque - model.body.allocation[1:, :] @ fractions)
        unmet[2] = 0  # A yaw command that kept to the vehicle's rate could never stop a spin.
        share = ca.sum1(fractions) / model.rotor_count
        wanted = ca.if_else(carried, 0, u[1:] - model.rate_lags * unmet - forecast.added_rates)
        wanted[:2] /= ca.exp(forecast.rate_scale)
        set_point = clip(_finite(wanted + unwinding, 0), -_MOST_RATE, _MOST_RATE)
        slew = setup.period * setup.most_turning
        slewed = clip(set_point, last_rates - slew, last_rates + slew)
        set_point = ca.if_else(setup.most_turning < OPEN, slewed, set_point)
        u = ca.vertcat(share, set_point)
    else:
        fractions, share = u, ca.sum1(u) / model.rotor_count
        # What makes a rate loop of the stated lag ask for the same angular acceleration.
        turning = ca.substitute(model.accelerations[1], model.thrusts, u)
        set_point = clip(_finite(rates + model.stated_lags * turning, 0), -_MOST_RATE, _MOST_RATE)
    return {
        "input": u,
        "thrust_fractions": fractions,
        "rotor_speeds": known.max_speed * ca.sqrt(fractions),
        "throttles": _throttles(fractions, curve, supply),
        "collective_thrust": share * ca.sum2(full),
        "collective_throttle": _throttles(share, curve, supply),
        "body_rates": set_point,
        "quaternion_wxyz": _attitude_for(
            set_point, setup.attitude_lags, forecast.reported_attitude
        ),
    }
