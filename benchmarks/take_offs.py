"""Do drawn vehicles leave the ground level, behind a rate loop, an angle loop, or neither?"""

from dataclasses import replace

import numpy as np

from benchmarks.drawn_cases import behind, drawn_case
from benchmarks.rig import Asking, once
from benchmarks.table import Table, run
from gustline import State, Trajectory
from gustline.sim import AngleLoop, Deck

FLIGHTS = 200
STEEP = 30.0  # degrees


def _take_off(height):
    return lambda controller, _: controller.take_off(height)


def _land(controller, _):
    controller.land()


# The first reference's height [m], and the requests by their times [s].
WAYS = {
    "at once": (0.0, {0: _take_off(2)}),
    "after 2 s with a reference below the ground": (-0.3, {2: _take_off(2)}),
    "after a hop and a landing": (0.0, {0: _take_off(0.5), 3: _land, 8: _take_off(2)}),
    "after 1 s with a reference at the ground's height": (0.0, {1: _take_off(2)}),
}
INNER_LOOPS = {
    "a rate loop": {"angle_loop": False},
    "an angle loop": {"angle_loop": True},
    "no loop, with the rotors commanded": {"angle_loop": False, "actuation": "rotors"},
}


def fly(seed, way, angle_loop, after=3.0, draw=0, actuation="rates"):
    """The flight until `after` [s] the last request, and its controller."""
    case, (height, requests) = drawn_case(seed, draw), WAYS[way]
    case = behind(case, AngleLoop() if angle_loop else None).changed(
        deck=Deck(), crash_distance=1e4
    )
    case = replace(case, trajectory=Trajectory.hover((0, 0, height)), actuation=actuation)
    asks, controller = [once(*each) for each in requests.items()], case.controller()
    pilot = Asking(controller, lambda *step: [ask(*step) for ask in asks])
    start = State.at_rest((0, 0, 0))
    return case.fly(pilot, duration=max(requests) + after, start=start), controller


def largest_tilt(flight):
    """[°]"""
    return np.degrees(2 * np.arcsin(np.hypot(*flight.true_quaternion_wxyz[:, 1:3].T))).max()


def take_offs(seed=1):
    table = Table(
        f"Take-offs of {FLIGHTS} drawn vehicles",
        *("When", "Behind", "Median of the largest tilt [°]", f"Over {STEEP:g}°", "Crashed"),
    )
    for way in WAYS:
        for name, loop in INNER_LOOPS.items():
            flights = (fly(seed * FLIGHTS + i, way, **loop)[0] for i in range(FLIGHTS))
            tilts, crashes = np.array([(largest_tilt(f), bool(f.crash)) for f in flights]).T
            table.add(way, name, f"{np.median(tilts):.0f}", sum(tilts > STEEP), int(sum(crashes)))
            table.require(not crashes.any(), f"{sum(crashes):.0f} crash {way}, behind {name}")
    return table


if __name__ == "__main__":
    run(__doc__, {"take-offs": take_offs}, seed=1)
