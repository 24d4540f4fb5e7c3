"""What a validation found, and the file that holds it."""

import os
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Literal, Self

import msgspec

from gustline.files import REPORT_FILE, Draft, claim, write_text
from gustline.files.documents import Document, versioned
from gustline.identify.result import Numbers, read_json

VALIDATION_FILE = "validation.json"

Status = Literal["agrees", "contradicted", "stand-in"]


class Check(Document, frozen=True, kw_only=True):
    """One value of the vehicle file, against the 95% interval of what acted in one flight."""

    name: str
    unit: str
    claimed: float
    value: float
    low: float
    high: float
    status: Status
    """`stand-in` is a value that the file marks as a guess, and that the flight contradicts."""
    hint: str = ""
    """What else could be at fault."""


class Residual(Document, frozen=True, kw_only=True):
    """A force [N] or torque [N m] in the body frame: what the IMU felt, less the vehicle file's."""

    name: str
    unit: str
    steady: float  # the mean
    rms: float  # about the mean
    swing: float  # the RMS of what the IMU felt, about its own mean
    time: Numbers  # s, along stretches of flight that are laid end to end
    measured: Numbers
    predicted: Numbers


class Drift(Document, frozen=True, kw_only=True):
    """The RMS error of one part of the state, as it is predicted open loop."""

    name: str
    unit: str
    horizons: Numbers  # s
    errors: Numbers
    unmodelled: Numbers
    """The same for no model at all, which keeps the velocity and the body rates as they are."""


class FlightScore(Document, frozen=True, kw_only=True):
    source: str
    airtime: float  # s
    checks: tuple[Check, ...]
    wrong_layout: str | None = None
    """How the flight contradicts the rotors' order or spin. It is then checked no further."""
    residuals: tuple[Residual, ...]
    prediction: tuple[Drift, ...]


class Validation(Document, frozen=True, kw_only=True):
    """A vehicle file's score on some flights."""

    format: Literal[1] = 1
    """The file's version."""
    vehicle: str
    """Its name."""
    verdict: Literal["pass", "fail"]
    """Either "pass" or "fail"."""
    summary: str
    """The verdict in words."""
    contradicted: tuple[str, ...]
    """The names of the values at fault."""
    untested: dict[str, str]
    """For each value that no flight could test: why, and what would."""
    warnings: tuple[str, ...]
    """What was wrong with the logs."""
    flights: tuple[FlightScore, ...]
    """For each, its checks, residuals and prediction."""

    @property
    def passed(self) -> bool:
        """Whether the verdict is a pass."""
        return self.verdict == "pass"

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read `path`: a validation.json, or a folder that holds one."""
        return read_json(Path(path), cls, VALIDATION_FILE, "validate")

    def save(self, folder: str | os.PathLike[str]) -> list[Path]:
        """Write validation.json into `folder`. Returns the paths written."""
        with claim_folder(folder) as draft:
            self.write(draft)
            return draft.commit()

    def write(self, draft: Draft) -> None:
        """Write the file of `save` into a draft from `claim_folder`."""
        write_text(draft / VALIDATION_FILE, msgspec.json.encode(versioned(self)).decode())


def claim_folder(
    folder: str | os.PathLike[str], inputs: Iterable[str | os.PathLike[str] | None] = ()
) -> AbstractContextManager[Draft]:
    """Reserve every file that a validation may have."""
    return claim(folder, "validation", (VALIDATION_FILE, REPORT_FILE), inputs)
