"""The page of a validation."""

from collections import defaultdict
from pathlib import Path

import msgspec
import numpy as np

from gustline.identify.validation.result import Check, Drift, FlightScore, Residual, Validation
from gustline.report import plots
from gustline.report.page import Headline, Item, Listing, Page, Row, Section, Table
from gustline.report.plots import GREY, MODEL_COLOUR, RED, Plot
from gustline.report.wording import counted, length, listed

_COLOURS = {"agrees": MODEL_COLOUR, "stand-in": "#e08a1e", "contradicted": RED}
_MOST_DRAWN = 3  # flights, whose residuals and predictions are plotted
_DRIFTS = {
    "body_rates": "Body rates",
    "attitude": "Attitude",
    "velocity": "Velocity",
    "position": "Position",
    "position_given_rates": "Position, with the rates as flown",
}


def validation_page(result: Validation) -> Page:
    flights = result.flights
    verdict, _, details = result.summary.partition(". ")
    guessed = any(check.status == "stand-in" for one in flights for check in one.checks)
    drawn = sorted(flights, key=lambda flight: not _count(flight, "contradicted"))[:_MOST_DRAWN]
    return Page(
        kind="Validation",
        title=result.vehicle,
        facts=[
            counted(len(flights), "flight"),
            f"{sum(f.airtime for f in flights):,.1f} s airborne",
        ],
        verdict=verdict.removesuffix(".") + ".",
        tone="bad" if not result.passed else "warning" if guessed or result.untested else "good",
        remarks=[*filter(None, [details]), *result.warnings],
        headlines=_headlines(result),
        sections=[
            Section(
                "The file against the flights",
                [_checks(result), _ratios(result), _untested(result)],
            ),
            *(section for flight in drawn for section in _sections(flight, len(flights) > 1)),
        ],
    )


def _count(flight: FlightScore, status: str) -> int:
    return sum(check.status == status for check in flight.checks)


def _headlines(result: Validation) -> list[Headline]:
    tested = {check.name for flight in result.flights for check in flight.checks}
    worst: dict[str, float] = defaultdict(float)
    for flight in result.flights:
        force = flight.residuals[2]
        worst["force"] = max(worst["force"], float(np.hypot(force.steady, force.rms)))
        worst["position"] = max(worst["position"], flight.prediction[-1].errors[-1])
    left = f"{len(result.untested)} more could not be" if result.untested else ""
    return [
        Headline("Values tested", str(len(tested)), left),
        Headline(
            "Contradicted",
            str(len(result.contradicted)),
            ", ".join(result.contradicted),
            RED if result.contradicted else None,
        ),
        Headline("Thrust residual", f"{worst['force']:.2g} N", "RMS, with its steady part"),
        Headline("Drift in 1 s", length(worst["position"]), "RMS, with the rates as flown"),
    ]


def _each_check(result: Validation) -> list[tuple[str, Check]]:
    """With its flight's name, or nothing where there is only one."""
    several = len(result.flights) > 1
    return [
        (Path(flight.source).name * several, check)
        for flight in result.flights
        for check in flight.checks
    ]


def _checks(result: Validation) -> Table | None:
    rows, records, several = [], [], len(result.flights) > 1
    for flight, check in _each_check(result):
        numbers = (
            f"{check.claimed:.4g}",
            f"{check.value:.4g}",
            f"{check.low:.4g} to {check.high:.4g}",
        )
        cells = [check.name, *[flight] * several, check.status, *numbers, check.unit]
        rows.append(Row(cells, _COLOURS[check.status]))
        records.append({"flight": flight} | msgspec.structs.asdict(check))
    header = ("Parameter", *["Log"] * several, "Result", "File", "Flight", "95% interval", "Unit")
    note = (
        "A value is contradicted if it lies outside the interval, and far enough off to matter. "
        "A stand-in is such a value that the file marks as a guess."
    )
    table = Table("Checks", header, rows, note, text_columns=2 + several, records=records)
    return table if rows else None


