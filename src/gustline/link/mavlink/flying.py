"""How a flight over MAVLink begins and ends."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, closing

from gustline.link.checks import path_findings
from gustline.link.findings import Finding
from gustline.link.mavlink.addresses import open_wire
from gustline.link.mavlink.checks import check
from gustline.link.mavlink.connection import Connection
from gustline.link.mavlink.link import MavlinkLink
from gustline.link.mavlink.options import MavlinkOptions
from gustline.link.transport import Transport, Wishes
from gustline.trajectory import Trajectory
from gustline.vehicle import Vehicle

_log = logging.getLogger(__name__)

_LEAST_HEIGHT = 1.5  # m, of a take-off
_FARTHEST_START = 50.0  # m


class Mavlink(Transport[Connection, MavlinkLink]):
    NAME = "mavlink"

    def __init__(self, address: str, vehicle: Vehicle, options: MavlinkOptions) -> None:
        super().__init__(vehicle, options)
        self._address, self._vehicle, self._own_options = address, vehicle, options

    def _connect(self, stack: ExitStack) -> Connection:
        wire = stack.enter_context(closing(open_wire(self._address)))
        _log.info("Listening for an autopilot...")
        return Connection(wire, self._vehicle, self._own_options)

    def _check(self, contact: Connection, patience: float) -> list[Finding]:
        return check(contact, patience)

    def _check_flight(
        self, contact: Connection, path: Trajectory | None, wishes: Wishes
    ) -> Iterator[Finding]:
        if path and contact.reading:
            here, aloft = contact.reading.state.position, contact.autopilot.airborne
            yield from path_findings(path, here, aloft, _FARTHEST_START)

    def _link(self, contact: Connection) -> MavlinkLink:
        return MavlinkLink(contact, self._vehicle, contact.options)

    def _fly(self, link: MavlinkLink, path: Trajectory | None, wishes: Wishes) -> None:
        if wishes.arm:
            assert link.connection.reading is not None
            ground = link.connection.reading.state.position[2]
            link.take_off(max(path.evaluate(0.0)[2] - ground if path else 0.0, _LEAST_HEIGHT))
        if wishes.arm or wishes.engage:
            link.engage()
        else:
            link.offer()
            again = "away and back " * (link.mode in link.autopilot.OBEDIENT_MODES)
            _log.info("In a hover, switch %sto %s.", again, link.autopilot.OBEDIENT_MODES[0])
            link.wait(until=lambda: link.engaged or link.ending)
        if path is None:
            link.wait(until=lambda: not link.engaged)
        elif link.fly(path) and wishes.arm:
            link.land()
