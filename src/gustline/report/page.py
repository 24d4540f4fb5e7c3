"""The parts of a page, and the one HTML file that holds them all."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import resources
from typing import ClassVar, Literal

import jinja2

from gustline.report.plots import Plot, SliderPlots

Tone = Literal["good", "warning", "bad"]


@dataclass(frozen=True)
class Headline:
    """One large figure under the verdict."""

    label: str
    value: str
    detail: str = ""
    colour: str | None = None


@dataclass(frozen=True)
class Row:
    cells: Sequence[str]
    colour: str | None = None
    """Of a dot before the first cell."""


@dataclass(frozen=True)
class Table:
    kind: ClassVar[str] = "table"
    title: str
    header: Sequence[str]
    rows: Sequence[Row]
    note: str = ""
    text_columns: int = 1
    """How many columns, from the left, hold words rather than numbers."""
    share: int = 1


@dataclass(frozen=True)
class Item:
    heading: str = ""
    text: str = ""
    command: str | None = None
    colour: str | None = None


@dataclass(frozen=True)
class Listing:
    kind: ClassVar[str] = "listing"
    title: str
    items: Sequence[Item]
    note: str = ""
    share: int = 1


Block = Plot | SliderPlots | Table | Listing


@dataclass(frozen=True)
class Section:
    """A section without blocks is left out, and so is a block that is None."""

    title: str
    blocks: Sequence[Block | None]
    note: str = ""


@dataclass(frozen=True, kw_only=True)
class Page:
    kind: str
    title: str
    facts: Sequence[str]
    verdict: str
    tone: Tone
    remarks: Sequence[str] = ()
    headlines: Sequence[Headline]
    sections: Sequence[Section]

    def html(self) -> str:
        """The page with its styles and scripts inside. Every string stays text."""
        templates = jinja2.Environment(
            loader=jinja2.PackageLoader(__package__, "assets"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        plotly = resources.files("plotly") / "package_data" / "plotly.min.js"
        return templates.get_template("page.html").render(
            page=self, plotly=plotly.read_text(encoding="utf-8")
        )
