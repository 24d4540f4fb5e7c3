"""The solver as the C that is exported, beside the C that acados generates, with the same flags."""

import ctypes
from types import SimpleNamespace
from unittest.mock import patch

from benchmarks.peers import compiler
from benchmarks.speed import replay, workloads
from benchmarks.table import Table, microseconds
from gustline import jit
from gustline.jit.routine import Layout

_ENTRY = "void iterate(double *memory) {{ {}(memory); }}\n"


def _through_c(record, problem):
    record(program := jit.Program(jit.Target(lanes=1)), problem)
    text = jit.c_source(program, "solver", ["main"]) + _ENTRY.format(jit.c_name("solver", "main"))
    library = compiler.CACHE / f"exported_{compiler.digest(text)}.so"
    if not library.exists():
        compiler.announce("the exported solver", problem)
        (source := library.with_suffix(".c")).write_text(text)
        compiler.gcc(library, "-shared", source, "-lm")
    entries = {"main": ctypes.PyDLL(str(library)).iterate}
    return SimpleNamespace(layout=Layout.of(program), entries=entries)


def beside_acados():
    columns = "Problem", "Solver", "Median [µs]", "Median ÷ exported"
    table = Table("One iteration of the exported C", *columns, "Inputs differ by")
    for workload in map(workloads.standard, workloads.PROBLEMS):
        with patch.object(jit, "compiled", _through_c):
            exported = workload.gustline()
        exported.name = "Gustline's C"
        ours, *peers = replay.tight(
            workload, [exported, *replay.fastest_acados(workload)], repeats=5
        )
        table.add(workload.title, ours.name, *microseconds(ours.median), "", "")
        for peer in peers:
            ratio, difference = peer.median / ours.median, peer.difference(ours)
            table.add(
                "", peer.name, *microseconds(peer.median), f"{ratio:.2f}", f"{difference:.0e}"
            )
            replay.require_agreement(table, workload.title, peer.solver, difference)
            table.require(ratio > 1, f"{workload.title}: {ratio:.2f} times as fast as {peer.name}")
    return table
