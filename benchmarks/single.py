"""The step in single precision, beside the same flights in double."""

from dataclasses import replace

import numpy as np

import gustline
from benchmarks.avionics_cases import PRESETS, preset_cases
from benchmarks.cases import CASES, RATES
from benchmarks.table import Table, run
from gustline import Status, jit, sim
from gustline.trajectory.standard import standard_knot

EPOCH = 1.8e9  # s: stamps count from 1970
HOUR = 3600.0  # s
MOST_RATIO = 2.0


class SingleController(gustline.Controller):
    _target = jit.Target(single=True, lanes=1)  # as `export --single` records it


class Watched:
    """Stamps a controller's states from 1970 on, and looks at its covariance now and then."""

    def __init__(self, controller, every=np.inf):
        self.controller, self.actuation, self._every = controller, controller.actuation, every
        self.least_eigenvalue, self.troubled, self._due = np.inf, 0, every

    def step(self, t, state):
        command = self.controller.step(EPOCH + t, state)
        self.troubled += command.status not in (Status.OK, Status.SATURATED)
        if t >= self._due:
            self._due += self._every
            least = least_eigenvalue(self.controller._routine["filter.covariance"])
            self.least_eigenvalue = min(self.least_eigenvalue, least)
        return command


def least_eigenvalue(covariance):
    """Of its correlations, without the entries that it takes as known."""
    covariance = covariance.astype(float)
    variances = np.diag(covariance)
    if not (np.isfinite(covariance).all() and (variances >= 0).all()):
        return -np.inf
    doubted = np.flatnonzero(variances)
    deviations = np.sqrt(variances[doubted])
    correlations = covariance[np.ix_(doubted, doubted)] / np.outer(deviations, deviations)
    return np.linalg.eigvalsh(correlations)[0]


def watched(case, kind, every=np.inf, **options):
    options |= {"delay": case.delay, "actuation": case.actuation}
    return Watched(kind(case.vehicle, case.trajectory, **options), every)


def _compared(title, cases):
    table = Table(title, "Case", "Double [mm]", "Single [mm]", "Least eigenvalue")
    for case in cases:
        pilots = watched(case, gustline.Controller), watched(case, SingleController, every=1.0)
        double, single = (case.fly(pilot) for pilot in pilots)
        least = pilots[1].least_eigenvalue
        table.add(
            case.title, f"{1e3 * double.rmse:.2f}", f"{1e3 * single.rmse:.2f}", f"{least:.0e}"
        )
        table.require(single.rmse <= MOST_RATIO * double.rmse and not single.crash, case.title)
        table.require(least > 0, f"the covariance in {case.title}")
    return table


def standard(seed):
    cases = [case.changed(seed=seed) for case in (*CASES.values(), RATES)]
    return _compared("RMSE on the standard cases", cases)


def presets(seed):
    flights = "33g-knot-gusts", "racer-hover-calm", "2kg-knot-gusts"
    names = [f"{preset}-{flight}" for preset in PRESETS for flight in flights]
    return _compared("RMSE on the avionics' presets", map(preset_cases(seed).get, names))


def hour(seed):
    table = Table(
        "An hour on the knot in wind, in single precision",
        *("RMSE [mm]", "In the last minute", "Steps in trouble", "Least eigenvalue"),
    )
    case = replace(CASES["wind"], trajectory=standard_knot(duration=HOUR)).changed(seed=seed)
    pilot = watched(case, SingleController, every=5.0)
    flight = sim.fly(case.vehicle, case.trajectory, pilot, case.scenario, history=6000)
    last, least = np.sqrt(np.mean(np.sum(flight.errors**2, axis=1))), pilot.least_eigenvalue
    table.add(f"{1e3 * flight.rmse:.2f}", f"{1e3 * last:.2f}", pilot.troubled, f"{least:.0e}")
    table.require(not flight.crash and max(flight.rmse, last) <= case.target, "the error")
    table.require(least > 0, "the covariance")
    return table


if __name__ == "__main__":
    run(__doc__, {"standard": standard, "presets": presets, "hour": hour}, seed=0)
