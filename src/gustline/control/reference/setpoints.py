"""Set-points, and the motion that a stream of them implies."""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gustline.control.arguments import numbers
from gustline.files.documents import require
from gustline.trajectory.piecewise import TERMS
from gustline.vehicle import Array

FARTHEST = 1e7  # m or rad
_LARGEST = {"position": FARTHEST, "velocity": 200.0, "acceleration": 200.0}  # SI
_WINDOWS = (0.6, 0.65, 0.45)  # s, over which the trend of each derivative is fitted
_CUBIC_SPAN, _MOST_SAMPLES = 0.475, 70  # s, from which noise no longer spoils a cubic
_LEAST_SPAN = 0.05  # s
_JUMPS = (0.15, 1.0, 4.0)  # m, m/s and m/s², by which a value may lie off its trend
_YAW_JUMPS = (0.15, 1.0)  # rad and rad/s
_SIGNIFICANT = 1.5  # standard deviations
_FIRST_PATIENCE, _LEAST_PATIENCE, _MOST_PATIENCE = 0.5, 0.25, 2.5  # s
_NOISE, _NOISE_MEMORY = 0.02, 0.3  # m, by which a position may give way to its velocities, and s
_NEGLIGIBLE = 1e-6
_MISSED = 3.0  # usual intervals, after which a stream has ended


@dataclass(frozen=True, kw_only=True, eq=False)
class Setpoint:
    """Where to be, or how to move, in the world frame. Each field may be left out.

    Args:
        time: When it holds, on the clock of `step` [s]; by default at the next step.
        position: [m]. Without one, the velocity is flown from wherever the vehicle is.
        velocity: [m/s]. Without one, it is taken from the trend of a stream of positions.
        acceleration: [m/s²].
        yaw: [rad]. Without one, the heading is kept, or turned at `yaw_rate`.
        yaw_rate: [rad/s].
    """

    time: float | None = None
    position: ArrayLike | None = None
    velocity: ArrayLike | None = None
    acceleration: ArrayLike | None = None
    yaw: float | None = None
    yaw_rate: float | None = None

    def __post_init__(self) -> None:
        for name, largest in _LARGEST.items():
            if (given := getattr(self, name)) is not None:
                vector = numbers(given, 3, f"a set-point's {name}")
                if not np.abs(vector).max() < largest:
                    require(False, f"the set-point's {name} {vector} must be finite, in SI units.")
                object.__setattr__(self, name, vector)
        for name, largest in (("time", math.inf), ("yaw", FARTHEST), ("yaw_rate", 100.0)):
            if (given := getattr(self, name)) is not None:
                value = numbers([given], 1, f"a set-point's {name}").item()
                require(abs(value) < largest, f"the set-point's {name} is {value}; check its unit.")
                object.__setattr__(self, name, value)

    @property
    def values(self) -> tuple[tuple[float, ...] | None, ...]:
        """All but the time, for comparing."""
        fields = self.position, self.velocity, self.acceleration, self.yaw, self.yaw_rate
        return tuple(None if each is None else tuple(np.ravel(each).tolist()) for each in fields)


class _Trend:
    """The derivatives that are not given, from a polynomial through the highest one that is."""

    def __init__(self, jumps: tuple[float, ...]) -> None:
        self._jumps, self._order = jumps, 0
        self._samples: deque[tuple[float, Array]] = deque(maxlen=_MOST_SAMPLES)

    def clear(self) -> None:
        self._samples.clear()

    def fit(self, order: int, time: float, value: Array) -> Array:
        """(4, n): the value without its noise, and its next three Taylor coefficients."""
        samples, plain = self._samples, np.outer((1, 0, 0, 0), value)
        while samples and (order != self._order or time - samples[0][0] > _WINDOWS[order]):
            samples.popleft()
        self._order = order
        samples.append((time, value))
        if len(samples) < 3 or time - samples[0][0] < _LEAST_SPAN:
            return plain
        ages, values = np.array([t for t, _ in samples]) - time, np.array([v for _, v in samples])
        basis = np.vander(ages, min(3 + (-ages[0] > _CUBIC_SPAN), len(ages) - 1), increasing=True)
        shapes, triangle = np.linalg.qr(basis)
        amounts = shapes.T @ values
        misfit = values - shapes @ amounts
        if np.abs(misfit).max() > self._jumps[order] * min(1, len(ages) / 8):
            self._samples = deque([(time, value)], maxlen=_MOST_SAMPLES)
            return plain
        # What each further power adds is shrunk towards 0, if it could be noise.
        noise = np.sum(misfit**2) / (len(ages) - len(amounts))
        shares = 1 - _SIGNIFICANT**2 * noise / (np.sum(amounts[1:] ** 2, axis=1) + 1e-30)
        amounts[1:] *= shares.clip(0)[:, None]
        plain[: len(amounts)] = np.linalg.lstsq(triangle, amounts, rcond=1e-9)[0]
        return plain


