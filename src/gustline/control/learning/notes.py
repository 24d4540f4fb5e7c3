"""Notes of what `adaptive` knows, so that what it learned in bad moments can be taken back."""

from collections.abc import Iterator
from dataclasses import fields, replace

import numpy as np

from gustline import jit
from gustline.control.model.adaptive import Knowledge
from gustline.vehicle import Array


class Triangle:
    """A symmetric matrix as its lower rows, end to end. Notes are most of a controller's memory."""

    def __init__(self, program: jit.Program, name: str, size: int) -> None:
        self._entries, self._size = program.array(name, size * (size + 1) // 2), size

    def _places(self) -> Iterator[tuple[jit.Value, jit.Value, jit.View]]:
        for i in jit.loop(self._size):
            row = self._entries.window(i * (i + 1) / 2, self._size)
            for j in jit.loop(i + 1):
                yield i, j, row.at(j)

    def keep(self, matrix: jit.View) -> None:
        for i, j, entry in self._places():
            entry[()] = matrix[i, j]

    def restore(self, matrix: jit.View) -> None:
        for i, j, entry in self._places():
            matrix[i, j] = matrix[j, i] = entry[()]

    def copy(self, source: "Triangle") -> None:
        for i in jit.loop(len(self._entries)):
            self._entries[i] = source._entries[i]


def unpacked(entries: Array, size: int) -> Array:
    """The matrix that a `Triangle` holds."""
    matrix, lower = np.empty((size, size)), np.tril_indices(size)
    matrix[lower] = matrix.T[lower] = entries
    return matrix


class Notes:
    """Copies of what the filter holds: the last noted, the trusted one before, and the first."""

    def __init__(self, program: jit.Program, present: Knowledge) -> None:
        def reserve(copy: str) -> Knowledge:
            arrays = {n: program.array(f"{copy}.{n}", *view.shape) for n, view in _plain(present)}
            triangle = Triangle(program, f"{copy}.covariance", len(present.mean))
            return Knowledge(covariance=triangle, **arrays)

        self._present, self.noted, self.trusted = present, reserve("noted"), reserve("trusted")
        self._first = reserve("first")

    def note(self) -> None:
        _copy(self.trusted, self.noted)
        _copy_plain(self.noted, self._present)
        self.noted.covariance.keep(self._present.covariance)

    def forget(self) -> None:
        _copy(self.trusted, self._first)

    def take_back(self) -> None:
        _copy(self.noted, self.trusted)
        _copy_plain(self._present, self.trusted)
        self.trusted.covariance.restore(self._present.covariance)


def _plain(knowledge: Knowledge) -> list[tuple[str, jit.View]]:
    return [(name, view) for name, view in vars(knowledge).items() if name != "covariance"]


def _copy_plain(target: Knowledge, source: Knowledge) -> None:
    for name, view in _plain(source):
        jit.copy(getattr(target, name), view)


def _copy(target: Knowledge, source: Knowledge) -> None:
    _copy_plain(target, source)
    target.covariance.copy(source.covariance)


def read(routine: jit.Routine, name: str) -> Knowledge:
    """The copy called `name`, from the compiled code's memory."""
    note = Knowledge(*(routine[f"filter.{name}.{part.name}"] for part in fields(Knowledge)))
    return replace(note, covariance=unpacked(note.covariance, len(note.mean)))


def write(routine: jit.Routine, name: str, known: Knowledge) -> None:
    packed = replace(known, covariance=known.covariance[np.tril_indices(len(known.mean))])
    for part, values in vars(packed).items():
        routine[f"filter.{name}.{part}"][:] = values
