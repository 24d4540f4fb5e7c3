"""An autopilot that answers, before any controller is compiled for it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping

from gustline.link.clock import SECOND, Clock
from gustline.link.complaints import Complaints
from gustline.link.findings import Finding
from gustline.link.options import AutopilotOptions

_LONGEST_POLL = 0.01  # s


class Contact(ABC):
    def __init__(self, clock: Clock, options: AutopilotOptions) -> None:
        self.now, self.options = clock.now, options
        self.complaints = Complaints()
        self.passed = False
        """Whether the last checks refused nothing."""
        self.said = ""
        """The autopilot's last warning."""

    @property
    @abstractmethod
    def title(self) -> str:
        """Its kind and version."""

    @property
    @abstractmethod
    def delay(self) -> float:
        """From a state's stamp until its command acts, as measured [s]. NaN until it is."""

    @abstractmethod
    def poll(self, timeout: float) -> object:
        """Take in what comes within `timeout` [s], and return the newest state, if one came."""

    @abstractmethod
    def set_parameters(self, values: Mapping[str, float]) -> None:
        """Refuses while the vehicle flies."""

    def wait(self, seconds: float, until: Callable[[], object] = bool) -> bool:
        end = self.now() + round(seconds * SECOND)
        while not until() and (left := end - self.now()) > 0:
            self.poll(min(left / SECOND, _LONGEST_POLL))
        return bool(until())

    def inspect(self, look: Callable[[], list[Finding]], patience: float) -> list[Finding]:
        """What is wrong, refusals first. For `patience` [s] it waits for what time may cure."""
        end = self.now() + patience * SECOND
        while True:
            found = sorted(look(), key=lambda finding: not finding.refuses)
            refusals = [finding for finding in found if finding.refuses]
            self.passed = not refusals
            if all(finding.parameters for finding in refusals) or self.now() >= end:
                return found
