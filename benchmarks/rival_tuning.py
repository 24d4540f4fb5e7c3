"""The search for the rival's gains in each case, and the file that keeps what it found."""

import csv
import io
import math
from dataclasses import astuple, fields, replace
from pathlib import Path

from benchmarks import rival
from benchmarks.avionics_cases import PRESETS
from gustline.baselines.geometric import Gains
from gustline.files.atomic import write_text

STORE = Path(__file__).with_name("rival_gains.csv")
SEED = 0

_STEPS = {  # the factor by which each gain is tried up and down
    "force_filter": 1.7,
    "position": 1.2,
    "damping": 1.2,
    "tilt": 1.35,
    "integral": 2.5,
    "height": 1.35,
    "lead": 1.6,
}
_NEIGHBOURS = 3
_WORTH_A_STEP = 0.99
_WORTH_A_ROUND = 0.7
_MOST_GROWTH = 2.0  # of the cost, in a whole flight on another seed
_DURATION = 15.0  # s of each case: the start, and one turn of the knot


def stored():
    """The gains of each case, by its name."""
    rows = csv.DictReader(STORE.read_text().splitlines())
    return {row.pop("case"): Gains(**{k: float(v) for k, v in row.items()}) for row in rows}


def _store(gains):
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(["case", *(field.name for field in fields(Gains))])
    writer.writerows([name, *astuple(gains[name])] for name in sorted(gains))
    write_text(STORE, text.getvalue())


def cost(flight):
    return math.inf if flight.crash else flight.estimate_rmse * flight.wobble**0.25


def search(case, starts):
    """From the best of `starts`, change one gain at a time, until a round gains little."""
    costs = {}

    def cost_of(gains):
        if gains not in costs:
            costs[gains] = cost(rival.fly(case, gains, duration=_DURATION))
        return costs[gains]

    best = min(starts, key=cost_of)
    while True:
        before = cost_of(best)
        for name, step in _STEPS.items():
            if name == "lead" and "hover" in case.title:
                continue
            start = best
            for factor in (step, 1 / step):
                while True:
                    trial = replace(best, **{name: float(f"{getattr(best, name) * factor:.3g}")})
                    if not cost_of(trial) < _WORTH_A_STEP * cost_of(best):
                        break
                    best = trial
                if best != start:
                    break
        if not cost_of(best) < _WORTH_A_ROUND * before:
            return _best_that_holds(case, costs)


def _best_that_holds(case, costs):
    """The least cost is next to instability, which a short flight on one seed may not show."""
    other, ranked = case.changed(seed=case.scenario.seed + 1), sorted(costs, key=costs.get)
    holding = (g for g in ranked if cost(rival.fly(other, g)) < _MOST_GROWTH * costs[g])
    return next(holding, ranked[0])


def nearest(title):
    """The stored gains, from this case's own to those of the case least like it."""
    known, words = stored(), set(title.split("-"))

    def distance(name):
        return sum(1 + (word in PRESETS) for word in words ^ set(name.split("-")))

    return [known[name] for name in sorted(known, key=distance)]


def tune(case):
    """Search from the stored gains of this case and of those most like it, and store the result."""
    gains = search(case, [*nearest(case.title)[:_NEIGHBOURS], Gains()])
    _store(stored() | {case.title: gains})
    return gains
