"""What a path asks of a vehicle's rotors, and whether they can give it."""

import itertools
import math
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, TypeVar

import casadi as ca
import numpy as np

from gustline.trajectory.effort import NEAR, Effort, effort, runs
from gustline.trajectory.flatness import feedforward
from gustline.trajectory.piecewise import TERMS, Piecewise
from gustline.vehicle import GRAVITY, Array, Vehicle
from gustline.vehicle.dynamics import Body

P = TypeVar("P", bound=Piecewise)

LEAST_LIFT = 0.15 * GRAVITY  # m/s², of specific force: upward, but for an `Inversion`

_USABLE_THRUST = 0.95
_MOST_RATE = 20.0  # rad/s; the controller's horizon resolves no quicker flip
_NEARLY_FALLING = 0.7 * GRAVITY
_LEAD_IN, _LEAD_OUT, _PULL_OUT = 0.3, 0.2, 1.0  # s: before, and the least and the most after
_HARMLESS_LAG = 0.03  # thrust fraction
_MOST_KINK = 0.6  # m/s; a larger jump outruns the reference governor, whatever the rotors can do
_PULLED_OUT = 0.5  # m/s of descent
_CATCHING_UP, _BLURRED = 0.25, 0.15  # s
_INTERVAL = 0.01  # s
_MAX_PROBES = 200_000


@dataclass(frozen=True)
class Overload:
    """A stretch of a path that the vehicle cannot follow closely."""

    start: float  # s
    end: float  # s
    kind: Literal["above", "below", "falling", "reserve", "lag", "kink"]
    worst: float
    """A thrust fraction (for lag, that by which a motor trails) or, when falling, the downward
    acceleration [m/s²]; for a kink, the jump [m/s]."""

    def __str__(self) -> str:
        share = f"needs {self.worst:.0%} of a rotor's full thrust"
        need = {
            "above": f"{share}, more than it can give",
            "below": f"{share}, less than its least",
            "falling": f"accelerates down at {self.worst:.3g} m/s², which it can do neither "
            "upright nor inverted",
            "reserve": f"needs {self.worst:.0%} of all the thrust, leaving too little to steer",
            "lag": "changes the thrust faster than the motors can",
            "kink": f"jumps in velocity by {self.worst:.2g} m/s",
        }
        return f"from {self.start:.2f} s to {self.end:.2f} s it {need[self.kind]}"


@dataclass(frozen=True)
class Inversion:
    """A loop, a flip or a dive that the vehicle can fly, from its lead-in until it has pulled out.

    The fields after the times are the most that it asks.
    """

    start: float  # s
    end: float  # s
    thrust: float  # m/s²
    speed: float  # m/s
    rate: float  # rad/s
    turning: float  # rad/s²
    box_min: tuple[float, ...]  # m
    box_max: tuple[float, ...]  # m


@dataclass(frozen=True)
class Demand:
    """The least and most that any rotor must give, and where the path cannot be followed."""

    least: float
    most: float
    overloads: tuple[Overload, ...]
    inversions: tuple[Inversion, ...]


def demand(path: Piecewise, vehicle: Vehicle) -> Demand:
    """What it takes to follow the path's position within a few centimetres, in still air."""
    need, idle = effort(path, vehicle), vehicle.motor.idle_fraction
    t, fall = need.time, -need.acceleration[:, 2]
    sinking = fall - (GRAVITY - LEAST_LIFT)
    # Where the thrust fades or reverses, the attitude that would follow from it means nothing.
    wild = (need.thrust < LEAST_LIFT) | (need.rate > _MOST_RATE)
    above, below, lag = need.most > 1, need.least < idle, need.hurried > _HARMLESS_LAG
    reserve = _lasting(t, need.thrust - usable_thrust(vehicle))
    inversions = _inversions(path, need, sinking > 0, wild | above | below | lag | reserve)
    for inversion in inversions:
        sinking[(t >= inversion.start) & (t <= inversion.end)] = 0
    falling, meant = _lasting(t, sinking), np.ones(len(t), bool)
    for i, j in runs(sinking > 0):
        if wild[i : j + 1].any():
            meant[t.searchsorted(t[i] - _BLURRED) : t.searchsorted(t[j] + _BLURRED)] = False

    def found(kind: Any, mask: np.ndarray, values: Array, worst: Any = np.max) -> list[Overload]:
        return [Overload(t[i], t[j], kind, worst(values[i : j + 1])) for i, j in runs(mask)]

    overloads = found("falling", falling, fall) + _kinks(path)
    overloads += found("above", above & meant, need.most)
    overloads += found("below", below & meant, need.least, np.min)
    share = need.thrust * vehicle.hover_fractions.max() / GRAVITY
    for lesser in (found("reserve", reserve, share), found("lag", lag & meant, need.hurried)):
        told = np.zeros(len(t), bool)
        for one in overloads:
            told[t.searchsorted(one.start - _BLURRED) : t.searchsorted(one.end + _BLURRED)] = True
        overloads += [
            o for o in lesser if not told[slice(*t.searchsorted([o.start, o.end + 1e-9]))].any()
        ]
    least = np.where(meant, need.least, idle).min()
    most = np.where(meant, need.most, share).max()
    return Demand(least, most, tuple(sorted(overloads, key=lambda one: one.start)), inversions)


