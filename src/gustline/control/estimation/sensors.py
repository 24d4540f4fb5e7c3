"""What each sensor should read, and what is to blame when it does not.

A reading is the true value, plus a bias, less a lag times the value's recent trend, plus noise. The
position defines the frame, and so has no bias. Its lag is in the prediction: the state holds the
position as it is reported.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import casadi as ca

from gustline.control.estimation.process import derivative
from gustline.control.estimation.unknowns import Unknowns
from gustline.control.model.dynamics import Model
from gustline.vehicle import GRAVITY
from gustline.vehicle.dynamics import POSITION, VELOCITY, swept
from gustline.vehicle.rotations import (
    conjugate,
    from_rotation_vector,
    multiply,
    rotation_matrix,
    to_rotation_vector,
)

Blame = dict[str, ca.SX]
_AFTER_JUMP = 1.0  # m/s or rad/s, of doubt
_DOUBTED_STEP = 0.3  # of an attitude's step that no gyroscope felt: the filter may have erred


@dataclass(frozen=True)
class Sensor:
    """All are expressions of the `Unknowns`, the reading, and the smoothed `trend`."""

    innovation: ca.SX
    """The reading less its prediction."""
    prediction: ca.SX
    """With the errors added. Only its slope is used."""
    reach: Any
    """How far the innovation may plausibly go beyond its noise."""
    knock: Callable[[ca.SX], Blame]
    """The unknowns that take an innovation which no parameter could have caused."""
    jump: Callable[[ca.SX], Blame]
    """Those that take one which is implausible, and lasts."""
    unfelt: Callable[[ca.SX], Blame] | None = None
    """Those that take a knock, or a lasting step up to the `leap`, that no gyroscope felt."""
    patience: float = 3.5
    """The standard deviations past which an innovation is a knock."""
    trend: ca.SX = field(default_factory=lambda: ca.SX(3, 1))
    """The true value's present rate of change."""
    lag: Any = 0.0
    most_doubt: float = ca.inf
    """The deviation of the prediction beyond which the gate opens no further."""
    leap: float = ca.inf
    """The sudden innovation that no motion explains. The filter coasts, in case it passes."""


def _on(*names: str) -> Callable[[ca.SX], Blame]:
    return lambda innovation: dict.fromkeys(names, innovation)


def position(unknowns: Unknowns, reading: ca.SX, recent: ca.SX) -> Sensor:
    value, trend = unknowns.model.state.position, derivative(unknowns)[POSITION]

    def jump(innovation: ca.SX) -> Blame:
        # It may be the velocity that is wrong, which the next positions will show.
        return {"position": innovation, "velocity": _AFTER_JUMP * ca.sign(innovation)}

    # An onboard filter on GPS jumps by a decimetre at a fix.
    prediction = unknowns.perturbed(value)
    return Sensor(reading - value, prediction, 0.2, _on("position"), jump, trend=trend)


def attitude(unknowns: Unknowns, reading: ca.SX, recent: ca.SX) -> Sensor:
    state, faults = unknowns.model.state, unknowns.faults
    askew = ca.vertcat(faults.mounting, 0) - faults.attitude_lag * (state.body_rates - recent)
    expected = _turned(state.quaternion_wxyz, faults.heading, askew)
    up = rotation_matrix(state.quaternion_wxyz)[2, :].T

    def jump(innovation: ca.SX) -> Blame:
        # The gyroscope felt no turn, so it is the reported heading that moved, and not the vehicle.
        heading = ca.dot(up, innovation)
        rates = _AFTER_JUMP * ca.sign(innovation)
        return {"heading": heading, "attitude": innovation - heading * up, "body_rates": rates}

    def unfelt(step: ca.SX) -> Blame:
        lesser = {"attitude": _DOUBTED_STEP * step, "twist": _DOUBTED_STEP * step[2]}
        return {"mounting": step[:2], "heading": step[2]} | lesser

    untwisted = _twisted(reading / ca.norm_2(reading), -faults.twist)
    yawed = faults.heading * up + ca.vertcat(0, 0, faults.twist)
    return Sensor(
        innovation=to_rotation_vector(multiply(conjugate(expected), untwisted)),
        prediction=unknowns.errors.attitude + yawed + unknowns.perturbed(askew),
        unfelt=unfelt,
        reach=0.05,
        leap=0.2,
        knock=_on("attitude"),
        jump=jump,
        trend=state.body_rates,
        lag=faults.attitude_lag,
    )


def _turned(attitude: ca.SX, heading: ca.SX, askew: ca.SX) -> ca.SX:
    about_vertical = from_rotation_vector(ca.vertcat(0, 0, heading))
    return multiply(multiply(about_vertical, attitude), from_rotation_vector(askew))


def _twisted(attitude: ca.SX, twist: ca.SX) -> ca.SX:
    return multiply(attitude, ca.vertcat(ca.cos(twist / 2), 0, 0, ca.sin(twist / 2)))


