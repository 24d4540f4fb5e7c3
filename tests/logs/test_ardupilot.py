import numpy as np
import pytest
from logs.flights import assert_layout, assert_same, wavy_flight
from logs.writers import clock, dataflash_imu, held, write_dataflash, write_dataflash_messages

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
    for layout in ardupilot._LAYOUTS.values():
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
    ours = DataFlash(path.read_bytes(), lambda share: None)
    with DFReader_binary(str(path)) as reader:
        for name in ("EKF1" if real else "XKF1", "RATE"):
            reader.rewind()
            theirs = list(iter(lambda name=name: reader.recv_match(type=name), None))
            assert len(theirs) > 20
            for column, values in ours.fields(name).items():
                np.testing.assert_allclose(values, [getattr(row, column) for row in theirs])
