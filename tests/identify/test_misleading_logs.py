"""Logs that are sound in form, and would give a wrong value if taken at their word."""

import os
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from benchmarks.mixed_flights import CLEAN, PAPER, Sensors, flight, tracked, truth
from gustline import InputError, Vehicle
from gustline.identify import Identification, identify
from gustline.identify.flights.resampling import as_measured
from gustline.identify.flights.survey import survey
from gustline.identify.train import train
from gustline.logs import Signal, read_logs
from gustline.vehicle import Frame

LOG = flight(sensors=Sensors(0.02, 0.1, 0.003), rate=200, duration=20, commands=True)
TRACKED = tracked(LOG)


@cache
def identified(folder, name):
    return identify(read_logs(folder / name), Frame.load(folder / "frame.toml"))


@pytest.fixture
def result(shared):
    return lambda name: identified(shared / "inputs" / "logs", name)


def holds(result, name, true):
    found = result.parameters[name]
    return found.low <= true <= found.high


def test_sensors_askew_are_no_wind(result):
    assert holds(result("askew-still-air.csv"), "wind_x", 0)
    assert holds(result("askew-still-air.csv"), "wind_y", 0)


def test_a_hop_whose_thrust_is_linear_in_the_speed_gives_its_hover_throttle(result):
    found = result("hop-slow-rpm.csv")
    assert found.parameters["hover_throttle"].value == pytest.approx(0.45, abs=0.005)
    assert holds(found, "max_thrust", 1.3 * 9.81 / 4 / 0.45)


def test_held_and_interpolated_motors_are_as_slow_as_their_source(result):
    assert "10 Hz" in result("held-commands.csv").undetermined["time_constant"]
    assert "10 Hz" in result("interpolated-rpm.csv").undetermined["inertia_xx"]


def test_a_quaternion_in_the_other_order_is_named(result):
    found = result("quaternion-xyzw.csv")
    assert "disagrees with the gyro, and would agree if read in the order xyzw" in found.warnings[0]
    assert "xyzw" in found.undetermined["wind_x"]


def test_thrust_that_is_linear_in_the_speed_leaves_the_inertia_right():
    speeds = Signal(LOG.gyro.time, LOG.rotor_speeds.values**2 / 212)
    found = identify([replace(LOG, rotor_speeds=speeds, commands=None)], PAPER)
    assert found.parameters["inertia_xx"].value == pytest.approx(8.1e-3, rel=0.03)
    assert "power 1.0" in found.warnings[0]


def resampled(signal, rate, kind, offsets=(0, 0, 0, 0)):
    """Sampled at `rate` on a clock of its own, and brought back to the table's rows."""
    columns = []
    for samples, offset in zip(signal.values.T, offsets, strict=True):
        beats = np.arange(0.0013 + offset / rate, signal.time[-1], 1 / rate)
        taken = samples[np.searchsorted(signal.time, beats)]
        latest = np.maximum(np.searchsorted(beats, signal.time) - 1, 0)
        columns.append(taken[latest] if kind == "held" else np.interp(signal.time, beats, taken))
    return Signal(signal.time, np.column_stack(columns).round(3))


@pytest.mark.parametrize("rate", [7, 10, 23, 30])
@pytest.mark.parametrize(
    ("kind", "offsets"), [("held", (0,) * 4), ("linear", (0,) * 4), ("held", (0, 0.25, 0.5, 0.75))]
)
def test_the_rate_of_a_resampled_signal_is_found(rate, kind, offsets):
    measured = as_measured(resampled(LOG.rotor_speeds, rate, kind, offsets))
    assert len(measured.time) / 20 == pytest.approx(rate, rel=0.06)


@pytest.mark.parametrize("sensors", [CLEAN, Sensors()])
def test_a_signal_that_was_not_resampled_is_left_alone(sensors):
    speeds = flight(sensors=sensors, rate=100, duration=20).rotor_speeds
    for signal in (speeds, Signal(speeds.time, speeds.values.round())):
        assert as_measured(signal) is signal


@pytest.mark.parametrize(("name", "kind"), [("commands", "held"), ("rotor_speeds", "linear")])
def test_a_source_of_25_hz_leaves_the_truth_inside(name, kind):
    slow = {"commands": None, "rotor_speeds": None, name: resampled(getattr(LOG, name), 25, kind)}
    found = identify([replace(LOG, **slow)], PAPER)
    for name in truth(PAPER).keys() & found.parameters.keys():
        assert holds(found, name, truth(PAPER)[name]), name


def slipped(name, change):
    signal = getattr(TRACKED, name)
    return replace(TRACKED, **{name: Signal(signal.time, change(signal.values))})


def in_the_body(velocity):
    return Rotation.from_quat(TRACKED.quaternion_wxyz.values[:, [1, 2, 3, 0]]).inv().apply(velocity)


@pytest.mark.parametrize(
    ("log", "said"),
    [
        (slipped("quaternion_wxyz", lambda q: np.roll(q, -1, axis=1)), "order xyzw"),
        (slipped("quaternion_wxyz", lambda q: q * [-1, 1, 1, 1]), "from world to body"),
        (slipped("quaternion_wxyz", lambda q: q[::-1]), "disagrees with the gyro"),
        (slipped("velocity", lambda v: np.c_[v[:, 1], v[:, 0], -v[:, 2]]), "north-east-down"),
        (slipped("velocity", in_the_body), "in the body frame"),
    ],
)
def test_a_state_in_another_convention_is_named_and_not_used(log, said):
    surveyed = survey(log)
    assert said in surveyed.warnings[0]
    assert not surveyed.tracks(1, 19)
    with pytest.raises(InputError, match=said):
        train([log], PAPER)


def test_a_sound_state_is_used():
    surveyed = survey(TRACKED)
    assert surveyed.warnings == ()
    assert surveyed.tracks(1, 19)


def test_a_latin_1_file_name_gives_a_result(gustline, tmp_path):
    from logs.writers.ulog import write_ulog

    name = tmp_path / os.fsdecode(b"vol d'\xe9t\xe9.ulg")
    write_ulog(name, LOG, PAPER.rotors)
    code, _, _ = gustline("identify", name, "--mass", 1, "--arm", 0.24, "--out", tmp_path)
    assert code == 0
    assert Vehicle.load(tmp_path / "vehicle.toml").name.startswith("vol d'")
    assert Identification.load(tmp_path).spans[0].source.endswith(".ulg")
    for option in ([], ["--json"]):
        assert "vol d'" in gustline("inspect", name, *option)[1]
