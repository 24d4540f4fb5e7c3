"""Obstacles, judged by the plant's true position."""

import copy
import math

import casadi as ca
import numpy as np
import pytest
from scipy.integrate import solve_ivp

from benchmarks.obstacles import fly_field, fly_swap
from gustline import Controller, InputError, Limits, Obstacle, State, Status, Trajectory, Vehicle
from gustline.control.reference import swerve
from gustline.sim import Noise, Scenario, Simulation, fly

VEHICLE = Vehicle.load("hummingbird")
START = (0, 0, 2)


def line(speed, length=12):
    return Trajectory.through([START, (length, 0, 2)], speed=speed)


def flown(path, obstacles, after=3.0, limits=None, **scenario):
    controller = Controller(VEHICLE, path, max_obstacles=10, limits=limits)
    scenario = Scenario(obstacles=obstacles, **scenario)
    return fly(VEHICLE, path, controller, scenario, duration=path.duration + after)


class Loop:
    def __init__(self, goal=START, start=START, **scenario):
        self.controller = Controller(VEHICLE, goal, max_obstacles=10)
        self.world = Simulation(VEHICLE, Scenario(**scenario), State.at_rest(start))
        self.statuses = set()

    def run(self, seconds, **options):
        world, positions = self.world, []
        for _ in range(round(100 * seconds)):
            command = self.controller.step(world.time, world.sense(), **options)
            self.statuses.add(command.status)
            world.advance(command)
            positions.append(world.truth[:3].copy())
        assert not world.crash
        return np.array(positions)


def test_the_lags_are_integrated_exactly():
    random = np.random.default_rng(0)
    lags, aim, slope = random.normal(size=(3, 4)), random.normal(size=3), random.normal(size=3)

    def rates(t, x):
        return -np.diff(np.c_[aim + t * slope, x.reshape(3, 4)]).ravel()

    expected = solve_ivp(rates, (0, 1.7), lags.ravel(), rtol=1e-10, atol=1e-10).y[:, -1]
    ours = swerve.evolved(ca.DM(lags), ca.DM(aim), ca.DM(slope), 1.7)
    assert ours.full().ravel() == pytest.approx(expected, abs=1e-8)


WALL = [Obstacle((6, y), 0.6) for y in np.arange(-2.8, 3, 0.8)]
POCKET = [Obstacle((7 - 0.6 * y * y, y), 0.7) for y in np.linspace(-1.8, 1.8, 9)]
BLOCKS = {
    "sphere": [Obstacle((6, 0, 2), 1)],
    "thin pole": [Obstacle((6, 0), 0.1)],
    "tower": [Obstacle((6, 0), 4)],
    "head-on": [Obstacle((18, 0, 2), 0.7, (-3, 0, 0))],
    "wall": WALL,
    "pocket": POCKET,
}


@pytest.mark.parametrize("speed", [1, 5])
@pytest.mark.parametrize("name", BLOCKS)
def test_it_goes_around_what_lies_exactly_on_the_path(name, speed):
    flight = flown(line(speed), BLOCKS[name])
    assert not flight.crash and flight.clearance > 0.03
    assert np.linalg.norm(flight.errors[-1]) < 0.03
    assert set(flight.status) == {"ok"}
    assert flight.errors[:, 2].min() > -0.05, "the ground may be there"


def test_an_obstacle_that_is_out_of_the_way_changes_nothing():
    path = Trajectory.lemniscate(radius=4, speed=6, duration=6)
    plain = fly(VEHICLE, path, Controller(VEHICLE, path))
    beside = flown(path, [Obstacle((0, 5), 1)], after=0)
    assert beside.true_position == pytest.approx(plain.true_position, abs=1e-6)


def held_from(obstacle, **scenario):
    flight = flown(line(3, 6), [obstacle], after=5, **scenario)
    assert not flight.crash and set(flight.status) == {"ok"}
    assert np.linalg.norm(flight.true_velocity[-100:], axis=1).mean() < 0.2
    return flight.clearances[-100:].mean()


def test_a_goal_inside_is_held_off_by_a_margin_that_grows_with_the_uncertainty():
    ball = Obstacle((6.2, 0, 2), 1)
    sure = held_from(ball)
    assert 0.1 < sure < 0.25
    assert held_from(ball, noise=Noise(position=0.03)) > sure + 0.05
    assert held_from(ball, obstacle_noise=0.05) > sure + 0.05


def test_a_hovering_vehicle_steps_aside_and_comes_back():
    loop, ball = Loop(), Obstacle((6, 0, 2), 0.5, (-4, 0, 0))
    loop.run(1)
    loop.controller.set_obstacles([ball])  # once: it moves on by itself
    positions = loop.run(5)
    assert ball.clearance(positions, 0.01 * np.arange(1, 501)).min() > 0.1
    assert positions[-1] == pytest.approx(START, abs=0.01) and loop.statuses == {Status.OK}


def test_it_leaves_an_obstacle_that_appears_around_it_and_returns_when_that_is_gone():
    loop, ball = Loop(), Obstacle(START, 2)
    loop.run(0.5)
    loop.controller.set_obstacles([ball])
    assert ball.clearance(loop.run(3)[150:]).min() > 0
    loop.controller.set_obstacles([])
    assert loop.run(6)[-1] == pytest.approx(START, abs=0.01)
    assert Status.OUT_OF_CONTROL not in loop.statuses


def test_it_misses_a_pillar_that_is_seen_late():
    loop, pillar = Loop(line(5, 20)), Obstacle((10, 0), 0.6)
    while loop.run(0.01)[0, 0] < 5.5:
        pass
    loop.controller.set_obstacles([pillar])
    assert pillar.clearance(loop.run(3)).min() > 0 and Status.OUT_OF_CONTROL not in loop.statuses


