"""What can be asked for, and the leg that the reference then follows."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from gustline.control.reference.setpoints import FARTHEST, Setpoint, Stream
from gustline.trajectory import Trajectory
from gustline.trajectory.feasibility import Inversion
from gustline.trajectory.piecewise import TERMS
from gustline.vehicle import Array

LANDING_SPEED = 0.22  # m/s, so that it meets a heaving deck at under 0.5
_TAKE_OFF_SPEED = 1.5  # m/s
_SETTLED_BELOW = 0.5  # m
_AT_REST = 0.05  # m/s
_STRAIGHT, _FASTEST_PREVIEW = 1e-3, 100.0  # in any SI unit
_ONE_PIECE = np.array([0.0, math.inf])


@dataclass(frozen=True)
class Timed:
    trajectory: Trajectory
    start: float | None = None
    """On the caller's clock."""
    inversions: tuple[Inversion, ...] = ()

    @property
    def starts_at_rest(self) -> bool:
        return bool(np.abs(self.trajectory.coefficients[0, :, 1]).max() < _AT_REST)

    def as_setpoint(self) -> Setpoint | None:
        """Its start, if it keeps one velocity throughout."""
        pieces = self.trajectory.coefficients
        (*position, yaw), (*velocity, yaw_rate) = pieces[0, :, :2].T.tolist()
        if not 0 < math.hypot(*velocity, yaw_rate) < _FASTEST_PREVIEW:
            return None
        if np.abs(pieces[0, :, 0]).max() >= FARTHEST:
            return None
        if max(np.abs(pieces[:, :, 2:4]).max(), np.ptp(pieces[:, :, 1], axis=0).max()) > _STRAIGHT:
            return None
        ends = self.trajectory.evaluate(self.trajectory.duration)
        if np.abs(ends - pieces[0, :, :2] @ (1, self.trajectory.duration)).max() > _STRAIGHT:
            return None
        return Setpoint(position=position, velocity=velocity, yaw=yaw, yaw_rate=yaw_rate)


@dataclass(frozen=True)
class TakeOff:
    height: float


@dataclass(frozen=True)
class Landing:
    velocity: tuple[float, float]


@dataclass(frozen=True)
class Stop:
    pass


Goal = Timed | Setpoint | TakeOff | Landing | Stop


@dataclass(frozen=True)
class Leg:
    """Polynomial pieces, whose times are on the controller's clock."""

    breaks: Array
    coefficients: Array
    began: float
    ends: float = math.inf
    """When the reference turns to what comes after."""
    duration: float = math.inf
    free: tuple[bool, bool] = (False, False)
    """Whether the position, and the yaw, may be anywhere, so that only their rates count."""
    speed: float = math.inf
    """The most at which it is approached."""
    lands: bool = False
    has_landed: bool = False
    """So no transition leads to it."""
    gives_way: bool = False
    """To new limits."""
    then: "Leg | None" = None
    """What comes after, if that is known."""
    inversions: tuple[Inversion, ...] = ()


def following(goal: Timed, began: float) -> Leg:
    path, ends = goal.trajectory, began + goal.trajectory.duration
    return Leg(
        path.breaks, path.coefficients, began, ends, path.duration, inversions=goal.inversions
    )


def _line(position: ArrayLike, velocity: ArrayLike = 0.0, yaw: float = 0.0) -> Array:
    coefficients = np.zeros((1, 4, TERMS))
    coefficients[0, :3, 0], coefficients[0, :3, 1], coefficients[0, 3, 0] = position, velocity, yaw
    return coefficients


def holding(position: ArrayLike, yaw: float | None, now: float) -> Leg:
    return Leg(_ONE_PIECE, _line(position, yaw=yaw or 0.0), now, free=(False, yaw is None))


def cruising(velocity: ArrayLike, now: float) -> Leg:
    return Leg(_ONE_PIECE, _line(0.0, velocity), now, free=(True, True))


def stopping(now: float) -> Leg:
    return cruising(0.0, now)


def rising(position: Array, height: float, now: float) -> Leg:
    goal = _line(position + np.array([0, 0, height]))
    return Leg(_ONE_PIECE, goal, now, free=(False, True), speed=_TAKE_OFF_SPEED)


def descending(landing: Landing, now: float) -> Leg:
    line = _line(0.0, (*landing.velocity, -LANDING_SPEED))
    return Leg(_ONE_PIECE, line, now, free=(True, True), lands=True)


def lowered(leg: Leg, depth: float) -> Leg:
    return replace(leg, coefficients=leg.coefficients - _line((0, 0, depth)))


def landed(landing: Leg, position: Array, now: float) -> Leg:
    """It travels with the deck, and far enough below it that heaving never lifts the vehicle."""
    line = _line(position - (0, 0, _SETTLED_BELOW), (*landing.coefficients[0, :2, 1], 0))
    return Leg(_ONE_PIECE, line, now, free=(False, True), has_landed=True)


def streamed(stream: Stream) -> Leg:
    assert stream.last is not None
    free = stream.last.position is None, stream.last.yaw is None
    return Leg(_ONE_PIECE, stream.coefficients.copy(), stream.time, stream.ends, free=free)


def after_stream(last: Setpoint, now: float) -> Leg:
    """A stream of bare positions goes to its last one, and any other stops where it can."""
    if last.position is not None and last.velocity is None:
        return holding(last.position, last.yaw, now)
    return stopping(now)
