"""What a flight's learner found, in words."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gustline.report.timeline import time_origin
from gustline.report.wording import weight
from gustline.sim import Flight
from gustline.vehicle.attitudes import to_body

_WEAK = 0.9  # of the other rotors' thrust
_NOTABLE_MASS = 0.03  # of the vehicle's
_NOTABLE_SPEED = 0.5  # m/s
_SETTLED, _LASTING = 0.5, 3.0  # s
_MOST_LOADS = 3


@dataclass(frozen=True)
class Finding:
    subject: str
    words: str
    brief: str = ""
    """For the verdict, if it is worth a place there."""
    is_fault: bool = False


def findings(flight: Flight, step: int) -> list[Finding]:
    """As the learner held them at this step."""
    parts = (_rotors, _mass, _wind, _drag)
    return [finding for part in parts for finding in part(flight, step)]


def weak_rotors(flight: Flight, step: int) -> dict[int, int]:
    """The rotors that are surely weak at this step, each with the step since which it has been."""
    if flight.rotor_health is None or flight.rotor_health_std is None:
        return {}
    health, std = flight.rotor_health[: step + 1], flight.rotor_health_std[: step + 1]
    weak = (health < _WEAK) & (health + 2 * std < 1)
    return {int(rotor): _runs(weak[:, rotor])[-1][0] for rotor in np.flatnonzero(weak[-1])}


def _rotors(flight: Flight, step: int) -> Iterator[Finding]:
    if flight.rotor_health is None or flight.rotor_health_std is None:
        return
    weak = weak_rotors(flight, step)
    for rotor, since in weak.items():
        health, std = flight.rotor_health[step, rotor], flight.rotor_health_std[step, rotor]
        start = f"from {_time(flight, since):.1f} s"
        words = f"Weak {start}: it gives {100 * health:.1f} ± {2 * std:.1%} of the others' thrust."
        if flight.true_rotor_health is not None:
            words += f" The truth is {flight.true_rotor_health[step, rotor]:.0%}."
        brief = f"a weak rotor {rotor} ({health:.0%} {start})"
        yield Finding(f"Rotor {rotor}", words, brief, is_fault=True)
    if not weak:
        yield Finding("Rotors", "None was found weak.")


def _mass(flight: Flight, step: int) -> Iterator[Finding]:
    if flight.mass is None or flight.mass_std is None or not np.isfinite(flight.mass[step]):
        return
    nominal = flight.setup.vehicle.mass
    mass, band = flight.mass[: step + 1], 2 * flight.mass_std[: step + 1]
    off = np.abs(mass - nominal) > np.maximum(band, _NOTABLE_MASS * nominal)
    # Wind or a fault can pass for mass at first, so what has gone again must have lasted longer.
    runs = [
        (first, last)
        for first, last in _runs(off)
        if flight.time[last] - flight.time[first] >= (_SETTLED if last == step else _LASTING)
    ]
    loads = []
    for first, last in sorted(sorted(runs, key=lambda run: run[0] - run[1])[:_MOST_LOADS]):
        extra = (mass[last] if last == step else np.median(mass[first : last + 1])) - nominal
        until = "" if last == step else f" to {_time(flight, last):.1f}"
        loads.append(
            f"{weight(abs(extra))} {'more' if extra > 0 else 'less'} mass "
            f"(seen from {_time(flight, first):.1f}{until} s)"
        )
    digits = max(3 - math.floor(math.log10(nominal)), 0)
    words = f"{mass[-1]:.{digits}f} ± {band[-1]:.{digits}f} kg, where the file has {nominal:g} kg"
    words += f": it carried {', then '.join(loads)}." if loads else "."
    if flight.true_mass is not None:
        words += f" The truth is {flight.true_mass[step]:.4g} kg."
        if loads and np.abs(flight.true_mass - nominal).max() < _NOTABLE_MASS * nominal / 2:
            loads[-1] += ", which was not there"
    yield Finding("Mass", words, ", then ".join(loads))


def _wind(flight: Flight, step: int) -> Iterator[Finding]:
    if flight.wind is None or flight.wind_std is None or not np.isfinite(flight.wind[step]).all():
        return
    wind, band = flight.wind[step], 2 * flight.wind_std[step]
    speed = float(np.linalg.norm(wind))
    sure = speed > _NOTABLE_SPEED and bool((np.abs(wind) > band).any())
    brief = f"a wind of {speed:.1f} m/s"
    unsure = "Not told from still air" if speed > _NOTABLE_SPEED else "None to speak of"
    words = f"{speed:.1f} m/s" if sure else unsure
    words += f": {_vector(wind)} ± {_vector(band)} m/s along x, y and z."
    if flight.true_wind is not None:
        words += f" The truth is {_vector(flight.true_wind[step])} m/s."
        if np.linalg.norm(wind - flight.true_wind[step]) > max(_NOTABLE_SPEED, speed / 2):
            brief += f" (truly {np.linalg.norm(flight.true_wind[step]):.1f} m/s)"
    yield Finding("Wind", words, brief * sure)


def _drag(flight: Flight, step: int) -> Iterator[Finding]:
    """Quoted at the fastest forward or sideways airspeed, where the learner has seen the drag."""
    held = [snapshot for snapshot in flight.drag if snapshot.time <= flight.time[step]]
    if not held:
        return
    velocity = flight.velocity if flight.true_velocity is None else flight.true_velocity
    air = velocity[: step + 1] - (0 if flight.wind is None else flight.wind[step])
    usable = np.isfinite(air).all(axis=1, keepdims=True)
    airspeeds = to_body(flight.quaternion_wxyz[: step + 1], np.where(usable, air, 0))[:, :2]
    airspeeds, curve = np.nan_to_num(airspeeds), held[-1]
    fastest, axis = np.unravel_index(np.abs(airspeeds).argmax(), airspeeds.shape)
    airspeed = np.clip(airspeeds[fastest, axis], curve.airspeeds[0], curve.airspeeds[-1])
    if abs(airspeed) > _NOTABLE_SPEED:
        force, std = (
            np.interp(airspeed, curve.airspeeds, y[axis]) for y in (curve.mean, curve.std)
        )
        place = f"{abs(airspeed):.1f} m/s along the body's {'xy'[axis]} axis"
        yield Finding("Drag", f"{-force * np.sign(airspeed):.3g} ± {2 * std:.2g} N at {place}.")


def _runs(flags: np.ndarray) -> list[tuple[int, int]]:
    """The first and last step of each run in which the flag is set."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return [(first, end - 1) for first, end in zip(edges[::2], edges[1::2], strict=True)]


def _time(flight: Flight, step: int) -> float:
    return float(flight.time[step] - time_origin(flight))


def _vector(values: np.ndarray) -> str:
    return f"({', '.join(f'{value:z.2f}' for value in values)})"
