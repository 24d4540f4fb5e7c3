"""Geometric control with flatness feed-forward and INDI.

It follows Tal and Karaman's scheme: whatever force and torque the rotors do not explain is measured
and cancelled. It is told the rigid body, the motors and the delay, as the MPC is, and it also reads
an accelerometer and the rotors' speeds.
"""

import math
from collections import deque
from dataclasses import astuple, dataclass, fields
from functools import cache

import casadi as ca
import numpy as np

from gustline.baselines.geometry import (
    Preview,
    aims,
    angles_between,
    loop_lag,
    rigid_state,
    share_within,
    turned,
)
from gustline.files.documents import require
from gustline.jit import compile_function
from gustline.trajectory import Trajectory
from gustline.vehicle import GRAVITY, Command, State, Vehicle
from gustline.vehicle.dynamics import Body, angular_acceleration, unpack
from gustline.vehicle.rotations import rotation_matrix

_TUNED_LAG = 0.024  # s, the Hummingbird's at 100 Hz, for which the default `Gains` were searched
_MOST_PULL = 3.0  # m/s², of feedback; more would saturate the tilt's loop, which then swings
_APPROACH = 1.0  # m/s, towards a reference that is far off
_UP = ca.DM([0, 0, 1])
_WILD_VELOCITY = 0.2  # m/s from both the prediction and the last reading


@dataclass(frozen=True)
class Gains:
    """Frequencies [rad/s] that the bandwidth scales, then plain numbers that it leaves alone."""

    position: float = 8.5
    height: float = 8.8
    tilt: float = 23.6
    yaw: float = 2.4
    force_filter: float = 22.0  # a search finds about 40, which rings on RotorPy's aerodynamics
    torque_filter: float = 26.0
    yaw_torque_filter: float = 2.2
    motor: float = 16.0  # added to the motors' own 1 / time constant
    position_damping: float = 0.67
    tilt_damping: float = 0.68
    force_trend: float = 0.22  # how quickly the force's rate of change is followed
    force_lead: float = 0.016  # s, for which that rate is extrapolated
    preview: float = 1.0  # the share of the motors' lag by which the feed-forward leads
    position_trust: float = 0.14  # the share of each measurement that the filters take
    velocity_trust: float = 0.073
    attitude_trust: float = 0.046
    rate_trust: float = 0.25

    @classmethod
    def of(cls, vehicle: Vehicle, dt: float, delay: float) -> "Gains":
        """Slower as the lag grows, but less than in proportion, since it predicts through it."""
        return cls().scaled(min(_TUNED_LAG / loop_lag(vehicle, dt, delay), 1.0) ** 0.7)

    def scaled(self, bandwidth: float) -> "Gains":
        """With each frequency times `bandwidth`."""
        values = astuple(self)
        return Gains(*(value * bandwidth for value in values[:8]), *values[8:])


@dataclass
class _Memory:
    """The filters' states."""

    rigid: ca.SX  # the 13 states
    acceleration: ca.SX  # world frame, as last measured
    gyro: ca.SX  # as last measured
    fractions: ca.SX  # as last measured
    force: ca.SX  # per unit mass in the world frame, that the rotors do not explain
    force_rate: ca.SX
    twist: ca.SX  # the angular acceleration that the rotors do not explain
    velocity: ca.SX  # as last measured


