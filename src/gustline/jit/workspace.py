"""Scratch arrays, which on a small processor share their memory with those of other phases."""

import math
from dataclasses import replace

from gustline.jit.arrays import View
from gustline.jit.flow import loop
from gustline.jit.program import Program, _strides


class Workspace:
    """The arrays of one phase. They hold their contents only until another workspace is used.

    Each takes the first gap that fits among the memory that workspaces already share, so it
    pays to `reserve` the largest needs first. A target with vector lanes shares nothing.
    """

    def __init__(self, program: Program) -> None:
        self._program, self._shares = program, program.target.lanes == 1
        self._used: dict[int, int] = {}  # of each shared block, by its offset
        self._sparse: list[View] = []

    def array(self, name: str, *shape: int, lanes: bool = False, sparse: bool = False) -> View:
        """As `Program.array`. Of a `sparse` one, entries are read that are never written."""
        program, size = self._program, math.prod(shape)
        if not self._shares:
            return program.array(name, *shape, lanes=lanes)
        view = View(shape, tuple(_strides(shape)), self._place(size))
        if sparse:
            self._sparse.append(replace(view, shape=(size,), strides=(1,)))
        return view

    def reserve(self, size: int) -> None:
        """Before any array is shared: make the first stretch at least this many reals long."""
        self._program.first_block = max(self._program.first_block, size)

    def claim(self) -> None:
        """Begin the phase, with zeros in the sparse arrays."""
        for view in self._sparse:
            for i in loop(len(view)):
                view[i] = 0.0

    def _place(self, size: int) -> int:
        program, blocks = self._program, self._program.shared_blocks
        for start, length in blocks.items():
            used = self._used.get(start, 0)
            if used + size <= length or start + length == program.size:
                break
        else:
            start, length, used = program.size, 0, 0
        least = length if blocks else program.first_block
        self._used[start], blocks[start] = used + size, max(least, used + size)
        program.size += blocks[start] - length
        return start + used
