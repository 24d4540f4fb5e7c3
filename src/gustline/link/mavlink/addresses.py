"""The wires that an address names: UDP, TCP and serial.

pymavlink's own `mavlink_connection` would also run a program, or replay a file, of that name.
"""

import re
import select
import socket
import time
from contextlib import suppress

import serial

from gustline.files import InputError
from gustline.files.documents import require
from gustline.link.mavlink.wire import Wire

_NETWORK = re.compile(r"(udp|udpin|udpout|tcp):(?://)?(?:([^:]*):)?(\d{1,5})", re.IGNORECASE)
_SERIAL = re.compile(r"(?:serial:(?://)?)?(/.+?|COM\d+)(?:[:,](\d{3,8}))?", re.IGNORECASE)
_BAUD = 921_600
_BACKLOG = 1024  # bytes yet to be sent, past which a command would come too late
_MOST = 65_536  # bytes in one read


def open_wire(address: str) -> Wire:
    try:
        if network := _NETWORK.fullmatch(address.strip()):
            kind, place = network[1].lower(), (network[2] or "127.0.0.1", int(network[3]))
            require(0 < place[1] < 65_536, f"{address}: give a port from 1 to 65535.")
            if kind == "tcp":
                return Caller(socket.create_connection(place, timeout=5))
            return _udp(place, listens=kind != "udpout")
        if device := _SERIAL.fullmatch(address.strip()):
            return Serial(device[1], int(device[2] or _BAUD))
    except InputError:
        raise
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"{address}: cannot be opened: {reason}.") from None
    raise InputError(
        f"{address!r} is no address. Give udp:14550 to listen, udpout:HOST:PORT, tcp:HOST:PORT, "
        "or a serial port as in /dev/ttyAMA0:921600."
    )


def _udp(place: tuple[str, int], listens: bool) -> Wire:
    channel = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    try:
        (channel.bind if listens else channel.connect)(place)
    except Exception:
        channel.close()
        raise
    return Listener(channel) if listens else Caller(channel)


class Caller:
    """A connected socket. One that breaks is silent, as a cut cable is."""

    def __init__(self, channel: socket.socket) -> None:
        self._channel = channel
        channel.setblocking(False)
        if channel.type == socket.SOCK_STREAM:
            channel.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    now = staticmethod(time.monotonic_ns)

    def read(self, timeout: float) -> bytes:
        if not select.select([self._channel], [], [], timeout)[0]:
            return b""
        with suppress(OSError):
            if data := self._take():
                return data
        time.sleep(min(timeout, 0.002))  # A closed socket is always ready.
        return b""

    def write(self, packet: bytes) -> None:
        with suppress(OSError):
            self._channel.send(packet)

    def close(self) -> None:
        self._channel.close()

    def _take(self) -> bytes:
        return self._channel.recv(_MOST)


class Listener(Caller):
    """A UDP port that anyone may send to. It writes only to its `peer`."""

    sender: tuple[str, int] | None = None
    """Of the last read."""
    peer: tuple[str, int] | None = None

    def write(self, packet: bytes) -> None:
        if self.peer:
            with suppress(OSError):
                self._channel.sendto(packet, self.peer)

    def _take(self) -> bytes:
        data, self.sender = self._channel.recvfrom(_MOST)
        return data


class Serial:
    def __init__(self, device: str, baud: int) -> None:
        self._port = serial.Serial(device, baud, timeout=0, write_timeout=0, exclusive=True)

    now = staticmethod(time.monotonic_ns)

    def read(self, timeout: float) -> bytes:
        # Setting the port's own timeout would configure the device anew at each read.
        end = time.monotonic() + timeout
        while True:
            with suppress(OSError):
                if data := self._port.read(_MOST):
                    return data
            if time.monotonic() >= end:
                return b""
            time.sleep(0.0005)

    def write(self, packet: bytes) -> None:
        with suppress(OSError):
            if self._port.out_waiting < _BACKLOG:
                self._port.write(packet)

    def close(self) -> None:
        self._port.close()
