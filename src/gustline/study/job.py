"""One flight of a study, with all that a worker on another machine needs to fly it."""

import tempfile
import threading
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from gustline.files import InputError, shareable_name
from gustline.files.documents import read_toml
from gustline.report.results import Case, Outcome, Score, Trace
from gustline.sim import Flight, Scenario, SimulatorError
from gustline.sim.recipe import Recipe
from gustline.sim.user_code import UserCode
from gustline.study.design import FILE_OPTIONS
from gustline.study.judging import estimate_max_error, shortfall
from gustline.trajectory import Trajectory
from gustline.vehicle import Status

_TRACE_POINTS = 300

# CasADi builds its expressions for one thread at a time, and a Dask worker may have several.
_one_at_a_time = threading.Lock()


@dataclass(frozen=True, kw_only=True)
class Job:
    case: Case
    recipe: Recipe
    files: dict[str, bytes]
    """The content of each file that the recipe names."""
    tolerance: float  # m
    traced: bool
    rehearsed: bool = False
    """Whether it is judged as the trial of a real flight."""
    code: dict[str, UserCode] = field(default_factory=dict)
    """The user's controller or learner, by option."""

    def unflown(self, cause: str) -> Outcome:
        return Outcome(self.case, Score(status="error", cause=cause))


def fly_job(job: Job) -> Outcome:
    """A crash is an outcome, and so is a flight that cannot be set up or whose simulator dies."""
    with _one_at_a_time, tempfile.TemporaryDirectory(prefix="gustline-") as folder:
        copies = {name: Path(folder, f"{i}{Path(name).suffix}") for i, name in enumerate(job.files)}
        for name, copy in copies.items():
            copy.write_bytes(job.files[name])
        local = {
            o: str(copies[name]) for o in FILE_OPTIONS if (name := getattr(job.recipe, o)) in copies
        }
        try:
            changes = _replay_beside(job.recipe.scenario, copies) | job.recipe.changes
            return _fly(job, msgspec.structs.replace(job.recipe, changes=changes, **local))
        except Exception as error:  # One flight's trouble must not end the thousands after it.
            cause = str(error) if isinstance(error, InputError | SimulatorError) else repr(error)
            for name, copy in copies.items():
                cause = cause.replace(str(copy), shareable_name(name))
            return job.unflown(cause)


def _replay_beside(scenario: str, copies: dict[str, Path]) -> dict[str, str]:
    """A scenario file's replay lies beside the original, and not beside its copy."""
    replay = read_toml(copies[scenario], Scenario).replay if scenario in copies else None
    return {"scenario.replay": str(Path(scenario).parent / replay)} if replay else {}


class _Reticent:
    """No score needs the belief, and a pilot that shows none is a fifth quicker to record."""

    def __init__(self, controller: Any) -> None:
        self._controller, self.step, self.actuation = (
            controller,
            controller.step,
            controller.actuation,
        )

    @property
    def diagnosis(self) -> str | None:
        return getattr(self._controller, "diagnosis", None)


def _fly(job: Job, recipe: Recipe) -> Outcome:
    prepared = recipe.prepare(job.code)
    flight = replace(prepared, controller=_Reticent(prepared.controller)).fly()
    score = _score(flight, prepared.trajectory, job)
    return Outcome(job.case, score, _trace(job.case, flight) if job.traced else None)


def _score(flight: Flight, path: Trajectory, job: Job) -> Score:
    speeds = np.linalg.norm(path.evaluate(flight.time, 1)[:, :3], axis=1)
    velocity, errors = np.asarray(flight.true_velocity), flight.errors
    x, y, z = ((velocity - velocity.mean(0)) * (errors - errors.mean(0))).mean(0).tolist()
    if job.rehearsed:
        strayed = bool(cause := shortfall(flight, path, job.tolerance) or "")
    else:
        cause = "it ended out of control" * (flight.ends_lost and job.tolerance < np.inf)
        strayed = bool(cause) or flight.max_error > job.tolerance
    return Score(
        status="crashed" if flight.crash else "strayed" if strayed else "ok",
        cause=flight.crash.cause if flight.crash else cause,
        diagnosis=next((diagnosis.text for diagnosis in flight.diagnoses), ""),
        rmse=flight.rmse,
        max_error=flight.max_error,
        estimate_rmse=flight.estimate_rmse,
        estimate_max_error=estimate_max_error(flight),
        wobble=flight.wobble,
        roughness=flight.roughness,
        flown=float(flight.time[-1]),
        peak_speed=float(speeds.max()),
        guarded=float(np.mean(flight.status != Status.OK.value)),
        covariance_x=x,
        covariance_y=y,
        covariance_z=z,
    )


def _trace(case: Case, flight: Flight) -> Trace:
    """The RMS distance over each of a few hundred stretches."""
    squares = np.nan_to_num(np.sum(flight.errors**2, axis=1))
    stretches = np.array_split(np.c_[flight.time, squares], min(len(squares), _TRACE_POINTS))
    time, mean_squares = np.array([stretch.mean(axis=0) for stretch in stretches]).T
    errors = np.sqrt(mean_squares).round(7)
    return Trace(
        flight=case.flight, time=tuple(time.round(4).tolist()), error=tuple(errors.tolist())
    )
