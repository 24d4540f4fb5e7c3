"""The page of one flight."""

import numpy as np

from gustline.report import plots, statuses
from gustline.report.drag import drag_plots
from gustline.report.learned import findings
from gustline.report.obstacles import clearance_plot
from gustline.report.page import Headline, Item, Listing, Page, Row, Section, Table
from gustline.report.path import path_plots
from gustline.report.plots import AXIS_COLOURS, GREY, INK, RED, Plot
from gustline.report.story import Story, at_limits, drifts
from gustline.report.timeline import Timeline
from gustline.report.titles import flight_facts, flight_title
from gustline.report.wording import (
    RESOLUTION,
    ROUGHNESS,
    WOBBLE,
    length,
    listed,
    millimetres,
    percent,
)
from gustline.sim import Flight
from gustline.vehicle import Array, Status

_LEAST_ERROR_SPAN = 1e4 * RESOLUTION  # mm


def flight_page(flight: Flight) -> Page:
    story = Story(flight)
    timeline, command = story.timeline, flight.setup.command
    learned = findings(flight, story.last_trusted_step)
    concerns = list(story.concerns())
    troubled = concerns or any(finding.is_fault for finding in learned)
    if notable := [finding.brief for finding in learned if finding.brief]:
        concerns.append(f"It learned of {listed(notable)}.")
    items = [Item(finding.subject, finding.words) for finding in learned]
    as_of = f"As of {timeline.time[story.last_trusted_step]:.1f} s. Margins are ± 2σ."
    return Page(
        kind="Flight",
        title=flight_title(flight),
        facts=flight_facts(flight),
        verdict=story.verdict,
        tone="bad" if story.failed else "warning" if troubled else "good",
        remarks=concerns,
        headlines=_headlines(flight, story),
        sections=[
            Section("Diagnosis", [statuses.diagnosis_listing(story.diagnoses)]),
            Section(
                "Tracking",
                [
                    *path_plots(flight, story.distance),
                    *_errors(flight, story),
                    clearance_plot(flight, timeline),
                ],
            ),
            Section(
                "What was learned",
                [
                    Listing("In words", items, as_of) if items else None,
                    *_estimates(flight, timeline),
                    drag_plots(flight),
                ],
            ),
            Section("Inputs", [_inputs(flight, timeline), _saturation(flight, timeline)]),
            Section(
                "Guard and timing",
                [
                    statuses.explanations(timeline.events),
                    statuses.event_table(timeline.events),
                    _step_times(flight, timeline),
                    _scores(flight, story),
                ],
            ),
            Section(
                "Replay",
                [Listing("The same flight again", [Item(command=command)]) if command else None],
            ),
        ],
    )


def _headlines(flight: Flight, story: Story) -> list[Headline]:
    microseconds = 1e6 * np.nan_to_num(flight.step_time)
    believed = f"{length(flight.estimate_rmse)} " * (flight.true_position is not None)
    guarded = percent(np.mean(flight.status != Status.OK.value))
    return [
        Headline("RMSE", length(flight.rmse), f"{believed}by its estimate"),
        Headline("Largest error", length(flight.max_error), story.when_worst),
        Headline("Wobble", f"{flight.wobble:.3f} rad/s", f"roughness {flight.roughness:.4f}"),
        Headline(
            "Median step",
            f"{np.median(microseconds):,.0f} µs",
            f"worst {microseconds.max():,.0f} µs",
        ),
        Headline("A rotor at its limit", percent(_saturated(flight)), "of the steps"),
        Headline("Guard events", f"{len(story.timeline.events):,}", f"{guarded} of the steps"),
    ]


def _saturated(flight: Flight) -> float:
    return float(np.logical_or(*at_limits(flight)).mean())


