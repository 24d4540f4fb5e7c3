"""Loops, branches and local variables. Python runs each body once, to record it."""

from collections.abc import Iterator
from contextlib import contextmanager

from gustline.jit.form import emit, recorded_function
from gustline.jit.values import Operand, Value, compute, constant, index


class Variable:
    """A value that changes as the compiled code runs."""

    def __init__(self, initial: Operand) -> None:
        variables = recorded_function().variables
        first = initial if isinstance(initial, Value) else constant(initial)
        self._slot = Value(f"x{len(variables)}", first.kind, first.lanes)
        variables.append(self._slot)
        self.value = first

    @property
    def value(self) -> Value:
        return compute("get", self._slot.kind, self._slot.lanes, self._slot)

    @value.setter
    def value(self, new: Operand) -> None:
        emit("set", self._slot, self._slot.like(new))


def loop(count: Value | int, *, reverse: bool = False) -> Iterator[Value]:
    """`for index in loop(count)` runs its body for each index below `count`."""
    count = count.as_index() if isinstance(count, Value) else index(count)
    passes = compute("loop", "index", 1, count)
    yield count - 1 - passes if reverse else passes
    emit("end")


def leave_if(condition: Value) -> None:
    """Break out of the innermost loop."""
    emit("leave_if", condition)


@contextmanager
def when(condition: Value) -> Iterator[None]:
    """Run the block only if `condition` holds."""
    emit("when", condition)
    yield
    emit("end")
