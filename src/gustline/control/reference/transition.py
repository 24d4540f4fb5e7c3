"""From any motion to a moving goal in nearly the least time: an offset that is brought to rest.

The offset changes its velocity to a cruising one, cruises, and brakes. In each change the
acceleration rises along a quintic, holds and falls, so it is smooth through snap. For a given
duration of the first change all else follows in closed form, and the quickest of a fixed set of
durations is taken. Position and yaw are planned apart, and from rest the position keeps to a line.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import casadi as ca
from numpy.polynomial import Polynomial

from gustline import jit
from gustline.control import timing
from gustline.vehicle import GRAVITY

ORDERS = 5  # position, and four derivatives
GROUPS = slice(0, 3), slice(3, 4)  # of the flat outputs: the position, and the yaw
GROUP_OF = [0, 0, 0, 1]

_RISE = Polynomial([0, 0, 0, 10, -15, 6])
_FADES = 1 - _RISE, Polynomial([0, 1, 0, -6, 8, -3]), Polynomial([0, 0, 1, -3, 3, -1]) / 2
"""How a starting acceleration, jerk and snap each die away."""
_PEAK_JERK, _PEAK_SNAP = 15 / 8, 10 / 3**0.5  # of `_RISE`
_SHORTEST_RAMP = 0.12  # s
_DURATIONS, _GROWTH = 110, 1.05  # so the longest change takes 50 s
_NEVER = 1e9  # s


class Departure(jit.Record):
    """What is to be planned. `Joining` writes it. Pairs are for the position and the yaw."""

    offset = jit.field("SI", 4, ORDERS)
    free = jit.field("1 or 0", 2)  # only the velocity is to be met, wherever that leads
    speed = jit.field("SI", 2)
    acceleration = jit.field("SI", 2)
    jerk = jit.field("SI", 2)
    snap = jit.field("SI", 2)
    thrust = jit.field("m/s²")
    tilt_tangent = jit.field("1")


class Blend(jit.Record):
    """The planned offset."""

    began = timing.instant()
    start = jit.field("SI", 4, ORDERS)
    accelerations = jit.field("SI", 4, 2)  # that are held in the two changes
    times = jit.field("s", 2, 5)  # each change's ramp and end, and when the second begins


@dataclass(frozen=True)
class _Limits:
    speed: ca.SX
    acceleration: ca.SX
    jerk: ca.SX
    snap: ca.SX

    def ramp_for(self, change: ca.SX) -> ca.SX:
        """The time in which the acceleration can change by this much."""
        by_snap = ca.sqrt(_PEAK_SNAP * change / self.snap)
        return ca.fmax(ca.fmax(by_snap, _PEAK_JERK * change / self.jerk), _SHORTEST_RAMP)

    def change_in(self, ramp: ca.SX) -> ca.SX:
        return ca.fmin(self.snap * ramp**2 / _PEAK_SNAP, self.jerk * ramp / _PEAK_JERK)

    def braking(self, speed: ca.SX) -> tuple[ca.SX, ca.SX]:
        """The ramp and the whole time in which it stops from this speed."""
        by_snap = (_PEAK_SNAP * speed / self.snap) ** (1 / 3)
        unheld = ca.fmax(by_snap, ca.sqrt(_PEAK_JERK * speed / self.jerk))
        ramp = ca.fmax(ca.fmin(unheld, self.ramp_for(self.acceleration)), _SHORTEST_RAMP)
        return ramp, ca.fmax(2 * ramp, speed / self.acceleration + ramp)


def axes_of(group: jit.Value) -> Iterator[jit.Value]:
    """A compiled loop over the rows of one of the `GROUPS`."""
    first = jit.lookup((rows.start for rows in GROUPS), group)
    for later in jit.loop(jit.lookup((rows.stop for rows in GROUPS), group) - first):
        yield first + later


def _norm(vector: ca.SX) -> ca.SX:
    return ca.sqrt(ca.sumsqr(vector) + 1e-24)


def _most_along(steepness: ca.SX, wish: Departure) -> ca.SX:
    """The acceleration that thrust and tilt allow both ways along a line of this sine."""
    level = ca.sqrt(ca.fmax(1 - steepness**2, 0))
    by_thrust = ca.sqrt(wish.thrust**2 - (GRAVITY * level) ** 2) - GRAVITY * steepness
    by_tilt = GRAVITY * wish.tilt_tangent / (level + steepness * wish.tilt_tangent)
    return ca.fmin(by_thrust, by_tilt)


def _candidate(wish: Departure, group: int, first: ca.SX) -> tuple[ca.SX, ca.SX, ca.SX]:
    """For a first change of this duration: the whole time, the accelerations and the times."""
    p, v, *higher = ca.horzsplit(wish.offset[GROUPS[group], :])
    bound, most = 1 - wish.free[group], wish.acceleration[group]
    if group == 0:
        rise = bound * ca.fabs(p[2]) + first * ca.fabs(v[2])
        most = ca.fmin(most, _most_along(rise / (bound * _norm(p) + first * _norm(v)), wish))
    limits = _Limits(wish.speed[group], most, wish.jerk[group], wish.snap[group])
    ramp = ca.fmin(first / 2, limits.ramp_for(most + _norm(higher[0])))
    reach = (first - ramp) * ca.fmin(most, limits.change_in(ramp) - _norm(higher[0]))
    for order, (start, fade) in enumerate(zip(higher, _FADES, strict=True)):
        v = v + start * ramp ** (order + 1) * fade.integ()(1)
        p = p - start * ramp ** (order + 2) * (fade * Polynomial([0, 1])).integ()(1)

    way = -bound * (p + v * first / 2)
    distance = _norm(way)
    ahead = ca.dot(v, way) / distance
    slack = reach**2 - ca.sumsqr(v) + ahead**2
    spread = ca.sqrt(ca.fmax(slack, 0))
    fitting = distance / first
    for _ in range(4):
        fitting = ca.sqrt(fitting * 2 * distance / (first + limits.braking(fitting)[1]))
    speed = ca.fmax(ca.fmin(ca.fmin(ahead + spread, limits.speed), fitting), 1e-15)
    last_ramp, last = limits.braking(speed)
    speed = ca.fmin(speed, 2 * distance / (first + last))
    cruise = bound * ca.fmax(distance / speed - (first + last) / 2, 0)

    velocity, end = way * speed / distance, first + cruise + bound * last
    possible = (reach > 0) * (slack >= 0) * (speed >= ahead - spread) * (end < _NEVER)
    return (
        ca.if_else(possible, end, 2 * _NEVER - first),
        ca.horzcat((velocity - v) / (first - ramp), -velocity / (last - last_ramp)),
        ca.horzcat(ramp, first, first + cruise, last_ramp, first + cruise + last),
    )


def plan(wish: Departure, blend: Blend, scratch: jit.View) -> None:
    """`scratch` holds two numbers."""
    first, best = scratch.at(0), scratch.at(1)
    blend.start = wish.offset
    for group, rows in enumerate(GROUPS):
        first[()], best[()] = 2 * _SHORTEST_RAMP, 3 * _NEVER
        for _ in jit.loop(_DURATIONS):
            jit.leave_if(first[()] >= best[()])
            found = _candidate(wish.symbols, group, jit.read(first))
            places = best, blend.accelerations[rows], blend.times[group : group + 1]
            better = found[0] < jit.read(best)
            pairs = zip(places, found, strict=True)
            jit.assign(*((view, ca.if_else(better, new, jit.read(view))) for view, new in pairs))
            first[()] *= _GROWTH


def _ramp(shape: Polynomial, time: ca.SX, length: ca.SX, over: bool) -> ca.SX:
    """(1, 5): the motion under an acceleration that takes this shape, and then keeps its value."""
    x = 1 if over else ca.fmin(ca.fmax(time, 0), length) / length
    after, values = ca.fmax(time - length, 0), []
    for order, curve in enumerate(
        (shape.integ(2), shape.integ(), shape, *map(shape.deriv, (1, 2)))
    ):
        value = ca.SX(0)
        for coefficient in reversed(curve.coef.tolist()):
            value = value * x + coefficient
        values.append(value * length ** (2 - order))
    p, v, a, j, s = values
    return ca.horzcat(p + after * (v + after * a / 2), v + after * a, a, j, s)


def shapes_at(elapsed: ca.SX, times: ca.SX, over: bool = False) -> ca.SX:
    """(7, 5): the motion that one unit of each entry of an axis' `start` and `accelerations` gives.

    `times` is its group's. `over` promises that it has ended, which spares most of the work.
    """
    ramp, first, braking, last_ramp, end = ca.vertsplit(ca.vec(times))
    t = end if over else ca.fmin(elapsed, end)
    rows = [ca.horzcat(1, ca.SX(1, 4)), ca.horzcat(t, 1, ca.SX(1, 3))]
    rows += [ramp**order * _ramp(fade, t, ramp, over) for order, fade in enumerate(_FADES)]
    for began, ends, length in ((0, first, ramp), (braking, end, last_ramp)):
        rise, fall = (_ramp(_RISE, t - at, length, over) for at in (began, ends - length))
        rows.append(rise - fall)
    shapes = ca.vertcat(*rows)
    return ca.horzcat(shapes[:, 0], (0 if over else elapsed < end) * shapes[:, 1:])


def offset_at(
    elapsed: ca.SX, start: ca.SX, accelerations: ca.SX, times: ca.SX, over: bool = False
) -> ca.SX:
    """(4, 5), from the fields of a `Blend`. What is left of a free offset stays."""
    amounts = ca.horzcat(start, accelerations)
    shapes = (shapes_at(elapsed, times[group, :], over) for group in range(len(GROUPS)))
    return ca.vertcat(*(amounts[rows, :] @ each for rows, each in zip(GROUPS, shapes, strict=True)))
