"""A link for a Python program."""

import logging
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from gustline.files.documents import require
from gustline.link.findings import NotReady
from gustline.link.mavlink.addresses import open_wire
from gustline.link.mavlink.checks import check
from gustline.link.mavlink.connection import Connection
from gustline.link.mavlink.link import MavlinkLink
from gustline.link.mavlink.options import MavlinkOptions
from gustline.link.process import make_punctual
from gustline.link.recording import recorded, reserved
from gustline.vehicle import Vehicle

_log = logging.getLogger(__name__)


def open_link(address: str, vehicle: Vehicle, given: dict[str, Any]) -> MavlinkLink:
    if not isinstance(vehicle, Vehicle):
        raise TypeError(f"vehicle must be a Vehicle, such as Vehicle.load({vehicle!r})")
    options = MavlinkOptions(**given)
    require(options.offset is None, "`offset` is the command's. Use `Trajectory.shifted`.")
    with ExitStack() as stack:
        draft = options.out and stack.enter_context(reserved(Path(options.out), ()))
        wire = open_wire(address)
        stack.callback(wire.close)
        connection = Connection(wire, vehicle, options)
        findings = check(connection, options.patience)
        if any(finding.refuses for finding in findings):
            raise NotReady(findings)
        for finding in findings:
            _log.warning("%s", finding)
        link = MavlinkLink(connection, vehicle, options)
        if draft:
            stack.enter_context(recorded(link.supervisor, draft))
        link.after_close.push(stack.pop_all())
    make_punctual()
    link.keep_alive()
    return link
