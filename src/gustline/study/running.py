"""Fly a study to its end, saving as it goes."""

import logging
import os
import time
from collections.abc import Callable
from contextlib import closing
from typing import Protocol

from gustline.files import REPORT_FILE, Draft, InputError, claim
from gustline.files.documents import require
from gustline.report import write_report
from gustline.report.results import RESULTS_FILE, Outcome, Plan, Results
from gustline.study.cluster import Cluster
from gustline.study.design import Study
from gustline.study.job import Job
from gustline.study.schedule import Schedule
from gustline.study.workers import Workers, local_workers

_log = logging.getLogger(__name__)

_FILES = (RESULTS_FILE, REPORT_FILE)
_SAVE_PERIOD = 1.0  # s, at least
_SAVING_SHARE = 0.03  # of one core, at most

Progress = Callable[[float], None]


class Flights(Protocol):
    """What is to be flown, and the content of the files that it reads."""

    files: dict[str, bytes]

    @property
    def plan(self) -> Plan: ...

    def job(self, flight: int) -> Job: ...


def sweep(
    study: Study | str | os.PathLike[str],
    folder: str | os.PathLike[str],
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    restart: bool = False,
    report: bool = False,
    allow_code: bool = False,
    progress: Progress | None = None,
) -> Results:
    """Fly what the results in a folder still lack of a study.

    Args:
        study: A `Study`, or the path of its file.
        folder: Where results.parquet is written as the flights end.
        workers: The number of local processes. By default one for each core.
        scheduler: The address of a Dask scheduler, to fly there instead.
        restart: Fly all of it afresh.
        report: Write the page too.
        allow_code: Let a study file name a `module:factory`, which is then run.
        progress: Is told the share that is done.
    """
    _require_one_crew(workers, scheduler)
    source = study.name if isinstance(study, Study) else study
    study = study if isinstance(study, Study) else Study.load(study, allow_code=allow_code)
    try:
        schedule = Schedule(study, "study")
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    with claim(folder, "study", _FILES, schedule.files) as draft:
        ledger = _Ledger(schedule, draft)
        if not restart:
            ledger.resume()
        left = study.flights - len(ledger.outcomes)
        crew = local_workers(left, workers) if scheduler is None else Cluster(scheduler)
        try:
            _fly(ledger, crew, progress)
        except KeyboardInterrupt:
            saved = len(ledger.outcomes)
            _log.warning(f"{saved:,} flights are saved. Repeat the command to resume.")
            raise
        if report:
            ledger.save(report=True)
    return ledger.results


def compare(
    study: Study,
    folder: str | os.PathLike[str],
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Results:
    """Fly a grid afresh, to be shown controller against controller. Only a crash is a failure.

    The results of `study` and their page are written to `folder`. `workers`, `scheduler` and
    `progress` are as for `sweep`.
    """
    _require_one_crew(workers, scheduler)
    schedule = Schedule(study, "comparison")
    return fly_afresh(schedule, folder, workers=workers, scheduler=scheduler, progress=progress)


def _require_one_crew(workers: int | None, scheduler: str | None) -> None:
    require(
        workers is None or scheduler is None,
        "a cluster has its own workers; give --workers or --scheduler.",
    )


def fly_afresh(
    schedule: Flights,
    folder: str | os.PathLike[str],
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Results:
    """Fly all of a comparison or a rehearsal, and save it whole, with its page."""
    with claim(folder, "study", _FILES, schedule.files) as draft:
        ledger = _Ledger(schedule, draft)
        ledger.spare_a_sweep()
        flights = schedule.plan.flights
        crew = local_workers(flights, workers) if scheduler is None else Cluster(scheduler)
        _fly(ledger, crew, progress)
        ledger.save(report=True)
    return ledger.results


class _Ledger:
    """The outcomes so far, keyed by flight so that none counts twice, and their file."""

    def __init__(self, schedule: Flights, draft: Draft) -> None:
        self.schedule, self._draft, self._path = schedule, draft, draft.folder / RESULTS_FILE
        self.outcomes: dict[int, Outcome] = {}
        self._unsaved, self._due = False, 0.0
        self._extends = False  # whether the folder holds a part of these same results

    @property
    def results(self) -> Results:
        return Results(self.schedule.plan, [self.outcomes[i] for i in sorted(self.outcomes)])

    def resume(self) -> None:
        """Take over what is saved, but for the flights that could not be flown."""
        if not os.path.exists(self._path):  # noqa: PTH110, for over-long names
            return
        cure = "Give --restart to start afresh, or another --out."
        try:
            saved = Results.load(self._path)
        except InputError as error:
            raise InputError(f"{self._path}: cannot be resumed. {cure} ({error})") from None
        plan = self.schedule.plan
        require(
            (saved.plan.kind, saved.plan.fingerprint) == (plan.kind, plan.fingerprint),
            f"{self._path}: holds another study: the study, a file or code that it names, or "
            f"Gustline's version has changed since. {cure}",
        )
        self.outcomes = {o.case.flight: o for o in saved.outcomes if o.score.status != "error"}
        self._extends = True
        _log.info(f"Resuming: {len(self.outcomes):,} of {plan.flights:,} flights are done.")

    def spare_a_sweep(self) -> None:
        """An earlier result is replaced, but not one that may have taken hours."""
        try:
            kind = Results.load(self._path).plan.kind
        except InputError:
            return
        require(kind != "study", f"{self._path}: holds a sweep. Choose another --out.")

    def add(self, outcomes: list[Outcome]) -> None:
        for outcome in outcomes:
            # Once its first flight has flown, a sweep carries on past a draw that is out of range.
            vital = outcome.case.flight == 0 or self.schedule.plan.kind != "study"
            if outcome.score.status == "error" and vital:
                raise InputError(f"cannot fly {outcome.case.controller}: {outcome.score.cause}")
            self.outcomes[outcome.case.flight], self._unsaved = outcome, True
        if time.monotonic() >= self._due:
            self.checkpoint()

    def checkpoint(self) -> None:
        """Only a sweep can be resumed, so a comparison is saved whole or not at all."""
        if self._unsaved and self.schedule.plan.kind == "study":
            began, self._unsaved = time.thread_time(), False
            self.save(report=False)
            work = time.thread_time() - began
            self._due = time.monotonic() + max(_SAVE_PERIOD, work / _SAVING_SHARE)

    def save(self, *, report: bool) -> None:
        self.results.save(self._draft / RESULTS_FILE)
        if report:
            write_report(self.results, self._draft / REPORT_FILE)
        self._draft.commit(extends=self._extends)
        self._extends = True


def _fly(ledger: _Ledger, crew: Workers, progress: Progress | None) -> None:
    flights = ledger.schedule.plan.flights
    missing = [flight for flight in range(flights) if flight not in ledger.outcomes]
    if missing:
        with closing(crew.fly(map(ledger.schedule.job, missing))) as arrivals:
            try:
                for outcomes in arrivals:
                    ledger.add(outcomes)
                    if progress and outcomes:
                        progress(len(ledger.outcomes) / flights)
            finally:
                ledger.checkpoint()
