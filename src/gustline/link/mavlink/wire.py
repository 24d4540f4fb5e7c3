"""Bytes to and from an autopilot, and the time. A simulation in lockstep brings its own."""

from typing import Protocol

from gustline.link.clock import Clock


class Wire(Clock, Protocol):
    def read(self, timeout: float) -> bytes:
        """What has arrived, after at most `timeout` [s]. With nothing to give, time must pass."""

    def write(self, packet: bytes) -> None:
        """Never blocks. What cannot be sent is lost."""

    def close(self) -> None: ...
