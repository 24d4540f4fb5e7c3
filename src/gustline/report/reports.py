"""From a result, or its file, to its page."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import msgspec

from gustline.files import InputError, atomic_path, claim, require_file, write_text
from gustline.files.documents import require
from gustline.files.tables import PARQUET_MAGIC, read_table
from gustline.report.comparison import comparison_page
from gustline.report.flight import flight_page
from gustline.report.page import Page, Table
from gustline.report.rehearsal_page import rehearsal_page
from gustline.report.results import METADATA_KEY, RESULTS_FILE, Results
from gustline.report.study import study_page
from gustline.sim import Flight
from gustline.sim.flight import MAX_RECORDING_BYTES
from gustline.sim.journal import JOURNAL_START, JOURNALS

if TYPE_CHECKING:
    from gustline.identify.result import Identification
    from gustline.identify.validation.result import Validation

COLUMN_WIDTH = 88.9  # mm: 3.5 in
_SAVED_FILES = ("flight.parquet", RESULTS_FILE, "identification.json", "validation.json")

Result: TypeAlias = "Flight | Results | Identification | Validation"


def write_report(result: Result, path: str | os.PathLike[str]) -> None:
    """Write the page of any `result` that `load_result` gives to the HTML file `path`."""
    write_text(path, page_of(result).html())


def export_report(
    result: Result,
    folder: str | os.PathLike[str],
    *,
    only: Sequence[str] = (),
    width: float = COLUMN_WIDTH,
) -> list[Path]:
    """Write a page's figures as SVG and PDF, and its tables as CSV and LaTeX. Returns the paths.

    Args:
        result: Any that `load_result` gives.
        folder: A file of the user's in the way there, or one that they edited, raises `InputError`.
        only: Picks some by their files' names, with or without a suffix.
        width: Of a figure [mm].
    """
    require(40 <= width <= 400, f"the width is {width:g}; give 40 to 400 mm.")
    page = page_of(result)
    exhibits = page.exhibits()
    files = {
        f"{name}.{suffix}": (name, suffix)
        for name, exhibit in exhibits.items()
        for suffix in (("csv", "tex") if isinstance(exhibit, Table) else ("svg", "pdf"))
    }
    if wanted := {name.lower() for name in only}:
        for unknown in sorted(wanted - {*files, *exhibits}):
            choices = ", ".join(exhibits)
            raise InputError(f"this page has no `{unknown}` to export. Choose from {choices}.")
        files = {file: parts for file, parts in files.items() if wanted & {file, parts[0]}}
    with claim(folder, "export", list(files)) as draft:
        for file, (name, suffix) in files.items():
            if isinstance(exhibit := exhibits[name], Table):
                text = exhibit.csv() if suffix == "csv" else exhibit.latex(name, page.title)
                write_text(draft / file, text)
            else:
                from gustline.report.paper import rendered  # loads Matplotlib, which is slow

                with atomic_path(draft / file) as scratch:
                    scratch.write_bytes(rendered(exhibit, suffix, width / 25.4))
        return draft.commit()


def page_of(result: Result) -> Page:
    if isinstance(result, Flight):
        return flight_page(result)
    if isinstance(result, Results):
        pages = {"comparison": comparison_page, "study": study_page, "rehearsal": rehearsal_page}
        return pages[result.plan.kind](result)
    from gustline.identify import Validation
    from gustline.report.identification import identification_page
    from gustline.report.validation import validation_page

    if isinstance(result, Validation):
        return validation_page(result)
    return identification_page(result)


def load_result(path: str | os.PathLike[str]) -> Result:
    """Read a saved `Flight`, `Identification`, `Validation` or `Results` from a file or folder.

    Args:
        path: The result's own file, or the folder that a command wrote.
    """
    file = require_file(saved_file(Path(path)), MAX_RECORDING_BYTES)
    with file.open("rb") as stream:
        start = stream.read(len(JOURNAL_START))
    if start == JOURNAL_START:
        return Flight.load(file)
    if start.startswith(PARQUET_MAGIC):
        is_study = METADATA_KEY in read_table(file, max_bytes=MAX_RECORDING_BYTES).metadata
        return Results.load(file) if is_study else Flight.load(file)
    keys = _keys(file) if start.startswith(b"{") else set()
    if keys is not None and not keys & {"undetermined", "verdict"}:
        beside = [str(file.with_name(name)) for name in _SAVED_FILES]
        wanted = " or ".join(filter(os.path.isfile, beside)) or (
            "the flight.parquet of `fly`, the results.parquet of `compare` or `sweep`, or the "
            "identification.json of `identify`"
        )
        raise InputError(f"{file}: is not a saved result that has a page. Give {wanted}.")
    from gustline.identify import Identification, Validation  # loads SciPy, unlike the others

    return (Validation if keys and "verdict" in keys else Identification).load(file)


def _keys(file: Path) -> set[str] | None:
    """A model is JSON too. A damaged file has None, and is left to a reader that says how."""
    try:
        return set(msgspec.json.decode(file.read_bytes(), type=dict[str, msgspec.Raw]))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None


def saved_files(folder: Path) -> list[Path]:
    """The results in a folder, with the flights that were cut short since they were written."""
    saved = list(filter(os.path.isfile, (folder / name for name in _SAVED_FILES)))
    since = max((file.stat().st_mtime for file in saved), default=0)
    journals = ((file, file.stat()) for file in sorted(folder.glob(JOURNALS)) if file.is_file())
    return saved + [file for file, stat in journals if stat.st_size and stat.st_mtime > since]


def saved_file(path: Path) -> Path:
    """The one result in a folder, or else `path` itself."""
    if not os.path.isdir(path):  # noqa: PTH112, for over-long names
        return path
    found = [file.name for file in saved_files(path)]
    if not found:
        raise InputError(f"{path}: holds none of {', '.join(_SAVED_FILES)}. Give a result's file.")
    if len(found) > 1:
        raise InputError(f"{path}: holds {' and '.join(found)}. Give the file that you mean.")
    return path / found[0]
