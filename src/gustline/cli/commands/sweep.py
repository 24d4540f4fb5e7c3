"""`gustline sweep`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from gustline.cli.arguments import JsonOption
from gustline.cli.pages import OpenOption, SchedulerOption, WorkersOption, conclude
from gustline.cli.progress import progress_bar


def command(
    study_file: Annotated[Path, typer.Argument(metavar="STUDY.toml", help="What to fly.")],
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
    allow_code: Annotated[
        bool, Option("--allow-code", help="Run the module:factory code that the study names.")
    ] = False,
    restart: Annotated[bool, Option("--restart", help="Start afresh, rather than resume.")] = False,
    out: Annotated[
        Path | None, Option(help="The folder for the results.  [default: out/STUDY]")
    ] = None,
    show: OpenOption = False,
    as_json: JsonOption = False,
) -> None:
    """Fly a grid or random draws of flights. Run it again to resume."""
    from gustline.study import sweep

    out = out or Path("out", study_file.stem)
    with progress_bar("Flying") as progress:
        results = sweep(
            study_file,
            out,
            workers=workers,
            scheduler=scheduler,
            restart=restart,
            report=True,
            allow_code=allow_code,
            progress=progress,
        )
    conclude(results, out, show, as_json)
