"""A study as its file describes it: what is fixed, what a grid varies, and what is drawn."""

import itertools
import math
import os
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, Self

import msgspec
import numpy as np

from gustline.files import InputError, shareable_name
from gustline.files.documents import (
    Document,
    convert,
    parse_toml,
    require,
    require_positive,
)
from gustline.sim.recipe import MPC, MPC_OPTIONS
from gustline.sim.user_code import CODE_OPTIONS, names_code, source_file
from gustline.study.distributions import KINDS, Distribution

MAX_FLIGHTS = 100_000
FILE_OPTIONS = ("trajectory", "vehicle", "scenario", "settings", "model")


class Study(Document, frozen=True, kw_only=True):
    """Keys are options of `gustline fly`, or dotted keys as its `--set` takes them.

    Every point of the grid is flown `draws` times. In one draw, all points meet the same random
    values and the same seed. In Python, a `controller` or a `learner` may also be a factory, or an
    object that is copied for each flight.
    """

    format: Literal[1, 2] = 2
    """The file's version."""
    name: str = "study"
    """The report's title. A file that states none gives its own name."""
    draws: int = 1
    """The number of flights for each point of the grid."""
    seed: int = 0
    """Of the random values. Draw k flies with the scenario seed `seed` + k."""
    tolerance: float = 1.0
    """The distance from the reference past which a flight has failed [m]."""
    flight: dict[str, Any] = msgspec.field(default_factory=dict)
    """Fixed options of `gustline fly`."""
    set: dict[str, Any] = msgspec.field(default_factory=dict)
    """Fixed values within the scenario, the settings or the vehicle."""
    grid: dict[str, Any] = msgspec.field(default_factory=dict)
    """A list of values for each key."""
    random: dict[str, Any] = msgspec.field(default_factory=dict)
    """For each key, a table such as {"uniform": [0, 1]}."""

    def __post_init__(self) -> None:
        require_positive(self, "draws", "tolerance")
        require(0 <= self.seed < 2**62, f"`seed` is {self.seed}; give a whole number of 0 or more")
        for key, values in self.axes.items():
            require(
                isinstance(values, list | tuple) and values,
                f"`grid.{key}` needs a list of values, as in [1, 2]; or move it to [flight]",
            )
            require(len({*map(repr, values)}) == len(values), f"`grid.{key}` repeats a value")
        keys = [*self.fixed, *self.axes, *self.distributions]
        for key, count in Counter(keys).items():
            require(count == 1, f"`{key}` is given in two tables; remove one")
        require("trajectory" in keys, "give a `trajectory` in [flight] or [grid]")
        require(
            not {"seed", "scenario.seed"} & {*keys},
            "the study seeds each flight; set `seed` and `draws` above the first table instead",
        )
        require(
            self.flights <= MAX_FLIGHTS,
            f"{self.flights:,} flights are past the limit of {MAX_FLIGHTS:,}; split the study",
        )

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, allow_code: bool = False) -> Self:
        """Read the study file at `path`. The files that it names are looked for beside it.

        It is refused if it names a `module:factory`, unless `allow_code` lets that be run.
        """
        values = parse_toml(path)
        if "name" not in map(str.lower, values):
            values["name"] = Path(shareable_name(path)).stem
        study = convert(values, cls, path)
        for option in CODE_OPTIONS:
            for name in filter(names_code, study.choices.get(option, ())):
                require(
                    allow_code,
                    f"{path}: its {option} {name!r} is Python code. If you trust that, give "
                    "--allow-code (`allow_code=True` in Python).",
                )
        folder = Path(path).absolute().parent
        tables = {
            table: {
                key: _beside(folder, value, key.lower())
                for key, value in getattr(study, table).items()
            }
            for table in ("flight", "grid", "random")
        }
        study = msgspec.structs.replace(study, **tables)
        # Format 1 need not state itself, and its waypoints mean the path of minimum snap.
        is_first = study.format == 1 or "format" not in map(str.lower, values)
        names_file = any(os.path.isfile(str(name)) for name in study.choices.get("trajectory", ()))  # noqa: PTH113
        if is_first and names_file and "corridor" not in {*study.choices, *study.distributions}:
            return msgspec.structs.replace(study, flight=study.flight | {"corridor": math.inf})
        return study

    @property
    def fixed(self) -> dict[str, Any]:
        return _flat([self.flight, self.set], lambda table: not table)

    @property
    def axes(self) -> dict[str, list[Any]]:
        return _flat([self.grid], lambda table: not table)

    @property
    def distributions(self) -> dict[str, Distribution]:
        found = _flat([self.random], lambda table: not table or {*map(str.lower, table)} & {*KINDS})
        for key, table in found.items():
            require(
                isinstance(table, Mapping),
                f"`random.{key}` is no distribution; give one of {', '.join(KINDS)}, as in "
                "{ uniform = [0, 1] }",
            )
        return {key: _distribution(key, table) for key, table in found.items()}

    @property
    def choices(self) -> dict[str, list[Any]]:
        """The values that are listed for each key, in whichever table."""
        listed = {key: list(d.choice) for key, d in self.distributions.items() if d.choice}
        return {key: [value] for key, value in self.fixed.items()} | self.axes | listed

    @property
    def flights(self) -> int:
        """Their number in all."""
        axes = self.axes
        points = math.prod(map(len, axes.values()))
        if "controller" in axes or "controller" in self.fixed:
            controllers = self.choices["controller"]
            variants = math.prod(len(values) for key, values in axes.items() if is_for_mpc(key))
            flown = sum(variants if is_mpc(controller) else 1 for controller in controllers)
            points = points // (variants * len(controllers)) * flown
        return self.draws * points

    def points(self) -> list[dict[str, Any]]:
        """The grid, the last key varying fastest. The MPC's keys repeat only its own flights."""
        axes, fixed = self.axes, self.fixed.get("controller", MPC)
        keys = list(axes)
        found: list[tuple[int, ...]] = []
        for place, controller in enumerate(axes.get("controller", [fixed])):
            spans = {key: range(len(values)) for key, values in axes.items()}
            if not is_mpc(controller):
                spans |= {key: range(1) for key in keys if is_for_mpc(key)}
            if "controller" in axes:
                spans["controller"] = range(place, place + 1)
            found += itertools.product(*spans.values())
        return [{k: axes[k][i] for k, i in zip(keys, at, strict=True)} for at in sorted(found)]


