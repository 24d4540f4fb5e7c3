"""The container of ArduPilot's binary logs: records whose layouts its FMT records declare.

pymavlink's reader is not used, because its indexer ends the whole process on a damaged record.
"""

import struct
from array import array
from typing import Any

import numpy as np

from gustline.logs.decoding import CUT_OFF, DAMAGED, Progress, gather

HEAD = b"\xa3\x95"

_FMT, _FMT_LAYOUT = 0x80, struct.Struct("<3xBB4s16s64s")
_TYPES = {
    **{code: f"<{code}" for code in "bBhHiIqQfd"},
    "g": "<e",
    "M": "u1",
    "L": "<i",
    "n": "S4",
    "N": "S16",
    "Z": "S64",
    "a": "V64",
    "c": "<h",
    "C": "<H",
    "e": "<i",
    "E": "<I",
}
_HUNDREDTHS = "cCeE"
_PADDING = 528  # bytes that a log on a flash chip may trail, to fill its last page


class DataFlash:
    """An index of a log's records, by the name of their message."""

    def __init__(self, data: bytes, progress: Progress) -> None:
        self.warnings: list[str] = []
        self._data = data
        self._messages: dict[str, tuple[int, np.dtype[Any], str]] = {}
        self._sizes = [0] * 256
        self._sizes[_FMT] = _FMT_LAYOUT.size
        self._offsets = [array("q") for _ in range(256)]
        self._index(progress)

    def fields(self, name: str) -> dict[str, Any]:
        """A message's columns, scaled; empty if it was never logged."""
        if name not in self._messages:
            return {}
        key, record, codes = self._messages[name]
        records = gather(self._data, self._offsets[key], record)
        return {
            column: records[column] / 100 if code in _HUNDREDTHS else records[column]
            for column, code in zip((record.names or ())[1:], codes, strict=True)
            if len(records)
        }

    def _index(self, progress: Progress) -> None:
        data, sizes, offsets = self._data, self._sizes, self._offsets
        at = report_at = skipped = 0
        while at + 3 <= len(data):
            key = data[at + 2]
            end = at + sizes[key]
            if end > len(data):
                break
            if end > at and (data.startswith(HEAD, end) or self._only_padding_from(end)):
                if key == _FMT:
                    self._declare(at)
                offsets[key].append(at)
            else:  # with no record after it, this one's own end may be overwritten
                end = data.find(HEAD, at + 1)
                end = len(data) if end < 0 else end
                skipped += 0 if self._only_padding_from(at) else end - at
            at = end
            if at > report_at:
                progress(at / len(data))
                report_at += len(data) // 50
        if skipped:
            self.warnings.append(f"{DAMAGED}: {skipped:,} of {len(data):,} bytes")
        if at < len(data) and data[at] == HEAD[0]:
            self.warnings.append(CUT_OFF)

    def _only_padding_from(self, at: int) -> bool:
        return len(self._data) - at < _PADDING and self._data.find(HEAD, at) < 0

    def _declare(self, at: int) -> None:
        key, size, *texts = _FMT_LAYOUT.unpack_from(self._data, at)
        name, codes, columns = (text.split(b"\0")[0].decode("latin-1") for text in texts)
        if self._sizes[key] or size < 3:
            return
        self._sizes[key] = size
        try:
            fields = zip(columns.split(","), (_TYPES[code] for code in codes), strict=True)
            record = np.dtype([(" head", "V3"), *fields])
        except (KeyError, ValueError):
            return  # its records can still be stepped over
        if record.itemsize == size:
            self._messages[name] = (key, record, codes)
