"""Geometric control with flatness feed-forward and a disturbance observer.

It is told the vehicle and the delay, as the MPC is. The force that its thrust does not explain is
read from the accelerometer and cancelled, and an integrator removes what that sensor's bias leaves.
Unlike INDI it needs no rotor speeds, and can command rates.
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
from gustline.vehicle.dynamics import Body, allocate, angular_acceleration, unpack
from gustline.vehicle.rotations import rotation_matrix

_USUAL_LAG = 0.054  # s, of quick motors behind a radio link
_MOST_PACE = 1.5
_MOST_PULL = 5.0  # m/s², of feedback; more would saturate the tilt's loop, which then swings
_UP = ca.DM([0, 0, 1])
_FILTER_DAMPING = 0.8
_YAW = 2.0  # 1/s
_YAW_RATE = 6.0  # 1/s
_LIFT_FILTER = 20.0  # rad/s; thrust does not wobble, so its observer can be quick


@dataclass(frozen=True)
class Gains:
    """Frequencies are in rad/s."""

    position: float = 3.2
    damping: float = 0.6
    tilt: float = 5.0
    force_filter: float = 20.0
    force_lead: float = 0.5  # the share of that filter's lag which its trend makes up
    integral: float = 0.1  # the integrator's frequency, as a share of the position's
    height: float = 5.0
    lead: float = 0.04  # s, by which the feed-forward leads the inner loop
    rate: float = 20.0  # under rotor actuation alone

    @classmethod
    def of(cls, vehicle: Vehicle, dt: float, delay: float) -> "Gains":
        """The rate loop goes as the inverse of the lag, and the loops around it as its root."""
        lag = loop_lag(vehicle, dt, delay)
        pace = min(math.sqrt(_USUAL_LAG / lag), _MOST_PACE)
        return cls(
            position=4.0 * pace,
            damping=0.5,
            tilt=4.5 * pace,
            force_filter=25.0 * pace,
            height=5.0 * pace,
            rate=min(0.9 / lag, 20.0 * _MOST_PACE),
        )


@dataclass
class _Memory:
    """The observers' states. Forces are per unit mass, in the world frame."""

    force: ca.SX  # that the thrust does not explain
    force_rate: ca.SX
    integral: ca.SX  # of the position's error
    rates: ca.SX  # as last measured
    twist: ca.SX  # the angular acceleration that the torque does not explain
    wrench: ca.SX  # thrust and torque, as the motors' lag should have made them


_SIZES = 3, 3, 3, 3, 3, 4


