"""What a reader sees and can do on the pages, in headless Chromium."""

# ruff: noqa: F811, for the imported fixtures

import csv
import dataclasses
import functools
import re
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from integration.chromium import PHONE, browser, pixels, visit  # noqa: F401
from matplotlib.image import imread
from report import examples

from gustline.report import load_result, write_report
from gustline.sim.recipe import Recipe

SAMPLES = Path(__file__).parents[1] / "samples"
DISTANCE, AXES, STEPS = (
    "Distance from the reference",
    "Error along each world axis",
    "Time in the controller",
)


@functools.cache
def troubled(health):
    """A rotor weakens at 2 s, and a payload comes at 4 s."""
    changes = {
        "scenario.rotor_fault": {"health": health, "time": 2},
        "scenario.payload": {"mass": 0.25, "pick_up": 4},
        "scenario.crash_distance": 0.5,
    }
    return examples.flown(duration=6, changes=changes)


def noisy_hover():
    flight = Recipe(trajectory="hover:duration=1").prepare().fly()
    rounding = 1e-15 * np.random.default_rng(0).normal(size=flight.reference.shape)
    return dataclasses.replace(flight, true_position=flight.reference + rounding)


RESULTS = {
    "weak": lambda: troubled(0.75),
    "dead": lambda: troubled(0.0),
    "wall clock": lambda: examples.on_wall_clock(troubled(0.0)),
    "recorded": lambda: examples.on_wall_clock(troubled(0.75)),
    "still": noisy_hover,
    "too fast": examples.too_fast,
    "tolerance": examples.failing_by_tolerance,
    "grid": examples.weight_grid,
    "crashes": lambda: examples.results(
        [examples.outcome(i, "crashed", gusts=float(i)) for i in range(6)]
    ),
    "identified": examples.identified,
    "validated": lambda: load_result(SAMPLES / "validation-1.json"),
    "rehearsed": lambda: load_result(SAMPLES / "results-2.parquet"),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("pages")


@pytest.fixture
def read(visit, folder):
    def open_result(name, *arguments, **options):
        if not (path := folder / f"{name}.html").exists():
            write_report(RESULTS[name](), path)
        return visit(path, *arguments, **options)

    return open_result


def verdict(seen):
    box = seen.page.locator(".verdict")
    return box.get_attribute("class").split()[1], box.inner_text()


def test_each_speed_has_its_winner_and_one_that_nobody_tracks_has_none(read):
    seen = read("too fast")
    tone, words = verdict(seen)
    assert tone == "warning" and words.startswith(
        "rgp tracks best at 3 m/s; adaptive tracks best at 9 m/s. No controller tracks at 15 m/s."
    )
    marked = seen.card("Errors").locator("tr:has(.best)").all_inner_texts()
    assert [row.split()[:2] for row in marked] == [["rgp", "3"], ["adaptive", "9"]]
    assert seen.card("RMSE [mm]").locator(".best").all_inner_texts() == ["3.0", "5.0"]


def test_a_lopsided_interval_is_shown_by_its_ends_beside_its_name_on_a_phone(read):
    page = read("identified", PHONE).page
    assert "±" not in page.locator("body").inner_text()
    assert "0.00067 to 0.00123" in page.locator(".headlines").inner_text()
    for name, interval in (("inertia_xx", "0.00067 to 0.00123"), ("torque_co", "to 5.274e-09")):
        row = page.locator("tr", has_text=name)
        for words in (name, interval):
            box = row.locator("td", has_text=words).bounding_box()
            assert 0 <= box["x"] <= box["x"] + box["width"] <= PHONE


@pytest.mark.parametrize("name", ["validated", "rehearsed"])
def test_a_verdict_on_a_vehicle_comes_first_on_a_phone_and_its_plots_are_drawn(read, name):
    page = read(name, PHONE).page
    assert page.locator(".verdict").bounding_box()["y"] < 300
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE
    marks = [figure.locator(".js-line, .point").count() for figure in page.locator(".figure").all()]
    assert marks and all(marks)


def test_a_crash_starts_with_its_cause_and_has_one_count_of_guard_events(read):
    seen = read("dead")
    tone, words = verdict(seen)
    assert tone == "bad" and words.startswith("Diagnosis at 2.")
    assert "Rotor 0 lost all its thrust at 2.00 s." in words
    headline = seen.page.locator(".headlines div", has_text="Guard events").locator("dd").first
    assert re.search(r"(\d+) guard event", words)[1] == headline.inner_text()
    listed = set(seen.card("Guard events").locator("td:first-child").all_inner_texts())
    explained = [item.split("\n") for item in seen.card("Statuses").locator("li").all_inner_texts()]
    assert listed and listed <= {lines[0].partition(":")[0] for lines in explained}
    assert all(len(lines[-1]) > 30 and lines[-1].endswith(".") for lines in explained)


def test_a_crash_keeps_what_was_learned_before_it(read):
    seen = read("dead")
    assert re.search(r"Rotor 0\s+Weak from 2\.", seen.card("In words").inner_text())
    assert seen.page.locator("h1").inner_text().endswith("with a dead rotor")


def test_a_flight_says_what_it_flew_and_learned(read):
    seen = read("weak")
    title = seen.page.locator("h1").inner_text()
    assert title.startswith("hummingbird on circle (radius=3, speed=4,")
    assert title.endswith("windy, with a weak rotor and a payload")
    words = verdict(seen)[1]
    health, weak_from = re.search(r"weak rotor 0 \((\d+)% from ([\d.]+) s\)", words).groups()
    grams, heavy_from = re.search(r"([\d.]+) g more mass \(seen from ([\d.]+) s\)", words).groups()
    flight = troubled(0.75)
    assert float(health) == pytest.approx(75, abs=3)
    assert float(grams) == pytest.approx(1000 * (flight.mass[-1] - 0.716), abs=0.5)
    assert (float(weak_from), float(heavy_from)) == pytest.approx((2, 4), abs=0.5)


def test_a_clock_that_counts_from_1970_starts_at_0(read):
    seen = read("wall clock")
    text = seen.page.locator("body").inner_text()
    assert "0 s is 2023-11-14 22:13:20 UTC" in text and not re.search(r"1,?700,?0", text)
    assert 2 < float(re.search(r"Crashed at ([\d.]+) s", verdict(seen)[1])[1]) < 6
    times = seen.figure(DISTANCE).evaluate("f => [...f.data[0].x.slice(0, 3)]")
    assert times == pytest.approx([0, 0.01, 0.02], abs=1e-5)


def test_a_recording_says_that_its_error_is_by_its_own_estimate(read):
    seen = read("recorded")
    assert "at worst, by its own estimate of its position." in verdict(seen)[1]
    assert "by its estimate" in seen.page.locator(".headlines div", has_text="RMSE").inner_text()
    assert "by its own estimate of" not in verdict(read("weak"))[1]


def test_failures_are_marked_against_the_tolerance_and_their_driver_is_named(read):
    seen = read("tolerance")
    assert "Failure depends most on scenario.rotor_fault.health" in verdict(seen)[1]
    first = (
        seen.page.locator("section", has_text="What failure depends on").locator("article").first
    )
    assert first.locator("h3").inner_text() == "scenario.rotor_fault.health"
    assert "tolerance, 1.00 m" in first.locator(".legend-keys").inner_text()
    marks = first.evaluate(
        """card => {
          const line = card.querySelector('.shapelayer path').getBoundingClientRect().y;
          return [...card.querySelectorAll('.point')].map(
            (p) => [p.getBoundingClientRect().y + 4 < line, parseFloat(p.style.strokeWidth) > 0]);
        }"""
    )
    failures = sum(outcome.failed for outcome in examples.failing_by_tolerance().outcomes)
    assert len(marks) == 80 and all(above == ringed for above, ringed in marks)
    assert sum(ringed for _, ringed in marks) == failures > 5


@pytest.mark.parametrize("width", [1366, PHONE])
def test_twelve_controllers_are_told_apart_and_leave_room_for_the_plots(read, width):
    seen = read("grid", width)
    dots = seen.card("Results by controller").locator(".dot")
    assert len(set(dots.evaluate_all("dots => dots.map((dot) => dot.style.background)"))) == 12
    assert len(set(seen.figure("RMSE").locator(".ytick").all_text_contents())) == 12
    for figure in seen.page.locator(".figure").all():
        area, whole = figure.locator(".nsewdrag").bounding_box(), figure.bounding_box()
        assert area["height"] > 0.7 * whole["height"] and area["width"] > 0.45 * whole["width"]


def test_a_sweep_in_which_all_crash_has_no_empty_plot(read):
    seen = read("crashes")
    assert [f.locator(".point").count() for f in seen.page.locator(".figure").all()] == [1, 6]
    assert "crashed: it hit the ground\t6" in seen.card("How the flights ended").inner_text()


def test_rounding_is_drawn_flat(read):
    seen = read("still")
    for title in (DISTANCE, AXES, "Commanded thrust"):
        assert np.ptp(seen.range(title, "y")) >= 0.1
        heights = "lines => lines.map((line) => line.getBBox().height)"
        assert max(seen.figure(title).locator(".js-line").evaluate_all(heights)) < 1


def test_a_figure_is_saved_at_a_columns_width_and_a_table_as_csv_and_latex(read):
    seen = read("too fast", color_scheme="dark")
    name, text = seen.save("Error against speed", "SVG")
    svg = ElementTree.fromstring(text)
    assert (name, svg.get("width")) == ("error-against-speed.svg", "252pt")
    labels = [node for node in svg.iter() if node.tag.endswith("}text") and node.text]
    assert {"none", "rgp", "adaptive", "RMSE [mm]"} <= {label.text for label in labels}
    assert all("fill: rgb(0, 0, 0)" in label.get("style") for label in labels)
    name, text = seen.save("Errors", "CSV")
    rows = list(csv.DictReader(text.splitlines()))
    assert (name, len(rows), float(rows[-1]["rmse_m"])) == ("errors.csv", 9, 3.368)
    name, text = seen.save("RMSE [mm]", "LaTeX")
    assert name == "rmse.tex" and r"rgp & \textbf{3.0} & 9.6" in text


def test_a_printed_page_is_whole(read, tmp_path):
    seen = read("weak", color_scheme="dark")
    for title in ("Path", "Path from above", "Drag"):
        svg = seen.save(title, "SVG")[1]
        assert "js-line" in svg and "<image" not in svg
    seen.page.pdf(path=tmp_path / "page.pdf", format="A4")
    subprocess.run(["pdftoppm", "-r", "50", "-png", "page.pdf", "sheet"], cwd=tmp_path, check=True)
    sheets = [imread(path)[:, :, :3] for path in sorted(tmp_path.glob("sheet*"))]
    assert all(sheet.mean() > 0.9 for sheet in sheets)
    rows, columns, _ = sheets[0].shape
    path = sheets[0][int(0.42 * rows) : int(0.65 * rows), : int(0.38 * columns)]
    assert (np.ptp(path, axis=2) > 0.25).sum() > 100
    # The last tick of each plot over time is there only if its right end is on the sheet.
    text = subprocess.check_output(
        ["pdftotext", "-layout", "page.pdf", "-"], cwd=tmp_path, text=True
    )
    assert len(re.findall(r"\b0 +(?:1 +)?2 +(?:3 +)?4\b", text)) >= text.count("Time [s]") == 8
    seen.page.emulate_media(media="print")
    overrun = """figures => figures.map((figure) =>
      figure.querySelector('svg').getBoundingClientRect().width - figure.clientWidth)"""
    seen.page.wait_for_selector("html.paper")
    assert max(seen.page.locator(".figure").evaluate_all(overrun)) < 1
    assert seen.page.locator("body").bounding_box()["width"] < 186 / 25.4 * 96
    seen.page.emulate_media(media="screen")
    seen.page.wait_for_function("document.querySelector('.figure').layout.scene")


def test_zoom_is_shared_follows_the_visible_span_and_resets_from_any_plot(read):
    seen = read("dead")
    page, titles = seen.page, (DISTANCE, AXES, STEPS)
    whole = {(title, axis): seen.range(title, axis) for title in titles for axis in "xy"}
    area = seen.figure(DISTANCE).locator(".nsewdrag")
    area.scroll_into_view_if_needed()
    box, end = area.bounding_box(), whole[DISTANCE, "x"][1]
    page.mouse.move(box["x"] + box["width"] * 0.5 / end, box["y"] + 40)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 1.5 / end, box["y"] + 120, steps=4)
    page.mouse.up()
    last = "[...document.querySelectorAll('.figure')].at(-1).layout.xaxis.range[0]"
    page.wait_for_function(f"{last} > 0")
    for title in titles:
        assert seen.range(title, "x") == pytest.approx([0.5, 1.5], abs=0.05)
        assert seen.figure(title).locator(".ytick").count() >= 2
    largest = "f => Math.max(...f.data[0].y.filter((_, i) => Math.abs(f.data[0].x[i] - 1) < 0.5))"
    visible = seen.figure(DISTANCE).evaluate(largest)
    assert visible < seen.range(DISTANCE, "y")[1] < 1.3 * visible < whole[DISTANCE, "y"][1] / 10
    seen.figure(AXES).locator(".nsewdrag").dblclick(force=True)
    page.wait_for_function(f"{last} == 0")
    assert {key: seen.range(*key) for key in whole} == whole


