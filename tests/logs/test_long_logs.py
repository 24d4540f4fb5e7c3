"""Long logs are read a stretch at a time and kept in single precision. Here, short ones are."""

from array import array

import numpy as np
import pytest
from logs.flights import assert_same, wavy_flight
from logs.test_table import our_columns
from logs.writers.dataflash import write_dataflash
from logs.writers.ulog import write_ulog

from gustline.files import kernels
from gustline.files.tables import delimited, write_parquet
from gustline.logs import decoding, read_logs, records
from gustline.logs.flight_log import SIGNALS
from gustline.vehicle import Vehicle


def shrink_limits(monkeypatch):
    monkeypatch.setattr(decoding, "LONG", 10)
    monkeypatch.setattr(decoding, "_BLOCK", 7)
    monkeypatch.setattr(records, "_STRETCH", 5000)
    monkeypatch.setattr(records, "_RUN", 30)
    monkeypatch.setattr(kernels, "LARGE_BYTES", 0)


@pytest.mark.parametrize("write", [write_ulog, write_dataflash])
def test_an_autopilot_s_log_reads_alike_in_pieces(tmp_path, monkeypatch, write):
    write(tmp_path / "log", wavy_flight(), Vehicle.load("hummingbird").rotors)
    (whole,) = read_logs(tmp_path / "log")
    shrink_limits(monkeypatch)
    (log,) = read_logs(tmp_path / "log")
    assert log.gyro.values.dtype == log.commands.values.dtype == np.float32
    for name in SIGNALS:
        np.testing.assert_array_equal(getattr(log, name).time, getattr(whole, name).time)
    assert_same(log, whole, *SIGNALS, within=1e-6)


@pytest.mark.parametrize("write", [write_ulog, write_dataflash])
def test_compiled_code_keeps_the_same_records_of_a_damaged_log(tmp_path, monkeypatch, write):
    write(tmp_path / "log", wavy_flight(), Vehicle.load("hummingbird").rotors)
    data, random = bytearray((tmp_path / "log").read_bytes()), np.random.default_rng(0)
    for at in random.integers(len(data) // 4, len(data), 12):
        data[at : at + 60] = random.bytes(50)
    (tmp_path / "log").write_bytes(data[:-3])
    (plain,) = read_logs(tmp_path / "log")
    monkeypatch.setattr(kernels, "LARGE_BYTES", 0)
    (log,) = read_logs(tmp_path / "log")
    assert log.warnings == plain.warnings and "damaged" in " ".join(log.warnings)
    for name in SIGNALS:
        np.testing.assert_array_equal(getattr(log, name).values, getattr(plain, name).values)


@pytest.mark.parametrize("large", [0, 10**9], ids=["compiled", "in Python"])
@pytest.mark.parametrize("cut", range(9))
def test_records_of_two_sizes_stay_in_order_wherever_the_file_ends(
    tmp_path, monkeypatch, large, cut
):
    """As a ULog's topic, whose padding is optional."""
    monkeypatch.setattr(kernels, "LARGE_BYTES", large)
    (tmp_path / "log").write_bytes((b"a..b...." * 512)[: 4096 - cut])
    file, offsets = records.RecordFile(tmp_path / "log", 1), array("I")
    file.expect(b"a", 3, offsets)
    file.expect(b"b", 5, offsets)
    assert file.walk(0, file.size, pytest.fail, lambda _: None) == (cut not in (0, 5, 8))
    whole = [(8 * i + at, size) for i in range(512) for at, size in ((0, 3), (3, 5))]
    assert offsets.tolist() == [at for at, size in whole if at + size <= file.size]


def write_csv(path, columns, _):
    rows = np.column_stack(list(columns.values()))
    np.savetxt(path, rows, "%.17g", ",", header=",".join(columns), comments="")


@pytest.mark.parametrize("write", [write_parquet, write_csv])
def test_a_table_shares_one_clock_and_keeps_millimetres_on_a_grid(tmp_path, monkeypatch, write):
    flight = wavy_flight(count=12, duration=0.1)
    flight.position.values[:] += [500_000, 5_400_000, 0]
    columns = {
        name: np.where(np.arange(40) == 9, np.nan, v) for name, v in our_columns(flight).items()
    }
    write(tmp_path / "log", columns, {})
    shrink_limits(monkeypatch)
    monkeypatch.setattr(decoding, "LONG", 30)  # which the second block of a CSV file passes
    monkeypatch.setattr(delimited, "_BLOCK_ROWS", 1)
    (log,) = read_logs(tmp_path / "log")
    assert len({id(getattr(log, name).time) for name in SIGNALS}) == 1
    assert (log.gyro.values.dtype, len(log.gyro.time)) == (np.float32, 39)
    assert_same(log, flight, *SIGNALS, within=1e-6)
    assert_same(log, flight, "position", within=1e-12)
