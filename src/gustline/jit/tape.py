"""Calls to CasADi functions, whose instruction tapes are lowered to the recorded form."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import casadi as ca

from gustline.jit.arrays import View
from gustline.jit.flow import loop
from gustline.jit.form import target
from gustline.jit.operations import OPERATIONS, Result, number, operate, tested
from gustline.jit.sharing import shared
from gustline.jit.values import Value, constant


def call(function: ca.Function, *arguments: View) -> None:
    """Run an SX function on views of its inputs, then its outputs.

    Only the structural nonzeros of a sparse matrix are read or written. No output may share
    memory with an input.
    """
    _call(function, [argument.lane for argument in arguments])


def call_each(function: ca.Function, *arguments: View) -> None:
    """Like `call`, for each index of the first axis of the last output, one index to a lane.

    The last lanes run over into the spare rows that a `Program`'s arrays then end with.
    """
    lanes = target().lanes
    for batch in loop(-(-len(arguments[-1]) // lanes)):
        _call(function, [argument.window(batch * lanes, lanes) for argument in arguments])


def _call(function: ca.Function, arguments: list[View]) -> None:
    count = function.n_in()
    assert len(arguments) == count + function.n_out()
    assert all(a.writable for a in arguments[count:]), "only a record's own stage may write it"
    shared(function.name(), _evaluate, arguments, function)


def _evaluate(*arguments: Any) -> None:
    *views, function = arguments
    count = function.n_in()
    inputs = [places(function.sparsity_in(i), view) for i, view in enumerate(views[:count])]
    outputs = [places(function.sparsity_out(i), view) for i, view in enumerate(views[count:])]
    lower(function, inputs, outputs, lanes=len(views[0]))


def places(sparsity: ca.Sparsity, view: View) -> list[View]:
    """The lanes of each nonzero."""
    rows, columns = sparsity.shape
    shape = view.shape[1:]
    fits = (*shape, 1, 1)[:2] == (rows, columns) or sparsity.nnz() == 0
    assert fits, f"a view of shape {shape} was given for a {rows}x{columns} matrix"
    down, across = (*view.strides[1:], 0, 0)[:2]
    return [
        View(
            view.shape[:1], view.strides[:1], view.offset + row * down + column * across, view.base
        )
        for row, column in zip(*sparsity.get_triplet(), strict=True)
    ]


def lower(
    function: ca.Function,
    inputs: list[list[View]],
    outputs: list[list[View]],
    *,
    lanes: int = 1,
    in_place: bool = False,
    families: Mapping[str, int] | None = None,
) -> None:
    """Emit the function's tape, on the places of its nonzeros.

    `in_place` lets them overlap. Places on different pointers may then be the same, unless
    `families` gives those pointers one number.
    """
    tape = [
        (function.instruction_id(i), function.instruction_input(i), function.instruction_output(i))
        for i in range(function.n_instructions())
    ]
    free_from = _free_from(tape, inputs, outputs, families or {}) if in_place else {}
    postponed: defaultdict[int, list[tuple[View, Value]]] = defaultdict(list)
    # An input is read again at each use: that is cheaper than spilling a register to hold it.
    work: dict[int, Result | View] = {}

    def read(slot: int) -> Result:
        held = work[slot]
        if not isinstance(held, View):
            return held
        value = held.load()
        if lanes > 1 and held.strides[0] > 1:
            work[slot] = value
        return value

    for step, (opcode, sources, targets) in enumerate(tape):
        if opcode == ca.OP_INPUT:
            work[targets[0]] = inputs[sources[0]][sources[1]]
        elif opcode == ca.OP_OUTPUT:
            place, value = outputs[targets[0]][targets[1]], number(read(sources[0]))
            postponed[max(step, free_from.get(place.address, 0))].append((place, value))
        elif opcode == ca.OP_CONST:
            work[targets[0]] = constant(function.instruction_constant(step), lanes=lanes)
        elif opcode in OPERATIONS:
            if opcode in (ca.OP_NOT, ca.OP_IF_ELSE_ZERO):
                work[sources[0]] = tested(read(sources[0]))
            work[targets[0]] = operate(opcode, *map(read, sources))
        else:
            names = [n for n in dir(ca) if n.startswith("OP_") and getattr(ca, n) == opcode]
            raise ValueError(f"CasADi's {names[0]} cannot be compiled; write the model without it")
        for place, value in postponed.pop(step, ()):
            place.store(value)


def _free_from(
    tape: list[tuple[int, list[int], list[int]]],
    inputs: list[list[View]],
    outputs: list[list[View]],
    families: Mapping[str, int],
) -> dict[tuple[str, int], int]:
    """For each output's address, the last step that may read it. Until then a register waits."""
    held: dict[int, View] = {}
    last: dict[tuple[str, int], int] = {}
    last_of_family: dict[object, int] = {}
    for step, (opcode, sources, targets) in enumerate(tape):
        if opcode == ca.OP_INPUT:
            held[targets[0]] = inputs[sources[0]][sources[1]]
            continue
        for place in (held[slot] for slot in sources if slot in held):
            last[place.address] = last_of_family[families.get(place.base, place.base)] = step
        if opcode != ca.OP_OUTPUT:
            held.pop(targets[0], None)
    written = [place for group in outputs for place in group]
    if len({families.get(place.base, place.base) for place in written}) > 1:
        return {place.address: len(tape) - 1 for place in written}  # they keep their order

    def free(place: View) -> int:
        own = families.get(place.base, place.base)
        others = (step for family, step in last_of_family.items() if family != own)
        return max([last.get(place.address, 0), *others])

    return {place.address: free(place) for place in written}
