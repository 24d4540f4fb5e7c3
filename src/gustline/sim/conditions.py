"""The wind, the mass and the rotors' health, as functions of time."""

import numpy as np

from gustline.files.documents import require
from gustline.sim.plant import HEALTH, MASS, WIND
from gustline.sim.scenario import Scenario
from gustline.sim.scenario_tables import Turbulence
from gustline.vehicle import Array, Vehicle

_GUST_BAND = (0.2, 2.0)  # rad/s
_FASTEST_EDDY = 60.0  # rad/s
_FOOT = 0.3048  # m


class Conditions:
    """Gusts and turbulence are sums of sinusoids, so they do not depend on the control rate."""

    def __init__(self, vehicle: Vehicle, scenario: Scenario, random: np.random.Generator) -> None:
        fault, count = scenario.rotor_fault, vehicle.rotor_count
        if fault:
            require(
                fault.rotor < count,
                f"the scenario's `rotor_fault.rotor` is {fault.rotor}, but {vehicle.name} has "
                f"{count} rotors. Give 0 to {count - 1}.",
            )
        self._scenario = scenario
        self._steady = np.r_[scenario.wind, vehicle.mass * scenario.mass_factor, np.ones(count)]
        self._waves: list[tuple[int, Array, Array, Array]] = []
        if scenario.gusts:
            edges = np.geomspace(*_GUST_BAND, 9)
            for axis in range(2):
                self._add_waves(axis, edges, np.full(8, scenario.gusts**2 / 8), random)
        if scenario.turbulence:
            for axis in range(3):
                self._add_waves(axis, *_dryden_bands(scenario.turbulence, axis), random)

    def _add_waves(
        self, axis: int, edges: Array, variances: Array, random: np.random.Generator
    ) -> None:
        """One sinusoid in each band of frequencies."""
        frequencies = random.uniform(edges[:-1], edges[1:])
        phases = random.uniform(0, 2 * np.pi, len(variances))
        self._waves.append((axis, np.sqrt(2 * variances), frequencies, phases))

    def at(self, times: Array) -> Array:
        """One row of wind, mass and health for each time [s]."""
        rows = np.tile(self._steady, (len(times), 1))
        for axis, amplitudes, frequencies, phases in self._waves:
            rows[:, WIND][:, axis] += np.sin(np.outer(times, frequencies) + phases) @ amplitudes
        if payload := self._scenario.payload:
            carried = (times >= payload.pick_up) & (times < (payload.drop or np.inf))
            rows[:, MASS] += payload.mass * carried
        if fault := self._scenario.rotor_fault:
            elapsed = times - fault.time
            done = np.clip(elapsed / fault.duration, 0, 1) if fault.duration else elapsed >= 0
            rows[:, HEALTH][:, fault.rotor] -= (1 - fault.health) * done
        return rows


def _dryden_bands(turbulence: Turbulence, axis: int) -> tuple[Array, Array]:
    """Band edges [rad/s], and the variance of the Dryden spectrum between them [m²/s²]."""
    stretch = 1.0 if axis == 2 else 0.177 + 0.000823 * turbulence.altitude / _FOOT
    deviation = 0.1 * turbulence.wind_speed / stretch**0.4
    crossing_time = turbulence.altitude / stretch**1.2 / turbulence.airspeed
    edges = np.r_[0, np.geomspace(min(0.02 / crossing_time, 1.0), _FASTEST_EDDY, 40)]
    x = edges * crossing_time
    # The integrals of 2 / (1 + x²) and, across the flight path, of (1 + 3x²) / (1 + x²)².
    share_below = (2 * np.arctan(x) - (axis > 0) * x / (1 + x * x)) / np.pi
    return edges, deviation**2 * np.diff(share_below)
