import casadi as ca
import numpy as np
import pytest
from numpy.testing import assert_allclose

from gustline import InputError, Trajectory
from gustline.trajectory.piecewise import peak
from gustline.trajectory.standard import (
    standard_circle,
    standard_knot,
    thesis_circle,
    thesis_random,
)


def ramp(t, rise):
    s = t / rise
    return ca.if_else(s < 1, rise * (2.5 * s**4 - 3 * s**5 + s**6), t - rise / 2)


def circle(t):
    angle = 12 * ramp(t, 10) / 10
    return ca.vertcat(10 * ca.cos(angle), 10 * ca.sin(angle), 10, 0)


def knot(t):
    a = 0.8 * ramp(t, 5)
    return ca.vertcat(8 * ca.sin(a), 4 * ca.sin(2 * a), 10 + 4 / 3 * ca.sin(3 * a), 0)


@pytest.mark.parametrize(
    ("path", "formula"), [(standard_circle(12), circle), (standard_knot(0.8), knot)]
)
def test_standard_paths_follow_their_formulas_through_snap(path, formula):
    t, times = ca.SX.sym("t"), np.linspace(0.001, 24.999, 700)
    expression = formula(t)
    assert path.duration == 25
    for order, tolerance in enumerate((1e-9, 1e-8, 1e-6, 1e-5, 1e-3)):
        expected = ca.Function("f", [t], [expression])(times[None]).full().T
        assert_allclose(path.evaluate(times, order), expected, atol=tolerance)
        expression = ca.jacobian(expression, t)


@pytest.mark.parametrize("make", [Trajectory.circle, Trajectory.lemniscate])
@pytest.mark.parametrize("duration", [3.0, 25.0])
def test_shapes_reach_their_speed_from_rest_to_rest(make, duration):
    path = make(radius=2, speed=3, duration=duration, height=1.5)
    assert path.duration == pytest.approx(duration)
    assert 2 < peak(path, 1) <= 3 + 1e-6
    assert peak(path, 1) == pytest.approx(3, rel=1e-3) or duration < 10
    assert_allclose(path.evaluate(path.breaks)[:, 2], 1.5)
    for order in (1, 2, 3):
        assert_allclose(path.evaluate([0, duration], order), 0, atol=1e-6)


def test_outside_its_time_a_path_rests_at_its_ends():
    path = standard_knot()
    assert_allclose(path.evaluate([-1, 30, np.inf]), path.evaluate([0, 25, 25]))
    assert not path.evaluate([-1, 30], 1).any()
    assert path.evaluate(25, 1).any()
    assert path.evaluate(np.ones((2, 5))).shape == (2, 5, 4)


def test_a_standard_path_cut_short_within_its_ramp_starts_the_same():
    assert_allclose(standard_knot(duration=3).evaluate([1, 9]), standard_knot().evaluate([1, 3]))


def test_shifting_and_slowing_make_new_paths():
    path = standard_knot()
    assert_allclose(path.shifted((1, 2, 3)).evaluate(7) - path.evaluate(7), [1, 2, 3, 0])
    assert_allclose(path.slowed(2).evaluate(14, 2), path.evaluate(7, 2) / 4)
    with pytest.raises(ValueError, match="read-only"):
        path.coefficients[0] = 0


def test_yaw_along_a_circle_is_its_tangent_and_winds_on():
    path = Trajectory.circle(radius=3, speed=3, yaw="path")
    t = np.linspace(0, 25, 500)
    x, y, _, yaw = path.evaluate(t).T
    error = np.abs(yaw - np.unwrap(np.arctan2(y, x)) - np.pi / 2)
    assert error.max() < 0.04
    assert error[(t > 4) & (t < 21)].max() < 1e-3
    assert_allclose(np.hypot(x, y), 3, atol=1e-8)


def test_yaw_along_the_path_stays_calm_on_reversals_and_climbs():
    t = np.linspace(0, 20, 4000)
    there_and_back = Trajectory.through([(0, 0, 0), (0, 3, 0), (0, 0, 0)], yaw="path")
    assert there_and_back.evaluate(0)[3] == pytest.approx(np.pi / 2, abs=0.01)
    assert np.cos(there_and_back.evaluate(99)[3] + np.pi / 2) == pytest.approx(1, abs=1e-3)
    assert np.abs(there_and_back.evaluate(t, 1)[:, 3]).max() < 4.5
    climb = Trajectory.through([(0, 0, 0), (0, 0, 3)], yaw="path")
    assert not climb.evaluate(t)[:, 3].any()


@pytest.mark.parametrize(
    ("v_max", "duration", "top"), [(3, 26.3, 3.2), (6, 16.2, 5.4), (9, 13.6, 6.7), (12, 12.4, 7.7)]
)
def test_the_thesis_paths_match_its_logs(v_max, duration, top):
    tour, lap = thesis_random(v_max), thesis_circle(v_max)
    assert tour.duration + 1.2 == pytest.approx(duration)
    assert peak(tour, 1) == pytest.approx(top, rel=0.07)
    assert lap.duration == pytest.approx(4 * np.pi * 10 / v_max)
    speeds = np.linalg.norm(lap.evaluate(lap.duration * np.linspace(0, 1, 5), 1), axis=1)
    assert_allclose(speeds / v_max, [0, 0.5, 1, 0.5, 0], atol=1e-8)
    assert_allclose(lap.evaluate(lap.duration), lap.evaluate(0), atol=1e-8)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Trajectory.circle(radius=-1), "`radius` is -1"),
        (lambda: Trajectory.circle(speed=np.nan), "`speed` is nan"),
        (lambda: Trajectory.circle(ramp=20), "half the `duration`"),
        (lambda: Trajectory.circle(duration=1e6), "limit of 86400"),
        (lambda: Trajectory.circle(radius=1e-5), "too many laps"),
        (lambda: Trajectory.circle(yaw="north"), "'path'"),
        (lambda: Trajectory.hover((1, 2)), "three finite numbers"),
        (lambda: Trajectory([0, 0], np.zeros((1, 4, 8))), "rise"),
    ],
)
def test_bad_values_are_named(make, words):
    with pytest.raises(InputError, match=words):
        make()
