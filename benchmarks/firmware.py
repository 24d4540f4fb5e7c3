"""Gustline on real ArduCopter firmware. GUSTLINE_ARDUCOPTER names its SITL program."""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import firmware_flights as flights
from benchmarks.firmware_flights import X500, fly_own_controller, gustline_errors, gusts
from benchmarks.table import Table, run
from gustline.firmware.sortie import Sortie
from gustline.link.mavlink.options import MavlinkOptions
from gustline.sim import Scenario
from gustline.trajectory.excitation import excitation
from gustline.trajectory.standard import standard_knot
from gustline.vehicle import Vehicle

SIM = "ardupilot"
UNHINDERED = {
    **dict.fromkeys(("WPNAV_SPEED", "WPNAV_SPEED_UP", "WPNAV_SPEED_DN"), 1500),
    **dict.fromkeys(("WPNAV_ACCEL", "WPNAV_ACCEL_Z"), 1000),
    **dict.fromkeys(("PSC_JERK_XY", "PSC_JERK_Z"), 50),
    "ANGLE_MAX": 6000,
}
TUNED = UNHINDERED | {"ATC_INPUT_TC": 0.05, "PSC_POSXY_P": 2, "PSC_VELXY_P": 4, "PSC_VELXY_I": 2}
LOITER_ON_THE_SWITCH = {"FLTMODE1": 5}
# The standard knot takes 92% of the X500's thrust, so it rightly fails a rehearsal with more mass.
REHEARSED_RATE = 0.5  # rad/s


def switch_to_loiter(sortie):
    sortie.lockstep.backend.move_sticks({3: 1500, 5: 1000})


def knot(seeds):
    title = "ArduCopter: the knot in gusts, RMS error"
    return flights.against_own_controller(title, SIM, "Tuned GUIDED", TUNED, seeds, laps=True)


def stock(seeds):
    table = Table("ArduCopter: GUIDED on its stock gains", "Seed", "Estimate [m]", "Truth [m]")
    with Sortie(SIM, X500, gusts(), parameters=UNHINDERED) as sortie:
        for seed in range(seeds):
            errors = fly_own_controller(sortie, flights.KNOT, seed=seed)
            table.add(seed, *(f"{error:.3f}" for error in errors))
    return table


def failures(seeds):
    title = "ArduCopter: failures in mid-knot"
    return flights.failures(title, SIM, ("BRAKE", "LOITER"), switch_to_loiter, LOITER_ON_THE_SWITCH)


def chain(seeds):
    """Nothing of the true vehicle is handed on but its mass and the length of its arms."""
    table = Table("ArduCopter: from its log to a flight", "Step", "Result")
    path = standard_knot(REHEARSED_RATE)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        log = record_excitation(folder / "excitation.bin")
        sizes = ("--mass", X500.mass, "--arm", X500.arm)
        _gustline("identify", log, *sizes, "--out", folder / "quad")
        file, settings = folder / "quad/vehicle.toml", folder / "quad/settings.toml"
        found = Vehicle.load(file)
        for what, value in (
            ("full thrust", lambda vehicle: vehicle.motor.full_thrust),
            ("roll inertia", lambda vehicle: vehicle.inertia_matrix[0, 0]),
        ):
            table.add(f"`identify`: {what}", f"{value(found) / value(X500) - 1:+.1%}")
        verdict = _gustline(
            *("rehearse", f"knot:rate={REHEARSED_RATE}"),
            *("--vehicle", file, "--settings", settings, "--rate", 50),
            *("--scenario", folder / "quad/scenario.toml", "--workers", 1, "--out", folder / "r"),
        )
        table.add("`rehearse`", verdict["summary"])
        table.require(verdict["passed"], "the rehearsal passes")
        options = MavlinkOptions(settings=str(settings))
        identified, *_ = gustline_errors(SIM, gusts(), path, believed=found, options=options)
    true, *_ = gustline_errors(SIM, gusts(), path)
    table.add("The knot in gusts, on the identified vehicle", f"{identified:.3f} m")
    table.add("The same on the true one", f"{true:.3f} m")
    table.require(identified <= 1.5 * true, "within 1.5 times the true vehicle's error")
    return table


def record_excitation(path):
    """GUIDED flies the excitation path in still air. Keeps the firmware's log."""
    scenario = Scenario(drag=gusts().drag, noise=gusts().noise)
    with Sortie(SIM, X500, scenario, parameters=TUNED) as sortie:
        fly_own_controller(sortie, excitation(X500, radius=3.0, height=5.0))
        sortie.link.land()
        sortie.link.wait(2.0)
        return shutil.copyfile(sortie.lockstep.backend.log(), path)


def _gustline(*arguments):
    command = [sys.executable, "-m", "gustline", *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)


if __name__ == "__main__":
    run(__doc__, {"knot": knot, "stock": stock, "chain": chain, "failures": failures}, seeds=5)
