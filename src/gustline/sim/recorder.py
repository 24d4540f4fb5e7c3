"""Builds a `Flight` step by step, cheaply enough to run inside a control loop."""

import math
from collections import deque
from collections.abc import Sequence
from copy import copy
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import msgspec
import numpy as np

from gustline.files.documents import plain
from gustline.sim.flight import ARRAYS, MAX_STEPS, REQUIRED, Crash, DragSnapshot, Flight, Setup
from gustline.sim.scores import Scores
from gustline.vehicle import Array, Command, State, Status

_BLOCK = 1024  # rows
_BELIEF_PERIOD = 0.1  # s
_MOST_SNAPSHOTS = 40
_CURVE_POINTS = 61
_BELIEVED = (
    *("wind", "wind_std", "mass", "mass_std"),
    *("rotor_health", "rotor_health_std", "force", "torque"),
)

Said = tuple[Status, str | None]  # a step's status and diagnosis


class Recorder:
    """Records a controller's steps, with its belief and its diagnosis if it has them.

    It keeps the last `history` steps. The scores always cover the whole flight.
    """

    def __init__(self, setup: Setup, controller: object, *, history: int = MAX_STEPS) -> None:
        self._setup, self._controller, self._history = setup, controller, history
        self._commands_rotors = setup.actuation == "rotors"
        self._places: dict[str, int | slice] = {}
        self._width = 0
        for name, columns in ARRAYS.items():
            start = self._width
            self._width += len(columns.names(setup.vehicle.rotor_count))
            self._places[name] = start if columns.suffixes == "" else slice(start, self._width)
        self._blocks: deque[tuple[Array, list[Said]]] = deque(maxlen=history // _BLOCK + 1)
        self._score = Scores(setup.dt)
        self._belief_due = -math.inf if hasattr(controller, "belief") else math.inf
        self._belief_row = np.full(self._width - self._span("wind").start, np.nan)
        self._snapshots: list[tuple[float, Any]] = []
        self._snapshot_period = _BELIEF_PERIOD
        self._row = -1
        self._open_block()

    def add(
        self, time: float, state: State, command: Command, reference: Any, step_time: float
    ) -> None:
        """Record one step: its state, the command, and the position that it aimed at."""
        if self._row == _BLOCK - 1:
            self._score.add(self._arrays(self._rows))
            self._blocks.append((self._rows, self._said))
            self._open_block()
        self._row = row = (self._row + 1) % _BLOCK
        block = self._block
        block.time[row], block.step_time[row] = time, step_time
        block.reference[row] = reference
        block.position[row] = state.position
        block.quaternion_wxyz[row] = state.quaternion_wxyz
        if state.velocity is not None:
            block.velocity[row] = state.velocity
        if state.body_rates is not None:
            block.gyro[row] = state.body_rates
        if state.specific_force is not None:
            block.accel[row] = state.specific_force
        if state.rotor_speeds is not None:
            block.rotor_speeds[row] = state.rotor_speeds
        if state.voltage is not None:
            block.voltage[row] = state.voltage
        block.thrust_fractions[row] = command.thrust_fractions
        if self._commands_rotors:
            block.throttles[row] = command.throttles
        self._said.append((command.status, getattr(self._controller, "diagnosis", None)))
        if time >= self._belief_due:
            self._sample_belief(time)
        self._beliefs[row] = self._belief_row

    def add_truth(self, rigid_state: Array, conditions: Array, load_position: Array | None) -> None:
        """Add what only a simulator knows to the last step."""
        self._true_states[self._row] = rigid_state
        self._true_conditions[self._row] = conditions
        if load_position is not None:
            self._block.true_load_position[self._row] = load_position

    def add_throttles(self, throttles: Array) -> None:
        """Add to the last step what an inner rate loop sent to the rotors after it."""
        self._block.throttles[self._row] = throttles

    def add_fractions(self, thrust_fractions: Array) -> None:
        """Likewise, for a command that left the single rotors to that loop."""
        self._block.thrust_fractions[self._row] = thrust_fractions

    def set_actuation(self, actuation: str) -> None:
        """For a controller whose first command tells it."""
        self._setup = msgspec.structs.replace(self._setup, actuation=actuation)
        self._commands_rotors = actuation == "rotors"

    @property
    def rotor_count(self) -> int:
        return self._setup.vehicle.rotor_count

    @property
    def setup(self) -> Setup:
        """With the controller's present settings and its learner."""
        setup = self._setup
        if (settings := getattr(self._controller, "settings", None)) is not None:
            setup = msgspec.structs.replace(setup, settings=plain(settings))
        if (belief := getattr(self._controller, "belief", None)) is not None:
            setup = msgspec.structs.replace(setup, learner=belief.learner)
        return setup

    def newest(self) -> tuple[Array, Said]:
        """The last step, with its numbers in the order of `ARRAYS`."""
        return self._rows[self._row].copy(), self._said[-1]

    def flight(self, crash: Crash | None = None) -> Flight:
        """The flight so far, which needs at least one step."""
        newest = self._rows[: self._row + 1]
        score = copy(self._score)
        score.add(self._arrays(newest))
        blocks = [*self._blocks, (newest, self._said)]
        arrays = self._arrays(np.concatenate([rows for rows, _ in blocks])[-self._history :])
        said = [pair for _, pairs in blocks for pair in pairs][-self._history :]
        texts = [text or "" for _, text in said]
        snapshots = self._snapshots
        if (belief := getattr(self._controller, "belief", None)) is not None:
            end = float(arrays.time[-1])
            snapshots = [*(entry for entry in snapshots if entry[0] < end), (end, belief)]
        return Flight(
            setup=self.setup,
            **score.values(),
            crash=crash,
            drag=_DragHistory(list(snapshots)),
            status=np.array([status.value for status, _ in said], dtype=object),
            diagnosis=np.array(texts, dtype=object) if any(texts) else None,
            **{
                name: array
                for name, array in vars(arrays).items()
                if name in REQUIRED or not np.isnan(array).all()
            },
        )

    def _open_block(self) -> None:
        self._rows = np.full((_BLOCK, self._width), np.nan)
        self._said: list[Said] = []
        self._block: SimpleNamespace = self._arrays(self._rows)
        self._true_states = self._rows[:, self._span("true_position", "true_body_rates")]
        self._true_conditions = self._rows[:, self._span("true_wind", "true_rotor_health")]
        self._beliefs: Array = self._rows[:, self._span("wind", "torque")]

    def _span(self, first: str, last: str | None = None) -> slice:
        places: Any = self._places
        return slice(places[first].start, places[last or first].stop)

    def _arrays(self, rows: Array) -> SimpleNamespace:
        return SimpleNamespace(**{name: rows[:, place] for name, place in self._places.items()})

    def _sample_belief(self, time: float) -> None:
        self._belief_due = time + _BELIEF_PERIOD - 1e-6
        if (belief := getattr(self._controller, "belief", None)) is None:
            return
        for name in _BELIEVED:
            if (value := getattr(belief, name)) is not None:
                getattr(self._block, name)[self._row] = value
        self._belief_row = self._beliefs[self._row]
        if not self._snapshots or time >= self._snapshots[-1][0] + self._snapshot_period - 1e-6:
            self._snapshots.append((time, belief))
        if len(self._snapshots) == _MOST_SNAPSHOTS:
            del self._snapshots[1::2]
            self._snapshot_period *= 2


class _DragHistory(Sequence[DragSnapshot]):
    """Draws the curves only when they are read, since that can take longer than the flight."""

    def __init__(self, beliefs: list[tuple[float, Any]]) -> None:
        self._beliefs = beliefs

    @cached_property
    def _snapshots(self) -> tuple[DragSnapshot, ...]:
        return tuple(filter(None, (_drag_snapshot(*entry) for entry in self._beliefs)))

    def __len__(self) -> int:
        return len(self._snapshots)

    def __getitem__(self, index: Any) -> Any:
        return self._snapshots[index]


def _drag_snapshot(time: float, belief: Any) -> DragSnapshot | None:
    if belief.drag(0, np.zeros(1)) is None:
        return None
    airspeeds = np.linspace(-belief.drag_range, belief.drag_range, _CURVE_POINTS)
    curves = np.array([belief.drag(axis, airspeeds) for axis in range(3)])
    mean, std = curves.swapaxes(0, 1).tolist()
    values = {"time": float(time), "airspeeds": airspeeds.tolist(), "mean": mean, "std": std}
    return msgspec.convert(values, DragSnapshot) if np.isfinite(curves).all() else None
