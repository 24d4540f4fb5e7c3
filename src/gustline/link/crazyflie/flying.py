"""How a Crazyflie's flight begins and ends."""

import logging
import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing

from gustline.link.crazyflie.checks import check, path_findings, thrust_findings
from gustline.link.crazyflie.connection import Connection, Locate
from gustline.link.crazyflie.link import CrazyflieLink
from gustline.link.crazyflie.options import CrazyflieOptions
from gustline.link.crazyflie.radio import Radio
from gustline.link.crazyflie.thrust import FULL_THRUSTS
from gustline.link.findings import Finding, NotReady
from gustline.link.transport import Transport, Wishes
from gustline.trajectory import Trajectory
from gustline.vehicle import Vehicle

_log = logging.getLogger(__name__)

_LEAST_HEIGHT = 0.5  # m, of a take-off, which clears the ground effect


class Crazyflie(Transport[Connection, CrazyflieLink]):
    NAME = "crazyflie"

    def __init__(
        self,
        open_radio: Callable[[], Radio],
        vehicle: Vehicle,
        options: CrazyflieOptions,
        locate: Locate | None = None,
    ) -> None:
        super().__init__(vehicle, options)
        self._open_radio, self._arguments = open_radio, (vehicle, options, locate)

    def _connect(self, stack: ExitStack) -> Connection:
        radio = stack.enter_context(closing(self._open_radio()))
        _log.info("Connecting...")
        return Connection(radio, *self._arguments)

    def _check(self, contact: Connection, patience: float) -> list[Finding]:
        return check(contact, patience)

    def _check_flight(
        self, contact: Connection, path: Trajectory | None, wishes: Wishes
    ) -> Iterator[Finding]:
        if (reading := contact.reading) is None:
            return
        if path:
            most = max(FULL_THRUSTS.get(contact.device, [math.inf]))
            yield from path_findings(path, reading)
            yield from thrust_findings(path, contact.vehicle, most)
        if not (reading.aloft or wishes.arm or wishes.check):
            yield Finding("The vehicle is on the ground.", "Add --arm to have it take off.")

    def _link(self, contact: Connection) -> CrazyflieLink:
        return CrazyflieLink(contact)

    def _fly(self, link: CrazyflieLink, path: Trajectory | None, wishes: Wishes) -> None:
        link.wait(0.1)
        reading = link.connection.reading
        assert reading is not None
        if wishes.arm and not reading.aloft:
            rise = path.evaluate(0.0)[2] - reading.state.position[2] if path else 0.0
            link.take_off(max(rise, _LEAST_HEIGHT))
        link.engage()
        if path is None:
            link.wait(until=lambda: not link.engaged)
        elif findings := list(thrust_findings(path, link.connection.vehicle, link.full_thrust)):
            raise NotReady(findings)
        else:
            link.fly(path)
