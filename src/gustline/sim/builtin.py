"""The built-in plant: the vehicle's equations of motion, compiled, in steps of 1 ms or less."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import casadi as ca
import numpy as np

from gustline.jit import compile_function
from gustline.sim.plant import HEALTH, MASS, SPINS, WIND, Physics
from gustline.sim.scenario import Bump, Scenario
from gustline.vehicle import GRAVITY, Array, State, Vehicle, dynamics
from gustline.vehicle.dynamics import QUATERNION, RIGID_STATES, Body
from gustline.vehicle.rotations import rotation_matrix

_LONGEST_STEP = 1000  # µs

# The ground is a critically damped spring under each foot, as stiff as that step allows.
_CONTACT_FREQUENCY = 100.0  # rad/s
_FRICTION = 0.8
_GRIP = 300.0  # 1/s, the viscous friction that stands in for sticking


class BuiltinPlant:
    """A `Plant` that honours every key of a scenario."""

    tick = 1

    def __init__(self, vehicle: Vehicle, scenario: Scenario, start: Array) -> None:
        has_bump = scenario.drag.bump is not None
        self._step = compile_function(_step(vehicle.rotor_count, has_bump, scenario.ground))
        self._step["constants"][:] = _Constants.values(Physics.of(vehicle, scenario), scenario)
        self._fractions, self._conditions = self._step["fractions"], self._step["conditions"]
        self._dt = self._step["dt"]
        self.state = self._step["x"]
        self.state[:] = start

    def advance(self, microseconds: int, thrust_fractions: Array, conditions: Array) -> None:
        count = -(-microseconds // _LONGEST_STEP)
        self._dt[0] = microseconds * 1e-6 / count
        self._fractions[:] = thrust_fractions
        self._conditions[:] = conditions
        self._step(count)

    def close(self) -> None:
        pass


@dataclass(frozen=True)
class _Constants:
    """The values that stay fixed through a flight, as symbols."""

    body: Body
    inertia_factor: ca.SX
    idle_fraction: ca.SX
    lags: ca.SX
    rotor_drag: ca.SX
    linear_drag: ca.SX
    quadratic_drag: ca.SX
    per_axis_drag: ca.SX
    bump: ca.SX
    feet: ca.SX

    @classmethod
    def symbols(cls, rotor_count: int) -> "_Constants":
        shapes = ((1, 1), (1, 1), (2, 1), (1, 1), (3, 1), (3, 1), (3, 1), (3, 1), (3, 4))
        return cls(Body.symbols(rotor_count), *(ca.SX.sym("c", *shape) for shape in shapes))

    @property
    def vector(self) -> ca.SX:
        body, *rest = vars(self).values()
        return ca.veccat(body.vector, *rest)

    @staticmethod
    def values(physics: Physics, scenario: Scenario) -> Array:
        bump = scenario.drag.bump or Bump(force=0.0)
        parts: tuple[Any, ...] = (
            Body.values(physics.vehicle),
            scenario.inertia_factor,
            physics.vehicle.motor.idle_fraction,
            np.maximum(physics.lags, 1e-6),
            physics.rotor_drag / physics.hover_spin,
            physics.linear_drag,
            physics.quadratic_drag,
            scenario.drag.per_axis_quadratic or (0.0, 0.0, 0.0),
            (bump.force, bump.airspeed, bump.width),
            physics.feet,
        )
        return np.concatenate([np.ravel(part) for part in parts])


@cache
def _step(rotor_count: int, has_bump: bool, has_ground: bool) -> ca.Function:
    """One Runge–Kutta step of the rigid body, with the rotors' lag solved exactly."""
    constants = _Constants.symbols(rotor_count)
    x, dt = ca.SX.sym("x", SPINS.start + rotor_count), ca.SX.sym("dt")
    fractions = ca.SX.sym("fractions", rotor_count)
    conditions = ca.SX.sym("conditions", HEALTH.start + rotor_count)
    body, factor = constants.body, constants.inertia_factor
    body = replace(
        body, inertia=body.inertia * factor, inverse_inertia=body.inverse_inertia / factor
    )
    mass, spins = conditions[MASS], x[SPINS]
    target = ca.sqrt(ca.fmin(ca.fmax(fractions, constants.idle_fraction), 1))

    def spins_after(elapsed: ca.SX) -> ca.SX:
        up, down = (dynamics.lag(spins, target, elapsed, constants.lags[i]) for i in range(2))
        return ca.if_else(target > spins, up, down)

    spin_up = (spins_after(dt) - spins) / dt

    def wrench(elapsed: ca.SX, state: State) -> tuple[ca.SX, ca.SX]:
        now, rotation = spins_after(elapsed), rotation_matrix(state.quaternion_wxyz)
        force, torque = dynamics.rotor_wrench(body, conditions[HEALTH] * now**2, spin_up)
        airspeed = rotation.T @ (state.velocity - conditions[WIND])
        force += _drag(constants, airspeed, ca.sum1(now))
        if has_bump:
            force += _bump(constants, airspeed)
        if has_ground:
            support, tipping = _contact(constants, state, rotation, mass)
            force, torque = force + support, torque + tipping
        return force, torque

    def derivative(elapsed: ca.SX, rigid: ca.SX) -> ca.SX:
        state = dynamics.unpack(rigid)
        force, torque = wrench(elapsed, state)
        turning = dynamics.angular_acceleration(body, state.body_rates, torque)
        return dynamics.rigid_body(state, force / mass, turning)

    rigid = dynamics.rk4(derivative, x[:RIGID_STATES], dt)
    rigid[QUATERNION] /= ca.norm_2(rigid[QUATERNION])
    force, _ = wrench(dt, dynamics.unpack(rigid))
    return ca.Function(
        "builtin_plant",
        [x, dt, fractions, conditions, constants.vector],
        [ca.cse(ca.vertcat(rigid, force / mass, spins_after(dt)))],
        ["x", "dt", "fractions", "conditions", "constants"],
        ["next_x"],
    )


