"""Asks for a holding mode until the autopilot is seen to leave the obedient one."""

from collections import deque
from collections.abc import Iterable

from gustline.link.clock import SECOND
from gustline.link.mavlink.autopilot import Request
from gustline.link.mavlink.dialect import mavlink

AGREED = (mavlink.MAV_RESULT_ACCEPTED, mavlink.MAV_RESULT_IN_PROGRESS)

_REPEAT, _PATIENCE = SECOND // 5, 2 * SECOND
_BLIND_TRIES = 2
_EMPTY_PROMISES = 5


class HandBack:
    """Only an answer moves it on to the next way, which may be a landing. Silence never does.

    Nor does it go on asking unheard, since the pilot may have chosen a mode meanwhile.
    """

    def __init__(self, ways: Iterable[Request], now: int) -> None:
        self._ways, self.ends = deque(ways), now + _PATIENCE
        self._due = self._asked_at = now
        self._tries = self._promises = 0

    def request(self, now: int, heard: int, results: dict[int, int]) -> Request | None:
        """The one that is due. `heard` is the time of the last heartbeat; `results` are used up."""
        if (result := results.pop(self._ways[0].command, None)) is not None:
            self._promises += 1
            if (result not in AGREED or self._promises >= _EMPTY_PROMISES) and len(self._ways) > 1:
                self._ways.popleft()
                self._due, self._tries, self._promises = now, 0, 0
        if now < self._due or (self._tries >= _BLIND_TRIES and heard <= self._asked_at):
            return None
        self._due, self._asked_at, self._tries = now + _REPEAT, now, self._tries + 1
        return self._ways[0]
