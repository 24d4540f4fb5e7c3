"""The equations of motion, written once, for the controller and the plants alike."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import casadi as ca
import numpy as np

from gustline.vehicle.airframe import Vehicle
from gustline.vehicle.rotations import multiply, rotation_matrix
from gustline.vehicle.signals import GRAVITY, Array, State

# The rigid body's 13 states, in the order of `State`'s fields.
POSITION, QUATERNION, VELOCITY, BODY_RATES = slice(0, 3), slice(3, 7), slice(7, 10), slice(10, 13)
RIGID_STATES = 13


def unpack(x: ca.SX | Array) -> State:
    """Name the first 13 entries of a state vector."""
    return State(x[POSITION], x[QUATERNION], x[VELOCITY], x[BODY_RATES])


@dataclass(frozen=True)
class Body:
    """A vehicle's values as symbols, so that another vehicle needs no new code."""

    mass: ca.SX
    inertia: ca.SX
    inverse_inertia: ca.SX
    allocation: ca.SX
    """(4, n): thrust and torque per unit of each thrust fraction."""
    spin_momentum: ca.SX
    """(n): each rotor's angular momentum at full speed, signed as its torque on the body."""

    @classmethod
    def symbols(cls, rotor_count: int) -> Self:
        shapes = ((1, 1), (3, 3), (3, 3), (4, rotor_count), (rotor_count, 1))
        return cls(*(ca.SX.sym("body", *shape) for shape in shapes))

    @property
    def vector(self) -> ca.SX:
        """All symbols, in the order of `values`."""
        return ca.veccat(*vars(self).values())

    @staticmethod
    def values(vehicle: Vehicle) -> Array:
        inertia, motor = vehicle.inertia_matrix, vehicle.motor
        momentum = vehicle.levers[3] * motor.rotor_inertia * (motor.max_speed or 0.0)
        parts = (vehicle.mass, inertia, np.linalg.inv(inertia), vehicle.allocation, momentum)
        return np.concatenate([np.ravel(part, order="F") for part in parts])


def rotor_wrench(body: Body, fractions: ca.SX, spin_up: ca.SX) -> tuple[ca.SX, ca.SX]:
    """The rotors' force and torque in the body frame.

    `spin_up` is each rotor's acceleration, in full speeds per second.
    """
    wrench = body.allocation @ fractions
    reaction = ca.vertcat(0, 0, ca.dot(body.spin_momentum, spin_up))
    return ca.vertcat(0, 0, wrench[0]), wrench[1:] + reaction


def allocate(mixer: ca.SX, idle: ca.SX, thrust: ca.SX, torque: ca.SX) -> ca.SX:
    """Thrust fractions. Where rotors saturate, roll and pitch come first, then thrust, then yaw."""
    tilting = mixer[:, 1:3] @ torque[:2]
    tilting *= ca.fmin(1, (1 - idle) / (ca.mmax(tilting) - ca.mmin(tilting) + 1e-12))
    fractions = mixer[:, 0] * thrust + tilting
    fractions += ca.fmax(idle - ca.mmin(fractions), 0) - ca.fmax(ca.mmax(fractions) - 1, 0)
    yawing = mixer[:, 3] * torque[2]
    room = ca.fmax(ca.if_else(yawing > 0, 1 - fractions, fractions - idle), 0)
    return fractions + yawing * ca.fmin(1, ca.mmin(room / (ca.fabs(yawing) + 1e-12)))


def drag_force(airspeed: ca.SX, linear: ca.SX, quadratic: ca.SX) -> ca.SX:
    """−(linear + quadratic ‖v‖) v along each body axis. The norm is smoothed at 0."""
    return -(linear + quadratic * ca.sqrt(ca.sumsqr(airspeed) + 1e-6)) * airspeed


def angular_acceleration(body: Body, body_rates: ca.SX, torque: ca.SX) -> ca.SX:
    """Euler's equation: ω' = J⁻¹ (τ − ω × J ω)."""
    return body.inverse_inertia @ (torque - ca.cross(body_rates, body.inertia @ body_rates))


def swept(place: ca.SX, body_rates: ca.SX, rates_derivative: ca.SX) -> ca.SX:
    """The acceleration of a place on the body beyond the centre of mass', in the body frame."""
    return ca.cross(rates_derivative, place) + ca.cross(body_rates, ca.cross(body_rates, place))


def rigid_body(state: State, specific_force: ca.SX, rates_derivative: ca.SX) -> ca.SX:
    """The derivative of the 13 states: p' = v, q' = ½ q ⊗ ω, v' = R(q) a − g, and ω'."""
    q = state.quaternion_wxyz
    return ca.vertcat(
        state.velocity,
        multiply(q, ca.vertcat(0, state.body_rates / 2)),
        rotation_matrix(q) @ specific_force - ca.vertcat(0, 0, GRAVITY),
        rates_derivative,
    )


def lag(value: ca.SX, target: ca.SX, elapsed: ca.SX, time_constant: ca.SX) -> ca.SX:
    """Where a first-order lag stands after `elapsed`, exactly."""
    return target + (value - target) * ca.exp(-elapsed / time_constant)


def rk4(derivative: Callable[[ca.SX, ca.SX], ca.SX], x: ca.SX, dt: ca.SX) -> ca.SX:
    """One classical Runge–Kutta step of x' = derivative(elapsed, x)."""
    k1 = derivative(0 * dt, x)
    k2 = derivative(dt / 2, x + dt / 2 * k1)
    k3 = derivative(dt / 2, x + dt / 2 * k2)
    k4 = derivative(dt, x + dt * k3)
    return x + dt / 6 * (k1 + 2 * (k2 + k3) + k4)
