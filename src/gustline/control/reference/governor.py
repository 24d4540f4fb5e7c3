"""The reference governor: a point that follows the reference as closely as the vehicle could.

Its offset from the reference stays exactly zero while the reference is feasible and the vehicle
near it. Otherwise the optimiser is shown this point, so it never faces a hopeless problem.
"""

from typing import NamedTuple

import casadi as ca

from gustline import jit
from gustline.control.model.symbols import clip, clip_norm, wrapped
from gustline.trajectory.feasibility import LEAST_LIFT
from gustline.vehicle import GRAVITY, State
from gustline.vehicle.rotations import heading

_POSITION_GAIN, _VELOCITY_GAIN, BOX_GAIN = 2.0, 5.0, 6.0  # 1/s
_NEARING_GAIN = 15.0  # 1/s
BRAKING_SHARE = 0.6  # of the approach's acceleration
_STRAINING = 0.8  # of the thrust; below that it is a limit that holds it back
_YAW_RETURN = 1.0  # rad/s
_MOST_SAG, _LEAST_SPARE = 0.6, 0.25  # m, and the share of the thrust sideways that is then left
_OFF_PATH, _LEAST_ROOM = 0.1, 2.0  # m/s of climb, and m/s²
_LEAST_LEAN = 4.5  # m/s², sideways
_OVERRULING = 2.0  # of the approach's acceleration, so that the height can overrule the path
_YAW_LEASH = 0.7  # rad; a larger error of yaw would take thrust from the position
_LEASH_RATE = 4.0  # 1/s; the velocity error that is shown, per metre of `max_error`


class Envelope(jit.Record):
    """What the vehicle and the limits allow. `SetUp` writes it."""

    thrust = jit.field("m/s²")
    tilt_tangent = jit.field("1")
    speed = jit.field("m/s")
    box_min = jit.field("m", 3)
    box_max = jit.field("m", 3)
    approach_speed = jit.field("m/s")
    approach_acceleration = jit.field("m/s²")
    yaw_acceleration = jit.field("rad/s²")
    max_error = jit.field("m")


class Forces(NamedTuple):
    disturbance: ca.SX
    """What is learned adds this acceleration."""
    sag: ca.SX
    """How far the vehicle hangs below its path, which shows that less thrust is spare."""
    free: ca.SX
    """1 in a loop or a flip, which was judged whole and is followed as it is."""


def leashed(
    offset: ca.SX, goal: ca.SX, vehicle: State, limits: Envelope, any_heading: ca.SX
) -> ca.SX:
    """Drag the point's (4, 2) offset and its rate along, if the vehicle is far from it.

    While `any_heading` will do, the point's is the vehicle's, and so returns from there.
    """
    errors = ca.horzcat(vehicle.position, vehicle.velocity) - goal[:3, :] - offset[:3, :]
    leashes = (limits.max_error, _LEASH_RATE * limits.max_error)
    # Height has a leash of its own, so that an error sideways does not hide one downwards.
    shown = [
        ca.vertcat(clip_norm(error[:2], most), clip(error[2], -most, most))
        for error, most in zip(ca.horzsplit(errors), leashes, strict=True)
    ]
    turned = wrapped(heading(vehicle.quaternion_wxyz) - goal[3, 0] - offset[3, 0])
    yaw = ca.horzcat(turned - clip(turned, -_YAW_LEASH, _YAW_LEASH), 0)
    yaw = ca.if_else(any_heading, ca.horzcat(turned, -goal[3, 1] - offset[3, 1]), yaw)
    return offset + ca.vertcat(errors - ca.horzcat(*shown), yaw)


def _arrival_speed(distance: ca.SX, gain: float, limits: Envelope) -> ca.SX:
    """The speed from which braking stops within `distance`; proportional to it when near."""
    braking = BRAKING_SHARE * limits.approach_acceleration
    knee = braking / gain
    return ca.sign(distance) * (ca.sqrt(2 * braking * ca.fabs(distance) + knee**2) - knee)


def _nearing(limit: ca.SX, speed: ca.SX, h: ca.SX) -> ca.SX:
    """The most speed after h. Met at full acceleration, a limit would jolt."""
    return limit - ca.fmax(limit - speed, 0) / (1 + _NEARING_GAIN * h)


def _turning(offset: ca.SX, needed: ca.SX, gain: ca.SX, limits: Envelope) -> ca.SX:
    """The acceleration of the yaw's offset, where the path's own is `needed`."""
    back = -clip(_POSITION_GAIN * wrapped(offset[0]), -_YAW_RETURN, _YAW_RETURN) - offset[1]
    return clip(needed + gain * back, -limits.yaw_acceleration, limits.yaw_acceleration) - needed


