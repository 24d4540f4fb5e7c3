"""New limits that the present motion breaks: it gives way first, and only then do they bind.

Bound at once, they would be met with all the thrust that there is.
"""

import math
from dataclasses import replace

import numpy as np

from gustline.control.reference import legs
from gustline.control.reference.governor import BOX_GAIN, BRAKING_SHARE
from gustline.control.reference.legs import Leg
from gustline.control.settings import Limits
from gustline.vehicle import GRAVITY, Array

_SLOWED = 0.95  # of the limit
_INSIDE = 0.1  # m, by which it aims into the box


def loosest(first: Limits, second: Limits) -> Limits:
    def larger(name: str) -> float | None:
        one, other = getattr(first, name), getattr(second, name)
        return one and other and max(one, other)

    lows, highs = zip(first.box, second.box, strict=True)
    return Limits(
        speed=larger("speed"),
        tilt=larger("tilt"),
        body_rate=larger("body_rate"),
        box_min=tuple(np.minimum(*lows).tolist()),
        box_max=tuple(np.maximum(*highs).tolist()),
    )


class Tightening:
    """From `bounds`, which hold meanwhile, to `limits`. Only what is narrower is judged."""

    def __init__(self, limits: Limits, bounds: Limits, approach_acceleration: float) -> None:
        self._speed = limits.speed if limits.speed != bounds.speed else None
        self._tilt = limits.tilt if limits.tilt != bounds.tilt else None
        (low, high), (loose_low, loose_high) = limits.box, bounds.box
        self._low = np.where(low > loose_low, low, -math.inf)
        self._high = np.where(high < loose_high, high, math.inf)
        self._braking = BRAKING_SHARE * approach_acceleration

    def is_met(self, flat: Array) -> bool:
        velocity, (x, y, z) = flat[:3, 1:3].T
        return (
            math.hypot(*velocity) <= (self._speed or math.inf)
            and math.atan2(math.hypot(x, y), z + GRAVITY) <= (self._tilt or math.inf)
            and self.stays_inside(flat)
        )

    def stays_inside(self, flat: Array) -> bool:
        return self._is_inside(flat[:3, 0]) and self._is_inside(self._at_rest(flat))

    def giving_way(self, flat: Array, leg: Leg, now: float, stops: bool) -> Leg:
        """Slowing down, or the way into the box, and then `leg` again."""
        rest, velocity = self._at_rest(flat), flat[:3, 1]
        share = _SLOWED * (self._speed or math.inf) / (math.hypot(*velocity) + 1e-9)
        way = legs.cruising(velocity * min(share, not stops), now)
        if not self.stays_inside(flat):
            margin = np.minimum(_INSIDE, (self._high - self._low) / 2)
            way = legs.holding(rest.clip(self._low + margin, self._high - margin), None, now)
        return replace(way, gives_way=True, then=leg)

    def _at_rest(self, flat: Array) -> Array:
        """Where the governor's braking would end."""
        position, velocity = flat[:3, :2].T
        return position + velocity * (np.abs(velocity) / (2 * self._braking) + 1 / BOX_GAIN)

    def _is_inside(self, position: Array) -> bool:
        return bool(((self._low <= position) & (position <= self._high)).all())
