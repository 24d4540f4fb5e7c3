"""Programs: named arrays in one block of memory, and the procedures that work on them."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from gustline.jit.arrays import View
from gustline.jit.form import MEMORY, Module, Target, define, emit
from gustline.jit.records import Record

CACHE_LINE = 8  # reals

AnyRecord = TypeVar("AnyRecord", bound=Record)


def padded(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


def _strides(shape: tuple[int, ...] | list[int]) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


class Program:
    """Code that is being recorded."""

    def __init__(self, target: Target | None = None) -> None:
        target = self.target = target or Target()
        self.arrays: dict[str, View] = {}
        self.sizes: dict[str, int] = {}
        """The lengths that the fields of records name."""
        self.size = 0
        self.records: list[Record] = []
        self.shared_blocks: dict[int, int] = {}
        """The length of each stretch of memory that workspaces share, by its offset."""
        self.first_block = 0
        """The least length of the first of those."""
        self.module = Module(target)
        self.procedures: list[str] = []
        self._scope = ""

    @property
    def memory_size(self) -> int:
        """The count of reals to provide. A vector's last lanes may be read past the last array."""
        return self.size + (CACHE_LINE if self.target.lanes > 1 else 0)

    @contextmanager
    def scope(self, name: str) -> Iterator[None]:
        """Arrays and procedures made within the block are named `name.…`."""
        outer, self._scope = self._scope, f"{self._scope}{name}."
        yield
        self._scope = outer

    def array(self, name: str, *shape: int, lanes: bool = False) -> View:
        """Reserve an array of zeros, with rows padded to whole vectors.

        With `lanes`, the first axis is the one that is contiguous, which suits `call_each`.
        A target of one lane has neither: its arrays are packed, in C's order.
        """
        return self._reserve(self._scope + name, shape, lanes)

    def record(self, kind: type[AnyRecord]) -> AnyRecord:
        """Reserve the program's one record of this kind, with every field 0."""
        views = {}
        for name, field in kind.fields.items():
            shape = tuple(self.sizes[n] if isinstance(n, str) else n for n in field.shape)
            views[name] = self._reserve(f"{kind.__name__}.{name}", shape, field.lanes)
        self.records.append(record := kind(views))
        return record

    def _reserve(self, name: str, shape: tuple[int, ...], lanes: bool) -> View:
        assert name not in self.arrays, f"{name} is reserved twice"
        width = self.target.lanes
        lanes = lanes and width > 1
        stored = [*shape[1:], *shape[:1]] if lanes else list(shape)
        if stored and width > 1:
            stored[0] = stored[0] if lanes else padded(stored[0], width)
            stored[-1] = padded(stored[-1], width)
            self.size = padded(self.size, CACHE_LINE if math.prod(stored) > width else width)
        strides = _strides(stored)
        strides = [*strides[-1:], *strides[:-1]] if lanes else strides
        view = self.arrays[name] = View(shape, tuple(strides), self.size)
        self.size += math.prod(stored)
        return view

    def procedure(self, body: Callable[..., None], *shapes: tuple[int, ...]) -> Callable[..., None]:
        """Record `body` under its name. Calling the result, inside another, records a call.

        It takes one read-only, C-ordered array of the caller's for each of the `shapes`, whose
        first length is not checked.
        """
        name = self._scope + body.__name__
        given = [
            View(shape, tuple(_strides(shape)), 0, f"given{i}", writable=False)
            for i, shape in enumerate(shapes)
        ]
        with define(self.module, f"run_{name}", [MEMORY, *(view.base for view in given)]):
            body(*given)
        self.procedures.append(name)

        def call(*arguments: View) -> None:
            emit("call", f"run_{name}", (MEMORY, 0), *(view.address for view in arguments))

        return call
