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
_CLEARANCE = 0.004  # m, beyond the noise
_FALL = 0.03  # m, beyond the noise
_BALANCED, _SINKING, _RESTING = 0.03 * GRAVITY, 0.15 * GRAVITY, 0.5 * GRAVITY
_NOTE_MOVING, _NOTE_STILL = 0.3, 5.0  # s between notes of what was learned
_BOUNCE, _AFTER_RISING = 0.4, 1.0  # s


class Contact:
    def __init__(self, estimator: Estimator, learning: Learning) -> None:
        self._estimator, self._learning = estimator, learning
        self._noise = jit.cells(estimator.noise)
        self.grounded = False
        self._lowest, self._bouncing_for = math.inf, 0.0
        self._still_for = self._since_note = self._airborne_for = 0.0

    @property
    def resting(self) -> bool:
        """Whether the ground carries most of the weight."""
        return self.grounded and self._estimator.sink > _RESTING

    def update(self, elapsed: float) -> None:
        estimate, height = self._estimator, self._estimator.height
        least_speed = _STILL_SPEED + 2 * math.sqrt(self._noise[2])
        unsure = 2 * math.sqrt(self._noise[0])
        self._airborne_for -= elapsed
        self._bouncing_for = (
            _BOUNCE if estimate.climb < -least_speed else self._bouncing_for - elapsed
        )
        if self.grounded and (height < self._lowest - _FALL - unsure or estimate.sink < -_BALANCED):
            self.grounded = False
        if self._bouncing_for > 0 and not self.grounded:
            self._lowest = height
        elif height > self._lowest + _CLEARANCE + unsure and not self.resting:
            # The ground cannot lift it from rest. It took off, or it really is lighter.
            self.grounded, self._lowest, self._airborne_for = False, height, _AFTER_RISING
        elif height > self._lowest + _FALL + unsure:
            self.grounded = False
        if self.grounded:
            return

        self._lowest = min(self._lowest, height)
        still = estimate.speed < least_speed
        self._still_for = self._still_for + elapsed if still else 0.0
        self._since_note += elapsed
        if not still or self._airborne_for > 0:
            self._note_after(_NOTE_MOVING)
        elif estimate.sink > _SINKING and estimate.sink * self._still_for > 4 * least_speed:
            # By now it would have fallen out of stillness, even from the top of a hop.
            self.grounded, self._lowest = True, height
            self._still_for = self._since_note = 0.0
            self._learning.roll_back()
        elif estimate.sink < _BALANCED:
            self._note_after(_NOTE_STILL)

    def _note_after(self, period: float) -> None:
        if self._since_note >= period:
            self._since_note = 0.0
            self._learning.remember()
