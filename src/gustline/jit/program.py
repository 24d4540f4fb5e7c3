"""Programs: named arrays in one block of memory, and the procedures that work on them."""

import ctypes
import math
from collections.abc import Callable
from functools import cached_property, lru_cache, partial
from typing import Any

import casadi as ca
import numpy as np
from numpy.typing import NDArray

from gustline.jit import machine
from gustline.jit.algebra import copy
from gustline.jit.arrays import View
from gustline.jit.emitter import Module, define, emitter
from gustline.jit.tape import call
from gustline.jit.values import LANES

# The interpreter's lock is kept during a call: winning it back can take milliseconds.
_PROCEDURE = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)
_CACHE_LINE = 8  # reals


def _padded(size: int, multiple: int = LANES) -> int:
    return -(-size // multiple) * multiple


class Program:
    """Code for one structure. Each `Routine` made from it has memory of its own."""

    def __init__(self) -> None:
        self.arrays: dict[str, View] = {}
        self.size = 0
        self._module = Module()
        self._procedures: list[str] = []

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
        self.size += _padded(math.prod(stored), _CACHE_LINE)
        return view

    def procedure(self, body: Callable[[], None]) -> Callable[[], None]:
        """Record `body` under its name. Calling the result, inside another, records a call."""
        name = body.__name__
        with define(self._module, f"run_{name}", "ptr %memory"):
            body()
        self._procedures.append(name)
        return lambda: emitter().do(f"call void @run_{name}(ptr %memory)")

    @cached_property
    def entries(self) -> dict[str, Any]:
        engine = machine.load(str(self._module))
        return {
            name: _PROCEDURE(engine.get_function_address(f"run_{name}"))
            for name in self._procedures
        }


class Routine:
    """A compiled program with its memory. `routine[name]` is an array, as NumPy sees it."""

    def __init__(self, program: Program) -> None:
        self._program = program
        block = np.zeros(program.size + 2 * _CACHE_LINE)
        self.memory = block[-block.ctypes.data // 8 % _CACHE_LINE :]
        self._arrays = {name: self._expose(view) for name, view in program.arrays.items()}
        self._main = self.procedure("main")

    def _expose(self, view: View) -> NDArray[np.float64]:
        strides = [8 * stride for stride in view.strides or (1,)]
        return np.ndarray(view.shape or (1,), float, self.memory, 8 * view.offset, strides)

    def __getitem__(self, name: str) -> NDArray[np.float64]:
        return self._arrays[name]

    def procedure(self, name: str) -> Callable[[], None]:
        # The pointer from `data_as` keeps the memory alive.
        return partial(self._program.entries[name], self.memory.ctypes.data_as(ctypes.c_void_p))

    def __call__(self, times: int = 1) -> None:
        """Run the procedure named `main`."""
        for _ in range(times):
            self._main()


def cells(vector: NDArray[np.float64]) -> Any:
    """A vector as a memoryview, whose single entries Python reads and writes faster."""
    return vector.data


@lru_cache(maxsize=32)
def _function_program(function: ca.Function) -> Program:
    """A program whose arrays are the named inputs and outputs of an SX function."""
    program = Program()
    names = function.name_in() + function.name_out()
    shapes = [function.size_in(name) for name in function.name_in()]
    shapes += [function.size_out(name) for name in function.name_out()]
    views = {
        name: program.array(name, *(shape[:1] if shape[1] == 1 else shape))
        for name, shape in zip(names, shapes, strict=True)
    }

    @program.procedure
    def main() -> None:
        call(function, *views.values())
        for name in function.name_in():
            if f"next_{name}" in views:
                copy(views[name], views[f"next_{name}"])

    return program


def compile_function(function: ca.Function) -> Routine:
    """Compile an SX function. An output named `next_x` is written back into the input `x`.

    A function that is compiled again is not lowered again.
    """
    return Routine(_function_program(function))
