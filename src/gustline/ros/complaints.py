"""Warnings about bad messages, which may come a hundred times a second."""

import logging
import math
from time import monotonic

_log = logging.getLogger(__name__)

_STANDS_FOR = 5.0  # s


class Complaints:
    def __init__(self) -> None:
        self.count = 0
        self._latest: dict[str, tuple[float, str]] = {}

    def add(self, subject: str, reason: object) -> None:
        """Log it, unless the same was just said."""
        self.count += 1
        text = f"Ignored {subject}: {str(reason).rstrip('.')}."
        said, last_text = self._latest.get(subject, (-math.inf, ""))
        if monotonic() > said + (_STANDS_FOR if text == last_text else 0.1):
            self._latest[subject] = monotonic(), text
            _log.warning("%s", text)

    def recent(self) -> list[str]:
        return [text for said, text in self._latest.values() if monotonic() < said + _STANDS_FOR]
