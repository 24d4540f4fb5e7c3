"""What a path asks of a vehicle's rotors, without drag."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Literal, TypeVar

import casadi as ca
import numpy as np

from gustline.trajectory.flatness import feedforward
from gustline.trajectory.piecewise import Piecewise
from gustline.vehicle import GRAVITY, Array, Vehicle
from gustline.vehicle.dynamics import Body

P = TypeVar("P", bound=Piecewise)

_INTERVAL = 0.01  # s
_MAX_PROBES = 200_000


@dataclass(frozen=True)
class Overload:
    """A stretch of a path that the vehicle cannot fly upright."""

    start: float  # s
    end: float  # s
    kind: Literal["above", "below", "falling"]
    worst: float  # a thrust fraction or, when falling, the downward acceleration [m/s²]

    def __str__(self) -> str:
        if self.kind == "falling":
            need = f"accelerates down at {self.worst:.3g} m/s², faster than it can fall"
        else:
            limit = "more than it can give" if self.kind == "above" else "less than its least"
            need = f"needs {self.worst:.0%} of a rotor's full thrust, {limit}"
        return f"from {self.start:.2f} s to {self.end:.2f} s it {need}"


@dataclass(frozen=True)
class Demand:
    """The least and most that any rotor must give, and where that is out of its range."""

    least: float
    most: float
    overloads: tuple[Overload, ...]


def demand(path: Piecewise, vehicle: Vehicle) -> Demand:
    t = _probes(path)
    fractions = thrust_fractions(path, vehicle, t)
    least, most, fall = fractions.min(axis=1), fractions.max(axis=1), -path.evaluate(t, 2)[:, 2]
    overloads = [
        *(Overload(t[i], t[j], "above", most[i : j + 1].max()) for i, j in _runs(most > 1)),
        *(
            Overload(t[i], t[j], "below", least[i : j + 1].min())
            for i, j in _runs(least < vehicle.motor.idle_fraction)
        ),
        *(Overload(t[i], t[j], "falling", fall[i : j + 1].max()) for i, j in _runs(fall > GRAVITY)),
    ]
    return Demand(least.min(), most.max(), tuple(sorted(overloads, key=lambda one: one.start)))


def thrust_fractions(path: Piecewise, vehicle: Vehicle, t: Array) -> Array:
    """(times, rotors): the thrust fractions that fly the path."""
    flat = np.concatenate([path.evaluate(t, order) for order in range(5)], axis=1)
    return _rotor_map(vehicle.rotor_count).map(len(t))(flat.T, Body.values(vehicle)).full().T


def level_acceleration(vehicle: Vehicle) -> float:
    """The most that the vehicle can accelerate sideways while holding its height [m/s²]."""
    return GRAVITY * math.sqrt(vehicle.hover_fractions.max() ** -2 - 1)


def eased(path: P, vehicle: Vehicle, share: float) -> P:
    """The path, slowed until commands use at most `share` of their room either side of hover.

    Commands lead the rotors' speeds by the motors' lag, so slow motors get a slower path.
    """
    hover, motor = vehicle.hover_fractions, vehicle.motor
    while True:
        t = _probes(path)
        speeds = np.sqrt(np.maximum(thrust_fractions(path, vehicle, t), 0))
        commands = speeds + motor.time_constant * np.gradient(speeds, t, axis=0)
        change = commands * np.abs(commands) - hover
        used = np.maximum(change / (1 - hover), change / (motor.idle_fraction - hover)).max()
        if used <= share:
            return path
        # The quickest terms fall with the fifth power of time, so this does not overshoot.
        path = path.slowed(np.clip((used / share) ** 0.2, 1.03, 1.5))


def _probes(path: Piecewise) -> Array:
    return np.linspace(0, path.duration, min(50 + int(path.duration / _INTERVAL), _MAX_PROBES))


def _runs(mask: np.ndarray) -> list[tuple[int, int]]:
    """The first and last index of each run of True."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return list(zip(edges[::2], edges[1::2] - 1, strict=True))


@cache
def _rotor_map(rotor_count: int) -> ca.Function:
    body, flat = Body.symbols(rotor_count), ca.SX.sym("flat", 4, 5)
    fractions = feedforward(body, flat).thrust_fractions
    return ca.Function("thrust_fractions", [ca.vec(flat), body.vector], [fractions])
