"""The autopilot's clock against ours, and the link's delay, from TIMESYNC."""

import math
from collections import deque
from statistics import median

from gustline.link.clock import SECOND

_SLACK = SECOND // 200


class Timing:
    """Times are in nanoseconds."""

    def __init__(self) -> None:
        self._asked: deque[int] = deque(maxlen=10)
        self._trips: deque[int] = deque(maxlen=25)
        self._ages: deque[int] = deque(maxlen=100)
        self._ahead: int | None = None  # its clock, of ours

    def ask(self, now: int) -> int:
        self._asked.append(now)
        return now

    def answer(self, asked: int, theirs: int, now: int) -> None:
        """A slow round trip was probably slow one way, and says little of the clocks."""
        if asked not in self._asked:
            return
        self._asked.remove(asked)
        self._trips.append(trip := now - asked)
        if trip <= 2 * min(self._trips) + _SLACK:
            self._ahead = theirs - (asked + now) // 2

    def age(self, stamp: int, now: int) -> int:
        """Of a state that arrives now; 0 until the clocks have been compared."""
        if self._ahead is None:
            return 0
        self._ages.append(age := now + self._ahead - stamp)
        return age

    @property
    def round_trip(self) -> float:
        """[s]"""
        return median(self._trips) / SECOND if self._trips else math.nan

    @property
    def delay(self) -> float:
        """From a state's stamp until an answer to it arrives [s]. NaN until that is known."""
        if not self._ages:
            return math.nan
        return max(median(self._ages), 0) / SECOND + self.round_trip / 2
