"""From a result, or its file, to its page."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from gustline.files import InputError, require_file, write_text
from gustline.files.tables import PARQUET_MAGIC, read_table
from gustline.report.comparison import comparison_page
from gustline.report.flight import flight_page
from gustline.report.page import Page
from gustline.report.results import METADATA_KEY, RESULTS_FILE, Results
from gustline.report.study import study_page
from gustline.sim import Flight
from gustline.sim.flight import MAX_RECORDING_BYTES

if TYPE_CHECKING:
    from gustline.identify.result import Identification

_SAVED_FILES = ("flight.parquet", RESULTS_FILE, "identification.json")

Result: TypeAlias = "Flight | Results | Identification"


def write_report(result: Result, path: str | os.PathLike[str]) -> None:
    """Write the page of a flight, an identification, a comparison or a study."""
    write_text(path, page_of(result).html())


def page_of(result: Result) -> Page:
    if isinstance(result, Flight):
        return flight_page(result)
    if isinstance(result, Results):
        return (comparison_page if result.plan.kind == "comparison" else study_page)(result)
    from gustline.report.identification import identification_page

    return identification_page(result)


def load_result(path: str | os.PathLike[str]) -> Result:
    """Read what `fly`, `identify`, `compare` or `sweep` saved, given the file or its folder."""
    file = require_file(saved_file(Path(path)), MAX_RECORDING_BYTES)
    with file.open("rb") as stream:
        start = stream.read(4)
    if start == PARQUET_MAGIC:
        is_study = METADATA_KEY in read_table(file, max_bytes=MAX_RECORDING_BYTES).metadata
        return Results.load(file) if is_study else Flight.load(file)
    if not start.startswith(b"{"):
        raise InputError(f"{file}: is not a saved result. Give one of {', '.join(_SAVED_FILES)}.")
    from gustline.identify.result import Identification  # loads SciPy, which the others do without

    return Identification.load(file)


def saved_file(path: Path) -> Path:
    """The one result in a folder, or else `path` itself."""
    if not os.path.isdir(path):  # noqa: PTH112, for over-long names
        return path
    found = [name for name in _SAVED_FILES if (path / name).is_file()]
    if not found:
        raise InputError(f"{path}: holds none of {', '.join(_SAVED_FILES)}. Give a result's file.")
    if len(found) > 1:
        raise InputError(f"{path}: holds {' and '.join(found)}. Give the file that you mean.")
    return path / found[0]
