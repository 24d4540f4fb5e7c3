"""The hybrid model: the vehicle's physics, corrected by what a learner holds."""

from dataclasses import dataclass
from typing import Any, Literal, Protocol

import casadi as ca
import numpy as np

from gustline.control.model.symbols import Symbols
from gustline.control.settings import Settings
from gustline.control.signals import Forecast, Setup
from gustline.vehicle import GRAVITY, Array, Vehicle, dynamics
from gustline.vehicle.dynamics import RIGID_STATES, Body

Actuation = Literal["rotors", "rates", "attitude"]
Inputs = Literal["rotors", "rates"]
"""What the model takes. The output stage undoes an attitude loop, which leaves a rate loop."""


@dataclass(frozen=True)
class Correction:
    """How the vehicle departs from its physics, as expressions."""

    acceleration: Any = 0.0  # added, body frame [m/s²]
    angular_acceleration: Any = 0.0  # added [rad/s²]
    held_angular_acceleration: Any = 0.0  # added too, but planned with at its present value
    effectiveness: Any = 1.0  # multiplies each rotor's thrust
    torque_gain: Any = 1.0  # multiplies the response about each axis
    lag_factor: Any = 1.0  # multiplies the motors' time constant
    delay: Any = 0.0  # added to the stated one [s]


class Discrepancy(Protocol):
    """The form of a learner's correction, as plain data."""

    @property
    def size(self) -> int:
        """The count of its parameters."""

    def correction(self, model: "Model") -> Correction:
        """In the model's `state`, `fractions` and `learned`."""


def _known(rotor_count: int) -> Symbols:
    return Symbols(
        mixer=(rotor_count, 4),  # from thrust and torque to thrust fractions
        hover=1,  # thrust fraction
        idle=1,  # thrust fraction
        max_speed=1,  # rad/s; 0 if it is not known
        arm=1,  # m
        motor_lag=1,  # s
        rate_lag=1,  # s, in roll and pitch
        yaw_lag=1,  # s
        delay=1,  # s
    )


def constant_values(vehicle: Vehicle, settings: Settings, delay: float) -> Array:
    """The numbers for `Model.constants`."""
    known = _known(vehicle.rotor_count).pack(
        mixer=np.linalg.pinv(vehicle.allocation),
        hover=vehicle.hover_fractions.mean(),
        idle=vehicle.motor.idle_fraction,
        max_speed=vehicle.motor.max_speed or 0.0,
        arm=vehicle.arm,
        motor_lag=vehicle.motor.time_constant,
        rate_lag=settings.rate_time_constant,
        yaw_lag=settings.yaw_time_constant or settings.rate_time_constant,
        delay=delay,
    )
    return np.concatenate([Body.values(vehicle), known])


class Model:
    """The symbols and dynamics of one structure.

    With rotor actuation, the inputs and the lagging `thrusts` are each rotor's thrust fraction.
    With rate actuation, there is one mean fraction, and the inputs go on with three body rates.
    """

    def __init__(self, rotor_count: int, actuation: Inputs, form: Discrepancy) -> None:
        self.rotor_count, self.form = rotor_count, form
        self.by_rates = actuation == "rates"
        self.body = Body.symbols(rotor_count)
        self.known = _known(rotor_count)
        self.constants = ca.vertcat(self.body.vector, self.known.vector)
        self.learned = ca.SX.sym("learned", form.size)
        self.rigid = ca.SX.sym("rigid", RIGID_STATES)
        self.thrusts = ca.SX.sym("thrusts", 1 if self.by_rates else rotor_count)
        self.moving = ca.vertcat(self.rigid, self.thrusts)
        self.input = ca.SX.sym("input", 4 if self.by_rates else rotor_count)
        self.state = dynamics.unpack(self.rigid)
        self.thrust_commands = self.input[: self.thrusts.numel()]
        self.fractions = ca.repmat(self.thrusts, rotor_count // self.thrusts.numel())
        self.correction = form.correction(self)
        self.motor_lag = self.known.motor_lag * self.correction.lag_factor
        self.delay = ca.fmax(self.known.delay + self.correction.delay, 0)
        self.stated_lags = ca.vertcat(self.known.rate_lag, self.known.rate_lag, self.known.yaw_lag)
        self.rate_lags = self.stated_lags / self.correction.torque_gain

        self.accelerations = self.accelerations_under(self.correction)
        """The specific force and the angular acceleration."""
        self._derivative = ca.Function(
            "derivative",
            [self.rigid, self.thrusts, self.input, self.constants, self.learned],
            [dynamics.rigid_body(self.state, *self.accelerations)],
        )

    @property
    def sizes(self) -> dict[str, int]:
        """The lengths that the step's records name."""
        vectors = {"inputs": self.input, "thrusts": self.thrusts}
        vectors |= {"constants": self.constants, "learned": self.learned}
        return {name: v.numel() for name, v in vectors.items()} | {"rotors": self.rotor_count}

    def on(self, setup: Setup, forecast: Forecast | None = None) -> list[tuple[ca.SX, Any]]:
        """Where these records hold the model's symbols, for `jit.at`."""
        places = [(self.constants, setup.constants)]
        if forecast is not None:
            places += [(self.rigid, forecast.state), (self.thrusts, forecast.thrusts)]
            places += [(self.learned, forecast.learned)]
        return places

    def accelerations_under(self, correction: Correction) -> tuple[ca.SX, ca.SX]:
        body, rates = self.body, self.state.body_rates
        fractions = correction.effectiveness * self.fractions
        # A rotor's speed is the root of its thrust, which is linearised at hover here.
        spin_up = (self.thrust_commands - self.thrusts) / self.motor_lag / 2 / self.known.hover**0.5
        force, torque = dynamics.rotor_wrench(
            body, fractions, spin_up * ca.SX.ones(fractions.shape)
        )
        if self.by_rates:
            turning = (self.input[1:] - rates) / self.stated_lags * correction.torque_gain
        else:
            turning = dynamics.angular_acceleration(body, rates, correction.torque_gain * torque)
        specific_force = force / body.mass + correction.acceleration
        return (
            specific_force,
            turning + correction.angular_acceleration + correction.held_angular_acceleration,
        )

    def derivative(self, rigid: ca.SX, thrusts: ca.SX) -> ca.SX:
        """Of the rigid body's states, under `input`."""
        return self._derivative(rigid, thrusts, self.input, self.constants, self.learned)


def angular_authority(vehicle: Vehicle) -> Array:
    """The angular acceleration [rad/s²] that hover leaves room for, about each axis."""
    hover = vehicle.hover_fractions
    room = min(hover.min() - vehicle.motor.idle_fraction, 1 - hover.max())
    return np.abs(np.linalg.solve(vehicle.inertia_matrix, vehicle.allocation[1:])).sum(1) * room


def speed_scale(arm: Any) -> Any:
    """A brisk speed [m/s] for a vehicle of this size, by Froude scaling."""
    return 8 * (GRAVITY * arm) ** 0.5
