"""The worst iteration, when the set-point jumps with nothing to soften it and rotors saturate."""

from dataclasses import dataclass, replace

import casadi as ca
import numpy as np

from benchmarks.peers import model
from benchmarks.speed import replay, workloads
from benchmarks.table import Table, microseconds
from gustline import Trajectory
from gustline.sim import Scenario
from gustline.vehicle.dynamics import POSITION

# In metres. At 1.6 times this size, Gustline and acados both diverge on the default problem.
_SET_POINTS = 0.5 * np.array(
    [(0, 0, 0), (1, 0, 0), (1, 0, 2), (-1, 1, 2), (-1, 1, -1), (1, -1, 0), (0, 0, 0)]
)
_HOLD = 200  # steps
_PERIOD = 0.01  # s
_REPEATS = 7
_TARGET = 2  # times as fast
_TRACKING_ALLOWANCE = 1.01


@dataclass(frozen=True)
class Result:
    name: str
    times: np.ndarray
    """Each step's least duration over the repeats [s]."""
    rmse: float
    saturated: float
    failures: int


def _plant(problem):
    reached, _ = model.discretise(problem, _PERIOD)
    return ca.Function("plant", [problem.state, problem.input, problem.parameters], [reached])


def _fly(workload, plant, solver):
    state, parameters, hover = workload.samples[0]
    watch, errors = replay.Stopwatch(solver), []
    workload.restart(solver)
    for set_point in _SET_POINTS:
        reference = hover.copy()
        reference[:, POSITION] += set_point
        for _ in range(_HOLD):
            command = watch.step(state, parameters, reference)
            state = plant(state, command, parameters).full().ravel()
            errors.append(np.linalg.norm(state[POSITION] - reference[0, POSITION]))
    return watch, np.sqrt(np.mean(np.square(errors)))


def _results(workload):
    solvers, plant = [workload.gustline(), *workload.acados_solvers()], _plant(workload.problem)
    with replay.no_collection():
        rounds = [[_fly(workload, plant, solver) for solver in solvers] for _ in range(_REPEATS)]
    for flights in zip(*rounds, strict=True):
        watch, rmse = flights[-1]
        inputs = np.array(watch.inputs)
        room = np.minimum(inputs - workload.flown.lower, workload.flown.upper - inputs).min(axis=1)
        # The opening hover is left out: its first step finds the caches cold in every repeat.
        times = np.min([repeat.times[_HOLD:] for repeat, _ in flights], axis=0)
        yield Result(watch.name, times, rmse, np.mean(room < 1e-4), np.isnan(room).sum())


def worst_step():
    table = Table(
        f"Set-point jumps (each step's least time in {_REPEATS} identical flights)",
        *("Problem", "Solver", "Median [µs]", "Worst [µs]", "Worst ÷ ours"),
        *("RMSE [m]", "Steps saturated", "Steps failed"),
    )
    hover = Trajectory.hover((0, 0, 0), duration=1.0)
    case = replace(workloads.CASE, trajectory=hover, scenario=Scenario())
    for title, (learner, settings) in workloads.PROBLEMS.items():
        ours, *peers = _results(workloads.record(title, case, learner, settings, duration=0.1))
        for result in (ours, *peers):
            worst = result.times.max()
            table.add(
                *((title, result.name) if result is ours else ("", result.name)),
                *microseconds(np.median(result.times), worst),
                f"{worst / ours.times.max():.2f}",
                *(f"{result.rmse:.4f}", f"{result.saturated:.0%}", result.failures),
            )
        table.require(ours.saturated > 0, f"{title}: no rotor saturated")
        table.require(ours.failures == 0, f"{title}: {ours.failures} of our steps failed")
        # A peer that gives up on a hard step has not solved it quickly.
        for peer in (peer for peer in peers if peer.failures == 0):
            ratio = peer.times.max() / ours.times.max()
            table.require(
                ratio >= _TARGET,
                f"{title}: at worst {ratio:.2f} times as fast as {peer.name}, under {_TARGET}",
            )
            table.require(
                ours.rmse <= _TRACKING_ALLOWANCE * peer.rmse,
                f"{title}: we track worse than {peer.name}",
            )
    return table
