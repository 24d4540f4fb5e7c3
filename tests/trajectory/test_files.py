import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gustline import InputError, Trajectory, Vehicle
from gustline.trajectory.feasibility import demand
from gustline.trajectory.names import SHAPES, resolve
from gustline.trajectory.piecewise import peak

CRAZYFLIE = Vehicle.load("crazyflie")
PIECE = ",".join(["0"] * 32)


@pytest.fixture
def written(tmp_path):
    def write(text):
        (tmp_path / "path.csv").write_text(text)
        return tmp_path / "path.csv"

    return write


def test_the_stored_samples_open(samples):
    pieces = Trajectory.load(samples / "trajectory-pieces.csv")
    assert_allclose(pieces.evaluate([0.5, 3]), [[0.25, 0, 1, 0], [5, 1, 1, 0.5]])
    timed = Trajectory.load(samples / "trajectory-samples.csv")
    assert_allclose(timed.evaluate(1.25), [1.25, 0.15625, 1.5, 0.25], atol=1e-6)
    tour = Trajectory.load(samples / "trajectory-waypoints.csv")
    assert np.abs(tour.evaluate(tour.breaks) - [1.5, 2.25, 2, 0]).max(axis=1).min() < 1e-9


def test_a_saved_path_is_exact_and_reads_as_crazyswarm_reads_it(tmp_path):
    path = Trajectory.random(count=3, yaw="path")
    path.save(tmp_path / "out.csv")
    assert_allclose(Trajectory.load(tmp_path / "out.csv").coefficients, path.coefficients, atol=0)
    rows = np.loadtxt(tmp_path / "out.csv", delimiter=",", skiprows=1, usecols=range(33))
    values = [np.polyval(rows[1, start : start + 8][::-1], 0.01) for start in (1, 9, 17, 25)]
    assert_allclose(values, path.evaluate(rows[0, 0] + 0.01))


def test_the_real_files_suit_a_crazyflie(shared):
    eight = resolve(shared / "trajectories/figure8.csv", vehicle=CRAZYFLIE)
    assert_allclose(eight.evaluate(1.05), [0.396058, -0.445604, 0, 0])
    tour = resolve(shared / "trajectories/waypoints1.csv", vehicle=CRAZYFLIE)
    points = np.loadtxt(shared / "trajectories/waypoints1.csv", delimiter=",")
    assert_allclose(tour.evaluate(tour.breaks)[:, :3], points, atol=1e-9)
    for need in (demand(eight, CRAZYFLIE), demand(tour, CRAZYFLIE)):
        assert 0.25 < need.least < need.most < 0.76


@pytest.mark.parametrize(
    "text",
    [
        "time,x,y,z,yaw\n0,0,0,1,0\n2,1,0,1,1.5707963\n",
        "0,0,0,1,0\n2,1,0,1,1.5707963\n",
        "Yaw_deg;Z (cm);Y [m];X;note;T_ms\n0;100;0;0;a;5000\n90;100;0;1;b;7000\n",
    ],
)
def test_columns_are_found_by_name_and_unit(written, text):
    assert_allclose(Trajectory.load(written(text)).evaluate(1), [0.5, 0, 1, np.pi / 4], atol=1e-6)