def is_mpc(controller: object) -> bool:
    return isinstance(controller, str) and controller.strip().lower() == MPC


def is_for_mpc(key: str) -> bool:
    return key.partition(".")[0] in MPC_OPTIONS


def drawn(distributions: Mapping[str, Distribution], seed: int, draw: int) -> dict[str, Any]:
    """Each key has its own stream, so that adding one leaves the others' values as they were."""
    return {
        key: distribution.draw(np.random.default_rng([seed, draw, zlib.crc32(key.encode())]))
        for key, distribution in distributions.items()
    }


def _distribution(key: str, table: Mapping[str, Any]) -> Distribution:
    try:
        return convert(table, Distribution, f"`random.{key}`")
    except InputError as error:  # It is about to be quoted, full stop and all.
        raise InputError(str(error).removesuffix(".")) from None


def _flat(tables: list[dict[str, Any]], is_value: Callable[[Any], object]) -> dict[str, Any]:
    """TOML nests dotted keys; this joins them again."""

    def entries(table: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
        for key, value in table.items():
            if isinstance(value, Mapping) and not is_value(value):
                yield from entries(value, f"{prefix}{key}.")
            else:
                yield f"{prefix}{key}".lower(), value

    flat = {}
    for key, value in (entry for table in tables for entry in entries(table, "")):
        require(key not in flat, f"`{key}` is given twice; remove one")
        flat[key] = value
    return flat


def _beside(folder: Path, value: Any, option: str) -> Any:
    if isinstance(value, dict):
        return {key: _beside(folder, entry, option) for key, entry in value.items()}
    if isinstance(value, list):
        return [_beside(folder, entry, option) for entry in value]
    if option in CODE_OPTIONS and names_code(value) and (file := source_file(value, folder)):
        return f"{os.path.normpath(file)}:{value.rpartition(':')[2]}"
    is_name = option in FILE_OPTIONS and isinstance(value, str)
    if is_name and os.path.isfile(folder / value):  # noqa: PTH113, for long names
        return os.path.normpath(folder / value)
    return value
