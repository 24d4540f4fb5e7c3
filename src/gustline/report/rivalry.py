"""The plots of a comparison."""

from collections.abc import Callable, Sequence

import numpy as np

from gustline.report import plots, ranking
from gustline.report.groups import Contender, Group
from gustline.report.plots import Json, Plot
from gustline.report.results import Trace
from gustline.vehicle import Array

_LEAST_COVARIANCE = 0.1  # mm m/s, that its axis spans
_LEAST_WOBBLE = 0.01  # rad/s, likewise
_BARS = "The mean over the seeds, with bars from the least to the greatest."

Measure = Callable[[Group], Array]
"""The values to plot of one controller's flights under one condition."""


def errors(rivals: Sequence[Contender], score: str) -> Plot | None:
    def measure(flights: Group) -> Array:
        return plots.errors(flights.scores(score))

    if not (values := measure(_everything(rivals))).size:
        return None
    title = "Error against speed" if _speeds_vary(rivals) else "Error by controller"
    return _plot(title, f"{ranking.TITLES[score]} [mm]", rivals, measure, _error_axis(values), 2)


def covariance(rivals: Sequence[Contender], axis: str) -> Plot | None:
    """Of the controllers that track. For the others it tells of saturation, not of drag."""

    def measure(flights: Group) -> Array:
        sizes = 1000 * np.abs(flights.scores(f"covariance_{axis}"))
        return sizes if ranking.tracks(flights) else sizes[:0]

    points = _everything(rivals).by(lambda case: (case.controller, case.conditions))
    largest = np.concatenate([[0], *map(measure, points.values())]).max()
    if not largest > _LEAST_COVARIANCE / 100:
        return None
    label, scale = f"|cov(v, e)| along {axis} [mm m/s]", _from_zero(largest, _LEAST_COVARIANCE)
    return _plot(f"Covariance along {axis}", label, rivals, measure, scale, 3)


def errors_against_wobble(
    heats: Sequence[ranking.Heat], rivals: Sequence[Contender]
) -> Plot | None:
    """Tight tracking can be bought with a restless vehicle, so neither number is enough alone."""
    heat = _hardest(heats)
    heights: list[float] = []
    traces, widest = [], 0.0
    for rival in rivals:
        flights = heat.flights.get(rival.name)
        if flights and flights.mean("wobble") >= 0:
            x, y = flights.scores("wobble"), plots.errors(flights.scores(heat.score))
            look = {"symbol": rival.symbol, "size": 9}
            traces.append(
                plots.dots([x.mean()], [y.mean()], rival.label, rival.colour, **look)
                | {"error_x": plots.bars([x.mean()], x.min(), x.max(), rival.colour)}
                | {"error_y": plots.bars([y.mean()], y.min(), y.max(), rival.colour)}
            )
            heights, widest = [*heights, *y], max(widest, x.max())
    if not traces:
        return None
    across, up = _from_zero(widest, _LEAST_WOBBLE), _error_axis(np.array(heights))
    label = f"{ranking.TITLES[heat.score]} [mm]"
    layout = plots.axes("Wobble [rad/s]", label, xaxis=across, yaxis=up)
    note = f"At {heat.conditions}. " * (len(heats) > 1) + "Lower and further left is better."
    note = f"{note} {_bars_note(rivals)}".rstrip()
    return Plot("Error against wobble", traces, layout, note, height=300)


def errors_over_time(heats: Sequence[ranking.Heat], rivals: Sequence[Contender]) -> Plot | None:
    def traces_of(heat: ranking.Heat) -> dict[str, Trace]:
        return {n: o.trace for n, group in heat.flights.items() for o in group.outcomes if o.trace}

    if not (traced := list(filter(traces_of, heats))):
        return None
    heat, curves, shown = _hardest(traced), [], []
    for rival in rivals:
        if trace := traces_of(heat).get(rival.name):
            sizes = plots.errors(trace.error)
            curves.append(plots.line(trace.time, sizes, rival.label, rival.colour, dash=rival.dash))
            # Each flight starts with no error at all, which would stretch the axis.
            shown += [np.quantile(sizes, 0.05), sizes.max()]
    label = "Error [mm]" if heat.score == "rmse" else "True error [mm]"
    layout = plots.axes("Time [s]", label, yaxis=plots.logarithmic(shown))
    note = f"With the first seed: {heat.conditions}."
    return Plot("Error over time", curves, layout | {"meta": "over time"}, note, height=300)


