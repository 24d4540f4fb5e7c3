"""Differential flatness: the attitude, rates and thrusts with which a rigid body flies a path."""

from dataclasses import dataclass

import casadi as ca

from gustline.vehicle import GRAVITY, State
from gustline.vehicle.dynamics import Body
from gustline.vehicle.rotations import multiply

_LEAST_FORCE = 1e-2  # m/s²; in free fall any attitude serves, and this keeps the rates finite


@dataclass(frozen=True)
class Feedforward:
    """The motion and inputs that follow a path exactly, without drag."""

    state: State
    angular_acceleration: ca.SX
    """In the body frame [rad/s²]."""
    wrench: ca.SX
    """(4): thrust [N] and body torque [N m]."""
    thrust_fractions: ca.SX
    """The least-squares share of `wrench` for each rotor, not limited to [0, 1]."""


def feedforward(
    body: Body, flat: ca.SX, *, least_lift: float | ca.SX | None = None, mixer: ca.SX | None = None
) -> Feedforward:
    """Invert the equations of motion. Every output is finite for every finite input.

    `flat` is (4, 5): x, y, z and the Z-Y-X yaw, then their first four derivatives. `least_lift`
    [m/s²] floors the upward specific force, which keeps the attitude upright. `mixer` is the
    (n, 4) pseudo-inverse of `body.allocation`; passing it saves forming it.
    """
    force = flat[:3, 2] + ca.vertcat(0, 0, GRAVITY)
    jerk, snap = flat[:3, 3], flat[:3, 4]
    if least_lift is not None:
        free = ca.vertcat(1, 1, force[2] > least_lift)
        force = ca.vertcat(force[:2], ca.fmax(force[2], least_lift))
        jerk, snap = free * jerk, free * snap
    yaw, yaw_rate, yaw_acceleration = flat[3, 0], flat[3, 1], flat[3, 2]

    half_cos, half_sin = ca.cos(yaw / 2), ca.sin(yaw / 2)
    unyaw = _unturn(half_cos**2 - half_sin**2, 2 * half_sin * half_cos, 0, 1)
    # From the heading, the force is along (cos roll sin pitch, −sin roll, cos roll cos pitch).
    ahead, left, up = ca.vertsplit(unyaw @ force)
    up = ca.if_else(ahead**2 + up**2 < _LEAST_FORCE**2, _LEAST_FORCE, up)
    in_plane = ca.sqrt(ahead**2 + up**2)
    thrust = ca.sqrt(in_plane**2 + left**2)
    cos_pitch, sin_pitch = up / in_plane, ahead / in_plane
    cos_roll, sin_roll = in_plane / thrust, -left / thrust

    unpitch, unroll = _unturn(cos_pitch, sin_pitch, 2, 0), _unturn(cos_roll, sin_roll, 1, 2)
    jerk, snap = (unroll @ (unpitch @ (unyaw @ vector)) / thrust for vector in (jerk, snap))
    p, q = -jerk[1], jerk[0]
    r = (yaw_rate * cos_pitch - q * sin_roll) / cos_roll
    p_dot = -snap[1] - 2 * jerk[2] * p + q * r
    q_dot = snap[0] - 2 * jerk[2] * q - p * r
    pitch_rate = q * cos_roll - r * sin_roll
    coupling = pitch_rate * (p + 2 * yaw_rate * sin_pitch)
    r_dot = (yaw_acceleration * cos_pitch - coupling - q_dot * sin_roll) / cos_roll
    rates, rates_dot = ca.vertcat(p, q, r), ca.vertcat(p_dot, q_dot, r_dot)

    pitch_w, pitch_y = _half_angle(cos_pitch, sin_pitch)
    roll_w, roll_x = _half_angle(cos_roll, sin_roll)
    tilt = multiply(ca.vertcat(pitch_w, 0, pitch_y, 0), ca.vertcat(roll_w, roll_x, 0, 0))
    attitude = multiply(ca.vertcat(half_cos, 0, 0, half_sin), tilt)

    torque = body.inertia @ rates_dot + ca.cross(rates, body.inertia @ rates)
    wrench = ca.vertcat(body.mass * thrust, torque)
    fractions = _least_squares(body.allocation, wrench) if mixer is None else mixer @ wrench
    state = State(flat[:3, 0], attitude, flat[:3, 1], rates)
    return Feedforward(state, rates_dot, wrench, fractions)


def _unturn(cos: ca.SX, sin: ca.SX, start: int, towards: int) -> ca.SX:
    """The inverse of the rotation that turns axis `start` towards another."""
    matrix = ca.SX.eye(3)
    matrix[start, start], matrix[start, towards] = cos, sin
    matrix[towards, start], matrix[towards, towards] = -sin, cos
    return matrix


def _half_angle(cos: ca.SX, sin: ca.SX) -> tuple[ca.SX, ca.SX]:
    """The cosine and sine of half the angle, up to a common sign."""
    x, y = ca.if_else(cos > 0, 1 + cos, sin), ca.if_else(cos > 0, sin, 1 - cos)
    length = ca.sqrt(2 + 2 * ca.fabs(cos))
    return x / length, y / length


def _least_squares(allocation: ca.SX, wrench: ca.SX) -> ca.SX:
    diagonal, upper, order = ca.ldl(allocation @ allocation.T, False)
    return allocation.T @ ca.ldl_solve(wrench, diagonal, upper, order)
