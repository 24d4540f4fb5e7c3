"""Plotly figures as plain data, in one style, and small however long the flight."""

import base64
import html
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from gustline.report.wording import RESOLUTION, without_folders
from gustline.vehicle import Array

Json: TypeAlias = dict[str, Any]
"""A trace or a layout, in the schema of plotly.js."""

INK, GREY, RED = "#1c2733", "#8793a0", "#d63b30"
MODEL_COLOUR = "#0b8793"
AXIS_COLOURS = ("#c2456b", "#5d9a2f", "#4a6fd6")
LEARNER_COLOURS = {
    "none": "#77838f",
    "gp": "#8e5bc2",
    "rgp": "#e08a1e",
    "adaptive": "#0b8793",
    "geometric": "#4a6fd6",
    "indi": "#5d9a2f",
}
_CUSTOM_LEARNER = "#cf5aa5"
_CYCLE = (*AXIS_COLOURS, "#b8860b", "#96705f", "#d170c0", "#4fa8d8", "#6b8573")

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
    least_span: float = 0.0
    """Zooming never stretches the y axis further, since it would then show only rounding."""
    flat: "Plot | None" = None
    """For a plot that needs WebGL: the same in lines, for paper."""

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
    names: Sequence[str] = "xyz"

    @cached_property
    def plots(self) -> list[Plot]:
        """As they are at the slider's end."""
        parts = zip(self.names, self.frames[-1].traces, self.layouts, strict=False)
        return [Plot(f"{self.title} {name}", traces, layout) for name, traces, layout in parts]

    @property
    def figures(self) -> Json:
        return {"layouts": self.layouts, "frames": [vars(frame) for frame in self.frames]}


def learner_colour(learner: str | None) -> str:
    return LEARNER_COLOURS.get(learner or "", _CUSTOM_LEARNER)


def nth_colour(index: int) -> str:
    """For rotors and other numbered things."""
    return _CYCLE[index % len(_CYCLE)]


def faded(colour: str, opacity: float) -> str:
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red},{green},{blue},{opacity})"


def text(words: str) -> str:
    """Plotly reads tags, entities and %{fields} in labels; this keeps a user's words as typed."""
    return html.escape(without_folders(words), quote=False).replace("%{", "%&#123;")


def packed(values: ArrayLike) -> Json:
    """Numbers as a typed array of plotly.js. Those that are not finite become gaps."""
    array = np.asarray(values, dtype=float)
    single = np.where(np.abs(array) < 1e30, array, np.nan).astype("<f4")
    return {"dtype": "f4", "bdata": base64.b64encode(single.tobytes()).decode()}


def unpacked(values: Json | ArrayLike) -> Array:
    """A trace's numbers, whether packed or listed."""
    if isinstance(values, dict):
        values = np.frombuffer(base64.b64decode(values["bdata"]), "<f4")
    return np.asarray(values, dtype=float)


def line(x: ArrayLike, y: ArrayLike, name: str, colour: str, **style: Any) -> Json:
    """A curve, which has no legend entry if `name` is empty. `style` goes to its line."""
    return _scatter(x, y, name) | {"mode": "lines", "line": {"color": colour, "width": 1.6} | style}


def dots(x: ArrayLike, y: ArrayLike, name: str, colour: str, **style: Any) -> Json:
    return _scatter(x, y, name) | {
        "mode": "markers",
        "marker": {"color": colour, "size": 5} | style,
    }


def key(trace: Json) -> Json:
    """An entry of the legend alone. It hides the traces whose `meta` is its name."""
    return trace | {"x": packed([np.nan]), "y": packed([np.nan])}


def bars(value: ArrayLike, low: ArrayLike, high: ArrayLike, colour: str, **style: Any) -> Json:
    """A trace's `error_x` or `error_y`, each side as long as it is."""
    above, below = np.subtract(high, value), np.subtract(value, low)
    sides = {"array": packed(above.clip(min=0)), "arrayminus": packed(below.clip(min=0))}
    return sides | {"color": colour, "thickness": 1.2, "width": 0} | style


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
    steps = (1, 2, 3, 5, 7) if high - low < 0.9 else (1, 2, 5) if high - low < 2.6 else (1,)
    ticks = [step * 10.0**power for power in range(int(low) - 1, int(high) + 1) for step in steps]
    labels = [f"{tick:,g}" for tick in ticks]
    return {"type": "log", "range": [low, high], "tickvals": ticks, "ticktext": labels}


def errors(metres: ArrayLike) -> Array:
    """In millimetres, for a logarithmic axis, which would spread mere rounding over decades."""
    return 1000 * np.maximum(metres, RESOLUTION)


def rows(names: Sequence[str]) -> Json:
    """A y axis that names the rows 0, 1, … from the top."""
    return {
        "tickvals": list(range(len(names))),
        "ticktext": [shortened(name, 26) for name in names],
        "range": [len(names) - 0.5, -0.5],
        "zeroline": False,
        "fixedrange": True,
        "ticklabelstandoff": 4,
    }


def height_of(row_count: int) -> int:
    """[px] of a plot with `rows`."""
    return 70 + 24 * max(row_count, 3)


def fitted(traces: Sequence[Json], least_span: float, from_zero: bool = False) -> list[float]:
    """A y range that holds the curves whole, and the bands but for their widest tenth."""
    ends = [0.0, least_span] * from_zero
    for trace in traces:
        values = unpacked(trace["y"])
        if (values := values[np.isfinite(values)]).size:
            ends += np.quantile(values, (0.05, 0.95) if "fill" in trace else (0, 1)).tolist()
    low, high = padded_range(ends, least_span)
    return [0.0 if from_zero and min(ends) >= 0 else low, high]


def shortened(words: str, most: int) -> str:
    """A label for an axis, where a long one would leave no room for the plot."""
    half = most // 2
    return text(words if len(words) <= most else f"{words[:half]}…{words[1 - half :]}")


def shading(start: float, end: float, colour: str) -> Json:
    """A shape that marks a range of x."""
    place = {"x0": float(start), "x1": float(end), "yref": "paper", "y0": 0, "y1": 1}
    look = {"fillcolor": faded(colour, 0.12), "line": {"width": 0}, "layer": "below"}
    return {"type": "rect"} | place | look


def rule(axis: str, value: float, colour: str, label: str = "") -> Json:
    """A shape: a dashed line across the plot, where `axis` has this value. Label only x."""
    other = "y" if axis == "x" else "x"
    place = {f"{axis}0": float(value), f"{axis}1": float(value)}
    across = {f"{other}ref": "paper", f"{other}0": 0, f"{other}1": 1}
    words = {"text": text(label), "font": {"color": colour}, "textposition": "end", "textangle": 0}
    words |= {"xanchor": "left", "yanchor": "top"}
    look = {"line": {"color": colour, "width": 1, "dash": "dash"}, "label": words}
    return {"type": "line"} | place | across | look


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
