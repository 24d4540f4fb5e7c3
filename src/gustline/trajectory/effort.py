"""What the rotors must do to stay near a path, at each moment of it.

A vehicle rides through a kink or a burst of noise, and gives up its heading before its position.
So the path is smoothed, as little as will do, and the body never turns about its thrust's axis.
"""

import math
from dataclasses import dataclass

import numpy as np

from gustline.trajectory.piecewise import YAW, Piecewise
from gustline.vehicle import GRAVITY, Array, Vehicle

NEAR = 0.025  # m

_INTERVAL, _MOST_SAMPLES = 0.01, 400_000  # s
_WIDTHS = 0.03, 0.045, 0.07, 0.1, 0.15  # s, of the smoothing
_REACH = 7  # widths, beyond which its kernel is nothing
_AT_REST = 0.2  # m/s
_MOST_BOOST, _MOST_TRAILING = 0.5, 0.1  # m/s, were every rotor to lack as much
_LOW_THRUST = 0.9 * GRAVITY
_SPARE = 0.04  # thrust fraction, that the heading gives way for
_SLACK = 0.03  # thrust fraction, by which a motor may trail
_UP = np.array([0.0, 0.0, 1.0])


@dataclass(frozen=True)
class Effort:
    """Each array has a row for each time."""

    time: Array  # s
    acceleration: Array  # m/s², of the least smoothed path, as the next two are
    thrust: Array  # m/s², with the drag that the vehicle states
    rate: Array  # rad/s, of the thrust's axis
    turning: Array  # rad/s²
    least: Array  # thrust fraction of any rotor
    most: Array
    hurried: Array  # thrust fraction; above 0, a motor cannot change its speed as quickly


def effort(path: Piecewise, vehicle: Vehicle) -> Effort:
    count = min(50 + int(path.duration / _INTERVAL), _MOST_SAMPLES)
    step = max(path.duration / (count - 1), _INTERVAL / 10)
    margin = math.ceil(_REACH * _WIDTHS[-1] / step) + 8
    time = np.arange(-margin, round(path.duration / step) + 1 + margin, dtype=np.float64)
    time *= step
    position, inside = _continued(path, time), slice(margin, -margin)
    heading = path.evaluate(time)[:, YAW]

    def beyond(found: Effort) -> np.ndarray:
        idle = vehicle.motor.idle_fraction
        return (found.most > 1) | (found.least < idle) | (found.hurried > 0)

    best = _exact(time, _smoothed(position, _WIDTHS[0] / step), heading, vehicle)
    for width in _WIDTHS[1:]:
        unsolved, around = beyond(best), round(2 * width / step)
        if not unsolved[inside].any():
            break
        smooth = _smoothed(position, width / step)
        found = _exact(time, smooth, heading, vehicle)
        fails = beyond(found) | (np.linalg.norm(smooth - position, axis=1) > NEAR)
        better = _widened(unsolved, around) & ~_widened(fails, around)
        for name in ("turning", "least", "most", "hurried"):
            getattr(best, name)[better] = getattr(found, name)[better]
    return Effort(**{name: values[inside] for name, values in vars(best).items()})


