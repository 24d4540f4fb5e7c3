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
        self._in_step = True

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
        # Another dialect's message has no checksum that we know, so only its place vouches for it.
        return size if kind in mavlink.mavlink_map or self._in_step else 0
