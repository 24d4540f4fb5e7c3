import os

import numpy as np
import pytest
from logs.flights import assert_same, wavy_flight
from logs.writers.blackbox import blackbox_bytes
from logs.writers.dataflash import write_dataflash
from logs.writers.ulog import write_ulog

from gustline.files import InputError
from gustline.logs import read_logs
from gustline.logs.flight_log import SIGNALS
from gustline.logs.reading import MAX_AUTOPILOT_BYTES
from gustline.vehicle import Vehicle

FLIGHT = wavy_flight(duration=0.8)
ROTORS = Vehicle.load("hummingbird").rotors


def write_blackbox(path, flight, rotors):
    fields = {"loopIteration": np.arange(len(flight.gyro.time)), "time": flight.gyro.time * 1e6}
    for i in range(3):
        fields[f"gyroADC[{i}]"] = np.degrees(flight.gyro.values[:, i]) * 10
        fields[f"accSmooth[{i}]"] = flight.accel.values[:, i] / 9.81 * 2048
    path.write_bytes(blackbox_bytes(fields, blackbox_high_resolution=1))


@pytest.fixture(params=[write_ulog, write_dataflash, write_blackbox])
def path(request, tmp_path):
    request.param(tmp_path / "log", FLIGHT, ROTORS)
    return tmp_path / "log"


def test_a_log_that_is_cut_off_gives_what_it_holds(path):
    os.truncate(path, path.stat().st_size * 3 // 4 + 1)
    (log,) = read_logs(path)
    assert 0.5 < log.gyro.time[-1] < 0.65
    assert_same(log, FLIGHT, "gyro", "accel")
    assert "cut off" in log.warnings[0]


def test_a_blank_sector_costs_only_the_samples_near_it(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2 : len(data) // 2 + 128] = bytes(128)
    path.write_bytes(data)
    (log,) = read_logs(path)
    assert log.gyro.time[-1] > 0.79
    assert any("damaged" in warning for warning in log.warnings)


def test_fuzzed_files_give_a_sound_log_or_an_input_error_in_silence(path, capfd):
    random, clean, accepted = np.random.default_rng(1), path.read_bytes(), 0
    for _ in range(40):
        data = bytearray(clean)
        for _ in range(random.integers(1, 8)):
            at = random.integers(8, random.choice([1500, len(data)]))
            data[at : at + random.integers(4)] = random.bytes(random.integers(4))
        path.write_bytes(data)
        try:
            (log,) = read_logs(path)
        except InputError:
            continue
        accepted += 1
        for signal in filter(None, (getattr(log, name) for name in SIGNALS)):
            assert np.isfinite(signal.values).all() and (np.diff(signal.time) > 0).all()
    assert accepted > 5
    assert capfd.readouterr().out == ""


def test_a_log_past_the_limit_is_refused_unread(path):
    os.truncate(path, MAX_AUTOPILOT_BYTES + 1)
    with pytest.raises(InputError, match="past the limit of 1,000 MB"):
        read_logs(path)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "empty"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "is no flight log"),
        (b"Dear diary,\ntoday it flew.\n", "no rows of numbers"),
        (b"FMT, 128, 89, FMT, BBnNZ, Type,Length\n", r"\.bin"),
        (b"ULog\x01\x12\x35", "PX4 ULog"),
        (b"\xa3\x95\x80", "no IMU"),
        (b"SQLite format 3\0" + bytes(100), "ROS bag"),
    ],
)
def test_a_file_that_is_no_log_is_refused(tmp_path, data, message):
    (tmp_path / "flight.ulg").write_bytes(data)
    with pytest.raises(InputError, match=message):
        read_logs(tmp_path / "flight.ulg")


def test_a_folder_that_is_no_bag_is_refused(tmp_path):
    with pytest.raises(InputError, match="folder"):
        read_logs(tmp_path)
