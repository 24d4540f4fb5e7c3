"""The scores of many flights, and their Parquet file."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

import msgspec
import numpy as np

from gustline.files import InputError
from gustline.files.documents import Document, convert
from gustline.files.tables import read_table, write_parquet

RESULTS_FILE = "results.parquet"
METADATA_KEY = "gustline.results"
MAX_RESULTS_BYTES = 200_000_000


class Score(msgspec.Struct, frozen=True, kw_only=True):
    """How one flight went. The numbers are NaN for one that could not be flown."""

    status: Literal["ok", "strayed", "crashed", "error"]
    cause: str = ""
    diagnosis: str = ""  # the controller's gravest
    rmse: float = np.nan  # m
    max_error: float = np.nan  # m
    estimate_rmse: float | None = None  # m, of the position that the controller was given
    estimate_max_error: float | None = None
    wobble: float | None = None  # rad/s
    roughness: float = np.nan
    flown: float = np.nan  # s
    peak_speed: float = np.nan  # m/s, of the reference
    guarded: float = np.nan  # the share of steps whose status is not `ok`
    covariance_x: float = np.nan  # m²/s, of velocity and position error along a world axis
    covariance_y: float = np.nan
    covariance_z: float = np.nan


class Case(msgspec.Struct, frozen=True, kw_only=True):
    """Which flight of a study this is."""

    flight: int
    draw: int
    learner: str
    controller: str
    """The learner, and whatever else of the controller the grid varies."""
    conditions: str
    """The rest of the grid point."""
    command: str
    """The `gustline fly` that replays it."""
    factors: dict[str, float | str]
    """The varied values, by their columns' names."""


class Trace(Document, frozen=True, kw_only=True):
    """One flight's distance from its reference, coarsely sampled."""

    flight: int
    time: tuple[float, ...]  # s
    error: tuple[float, ...]  # m


class Premises(Document, frozen=True, kw_only=True, omit_defaults=False):
    """What a rehearsal knows before it flies."""

    avionics: str  # the scenario's name
    actuation: str
    rate: float  # Hz
    stated_delay: float  # s
    true_delay: float  # s
    thrust: float  # the most that the path asks of a rotor without drag, as a share of its own
    overload: str | None  # the first stretch that the vehicle cannot fly, in words
    top_speed: float  # m/s
    slowing: float  # the factor on the path's duration that leaves thrust for corrections
    starts_moving: bool
    ends_moving: bool
    guessed: tuple[str, ...]  # the vehicle's stand-ins


class Plan(Document, frozen=True, kw_only=True, omit_defaults=False):
    """What was to be flown."""

    format: Literal[1, 2] = 2
    kind: Literal["comparison", "study", "rehearsal"]
    name: str
    flights: int
    tolerance: float | None
    """The distance from the reference [m] past which a flight has strayed."""
    fingerprint: str
    """A digest of everything that decides the scores."""
    premises: Premises | None = None


class _Metadata(Plan, frozen=True, kw_only=True):
    number_factors: tuple[str, ...]
    text_factors: tuple[str, ...]
    traces: tuple[Trace, ...]


@dataclass(frozen=True, slots=True)
class Outcome:
    case: Case
    score: Score
    trace: Trace | None = None

    @property
    def failed(self) -> bool:
        return self.score.status in ("strayed", "crashed")

    @property
    def finished(self) -> bool:
        """Whether it flew to the end, so that its errors can be compared."""
        return self.score.status in ("ok", "strayed")


@dataclass(frozen=True, repr=False)
class Results:
    """The flights of a comparison, study or rehearsal that have been flown, in order."""

    plan: Plan
    """What was to be flown: its `kind`, `name`, number of `flights` and `tolerance` [m]."""
    outcomes: Sequence[Outcome]
    """For each flight, its `case` and `score`, named as the file's columns, and if it `failed`."""

    def __repr__(self) -> str:
        return f"Results({self.plan.name!r}, {len(self.outcomes)} of {self.plan.flights} flights)"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one row for each flight to `path`. There must be one at least."""
        cases, scores = [o.case for o in self.outcomes], [o.score for o in self.outcomes]
        factors = cases[0].factors
        columns = {name: [getattr(case, name) for case in cases] for name in _CASE_COLUMNS}
        columns |= {name: [case.factors[name] for case in cases] for name in factors}
        columns |= {name: [getattr(score, name) for score in scores] for name in _SCORE_COLUMNS}
        for name in _OPTIONAL:
            if any(value is not None for value in columns.pop(name)):
                columns[name] = np.array([getattr(s, name) for s in scores], float).tolist()
        columns["command"] = columns.pop("command")
        metadata = _Metadata(
            **msgspec.structs.asdict(self.plan),
            number_factors=tuple(k for k, value in factors.items() if not isinstance(value, str)),
            text_factors=tuple(k for k, value in factors.items() if isinstance(value, str)),
            traces=tuple(outcome.trace for outcome in self.outcomes if outcome.trace),
        )
        arrays = {
            name: np.array(values, dtype=object if isinstance(values[0], str) else None)
            for name, values in columns.items()
        }
        write_parquet(path, arrays, {METADATA_KEY: msgspec.json.encode(metadata).decode()})

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read `path`: a results.parquet, or a folder that holds one."""
        path = Path(path, RESULTS_FILE) if Path(path).is_dir() else Path(path)
        table = read_table(path, max_bytes=MAX_RESULTS_BYTES)
        try:
            metadata = convert(msgspec.json.decode(table.metadata[METADATA_KEY]), _Metadata, path)
        except (KeyError, msgspec.DecodeError):
            raise InputError(
                f"{path}: holds no study. Give the {RESULTS_FILE} of `gustline compare` or "
                "`gustline sweep`."
            ) from None

        def rows(names: Sequence[str], texts: Sequence[str]) -> list[dict[str, Any]]:
            columns = {
                name: table.text(name) if name in texts else table.column(name, gaps=True).tolist()
                for name in names
            }
            return [{name: columns[name][row] for name in names} for row in range(len(table))]

        factors = rows(metadata.text_factors + metadata.number_factors, metadata.text_factors)
        optional = (*_OPTIONAL, "diagnosis")  # which format 1 lacks
        scored = [name for name in _SCORE_COLUMNS if name in table.names or name not in optional]
        cases = rows(_CASE_COLUMNS, _TEXT_COLUMNS)
        for case, values in zip(cases, factors, strict=True):
            case["factors"] = values
        try:
            pairs = zip(
                msgspec.convert(cases, list[Case], strict=False),
                msgspec.convert(rows(scored, _TEXT_COLUMNS), list[Score]),
                strict=True,
            )
        except msgspec.ValidationError as error:
            raise InputError(f"{path}: has been altered ({error}). Run the study again.") from None
        traces = {trace.flight: trace for trace in metadata.traces}
        outcomes = [Outcome(case, score, traces.get(case.flight)) for case, score in pairs]
        if not outcomes:
            raise InputError(f"{path}: holds no flights. Run the study again.")
        return cls(Plan(**{k: getattr(metadata, k) for k in Plan.__struct_fields__}), outcomes)


_CASE_COLUMNS = tuple(name for name in Case.__struct_fields__ if name != "factors")
_SCORE_COLUMNS = Score.__struct_fields__
_OPTIONAL = ("estimate_rmse", "estimate_max_error", "wobble")
_TEXT_COLUMNS = ("learner", "controller", "conditions", "command", "status", "cause", "diagnosis")