def _pull(offset: ca.SX, gain: ca.SX, most: ca.SX, limits: Envelope) -> ca.SX:
    """The acceleration that leads back to the path."""
    distance = ca.sqrt(ca.sumsqr(offset[:, 0]) + 1e-12)
    speed = ca.fmin(_arrival_speed(distance, _POSITION_GAIN, limits), limits.approach_speed)
    return clip_norm(gain * (-speed / distance * offset[:, 0] - offset[:, 1]), most)


def _feasible(acceleration: ca.SX, climb_error: ca.SX, forces: Forces, limits: Envelope) -> ca.SX:
    """The nearest that thrust and tilt allow. Height comes first: what remains goes sideways."""
    disturbance = forces.disturbance
    excess = limits.thrust - GRAVITY + disturbance[2]
    # Some is kept for leaning, as far as that is wanted. With none to spare it holds its height
    # as well as the rotors can.
    upright = ca.sqrt(ca.fmax(limits.thrust**2 - ca.sumsqr(acceleration[:2] - disturbance[:2]), 0))
    kept = ca.fmin(limits.thrust - upright, 0.1 * limits.thrust)
    rise = ca.fmax(ca.fmax(excess - kept, excess / 2), 0)
    # A payload shows as a force downwards, but makes nothing fall faster.
    fall = GRAVITY - LEAST_LIFT - ca.fmax(disturbance[2], 0)
    # Off its path it rises and falls alike, or a path that heaves too hard would carry it away.
    even = clip(ca.fabs(climb_error) / _OFF_PATH - 1, 0, 1)
    alike = ca.fmax(ca.fmin(rise, fall), _LEAST_ROOM)
    rise, fall = (room + even * ca.fmin(alike - room, 0) for room in (rise, fall))
    vertical = clip(acceleration[2], -fall, rise)
    lift = vertical + GRAVITY - disturbance[2]
    spare = ca.sqrt(ca.fmax(limits.thrust**2 - lift**2, 0))
    # This lean costs a tenth of the lift. Without it the wind or its speed would carry it off.
    spare = ca.fmax(spare * clip(1 - forces.sag / _MOST_SAG, _LEAST_SPARE, 1), _LEAST_LEAN)
    lean = clip_norm(acceleration[:2] - disturbance[:2], ca.fmin(spare, limits.tilt_tangent * lift))
    return ca.vertcat(lean + disturbance[:2], vertical)


def _unflipped(acceleration: ca.SX) -> ca.SX:
    """Less of it sideways, the more it points the thrust down.

    Else a loop that cannot be flown would throw the vehicle from one side to the other, and over.
    """
    beyond = ca.fmax(LEAST_LIFT - GRAVITY - acceleration[2], 0)
    return ca.vertcat(acceleration[:2] / (1 + (beyond / LEAST_LIFT) ** 2), acceleration[2])


def steer(
    offset: ca.SX, goal: ca.SX, next_velocity: ca.SX, h: ca.SX, forces: Forces, limits: Envelope
) -> tuple[ca.SX, ca.SX]:
    """The offset's acceleration over the next `h` seconds, and the thrust that the path lacks.

    `offset` and `goal` are (4, 2), position and yaw with their rates; `next_velocity` is the
    goal's after h.
    """
    gain, needed = _VELOCITY_GAIN / (1 + _VELOCITY_GAIN * h / 2), (next_velocity - goal[:, 1]) / h
    most, climb_error = limits.approach_acceleration, offset[2, 1]
    pull = ca.vertcat(
        _pull(offset[:2, :], gain, most, limits),
        _pull(offset[2, :], gain, _OVERRULING * most, limits),
    )
    # What the path asks is cut first, or far too much of it would drown the pull.
    position, velocity = ca.horzsplit(goal[:3, :] + offset[:3, :])
    wanted = velocity + h * (_feasible(_unflipped(needed[:3]), climb_error, forces, limits) + pull)
    ahead = position + h * velocity
    room = (ahead - limits.box_min, limits.box_max - ahead)
    down, up = (_arrival_speed(each, BOX_GAIN, limits) for each in room)
    wanted = clip_norm(wanted, _nearing(limits.speed, ca.norm_2(velocity), h))
    wanted = clip(wanted, -_nearing(down, -velocity, h), _nearing(up, velocity, h))
    acceleration = _feasible((wanted - velocity) / h, climb_error, forces, limits)
    acceleration = ca.if_else(forces.free, needed[:3] + pull, acceleration)

    carried = ca.vertcat(0, 0, GRAVITY) - forces.disturbance
    straining = ca.norm_2(acceleration + carried) > _STRAINING * limits.thrust
    lacking = (1 - forces.free) * straining * (ca.norm_2(needed[:3] + carried) - limits.thrust)
    yaw = _turning(offset[3, :], needed[3], gain, limits)
    return ca.vertcat(acceleration - needed[:3], yaw), lacking


def coast(offset: ca.SX, acceleration: ca.SX, h: ca.SX) -> ca.SX:
    position, velocity = ca.horzsplit(offset)
    return ca.horzcat(position + h * (velocity + h / 2 * acceleration), velocity + h * acceleration)
