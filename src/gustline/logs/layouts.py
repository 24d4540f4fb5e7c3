"""Rotor layouts: positions scaled to a mean arm of 1, and spins, in output order."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from gustline.vehicle import Rotor

Layout = tuple[Rotor, ...]
ALIKE = math.radians(25)  # the most that two rotors' bearings differ in layouts of one kind


def from_positions(positions: ArrayLike, clockwise: Sequence[bool]) -> Layout | None:
    """From forward-left-up positions of any scale; None if they describe no multirotor."""
    points = np.array(positions, dtype=float).reshape(-1, 3)
    arm = np.hypot(points[:, 0], points[:, 1]).mean() if len(points) >= 4 else 0.0
    if not np.abs(points).max(initial=0) < 10 * arm < math.inf:
        return None
    return tuple(
        Rotor(position=(x, y, z), spin="cw" if spin else "ccw")
        for (x, y, z), spin in zip((points / arm + 0.0).round(9).tolist(), clockwise, strict=True)
    )


def ring(rotors: str) -> Layout:
    """From text such as `45ccw -45cw`: each rotor's bearing [°], right of the nose, and spin."""
    words = rotors.split()
    bearings = np.radians([float(word.rstrip("cw")) for word in words])
    positions = np.column_stack([np.cos(bearings), -np.sin(bearings), 0 * bearings])
    layout = from_positions(positions, [not word.endswith("ccw") for word in words])
    assert layout is not None
    return layout


def reversed_spins(layout: Layout) -> Layout:
    return tuple(
        Rotor(position=rotor.position, spin="ccw" if rotor.spin == "cw" else "cw")
        for rotor in layout
    )


def match(rotors: Layout, layout: Layout) -> tuple[float, list[int]]:
    """The worst difference in bearing [rad], and each rotor's place in the layout.

    The difference is infinite if their numbers or spins differ.
    """
    if sorted(rotor.spin for rotor in rotors) != sorted(rotor.spin for rotor in layout):
        return math.inf, []
    free, places, worst = dict(enumerate(layout)), [], 0.0
    for rotor in rotors:
        miss, place = min(
            (abs(math.remainder(_bearing(rotor) - _bearing(other), math.tau)), place)
            for place, other in free.items()
            if other.spin == rotor.spin
        )
        del free[place]
        places.append(place)
        worst = max(worst, miss)
    return worst, places


def _bearing(rotor: Rotor) -> float:
    return math.atan2(rotor.position[1], rotor.position[0])


CRAZYFLIE = ring("45ccw 135cw -135ccw -45cw")

# Orders that several autopilots share.
QUAD_X = ring("45ccw -135ccw -45cw 135cw")
QUAD_PLUS = ring("90ccw -90ccw 0cw 180cw")
QUAD_BETAFLIGHT = ring("135cw 45ccw -135ccw -45cw")
HEXA_X = ring("90cw -90ccw -30cw 150ccw 30ccw -150cw")
HEXA_PLUS = ring("0cw 180ccw -120cw 60ccw -60ccw 120cw")
OCTO_X = ring("22.5cw -157.5cw 67.5ccw 157.5ccw -22.5ccw -112.5ccw -67.5cw 112.5cw")
OCTO_PLUS = ring("0cw 180cw 45ccw 135ccw -45ccw -135ccw -90cw 90cw")
COAXIAL_X = ring("45ccw -45cw -135ccw 135cw -45ccw 45cw 135ccw -135cw")
COAXIAL_BETAFLIGHT = QUAD_BETAFLIGHT + reversed_spins(QUAD_BETAFLIGHT)
