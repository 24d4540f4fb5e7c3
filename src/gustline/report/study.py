"""The page of a sweep."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from gustline.report import plots, scoreboard
from gustline.report.groups import Contender, Group, contenders
from gustline.report.page import Headline, Listing, Page, Row, Section, Table
from gustline.report.plots import Json, Plot
from gustline.report.results import Results
from gustline.report.wording import counted, length, percent

_MOST_POINTS = 200
_MOST_DOTS = 3000
_MOST_FACTORS = 6
_QUANTILES = 500
_UNITS = {
    "m/s": ("wind", "gusts", "speed", "wind_speed", "airspeed", "glitch_size"),
    "N / (m/s)": ("drag.rotor", "drag.linear"),
    "N / (m/s)²": ("quadratic",),
    "m/s²": ("acceleration",),
    "kg": ("mass",),
    "s": ("delay", "time", "duration", "pick_up", "drop", "time_constant", "rate_time_constant"),
    "Hz": ("rate",),
    "m": ("offset", "altitude"),
    "V": ("voltage",),
}


def study_page(results: Results) -> Page:
    plan, everything = results.plan, Group(results.outcomes)
    rivals = contenders(results.outcomes)
    return Page(
        kind="Study",
        title=plan.name,
        facts=[
            counted(len(results.outcomes), "flight"),
            counted(len(everything.by(lambda case: case.draw)), "draw"),
            f"a failure is a crash or an error past {plan.tolerance:g} m",
        ],
        verdict=scoreboard.verdict(results),
        tone=scoreboard.tone(results),
        remarks=list(scoreboard.remarks(results)),
        headlines=_headlines(rivals),
        sections=[
            Section(
                "Distributions",
                [
                    scoreboard.study_table(results),
                    _distribution(rivals, "rmse", "RMSE"),
                    _distribution(rivals, "max_error", "Largest error"),
                ],
            ),
            Section("Failures", [_failure_rates(rivals), _causes(everything), _grid(everything)]),
            Section(
                "What the error depends on",
                [_dependence(rivals, factor) for factor in _influential(everything)],
                "The varied values that matter most, the strongest first. A cross is a crash.",
            ),
            Section(
                "Replay",
                [
                    Listing("The worst flights", scoreboard.worst_flights(everything)),
                    scoreboard.unflown(results),
                ],
            ),
        ],
    )


def _headlines(rivals: Sequence[Contender]) -> list[Headline]:
    if len(rivals) > 1:
        return [
            Headline(
                rival.name,
                length(rival.flights.quantile("rmse", 0.5)),
                f"median RMSE; {percent(rival.flights.failure_rate)} failed",
                rival.colour,
            )
            for rival in rivals[:12]
        ]
    group = rivals[0].flights
    return [
        Headline("Failure rate", percent(group.failure_rate), scoreboard.failure_interval(group)),
        Headline("Median RMSE", length(group.quantile("rmse", 0.5))),
        Headline("95th percentile", length(group.quantile("rmse", 0.95)), "of the RMSE"),
        Headline("Largest error", length(group.quantile("max_error", 1)), "in a finished flight"),
    ]


def _distribution(rivals: Sequence[Contender], score: str, name: str) -> Plot:
    """Cumulative, of all flights flown: a curve stops short of 100% by those that crashed."""
    traces = []
    for rival in rivals:
        values = np.sort(1000 * rival.flights.scores(score))
        if values.size:
            ranks = np.unique(np.linspace(0, values.size - 1, _QUANTILES).round().astype(int))
            x, y = np.r_[values[0], values[ranks]], np.r_[0, ranks + 1] * 100 / rival.flights.flown
            traces.append(
                plots.line(x, y, rival.name, rival.colour, dash=rival.dash, shape="hv", width=2.2)
            )
    layout = plots.axes(
        f"{name} [mm]",
        "Flights at or below [%]",
        xaxis=plots.logarithmic(1000 * np.concatenate([r.flights.scores(score) for r in rivals])),
        yaxis={"range": [0, 102]},
    )
    return Plot(name, traces, layout, height=320)


def _failure_rates(rivals: Sequence[Contender]) -> Plot:
    traces = []
    for row, rival in enumerate(rivals):
        low, high = 100 * np.array(rival.flights.failure_interval)
        rate = 100 * rival.flights.failure_rate
        bars = {"array": [high - rate], "arrayminus": [rate - low], "color": rival.colour}
        dot = plots.dots([rate], [row], rival.name, rival.colour, symbol=rival.symbol, size=10)
        traces.append(dot | {"error_x": bars, "cliponaxis": False})
    rows = {"visible": False, "range": [len(rivals) - 0.5, -0.5]}
    layout = plots.axes("Failure rate [%]", "", xaxis={"rangemode": "tozero"}, yaxis=rows)
    return Plot("Failure rates, with 95% intervals", traces, layout, height=200)


def _causes(group: Group) -> Table:
    statuses = Counter[str](outcome.score.status for outcome in group.outcomes)
    meanings = {
        "ok": "stayed within the tolerance",
        "strayed": "strayed past it",
        "crashed": "crashed",
        "error": "could not be flown",
    }
    rows = [Row([words, f"{statuses[status]:,}"]) for status, words in meanings.items()]
    return Table("How the flights ended", ("Outcome", "Flights"), rows, share=2)


def _grid(group: Group) -> Table | None:
    if len(group.by(lambda case: case.conditions)) == 1:
        return None
    points = group.by(lambda case: (case.controller, case.conditions))
    rows = [
        Row(
            [*names, *scoreboard.statistics(point)],
            plots.learner_colour(point.outcomes[0].case.learner),
        )
        for names, point in list(points.items())[:_MOST_POINTS]
    ]
    note = f"The first {_MOST_POINTS} of {len(points):,}." if len(points) > _MOST_POINTS else ""
    header = ("Controller", "Conditions", *scoreboard.STATISTICS)
    return Table("By grid point", header, rows, note, text_columns=2)


def _influential(group: Group) -> list[str]:
    """The varied values, first those that explain most of the ranks of a controller's errors."""
    flown = Group([outcome for outcome in group.outcomes if outcome.score.status != "error"])
    parts = [part.outcomes for part in flown.by(lambda case: case.controller).values()]
    errors = [_ranks([o.score.rmse if o.finished else np.inf for o in part]) for part in parts]

    def influence(factor: str) -> float:
        """The sum of squares between the factor's categories, or its quintiles."""
        total = 0.0
        for part, ranks in zip(parts, errors, strict=True):
            values = [outcome.case.factors[factor] for outcome in part]
            levels, bins = np.unique(values, return_inverse=True)
            if not isinstance(values[0], str) and len(levels) > 5:
                bins = 5 * bins // len(levels)
            total += np.sum(np.bincount(bins, ranks - ranks.mean()) ** 2 / np.bincount(bins))
        return total

    varied = [
        factor
        for factor in group.outcomes[0].case.factors
        if any(len({o.case.factors[factor] for o in part}) > 1 for part in parts)
    ]
    return sorted(varied, key=influence, reverse=True)[:_MOST_FACTORS]


