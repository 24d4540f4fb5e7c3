"""A digest of all that decides what a function records.

It follows the loaded code and not the source files, so it sees a patched constant, a function from
outside the package, and no edit that was made after the import.
"""

import dataclasses
import hashlib
import sys
from collections.abc import Callable, Iterable, Mapping
from functools import cache, cached_property, partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import casadi as ca
import numpy as np

# These count by their version alone.
_LIBRARIES = frozenset({*sys.stdlib_module_names, "casadi", "llvmlite", "msgspec", "numpy"})
_PLAIN = (bool, int, float, str, bytes, slice, range, np.generic, type(None), type(...))
_DATA = (tuple, list, Mapping, set, frozenset, np.ndarray)


Summary = Callable[[Any], str | None]


def identity(*things: object, summary: Summary | None = None) -> str:
    """Where `summary` gives a text for something, that stands for it and all that it reaches."""
    walk = _Walk(summary)
    walk.visit_all(things)
    versions = sys.version, ca.__version__, np.__version__
    text = "\0".join([*versions, *walk.parts, walk.expressions.encode()])
    return hashlib.sha256(text.encode()).hexdigest()


@cache
def _describe(code: CodeType) -> tuple[str, tuple[str, ...]]:
    """The code without its place in a file, and the names that it and its inner functions use."""
    parts, names = [code.co_code.hex(), *code.co_names, *code.co_varnames], set(code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            text, inner_names = _describe(constant)
            parts.append(text)
            names.update(inner_names)
        else:
            is_set = isinstance(constant, frozenset)
            parts.append(repr(sorted(map(repr, constant)) if is_set else constant))
    return hashlib.sha256("\0".join(parts).encode()).hexdigest(), tuple(sorted(names))


def _is_library(module: str | None) -> bool:
    return (module or "builtins").partition(".")[0] in _LIBRARIES


def _is_bookkeeping(name: str, member: object) -> bool:
    """Python and libraries add such members to a class, in part only once it is used."""
    return name.startswith(("__", "_abc_")) and not isinstance(member, FunctionType)


class _Walk:
    def __init__(self, summary: Summary | None = None) -> None:
        self._summary = summary
        self.parts: list[str] = []
        self.expressions = ca.StringSerializer()
        self._seen: dict[Any, int] = {}

    def visit_all(self, things: Iterable[object]) -> None:
        for thing in things:
            self.visit(thing)
        self.parts.append(")")

    def visit(self, thing: Any) -> None:
        if isinstance(thing, _PLAIN):
            self.parts.append(repr(thing))
        elif self._summary and not isinstance(thing, _DATA) and (text := self._summary(thing)):
            self.parts.append(text)
        elif isinstance(thing, FunctionType | type):
            self._definition(thing)
        elif isinstance(thing, tuple | list):
            self.visit_all(thing)
        elif isinstance(thing, Mapping):
            self.visit_all(thing.items())
        elif isinstance(thing, set | frozenset):
            self.visit_all(sorted(thing, key=repr))
        elif isinstance(thing, np.ndarray):
            self.visit(thing.tolist())
        elif isinstance(thing, ca.SX | ca.DM | ca.Function):
            self.expressions.pack(thing)
        elif isinstance(thing, ModuleType):
            self.parts.append(thing.__name__)
        else:
            self.visit_all([type(thing), *_contents(thing)])

    def _definition(self, thing: FunctionType | type) -> None:
        if thing in self._seen:
            self.parts.append(f"#{self._seen[thing]}")
            return
        self._seen[thing] = len(self._seen)
        self.parts.append(thing.__qualname__)
        if _is_library(thing.__module__):
            self.visit(getattr(thing, "__wrapped__", None))
        elif isinstance(thing, type):
            members = [item for item in vars(thing).items() if not _is_bookkeeping(*item)]
            self.visit_all([*thing.__bases__, *members])
        else:
            text, names = _describe(thing.__code__)
            cells = [cell.cell_contents for cell in thing.__closure__ or ()]
            self.visit_all([text, thing.__defaults__, thing.__kwdefaults__, *cells])
            self._named(thing.__globals__, names, set())

    def _named(self, space: Mapping[str, Any], names: tuple[str, ...], entered: set[str]) -> None:
        """What the names mean in a module, and in the modules that it holds under those names."""
        for name in names:
            if name in space:
                self.visit(value := space[name])
                is_own = isinstance(value, ModuleType) and not _is_library(value.__name__)
                if is_own and value.__name__ not in entered:
                    self._named(vars(value), names, entered | {value.__name__})


def _contents(thing: Any) -> list[object]:
    if isinstance(thing, partial):
        return [thing.func, thing.args, thing.keywords]
    if isinstance(thing, property):
        return [thing.fget, thing.fset]
    if isinstance(thing, cached_property):
        return [thing.func]
    if isinstance(thing, MethodType):
        return [thing.__func__, thing.__self__]
    if hasattr(thing, "__wrapped__"):
        return [thing.__wrapped__]
    if _is_library(type(thing).__module__):
        return [getattr(thing, "__name__", None)]
    if dataclasses.is_dataclass(thing):
        return [getattr(thing, field.name) for field in dataclasses.fields(thing)]
    return [vars(thing)] if hasattr(thing, "__dict__") else [repr(thing)]
