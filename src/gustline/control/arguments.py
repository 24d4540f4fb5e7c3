"""Checks on the arguments of `step`. A wrong shape or type raises; a wrong value does not."""

from math import hypot

import numpy as np
from numpy.typing import ArrayLike

from gustline import jit
from gustline.vehicle import Array, State
from gustline.vehicle.dynamics import BODY_RATES, POSITION, QUATERNION, VELOCITY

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
        self._cells = jit.cells(vector)
        self._fields = [self._cells[part] for part in (POSITION, QUATERNION, VELOCITY, BODY_RATES)]

    def read(self, state: State) -> bool:
        """Copy it, and say whether any vehicle could be in that state."""
        if not isinstance(state, State):
            raise TypeError(f"state must be a gustline.State, not {type(state).__name__}")
        position, attitude, velocity, rates = self._fields
        try:  # the quick way, which only arrays of the right type and shape pass
            position[:], attitude[:] = state.position, state.quaternion_wxyz
            velocity[:], rates[:] = state.velocity, state.body_rates
        except (TypeError, ValueError):
            for cells, name in zip(self._fields, _FIELDS, strict=True):
                cells[:] = numbers(getattr(state, name), len(cells), name)
        x, y, z, qw, qx, qy, qz, vx, vy, vz, wx, wy, wz = self._cells.tolist()
        return (
            hypot(x, y, z) < _FARTHEST
            and 0.1 < hypot(qw, qx, qy, qz) < 10
            and hypot(vx, vy, vz) < _FASTEST
            and hypot(wx, wy, wz) < _FASTEST_TURN
        )
