"""Loops, branches and local variables. Python runs each body once, to record it."""

from collections.abc import Iterator
from contextlib import contextmanager

from gustline.jit.emitter import emitter
from gustline.jit.values import Operand, Value, constant, index


class Variable:
    """A value that changes as the compiled code runs."""

    def __init__(self, initial: Operand) -> None:
        code = emitter()
        self._model = initial if isinstance(initial, Value) else constant(initial)
        self._slot = f"%{code.name()}"
        code.locals.append(f"{self._slot} = alloca {self._model.type}")
        self.value = self._model

    @property
    def value(self) -> Value:
        text = emitter().compute(f"load {self._model.type}, ptr {self._slot}")
        return Value(text, self._model.kind, self._model.lanes)

    @value.setter
    def value(self, new: Operand) -> None:
        emitter().do(f"store {self._model.like(new)}, ptr {self._slot}")


def loop(count: Value | int, *, reverse: bool = False) -> Iterator[Value]:
    """`for index in loop(count)` runs its body for each index below `count`."""
    code = emitter()
    if isinstance(count, Value) and count.kind == "double":
        count = count.cast("fptosi", "i64")
    done = Variable(index(0))
    head, end = code.name(), code.name()
    code.do(f"br label %{head}\n{head}:")
    code.loop_exits.append(end)
    passes = done.value
    leave_if(passes >= count)
    yield count - 1 - passes if reverse else passes
    code.loop_exits.pop()
    done.value = passes + 1
    code.do(f"br label %{head}\n{end}:")


def leave_if(condition: Value) -> None:
    """Break out of the innermost loop."""
    code = emitter()
    stay = code.name()
    code.do(f"br {condition}, label %{code.loop_exits[-1]}, label %{stay}\n{stay}:")


@contextmanager
def when(condition: Value) -> Iterator[None]:
    """Run the block only if `condition` holds."""
    code = emitter()
    body, end = code.name(), code.name()
    code.do(f"br {condition}, label %{body}, label %{end}\n{body}:")
    yield
    code.do(f"br label %{end}\n{end}:")