def _ratios(result: Validation) -> Plot | None:
    """What each flight shows over what the file says, for values that have a size."""
    sized = [
        (f"{check.name} {flight}".strip(), check)
        for flight, check in _each_check(result)
        if check.claimed > 0 and check.name != "delay"
    ]
    if not sized:
        return None
    percents = 100 * (np.array([np.r_[c.value, c.low, c.high] / c.claimed for _, c in sized]) - 1)
    traces = []
    for status, colour in _COLOURS.items():
        if rows := [i for i, (_, check) in enumerate(sized) if check.status == status]:
            value, low, high = percents[rows].T
            bars = plots.bars(value, low, high, colour)
            traces.append(plots.dots(value, rows, status, colour, size=8) | {"error_x": bars})
    rows_axis = plots.rows([name for name, _ in sized])
    layout = plots.axes("The flight, against the file [%]", "", yaxis=rows_axis)
    return Plot(
        "Differences",
        traces,
        layout,
        "With 95% intervals.",
        height=plots.height_of(len(sized)) + 40,
    )


def _untested(result: Validation) -> Listing | None:
    by_reason = defaultdict(list)
    for name, reason in result.untested.items():
        by_reason[reason].append(name)
    items = [Item(", ".join(names), reason) for reason, names in by_reason.items()]
    return Listing("Not tested", items, share=2) if items else None


def _sections(flight: FlightScore, named: bool) -> list[Section]:
    of = f": {Path(flight.source).name}" if named else ""
    return [
        Section(
            f"Force and torque{of}",
            [_residual_table(flight), *map(_residual, flight.residuals)],
            "What the IMU felt, against what the file makes of the logged rotors. Both are "
            "filtered alike.",
        ),
        Section(
            f"Open-loop prediction{of}",
            [_drift_table(flight), *map(_drift, flight.prediction[::4])],
            "From many starts, on the logged rotors alone. A multirotor is unstable, so without "
            "its rate loop the least error of torque soon grows.",
        ),
    ]


def _residual_table(flight: FlightScore) -> Table:
    rows = [
        Row([one.name, *(f"{x:.3g}" for x in (one.steady, one.rms, one.swing)), one.unit])
        for one in flight.residuals
    ]
    header = ("Along", "Steady", "RMS about it", "RMS felt", "Unit")
    swamped = [r.name for r in flight.residuals if r.name.startswith("torque") and r.rms > r.swing]
    note = (
        f"More is left of {listed(swamped)} than was felt. In forward flight the rotors work "
        "against torques from the air, which no vehicle file holds, so the verdict rests on the "
        "checks above and not on this."
    )
    return Table("Residuals", header, rows, note if swamped else "")


def _residual(residual: Residual) -> Plot:
    traces = [
        plots.line(residual.time, residual.measured, "felt", plots.faded(GREY, 0.6), width=3.5),
        plots.line(residual.time, residual.predicted, "the file", MODEL_COLOUR, width=1.2),
    ]
    layout = plots.axes("Time [s]", f"{residual.name} [{residual.unit}]")
    return Plot(residual.name, traces, layout | {"meta": "over time"}, height=220)


def _drift_table(flight: FlightScore) -> Table:
    rows = [
        Row([f"{_DRIFTS[drift.name]} [{drift.unit}]", *(f"{x:.3g}" for x in drift.errors)])
        for drift in flight.prediction
    ]
    horizons = (f"{horizon:g} s" for horizon in flight.prediction[0].horizons)
    return Table("Prediction errors", ("RMS error after", *horizons), rows)


def _drift(drift: Drift) -> Plot:
    traces = [
        plots.line(drift.horizons, drift.unmodelled, "no model", GREY, dash="dot"),
        plots.line(drift.horizons, drift.errors, "the file", MODEL_COLOUR, width=2.4),
    ]
    axis = plots.logarithmic([*drift.errors, *drift.unmodelled])
    layout = plots.axes("Time ahead [s]", f"RMS error [{drift.unit}]", yaxis=axis)
    note = "With no model, the velocity and the body rates are kept as they are."
    return Plot(_DRIFTS[drift.name], traces, layout, note, height=260)
