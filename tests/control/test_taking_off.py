"""Leaving the ground, and staying on it. `benchmarks.take_offs` flies many more."""

from dataclasses import replace
from itertools import product
from statistics import median

import numpy as np
import pytest

from benchmarks.drawn_cases import drawn_case
from benchmarks.rig import Asking, once
from benchmarks.take_offs import STEEP, fly, largest_tilt
from gustline import State, Trajectory
from gustline.sim import Deck, Flaw, Payload, Signals
from gustline.vehicle.dynamics import VELOCITY

UP = np.array([0.0, 0.0, 1.0])


@pytest.mark.parametrize(
    ("way", "seed"),
    [
        *(("after a hop and a landing", seed) for seed in (9002, 9003, 9004, 9009, 9010, 9017)),
        *(("after 1 s with a reference at the ground's height", s) for s in (9003, 9023)),
    ],
)
def test_it_takes_off_level(way, seed):
    flights = [fly(seed, way, angle_loop=True, draw=draw)[0] for draw in range(3)]
    assert all(not flight.crash and flight.true_position[-1, 2] > 1.5 for flight in flights)
    assert median(map(largest_tilt, flights)) < STEEP


def test_a_vehicle_that_tips_on_a_foot_is_not_taken_to_fly():
    """Heavy ones in a wind, whose centre rises as they tip. Taken to fly, one in five crashes."""
    way = "after 2 s with a reference below the ground"
    cases = product([40020, 40061, 40136], range(12))
    flights = [fly(seed, way, angle_loop=True, draw=draw)[0] for seed, draw in cases]
    assert sum(bool(flight.crash) for flight in flights) <= 2
    assert median(flight.true_position[-1, 2] for flight in flights) > 1.9


@pytest.mark.parametrize("seed", [9004, 9007, 9029])
def test_on_the_ground_its_velocity_does_not_follow_the_model_down(seed):
    way = "after 2 s with a reference below the ground"
    flight, controller = fly(seed, way, angle_loop=True, after=-0.1)
    assert flight.status[-1] == "contact"
    assert abs(controller._routine["Estimate.state"][VELOCITY][2]) < 0.2


@pytest.mark.parametrize("seed", [3, 5, 7])  # on GPS and on RTK
@pytest.mark.parametrize("jump", [0.0, -2.0])
@pytest.mark.parametrize(
    "leave",
    [
        lambda controller, _: controller.take_off(1.0),
        lambda controller, state: controller.set_reference(state.position + UP),
        lambda controller, state: controller.set_reference(Trajectory.hover(state.position + UP)),
    ],
    ids=["take-off", "position", "trajectory"],
)
def test_a_landed_vehicle_idles_until_it_is_told_to_rise_wherever_its_estimate_goes(
    seed, jump, leave
):
    signals = Signals(position=Flaw(bias=(0, 0, jump), start=12))
    case = drawn_case(seed).changed(deck=Deck(), signals=signals, crash_distance=1e4)
    case = replace(case, trajectory=Trajectory.hover((0, 0, 1)))
    asks = once(2, lambda controller, _: controller.land()), once(30, leave)
    pilot = Asking(case.controller(), lambda *step: [ask(*step) for ask in asks])
    flight = case.fly(pilot, duration=33, start=State.at_rest((0, 0, 1)))
    waiting = (flight.time > 10) & (flight.time < 30)
    idle = case.vehicle.motor.idle_fraction
    assert flight.thrust_fractions[waiting].max() == pytest.approx(idle, abs=1e-6)
    assert not flight.crash and flight.true_position[-1, 2] > 0.6


@pytest.mark.parametrize("seed", [0, 2, 7, 10])
def test_a_load_that_is_dropped_during_the_descent_does_not_end_the_landing(seed):
    case = replace(drawn_case(seed), trajectory=Trajectory.hover((0, 0, 2)))
    load = Payload(mass=0.3 * case.vehicle.mass, drop=5)
    case = case.changed(deck=Deck(), mass_factor=0.7, payload=load)
    pilot = Asking(case.controller(), once(4, lambda controller, _: controller.land()))
    flight = case.fly(pilot, duration=18)
    assert flight.status[-1] == "contact" and not flight.crash
    assert flight.true_position[flight.status == "contact", 2].max() < 0.2
