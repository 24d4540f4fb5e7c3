import dataclasses
import json

import numpy as np
import pytest
from msgspec.structs import replace
from report.examples import (
    compared,
    failing_by_tolerance,
    flown,
    on_wall_clock,
    outcome,
    results,
    too_fast,
)

from gustline import Controller
from gustline.report import load_result, scoreboard, summary
from gustline.report.drivers import failure_drivers
from gustline.report.groups import Group
from gustline.report.plots import unpacked
from gustline.report.reports import page_of


def test_the_terminal_and_the_json_mark_each_speeds_winner():
    lines = list(scoreboard.lines(too_fast()))
    assert [line.split()[:2] for line in lines[:10] if "*" in line] == [
        ["rgp", "3"],
        ["adaptive", "9"],
    ]
    assert lines[-2].endswith("adaptive tracks best at 9 m/s. No controller tracks at 15 m/s.")
    points = json.loads(scoreboard.as_json(too_fast()))["points"]
    assert [point["rmse"] for point in points if point["best"]] == [0.003, 0.005]


@pytest.mark.parametrize(
    ("first", "second", "start", "tone"),
    [
        ([0.0100], [0.0102], "a and b track alike", "good"),
        ([1e-15], [3e-15], "a and b track alike", "good"),
        ([0.010, 0.020, 0.012], [0.019, 0.012, 0.016], "a and b track alike", "good"),
        ([0.010, 0.020, 0.012], [0.011, 0.021, 0.013], "a tracks best", "good"),
        ([2.0], [3.0], "No controller tracks", "bad"),
    ],
)
def test_only_a_real_gap_decides(first, second, start, tone):
    page = page_of(compared({3: {"a": first, "b": second}}))
    assert page.verdict.startswith(start) and page.tone == tone


def test_a_drifting_estimator_neither_picks_the_winner_nor_counts_as_straying(tmp_path):
    flights = compared({3: {"a": [0.90], "b": [0.95]}}).outcomes
    scored = [
        dataclasses.replace(o, score=replace(o.score, estimate_rmse=believed, wobble=0.125))
        for o, believed in zip(flights, (0.2, 0.05), strict=True)
    ]
    results(scored, "comparison").save(tmp_path / "results.parquet")
    saved = load_result(tmp_path)
    page = page_of(saved)
    assert page.verdict == "b tracks best, at 50.0 mm RMSE of the estimate, against 200.0 mm for a."
    header, _, row, *_ = scoreboard.lines(saved)
    assert page.tone == "good" and "True RMSE" in header and "Wobble" in header
    assert row.split()[:7] == ["b", "50.0", "*", "25%", "950.0", "1,900", "0.125"]
    mark = page.exhibits()["error-against-wobble"].traces[1]
    assert (*unpacked(mark["x"]), *unpacked(mark["y"])) == (0.125, 50)


def test_a_flight_on_gps_shows_both_errors_and_the_wobble(gustline, tmp_path):
    flying = ("fly", "hover:duration=3", "--scenario", "gps", "--out", tmp_path)
    printed, flight = json.loads(gustline(*flying, "--json")[1]), load_result(tmp_path)
    assert (printed["estimate_rmse"], printed["wobble"]) == (flight.estimate_rmse, flight.wobble)
    page = page_of(dataclasses.replace(flight, rmse=0.5, estimate_rmse=0.05, wobble=0.125))
    assert page.verdict.endswith("By its own estimate, the RMSE was 50.0 mm.")
    assert "0.125 rad/s" in [headline.value for headline in page.headlines]
    traces = page.exhibits()["distance-from-the-reference"].traces
    assert [trace["name"] for trace in traces[:2]] == ["true", "estimated"]


def test_a_comparison_flies_a_preset_as_fly_does(gustline, tmp_path):
    flying = ("hover:duration=1", "--scenario", "gps", "--learner", "adaptive", "--json")
    alone = json.loads(gustline("fly", *flying, "--out", tmp_path / "a")[1])
    rivals = json.loads(gustline("compare", *flying, "--workers", 1, "--out", tmp_path / "b")[1])
    assert rivals["points"][0]["rmse"] == alone["rmse"]


def test_the_terminal_names_what_drives_failure():
    assert (
        "most on `scenario.rotor_fault.health`"
        in list(scoreboard.lines(failing_by_tolerance()))[-1]
    )


def sweep(fails, seed=0, draws=60):
    """Six values, and two controllers that meet the same draws and fail in the same ones."""
    rng = np.random.default_rng(seed)
    flights = []
    for draw, row in enumerate(rng.uniform(-1, 1, (draws, 6)).tolist()):
        status = "crashed" if fails(row, rng) else "ok"
        factors = {f"v{k}": value for k, value in enumerate(row)} | {"name": "abc"[draw % 3]}
        for learner in ("none", "adaptive"):
            flights.append(outcome(len(flights), status, 0.01, learner, {"draw": draw}, **factors))
    return failure_drivers(Group(results(flights).outcomes))


@pytest.mark.parametrize(
    ("fails", "where"),
    [
        (lambda row, _: row[3] > 0.6, "or more"),
        (lambda row, _: row[3] < -0.6, "or less"),
        (lambda row, _: abs(row[3]) > 0.7, "outside -0.6"),
    ],
)
def test_the_driver_of_failure_is_found_with_its_range(fails, where):
    first, second, *_ = sweep(fails)
    assert (first.factor, first.sure, second.sure) == ("v3", True, False) and where in first.where
    assert first.within.failure_rate > 0.85 and first.without.failure_rate < 0.05


