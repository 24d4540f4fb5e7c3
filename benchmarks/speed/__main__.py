"""python -m benchmarks.speed [SECTION ...]"""

import logging
import sys
from pathlib import Path

from benchmarks.peers import acados
from benchmarks.speed import (
    exported,
    flight,
    growth,
    iteration,
    jumps,
    network,
    obstacles,
    startup,
    step,
)
from benchmarks.table import run

SECTIONS = {
    "iteration": iteration.tight,
    "paced": iteration.paced,
    "exported": exported.beside_acados,
    "jumps": jumps.worst_step,
    "step": step.whole_step,
    "network": network.on_top_of_adaptive,
    "obstacles": obstacles.among_ten,
    "nodes": growth.with_nodes,
    "rotors": growth.with_rotors,
    "flight": flight.steps_a_second,
    "startup": startup.commands,
}


def processor():
    lines = Path("/proc/cpuinfo").read_text().splitlines() if sys.platform == "linux" else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return f"{len(names)} × {names[0]}" if names else "unknown"


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    print(f"Processor: {processor()}.\n")
    if not acados.HOME:
        print("ACADOS_SOURCE_DIR is not set, so acados is left out and its targets go unchecked.\n")
    run("Time Gustline beside its peers.", SECTIONS)
