"""The recording that is written as it goes."""

import logging
import time
from dataclasses import fields
from types import SimpleNamespace

import numpy as np
import pytest

from gustline import InputError, State, Status, Vehicle
from gustline.link.controllers import command_of
from gustline.logs import read_logs
from gustline.sim import Flight, journal
from gustline.sim.flight import Setup
from gustline.sim.recorder import Recorder

VEHICLE = Vehicle.load("x500")
DIAGNOSIS = 'The "velocity", it says; is off.'


def write(folder, steps=60, late_imu=False):
    random, pilot = np.random.default_rng(0), SimpleNamespace(diagnosis=None)
    recorder = Recorder(Setup(vehicle=VEHICLE, dt=0.02), pilot)
    written = journal.Journal(folder, recorder)
    for step in range(steps):
        command = command_of(VEHICLE, random.uniform(0.4, 0.6, 4), None)
        command.status, pilot.diagnosis = (
            (Status.DEGRADED, DIAGNOSIS) if step % 7 else (Status.OK, None)
        )
        position, velocity, rates, force = random.normal(size=(4, 3)) / 10
        state = State(
            position, np.eye(4)[0], velocity, rates, specific_force=force + np.eye(3)[2] * 9.81
        )
        if late_imu and step == 0:
            state.specific_force = None
        recorder.add(step / 50, state, command, np.zeros(3), 1e-4)
        written.add()
        if late_imu and step == 0:
            time.sleep(0.35)  # The writer wakes, and finds this step alone.
    written.close()
    return written.path, recorder.flight()


def test_it_holds_what_the_recorder_holds(tmp_path):
    path, flight = write(tmp_path)
    loaded = Flight.load(path)
    for name in (field.name for field in fields(Flight) if field.name != "drag"):
        np.testing.assert_equal(getattr(loaded, name), getattr(flight, name), name)


def test_it_is_a_flight_log_that_names_its_vehicle(tmp_path):
    path, flight = write(tmp_path)
    (log,) = read_logs(path)
    np.testing.assert_allclose(log.commands.values, flight.throttles)
    np.testing.assert_allclose(log.accel.values, flight.accel)
    assert len(log.layout) == 4


def test_a_packet_that_is_lost_at_the_first_step_costs_no_signal(tmp_path):
    path, flight = write(tmp_path, late_imu=True)
    np.testing.assert_equal(Flight.load(path).accel, flight.accel)


def test_wherever_it_is_cut_the_whole_steps_are_read(tmp_path):
    path, flight = write(tmp_path)
    whole = path.read_bytes()
    last = len(whole.splitlines(keepends=True)[-1])
    for missing in (*range(1, 50, 3), *range(50, last, 37), last - 1, last):
        path.write_bytes(whole[:-missing])
        np.testing.assert_equal(Flight.load(path).position, flight.position[:-1])
        assert len(read_logs(path)[0].gyro.time) >= 59


def test_an_earlier_one_is_kept(tmp_path):
    first, second = (write(tmp_path, steps)[0] for steps in (5, 9))
    assert [len(Flight.load(path).time) for path in (first, second)] == [5, 9]


def test_a_full_disk_is_logged_and_stops_no_step(tmp_path, monkeypatch, caplog):
    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(journal.os, "fsync", full)
    with caplog.at_level(logging.ERROR):
        assert len(write(tmp_path)[1].time) == 60
    assert "No space left" in caplog.text


def test_format_1_opens_and_a_newer_one_is_refused(samples, tmp_path):
    flight = Flight.load(samples / "journal-1.csv")
    assert flight.time.tolist() == [0, 0.02, 0.04] and flight.diagnosis[1] == DIAGNOSIS
    newer = tmp_path / "newer.csv"
    newer.write_text((samples / "journal-1.csv").read_text().replace('"format":1', '"format":9', 1))
    with pytest.raises(InputError, match=r"newer|format"):
        Flight.load(newer)
