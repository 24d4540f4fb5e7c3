"""`gustline validate`."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from gustline.cli.arguments import JsonOption
from gustline.cli.pages import OpenOption, show_page
from gustline.cli.progress import progress_bar
from gustline.cli.reading import ColumnsOption, read_flights
from gustline.files import REPORT_FILE, write_text


def command(
    vehicle: Annotated[str, typer.Argument(metavar="VEHICLE", help="A vehicle file or preset.")],
    logs: Annotated[
        list[Path], typer.Argument(metavar="LOG...", help="Flights that it was not fitted to.")
    ],
    columns: ColumnsOption = None,
    out: Annotated[Path, typer.Option(help="The folder to write to.")] = Path("validated"),
    show: OpenOption = False,
    as_json: JsonOption = False,
) -> None:
    """Check a vehicle file against flight logs. Exits with 1 if they contradict it."""
    from gustline.identify.validation.result import claim_folder
    from gustline.identify.validation.scoring import each_flight, validate_flights
    from gustline.identify.validation.summary import validation_lines, without_traces
    from gustline.vehicle import Vehicle

    with claim_folder(out, [*logs, vehicle, columns]) as draft:
        claimed = Vehicle.load(vehicle)
        flights = read_flights(logs, columns)
        with progress_bar("Validating") as progress:
            pools, too_short = each_flight(flights, claimed, progress)
            del flights  # A long log is most of the memory.
            result = validate_flights(pools, too_short, claimed, progress)
        from gustline.report.validation import validation_page  # only now, for the same reason

        result.write(draft)
        write_text(draft / REPORT_FILE, validation_page(result).html())
        written = draft.commit()
    show_page(out / REPORT_FILE, show)

    for warning in result.warnings:
        print(f"warning: {warning}", file=sys.stderr)
    if as_json:
        print(json.dumps(without_traces(result)))
    else:
        print(*validation_lines(result), sep="\n")
        print(f"\nWrote {', '.join(map(str, written))}")
    if not result.passed:
        raise typer.Exit(1)
