"""The time and memory that `gustline identify` takes on long logs at 1 kHz.

Arguments choose among the formats: parquet, csv, ulg and bin.
"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path

import duckdb
import numpy as np

from benchmarks.mixed_flights import PAPER, columns, flight, tracked, truth
from gustline.files.tables import write_parquet
from gustline.identify import Identification
from gustline.logs.flight_log import SIGNALS, Signal
from tests.logs.writers.dataflash import write_dataflash
from tests.logs.writers.ulog import write_ulog

RATE, SECONDS = 1000, 3600
LAP = 100  # s, after which the flight repeats
MAX_SECONDS, MAX_MEGABYTES = 20, 800


def hour():
    """With every signal but the rate set-points. It shows no drag, which costs a second fit."""
    log = tracked(flight(rate=RATE, duration=LAP, commands=True))
    lap = {name: signal.values for name in SIGNALS if (signal := getattr(log, name))}
    lap["position"] = np.cumsum(lap["velocity"], axis=0) / RATE
    lap["voltage"] = np.random.default_rng(0).normal(12, 0.01, (RATE * LAP, 1))
    time = np.arange(RATE * SECONDS) / RATE
    laps = {name: Signal(time, np.tile(x, (SECONDS // LAP, 1))) for name, x in lap.items()}
    return replace(log, **laps)


def write_table(path):
    log = hour()
    table = columns(log) | {"voltage": log.voltage.values[:, 0]}
    for stem, axes, signal in (
        ("position", "xyz", log.position),
        ("velocity", "xyz", log.velocity),
        ("quaternion", "wxyz", log.quaternion_wxyz),
    ):
        table |= {f"{stem}_{axis}": x for axis, x in zip(axes, signal.values.T, strict=True)}
    write_parquet(path, table, {})


def write_px4(path):
    """The IMU and the attitude at the full rate, and the rest at PX4's own."""
    write_ulog(path, hour(), PAPER.rotors, imu_rate=RATE)


def write_ardupilot(path):
    """The IMU and the mixer's input at the full rate, and the rest at ArduPilot's own."""
    write_dataflash(path, hour(), PAPER.rotors, loop_rate=RATE)


def write_csv(path):
    if not (source := path.with_suffix(".parquet")).exists():
        write_table(source)
    with duckdb.connect() as database:
        database.execute("SET enable_progress_bar = false")
        table = database.read_parquet(str(source))
        table.select(", ".join(f"round({c}, 5) AS {c}" for c in table.columns)).to_csv(str(path))


FORMATS = {
    "parquet": ("Parquet", write_table),
    "csv": ("CSV", write_csv),
    "ulg": ("PX4 ULog", write_px4),
    "bin": ("ArduPilot DataFlash", write_ardupilot),
}


def main():
    print("| Log | Time [s] | CPU [s] | Memory [MB] | Error of Ixx |\n" + "| --- " * 5 + "|")
    missed = []
    with tempfile.TemporaryDirectory() as name:
        PAPER.save(frame := Path(name, "frame"))
        for suffix in sys.argv[1:] or FORMATS:
            (kind, write), log = FORMATS[suffix], Path(name, f"log.{suffix}")
            # In a process of its own, as a child's peak memory starts from its parent's.
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                pool.submit(write, log).result()
            # ArduPilot has its own order of rotors, which its log tells.
            own_layout = ("--mass", str(PAPER.mass), "--arm", str(PAPER.arm))
            vehicle = own_layout if suffix == "bin" else ("--vehicle", frame)
            command = [sys.executable, "-m", "gustline", "identify", log, *vehicle]
            began = time.perf_counter()
            child = subprocess.Popen([*command, "--out", name], stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(child.pid, 0)
            took, megabytes = time.perf_counter() - began, usage.ru_maxrss * 1024 / 1e6
            if status:
                sys.exit("gustline identify failed")
            found = Identification.load(name).parameters["inertia_xx"].value
            error = found / truth(PAPER)["inertia_xx"] - 1
            cells = f"{took:.1f} | {usage.ru_utime + usage.ru_stime:.1f} | {megabytes:.0f}"
            print(f"| {kind} | {cells} | {error:+.2%} |", flush=True)
            missed += [kind] * (took > MAX_SECONDS or megabytes > MAX_MEGABYTES)
    sys.exit(f"Missed: {', '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
