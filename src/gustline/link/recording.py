"""A link's flight on the disk: a journal as it goes, and the usual result at its end."""

import logging
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from gustline.files import REPORT_FILE, claim
from gustline.files.results import Draft
from gustline.link.supervisor import Supervisor
from gustline.sim.journal import Journal

_log = logging.getLogger(__name__)

_FLIGHT, _BELIEF = "flight.parquet", "model.json"

Inputs = Iterable[str | os.PathLike[str] | None]


def dated_folder(kind: str) -> Path:
    return Path("out", kind, time.strftime("%Y-%m-%d-%H%M%S"))


@contextmanager
def reserved(folder: Path, inputs: Inputs) -> Iterator[Draft]:
    """Refuses a bad place before anything is compiled or flown."""
    with claim(folder, "flight", (_FLIGHT, _BELIEF, REPORT_FILE), inputs) as draft:
        yield draft


@contextmanager
def recorded(supervisor: Supervisor, draft: Draft) -> Iterator[None]:
    """However the block ends, what was flown is saved. Only then does the journal go."""
    journal = supervisor.journal = Journal(draft.folder, supervisor.recorder)
    try:
        yield
    finally:
        supervisor.journal = None
        journal.close()
        if flight := supervisor.flight():
            flight.save(draft / _FLIGHT)
            supervisor.controller.belief.save(draft / _BELIEF)
            written = " and ".join(map(str, draft.commit()))
            print(f"RMSE {flight.rmse * 1000:.1f} mm. Wrote {written}")
        else:
            _log.info("Nothing was flown, so nothing was recorded.")
        journal.path.unlink(missing_ok=True)
