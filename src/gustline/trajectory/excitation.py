"""A flight from which every value of a vehicle can be identified."""

import numpy as np

from gustline.files.documents import require
from gustline.trajectory.feasibility import exact_range
from gustline.trajectory.path import Trajectory
from gustline.vehicle import GRAVITY, Array, Frame, Motor, Vehicle

_ROOM = 0.6  # the share that is used of each rotor's room on either side of hover
_YAW_ROOM = 0.3
_FADE = 4.0  # s
_SAMPLE_RATE = 50  # Hz

# Frequency [Hz] and acceleration [m/s² or rad/s²] of each tone, for an arm of 0.17 m. The slow
# tones give airspeed, the quick ones time the motors, and no two axes share a frequency. The fast
# yaw while tilting is what tells the yaw inertia from the torque coefficient.
_TONES = (
    ((0.23, 1.4), (0.67, 1.7), (1.31, 0.9), (2.23, 0.22)),
    ((0.29, 1.7), (0.79, 1.6), (1.49, 0.8), (2.47, 0.2)),
    ((0.37, 1.2), (0.97, 1.0), (1.87, 0.6), (3.07, 0.3)),
    ((0.09, 1.2), (0.53, 0.6), (1.13, 0.5)),
)


def excitation(
    frame: Frame, *, duration: float = 40.0, radius: float = 1.0, height: float = 2.0
) -> Trajectory:
    """Sway, bob and yaw about (0, 0, `height`), within `radius` [m], from hover to hover.

    It is scaled to leave each rotor 40% of its room. A frame is taken to be a sluggish vehicle.
    """
    require(10 <= duration <= 600, f"`duration` is {duration}; give 10 to 600 s")
    require(0.1 <= radius <= 50, f"`radius` is {radius}; give 0.1 to 50 m")
    require(np.isfinite(height), f"`height` is {height}; give it in metres")
    vehicle = frame if isinstance(frame, Vehicle) else _sluggish(frame)
    t = np.linspace(0, duration, round(duration * _SAMPLE_RATE) + 1)
    pace = float(np.clip(np.sqrt(0.17 / frame.arm), 0.4, 1.2))
    slow, quick = (_sway(t, pace, tones) for tones in (slice(1), slice(1, None)))

    # A small room costs the slow tones first, as they take most of it and turn the vehicle least.
    slow_reach, quick_reach = (np.linalg.norm(part[:, :3], axis=1).max() for part in (slow, quick))
    quick[:, :3] *= min(1, 0.7 * radius / quick_reach)
    slow[:, :3] *= min(1, (0.99 * radius - min(quick_reach, 0.7 * radius)) / slow_reach)
    poses = slow + quick

    hover = vehicle.hover_fractions
    room = min(hover.min() - vehicle.motor.idle_fraction, 1 - hover.max())
    yaw_reach = room * np.abs(vehicle.allocation[3]).sum() / vehicle.inertia_matrix[2, 2]
    poses[:, 3] *= min(1, _YAW_ROOM * yaw_reach / sum(size for _, size in _TONES[3]))
    while True:
        path = Trajectory.from_samples(t, poses[:, :3] + (0, 0, height), _yaw(t, poses))
        least, most = exact_range(path, vehicle)
        used = max(
            (most - hover.max()) / (1 - hover.max()),
            (hover.min() - least) / (hover.min() - vehicle.motor.idle_fraction),
        )
        if used <= _ROOM:
            return path
        poses *= 0.98 * _ROOM / used


def _sway(t: Array, pace: float, tones: slice) -> Array:
    """(times, 4): some of each axis' tones, faded in and out with four derivatives at zero."""
    s = np.clip(np.minimum(t, t[-1] - t) / _FADE, 0, 1)
    fade = s**5 * (126 - 420 * s + 540 * s**2 - 315 * s**3 + 70 * s**4)
    axes = []
    for axis in _TONES:
        hertz, size = np.array(axis[tones]).T
        frequency = 2 * np.pi * pace * hertz
        axes.append(fade * (np.sin(np.outer(t, frequency)) @ (size / frequency**2)))
    return np.column_stack(axes)


def _yaw(t: Array, poses: Array) -> Array:
    """The yaw at which the body turns about its own z axis as the last column of `poses` does.

    Taking that column as the yaw itself would let every tilt jerk the weakest axis.
    """
    from scipy.integrate import cumulative_trapezoid
    from scipy.spatial.transform import Rotation

    force = np.gradient(np.gradient(poses[:, :3], t, axis=0), t, axis=0)
    force[:, 2] += GRAVITY
    x, y, z = force.T / np.linalg.norm(force, axis=1)
    tilt = Rotation.from_quat(np.column_stack([-y, x, 0 * z, 1 + z]))
    carried = (y * np.gradient(x, t) - x * np.gradient(y, t)) / (1 + z)
    twist = poses[:, 3] - cumulative_trapezoid(carried, t, initial=0)
    attitude = tilt * Rotation.from_rotvec(np.outer(twist, (0, 0, 1)))
    return np.unwrap(attitude.as_euler("ZYX")[:, 0])


def _sluggish(frame: Frame) -> Vehicle:
    """The frame with more inertia, and less thrust and yaw torque, than is usual."""
    tilt = 0.35 * frame.mass * frame.arm**2
    heaviest = np.linalg.pinv(frame.levers)[:, 0].max() * frame.mass * GRAVITY
    motor = Motor(max_thrust=1.7 * heaviest, torque_per_thrust=0.08 * frame.arm, time_constant=0.05)
    inertia = (tilt, tilt, 1.8 * tilt)
    return Vehicle(mass=frame.mass, rotors=frame.rotors, inertia=inertia, motor=motor)
