"""What an identification found, and the files that hold it."""

import os
from pathlib import Path
from typing import Literal, Self

import msgspec
import numpy as np

from gustline.files import InputError, require_file, write_text
from gustline.files.documents import Document, Vector, convert
from gustline.vehicle import Vehicle

MAX_BYTES = 50_000_000
VEHICLE_FILE, RESULT_FILE, MODEL_FILE = "vehicle.toml", "identification.json", "model.json"

Numbers = tuple[float, ...]


class Estimate(Document, frozen=True, kw_only=True):
    """A value with its 95% interval."""

    value: float
    low: float
    high: float
    unit: str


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

    format: Literal[1] = 1
    method: str
    vehicle: Vehicle
    parameters: dict[str, Estimate]
    undetermined: dict[str, str]
    """For each value that the logs cannot give: why, and what would."""
    next_steps: tuple[str, ...] = ()
    """What to fly or log next, each said once."""
    warnings: tuple[str, ...] = ()
    spans: tuple[Span, ...] = ()
    predictions: tuple[Prediction, ...] = ()
    thrust_curve: ThrustCurve | None = None
    drag_samples: DragSamples | None = None

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read an identification.json, or the one in a folder."""
        path = Path(path, RESULT_FILE) if Path(path).is_dir() else Path(path)
        try:
            values = msgspec.json.decode(require_file(path, MAX_BYTES).read_bytes())
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise InputError(
                f"{path}: is not JSON: {error}. Give the {RESULT_FILE} of `gustline identify`."
            ) from None
        return convert(values, cls, path)

    def save(self, folder: str | os.PathLike[str]) -> list[Path]:
        """Write the vehicle, this result and, where drag is known, its GP. Returns their paths."""
        vehicle, result, model = (Path(folder, name) for name in OUTPUT_FILES)
        self.vehicle.save(vehicle)
        write_text(result, msgspec.json.encode({"format": 1} | msgspec.to_builtins(self)).decode())
        if self.drag_samples is None:
            return [vehicle, result]
        # This loads the compiler, which nothing else here needs.
        from gustline.control.offline import model_from_drag_samples

        samples = map(np.array, msgspec.structs.astuple(self.drag_samples))
        model_from_drag_samples(self.vehicle, *samples).save(model)
        return [vehicle, result, model]


OUTPUT_FILES = (VEHICLE_FILE, RESULT_FILE, MODEL_FILE)
