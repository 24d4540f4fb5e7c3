"""Each elementary operation of CasADi, on values of any number of lanes."""

import math
import operator
from collections.abc import Callable
from functools import partial

import casadi as ca

from gustline.jit.form import HOST, target
from gustline.jit.values import Value, compute, library, maximum, minimum, select

# Adding this rounds a real to a whole number, which then stands in the lowest bits.
_ROUNDER = 1.5 * 2.0**52
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10


def _exp(x: Value) -> Value:
    """eˣ = 2ⁿ eʳ with |r| ≤ ½ ln 2, inline, because the C library takes one lane at a time."""
    if target() != HOST:
        return library("exp", x)
    clamped = minimum(maximum(x, -709.0), 710.0)
    shifted = clamped * (1 / math.log(2)) + _ROUNDER
    n = shifted - _ROUNDER
    r = clamped - n * _LN2_HIGH - n * _LN2_LOW
    # Estrin's scheme sums the series in pairs, so few steps wait for each other.
    terms, power = [x.like(1 / math.factorial(order)) for order in range(12)], r
    while len(terms) > 1:
        pairs = [low + high * power for low, high in zip(terms[::2], terms[1::2], strict=False)]
        terms, power = pairs + terms[2 * len(pairs) :], power * power
    series = terms[0]
    return series * compute("two_to_the", "real", x.lanes, shifted)


def _number(truth: Value) -> Value:
    return select(truth, 1.0, 0.0)


_C_NAMES = (
    "log log1p expm1 sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh erf pow "
    "fmod remainder hypot sqrt floor ceil copysign"
)

OPERATIONS: dict[int, Callable[..., Value]] = {
    ca.OP_ASSIGN: lambda x: x,
    ca.OP_ADD: operator.add,
    ca.OP_SUB: operator.sub,
    ca.OP_MUL: operator.mul,
    ca.OP_DIV: operator.truediv,
    ca.OP_NEG: operator.neg,
    ca.OP_FABS: abs,
    ca.OP_SQ: lambda x: x * x,
    ca.OP_TWICE: lambda x: x + x,
    ca.OP_INV: lambda x: 1.0 / x,
    ca.OP_EXP: _exp,
    ca.OP_CONSTPOW: partial(library, "pow"),
    ca.OP_FMIN: minimum,
    ca.OP_FMAX: maximum,
    ca.OP_LT: lambda x, y: _number(x < y),
    ca.OP_LE: lambda x, y: _number(x <= y),
    ca.OP_EQ: lambda x, y: _number(x.equals(y)),
    ca.OP_NE: lambda x, y: _number(~x.equals(y)),
    ca.OP_NOT: lambda x: _number(x.equals(0)),
    ca.OP_AND: lambda x, y: _number(~(x.equals(0) | y.equals(0))),
    ca.OP_OR: lambda x, y: _number(~(x.equals(0) & y.equals(0))),
    ca.OP_IF_ELSE_ZERO: lambda x, y: select(x.equals(0), 0.0, y),
    ca.OP_SIGN: lambda x: select(x > 0, 1.0, select(x < 0, -1.0, x)),
    **{getattr(ca, f"OP_{name.upper()}"): partial(library, name) for name in _C_NAMES.split()},
}
