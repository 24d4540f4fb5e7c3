"""The checks before a flight that hold on every transport."""

import math
from collections.abc import Iterator

import numpy as np

from gustline.link.findings import Finding
from gustline.trajectory import Trajectory
from gustline.vehicle import Array

_LEAST_SHARE = 0.8  # of the rate
_HOVER_DOUBT, _HOVER_WRONG = 1.15, 1.35  # ratios, either way
_CLEARANCE = 0.2  # m, of a path above the ground


def stream_findings(actual: float, asked: float, cure: str) -> Iterator[Finding]:
    if actual < _LEAST_SHARE * asked:
        problem = f"The state comes at {actual:.0f} Hz, and {asked:g} Hz was asked for."
        yield Finding(problem, cure)


def hover_findings(ours: float, theirs: float, problem: str, cure: str) -> Iterator[Finding]:
    """Of two thrusts at which the vehicle is said to hover."""
    ratio = max(ours, theirs) / max(min(ours, theirs), 1e-9)
    if not ratio <= _HOVER_DOUBT:
        yield Finding(problem, cure, refuses=not ratio <= _HOVER_WRONG)


def path_findings(path: Trajectory, here: Array, aloft: bool, farthest: float) -> Iterator[Finding]:
    """For a vehicle that is `here`, and may go `farthest` [m] to the path's start."""
    points = sampled(path)
    lowest, ground = points[:, 2].min(), 0.0 if aloft else here[2]
    if lowest < ground + _CLEARANCE:
        yield Finding(
            f"The path comes down to z = {lowest:.1f} m, and the "
            f"{'origin' if aloft else 'ground'} is at {ground:.1f} m.",
            "Raise it with --offset 0,0,HEIGHT.",
            refuses=not aloft or here[2] > 0,  # Below the origin, that says nothing of the ground.
        )
    if (distance := math.dist(here[:2], points[0, :2])) > farthest:
        yield Finding(
            f"The path starts {distance:.0f} m from the vehicle, which is at x = {here[0]:.1f} m "
            f"and y = {here[1]:.1f} m.",
            "Move it with --offset, or fly nearer.",
        )


def sampled(path: Trajectory, order: int = 0) -> Array:
    """Its position, or that derivative of it, from start to end."""
    return path.evaluate(np.linspace(0, path.duration, 2000), order)[:, :3]
