"""The built-in plant: the vehicle's equations of motion, compiled, in steps of 1 ms or less."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import casadi as ca
import numpy as np

from gustline.jit import compile_function
from gustline.sim import contacts
from gustline.sim.plant import HEALTH, MASS, SPINS, WIND, Physics
from gustline.sim.scenario import Scenario
from gustline.sim.scenario_tables import Bump, Deck, SlungLoad, Wall
from gustline.vehicle import GRAVITY, Array, Vehicle, dynamics
from gustline.vehicle.dynamics import QUATERNION, RIGID_STATES, Body
from gustline.vehicle.rotations import rotation_matrix

_LONGEST_STEP = 1000  # µs


class BuiltinPlant:
    """A `Plant` that honours every key of a scenario."""

    tick = 1

    def __init__(self, vehicle: Vehicle, scenario: Scenario, start: Array) -> None:
        parts = (scenario.drag.bump, scenario.ground, scenario.wall, scenario.slung_load)
        self._step = compile_function(_step(vehicle.rotor_count, *map(bool, parts)))
        physics = Physics.of(vehicle, scenario)
        self._step["constants"][:] = _Constants.values(physics, scenario)
        self._fractions, self._conditions = self._step["fractions"], self._step["conditions"]
        self._dt = self._step["dt"]
        self.state = self._step["x"]
        self.state[:] = start
        self._step["time"][0] = 0.0
        self.load_position = self._step["load"][:3]
        if scenario.slung_load:
            self._step["load"][:] = contacts.hanging(scenario.slung_load, start, physics.mass)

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
    deck: ca.SX
    wall: ca.SX
    cable: ca.SX

    @classmethod
    def symbols(cls, rotor_count: int) -> "_Constants":
        shapes = (
            (1, 1),
            (1, 1),
            (2, 1),
            (1, 1),
            (3, 1),
            (3, 1),
            (3, 1),
            (3, 1),
            (3, 4),
            (7, 1),
            (7, 1),
            (2, 1),
        )
        return cls(Body.symbols(rotor_count), *(ca.SX.sym("c", *shape) for shape in shapes))

    @property
    def vector(self) -> ca.SX:
        body, *rest = vars(self).values()
        return ca.veccat(body.vector, *rest)

    @staticmethod
    def values(physics: Physics, scenario: Scenario) -> Array:
        bump = scenario.drag.bump or Bump(force=0.0)
        deck = scenario.deck or Deck()
        wall, load = (
            scenario.wall or Wall(point=(0, 0, 0)),
            scenario.slung_load or SlungLoad(mass=1),
        )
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
            (*deck.normal, *deck.velocity, deck.heave, 2 * np.pi / deck.heave_period),
            (*wall.point, *np.divide(wall.normal, np.linalg.norm(wall.normal)), wall.friction),
            (load.mass, load.length),
        )
        return np.concatenate([np.ravel(part) for part in parts])


@cache
def _step(
    rotor_count: int, has_bump: bool, has_ground: bool, has_wall: bool, has_load: bool
) -> ca.Function:
    """One Runge–Kutta step of the rigid body, with the rotors' lag solved exactly."""
    constants = _Constants.symbols(rotor_count)
    x, dt = ca.SX.sym("x", SPINS.start + rotor_count), ca.SX.sym("dt")
    load = ca.SX.sym("load", 6)  # a slung load's position and velocity
    time = ca.SX.sym("time")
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

    def pull(moving: ca.SX) -> ca.SX:
        if not has_load:
            return ca.SX.zeros(3)
        state = dynamics.unpack(moving)
        return contacts.cable_force(constants.cable, moving[RIGID_STATES:], state, mass)

    def wrench(elapsed: ca.SX, moving: ca.SX) -> tuple[ca.SX, ca.SX]:
        state = dynamics.unpack(moving)
        now, rotation = spins_after(elapsed), rotation_matrix(state.quaternion_wxyz)
        force, torque = dynamics.rotor_wrench(body, conditions[HEALTH] * now**2, spin_up)
        airspeed = rotation.T @ (state.velocity - conditions[WIND])
        force += _drag(constants, airspeed, ca.sum1(now))
        if has_bump:
            force += _bump(constants, airspeed)
        if has_ground:
            support, tipping = contacts.ground_wrench(
                constants.feet, constants.deck, time + elapsed, state, rotation, mass
            )
            force, torque = force + support, torque + tipping
        if has_wall:
            force += rotation.T @ contacts.wall_force(constants.wall, state, mass)
        return force + rotation.T @ pull(moving), torque

    def derivative(elapsed: ca.SX, moving: ca.SX) -> ca.SX:
        state = dynamics.unpack(moving)
        force, torque = wrench(elapsed, moving)
        turning = dynamics.angular_acceleration(body, state.body_rates, torque)
        falling = -pull(moving) / constants.cable[0] - ca.DM([0, 0, GRAVITY])
        swinging = has_load * ca.vertcat(moving[-3:], falling)
        return ca.vertcat(dynamics.rigid_body(state, force / mass, turning), swinging)

    moved = dynamics.rk4(derivative, ca.vertcat(x[:RIGID_STATES], load), dt)
    moved[QUATERNION] /= ca.norm_2(moved[QUATERNION])
    force, _ = wrench(dt, moved)
    return ca.Function(
        "builtin_plant",
        [x, load, time, dt, fractions, conditions, constants.vector],
        ca.cse(
            [
                ca.vertcat(moved[:RIGID_STATES], force / mass, spins_after(dt)),
                moved[RIGID_STATES:],
                time + dt,
            ]
        ),
        ["x", "load", "time", "dt", "fractions", "conditions", "constants"],
        ["next_x", "next_load", "next_time"],
    )


def _drag(constants: _Constants, airspeed: ca.SX, total_spin: ca.SX) -> ca.SX:
    in_plane = constants.rotor_drag * total_spin * ca.DM([1, 1, 0])
    linear = constants.linear_drag + in_plane + constants.per_axis_drag * ca.fabs(airspeed)
    return dynamics.drag_force(airspeed, linear, constants.quadratic_drag)


def _bump(constants: _Constants, airspeed: ca.SX) -> ca.SX:
    force, peak, width = ca.vertsplit(constants.bump)
    backward, forward = (ca.exp(-(((airspeed + at) / width) ** 2) / 2) for at in (peak, -peak))
    return force * (backward - forward)
