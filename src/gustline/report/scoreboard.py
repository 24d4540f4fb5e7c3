"""The verdicts and tables of comparisons and studies, for the page and the terminal alike."""

import math
from collections.abc import Iterator

import msgspec

from gustline.report.groups import Contender, Group, contenders
from gustline.report.page import Item, Listing, Row, Table, Tone
from gustline.report.plots import learner_colour
from gustline.report.results import Outcome, Results
from gustline.report.wording import counted, length, millimetres, percent

_WORST_LISTED = 10
_BAD_FAILURE_RATE = 0.1


def lines(results: Results) -> Iterator[str]:
    """The main table and the verdict, as plain text."""
    table = (comparison_table if results.plan.kind == "comparison" else study_table)(results)
    rows = [table.header, *(row.cells for row in table.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "   ".join(
            cell.ljust(width) if column < table.text_columns else cell.rjust(width)
            for column, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
    yield ""
    yield verdict(results)
    yield from remarks(results)


def as_json(results: Results) -> str:
    """One object in SI units, with each grid point's statistics. What is not known is null."""
    points = Group(results.outcomes).by(lambda case: (case.controller, case.conditions))
    rows = [
        {
            "controller": controller,
            "conditions": conditions,
            "flights": group.flown,
            "failures": group.failures,
            "failure_interval": group.failure_interval,
            "rmse": group.mean("rmse"),
            "rmse_median": group.quantile("rmse", 0.5),
            "rmse_95": group.quantile("rmse", 0.95),
            "max_error": group.quantile("max_error", 1),
        }
        for (controller, conditions), group in points.items()
    ]
    everything = Group(results.outcomes)
    totals = {"flights": everything.flown, "failures": everything.failures}
    errors = len(results.outcomes) - everything.flown
    return msgspec.json.encode(totals | {"errors": errors, "points": rows}).decode()


def verdict(results: Results) -> str:
    return (_comparison_verdict if results.plan.kind == "comparison" else _study_verdict)(results)


def tone(results: Results) -> Tone:
    group = Group(results.outcomes)
    if group.failure_rate > _BAD_FAILURE_RATE or not group.flown:
        return "bad"
    return "warning" if group.failures or any(remarks(results)) else "good"


def remarks(results: Results) -> Iterator[str]:
    """What qualifies the verdict."""
    if (missing := results.plan.flights - len(results.outcomes)) > 0:
        yield f"Unfinished: {missing:,} of {results.plan.flights:,} flights are still to be flown."
    if errors := [o for o in results.outcomes if o.score.status == "error"]:
        yield (
            f"{counted(len(errors), 'flight')} could not be flown, and count as neither success "
            f"nor failure. The first is flight {errors[0].case.flight}: {errors[0].score.cause}"
        )


def comparison_table(results: Results) -> Table:
    """A row for each controller under each condition."""
    rows = []
    for conditions, group in Group(results.outcomes).by(lambda case: case.conditions).items():
        rivals = contenders(group.outcomes)
        baseline = rivals[0].flights.mean("rmse")
        for rival in rivals:
            flights, rmse = rival.flights, rival.flights.mean("rmse")
            spread = flights.scores("rmse")
            cells = [
                rival.name,
                conditions,
                millimetres(rmse)
                + (f" ± {millimetres(spread.std(ddof=1))}" if spread.size > 1 else ""),
                percent(rmse / baseline) if baseline > 0 and rmse >= 0 else "–",
                millimetres(flights.quantile("max_error", 1)),
                f"{flights.mean('roughness'):.4f}" if spread.size else "–",
                f"{flights.failures} of {flights.flown}",
            ]
            rows.append(Row(cells, rival.colour))
    header = ("Controller", "Path", "RMSE [mm]", "Of first", "Largest [mm]", "Roughness", "Crashed")
    note = (
        "RMSE is the mean over the seeds that reached the end, ± their standard deviation. "
        "Roughness is the RMS change of a rotor's thrust fraction from one step to the next."
    )
    return Table("Errors", header, rows, note, text_columns=2)


def study_table(results: Results) -> Table:
    """A row for each controller."""
    rows = [
        Row([rival.name, *statistics(rival.flights)], rival.colour)
        for rival in contenders(results.outcomes)
    ]
    note = "RMSE is of the flights that reached their end. Intervals are exact binomial ones."
    return Table("By controller", ("Controller", *STATISTICS), rows, note)


STATISTICS = ("Flights", "Median RMSE [mm]", "95th pct.", "Worst", "Failed", "Rate (95% interval)")


def statistics(group: Group) -> list[str]:
    return [
        f"{group.flown:,}",
        *(millimetres(group.quantile("rmse", share)) for share in (0.5, 0.95, 1)),
        f"{group.failures:,}",
        f"{percent(group.failure_rate)} ({failure_interval(group)})",
    ]


def failure_interval(group: Group) -> str:
    return " to ".join(map(percent, group.failure_interval))


def ranked(results: Results) -> list[Contender]:
    """Best first: by failures, then by mean RMSE."""
    return sorted(
        contenders(results.outcomes),
        key=lambda rival: (
            rival.flights.failure_rate,
            rival.flights.mean("rmse") if rival.flights.scores("rmse").size else math.inf,
        ),
    )


def worst_flights(group: Group, most: int = _WORST_LISTED) -> list[Item]:
    """Crashes first, the earliest leading; then by the largest error."""
    flown = [outcome for outcome in group.outcomes if outcome.score.status != "error"]
    flown.sort(key=lambda o: (o.finished, -o.score.max_error if o.finished else o.score.flown))
    return [replay(outcome) for outcome in flown[:most]]


def unflown(results: Results) -> Listing | None:
    errors = [o for o in results.outcomes if o.score.status == "error"][:_WORST_LISTED]
    return Listing("Could not be flown", list(map(replay, errors))) if errors else None


def replay(outcome: Outcome) -> Item:
    case, score = outcome.case, outcome.score
    if score.status == "crashed":
        story = f"Crashed at {score.flown:.2f} s: {score.cause}."
    elif score.status == "error":
        story = score.cause
    else:
        story = f"Largest error {length(score.max_error)}, RMSE {length(score.rmse)}."
    heading = " · ".join(filter(None, (f"Flight {case.flight}", case.controller, case.conditions)))
    return Item(heading, story, case.command, learner_colour(case.learner))


def _comparison_verdict(results: Results) -> str:
    best, *others = ranked(results)
    rmse = best.flights.mean("rmse")
    if math.isnan(rmse):
        return "No flight reached its end."
    words = f"{best.name} tracks {'best, ' if others else ''}at {length(rmse)} RMSE"
    whole = [rival for rival in others if not rival.flights.failures]
    if whole and (theirs := whole[-1].flights.mean("rmse")) > 0:
        words += f", against {length(theirs)} for {whole[-1].name}"
    crashes = Group(results.outcomes).failures
    return f"{words}." + (f" {counted(crashes, 'flight')} crashed." if crashes else "")


def _study_verdict(results: Results) -> str:
    group = Group(results.outcomes)
    if not group.flown:
        return "No flight could be flown."
    words = (
        f"{group.failures:,} of {counted(group.flown, 'flight')} failed: "
        f"{percent(group.failure_rate)}, with a 95% interval of {failure_interval(group)}."
    )
    best, *others = ranked(results)
    if math.isnan(median := best.flights.quantile("rmse", 0.5)):
        return words
    subject = f"{best.name} does best: its" if others else "The"
    return f"{words} {subject} median RMSE is {length(median)}."
