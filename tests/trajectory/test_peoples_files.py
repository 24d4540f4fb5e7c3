"""Paths as spreadsheets, data sets and ground stations write them."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from gustline import InputError, Trajectory
from gustline.sim import Flight
from gustline.sim.recipe import Recipe
from gustline.trajectory.names import resolve
from gustline.trajectory.piecewise import peak

INPUTS = Path(__file__).with_name("inputs")
START, SECOND, THIRD, LAND = (0, 0, 1), (2.5, 1, 1.5), (-1.25, 3.25, 2), (4, -2.5, 1.75)
TIMES = np.arange(201) / 20


@pytest.fixture
def written(tmp_path):
    def write(header, *columns):
        rows = np.column_stack(np.broadcast_arrays(*columns))
        np.savetxt(tmp_path / "path.csv", rows, "%.9f", ",", header=header, comments="")
        return tmp_path / "path.csv"

    return write


@pytest.mark.parametrize(
    ("name", "waypoints"),
    [
        ("hash-label.csv", [START, SECOND, THIRD, LAND]),
        ("hash-header.csv", [START, SECOND, THIRD]),
        ("cp1252.csv", [START, SECOND, LAND]),
        ("cp1252-degree.csv", [(*START, 0), (*SECOND, np.pi / 2)]),
        ("utf16.txt", [START, SECOND]),
        ("aligned.txt", [START, SECOND, THIRD]),
        ("two-spaces.txt", [START, SECOND, (1.2, 3.2, 2)]),
        ("short-note.csv", [START, (2, 1, 1), (3, 3, 3)]),
    ],
)
def test_every_waypoint_is_kept(name, waypoints):
    path = Trajectory.load(INPUTS / name)
    knots = path.evaluate(path.breaks)[:, : len(waypoints[0])]
    apart = np.abs(knots[:, None] - waypoints).max(axis=2)
    assert_allclose(knots[apart.min(axis=1) < 1e-9], waypoints, atol=1e-9)
    assert apart[[0, -1], [0, -1]].max() < 1e-9


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("open-quote.csv", "line 2: .*quotation mark"),
        ("yaw-deg-samples.csv", "looks like degrees.*yaw_deg"),
        ("yaw-deg10.csv", "line 3: .*looks like degrees"),
        ("ned-samples.csv", "below z = 0, by up to 4 m.*north-east-down.*--axes ned"),
    ],
)
def test_a_doubtful_file_is_refused_with_its_cure(name, words):
    with pytest.raises(InputError, match=words):
        Trajectory.load(INPUTS / name)


@pytest.mark.parametrize("name", ["racing-header.csv", "euroc-header.csv", "tum-no-header.txt"])
def test_the_circle_of_each_data_set(name):
    path = Trajectory.load(INPUTS / name)
    x, y, z, yaw = path.evaluate(np.linspace(0, 6, 100)).T
    assert path.duration == pytest.approx(6)
    assert_allclose([np.hypot(x, y - 1.5) - 1.5, z - 2, yaw], 0, atol=1e-5)
    assert_allclose(path.evaluate(3)[:2], (0, 3), atol=1e-5)


def test_a_unit_may_be_spelt_out():
    path = Trajectory.load(INPUTS / "yaw-degrees-name.csv")
    assert_allclose(path.evaluate([0, 5, 10])[:, 3], np.radians([0, 45, 90]), atol=1e-4)


@pytest.mark.parametrize("yaw", [1.1 * TIMES, 2.1 * TIMES, 50.5 + TIMES / 10, np.floor(TIMES)])
@pytest.mark.parametrize("x", [0, TIMES], ids=["hover", "line"])
@pytest.mark.parametrize("header", ["time,x,y,z,yaw", ""])
def test_a_yaw_past_one_turn_needs_its_unit(written, header, x, yaw):
    with pytest.raises(InputError, match=r"degrees, but may be .* radians.*`yaw_deg` or `yaw_rad`"):
        Trajectory.load(written(header, TIMES, x, 0, 1, yaw))


def test_degrees_that_face_along_the_legs_are_not_taken_for_radians(written):
    # 90 rad is 117°, which is close to the second leg's direction.
    x, y = np.minimum(TIMES, 5), np.maximum(TIMES - 5, 0)
    with pytest.raises(InputError, match="looks like degrees"):
        Trajectory.load(written("time,x,y,z,yaw", TIMES, x - y / 5, y, 1, 90 * (TIMES > 5)))


@pytest.mark.parametrize(("name", "turn"), [("yaw_deg", 0.191986), ("yaw_rad", 11)])
def test_a_named_unit_settles_it(written, name, turn):
    path = Trajectory.load(written(f"time,x,y,z,{name}", TIMES, 0, 0, 1, 1.1 * TIMES))
    assert path.evaluate(10)[3] == pytest.approx(turn, abs=1e-5)


@pytest.mark.parametrize(("axes", "sign"), [("enu", 1), ("ned", -1)])
def test_a_quick_yaw_that_turns_with_the_path_is_in_radians(written, caplog, axes, sign):
    angle = 3 * TIMES
    file = written("time,x,y,z,yaw", TIMES, np.cos(angle), np.sin(angle), sign, angle + 1)
    start, end = Trajectory.load(file, axes=axes).evaluate([0, 10])[:, 3]
    assert (end - start, caplog.text) == (pytest.approx(30 * sign), "")


def test_a_path_that_starts_yawing_is_flown_once_its_unit_is_named(tmp_path):
    with pytest.raises(InputError, match=r"6\.4 turns in radians"):
        Trajectory.load(INPUTS / "starts-yawing.csv")
    text = (INPUTS / "starts-yawing.csv").read_text()
    (tmp_path / "path.csv").write_text(text.replace("yaw", "yaw_rad"))
    yawing, steady = (
        Recipe(trajectory=str(tmp_path / "path.csv"), duration=3, yaw=yaw).prepare().fly()
        for yaw in (None, "0")
    )
    assert yawing.rmse < 1.1 * steady.rmse
    assert_allclose(yawing.true_position[-1], (np.cos(1.5), np.sin(1.5), 1), atol=2e-3)


def test_a_yaw_by_another_name_is_not_ignored_but_its_rate_is(written):
    with pytest.raises(InputError, match="Rename or remove `desired_yaw`"):
        Trajectory.load(written("time,x,y,z,desired_yaw", TIMES, 0, 0, 1, 1))
    assert Trajectory.load(written("time,x,y,z,yaw_rate", TIMES, 0, 0, 1, 1)).evaluate(1)[3] == 0


@pytest.mark.parametrize(("pitch", "yaw"), [(0.5, 5.0), (np.pi / 2, 0.0)])
def test_a_quaternion_gives_the_yaw_of_an_upright_body(written, pitch, yaw):
    angles = np.column_stack(np.broadcast_arrays(TIMES / 2, pitch, -0.3))
    xyzw = Rotation.from_euler("ZYX", angles).as_quat()
    for header in ("", "#timestamp,tx,ty,tz,qx,qy,qz,qw"):
        path = Trajectory.load(written(header, TIMES, 0, 0, 1, *xyzw.T))
        assert path.evaluate(10)[3] == pytest.approx(yaw, abs=1e-6)


def test_eight_other_columns_are_not_taken_for_tum(written):
    with pytest.raises(InputError, match="is not TUM"):
        Trajectory.load(written("", TIMES, 0, 0, 1, 2, 0, 0, 0))


def test_north_east_down_is_converted(gustline, written, tmp_path):
    path = resolve(INPUTS / "ned-samples.csv", axes="ned")
    assert_allclose(path.evaluate(1.9), (0.911357, 1.379674, 0.743270, 0), atol=1e-5)
    assert resolve(INPUTS / "ned-samples.csv", axes="enu").evaluate(6)[2] == pytest.approx(-4)

    # 1 m north, 2 m east and 3 m up, facing 30° east of north.
    columns, right = (1, 2, -3, [np.pi / 6]), (2, 1, 3, np.pi / 3)
    assert_allclose(Trajectory.load(written("north,east,down,yaw", *columns)).evaluate(0), right)
    Trajectory.hover((1, 2, -3), yaw=np.pi / 6).save(tmp_path / "pieces.csv")
    assert_allclose(Trajectory.load(tmp_path / "pieces.csv", axes="ned").evaluate(0), right)
    flags = ("--axes", "ned", "--duration", 0.05, "--out", tmp_path)
    assert gustline("fly", written("x,y,z,yaw", *columns), *flags)[0] == 0
    assert_allclose(Flight.load(tmp_path / "flight.parquet").reference[0], right[:3])


# At 10° of latitude, WGS 84's degrees are 110,608 m north and 109,639 m east.
NORTH, EAST = 0.00018 * 110_608, 0.00018 * 109_639


@pytest.fixture
def mission(tmp_path):
    def write(*items):
        """Each item is a frame, a command and seven parameters. Home is 100 m above the sea."""
        rows = [(0, 16, 0, 0, 0, 0, 10, 20, 100), (3, 22, 0, 0, 0, 0, 0, 0, 5), *items]
        lines = ["\t".join(map(str, (i, 0, *row, 1))) for i, row in enumerate(rows)]
        (tmp_path / "m.waypoints").write_text("\n".join(["QGC WPL 110", *lines]))
        return tmp_path / "m.waypoints"

    return write


@pytest.mark.parametrize("name", ["mission.plan", "mission.waypoints"])
def test_a_mission_goes_north_and_then_east_along_its_legs(name):
    path = Trajectory.load(INPUTS / name)
    x, y, z, _ = path.evaluate(np.linspace(0, path.duration, 500)).T
    assert_allclose([x[[0, -1]], y[[0, -1]]], [(0, EAST), (0, NORTH)], atol=2e-3)
    assert np.minimum(np.abs(x), np.abs(y - NORTH)).max() < 2e-3
    assert_allclose(z, 5 + 3 * x / EAST, atol=2e-3)
    assert peak(path, 2) == pytest.approx(2.5, rel=1e-3)
    assert peak(resolve(INPUTS / name, speed=2), 1) == pytest.approx(2)


def test_a_mission_keeps_its_speed_holds_and_altitudes_and_names_the_rest(mission, caplog):
    path = Trajectory.load(
        mission(
            (2, 178, 1, 2, -1, 0, 0, 0, 0),
            (0, 16, 7, 0, 0, 0, 10.00018, 20, 105),
            (2, 206, 25, 0, 0, 0, 0, 0, 0),
            (3, 21, 0, 0, 0, 0, 10.00018, 20.00018, 0),
        )
    )
    assert_allclose(path.evaluate(path.duration)[:3], (EAST, NORTH, 5), atol=2e-3)
    assert path.duration == pytest.approx(7 + (NORTH + EAST) / 2 + 2 * 1.5, abs=0.01)
    assert "item 4 (camera)" in caplog.text and "above item 5 (land)" in caplog.text


@pytest.mark.parametrize(
    ("items", "words"),
    [
        ([(2, 177, 1, 3, 0, 0, 0, 0, 0), (3, 18, 2, 0, 5, 0, 10, 20, 5)], "jump.*3 .loiter turns"),
        ([(10, 16, 0, 0, 0, 0, 10, 20, 5)], "item 2, whose altitude is not from home"),
        ([(2, 20, 0, 0, 0, 0, 0, 0, 0), (3, 16, 0, 0, 0, 0, 10, 20, 5)], "follows item 2 .return"),
        ([(3, 16, 0, 0, 0, 0, -10, -160, 5)], "not within 100 km"),
        ([(3, 16, 0, 0)], "line 4"),
    ],
)
def test_items_that_cannot_be_flown_are_named(mission, items, words):
    with pytest.raises(InputError, match=f"m.waypoints: .*{words}"):
        Trajectory.load(mission(*items))


def test_a_survey_is_flown_and_a_structure_scan_is_named(tmp_path):
    plan = json.loads((INPUTS / "mission.plan").read_text())
    take_off, *others = plan["mission"]["items"]

    def load(**item):
        plan["mission"]["items"] = [take_off, {"type": "ComplexItem"} | item]
        (tmp_path / "m.plan").write_text(json.dumps(plan))
        return Trajectory.load(tmp_path / "m.plan")

    path = load(complexItemType="survey", TransectStyleComplexItem={"Items": others})
    assert_allclose(path.evaluate(path.duration)[:3], (EAST, NORTH, 8), atol=2e-3)
    with pytest.raises(InputError, match=r"item 2 \(StructureScan\) cannot be flown"):
        load(complexItemType="StructureScan")
