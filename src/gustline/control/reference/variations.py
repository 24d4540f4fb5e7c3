"""The candidates of one round of the search: the plan, no detour at all, and variations."""

import math
from itertools import accumulate

import casadi as ca
import numpy as np

from gustline.control.reference.swerve import DICE, KNOTS, TURNS

KEPT, STRAIGHT = 0, 1
_STRIDES = np.sqrt([2, 3, 5, 7, 11, 13, 17, 19]) % 1  # of a sequence that fills a cube evenly
_SHARES = {
    "bump": 0.39,
    "shrink": 0.11,
    "smooth": 0.1,
    "replace": 0.08,
    "brake": 0.04,
    "veer": 0.1,
    "mirror": 0.06,
    "nudge turns": 0.06,
    "new turns": 0.06,
}
_NARROWEST, _WIDEST = 1.5, 1.2 * KNOTS  # knots, of half a window
_LASTING, _CLIMBING = 0.3, 0.25  # shares of the windows that stay open, and of the bumps
_BUMP, _LARGEST_BUMP = 0.17, 10.0  # m for the square of half the window, and m
_VEERING = 0.9  # m a knot, of a straight flight in any direction that ignores the reference
_SMALLEST = 0.01  # of the largest change
_NUDGE, _SHORTEST_WAY, _LONGEST_WAY = 2.0, 2.0, 20.0  # m


def _fraction(value: ca.SX) -> ca.SX:
    return value - ca.floor(value)


def _between(low: float, high: float, share: ca.SX) -> ca.SX:
    return low * ca.exp(share * math.log(high / low))


def thrown(dice: ca.SX, count: int) -> ca.SX:
    """The dice for the next round, after one of `count` candidates."""
    return _fraction(dice + count * _STRIDES % 1)


def varied() -> ca.Function:
    """One candidate's aims and turns. The aims change within a window of knots."""
    number, dice = ca.SX.sym("number"), ca.SX.sym("dice", DICE)
    aims, turns = ca.SX.sym("aims", 3, KNOTS), ca.SX.sym("turns", 3, TURNS)
    path, low, high = (ca.SX.sym(name, KNOTS, 3) for name in ("path", "low", "high"))
    kind, place, width, size, x, y, z, style = ca.vertsplit(_fraction(dice + number * _STRIDES))
    does = {
        name: (number > STRAIGHT) * (end - share <= kind) * (kind < end)
        for (name, share), end in zip(_SHARES.items(), accumulate(_SHARES.values()), strict=True)
    }
    half, small = _between(_NARROWEST, _WIDEST, width), _between(_SMALLEST, 1, size)
    middle, lasts, climbs = place * (KNOTS + 1), style < _LASTING, _fraction(10 * style) < _CLIMBING
    reach = ca.fmin(_BUMP * half**2, _LARGEST_BUMP) * (
        does["bump"] * small + does["replace"] * size
    )
    bump = reach * ca.vertcat(2 * x - 1, 2 * y - 1, climbs * (2 * z - 1))
    way = path[-1, :2] - path[0, :2]
    across = ca.vertcat(-way[1], way[0], 0) / (ca.norm_2(way) + 1e-3)
    veering, here = _VEERING * width * ca.vertcat(2 * x - 1, 2 * y - 1, 0), ca.SX.sym("here", 3)
    drawn_in = z * (here - aims[:, 0])
    new_aims = []
    for k in range(KNOTS):
        along, aim = (k - middle) * (1 / half), aims[:, k]
        window = ca.fmax(1 - ca.fmin(along, 1 - lasts) ** 2, 0) ** 2
        plateau = ca.fmin(2 * window, 1)
        between = (aims[:, max(k - 1, 0)] + aims[:, min(k + 1, KNOTS - 1)]) / 2
        stopped = aims[:, 0] + (path[0, :] - path[k, :]).T
        change = window * (bump + does["smooth"] * size * (between - aim))
        change -= (does["shrink"] * small * window + does["replace"] * plateau) * aim
        change -= 2 * does["mirror"] * plateau * ca.dot(across, aim) * across
        change += does["brake"] * size * (stopped - aim)
        change += does["veer"] * (stopped + min(k / 2, 1) * drawn_in + k * veering - aim)
        new_aims.append((number != STRAIGHT) * (aim + change))

    steps = ca.vertcat(2 * ca.blockcat([[x, z], [y, place]]) - 1, ca.SX(1, TURNS))
    nudged = turns + does["nudge turns"] * _NUDGE * small * steps
    length = _between(_SHORTEST_WAY, _LONGEST_WAY, size)
    new = ca.repmat(path[-1, :].T + aims[:, -1], 1, TURNS) + length * ca.cumsum(steps, 1)
    box = (ca.repmat(corner[-1, :].T, 1, TURNS) for corner in (low, high))
    new_turns = ca.fmin(ca.fmax(ca.if_else(does["new turns"], new, nudged), next(box)), next(box))
    given = [number, dice, here, aims, turns, path, low, high]
    return ca.Function("varied", given, [ca.horzcat(*new_aims), new_turns], {"cse": True})
