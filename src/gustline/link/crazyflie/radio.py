"""Packets to and from a Crazyflie, and the time. A simulation in lockstep brings its own."""

import threading
import time
from collections import deque
from typing import Any, Protocol

from gustline.files import InputError
from gustline.files.documents import require
from gustline.link.clock import Clock
from gustline.link.crazyflie.packets import STREAMED

_SCHEMES = ("radio://", "usb://", "udp://", "tcp://")
_RESERVED_BITS = 0x0C  # of a header; the radio counts packets in them
_MOST_WAITING = 64


class Radio(Clock, Protocol):
    def read(self, timeout: float) -> bytes:
        """One packet, or none after `timeout` [s]."""

    def write(self, packet: bytes) -> None:
        """Never blocks. Packets keep their order."""

    def close(self) -> None: ...


class CflibRadio:
    """One of cflib's drivers alone: its `Crazyflie` class stops the motors when it disconnects."""

    def __init__(self, uri: str) -> None:
        require(
            uri.startswith(_SCHEMES),
            f"{uri!r} is no Crazyflie's URI; give one such as radio://0/80/2M/E7E7E7E7E7.",
        )
        try:
            from cflib import crtp
            from cflib.crtp.crtpstack import CRTPPacket
        except ImportError:
            raise InputError(
                "a Crazyflie needs cflib, which is GPL. Run: pip install 'gustline[crazyflie]'"
            ) from None
        if not crtp.CLASSES:
            crtp.init_drivers()
        try:
            # An error that the driver reports later shows as silence, which the link acts on.
            self._driver: Any = crtp.get_link_driver(uri, None, lambda _: None)
        except Exception as error:  # cflib raises the base class
            raise InputError(f"{uri}: {error}. Check the URI and the radio's plug.") from None
        require(self._driver is not None, f"{uri}: cflib has no driver for it. Check the URI.")
        self._packet = CRTPPacket
        self._waiting: deque[bytes] = deque(maxlen=_MOST_WAITING)
        self._changed, self._closed = threading.Condition(), False
        # A driver's `send_packet` blocks for up to 2 s while the vehicle does not answer.
        self._sender = threading.Thread(target=self._send_all, name="gustline-radio", daemon=True)
        self._sender.start()

    def now(self) -> int:
        return time.monotonic_ns()

    def read(self, timeout: float) -> bytes:
        packet = self._driver.receive_packet(timeout)
        return bytes([packet.header & ~_RESERVED_BITS, *packet.data]) if packet else b""

    def write(self, packet: bytes) -> None:
        with self._changed:
            if packet.startswith(STREAMED):
                for old in [each for each in self._waiting if each[0] == packet[0]]:
                    self._waiting.remove(old)
            self._waiting.append(packet)
            self._changed.notify()

    def close(self) -> None:
        with self._changed:
            if self._closed:
                return
            self._closed = True
            self._changed.notify()
        self._sender.join(0.5)
        self._waiting.clear()
        self._driver.close()

    def _send_all(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._closed)
                if not self._waiting:
                    return
                packet = self._waiting.popleft()
            self._driver.send_packet(self._packet(packet[0], packet[1:]))
