"""`gustline identify`."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from gustline.cli.arguments import JsonOption
from gustline.cli.pages import OpenOption, show_page
from gustline.cli.progress import progress_bar
from gustline.cli.reading import ColumnsOption, read_flights
from gustline.files import REPORT_FILE, InputError


def command(
    logs: Annotated[
        list[Path], typer.Argument(metavar="LOG...", help="Flight logs of one vehicle, pooled.")
    ],
    vehicle: Annotated[
        str | None, typer.Option(help="A frame file (mass and rotors), vehicle file or preset.")
    ] = None,
    mass: Annotated[
        float | None, typer.Option(help="The mass as flown [kg]. Overrides that of --vehicle.")
    ] = None,
    arm: Annotated[
        float | None,
        typer.Option(help="Centre to rotor [m]. With --mass, for a log that knows its own layout."),
    ] = None,
    method: Annotated[
        str, typer.Option(help="'joint', or 'ls' for staged least squares, which noise biases.")
    ] = "joint",
    columns: ColumnsOption = None,
    out: Annotated[Path, typer.Option(help="The folder to write to.")] = Path("identified"),
    show: OpenOption = False,
    as_json: JsonOption = False,
) -> None:
    """Find a vehicle's values, with 95% intervals, from its flight logs."""
    import msgspec

    from gustline.identify.flights.pooling import frame_from_logs
    from gustline.identify.pipeline import identify_pool, prepared
    from gustline.identify.result import claim_folder
    from gustline.identify.summary import identification_lines
    from gustline.vehicle import Frame

    if (vehicle is None) == (arm is None) or (vehicle is None and mass is None):
        raise InputError("give either --vehicle FRAME.toml, or --mass and --arm.")
    with claim_folder(out, [*logs, vehicle, columns]) as draft:
        given = None if vehicle is None else Frame.load(vehicle)
        flights = read_flights(logs, columns)
        frame = frame_from_logs(flights, given, mass, arm)
        with progress_bar("Identifying") as progress:
            pool = prepared(flights, frame, method, progress)
            del flights  # A long log is most of the memory.
            result = identify_pool(pool, method, progress)
        from gustline.report import write_report  # only now, for the same reason

        result.write(draft)
        write_report(result, draft / REPORT_FILE)
        written = draft.commit()
    show_page(out / REPORT_FILE, show)

    for warning in result.warnings:
        print(f"warning: {warning}", file=sys.stderr)
    if as_json:
        parts = {"parameters": result.parameters, "undetermined": result.undetermined}
        print(json.dumps(msgspec.to_builtins(parts)))
    else:
        print(*identification_lines(result), sep="\n")
        print(f"\nWrote {', '.join(map(str, written))}")
