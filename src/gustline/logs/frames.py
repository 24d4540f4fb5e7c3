"""Other frames and units, turned into ours. North-east-down becomes east-north-up."""

import math

import numpy as np

from gustline.vehicle import Array

DEGREE = math.pi / 180  # rad
RPM = math.pi / 30  # rad/s


def flu_from_frd(vectors: Array) -> Array:
    return vectors * [1.0, -1.0, -1.0]


def enu_from_ned(vectors: Array) -> Array:
    return vectors[:, [1, 0, 2]] * [1.0, 1.0, -1.0]


def attitude_from_ned(quaternions_wxyz: Array) -> Array:
    """From forward-right-down in north-east-down, to forward-left-up in east-north-up."""
    w, x, y, z = quaternions_wxyz.T
    return np.column_stack([w + z, x + y, x - y, w - z]) / math.sqrt(2)


def from_euler(angles: Array) -> Array:
    """Quaternions (wxyz) from rows of roll, pitch and yaw [rad], in the Z-Y-X convention."""
    (cr, cp, cy), (sr, sp, sy) = np.cos(angles.T / 2), np.sin(angles.T / 2)
    return np.column_stack(
        [
            cr * cp * cy + sr * sp * sy,
            sr * cp * cy - cr * sp * sy,
            cr * sp * cy + sr * cp * sy,
            cr * cp * sy - sr * sp * cy,
        ]
    )
