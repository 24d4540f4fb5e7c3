"""What a candidate for a detour costs. A cost of 1 is that of a metre's offset for a second."""

from itertools import accumulate, pairwise

import casadi as ca
import numpy as np

from gustline import jit
from gustline.control.model.symbols import clip
from gustline.control.reference import swerve
from gustline.control.reference.obstacles import ROW, Zone
from gustline.control.reference.swerve import KNOTS, LAGS, SPACING, TURNS, Agility, Outlook

_NEAR, _VERTICAL = 0.3, 2.0  # m, within which an offset's cost is quadratic; and times as dear
_AT_THE_END = 3.0  # s. With less, a way that first leads away would be put off for ever.
_ACCELERATING, _JERKING, _SNAPPING = 1.5, 6.0, 6.0  # a second, at the limit
_HASTENING = 0.7  # s/m². Two that both give way are safe, and two that both race are not.
_OVERDOING, _OUTSIDE = 300.0, 3000.0  # a second, for the square of a share or of a metre
_CHANGING, _CHANGING_LATER = 100.0, 0.4  # for a m² of the first aim, and the next one's share
_MOST_CHANGING = 10.0
_ROOM = 0.12  # m that a plan leaves around each zone
_INTRUDING, _DEEP, _FORESIGHT = 1000.0, 0.5, 7.5  # 1/(m² s), m where it turns linear, and knots
_FORESEEABLE = 3.5  # knots, for which a quick zone is expected to keep its course
_ENTERING, _ENTERED = 8.0, 0.15  # m and m: more for the zone's skin, so that no thin one is crossed
_SWELLING, _SWELLING_TIME, _QUICK = 0.26, 1.2, 2.0  # m/s, s, and the zone's m/s for all of it
_RUSHING, _RUSHING_KNOTS, _BRAKING = 10.0, 7, 0.5  # s/m², count, and a share of the acceleration
# Before a zone that steers, closing must cost more than intruding, or two race to pass first.
_WARY, _WARY_KNOTS, _REACTION = 600.0, 4, 0.4  # s/m² more, count, and s
_WRONG_SIDE, _MOVING = 6.0, 0.3  # a radian, and m/s
_HIDDEN, _IMPATIENCE, _WELL_HIDDEN = 8.0, 30.0, 0.3  # at first, more a second, and m
MOST_PATIENCE = 2.5  # s
MIDDLE = KNOTS // 2

TALLIES = INTRUDING, MANNERS, STRAIGHT_HIDDEN, TURNS_HIDDEN = range(4)


def _symbols(kind: type[jit.Record]) -> dict[str, ca.SX]:
    return {name: ca.SX.sym(name, *field.shape) for name, field in kind.fields.items()}


