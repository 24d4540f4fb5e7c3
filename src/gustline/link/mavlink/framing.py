"""Messages out of a stream of bytes, in which a damaged packet costs no other one."""

import re
from collections.abc import Iterator

from gustline.link.mavlink.dialect import Message, mavlink

_START = re.compile(b"[\xfd\xfe]")
_SIGNATURE = 13  # bytes


class Framer:
    """pymavlink's own parser trusts a damaged length, and swallows the packets after it."""

    def __init__(self) -> None:
        self._codec, self._buffer = mavlink.MAVLink(None), bytearray()
        self._in_step, self._version = True, mavlink.PROTOCOL_MARKER_V1

    def feed(self, data: bytes) -> Iterator[Message | None]:
        """Each message that is now whole, and one None for each stretch of damage."""
        buffer = self._buffer
        buffer += data
        while len(buffer) >= 10 or (len(buffer) >= 8 and buffer[0] == mavlink.PROTOCOL_MARKER_V1):
            size = self._size()
            if size > len(buffer):
                return
            try:
                message = self._codec.decode(buffer[:size]) if size else None
            except (mavlink.MAVError, ValueError):
                message = None
            if message is None:
                start = _START.search(buffer, 1)
                del buffer[: start.start() if start else len(buffer)]
                if self._in_step:
                    yield None
            else:
                self._version = buffer[0]
                del buffer[:size]
                if message.get_msgId() >= 0:
                    yield message
            self._in_step = message is not None

    def _size(self) -> int:
        """Of the packet at the front, or 0 if none can start so."""
        start, length, flags = self._buffer[:3]
        if start == mavlink.PROTOCOL_MARKER_V1:
            kind, size = self._buffer[5], length + 8
        elif start == mavlink.PROTOCOL_MARKER_V2 and flags <= mavlink.MAVLINK_IFLAG_SIGNED:
            kind = int.from_bytes(self._buffer[7:10], "little")
            size = length + 12 + flags * _SIGNATURE
        else:
            return 0
        # Amid damage, waiting for the end of a false packet would hold up the true ones.
        is_likely = kind in mavlink.mavlink_map and start in (
            self._version,
            mavlink.PROTOCOL_MARKER_V2,
        )
        return size if self._in_step or is_likely else 0
