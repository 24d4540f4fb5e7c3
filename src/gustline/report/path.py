"""The flown path in three dimensions, coloured by its error, and from above."""

import numpy as np

from gustline.report import obstacles, plots
from gustline.report.plots import GREY, INK, RED, Json, Plot
from gustline.report.wording import RESOLUTION
from gustline.sim import Flight
from gustline.vehicle import Array

_MOST_POINTS = 30_000
_MOST_FLAT_POINTS = 6000
_HEIGHT = 400  # px
_SCALE = ((0, "#4a6fd6"), (0.3, "#1fa0a8"), (0.6, "#f0b429"), (1, RED))
_SHADES = 16
_COLOUR_BAR = {"title": {"text": "Error [mm]", "side": "right"}, "len": 0.6, "thickness": 8}
_COLOUR_BAR |= {"outlinewidth": 0, "xpad": 0, "exponentformat": "none"}
_SHADOW = plots.faded(GREY, 0.45)
_EYE = np.array([0.85, -1.5, 0.95])
_ROOM_IN_VIEW = np.array([2.0, 1.6, 1.1])  # along x, y and z, in the scene's units


def path_plots(flight: Flight, distance: Array) -> list[Plot]:
    position = flight.reference + flight.errors
    # A later lap may cover the place of the largest error, so that gets a mark of its own.
    worst = position[[np.nan_to_num(distance).argmax()]]

    def thinned(most: int) -> tuple[Array, Array, Array]:
        shown = np.arange(len(distance))[plots.evenly(len(distance), most)]
        worst_nearby = np.nan_to_num(np.fmax.reduceat(distance, shown), posinf=0)
        return flight.reference[shown], position[shown], 1000 * worst_nearby

    reference, flown, errors = thinned(_MOST_POINTS)
    wires = obstacles.wires(flight)
    ranges = _ranges(np.r_[reference, flown, wires[np.isfinite(wires[:, 0])]])
    scale = {"colorscale": _SCALE, "showscale": True, "colorbar": _COLOUR_BAR}
    scale |= {"cmin": 0, "cmax": float(max(errors.max(), 1e4 * RESOLUTION))}
    mark = {"mode": "markers", "marker": {"color": RED, "size": 5}, "showlegend": True}
    traces = [
        _points(_on_floor(reference, ranges), "shadow", line={"color": GREY}, hoverinfo="skip"),
        _points(reference, "reference", line={"color": INK}, showlegend=True),
        _points(flown, "flown", line=scale | {"color": plots.packed(errors), "width": 7}),
        _points(worst, "largest error", **mark),
    ]
    if len(wires):
        traces.append(
            _points(wires, "obstacles", line={"color": obstacles.COLOUR}, showlegend=True)
        )
    layout = {"scene": _scene(ranges), "margin": {"l": 0, "r": 0, "t": 0, "b": 0}}
    reference, flown, errors = thinned(_MOST_FLAT_POINTS)
    flat = _projected(reference, flown, errors, worst, wires, ranges, scale)
    colour = plots.learner_colour(flight.setup.learner)
    return [
        Plot("Path", traces, layout, height=_HEIGHT, flat=flat),
        _from_above(reference, flown, worst, ranges, colour, obstacles.from_above(flight)),
    ]


def _from_above(
    reference: Array, flown: Array, worst: Array, ranges: Array, colour: str, under: list[Json]
) -> Plot:
    traces = [
        *under,
        plots.line(flown[:, 0], flown[:, 1], "flown", colour, width=3),
        plots.line(reference[:, 0], reference[:, 1], "reference", INK, width=1, dash="dash"),
        plots.dots(worst[:, 0], worst[:, 1], "largest error", RED, size=8),
    ]
    across, up = {"range": ranges[0].tolist()}, {"range": ranges[1].tolist(), "scaleanchor": "x"}
    layout = plots.axes("x [m]", "y [m]", xaxis=across, yaxis=up)
    return Plot("Path from above", traces, layout, height=_HEIGHT)


