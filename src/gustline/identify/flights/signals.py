"""Cleaning and resampling of one signal. Results are (channels, samples)."""

from collections.abc import Iterable

import numpy as np
from scipy import ndimage

from gustline.logs.flight_log import Signal
from gustline.vehicle import Array

_UPPER_HALF_BAND = np.array([-3, 0, 25, 0, -150, 256, -150, 0, 25, 0, -3]) / 512
_SPIKE_WINDOW = 0.05  # s: a spike is shorter than half of this
_PROBES, _PROBE_ROWS = 30, 4000


def probes(samples: Array) -> Array:
    """(parts, rows, ...): parts that stand for a long array, or else all of it as one."""
    if len(samples) <= _PROBES * _PROBE_ROWS:
        return samples[None]
    firsts = np.linspace(0, len(samples) - _PROBE_ROWS, _PROBES, dtype=int)
    return samples[firsts[:, None] + np.arange(_PROBE_ROWS)]


def period(signal: Signal) -> float:
    """The usual time between samples [s]. Gaps are left out, and bursts are averaged."""
    steps = np.diff(probes(signal.time))
    if not steps.size:
        return np.inf
    return float(steps[steps <= 3 * np.quantile(steps, 0.9)].mean())


def without_spikes(signal: Signal, least: float) -> tuple[Signal, int]:
    """Replace samples far from their running median by it, and count them.

    Far is past both `least` and eight times the channel's usual distance.
    """
    size = 2 * int(np.clip(_SPIKE_WINDOW / period(signal) / 2, 2, 50)) + 1

    def median(samples: Array) -> Array:
        return ndimage.median_filter(samples, size, mode="mirror")

    values, count = signal.values, 0
    for channel, samples in enumerate(signal.values.T):
        usual = np.quantile([np.abs(part - median(part)) for part in probes(samples)], 0.75)
        far = max(least, 8 * usual)
        for rows in _swinging(samples, size, far):
            smooth = median(samples[max(rows.start - size, 0) : rows.stop + size])
            smooth = smooth[min(rows.start, size) :][: len(samples[rows])]
            spikes = np.abs(samples[rows] - smooth) > far
            if spikes.any():
                values = values if count else values.copy()
                values[rows, channel][spikes] = smooth[spikes]
                count += int(spikes.sum())
    return Signal(signal.time, values), count


def _swinging(samples: Array, size: int, far: float) -> list[slice]:
    """The stretches in which samples within `size` of each other may differ by over `far`."""
    firsts = np.arange(0, len(samples), size)
    top = ndimage.maximum_filter1d(np.maximum.reduceat(samples, firsts), 3)
    bottom = ndimage.minimum_filter1d(np.minimum.reduceat(samples, firsts), 3)
    near = ndimage.maximum_filter1d(top - bottom > far, 21)  # which joins them into fewer
    runs = ndimage.find_objects(ndimage.label(near)[0])
    return [slice(run.start * size, run.stop * size) for (run,) in runs]


def excerpt(signal: Signal, start: float, end: float, margin: int = 4) -> Signal:
    """The samples from `start` to `end` [s], and `margin` more on either side."""
    first, last = np.searchsorted(signal.time, (start, end))
    rows = slice(max(first - margin, 0), last + margin)
    return Signal(signal.time[rows], signal.values[rows])


def excerpts(signal: Signal, spans: Iterable[tuple[float, float]]) -> Signal:
    """A copy of the samples in each span (start, end) [s], and of some on either side."""
    kept = np.zeros(len(signal.time), bool)
    for first, last in np.searchsorted(signal.time, list(spans)):
        kept[max(first - 8, 0) : last + 8] = True
    rows = np.flatnonzero(kept)
    return Signal(signal.time[rows], signal.values[rows].astype(float))


def resample(signal: Signal, times: Array, step: float) -> Array:
    """A smooth signal at `times`: averaged over `step` if it is faster, else interpolated."""
    time, values = signal.time, signal.values
    if len(time) < 4:
        return np.array([np.interp(times, time, samples) for samples in values.T])
    if period(signal) < 0.7 * step:
        midpoints = time.copy()
        midpoints[1:] += time[:-1]
        midpoints[1:] /= 2
        return held(Signal(midpoints, values), times, step)
    # A Catmull–Rom cubic, which unlike a spline stays calm where two stamps nearly coincide.
    row = np.clip(np.searchsorted(time, times) - 1, 0, len(time) - 2)
    before, after = np.maximum(row - 1, 0), np.minimum(row + 2, len(time) - 1)
    width = time[row + 1] - time[row]
    s = np.clip((times - time[row]) / width, 0, 1)
    left, right = values[row].T, values[row + 1].T
    rise_left = (right - values[before].T) * width / (time[row + 1] - time[before])
    rise_right = (values[after].T - left) * width / (time[after] - time[row])
    bulge = (1 - s) * (rise_left - right + left) - s * (rise_right - right + left)
    return left + s * (right - left + (1 - s) * bulge)


def held(signal: Signal, times: Array, step: float) -> Array:
    """The mean over `step` around each of `times`, of a signal that holds between samples."""
    if len(signal.time) > _PROBES * _PROBE_ROWS and len(times) > _PROBE_ROWS:  # to spare memory
        halves = np.array_split(times, 2)
        return np.hstack(
            [held(excerpt(signal, t[0] - step, t[-1] + step), t, step) for t in halves]
        )
    early, late = times - step / 2, times + step / 2
    knots = np.r_[min(signal.time[0], early[0]), signal.time[1:], max(signal.time[-1], late[-1])]
    widths, edges = np.diff(knots), np.array([early, late])
    rows = np.searchsorted(knots, edges, side="right").clip(max=len(widths)) - 1
    firsts = np.sort(np.append(rows, 0), kind="stable")
    firsts = firsts[np.diff(firsts, prepend=-1) > 0]
    runs, past_knot = np.searchsorted(firsts, rows), edges - knots[rows]
    area, means = np.zeros(len(firsts) + 1), []
    for samples in signal.values.T:
        np.cumsum(np.add.reduceat(samples * widths, firsts), out=area[1:])
        before, after = area[runs] + samples[rows] * past_knot
        means.append((after - before) / (late - early))
    return np.array(means)


def noise_twin(signal: Signal) -> Signal:
    """A signal with no motion in it, whose slow part is as strong as that of the white noise.

    It is what lies next to the Nyquist frequency, moved down to zero frequency.
    """
    fastest = ndimage.convolve1d(signal.values, _UPPER_HALF_BAND, axis=0, mode="mirror")
    fastest[1::2] *= -1
    return Signal(signal.time, fastest)


def unit_quaternions(signal: Signal) -> Signal:
    """Quaternions whose sign never flips, so that they can be interpolated."""
    q = signal.values
    flips = np.where(np.einsum("ij,ij->i", q[1:], q[:-1]) < 0, -1.0, 1.0)
    return Signal(signal.time, q * np.r_[1, np.cumprod(flips)][:, None])
