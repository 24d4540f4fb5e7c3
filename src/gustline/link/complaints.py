"""Warnings about bad messages, which may come a hundred times a second."""

import logging
import math
from collections import Counter
from time import monotonic
from typing import NamedTuple

_log = logging.getLogger(__name__)

_STANDS_FOR = 5.0  # s
_LEAST_PAUSE = 0.1  # s between lines on one subject


class _Complaint(NamedTuple):
    text: str
    made: float  # s
    logged: float  # s


class Complaints:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._latest: dict[str, _Complaint] = {}

    @property
    def count(self) -> int:
        return self.counts.total()

    def summary(self) -> str:
        return ", ".join(f"{subject} ({count:,}×)" for subject, count in self.counts.items())

    def tally(self, subject: str) -> None:
        """Count it, and say nothing."""
        self.counts[subject] += 1

    def add(self, subject: str, reason: object) -> None:
        """Log it, unless the same was just said."""
        self.tally(subject)
        now, text = monotonic(), f"Ignored {subject}: {str(reason).rstrip('.')}."
        last = self._latest.get(subject, _Complaint("", 0.0, -math.inf))
        is_news = now > last.logged + (_STANDS_FOR if text == last.text else _LEAST_PAUSE)
        if is_news:
            _log.warning("%s", text)
        self._latest[subject] = _Complaint(text, now, now if is_news else last.logged)

    def recent(self) -> list[str]:
        since = monotonic() - _STANDS_FOR
        return [complaint.text for complaint in self._latest.values() if complaint.made > since]
