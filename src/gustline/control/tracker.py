"""The guard on the way in: which samples are believed, and when learning pauses."""

import math

from gustline.control.clock import Clock
from gustline.control.contact import Contact
from gustline.control.estimator import Estimator
from gustline.control.learning import Learning
from gustline.vehicle import Status

_REJECTIONS_BEFORE_RESET = 3
_LOST_AFTER = 0.5  # s without a usable state
_OK = Status.OK  # an enum's look-up is slow
_PAUSE = 0.2  # s without learning, after a jump or a blow


class Tracker:
    """Feeds the estimator, and says with a `Status` what became of each sample."""

    def __init__(self, estimator: Estimator, learning: Learning) -> None:
        self._estimator, self._learning = estimator, learning
        self.contact = Contact(estimator, learning)
        self.has_state = False
        self._rejections, self._blind_for, self._paused_for = 0, math.inf, 0.0

    def update(
        self, clock: Clock, usable: bool, engaged: bool, known: bool, struck: bool
    ) -> Status:
        """`usable`: the measurement is a state, with a good stamp. `known`: its inputs are."""
        estimator, elapsed = self._estimator, clock.elapsed
        if struck:
            self._pause()
        self._paused_for -= elapsed
        learning = engaged and known and self._paused_for <= 0 and not self.contact.grounded
        anew = usable and (clock.rebased or self._blind_for > _LOST_AFTER)
        accepted = estimator.update(elapsed, usable and not anew, learning, known)
        self._learning.observe(elapsed, accepted and learning)
        if not estimator.healthy:
            self._learning.roll_back()
            estimator.restart()
            self._blind_for, accepted, anew = math.inf, False, usable

        if accepted:
            self._rejections, self._blind_for = 0, 0.0
            self.contact.update(elapsed)
            return Status.CONTACT if struck or self.contact.grounded else _OK
        if usable and not anew:
            self._rejections += 1
            if anew := self._rejections > _REJECTIONS_BEFORE_RESET:
                estimator.distrust_sensors()
                self._pause()
        if anew:
            estimator.adopt_measurement()
            self._rejections, self._blind_for = 0, 0.0
            first, self.has_state = not self.has_state, True
            return Status.OK if first else Status.STATE_RESET
        self._blind_for += elapsed
        return Status.STATE_LOST if self._blind_for > _LOST_AFTER else Status.COASTING

    def _pause(self) -> None:
        if self._paused_for <= 0:
            self._learning.roll_back()
        self._paused_for = _PAUSE
