"""Files that are a run of records, each of which starts with bytes that tell its size.

Only the records' offsets are kept. The file is mapped a stretch at a time, so its size does not
count towards the memory that reading takes.
"""

import mmap
from array import array
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from ctypes import POINTER, c_int64, c_uint64, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gustline.files.kernels import is_large, kernel
from gustline.logs.decoding import Progress

_STRETCH = 16_000_000  # bytes
_RUN = 50_000  # records
_TABLE, _OUTPUT = (c_void_p, c_void_p, c_int64), (c_void_p, c_void_p, c_int64)
_ARGUMENTS = (c_void_p, POINTER(c_int64), c_int64, c_uint64, *_TABLE, *_OUTPUT)


class Records(Mapping[str, NDArray[Any]]):
    """The columns of one kind of record, each read when it is asked for. Empty without records."""

    def __init__(
        self,
        path: Path,
        offsets: ArrayLike,
        record: np.dtype[Any],
        hundredths: tuple[str, ...] = (),
    ) -> None:
        self._path, self._record, self._hundredths = path, record, hundredths
        self._offsets = np.asarray(offsets, dtype=np.uint32)
        self.count = len(self._offsets)
        self._fields: Mapping[str, Any] = (record.fields or {}) if self.count else {}

    def __len__(self) -> int:
        return len(self._fields)

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __contains__(self, name: object) -> bool:
        return name in self._fields

    def __getitem__(self, name: str) -> NDArray[Any]:
        kind, place = self._fields[name][:2]
        column, first = np.empty(self.count, kind), 0
        while first < self.count:
            last = np.searchsorted(self._offsets, self._offsets[first] + np.uint32(_STRETCH))
            data = _mapped(self._path)
            starts = len(data) - place - kind.itemsize + 1
            at_every_byte = np.ndarray((starts,), kind, data, offset=place, strides=(1,))
            column[first:last] = at_every_byte[self._offsets[first:last]]
            first = int(last)
        return column / 100 if name in self._hundredths else column

    def rows(self, chosen: NDArray[np.bool_]) -> "Records":
        return Records(self._path, self._offsets[chosen], self._record, self._hundredths)


NO_RECORDS = Records(Path(), [], np.dtype([]))


class RecordFile:
    """Finds the records whose first bytes are expected, and leaves all else to its format."""

    def __init__(self, path: Path, head_size: int) -> None:
        self.path, self.size, self._head_size = path, path.stat().st_size, head_size
        self.data = _mapped(path)
        self._expected: dict[bytes, tuple[int, Any]] = {}
        self._table: NDArray[np.uint64] | None = None  # heads, sizes and owners, for `_run`
        self._found: list[tuple[int, Any]] = []

    def expect(self, head: bytes, size: int, offsets: "array[int] | None" = None) -> None:
        """Step over records that start with `head`, and note each one's place in `offsets`."""
        found = deque[int](maxlen=1) if offsets is None else offsets
        self._expected[head] = (size, found)
        self._table = None
        self._found.append((size, found))

    def walk(self, at: int, end: int, other: Callable[[int], int], progress: Progress) -> bool:
        """Go from `at` to `end`, and tell whether the last record overran it, and so was dropped.

        `other` gets each offset where nothing expected starts, and returns where to go on.
        """
        expected, head_size = self._expected, self._head_size
        is_compiled = is_large(self.path)
        while at < end:
            data = self.data = _mapped(self.path)
            compiled_end = (len(data) - 8) * is_compiled
            stop = min(at + _STRETCH, end)
            while at < stop:
                if (record := expected.get(data[at : at + head_size])) is None:
                    at = other(at)
                elif at < compiled_end:
                    at = self._run(at, min(stop, compiled_end))
                else:
                    record[1].append(at)
                    at += record[0]
            progress(stop / self.size)
        self.data = _mapped(self.path)
        if at > end:
            self.drop_record_before(at)
        return at > end

    def _run(self, at: int, stop: int) -> int:
        """Step over expected records in compiled code, and return where that ended."""
        if self._table is None:
            # Records of several sizes may share their offsets, which must stay in order.
            owners = {id(found): index for index, (_, found) in enumerate(self._found)}
            rows = [
                (int.from_bytes(head, "little"), size, owners[id(found)])
                for head, (size, found) in self._expected.items()
            ]
            self._table = np.array(rows, np.uint64).T.copy()
        heads, sizes, owner_of_kind = self._table
        (offsets, kinds), place = np.empty((2, _RUN), np.uint32), c_int64(at)
        count = kernel(__file__, "step_over_records", *_ARGUMENTS)(
            np.frombuffer(self.data, np.uint8).ctypes.data,
            *(place, stop, 256**self._head_size - 1),
            *(heads.ctypes.data, sizes.ctypes.data, len(heads)),
            *(offsets.ctypes.data, kinds.ctypes.data, _RUN),
        )
        offsets, owned_by = offsets[:count], owner_of_kind.astype(np.int32)[kinds[:count]]
        for owner in np.flatnonzero(np.bincount(owned_by)).tolist():
            mine, found = offsets[owned_by == owner], self._found[owner][1]
            if isinstance(found, array):
                found.frombytes(mine.tobytes())
            else:
                found.append(int(mine[-1]))
        return place.value

    def drop_record_before(self, at: int) -> int | None:
        """Forget the record that ends at `at`, if there is one, and return where it starts."""
        for size, found in self._found:
            if found and found[-1] + size == at:
                return int(found.pop())
        return None


def _mapped(path: Path) -> mmap.mmap:
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
