import struct
import zlib

import numpy as np
import pytest
from logs.flights import butterworth, lateness, wavy_flight
from logs.writers.usd import usd_bytes

from gustline.files import InputError
from gustline.logs import read_logs

TIME = np.arange(20) / 100


def constant(**variables):
    return {name: np.full(len(TIME), value) for name, value in variables.items()}


IMU = constant(**{f"gyro.{a}(f)": v for a, v in zip("xyz", (90, -180, 45), strict=True)})
IMU |= constant(**{f"acc.{a}(f)": v for a, v in zip("xyz", (0, 0.5, 1), strict=True)})


@pytest.fixture
def read(tmp_path):
    def read_bytes(data):
        (tmp_path / "log00").write_bytes(data)
        return read_logs(tmp_path / "log00")[0]

    return read_bytes


@pytest.mark.parametrize("version", [1, 2])
def test_signals_come_from_whichever_event_holds_them(read, version):
    motors = constant(
        **{f"motor.m{i}(H)": 13107 * i for i in range(1, 5)}, **{"pm.vbatMV(H)": 3700}
    )
    motors |= constant(**{f"motor.m{i}_rpm(H)": 6000 * i for i in range(1, 5)})
    motors |= constant(**{f"controller.{a}Rate(f)": 180 for a in ("roll", "pitch", "yaw")})
    motors["motor.m2_rpm(H)"][3] = 65535
    events = {"fixedFrequency": (TIME, IMU), "motors": (TIME + 0.004, motors)}
    log = read(usd_bytes(events, version))
    np.testing.assert_allclose(log.gyro.values[0], np.pi * np.array([0.5, -1, 0.25]))
    np.testing.assert_allclose(log.accel.values[0], [0, 4.905, 9.81])
    np.testing.assert_allclose(log.rate_setpoints.values[0], [np.pi, -np.pi, np.pi])
    np.testing.assert_allclose(log.commands.values[0], [0.2, 0.4, 0.6, 0.8])
    np.testing.assert_allclose(log.rotor_speeds.values, [200 * np.pi * np.arange(1, 5)] * 19)
    np.testing.assert_allclose(log.voltage.time, TIME + 0.004 + 0.0028, atol=2e-5)  # gyro filter
    np.testing.assert_allclose(log.voltage.values, 3.7)


def test_the_firmware_s_filters_leave_no_delay(read):
    flight = wavy_flight(duration=1.5, rate=1000)
    gyro, accel = butterworth(flight.gyro, 80).values, butterworth(flight.accel, 30).values
    variables = {f"gyro.{a}(f)": np.degrees(v) for a, v in zip("xyz", gyro.T, strict=True)}
    variables |= {f"acc.{a}(f)": v / 9.81 for a, v in zip("xyz", accel.T, strict=True)}
    variables |= {f"motor.m{i}(H)": np.full(len(gyro), 30000) for i in "1234"}
    log = read(usd_bytes({"fixedFrequency": (flight.gyro.time, variables)}))
    assert [lateness(log, flight, name) for name in ("gyro", "accel")] == pytest.approx(
        [0, 0], abs=1e-4
    )


def test_a_wrong_checksum_is_a_warning(read):
    data = bytearray(usd_bytes({"fixedFrequency": (TIME, IMU)}))
    data[-8] ^= 1
    assert "checksum" in read(data).warnings[0]


def test_a_newer_version_and_a_log_without_a_gyro_are_refused(read):
    with pytest.raises(InputError, match="version 3"):
        read(b"\xbc\x03\x00\x00\x00")
    with pytest.raises(InputError, match=r"gyro\.x.*config\.txt"):
        read(usd_bytes({"fixedFrequency": (TIME, constant(**{"baro.asl(f)": 1}))}))


def test_a_cut_keeps_the_whole_records_before_it(read):
    data = usd_bytes({"fixedFrequency": (TIME, IMU)})
    size = 2 + 8 + 6 * 4
    start = len(data) - 4 - len(TIME) * size
    for end in range(1, len(data), 3):
        whole = (end - start) // size
        if whole < 2:
            with pytest.raises(InputError):
                read(data[:end])
        else:
            log = read(data[:end])
            assert (len(log.gyro.time), len(log.warnings)) == (whole, 1)


def test_fuzzed_files_give_a_sound_log_or_an_input_error(read):
    random = np.random.default_rng(5)
    clean = usd_bytes({"fixedFrequency": (TIME, IMU), "other": (TIME, constant(**{"a.b(B)": 1}))})
    accepted = 0
    for _ in range(800):
        data = bytearray(clean[:-4])
        for _ in range(random.integers(1, 5)):
            at = random.integers(1, random.choice([120, len(data)]))
            data[at : at + random.integers(3)] = random.bytes(random.integers(3))
        if random.random() < 0.5:
            data += struct.pack("<I", zlib.crc32(data))
        try:
            gyro = read(data).gyro
        except InputError:
            continue
        accepted += 1
        assert np.isfinite(gyro.values).all() and (np.diff(gyro.time) > 0).all()
    assert 100 < accepted < 700


def test_an_empty_log_says_how_to_have_the_file_closed(tmp_path):
    (tmp_path / "log00").touch()
    with pytest.raises(InputError, match=r"is empty.*`usd\.logging` is set to 0"):
        read_logs(tmp_path / "log00")