def _hardest(heats: Sequence[ranking.Heat]) -> ranking.Heat:
    """The last that has a winner, or else the last."""
    return sorted(heats, key=lambda heat: bool(heat.winners))[-1]


def _bars_note(rivals: Sequence[Contender]) -> str:
    return _BARS * any(outcome.case.draw for outcome in _everything(rivals).outcomes)


def _everything(rivals: Sequence[Contender]) -> Group:
    return Group([outcome for rival in rivals for outcome in rival.flights.outcomes])


def _speeds_vary(rivals: Sequence[Contender]) -> bool:
    return len(_everything(rivals).by(lambda case: case.factors.get("speed"))) > 1


def _error_axis(values: Array) -> Json:
    wide = values.max() > 8 * values.min()
    return plots.logarithmic(values) if wide else _from_zero(values.max(), 0.1)


def _from_zero(largest: float, least_span: float) -> Json:
    return {"range": [0, 1.08 * max(float(largest), least_span)]}


def _plot(
    title: str, label: str, rivals: Sequence[Contender], measure: Measure, scale: Json, share: int
) -> Plot:
    """Against speed where that varies. Else a row for each controller, or for each path."""
    note = _bars_note(rivals) * (share < 3)
    if _speeds_vary(rivals):
        traces = [trace for rival in rivals for trace in _against_speed(rival, measure)]
        layout = plots.axes("Peak speed [m/s]", label, yaxis=scale)
        return Plot(title, traces, layout, note, share, 300)
    paths = list(_everything(rivals).by(lambda case: case.conditions))
    traces, one_path = [], len(paths) == 1
    for index, rival in enumerate(rivals):
        offset = index if one_path else 0.6 * ((index + 0.5) / len(rivals) - 0.5)
        points = [
            (paths.index(path) + offset, own.min(), own.mean(), own.max())
            for path, group in rival.flights.by(lambda case: case.conditions).items()
            if (own := measure(group)).size
        ]
        row, low, mean, high = np.reshape(points, (-1, 4)).T
        name = "" if one_path else rival.label
        dots = plots.dots(mean, row, name, rival.colour, symbol=rival.symbol, size=8)
        traces.append(dots | {"error_x": plots.bars(mean, low, high, rival.colour)})
    names = [rival.label for rival in rivals] if one_path else paths
    layout = plots.axes(label, "", xaxis=scale, yaxis=plots.rows(names))
    height = plots.height_of(len(names) if one_path else min(2 * len(names), 30))
    return Plot(title, traces, layout, note, share, height)


def _against_speed(rival: Contender, measure: Measure) -> list[Json]:
    """One curve for each path."""
    traces: list[Json] = []
    for path in rival.flights.by(lambda case: case.factors.get("trajectory")).values():
        points = sorted(
            (group.mean("peak_speed"), sizes.min(), sizes.mean(), sizes.max(), conditions)
            for conditions, group in path.by(lambda case: case.conditions).items()
            if (sizes := measure(group)).size
        )
        if not points:
            continue
        speeds, low, mean, high = np.array([point[:4] for point in points]).T
        name = "" if traces else rival.label
        traces.append(
            plots.line(speeds, mean, name, rival.colour, dash=rival.dash, width=2)
            | {
                "mode": "lines+markers",
                "marker": {"symbol": rival.symbol, "size": 8},
                "error_y": plots.bars(mean, low, high, rival.colour),
                "text": [plots.text(point[4]) for point in points],
                "legendgroup": plots.text(rival.name),
            }
        )
    return traces
