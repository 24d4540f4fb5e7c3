from dataclasses import replace

import numpy as np
import pytest
from logs.flights import assert_layout, assert_same, butterworth, lateness, wavy_flight
from logs.writers.dataflash import dataflash_imu, write_dataflash, write_dataflash_messages
from logs.writers.sampling import FRD, NED, clock, held, micros, ned_attitude

from gustline.files import InputError
from gustline.logs import ardupilot, read_logs
from gustline.logs.dataflash import DataFlash
from gustline.logs.flight_log import SIGNALS
from gustline.vehicle import Frame, Rotor, Vehicle

FLIGHT = wavy_flight()
ROTORS = Vehicle.load("hummingbird").rotors


@pytest.fixture
def path(tmp_path):
    return tmp_path / "00000042.BIN"


def test_a_current_log_gives_every_signal_and_commands_at_the_loop_rate(path):
    order = write_dataflash(path, FLIGHT, ROTORS, spin=(0.15, 0.95))
    (log,) = read_logs(path)
    assert_same(log, FLIGHT, *SIGNALS, order=order)
    assert_layout(log.layout, [ROTORS[i] for i in order])
    assert np.median(np.diff(log.commands.time)) == pytest.approx(1 / 400)
    assert log.warnings == ()


def test_commands_that_the_mixer_cannot_explain_stay_as_logged(path):
    flight, angles = wavy_flight(count=6), np.radians(60 * np.arange(6))
    rotors = [
        Rotor(position=(np.cos(a), np.sin(a), 0), spin="ccw" if i % 2 else "cw")
        for i, a in enumerate(angles)
    ]
    order = write_dataflash(path, flight, rotors)
    (log,) = read_logs(path)
    assert len(log.commands.time) == 60
    assert_same(log, flight, "commands", order=order)
    assert "RCOU's low rate" in log.warnings[0]


def test_a_log_from_4_0_with_dshot_and_no_position_source(path):
    time = clock(FLIGHT, 50)
    rpm = held(FLIGHT.rotor_speeds, time) * 30 / np.pi
    _, codes, columns, stamps, rows = dataflash_imu(FLIGHT, 50)
    messages = [
        ("IMU", codes[1:], columns[2:], stamps, rows[:, 1:]),
        ("RCOU", "HHHH", "C1,C2,C3,C4", time, np.rint(1000 + 1000 * held(FLIGHT.commands, time))),
        *((f"ESC{i + 1}", "e", "RPM", time, rpm[:, [i]]) for i in range(4)),
        ("NKF1", "ccCffffff", "Roll,Pitch,Yaw,VN,VE,VD,PN,PE,PD", time, np.ones((len(time), 9))),
        ("NKF4", "H", "SS", time, np.full((len(time), 1), 0xA5)),
    ]
    parameters = {"FRAME_CLASS": 1, "FRAME_TYPE": 12, "MOT_PWM_TYPE": 6, "MOT_PWM_MIN": 1200}
    write_dataflash_messages(path, parameters | {"MOT_PWM_MAX": 1800}, messages)
    (log,) = read_logs(path)
    assert_same(log, FLIGHT, "gyro", "commands", "rotor_speeds")
    assert (log.position, log.velocity) == (None, None)
    assert (np.sign(log.layout[0].position).tolist(), log.layout[0].spin) == ([-1, -1, 0], "cw")


def test_every_known_frame_can_hover_level():
    for layout in ardupilot.LAYOUTS.values():
        torques = Frame(mass=1, rotors=layout).levers[1:].sum(axis=1)
        np.testing.assert_allclose(torques, 0, atol=1e-6)


def test_a_helicopter_is_refused(path):
    write_dataflash_messages(path, {"FRAME_CLASS": 6}, [dataflash_imu(FLIGHT, 50)])
    with pytest.raises(InputError, match="FRAME_CLASS 6"):
        read_logs(path)


@pytest.mark.parametrize("real", [False, True])
def test_records_decode_as_in_pymavlink(path, request, real):
    from pymavlink.DFReader import DFReader_binary

    if real:
        path = request.getfixturevalue("shared") / "logs/ardupilot/log171.bin"
    else:
        write_dataflash(path, wavy_flight(duration=1), ROTORS)
    ours = DataFlash(path, lambda share: None)
    with DFReader_binary(str(path)) as reader:
        for name in ("EKF1" if real else "XKF1", "RATE"):
            reader.rewind()
            theirs = list(iter(lambda name=name: reader.recv_match(type=name), None))
            assert len(theirs) > 20
            for column, values in ours.fields(name).items():
                np.testing.assert_allclose(values, [getattr(row, column) for row in theirs])


FAST = wavy_flight(duration=1.5, rate=1000)
SMOOTH = replace(FAST, gyro=butterworth(FAST.gyro, 20), accel=butterworth(FAST.accel, 10))
FILTERS = {"INS_GYRO_FILTER": 20, "INS_ACCEL_FILTER": 10}


