"""The Crazyflie's own controller in the loop, on the `mocap` preset: see docs/crazyflie.md.

python -m benchmarks.crazyflie --path ../shared/trajectories/figure8.csv
"""

import os
import sys

import numpy as np

from benchmarks.crazyflie.controllers import NO_FIRMWARE, VARIABLE, Firmware
from benchmarks.crazyflie.flights import by_firmware, by_gustline, on_mocap
from benchmarks.table import Table, run
from gustline import InputError, Trajectory

HEIGHT = 1.0  # m


def tracking(path, seeds):
    if VARIABLE not in os.environ:
        sys.exit(f"{NO_FIRMWARE}.")
    try:
        trajectory = Trajectory.load(path).shifted((0, 0, HEIGHT))
    except InputError as error:
        sys.exit(str(error))
    columns = "Controller", "RMSE [mm]", "Worst seed [mm]", "Largest error [mm]", "Landed"
    table = Table(f"The true position's error over {seeds} seeds", *columns)
    pilots = {
        "Gustline at 100 Hz": lambda board: by_gustline(board, trajectory),
        "Gustline at 50 Hz": lambda board: by_gustline(board, trajectory, rate=50),
        "The firmware's PID position controller": lambda board: by_firmware(board, trajectory),
    }
    for name, fly in pilots.items():
        rms, largest, landed = [], 0.0, 0
        for seed in range(seeds):
            errors, link = fly(board := on_mocap(Firmware(), seed))
            board.idle(0.5)
            rms.append(1000 * np.sqrt(np.mean(errors**2)))
            largest = max(largest, 1000 * errors.max())
            landed += not (link.ending or board.world.crash) and board.world.truth[2] < 0.01
        figures = (f"{value:.1f}" for value in (np.mean(rms), max(rms), largest))
        table.add(name, *figures, f"{landed} of {seeds}")
        table.require(landed == seeds, f"{name} flies and lands every seed")
    return table


if __name__ == "__main__":
    run(__doc__, {"tracking": tracking}, path="../shared/trajectories/figure8.csv", seeds=5)
