"""Compiled programs, found again in the cache where possible, and run on memory of their own."""

import ctypes
import struct
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import casadi as ca
import msgspec
import numpy as np
from numpy.typing import NDArray

from gustline.jit import machine, store
from gustline.jit.algebra import copy
from gustline.jit.arrays import View
from gustline.jit.form import Target
from gustline.jit.identity import identity
from gustline.jit.print_llvm import llvm_source
from gustline.jit.program import CACHE_LINE, AnyRecord, Program
from gustline.jit.records import Record
from gustline.jit.tape import call

# The interpreter's lock is kept during a call: winning it back can take milliseconds.
_PROCEDURE = ctypes.PYFUNCTYPE(None)


class Layout(msgspec.Struct):
    code_key: str
    size: int
    arrays: dict[str, View]
    procedures: list[str]
    target: Target

    @classmethod
    def of(cls, program: Program, code_key: str = "") -> "Layout":
        return cls(code_key, program.size, program.arrays, program.procedures, program.target)


class Compiled:
    """The machine code of one recording, and where its arrays lie."""

    def __init__(
        self, key: str, target: Target, record: Callable[..., None], *arguments: object
    ) -> None:
        self._recipe = record, *arguments
        engine = None
        if stored := store.read(key):
            self.layout = msgspec.json.decode(stored, type=Layout)
            engine = machine.load(self.layout.code_key, None)
        if engine is None:
            record(program := Program(target), *arguments)
            source = llvm_source(program.module)
            code_key = machine.code_key(source)
            self.layout = Layout.of(program, code_key)
            engine = machine.load(code_key, source)
            store.write(key, msgspec.json.encode(self.layout))
        assert engine is not None
        self.entries = {
            name: _PROCEDURE(engine.get_function_address(f"run_{name}"))
            for name in self.layout.procedures
        }
        self.structures: dict[type, type[ctypes.Structure]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(compiled, target=self.layout.target), self._recipe

    def __deepcopy__(self, memo: dict[int, object]) -> "Compiled":
        return self


_loaded: dict[str, Compiled] = {}


def compiled(
    record: Callable[..., None], *arguments: object, target: Target | None = None
) -> Compiled:
    """The code that `record(program, *arguments)` writes into a program for the target.

    That is by default this processor, in double precision. Recording takes longer than loading,
    so it is skipped where the same was recorded before.
    """
    target = target or machine.host()
    compiler = Program, llvm_source, Layout.__struct_fields__
    key = machine.code_key(identity(*compiler, target, record, arguments))
    if key not in _loaded:
        _loaded[key] = Compiled(key, target, record, *arguments)
    return _loaded[key]


class _Procedure(partial[None]):
    recipe: tuple[Any, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        return Routine.procedure, self.recipe


class _LiveRecord(ctypes.Structure):
    def __reduce__(self) -> tuple[Any, ...]:
        return Routine.record, self._recipe


class Routine:
    """Compiled code with its memory. `routine[name]` is an array, as NumPy sees it.

    It can be copied and pickled, and so can its records and procedures, which then belong to the
    copy. A bare array cannot, so what is to be copied must not keep one.
    """

    def __init__(self, code: Compiled, contents: NDArray[np.float64] | float = 0.0) -> None:
        self._code = code
        self.target = code.layout.target
        # A vector's last lanes may be read past the last array.
        block = np.zeros(code.layout.size + 2 * CACHE_LINE, self.target.real)
        self.memory = block[-block.ctypes.data // block.itemsize % CACHE_LINE :]
        self.memory[: code.layout.size] = contents
        self._arrays: dict[str, NDArray[np.float64]] = {}
        if "main" in code.entries:
            self._main = partial(code.entries["main"], _pointer(self.memory))

    def __reduce__(self) -> tuple[Any, ...]:
        return Routine, (self._code, self.memory[: self._code.layout.size])

    def __getitem__(self, name: str) -> NDArray[np.float64]:
        if name not in self._arrays:
            view = self._code.layout.arrays[name]
            real = self.memory.dtype
            strides = [real.itemsize * stride for stride in view.strides or (1,)]
            shape = view.shape or (1,)
            self._arrays[name] = np.ndarray(
                shape, real, self.memory, real.itemsize * view.offset, strides
            )
        return self._arrays[name]

    def record(self, kind: type[AnyRecord]) -> AnyRecord:
        """The record as Python sees it: floats, and arrays to be written in place."""
        views = {name: self._code.layout.arrays[f"{kind.__name__}.{name}"] for name in kind.fields}
        if kind not in self._code.structures:
            self._code.structures[kind] = _structure(kind.__name__, views, self.target)
        live: Any = self._code.structures[kind].from_buffer(self.memory.data)
        live._recipe = self, kind
        for name, view in views.items():
            if view.shape:
                setattr(live, name, self[f"{kind.__name__}.{name}"])
        return live

    def packer(self, kind: type[Record], last: str) -> Callable[..., None]:
        """A quick function that sets a record's fields up to `last`, from one number an entry."""
        names = list(kind.fields)
        views = [self._code.layout.arrays[f"{kind.__name__}.{name}"] for name in names]
        real, form, reached = self.memory.dtype, "", views[0].offset
        for view in views[: names.index(last) + 1]:
            (count,) = view.shape or (1,)
            form += f"{(view.offset - reached) * real.itemsize}x{count}{real.char}"
            reached = view.offset + count
        return partial(struct.Struct(form).pack_into, self.memory[views[0].offset :].data, 0)

    def procedure(self, name: str, *given: NDArray[np.float64]) -> Callable[[], None]:
        """A call of the procedure, on the C-ordered arrays that it takes, of `target.real`."""
        assert all(array.dtype == self.memory.dtype for array in given)
        bound = _Procedure(self._code.entries[name], *map(_pointer, (self.memory, *given)))
        bound.recipe = self, name, *given
        return bound

    def __call__(self, times: int = 1) -> None:
        """Run the procedure named `main`."""
        for _ in range(times):
            self._main()


def _pointer(array: NDArray[np.float64]) -> object:
    """In the form that ctypes passes fastest. It does not keep the array alive."""
    assert array.flags.c_contiguous
    return ctypes.c_void_p.from_param(array.ctypes.data)


def _structure(name: str, views: dict[str, View], target: Target) -> type[ctypes.Structure]:
    """A C structure over the whole memory, whose only named members are these scalars."""
    members: list[tuple[str, Any]] = []
    reached, real = 0, ctypes.c_float if target.single else ctypes.c_double
    for field, view in views.items():
        if not view.shape:
            members.append((f"_before_{field}", real * (view.offset - reached)))
            members.append((field, real))
            reached = view.offset + 1
    return type(name, (_LiveRecord,), {"_fields_": members})


def cells(vector: NDArray[np.float64]) -> Any:
    """A vector as a memoryview, whose single entries Python reads and writes faster."""
    return vector.data


def compile_function(function: ca.Function, target: Target | None = None) -> Routine:
    """Compile an SX function. An output named `next_x` is written back into the input `x`."""
    return Routine(compiled(_record_function, _serialised(function), target=target))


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
