"""Gustline on real PX4 firmware. GUSTLINE_PX4 names its SITL program."""

from unittest.mock import patch

import numpy as np

from benchmarks import firmware_flights as flights
from benchmarks.table import Table, run
from gustline.firmware.sortie import Sortie
from gustline.link.mavlink.autopilot import Target
from gustline.link.mavlink.dialect import mavlink
from gustline.link.mavlink.px4 import PX4, mode_request
from gustline.logs.frames import attitude_from_ned

SIM = "px4"
UNHINDERED = {
    "MPC_XY_VEL_MAX": 20,
    "MPC_Z_VEL_MAX_UP": 8,
    "MPC_Z_VEL_MAX_DN": 4,
    "MPC_TILTMAX_AIR": 60,
    "MPC_ACC_DECOUPLE": 0,
}
# The best of ten sets within PX4's stated ranges, on this very case with seed 100.
TUNED = UNHINDERED | {
    "MPC_XY_P": 2,
    "MPC_XY_VEL_P_ACC": 5,
    "MPC_XY_VEL_I_ACC": 12,
    "MPC_XY_VEL_D_ACC": 0.1,
    "MPC_Z_P": 1.5,
    "MPC_Z_VEL_P_ACC": 8,
    "MPC_Z_VEL_I_ACC": 3,
    "MC_ROLL_P": 10,
    "MC_PITCH_P": 10,
}

_RATES_IGNORED = 7
_STICKS_PERIOD = 20_000  # µs


def switch_to_position(sortie):
    """The pilot has a radio of their own, with the sticks in the middle."""
    backend, world = sortie.lockstep.backend, sortie.world
    radio, due = mavlink.MAVLink(None, 254, mavlink.MAV_COMP_ID_MISSIONPLANNER), 0

    def hold_sticks(_):
        nonlocal due
        if world.now >= due:
            due = world.now + _STICKS_PERIOD
            backend.send(radio.manual_control_encode(1, 0, 0, 500, 0, 0).pack(radio))

    sortie.lockstep.on_packet.append(hold_sticks)
    sortie.link.wait(0.5)
    command, values = mode_request("POSITION")
    backend.send(radio.command_long_encode(1, 1, command, 0, *values, 0, 0, 0, 0).pack(radio))


def gustline_laps(seeds):
    with Sortie(SIM, flights.X500, flights.gusts()) as sortie:
        return [flights._gustline_lap(sortie, seed) for seed in range(seeds)]


def own_laps(parameters, seeds):
    enter = mode_request("OFFBOARD")
    with Sortie(SIM, flights.X500, flights.gusts(), parameters=parameters) as sortie:
        return [flights.fly_own_controller(sortie, flights.KNOT, enter, n) for n in range(seeds)]


def knot(seeds):
    """The true error holds that of PX4's estimator, which no controller sees.

    That alone is over half of the tuned PX4's, so against it only the estimate's has a target.
    """
    names = ("Gustline", "PX4", "Tuned PX4")
    columns = (f"{who}, {what} [m]" for who in names for what in ("estimate", "truth"))
    table = Table("PX4: the knot in gusts, RMS error", "Seed", *columns)
    flown = gustline_laps(seeds), own_laps(UNHINDERED, seeds), own_laps(TUNED, seeds)
    rows = np.stack(flown, axis=1)
    for seed, row in enumerate(rows):
        table.add(seed, *(f"{error:.3f}" for error in row.ravel()))
    ours, stock, tuned = means = np.mean(rows, axis=0)
    table.add("Mean", *(f"{error:.3f}" for error in means.ravel()))
    table.require(all(ours <= stock / 2), "at most half the errors of PX4")
    table.require(ours[0] <= tuned[0] / 2, "at most half the estimate's error of tuned PX4")
    return table


def failures(seeds):
    title = "PX4: failures in mid-knot"
    return flights.failures(title, SIM, ("HOLD", "POSITION"), switch_to_position)


def actuation(seeds):
    """The default `attitude_gain` is that of PX4's default attitude loop."""

    def attitude_target(self, command, state):
        attitude = attitude_from_ned(command.quaternion_wxyz[None])[0]  # its own inverse
        return Target(_RATES_IGNORED, attitude.tolist(), (0, 0, 0), self.thrust(command, state))

    table = Table("PX4: what to send", "Thrust and", "Estimate's error [m]", "Wobble [rad/s]")
    for name, target in (("rates", PX4.target), ("attitude", attitude_target)):
        with patch.multiple(PX4, ACTUATION=name, target=target):
            flown = [flights.gustline_errors(SIM, flights.gusts(seed)) for seed in range(seeds)]
        means = np.mean([(error, flight.wobble) for error, _, flight in flown], axis=0)
        table.add(name, *(f"{mean:.3f}" for mean in means))
    return table


if __name__ == "__main__":
    sections = {"knot": knot, "failures": failures, "actuation": actuation}
    run(__doc__, sections, on_request=["actuation"], seeds=5)
