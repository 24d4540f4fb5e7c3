"""Drawn vehicles on a state that disagrees with itself as a real ArduCopter's did in its log.

The slip is the logged position less the sum of the logged velocity. No log says which of the two
was wrong, so it is added to either, or shared between them.
"""

import tempfile
from pathlib import Path

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.ndimage import uniform_filter1d

from benchmarks.avionics import settled
from benchmarks.avionics_cases import LOGS
from benchmarks.avionics_jobs import Jobs
from benchmarks.drawn_cases import drawn_case
from benchmarks.mismatches import HEALTHY, placed
from benchmarks.table import Table, run
from gustline.logs import read_logs

FLIGHTS, DURATION, STEP = 50, 20.0, 0.01  # of each kind, s and s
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


def _flights(wrong, seed):
    slip, steps, rows = logged_slip(), round(DURATION / STEP), []
    for count, start in enumerate(np.linspace(0, len(slip) - steps, FLIGHTS, dtype=int)):
        flight = fly(seed * FLIGHTS + count, slip[start:][:steps], VELOCITY_SHARES[wrong])
        late, statuses = settled(flight), set(flight.status)
        lost = bool(flight.crash) or "out_of_control" in statuses
        rows.append((late.estimate_rmse, late.wobble, not statuses <= HEALTHY, lost))
    return np.array(rows).T


def drift(**options):
    table = Table(
        f"{FLIGHTS} drawn vehicles each: medians from 3 s on, and counts",
        *("What is wrong", "Error [mm]", "Wobble [rad/s]"),
        *("Reported trouble", "Out of control"),
    )
    names = list(VELOCITY_SHARES)
    for name, (errors, wobbles, troubled, lost) in Jobs(**options).results(table, _flights, names):
        medians = f"{1e3 * np.median(errors):.1f}", f"{np.median(wobbles):.2f}"
        table.add(name, *medians, int(troubled.sum()), int(lost.sum()))
        table.require(not lost.any(), f"{name} loses control of {lost.sum():.0f}")
    return table


if __name__ == "__main__":
    run(__doc__, {"drift": drift}, **vars(Jobs()))
