"""The page of one flight."""

from collections.abc import Iterator

import numpy as np

from gustline.report import plots
from gustline.report.drag import drag_plots
from gustline.report.page import Headline, Item, Listing, Page, Row, Section, Table
from gustline.report.path import path_plot
from gustline.report.plots import AXIS_COLOURS, GREY, INK, RED, Plot
from gustline.report.timeline import Timeline
from gustline.report.wording import counted, length, percent
from gustline.sim import Flight
from gustline.vehicle import Array, Status

_LISTED_EVENTS = 10
_ALARMING = {Status.STATE_LOST.value, Status.STATE_RESET.value, Status.FALLBACK.value}
_AT_LIMIT = 1e-3  # of full thrust


def flight_page(flight: Flight) -> Page:
    setup, timeline = flight.setup, Timeline(flight)
    distance = np.linalg.norm(flight.errors, axis=1)
    concerns = list(_concerns(flight, timeline))
    facts = [
        setup.learner and f"learner {setup.learner}",
        setup.simulator and f"simulator {setup.simulator}",
        f"{timeline.time[-1] - timeline.time[0]:,.1f} s at {1 / max(setup.dt, 1e-9):g} Hz",
        f"commands {setup.actuation}",
    ]
    replay = setup.command and Listing("The same flight again", [Item(command=setup.command)])
    return Page(
        kind="Flight",
        title=setup.vehicle.name,
        facts=[fact for fact in facts if fact],
        verdict=_verdict(flight),
        tone="bad" if flight.crash else "warning" if concerns else "good",
        remarks=concerns,
        headlines=_headlines(flight, timeline, distance),
        sections=[
            Section(
                "Tracking", [path_plot(flight, distance), *_errors(flight, timeline, distance)]
            ),
            Section("Inputs", [_inputs(flight, timeline), _saturation(flight, timeline)]),
            Section("What was learned", [drag_plots(flight), *_estimates(flight, timeline)]),
            Section("Timing and guard", [_step_times(flight, timeline), _events(timeline)]),
            Section("Replay", [replay or None]),
        ],
    )


def _verdict(flight: Flight) -> str:
    if flight.crash:
        return f"Crashed at {flight.crash.time:.2f} s: {flight.crash.cause}."
    return (
        f"Tracked the reference to {length(flight.rmse)} RMSE, and to "
        f"{length(flight.max_error)} at worst."
    )


def _concerns(flight: Flight, timeline: Timeline) -> Iterator[str]:
    width = 2 * flight.setup.vehicle.arm
    if flight.max_error > width and not flight.crash:
        yield f"That is more than the vehicle's own width of {length(width)}."
    if alarms := sum(event.status in _ALARMING for event in timeline.events):
        yield f"The guard stepped in {counted(alarms, 'time')}: see its events below."


def _headlines(flight: Flight, timeline: Timeline, distance: Array) -> list[Headline]:
    microseconds = 1e6 * np.nan_to_num(flight.step_time)
    worst = timeline.time[np.nan_to_num(distance).argmax()]
    saturated = np.logical_or(*_at_limits(flight)).any(axis=1).mean()
    guarded = np.mean(flight.status != Status.OK.value)
    return [
        Headline("RMSE", length(flight.rmse), f"roughness {flight.roughness:.4f}"),
        Headline("Largest error", length(flight.max_error), f"at {worst:.2f} s"),
        Headline(
            "Median step",
            f"{np.median(microseconds):,.0f} µs",
            f"worst {microseconds.max():,.0f} µs",
        ),
        Headline("Saturated", percent(saturated), "of the steps"),
        Headline("Guard events", f"{len(timeline.events):,}", f"{percent(guarded)} of the steps"),
    ]


def _errors(flight: Flight, timeline: Timeline, distance: Array) -> list[Plot]:
    colour = plots.learner_colour(flight.setup.learner)
    by_axis = [
        timeline.line(1000 * error, name, colour)
        for error, name, colour in zip(flight.errors.T, "xyz", AXIS_COLOURS, strict=True)
    ]
    return [
        timeline.plot(
            "Distance from the reference",
            "Error [mm]",
            [timeline.line(1000 * distance, "", colour), *timeline.guard_marks()],
            rangemode="tozero",
        ),
        timeline.plot("Error along each world axis", "Error [mm]", by_axis),
    ]


