"""Checks on the arguments of `step`. A wrong shape or type raises; a wrong value does not."""

import struct
from math import hypot
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gustline import jit
from gustline.vehicle import Array, State
from gustline.vehicle.dynamics import RIGID_STATES

_FIELDS = {"position": 3, "quaternion_wxyz": 4, "velocity": 3, "body_rates": 3}
_pack = struct.Struct(f"{RIGID_STATES}d").pack_into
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

    def read(self, state: State) -> bool:
        """Copy it, and say whether any vehicle could be in that state."""
        if not isinstance(state, State):
            raise TypeError(f"state must be a gustline.State, not {type(state).__name__}")
        try:  # the quick way, which only arrays of the right shape pass
            x, y, z = state.position.tolist()
            qw, qx, qy, qz = state.quaternion_wxyz.tolist()
            vx, vy, vz = state.velocity.tolist()
            wx, wy, wz = state.body_rates.tolist()
            _pack(self._cells, 0, x, y, z, qw, qx, qy, qz, vx, vy, vz, wx, wy, wz)
        except (AttributeError, TypeError, ValueError, struct.error):
            arrays: Any = {n: numbers(getattr(state, n), count, n) for n, count in _FIELDS.items()}
            return self.read(State(**arrays))
        return (
            hypot(x, y, z) < _FARTHEST
            and 0.1 < hypot(qw, qx, qy, qz) < 10
            and hypot(vx, vy, vz) < _FASTEST
            and hypot(wx, wy, wz) < _FASTEST_TURN
        )
