"""What the checks before a flight find."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from gustline.files import InputError


@dataclass(frozen=True)
class Finding:
    """One thing that is wrong. Both texts are whole sentences."""

    problem: str
    cure: str
    parameters: Mapping[str, float] = field(default_factory=dict)
    """The values that cure it, where parameters can."""
    refuses: bool = True
    """Else it is only a warning."""

    def __str__(self) -> str:
        return f"{self.problem} {self.cure}"


class LinkError(RuntimeError):
    """The vehicle did not do what was asked, or may not be asked."""


class NotReady(InputError):
    """The vehicle is not fit to be flown. Each of its `findings` has a `problem` and a `cure`."""

    def __init__(self, findings: Iterable[Finding]) -> None:
        self.findings = [finding for finding in findings if finding.refuses]
        super().__init__("\n".join(["not ready to fly.", *(f"- {f}" for f in self.findings)]))