def _projected(
    reference: Array,
    flown: Array,
    errors: Array,
    worst: Array,
    wires: Array,
    ranges: Array,
    scale: Json,
) -> Plot:
    """The scene in parallel projection, from the camera's side."""
    right = np.cross([0, 0, 1], _EYE)
    view = np.array([right, np.cross(_EYE, right)])
    view /= np.linalg.norm(view, axis=1, keepdims=True)

    def seen(points: Array) -> tuple[Array, Array]:
        across, up = view @ (points - ranges.mean(axis=1)).T
        return across, up

    grid, labels = _box(ranges)
    x, y = seen(flown)
    shades = np.minimum(errors / scale["cmax"] * _SHADES, _SHADES - 1).astype(int)
    traces = [
        plots.line(*seen(grid), "", plots.faded(GREY, 0.3), width=0.8),
        plots.line(*seen(_on_floor(reference, ranges)), "", _SHADOW),
        plots.line(*seen(reference), "reference", INK, width=1),
    ]
    if len(wires):
        traces.append(plots.line(*seen(wires), "obstacles", obstacles.COLOUR, width=0.8))
    for shade in np.unique(shades):
        ours = shades == shade
        ours[1:] |= ours[:-1].copy()  # Each stretch runs on to the start of the next.
        kept = ours | np.r_[False, ours[:-1]]
        stretches = np.where(ours, x, np.nan)[kept], y[kept]
        traces.append(plots.line(*stretches, "", _shade((shade + 0.5) / _SHADES), width=3))
    traces += [
        plots.dots(*seen(worst), "largest error", RED, size=8),
        plots.key(plots.dots([], [], "", INK)) | {"marker": scale | {"color": [0]}},
    ]
    places = np.array(seen(np.array([place for place, _ in labels])))
    centred = {"xanchor": "center", "yanchor": "middle", "showarrow": False}
    notes = [
        {"x": x, "y": y, "text": words} | centred
        for (x, y), (_, words) in zip(places.T.tolist(), labels, strict=True)
    ]
    across, up = (
        {"range": plots.padded_range(values), "visible": False}
        for values in np.c_[np.array(seen(grid)), places]
    )
    layout = plots.axes("", "", xaxis=across, yaxis=up | {"scaleanchor": "x"})
    margin = {"l": 0, "r": 0, "t": 0, "b": 0}
    return Plot("Path", traces, layout | {"annotations": notes, "margin": margin})


def _box(ranges: Array) -> tuple[Array, list[tuple[Array, str]]]:
    """The grid of the floor and the far walls, as one broken line, and its labels' places."""
    (x0, x1), (y0, y1), (z0, z1) = ranges
    size = float(np.linalg.norm(np.ptp(ranges, axis=1)))
    courses = (  # For each axis: where its grid lines run, and which way its labels lie.
        ([(0, y0, z0), (0, y1, z0), (0, y1, z1)], (0, -1.2, 0)),
        ([(x1, 0, z0), (x0, 0, z0), (x0, 0, z1)], (0.9, 0, 0)),
        ([(x0, y0, 0), (x0, y1, 0), (x1, y1, 0)], (-0.7, -0.4, 0)),
    )
    lines, labels = [], []
    for axis, (course, outward) in enumerate(courses):
        along, gap = np.eye(3)[axis], 0.05 * size * np.array(outward)
        ticks = _ticks(ranges[axis], least_step=size / 10)
        for value in (*ticks, *ranges[axis]):
            lines += [*(course + value * along), np.full(3, np.nan)]
        labels += [(course[0] + tick * along + gap, f"{tick:z.6g}") for tick in ticks]
        middle = course[0] + ranges[axis].mean() * along
        labels.append((middle + 3.3 * gap, f"{'xyz'[axis]} [m]"))
    return np.array(lines), labels


def _ticks(span: Array, least_step: float) -> Array:
    low, high = span
    decade = 10 ** np.floor(np.log10(least_step))
    step = min(k * decade for k in (1, 2, 2.5, 4, 5, 10) if k * decade >= least_step)
    return step * np.arange(np.ceil(low / step), np.floor(high / step) + 1)


def _shade(share: float) -> str:
    places = [place for place, _ in _SCALE]
    channels = np.array([list(bytes.fromhex(colour[1:])) for _, colour in _SCALE]).T
    return "#" + bytes(round(np.interp(share, places, channel)) for channel in channels).hex()


def _on_floor(points: Array, ranges: Array) -> Array:
    return points * [1, 1, 0] + [0, 0, ranges[2, 0] + 0.005 * np.ptp(ranges[2])]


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
    size = float(np.linalg.norm(sides))
    sides /= np.linalg.norm(sides / _ROOM_IN_VIEW)
    scene: Json = {
        "camera": {"eye": dict(zip("xyz", _EYE.tolist(), strict=True)), "center": {"z": -0.15}},
        "aspectratio": dict(zip("xyz", sides.tolist(), strict=True)),
    }
    for name, span in zip("xyz", ranges, strict=True):
        title, ticks = {"text": f"{name} [m]"}, _ticks(span, least_step=size / 7).round(9).tolist()
        scene[f"{name}axis"] = {"title": title, "range": span.tolist(), "tickvals": ticks}
    return scene
