"""The distributions that a study draws values from."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gustline.files.documents import Document, require

Bound = float | tuple[float, ...]

_DIGITS = 4


class Distribution(Document, frozen=True, kw_only=True):
    """Exactly one field is set. A pair of lists draws a list, each entry on its own."""

    uniform: tuple[Bound, Bound] | None = None  # low, high
    log_uniform: tuple[Bound, Bound] | None = None  # low, high
    normal: tuple[Bound, Bound] | None = None  # mean, standard deviation
    choice: tuple[Any, ...] | None = None

    def __post_init__(self) -> None:
        given = [name for name in KINDS if getattr(self, name) is not None]
        require(len(given) == 1, f"give exactly one of {', '.join(KINDS)}")
        if self.choice is not None:
            require(self.choice, "`choice` is empty; list its values")
            return
        first, second = map(np.array, getattr(self, given[0]))
        require(
            first.shape == second.shape and first.size and np.all(np.abs([first, second]) < 1e100),
            f"give `{given[0]}` two finite numbers, or two lists of one length",
        )
        if self.normal:
            require(np.all(second >= 0), "the standard deviation of `normal` is below 0")
        else:
            require(np.all(first <= second), f"give `{given[0]}` its low end first")
            require(self.uniform or np.all(first > 0), "`log_uniform` must lie above 0")

    @property
    def limits(self) -> Sequence[Any]:
        """The values at which a mistake would show: each choice, a range's ends, or the mean."""
        return self.choice or self.uniform or self.log_uniform or (self.normal or ())[:1]

    def draw(self, random: np.random.Generator) -> Any:
        """A value, rounded to four digits of the spread so that a command can hold it exactly."""
        if self.choice:
            return self.choice[random.integers(len(self.choice))]
        if self.normal:
            mean, std = self.normal
            return _rounded(random.normal(mean, std), std)
        if self.log_uniform:
            low, high = np.array(self.log_uniform)
            value = np.exp(random.uniform(np.log(low), np.log(high)))
            return _rounded(value, np.minimum(value, high - low), low, high)
        low, high = np.array(self.uniform)
        return _rounded(random.uniform(low, high), high - low, low, high)


KINDS = Distribution.__struct_fields__


def _rounded(values: Any, spreads: Any, low: Any = -np.inf, high: Any = np.inf) -> Any:
    rounded = [
        round(float(value), _DIGITS - 1 - math.floor(math.log10(spread))) if spread else value
        for value, spread in zip(np.ravel(values), np.ravel(spreads), strict=True)
    ]
    return np.clip(np.reshape(rounded, np.shape(values)), low, high).tolist()
