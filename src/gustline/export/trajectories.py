"""Trajectories as constant tables."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from gustline import jit
from gustline.control import Controller
from gustline.control.requests import inversion_table
from gustline.export import literals
from gustline.files.documents import require
from gustline.trajectory import Trajectory
from gustline.vehicle import Array

_MOST_PIECES = 20_000


@dataclass(frozen=True)
class Tables:
    label: str
    key: str
    breaks: Array
    coefficients: Array
    inversions: Array

    @property
    def nbytes(self) -> int:
        return self.breaks.nbytes + self.coefficients.nbytes + self.inversions.nbytes


def tabulate(
    trajectories: Mapping[str, Trajectory], controller: Controller, target: jit.Target
) -> list[Tables]:
    tables: dict[str, Tables] = {}
    for label, path in trajectories.items():
        if not (isinstance(label, str) and isinstance(path, Trajectory)):
            raise TypeError("`trajectories` must map names to gustline.Trajectory")
        key, pieces = literals.identifier(label), len(path.coefficients)
        require(key not in tables, f"two trajectories would be `{key}` in C; rename {label!r}.")
        require(
            pieces <= _MOST_PIECES,
            f"{label!r} has {pieces:,} pieces, past the limit of {_MOST_PIECES:,} in C. Refit it "
            "with `gustline plan --pieces`.",
        )
        rows = inversion_table(path, controller._vehicle) if controller.settings.feedforward else ()
        with np.errstate(over="ignore"):
            parts = [np.array(part, target.real) for part in (path.breaks, path.coefficients, rows)]
        require(
            np.isfinite(parts[1]).all(),
            f"{label!r} has numbers too large for single precision. Export it in double precision.",
        )
        tables[key] = Tables(label, key, *parts)
    return list(tables.values())
