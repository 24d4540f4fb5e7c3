"""What the built-in plant's vehicle touches or carries: the ground, a wall and a slung load."""

import casadi as ca
import numpy as np

from gustline.sim.scenario_tables import SlungLoad
from gustline.vehicle import GRAVITY, Array, State
from gustline.vehicle.dynamics import POSITION, VELOCITY

# Each is a critically damped spring, as stiff as a step of 1 ms allows.
_FREQUENCY = 100.0  # rad/s
_GROUND_FRICTION = 0.8
_GRIP = 300.0  # 1/s, the viscous friction that stands in for sticking


def ground_wrench(
    feet: ca.SX, deck: ca.SX, time: ca.SX, state: State, rotation: ca.SX, mass: ca.SX
) -> tuple[ca.SX, ca.SX]:
    """The force and torque in the body frame. At rest the centre of mass is in the deck's plane.

    `deck` holds the unit normal, the level velocity, and the heave's amplitude and frequency.
    """
    normal, travel, heave, frequency = ca.vertsplit(deck, [0, 3, 5, 6, 7])
    origin = ca.vertcat(travel * time, heave * ca.sin(frequency * time))
    motion = ca.vertcat(travel, heave * frequency * ca.cos(frequency * time))
    floor = feet[2, 0] + GRAVITY / _FREQUENCY**2
    force, torque = ca.SX.zeros(3), ca.SX.zeros(3)
    for foot in ca.horzsplit(feet):
        depth = floor - ca.dot(state.position + rotation @ foot - origin, normal)
        velocity = state.velocity + rotation @ ca.cross(state.body_rates, foot) - motion
        push = rotation.T @ _pushed(normal, depth, velocity, _GROUND_FRICTION) * mass / 4
        force, torque = force + push, torque + ca.cross(foot, push)
    return force, torque


def wall_force(wall: ca.SX, state: State, mass: ca.SX) -> ca.SX:
    """In the world frame. `wall` holds a point, the unit normal and the friction."""
    point, normal, friction = ca.vertsplit(wall, [0, 3, 6, 7])
    return mass * _pushed(normal, ca.dot(point - state.position, normal), state.velocity, friction)


def cable_force(cable: ca.SX, load: ca.SX, state: State, mass: ca.SX) -> ca.SX:
    """On the vehicle, in the world frame. `cable` holds the load's mass and the cable's length."""
    load_mass, length = ca.vertsplit(cable)
    span = load[:3] - state.position
    distance = ca.sqrt(ca.sumsqr(span) + 1e-18)
    along = span / distance
    pull = _spring(distance - length, ca.dot(load[3:] - state.velocity, along))
    return pull * along / (1 / mass + 1 / load_mass)


def hanging(load: SlungLoad, start: Array, mass: float) -> Array:
    """The position and velocity of a load that hangs straight below a plant's state."""
    stretch = GRAVITY * (1 + load.mass / mass) / _FREQUENCY**2
    return np.r_[start[POSITION] - (0, 0, load.length + stretch), start[VELOCITY]]


def _spring(depth: ca.SX, deepening: ca.SX) -> ca.SX:
    """Per unit of mass. It acts one way only."""
    return ca.if_else(depth > 0, ca.fmax(_FREQUENCY * (_FREQUENCY * depth + 2 * deepening), 0), 0)


def _pushed(normal: ca.SX, depth: ca.SX, velocity: ca.SX, friction: ca.SX | float) -> ca.SX:
    """The acceleration that a surface gives to a point that lies `depth` inside it."""
    leaving = ca.dot(velocity, normal)
    support, sliding = _spring(depth, -leaving), velocity - leaving * normal
    grip = ca.fmin(_GRIP, friction * support / (ca.norm_2(sliding) + 1e-9))
    return support * normal - grip * sliding
