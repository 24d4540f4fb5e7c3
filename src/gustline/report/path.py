"""The flown path in three dimensions, coloured by its error."""

import numpy as np

from gustline.report import plots
from gustline.report.plots import INK, RED, Json, Plot
from gustline.sim import Flight
from gustline.vehicle import Array

_MOST_POINTS = 30_000
_RULE = "#dde3e9"
_BY_ERROR = {
    "width": 7,
    "colorscale": [[0, "#27408b"], [0.3, "#1fa0a8"], [0.6, "#f0b429"], [1, RED]],
    "showscale": True,
    "colorbar": {"title": {"text": "Flown, by its error [mm]", "side": "top"}, "orientation": "h"}
    | {"x": 1, "xanchor": "right", "y": 1, "yanchor": "top", "ypad": 0}
    | {"lenmode": "pixels", "len": 190, "thickness": 8, "outlinewidth": 0},
}
_CAMERA = {"eye": {"x": 0.85, "y": -1.5, "z": 0.95}, "center": {"z": -0.15}}
_ROOM_IN_VIEW = np.array([2.0, 1.6, 1.1])  # along x, y and z, in the scene's units


def path_plot(flight: Flight, distance: Array) -> Plot:
    position = flight.reference + flight.errors
    shown = np.arange(len(distance))[plots.evenly(len(distance), _MOST_POINTS)]
    worst_nearby = np.nan_to_num(np.fmax.reduceat(distance, shown), posinf=0)
    ranges = _ranges(np.r_[flight.reference[shown], position[shown]])
    floor = ranges[2, 0] + 0.005 * np.ptp(ranges[2])
    shadow = flight.reference[shown] * [1, 1, 0] + [0, 0, floor]
    # A later lap may cover the place of the largest error, so that gets a mark of its own.
    worst = position[[np.nan_to_num(distance).argmax()]]
    traces = [
        _points(shadow, "shadow", line={"color": "#d5dbe1", "width": 3}, hoverinfo="skip"),
        _points(flight.reference[shown], "reference", line={"color": INK}, showlegend=True),
        _points(
            position[shown], "flown", line=_BY_ERROR | {"color": plots.packed(1000 * worst_nearby)}
        ),
        _points(
            worst,
            "largest error",
            mode="markers",
            marker={"color": RED, "size": 5},
            showlegend=True,
        ),
    ]
    layout = {
        "scene": _scene(ranges),
        "margin": {"l": 0, "r": 0, "t": 32, "b": 0},
        "legend": {"orientation": "v", "y": 1, "yanchor": "top", "bgcolor": "rgba(0,0,0,0)"},
    }
    return Plot("Path", traces, layout, share=1, height=480)


def _points(points: Array, name: str, **settings: object) -> Json:
    coordinates = dict(zip("xyz", map(plots.packed, points.T), strict=True))
    defaults = {"type": "scatter3d", "mode": "lines", "name": name, "showlegend": False}
    return defaults | coordinates | settings


def _ranges(points: Array) -> Array:
    """(3, 2), with some room even around a flat path or a hover."""
    size = max(np.ptp(plots.padded_range(column, 0.1)) for column in points.T)
    return np.array([plots.padded_range(column, size / 4) for column in points.T])


def _scene(ranges: Array) -> Json:
    """One scale for all three axes."""
    sides = np.ptp(ranges, axis=1)
    sides /= np.linalg.norm(sides / _ROOM_IN_VIEW)
    scene: Json = {"camera": _CAMERA, "aspectratio": dict(zip("xyz", sides.tolist(), strict=True))}
    for name, span, side in zip("xyz", ranges.tolist(), sides, strict=True):
        scene[f"{name}axis"] = {
            "title": {"text": f"{name} [m]"},
            "range": span,
            "nticks": round(3 + 3 * side),
            "gridcolor": _RULE,
            "zerolinecolor": _RULE,
        }
    return scene
