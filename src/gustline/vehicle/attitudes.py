"""Vectors between the body frame and the world's, for arrays of unit quaternions (wxyz)."""

import numpy as np

from gustline.vehicle.signals import Array


def to_world(quaternions_wxyz: Array, vectors: Array) -> Array:
    w, axis = quaternions_wxyz[..., :1], quaternions_wxyz[..., 1:]
    twice = 2 * np.cross(axis, vectors)
    return vectors + w * twice + np.cross(axis, twice)


def to_body(quaternions_wxyz: Array, vectors: Array) -> Array:
    return to_world(quaternions_wxyz * (1, -1, -1, -1), vectors)
