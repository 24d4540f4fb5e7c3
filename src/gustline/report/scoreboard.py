"""The verdicts and tables of comparisons and studies, for the page and the terminal alike."""

import math
from collections.abc import Iterator

import msgspec
import numpy as np

from gustline.report import ranking
from gustline.report.drivers import failure_drivers
from gustline.report.groups import Contender, Group, contenders
from gustline.report.page import Item, Listing, Row, Table, Tone
from gustline.report.results import Outcome, Results
from gustline.report.story import STRAYED
from gustline.report.wording import (
    RESOLUTION,
    ROUGHNESS,
    WOBBLE,
    counted,
    length,
    listed,
    millimetres,
    percent,
)

_WORST_LISTED = 10
_BAD_FAILURE_RATE = 0.1
_NAMED_DRIVERS = 2
_UNTRACKED = f"Crashed, or strayed more than {STRAYED:g} m. A crash's errors are left out."


def lines(results: Results) -> Iterator[str]:
    """The main table and the verdict, as plain text."""
    table = (comparison_table if results.plan.kind == "comparison" else study_table)(results)
    yield from table.lines()
    if any(row.best for row in table.rows):
        yield "* The best, and any level with it."
    if any("†" in cell for row in table.rows for cell in row.cells[table.text_columns :]):
        yield f"† {_UNTRACKED}"
    yield ""
    yield verdict(results)
    yield from remarks(results)


def as_json(results: Results) -> str:
    """One object in SI units, with each grid point's statistics. What is not known is null."""
    points = Group(results.outcomes).by(lambda case: (case.controller, case.conditions))
    heats = ranking.heats(results) if results.plan.kind == "comparison" else []
    winners = {(name, heat.conditions) for heat in heats for name in heat.winners}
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
            "estimate_rmse": group.mean("estimate_rmse"),
            "wobble": group.mean("wobble"),
        }
        | ({"best": (controller, conditions) in winners} if heats else {})
        for (controller, conditions), group in points.items()
    ]
    everything = Group(results.outcomes)
    totals = {"flights": everything.flown, "failures": everything.failures}
    errors = len(results.outcomes) - everything.flown
    return msgspec.json.encode(totals | {"errors": errors, "points": rows}).decode()


def verdict(results: Results) -> str:
    return (ranking.verdict if results.plan.kind == "comparison" else _study_verdict)(results)


def tone(results: Results) -> Tone:
    group = Group(results.outcomes)
    is_comparison = results.plan.kind == "comparison"
    untracked = is_comparison and not any(heat.winners for heat in ranking.heats(results))
    if group.failure_rate > _BAD_FAILURE_RATE or not group.flown or untracked:
        return "bad"
    return "warning" if group.failures or any(remarks(results)) else "good"


def remarks(results: Results) -> Iterator[str]:
    """What qualifies the verdict."""
    if results.plan.kind == "comparison":
        yield from ranking.remarks(results)
    else:
        yield from _failure_remarks(results)
    if (missing := results.plan.flights - len(results.outcomes)) > 0:
        yield f"Unfinished: {missing:,} of {results.plan.flights:,} flights are still to be flown."
    if errors := [o for o in results.outcomes if o.score.status == "error"]:
        yield (
            f"{counted(len(errors), 'flight')} could not be flown, which is neither success "
            f"nor failure. The first is flight {errors[0].case.flight}: {errors[0].score.cause}"
        )