class Indi:
    """A baseline for `sim.fly`, in a scenario that gives the specific force.

    Where the state has no rotor speeds, it takes those that its commands should have given.

    Args:
        vehicle: The rigid body and the motors.
        trajectory: What to follow, from the first step on.
        dt: The usual time between steps [s].
        delay: From a state's time stamp until its command reaches the motors [s].
        actuation: Only "rotors".
        gains: By default, `Gains.of` this vehicle, period and delay.
    """

    def __init__(
        self,
        vehicle: Vehicle,
        trajectory: Trajectory,
        dt: float = 0.01,
        delay: float = 0.0,
        *,
        actuation: str = "rotors",
        gains: Gains | None = None,
    ) -> None:
        require(actuation == "rotors", f"the `indi` baseline commands rotors, not {actuation}.")
        self.actuation, self._motor, self._dt = actuation, vehicle.motor, dt
        motor, gains = vehicle.motor, gains or Gains.of(vehicle, dt, delay)
        delay += motor.delay
        lag = 1 / (1 / motor.time_constant + gains.motor)
        self._reference = Preview(trajectory, dt, delay, gains.preview * (lag + dt / 2))
        self._law = law = compile_function(_control_law(vehicle.rotor_count))
        law["gains"][:] = astuple(gains)
        law["body"][:] = Body.values(vehicle)
        law["mixer"][:] = np.linalg.pinv(vehicle.allocation)
        law["timing"][:] = dt, delay, motor.time_constant / lag
        self._speeds, steps = np.sqrt(vehicle.hover_fractions), round(delay / dt) + 1
        self._in_transit = deque([self._speeds] * steps, maxlen=steps)
        self._start: float | None = None

    def step(self, t: float, state: State) -> Command:
        """The command for the `state` that was measured at time `t` [s]."""
        law, motor, rigid = self._law, self._motor, rigid_state(state, "indi")
        if state.rotor_speeds is not None and motor.max_speed:
            self._speeds = np.divide(state.rotor_speeds, motor.max_speed)
        else:
            arrived, decay = self._in_transit[0], math.exp(-self._dt / motor.time_constant)
            self._speeds = arrived + decay * (self._speeds - arrived)
        if self._start is None:
            self._start, self._last = t, t - self._dt
            first = np.r_[rigid, 0, 0, 0, state.body_rates, self._speeds**2]
            law["memory"][: len(first)] = first
        law["rigid"][:], law["speeds"][:] = rigid, self._speeds
        law["specific_force"][:] = state.specific_force
        law["flat"][:] = self._reference.at(t - self._start)
        law["timing"][0], self._last = t - self._last, t
        law()
        self._in_transit.append(np.maximum(law["wanted_speeds"], math.sqrt(motor.idle_fraction)))
        return Command(thrust_fractions=self._in_transit[-1] ** 2)


def _filtered(
    memory: _Memory,
    seen: State,
    specific_force: ca.SX,
    fractions: ca.SX,
    body: Body,
    gains: Gains,
    dt: ca.SX,
) -> _Memory:
    """Complementary filters for the state, and INDI's estimates of force and torque."""
    last = unpack(memory.rigid)
    attitude = turned(last.quaternion_wxyz, dt * (memory.gyro + seen.body_rates) / 2)
    correction = angles_between(attitude, seen.quaternion_wxyz)
    attitude = turned(attitude, gains.attitude_trust * correction)
    rotation = rotation_matrix(attitude)
    acceleration = rotation @ specific_force - GRAVITY * _UP
    velocity = last.velocity + dt * (memory.acceleration + acceleration) / 2
    surprise = seen.velocity - velocity
    wildness = ca.fmin(ca.norm_2(surprise), ca.norm_2(seen.velocity - memory.velocity))
    velocity += gains.velocity_trust * surprise * (wildness < _WILD_VELOCITY)
    position = last.position + dt * (last.velocity + velocity) / 2
    position += gains.position_trust * (seen.position - position)

    def share(frequency: ca.SX) -> ca.SX:
        return 1 - ca.exp(-frequency * dt)

    thrust = (body.allocation @ fractions)[0] / body.mass
    force = memory.force + dt * memory.force_rate
    missed = rotation @ (specific_force - thrust * _UP) - force
    force += share(gains.force_filter) * missed
    force_rate = (
        memory.force_rate + gains.force_trend * share(gains.force_filter) ** 2 / dt * missed
    )

    torque = (body.allocation @ (memory.fractions + fractions) / 2)[1:]
    explained = angular_acceleration(body, (memory.gyro + seen.body_rates) / 2, torque)
    unexplained = (seen.body_rates - memory.gyro) / dt - explained
    filters = ca.vertcat(gains.torque_filter, gains.torque_filter, gains.yaw_torque_filter)
    twist = memory.twist + share(filters) * (unexplained - memory.twist)
    rates = last.body_rates + dt * (explained + twist)
    rates += gains.rate_trust * (seen.body_rates - rates)
    rigid = ca.vertcat(position, attitude, velocity, rates)
    return _Memory(
        rigid, acceleration, seen.body_rates, fractions, force, force_rate, twist, seen.velocity
    )


