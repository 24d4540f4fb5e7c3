"""Flights through the whole link, scored by the plant's true position."""

import numpy as np
from msgspec.structs import replace

from benchmarks.crazyflie.board import Board
from benchmarks.crazyflie.controllers import STEP, Place
from gustline import Vehicle
from gustline.link.crazyflie.connection import Connection
from gustline.link.crazyflie.link import CrazyflieLink
from gustline.link.crazyflie.options import CrazyflieOptions
from gustline.sim import Scenario

VEHICLE = Vehicle.load("crazyflie")
_SETTLING = 2.0  # s, in hover before the path


def on_mocap(controller, seed):
    return Board(VEHICLE, replace(Scenario.load("mocap"), seed=seed), controller)


def linked(board, vehicle=VEHICLE, **options):
    return CrazyflieLink(Connection(board, vehicle, CrazyflieOptions(**options)))


def errors(board, path, start):
    """The distance from the path at each of the plant's steps, for one begun at `start` [ms]."""
    track = np.array(board.track)[start // STEP :][: round(path.duration * 1000 / STEP)]
    times = (1 + np.arange(len(track))) * STEP / 1000
    return np.linalg.norm(track - path.evaluate(times)[:, :3], axis=1)


def by_gustline(board, path, **options):
    """Take off, fly the path and land. Gives the errors [m] and the link."""
    with linked(board, **options) as link:
        link.take_off(path.evaluate(0.0)[2])
        link.engage()
        link.set_reference(path.evaluate(0.0)[:3])
        link.wait(_SETTLING)
        last = link.supervisor.stamp
        link.set_reference(path)
        link.wait(until=lambda: link.supervisor.stamp != last)
        start = link.supervisor.stamp // 1_000_000
        link.wait(path.duration + 0.1)
    return errors(board, path, start), link


def by_firmware(board, path):
    """The same on the firmware's position controller, with the path on board."""
    with linked(board) as link:
        link.take_off(path.evaluate(0.0)[2])
        link.wait(_SETTLING + 1)
        start = board.tick

        def place(t):
            *position, yaw = path.evaluate(t)
            return Place(np.array(position), path.evaluate(t, 1)[:3], np.degrees(yaw))

        board.follow(place, path.duration)
        link.wait(path.duration + 0.1)
    return errors(board, path, start), link