def test_an_old_report_is_moved_on_from_its_time():
    ball, late, fresh = Obstacle((8, 0, 2), 0.5, (-3, 0, 0)), Loop(), Loop()
    late.run(1), fresh.run(1)
    late.controller.set_obstacles([ball], time=0.0)
    fresh.controller.set_obstacles([Obstacle(ball.center_at(1.0), 0.5, ball.velocity)])
    expected = fresh.run(2)
    assert np.ptp(expected[:, 1:]) > 0.5 and late.run(2) == pytest.approx(expected, abs=0.05)


def test_a_detour_keeps_to_the_limits():
    limits = Limits(speed=2, box_min=(-5, -0.3, 1), box_max=(20, 5, 2.3))
    flight = flown(line(5), [Obstacle((6, 0.3, 2), 1)], after=6, limits=limits)
    assert not flight.crash and np.linalg.norm(flight.errors[-1]) < 0.05
    assert flight.true_position[:, 1].min() > -0.35 and flight.true_position[:, 2].max() < 2.35
    assert np.linalg.norm(flight.true_velocity, axis=1).max() < 2.15


def test_it_waits_before_a_corridor_that_is_shut():
    limits = Limits(box_min=(-5, -1, 1), box_max=(50, 1, 3))
    flight = flown(line(5, 30), [Obstacle((12, 0), 1.5)], limits=limits)
    assert not flight.crash and 9 < flight.true_position[-1, 0] < 12
    assert "out_of_control" not in flight.status


def test_a_stop_holds_the_vehicles_place_and_not_the_paths():
    loop = Loop((6, 0, 2))
    loop.controller.set_obstacles([Obstacle((6.5, 0, 2), 2)])
    held = loop.run(6)[-1]
    loop.controller.stop()
    loop.controller.set_obstacles([])
    assert loop.run(3)[-1] == pytest.approx(held, abs=0.15)


def test_a_landed_vehicle_stays_down():
    loop = Loop((0, 0, 0.5), (0, 0, 0.5), ground=True)
    loop.controller.land()
    rest = loop.run(4)[-1]
    loop.controller.set_obstacles([Obstacle((2, 0), 1, (-1, 0))])
    assert np.abs(loop.run(3) - rest).max() < 0.005


def test_obstacles_outlast_a_reset_and_go_with_a_copy():
    loop, pillar = Loop(line(4)), Obstacle((6, 0), 1)
    loop.controller.set_obstacles([pillar])
    loop.run(0.1)
    loop.controller.reset()
    loop.controller = copy.deepcopy(loop.controller)
    positions = loop.run(6)
    assert pillar.clearance(positions).min() > 0.1 and positions[-1, 0] > 8


def test_two_vehicles_that_meet_both_keep_right():
    ends = [START, (8, 0, 2)]
    loops = [Loop(Trajectory.through(way, speed=3), way[0]) for way in (ends, ends[::-1])]
    nearest = (math.inf,)
    for _ in range(600):
        truths = [loop.world.truth.copy() for loop in loops]
        for loop, other in zip(loops, truths[::-1], strict=True):
            loop.controller.set_obstacles([Obstacle(other[:3], 0.6, other[7:10])])
            loop.run(0.01)
        nearest = min(
            nearest, (math.dist(truths[0][:3], truths[1][:3]), truths[0][1], truths[1][1])
        )
    distance, eastbound, westbound = nearest
    assert distance > 0.7 and eastbound < 0 < westbound


@pytest.mark.parametrize(
    "arguments",
    [
        ((0, math.nan, 0), 1),
        ((0, 0, 0, 0), 1),
        ("xyz", 1),
        (np.zeros((3, 2)), 1),
        ((0, 0), 0),
        ((0, 0), math.inf),
        ((0, 0), "1"),
        ((0, 0), 1, (math.inf, 0)),
        ((0, 0), 1, 3.0),
    ],
)
def test_a_bad_obstacle_is_refused(arguments):
    with pytest.raises(InputError, match="an obstacle's"):
        Obstacle(*arguments)


def test_a_bad_list_is_refused_and_the_last_one_stays():
    loop, ball = Loop((4, 0, 2)), Obstacle((4, 0, 2), 1)
    loop.controller.set_obstacles([ball])
    far = Obstacle((50, 0), 1)
    with pytest.raises(InputError, match="room for 10"):
        loop.controller.set_obstacles([far] * 11)
    with pytest.raises(InputError, match="time"):
        loop.controller.set_obstacles([far], time=math.nan)
    with pytest.raises(TypeError, match="list of"):
        loop.controller.set_obstacles(far)
    assert ball.clearance(loop.run(4)).min() > 0
    with pytest.raises(InputError, match="max_obstacles"):
        Controller(VEHICLE, START).set_obstacles([ball])
    for room in (-1, 2.5, 101):
        with pytest.raises(InputError, match="max_obstacles"):
            Controller(VEHICLE, START, max_obstacles=room)


def test_a_noisy_field_is_crossed_in_wind_on_real_avionics():
    flight = fly_field(VEHICLE, seed=3)
    assert flight.clearance > 0.1 and np.linalg.norm(flight.errors[-1]) < 0.3
    assert set(flight.status) == {"ok"}


def test_eight_vehicles_swap_places_across_a_circle():
    nearest, miss, statuses = fly_swap(VEHICLE, seed=0)
    assert nearest > 0.6 and miss < 0.3 and statuses == {"ok"}


@pytest.mark.parametrize("seed", [16, 24])
def test_no_two_in_a_fast_crowd_race_to_pass_first(seed):
    assert fly_swap(VEHICLE, seed, count=10, speed=4.0)[0] > 0.6
