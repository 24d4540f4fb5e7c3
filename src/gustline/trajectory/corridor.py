"""Paths that keep near the straight legs between waypoints, and above the ground."""

import math
from dataclasses import dataclass
from typing import Self

import casadi as ca
import numpy as np

from gustline.files import InputError
from gustline.files.documents import require
from gustline.trajectory.barrier import Bounds, Course, quickened
from gustline.trajectory.piecewise import YAW, Piecewise, subdivided
from gustline.trajectory.short import YAW_ACCELERATION, YAW_RATE
from gustline.trajectory.spline import HULL, MIDDLE, RESTING, Spline, sampler
from gustline.vehicle import Array

DEFAULT_RADIUS = 0.5  # m

_LEAST_RADIUS = 0.01  # m; also how far a path may dip below a waypoint that is on the ground
_FIRST_AIM = 0.8  # of the room, which the first guess may take
_PROBES = np.linspace(0, 1, 25)
_PIECE = 0.4  # s, beside a waypoint
_GROWTH = 0.4  # of the pieces' durations towards the middle of a leg, as a logarithm
_SNAP, _CRACKLE = 10.0, 60.0  # 1/s² and 1/s³, times the acceleration limit
_ITERATIONS, _WORK = 60, 50_000  # the second is in pieces × iterations
_FEWEST_ITERATIONS = 5  # that are worth their memory


@dataclass(frozen=True)
class Corridor:
    radius: float  # m, the farthest that a path may be from its leg
    lowest: float  # m, the lowest waypoint's height
    dip: float  # m, how far below that a path may go

    @classmethod
    def about(cls, rows: Array, radius: float) -> Self:
        require(
            radius >= _LEAST_RADIUS,
            f"`corridor` is {radius}; give {_LEAST_RADIUS} m or more, or inf for none",
        )
        lowest = float(rows[:, 2].min())
        return cls(radius, lowest, max(abs(lowest) / 2, _LEAST_RADIUS))

    def used(self, positions: Array, legs: Array) -> Array:
        """(m,): the share of its room that each row of (m, samples, 3) positions takes."""
        below = (self.lowest - positions[..., 2].min(axis=1)) / self.dip
        return np.maximum(distances(positions, legs).max(axis=1) / self.radius, below)

    def holds(self, path: Piecewise, rows: Array) -> bool:
        """Whether it holds a path that has one piece for each leg."""
        times = path.breaks[:-1, None] + np.diff(path.breaks)[:, None] * _PROBES
        legs = np.stack([rows[:-1, :YAW], rows[1:, :YAW]], axis=1)
        return bool(self.used(path.evaluate(times)[..., :YAW], legs).max() <= 0.99)

    def bounds(self, position: ca.SX, leg: ca.SX) -> list[ca.SX]:
        below = ca.fmax(self.lowest - position[2], 0) / self.dip
        if math.isinf(self.radius):
            return [below]
        offset, along = position - leg[:, 0], leg[:, 1] - leg[:, 0]
        share = ca.fmin(ca.fmax(ca.dot(offset, along) / (ca.sumsqr(along) + 1e-18), 0), 1)
        return [below, (offset - share * along) / self.radius]


def distances(positions: Array, legs: Array) -> Array:
    """(m, samples): how far (m, samples, 3) positions are from (m, 2, 3) legs [m]."""
    offsets, along = positions - legs[:, :1], legs[:, 1:] - legs[:, :1]
    shares = (offsets * along).sum(axis=-1) / ((along * along).sum(axis=-1) + 1e-18)
    return np.linalg.norm(offsets - shares.clip(0, 1)[..., None] * along, axis=-1)