def runs(mask: np.ndarray) -> list[tuple[int, int]]:
    """The first and last index of each run of True."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return list(zip(edges[::2], edges[1::2] - 1, strict=True))


def _continued(path: Piecewise, time: Array) -> Array:
    """Positions, which run on past an end that is in motion, so that it is no kink."""
    within = time.clip(0, path.duration)
    position, over = path.evaluate(within)[:, :YAW], time - within
    for end, outside in ((0.0, over < 0), (path.duration, over > 0)):
        moves = np.linalg.norm(path.evaluate(end, 1)[:YAW]) > _AT_REST
        for order in (1, 2, 3) if moves else ():
            term = path.evaluate(end, order)[:YAW] / math.factorial(order)
            position[outside] += np.outer(over[outside] ** order, term)
    return position


def _smoothed(values: Array, width: float) -> Array:
    """A Gaussian blur of `width` samples, with the blur of what it took put back.

    That keeps cubics as they are, and so hardly shrinks a curve.
    """
    reach = math.ceil(_REACH * width / 2**0.5)
    blur = np.exp(-0.5 * (np.arange(-reach, reach + 1) / width) ** 2)
    blur /= blur.sum()
    kernel = 2 * np.pad(blur, reach) - np.convolve(blur, blur)
    padded = np.pad(values, ((2 * reach, 2 * reach), (0, 0)), mode="reflect", reflect_type="odd")
    return np.column_stack([np.convolve(column, kernel, mode="valid") for column in padded.T])


def _widened(mask: np.ndarray, samples: int) -> np.ndarray:
    return np.convolve(mask, np.ones(2 * samples + 1), mode="same") > 0


def _exact(time: Array, position: Array, heading: Array, vehicle: Vehicle) -> Effort:
    step, motor = time[1] - time[0], vehicle.motor

    def slope(values: Array) -> Array:
        return np.gradient(values, step, axis=0)

    velocity = slope(position)
    acceleration = slope(velocity)
    axis, thrust = _thrust(velocity, acceleration, vehicle)
    chord = np.linalg.norm(np.diff(axis, axis=0, append=axis[-1:]), axis=1)
    rate = 2 * np.arcsin(np.minimum(chord / 2, 1)) / step
    turning = _in_body(np.cross(axis, slope(slope(axis))), axis, heading)
    torque = turning @ vehicle.inertia_matrix[:2, :2]
    mixer = np.linalg.pinv(vehicle.allocation).astype(np.float64)
    fractions = np.column_stack([vehicle.mass * thrust, torque]) @ mixer[:, :3].T
    fractions += _yawing(fractions, mixer[:, 3], motor.idle_fraction)
    gain = step * vehicle.allocation[0].sum() / vehicle.mass
    brief = _fleeting(gain * (motor.idle_fraction - fractions.min(axis=1)), thrust, _MOST_BOOST)
    fractions[brief] = fractions[brief].clip(motor.idle_fraction, 1)

    speeds = np.sqrt(fractions.clip(motor.idle_fraction, 1))
    commands = speeds + motor.time_constant * slope(speeds)
    hurried = np.maximum(commands - 1, motor.idle_fraction**0.5 - commands)
    hurried = (speeds * hurried).max(axis=1) - _SLACK
    hurried[_fleeting(gain * hurried, thrust, _MOST_TRAILING)] = 0
    least, most, size = fractions.min(axis=1), fractions.max(axis=1), np.hypot(*turning.T)
    return Effort(time, acceleration, thrust, rate, size, least, most, hurried)


def _yawing(fractions: Array, shares: Array, idle: float) -> Array:
    """The least torque about the thrust's axis, as fractions, that brings the rotors into range."""
    used = np.abs(shares) > 1e-6 * np.abs(shares).max()
    ends = [(end - fractions[:, used]) / shares[used] for end in (idle + _SPARE, 1 - _SPARE)]
    low, high = np.minimum(*ends).max(axis=1), np.maximum(*ends).min(axis=1)
    return np.outer(np.where(low < high, np.clip(0, low, high), (low + high) / 2), shares)


def _fleeting(lacking: Array, thrust: Array, most: float) -> np.ndarray:
    """Where a quick turn at low thrust lacks no more than `most` in all.

    The attitude then matters little, and more thrust for a moment makes up for it.
    """
    mask = lacking > 0
    for i, j in runs(mask):
        mask[i : j + 1] = thrust[i : j + 1].min() < _LOW_THRUST and lacking[i : j + 1].sum() < most
    return mask


def _thrust(velocity: Array, acceleration: Array, vehicle: Vehicle) -> tuple[Array, Array]:
    """Its axis and its size [m/s²]. The drags along the body's x and y are averaged."""
    force, axial = acceleration + GRAVITY * _UP, np.zeros(len(velocity))
    if vehicle.drag is not None:
        speed = np.linalg.norm(velocity, axis=1)
        drag = (vehicle.drag.linear + np.outer(speed, vehicle.drag.quadratic)) / vehicle.mass
        sideways = drag[:, :2].mean(axis=1)
        force, axial = force + sideways[:, None] * velocity, drag[:, 2] - sideways
    force[:, 0] += 1e-6  # so that it is never nothing, nor straight down
    size = np.linalg.norm(force, axis=1)
    axis = force / size[:, None]
    return axis, size + axial * (axis * velocity).sum(axis=1)


def _in_body(vectors: Array, axis: Array, heading: Array) -> Array:
    """(times, 2): along the body's x and y, for vectors that are square to the thrust's axis.

    Upright, the body is tilted the shortest way from its heading. Inverted, it does not twist.
    """
    sideways = axis[:, 0] + 1j * axis[:, 1]
    toward = np.exp(1j * np.angle(sideways))
    # Turned to the direction of the tilt, one part lies in its plane and the other is level.
    level = (vectors[:, 0] + 1j * vectors[:, 1]) / toward
    along = level.real * axis[:, 2] - vectors[:, 2] * np.abs(sideways)
    swept = np.angle(toward / np.roll(toward, 1))
    twist = np.cumsum((axis[:, 2] < 0) * (1 - axis[:, 2]) * swept)
    body = (along + 1j * level.imag) * toward * np.exp(1j * (twist - heading))
    return np.column_stack([body.real, body.imag])
