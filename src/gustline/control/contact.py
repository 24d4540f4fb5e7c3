"""Is something other than air holding the vehicle up?

A vehicle that stays still, although the model says that its thrust would let it sink, is on the
ground. The learner would soon explain that away as a lighter vehicle, so the model that judges is
the one from before the vehicle came to rest, and what was learned since is taken back.
"""

import math

from gustline import jit
from gustline.control.estimator import Estimator
from gustline.control.learning import Learning
from gustline.vehicle import GRAVITY

_STILL_SPEED = 0.04  # m/s, beyond the noise
_CLEARANCE = 0.03  # m, beyond the noise
_SINKING = 0.15 * GRAVITY
_BALANCED = 0.03 * GRAVITY
_NOTE_MOVING, _NOTE_STILL = 0.3, 5.0  # s between notes of what was learned
_RESTED, _AFTER_RISING = 0.3, 1.0  # s


class Contact:
    def __init__(self, estimator: Estimator, learning: Learning) -> None:
        self._estimator, self._learning = estimator, learning
        self._noise = jit.cells(estimator.noise)
        self.grounded = False
        self._ground_height = self._still_for = self._since_note = self._airborne_for = 0.0

    @property
    def resting(self) -> bool:
        """Whether the ground carries much of the weight."""
        return self.grounded and self._estimator.sink > _SINKING

    def update(self, elapsed: float) -> None:
        estimate = self._estimator
        if self.grounded:
            self._look_for_take_off()
            return
        least_speed = _STILL_SPEED + 2 * math.sqrt(self._noise[2])
        still = estimate.speed < least_speed
        if self._still_for > _RESTED and estimate.climb > least_speed and estimate.sink < _SINKING:
            # The ground cannot lift it from rest. It took off, or it really is lighter.
            self._airborne_for = _AFTER_RISING
        self._still_for = self._still_for + elapsed if still else 0.0
        self._airborne_for -= elapsed
        self._since_note += elapsed

        if not still or self._airborne_for > 0:
            self._note_after(_NOTE_MOVING)
        elif estimate.sink > _SINKING and estimate.sink * self._still_for > 4 * least_speed:
            # By now it would have fallen out of stillness, even from the top of a hop.
            self.grounded, self._ground_height = True, estimate.height
            self._learning.roll_back()
        elif estimate.sink < _BALANCED:
            self._note_after(_NOTE_STILL)

    def _look_for_take_off(self) -> None:
        estimate, clearance = self._estimator, _CLEARANCE + 2 * math.sqrt(self._noise[0])
        risen = estimate.height - self._ground_height
        self.grounded = abs(risen) < clearance and estimate.sink > -_BALANCED
        self._still_for = self._since_note = 0.0
        if risen > clearance:
            self._airborne_for = _AFTER_RISING

    def _note_after(self, period: float) -> None:
        if self._since_note >= period:
            self._since_note = 0.0
            self._learning.remember()
