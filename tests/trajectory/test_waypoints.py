import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import null_space

from gustline import InputError, Trajectory
from gustline.trajectory.piecewise import peak
from gustline.trajectory.waypoints import _from_rest, minimum_snap

TOUR = np.array([(0, 0, 1), (2, 1, 1), (2, 4, 3), (-1, 3, 2), (0, 0, 1)], float)


def least_snap(times, values):
    """The textbook quadratic programme over monomials, asking for continuity only through jerk."""
    count, durations = len(times) - 1, np.diff(times)

    def row(piece, t, order):
        entries = np.zeros((count, 8))
        entries[piece] = [math.perm(k, order) * t ** max(k - order, 0) for k in range(8)]
        return entries.ravel()

    rules = [(row(i, 0, 0), values[i]) for i in range(count)]
    rules += [(row(i, durations[i], 0), values[i + 1]) for i in range(count)]
    for order in (1, 2, 3):
        rules += [(row(0, 0, order), 0), (row(count - 1, durations[-1], order), 0)]
        rules += [(row(i, durations[i], order) - row(i + 1, 0, order), 0) for i in range(count - 1)]
    matrix, sides = map(np.array, zip(*rules, strict=True))
    nodes, weights = np.polynomial.legendre.leggauss(4)
    snap = np.array(
        [
            row(i, span * (node + 1) / 2, 4) * np.sqrt(weight * span / 2)
            for i, span in enumerate(durations)
            for node, weight in zip(nodes, weights, strict=True)
        ]
    )
    feasible, free = np.linalg.lstsq(matrix, sides)[0], null_space(matrix)
    return (feasible - free @ np.linalg.lstsq(snap @ free, snap @ feasible)[0]).reshape(count, 8)


def test_the_spline_is_the_path_of_least_snap():
    times = np.array([0, 1.0, 1.7, 3.0, 4.2])
    path = minimum_snap(times, np.column_stack([TOUR, np.zeros(5)]))
    for axis in range(3):
        assert_allclose(path.coefficients[:, axis], least_snap(times, TOUR[:, axis]), atol=1e-7)


@pytest.mark.parametrize(("speed", "acceleration"), [(1, 20), (20, 1), (3, 4)])
def test_the_tighter_limit_is_just_reached(speed, acceleration):
    path = Trajectory.through(TOUR, speed=speed, acceleration=acceleration, corridor=math.inf)
    t = np.linspace(0, path.duration, 20_000)
    used = [
        np.linalg.norm(path.evaluate(t, order), axis=1).max() / limit
        for order, limit in ((1, speed), (2, acceleration))
    ]
    assert max(used) == pytest.approx(1, abs=1e-3)
    assert_allclose(path.evaluate(path.breaks)[:, :3], TOUR, atol=1e-9)


def test_many_uneven_waypoints_far_from_the_origin_join_smoothly():
    generator = np.random.default_rng(0)
    steps = generator.normal(size=(500, 3)) * 10 ** generator.uniform(-2, 1, (500, 1))
    points = 4e6 + np.cumsum(steps, axis=0)
    path = Trajectory.through(points, corridor=math.inf)
    assert_allclose(path.evaluate(path.breaks - 1e-9)[:, :3], points, rtol=0, atol=1e-6)
    for order in (1, 2, 3, 4):
        before, after = (path.evaluate(path.breaks[1:-1] + side, order) for side in (-1e-9, 1e-9))
        assert_allclose(before, after, atol=1e-5)


def test_a_short_leg_beside_a_long_one_does_not_swing_the_path_wide():
    path = Trajectory.through([(0, 0, 0), (0.01, 0, 0), (50, 0, 0), (50, 0.1, 0)])
    positions = path.evaluate(np.linspace(0, path.duration, 1000))
    assert np.linalg.norm(np.diff(positions, axis=0), axis=1).sum() < 51


def test_repeated_waypoints_count_once():
    repeated = Trajectory.through(np.repeat(TOUR, [2, 1, 3, 1, 2], axis=0))
    assert_allclose(repeated.coefficients, Trajectory.through(TOUR).coefficients)
    assert_allclose(Trajectory.through([(1, 2, 3)] * 3).evaluate(1), [1, 2, 3, 0])


def test_yaw_takes_the_shorter_turn_even_on_the_spot():
    path = Trajectory.through([(0, 0, 1), (0, 0, 1)], yaw=[3.0, -3.0])
    assert_allclose(path.evaluate([0, path.duration])[:, 3], [3, 2 * np.pi - 3])
    assert 0.5 < path.duration < 2


def test_random_tours_repeat_with_their_seed():
    first, again, other = (Trajectory.random(seed=seed, speed=2) for seed in (1, 1, 2))
    assert_allclose(first.coefficients, again.coefficients)
    assert first.duration != other.duration
    assert peak(first, 1) == pytest.approx(2)


@pytest.mark.parametrize(
    ("points", "words"),
    [([], "shape"), ([(0, 0, 0), (1, np.nan, 0)], "row 1"), (np.zeros((10_001, 3)), "10,000")],
)
def test_bad_waypoints_are_named(points, words):
    with pytest.raises(InputError, match=words):
        Trajectory.through(points)


def test_a_short_path_is_the_one_that_the_general_search_finds():
    for rows in np.random.default_rng(0).uniform(-1.5, 1.5, (5, 3, 4)) * (4, 4, 1, 1):
        for count in (2, 3):
            short = Trajectory.through(
                rows[:count, :3], speed=3, yaw=rows[:count, 3], corridor=math.inf
            )
            assert_allclose(short.breaks, _from_rest(rows[:count], 3, 4).breaks, rtol=0.01)
            for axis in range(4):
                expected = least_snap(short.breaks, rows[:count, axis])
                assert_allclose(short.coefficients[:, axis], expected, atol=1e-6)


@pytest.mark.parametrize("count", [2, 3, 5])
def test_a_path_starts_in_motion_keeps_its_limits_and_joins_smoothly(count):
    path = Trajectory.through(TOUR[:count], speed=3, start_velocity=(1, -2, 0.5))
    assert_allclose(path.evaluate(0.0, 1), (1, -2, 0.5, 0), atol=1e-9)
    assert_allclose(path.evaluate(path.breaks)[:, :3], TOUR[:count], atol=1e-9)
    assert max(peak(path, 1) / 3, peak(path, 2) / 4) == pytest.approx(1, abs=0.03)
    for order in (1, 2, 3):
        before, after = (path.evaluate(path.breaks[1:] + side, order) for side in (-1e-8, 1e-8))
        assert_allclose(before, after, atol=1e-5)


@pytest.mark.parametrize(
    ("goal", "velocity", "seconds"),
    [((8, 6, 0), (0, 0, 0), 5), ((20, 0, 0), (0, 3, 0), 10), ((0, 0, 0), (6, 0, 0), 6)],
)
def test_replanning_ten_times_a_second_arrives(goal, velocity, seconds):
    position = np.zeros(3)
    for _ in range(10 * seconds):
        path = Trajectory.through([position, goal], speed=3, start_velocity=velocity)
        assert peak(path, 2) < 4.04
        position, velocity = (path.evaluate(0.1, order)[:3] for order in (0, 1))
    assert_allclose([position, velocity], [goal, (0, 0, 0)], atol=0.02)


@pytest.mark.parametrize("velocity", [(1, 2), (np.nan, 0, 0), (1e9, 0, 0)])
def test_a_bad_start_velocity_is_named(velocity):
    with pytest.raises(InputError, match="`start_velocity`"):
        Trajectory.through(TOUR, start_velocity=velocity)
