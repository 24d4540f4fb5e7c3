import numpy as np
import pytest
from msgspec.structs import replace

from gustline import InputError, Trajectory, Vehicle
from gustline.trajectory.feasibility import demand, thrust_fractions
from gustline.trajectory.piecewise import peak
from gustline.vehicle import Drag

X500 = Vehicle.load("x500")
CORNER = [(0, 0, 1), (8, 0, 1), (8, 6, 2)]


def test_the_commands_reach_the_reserve_and_no_further():
    path = Trajectory.fastest(CORNER, X500, reserve=0.3, yaw=[0, 0.5, 0.2])
    t = np.linspace(0, path.duration, 20_000)
    speeds = np.sqrt(thrust_fractions(path, X500, t))
    commands = (speeds + X500.motor.time_constant * np.gradient(speeds, t, axis=0)) ** 2
    hover = X500.hover_fractions.max()
    assert commands.max() == pytest.approx(1 - 0.3 * (1 - hover), abs=0.01)
    assert commands.min() > 0.3 * hover - 0.01
    assert np.abs(path.evaluate(path.breaks) - (8, 0, 1, 0.5)).max(axis=1).min() < 1e-9


def test_drag_sets_the_top_speed():
    vehicle = replace(X500, drag=Drag(linear=(2.0, 2.0, 2.0)))
    path = Trajectory.fastest([(0, 0, 0), (150, 0, 0)], vehicle, corridor=0.1)
    hover, weight = X500.hover_fractions.max(), X500.mass * 9.81
    sideways = weight * np.sqrt(((1 - 0.15 * (1 - hover)) / hover) ** 2 - 1)
    assert peak(path, 1) == pytest.approx(sideways / 2.0, rel=0.03)
    assert not demand(path, vehicle).overloads


def test_plan_writes_it_within_a_given_speed(gustline, tmp_path):
    np.savetxt(tmp_path / "w.csv", CORNER, delimiter=",")
    options = ("--vehicle", "x500", "--fastest", "--speed", 5, "--out", tmp_path / "p.csv")
    code, output, _ = gustline("plan", tmp_path / "w.csv", *options)
    assert code == 0 and "exceeds" not in output
    path = Trajectory.load(tmp_path / "p.csv")
    assert peak(path, 1) == pytest.approx(5, rel=0.02) and path.duration < 4


@pytest.mark.parametrize(
    ("points", "options", "words"),
    [
        (CORNER, {"reserve": 15}, "`reserve`"),
        (CORNER, {"yaw": "path"}, "`yaw`"),
        ([(0, 0, 1)] * 2, {}, "two waypoints"),
        (np.zeros((201, 3)), {}, "200"),
    ],
)
def test_bad_input_is_named(points, options, words):
    with pytest.raises(InputError, match=words):
        Trajectory.fastest(points, X500, **options)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--fastest"], "--vehicle"),
        (["--fastest", "--vehicle", "x500"], "waypoints"),
        (["--reserve", 0.2], "--fastest"),
    ],
)
def test_plan_names_what_is_missing(gustline, options, words):
    code, _, errors = gustline("plan", "circle", *options)
    assert code == 2 and words in errors
