"""Leaving the ground behind an angle loop. `benchmarks.take_offs` flies many more."""

from statistics import median

import pytest

from benchmarks.take_offs import STEEP, fly, largest_tilt
from gustline.vehicle.dynamics import VELOCITY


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


@pytest.mark.parametrize("seed", [40020, 40061, 40136])
def test_a_vehicle_that_tips_on_a_foot_is_not_taken_to_fly(seed):
    """Heavy ones in a wind, whose centre rises as they tip."""
    flight, _ = fly(seed, "after 2 s with a reference below the ground", angle_loop=True)
    assert not flight.crash and flight.true_position[-1, 2] > 1.5


@pytest.mark.parametrize("seed", [9004, 9007, 9029])
def test_on_the_ground_its_velocity_does_not_follow_the_model_down(seed):
    way = "after 2 s with a reference below the ground"
    flight, controller = fly(seed, way, angle_loop=True, after=-0.1)
    assert flight.status[-1] == "contact"
    assert abs(controller._routine["Estimate.state"][VELOCITY][2]) < 0.2
