from dataclasses import replace

import numpy as np
import pytest
from logs.flights import assert_layout, assert_same, wavy_flight
from logs.writers import clock, held, ulog_imu, write_ulog, write_ulog_topics

from gustline.files import InputError
from gustline.logs import Signal, read_logs
from gustline.logs.flight_log import SIGNALS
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
