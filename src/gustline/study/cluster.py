"""Flights on a Dask cluster, whose scheduler hands a lost worker's flights to the others."""

import logging
import time
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from gustline.files import InputError, import_extra
from gustline.files.documents import require
from gustline.report.results import Outcome
from gustline.study.job import Job, fly_job
from gustline.study.workers import PATIENCE, QUEUED_PER_WORKER, Arrivals

_log = logging.getLogger(__name__)

_CONNECT_TIMEOUT = 10  # s
_ROLL_CALL_PERIOD = 2.0  # s


class Cluster:
    """Workers may come and go. They need Gustline, but none of the study's files."""

    def __init__(self, address: str) -> None:
        self._address, self._dask = address, import_extra("distributed", "cluster")
        self._workers: set[str] | None = None
        self._roll_call_due = 0.0

    def fly(self, jobs: Iterator[Job]) -> Arrivals:
        with self._connect() as client:
            try:
                yield from self._fly(client, jobs)
            except (CancelledError, OSError, self._dask.client.ClosedClientError):
                raise InputError(
                    f"--scheduler {self._address}: the scheduler went away. Start it again, and "
                    "repeat this command to resume."
                ) from None

    def _connect(self) -> Any:
        try:
            return self._dask.Client(self._address, timeout=_CONNECT_TIMEOUT, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"--scheduler {self._address}: no Dask scheduler answers ({error}). Give the "
                "address that `dask scheduler` prints."
            ) from None

    def _fly(self, client: Any, jobs: Iterator[Job]) -> Arrivals:
        executor = client.get_executor(pure=False)
        airborne: dict[Future[Outcome], Job] = {}
        while True:
            room = QUEUED_PER_WORKER * max(len(self._roll_call(client)), 1)
            while len(airborne) < room and (job := next(jobs, None)):
                airborne[executor.submit(fly_job, job)] = job
            if not airborne:
                return
            done, _ = wait(airborne, PATIENCE, FIRST_COMPLETED)
            yield [self._outcome(future, airborne.pop(future)) for future in done]

    def _roll_call(self, client: Any) -> set[str]:
        """The workers' addresses. Another version of Gustline would give other results."""
        if self._workers is not None and time.monotonic() < self._roll_call_due:
            return self._workers
        present, ours = set(client.nthreads()), version("gustline")
        if newcomers := sorted(present - (self._workers or set())):
            answers = client.run(version, "gustline", workers=newcomers, on_error="return")
            for worker, theirs in answers.items():
                require(
                    theirs == ours or not isinstance(theirs, str | PackageNotFoundError),
                    f"the Dask worker at {worker} lacks Gustline {ours}. Install it there.",
                )
        if present != self._workers:
            _log.info(f"Workers in the cluster: {len(present) or 'none; waiting for one'}.")
        self._workers, self._roll_call_due = present, time.monotonic() + _ROLL_CALL_PERIOD
        return present

    def _outcome(self, future: Future[Outcome], job: Job) -> Outcome:
        try:
            return future.result()
        except self._dask.KilledWorker:
            return job.unflown("every worker that took this flight died.")
