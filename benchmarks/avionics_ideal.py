"""The sections of `benchmarks.avionics` in which the state is the truth plus white noise."""

from dataclasses import replace

import numpy as np

from benchmarks import classical, thesis_table, tracking
from benchmarks.cases import CASES
from benchmarks.peers import acados
from benchmarks.speed.step import whole_step
from benchmarks.table import Table

LEVEL, DRAWS = 1.1, 10  # of the rival's error, and of the gusts
FIRST_RELEASE = {  # mm, of `benchmarks.tracking defaults`
    "circle-6": 0.3,
    "circle-12": 0.4,
    "fast-knot": 2.2,
    "wind": 2.9,
    "gusts": 5.2,
    "weak-rotor": 2.0,
    "delay": 1.8,
    "glitches": 1.6,
    "payload": 1.7,
    "crazyflie": 2.5,
    "hexarotor": 4.0,
    "rotorpy-circle": 0.6,
    "rotorpy-wind": 2.7,
}


def _millimetres(flight):
    return np.inf if flight.crash else 1e3 * flight.rmse


class _WithoutRotorSpeeds:
    def __init__(self, controller):
        self._controller = controller

    def step(self, t, state):
        return self._controller.step(t, replace(state, rotor_speeds=None))


def _beside_indi(name, seed):
    """The means over some draws of the gusts, as one draw favours either by up to a fifth."""
    return np.mean([_draw_beside_indi(name, seed * DRAWS + draw) for draw in range(DRAWS)], axis=0)


def _draw_beside_indi(name, seed):
    case = CASES["gusts"].changed(seed=seed, extra_sensors=True)
    controller = case.controller()
    ours = case.fly(controller if "rotor-speeds" in name else _WithoutRotorSpeeds(controller))
    limit = min(max(ours.roughness, tracking.LEAST_LIMIT), tracking.MAX_ROUGHNESS)
    theirs = classical.best_flight(case, limit)[1]
    return _millimetres(ours), ours.roughness, _millimetres(theirs), theirs.roughness


def gusts(jobs):
    table = Table(
        "The standard gusts, beside INDI with both sensors and tuned to be no rougher",
        *("Given", "RMSE [mm]", "Roughness", "INDI's RMSE", "INDI's roughness"),
        *("RMSE ÷ INDI's", "Target"),
    )
    names = "accelerometer", "accelerometer-and-rotor-speeds"
    for name, (ours, rough, theirs, their_rough) in jobs.results(table, _beside_indi, names):
        cells = f"{ours:.2f}", f"{rough:.4f}", f"{theirs:.2f}", f"{their_rough:.4f}"
        table.add(name, *cells, f"{ours / theirs:.2f}", LEVEL)
        table.require(ours <= LEVEL * theirs < np.inf, f"{name} has {ours / theirs:.2f} of INDI's")
        table.require(rough <= tracking.MAX_ROUGHNESS, f"{name} is rough")
    return table


def _worst(name, _seed):
    """On the seeds of the first release's figures, as others would draw other gusts."""
    seeds = range(tracking.SEEDS if CASES[name].scenario.noise else 1)
    return max(_millimetres(CASES[name].changed(seed=seed).fly()) for seed in seeds)


def standard(jobs):
    table = Table(
        f"The standard cases' RMSE [mm], worst of {tracking.SEEDS} seeds where there is noise",
        *("Case", "Now", "First release", "Target"),
    )
    for name, now in jobs.results(table, _worst, CASES):
        before = FIRST_RELEASE[name]
        limit = max(1.2 * before, before + 1)
        table.add(name, f"{now:.1f}", before, f"{limit:.1f}")
        table.require(now <= limit, f"{name} has {now:.2f} mm, over {limit:.1f}")
    return table


def thesis(jobs, sim="gazebo"):
    table = Table(
        "The thesis' Table 6.1: per-axis RMSE [mm] (published)", "Case", "Nominal", "GP", "RGP"
    )
    rows = {f"{path.lower()}-{speed}": (path, speed) for path, speed in thesis_table.PUBLISHED}
    names = jobs.chosen(table, rows)
    model = thesis_table.trained_model(sim) if names else None
    for name in names:
        (path, speed), published = rows[name], thesis_table.PUBLISHED[rows[name]]
        path, errors = thesis_table.PATHS[path](speed), []
        for learner, settings in thesis_table.COLUMNS:
            given = model if learner == "gp" else None
            flight = thesis_table.flown(path, learner, settings, sim, model=given)
            errors.append(_millimetres(flight) / np.sqrt(3))
        table.add(name, *(f"{e:.1f} ({p})" for e, p in zip(errors, published, strict=False)))
        for miss in thesis_table.misses(errors, published):
            table.require(False, f"in {name}, {miss}")
    return table


def speed(_jobs):
    table = whole_step()
    table.require(acados.HOME, "acados was left out, as ACADOS_SOURCE_DIR is not set")
    return table
