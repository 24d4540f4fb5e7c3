"""One real-time iteration."""

from functools import cache

import numpy as np

from benchmarks.peers.acados import Acados
from benchmarks.peers.condensed import Condensed
from benchmarks.speed import replay, workloads
from benchmarks.table import Table, microseconds

_COLUMNS = "Problem", "Solver", "Median [µs]", "99.9% [µs]", "Worst [µs]", "Median ÷ ours"


@cache
def _solvers(workload):
    casadi = Condensed(workload.problem, workload.flown)
    return [workload.gustline(), casadi, *replay.fastest_acados(workload)]


def _compare(table, run):
    """Fill the table, and return each peer with its problem's title and its ratio of medians."""
    ratios = []
    for workload in map(workloads.standard, workloads.PROBLEMS):
        ours, *_ = watches = run(workload, _solvers(workload))
        for watch in watches:
            ratio, difference = watch.median / ours.median, watch.difference(ours)
            times = microseconds(*np.percentile(watch.times, [50, 99.9, 100]))
            if watch is ours:
                table.add(workload.title, watch.name, *times, "", "")
                continue
            table.add("", watch.name, *times, f"{ratio:.2f}", f"{difference:.0e}")
            replay.require_agreement(table, workload.title, watch.solver, difference)
            ratios.append((workload.title, watch, ratio))
    return ratios


def tight():
    table = Table("One iteration, in a tight loop", *_COLUMNS, "Inputs differ by")
    for title, peer, ratio in _compare(table, lambda *given: replay.tight(*given, repeats=5)):
        target = 5 if isinstance(peer.solver, Acados) else 3
        table.require(
            ratio >= target, f"{title}: {ratio:.2f} times as fast as {peer.name}, under {target}"
        )
    return table


def paced():
    table = Table("One iteration, paced at 100 Hz", *_COLUMNS, "Inputs differ by")
    _compare(table, replay.paced)
    return table
