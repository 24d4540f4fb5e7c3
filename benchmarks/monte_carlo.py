"""1,000 ten-second flights over random wind, payload and model error: errors, memory, speed-up.

Run as `python -m benchmarks.monte_carlo`. It flies the study on two cores and then on one.
"""

import argparse
import os
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import msgspec
import numpy as np
import psutil

from gustline.cli.progress import progress_bar
from gustline.report import scoreboard
from gustline.report.groups import Group
from gustline.report.wording import millimetres, percent
from gustline.study import Results, Study, sweep

STUDY = Path(__file__).parents[1] / "examples" / "monte_carlo.toml"
LEAST_SPEED_UP = 1.7
MOST_GROWTH = 0.05  # of the memory, from the study's second fifth to its last


@dataclass
class Run:
    results: Results
    seconds: float
    early_memory: float  # MB, of this process and its workers together
    late_memory: float


def run(study, workers):
    process, memory = psutil.Process(), []

    def note(share):
        show(share)
        family = [process, *process.children()]
        memory.append((share, sum(member.memory_info().rss for member in family) / 1e6))

    with tempfile.TemporaryDirectory() as folder, progress_bar(f"Workers: {workers}") as show:
        began = time.perf_counter()
        results = sweep(study, folder, workers=workers, progress=note)
        seconds = time.perf_counter() - began
    shares, sizes = np.array(memory).T
    early, late = sizes[(shares > 0.2) & (shares <= 0.4)], sizes[shares > 0.8]
    return Run(results, seconds, np.median(early), np.median(late))


def percentiles(group, score):
    return " / ".join(millimetres(group.quantile(score, q)) for q in (0.05, 0.5, 0.95, 0.99, 1))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--flights", type=int, default=1000)
    parser.add_argument("--skip-speed-up", action="store_true", help="fly on two cores only")
    options = parser.parse_args()
    study = msgspec.structs.replace(Study.load(STUDY), draws=options.flights)
    with tempfile.TemporaryDirectory() as folder:  # so that neither run has to compile
        sweep(msgspec.structs.replace(study, draws=1), folder)

    two = run(study, workers=2)
    group = Group(two.results.outcomes)
    crashes = sum(outcome.score.status == "crashed" for outcome in group.outcomes)
    levels = "5% / median / 95% / 99% / worst"
    rows = {
        "Flights": f"{group.flown:,}",
        f"RMSE [mm]: {levels}": percentiles(group, "rmse"),
        f"Largest error [mm]: {levels}": percentiles(group, "max_error"),
        f"Failures (a crash, or an error past {study.tolerance:g} m)": (
            f"{group.failures}, of which {crashes} crashed"
        ),
        "Failure rate, and its 95% interval": (
            f"{percent(group.failure_rate)}, {scoreboard.failure_interval(group)}"
        ),
        "Memory of the sweep and two workers [MB]: at 30% / at 90%": (
            f"{two.early_memory:.0f} / {two.late_memory:.0f}"
        ),
    }
    met = group.flown == study.flights and two.late_memory < (1 + MOST_GROWTH) * two.early_memory
    if not options.skip_speed_up:
        one = run(study, workers=1)
        speed_up, same = one.seconds / two.seconds, one.results == two.results
        rows |= {
            "Time [s]: one core / two cores": f"{one.seconds:.0f} / {two.seconds:.0f}",
            f"Speed-up (target {LEAST_SPEED_UP})": f"{speed_up:.2f}",
            "The same results on one core and two": "yes" if same else "NO",
        }
        met = met and same and speed_up >= LEAST_SPEED_UP
    print("| Measure | Result |\n| --- | --- |")
    print(*(f"| {name} | {value} |" for name, value in rows.items()), sep="\n")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
