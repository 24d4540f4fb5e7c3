"""The whole step among ten obstacles, against one with none, and against acados' solve."""

from time import perf_counter

import numpy as np

from benchmarks import obstacles
from benchmarks.cases import HUMMINGBIRD, Case
from benchmarks.peers import acados
from benchmarks.speed import replay, workloads
from benchmarks.speed.step import timed_solve, timed_step
from benchmarks.table import Table, microseconds

_REPEATS, _SEED = 5, 1001
_METHODS = acados.Method(), acados.Method(block=5)


def _cases():
    """A field that is crossed at 5 m/s, with the sensors and the wind of the other sections."""
    path, field = obstacles.field(_SEED)
    empty = Case("", None, path, workloads.CASE.scenario, HUMMINGBIRD)
    reports = {name: getattr(field, name) for name in ("obstacle_noise", "obstacle_delay")}
    return empty, empty.changed(obstacles=field.obstacles, **reports)


def _timed_report(controller, seen):
    began = perf_counter()
    controller.set_obstacles(seen)
    return perf_counter() - began


def among_ten():
    empty, full = _cases()
    # At the path's end the controller moves its guess to the new goal, which no peer does.
    duration = full.trajectory.duration - 0.02
    plain = workloads.record("No obstacles", empty, duration=duration)
    workload = workloads.record("Ten obstacles", full, duration=duration, max_obstacles=10)
    peers = [acados.Acados(workload.problem, workload.flown, m) for m in _METHODS if acados.HOME]
    without, ours, reports, theirs = [], [], [], [[] for _ in peers]
    for _ in range(_REPEATS):
        free, avoiding = empty.controller(), full.controller(max_obstacles=10)
        for peer in peers:
            workload.restart(peer)
        with replay.no_collection():
            for first in range(0, len(workload.samples), replay.TURN):
                turn = slice(first, first + replay.TURN)
                without += [timed_step(free, sensed)[0] for sensed in plain.sensed[turn]]
                for sensed, seen in zip(workload.sensed[turn], workload.seen[turn], strict=True):
                    reports.append(_timed_report(avoiding, seen))
                    ours.append(timed_step(avoiding, sensed))
                for peer, solves in zip(peers, theirs, strict=True):
                    solves += [timed_solve(peer, sample) for sample in workload.samples[turn]]

    table = Table("Ten obstacles", "Timed", "Median [µs]", "99% [µs]", "Ours ÷ it")
    times, commands = zip(*ours, strict=True)

    def add(name, seconds, most=None):
        share = np.median(times) / np.median(seconds)
        table.add(
            name, *microseconds(*np.percentile(seconds, [50, 99])), f"{share:.3f}" * bool(most)
        )
        table.require(not most or share <= most, f"{share:.3f} times {name}, over {most}")

    add("`Controller.step`, ten obstacles", times)
    add("`set_obstacles`", reports)
    add("`Controller.step`, no room for any", without, 2)
    for peer, results in zip(peers, theirs, strict=True):
        solves, inputs = zip(*results, strict=True)
        add(f"{peer.name}, the solve alone", solves, 0.5)
        differences = np.abs(np.subtract(commands, inputs))
        differences = differences.reshape(_REPEATS, len(workload.samples), -1)[:, replay.TURN :]
        replay.require_agreement(table, workload.title, peer, differences.max())
    return table
