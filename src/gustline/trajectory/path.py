"""The trajectory, and every way to make one."""

import math
import os
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from gustline.files.documents import require
from gustline.trajectory import fastest, formats, heading, loop, samples, shapes, waypoints
from gustline.trajectory.heading import Yaw
from gustline.trajectory.piecewise import Piecewise, constant, point, poses, require_above_zero
from gustline.trajectory.route import Route
from gustline.vehicle import Array, Vehicle

_FASTEST = 200.0  # m/s


class Trajectory(Piecewise):
    """Where to be and which way to face, over time: an immutable piecewise polynomial.

    Positions are in the world frame. A `yaw` is an angle [rad] from x towards y, or "path", to face
    the direction of travel.
    """

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, axes: str | None = None) -> Self:
        """Read from `path` a table of pieces, time-stamped samples or waypoints, or a mission.

        `axes` is "ned" to convert a north-east-down table, or "enu" to take one below z = 0 as is.
        """
        source = formats.read(path, axes)
        if isinstance(source, Route):
            with formats.blamed_on(path):
                return cls._of(source.timed())
        if isinstance(source, formats.Waypoints):
            with formats.blamed_on(path):
                return cls._of(waypoints.through(source.rows, None, None))
        return cls._of(source)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write to `path` the polynomial CSV of uav_trajectories and Crazyswarm, without loss."""
        formats.write(path, self)

    @classmethod
    def from_samples(
        cls, times: ArrayLike, positions: ArrayLike, yaw: ArrayLike | None = None
    ) -> Self:
        """Follow (n, 3) `positions` [m] at rising `times` [s]. `yaw` may be one angle a sample.

        Dense samples are followed as closely as their noise and rounding deserve. Fewer than six,
        or ones a second or more apart, are passed exactly, from rest to rest.
        """
        rows = poses(positions, _angles(yaw), "positions")
        return cls._of(samples.from_samples(np.asarray(times, dtype=float), rows), _rule(yaw))

    @classmethod
    def through(
        cls,
        positions: ArrayLike,
        *,
        speed: float | None = None,
        acceleration: float | None = None,
        yaw: ArrayLike | None = None,
        start_velocity: ArrayLike | None = None,
        corridor: float | None = None,
    ) -> Self:
        """A smooth path through the waypoints at (n, 3) `positions` [m], to rest.

        It keeps within `corridor` [m] of the straight legs, 0.5 by default, and above the ground,
        and cruises on long legs. With `math.inf` it is the path of minimum snap, however wide.

        It is timed to the limits `speed` [m/s] and `acceleration` [m/s²], which default to 4 m/s²
        and a speed that suits the path's size. `yaw` may also be one angle a waypoint.

        It starts at rest, or at `start_velocity` [m/s] with whatever acceleration suits the path.
        A path that starts in motion is of minimum snap, and takes no `corridor`.
        """
        rows = poses(positions, _angles(yaw), "positions")
        start = None if start_velocity is None else _velocity(start_velocity)
        return cls._of(waypoints.through(rows, speed, acceleration, start, corridor), _rule(yaw))

    @classmethod
    def fastest(
        cls,
        positions: ArrayLike,
        vehicle: Vehicle,
        *,
        reserve: float = fastest.DEFAULT_RESERVE,
        speed: float | None = None,
        acceleration: float | None = None,
        yaw: ArrayLike | None = None,
        corridor: float | None = None,
    ) -> Self:
        """The fastest path that `vehicle` can fly through (n, 3) `positions` [m], hover to hover.

        `reserve` is the share that it leaves to the controller: of each rotor's room either side
        of hover, and of the body rates. `speed` [m/s], `acceleration` [m/s²] and `corridor` [m]
        from the straight legs are further limits, if given. `yaw` is one angle [rad], or one a
        waypoint. Without it, yaw starts and ends at 0, and between is whatever is fastest.
        """
        require(not isinstance(yaw, str), f"`yaw` is {yaw!r}; the fastest path takes only angles")
        require(isinstance(vehicle, Vehicle), "give a Vehicle, such as Vehicle.load('x500')")
        path = fastest.fastest(
            poses(positions, _angles(yaw), "positions"),
            vehicle,
            free_yaw=yaw is None,
            reserve=reserve,
            radius=math.inf if corridor is None else corridor,
            speed=speed,
            acceleration=acceleration,
        )
        return cls._of(path)

    @classmethod
    def hover(
        cls, position: ArrayLike = (0.0, 0.0, 2.0), *, duration: float = 10.0, yaw: Yaw = 0.0
    ) -> Self:
        """Stay at `position` [m] for `duration` [s], facing `yaw` [rad]."""
        require_above_zero(duration=duration)
        return cls._of(constant([*point(position, "position"), 0.0], duration), yaw)

    @classmethod
    def circle(
        cls,
        *,
        radius: float = 10.0,
        speed: float = 6.0,
        duration: float = 25.0,
        ramp: float | None = None,
        height: float = 2.0,
        yaw: Yaw = 0.0,
    ) -> Self:
        """Circle the z axis anticlockwise from +x, from rest to rest.

        Args:
            radius: [m]
            speed: Between the ramps [m/s].
            duration: In all [s].
            ramp: The time to start, and to stop [s]. By default it suits the speed.
            height: The path's z [m].
            yaw: An angle [rad], or "path".
        """
        return cls._of(shapes.circle(radius, speed, duration, ramp, height), yaw)

    @classmethod
    def lemniscate(
        cls,
        *,
        radius: float = 10.0,
        speed: float = 6.0,
        duration: float = 25.0,
        ramp: float | None = None,
        height: float = 2.0,
        yaw: Yaw = 0.0,
    ) -> Self:
        """A figure of eight, `radius` × (sin a, ½ sin 2a) [m], with `speed` [m/s] at its crossing.

        `duration` [s], `ramp` [s], `height` [m] and `yaw` are as for `circle`.
        """
        return cls._of(shapes.lemniscate(radius, speed, duration, ramp, height), yaw)

    @classmethod
    def loop(
        cls,
        *,
        radius: float = 1.5,
        speed: float | None = None,
        height: float = 3.0,
        yaw: float = 0.0,
    ) -> Self:
        """A vertical loop along x, which rises 2 `radius` [m] from `height` [m], from rest to rest.

        It is entered at `speed` [m/s]; by default, one that needs about 2.8 g of thrust. At a `yaw`
        [rad] of 0 it pitches through the loop, and at π/2 it rolls.
        """
        return cls._of(loop.loop(radius, speed, height), yaw)

    @classmethod
    def random(
        cls,
        *,
        seed: int = 0,
        count: int = 8,
        size: float = 10.0,
        speed: float | None = None,
        acceleration: float | None = None,
        height: float = 2.0,
        yaw: Yaw = 0.0,
    ) -> Self:
        """A tour of `count` waypoints in a box `size` [m] wide and half as tall, above `height`
        [m].

        The same `seed` gives the same tour. It is of minimum snap, and so may swing outside the
        box. `speed` [m/s], `acceleration` [m/s²] and `yaw` are as for `through`.
        """
        tour = waypoints.scattered(seed, count, size, height)
        return cls.through(tour, speed=speed, acceleration=acceleration, yaw=yaw, corridor=math.inf)

    def with_yaw(self, yaw: Yaw) -> Self:
        """The same positions with another `yaw`: an angle [rad], or "path"."""
        return self._of(self, yaw)

    @classmethod
    def _of(cls, path: Piecewise, yaw: Yaw | None = None) -> Self:
        if yaw is not None:
            path = heading.with_yaw(path, yaw)
        return cls(path.breaks, path.coefficients)


def _velocity(given: ArrayLike) -> Array:
    velocity = point(given, "start_velocity")
    require(np.abs(velocity).max() <= _FASTEST, f"`start_velocity` is past {_FASTEST:g}; give m/s")
    return velocity


def _angles(yaw: ArrayLike | None) -> ArrayLike:
    return 0.0 if yaw is None or isinstance(yaw, str) else yaw


def _rule(yaw: ArrayLike | None) -> Yaw | None:
    return yaw if isinstance(yaw, str) else None  # type: ignore[return-value]
