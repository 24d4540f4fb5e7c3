"""Checks on the arguments of `step`. A wrong shape or type raises; a wrong value does not."""

from math import hypot

import numpy as np
from numpy.typing import ArrayLike

from gustline import jit
from gustline.vehicle import Array, State
from gustline.vehicle.dynamics import unpack

_FLOAT = np.dtype(float)
_FARTHEST, _FASTEST, _FASTEST_TURN = 2e7, 200.0, 100.0  # m, m/s, rad/s


def numbers(values: ArrayLike, count: int, name: str) -> Array:
    """`values` as a vector of `count` floats."""
    array = np.asarray(values)
    if array.dtype is not _FLOAT:
        if array.dtype.kind not in "fiu":
            raise TypeError(f"{name} must be {count} real numbers, not {values!r}")
        array = array.astype(float)
    if array.shape != (count,):
        raise ValueError(f"{name} must be {count} numbers, and has shape {array.shape}")
    return array


class StateReader:
    """Copies a `State` into a vector of 13."""

    def __init__(self, vector: Array) -> None:
        self._cells, self._fields = jit.cells(vector), unpack(vector)

    def read(self, state: State) -> bool:
        """Copy it, and say whether any vehicle could be in that state."""
        if not isinstance(state, State):
            raise TypeError(f"state must be a gustline.State, not {type(state).__name__}")
        fields = self._fields
        fields.position[...] = numbers(state.position, 3, "position")
        fields.quaternion_wxyz[...] = numbers(state.quaternion_wxyz, 4, "quaternion_wxyz")
        fields.velocity[...] = numbers(state.velocity, 3, "velocity")
        fields.body_rates[...] = numbers(state.body_rates, 3, "body_rates")
        x, y, z, qw, qx, qy, qz, vx, vy, vz, wx, wy, wz = self._cells.tolist()
        return (
            hypot(x, y, z) < _FARTHEST
            and 0.1 < hypot(qw, qx, qy, qz) < 10
            and hypot(vx, vy, vz) < _FASTEST
            and hypot(wx, wy, wz) < _FASTEST_TURN
        )
