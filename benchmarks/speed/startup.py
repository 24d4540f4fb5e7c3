"""How long the command keeps its user waiting."""

import os
import statistics
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from time import perf_counter

from benchmarks.table import Table

_REPEATS = 5
_ONE_STEP = "fly", "circle", "--duration", "0.01"


def _run(folder, *arguments):
    """The process' whole life [s], and what it said on standard error."""
    command = [Path(sysconfig.get_path("scripts"), "gustline"), *arguments]
    environment = os.environ | {"GUSTLINE_CACHE": str(Path(folder, "cache"))}
    # An installed package has its bytecode, which a checkout may have been told not to write.
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    began = perf_counter()
    process = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, check=True
    )
    return perf_counter() - began, process.stderr


def commands():
    table = Table("Starting", "Command", "Time [s]", "Target [s]")
    with tempfile.TemporaryDirectory() as folder:
        cold, notice = _run(folder, *_ONE_STEP)
        warm, usage = (
            statistics.median(_run(folder, *arguments)[0] for _ in range(_REPEATS))
            for arguments in (_ONE_STEP, ["--help"])
        )
    for title, seconds, target in (
        ("`gustline --help`", usage, 0.3),
        (f"`gustline {' '.join(_ONE_STEP)}`", warm, 2),
        ("The same, with an empty code cache", cold, 30),
    ):
        table.add(title, f"{seconds:.2f}", target)
        table.require(seconds <= target, f"{title} takes {seconds:.2f} s, over {target}")
    table.require("compiling" in notice.lower(), "a first run does not say that it compiles")
    return table