def _ranks(values: Sequence[float]) -> np.ndarray:
    return np.searchsorted(np.sort(values), values)


def _dependence(rivals: Sequence[Contender], factor: str) -> Plot:
    outcomes = [outcome for rival in rivals for outcome in rival.flights.outcomes]
    values = dict.fromkeys(outcome.case.factors[factor] for outcome in outcomes)
    words = [value for value in values if isinstance(value, str)]
    places: dict[float | str, float] = {word: place for place, word in enumerate(words)}
    jitter, traces = np.random.default_rng(0), []
    for rival in rivals:
        flown = [o for o in rival.flights.outcomes if o.score.status != "error"]
        for finished, symbol, size in ((True, rival.symbol, 5), (False, "x", 7)):
            some = [outcome for outcome in flown if outcome.finished == finished]
            some = some[plots.evenly(len(some), max(_MOST_DOTS // len(rivals), 1))]
            x = np.array([places.get(v := o.case.factors[factor], v) for o in some], dtype=float)
            x += jitter.uniform(-0.2, 0.2, len(x)) if words else 0
            y = [1000 * outcome.score.rmse for outcome in some]
            look = {"symbol": symbol, "size": size, "opacity": 0.6}
            traces.append(
                plots.dots(x, y, rival.name, rival.colour, **look)
                | {"showlegend": finished, "legendgroup": rival.name}
                | {"text": [f"flight {outcome.case.flight}" for outcome in some]}
            )
    categories: Json = {
        "tickvals": list(range(len(words))),
        "ticktext": [plots.shortened(word, 16) for word in words],
        "range": [-0.5, len(words) - 0.5],
        "zeroline": False,
    }
    scale = plots.logarithmic([1000 * outcome.score.rmse for outcome in outcomes])
    layout = plots.axes(_label(factor), "RMSE [mm]", xaxis=categories if words else {}, yaxis=scale)
    return Plot(factor, traces, layout, share=3)


def _label(factor: str) -> str:
    """The key's last word, with its unit where that is known."""
    key = re.sub(r"_([xyz]|norm)$", "", f".{factor}")
    units = [unit for unit, ends in _UNITS.items() if any(key.endswith(f".{e}") for e in ends)]
    return plots.text(factor.rpartition(".")[2] + "".join(f" [{unit}]" for unit in units))