def reported_attitude(unknowns: Unknowns, after: ca.SX) -> ca.SX:
    """What the sensor will read a short time [s] from now."""
    state, faults = unknowns.model.state, unknowns.faults
    askew = ca.vertcat(faults.mounting, 0) + (after - faults.attitude_lag) * state.body_rates
    return _twisted(_turned(state.quaternion_wxyz, faults.heading, askew), faults.twist)


def true_attitude(reported: ca.SX, faults: Any) -> ca.SX:
    reported = _twisted(reported, -faults.twist)
    unturned = multiply(from_rotation_vector(ca.vertcat(0, 0, -faults.heading)), reported)
    return multiply(unturned, from_rotation_vector(ca.vertcat(-faults.mounting, 0)))


def velocity(unknowns: Unknowns, reading: ca.SX, recent: ca.SX) -> Sensor:
    model, faults, trend = unknowns.model, unknowns.faults, derivative(unknowns)[VELOCITY]
    lag = faults.position_lag + faults.velocity_lag
    behind = (1 - unknowns.blind) * lag * (trend - recent)
    height = faults.tracked_height + faults.velocity_height
    scale = 1 + faults.velocity_scale * ca.DM([1, 1, 0])
    value = scale * model.velocity_at(height) + faults.velocity_bias - behind
    either = _on("velocity", "velocity_bias")
    return Sensor(
        innovation=reading - value,
        prediction=unknowns.perturbed(value),
        reach=0.3,
        knock=either,
        jump=lambda innovation: either(innovation / 10),  # more would let one position fling it
        patience=10.0,  # a payload must still show through
        trend=trend,
        lag=lag,
    )


def gyroscope(unknowns: Unknowns, reading: ca.SX, recent: ca.SX) -> Sensor:
    model, faults = unknowns.model, unknowns.faults
    behind = (1 - unknowns.blind) * faults.gyroscope_lag * (unknowns.angular_acceleration - recent)
    value = model.state.body_rates + faults.gyroscope_bias - behind
    return Sensor(
        innovation=reading - value,
        prediction=unknowns.perturbed(value),
        reach=0.01 * unknowns.torque_scale * model.body.inverse_inertia[0, 0],  # all torque, 10 ms
        knock=_on("body_rates"),
        jump=_on("body_rates"),
        trend=unknowns.angular_acceleration,
        lag=faults.gyroscope_lag,
    )


def accelerometer(unknowns: Unknowns, reading: ca.SX, recent: ca.SX) -> Sensor:
    """Its innovation is turned into the world frame, to stand beside the velocity's."""
    model, faults = unknowns.model, unknowns.faults
    surge = GRAVITY / model.known.hover * ca.sum1(_thrust_rates(model)) / model.thrusts.numel()
    trend = ca.vertcat(0, 0, surge)
    behind = faults.accelerometer_lag * (trend - recent)
    place = faults.accelerometer_place * model.known.arm
    value = unknowns.specific_force + faults.accelerometer_bias - behind
    value += swept(place, model.state.body_rates, unknowns.angular_acceleration)
    to_world = rotation_matrix(model.state.quaternion_wxyz)
    return Sensor(
        innovation=to_world @ (reading - value),
        prediction=to_world @ unknowns.perturbed(value),
        reach=GRAVITY / 4,
        most_doubt=0.4,  # or at the start a reading in g would pass for a heavy vehicle
        knock=_on("force"),
        jump=lambda innovation: {"accelerometer_bias": ca.repmat(ca.norm_2(innovation), 3)},
        trend=trend,
        lag=faults.accelerometer_lag,
    )


def tachometers(unknowns: Unknowns, reading: ca.SX, recent: ca.SX) -> Sensor:
    model, faults = unknowns.model, unknowns.faults
    value = model.thrusts + faults.thrust_bias - faults.thrust_lag * (_thrust_rates(model) - recent)
    return Sensor(
        innovation=thrusts_at(model, reading) - value,
        prediction=unknowns.perturbed(value),
        reach=model.known.hover / 2,
        knock=_on("thrusts"),
        jump=_on("thrust_bias"),
        trend=_thrust_rates(model),
        lag=faults.thrust_lag,
    )


def thrusts_at(model: Model, rotor_speeds: ca.SX) -> ca.SX:
    fractions = (rotor_speeds / model.known.max_speed) ** 2
    return ca.sum1(fractions) / model.rotor_count if model.by_rates else fractions


def _thrust_rates(model: Model) -> ca.SX:
    return (model.thrust_commands - model.thrusts) / model.motor_lag


# Each by its field of `Sample`. Those of one table are fused together.
STATE_SENSORS = {
    "position": position,
    "quaternion_wxyz": attitude,
    "velocity": velocity,
    "body_rates": gyroscope,
}
FORCE_SENSORS = {"specific_force": accelerometer, "rotor_speeds": tachometers}
