"""A detour's shape: an offset from the reference that trails an aim through four equal lags.

The aim runs straight from knot to knot. Whatever is done to it, the offset is smooth through jerk.
"""

import math
from itertools import pairwise

import casadi as ca

from gustline import jit

LAGS = 4
KNOTS = 15
TURNS, DICE = 2, 8
SPACING = 1.2
"""Between knots, in time constants. The first interval shrinks as time passes."""


class Agility(jit.Record):
    """What a detour may ask of the vehicle. `SetUp` writes it."""

    rate = jit.field("1/s")  # of each lag
    jerk = jit.field("m/s³")
    snap = jit.field("m/s⁴")


class Outlook(jit.Record):
    """The governed reference at each knot, and the limits on it with its detour."""

    position = jit.field("m", KNOTS, 3)
    velocity = jit.field("m/s", KNOTS, 3)
    acceleration = jit.field("m/s²", KNOTS, 3)
    low = jit.field("m", KNOTS, 3)
    high = jit.field("m", KNOTS, 3)
    per_speed = jit.field("s²/m²", KNOTS)  # 1 over the square of the limit
    per_acceleration = jit.field("s⁴/m²", KNOTS)


class DetourMemory(jit.Record):
    lags = jit.field("m", 3, LAGS)
    aims = jit.field("m", 3, KNOTS)
    first = jit.field("time constants")  # until the second knot
    turns = jit.field(
        "m", 3, TURNS
    )  # the corners of a way on, from the plan's end to the reference
    hidden_for = jit.field("s")  # for which there has been no straight way
    velocity = jit.field("m/s", 3)  # now, of the reference with its detour
    floor = jit.field("m")  # the reference's least height since the detour began
    dice = jit.field("1", DICE)


def evolved(lags: ca.SX, aim: ca.SX, slope: ca.SX, span: ca.SX | float) -> ca.SX:
    """The (3, 4) lags after `span` time constants, in each of which the aim moves by `slope`."""
    errors = [lags[:, i] - aim + (i + 1) * slope for i in range(LAGS)]
    shares = [ca.exp(-span) * span**n / math.factorial(n) for n in range(LAGS)]
    end = aim + span * slope
    return ca.horzcat(
        *(
            end - (i + 1) * slope + sum(shares[n] * errors[i - n] for n in range(i + 1))
            for i in range(LAGS)
        )
    )


def offset(lags: ca.SX, aim: ca.SX, rate: ca.SX) -> list[ca.SX]:
    """The offset and its first four derivatives: each is a difference of the one before."""
    chain, flat = [aim, *ca.horzsplit(lags)], []
    for order in range(LAGS + 1):
        flat.append(rate**order * chain[-1])
        chain = [ahead - behind for ahead, behind in pairwise(chain)]
    return flat


def spans(first: ca.SX) -> list[ca.SX | float]:
    """Of each interval, in time constants."""
    return [first, *[SPACING] * (KNOTS - 2)]
