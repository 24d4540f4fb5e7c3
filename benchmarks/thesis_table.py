"""The thesis' Table 6.1, flown in Gazebo, beside its published figures. Errors are per axis.

Targets: under the thesis' settings the nominal column is within 25% of the published one, and both
GPs beat it in every row; the defaults leave at most a tenth of the published RGP error.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.cases import HUMMINGBIRD
from gustline import Controller, Settings
from gustline.control.offline import model_from_curves
from gustline.identify.train import train
from gustline.logs import read_logs
from gustline.sim import Scenario, fly
from gustline.sim.simulation import SIMULATORS
from gustline.trajectory.standard import thesis_circle, thesis_random

PATHS = {"Random": thesis_random, "Circle": thesis_circle}
PUBLISHED = {  # mm: nominal, GP, RGP
    ("Random", 3): (75.9, 30.9, 40.6),
    ("Random", 6): (110.1, 52.9, 65.1),
    ("Random", 9): (128.5, 70.3, 88.2),
    ("Random", 12): (142.9, 81.9, 99.6),
    ("Circle", 3): (57.5, 22.5, 23.6),
    ("Circle", 6): (102.7, 50.5, 43.5),
    ("Circle", 9): (145.1, 88.1, 69.7),
    ("Circle", 12): (183.9, 128.4, 98.2),
}
PUBLISHED_SOLVES = (600, 660, 1210)  # µs, on a 2018 laptop
WEATHER = {
    "wind": Scenario(wind=(5.0, -3.0, 0.0)),
    "gusts": Scenario(wind=(4.0, 2.0, 0.0), gusts=1.5),
}
COLUMNS = (("none", "thesis"), ("gp", "thesis"), ("rgp", "thesis"), ("adaptive", "default"))


def flown(path, learner, settings, sim, scenario=None, model=None):
    controller = Controller(
        HUMMINGBIRD, path, learner, settings=Settings.load(settings), model=model
    )
    return fly(HUMMINGBIRD, path, controller, scenario, sim=sim)


def trained_model(sim):
    """As in the thesis: from one nominal flight of the random path, here at its fastest."""
    with tempfile.TemporaryDirectory() as folder:
        recording = Path(folder, "flight.parquet")
        flown(thesis_random(12), "none", "thesis", sim).save(recording)
        return model_from_curves(HUMMINGBIRD, train(read_logs(recording), HUMMINGBIRD).curves)


def misses(errors, published):
    nominal, gp, rgp, default = errors
    checks = {
        "nominal is not within 25% of the published figure": abs(nominal / published[0] - 1)
        <= 0.25,
        "gp does not beat nominal": gp < nominal,
        "rgp does not beat nominal": rgp < nominal,
        "the defaults leave over a tenth of the published RGP error": default <= published[2] / 10,
    }
    return [text for text, holds in checks.items() if not holds]


def print_row(title, ours, published=(), digits=1):
    cells = [f"{value:.{digits}f}" for value in ours]
    for index, value in enumerate(published):
        cells[index] += f" ({value})"
    print(f"| {title} | {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sim", choices=SIMULATORS, default="gazebo")
    sim = parser.parse_args().sim
    model, step_times, missed = trained_model(sim), [], []

    def measure(path, scenario=None):
        flights = [
            flown(path, learner, settings, sim, scenario, model if learner == "gp" else None)
            for learner, settings in COLUMNS
        ]
        step_times.append([np.median(flight.step_time) * 1e6 for flight in flights])
        return [np.inf if flight.crash else 1000 * flight.rmse / np.sqrt(3) for flight in flights]

    print("| Per-axis RMSE in mm (published) | Nominal | GP | RGP | Defaults |")
    print("| --- | ---: | ---: | ---: | ---: |")
    for (name, speed), published in PUBLISHED.items():
        title, errors = f"{name}, {speed} m/s", measure(PATHS[name](speed))
        print_row(title, errors, published)
        missed += [f"{title}: {text}" for text in misses(errors, published)]
    for weather, scenario in WEATHER.items():
        for name, path in PATHS.items():
            print_row(f"{name}, 9 m/s, {weather}", measure(path(9), scenario))
    print_row("Median step in µs (published solve)", np.median(step_times, 0), PUBLISHED_SOLVES, 0)
    for text in missed:
        print(f"MISSED {text}", file=sys.stderr)
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
