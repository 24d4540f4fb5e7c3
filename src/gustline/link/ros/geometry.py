"""States and poses to and from messages. ROS has our axes, but its twist is in the child frame."""

import math
from collections.abc import Iterable

import numpy as np

from gustline.link.ros.bus import Message
from gustline.vehicle import Array, State


def xyz(vector: Message) -> Array:
    return np.array([vector.x, vector.y, vector.z], dtype=float)


def set_xyz(vector: Message, values: Iterable[float]) -> None:
    vector.x, vector.y, vector.z = map(float, values)


def read_odometry(odometry: Message) -> State:
    """The velocity is NaN if the orientation is no rotation."""
    pose, twist = odometry.pose.pose, odometry.twist.twist
    w, x, y, z = _unit(pose.orientation)
    velocity = _rotated(w, x, y, z, *xyz(twist.linear).tolist())
    return State(xyz(pose.position), np.array([w, x, y, z]), velocity, xyz(twist.angular))


def read_pose(pose: Message) -> State:
    """The quaternion is NaN if the orientation is no rotation."""
    return State(xyz(pose.position), np.array(_unit(pose.orientation)))


def write_odometry(odometry: Message, state: State) -> None:
    pose, twist, turn = odometry.pose.pose, odometry.twist.twist, odometry.pose.pose.orientation
    w, x, y, z = turn.w, turn.x, turn.y, turn.z = tuple(map(float, state.quaternion_wxyz))
    set_xyz(pose.position, state.position)
    set_xyz(twist.linear, _rotated(w, -x, -y, -z, *state.velocity))
    set_xyz(twist.angular, state.body_rates)


def heading(orientation: Message) -> float | None:
    """The Z-Y-X yaw [rad], or None for the all-zero quaternion of a field that was left unset."""
    if not (orientation.w or orientation.x or orientation.y or orientation.z):
        return None
    w, x, y, z = _unit(orientation)
    return math.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))


def _unit(orientation: Message) -> list[float]:
    parts = orientation.w, orientation.x, orientation.y, orientation.z
    length = math.hypot(*parts) or math.nan
    return [part / length for part in parts]


def _rotated(w: float, x: float, y: float, z: float, a: float, b: float, c: float) -> Array:
    """v + w t + u × t, where t = 2 u × v, for the quaternion (w, u) and v = (a, b, c)."""
    i, j, k = 2 * (y * c - z * b), 2 * (z * a - x * c), 2 * (x * b - y * a)
    return np.array(
        [a + w * i + y * k - z * j, b + w * j + z * i - x * k, c + w * k + x * j - y * i]
    )
