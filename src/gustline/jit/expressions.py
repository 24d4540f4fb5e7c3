"""CasADi expressions of the compiled code's memory, evaluated in place."""

from typing import Any

import casadi as ca

from gustline.jit import packed
from gustline.jit.arrays import View
from gustline.jit.form import REACH, recorded_module, target
from gustline.jit.sharing import shared
from gustline.jit.tape import lower, places

_LONGEST_INLINE = 24  # instructions, on a target of one lane


def read(view: View) -> ca.SX:
    """Symbols that stand for whatever the view holds when `assign` evaluates them."""
    known, symbols = recorded_module().symbols, ca.SX(*(*view.shape, 1, 1)[:2])
    entries = places(ca.Sparsity.dense(symbols.shape), view.lane)
    for place in entries:
        known.setdefault((place.base, place.offset), ca.SX.sym("entry"))
    stacked = ca.vertcat(ca.SX(0, 1), *(known[place.base, place.offset] for place in entries))
    return ca.reshape(stacked, symbols.shape)


def assign(*pairs: tuple[View, Any]) -> None:
    """Set each view to its expression of `read` symbols. All are read before any is written.

    A scalar fills its view.
    """
    values, computed, filled = [], [], []
    for view, expression in pairs:
        assert view.writable, "only a record's own stage may write it"
        value, shape = ca.densify(ca.SX(expression)), (*view.shape, 1, 1)[:2]
        if target().lanes == 1 and view.shape and value.is_scalar() and value.is_constant():
            filled.append((view, float(value)))
            continue
        computed.append(view)
        values.append(ca.repmat(value, *shape) if value.is_scalar() else value)
    homes = {hash(symbol): home for home, symbol in recorded_module().symbols.items()}
    free = ca.symvar(ca.veccat(ca.SX(0, 1), *values))
    inputs = [View((1,), (1,), homes[hash(s)][1], homes[hash(s)][0]) for s in free]
    function = ca.Function("assign", [ca.vertcat(ca.SX(0, 1), *free)], values, {"cse": True})
    outputs = [places(v.sparsity(), view.lane) for view, v in zip(computed, values, strict=True)]
    if target().lanes == 1 and function.n_instructions() > _LONGEST_INLINE:
        _call_apart(function, inputs, outputs)
    else:
        lower(function, [inputs], outputs, in_place=True)
    for view, number in filled:
        packed.fill(view, number)


def _call_apart(function: ca.Function, inputs: list[View], outputs: list[list[View]]) -> None:
    """As a function of a few pointers, from each of which its entries are within reach."""
    reach = REACH // target().real.itemsize
    addresses = sorted({place.address for group in (inputs, *outputs) for place in group})
    pointers: list[View] = []
    relative = {}
    for base, offset in addresses:
        if not pointers or pointers[-1].base != base or offset > pointers[-1].offset + reach:
            pointers.append(View((), (), offset, base))
        relative[base, offset] = len(pointers) - 1, offset - pointers[-1].offset
    groups = tuple(tuple(relative[place.address] for place in g) for g in (inputs, *outputs))
    bases = [pointer.base for pointer in pointers]
    origins = tuple(bases.index(base) for base in bases)
    shared("assign", _assign_apart, pointers, (function.serialize(), groups, origins))


def _assign_apart(*arguments: Any) -> None:
    *pointers, (serialised, groups, origins) = arguments
    inputs, *outputs = (
        [View((1,), (1,), offset, pointers[number].base) for number, offset in group]
        for group in groups
    )
    families = {pointer.base: origin for pointer, origin in zip(pointers, origins, strict=True)}
    lower(ca.Function.deserialize(serialised), [inputs], outputs, in_place=True, families=families)


def at(expression: Any, *bindings: tuple[ca.SX, Any]) -> ca.SX:
    """The expression with each of its own symbols replaced by a view's, or by an expression."""
    old = ca.veccat(*(symbols for symbols, _ in bindings))
    new = ca.veccat(*(read(v) if isinstance(v, View) else ca.SX(v) for _, v in bindings))
    return ca.substitute(ca.SX(expression), old, new)
