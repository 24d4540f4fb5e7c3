"""Solvers take turns on the same samples, and each step is timed as its caller would see it."""

import gc
import time
from contextlib import contextmanager
from time import perf_counter

import numpy as np

TURN = 100  # steps
_AGREEMENT = 1e-5  # of full thrust
_INEXACT_AGREEMENT = 1e-3  # an interior-point method stops short of a bound that is barely active


@contextmanager
def no_collection():
    """The garbage collector's pauses would fall on whichever solver happened to be running."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


class Stopwatch:
    """Steps a solver, and keeps each step's duration [s] and input, which is NaN if it failed."""

    def __init__(self, solver):
        self.solver, self.name = solver, getattr(solver, "name", "Gustline")
        self.times, self.inputs = [], []
        self._arrays = solver.initial_state, solver.parameters, solver.reference, solver.inputs[0]

    def step(self, state, parameters, reference):
        (x0, p, y, u0), iterate = self._arrays, self.solver.iterate
        # A control loop's values are fresh, where a recording's have left the cache.
        state, parameters, reference = state.copy(), parameters.copy(), reference.copy()
        began = perf_counter()
        x0[:] = state
        p[:] = parameters
        y[:] = reference
        solved = iterate()
        answer = u0.copy()
        self.times.append(perf_counter() - began)
        self.inputs.append(answer if solved else answer * np.nan)
        return answer

    @property
    def median(self):
        return np.median(self.times)

    def difference(self, other):
        return np.abs(np.subtract(self.inputs, other.inputs)).max()


def tight(workload, solvers, *, steps=None, repeats=1):
    watches, samples = [Stopwatch(solver) for solver in solvers], workload.samples[:steps]
    with no_collection():
        for _ in range(repeats):
            for solver in solvers:
                workload.restart(solver)
            for first in range(0, len(samples), TURN):
                for watch in watches:
                    for sample in samples[first : first + TURN]:
                        watch.step(*sample)
    return watches


def paced(workload, solvers, period=0.01):
    """Each solver steps once a period, at its own phase of it, straight after a sleep."""
    watches = [Stopwatch(solver) for solver in solvers]
    for solver in solvers:
        workload.restart(solver)
    with no_collection():
        due = perf_counter()
        for sample in workload.samples:
            for watch in watches:
                due = max(due + period / len(watches), perf_counter())
                time.sleep(max(due - perf_counter(), 0))
                watch.step(*sample)
    return watches


def fastest_acados(workload):
    """As a list, which is empty where acados is absent."""
    trials = tight(workload, workload.acados_solvers(), steps=3 * TURN, repeats=5)
    return [watch.solver for watch in sorted(trials, key=lambda watch: watch.median)[:1]]


def require_agreement(table, title, peer, difference):
    table.require(
        difference <= (_AGREEMENT if peer.exact else _INEXACT_AGREEMENT),
        f"{title}: the inputs of {peer.name} differ by {difference:.1e}, or a step failed",
    )