def comparison_table(results: Results) -> Table:
    """A row for each controller under each condition."""
    rows, records, heats = [], [], ranking.heats(results)
    colours = {rival.name: rival.colour for rival in contenders(results.outcomes)}
    has_wobble, by_estimate = Group(results.outcomes).mean("wobble") >= 0, heats[0].score != "rmse"
    for heat in heats:
        baseline = heat.rmse(next(iter(heat.flights)))
        for name, flights in heat.flights.items():
            rmse, largest = heat.rmse(name), flights.quantile("max_error", 1)
            columns = {
                "Controller": name,
                "Path": heat.conditions if len(heats) > 1 else None,
                f"{'Est. ' * by_estimate}RMSE [mm]": rmse_cell(flights, heat.score),
                "Of first": percent(rmse / baseline)
                if baseline > RESOLUTION and rmse >= 0
                else "–",
                "True RMSE [mm]": millimetres(flights.mean("rmse")) if by_estimate else None,
                "Largest [mm]": millimetres(largest),
                "Wobble [rad/s]": _decimals(flights.mean("wobble"), 3) if has_wobble else None,
                "Roughness": _decimals(flights.mean("roughness"), 4),
                "Crashed": f"{flights.failures} of {flights.flown}",
            }
            cells = {title: cell for title, cell in columns.items() if cell is not None}
            names = 1 + ("Path" in cells)
            best = [names] * heat.marks(name)
            rows.append(Row([*cells.values()], colours[name], best, heat.conditions))
            records.append(
                {"controller": name, "conditions": heat.conditions}
                | {"rmse_m": flights.mean("rmse"), "rmse_std_m": flights.deviation("rmse")}
                | {"estimate_rmse_m": flights.mean("estimate_rmse")}
                | {"estimate_rmse_std_m": flights.deviation("estimate_rmse")}
                | {"max_error_m": largest, "wobble_rad_s": flights.mean("wobble")}
                | {"roughness": flights.mean("roughness"), "flights": flights.flown}
                | {"crashed": flights.failures, "tracks": ranking.tracks(flights)}
                | {"best": name in heat.winners}
            )
    note = " ".join(filter(None, (rmse_note(results), WOBBLE * has_wobble, ROUGHNESS)))
    return Table("Errors", [*cells], rows, note, text_columns=names, records=records)


def _decimals(value: float, places: int) -> str:
    return f"{value:.{places}f}" if math.isfinite(value) else "–"


def rmse_cell(flights: Group, score: str) -> str:
    deviation = flights.deviation(score)
    spread = f" ± {millimetres(deviation)}" if deviation >= 0 else ""
    return millimetres(flights.mean(score)) + spread + "†" * (not ranking.tracks(flights))


def rmse_note(results: Results) -> str:
    """How to read `rmse_cell`."""
    seeds, heats = len({o.case.draw for o in results.outcomes}), ranking.heats(results)
    words = [f"RMSE is the mean ± standard deviation over {seeds} seeds."] * (seeds > 1)
    if heats[0].score != "rmse":
        words.append("They are judged by the estimated position, which drifts from the true one.")
    if any(heat.marks(name) for heat in heats for name in heat.flights):
        words.append("Bold: the best, and any level with it.")
    if not all(ranking.tracks(flights) for heat in heats for flights in heat.flights.values()):
        words.append(f"†{_UNTRACKED}")
    return " ".join(words)


def study_table(results: Results) -> Table:
    """A row for each controller."""
    rivals = contenders(results.outcomes)
    rows = [Row([rival.name, *statistics(rival.flights)], rival.colour) for rival in rivals]
    records = [{"controller": rival.name} | record(rival.flights) for rival in rivals]
    note = (
        "RMSE is of the flights that reached their end. A failure is a crash, or an error past "
        f"{length(results.plan.tolerance or math.inf)}. Intervals are exact binomial ones."
    )
    return Table("Results by controller", ("Controller", *STATISTICS), rows, note, records=records)


STATISTICS = (
    "Flights",
    "Median RMSE [mm]",
    "95th pct.",
    "Worst",
    "Failed",
    "Rate (95% interval)",
    "Wobble [rad/s]",
)


def statistics(group: Group) -> list[str]:
    return [
        f"{group.flown:,}",
        *(millimetres(group.quantile("rmse", share)) for share in (0.5, 0.95, 1)),
        f"{group.failures:,}",
        f"{percent(group.failure_rate)} ({failure_interval(group)})",
        _decimals(group.mean("wobble"), 3),
    ]


