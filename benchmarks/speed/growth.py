"""How an iteration of the default problem grows with the horizon and with the vehicle."""

import dataclasses
import math
import statistics

from msgspec.structs import replace

from benchmarks.cases import CASES, HEXAROTOR
from benchmarks.speed import replay, workloads
from benchmarks.table import Table, microseconds
from gustline.control import Settings
from gustline.vehicle import Rotor

_NODES = 5, 10, 20, 50, 100
_ROTORS = 4, 6, 8
_DURATION = 8.0  # s
_LINEAR_ALLOWANCE = 1.25
_COLUMNS = "Gustline [µs]", "Per node [µs]", "Peer", "Peer [µs]", "Peer ÷ ours"


def _measure(table, size, workload):
    ours, *peers = replay.tight(workload, [workload.gustline(), *replay.fastest_acados(workload)])
    per_node, beside = ours.median / workload.problem.nodes, ["", "", ""]
    for peer in peers:
        beside = peer.name, *microseconds(peer.median), f"{peer.median / ours.median:.2f}"
        replay.require_agreement(table, workload.title, peer.solver, peer.difference(ours))
    table.add(size, *microseconds(ours.median), f"{1e6 * per_node:.2f}", *beside)


def _cost_of_a_node(workload):
    return replay.tight(workload, [workload.gustline()])[0].median / workload.problem.nodes


def with_nodes():
    table, default = Table("Growth with the nodes, medians", "Nodes", *_COLUMNS), Settings()
    flights = {}
    for nodes in _NODES:
        # More nodes are finer ones, so that the horizon stays of a sensible length.
        last = default.horizon.last_interval * min(1, default.horizon.nodes / nodes)
        settings = replace(
            default, horizon=replace(default.horizon, nodes=nodes, last_interval=last)
        )
        flights[nodes] = workloads.record(
            f"{nodes} nodes", workloads.CASE, "adaptive", settings, _DURATION
        )
        _measure(table, nodes, flights[nodes])
    # The machine's pace changes between rows, so these two take turns.
    growth = statistics.median(
        _cost_of_a_node(flights[100]) / _cost_of_a_node(flights[20]) for _ in range(9)
    )
    table.add("100 against 20", "", f"× {growth:.2f}", "", "", "")
    table.require(
        growth <= _LINEAR_ALLOWANCE, f"a node costs {growth:.2f} times as much at 100 as at 20"
    )
    return table


def _ring(count):
    """The hexarotor's motors and arms, with as much mass for each rotor."""
    share, turn, arm = count / HEXAROTOR.rotor_count, math.tau / count, HEXAROTOR.arm
    rotors = tuple(
        Rotor(
            position=(arm * math.cos(i * turn), arm * math.sin(i * turn), 0.0),
            spin="ccw" if i % 2 else "cw",
        )
        for i in range(count)
    )
    inertia = tuple(share * moment for moment in HEXAROTOR.inertia)
    return replace(HEXAROTOR, rotors=rotors, mass=share * HEXAROTOR.mass, inertia=inertia)


def with_rotors():
    table = Table("Growth with the rotors, medians", "Rotors", *_COLUMNS)
    for count in _ROTORS:
        case = dataclasses.replace(CASES["hexarotor"], vehicle=_ring(count))
        _measure(table, count, workloads.record(f"{count} rotors", case, duration=_DURATION))
    return table