def _drag(constants: _Constants, airspeed: ca.SX, total_spin: ca.SX) -> ca.SX:
    in_plane = constants.rotor_drag * total_spin * ca.DM([1, 1, 0])
    linear = constants.linear_drag + in_plane + constants.per_axis_drag * ca.fabs(airspeed)
    return dynamics.drag_force(airspeed, linear, constants.quadratic_drag)


def _bump(constants: _Constants, airspeed: ca.SX) -> ca.SX:
    force, peak, width = ca.vertsplit(constants.bump)
    backward, forward = (ca.exp(-(((airspeed + at) / width) ** 2) / 2) for at in (peak, -peak))
    return force * (backward - forward)


def _contact(
    constants: _Constants, state: State, rotation: ca.SX, mass: ca.SX
) -> tuple[ca.SX, ca.SX]:
    """The ground's force and torque in the body frame. At rest the centre of mass is at z = 0."""
    floor = constants.feet[2, 0] + GRAVITY / _CONTACT_FREQUENCY**2
    force, torque = ca.SX.zeros(3), ca.SX.zeros(3)
    for foot in ca.horzsplit(constants.feet):
        depth = floor - state.position[2] - rotation[2, :] @ foot
        velocity = state.velocity + rotation @ ca.cross(state.body_rates, foot)
        spring = _CONTACT_FREQUENCY * (_CONTACT_FREQUENCY * depth - 2 * velocity[2])
        normal = ca.if_else(depth > 0, ca.fmax(spring, 0), 0)
        grip = ca.fmin(_GRIP, _FRICTION * normal / (ca.norm_2(velocity[:2]) + 1e-9))
        push = rotation.T @ ca.vertcat(-grip * velocity[:2], normal) * mass / 4
        force, torque = force + push, torque + ca.cross(foot, push)
    return force, torque
