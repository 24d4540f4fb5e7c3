"""python -m benchmarks.speed [SECTION ...]"""

import argparse
import logging
import sys
from pathlib import Path

from benchmarks.peers import acados
from benchmarks.speed import flight, growth, iteration, jumps, startup, step

SECTIONS = {
    "iteration": iteration.tight,
    "paced": iteration.paced,
    "jumps": jumps.worst_step,
    "step": step.whole_step,
    "nodes": growth.with_nodes,
    "rotors": growth.with_rotors,
    "flight": flight.steps_a_second,
    "startup": startup.commands,
}


def processor():
    lines = Path("/proc/cpuinfo").read_text().splitlines() if sys.platform == "linux" else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return f"{len(names)} × {names[0]}" if names else "unknown"


def main():
    parser = argparse.ArgumentParser(description="Time Gustline beside its peers.")
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(SECTIONS)}; by default, all")
    names = parser.parse_args().sections or SECTIONS
    if unknown := set(names) - set(SECTIONS):
        parser.error(f"no section is named {', '.join(sorted(unknown))}")
    logging.basicConfig(level=logging.INFO, format="%(message)s")

    print(f"Processor: {processor()}.")
    if not acados.HOME:
        print("ACADOS_SOURCE_DIR is not set, so acados is left out and its targets go unchecked.")
    misses = []
    for name in names:
        table = SECTIONS[name]()
        print(f"\n{table}", flush=True)
        misses += table.misses
    for miss in misses:
        print(f"\nMissed: {miss}")
    return bool(misses)


if __name__ == "__main__":
    sys.exit(main())
