"""What the commands that write a page share."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Protocol

import typer

from gustline.files import REPORT_FILE

if TYPE_CHECKING:
    from gustline.report.results import Results

FolderOption = Annotated[Path, typer.Option(help="The folder for the results.")]
OpenOption = Annotated[bool, typer.Option("--open", help="Show the report in a browser.")]
WorkersOption = Annotated[
    int | None, typer.Option(help="How many processes fly. By default, one for each core.")
]
SchedulerOption = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Fly on the cluster of this Dask scheduler.")
]


def show_page(page: Path, show: bool) -> None:
    """Open a page in a browser, if asked."""
    if show:
        import webbrowser

        if not webbrowser.open(page.absolute().as_uri()):
            typer.echo(f"No browser could be started. Open {page} yourself.", err=True)


class Printer(Protocol):
    """The two ways to print one kind of results."""

    def lines(self, results: "Results", /) -> Iterable[str]: ...

    def as_json(self, results: "Results", /) -> str: ...


def present(printer: Printer, results: "Results", out: Path, show: bool, as_json: bool) -> None:
    """Print results and where they were written, and open their page if asked."""
    from gustline.report.results import RESULTS_FILE

    show_page(out / REPORT_FILE, show)
    if as_json:
        print(printer.as_json(results))
    else:
        print(*printer.lines(results), sep="\n")
        print(f"\nResults: {out / RESULTS_FILE}\nReport:  {(out / REPORT_FILE).absolute()}")


def conclude(results: "Results", out: Path, show: bool, as_json: bool) -> None:
    """Print a comparison or study. Flights that could not be flown exit with 1."""
    from gustline.report import scoreboard

    present(scoreboard, results, out, show, as_json)
    if any(outcome.score.status == "error" for outcome in results.outcomes):
        raise typer.Exit(1)