def flown() -> ca.Function:
    """A candidate's position at each knot, and what it costs apart from the obstacles.

    And its reach: no still zone counts that lies farther than that from the path's `MIDDLE`.
    """
    aims, planned = ca.SX.sym("aims", 3, KNOTS), ca.SX.sym("planned", 3, KNOTS)
    start, first, most = ca.SX.sym("lags", 3, LAGS), ca.SX.sym("first"), ca.SX.sym("most")
    agility, outlook = _symbols(Agility), _symbols(Outlook)
    rate, lags = agility["rate"], start

    def effort(acceleration: ca.SX, jerk: ca.SX, snap: ca.SX) -> ca.SX:
        return (
            _ACCELERATING / most**2 * ca.sumsqr(acceleration)
            + _JERKING / agility["jerk"] ** 2 * ca.sumsqr(jerk)
            + _SNAPPING / agility["snap"] ** 2 * ca.sumsqr(snap)
        )

    now = swerve.offset(lags, aims[:, 0], rate)
    points, total = [outlook["position"][0, :].T + now[0]], first / 2 * effort(*now[2:])
    spans = swerve.spans(first)
    for k, span in enumerate(spans, start=1):
        lags = swerve.evolved(
            lags, aims[:, k - 1], (aims[:, k] - aims[:, k - 1]) * (1 / span), span
        )
        offset, velocity, *higher = swerve.offset(lags, aims[:, k], rate)
        there = {name: values[k, :].T for name, values in outlook.items()}
        points.append(point := there["position"] + offset)
        off = ca.sqrt(ca.sumsqr(offset * ca.DM([1, 1, _VERTICAL])) + _NEAR**2) - _NEAR
        speed = ca.norm_2(there["velocity"] + velocity)
        haste = _HASTENING * ca.fmax(speed - ca.norm_2(there["velocity"]), 0) ** 2
        shares = ca.vertcat(
            speed**2 * there["per_speed"],
            ca.sumsqr(there["acceleration"] + higher[0]) * there["per_acceleration"],
        )
        outside = ca.fmax(ca.fmax(there["low"] - point, point - there["high"]), 0)
        excess = _OVERDOING * ca.sumsqr(ca.fmax(shares - 1, 0)) + _OUTSIDE * ca.sumsqr(outside)
        total += (span + SPACING) / 2 * (off + haste + effort(*higher) + excess)
    changes = ca.sum1((aims - planned)[:, : KNOTS // 2] ** 2)
    change = changes @ (_CHANGING * _CHANGING_LATER ** np.arange(KNOTS // 2))
    cost = total / rate + _AT_THE_END * off + change / (1 + change / _MOST_CHANGING)
    given = [aims, planned, start, first, most, *agility.values(), *outlook.values()]
    path = outlook["position"]
    ends = ca.horzcat(*points, path[-1, :].T)[:2, :] - path[MIDDLE, :2].T
    reach = ca.sqrt(ca.mmax(ca.sum1(ends**2))) + _ROOM
    return ca.Function("flown", given, [ca.horzcat(*points), cost, reach], {"cse": True})


def _distance(start: ca.SX, end: ca.SX) -> ca.SX:
    """Of a segment from the origin."""
    along = end - start
    share = clip(-ca.dot(start, along) / (ca.sumsqr(along) + 1e-9), 0, 1)
    return ca.norm_2(start + share * along)


def _rushing(zone: Zone, apart: ca.SX, velocity: ca.SX, most: ca.SX, reaction: ca.SX) -> ca.SX:
    """The square of the closing speed, beyond that from which braking after `reaction` would do.

    Whatever the other does next, to close more slowly helps. The vehicle answers for its own
    approach, and for as much again of the other's.
    """
    distance = ca.sqrt(ca.sumsqr(apart) + 1e-9)
    own, other = -ca.dot(apart, velocity) / distance, ca.dot(apart, zone.velocity) / distance
    closing = ca.fmax(own + ca.fmin(other, own), 0)
    room = ca.fmax(distance - zone.radius - _ROOM - reaction * closing, 0)
    return ca.fmax(closing**2 - 2 * _BRAKING * most * room, 0)


def met(moving: bool) -> ca.Function:
    """Adds one zone to a candidate's tallies. For a still one, much of that is not needed.

    A zone swells with time, and the more the faster it moves, to the left as the vehicle sees it.
    One that is on a collision course is to be kept on the left. Two vehicles agree on both.
    They cannot agree on who climbs, so no climb counts against a zone that moves.
    """
    points, turns = ca.SX.sym("points", 3, KNOTS), ca.SX.sym("turns", 3, TURNS)
    path, velocity = ca.SX.sym("path", KNOTS, 3), ca.SX.sym("velocity", 3)
    first, rate, most = ca.SX.sym("first"), ca.SX.sym("rate"), ca.SX.sym("most")
    row, tallies = ca.SX.sym("row", ROW), ca.SX.sym("tallies", len(TALLIES))
    steers = ca.SX.sym("steers")
    zone, steps = Zone.of(row), [span * (1 / rate) for span in swerve.spans(first)]
    zone = zone if moving else zone._replace(velocity=ca.SX.zeros(3))
    start, speed = zone.apart(points[:, 0], 0), ca.norm_2(zone.velocity)
    moves, quick = ca.fmin(speed / _MOVING, 1), ca.fmin(speed / _QUICK, 1)
    left = moves * ca.vertcat(start[1], -start[0], 0) / (ca.norm_2(start[:2]) + 1e-3)
    lifts = points[2, :].T - path[:, 2]
    before, intruding, swept, rushing = start, 0, 0, 0
    for k, (time, step) in enumerate(zip(accumulate(steps), steps, strict=True), start=1):
        swell = _SWELLING * quick * ca.fmin(time, _SWELLING_TIME)
        apart = zone.apart(points[:, k] - swell * left, time)
        apart[2] -= moves * ca.fmax(ca.fmin(lifts[k] - lifts[0], apart[2]), 0)
        distance = _distance(before, apart)
        depth = ca.fmax(zone.radius + _ROOM + swell - distance, 0)
        entered = clip(depth - _ROOM - swell, 0, _ENTERED)
        foreseen = 1 - quick * (1 - 1 / (1 + ((k - 1) / _FORESEEABLE) ** 2))
        weight = _INTRUDING / (1 + (k - 1) / _FORESIGHT) * step * foreseen
        intruding += weight * (depth * ca.fmin(depth, _DEEP) + _ENTERING * entered)
        clockwise = before[1] * apart[0] - before[0] * apart[1]
        swept += ca.fmax(clockwise, 0) / ca.fmax(distance, zone.radius) ** 2
        if k <= _RUSHING_KNOTS:
            own = (points[:, k] - points[:, k - 1]) * (1 / step)
            wary = steers * (k <= _WARY_KNOTS)
            excess = _rushing(zone, (before + apart) / 2, own, most, wary * _REACTION)
            rushing += step * (_RUSHING + wary * _WARY) * excess
        before = apart
    miss = _distance(start, zone.apart(points[:, 0] + time * velocity, time))
    collides = clip(2 - miss / (zone.radius + _ROOM), 0, 1)
    manners = moves * (_WRONG_SIDE * collides * swept + rushing)
    way_on = [zone.apart(p, time) for p in (points[:, -1], *ca.horzsplit(turns), path[-1, :].T)]
    more = ca.vertcat(
        tallies[INTRUDING] + intruding,
        tallies[MANNERS] + manners,
        ca.fmax(tallies[STRAIGHT_HIDDEN:], _hidden(way_on, zone.radius)),
    )
    given = [tallies, points, turns, row, steers, path, velocity, first, rate, most]
    return ca.Function("met", given, [more], {"cse": True})


def _hidden(way_on: list[ca.SX], radius: ca.SX) -> ca.SX:
    """How far a zone bars the straight way from the first to the last, and that by the turns."""
    end, goal = way_on[0], way_on[-1]
    by_turns = ca.mmin(ca.vertcat(*(_distance(*leg) for leg in pairwise(way_on))))
    hiding = ca.fmin(radius, ca.norm_2(goal))  # A goal within it is seen from its own side.
    return ca.fmin((hiding - ca.vertcat(_distance(end, goal), by_turns)) * (1 / _WELL_HIDDEN), 1)


def totalled() -> ca.Function:
    """The whole cost, with that of the way on from the end: straight, or by the turns."""
    cost, tallies = ca.SX.sym("cost"), ca.SX.sym("tallies", len(TALLIES))
    end, turns, goal = ca.SX.sym("end", 3), ca.SX.sym("turns", 3, TURNS), ca.SX.sym("goal", 3)
    hidden_for = ca.SX.sym("hidden_for")
    legs = pairwise([end, *ca.horzsplit(turns), goal])
    longer = sum(ca.norm_2(b - a) for a, b in legs) - ca.norm_2(goal - end)
    hiding = _HIDDEN + _IMPATIENCE * hidden_for
    way_on = ca.fmin(
        hiding * tallies[STRAIGHT_HIDDEN], hiding * tallies[TURNS_HIDDEN] + _AT_THE_END * longer
    )
    total = cost + tallies[INTRUDING] + tallies[MANNERS] + way_on
    return ca.Function("totalled", [cost, tallies, end, turns, goal, hidden_for], [total])
