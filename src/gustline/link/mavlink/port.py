"""Messages to and from one autopilot. Those of anyone else, and damaged ones, are counted."""

from collections.abc import Iterator

from gustline.link.clock import SECOND
from gustline.link.complaints import Complaints
from gustline.link.mavlink.addresses import Listener
from gustline.link.mavlink.autopilot import Request
from gustline.link.mavlink.dialect import Message, mavlink
from gustline.link.mavlink.framing import Framer
from gustline.link.mavlink.wire import Wire

DAMAGED, FOREIGN, LATE = "a damaged packet", "a foreign packet", "a late packet"

_MOST_READS = 500  # in a row, so that a flood cannot keep the link from its other work
_MOST_SENDERS = 16
_PEER_LOST = 2 * SECOND


def is_autopilot(message: Message) -> bool:
    is_heartbeat = message.get_type() == "HEARTBEAT"
    return is_heartbeat and message.autopilot != mavlink.MAV_AUTOPILOT_INVALID


class Port:
    def __init__(self, wire: Wire, source_system: int, complaints: Complaints) -> None:
        self.wire, self._complaints = wire, complaints
        self._codec = mavlink.MAVLink(wire, source_system, mavlink.MAV_COMP_ID_ONBOARD_COMPUTER)
        self._framers: dict[object, Framer] = {}
        self._heard: int | None = None
        self.target: tuple[int, int] = (0, 0)
        """The autopilot's system and component. Until it is chosen, everyone is heard."""

    def send(self, message: Message) -> None:
        self._codec.send(message)

    def request(self, request: Request) -> None:
        values = (*request.parameters, *[0.0] * 7)[:7]
        self._codec.command_long_send(*self.target, request.command, 0, *values)

    def receive(self, timeout: float) -> Iterator[Message]:
        """All that has arrived, after at most `timeout` [s]."""
        for count in range(_MOST_READS):
            if not (data := self.wire.read(0.0 if count else timeout)):
                return
            for message in self._framer().feed(data):
                if message is None:
                    self._complaints.add(DAMAGED, "its checksum is wrong")
                elif not any(self.target) or self._is_ours(message):
                    yield message
                else:  # Ground stations and cameras share a link as a matter of course.
                    self._complaints.tally(FOREIGN)

    def _framer(self) -> Framer:
        sender = self.wire.sender if isinstance(self.wire, Listener) else None
        framer = self._framers.pop(sender, None) or Framer()
        self._framers[sender] = framer
        if len(self._framers) > _MOST_SENDERS:
            del self._framers[next(iter(self._framers))]
        return framer

    def _is_ours(self, message: Message) -> bool:
        if (message.get_srcSystem(), message.get_srcComponent()) != self.target:
            return False
        wire = self.wire
        if not isinstance(wire, Listener):
            return True
        if self._heard is None or wire.now() - self._heard > _PEER_LOST:
            wire.peer = wire.sender
        if wire.sender == wire.peer:
            self._heard = wire.now()
        return wire.sender == wire.peer
