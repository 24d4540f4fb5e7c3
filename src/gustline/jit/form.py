"""The form that programs are recorded in, and that printers turn into a language.

A function is a list of instructions. Each result is set once. An address is the name of a pointer
and a fixed count of reals from it.

    Operation               Operands                Meaning
    add sub mul div         a, b                    on reals or indices
    neg                     a                       on reals
    lt le gt ge eq          a, b                    a truth; false if either is NaN
    and or                  a, b                    on truths, or on the bits of indices
    not                     a                       on truths
    select                  truth, a, b             a if true, else b
    math                    name, *reals            the C library's function
    two_to_the              1.5 × 2⁵² + n           2ⁿ, in double precision only
    to_index, to_real       a                       towards zero; `a` is known to fit
    lane                    a, number               one lane
    gather                  *scalars                one to a lane
    broadcast               scalar                  the same in every lane
    lookup                  table, index            an entry of one of `Module.tables`
    advance                 name, pointer, index, stride    names pointer + index × stride
    load                    pointer, offset         as many neighbours as the result has lanes
    store                   pointer, offset, a
    get                     variable
    set                     variable, a
    call                    name, *addresses
    loop                    count                   opens a block; the result counts its passes
    when                    truth                   opens a block
    leave_if                truth                   leaves the innermost loop
    end                                             closes the innermost block
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np

Kind: TypeAlias = Literal["real", "index", "truth"]
MEMORY = "memory"
REACH = 1020  # bytes from a pointer, within one instruction of a Cortex-M
_SINGLE = np.finfo(np.float32)
_SINGLE_RANGE = float(_SINGLE.tiny), float(_SINGLE.max)


@dataclass(frozen=True)
class Target:
    """What a program is recorded for.

    Args:
        single: Whether reals have single precision, and not double.
        lanes: 4 or 8 for a processor with vector instructions, where arrays are padded and
            products unrolled. 1 for a small one, where arrays are packed and loops stay loops.
    """

    single: bool = False
    lanes: int = 4

    def __post_init__(self) -> None:
        if self.lanes not in (1, 4, 8):
            raise ValueError(f"a target has 1, 4 or 8 lanes, not {self.lanes!r}")

    @property
    def real(self) -> np.dtype[Any]:
        """NumPy's type for a real."""
        return np.dtype(np.float32 if self.single else np.float64)

    @property
    def epsilon(self) -> float:
        """The gap between 1 and the next real."""
        return float(np.finfo(self.real).eps)

    def rounded(self, number: float) -> float:
        """The nearest real. What is finite stays finite, and what is not zero stays normal."""
        if not self.single or number == 0 or not math.isfinite(number):
            return number
        least, most = _SINGLE_RANGE
        return math.copysign(float(np.float32(min(max(abs(number), least), most))), number)


@dataclass(slots=True, eq=False)
class Term:
    """A result or a variable, by its name; or, without a name, `number` in every lane."""

    name: str
    kind: Kind = "real"
    lanes: int = 1
    number: float = 0.0


Instruction: TypeAlias = tuple[str, Term | None, tuple[Any, ...]]
"""The operation, its result and its operands."""


@dataclass
class Module:
    target: Target
    functions: dict[str, "Function"] = field(default_factory=dict)
    """By name. Each comes after those that it calls."""
    tables: dict[tuple[int, ...], str] = field(default_factory=dict)
    """The name of each table of constant indices."""
    lowered: dict[object, str] = field(default_factory=dict)
    """The name of each shared function, by what it computes and its arguments' layout."""
    tapes: dict[str, Any] = field(default_factory=dict)
    """Each CasADi function by its contents, so that one that is built twice is recorded once."""
    symbols: dict[tuple[str, int], Any] = field(default_factory=dict)
    """The CasADi symbol that stands for each entry of memory, by its base and offset."""


@dataclass
class Function:
    """It takes pointers to reals, and returns nothing."""

    pointers: list[str]
    variables: list[Term] = field(default_factory=list)
    body: list[Instruction] = field(default_factory=list)


_function: ContextVar[Function] = ContextVar("function")
_module: ContextVar[Module] = ContextVar("module")
recorded_function, recorded_module = _function.get, _module.get


def target() -> Target:
    """The target of the procedure that is being recorded."""
    return recorded_module().target


def emit(operation: str, *operands: Any) -> None:
    """Record an instruction that has no result."""
    recorded_function().body.append((operation, None, operands))


@contextmanager
def define(module: Module, name: str, pointers: list[str]) -> Iterator[None]:
    """Record the block as the body of a function."""
    function = Function(pointers)
    outer_function, outer_module = _function.set(function), _module.set(module)
    try:
        yield
    finally:
        _function.reset(outer_function)
        _module.reset(outer_module)
    module.functions[name] = function
