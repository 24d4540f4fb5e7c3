"""What `gustline mavlink` does, from the address to the landing."""

import logging
import math
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass

import numpy as np

from gustline.control import Settings
from gustline.link.findings import Finding, LinkError
from gustline.link.mavlink.addresses import open_wire
from gustline.link.mavlink.checks import check
from gustline.link.mavlink.connection import Connection
from gustline.link.mavlink.link import MavlinkLink
from gustline.link.mavlink.options import MavlinkOptions
from gustline.link.recording import Inputs, dated_folder, reserved
from gustline.link.session import attended
from gustline.trajectory import Trajectory
from gustline.vehicle import Vehicle

_log = logging.getLogger(__name__)

_LEAST_HEIGHT = 1.5  # m, of a take-off
_CLEARANCE = 0.2  # m, of a path above the ground
_FARTHEST_START = 50.0  # m


@dataclass(frozen=True, kw_only=True)
class Wishes:
    """The flags of those names. With none, only a pilot's switch puts Gustline in charge."""

    check: bool = False
    set_parameters: bool = False
    engage: bool = False
    arm: bool = False


def run(
    address: str,
    vehicle: Vehicle,
    path: Trajectory | None,
    options: MavlinkOptions,
    wishes: Wishes,
    inputs: Inputs,
) -> bool:
    """Say whether the checks passed, and the flight, if any, ended as it was meant to."""
    Settings.load(options.settings)
    with ExitStack() as stack:
        if not wishes.check:
            draft = stack.enter_context(reserved(options.out or dated_folder("mavlink"), inputs))
        wire = stack.enter_context(closing(open_wire(address)))
        _log.info("Listening for an autopilot...")
        connection = Connection(wire, vehicle, options)
        if not _passes(connection, path, wishes):
            return False
        if wishes.check:
            return True
        _log.info("Compiling the controller...")
        link = MavlinkLink(connection, vehicle, options)
        try:
            with attended(link, draft):
                _fly(link, path, wishes)
        except LinkError as error:
            _log.error("error: %s", error)
            return False
        # With no path, the pilot's switch is the flight's proper end.
        return link.ending is None or (path is None and link.overruled)


def _passes(connection: Connection, path: Trajectory | None, wishes: Wishes) -> bool:
    print(connection.title)
    patience = 0.0 if wishes.check else connection.options.patience
    findings = check(connection, patience)
    cures = {name: value for finding in findings for name, value in finding.parameters.items()}
    if cures and wishes.set_parameters:
        connection.set_parameters(cures)
        findings = check(connection)
    findings += _path_findings(connection, path)
    if math.isfinite(connection.delay):
        print(f"Delay {1000 * connection.delay:.0f} ms")
    for finding in findings:
        print(f"{'Refused' if finding.refuses else 'Warning'}: {finding}")
    if any(finding.parameters for finding in findings):
        print("--set-parameters writes those values.")
    ready = not any(finding.refuses for finding in findings)
    print("Ready to fly." if ready else "Not ready to fly.", flush=True)
    return ready


def _path_findings(connection: Connection, path: Trajectory | None) -> Iterator[Finding]:
    if path is None or connection.reading is None:
        return
    here, aloft = connection.reading.state.position, connection.autopilot.airborne
    points = path.evaluate(np.linspace(0, path.duration, 2000))[:, :3]
    lowest, ground = points[:, 2].min(), 0.0 if aloft else here[2]
    if lowest < ground + _CLEARANCE:
        yield Finding(
            f"The path comes down to z = {lowest:.1f} m, and the "
            f"{'origin' if aloft else 'ground'} is at {ground:.1f} m.",
            "Raise it with --offset 0,0,HEIGHT.",
            refuses=not aloft or here[2] > 0,  # Below the origin, that says nothing of the ground.
        )
    if (distance := math.dist(here[:2], points[0, :2])) > _FARTHEST_START:
        yield Finding(
            f"The path starts {distance:.0f} m from the vehicle, which is at x = {here[0]:.0f} m "
            f"east and y = {here[1]:.0f} m north.",
            "Move it with --offset, or fly nearer.",
        )


def _fly(link: MavlinkLink, path: Trajectory | None, wishes: Wishes) -> None:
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
