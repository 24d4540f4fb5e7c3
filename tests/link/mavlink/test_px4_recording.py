"""What real PX4 firmware (main, December 2024) sent while it flew the built-in X500.

The recording has the link's set-up on the ground, and 1.5 s of the knot in gusts. Within
those the estimator is reset to a GPS that is 20 m off, and Gustline hands back. Beside it is the
plant's true state.
"""

import gzip
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from link.mavlink.playback import Playback

from gustline import State, Vehicle
from gustline.link.mavlink.checks import hover_thrust
from gustline.link.mavlink.connection import Connection
from gustline.link.mavlink.options import MavlinkOptions
from gustline.link.mavlink.port import DAMAGED
from gustline.vehicle import Array
from gustline.vehicle.dynamics import unpack

HERE = Path(__file__).parent


class Heard(NamedTuple):
    state: State
    mode: str
    resets: int
    throttles: Array


@pytest.fixture(scope="module")
def replay():
    wire = Playback(gzip.decompress((HERE / "px4.tlog.gz").read_bytes()))
    connection, heard = Connection(wire, Vehicle.load("x500"), MavlinkOptions()), {}
    px4 = connection.autopilot
    while wire.packets:
        if (reading := connection.poll(0.1)) and px4.airborne:
            moment = Heard(reading.state, px4.mode(), px4.resets(), px4.throttles())
            heard[reading.stamp // 1000] = moment
    return connection, heard


def test_it_is_recognised_and_passes_the_checks(replay):
    connection, _ = replay
    px4 = connection.autopilot
    assert connection.title == "PX4 1.14.0, system 1"
    assert px4.parameters["CBRK_FLIGHTTERM"] == 121212  # an integer, sent as its bytes
    assert px4.parameters["COM_OF_LOSS_T"] == pytest.approx(0.2)
    assert not [*px4.checks(), *hover_thrust(px4)]
    assert not connection.complaints.counts[DAMAGED]


def test_the_reset_is_counted_with_the_jump_and_hold_follows(replay):
    heard = list(replay[1].values())
    steps = np.linalg.norm(np.diff([each.state.position for each in heard], axis=0), axis=1)
    (reset,) = np.flatnonzero(np.diff([each.resets for each in heard]))
    assert np.flatnonzero(steps > 1).tolist() == [reset]
    assert [mode for mode, _ in groupby(each.mode for each in heard)] == ["OFFBOARD", "HOLD"]


def test_the_state_agrees_with_the_plants(replay):
    _, heard = replay
    rows = np.loadtxt(HERE / "px4-truth.csv", delimiter=",", skiprows=1)
    rows = rows[[time in heard for time in rows[:, 0]]]
    before = heard[rows[0, 0]].resets
    assert len(rows) > 10 and np.linalg.norm(rows[0, 8:11]) > 3
    for row in rows:
        (state, _, resets, _), true = heard[row[0]], unpack(row[1:14])
        jump = (20, 0, 0) if resets != before else (0, 0, 0)
        np.testing.assert_allclose(state.position - jump, true.position, atol=0.4)
        np.testing.assert_allclose(state.velocity, true.velocity, atol=0.15)
        assert abs(state.quaternion_wxyz @ true.quaternion_wxyz) > np.cos(np.radians(2) / 2)
        # They are means over 4 ms, and Hold takes over with a jolt.
        np.testing.assert_allclose(state.body_rates, true.body_rates, atol=0.3)
    misses = [heard[row[0]].throttles - row[14:] for row in rows]
    assert np.median(np.abs(misses)) < 0.01