def test_dark_mode_is_followed_as_it_changes(read):
    seen = read("identified", color_scheme="dark")
    assert pixels(seen.page.locator("main")).mean() < 0.25
    seen.page.emulate_media(color_scheme="light")
    last = "[...document.querySelectorAll('.figure')].at(-1)._fullLayout.paper_bgcolor"
    seen.page.wait_for_function(f"{last} == '#ffffff'")
    assert pixels(seen.page.locator("main")).mean() > 0.9


def test_the_keyboard_reaches_legends_zoom_and_commands(read):
    seen = read("too fast", permissions=["clipboard-read", "clipboard-write"])
    page, title = seen.page, "Error against speed"

    def tab_to(selector):
        for _ in range(60):
            page.keyboard.press("Tab")
            if page.evaluate("s => document.activeElement.matches(s)", selector):
                return
        pytest.fail(f"Tab never reaches {selector}")

    tab_to(".legend-keys button")
    page.keyboard.press("Enter")
    assert seen.figure(title).locator(".js-line").count() == 2
    whole = seen.range(title, "x")
    tab_to(".figure")
    page.keyboard.press("+")
    page.wait_for_function(
        "start => document.activeElement.layout.xaxis.range[0] > start", arg=whole[0]
    )
    assert np.ptp(seen.range(title, "x")) == pytest.approx(np.ptp(whole) / 2)
    page.keyboard.press("Escape")
    assert seen.range(title, "x") == whole
    tab_to(".replay button")
    page.keyboard.press("Enter")
    page.get_by_text("Copied").wait_for()
    assert page.evaluate("navigator.clipboard.readText()") == "gustline fly hover --seed 6"
