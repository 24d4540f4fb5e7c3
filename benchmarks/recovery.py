"""Does the controller recover, keep its limits, bear a wrong model, and last?"""

import resource

import numpy as np

from benchmarks import trials
from benchmarks.cases import CASES, HUMMINGBIRD, RATES
from benchmarks.single import least_eigenvalue
from benchmarks.table import Table, run
from gustline import Controller, Trajectory, sim

STARTS = 1000
WINDY = CASES["wind"]
MARGINS = {
    "Nothing wrong": WINDY,
    "Unstated delay of 20 ms": WINDY.changed(delay=0.02),
    "Unstated delay of 40 ms": WINDY.changed(delay=0.04),
    "30% jitter": WINDY.changed(jitter=0.3),
    "10% of samples dropped": WINDY.changed(dropouts=0.1),
    "Inertia 1.5 times the stated": WINDY.changed(inertia_factor=1.5),
    "Inertia 1/1.5 of the stated": WINDY.changed(inertia_factor=1 / 1.5),
    "Thrust and rates, 30 ms inner loop": RATES,
}


def starts():
    table = Table("Wild starts", "Actuation", "Settled", "Median time [s]", "Longest [s]")
    for actuation, count in (("rotors", STARTS), ("rates", STARTS // 5)):
        times = np.array([trials.settling_time(seed, actuation=actuation) for seed in range(count)])
        settled = np.isfinite(times).sum()
        table.add(
            actuation, f"{settled} of {count}", f"{np.median(times):.1f}", f"{times.max():.1f}"
        )
        table.require(settled == count, f"seeds {np.flatnonzero(np.isinf(times))} did not settle")
    return table


def limits():
    table = Table("Paths that ask too much", "Trial", "Rotors", "Thrust and rates")
    flights = [trials.infeasible(actuation=actuation) for actuation in ("rotors", "rates")]
    afterwards = [trials.distances(flight)[-300:].max() for flight in flights]
    table.add("Twice the thrust: largest error", *(f"{f.max_error:.1f} m" for f in flights))
    table.add("The same, from 2 s after it stops", *(f"{1e3 * e:.1f} mm" for e in afterwards))
    table.require(max(afterwards) < 0.01 and not any(f.crash for f in flights), "no recovery")
    for name, values in trials.LIMITS.items():
        results = [trials.excess(values, actuation=actuation) for actuation in ("rotors", "rates")]
        table.add(f"Excess over {name}", *(f"{s:.1%}, {1e3 * m:.0f} mm" for s, m in results))
        table.require((np.max(results, axis=0) < 0.05).all(), f"{name} is exceeded")
    return table


def margins():
    table = Table("Margins, on the knot in wind", "Case", "RMSE [mm]", "Roughness")
    flights = {name: case.fly() for name, case in MARGINS.items()}
    flights |= {f"{rate} Hz": WINDY.fly(dt=1 / rate) for rate in (50, 200, 500)}
    for name, flight in flights.items():
        table.add(name, f"{1e3 * flight.rmse:.1f}", f"{flight.roughness:.4f}")
        table.require(flight.rmse < 0.015 and flight.roughness < 0.02, f"{name} oscillates")
    return table


def endurance():
    table = Table(
        "Ten hours in wind and noise: an hour of hover, then an hour of circles, and so on",
        *("Hour", "RMSE [mm]", "Wind error [m/s]", "Its 95% band", "Mass error"),
        *("Least eigenvalue of P", "Peak memory [MB]"),
    )
    paths = Trajectory.hover((10, 0, 2), duration=3600), Trajectory.circle(duration=3600, ramp=10)
    controller, peaks = Controller(HUMMINGBIRD, paths[0]), []
    for hour in range(10):
        # Each flight restarts the plant and its clock. The controller runs on.
        controller.set_reference(path := paths[hour % 2])
        pilot = _Continuing(controller, hour * 3600.01)
        scenario = WINDY.changed(seed=hour).scenario
        flight = sim.fly(HUMMINGBIRD, path, pilot, scenario, history=1000)
        belief, P = controller.belief, controller._routine["filter.covariance"]
        least = least_eigenvalue(P)
        wind, mass = np.linalg.norm(belief.wind - scenario.wind), belief.mass / HUMMINGBIRD.mass - 1
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
        band = 1.96 * np.linalg.norm(belief.wind_std)
        figures = f"{1e3 * flight.rmse:.1f}", f"{wind:.2f}", f"{band:.2f}", f"{mass:+.1%}"
        table.add(hour + 1, *figures, f"{least:.0e}", f"{peaks[-1]:.0f}")
        # In the first hour nothing has told drag from wind, which only the band can then admit.
        believable = wind < (0.5 if hour else band) and abs(mass) < 0.03
        table.require(believable, f"the belief is off after hour {hour + 1}")
        healthy = least > 0 and np.allclose(P, P.T, rtol=0, atol=1e-12)
        table.require(
            healthy and flight.rmse < 0.008 and not flight.crash, f"hour {hour + 1} failed"
        )
    table.require(peaks[-1] < 1.02 * peaks[1], "memory grew")
    return table


class _Continuing:
    def __init__(self, controller, began):
        self._controller, self._began = controller, began

    def step(self, t, state):
        return self._controller.step(self._began + t, state)


if __name__ == "__main__":
    run(__doc__, {"starts": starts, "limits": limits, "margins": margins, "endurance": endurance})
