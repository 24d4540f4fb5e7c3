"""What mavros' and PX4's topics mean, and bags that lack definitions or a steady clock."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest
from logs.flights import assert_same
from logs.writers.bags import EPOCH, FLIGHT, messages, named, write_bag
from logs.writers.sampling import FRD, NED

from gustline.files import InputError
from gustline.logs import read_logs

TYPES = {
    "mavros_msgs/msg/ESCTelemetryItem": "std_msgs/Header header\nint32 rpm\nuint16 count",
    "mavros_msgs/msg/ESCTelemetry": "std_msgs/Header header\n"
    "mavros_msgs/ESCTelemetryItem[] esc_telemetry",
    "px4_msgs/msg/VehicleLocalPosition": "uint64 timestamp # µs\nbool xy_valid\nbool v_xy_valid\n"
    + "".join(f"float32 {name}\n" for name in ("x", "y", "z", "vx", "vy", "vz")),
    "px4_msgs/msg/SensorCombined": "uint64 timestamp\nfloat32[3] gyro_rad\n"
    "uint32 gyro_integral_dt\nfloat32[3] accelerometer_m_s2\nuint32 accelerometer_integral_dt",
}
TIME = FLIGHT.gyro.time


def header(time):
    seconds, nanoseconds = divmod(round(time * 1e9), 10**9)
    return {"stamp": {"sec": EPOCH + seconds, "nanosec": nanoseconds}}


def of_type(name):
    return [message for message in messages() if message[1].endswith(name)]


def bag(folder, *streams, storage="bag"):
    content = sorted((message for stream in streams for message in stream), key=lambda m: m[2])
    return write_bag(folder, storage, content=lambda: content, types=TYPES)


def mavros_global():
    for (_, kind, time, fields), (east, north, up) in zip(
        of_type("Odometry"), FLIGHT.velocity.values, strict=True
    ):
        twist = {"twist": {"linear": named([east, north, -up])}}
        yield "/uav1/mavros/global_position/local", kind, time, fields | {"twist": twist}


def test_mavros_global_twist_is_east_north_down(tmp_path):
    (log,) = read_logs(bag(tmp_path, of_type("Imu"), mavros_global()))
    assert_same(log, FLIGHT, "velocity", "position", within=1e-5)


def test_mavros_local_odometry_is_preferred_though_slower(tmp_path):
    local = [("/mavros/local_position/odom", *rest) for _, *rest in of_type("Odometry")[::4]]
    (log,) = read_logs(bag(tmp_path, of_type("Imu"), mavros_global(), local))
    assert len(log.velocity.time) == len(log.position.time) == 25
    assert_same(log, FLIGHT, "velocity", within=1e-5)


def telemetry(rpm):
    """As mavros publishes it: the whole list so far, after each group of four."""
    reports = []
    for k, time in enumerate(TIME[::4]):
        for first in range(0, len(rpm), 4):
            now = time + first * 1e-5
            reports[first : first + 4] = [
                {"header": header(now), "rpm": n and n + k} for n in rpm[first : first + 4]
            ]
            fields = {"header": header(now), "esc_telemetry": list(reports)}
            yield "/mavros/esc_telemetry", "mavros_msgs/msg/ESCTelemetry", now, fields


@pytest.mark.parametrize(
    ("rpm", "rotors"),
    [
        ([600, 700, 800, 900, 1000, 1100, 0, 0], slice(6)),
        ([600, 700, 800, 900, 1000, 1100, 1200, 0], slice(8)),
        ([0, 0, 0, 0, 600, 700, 800, 900], slice(4, 8)),
        ([600, 700, 800, 900], slice(4)),
    ],
    ids=["hexarotor", "a dead ESC", "later outputs", "quadrotor"],
)
def test_esc_telemetry_loses_its_padding_and_its_stale_reports(tmp_path, rpm, rotors):
    (log,) = read_logs(bag(tmp_path, of_type("Imu"), telemetry(rpm)))
    expected = [[n and n + k for n in rpm[rotors]] for k in range(25)]
    np.testing.assert_allclose(log.rotor_speeds.values * 30 / np.pi, expected)


def px4_position(valid_from):
    for time, position, velocity in zip(
        TIME, FLIGHT.position.values, FLIGHT.velocity.values, strict=True
    ):
        valid = bool(time >= valid_from)
        fields = named(position @ NED) | named(valid * velocity @ NED, ("vx", "vy", "vz"))
        fields |= {
            "timestamp": EPOCH * 10**6 + round(time * 1e6),
            "xy_valid": True,
            "v_xy_valid": valid,
        }
        yield "/fmu/out/vehicle_local_position", "px4_msgs/msg/VehicleLocalPosition", time, fields


def px4_imu():
    """Each is the mean over the 5 ms before its stamp."""
    for time, gyro, accel in zip(
        TIME + 0.0025, FLIGHT.gyro.values, FLIGHT.accel.values, strict=True
    ):
        fields = {"timestamp": EPOCH * 10**6 + round(time * 1e6), "gyro_rad": gyro @ FRD}
        fields |= {
            "accelerometer_m_s2": accel @ FRD,
            "gyro_integral_dt": 5000,
            "accelerometer_integral_dt": 5000,
        }
        yield "/fmu/out/sensor_combined", "px4_msgs/msg/SensorCombined", time, fields


def test_px4_s_estimate_counts_only_while_it_is_valid(tmp_path):
    (log,) = read_logs(bag(tmp_path, px4_imu(), px4_position(valid_from=0.1)))
    assert (len(log.position.time), len(log.velocity.time), log.warnings) == (100, 60, ())
    assert_same(log, FLIGHT, "gyro", "accel", "position", "velocity", within=1e-5)


def test_an_estimate_that_is_never_valid_is_named(tmp_path):
    (log,) = read_logs(bag(tmp_path, px4_imu(), px4_position(valid_from=9)))
    assert log.velocity is None and "invalid (v_xy_valid)" in log.warnings[0]


@pytest.fixture
def humble(tmp_path, monkeypatch):
    """Writes a .db3 without definitions, and their files in a workspace beside it."""
    monkeypatch.delenv("AMENT_PREFIX_PATH", raising=False)
    for kind, text in TYPES.items():
        file = tmp_path / "install/share" / f"{kind}.msg"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding="utf-8")
    (tmp_path / "map.toml").write_text('definitions = ["install"]')

    def write(*streams):
        path = bag(tmp_path, *streams, storage="sqlite3")
        with closing(sqlite3.connect(path / "flight.db3")) as database:
            database.executescript(
                "DROP TABLE message_definitions; UPDATE schema SET schema_version = 3"
            )
        return path

    return write


def test_without_definitions_the_rest_is_read_and_a_map_can_point_to_them(humble, tmp_path):
    path = humble(of_type("Imu"), px4_position(0), telemetry([600, 700, 800, 900]))
    (log,) = read_logs(path)
    assert_same(log, FLIGHT, "gyro")
    assert (log.velocity, log.rotor_speeds) == (None, None)
    assert "does not define mavros_msgs/msg/ESCTelemetry" in log.warnings[0]
    assert "definitions = " in log.warnings[0]

    (log,) = read_logs(path, tmp_path / "map.toml")
    assert_same(log, FLIGHT, "velocity")
    assert (log.rotor_speeds.values.shape, log.warnings) == ((25, 4), ())


def test_a_sourced_workspace_gives_definitions_and_a_wrong_version_is_named(
    humble, tmp_path, monkeypatch
):
    path = humble(px4_imu())
    with pytest.raises(InputError, match=r"does not define px4_msgs/msg/SensorCombined\. Source"):
        read_logs(path)
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path / "install"))
    assert_same(read_logs(path)[0], FLIGHT, "gyro")
    file = tmp_path / "install/share/px4_msgs/msg/SensorCombined.msg"
    file.write_text("uint64 timestamp_sample\n" + file.read_text())
    with pytest.raises(InputError, match="does not fit this px4_msgs/msg/SensorCombined"):
        read_logs(path)


@pytest.mark.parametrize("jump", [-(2**32) * 1e-6, 37.5])
@pytest.mark.parametrize("jumper", ["Imu", "Odometry"])
@pytest.mark.parametrize("start", [0.05, 0.2])
def test_stamps_that_jump_while_arrivals_do_not_are_moved_back(tmp_path, jump, jumper, start):
    def stream(name):
        for topic, kind, time, fields in of_type(name):
            yield (
                topic,
                kind,
                time,
                fields | {"header": header(time + jump * (name == jumper and time > start))},
            )

    (log,) = read_logs(bag(tmp_path, stream("Imu"), stream("Odometry")))
    np.testing.assert_allclose([log.gyro.time, log.position.time], [TIME, TIME], atol=2e-6)
    assert "stamps that jump" in log.warnings[0]
