"""The hybrid model: the vehicle's physics, corrected by what a learner holds."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, Protocol

import casadi as ca

from gustline.control.model.symbols import Symbols, clip
from gustline.control.signals import Forecast, Setup
from gustline.vehicle import GRAVITY, dynamics
from gustline.vehicle.dynamics import POSITION, RIGID_STATES, Body
from gustline.vehicle.rotations import rotation_matrix

Actuation = Literal["rotors", "rates", "attitude"]
Inputs = Literal["rotors", "rates"]
"""What the model takes. The output stage undoes an attitude loop, which leaves a rate loop."""

_MOST_ACCELERATION = 3 * GRAVITY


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


class Term(Protocol):
    """The form of what a user adds to the learner's correction, as plain data."""

    local: ClassVar[bool]
    """Whether its values hold only near one state, so that each node has its own."""

    @property
    def size(self) -> int:
        """The count of its values."""

    def added(self, point: ca.SX, values: ca.SX) -> ca.SX:
        """To the acceleration, and perhaps the angular one, at a `Model.point`."""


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


class Model:
    """The symbols and dynamics of one structure.

    With rotor actuation, the inputs and the lagging `thrusts` are each rotor's thrust fraction.
    With rate actuation, there is one mean fraction, and the inputs go on with three body rates.
    """

    def __init__(
        self, rotor_count: int, actuation: Inputs, form: Discrepancy, terms: tuple[Term, ...] = ()
    ) -> None:
        self.rotor_count, self.form, self.terms = rotor_count, form, terms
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
        self.point = ca.vertcat(self.rigid, self.fractions)
        """What a user's residual is a function of."""
        self.correction = form.correction(self)
        self.term_parameters, self.tangents = ca.SX(0, 1), ca.SX(0, 1)
        for term in terms:
            self._add(term)
        self.term_values = ca.vertcat(self.term_parameters, self.tangents)
        """The terms' values that hold everywhere, and then the local ones."""
        self.motor_lag = self.known.motor_lag * self.correction.lag_factor
        self.delay = ca.fmax(self.known.delay + self.correction.delay, 0)
        self.stated_lags = ca.vertcat(self.known.rate_lag, self.known.rate_lag, self.known.yaw_lag)
        self.rate_lags = self.stated_lags / self.correction.torque_gain

        self.accelerations = self.accelerations_under(self.correction)
        """The specific force and the angular acceleration."""
        self._given = self.input, self.constants, self.learned, self.term_values
        self._derivative = ca.Function(
            "derivative",
            [self.rigid, self.thrusts, *self._given],
            [dynamics.rigid_body(self.state, *self.accelerations)],
        )

    def _add(self, term: Term) -> None:
        values = ca.SX.sym("term", term.size)
        if term.local:
            self.tangents = ca.vertcat(self.tangents, values)
        else:
            self.term_parameters = ca.vertcat(self.term_parameters, values)
        so_far, more = self.correction, self.bounded(term.added(self.point, values))
        self.correction = replace(
            so_far,
            acceleration=so_far.acceleration + more.acceleration,
            angular_acceleration=so_far.angular_acceleration + more.angular_acceleration,
        )

    def bounded(self, residual: ca.SX) -> Correction:
        """An acceleration, and perhaps an angular one, within what any vehicle could feel."""
        acceleration = clip(residual[:3], -_MOST_ACCELERATION, _MOST_ACCELERATION)
        if residual.numel() == 3:
            return Correction(acceleration)
        most = self.body.mass * GRAVITY * self.known.arm * ca.diag(self.body.inverse_inertia)
        return Correction(acceleration, clip(residual[3:], -most, most))

    @property
    def sizes(self) -> dict[str, int]:
        """The lengths that the step's records name."""
        vectors = {"inputs": self.input, "thrusts": self.thrusts}
        vectors |= {"constants": self.constants, "learned": self.learned}
        vectors |= {"term_parameters": self.term_parameters, "term_values": self.term_values}
        return {name: v.numel() for name, v in vectors.items()} | {"rotors": self.rotor_count}

    def on(self, setup: Setup, forecast: Forecast | None = None) -> list[tuple[ca.SX, Any]]:
        """Where these records hold the model's symbols, for `jit.at`."""
        places = [(self.constants, setup.constants)]
        if forecast is not None:
            places += [(self.rigid, forecast.state), (self.thrusts, forecast.thrusts)]
            places += [(self.learned, forecast.learned), (self.term_values, forecast.term_values)]
        return places

    def accelerations_under(self, correction: Correction, spin_up: Any = 0) -> tuple[ca.SX, ca.SX]:
        """`spin_up` [s] is added to a rotor's stated angular momentum over twice its torque."""
        body, rates = self.body, self.state.body_rates
        fractions = correction.effectiveness * self.fractions
        # A rotor's speed is the root of its thrust, which is linearised at hover here.
        rising = (self.thrust_commands - self.thrusts) / self.motor_lag
        rising *= ca.SX.ones(fractions.shape)
        force, torque = dynamics.rotor_wrench(body, fractions, rising / 2 / self.known.hover**0.5)
        if self.by_rates:
            turning = (self.input[1:] - rates) / self.stated_lags * correction.torque_gain
        else:
            torque[2] += spin_up * body.allocation[3, :] @ rising
            turning = dynamics.angular_acceleration(body, rates, correction.torque_gain * torque)
        specific_force = force / body.mass + correction.acceleration
        return (
            specific_force,
            turning + correction.angular_acceleration + correction.held_angular_acceleration,
        )

    def motion(self, specific_force: ca.SX, angular_acceleration: ca.SX, height: ca.SX) -> ca.SX:
        """The states' derivative, if the position is that of a point at this height.

        The velocity stays the centre of mass'.
        """
        slope = dynamics.rigid_body(self.state, specific_force, angular_acceleration)
        slope[POSITION] = self.velocity_at(height)
        return slope

    def velocity_at(self, height: ca.SX) -> ca.SX:
        """Of a point on the thrust's axis, this many arms over the centre of mass."""
        sweep = ca.cross(self.state.body_rates, ca.vertcat(0, 0, height * self.known.arm))
        return self.state.velocity + rotation_matrix(self.state.quaternion_wxyz) @ sweep

    def derivative(self, rigid: ca.SX, thrusts: ca.SX) -> ca.SX:
        """Of the rigid body's states, under `input`."""
        return self._derivative(rigid, thrusts, *self._given)


def speed_scale(arm: Any) -> Any:
    """A brisk speed [m/s] for a vehicle of this size, by Froude scaling."""
    return 8 * (GRAVITY * arm) ** 0.5
