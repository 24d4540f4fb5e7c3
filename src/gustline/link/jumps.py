"""Tells a jump of the state estimate that is too large to fly on with."""

import math

import numpy as np

from gustline.link.clock import SECOND
from gustline.vehicle import State

_FARTHEST = 2.0  # m
_WIDEST = math.radians(30)
_HARDEST = 30.0  # m/s², of what the vehicle itself may do between two states
_FASTEST_TURN = 10.0  # rad/s, likewise


class Jumps:
    """The controller follows smaller ones. After this one, a path may lead into the ground."""

    def __init__(self) -> None:
        self._last: tuple[int, State] | None = None
        self._suspected = False

    def judge(self, stamp: int, state: State, announced: bool) -> str | None:
        """The jump, in a sentence. Unless a reset is `announced`, the next state must agree."""
        jump = self._last and _jump(self._last[1], state, (stamp - self._last[0]) / SECOND)
        self._suspected = bool(jump) and not (announced or self._suspected)
        if self._suspected:
            return None
        self._last = stamp, state
        return jump


def _jump(before: State, after: State, elapsed: float) -> str | None:
    blind = before.velocity is None
    expected = np.add(before.position, 0 if blind else elapsed * np.asarray(before.velocity))
    distance = math.dist(expected, after.position)
    if distance > _FARTHEST + _HARDEST * (abs(elapsed) if blind else elapsed**2 / 2):
        return f"The position estimate jumped by {distance:.1f} m."
    a, b = before.quaternion_wxyz, after.quaternion_wxyz
    turn = 2 * math.acos(min(abs(np.dot(a, b)) / (math.hypot(*a) * math.hypot(*b)), 1))
    if turn > _WIDEST + _FASTEST_TURN * abs(elapsed):
        return f"The attitude estimate jumped by {math.degrees(turn):.0f}°."
    return None
