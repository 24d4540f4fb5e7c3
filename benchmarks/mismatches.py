"""Drawn vehicles that differ from their files in ways that every real one does."""

from dataclasses import replace

import numpy as np

from benchmarks.avionics import settled
from benchmarks.avionics_jobs import Jobs
from benchmarks.drawn_cases import change, drawn_case
from benchmarks.table import Table, run
from gustline.sim import Scenario

FLIGHTS, DURATION = 100, 10.0  # of each kind, and s
HEALTHY = {"ok", "coasting", "saturated"}
CENTER, ABOVE, BELOW, ASIDE = (0.0, 0.0, 0.0), (0.0, 0.0, 0.3), (0.0, 0.0, -0.3), (0.2, -0.1, 0.2)


def placed(case, preset, tracked=CENTER, imu=CENTER):
    """On a preset's sensors, at these places [arms]."""
    sensors = Scenario.load(preset)
    unit = change(case.scenario.imu, position=imu)
    own = {"estimator": sensors.estimator, "signals": sensors.signals, "noise": sensors.noise}
    return case.changed(tracked_point=tracked, imu=unit, **own)


def with_rotor_inertia(case):
    """As much as its drag would take 0.08 to 0.5 s to stop, which spans real rotors."""
    vehicle, motor = case.vehicle, case.vehicle.motor
    time = 0.08 * (0.5 / 0.08) ** np.random.default_rng([case.scenario.seed, 1]).random()
    speed = motor.max_speed * vehicle.hover_fractions.mean() ** 0.5
    motor = change(motor, rotor_inertia=float(time * motor.torque_coefficient * speed))
    return replace(case, vehicle=change(vehicle, motor=motor))


def _slow_loop(case):
    return case.changed(autopilot=change(case.scenario.autopilot, bandwidth=6.0))


# From a drawn case to the one that is flown, and the one that the controller is made for.
KINDS = {
    "mocap": lambda c: (placed(c, "mocap"), c),
    "imu-aside": lambda c: (placed(c, "mocap", imu=ASIDE), c),
    "autopilot-above": lambda c: (placed(c, "mocap", ABOVE, ABOVE), c),
    "autopilot-below": lambda c: (placed(c, "mocap", BELOW, BELOW), c),
    "markers-above-the-imu": lambda c: (placed(c, "mocap", ABOVE), c),
    "pose": lambda c: (placed(c, "mocap-pose"), c),
    "pose-above": lambda c: (placed(c, "mocap-pose", ABOVE), c),
    "pose-below": lambda c: (placed(c, "mocap-pose", BELOW), c),
    "differenced-above": lambda c: (placed(c, "mocap-differenced", ABOVE), c),
    "rotor-inertia-unstated": lambda c: (with_rotor_inertia(c), c),
    "rotor-inertia-absent": lambda c: (c, with_rotor_inertia(c)),
    "center-of-mass-off": lambda c: (c.changed(center_of_mass=(0.08, -0.05, 0.0)), c),
    "delay-too-long": lambda c: (c, replace(c, delay=c.delay + 0.04)),
    "slow-rate-loop": lambda c: (_slow_loop(c), c),
}


def fly(kind, actuation, seed, learner="adaptive"):
    """The flight, and its controller."""
    flown, stated = KINDS[kind](replace(drawn_case(seed), actuation=actuation))
    controller = stated.controller(learner)
    return flown.fly(controller, duration=DURATION), controller


def _flights(name, seed):
    rows = []
    for count in range(FLIGHTS):
        flight, _ = fly(*name.rsplit("-", 1), seed * FLIGHTS + count)
        late = settled(flight)
        rows.append((late.estimate_rmse, late.wobble, not set(flight.status) <= HEALTHY))
    return np.array(rows).T


def mismatches(**options):
    table = Table(
        f"{FLIGHTS} drawn vehicles each: medians from 3 s on, and counts",
        *("Case", "Error [mm]", "Wobble [rad/s]", "Reported trouble", "Over 1 m RMS off"),
    )
    names = [f"{kind}-{actuation}" for kind in KINDS for actuation in ("rates", "rotors")]
    names.remove("slow-rate-loop-rotors")
    for name, (errors, wobbles, troubled) in Jobs(**options).results(table, _flights, names):
        lost = np.sum(errors > 1)
        medians = f"{1e3 * np.median(errors):.1f}", f"{np.median(wobbles):.2f}"
        table.add(name, *medians, int(troubled.sum()), lost)
        table.require(not lost, f"{name} loses {lost}")
    return table


if __name__ == "__main__":
    run(__doc__, {"mismatches": mismatches}, **vars(Jobs()))
