"""What an identification found, and the files that hold it."""

import os
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Literal, Self

import msgspec
import numpy as np

from gustline.files import REPORT_FILE, Draft, InputError, claim, require_file, write_text
from gustline.files.documents import Document, T, Vector, convert, versioned
from gustline.files.sharing import shareable_names, with_shareable_names
from gustline.vehicle import Vehicle

MAX_BYTES = 50_000_000
VEHICLE_FILE, RESULT_FILE, MODEL_FILE = "vehicle.toml", "identification.json", "model.json"
SETTINGS_FILE, SCENARIO_FILE = "settings.toml", "scenario.toml"

Numbers = tuple[float, ...]


class Estimate(Document, frozen=True, kw_only=True):
    """A value with its 95% interval."""

    value: float
    """In `unit`."""
    low: float
    """The interval's lower end."""
    high: float
    """Its upper end."""
    unit: str
    """As text."""


class Span(Document, frozen=True, kw_only=True):
    """A part of a log."""

    source: str
    start: float  # s
    end: float  # s
    dropped: str | None = None
    """Why it was not used; None for flight that was."""


class Prediction(Document, frozen=True, kw_only=True):
    """One low-passed signal, against a model that was fitted without these samples."""

    name: str
    unit: str
    score: float
    """The share of its variance that the model explains (R²): at most 1, and maybe negative."""
    time: Numbers
    """[s] along the held-back stretches, laid end to end."""
    measured: Numbers
    predicted: Numbers


class ThrustCurve(Document, frozen=True, kw_only=True):
    """One rotor's steady thrust [N], with its 95% band."""

    throttle: Numbers
    thrust: Numbers
    low: Numbers
    high: Numbers
    flown: tuple[float, float]
    """The throttles between which the log has data. The rest is extrapolated."""
    voltage: float | None = None  # V


class DragSamples(Document, frozen=True, kw_only=True):
    """The force that thrust leaves unexplained, against airspeed, both in the body frame."""

    airspeeds: tuple[Vector, ...]  # m/s
    forces: tuple[Vector, ...]  # N
    noise_std: Vector  # N


class Identification(Document, frozen=True, kw_only=True):
    """A vehicle, and how far its logs bear out each of its values."""

    format: Literal[1, 2] = 2
    """The file's version."""
    method: str
    """"joint" or "ls"."""
    vehicle: Vehicle
    """The result, with stand-ins for what is undetermined."""
    parameters: dict[str, Estimate]
    """An `Estimate` for each value that the logs determine."""
    undetermined: dict[str, str]
    """For each value that the logs cannot give: why, and what would."""
    next_steps: tuple[str, ...] = ()
    """What to fly or log next, each said once."""
    warnings: tuple[str, ...] = ()
    """What was wrong with the logs."""
    spans: tuple[Span, ...] = ()
    """The stretches of each log that were used or dropped."""
    predictions: tuple[Prediction, ...] = ()
    """Measured against predicted signals, on data that the fit did not see."""
    thrust_curve: ThrustCurve | None = None
    """Thrust against throttle, where the logs hold commands."""
    drag_samples: DragSamples | None = None
    """Forces [N] against airspeeds [m/s] in the body frame, where the logs show drag."""
    avionics: dict[str, Estimate] = msgspec.field(default_factory=dict)
    """The rate loop's response, and the estimate's noise and lag."""
    avionics_undetermined: dict[str, str] = msgspec.field(default_factory=dict)
    """For each such value that is missing, why."""

    def __post_init__(self) -> None:
        """People pass this result on, so its logs lose the folders that they were read from."""
        names = shareable_names(span.source for span in self.spans)
        spans = (msgspec.structs.replace(span, source=names[span.source]) for span in self.spans)
        msgspec.structs.force_setattr(self, "spans", tuple(spans))
        warnings = (with_shareable_names(warning, names) for warning in self.warnings)
        msgspec.structs.force_setattr(self, "warnings", tuple(warnings))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read `path`: an identification.json, or a folder that holds one."""
        return read_json(Path(path), cls, RESULT_FILE, "identify")

    def save(self, folder: str | os.PathLike[str]) -> list[Path]:
        """Write the vehicle, this result, and any files of drag and avionics into `folder`.

        Returns their paths.
        """
        with claim_folder(folder) as draft:
            self.write(draft)
            return draft.commit()

    def write(self, draft: Draft) -> None:
        """Write the files of `save` into a draft from `claim_folder`."""
        self.vehicle.save(draft / VEHICLE_FILE)
        write_text(draft / RESULT_FILE, msgspec.json.encode(versioned(self)).decode())
        # These load the compiler, which nothing else here needs.
        if self.avionics:
            from gustline.identify.avionics import first_flight

            first_flight.write_settings(draft / SETTINGS_FILE, self.avionics)
            first_flight.write_scenario(draft / SCENARIO_FILE, self.avionics)
        if self.drag_samples is not None:
            from gustline.control.offline import model_from_drag_samples

            samples = map(np.array, msgspec.structs.astuple(self.drag_samples))
            model_from_drag_samples(self.vehicle, *samples).save(draft / MODEL_FILE)


def read_json(path: Path, schema: type[T], name: str, command: str) -> T:
    """Read the result of a command, given its file or the folder in which that has this `name`."""
    path = path / name if path.is_dir() else path
    try:
        values = msgspec.json.decode(require_file(path, MAX_BYTES).read_bytes())
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(
            f"{path}: is not JSON: {error}. Give the {name} of `gustline {command}`."
        ) from None
    return convert(values, schema, path)


def claim_folder(
    folder: str | os.PathLike[str], inputs: Iterable[str | os.PathLike[str] | None] = ()
) -> AbstractContextManager[Draft]:
    """Reserve every file that an identification may have."""
    names = (VEHICLE_FILE, RESULT_FILE, MODEL_FILE, SETTINGS_FILE, SCENARIO_FILE, REPORT_FILE)
    return claim(folder, "identification", names, inputs)
