import struct
import sys

import numpy as np
import pytest
from logs.flights import assert_same, butterworth, filtered, lateness, wavy_flight
from logs.writers.blackbox import blackbox_bytes, blackbox_frames, blackbox_header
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


C, H, S = 0.866, 0.707, 0.414
# Each motor's share of roll, pitch and yaw, and its bearing in Betaflight's drawings [°].
MIXERS = {
    "Quad +": ([0, -1, 1, 0], [1, 0, 0, -1], [-1, 1, 1, -1], [180, 90, -90, 0]),
    "Quad X 1234": ([1, -1, -1, 1], [-1, -1, 1, 1], [-1, 1, -1, 1], [-45, 45, 135, -135]),
    "Y6": ([0, -1, 1] * 2, [4 / 3, -2 / 3, -2 / 3] * 2, [1, -1, -1, -1, 1, 1], [180, 60, -60] * 2),
    "Hex +": (
        [-C, -C, C, C, 0, 0],
        [0.5, -0.5, 0.5, -0.5, -1, 1],
        [1, -1] * 3,
        [120, 60, -120, -60, 0, 180],
    ),
    "Hex X": (
        [-0.5, -0.5, 0.5, 0.5, -1, 1],
        [C, -C, C, -C, 0, 0],
        [1, 1, -1, -1, -1, 1],
        [150, 30, -150, -30, 90, -90],
    ),
    "Octo Flat +": (
        [H, -H, -H, H, 0, -1, 0, 1],
        [-H, -H, H, H, -1, 0, 1, 0],
        [1] * 4 + [-1] * 4,
        [-45, 45, 135, -135, 0, 90, 180, -90],
    ),
    "Octo Flat X": (
        [1, -S, -1, S, S, -1, -S, 1],
        [-S, -1, S, 1, -1, -S, 1, S],
        [1] * 4 + [-1] * 4,
        [-67.5, 22.5, 112.5, -157.5, -22.5, 67.5, 157.5, -112.5],
    ),
    "Octo X8 +": (
        [0, -1, 1, 0] * 2,
        [1, 0, 0, -1] * 2,
        [-1, 1, 1, -1, 1, -1, -1, 1],
        [180, 90, -90, 0] * 2,
    ),
    "Y4": ([0, -1, 0, 1], [1, -1, 1, -1], [-1, 0, 1, 0], None),
    "V-tail": ([-0.58, -0.46, 0.58, 0.46], [0.58, -0.39] * 2, [1, -0.5, -1, 0.5], None),
    "A-tail": ([-0.58, -0.46, 0.58, 0.46], [0.58, -0.39] * 2, [-1, 0.5, 1, -0.5], None),
    "Hex H": ([-1, -1, 1, 1, 0, 0], [1, -1, 1, -1, 0, 0], [-1, 1, 1, -1, 0, 0], None),
}


@pytest.mark.parametrize("name", MIXERS)
def test_a_mixer_gives_its_own_layout_or_a_request_for_a_frame_file(read, name):
    *factors, bearings = MIXERS[name]
    random = np.random.default_rng(3)
    demand = np.rint(random.normal(0, [90, 90, 40], (400, 3)))
    thrusts = (
        0.45 + 0.2 * np.sin(9 * FLIGHT.gyro.time)[:, None] + demand * [1, 1, -1] @ factors / 1000
    )
    motors = 48 + 1999 * thrusts.clip(0.05, 1) ** 0.8  # it saturates, and linearises the thrust
    flown = {key: values for key, values in fields().items() if "motor" not in key}
    (log,) = read(blackbox_bytes(flown | group("axisP", demand) | group("motor", motors)))
    if bearings is None:
        assert log.layout is None and "frame file" in log.warnings[0]
        return
    angles = np.radians(bearings)
    expected = np.c_[np.cos(angles), -np.sin(angles), 0 * angles]
    np.testing.assert_allclose([rotor.position for rotor in log.layout], expected, atol=1e-6)
    assert [rotor.spin for rotor in log.layout] == [
        "ccw" if yaw > 0 else "cw" for yaw in factors[2]
    ]


@pytest.mark.parametrize("compass", [False, True])
def test_with_gps_the_attitude_needs_a_compass(read, compass):
    flown = fields() | group("imuQuaternion", np.full((400, 3), 100))
    flown |= group("GPS_velned", 100 * FLIGHT.velocity.values)
    (log,) = read(blackbox_bytes(flown | group("magADC", np.full((400, 3), 300 * compass))))
    assert (log.quaternion_wxyz is not None) == compass
    assert any("without a compass" in warning for warning in log.warnings) != compass


def lags(signal, cutoff, order):
    """Betaflight's PT1 and PT2."""
    step = 2 * np.pi * cutoff * (1.553774 if order == 2 else 1) * (signal.time[1] - signal.time[0])
    for _ in range(order):
        signal = filtered(signal, [step / (step + 1)], [1, -1 / (step + 1)])
    return signal


@pytest.mark.parametrize("version", ["4.2.11", "4.4.3", "2025.12.1"])
def test_the_filters_in_the_header_leave_no_delay(read, version):
    flight = wavy_flight(duration=1, rate=1000)
    if version == "4.2.11":
        gyro, accel = lags(butterworth(flight.gyro, 60), 100, 1), butterworth(flight.accel, 10)
        header = {"gyro_lowpass_type": 1, "gyro_lowpass_hz": 60, "gyro_lowpass_dyn_hz": "0,500"}
        header |= {"gyro_lowpass2_type": 0, "gyro_lowpass2_hz": 100, "acc_lpf_hz": 1000}
    else:
        gyro, accel = lags(lags(flight.gyro, 75, 1), 100, 2), lags(flight.accel, 25, 2)
        header = {"gyro_lpf1_type": 0, "gyro_lpf1_static_hz": 0, "gyro_lpf1_dyn_hz": "50,100"}
        header |= {"gyro_lpf2_type": 2, "gyro_lpf2_static_hz": 100, "acc_lpf_hz": 2500}
    flown = {"loopIteration": np.arange(1000), "time": flight.gyro.time * 1e6}
    flown |= group("gyroADC", np.degrees(gyro.values) * 10) | group(
        "accSmooth", accel.values / 9.81 * 2048
    )
    flown |= group("motor", np.full((1000, 4), 900))
    header |= {
        "Firmware revision": f"Betaflight {version} (0) STM32F405",
        "blackbox_high_resolution": 1,
    }
    (log,) = read(blackbox_bytes(flown, **header))
    assert [lateness(log, flight, name) for name in ("gyro", "accel")] == pytest.approx(
        [0, 0], abs=1e-4
    )


@pytest.mark.parametrize(
    ("firmware", "scale"), [("Cleanflight", 1 / 16.4), ("Baseflight", np.radians(1e-6 / 16.4))]
)
def test_the_gyro_s_name_and_scale_of_2015(read, firmware, scale):
    flown = {name.replace("gyroADC", "gyroData"): v for name, v in fields(gyro_counts=16.4).items()}
    header = {"Firmware type": firmware, "gyro.scale": "0x" + struct.pack(">f", scale).hex()}
    data = blackbox_bytes(flown, **header).replace(b"H gyro_scale:0x3f800000\n", b"")
    assert_same(read(data)[0], FLIGHT, "gyro")


def test_inav_is_refused_by_name(read):
    with pytest.raises(InputError, match="is from INAV"):
        read(blackbox_bytes(fields(), **{"Firmware revision": "INAV 8.0.1 (ae47bcba) MATEKF405"}))