def test_a_rare_failure_has_its_limit_named_sharply():
    first = sweep(lambda row, _: row[3] > 0.98, draws=1000)[0]
    assert first.sure and first.where.startswith("0.98") and first.within.failure_rate == 1


def test_failures_by_chance_are_seldom_blamed_on_a_value():
    blamed = [sweep(lambda _, rng: rng.random() < 0.25, seed, 150)[0].sure for seed in range(60)]
    assert np.mean(blamed) <= 0.05


@pytest.fixture(scope="module")
def flight():
    return flown(duration=8)


def displaced(flight, offsets, **changes):
    shift = np.outer(offsets, [1, 0, 0])
    moved = {name: getattr(flight, name) + shift for name in ("position", "true_position")}
    return dataclasses.replace(flight, max_error=offsets.max(), **moved | changes)


def test_a_flight_that_strays_is_no_success(flight):
    assert page_of(flight).tone == "good"
    page = page_of(displaced(flight, np.clip(flight.time - 4, 0, 3)))
    assert page.tone == "bad" and page.verdict.startswith("Strayed 3.0")
    assert page.remarks[0].startswith(
        "The recording shows no cause. The vehicle left its path at 4.3"
    )
    assert page_of(displaced(flight, np.full(len(flight.time), 3.0))).tone == "bad"


def test_a_wind_that_was_not_there_is_not_reported_as_found(flight):
    page = page_of(dataclasses.replace(flight, true_wind=0 * flight.true_wind))
    found = page_of(dataclasses.replace(flight, true_wind=flight.wind))
    assert "(truly 0.0 m/s)" in page.remarks[-1] and "truly" not in found.remarks[-1]


def test_a_far_start_or_another_pilot_is_no_straying(flight):
    approach = displaced(flight, np.clip(3 - flight.time, 0, 3))
    piloted = (flight.time > 2) & (flight.time < 5)
    status = np.where(piloted, "disengaged", flight.status)
    handed_over = displaced(flight, 4.0 * piloted, status=status)
    for page in map(page_of, (approach, handed_over)):
        assert page.tone == "warning" and "had reached the reference" in page.remarks[-2]


def test_a_drifting_estimate_is_blamed_for_its_share(flight):
    drifted = displaced(flight, np.clip(flight.time / 4, 0, 1.5), position=flight.position)
    page = page_of(drifted)
    assert page.tone == "warning" and "most of the error is the estimate's" in page.remarks[1]


def test_metres_that_a_sound_estimator_would_show_are_straying(flight):
    unseen = displaced(flight, np.clip(flight.time - 4, 0, 3), position=flight.position)
    assert page_of(unseen).verdict.startswith("Strayed 3.0")


def test_the_diagnosis_comes_first_and_an_end_out_of_control_is_a_failure(flight):
    def told(until):
        alarm = (flight.time > 4.995) & (flight.time < until)
        status = np.where(alarm, "out_of_control", flight.status)
        texts = np.where(alarm, "It <tumbles>.", "").astype(object)
        return on_wall_clock(dataclasses.replace(flight, status=status, diagnosis=texts))

    regained, lost = page_of(told(until=6)), page_of(told(until=9))
    first = "Diagnosis at 5.00 s, out of control: It <tumbles>. "
    assert regained.tone == "warning" and regained.verdict.startswith(first + "Tracked")
    assert lost.tone == "bad" and lost.verdict.startswith(first + "Control was lost")
    assert "It &lt;tumbles&gt;." in (html := lost.html()) and "<tumbles>" not in html

    belief = Controller(flight.setup.vehicle, (0, 0, 2)).belief
    assert list(summary.as_lines(told(until=9), belief))[:2] == [
        ("LOST CONTROL", "`out_of_control` from 5.00 s to the end"),
        ("Diagnosis", "at 5.00 s, out of control: It <tumbles>."),
    ]
    printed = json.loads(summary.as_json(told(until=9), belief))
    assert printed["failed"] and printed["diagnoses"][0]["text"] == "It <tumbles>."


def test_a_rotor_that_was_found_dead_stays_so_once_the_estimates_are_dropped(flight):
    health = np.ones_like(flight.rotor_health)
    health[(flight.time > 4.495) & (flight.time < 5.3), 2] = 0
    status = np.where(flight.time > 4.995, "out_of_control", flight.status)
    lost = dataclasses.replace(flight, status=status, rotor_health=health)
    assert "a weak rotor 2 (0% from 4.5 s)" in page_of(lost).remarks[-1]
    lines = dict(summary.as_lines(lost, Controller(flight.setup.vehicle, (0, 0, 2)).belief))
    assert lines["Learned"] == "as of 5.0 s" and lines["Rotor 2"].startswith("Weak from 4.5 s")


def test_a_path_beyond_the_thrust_is_blamed_on_that(gustline, tmp_path):
    code, output, _ = gustline(
        "fly", "circle:radius=2,speed=12,ramp=2,duration=5", "--out", tmp_path
    )
    assert code == 1 and output.startswith("STRAYED") and "thrust" in output.splitlines()[1]
