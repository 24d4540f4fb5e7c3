import sys

import numpy as np
import pytest
from logs.flights import assert_same, wavy_flight
from logs.writers import blackbox_bytes, blackbox_frames, blackbox_header
from scipy.spatial.transform import Rotation

from gustline.files import InputError
from gustline.logs import read_logs

FLIGHT = wavy_flight(duration=1)


def group(name, values):
    return {f"{name}[{i}]": channel for i, channel in enumerate(values.T)}


def fields(gyro_counts=1, start=5e6):
    time = FLIGHT.gyro.time
    return {
        "loopIteration": np.arange(len(time)),
        "time": start + time * 1e6,
        **group("gyroADC", np.degrees(FLIGHT.gyro.values) * gyro_counts),
        **group("accSmooth", FLIGHT.accel.values / 9.81 * 2048),
        **group("motor", 48 + 1999 * FLIGHT.commands.values),
    }


@pytest.fixture
def read(tmp_path):
    def read_bytes(data):
        (tmp_path / "btfl_all.bbl").write_bytes(data)
        return read_logs(tmp_path / "btfl_all.bbl")

    return read_bytes


def test_each_flight_in_a_file_has_its_own_header(read, caplog):
    erpm = FLIGHT.rotor_speeds.values * 30 / np.pi * 6 / 100
    first = (
        fields(gyro_counts=10) | group("eRPM", erpm) | {"vbatLatest": FLIGHT.voltage.values * 100}
    )
    second = fields() | group("motor", 1000 + 1000 * FLIGHT.commands.values)
    second |= group("debug", erpm) | {"vbatLatest": FLIGHT.voltage.values * 10}
    old = {"motorOutput": "1070,2000", "vbatcellvoltage": "33,35,43", "debug_mode": 45}
    logs = read(
        b"\xff" * 100
        + blackbox_bytes(first, blackbox_high_resolution=1, motor_poles=12)
        + blackbox_header(first, {})
        + blackbox_bytes(second, motor_poles=12, **old)
    )
    assert [log.source[-8:] for log in logs] == ["flight 1", "flight 3"]
    assert "flight 2: holds a header and no flight" in caplog.text
    for log in logs:
        assert_same(
            log, FLIGHT, "gyro", "accel", "commands", "rotor_speeds", "voltage", within=5e-3
        )
        assert log.warnings == ()


@pytest.mark.parametrize("reversed_", [False, True])
def test_spin_follows_from_how_the_motors_answer_the_yaw_demand(read, reversed_):
    demand = 100 * FLIGHT.velocity.values
    # Rear right, front right, rear left, front left; by default the first spins clockwise.
    mixer = np.array([[-1, -1, 1, 1], [1, -1, 1, -1], [1, -1, -1, 1]])
    mixer[2] *= -1 if reversed_ else 1
    flown = fields() | group("axisP", demand) | group("motor", 1000 + demand @ mixer)
    (log,) = read(blackbox_bytes(flown))
    assert np.sign(log.layout[0].position).tolist() == [-1, -1, 0]
    assert log.layout[0].spin == ("ccw" if reversed_ else "cw")


def test_no_layout_is_claimed_without_the_controller_s_terms(read):
    assert read(blackbox_bytes(fields()))[0].layout is None


def test_betaflight_s_north_west_up_attitude_becomes_east_north_up(read):
    ours = Rotation.from_quat(FLIGHT.quaternion_wxyz.values, scalar_first=True)
    stored = (Rotation.from_euler("z", -90, degrees=True) * ours).as_quat(canonical=True)[:, :3]
    (log,) = read(blackbox_bytes(fields() | group("imuQuaternion", stored * 32767)))
    assert_same(log, FLIGHT, "quaternion_wxyz")


def test_newer_indiflight_is_forward_right_down(read):
    flown = fields(gyro_counts=np.array([1, -1, -1])) | group("dv", np.zeros((400, 6)))
    flown |= group("accADCafterRpm", FLIGHT.accel.values * [1, -1, -1] / 9.81 * 2048)
    assert_same(read(blackbox_bytes(flown))[0], FLIGHT, "gyro", "accel", within=5e-3)


def test_the_frames_that_build_on_a_lost_one_are_left_out(read):
    frames = blackbox_frames(fields())
    del frames[83]
    (log,) = read(blackbox_header(fields(), {}) + b"".join(frames))
    assert_same(log, FLIGHT, "accel", "commands", within=1e-3)
    assert "cut off" in log.warnings[0] and "7 of 398 frames" in log.warnings[1]


def test_the_microsecond_clock_may_wrap(read):
    flown = fields(start=2**32 - 500_000)
    flown["time"] = np.rint(flown["time"]) % 2**32
    (log,) = read(blackbox_bytes(flown))
    np.testing.assert_allclose(log.gyro.time, FLIGHT.gyro.time, atol=1e-6)


def test_a_missing_accelerometer_or_decoder_is_named(read, monkeypatch):
    with pytest.raises(InputError, match="no accelerometer"):
        read(blackbox_bytes(fields() | group("accSmooth", np.zeros((400, 3)))))
    monkeypatch.setitem(sys.modules, "orangebox", None)
    with pytest.raises(InputError, match="'betaflight' extra"):
        read(blackbox_bytes(fields()))
