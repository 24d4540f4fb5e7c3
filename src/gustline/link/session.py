"""A flight from the command line: shown, recorded, and handed back however it ends."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager

from gustline.files.results import Draft
from gustline.link.base import Link
from gustline.link.live import LiveLine
from gustline.link.process import make_punctual, stop_signals
from gustline.link.recording import recorded

_log = logging.getLogger(__name__)


class Stopped(BaseException):
    """Ctrl-C, or another signal to stop. It is raised between two steps."""


@contextmanager
def attended(link: Link, draft: Draft) -> Iterator[None]:
    """A signal ends the block quietly. At its end the link is closed, and the flight saved."""
    with closing(link), stop_signals() as signals:

        def heed_signals() -> None:
            if signals:
                raise Stopped

        with recorded(link.supervisor, draft), LiveLine(link):
            make_punctual()
            link.each_period.append(heed_signals)
            try:
                yield
            except Stopped:
                _log.info("Stopped.")
            finally:
                link.each_period.remove(heed_signals)
                link.close()
                if link.ending:
                    _log.error("Gustline let go of the vehicle. %s", link.ending)
                if dropped := link.complaints.summary():
                    _log.info("Dropped: %s.", dropped)
