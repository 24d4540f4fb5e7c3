"""The least-squares paper's Tables 1 and 2, and the default method on the same vehicle."""

import sys
from dataclasses import replace

import numpy as np

from benchmarks.mixed_flights import CLEAN, HEXAROTOR, MIXED, NOISY, PAPER, Motion, flight, truth
from gustline.identify import identify

NAMES = ("thrust_coefficient", "inertia_xx", "inertia_yy", "inertia_zz", "torque_coefficient")
LIMITS = np.array([0.005, 0.02, 0.02, 0.03, 0.03])
FLIGHTS = 200

# The paper's noise is on the output Y alone, or on the regressor X too. The rotor speeds are the
# regressor of b and the output of every other stage; the gyro is the regressor of those.
SPEEDS_ONLY = replace(CLEAN, rotor_speeds=NOISY.rotor_speeds)
HOVER = Motion(rms=(0, 0, 0, 0.1))
PURE = [Motion(rms=rms) for rms in ((1, 0, 0, 0), (0, 1, 0, 0), (0, 0, 1.6, 0))]


def staged(motions, sensors, seed):
    logs = [flight(PAPER, m, sensors, seed=10 * seed + i) for i, m in enumerate(motions)]
    return identify(logs, PAPER, method="ls").parameters


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|")


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def table_1():
    header("Flight", "Clean X: LS", "Double integration", "Noisy X: LS", "Double integration")
    values = []
    for seed in (1, 2, 3):
        found = [staged([HOVER], sensors, seed) for sensors in (CLEAN, NOISY)]
        names = ("thrust_coefficient", "thrust_coefficient_integrated")
        values.append([one[name].value for one in found for name in names])
        row(seed, *(f"{value:.4e}" for value in values[-1]))
    return np.abs(np.array(values) / PAPER.motor.thrust_coefficient - 1).max() < 0.005


def table_2():
    header("Regressor", "Flight", "Ixx", "Iyy", "Izz", "d")
    true, met = np.array([truth(PAPER)[name] for name in NAMES[1:]]), True
    row("truth", "", *(f"{value:.3e}" for value in true))
    for label, sensors in (("clean", SPEEDS_ONLY), ("noisy", NOISY)):
        for seed in (1, 2, 3):
            found = staged([HOVER, *PURE, MIXED], sensors, seed)
            values = np.array([found[name].value for name in NAMES[1:]])
            row(label, seed, *(f"{value:.3e}" for value in values))
            errors = values / true - 1
            met &= np.abs(errors).max() < 0.07 if label == "clean" else errors[:3].max() < -0.1
    return met


def default_method(vehicle, count, most_coverage):
    true = np.array([truth(vehicle)[name] for name in NAMES])
    results = [identify([flight(vehicle, seed=seed)], vehicle).parameters for seed in range(count)]
    value, low, high = (
        np.array([[getattr(found[name], end) for name in NAMES] for found in results]) / true - 1
        for end in ("value", "low", "high")
    )
    covered = np.mean((low <= 0) & (high >= 0), axis=0)
    within = np.mean(np.abs(value) <= LIMITS, axis=0)
    header(f"{vehicle.name}, {count} flights", "b", "Ixx", "Iyy", "Izz", "d")
    row("Mean error", *(f"{error:+.2%}" for error in value.mean(axis=0)))
    row("RMS error", *(f"{error:.2%}" for error in np.sqrt(np.mean(value**2, axis=0))))
    row("Worst error", *(f"{error:.2%}" for error in np.abs(value).max(axis=0)))
    row("Flights within the target", *(f"{share:.1%}" for share in within))
    row("Half width of the interval", *(f"{half:.2%}" for half in np.mean(high - low, 0) / 2))
    row("Intervals that cover the truth", *(f"{share:.1%}" for share in covered))
    return within.min() >= 0.98 and covered.min() >= 0.9 and covered.max() <= most_coverage


def main():
    met = [table_1(), table_2()]
    met += [default_method(PAPER, FLIGHTS, 0.99), default_method(HEXAROTOR, FLIGHTS, 1.0)]
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
