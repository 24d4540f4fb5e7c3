"""Calls to CasADi functions, whose instruction tapes are lowered to the recorded form."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from typing import Any

import casadi as ca

from gustline.jit.arrays import View
from gustline.jit.flow import loop
from gustline.jit.form import recorded_module, target
from gustline.jit.operations import OPERATIONS, Result, number, operate, tested
from gustline.jit.ordering import ordered
from gustline.jit.rolling import Address, Loop, Step, Tape, rolled
from gustline.jit.sharing import shared
from gustline.jit.values import Value, constant


def call(function: ca.Function, *arguments: View) -> None:
    """Run an SX function on views of its inputs, then its outputs.

    Only the structural nonzeros of a sparse matrix are read or written. No output may share
    memory with an input.
    """
    _call(function, [argument.lane for argument in arguments])


def call_each(function: ca.Function, *arguments: View, count: Value | None = None) -> None:
    """Like `call`, for `count` or all indices of the last output's first axis, one to a lane.

    The last lanes run over into the spare rows that a `Program`'s arrays then end with.
    """
    lanes = target().lanes
    batches = -(-len(arguments[-1]) // lanes) if count is None else (count + (lanes - 1)) / lanes
    for batch in loop(batches):
        _call(function, [argument.window(batch * lanes, lanes) for argument in arguments])


def _call(function: ca.Function, arguments: list[View]) -> None:
    count = function.n_in()
    assert len(arguments) == count + function.n_out()
    assert all(a.writable for a in arguments[count:]), "only a record's own stage may write it"
    function = recorded_module().tapes.setdefault(function.serialize(), function)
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
    steps = _steps(function, inputs, outputs)
    tape: Tape = dict(enumerate(steps))
    loops: list[Loop] = []
    family = (families or {}).get
    bases = {step.leaf.base for step in steps if isinstance(step.leaf, View)}
    are_known = not in_place or len({family(base, base) for base in bases}) == 1
    written = [step.leaf.address for step in steps if step.opcode == ca.OP_OUTPUT]
    if target().lanes == 1 and are_known and len(set(written)) == len(written):
        tape, loops = rolled(steps)
        tape, loops = ordered(tape), [found._replace(body=ordered(found.body)) for found in loops]

    work: dict[Hashable, Result | View] = {}
    free_from = _free_from(tape, family) if in_place else {}
    free_from |= {address: len(tape) for found in loops for address in found.reads}
    last = _run(tape, work, free_from, lanes)
    for found in loops:
        for position in loop(found.passes):
            body, moved = dict(found.body), dict[tuple[str, int], View]()
            for key, stride in found.strides.items():
                first = body[key].leaf
                if (first.base, stride) not in moved:
                    moved[first.base, stride] = View((1,), (stride,), 0, first.base).at(position)
                place = replace(first, base=moved[first.base, stride].base)
                body[key] = body[key]._replace(leaf=place)
            at_the_end = {body[key].leaf.address: len(body) for key in found.strides}
            _store(_run(body, dict(work), at_the_end if in_place else {}, lanes))
    _store(last)


def _steps(
    function: ca.Function, inputs: list[list[View]], outputs: list[list[View]]
) -> list[Step]:
    steps, holders = [], dict[int, int]()
    for i in range(function.n_instructions()):
        opcode = function.instruction_id(i)
        sources, targets = function.instruction_input(i), function.instruction_output(i)
        if opcode == ca.OP_OUTPUT:
            steps.append(Step(opcode, (holders[sources[0]],), outputs[targets[0]][targets[1]]))
            continue
        if opcode == ca.OP_INPUT:
            steps.append(Step(opcode, (), inputs[sources[0]][sources[1]]))
        elif opcode == ca.OP_CONST:
            steps.append(Step(opcode, (), function.instruction_constant(i)))
        elif opcode in OPERATIONS:
            steps.append(Step(opcode, tuple(holders[slot] for slot in sources)))
        else:
            names = [n for n in dir(ca) if n.startswith("OP_") and getattr(ca, n) == opcode]
            raise ValueError(f"CasADi's {names[0]} cannot be compiled; write the model without it")
        holders[targets[0]] = i
    return steps


def _run(
    tape: Tape, work: dict[Hashable, Result | View], free_from: dict[Address, int], lanes: int
) -> list[tuple[View, Value]]:
    """Emit the steps. Return the stores that have to wait for longer than they last."""
    postponed: defaultdict[int, list[tuple[View, Value]]] = defaultdict(list)

    # An input is read again at each use: that is cheaper than spilling a register to hold it.
    def read(key: Hashable) -> Result:
        held = work[key]
        if not isinstance(held, View):
            return held
        value = held.load()
        if lanes > 1 and held.strides[0] > 1:
            work[key] = value
        return value

    for now, (key, (opcode, sources, leaf)) in enumerate(tape.items()):
        if opcode == ca.OP_INPUT:
            work[key] = leaf
        elif opcode == ca.OP_OUTPUT:
            due = max(now, free_from.get(leaf.address, 0))
            postponed[due].append((leaf, number(read(sources[0]))))
        elif opcode == ca.OP_CONST:
            work[key] = constant(leaf, lanes=lanes)
        else:
            if opcode in (ca.OP_NOT, ca.OP_IF_ELSE_ZERO):
                work[sources[0]] = tested(read(sources[0]))
            work[key] = operate(opcode, *map(read, sources))
        if now in postponed:
            _store(postponed.pop(now))
    return postponed[len(tape)]


def _store(results: list[tuple[View, Value]]) -> None:
    for place, value in results:
        place.store(value)


def _free_from(tape: Tape, family: Callable[[str, str], object]) -> dict[Address, int]:
    """For each output's address, the last step that may read it. Until then a register waits."""
    last: dict[Address, int] = {}
    last_of_family: dict[object, int] = {}
    for now, step in enumerate(tape.values()):
        for place in (tape[s].leaf for s in step.sources if tape[s].opcode == ca.OP_INPUT):
            last[place.address] = last_of_family[family(place.base, place.base)] = now
    written = [step.leaf for step in tape.values() if step.opcode == ca.OP_OUTPUT]
    if len({family(place.base, place.base) for place in written}) > 1:
        return {place.address: len(tape) for place in written}  # they keep their order

    def free(place: View) -> int:
        own = family(place.base, place.base)
        others = (now for other, now in last_of_family.items() if other != own)
        return max([last.get(place.address, 0), *others])

    return {place.address: free(place) for place in written}