def inversions(path: Piecewise, vehicle: Vehicle) -> tuple[Inversion, ...]:
    """Those of `demand`, but quickly where the path never nears free fall."""
    powers = np.arange(2, TERMS)
    terms = path.coefficients[:, 2, 2:] * np.diff(path.breaks)[:, None] ** (powers - 2)
    climbs = terms @ (powers * (powers - 1) * np.linspace(0, 1, 9)[:, None] ** (powers - 2)).T
    return demand(path, vehicle).inversions if climbs.min() < -_NEARLY_FALLING else ()


def usable_thrust(vehicle: Vehicle) -> float:
    """What a path may take, leaving the rest for feedback [m/s²]."""
    return float(usable_part(GRAVITY / vehicle.hover_fractions.max()))


def usable_part(most: Any) -> Any:
    """The same, of the `most` thrust that there is [m/s²], which may be a symbol."""
    return ca.fmax(_USABLE_THRUST * most, (most + GRAVITY) / 2)


def _kinks(path: Piecewise) -> list[Overload]:
    powers, lengths = np.arange(1, TERMS), np.diff(path.breaks)[:-1, None, None]
    arriving = (path.coefficients[:-1, :3, 1:] * powers * lengths ** (powers - 1)).sum(axis=2)
    jumps = np.linalg.norm(path.coefficients[1:, :3, 1] - arriving, axis=1)
    times = path.breaks[1:-1]
    return [
        Overload(times[k], times[k], "kink", jumps[k]) for k in np.flatnonzero(jumps > _MOST_KINK)
    ]


def _lasting(t: Array, lacking: Array) -> np.ndarray:
    """Where an acceleration is lacking for long enough to leave the vehicle behind."""
    mask = lacking > 0
    for i, j in runs(mask):
        lost_speed = lacking[i : j + 1].sum() * (t[-1] / max(len(t) - 1, 1))
        mask[i : j + 1] = lost_speed * ((t[j] - t[i]) / 2 + _CATCHING_UP) > NEAR
    return mask


def _inversions(
    path: Piecewise, need: Effort, steep: np.ndarray, beyond: np.ndarray
) -> tuple[Inversion, ...]:
    t, spans = need.time, list[list[float]]()
    for i, j in runs(steep):
        if spans and t[i] - spans[-1][1] < _LEAD_IN + _LEAD_OUT:
            spans[-1][1] = t[j]
        else:
            spans.append([t[i], t[j]])
    found = []
    for (first, last), (following, _) in itertools.pairwise([*spans, [math.inf] * 2]):
        start, earliest = first - _LEAD_IN, last + _LEAD_OUT
        if start <= 0 or earliest > path.duration:
            continue
        ends = np.linspace(earliest, min(last + _PULL_OUT, following - _LEAD_IN, path.duration), 50)
        end = ends[np.append(path.evaluate(ends[:-1], 1)[:, 2] > -_PULLED_OUT, True).argmax()]
        part = slice(*t.searchsorted([start, end]))
        if part.stop > part.start and not beyond[part].any():
            position, velocity = (path.evaluate(t[part], order)[:, :3] for order in (0, 1))
            speed = np.linalg.norm(velocity, axis=1)
            peaks = need.thrust[part], speed, need.rate[part], need.turning[part]
            thrust, top_speed, rate, turning = (float(values.max()) for values in peaks)
            low, high = tuple(position.min(axis=0).tolist()), tuple(position.max(axis=0).tolist())
            found.append(Inversion(start, end, thrust, top_speed, rate, turning, low, high))
    return tuple(found)


def thrust_fractions(path: Piecewise, vehicle: Vehicle, t: Array) -> Array:
    """(times, rotors): the thrust fractions that fly the path and its yaw exactly, without drag."""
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


def exact_range(path: Piecewise, vehicle: Vehicle) -> tuple[float, float]:
    """The least and the most of the `thrust_fractions`."""
    fractions = thrust_fractions(path, vehicle, _probes(path))
    return fractions.min(), fractions.max()


def _probes(path: Piecewise) -> Array:
    return np.linspace(0, path.duration, min(50 + int(path.duration / _INTERVAL), _MAX_PROBES))


@cache
def _rotor_map(rotor_count: int) -> ca.Function:
    body, flat = Body.symbols(rotor_count), ca.SX.sym("flat", 4, 5)
    fractions = feedforward(body, flat).thrust_fractions
    return ca.Function("thrust_fractions", [ca.vec(flat), body.vector], [fractions])
