"""New limits that the present motion breaks: it gives way first, and only then do they bind.

Bound at once, they would be met with all the thrust that there is.
"""

import math
from collections.abc import Callable
from typing import Protocol

import casadi as ca

from gustline import jit
from gustline.control.given import Bounds, GivenLimits
from gustline.control.model.symbols import clip
from gustline.control.reference.envelope import Paces
from gustline.control.reference.governor import BOX_GAIN, BRAKING_SHARE
from gustline.control.reference.legs import Leg
from gustline.vehicle import GRAVITY

_SLOWED = 0.95  # of the limit
_RAMP = 0.25  # s, for which an acceleration goes on before it can be taken off
_OWN_LEAN = 4.0  # times its acceleration; a lean against drag alone would never give way
_INSIDE = 0.1  # m, by which it aims into the box


class Tuner(Protocol):
    """What derives the stages' numbers from the limits."""

    limits: GivenLimits
    bounds: Bounds
    paces: Paces
    take_limits: Callable[..., None]
    retune: Callable[..., None]


class TighteningMemory(jit.Record):
    under_way = jit.flag()  # the `Bounds` are still looser than the limits
    is_met = jit.flag()
    stays_inside = jit.flag()
    at_rest = jit.field("m", 3)  # where the governor's braking would end


class Tightening:
    """From the bounds, which hold meanwhile, to the limits. Only what is narrower is judged."""

    def __init__(self, program: jit.Program, tuner: Tuner, flat: jit.View) -> None:
        self._tuner, self._flat, self.memory = tuner, flat, program.record(TighteningMemory)
        self.bind = program.procedure(self.bind_limits)

    def bind_limits(self) -> None:
        """While `under_way`, the looser of each limit and its bound; else the limits."""
        tuner, loosely = self._tuner, self.memory.symbols.under_way
        new, old = vars(tuner.limits.symbols), vars(tuner.bounds.symbols)
        loosest = {n: (ca.fmin if n == "box_min" else ca.fmax)(new[n], old[n]) for n in old}
        tuner.bounds.update(**{n: ca.if_else(loosely, loosest[n], new[n]) for n in old})
        tuner.retune()

    def judge(self, disturbance: ca.SX) -> None:
        position, velocity, acceleration, jerk = ca.horzsplit(jit.read(self._flat[:3, :4]))
        braking = BRAKING_SHARE * self._tuner.paces.symbols.approach_acceleration
        at_rest = position + velocity * (ca.fabs(velocity) / (2 * braking) + 1 / BOX_GAIN)
        low, high = self._narrower("box_min"), self._narrower("box_max")
        inside = ca.logic_all(
            (low <= ca.fmin(position, at_rest)) * (ca.fmax(position, at_rest) <= high)
        )
        gentle = ca.SX(1)
        for ahead in (0, _RAMP):
            soon = acceleration + ahead / 2 * jerk
            lean = ca.fmin(ca.norm_2(soon[:2] - disturbance[:2]), _OWN_LEAN * ca.norm_2(soon[:2]))
            tilt = ca.atan2(lean, soon[2] + GRAVITY)
            speed = ca.norm_2(velocity + ahead * soon)
            gentle *= (speed <= self._narrower("speed")) * (tilt <= self._narrower("tilt"))
        self.memory.update(is_met=gentle * inside, stays_inside=inside, at_rest=at_rest)

    def needs_new_way(self, course: Leg, stops: jit.Value) -> jit.Value:
        """Whether the course does not lead to the limits, or not to the stop that is asked for."""
        moves = abs(course.line[0, 1]) + abs(course.line[1, 1]) + abs(course.line[2, 1]) > 0
        amiss = ~self.memory.stays_inside | (stops & moves)
        return ~course.gives_way | ((course.free[0] > 0) & amiss)

    def give_way(self, stop: Leg, stops: jit.Value) -> None:
        """Make a leg that stops into one that slows down enough, or leads into the box."""
        velocity, inside = jit.read(self._flat[:3, 1]), self.memory.stays_inside
        with jit.when(inside & ~stops):
            share = _SLOWED * self._narrower("speed") / (ca.norm_2(velocity) + 1e-9)
            jit.assign((stop.line[:3, 1], velocity * ca.fmin(share, 1)))
        with jit.when(~inside):
            low, high = self._narrower("box_min"), self._narrower("box_max")
            margin = ca.fmin(_INSIDE, (high - low) / 2)
            place = clip(self.memory.symbols.at_rest, low + margin, high - margin)
            jit.assign((stop.line[:3, 0], place), (stop.free.at(0), 0))
        stop.gives_way = True

    def _narrower(self, name: str) -> ca.SX:
        """The limit, or none where the bound is as narrow."""
        limit, bound = (getattr(r.symbols, name) for r in (self._tuner.limits, self._tuner.bounds))
        return ca.if_else(limit == bound, -math.inf if name == "box_min" else math.inf, limit)
