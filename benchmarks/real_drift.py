"""Drawn vehicles on a state that disagrees with itself as a real ArduCopter's did in its log.

The slip is the logged position less the sum of the logged velocity. No log says which of the two
was wrong, so it is added to either, or shared between them.
"""

import tempfile
from pathlib import Path

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.ndimage import uniform_filter1d

from benchmarks.avionics_cases import LOGS
from benchmarks.avionics_jobs import Jobs
from benchmarks.drawn_cases import drawn_case
from benchmarks.mishaps import FLIGHTS, outcome, tally
from benchmarks.mismatches import placed
from benchmarks.table import run
from gustline.logs import read_logs

DURATION, STEP = 20.0, 0.01  # s
SMOOTHING = 0.3  # s; what is quicker stays with the position
LOG, FLYING = LOGS / "ardupilot/log171.bin", (80.0, 220.0)  # s
VELOCITY_SHARES = {"position": 0.0, "both": 0.5, "velocity": 1.0}


def logged_slip():
    """(steps, 3) [m]"""
    (log,) = read_logs(LOG)
    time = np.arange(*FLYING, STEP)
    position, velocity = (
        np.column_stack([np.interp(time, signal.time, column) for column in signal.values.T])
        for signal in (log.position, log.velocity)
    )
    return position - cumulative_trapezoid(velocity, time, axis=0, initial=0)


def fly(seed, slip, velocity_share, duration=DURATION):
    rate = uniform_filter1d(np.gradient(slip, STEP, axis=0), round(SMOOTHING / STEP), axis=0)
    velocity = -velocity_share * rate
    position = slip + cumulative_trapezoid(velocity, dx=STEP, axis=0, initial=0)
    axes = "x", "y", "z", "vx", "vy", "vz"
    header = ",".join(["time", *(f"{side}_{axis}" for side in ("est", "true") for axis in axes)])
    rows = np.c_[STEP * np.arange(len(slip)), position, velocity, np.zeros((len(slip), 6))]
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "errors.csv")
        np.savetxt(file, rows, delimiter=",", header=header, comments="")
        case = placed(drawn_case(seed), "mocap").changed(estimator=None, replay=str(file))
        return case.fly(duration=duration)


def _outcomes(wrong, seed):
    slip, steps = logged_slip(), round(DURATION / STEP)
    starts = np.linspace(0, len(slip) - steps, FLIGHTS, dtype=int)
    return [
        outcome(fly(seed * FLIGHTS + i, slip[start:][:steps], VELOCITY_SHARES[wrong]))
        for i, start in enumerate(starts)
    ]


def drift(**options):
    return tally(_outcomes, list(VELOCITY_SHARES), Jobs(**options))


if __name__ == "__main__":
    run(__doc__, {"drift": drift}, **vars(Jobs()))
