from dataclasses import replace

import numpy as np
import pytest
from logs.flights import assert_layout, assert_same, butterworth, filtered, lateness, wavy_flight
from logs.writers.sampling import FRD, NED, clock, held
from logs.writers.ulog import ulog_imu, write_ulog, write_ulog_topics

from gustline.files import InputError
from gustline.logs import Signal, read_logs
from gustline.logs.flight_log import SIGNALS
from gustline.logs.ulog import ULog
from gustline.vehicle import Vehicle

FLIGHT = wavy_flight(duration=3)
ROTORS = Vehicle.load("hummingbird").rotors


@pytest.fixture
def path(tmp_path):
    return tmp_path / "named like a table.csv"


def test_a_current_log_gives_every_signal_and_the_layout(path):
    write_ulog(path, FLIGHT, ROTORS)
    (log,) = read_logs(path)
    assert_same(log, FLIGHT, *SIGNALS)
    assert_layout(log.layout, ROTORS)
    assert log.warnings == ()


def test_motors_are_found_by_their_output_functions(path):
    write_ulog(path, FLIGHT, ROTORS)
    path.write_bytes(path.read_bytes().replace(b"actuator_motors", b"actuator_servos"))
    (log,) = read_logs(path)
    assert len(log.commands.time) == 30
    assert_same(log, FLIGHT, "commands")


@pytest.mark.parametrize(
    ("parameters", "low", "high"),
    [
        ({"PWM_MIN": 1075, "PWM_MAX": 1950}, 1075, 1950),
        ({"PWM_MAIN_MIN": 1100, "PWM_MAIN_MIN1": -1, "PWM_MAIN_MAX": 1900}, 1100, 1900),
        ({"PWM_MIN": 1075, "DSHOT_MIN": 0.05}, 99.95, 1999),
    ],
)
def test_an_old_hexarotor_has_its_motors_in_the_instance_that_moves(path, parameters, low, high):
    flight = wavy_flight(count=6, duration=3)
    time = clock(flight, 50)
    outputs = np.zeros((len(time), 16))
    outputs[:, :6] = low + (high - low) * held(flight.commands, time)
    gimbal = np.full_like(outputs, 1500)
    gimbal[:, 0] += 400 * np.sin(time)
    rpm = held(flight.rotor_speeds, time) * 30 / np.pi
    reports = [{"esc_rpm": ("i4", -speeds)} for speeds in rpm.T]
    topics = [
        ulog_imu(flight, 200),
        ("actuator_outputs", 0, time, {"output": ("f4", gimbal)}),
        ("actuator_outputs", 1, time, {"output": ("f4", outputs)}),
        ("esc_status", 0, time, {"esc": ("esc_report", reports)}),
    ]
    write_ulog_topics(path, {"MAV_TYPE": 13, "SYS_AUTOSTART": 6001} | parameters, topics)
    (log,) = read_logs(path)
    assert_same(log, flight, "commands", "rotor_speeds")
    # PX4's drawing of its hexarotor X has motor 1 on the right, and motor 5 at the front right.
    assert (log.layout[0].position, log.layout[0].spin) == ((0, -1, 0), "cw")
    assert (log.layout[4].position, log.layout[4].spin) == (
        pytest.approx((0.75**0.5, -0.5, 0)),
        "ccw",
    )


def test_escs_without_telemetry_give_no_rotor_speeds(path):
    silent = Signal(FLIGHT.rotor_speeds.time, 0 * FLIGHT.rotor_speeds.values)
    write_ulog(path, replace(FLIGHT, rotor_speeds=silent), ROTORS)
    assert read_logs(path)[0].rotor_speeds is None


def test_a_plane_is_refused(path):
    write_ulog_topics(path, {"MAV_TYPE": 1}, [ulog_imu(FLIGHT, 50)])
    with pytest.raises(InputError, match="log of a plane"):
        read_logs(path)