class Geometric:
    """A baseline for `sim.fly`, in a scenario that gives the specific force.

    Args:
        vehicle: The rigid body and the motors.
        trajectory: What to follow, from the first step on.
        dt: The usual time between steps [s].
        delay: From a state's time stamp until its command reaches the motors [s].
        actuation: "rotors", or "rates" for an autopilot that takes thrust with them.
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
        require(
            actuation in ("rotors", "rates"),
            f"the `geometric` baseline commands rotors or rates, not {actuation}.",
        )
        gains = gains or Gains.of(vehicle, dt, delay)
        self.actuation, self._dt = actuation, dt
        motor = vehicle.motor
        delay += motor.delay
        self._reference = Preview(trajectory, dt, delay, gains.lead)
        self._law = law = compile_function(_control_law(vehicle.rotor_count))
        law["gains"][:] = astuple(gains)
        law["body"][:] = Body.values(vehicle)
        law["mixer"][:] = np.linalg.pinv(vehicle.allocation)
        law["timing"][:] = dt, delay, motor.time_constant
        law["idle"][:] = motor.idle_fraction
        hover, steps = np.array([vehicle.mass * GRAVITY, 0, 0, 0]), round(delay / dt) + 1
        self._in_transit = deque([hover] * steps, maxlen=steps)
        self._start: float | None = None

    def step(self, t: float, state: State) -> Command:
        """The command for the `state` that was measured at time `t` [s]."""
        law, rigid = self._law, rigid_state(state, "geometric")
        if self._start is None:
            self._start, self._last = t, t - self._dt
            first = np.zeros(9), state.body_rates, np.zeros(3), self._in_transit[0]
            law["memory"][:] = np.concatenate(first)
        law["rigid"][:], law["specific_force"][:] = rigid, state.specific_force
        law["flat"][:], law["arrived"][:] = self._reference.at(t - self._start), self._in_transit[0]
        law["timing"][0], self._last = t - self._last, t
        law()
        self._in_transit.append(wrench := law["wrench"].copy())
        if self.actuation == "rates":
            return Command(collective_thrust=wrench[0], body_rates=law["rates"].copy())
        return Command(thrust_fractions=law["fractions"].copy())


def _observed(
    memory: _Memory,
    seen: State,
    specific_force: ca.SX,
    arrived: ca.SX,
    error: ca.SX,
    body: Body,
    gains: Gains,
    dt: ca.SX,
    motor_lag: ca.SX,
) -> _Memory:
    """The observers, one step on."""
    wrench = arrived + ca.exp(-dt / motor_lag) * (memory.wrench - arrived)
    thrust = wrench[0] / body.mass * _UP
    missed = rotation_matrix(seen.quaternion_wxyz) @ (specific_force - thrust) - memory.force
    cutoff = ca.vertcat(gains.force_filter, gains.force_filter, _LIFT_FILTER)
    force_rate = (memory.force_rate + dt * cutoff**2 * missed) / (
        1 + 2 * _FILTER_DAMPING * cutoff * dt
    )
    force = memory.force + dt * force_rate

    explained = angular_acceleration(body, seen.body_rates, (memory.wrench + wrench)[1:] / 2)
    unexplained = (seen.body_rates - memory.rates) / dt - explained
    cutoff = ca.vertcat(gains.rate, gains.rate, _YAW_RATE) / 4
    twist = memory.twist + dt * cutoff * (unexplained - memory.twist)
    integral = memory.integral + dt * error * share_within(gains.position**2 * error, _MOST_PULL)
    return _Memory(force, force_rate, integral, seen.body_rates, twist, wrench)


def _steered(
    memory: _Memory,
    seen: State,
    flat: ca.SX,
    body: Body,
    gains: Gains,
    dt: ca.SX,
    delay: ca.SX,
    motor_lag: ca.SX,
) -> tuple[ca.SX, ca.SX, ca.SX]:
    """The thrust, rates and torque to ask for, from the state when the command will arrive."""
    attitude = turned(seen.quaternion_wxyz, delay * seen.body_rates)

    def acceleration_at(quaternion: ca.SX) -> ca.SX:
        lift = rotation_matrix(quaternion)[:, 2] * memory.wrench[0] / body.mass
        return lift + memory.force - GRAVITY * _UP

    now, then = acceleration_at(seen.quaternion_wxyz), acceleration_at(attitude)
    position = seen.position + delay * seen.velocity + delay**2 * now / 2
    velocity = seen.velocity + delay * (now + then) / 2
    errors = [memory.integral, flat[:3, 0] - position, flat[:3, 1] - velocity, flat[:3, 2] - then]

    frequency = ca.vertcat(gains.position, gains.position, gains.height)
    slow, damping = gains.integral * frequency, 2 * gains.damping * frequency
    stiffness = frequency**2 + slow * damping
    near = share_within(stiffness * errors[1], _MOST_PULL)
    weights = near * slow * frequency**2, near * stiffness, damping + slow
    pull, pull_rate = (sum(map(ca.times, weights, part)) for part in (errors[:3], errors[1:]))
    gentle = share_within(pull, _MOST_PULL)
    pull, pull_rate = gentle * pull, gentle * pull_rate
    lead = gains.force_lead * 2 * _FILTER_DAMPING / gains.force_filter * (1 - _UP)
    pull -= memory.force + (delay + lead) * memory.force_rate
    aim, ahead = aims(body, flat, pull, (pull_rate - memory.force_rate) * (1 - _UP))

    # Thrust has the motors' lag to lead, not the inner loop's.
    wanted = flat[:3, 2] + (motor_lag + dt / 2) * flat[:3, 3] + pull + GRAVITY * _UP
    axis = rotation_matrix(turned(attitude, (motor_lag + dt / 2) * seen.body_rates))[:, 2]
    thrust = ca.fmin(ca.fmax(body.mass * ca.dot(wanted, axis), 0), ca.sum2(body.allocation[0, :]))

    error = angles_between(attitude, aim.state.quaternion_wxyz)
    correction = ca.vertcat(gains.tilt, gains.tilt, _YAW) * error
    spin_up = angular_acceleration(body, seen.body_rates, memory.wrench[1:]) + memory.twist
    rates = seen.body_rates + (delay + motor_lag / 2) * spin_up
    turn = ca.vertcat(gains.rate, gains.rate, _YAW_RATE) * (
        aim.state.body_rates + motor_lag / 2 * aim.angular_acceleration + correction - rates
    )
    turn += ahead.angular_acceleration - memory.twist
    torque = body.inertia @ turn + ca.cross(rates, body.inertia @ rates)
    return thrust, ahead.state.body_rates + correction, torque


@cache
def _control_law(rotor_count: int) -> ca.Function:
    body = Body.symbols(rotor_count)
    memory = _Memory(*(ca.SX.sym("memory", size) for size in _SIZES))
    shapes = {"rigid": (13,), "specific_force": (3,), "arrived": (4,), "flat": (4, 8), "idle": (1,)}
    shapes |= {"gains": (len(fields(Gains)),), "mixer": (rotor_count, 4), "timing": (3,)}
    inputs = {name: ca.SX.sym(name, *shape) for name, shape in shapes.items()}
    rigid, specific_force, arrived, flat, idle, gains, mixer, timing = inputs.values()
    gains, (dt, delay, lag) = Gains(*ca.vertsplit(gains)), ca.vertsplit(timing)

    seen = unpack(rigid)
    error = flat[:3, 0] - delay * flat[:3, 1] + delay**2 / 2 * flat[:3, 2] - seen.position
    updated = _observed(memory, seen, specific_force, arrived, error, body, gains, dt, lag)
    thrust, rates, torque = _steered(updated, seen, flat, body, gains, dt, delay, lag)
    fractions = ca.fmin(ca.fmax(allocate(mixer, idle, thrust, torque), idle), 1)
    wrench = ca.vertcat(thrust, body.allocation[1:, :] @ fractions)

    inputs |= {"body": body.vector, "memory": ca.vertcat(*vars(memory).values())}
    outputs = [fractions, rates, wrench, ca.vertcat(*vars(updated).values())]
    names = ["fractions", "rates", "wrench", "next_memory"]
    return ca.Function("geometric", list(inputs.values()), outputs, list(inputs), names)
