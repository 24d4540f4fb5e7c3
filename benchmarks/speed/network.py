"""What a 7-32-32-3 network on top of `adaptive` costs, linearised and written out in full."""

import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise
from multiprocessing import get_context
from time import perf_counter, process_time

import numpy as np

from benchmarks.cases import CASES
from benchmarks.speed import replay
from benchmarks.table import Table, microseconds
from gustline import State
from gustline.control import Network

_CASE, _DURATION, _REPEATS = CASES["wind"], 10.0, 3
_ADDED_COMPILING, _STEP_RATIO, _AGREEMENT = 5.0, 2.0, 1e-3  # s, 1 and m


def _network():
    """Random, and bending over the knot's speeds, with outputs of some tenths of a m/s²."""
    random, widths = np.random.default_rng(0), (7, 32, 32, 3)
    return Network(
        [
            (scale * random.normal(size=(m, n)) / n**0.5, 0.1 * random.normal(size=m))
            for scale, (n, m) in zip((0.5, 1, 0.5), pairwise(widths), strict=True)
        ]
    )


def _measure(cache):
    """For each form: compiling [s of CPU], the median step [s], and the flight's positions."""
    os.environ["GUSTLINE_CACHE"] = cache
    network, controllers, compiling = _network(), {}, {}
    # The first also pays for whatever a process does only once.
    for form, residual in (("linearised", network), ("none", None), ("full", network.expression)):
        began = process_time()
        controllers[form] = _CASE.controller(residual=residual)
        compiling[form] = process_time() - began
    flights = {form: _CASE.fly(each, duration=_DURATION) for form, each in controllers.items()}
    steps = {form: [] for form in controllers}
    for _ in range(_REPEATS):
        for controller in controllers.values():
            controller.reset()
        with replay.no_collection():
            for first in range(0, len(flights["none"].time), replay.TURN):
                for form, controller in controllers.items():
                    steps[form] += _timed_turn(controller, flights[form], first)
    return {f: (compiling[f], np.median(steps[f]), flights[f].true_position) for f in controllers}


def _timed_turn(controller, flight, first):
    parts = flight.time, flight.position, flight.quaternion_wxyz, flight.velocity, flight.gyro
    for t, *state in zip(*(part[first : first + replay.TURN] for part in parts), strict=True):
        sensed, began = State(*state), perf_counter()
        controller.step(t, sensed)
        yield perf_counter() - began


def on_top_of_adaptive():
    with (
        tempfile.TemporaryDirectory() as cache,
        ProcessPoolExecutor(1, get_context("spawn")) as fresh,
    ):
        results = fresh.submit(_measure, cache).result()
    columns = "Compiling [s]", "÷ none", "Median step [µs]", "÷ none", "From the full one [mm]"
    table = Table("A 7-32-32-3 network", "Residual", *columns)
    usual_compiling, usual_step, _ = results["none"]
    titles = {"none": "None", "linearised": "`Network`", "full": "Written out in full"}
    for form, title in titles.items():
        compiling, step, positions = results[form]
        added, ratio = compiling - usual_compiling, step / usual_step
        apart = np.linalg.norm(positions - results["full"][2], axis=1).max()
        cost = f"{compiling:.1f}", f"{compiling / usual_compiling:.2f}", *microseconds(step)
        table.add(title, *cost, f"{ratio:.2f}", f"{1e3 * apart:.3f}")
        if form == "linearised":
            table.require(added < _ADDED_COMPILING, f"it adds {added:.1f} s of compiling")
            table.require(ratio <= _STEP_RATIO, f"it takes {ratio:.2f} times the default step")
            table.require(apart < _AGREEMENT, f"it flies {1e3 * apart:.1f} mm from the full one")
    return table