def test_outputs_in_betaflight_s_order_have_its_layout(path):
    time = clock(FLIGHT, 50)
    outputs = {"output": ("f4", 1000 + 1000 * held(FLIGHT.commands, time))}
    topics = [ulog_imu(FLIGHT, 50), ("actuator_outputs", 0, time, outputs)]
    write_ulog_topics(path, {"SYS_AUTOSTART": 4001, "MOT_ORDERING": 1}, topics)
    (log,) = read_logs(path)
    assert_same(log, FLIGHT, "commands")
    # Rear right, front right, rear left, front left.
    assert [(*np.sign(rotor.position[:2]), rotor.spin) for rotor in log.layout] == [
        (-1, -1, "cw"),
        (1, -1, "ccw"),
        (-1, 1, "ccw"),
        (1, 1, "cw"),
    ]


def test_an_invalid_estimate_is_left_out_and_named(path):
    time = clock(FLIGHT, 10)
    states = np.c_[held(FLIGHT.position, time) @ NED, held(FLIGHT.velocity, time) @ NED]
    states[time < 1, 3:] = 0
    fields = {
        n: ("f4", v) for n, v in zip(("x", "y", "z", "vx", "vy", "vz"), states.T, strict=True)
    }
    fields |= {"xy_valid": ("?", 0 * time), "v_xy_valid": ("?", time >= 1)}
    write_ulog_topics(path, {}, [ulog_imu(FLIGHT, 50), ("vehicle_local_position", 0, time, fields)])
    (log,) = read_logs(path)
    assert log.position is None and len(log.velocity.time) == 20
    assert_same(log, FLIGHT, "velocity")
    assert "position estimate but marked it invalid (xy_valid) for 100%" in log.untracked
    assert log.warnings == (log.untracked,)


@pytest.mark.parametrize("combined", [True, False])
def test_averaging_and_filters_leave_no_delay(path, combined):
    flight = wavy_flight(duration=1.5, rate=1000)
    time = flight.gyro.time[::10]
    topics = [("actuator_motors", 0, time, {"control": ("f4", np.full((len(time), 4), 0.5))})]
    if combined:
        trapezoid = np.r_[0.5, np.ones(9), 0.5] / 10
        gyro, accel = (filtered(signal, trapezoid, [1]) for signal in (flight.gyro, flight.accel))
        topics.append(ulog_imu(replace(flight, gyro=gyro, accel=accel), 100))
        for name in ("gyro_integral_dt", "accelerometer_integral_dt"):
            topics[-1][-1][name] = ("i4", 0 * topics[-1][2] + 10_000)
    else:
        for name, signal in [
            ("vehicle_angular_velocity", butterworth(flight.gyro, 40)),
            ("vehicle_acceleration", butterworth(flight.accel, 30)),
        ]:
            topics.append((name, 0, time, {"xyz": ("f4", held(signal, time) @ FRD)}))
    write_ulog_topics(path, {"IMU_GYRO_CUTOFF": 40.0, "IMU_ACCEL_CUTOFF": 30.0}, topics)
    (log,) = read_logs(path)
    assert [lateness(log, flight, name) for name in ("gyro", "accel")] == pytest.approx(
        [0, 0], abs=1e-4
    )


@pytest.mark.parametrize(
    "name", [None, "px4/quadrotor_local.ulg", "no-flight/sample_appended_multiple.ulg"]
)
def test_topics_decode_as_in_pyulog(path, request, name):
    import pyulog

    if name:
        path = request.getfixturevalue("shared") / "logs" / name
    else:
        write_ulog(path, FLIGHT, ROTORS)
    theirs = pyulog.ULog(str(path))
    names = {topic.name for topic in theirs.data_list}
    ours = ULog(path, names, lambda share: None)
    assert ours.parameters == theirs.initial_parameters
    assert not any("damaged" in warning for warning in ours.warnings)
    for topic in names:
        datasets = sorted(
            (one for one in theirs.data_list if one.name == topic), key=lambda one: one.multi_id
        )
        for records, dataset in zip(ours.instances(topic), datasets, strict=True):
            for field, values in dataset.data.items():
                assert records[field].tobytes() == values.tobytes(), (topic, field)