class Stream:
    """The set-points so far, as one polynomial about the newest one's time."""

    def __init__(self) -> None:
        self._trends = _Trend(_JUMPS), _Trend(_YAW_JUMPS)
        self.coefficients = np.zeros((1, 4, TERMS))
        self.last: Setpoint | None = None
        self.time = self._arrived = -math.inf
        self._interval = math.inf

    @property
    def moves(self) -> bool:
        return bool(self.coefficients[..., 1:].any())

    @property
    def bends(self) -> bool:
        return bool(np.abs(self.coefficients[..., 2:]).max() > _NEGLIGIBLE)

    @property
    def ends(self) -> float:
        """When it counts as ended, unless more arrives."""
        if not self.moves:
            return math.inf
        patience = _FIRST_PATIENCE if self._interval == math.inf else _MISSED * self._interval
        return self._arrived + min(max(patience, _LEAST_PATIENCE), _MOST_PATIENCE)

    def forget(self) -> None:
        self.last, self.time = None, -math.inf
        for trend in self._trends:
            trend.clear()

    def add(self, setpoint: Setpoint, time: float, now: float) -> bool:
        """Whether it is news. One that is older than the last, or repeats it, is not."""
        repeats = self.last is not None and setpoint.values == self.last.values
        overtaken = setpoint.time is not None and time < self.time
        if overtaken or (repeats and setpoint.position is not None):
            return False
        if (waited := now - self._arrived) > 0:
            usual = min(self._interval, _FIRST_PATIENCE / _MISSED) * 0.9
            self._interval = max(waited, usual) if waited < _MOST_PATIENCE else math.inf
        self._arrived = now
        if repeats:
            return False
        terms, yaw = self.coefficients[0].T, setpoint.yaw
        before, elapsed = terms[:3, :3].copy(), time - self.time
        moving = _has_motion(self.last) and _has_motion(setpoint) and 0 <= elapsed < _WINDOWS[0]
        self.last, self.time = setpoint, time
        if yaw is not None:
            yaw = terms[0, 3] + math.remainder(yaw - terms[0, 3], math.tau)
        linear = setpoint.position, setpoint.velocity, setpoint.acceleration
        terms[:] = 0
        _fill(terms[:, :3], linear, self._trends[0], time)
        _fill(terms[:, 3:], (yaw, setpoint.yaw_rate), self._trends[1], time)
        if moving:
            terms[0, :3] += _steadied(before, terms[:3, :3], elapsed)
        return True


def _has_motion(setpoint: Setpoint | None) -> bool:
    if setpoint is None or setpoint.position is None or setpoint.velocity is None:
        return False
    return bool(np.any(setpoint.velocity))


def _steadied(before: Array, after: Array, elapsed: float) -> Array:
    """What takes a position's noise out: a share of the way to where the velocities lead."""
    travel = (before[1] + after[1]) * elapsed / 2 + (before[2] - after[2]) * elapsed**2 / 6
    change = (before[0] + travel - after[0]) * math.exp(-elapsed / _NOISE_MEMORY)
    return change / max(1, math.hypot(*change) / _NOISE)


def _fill(terms: Array, given: tuple[ArrayLike | None, ...], trend: _Trend, time: float) -> None:
    for order, value in enumerate(given):
        if value is not None:
            terms[order] = np.divide(value, math.factorial(order))
    # Without a position it is a joystick's wish, whose trend would only overshoot.
    if given[0] is None:
        trend.clear()
        return
    top = next((i for i, value in enumerate(given) if value is None), len(given)) - 1
    fitted = trend.fit(top, time, np.array(given[top], dtype=float, ndmin=1))
    for step, term in enumerate(fitted[: 5 - top]):
        order = top + step
        if step == 0 or order >= len(given) or given[order] is None:
            terms[order] = term * math.factorial(step) / math.factorial(order)
