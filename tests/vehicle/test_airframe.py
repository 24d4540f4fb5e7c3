from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from benchmarks.cases import HEXAROTOR
from gustline import InputError, Vehicle
from gustline.vehicle import GRAVITY, Frame, Motor
from gustline.vehicle.airframe import PRESETS

GOOD = (Path(__file__).parents[1] / "samples" / "vehicle.toml").read_text()
INERTIA = "[0.012, 0.013, 0.022]"


@pytest.fixture
def changed(tmp_path):
    def write(old, new):
        assert old in GOOD
        (tmp_path / "mine.toml").write_text(GOOD.replace(old, new))
        return tmp_path / "mine.toml"

    return write


@pytest.mark.parametrize(
    ("name", "thrust_to_weight"), [("crazyflie", 1.95), ("hummingbird", 3.42), ("x500", 1.69)]
)
def test_presets_hover_level(name, thrust_to_weight):
    vehicle = Vehicle.load(name.upper())
    assert vehicle.name in PRESETS
    assert_allclose(vehicle.hover_fractions, 1 / thrust_to_weight, rtol=0.005)


def test_the_crazyflie_is_rotorpys():
    theirs = pytest.importorskip("rotorpy.vehicles.crazyflie_params").quad_params
    ours = Vehicle.load("crazyflie")
    assert (ours.mass, *ours.inertia) == tuple(theirs[key] for key in ("mass", "Ixx", "Iyy", "Izz"))
    assert ours.motor.full_thrust == theirs["k_eta"] * theirs["rotor_speed_max"] ** 2
    assert ours.motor.yaw_arm == theirs["k_m"] / theirs["k_eta"]
    assert ours.arm == pytest.approx(0.043, rel=1e-4)


def test_the_stored_sample_opens_as_a_vehicle_and_as_a_frame(samples):
    vehicle = Vehicle.load(samples / "vehicle.toml")
    assert vehicle.drag.linear == (0.25, 0.25, 0)
    assert Frame.load(samples / "vehicle.toml").rotors == vehicle.rotors
    wrench = vehicle.allocation @ vehicle.hover_fractions
    assert_allclose(wrench, [1.25 * GRAVITY, 0, 0, 0], atol=1e-12)


def test_a_front_left_cw_rotor_rolls_right_pitches_up_and_yaws_left(samples):
    vehicle = Vehicle.load(samples / "vehicle.toml")
    assert_allclose(vehicle.allocation[:, 2], [8.1, 8.1 * 0.15, -8.1 * 0.125, 8.1 * 0.015])


def test_a_saved_vehicle_comes_back(tmp_path, changed):
    full = Vehicle.load(changed(INERTIA, "[[0.012, 0, 0.001], [0, 0.013, 0], [0.001, 0, 0.022]]"))
    assert full.inertia_matrix[0, 2] == 0.001
    for vehicle in (HEXAROTOR, full):
        vehicle.save(tmp_path / "saved.toml")
        again = Vehicle.load(tmp_path / "saved.toml")
        assert again == vehicle and hash(again) == hash(vehicle)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (GOOD, "", "empty"),
        (GOOD, "# nothing\n", "add the missing key `mass`"),
        ("mass = 1.25", "", "add the missing key `mass`"),
        ("mass =", "mas =", "`mas`; did you mean `mass`"),
        ("max_speed", "maxspeed", "`motor.maxspeed`; did you mean `max_speed`"),
        ("max_speed = 900.0", "", "in `motor`: add the missing key `max_speed`"),
        ("[motor]", "[motors]", "did you mean `motor`"),
        ("1.25", "-1.25", "`mass` is -1.25; give a value above 0"),
        ("1.25", "nan", "`mass` is NaN"),
        ("1.25", "inf", "`mass` is inf"),
        ("1.25", "1,25", r"not valid TOML.*line 3"),
        ("1.25", '"heavy"', "in `mass`.*give a number"),
        ("1.25", "true", "in `mass`.*give a number"),
        ("1.25", "1250", "too heavy to hover.*kg"),
        ("900.0", "90000.0", "cannot throttle down.*rad/s"),
        ("900.0", "1e200", r"check.*\[motor\]"),
        ("0.03", "30", "`time_constant` is 30.*seconds"),
        (INERTIA, "[0.01, 0.01, 0.05]", "`inertia` is impossible"),
        (INERTIA, "[0.01, -0.01, 0.01]", "`inertia` is impossible"),
        (INERTIA, "[12000, 13000, 22000]", "kg m²"),
        (INERTIA, "[1e-12, 1e-12, 1e-12]", "kg m²"),
        (INERTIA, "[0.01, 0.01]", "three finite numbers"),
        (INERTIA, "[[0.01, 0.005, 0], [0, 0.01, 0], [0, 0, 0.02]]", "symmetric"),
        ('"ccw"', '"cw"', "cannot control yaw.*`spin`"),
        ('"ccw"', '"left"', r"`rotors\[0\].spin`.*choose from c?cw, c?cw"),
        ("0.125", "0", "one line"),
        ("0.125", "125", r"rotors\[0\].*metres"),
        ("[-0.125,", "[0.05,", "cannot hover level"),
        ("[0.125, -0.15, 0.0]", "[0.125, -0.15]", r"rotors\[0\].position.*give.* 3"),
        (GOOD[GOOD.rindex("[[rotors]]") :], "", "3 entries; give 4 to 16"),
        ("format = 1", "format = 2", "newer"),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_vehicle_names_the_file_the_place_and_the_cure(changed, old, new, words):
    with pytest.raises(InputError, match=f"mine.toml: .*{words}"):
        Vehicle.load(changed(old, new))


def test_a_frame_is_not_yet_a_vehicle(tmp_path):
    Frame(mass=1.0, rotors=HEXAROTOR.rotors).save(tmp_path / "frame.toml")
    assert Frame.load(tmp_path / "frame.toml").rotor_count == 6
    with pytest.raises(InputError, match="gustline identify"):
        Vehicle.load(tmp_path / "frame.toml")


@pytest.mark.parametrize("name", ["humingbird", "a" * 5000], ids=["misspelt", "over-long"])
def test_an_unknown_name_lists_the_presets(name):
    with pytest.raises(InputError, match="crazyflie, hummingbird, x500"):
        Vehicle.load(name)


def test_throttle_maps_to_thrust_through_idle_speed_or_a_curve():
    by_speed = Motor(
        thrust_coefficient=1e-5,
        torque_coefficient=1e-7,
        max_speed=1000.0,
        idle_speed=200.0,
        time_constant=0.02,
    )
    assert_allclose(by_speed.thrust_fraction(np.array([0, 0.5, 1])), [0.2**2, 0.6**2, 1])
    by_command = Motor(
        max_thrust=5.0,
        torque_per_thrust=0.01,
        time_constant=0.02,
        thrust_curve=(-0.1, 0.6, 0.5),
        voltage=16.0,
    )
    assert_allclose(by_command.thrust_fraction(np.array([0, 1]), voltage=8.0), [0, 0.325])
