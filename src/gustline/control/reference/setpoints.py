"""Set-points, as a user gives them."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gustline.control.arguments import numbers
from gustline.files.documents import require

LARGEST = {"position": 1e7, "velocity": 200.0, "acceleration": 200.0, "yaw": 1e7, "yaw_rate": 100.0}
"""Of each field, in SI units."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Setpoint:
    """Where to be, or how to move, in the world frame. Each field may be left out.

    Args:
        time: When it holds, on the clock of `step` [s]; by default at the next step.
        position: [m]. Without one, the velocity is flown from wherever the vehicle is.
        velocity: [m/s]. Without one, it is taken from the trend of a stream of positions.
        acceleration: [m/s²].
        yaw: [rad]. Without one, the heading is kept, or turned at `yaw_rate`.
        yaw_rate: [rad/s].
    """

    time: float | None = None
    position: ArrayLike | None = None
    velocity: ArrayLike | None = None
    acceleration: ArrayLike | None = None
    yaw: float | None = None
    yaw_rate: float | None = None

    def __post_init__(self) -> None:
        for name in ("position", "velocity", "acceleration"):
            if (given := getattr(self, name)) is not None:
                vector = numbers(given, 3, f"a set-point's {name}")
                if not np.abs(vector).max() < LARGEST[name]:
                    require(False, f"the set-point's {name} {vector} must be finite, in SI units.")
                object.__setattr__(self, name, vector)
        for name in ("time", "yaw", "yaw_rate"):
            if (given := getattr(self, name)) is not None:
                value = numbers([given], 1, f"a set-point's {name}").item()
                largest = LARGEST.get(name, math.inf)
                require(abs(value) < largest, f"the set-point's {name} is {value}; check its unit.")
                object.__setattr__(self, name, value)
