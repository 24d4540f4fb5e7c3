"""Each elementary operation of CasADi, on values of any number of lanes."""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeAlias

import casadi as ca

from gustline.jit.form import target
from gustline.jit.values import Value, compute, library, maximum, minimum, select

# Adding this rounds a real to a whole number, which then stands in the lowest bits.
_ROUNDER = 1.5 * 2.0**52
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_PI_PARTS = 3.1415926534682512, 1.2154201012607932e-10, 4.044532497591901e-21


def _exp(x: Value) -> Value:
    """eˣ = 2ⁿ eʳ with |r| ≤ ½ ln 2, inline, because the C library takes one lane at a time."""
    if target().single or target().lanes == 1:
        return library("exp", x)
    clamped = minimum(maximum(x, -709.0), 710.0)
    shifted = clamped * (1 / math.log(2)) + _ROUNDER
    n = shifted - _ROUNDER
    r = clamped - n * _LN2_HIGH - n * _LN2_LOW
    series = _polynomial([1 / math.factorial(order) for order in range(12)], r)
    return series * compute("two_to_the", "real", x.lanes, shifted)


def _wave(name: str, x: Value) -> Value:
    """sin x or cos x = ± sin r with |r| ≤ ½ π, inline where there are several lanes."""
    if target().single or x.lanes == 1:
        return library(name, x)
    lead = 0.5 if name == "cos" else 0.0
    n = library("floor", x * (1 / math.pi) + (lead + 0.5))
    r = x
    for part in _PI_PARTS:
        r -= (n - lead) * part
    r = select(abs(r) > 2, 0.0, r)  # from 1e15 on, x has no digit left for its phase
    series = r * _polynomial([(-1) ** k / math.factorial(2 * k + 1) for k in range(11)], r * r)
    return select(library("floor", n * 0.5).equals(n * 0.5), series, -series)


def _polynomial(coefficients: list[float], x: Value) -> Value:
    """Estrin's scheme sums it in pairs, so few steps wait for each other."""
    terms, power = [x.like(coefficient) for coefficient in coefficients], x
    while len(terms) > 1:
        pairs = [low + high * power for low, high in zip(terms[::2], terms[1::2], strict=False)]
        terms, power = pairs + terms[2 * len(pairs) :], power * power
    return terms[0]


def _power(x: Value, exponent: Value) -> Value:
    """Roots are several times as quick as `pow`, and smaller."""
    if not exponent.name and exponent.number == 1 / 3:
        return select(x < 0, math.nan, library("cbrt", x))
    if not exponent.name and exponent.number == 3 / 4:
        return library("sqrt", x * library("sqrt", x))
    return library("pow", x, exponent)


class _Half(NamedTuple):
    """`value` if a truth is as `side` says, and else 0. CasADi's `if_else` is the sum of two."""

    truth: Value
    side: bool
    value: Value


class _Negation(NamedTuple):
    truth: Value


class _Tested(NamedTuple):
    """A real that has served as a condition."""

    value: Value
    truth: Value


Result: TypeAlias = Value | _Half | _Negation | _Tested
"""CasADi has only reals. Truths and choices become reals only where they are used as such."""


def number(result: Result) -> Value:
    if isinstance(result, _Half):
        truth, side, value = result
        return select(truth, value, 0.0) if side else select(truth, 0.0, value)
    if isinstance(result, _Negation):
        return select(result.truth, 0.0, 1.0)
    return result.value if isinstance(result, _Tested) else result.as_real()


def tested(result: Result) -> Result:
    """The same result, which gives one and the same truth each time that it is a condition."""
    if isinstance(result, _Half) or (isinstance(result, Value) and result.kind == "real"):
        return _Tested(value := number(result), _truth(value))
    return result


def _truth(result: Result) -> Value:
    if isinstance(result, _Tested):
        return result.truth
    if isinstance(result, _Negation):
        return ~result.truth
    if isinstance(result, Value) and result.kind == "truth":
        return result
    return ~number(result).equals(0)


def _if_else_zero(condition: Result, value: Result) -> _Half:
    if isinstance(condition, _Negation):
        return _Half(condition.truth, False, number(value))
    return _Half(_truth(condition), True, number(value))


def operate(opcode: int, *operands: Result) -> Result:
    """The result of one of the `OPERATIONS`."""
    if opcode == ca.OP_ADD:
        a, b = operands
        if isinstance(a, _Half) and isinstance(b, _Half) and a.truth is b.truth:
            sides = {a.side: a.value, b.side: b.value}
            if len(sides) == 2:
                return select(a.truth, sides[True], sides[False])
    if opcode == ca.OP_MUL and all(isinstance(x, Value) and x.kind == "truth" for x in operands):
        opcode = ca.OP_AND
    return OPERATIONS[opcode](*(operands if opcode in _LOGIC else map(number, operands)))


_LOGIC: dict[int, Callable[..., Result]] = {
    ca.OP_NOT: lambda x: x.truth if isinstance(x, _Negation) else _Negation(_truth(x)),
    ca.OP_AND: lambda x, y: _truth(x) & _truth(y),
    ca.OP_OR: lambda x, y: _truth(x) | _truth(y),
    ca.OP_IF_ELSE_ZERO: _if_else_zero,
}

_C_NAMES = (
    "log log1p expm1 tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh erf pow "
    "fmod remainder hypot sqrt floor ceil copysign"
)

OPERATIONS: dict[int, Callable[..., Result]] = {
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
    ca.OP_SIN: partial(_wave, "sin"),
    ca.OP_COS: partial(_wave, "cos"),
    ca.OP_CONSTPOW: _power,
    ca.OP_FMIN: minimum,
    ca.OP_FMAX: maximum,
    ca.OP_LT: lambda x, y: x < y,
    ca.OP_LE: lambda x, y: x <= y,
    ca.OP_EQ: lambda x, y: x.equals(y),
    ca.OP_NE: lambda x, y: ~x.equals(y),
    **_LOGIC,
    ca.OP_SIGN: lambda x: select(x > 0, 1.0, select(x < 0, -1.0, x)),
    **{getattr(ca, f"OP_{name.upper()}"): partial(library, name) for name in _C_NAMES.split()},
}
