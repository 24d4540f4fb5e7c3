"""A study's flights in groups, each with its statistics and its look."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from gustline.report.plots import learner_colour
from gustline.report.results import Case, Outcome
from gustline.vehicle import Array

_DASHES = ("solid", "dash", "dot", "dashdot", "longdash")
_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "cross")

K = TypeVar("K")


@dataclass(frozen=True)
class Group:
    outcomes: Sequence[Outcome]

    def by(self, key: Callable[[Case], K]) -> dict[K, "Group"]:
        """Split it, in the order in which the parts first appear."""
        parts = defaultdict(list)
        for outcome in self.outcomes:
            parts[key(outcome.case)].append(outcome)
        return {name: Group(outcomes) for name, outcomes in parts.items()}

    def scores(self, name: str) -> Array:
        """One score of each flight that reached its end."""
        return np.array([getattr(o.score, name) for o in self.outcomes if o.finished])

    def quantile(self, name: str, share: float) -> float:
        scores = self.scores(name)
        return float(np.quantile(scores, share)) if scores.size else np.nan

    def mean(self, name: str) -> float:
        scores = self.scores(name)
        return float(scores.mean()) if scores.size else np.nan

    @property
    def flown(self) -> int:
        """A flight that could not be flown is no trial of the controller."""
        return sum(outcome.score.status != "error" for outcome in self.outcomes)

    @property
    def failures(self) -> int:
        return sum(outcome.failed for outcome in self.outcomes)

    @property
    def failure_rate(self) -> float:
        return self.failures / max(self.flown, 1)

    @property
    def failure_interval(self) -> tuple[float, float]:
        """The exact (Clopper–Pearson) 95% interval of the failure rate."""
        from scipy.special import betaincinv

        bad, good = self.failures, self.flown - self.failures
        low = betaincinv(bad, good + 1, 0.025) if bad else 0.0
        return float(low), float(betaincinv(bad + 1, good, 0.975)) if good else 1.0


@dataclass(frozen=True)
class Contender:
    """One controller. Those with the same learner share its colour, and differ in line and mark."""

    name: str
    flights: Group
    colour: str
    dash: str
    symbol: str


def contenders(outcomes: Iterable[Outcome]) -> list[Contender]:
    found, seen = [], Counter[str]()
    for name, group in Group(list(outcomes)).by(lambda case: case.controller).items():
        learner = group.outcomes[0].case.learner
        variant = seen[learner] % len(_DASHES)
        seen[learner] += 1
        colour = learner_colour(learner)
        found.append(Contender(name, group, colour, _DASHES[variant], _SYMBOLS[variant]))
    return found
