"""The manual against itself, the command line and the docstrings."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

import pytest
from typer.main import get_command

from gustline.cli import _application
from make import reference

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
COMMANDS = get_command(_application()).commands
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.+)$", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    broken = []
    for link in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"\s]+)', prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert not broken


@each_page
def test_commands_and_their_options_exist(page):
    text = page.read_text("utf-8").replace("\\\n", "")
    for line in re.findall(r"(?:^|`)gustline ([a-z][^`\n]*)", text, re.M):
        name, *words = shlex.split(line.partition("--ros-args")[0], comments=True)
        command = COMMANDS.get(name)
        assert command, line
        known = {flag for option in command.params for flag in option.opts + option.secondary_opts}
        assert {word for word in words if word.startswith("--")} <= known | {"--help"}, line


def test_every_public_argument_is_documented():
    described = [entry for entries in reference.entries().values() for entry in entries]
    assert [gap for entry in described for gap in entry.gaps()] == []


@dataclass
class Kite:
    """Half documented.

    Args:
        span: [m]
    """

    span: float
    mass: float  # kg
    area: float
    """[m²]"""
    tail: float

    def reel(self, length, speed):
        """Take in `length` [m], at some speed."""

    def cut(self): ...


def test_what_is_undocumented_is_found():
    assert list(reference.describe(Kite).gaps()) == ["Kite: tail", "Kite.reel: speed", "Kite.cut"]


def test_the_reference_is_up_to_date():
    current = (ROOT / "docs/reference.md").read_text("utf-8") == reference.page()
    assert current, "run `make reference`"
