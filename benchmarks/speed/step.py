"""The whole default `Controller.step`, against acados' solve with nothing set or read."""

from time import perf_counter

import numpy as np

from benchmarks.speed import replay, workloads
from benchmarks.table import Table, microseconds
from gustline import State

_REPEATS = 5
_TARGET = 0.35


def timed_step(controller, sensed):
    t, recorded = sensed
    parts = recorded.position, recorded.quaternion_wxyz, recorded.velocity, recorded.body_rates
    state = State(*(part.copy() for part in parts))
    began = perf_counter()
    command = controller.step(t, state)
    return perf_counter() - began, np.array(command.thrust_fractions)


def timed_solve(acados, sample):
    acados.initial_state[:], acados.parameters[:], acados.reference[:] = sample
    acados.load()
    began = perf_counter()
    acados.solve_alone()
    return perf_counter() - began, acados.first_input()


def whole_step():
    workload = workloads.standard("Default")
    peers, ours, theirs = replay.fastest_acados(workload), [], []
    for _ in range(_REPEATS):
        controller = workloads.CASE.controller()
        for acados in peers:
            workload.restart(acados)
        with replay.no_collection():
            for first in range(0, len(workload.samples), replay.TURN):
                turn = slice(first, first + replay.TURN)
                ours += [timed_step(controller, sensed) for sensed in workload.sensed[turn]]
                for acados in peers:
                    theirs += [timed_solve(acados, sample) for sample in workload.samples[turn]]

    table = Table("The whole step", "Timed", "Median [µs]", "99.9% [µs]", "Worst [µs]", "Ours ÷ it")
    times, commands = zip(*ours, strict=True)
    table.add("`Controller.step`", *microseconds(*np.percentile(times, [50, 99.9, 100])), "")
    for acados in peers:
        solves, inputs = zip(*theirs, strict=True)
        share = np.median(times) / np.median(solves)
        spread = microseconds(*np.percentile(solves, [50, 99.9, 100]))
        table.add(f"{acados.name}, the solve alone", *spread, f"{share:.2f}")
        table.require(share <= _TARGET, f"it takes {share:.2f} of acados' solve, over {_TARGET}")
        # The controller makes its own first guess, which the first turn leaves behind.
        differences = np.abs(np.subtract(commands, inputs)).reshape(
            _REPEATS, len(workload.samples), -1
        )
        replay.require_agreement(table, workload.title, acados, differences[:, replay.TURN :].max())
    return table
