"""What real ArduCopter firmware (4.7.0-dev) sent while it flew the built-in X500.

The recording has the link's set-up on the ground, and 1.5 s of the knot in gusts. Within those
the estimator gives in to a GPS that is 20 m off, and Gustline hands back. Beside it is the plant's
true state.
"""

import gzip
from itertools import groupby
from pathlib import Path

import numpy as np
import pytest
from link.mavlink.playback import Playback

from gustline import Settings, Vehicle
from gustline.link.jumps import Jumps
from gustline.link.mavlink.checks import hover_thrust
from gustline.link.mavlink.connection import Connection
from gustline.link.mavlink.options import MavlinkOptions
from gustline.link.mavlink.port import DAMAGED
from gustline.vehicle.dynamics import unpack

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def replay():
    wire = Playback(gzip.decompress((HERE / "arducopter.tlog.gz").read_bytes()))
    connection, heard = Connection(wire, Vehicle.load("x500"), MavlinkOptions()), {}
    copter = connection.autopilot
    while wire.packets:
        if (reading := connection.poll(0.1)) and copter.airborne:
            heard[reading.stamp // 1000] = reading.state, copter.mode(), copter.throttles()
    return connection, heard


def test_it_is_recognised_and_passes_the_checks(replay):
    connection, _ = replay
    copter = connection.autopilot
    assert connection.title == "ArduCopter 4.7.0, system 1"
    assert copter.parameters["GUID_TIMEOUT"] == pytest.approx(0.2)
    assert not [finding for finding in copter.checks() if finding.refuses]
    assert not list(hover_thrust(copter))
    assert not connection.complaints.counts[DAMAGED]


def test_its_rate_loop_is_taken_from_its_parameters(replay):
    settings = replay[0].autopilot.settings(Settings())
    assert settings.rate_time_constant == pytest.approx(1 / (0.135 * 125), rel=1e-3)
    assert settings.max_angular_acceleration == pytest.approx(np.radians([1100, 1100, 270]))


def test_the_unannounced_jump_is_told_once_and_brake_follows(replay):
    heard, jumps = replay[1], Jumps()
    told = [jumps.judge(1000 * time, state, False) for time, (state, *_) in heard.items()]
    (said,) = filter(None, told)
    assert said.startswith("The position estimate jumped")
    assert [mode for mode, _ in groupby(mode for _, mode, _ in heard.values())] == [
        "GUIDED",
        "BRAKE",
    ]


def test_the_state_agrees_with_the_plants(replay):
    _, heard = replay
    rows = np.loadtxt(HERE / "arducopter-truth.csv", delimiter=",", skiprows=1)
    rows = rows[[time in heard for time in rows[:, 0]]]
    assert len(rows) > 10 and np.linalg.norm(rows[0, 8:11]) > 3
    for row in rows:
        (state, *_), true = heard[row[0]], unpack(row[1:14])
        miss = state.position - true.position
        np.testing.assert_allclose(miss - (20 * (miss[0] > 10), 0, 0), 0, atol=0.5)
        np.testing.assert_allclose(state.velocity, true.velocity, atol=0.3)
        assert abs(state.quaternion_wxyz @ true.quaternion_wxyz) > np.cos(np.radians(3) / 2)
        np.testing.assert_allclose(state.body_rates, true.body_rates, atol=0.3)
    misses = [heard[row[0]][2] - row[14:] for row in rows]
    assert np.median(np.abs(misses)) < 0.01
