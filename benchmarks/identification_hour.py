"""The time and memory that `gustline identify` takes on long logs at 1 kHz."""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from benchmarks.mixed_flights import PAPER, columns, flight, truth
from gustline.files.tables import write_parquet
from gustline.identify import Identification

RATE, LAP = 1000, 100  # Hz; s, after which the flight repeats
MAX_SECONDS, MAX_MEGABYTES = 60, 2000


def write_log(path, seconds):
    """With every signal that a table can hold. Attitude and velocity are there only as bulk."""
    lap = columns(flight(rate=RATE, duration=LAP, commands=True))
    noise = np.random.default_rng(0).normal(0, 0.01, (11, RATE * LAP))
    names = [f"{stem}_{axis}" for stem in ("position", "velocity", "quaternion") for axis in "xyz"]
    lap |= dict(zip(names, noise, strict=False))
    lap |= {"quaternion_w": 1 + noise[9] / 100, "voltage": 12 + noise[10]}
    table = {name: np.tile(values, seconds // LAP) for name, values in lap.items()}
    write_parquet(path, table | {"time": np.arange(RATE * seconds) / RATE}, {})


def main():
    print("| Log [min] | Time [s] | Peak memory [MB] | Error of Ixx |\n" + "| --- " * 4 + "|")
    with tempfile.TemporaryDirectory() as name:
        log, frame = Path(name, "log.parquet"), Path(name, "frame.toml")
        PAPER.save(frame)
        for seconds in (900, 1800, 3600):
            # In a process of its own, as a child's peak memory starts from its parent's.
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                pool.submit(write_log, log, seconds).result()
            command = [sys.executable, "-m", "gustline", "identify", log, "--vehicle", frame]
            began = time.perf_counter()
            child = subprocess.Popen([*command, "--out", name], stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(child.pid, 0)
            took, megabytes = time.perf_counter() - began, usage.ru_maxrss / 1e3
            if status:
                sys.exit("gustline identify failed")
            found = Identification.load(name).parameters["inertia_xx"].value
            error = found / truth(PAPER)["inertia_xx"] - 1
            print(f"| {seconds // 60} | {took:.1f} | {megabytes:.0f} | {error:+.2%} |", flush=True)
    sys.exit(0 if took < MAX_SECONDS and megabytes < MAX_MEGABYTES else 1)


if __name__ == "__main__":
    main()
