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
_OVERDOING, _OUTSIDE = 300.0, 3000.0  # a second, for the square of a share or of a metre
_CHANGING, _CHANGING_LATER = 100.0, 0.4  # for a m² of the first aim, and the next one's share
_MOST_CHANGING = 10.0
_ROOM = 0.12  # m that a plan leaves around each zone
_INTRUDING, _DEEP, _FORESIGHT = 1000.0, 0.5, 1.5  # 1/(m² s), m where it turns linear, and s
_ENTERING, _ENTERED = 8.0, 0.15  # m and m: more for the zone's skin, so that no thin one is crossed
_SWELL, _SWELL_BY_SPEED, _SWELLING_SPEED, _SWELLING_TIME = 0.02, 0.12, 2.0, 1.2  # m/s, 1, m/s, s
_WRONG_SIDE, _MOVING = 4.0, 0.3  # a radian, and m/s
_HIDDEN, _IMPATIENCE, _WELL_HIDDEN = 8.0, 30.0, 0.3  # at first, more a second, and m
MOST_PATIENCE = 2.5  # s

TALLIES = INTRUDING, SIDE, STRAIGHT_HIDDEN, TURNS_HIDDEN = range(4)


def _symbols(kind: type[jit.Record]) -> dict[str, ca.SX]:
    return {name: ca.SX.sym(name, *field.shape) for name, field in kind.fields.items()}


def flown() -> ca.Function:
    """A candidate's position at each knot, and what it costs apart from the obstacles."""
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
        shares = ca.vertcat(
            ca.sumsqr(there["velocity"] + velocity) * there["per_speed"],
            ca.sumsqr(there["acceleration"] + higher[0]) * there["per_acceleration"],
        )
        outside = ca.fmax(ca.fmax(there["low"] - point, point - there["high"]), 0)
        excess = _OVERDOING * ca.sumsqr(ca.fmax(shares - 1, 0)) + _OUTSIDE * ca.sumsqr(outside)
        total += (span + SPACING) / 2 * (off + effort(*higher) + excess)
    changes = ca.sum1((aims - planned)[:, : KNOTS // 2] ** 2)
    change = changes @ (_CHANGING * _CHANGING_LATER ** np.arange(KNOTS // 2))
    cost = total / rate + _AT_THE_END * off + change / (1 + change / _MOST_CHANGING)
    given = [aims, planned, start, first, most, *agility.values(), *outlook.values()]
    return ca.Function("flown", given, [ca.horzcat(*points), cost], {"cse": True})


def _distance(start: ca.SX, end: ca.SX) -> ca.SX:
    """Of a segment from the origin."""
    along = end - start
    share = clip(-ca.dot(start, along) / (ca.sumsqr(along) + 1e-9), 0, 1)
    return ca.norm_2(start + share * along)


def met() -> ca.Function:
    """Adds one zone to a candidate's tallies.

    A zone swells with time, and the more the faster it moves, to the left as the vehicle sees it.
    One that is on a collision course is to be kept on the left. Two vehicles agree on both.
    """
    points, turns = ca.SX.sym("points", 3, KNOTS), ca.SX.sym("turns", 3, TURNS)
    row, goal, velocity = ca.SX.sym("row", ROW), ca.SX.sym("goal", 3), ca.SX.sym("velocity", 3)
    first, rate, tallies = ca.SX.sym("first"), ca.SX.sym("rate"), ca.SX.sym("tallies", len(TALLIES))
    zone, steps = Zone.of(row), [span * (1 / rate) for span in swerve.spans(first)]
    start, speed = zone.apart(points[:, 0], 0), ca.norm_2(zone.velocity)
    left = ca.vertcat(start[1], -start[0], 0) / (ca.norm_2(start[:2]) + 1e-3)
    swelling = _SWELL + _SWELL_BY_SPEED * ca.fmin(speed, _SWELLING_SPEED)
    before, intruding, swept = start, 0, 0
    for k, (time, step) in enumerate(zip(accumulate(steps), steps, strict=True), start=1):
        swell = swelling * ca.fmin(time, _SWELLING_TIME)
        apart = zone.apart(points[:, k] - swell * left, time)
        distance = _distance(before, apart)
        depth = ca.fmax(zone.radius + _ROOM + swell - distance, 0)
        entered = clip(depth - _ROOM - swell, 0, _ENTERED)
        weight = _INTRUDING * _FORESIGHT / (_FORESIGHT + (k - 1) * steps[-1]) * step
        intruding += weight * (depth * ca.fmin(depth, _DEEP) + _ENTERING * entered)
        clockwise = before[1] * apart[0] - before[0] * apart[1]
        swept += ca.fmax(clockwise, 0) / ca.fmax(distance, zone.radius) ** 2
        before = apart
    miss = _distance(start, zone.apart(points[:, 0] + time * velocity, time))
    collides = clip(2 - 2 * miss / (zone.radius + _ROOM), 0, 1) * ca.fmin(speed / _MOVING, 1)

    end, *corners, there = (
        zone.apart(p, time) for p in (points[:, -1], *ca.horzsplit(turns), goal)
    )
    nearest = ca.mmin(ca.vertcat(*(_distance(*leg) for leg in pairwise([end, *corners, there]))))
    hiding = ca.fmin(zone.radius, ca.norm_2(there))  # A goal within it is seen from its own side.
    hidden = ca.fmin((hiding - ca.vertcat(_distance(end, there), nearest)) / _WELL_HIDDEN, 1)
    more = ca.vertcat(
        tallies[INTRUDING] + intruding,
        tallies[SIDE] + _WRONG_SIDE * collides * swept,
        ca.fmax(tallies[STRAIGHT_HIDDEN:], hidden),
    )
    given = [tallies, points, turns, row, goal, velocity, first, rate]
    return ca.Function("met", given, [more], {"cse": True})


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
    total = cost + tallies[INTRUDING] + tallies[SIDE] + way_on
    return ca.Function("totalled", [cost, tallies, end, turns, goal, hidden_for], [total])
