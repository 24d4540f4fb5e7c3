"""From an address to a flight, for the command line and for Python: check, compile and fly."""

import atexit
import logging
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Generic, TypeVar

from gustline.control import Settings
from gustline.files.documents import require
from gustline.link.base import Link
from gustline.link.contact import Contact
from gustline.link.findings import Finding, LinkError, NotReady
from gustline.link.options import AutopilotOptions
from gustline.link.process import make_punctual
from gustline.link.recording import Inputs, dated_folder, recorded, reserved
from gustline.link.session import attended
from gustline.trajectory import Trajectory
from gustline.vehicle import Vehicle

_log = logging.getLogger(__name__)

_Contact = TypeVar("_Contact", bound=Contact)
_Link = TypeVar("_Link", bound=Link)


@dataclass(frozen=True, kw_only=True)
class Wishes:
    """The flags of those names. With none, Gustline arms, switches and writes nothing."""

    check: bool = False
    set_parameters: bool = False
    engage: bool = False
    arm: bool = False


class Transport(ABC, Generic[_Contact, _Link]):
    NAME: ClassVar[str]

    def __init__(self, vehicle: Vehicle, options: AutopilotOptions) -> None:
        if not isinstance(vehicle, Vehicle):
            raise TypeError(f"vehicle must be a Vehicle, such as Vehicle.load({vehicle!r})")
        Settings.load(options.settings)
        self._options = options

    @abstractmethod
    def _connect(self, stack: ExitStack) -> _Contact: ...

    @abstractmethod
    def _check(self, contact: _Contact, patience: float) -> list[Finding]: ...

    @abstractmethod
    def _check_flight(
        self, contact: _Contact, path: Trajectory | None, wishes: Wishes
    ) -> Iterable[Finding]:
        """What is wrong with this flight, on a vehicle that is fit."""

    @abstractmethod
    def _link(self, contact: _Contact) -> _Link: ...

    @abstractmethod
    def _fly(self, link: _Link, path: Trajectory | None, wishes: Wishes) -> None: ...

    def run(self, path: Trajectory | None, wishes: Wishes, inputs: Inputs = ()) -> bool:
        """Say whether the checks passed, and the flight, if any, ended as it was meant to."""
        with ExitStack() as stack:
            if not wishes.check:
                folder = self._options.out or dated_folder(self.NAME)
                draft = stack.enter_context(reserved(folder, inputs))
            contact = self._connect(stack)
            if not (ready := self._passes(contact, path, wishes)) or wishes.check:
                return ready
            _log.info("Compiling the controller...")
            link = self._link(contact)
            try:
                with attended(link, draft):
                    self._fly(link, path, wishes)
            except (LinkError, NotReady) as error:
                _log.error("error: %s", error)
                return False
            # With no path, the pilot's taking over is the flight's proper end.
            return link.ending is None or (path is None and link.overruled)

    def open(self) -> _Link:
        """A link that has passed its checks, and runs on between calls."""
        options = self._options
        require(options.offset is None, "`offset` is the command's. Use `Trajectory.shifted`.")
        with ExitStack() as stack:
            draft = options.out and stack.enter_context(reserved(Path(options.out), ()))
            contact = self._connect(stack)
            findings = self._check(contact, options.patience)
            if not contact.passed:
                raise NotReady(findings)
            for finding in findings:
                _log.warning("%s", finding)
            link = self._link(contact)
            if draft:
                stack.enter_context(recorded(link.supervisor, draft))
            atexit.register(link.close)  # A program that ends without it would drop the vehicle.
            stack.callback(atexit.unregister, link.close)
            link.after_close.push(stack.pop_all())
        make_punctual()
        link.keep_alive()
        return link

    def _passes(self, contact: _Contact, path: Trajectory | None, wishes: Wishes) -> bool:
        print(contact.title)
        patience = self._options.patience
        findings = self._check(contact, 0.0 if wishes.check else patience)
        cures = {name: value for each in findings for name, value in each.parameters.items()}
        if cures and wishes.set_parameters:
            contact.set_parameters(cures)
            findings = self._check(contact, patience)
        findings += self._check_flight(contact, path, wishes)
        if math.isfinite(contact.delay):
            print(f"Delay {1000 * contact.delay:.0f} ms")
        for finding in findings:
            print(f"{'Refused' if finding.refuses else 'Warning'}: {finding}")
        if any(finding.parameters for finding in findings):
            print("On the ground, --set-parameters writes those values.")
        ready = not any(finding.refuses for finding in findings)
        print("Ready to fly." if ready else "Not ready to fly.", flush=True)
        return ready
