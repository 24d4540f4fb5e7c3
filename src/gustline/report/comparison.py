"""The page of a comparison."""

from collections.abc import Sequence

import numpy as np

from gustline.report import plots, scoreboard
from gustline.report.groups import Contender, Group, contenders
from gustline.report.page import Headline, Listing, Page, Section
from gustline.report.plots import Json, Plot
from gustline.report.results import Results
from gustline.report.wording import counted, length

_SPEED = "Peak speed [m/s]"


def comparison_page(results: Results) -> Page:
    everything, rivals = Group(results.outcomes), contenders(results.outcomes)
    replays = [item for rival in rivals for item in scoreboard.worst_flights(rival.flights, 1)]
    return Page(
        kind="Comparison",
        title=results.plan.name,
        facts=[
            counted(len(rivals), "controller"),
            counted(len(everything.by(lambda case: case.draw)), "seed"),
            counted(len(results.outcomes), "flight"),
        ],
        verdict=scoreboard.verdict(results),
        tone=scoreboard.tone(results),
        remarks=list(scoreboard.remarks(results)),
        headlines=[_headline(rival) for rival in rivals],
        sections=[
            Section(
                "Tracking",
                [
                    scoreboard.comparison_table(results),
                    _errors(everything, rivals),
                    _errors_over_time(rivals),
                ],
            ),
            Section(
                "Covariance of velocity and error",
                [_covariance(rivals, axis) for axis in "xyz"],
                "An error that follows the velocity is the mark of drag that the model lacks.",
            ),
            Section(
                "Replay",
                [Listing("Each controller's worst flight", replays), scoreboard.unflown(results)],
            ),
        ],
    )


def _headline(rival: Contender) -> Headline:
    flights = rival.flights
    if not flights.scores("rmse").size:
        return Headline(rival.name, "–", "no flight reached its end", rival.colour)
    crashes = f", {flights.failures} crashed" if flights.failures else ""
    return Headline(rival.name, length(flights.mean("rmse")), f"mean RMSE{crashes}", rival.colour)


def _errors(everything: Group, rivals: Sequence[Contender]) -> Plot:
    scale = plots.logarithmic(1000 * everything.scores("rmse"))
    return Plot(
        "Error against speed",
        _against_speed(rivals, "rmse"),
        plots.axes(_SPEED, "RMSE [mm]", yaxis=scale),
        "The mean over the seeds, with bars from the least to the greatest.",
        height=340,
    )


def _errors_over_time(rivals: Sequence[Contender]) -> Plot | None:
    curves, shown, note = [], [], ""
    for rival in rivals:
        for outcome in rival.flights.outcomes:
            if outcome.trace:
                time, errors = outcome.trace.time, 1000 * np.array(outcome.trace.error)
                curves.append(plots.line(time, errors, rival.name, rival.colour, dash=rival.dash))
                # Each flight starts with no error at all, which would stretch the axis.
                shown += [np.quantile(errors, 0.1), errors.max()]
                note = f"With the first seed: {outcome.case.conditions}."
    layout = plots.axes("Time [s]", "Error [mm]", yaxis=plots.logarithmic(shown))
    return Plot("Error over time", curves, layout, note, height=340) if curves else None


def _covariance(rivals: Sequence[Contender], axis: str) -> Plot:
    return Plot(
        f"Along {axis}",
        _against_speed(rivals, f"covariance_{axis}"),
        plots.axes(_SPEED, "|cov(v, e)| [mm m/s]", yaxis={"rangemode": "tozero"}),
        share=3,
    )


def _against_speed(rivals: Sequence[Contender], score: str) -> list[Json]:
    """A thousand times a score's size, as one curve for each controller and path."""
    traces = []
    for rival in rivals:
        name = rival.name
        for path in rival.flights.by(lambda case: case.factors.get("trajectory")).values():
            points = sorted(
                (group.mean("peak_speed"), sizes.min(), sizes.mean(), sizes.max(), conditions)
                for conditions, group in path.by(lambda case: case.conditions).items()
                if (sizes := 1000 * np.abs(group.scores(score))).size
            )
            if not points:
                continue
            speeds, least, mean, most = np.array([point[:4] for point in points]).T
            bars = {"array": plots.packed(most - mean), "arrayminus": plots.packed(mean - least)}
            traces.append(
                plots.line(speeds, mean, name, rival.colour, dash=rival.dash, width=2)
                | {
                    "mode": "lines+markers",
                    "marker": {"symbol": rival.symbol, "size": 8},
                    "error_y": bars | {"color": rival.colour, "thickness": 1, "width": 0},
                    "text": [plots.text(point[4]) for point in points],
                    "legendgroup": rival.name,
                }
            )
            name = ""
    return traces
