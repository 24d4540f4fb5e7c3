"""Goals from messages, read on a thread of their own."""

import math
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

import numpy as np

from gustline.control import Controller, Setpoint
from gustline.files.documents import require
from gustline.link.clock import SECOND
from gustline.link.goals import Goal
from gustline.link.ros import topics
from gustline.link.ros.bus import Bus, Encoded, Message
from gustline.link.ros.geometry import heading, xyz
from gustline.trajectory import Trajectory
from gustline.trajectory.piecewise import peak
from gustline.vehicle import Array

MAX_POINTS = 10_000
MAX_BYTES = 2_000_000
_FARTHEST = 1e7  # m
_FASTEST = 100.0  # m/s
_HIGHEST = 1e4  # m


class Inbox:
    """Messages go in at once, and goals come out when they are ready, in the same order."""

    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._reader = ThreadPoolExecutor(1)
        self._pending: deque[Future[Goal]] = deque()
        for topic, read in (
            (topics.SETPOINT, self._pose),
            (topics.VELOCITY, self._velocity),
            (topics.TRAJECTORY, self._trajectory),
            (topics.TAKE_OFF, _take_off),
            (topics.LAND, _land),
        ):
            bus.subscribe_encoded(topic, partial(self._add, read))
        bus.subscribe_encoded(topics.STOP, self._stop)

    @property
    def ready(self) -> bool:
        return bool(self._pending) and self._pending[0].done()

    def take(self) -> Goal:
        """The next goal. Raises what reading its message raised."""
        return self._pending.popleft().result()

    def close(self) -> None:
        self._reader.shutdown(cancel_futures=True)

    def _add(self, read: Callable[[Message], Goal], encoded: Encoded) -> None:
        def job() -> Goal:
            require(
                encoded.size <= MAX_BYTES,
                f"{encoded.size / 1e6:.1f} MB is past the limit of {MAX_BYTES / 1e6:.0f} MB; "
                "send fewer points",
            )
            return read(encoded.decode())

        # A stream that is faster than the reader, or that nobody takes, must not pile up.
        kept = (future for future in self._pending if not future.cancel())
        self._pending = deque(kept, maxlen=4)
        self._pending.append(self._reader.submit(job))

    def _stop(self, _: Encoded) -> None:
        """It does not wait for a trajectory that is still being read."""
        for future in self._pending:
            future.cancel()
        stop: Future[Goal] = Future()
        stop.set_result(Goal(Controller.stop))
        self._pending = deque([stop])

    def _goal(self, target: Trajectory | Setpoint, header: Message, after: int = 0) -> Goal:
        stamp = self._bus.nanoseconds(header.stamp)
        return Goal(target, header.frame_id, stamp + after if stamp else None)

    def _pose(self, message: Message) -> Goal:
        position, yaw = _reachable(xyz(message.pose.position)), heading(message.pose.orientation)
        return self._goal(Setpoint(position=position, yaw=yaw), message.header)

    def _velocity(self, message: Message) -> Goal:
        velocity, yaw_rate = _flyable(message.twist.linear), message.twist.angular.z
        return self._goal(Setpoint(velocity=velocity, yaw_rate=yaw_rate), message.header)

    def _trajectory(self, message: Message) -> Goal:
        points = message.points
        require(0 < len(points) <= MAX_POINTS, f"{len(points):,} points; send 1 to {MAX_POINTS:,}")
        times = [self._bus.nanoseconds(point.time_from_start) for point in points]
        if len(points) == 1:
            return self._goal(_setpoint(points[0]), message.header, times[0])
        for index, point in enumerate(points):
            count = len(point.transforms)
            require(count == 1, f"point {index} has {count} transforms; give each point one")
        poses = [point.transforms[0] for point in points]
        positions = _reachable(np.array([xyz(pose.translation) for pose in poses]))
        yaw = [heading(pose.rotation) or 0.0 for pose in poses]
        path = Trajectory.from_samples(np.array(times) / SECOND, positions, yaw)
        speed = peak(path, 1)
        require(speed <= _FASTEST, f"it reaches {speed:.3g} m/s; check its times and units")
        return self._goal(path, message.header, times[0])


def _setpoint(point: Message) -> Setpoint:
    parts = point.transforms, point.velocities, point.accelerations
    counts = [len(part) for part in parts]
    require(
        max(counts) == 1 and any(counts[:2]),
        "the point has {} transforms, {} velocities and {} accelerations; give a transform or a "
        "velocity, and at most one of each".format(*counts),
    )
    pose, velocity, acceleration = (part[0] if part else None for part in parts)
    return Setpoint(
        position=None if pose is None else _reachable(xyz(pose.translation)),
        yaw=None if pose is None else heading(pose.rotation),
        velocity=None if velocity is None else _flyable(velocity.linear),
        yaw_rate=None if velocity is None else velocity.angular.z,
        acceleration=None if acceleration is None else xyz(acceleration.linear),
    )


def _take_off(message: Message) -> Goal:
    height = message.data
    require(0 < height <= _HIGHEST, f"the height is {height}; give metres above the vehicle")
    return Goal(partial(Controller.take_off, height=height), once=True)


def _land(message: Message) -> Goal:
    return Goal(partial(Controller.land, velocity=_flyable(message)[:2]))


def _reachable(positions: Array) -> Array:
    require(np.abs(positions).max() < _FARTHEST, "a position is not finite, or past 10,000 km")
    return positions


def _flyable(vector: Message) -> Array:
    velocity = xyz(vector)
    require(math.hypot(*velocity) < _FASTEST, "a velocity is not finite, or past 100 m/s")
    return velocity
