"""What a vehicle is to keep clear of."""

import math
from typing import Any

import numpy as np
from msgspec.structs import force_setattr
from numpy.typing import ArrayLike

from gustline.files import InputError
from gustline.files.documents import Document, require
from gustline.vehicle.signals import Array

MOST_OBSTACLES = 100
FARTHEST, LARGEST, FASTEST = 1e7, 1e4, 100.0  # m, m and m/s


class Obstacle(Document, frozen=True):
    """A sphere, or an upright cylinder without ends.

    Args:
        center: In the world frame [m]: x, y and z for a sphere, or x and y for a cylinder.
        radius: The distance that the vehicle's centre keeps from the centre or the axis [m], so
            it includes the vehicle's own size.
        velocity: In the world frame [m/s], along x and y, and perhaps z. Unset, it is still.
    """

    center: tuple[float, ...]
    radius: float
    velocity: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        force_setattr(self, "center", _vector(self.center, "center", FARTHEST, "m"))
        still = self.velocity is None or (isinstance(self.velocity, tuple) and not self.velocity)
        velocity = () if still else _vector(self.velocity, "velocity", FASTEST, "m/s")
        force_setattr(self, "velocity", velocity)
        try:
            fits = 0 < self.radius <= LARGEST
        except (TypeError, ValueError):
            fits = False
        if not fits:
            raise InputError(
                f"an obstacle's `radius` is {self.radius!r}; give above 0, up to {LARGEST:g} m"
            )
        force_setattr(self, "radius", float(self.radius))

    @property
    def is_sphere(self) -> bool:
        """Whether its centre has a z."""
        return len(self.center) == 3

    def center_at(self, time: ArrayLike) -> Array:
        """(..., 2 or 3): the centre [m] after `time` [s]."""
        return self.center + np.multiply.outer(time, (*self.velocity, 0, 0, 0)[: len(self.center)])

    def clearance(self, position: ArrayLike, time: ArrayLike = 0.0) -> Array:
        """How far a (..., 3) `position` [m] lies outside it after `time` [s]; negative within."""
        apart = np.asarray(position)[..., : len(self.center)] - self.center_at(time)
        return np.linalg.norm(apart, axis=-1) - self.radius


def require_obstacles(obstacles: Any) -> tuple[Obstacle, ...]:
    is_list = isinstance(obstacles, list | tuple)
    require(
        is_list and all(isinstance(each, Obstacle) for each in obstacles),
        "give `obstacles` as a list of Obstacle(center=..., radius=...)",
    )
    require(len(obstacles) <= MOST_OBSTACLES, f"`obstacles` is past the limit of {MOST_OBSTACLES}")
    return tuple(obstacles)


def _vector(values: Any, name: str, most: float, unit: str) -> tuple[float, ...]:
    numbers = values.tolist() if isinstance(values, np.ndarray) else values
    try:
        if 2 <= len(numbers) <= 3 and math.hypot(*numbers) <= most:
            return tuple(map(float, numbers))
    except (TypeError, OverflowError):
        pass
    raise InputError(
        f"an obstacle's `{name}` is {numbers!r}; give 2 or 3 finite numbers, within {most:g} {unit}"
    )