def _wrench(memory: _Memory, flat: ca.SX, body: Body, gains: Gains, delay: ca.SX) -> ca.SX:
    """The thrust and torque to ask for."""
    now = unpack(memory.rigid)
    torque = (body.allocation @ memory.fractions)[1:]
    spin_up = angular_acceleration(body, now.body_rates, torque) + memory.twist
    velocity = now.velocity + delay * memory.acceleration
    position = now.position + delay * (now.velocity + velocity) / 2
    rates = now.body_rates + delay * spin_up
    attitude = turned(now.quaternion_wxyz, delay * (now.body_rates + rates) / 2)

    frequency = ca.vertcat(gains.position, gains.position, gains.height)
    stiffness, damping = frequency**2, 2 * gains.position_damping * frequency
    force = memory.force + (delay + gains.force_lead) * memory.force_rate
    spring = stiffness * (flat[:3, 0] - position)
    feedback = spring * share_within(spring / damping, _APPROACH) + damping * (
        flat[:3, 1] - velocity
    )
    pull = feedback * share_within(feedback, _MOST_PULL) - force
    aim, ahead = aims(body, flat, pull, -memory.force_rate)

    error = angles_between(attitude, aim.state.quaternion_wxyz)
    frequency = ca.vertcat(gains.tilt, gains.tilt, gains.yaw)
    turn = frequency**2 * error + 2 * gains.tilt_damping * frequency * (
        aim.state.body_rates - rates
    )
    turn += ahead.angular_acceleration - memory.twist
    torque = body.inertia @ turn + ca.cross(rates, body.inertia @ rates)
    thrust = ahead.wrench[0] * (1 - ca.sumsqr(error[:2]) / 2)
    return ca.vertcat(thrust, torque)


@cache
def _control_law(rotor_count: int) -> ca.Function:
    body = Body.symbols(rotor_count)
    memory = _Memory(*(ca.SX.sym("memory", size) for size in (13, 3, 3, rotor_count, 3, 3, 3, 3)))
    shapes = {"rigid": (13,), "specific_force": (3,), "speeds": (rotor_count,), "flat": (4, 8)}
    shapes |= {"gains": (len(fields(Gains)),), "mixer": (rotor_count, 4), "timing": (3,)}
    inputs = {name: ca.SX.sym(name, *shape) for name, shape in shapes.items()}
    rigid, specific_force, speeds, flat, gains, mixer, timing = inputs.values()
    gains, (dt, delay, quickening) = Gains(*ca.vertsplit(gains)), ca.vertsplit(timing)

    updated = _filtered(memory, unpack(rigid), specific_force, speeds**2, body, gains, dt)
    wrench = _wrench(updated, flat, body, gains, delay)
    # Yaw gets only the room that thrust, roll and pitch leave.
    level, yawing = mixer[:, :3] @ wrench[:3], mixer[:, 3] * wrench[3]
    room = ca.fmax(ca.if_else(yawing > 0, 1 - level, level), 0) / (ca.fabs(yawing) + 1e-9)
    wanted = ca.sqrt(ca.fmax(level + ca.fmin(ca.mmin(room), 1) * yawing, 0))
    quickened = ca.fmin(ca.fmax(speeds + quickening * (wanted - speeds), 0), 1)

    inputs |= {"body": body.vector, "memory": ca.vertcat(*vars(memory).values())}
    outputs = [quickened, ca.vertcat(*vars(updated).values())]
    names = ["wanted_speeds", "next_memory"]
    return ca.Function("indi", list(inputs.values()), outputs, list(inputs), names)
