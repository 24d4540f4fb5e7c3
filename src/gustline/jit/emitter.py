"""LLVM IR as text: the function that is being recorded, and the module around it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import count


@dataclass
class Module:
    definitions: dict[str, str] = field(default_factory=dict)
    """The text of each function and declaration, by name."""
    lowered: dict[object, str] = field(default_factory=dict)
    """The name of each CasADi function, by itself and its arguments' layout."""

    def __str__(self) -> str:
        return "\n".join(self.definitions.values())


class Emitter:
    """Collects the instructions of one function."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.locals: list[str] = []
        self.lines: list[str] = []
        self.loop_exits: list[str] = []
        self._numbers = count()

    def name(self) -> str:
        return f"v{next(self._numbers)}"

    def do(self, instruction: str) -> None:
        self.lines.append(instruction)

    def compute(self, instruction: str) -> str:
        """Emit an instruction, and return the register that holds its result."""
        register = f"%v{next(self._numbers)}"
        self.lines.append(f"{register} = {instruction}")
        return register


_recording: ContextVar[Emitter] = ContextVar("recording")
emitter = _recording.get


@contextmanager
def define(module: Module, name: str, signature: str) -> Iterator[Emitter]:
    """Record the block as the body of a function that returns nothing."""
    function = Emitter(module)
    token = _recording.set(function)
    try:
        yield function
    finally:
        _recording.reset(token)
    head = f"define void @{name}({signature}) noinline nounwind {{"
    module.definitions[name] = "\n".join([head, *function.locals, *function.lines, "ret void }"])
