"""Compiled programs, found again in the cache where possible, and run on memory of their own."""

import ctypes
from collections.abc import Callable
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

import casadi as ca
import msgspec
import numpy as np
from numpy.typing import NDArray

from gustline.jit import machine, store
from gustline.jit.algebra import copy
from gustline.jit.arrays import View
from gustline.jit.program import CACHE_LINE, Program
from gustline.jit.tape import call

# The interpreter's lock is kept during a call: winning it back can take milliseconds.
_PROCEDURE = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)


class _Layout(msgspec.Struct):
    code_key: str
    size: int
    arrays: dict[str, View]
    procedures: list[str]


class Compiled:
    """The code that `record(program, *arguments)` writes into a program.

    Recording takes longer than loading, so it is skipped where this very Gustline has recorded
    the same before. For that, each argument's `repr` must tell it from any that gives other code.
    """

    def __init__(self, record: Callable[..., None], *arguments: object) -> None:
        name = f"{record.__module__}.{record.__qualname__}"
        key = machine.code_key(_package_digest(), name, *map(repr, arguments))
        engine = None
        if stored := store.read(key):
            self.layout = msgspec.json.decode(stored, type=_Layout)
            engine = machine.load(self.layout.code_key, None)
        if engine is None:
            record(program := Program(), *arguments)
            source = str(program.module)
            code_key = machine.code_key(source)
            self.layout = _Layout(code_key, program.size, program.arrays, program.procedures)
            engine = machine.load(code_key, source)
            store.write(key, msgspec.json.encode(self.layout))
        assert engine is not None
        self.entries = {
            name: _PROCEDURE(engine.get_function_address(f"run_{name}"))
            for name in self.layout.procedures
        }


compiled = lru_cache(maxsize=128)(Compiled)


@cache
def _package_digest() -> str:
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return store.digest(ca.__version__, *(path.read_text(encoding="utf-8") for path in sources))


def fingerprint(symbols: list[ca.SX], expressions: list[ca.SX]) -> str:
    """Text that differs between any two computations."""
    return store.digest(ca.Function("f", symbols, expressions).serialize())


class Routine:
    """Compiled code with its memory. `routine[name]` is an array, as NumPy sees it."""

    def __init__(self, code: Compiled) -> None:
        self._code = code
        block = np.zeros(code.layout.size + 2 * CACHE_LINE)
        self.memory = block[-block.ctypes.data // 8 % CACHE_LINE :]
        self._arrays = {name: self._expose(view) for name, view in code.layout.arrays.items()}
        self._main = self.procedure("main")
        self._lent: dict[str, NDArray[np.float64]] = {}

    def _expose(self, view: View) -> NDArray[np.float64]:
        strides = [8 * stride for stride in view.strides or (1,)]
        return np.ndarray(view.shape or (1,), float, self.memory, 8 * view.offset, strides)

    def __getitem__(self, name: str) -> NDArray[np.float64]:
        return self._arrays[name]

    def lend(self, name: str, array: NDArray[np.float64]) -> None:
        """Put an array's address in the scalar `name`, for `View.borrowed`, and keep it alive."""
        self._lent[name], self[name][0] = array, array.ctypes.data

    def procedure(self, name: str) -> Callable[[], None]:
        # The pointer from `data_as` keeps the memory alive.
        return partial(self._code.entries[name], self.memory.ctypes.data_as(ctypes.c_void_p))

    def __call__(self, times: int = 1) -> None:
        """Run the procedure named `main`."""
        for _ in range(times):
            self._main()


def cells(vector: NDArray[np.float64]) -> Any:
    """A vector as a memoryview, whose single entries Python reads and writes faster."""
    return vector.data


def compile_function(function: ca.Function) -> Routine:
    """Compile an SX function. An output named `next_x` is written back into the input `x`."""
    return Routine(compiled(_record_function, _serialised(function)))


@lru_cache(maxsize=128)
def _serialised(function: ca.Function) -> str:
    return function.serialize()


def _record_function(program: Program, serialised: str) -> None:
    function = ca.Function.deserialize(serialised)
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