def outputs(pulses, time=FAST.gyro.time[::100]):
    return ("RCOU", "HHHH", "C1,C2,C3,C4", time, np.broadcast_to(pulses, (len(time), 4)))


def raw(name, signal, instance=0, rows=slice(None)):
    """Logged 2 ms after it was sampled."""
    time, values = signal.time[rows], signal.values[rows] @ FRD
    columns = "I,SampleUS," + ",".join(name.title() + axis for axis in "XYZ")
    return (name, "BQfff", columns, time + 0.002, np.c_[0 * time + instance, micros(time), values])


@pytest.mark.parametrize(
    ("options", "messages", "samples"),
    [
        ({}, [], (250, 250)),
        ({"INS_RAW_LOG_OPT": 0}, [raw("GYR", FAST.gyro), raw("ACC", FAST.accel)], (1000, 1000)),
        ({"INS_RAW_LOG_OPT": 0b101}, [raw("GYR", SMOOTH.gyro)], (1000, 250)),
        (
            {"INS_RAW_LOG_OPT": 0b1101},
            [raw("GYR", FAST.gyro, 1), raw("GYR", SMOOTH.gyro, 3)],
            (1000, 250),
        ),
        (
            {"INS_LOG_BAT_MASK": 1, "INS_LOG_BAT_OPT": 2},
            [raw("GYR", SMOOTH.gyro), raw("ACC", SMOOTH.accel)],
            (250, 250),
        ),
        ({}, [raw("GYR", FAST.gyro, rows=slice(600))], (250, 250)),
    ],
    ids=["IMU", "raw", "after the filter", "both sides", "batch sampler", "raw for a moment"],
)
def test_the_sensors_filters_leave_no_delay(path, options, messages, samples):
    write_dataflash_messages(
        path, FILTERS | options, [dataflash_imu(SMOOTH, 250), outputs(1500), *messages]
    )
    (log,) = read_logs(path)
    for name, rate in zip(("gyro", "accel"), samples, strict=True):
        assert lateness(log, FAST, name) == pytest.approx(0, abs=1e-4)
        assert np.diff(getattr(log, name).time) == pytest.approx(1 / rate)


@pytest.mark.parametrize(
    ("protocol", "throttles"), [(8, [0.25, 0.75, 0.375, 0.75]), (9, [0.25, 0.75, 0.5, 0.8])]
)
def test_outputs_with_ranges_of_their_own(path, protocol, throttles):
    parameters = {"MOT_PWM_TYPE": protocol, "MOT_PWM_MIN": 1000, "MOT_PWM_MAX": 2000}
    ranges = [
        (1100, 1500, 1900, 0),
        (1200, 1400, 1600, 1),
        (1000, 1300, 1800, 0),
        (1000, 1500, 1800, 1),
    ]
    for n, values in enumerate(ranges, 1):
        names = (f"SERVO{n}_{name}" for name in ("MIN", "TRIM", "MAX", "REVERSED"))
        parameters |= dict(zip(names, values, strict=True))
    pulses = outputs([[0, 0, 0, 0], [1300, 1300, 1300, 1200]], np.array([0, 0.1]))
    write_dataflash_messages(path, parameters, [dataflash_imu(FAST, 50), pulses])
    np.testing.assert_allclose(read_logs(path)[0].commands.values, [[0, 0, 0, 0], throttles])


@pytest.mark.parametrize("has_column", [True, False])
def test_the_estimate_is_the_primary_core_s_with_the_trim_put_back(path, has_column):
    time, trim = FLIGHT.gyro.time[::16], [0.05, -0.08, 0]
    angles = np.degrees(ned_attitude(FLIGHT, time).as_euler("ZYX")[:, ::-1] - trim)
    angles[:, 2] %= 360
    right = np.c_[angles, held(FLIGHT.velocity, time) @ NED, held(FLIGHT.position, time) @ NED]
    primary, messages = np.where(time < 4, 1, 0), [dataflash_imu(FLIGHT, 50)]
    for core, names in enumerate([("XKF1", "XKF4"), ("XKF6", "XKF9")]):
        state = (
            "ccCffffff",
            "Roll,Pitch,Yaw,VN,VE,VD,PN,PE,PD",
            right + 5 * (primary != core)[:, None],
        )
        status = ("Ib", "SS,PI", np.c_[np.where(primary == core, 0x33F, 0xA5), primary])
        for name, new_name, (codes, columns, rows) in zip(
            names, ("XKF1", "XKF4"), (state, status), strict=True
        ):
            numbered = (new_name, f"B{codes}", f"C,{columns}", time, np.c_[0 * time + core, rows])
            messages.append(numbered if has_column else (name, codes, columns, time, rows))
    write_dataflash_messages(path, {"AHRS_TRIM_X": trim[0], "AHRS_TRIM_Y": trim[1]}, messages)
    (log,) = read_logs(path)
    assert len(log.position.time) == len(time)
    assert_same(log, FLIGHT, "position", "velocity", "quaternion_wxyz")
