"""From what a `Controller` is asked for to a `Request`, and the trajectories that it keeps."""

import math
import os
from dataclasses import astuple
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gustline import jit
from gustline.control import given, timing
from gustline.control.arguments import numbers
from gustline.control.reference.mailbox import (
    FASTEST_DECK,
    HIGHEST_TAKE_OFF,
    Kind,
    Mailbox,
    Request,
)
from gustline.control.reference.setpoints import LARGEST, Setpoint
from gustline.control.reference.shelf import INVERSION, PATH_SHAPES, SLOTS, Shelf
from gustline.files.documents import require
from gustline.trajectory import Trajectory
from gustline.trajectory.feasibility import inversions
from gustline.vehicle import Array, Vehicle


class Wish(NamedTuple):
    """A request whose numbers have been checked."""

    kind: Kind
    fields: dict[str, Any]
    time: float | None = None
    trajectory: Trajectory | None = None

    @property
    def start(self) -> ArrayLike:
        """A position [m] near which the flight will be."""
        if self.trajectory:
            return self.trajectory.evaluate(0.0)[:3]
        return self.fields.get("position", (0.0, 0.0, 1.0))


def to_follow(goal: Trajectory | Setpoint | ArrayLike, start: float | None = None) -> Wish:
    if isinstance(goal, str | os.PathLike):
        raise TypeError(f"give a Trajectory, such as Trajectory.load({goal!r}), or a position")
    if isinstance(goal, Trajectory):
        if start is not None:
            start = numbers([start], 1, "start").item()
            message = f"`start` is {start}; give a time on the clock of `step`."
            require(math.isfinite(start), message)
        return Wish(Kind.TRAJECTORY, {}, start, goal)
    if not isinstance(goal, Setpoint):
        goal = Setpoint(position=numbers(goal, 3, "a set-point"))
    if start is not None:
        raise TypeError("only a Trajectory has a `start`; give a Setpoint its `time`")
    values = {name: value for name in LARGEST if (value := getattr(goal, name)) is not None}
    flags = {f"has_{name}": name in values for name in LARGEST}
    return Wish(Kind.SETPOINT, values | flags, goal.time)


def to_stop() -> Wish:
    return Wish(Kind.STOP, {})


def to_take_off(height: float) -> Wish:
    message = f"the height is {height}; give metres above the vehicle."
    require(0 < height <= HIGHEST_TAKE_OFF, message)
    return Wish(Kind.TAKE_OFF, {"height": float(height)})


def to_land(velocity: ArrayLike) -> Wish:
    x, y = numbers(velocity, 2, "a deck's velocity").tolist()
    message = f"the deck's velocity is {x, y}; give metres a second."
    require(math.hypot(x, y) < FASTEST_DECK, message)
    return Wish(Kind.LAND, {"deck_velocity": (x, y)})


def inversion_table(trajectory: Trajectory, vehicle: Vehicle) -> Array:
    """(n, 12): the loops and flips that the vehicle can fly, as the step takes them."""
    rows = [np.hstack(astuple(each)) for each in inversions(trajectory, vehicle)]
    return np.reshape(rows, (-1, INVERSION))


class Requester:
    """Without `flips`, no inversion is flown."""

    last: Wish

    def __init__(self, routine: jit.Routine, vehicle: Vehicle, flips: bool) -> None:
        self._routine, self._vehicle, self._flips = routine, vehicle, flips
        self._request, self._box = routine.record(Request), routine.record(Mailbox)
        self._shelf = routine.record(Shelf)
        self._vacant = tuple(np.zeros(shape, routine.memory.dtype) for shape in PATH_SHAPES)
        self._post = routine.procedure("post", *self._vacant[:2])
        self._shelve([self._vacant] * SLOTS)

    def post(self, wish: Wish) -> None:
        request, post = self._request, self._post
        request.kind, request.has_time = wish.kind, wish.time is not None
        timing.write_stamp(jit.cells(request.time), wish.time or 0.0)
        given.write(request, wish.fields)
        if trajectory := wish.trajectory:
            table = inversion_table(trajectory, self._vehicle) if self._flips else self._vacant[2]
            arrays = trajectory.breaks, trajectory.coefficients, table
            path = tuple(np.ascontiguousarray(each, self._routine.memory.dtype) for each in arrays)
            request.pieces, request.inversions = len(trajectory.coefficients), len(table)
            post = self._routine.procedure("post", *path[:2])
        post()
        require(not self._box.refused, "the request's numbers are too large for single precision.")
        self.last = wish
        if trajectory:
            needed = zip(self._paths, self._shelf.needed, strict=True)
            paths = [kept if is_needed else self._vacant for kept, is_needed in needed]
            paths[int(self._shelf.newest)] = path
            self._shelve(paths)

    def _shelve(self, paths: list[tuple[Array, ...]]) -> None:
        self._paths = paths
        self.step = self._routine.procedure("step", *(array for path in paths for array in path))
        """The whole control step, with the trajectories that it may need."""
