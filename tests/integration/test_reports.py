"""Each kind of page, as its command writes it, in headless Chromium."""

import io
import shutil
import subprocess
import sys
from dataclasses import dataclass, field

import msgspec
import numpy as np
import pytest
from matplotlib.image import imread
from playwright.sync_api import Page, sync_playwright
from report.examples import SCRIPT, flown, repeated

from gustline import Vehicle
from gustline.report import write_report

LAPTOP, PHONE = 1366, 390
MARKUP = "<b onmouseover=alert(1)>&amp; %{x}.toml"


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    msgspec.structs.replace(Vehicle.load("hummingbird"), name=SCRIPT).save(folder / "vehicle.toml")
    (folder / MARKUP).write_text("[weights]\nposition = 100")
    (folder / "study.toml").write_text(
        f"name = '{SCRIPT}'\ndraws = 4\n"
        "[flight]\ntrajectory = 'hover:duration=2'\nvehicle = 'vehicle.toml'\n"
        "[grid]\nlearner = ['none', 'adaptive']\nscenario.payload.mass = [0, 30]\n"
        "[random]\nscenario.gusts = { uniform = [0, 2] }\n"
        f"settings = {{ choice = ['default', '{MARKUP}'] }}\n"
        "[set]\nscenario.crash_distance = 3"
    )
    flying = ("--vehicle", "vehicle.toml", "--scenario", "windy")
    commands = {
        "flight": (
            "fly",
            "identification:duration=20",
            *flying,
            "--set",
            "scenario.glitches=0.002",
        ),
        "identification": ("identify", "flight/flight.parquet", "--vehicle", "vehicle.toml"),
        "comparison": (
            *("compare", "circle:radius=3,duration=6", *flying, "--speed", "2,4"),
            *("--learner", "none,adaptive", "--settings", "default", "--settings", MARKUP),
        ),
        "study": ("sweep", "study.toml"),
    }
    for kind, arguments in commands.items():
        command = [sys.executable, "-m", "gustline", *arguments, "--out", kind]
        subprocess.run(command, cwd=folder, check=True, timeout=600)
    return {kind: folder / kind / "report.html" for kind in commands}


@dataclass
class Visit:
    page: Page
    problems: list = field(default_factory=list)
    requests: list = field(default_factory=list)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "install Chromium, as `make test-integration` does"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    def open_page(path, width=LAPTOP):
        phone = width == PHONE
        viewport = {"width": width, "height": 850}
        page = browser.new_page(viewport=viewport, is_mobile=phone, has_touch=phone)
        page.set_default_timeout(120_000)
        seen = Visit(page)
        page.on("console", lambda line: line.type == "error" and seen.problems.append(line.text))
        page.on("pageerror", seen.problems.append)
        page.on("dialog", lambda dialog: (seen.problems.append(dialog), dialog.dismiss()))
        page.on("request", lambda request: seen.requests.append(request.url))
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-drawn]")
        return seen

    yield open_page
    for context in browser.contexts:
        context.close()


def coloured_pixels(element):
    """Axes and labels are grey, so colour is data. The top holds the legend and the colour bar."""
    pixels = imread(io.BytesIO(element.screenshot()))[90:, :, :3]
    return int((np.ptp(pixels, axis=2) > 0.25).sum())


@pytest.mark.parametrize("width", [LAPTOP, PHONE])
@pytest.mark.parametrize("kind", ["flight", "identification", "comparison", "study"])
def test_a_page_draws_every_plot_offline(pages, visit, kind, width):
    seen = visit(pages[kind], width)
    page, figures = seen.page, seen.page.locator(".figure")
    assert figures.count() >= 5
    marks = "f => f.querySelectorAll('.gl-container canvas, .xy .js-line, .xy .point').length"
    assert all(figure.evaluate(marks) for figure in figures.all())
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator(".verdict").bounding_box()["y"] < 300
    assert seen.problems == []
    assert [url for url in seen.requests if not url.startswith(("data:", "blob:"))] == [
        pages[kind].as_uri()
    ]
    if kind == "flight":
        assert coloured_pixels(figures.first) > 300
    if kind == "comparison":
        assert f"none, {MARKUP}" in page.locator(".legendtext").all_text_contents()
        assert f"none, {MARKUP}" in page.locator("table").inner_text()
    else:
        assert page.locator("h1").inner_text() == SCRIPT


def test_the_slider_goes_back_in_time(pages, visit):
    seen = visit(pages["flight"])
    card = seen.page.locator(".slider-card")

    def shown():
        curve = card.locator(".xy .js-line").last.get_attribute("d")
        return card.locator("output").inner_text(), card.locator(".xy .point").count(), curve

    end, end_dots, end_curve = shown()
    card.locator("input").press("Home")
    start, start_dots, start_curve = shown()
    assert (start, start_dots, end) == ("0.0 s", 0, "20.0 s")
    assert end_dots > 300 and start_curve != end_curve
    card.locator("input").press("End")
    assert shown() == (end, end_dots, end_curve) and seen.problems == []


def test_zooming_one_plot_over_time_zooms_the_others(pages, visit):
    seen = visit(pages["flight"])
    page, area = seen.page, seen.page.locator(".figure .nsewdrag").first
    area.scroll_into_view_if_needed()
    box = area.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 4, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 50, steps=4)
    page.mouse.up()
    last = "[...document.querySelectorAll('.figure')].at(-1).layout.xaxis.range"
    page.wait_for_function(f"{last}[0] > 0")
    assert page.evaluate(last) == pytest.approx([5, 10], abs=0.2) and seen.problems == []


def test_an_hours_flight_draws(visit, tmp_path):
    write_report(repeated(flown(duration=20), 360_000), tmp_path / "report.html")
    seen = visit(tmp_path / "report.html")
    assert coloured_pixels(seen.page.locator(".figure").first) > 300 and seen.problems == []
