"""What the baselines share: their view of the path and of the lags, and small rotations."""

import math
from collections.abc import Iterator
from typing import Any

import casadi as ca
import numpy as np

from gustline.files import InputError
from gustline.files.documents import require
from gustline.trajectory import Trajectory
from gustline.trajectory.flatness import feedforward
from gustline.vehicle import Array, State, Vehicle
from gustline.vehicle.dynamics import Body
from gustline.vehicle.rotations import conjugate, multiply

_BLOCK = 512  # steps whose references are evaluated at once


class Preview:
    """A path as seen `delay` seconds ahead, when a command arrives, and `lead` seconds later."""

    def __init__(self, trajectory: Trajectory, dt: float, delay: float, lead: float) -> None:
        self._trajectory, self._dt, self._delay, self._lead = trajectory, dt, delay, lead
        self._block: int | None = None

    def at(self, t: float) -> Array:
        """The flat outputs when the command arrives, then acceleration to snap once it acts."""
        step = round(t / self._dt)
        block, row = divmod(step, _BLOCK)
        if block != self._block:
            arrival = (block * _BLOCK + np.arange(_BLOCK)) * self._dt + self._delay
            columns = [self._continued(arrival, order) for order in range(5)]
            columns += [self._continued(arrival + self._lead, order) for order in (2, 3, 4)]
            self._block, self._flats = block, np.stack(columns, axis=-1)
        flat = self._flats[row].copy()
        flat[:, :4] += (t - step * self._dt) * flat[:, 1:5]  # A clock that jitters is off the grid.
        return flat

    def _continued(self, t: Array, order: int) -> Any:
        """A derivative of the path, which looking ahead must not see stop dead at its end."""
        within = np.minimum(t, self._trajectory.duration)
        beyond = (t - within)[:, None]
        return sum(
            self._trajectory.evaluate(within, order + k) * beyond**k / math.factorial(k)
            for k in range(3)
        )


def loop_lag(vehicle: Vehicle, dt: float, delay: float) -> float:
    """From a state's stamp until the rotors have answered it [s]. It bounds every gain."""
    require(0 < dt <= 0.1, f"dt is {dt}; give up to 0.1 seconds.")
    require(0 <= delay <= 0.5, f"the delay is {delay}; give 0 to 0.5 seconds.")
    return dt / 2 + delay + vehicle.motor.delay + vehicle.motor.time_constant


def rigid_state(state: State, baseline: str) -> Array:
    """The 13 states, of one that has all that a baseline reads."""
    for name in ("velocity", "body_rates", "specific_force"):
        if getattr(state, name) is None:
            cure = "Choose a scenario that gives it"
            cure += ", as with `extra_sensors`" * (name == "specific_force")
            raise InputError(f"the `{baseline}` baseline needs the state's `{name}`. {cure}.")
    return np.concatenate([state.position, state.quaternion_wxyz, state.velocity, state.body_rates])


def aims(body: Body, flat: ca.SX, pull: ca.SX, pull_rate: ca.SX) -> Iterator[Any]:
    """The feed-forward at both times of a `Preview`, plus feedback's acceleration and jerk."""
    for derivatives in (flat[:, 2:5], flat[:, 5:]):
        outputs = ca.horzcat(flat[:, :2], derivatives)
        outputs[:3, 2] += pull
        outputs[:3, 3] += pull_rate
        yield feedforward(body, outputs, least_lift=1.0)


def share_within(vector: ca.SX, most: float) -> ca.SX:
    """The factor that shortens it to `most`, or 1."""
    return most / ca.fmax(ca.norm_2(vector), most)


def turned(quaternion: ca.SX, angles: ca.SX) -> ca.SX:
    product = multiply(quaternion, ca.vertcat(1, angles / 2))
    return product / ca.norm_2(product)


def angles_between(start: ca.SX, end: ca.SX) -> ca.SX:
    """The small rotation from one attitude to another, in the first's axes."""
    error = multiply(conjugate(start), end)
    return ca.if_else(error[0] < 0, -2, 2) * error[1:]