def cruising(rows: Array, corridor: Corridor, speed: float, acceleration: float) -> Piecewise:
    """The quickest smooth path through (n, 4) poses within the corridor and the limits."""

    def vectors(flat: ca.SX, point: ca.SX, leg: ca.SX) -> list[ca.SX]:
        weighted = ca.diag(1 / ca.DM([*[acceleration] * 3, YAW_ACCELERATION])) @ flat
        return [
            *corridor.bounds(point, leg),
            *(flat[:YAW, 1] / speed, flat[YAW, 1] / YAW_RATE),
            *(weighted[:YAW, 2], weighted[YAW, 2]),
            *(weighted[:, 4] / _SNAP, weighted[:, 5] / _CRACKLE),
        ]

    spline, counts = along_legs(rows, corridor, speed, acceleration, _PIECE)
    iterations = min(_ITERATIONS, _WORK // counts.sum())
    if iterations >= _FEWEST_ITERATIONS:
        course, bounds = Course(rows, counts), Bounds(vectors)
        spline = quickened(spline, course, bounds, last_barrier=0.005, iterations=iterations)
    return spline.piecewise()


def along_legs(
    rows: Array, corridor: Corridor, speed: float, acceleration: float, piece: float
) -> tuple[Spline, np.ndarray]:
    """A spline well within the corridor, roughly timed, and its count of pieces on each leg.

    It follows a point that runs along the legs. Pieces last `piece` [s] beside a waypoint, and are
    halved wherever the spline strays.
    """
    run = _Run(rows, corridor, speed, acceleration, piece)
    marks = _graded(run.durations, piece)
    for _ in range(30):
        leg = marks[:-1].astype(int)
        course = Course(rows, np.bincount(leg))
        poses = run.poses(leg, marks[:-1] - leg)
        inner = np.arange(RESTING - MIDDLE, len(leg) + 1 - RESTING + MIDDLE)
        controls = np.vstack([*[rows[0]] * RESTING, poses[inner], *[rows[-1]] * RESTING])
        spline = Spline(np.diff(marks) * run.durations[leg], controls).through(inner, poses[inner])
        hull = spline.sampled(sampler())[:, :, HULL, :YAW]
        strays = corridor.used(hull, course.legs) > _FIRST_AIM
        if not strays.any():
            return spline, course.counts
        # A long piece swings for the sake of a far shorter one beside it, which must stay whole.
        beside = np.pad(spline.durations, 1, mode="edge")
        longest = spline.durations > np.maximum(beside[2:], beside[:-2]) / 3
        near = np.convolve(strays, [1, 1, 1], mode="same") > 0
        marks = subdivided(marks, 1 + (near & longest))
    raise InputError("no path through these waypoints keeps to the corridor; widen `corridor`")


def _graded(durations: Array, piece: float) -> Array:
    """Where pieces start and end, in legs from the start. They grow towards a leg's middle."""
    reach = np.log1p(_GROWTH * durations / (2 * piece))
    counts = np.ceil(2 * reach / _GROWTH).astype(int)
    counts[0] += MIDDLE
    counts[-1] += MIDDLE
    even = subdivided(np.arange(len(counts) + 1.0), counts)[:-1]
    leg = even.astype(int)
    share = even - leg
    from_end = np.expm1(2 * np.minimum(share, 1 - share) * reach[leg]) / np.expm1(reach[leg]) / 2
    return np.append(leg + np.where(share < 0.5, from_end, 1 - from_end), len(counts))


class _Run:
    """A point that speeds up, cruises and brakes on each leg, as slow at corners as they need."""

    def __init__(
        self, rows: Array, corridor: Corridor, speed: float, acceleration: float, piece: float
    ) -> None:
        self._rows, self._acceleration = rows, acceleration / 2
        steps = np.diff(rows, axis=0)
        # A radian of yaw counts as the distance that is as hard to accelerate through.
        legs = steps * [1, 1, 1, acceleration / YAW_ACCELERATION]
        self._lengths = lengths = np.linalg.norm(legs, axis=1)
        least = np.maximum(
            np.linalg.norm(steps[:, :YAW], axis=1) / speed, np.abs(steps[:, YAW]) / YAW_RATE
        )
        tops = 0.8 * lengths / least
        turns = np.linalg.norm(np.diff(legs / lengths[:, None], axis=0), axis=1) + 1e-9
        room = np.minimum(corridor.radius, rows[1:-1, 2] - corridor.lowest + corridor.dip)
        corners = np.minimum.reduce(
            [
                np.minimum(tops[1:], tops[:-1]),
                np.minimum(self._acceleration * piece, 4 * room / piece) / turns,
                np.sqrt(self._acceleration * np.minimum(lengths[1:], lengths[:-1]) / turns / 2),
            ]
        )
        squared = np.concatenate([[0], corners**2, [0]])
        reach = 2 * self._acceleration * np.append(0, np.cumsum(lengths))
        squared = reach + np.minimum.accumulate(squared - reach)
        squared = np.minimum.accumulate((squared + reach)[::-1])[::-1] - reach
        ends = np.sqrt(np.maximum([squared[:-1], squared[1:]], 0))
        peaks = np.sqrt(self._acceleration * lengths + (ends**2).mean(axis=0))
        self._tops = np.minimum(tops, peaks)
        self._ramps = (self._tops - ends) / self._acceleration
        lost = self._acceleration / 2 * (self._ramps**2).sum(axis=0)
        self.durations = (lengths + lost) / self._tops

    def poses(self, leg: np.ndarray, share: Array) -> Array:
        """Where it is after a share of a leg's time."""
        t, (rise, fall) = share * self.durations[leg], self._ramps[:, leg]
        braking = np.maximum(t + fall - self.durations[leg], 0)
        lost = self._acceleration / 2 * (rise**2 - np.maximum(rise - t, 0) ** 2 + braking**2)
        done = (self._tops[leg] * t - lost) / self._lengths[leg]
        return self._rows[leg] + done[:, None] * (self._rows[leg + 1] - self._rows[leg])