def record(group: Group) -> dict[str, object]:
    """`statistics`, unrounded."""
    low, high = group.failure_interval
    levels = {"median": 0.5, "95": 0.95, "worst": 1}
    return {
        "flights": group.flown,
        **{f"rmse_{name}_m": group.quantile("rmse", share) for name, share in levels.items()},
        "failures": group.failures,
        "failure_rate": group.failure_rate,
        "failure_rate_low": low,
        "failure_rate_high": high,
        "wobble_rad_s": group.mean("wobble"),
    }


def failure_interval(group: Group) -> str:
    return " to ".join(map(percent, group.failure_interval))


def ranked(results: Results) -> list[Contender]:
    """A study's controllers, best first: by failures, then by median RMSE."""
    return sorted(
        contenders(results.outcomes),
        key=lambda rival: (
            rival.flights.failure_rate if rival.flights.flown else math.inf,
            np.nan_to_num(rival.flights.quantile("rmse", 0.5), nan=math.inf),
        ),
    )


def worst_flights(group: Group, most: int = _WORST_LISTED) -> list[Item]:
    """Crashes first, the earliest leading; then by the largest error."""
    flown = [outcome for outcome in group.outcomes if outcome.score.status != "error"]
    flown.sort(key=lambda o: (o.finished, -o.score.max_error if o.finished else o.score.flown))
    colours = {rival.name: rival.colour for rival in contenders(group.outcomes)}
    return [replay(outcome, colours[outcome.case.controller]) for outcome in flown[:most]]


def unflown(results: Results) -> Listing | None:
    errors = [o for o in results.outcomes if o.score.status == "error"][:_WORST_LISTED]
    return Listing("Could not be flown", list(map(replay, errors))) if errors else None


def replay(outcome: Outcome, colour: str | None = None) -> Item:
    case, score = outcome.case, outcome.score
    if score.status == "crashed":
        story = f"Crashed at {score.flown:.2f} s: {score.cause}."
    elif score.status == "error":
        story = score.cause
    else:
        story = f"Largest error {length(score.max_error)}, RMSE {length(score.rmse)}."
        story = "Strayed past the tolerance. " * outcome.failed + story
    heading = " · ".join(filter(None, (f"Flight {case.flight}", case.controller, case.conditions)))
    return Item(heading, story, case.command, colour)


def _failure_remarks(results: Results) -> Iterator[str]:
    everything = Group(results.outcomes)
    drivers = failure_drivers(everything)
    sure = [driver for driver in drivers if driver.sure][:_NAMED_DRIVERS]
    for driver, link in zip(sure, ("most", "also"), strict=False):
        yield f"Failure depends {link} on `{driver.factor}`: {driver.words}."
    if drivers and not sure:
        yield (
            f"Failure may depend on `{drivers[0].factor}`: {drivers[0].words}. "
            "Among so many values and ranges that may be chance; more draws would tell."
        )


def _study_verdict(results: Results) -> str:
    group = Group(results.outcomes)
    if not group.flown:
        return "No flight could be flown."
    words = (
        f"{group.failures:,} of {counted(group.flown, 'flight')} failed: "
        f"{percent(group.failure_rate)}, with a 95% interval of {failure_interval(group)}."
    )
    best, *others = (rival for rival in ranked(results) if rival.flights.flown)
    if math.isnan(median := best.flights.quantile("rmse", 0.5)):
        return words
    if not others:
        return f"{words} The median RMSE is {length(median)}."
    if best.flights.failure_rate < others[0].flights.failure_rate:
        return (
            f"{words} {best.name} failed least, in {best.flights.failures:,} of "
            f"{best.flights.flown:,}; its median RMSE is {length(median)}."
        )
    if others[0].flights.quantile("rmse", 0.5) - median <= max(ranking.CLOSE * median, RESOLUTION):
        pair = listed([best.name, others[0].name])
        return f"{words} {pair} do alike, at a median RMSE of {length(median)}."
    return f"{words} {best.name} does best: its median RMSE is {length(median)}."
