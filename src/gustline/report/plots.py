"""Plotly figures as plain data, in one style, and small however long the flight."""

import base64
import html
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from gustline.vehicle import Array

Json: TypeAlias = dict[str, Any]
"""A trace or a layout, in the schema of plotly.js."""

INK, GREY, RED = "#1c2733", "#8793a0", "#c8352b"
MODEL_COLOUR = "#0b8793"
AXIS_COLOURS = ("#c2456b", "#5d9a2f", "#3d5fc4")
_LEARNER_COLOURS = {"none": "#6b7785", "gp": "#8e5bc2", "rgp": "#e08a1e", "adaptive": "#0b8793"}
_CUSTOM_LEARNER = "#c2456b"
_CYCLE = (*AXIS_COLOURS, "#b8860b", "#7a5c4f", "#d170c0", "#4fa8d8", "#3b4a3f")

_MOST_DECADES = 7
_MOST_BUCKETS = 2000


@dataclass(frozen=True)
class Plot:
    kind: ClassVar[str] = "plot"
    title: str
    traces: Sequence[Json]
    layout: Json
    note: str = ""
    share: int = 2
    """How many such plots share a row on a wide screen."""
    height: int = 280  # px

    @property
    def figure(self) -> Json:
        return {"data": self.traces, "layout": self.layout}


@dataclass(frozen=True)
class Frame:
    """One position of a slider: for each plot, the traces that it then shows."""

    label: str
    traces: Sequence[Sequence[Json]]


@dataclass(frozen=True)
class SliderPlots:
    """Plots side by side, which one slider takes through time."""

    kind: ClassVar[str] = "slider"
    title: str
    layouts: Sequence[Json]
    frames: Sequence[Frame]
    note: str = ""
    share: int = 1

    @property
    def figures(self) -> Json:
        return {"layouts": self.layouts, "frames": [vars(frame) for frame in self.frames]}


def learner_colour(learner: str | None) -> str:
    return _LEARNER_COLOURS.get(learner or "", _CUSTOM_LEARNER)


def nth_colour(index: int) -> str:
    """For rotors and other numbered things."""
    return _CYCLE[index % len(_CYCLE)]


def faded(colour: str, opacity: float) -> str:
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red},{green},{blue},{opacity})"


def text(words: str) -> str:
    """Plotly reads tags, entities and %{fields} in labels; this keeps a user's words as typed."""
    return html.escape(words, quote=False).replace("%{", "%&#123;")


def packed(values: ArrayLike) -> Json:
    """Numbers as a typed array of plotly.js. Those that are not finite become gaps."""
    array = np.asarray(values, dtype=float)
    single = np.where(np.abs(array) < 1e30, array, np.nan).astype("<f4")
    return {"dtype": "f4", "bdata": base64.b64encode(single.tobytes()).decode()}


def line(x: ArrayLike, y: ArrayLike, name: str, colour: str, **style: Any) -> Json:
    """A curve, which has no legend entry if `name` is empty. `style` goes to its line."""
    return _scatter(x, y, name) | {"mode": "lines", "line": {"color": colour, "width": 1.6} | style}


def dots(x: ArrayLike, y: ArrayLike, name: str, colour: str, **style: Any) -> Json:
    return _scatter(x, y, name) | {
        "mode": "markers",
        "marker": {"color": colour, "size": 5} | style,
    }


def band(x: ArrayLike, low: ArrayLike, high: ArrayLike, colour: str, name: str = "") -> Json:
    there_and_back = np.r_[x, np.flip(x)]
    return line(there_and_back, np.r_[low, np.flip(high)], name, colour, width=0) | {
        "fill": "toself",
        "fillcolor": faded(colour, 0.18),
        "hoverinfo": "skip",
    }


def axes(x: str, y: str, *, xaxis: Json | None = None, yaxis: Json | None = None) -> Json:
    """A layout with these titles, and further settings for each axis."""
    return {
        "xaxis": {"title": {"text": x}} | (xaxis or {}),
        "yaxis": {"title": {"text": y}} | (yaxis or {}),
    }


def logarithmic(values: ArrayLike) -> Json:
    """An axis that holds these values. Plotly's own ticks collide on one of under two decades."""
    sizes = np.asarray(values, dtype=float)
    powers = np.log10(sizes[(sizes > 0) & (sizes < np.inf)])
    low, high = padded_range(powers.clip(min=powers.max(initial=0) - _MOST_DECADES), 0.7)
    steps = (1, 2, 5) if high - low < 3 else (1,)
    ticks = [step * 10.0**power for power in range(int(low) - 1, int(high) + 1) for step in steps]
    labels = [f"{tick:,g}" for tick in ticks]
    return {"type": "log", "range": [low, high], "tickvals": ticks, "ticktext": labels}


def shortened(words: str, most: int) -> str:
    """A label for an axis, where a long one would leave no room for the plot."""
    half = most // 2
    return text(words if len(words) <= most else f"{words[:half]}…{words[1 - half :]}")


def shading(start: float, end: float, colour: str) -> Json:
    """A shape that marks a range of x."""
    place = {"x0": float(start), "x1": float(end), "yref": "paper", "y0": 0, "y1": 1}
    look = {"fillcolor": faded(colour, 0.12), "line": {"width": 0}, "layer": "below"}
    return {"type": "rect"} | place | look


def extremes(time: Array, values: Array) -> tuple[Array, Array]:
    """Thin a long signal to each bucket's least and greatest sample, so that no spike is lost."""
    if len(values) <= 2 * _MOST_BUCKETS:
        return time, values
    size = -(-len(values) // _MOST_BUCKETS)
    buckets = np.pad(values, (0, -len(values) % size), mode="edge").reshape(-1, size)
    least = np.nan_to_num(buckets, nan=np.inf).argmin(axis=1)
    most = np.nan_to_num(buckets, nan=-np.inf).argmax(axis=1)
    starts = size * np.arange(len(buckets))
    kept = np.unique(np.r_[0, starts + least, starts + most, len(values)].clip(max=len(values) - 1))
    return time[kept], values[kept]


def evenly(count: int, most: int) -> slice:
    """Picks at most `most` of `count` samples."""
    return slice(None, None, max(-(-count // most), 1))


def padded_range(values: ArrayLike, least_span: float = 1e-9) -> list[float]:
    """An axis range that holds the finite values, with a margin."""
    finite = np.asarray(values, dtype=float)
    finite = finite[np.isfinite(finite)]
    low, high = (finite.min(), finite.max()) if finite.size else (0.0, 0.0)
    half = 0.56 * max(high - low, least_span)
    return [float((low + high) / 2 - half), float((low + high) / 2 + half)]


def _scatter(x: ArrayLike, y: ArrayLike, name: str) -> Json:
    return {
        "type": "scatter",
        "x": packed(x),
        "y": packed(y),
        "name": text(name),
        "showlegend": bool(name),
    }
