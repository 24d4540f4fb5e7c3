"""A leg is what the reference follows for a while: one polynomial, or a trajectory."""

import math

from gustline import jit
from gustline.control import timing
from gustline.control.reference.shelf import NO_SLOT
from gustline.trajectory.piecewise import TERMS


class Leg(jit.Record):
    line = jit.field("SI", 4, TERMS)  # the polynomial, to which a followed trajectory is added
    slot = jit.field("slot")  # of a trajectory that is followed, or is to be after this leg
    duration = jit.field("s")  # of the trajectory; infinite unless it is followed
    began = timing.instant()
    ends = timing.instant()  # when the reference turns to what comes after
    free = jit.field("1 or 0", 2)  # the position, and the yaw, may be anywhere: only rates count
    speed = jit.field("m/s")  # the most at which it is approached
    takes_off = jit.flag()
    lands = jit.flag()
    has_landed = jit.flag()  # so no transition leads to it
    gives_way = jit.flag()  # to new limits

    @property
    def follows_trajectory(self) -> jit.Value:
        return self.duration < math.inf

    @property
    def followed_slot(self) -> jit.Value:
        return jit.select(self.follows_trajectory, self.slot, NO_SLOT)

    def become(self, other: "Leg") -> None:
        for name in Leg.fields:
            setattr(self, name, getattr(other, name))

    def become_stop(self, now: jit.Value) -> None:
        """Rest anywhere. Every other leg is made from this one."""
        for axis in jit.loop(4):
            jit.assign((self.line[axis], 0))
        self.update(slot=NO_SLOT, duration=math.inf, ends=math.inf, free=1, speed=math.inf)
        self.update(takes_off=0, lands=0, has_landed=0, gives_way=0)
        self.began = now


class Course(Leg):
    """The leg that is flown. `Navigator` writes it."""

    handed = jit.field("SI", 4, 3)  # the offset that a departure leaves to the governor
    departed = jit.flag()  # in this step, so the feasible offset is now part of the blend
    rejoined = jit.flag()  # from the vehicle, and not from the last reference


class NextLeg(Leg):
    """The one that is being chosen."""


class InterruptedLeg(Leg):
    """The one to go back to, while the course gives way to new limits."""
