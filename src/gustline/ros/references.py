"""Set-points and trajectories from messages, read on a thread of their own."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from gustline.files.documents import require
from gustline.ros.bus import SECOND, Bus, Encoded, Message
from gustline.ros.geometry import heading, xyz
from gustline.trajectory import Trajectory
from gustline.trajectory.piecewise import peak
from gustline.vehicle import Array

MAX_POINTS = 10_000
MAX_BYTES = 2_000_000
_FARTHEST = 1e7  # m
_FASTEST = 100.0  # m/s


class Goal(NamedTuple):
    frame: str
    target: Trajectory | Array
    """A bare position is held at the present heading."""
    pose: tuple[float | None, ...] | None = None
    """Of a set-point: x, y, z and yaw."""


class Inbox:
    """Messages go in at once, and goals come out when they are ready, in the same order."""

    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._reader = ThreadPoolExecutor(1)
        self._pending: deque[Future[Goal]] = deque()

    def add_setpoint(self, encoded: Encoded) -> None:
        self._add(_setpoint, encoded)

    def add_trajectory(self, encoded: Encoded) -> None:
        self._add(self._trajectory, encoded)

    def take(self) -> Goal | None:
        """The next goal, if it is ready. Raises what reading its message raised."""
        ready = self._pending and self._pending[0].done()
        return self._pending.popleft().result() if ready else None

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

    def _trajectory(self, message: Message) -> Goal:
        frame, points = message.header.frame_id, message.points
        require(0 < len(points) <= MAX_POINTS, f"{len(points):,} points; send 1 to {MAX_POINTS:,}")
        for index, point in enumerate(points):
            count = len(point.transforms)
            require(count == 1, f"point {index} has {count} transforms; give each point one")
        poses = [point.transforms[0] for point in points]
        if len(poses) == 1:
            return _hold(frame, poses[0].translation, poses[0].rotation)
        times = np.array([self._bus.nanoseconds(point.time_from_start) for point in points])
        positions = _reachable(np.array([xyz(pose.translation) for pose in poses]))
        yaw = [heading(pose.rotation) or 0.0 for pose in poses]
        path = Trajectory.from_samples(times / SECOND, positions, yaw)
        speed = peak(path, 1)
        require(speed <= _FASTEST, f"it reaches {speed:.3g} m/s; check its times and units")
        return Goal(frame, path)


def _setpoint(message: Message) -> Goal:
    return _hold(message.header.frame_id, message.pose.position, message.pose.orientation)


def _hold(frame: str, point: Message, orientation: Message) -> Goal:
    position, yaw = _reachable(xyz(point)), heading(orientation)
    target = position if yaw is None else Trajectory.hover(position, yaw=yaw)
    return Goal(frame, target, (*position.tolist(), yaw))


def _reachable(positions: Array) -> Array:
    require(np.abs(positions).max() < _FARTHEST, "a position is not finite, or past 10,000 km")
    return positions
