"""Time, which a link is told and never looks up, so that it also runs in lockstep."""

from typing import Protocol

SECOND = 1_000_000_000  # ns


class Clock(Protocol):
    def now(self) -> int:
        """A time that never goes back [ns]."""
