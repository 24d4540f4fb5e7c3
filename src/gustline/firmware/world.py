"""The plant under a firmware's throttles, from the ground up."""

from collections import deque
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from gustline.files.documents import require
from gustline.sim.flight import Crash
from gustline.sim.plant import SPINS
from gustline.sim.scenario import Scenario
from gustline.sim.simulation import Simulation
from gustline.vehicle import Array, Command, State, Status, Vehicle
from gustline.vehicle.dynamics import RIGID_STATES, unpack

_REMEMBERED = 2_000_000  # µs
_SETTLED = 500_000  # µs, after which a parked vehicle no longer moves
_OWN_AVIONICS = ("imu", "estimator", "autopilot", "replay", "delay", "jitter", "dropouts")


class Moment(NamedTuple):
    state: Array  # the rigid body's
    conditions: Array
    throttles: Array  # that led to it


class World:
    """The vehicle starts on the ground at the origin, facing along x.

    A scenario's clock starts at `begin`. Until then there is its weather, but none of its faults.
    """

    def __init__(self, vehicle: Vehicle, scenario: Scenario, period: int) -> None:
        require_supported(scenario)
        self._vehicle, self._period = vehicle, period
        self._scenario = replace(scenario, ground=True, extra_sensors=True, link=None)
        payload, battery = scenario.payload, scenario.battery
        prelude = replace(
            self._scenario,
            payload=replace(payload, drop=None) if payload and not payload.pick_up else None,
            battery=battery and replace(battery, drain=0.0),
            rotor_fault=None,
            signals=None,
        )
        self._simulation = Simulation(vehicle, prelude, State.at_rest((0, 0, 0)), dt=period / 1e6)
        idle = np.zeros(vehicle.rotor_count)
        self._command = Command(idle, None, idle, 0.0, 0.0, np.zeros(3), Status.OK)
        self._moments: deque[Moment] = deque(maxlen=_REMEMBERED // period)
        self._parked = True
        self.now = 0
        """[µs]"""
        self.began = 0
        """When the scenario's clock started [µs]."""
        self._remember()

    @property
    def truth(self) -> State:
        return unpack(self._moments[-1].state)

    @property
    def crash(self) -> Crash | None:
        return self._simulation.crash

    def begin(self, seed: int | None = None) -> None:
        """Start the scenario from where the vehicle is, or start it again with another seed."""
        if seed is not None:
            self._scenario = replace(self._scenario, seed=seed)
        state, top = self.truth, self._vehicle.motor.max_speed
        state.rotor_speeds = top and top * self._simulation.truth[SPINS]
        self._simulation = Simulation(self._vehicle, self._scenario, state, dt=self._period / 1e6)
        self.began = self.now

    def sense(self) -> State:
        """What the firmware makes its own sensors' readings from."""
        return self._simulation.sense()

    def advance(self, throttles: Array) -> None:
        self.now += self._period
        self._parked = self._parked and not np.count_nonzero(throttles)
        if self._parked and self.now > _SETTLED:  # Firmware takes most of a minute to start.
            return
        self._command.throttles = throttles
        self._command.thrust_fractions = self._vehicle.motor.thrust_fraction(throttles)
        self._simulation.advance(self._command)
        self._remember()

    def at(self, microseconds: int) -> Moment:
        """The nearest moment among the last two seconds'."""
        back = round((self.now - microseconds) / self._period)
        return self._moments[-1 - min(max(back, 0), len(self._moments) - 1)]

    def mean_throttles(self, start: int, end: int) -> Array:
        """Between two times [µs]."""
        times = range(max(end, start + 1), start, -self._period)
        return np.mean([self.at(time).throttles for time in times], axis=0)

    def _remember(self) -> None:
        simulation = self._simulation
        state = simulation.truth[:RIGID_STATES].copy()
        self._moments.append(Moment(state, simulation.conditions, self._command.throttles))


def require_supported(scenario: Scenario) -> None:
    for key in _OWN_AVIONICS:
        require(
            not getattr(scenario, key),
            f"firmware brings its own avionics, so the scenario's `{key}` does not apply. Choose "
            "calm, windy or gusty; `link` sets the delays.",
        )
    for key in ("deck", "slung_load", "obstacles"):
        require(not getattr(scenario, key), f"firmware cannot fly the scenario's `{key}`.")
    signals = scenario.signals
    flaws = [getattr(signals, name) for name in signals.__struct_fields__] if signals else []
    require(
        not any(getattr(flaw, "absent", False) for flaw in flaws),
        "firmware needs every one of the scenario's `signals`; remove `absent`.",
    )