def test_yaw_that_wraps_between_pieces_is_unwrapped_and_a_jump_is_reported(written, caplog):
    rows = np.zeros((2, 33))
    rows[:, 0], rows[:, 25], rows[1, 1] = 1, (np.pi, -np.pi), 0.5
    path = Trajectory.load(written("\n".join(",".join(map(str, row)) for row in rows)))
    assert_allclose(path.evaluate([0, 2])[:, 3], np.pi)
    assert "line 2: this piece starts 0.5 m" in caplog.text


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "empty"),
        ("x,y,z\n", "no rows|no table|numbers"),
        ("x,y,z\n0,0,0\n1,nan,0\n", "line 3"),
        ("time,x,y,z\n0,0,0,0\n2,1,0,0\n1,2,0,0\n", "line 4.*Sort"),
        ("tme,x,y,z\n0,0,0,0\n2,1,0,0\n", "`time`.*`tme`"),
        ("time,x,y\n0,0,0\n1,1,1\n", "no column `z`"),
        ("x (ft),y,z\n0,0,0\n", "unknown unit"),
        ("0,0,0,0\n1,1,1,1\n", "Add a first line"),
        ("x,y,z,yaw\n0,0,0,0\n1,0,0,90\n", "line 3.*yaw_deg"),
        (f"1,{PIECE}\n-1,{PIECE}\n", "line 2.*`duration`"),
        (f"1e9,{PIECE}\n", "seconds"),
    ],
)
def test_bad_files_name_the_file_the_place_and_the_cure(written, text, words):
    with pytest.raises(InputError, match=f"path.csv.*({words})"):
        Trajectory.load(written(text))


@pytest.mark.parametrize("name", SHAPES)
def test_every_shape_is_flyable_as_it_comes(name):
    vehicle = Vehicle.load("hummingbird") if name == "loop" else CRAZYFLIE
    assert not demand(resolve(name, vehicle=vehicle), vehicle).overloads


@pytest.mark.parametrize(
    "name", ["circle:speed=9", "Lemniscate", "knot:scale=0.5", "random:seed=2", "thesis_circle"]
)
def test_speed_overrides_a_shapes_own(name):
    assert peak(resolve(name, speed=3), 1) == pytest.approx(3, rel=1e-3)


def test_speed_replays_a_timed_file(samples):
    assert peak(resolve(samples / "trajectory-pieces.csv", speed=7), 1) == pytest.approx(7)


def test_waypoints_slow_down_for_the_vehicle(samples):
    file = samples / "trajectory-waypoints.csv"
    assert demand(resolve(file, speed=50, acceleration=50), CRAZYFLIE).overloads
    assert not demand(resolve(file, speed=50, vehicle=CRAZYFLIE), CRAZYFLIE).overloads


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("cirle", "Did you mean `circle`"),
        ("absent.csv", "no such file"),
        ("circle:sped=3", "choose from radius, speed"),
        ("circle:speed=fast", "give a number"),
        ("circle:speed=1,speed=2", "twice"),
        ("random:seed=1.5", "whole number"),
        ("knot:rate=0", "above 0"),
        ("hover:yaw=north", "radians"),
    ],
)
def test_bad_names_exit_with_one_message(gustline, name, words):
    code, output, errors = gustline("plan", name)
    assert (code, output) == (2, "")
    assert name in errors and words in errors


def test_plan_says_where_thrust_runs_out(gustline, tmp_path):
    arguments = ("plan", "standard-circle:speed=14", "--vehicle", "crazyflie")
    code, output, _ = gustline(*arguments, "--out", tmp_path / "out.csv")
    assert code == 0 and "to 25.00 s it needs 11" in output
    assert Trajectory.load(tmp_path / "out.csv").duration == pytest.approx(25)
    (overload,) = json.loads(gustline(*arguments, "--json")[1])["thrust"]["overloads"]
    assert overload["worst"] == pytest.approx(0.03 * np.hypot(9.81, 19.6) / 0.575, rel=0.01)
    assert 7 < overload["start"] < 8.5


def test_a_drop_faster_than_gravity_is_an_overload():
    drop = Trajectory.through([(0, 0, 20), (0, 0, 0)], speed=30, acceleration=12)
    (overload,) = demand(drop, Vehicle.load("hummingbird")).overloads
    assert (overload.kind, overload.worst) == ("falling", pytest.approx(12, rel=0.01))


def test_plan_keeps_its_input(gustline, written):
    file = written("0,0,0\n1,1,1\n")
    assert gustline("plan", file, "--out", file)[0] == 2
    assert file.read_text() == "0,0,0\n1,1,1\n"
