"""Run-time numbers with names, packed into one vector."""

from types import SimpleNamespace
from typing import Any

import casadi as ca
import numpy as np

from gustline.vehicle import Array


class Symbols:
    """Each field is a CasADi symbol, read as an attribute. `vector` holds them all, in order."""

    def __init__(self, **shapes: int | tuple[int, int]) -> None:
        self._symbols = {name: ca.SX.sym(name, *np.ravel(s).tolist()) for name, s in shapes.items()}
        self.vector = ca.veccat(*self._symbols.values())
        self.size: int = self.vector.numel()
        self.places: dict[str, slice] = {}
        start = 0
        for name, symbol in self._symbols.items():
            self.places[name] = slice(start, start + symbol.numel())
            start += symbol.numel()

    def __getattr__(self, name: str) -> ca.SX:
        try:
            return self.__dict__["_symbols"][name]
        except KeyError:
            raise AttributeError(name) from None

    def named(self, vector: ca.SX) -> Any:
        """Another vector's entries, under these fields' names."""
        shaped = {n: ca.reshape(vector[self.places[n]], s.shape) for n, s in self._symbols.items()}
        return SimpleNamespace(**shaped)

    def pack(self, otherwise: float | None = None, /, **values: Any) -> Array:
        """The numbers in the order of `vector`. A scalar fills its field."""
        packed = np.empty(self.size)
        for name, place in self.places.items():
            value = values.pop(name) if otherwise is None else values.pop(name, otherwise)
            packed[place] = np.ravel(value, order="F")
        assert not values, f"no such fields: {list(values)}"
        return packed


def clip(value: ca.SX, low: Any, high: Any) -> ca.SX:
    return ca.fmin(ca.fmax(value, low), high)


def clip_norm(vector: ca.SX, most: Any) -> ca.SX:
    return vector * ca.fmin(1, most / ca.sqrt(ca.sumsqr(vector) + 1e-18))


def beyond(value: ca.SX, half: float) -> ca.SX:
    """A smooth step from 0 to 1, which is halfway at `half`."""
    return 1 - 1 / (1 + (value / half) ** 2)


def wrapped(angle: ca.SX) -> ca.SX:
    """Within ±π. The C library's `remainder` would take a kilobyte of a small processor's flash."""
    return angle - ca.pi * 2 * ca.floor(angle / (ca.pi * 2) + 0.5)


def followed(value: ca.SX, target: Any, elapsed: ca.SX, time: Any) -> ca.SX:
    """One step of a low-pass filter."""
    return value + (target - value) * elapsed / (time + elapsed)
