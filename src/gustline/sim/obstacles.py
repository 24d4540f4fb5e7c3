"""A scenario's obstacles: what is reported of them, and whether the vehicle touches one."""

import numpy as np

from gustline.sim.scenario import Scenario
from gustline.vehicle import Array, Obstacle


class Field:
    def __init__(self, scenario: Scenario, random: np.random.Generator) -> None:
        self._scenario, self._random, obstacles = scenario, random, scenario.obstacles
        self._centers = np.array([(*each.center, 0)[:3] for each in obstacles])
        self._velocities = np.array([(*each.velocity, 0, 0, 0)[:3] for each in obstacles])
        self._axes = np.array([(1, 1, each.is_sphere) for each in obstacles], dtype=float)
        self._squared_radii = np.array([each.radius for each in obstacles]) ** 2

    def reported(self, time: float) -> list[Obstacle]:
        scenario = self._scenario
        centers = self._centers + (time - scenario.obstacle_delay) * self._velocities
        centers += self._random.normal(0, scenario.obstacle_noise, centers.shape)
        return [
            Obstacle(center[: len(true.center)], true.radius, true.velocity)
            for center, true in zip(centers.tolist(), scenario.obstacles, strict=True)
        ]

    def touched(self, time: float, position: Array) -> int | None:
        """The obstacle's place in the list."""
        apart = (position - self._centers - time * self._velocities) * self._axes
        inside = (apart * apart).sum(axis=1) < self._squared_radii
        return int(inside.argmax()) if inside.any() else None
