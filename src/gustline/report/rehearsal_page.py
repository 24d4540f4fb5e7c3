"""The page of a rehearsal."""

import numpy as np

from gustline.report import plots
from gustline.report.dependence import tolerance_marks
from gustline.report.page import Headline, Item, Listing, Page, Row, Section, Table
from gustline.report.plots import RED, Plot
from gustline.report.rehearsal import Verdict, largest_error, size, why
from gustline.report.results import Results
from gustline.report.titles import spelled_out
from gustline.report.wording import counted, length, millimetres, percent, sentence

_MOST_REPLAYS = 5
_MOST_ROWS = 100


def rehearsal_page(results: Results) -> Page:
    verdict = Verdict(results)
    cautions, flights = list(verdict.cautions()), len(verdict.required)
    replays = [Item(text=why(o), command=o.case.command) for o in verdict.failures[:_MOST_REPLAYS]]
    return Page(
        kind="Rehearsal",
        title=spelled_out(results.plan.name),
        facts=[counted(len(results.outcomes), "flight"), verdict.setting],
        verdict=f"{'Passed' if verdict.passed else 'Failed'}. {verdict.summary}",
        tone="bad" if not verdict.passed else "warning" if cautions else "good",
        remarks=[f"What fails first: {verdict.first_failure}", *verdict.changes, *cautions],
        headlines=[
            Headline(
                "Flights that failed",
                f"{verdict.missed} of {flights}",
                "with the errors to be expected",
            ),
            Headline(
                "Largest error",
                length(verdict.worst_error),
                f"of {length(verdict.tolerance)} allowed",
            ),
            Headline("Thrust", percent(verdict.premises.thrust), "of a rotor's, without drag"),
        ],
        sections=[
            Section("Margins", [verdict.table, _growth(verdict)]),
            Section("Flights", [_flights(verdict)]),
            Section("Replay", [Listing("The first to fail", replays) if replays else None]),
        ],
    )


def _growth(verdict: Verdict) -> Plot:
    stated = [outcome for outcome in verdict.required if not size(outcome)]
    shapes, traces = tolerance_marks("y", verdict.tolerance)
    heights, failed = [1000 * verdict.tolerance], []
    for index, margin in enumerate(verdict.margins):
        flights = [*stated, *margin.flights]
        sizes, errors = list(map(size, flights)), plots.errors(list(map(largest_error, flights)))
        traces.append(plots.line(sizes, errors, margin.trial, plots.nth_colour(index)))
        heights += errors.tolist()
        failed += [point for *point, o in zip(sizes, errors, flights, strict=True) if o.failed]
    if failed:
        x, y = np.transpose(failed)
        traces.append(plots.dots(x, y, "failed", RED, symbol="x", size=9))
    layout = plots.axes(
        "Size of the error, over the expected one",
        "Largest error [mm]",
        yaxis=plots.logarithmic(heights),
    )
    note = "The distance from the path is that of the position which the controller was given."
    return Plot(
        "Distance from the path as each error grows", traces, layout | {"shapes": shapes}, note
    )


def _flights(verdict: Verdict) -> Table:
    worst = sorted(verdict.required, key=lambda o: (not o.failed, -largest_error(o)))[:_MOST_ROWS]
    rows = [
        Row(
            [
                o.case.conditions,
                sentence(o.score.cause) if o.failed else "Passed.",
                millimetres(largest_error(o)),
                f"{o.score.wobble or 0:.3f}",
            ]
        )
        for o in worst
    ]
    header = ("Errors", "Outcome", "Largest error [mm]", "Wobble [rad/s]")
    return Table("With the errors to be expected", header, rows, "The worst first.", text_columns=2)
