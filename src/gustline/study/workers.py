"""Where flights are flown: in this process, or in several on this machine."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from multiprocessing.connection import wait as wait_for
from typing import Any, Protocol

from gustline.files.documents import require
from gustline.report.results import Outcome
from gustline.study.job import Job, fly_job

_log = logging.getLogger(__name__)

QUEUED_PER_WORKER = 4
PATIENCE = 1.0  # s, after which a wait ends with or without outcomes
_MOST_LOSSES = 3  # of workers in a row, with no flight finished in between


Arrivals = Generator[list[Outcome], None, None]


class Workers(Protocol):
    def fly(self, jobs: Iterator[Job]) -> Arrivals:
        """Yield outcomes as they arrive, each job's once. Jobs are taken only as needed."""
        ...


def local_workers(flights: int, count: int | None) -> Workers:
    """`count` processes, or one for each core that this process may use."""
    if count is None:
        count = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    require(1 <= count <= 1024, f"--workers is {count}; give 1 to 1024.")
    return Processes(min(count, flights)) if min(count, flights) > 1 else ThisProcess()


class ThisProcess:
    def fly(self, jobs: Iterator[Job]) -> Arrivals:
        return ([fly_job(job)] for job in jobs)


class Processes:
    """Local processes. If one dies, all are started again and fly what was in the air."""

    def __init__(self, count: int) -> None:
        self._count = count

    def fly(self, jobs: Iterator[Job]) -> Arrivals:
        # Each process has a core; threads inside NumPy would only fight over it.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        airborne: dict[int, Job] = {}
        losses = 0
        while True:
            try:
                for outcomes in self._fly_in_one_pool(jobs, airborne):
                    losses = 0 if outcomes else losses
                    yield outcomes
                return
            except BrokenProcessPool:
                losses += 1
                require(
                    losses < _MOST_LOSSES,
                    "the worker processes keep dying. Give --workers 1 to see why. A script that "
                    'runs a study must do so under `if __name__ == "__main__":`.',
                )
                _log.warning("A worker died. Its flights are flown again.")

    def _fly_in_one_pool(self, jobs: Iterator[Job], airborne: dict[int, Job]) -> Arrivals:
        context = multiprocessing.get_context("spawn")
        lifeline, held_end = context.Pipe(duplex=False)
        pool = ProcessPoolExecutor(self._count, context, _serve_while_held, (lifeline,))
        try:
            futures = {pool.submit(fly_job, job) for job in airborne.values()}
            while True:
                while len(futures) < QUEUED_PER_WORKER * self._count and (job := next(jobs, None)):
                    airborne[job.case.flight] = job
                    futures.add(pool.submit(fly_job, job))
                if not futures:
                    return
                done, futures = wait(futures, PATIENCE, FIRST_COMPLETED)
                outcomes = [future.result() for future in done]
                for outcome in outcomes:
                    del airborne[outcome.case.flight]
                yield outcomes
        finally:
            held_end.close()
            pool.shutdown()


def _serve_while_held(lifeline: Any) -> None:
    """End this worker as soon as its sweep lets go of the line, even by being killed."""

    def watch() -> None:
        wait_for([lifeline])
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