def _scores(flight: Flight, story: Story) -> Table:
    step_time = float(np.median(np.nan_to_num(flight.step_time)))
    saturated, events = _saturated(flight), len(story.timeline.events)
    believed = flight.estimate_rmse
    scores = [
        ("RMSE [mm]", millimetres(flight.rmse), "rmse_m", flight.rmse),
        ("Largest error [mm]", millimetres(flight.max_error), "max_error_m", flight.max_error),
        ("RMSE of the estimate [mm]", millimetres(believed), "estimate_rmse_m", believed),
        ("Wobble [rad/s]", f"{flight.wobble:.3f}", "wobble_rad_s", flight.wobble),
        ("Roughness", f"{flight.roughness:.4f}", "roughness", flight.roughness),
        ("Steps with a rotor at its limit", percent(saturated), "saturated_share", saturated),
        ("Guard events", f"{events:,}", "guard_events", events),
        ("Median step [µs]", f"{1e6 * step_time:,.0f}", "step_time_s", step_time),
    ]
    if (least := flight.clearance) is not None:
        scores.append(("Least clearance [mm]", f"{1000 * least:,.0f}", "clearance_m", least))
    return Table(
        "Scores",
        ("Measure", "Value"),
        [Row(score[:2]) for score in scores],
        f"{WOBBLE} {ROUGHNESS}",
        share=2,
        records=[{key: value for *_, key, value in scores}],
    )


def _errors(flight: Flight, story: Story) -> list[Plot]:
    timeline, colour = story.timeline, plots.learner_colour(flight.setup.learner)
    two = drifts(flight.rmse, flight.estimate_rmse)
    distances = [timeline.line(1000 * story.distance, "true" * two, colour)]
    if two:
        distances.append(timeline.line(1000 * story.believed_distance, "estimated", GREY, width=1))
    by_axis = [
        timeline.line(1000 * error, name, colour)
        for error, name, colour in zip(flight.errors.T, "xyz", AXIS_COLOURS, strict=True)
    ]
    return [
        timeline.plot(
            "Distance from the reference",
            "Error [mm]",
            [*distances, *timeline.guard_marks()],
            least_span=_LEAST_ERROR_SPAN,
            shapes=[plots.rule("x", change.time, INK, change.label) for change in story.changes],
            rangemode="tozero",
        ),
        timeline.plot(
            "Error along each world axis", "Error [mm]", by_axis, least_span=_LEAST_ERROR_SPAN
        ),
    ]


def _inputs(flight: Flight, timeline: Timeline) -> Plot:
    curves = [
        timeline.line(100 * fraction, f"rotor {i}", plots.nth_colour(i), width=1)
        for i, fraction in enumerate(flight.thrust_fractions.T)
    ]
    return timeline.plot("Commanded thrust", "Share of full thrust [%]", curves, least_span=1)


def _saturation(flight: Flight, timeline: Timeline) -> Plot:
    fractions, idle = flight.thrust_fractions, flight.setup.vehicle.motor.idle_fraction
    margins = [
        timeline.line(100 * (1 - fractions.max(axis=1)), "to full thrust", RED, width=1),
        timeline.line(100 * (fractions.min(axis=1) - idle), "to idle", INK, width=1),
    ]
    low, high = (percent(at_limit.mean()) for at_limit in at_limits(flight))
    note = f"At 0 a rotor is saturated: at full thrust in {high} of the steps, at idle in {low}."
    return timeline.plot(
        "Margin to saturation",
        "Share of full thrust [%]",
        margins,
        least_span=1,
        note=note,
        rangemode="tozero",
    )


def _estimates(flight: Flight, timeline: Timeline) -> list[Plot]:
    colour, rotors = plots.learner_colour(flight.setup.learner), flight.setup.vehicle.rotor_count
    wind = timeline.estimate(
        flight.wind, flight.wind_std, flight.true_wind, list(zip("xyz", AXIS_COLOURS, strict=True))
    )
    mass = timeline.estimate(flight.mass, flight.mass_std, flight.true_mass, [("estimate", colour)])
    health = timeline.estimate(
        flight.rotor_health,
        flight.rotor_health_std,
        flight.true_rotor_health,
        [(f"rotor {i}", plots.nth_colour(i)) for i in range(rotors)],
        scale=100,
    )
    return [
        timeline.plot(title, label, traces, least_span=span, share=3, note=_note(estimate))
        for title, label, traces, span, estimate in (
            ("Wind", "Wind [m/s]", wind, 0.1, flight.wind),
            ("Mass", "Mass [kg]", mass, flight.setup.vehicle.mass / 100, flight.mass),
            ("Rotor health", "Health [%]", health, 1.0, flight.rotor_health),
        )
        if traces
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
