"""The controller's own time, which follows the caller's stamps wherever they make sense."""

import math

_LONGEST_GAP = 0.25  # s, or ten periods if that is longer
_STAMPS_TO_REBASE = 3


class Clock:
    def __init__(self, period: float) -> None:
        self._period, self._longest_gap = period, max(_LONGEST_GAP, 10 * period)
        self.now = self.elapsed = 0.0
        self.rebased = False
        """The last stamp was good, but not measurable against the controller's time before it."""
        self._last = self._last_now = self._suspect = math.nan
        self._consistent = _STAMPS_TO_REBASE

    def tick(self, stamp: float) -> bool:
        """Advance `now`, set `elapsed` to how far it moved, and say whether the stamp is good.

        One that is not finite, repeated, backward or too far ahead counts as a nominal period.
        """
        good, before = True, self.now
        if 0 < stamp - self._last <= self._longest_gap:
            self.now = self._last_now + (stamp - self._last)
            self.rebased = self.now < before - self._period / 4
        else:
            follows = 0 < stamp - self._suspect <= self._longest_gap
            first = math.isnan(self._last) and math.isfinite(stamp)
            self._consistent, self._suspect = self._consistent + 1 if follows else 1, stamp
            self.now += self._period
            good = self.rebased = first or self._consistent >= _STAMPS_TO_REBASE
        if good:
            self._last, self._last_now, self._suspect = stamp, self.now, math.nan
        self.elapsed = max(self.now - before, 1e-6)
        return good
