"""The `indi` baseline as a rival, at the bandwidth that suits each case best.

python -m benchmarks.classical           # each case at its best bandwidth
python -m benchmarks.classical --tune    # search for `Gains` again, from the present ones
"""

import argparse
import math
from dataclasses import astuple
from functools import cache

import numpy as np

from benchmarks.cases import CASES
from gustline.baselines.indi import Gains, Indi

MAX_ROUGHNESS = 0.015
BANDWIDTHS = (0.4, 0.5, 0.63, 0.8, 1.0, 1.25, 1.6)  # the search for the best starts from these


def fly(case, bandwidth=1.0, gains=None, **options):
    """Fly a case of `benchmarks.cases`, with the sensors that INDI needs."""
    gains = (gains or Gains()).scaled(bandwidth)
    pilot = Indi(case.vehicle, case.trajectory, delay=case.delay, gains=gains)
    return case.changed(extra_sensors=True).fly(pilot, **options)


def best_flight(case, roughness=MAX_ROUGHNESS):
    """The bandwidth that tracks best within `roughness`, or else most smoothly, and its flight."""

    @cache
    def flown(bandwidth):
        return fly(case, bandwidth)

    def rank(bandwidth):
        flight = flown(bandwidth)
        return bool(flight.crash), max(flight.roughness, roughness), flight.rmse

    best = min(BANDWIDTHS, key=rank)
    for ratio in (1.12, 1.06, 1.03, 1.015):
        best = min(best / ratio, best, best * ratio, key=rank)
    return best, flown(best)


def tune(generations=30, population=16):
    """Minimise the mean log RMSE within the roughness limit, by the cross-entropy method."""
    names = ("fast-knot", "gusts", "weak-rotor", "payload", "circle-12")

    def cost(logs):
        flights = [fly(CASES[name], gains=Gains(*np.exp(logs)), duration=13) for name in names]
        excess = max(flight.roughness for flight in flights) / MAX_ROUGHNESS
        score = np.mean([math.log(flight.rmse) for flight in flights]) + 5 * max(excess - 0.97, 0)
        return math.inf if any(flight.crash for flight in flights) else score

    generator, centre = np.random.default_rng(0), np.log(astuple(Gains()))
    spread = np.full(len(centre), 0.3)
    for _ in range(generations):
        trials = centre + spread * generator.standard_normal((population, len(centre)))
        elite = np.array(sorted(trials, key=cost)[: population // 4])
        spread = np.sqrt(0.8 * spread**2 + 0.2 * ((elite - centre) ** 2).mean(axis=0))
        centre = elite.mean(axis=0)
        print(f"{cost(centre):.3f}", Gains(*np.exp(centre).round(3).tolist()), flush=True)


def main():
    parser = argparse.ArgumentParser(description="Fly the classical rival on the standard cases.")
    parser.add_argument("--tune", action="store_true", help="search for the gains instead")
    if parser.parse_args().tune:
        tune()
        return
    print("| Case | Bandwidth | RMSE [mm] | Roughness |\n| --- | --- | --- | --- |")
    for case in CASES.values():
        bandwidth, flight = best_flight(case)
        row = f"{case.title} | {bandwidth:.2f} | {1e3 * flight.rmse:.1f} | {flight.roughness:.4f}"
        print(f"| {row} |", flush=True)


if __name__ == "__main__":
    main()
