"""What `gustline crazyflie` does, from the URI to the landing."""

import logging
import math
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass

from gustline.control import Settings
from gustline.link.crazyflie.checks import check, is_aloft, path_findings, thrust_findings
from gustline.link.crazyflie.connection import Connection
from gustline.link.crazyflie.link import CrazyflieLink
from gustline.link.crazyflie.options import CrazyflieOptions
from gustline.link.crazyflie.radio import Radio
from gustline.link.crazyflie.thrust import FULL_THRUSTS
from gustline.link.findings import Finding, LinkError, NotReady
from gustline.link.recording import Inputs, dated_folder, reserved
from gustline.link.session import attended
from gustline.trajectory import Trajectory
from gustline.vehicle import Vehicle

_log = logging.getLogger(__name__)

_LEAST_HEIGHT = 0.5  # m, of a take-off, which clears the ground effect


@dataclass(frozen=True, kw_only=True)
class Wishes:
    """The flags of those names. With none, Gustline takes over only a vehicle that hovers."""

    check: bool = False
    set_parameters: bool = False
    arm: bool = False


def run(
    open_radio: Callable[[], Radio],
    vehicle: Vehicle,
    path: Trajectory | None,
    options: CrazyflieOptions,
    wishes: Wishes,
    inputs: Inputs = (),
) -> bool:
    """Say whether the checks passed, and the flight, if any, ended as it was meant to."""
    Settings.load(options.settings)
    with ExitStack() as stack:
        if not wishes.check:
            draft = stack.enter_context(reserved(options.out or dated_folder("crazyflie"), inputs))
        radio = stack.enter_context(closing(open_radio()))
        _log.info("Connecting...")
        connection = Connection(radio, vehicle, options)
        if not _passes(connection, path, wishes):
            return False
        if wishes.check:
            return True
        _log.info("Compiling the controller...")
        link = CrazyflieLink(connection)
        try:
            with attended(link, draft):
                _fly(link, path, wishes)
        except (LinkError, NotReady) as error:
            _log.error("error: %s", error)
            return False
        return link.ending is None


def _passes(connection: Connection, path: Trajectory | None, wishes: Wishes) -> bool:
    print(connection.title)
    patience = 0.0 if wishes.check else connection.options.patience
    findings, reading = check(connection, patience), connection.reading
    cures = {name: value for finding in findings for name, value in finding.parameters.items()}
    if cures and wishes.set_parameters and reading and not is_aloft(reading):
        connection.set_parameters(cures)
        findings, reading = check(connection, connection.options.patience), connection.reading
    if path and reading:
        most = max(FULL_THRUSTS.get(connection.device, [math.inf]))
        findings += [
            *path_findings(path, reading),
            *thrust_findings(path, connection.vehicle, most),
        ]
    if reading and not (is_aloft(reading) or wishes.arm or wishes.check):
        findings.append(Finding("The vehicle is on the ground.", "Add --arm to have it take off."))
    if math.isfinite(connection.delay):
        print(f"Delay {1000 * connection.delay:.0f} ms")
    for finding in findings:
        print(f"{'Refused' if finding.refuses else 'Warning'}: {finding}")
    if any(finding.parameters for finding in findings):
        print("On the ground, --set-parameters writes those values.")
    ready = not any(finding.refuses for finding in findings)
    print("Ready to fly." if ready else "Not ready to fly.", flush=True)
    return ready


def _fly(link: CrazyflieLink, path: Trajectory | None, wishes: Wishes) -> None:
    link.wait(0.1)
    reading = link.connection.reading
    assert reading is not None
    if wishes.arm and not is_aloft(reading):
        rise = path.evaluate(0.0)[2] - reading.state.position[2] if path else 0.0
        link.take_off(max(rise, _LEAST_HEIGHT))
    link.engage()
    if path is None:
        link.wait(until=lambda: not link.engaged)
    elif findings := list(thrust_findings(path, link.connection.vehicle, link.full_thrust)):
        raise NotReady(findings)
    else:
        link.fly(path)