def _inputs(flight: Flight, timeline: Timeline) -> Plot:
    curves = [
        timeline.line(100 * fraction, f"rotor {i}", plots.nth_colour(i), width=1)
        for i, fraction in enumerate(flight.thrust_fractions.T)
    ]
    return timeline.plot("Commanded thrust", "Share of full thrust [%]", curves)


def _at_limits(flight: Flight) -> tuple[np.ndarray, np.ndarray]:
    """(steps, rotors) twice: which rotors were at idle, and which at full thrust."""
    fractions, idle = flight.thrust_fractions, flight.setup.vehicle.motor.idle_fraction
    return fractions <= idle + _AT_LIMIT, fractions >= 1 - _AT_LIMIT


def _saturation(flight: Flight, timeline: Timeline) -> Plot:
    fractions, idle = flight.thrust_fractions, flight.setup.vehicle.motor.idle_fraction
    margins = [
        timeline.line(100 * (1 - fractions.max(axis=1)), "to full thrust", RED, width=1),
        timeline.line(100 * (fractions.min(axis=1) - idle), "to idle", INK, width=1),
    ]
    low, high = (percent(at_limit.any(axis=1).mean()) for at_limit in _at_limits(flight))
    note = f"At 0 a rotor is saturated: at full thrust in {high} of the steps, at idle in {low}."
    return timeline.plot(
        "Margin to saturation", "Share of full thrust [%]", margins, note=note, rangemode="tozero"
    )


def _estimates(flight: Flight, timeline: Timeline) -> list[Plot | None]:
    colour, rotors = plots.learner_colour(flight.setup.learner), flight.setup.vehicle.rotor_count
    wind = timeline.estimate(
        flight.wind, flight.wind_std, flight.true_wind, list(zip("xyz", AXIS_COLOURS, strict=True))
    )
    mass = timeline.estimate(flight.mass, flight.mass_std, flight.true_mass, [("estimate", colour)])
    health = timeline.estimate(
        flight.rotor_health,
        flight.rotor_health_std,
        flight.true_rotor_health,
        [(f"{i}", plots.nth_colour(i)) for i in range(rotors)],
        scale=100,
    )
    return [
        timeline.plot(title, label, traces, share=3, note=note) if traces else None
        for title, label, traces, note in (
            ("Wind", "Wind [m/s]", wind, _note(flight.wind)),
            ("Mass", "Mass [kg]", mass, _note(flight.mass)),
            ("Each rotor's health", "Health [%]", health, _note(flight.rotor_health)),
        )
    ]


def _note(estimate: Array | None) -> str:
    return "This learner has no estimate of it." if estimate is None else "Bands are ± 2σ."


def _step_times(flight: Flight, timeline: Timeline) -> Plot:
    colour = plots.learner_colour(flight.setup.learner)
    period = np.full(2, 1e6 * flight.setup.dt)
    traces = [
        plots.dots(
            *plots.extremes(timeline.time, 1e6 * flight.step_time), "step", colour, size=2.5
        ),
        plots.line(timeline.time[[0, -1]], period, "control period", GREY, dash="dash"),
    ]
    scale = plots.logarithmic(np.r_[1e6 * flight.step_time, period])
    return timeline.plot("Time in the controller", "Step time [µs]", traces, **scale)


def _events(timeline: Timeline) -> Table | Listing:
    events = timeline.events
    if not events:
        return Listing("Guard events", [Item(text="None: the optimiser gave every command.")])
    # A long flight's coasting must not crowd out the events that matter.
    gravest = sorted(events, key=lambda event: event.status not in _ALARMING)[:_LISTED_EVENTS]
    rows = [
        Row([event.status.replace("_", " "), f"{event.start:.2f}", f"{event.steps:,}"])
        for event in sorted(gravest, key=lambda event: event.start)
    ]
    note = f"{len(events) - len(rows):,} more are in the `status` column." * (
        len(events) > len(rows)
    )
    return Table("Guard events", ("Status", "From [s]", "Steps"), rows, note, share=2)
