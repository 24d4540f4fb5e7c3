"""A scenario's obstacles on a flight's page, each where it was when the vehicle came nearest."""

from collections.abc import Iterator

import numpy as np

from gustline.report import plots
from gustline.report.plots import GREY, INK, RED, Json, Plot
from gustline.report.timeline import Timeline
from gustline.sim import Flight
from gustline.vehicle import Array, Obstacle

COLOUR = "#8a6d3b"
_ANGLES = np.linspace(0, 2 * np.pi, 33)
_RING = np.c_[np.cos(_ANGLES), np.sin(_ANGLES), 0 * _ANGLES]
_GAP = np.full((1, 3), np.nan)
_IN_VIEW = 5.0  # m from the vehicle; one that stays further off is not drawn
_NEAR = 2.0  # m, within which an obstacle explains a detour
_TRAIL = 2.0  # s


def _met(flight: Flight) -> Iterator[tuple[Obstacle, float, Array]]:
    """Each with the time of the least clearance, and its centre then, at the vehicle's height."""
    position = flight.reference + flight.errors
    for obstacle in flight.setup.scenario.obstacles if flight.setup.scenario else ():
        clearances = np.nan_to_num(obstacle.clearance(position, flight.time), nan=np.inf)
        if clearances[step := clearances.argmin()] < _IN_VIEW:
            time = flight.time[step]
            yield obstacle, time, np.r_[obstacle.center_at(time), position[step, 2]][:3]


def wires(flight: Flight) -> Array:
    """(n, 3): all of them as one broken line."""
    lines = [np.empty((0, 3))]
    for obstacle, _, center in _met(flight):
        if obstacle.is_sphere:
            shapes = [np.roll(_RING, turn, axis=1) for turn in range(3)]
        else:
            up = np.array([0, 0, 1.0])
            shapes = [_RING - up, _RING + up, *(np.array([p - up, p + up]) for p in _RING[:-1:4])]
        lines += [part for shape in shapes for part in (center + obstacle.radius * shape, _GAP)]
    return np.concatenate(lines)


def from_above(flight: Flight) -> list[Json]:
    discs: list[Json] = []
    trails: list[Json] = []
    for obstacle, time, center in _met(flight):
        x, y, _ = (center + obstacle.radius * _RING).T
        disc = plots.line(x, y, "" if discs else "obstacles", COLOUR, width=1)
        discs.append(disc | {"fill": "toself", "fillcolor": plots.faded(COLOUR, 0.25)})
        if any(obstacle.velocity):
            x, y = obstacle.center_at(np.array([max(time - _TRAIL, 0), time])).T[:2]
            trails.append(plots.line(x, y, "" if trails else "their way there", COLOUR, dash="dot"))
    return discs + trails


def clearance_plot(flight: Flight, timeline: Timeline) -> Plot | None:
    if (clearances := flight.clearances) is None:
        return None
    traces = [
        timeline.line(clearances, "", INK if clearances.min() >= 0 else RED),
        plots.line(timeline.time[[0, -1]], [0, 0], "touching", GREY, dash="dash"),
    ]
    note = "On the path, each obstacle is drawn where it was when the vehicle came nearest."
    return timeline.plot("Distance from the nearest obstacle", "Clearance [m]", traces, note=note)


def detours(flight: Flight, away: np.ndarray) -> np.ndarray:
    """Of the steps `away` from the reference, those that an obstacle explains.

    A stretch must pass one, and end on the reference, unless that ends at an obstacle.
    """
    if (clearances := flight.clearances) is None or flight.setup.scenario is None:
        return np.zeros_like(away)
    stretch = np.cumsum(~away)
    explained = away & np.isin(stretch, stretch[away & (clearances < _NEAR)])
    goal, end = flight.reference[-1], flight.time[-1]
    is_barred = any(
        each.clearance(goal, end) < _NEAR / 2 for each in flight.setup.scenario.obstacles
    )
    return explained & (is_barred | (stretch < stretch[-1]))
