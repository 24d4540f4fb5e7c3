"""Checks on what a caller passes to `step`. A wrong shape or type raises; a wrong value does not."""

import math

import numpy as np
from numpy.typing import ArrayLike

from gustline.vehicle import Array, State
from gustline.vehicle.dynamics import unpack

_FIELDS = ("position", "quaternion_wxyz", "velocity", "body_rates")
_FARTHEST, _FASTEST, _FASTEST_TURN = 2e7, 200.0, 100.0  # m, m/s, rad/s


def numbers(values: ArrayLike, count: int, name: str) -> Array:
    """`values` as a vector of `count` floats."""
    array = np.asarray(values)
    if array.dtype.kind not in "fiu":
        raise TypeError(f"{name} must be {count} real numbers, not {values!r}")
    if array.shape != (count,):
        raise ValueError(f"{name} must be {count} numbers, and has shape {array.shape}")
    return array.astype(float)


class StateReader:
    """Copies a `State` into a vector of 13."""

    def __init__(self, vector: Array) -> None:
        self._vector = vector
        self._fields = [getattr(unpack(vector), name) for name in _FIELDS]

    def read(self, state: State) -> bool:
        """Copy it, and say whether any vehicle could be in that state."""
        if not isinstance(state, State):
            raise TypeError(f"state must be a gustline.State, not {type(state).__name__}")
        parts = state.position, state.quaternion_wxyz, state.velocity, state.body_rates
        for name, part, field in zip(_FIELDS, parts, self._fields, strict=True):
            plain = type(part) is np.ndarray and part.dtype == field.dtype
            field[:] = (
                part if plain and part.shape == field.shape else numbers(part, len(field), name)
            )
        x, y, z, qw, qx, qy, qz, vx, vy, vz, wx, wy, wz = self._vector.tolist()
        return (
            math.hypot(x, y, z) < _FARTHEST
            and 0.1 < math.hypot(qw, qx, qy, qz) < 10
            and math.hypot(vx, vy, vz) < _FASTEST
            and math.hypot(wx, wy, wz) < _FASTEST_TURN
        )
