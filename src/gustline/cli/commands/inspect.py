"""`gustline inspect`."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from gustline.cli.arguments import JsonOption
from gustline.cli.reading import ColumnsOption, read_flights


def command(
    log: Annotated[Path, typer.Argument(metavar="LOG", help="A flight log of any format.")],
    columns: ColumnsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show a log's signals, rates and airborne spans, and what it can determine."""
    import msgspec

    from gustline.identify.inspection import inspect_log
    from gustline.identify.summary import inspection_lines

    flights = [inspect_log(flight) for flight in read_flights([log], columns)]
    for flight in flights:
        for warning in flight.warnings:
            print(f"warning: {warning}", file=sys.stderr)
    if as_json:
        print(json.dumps({"flights": msgspec.to_builtins(flights)}))
    else:
        print("\n\n".join("\n".join(inspection_lines(flight)) for flight in flights))
