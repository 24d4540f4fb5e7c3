import json
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import BSpline

from gustline import InputError, Trajectory
from gustline.sim.recipe import Recipe
from gustline.study import Study
from gustline.trajectory import barrier
from gustline.trajectory.piecewise import peak, probe_times
from gustline.trajectory.spline import Spline

GATES = np.array(
    [
        *((-6, 3, 1), (-1, -2, 4), (8, 7, 1), (8, -5, 1.2)),
        *((-4, -7, 3.6), (-4, -7, 0.8), (5, -1, 1), (-3, 6, 1.2)),
    ]
)


def swing_and_lowest(path, points):
    positions = path.evaluate(probe_times(path))[:, None, :3]
    starts, legs = points[:-1], np.diff(points, axis=0)
    shares = (((positions - starts) * legs).sum(axis=2) / (legs**2).sum(axis=1)).clip(0, 1)
    apart = np.linalg.norm(starts + shares[..., None] * legs - positions, axis=2)
    return apart.min(axis=1).max(), positions[..., 2].min()


def assert_passes_smoothly(path, rows):
    knots = path.evaluate(path.breaks)[:, : rows.shape[1]]
    apart = np.abs(knots - rows[:, None]).max(axis=2)
    assert apart.min(axis=1).max() < 1e-6
    assert (np.diff(apart.argmin(axis=1)) > 0).all()
    for order in (1, 2, 3):
        before, after = (path.evaluate(path.breaks + side, order) for side in (-1e-8, 1e-8))
        assert_allclose(before, after, atol=1e-3)


@pytest.fixture
def gates_file(tmp_path):
    np.savetxt(tmp_path / "gates.csv", GATES, delimiter=",", header="x,y,z", comments="")
    return tmp_path / "gates.csv"


def test_the_spline_is_scipys():
    random = np.random.default_rng(0)
    spline = Spline(random.uniform(0.1, 2, 9), random.normal(size=(14, 4)))
    path = spline.piecewise()
    t = probe_times(path)
    expected = BSpline(np.pad(path.breaks, 5, mode="edge"), spline.controls, 5)
    assert_allclose(path.evaluate(t), expected(t), atol=1e-10)


def test_the_gradient_is_the_costs():
    random = np.random.default_rng(0)
    spline = Spline(random.uniform(1, 2, 9), random.normal(size=(14, 4)))
    course, weights = barrier.Course(np.eye(4)[:2], np.array([9])), random.uniform(1, 2, 9)
    bounds = barrier.Bounds(lambda flat, point, _: [point / 5, flat[:, 1] * flat[0, 3] / 3000])
    step = np.zeros((17, 5))
    step[7:11, :4], step[4:13, 4] = random.normal(size=(4, 4)), random.normal(size=9)
    ends = [barrier._stepped(spline, course, size * step) for size in (1e-6, -1e-6)]
    ahead, behind = (barrier._cost(end, bounds.slack(end, course.legs), weights) for end in ends)
    gradient = barrier._model(spline, course, bounds, weights, 0.0)[1]
    assert gradient @ step.ravel() == pytest.approx((ahead - behind) / 2e-6, rel=1e-5)


@pytest.mark.parametrize(("corridor", "most"), [(None, 0.5), (0.05, 0.05)])
def test_gates_are_passed_near_the_legs_and_above_the_ground(corridor, most):
    path, plain = (Trajectory.through(GATES, corridor=each) for each in (corridor, math.inf))
    assert swing_and_lowest(plain, GATES) == pytest.approx((4.6, -1.2), abs=0.1)
    swing, lowest = swing_and_lowest(path, GATES)
    assert most / 2 < swing <= most and lowest >= 0.4
    assert peak(path, 2) == pytest.approx(4) and path.duration < plain.duration
    assert_passes_smoothly(path, GATES)


def test_long_legs_are_cruised():
    path = Trajectory.through([(0, 0, 2), (500, 0, 2), (500, 300, 2)], speed=5)
    assert peak(path, 1) < 5.001 and path.duration < 1.05 * 800 / 5


@pytest.mark.parametrize("seed", range(4))
def test_uneven_waypoints_on_the_ground_and_far_away_keep_to_it(seed):
    random = np.random.default_rng(seed)
    points = np.cumsum(random.normal(size=(8, 3)) * 10 ** random.uniform(-2, 2, (8, 1)), axis=0)
    points = points - (4e6, 0, points[:, 2].min())
    yaw = random.uniform(-1.5, 1.5, 8)
    path = Trajectory.through(points, yaw=yaw, speed=3)
    swing, lowest = swing_and_lowest(path, points)
    assert swing <= 0.5 and lowest >= -0.01
    assert path.duration < 1.2 * np.linalg.norm(np.diff(points, axis=0), axis=1).sum() / 3 + 15
    assert_passes_smoothly(path, np.column_stack([points, yaw]))


@pytest.mark.parametrize(
    "options",
    [{"corridor": 0}, {"corridor": math.nan}, {"corridor": 1, "start_velocity": (1, 0, 0)}],
)
def test_a_bad_corridor_is_named(options):
    with pytest.raises(InputError, match="`corridor`"):
        Trajectory.through(GATES, **options)


def test_plan_takes_the_corridor_for_waypoints_alone(gustline, gates_file, tmp_path):
    out = tmp_path / "out.csv"
    options = ("--vehicle", "x500", "--corridor", 0.2, "--out", out, "--json")
    assert not json.loads(gustline("plan", gates_file, *options)[1])["thrust"]["overloads"]
    assert 0.1 < swing_and_lowest(Trajectory.load(out), GATES)[0] <= 0.2
    code, _, errors = gustline("plan", "circle", "--corridor", 1)
    assert code == 2 and "--corridor" in errors


@pytest.mark.parametrize(("first", "swing"), [("", 4.6), ("format = 1", 4.6), ("format = 2", 0.5)])
def test_a_stored_study_keeps_its_path(gates_file, tmp_path, first, swing):
    (tmp_path / "study.toml").write_text(f'{first}\n[flight]\ntrajectory = "gates.csv"')
    path = Recipe(**Study.load(tmp_path / "study.toml").fixed).load()[1]
    assert swing_and_lowest(path, GATES)[0] == pytest.approx(swing, abs=0.1)


def test_the_stored_study_of_format_2_opens(samples):
    assert Study.load(samples / "study-2.toml").fixed["corridor"] == 0.2
