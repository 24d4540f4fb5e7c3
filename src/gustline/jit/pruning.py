"""The part of a recording that has an effect. C compilers warn of the rest."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from gustline.jit.form import Function, Instruction, Module, Term

_EFFECTS = frozenset({"store", "call", "loop", "when", "leave_if", "end"})


def reached(module: Module, names: Iterable[str]) -> dict[str, Function]:
    """These functions and those that they call, in the module's order, each pruned."""
    wanted = set(names)
    for name, function in reversed(module.functions.items()):
        if name in wanted:
            wanted.update(operands[0] for op, _, operands in function.body if op == "call")
    return {name: _pruned(f) for name, f in module.functions.items() if name in wanted}


def names_read(instruction: Instruction) -> Iterator[str]:
    """The results, variables and pointers that an instruction needs."""
    operation, _, operands = instruction
    if operation in ("load", "store"):
        yield operands[0]
    elif operation == "advance":
        yield operands[1]
    elif operation == "call":
        yield from (pointer for pointer, _ in operands[1:])
    read: tuple[Any, ...] = operands[1:] if operation == "set" else operands
    yield from (term.name for term in read if isinstance(term, Term) and term.name)


def _name_written(instruction: Instruction) -> str:
    operation, result, operands = instruction
    if result is not None:
        return result.name
    return operands[0].name if operation == "set" else operands[0]


def _pruned(function: Function) -> Function:
    writers: defaultdict[str, list[Instruction]] = defaultdict(list)
    waiting = []
    for instruction in function.body:
        if instruction[0] in _EFFECTS:
            waiting.append(instruction)
        else:
            writers[_name_written(instruction)].append(instruction)
    needed = set()
    while waiting:
        for name in names_read(waiting.pop()):
            needed.add(name)
            waiting += writers.pop(name, ())
    body = [i for i in function.body if i[0] in _EFFECTS or _name_written(i) in needed]
    return Function(function.pointers, [v for v in function.variables if v.name in needed], body)
