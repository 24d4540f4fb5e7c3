"""What flew, where and in what, as the top of a flight's page says it."""

import math
import re
import shlex
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import pairwise

import numpy as np

from gustline.report.wording import listed
from gustline.sim import Flight, Scenario

_WALL_CLOCK = (1e9, 4e9)  # s since 1970: from 2001 to 2096


def flight_title(flight: Flight) -> str:
    """As in "x500 on knot (rate=0.8), windy, with a payload"."""
    setup = flight.setup
    words = _words(setup.command or "")
    path = spelled_out(_file_name(words[2])) if len(words) > 2 else _extent(flight)
    parts = [f"{setup.vehicle.name} on {path}"]
    if scenario := setup.scenario:
        parts.append(scenario_name(setup.command or "") or _air(scenario))
        if troubles := list(_troubles(scenario, flight.time[-1])):
            parts.append(f"with {listed(troubles)}")
    return ", ".join(parts)


def flight_facts(flight: Flight) -> list[str]:
    setup, start = flight.setup, float(flight.time[0])
    facts = [
        setup.controller and f"controller {setup.controller}",
        setup.learner and f"learner {setup.learner}",
        setup.simulator and f"simulator {setup.simulator}",
        f"{flight.time[-1] - start:,.1f} s at {1 / max(setup.dt, 1e-9):g} Hz",
        f"commands {setup.actuation}",
    ]
    if _WALL_CLOCK[0] < start < _WALL_CLOCK[1]:
        facts.append(f"0 s is {datetime.fromtimestamp(start, UTC):%Y-%m-%d %H:%M:%S} UTC")
    if scenario := setup.scenario:
        facts += [
            f"wind {math.hypot(*scenario.wind):.2g} m/s" if any(scenario.wind) else None,
            f"gusts {scenario.gusts:.2g} m/s" if scenario.gusts else None,
        ]
    return [fact for fact in facts if fact]


def spelled_out(title: str) -> str:
    """With "circle:radius=5,speed=3" as "circle (radius=5, speed=3)", where a line can break."""
    settings = r"(?<=[a-z]):(\w+=[^,\s]+(?:,\w+=[^,\s]+)*)"
    return re.sub(settings, lambda found: f" ({found[1].replace(',', ', ')})", title)


def scenario_name(command: str) -> str | None:
    """That of a `gustline fly`, unless it is the default."""
    name = dict(pairwise(_words(command))).get("--scenario", "calm")
    return None if name == "calm" else _file_name(name)


def _words(command: str) -> list[str]:
    try:
        return shlex.split(command)
    except ValueError:
        return []


def _file_name(path: str) -> str:
    return re.split(r"[/\\]", path)[-1]


def _extent(flight: Flight) -> str:
    known = flight.reference[np.isfinite(flight.reference).all(axis=1)]
    sides = np.ptp(known, axis=0) if len(known) else np.zeros(3)
    if sides.max() < 0.01:
        return "the spot"
    return f"a path of {' × '.join(f'{side:.1f}' for side in sides)} m"


def _air(scenario: Scenario) -> str:
    if scenario.gusts or scenario.turbulence:
        return "in gusts"
    return "in wind" if any(scenario.wind) else "calm"


def _troubles(scenario: Scenario, end: float) -> Iterator[str]:
    if (fault := scenario.rotor_fault) and fault.health < 1 and fault.time <= end:
        yield "a weak rotor" if fault.health else "a dead rotor"
    if scenario.payload and scenario.payload.mass and scenario.payload.pick_up <= end:
        yield "a payload"
