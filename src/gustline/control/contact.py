"""Is something other than air holding the vehicle up?

A vehicle that stays still, although the model says that its thrust would let it sink, is on the
ground. The learner would soon explain that away as a lighter vehicle, so the model that judges is
the one from before the vehicle came to rest, and what was learned since is taken back.
"""

import math

from gustline.control.estimator import Estimator
from gustline.control.learning import Learning
from gustline.vehicle import GRAVITY

_STILL_SPEED, _STILL_TURNING = 0.04, 0.2  # m/s and rad/s, beyond the noise
_SETTLING = 0.08  # s of stillness
_SINKING = 0.15 * GRAVITY
_BALANCED = 0.03 * GRAVITY
_NOTE_MOVING, _NOTE_STILL = 0.25, 5.0  # s between notes of what was learned
_AFTER_RISING = 1.0  # s


class Contact:
    def __init__(self, estimator: Estimator, learning: Learning) -> None:
        self._estimator, self._learning = estimator, learning
        self._noise = memoryview(estimator.noise)
        self.grounded = False
        self._still_for = self._since_note = self._airborne_for = 0.0

    def update(self, elapsed: float) -> None:
        estimate = self._estimator
        least_speed = _STILL_SPEED + 2 * math.sqrt(self._noise[2])
        least_turning = _STILL_TURNING + 2 * math.sqrt(self._noise[3])
        still = estimate.speed < least_speed and estimate.turning < least_turning
        if not still and self._still_for > _SETTLING and estimate.climb > least_speed / 2:
            # The ground cannot lift it from rest. It took off, or it really is lighter.
            self._airborne_for = _AFTER_RISING
        self._still_for = self._still_for + elapsed if still else 0.0
        self._airborne_for -= elapsed
        self._since_note += elapsed

        if self.grounded:
            lifting = estimate.sink < -_BALANCED
            self.grounded = estimate.speed < 2 * least_speed and not lifting
            self._since_note = 0.0
            if not self.grounded and estimate.climb > least_speed:
                self._airborne_for = _AFTER_RISING
        elif not still or self._airborne_for > 0:
            self._note_after(_NOTE_MOVING)
        elif self._still_for > _SETTLING and estimate.sink > _SINKING:
            self.grounded = True
            self._learning.roll_back()
        elif estimate.sink < _BALANCED:
            self._note_after(_NOTE_STILL)

    def _note_after(self, period: float) -> None:
        if self._since_note >= period:
            self._since_note = 0.0
            self._learning.remember()
