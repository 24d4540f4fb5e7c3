"""Views of the compiled code's memory, indexed like NumPy arrays."""

from dataclasses import dataclass, replace
from typing import Any

from gustline.jit.form import MEMORY, emit, recorded_function
from gustline.jit.values import Operand, Value, compute, constant, gather


@dataclass(frozen=True)
class View:
    """Reals at `base + offset + Σ index × stride`. Indexing every axis reads or writes one."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int = 0
    base: str = MEMORY
    writable: bool = True

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> Any:
        view = self.at(key)
        return view if view.shape else view.load()

    def __setitem__(self, key: Any, value: Operand) -> None:
        self.at(key).store(value if isinstance(value, Value) else constant(value))

    @property
    def T(self) -> "View":
        return replace(self, shape=self.shape[::-1], strides=self.strides[::-1])

    @property
    def diagonal(self) -> "View":
        return replace(self, shape=self.shape[:1], strides=(sum(self.strides),))

    @property
    def shared(self) -> "View":
        """The same entries for every index of a new first axis."""
        return replace(self, shape=(1, *self.shape), strides=(0, *self.strides))

    @property
    def lane(self) -> "View":
        """With a new first axis of one entry."""
        return replace(self, shape=(1, *self.shape), strides=(1, *self.strides))

    def at(self, key: Any) -> "View":
        """Index with integers, compiled indices and slices, without reading."""
        key = key if isinstance(key, tuple) else (key,)
        key += (slice(None),) * (len(self.shape) - len(key))
        shape, strides, offset, base = [], [], self.offset, self.base
        for index, size, stride in zip(key, self.shape, self.strides, strict=True):
            if isinstance(index, Value) and not index.name:
                offset += stride * int(index.number)
            elif isinstance(index, Value):
                assert index.kind == "index", "a real indexes only through `as_index`"
                base, earlier = f"p{len(recorded_function().body)}", base
                emit("advance", base, earlier, index, stride)
            elif isinstance(index, slice):
                span = range(size)[index]
                shape.append(len(span))
                strides.append(stride * span.step)
                offset += stride * span.start
            else:
                offset += stride * range(size)[index]
        return View(tuple(shape), tuple(strides), offset, base, self.writable)

    def window(self, start: Value, size: int) -> "View":
        """`size` entries of the first axis, from a compiled index."""
        first = self.at(start)
        return replace(first, shape=(size, *self.shape[1:]), strides=self.strides)

    @property
    def address(self) -> tuple[str, int]:
        return self.base, self.offset

    def load(self) -> Value:
        """Read a scalar, or a short row into the lanes of one value."""
        (lanes,), (stride,) = self.shape or (1,), self.strides or (1,)
        if stride == 0:
            return self[0].broadcast(lanes)
        if stride != 1:
            return gather([self[lane] for lane in range(lanes)])
        return compute("load", "real", lanes, self.base, self.offset)

    def store(self, value: Value) -> None:
        assert self.writable, "only a record's own stage may write it"
        if self.strides in ((), (1,)):
            assert value.kind == "real", "memory holds reals: use `as_real`"
            emit("store", self.base, self.offset, value)
        else:
            for lane in range(value.lanes):
                self[lane] = value.lane(lane)
