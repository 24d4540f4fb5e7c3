"""`gustline inspect`."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from gustline.cli.progress import progress_bar


def command(
    log: Annotated[Path, typer.Argument(metavar="LOG", help="A flight log of any format.")],
    columns: Annotated[
        Path | None, typer.Option(help="A map of a table's or bag's columns, units and frames.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Show a log's signals, rates and airborne spans, and what it can determine."""
    import msgspec

    from gustline.identify.inspection import inspect_log
    from gustline.identify.summary import inspection_lines
    from gustline.logs import read_logs

    with progress_bar(f"Reading {log.name}") as progress:
        flights = [inspect_log(flight) for flight in read_logs(log, columns, progress=progress)]
    for flight in flights:
        for warning in flight.warnings:
            print(f"warning: {warning}", file=sys.stderr)
    if as_json:
        print(json.dumps({"flights": msgspec.to_builtins(flights)}))
    else:
        print("\n\n".join("\n".join(inspection_lines(flight)) for flight in flights))
