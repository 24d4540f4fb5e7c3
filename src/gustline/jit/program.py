"""Programs: named arrays in one block of memory, and the procedures that work on them."""

import math
from collections.abc import Callable

from gustline.jit.arrays import View
from gustline.jit.emitter import Module, define, emitter
from gustline.jit.values import LANES

CACHE_LINE = 8  # reals


def _padded(size: int, multiple: int = LANES) -> int:
    return -(-size // multiple) * multiple


class Program:
    """Code that is being recorded."""

    def __init__(self) -> None:
        self.arrays: dict[str, View] = {}
        self.size = 0
        self.module = Module()
        self.procedures: list[str] = []

    def array(self, name: str, *shape: int, lanes: bool = False) -> View:
        """Reserve an array of zeros, with rows padded to whole vectors.

        With `lanes`, the first axis is the one that is contiguous, which suits `call_each`.
        """
        assert name not in self.arrays, f"{name} is reserved twice"
        stored = [*shape[1:], *shape[:1]] if lanes else list(shape)
        if stored:
            stored[0] = stored[0] if lanes else _padded(stored[0])
            stored[-1] = _padded(stored[-1])
        strides = [math.prod(stored[axis + 1 :]) for axis in range(len(shape))]
        strides = [*strides[-1:], *strides[:-1]] if lanes else strides
        view = self.arrays[name] = View(shape, tuple(strides), self.size)
        self.size += _padded(math.prod(stored), CACHE_LINE)
        return view

    def procedure(self, body: Callable[[], None]) -> Callable[[], None]:
        """Record `body` under its name. Calling the result, inside another, records a call."""
        name = body.__name__
        with define(self.module, f"run_{name}", ["%memory"]):
            body()
        self.procedures.append(name)
        return lambda: emitter().do(f"call void @run_{name}(ptr %memory)")
