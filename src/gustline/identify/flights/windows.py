"""Flight as overlapping windows, and the inner products that turn equations into numbers.

Both sides of an equation are multiplied by the same kernels and integrated over each window.
A kernel vanishes at the window's ends, so ∫ k x' = −∫ k' x, and no signal is ever differenced.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from gustline.identify.flights import signals
from gustline.identify.flights.survey import Survey
from gustline.logs.flight_log import SIGNALS, Signal
from gustline.vehicle import Array

LENGTH = 1.0  # s, of a window; each overlaps half of the next
MAX_SHIFT = 0.15  # s, the most by which one signal may lag another
_LEAD = 0.75  # s before a window, in which a simulated motor forgets its start
_BLOCK = 6  # windows that are kept, left out or held back together
_MAX_BLOCKS = 60
_LONG = 150.0  # s of flight, past which a coarser grid halves the work
_TOP_FREQUENCY = 16.0  # Hz: above it, frames flex and the sensors' filters matter

Cells = NDArray[Any]
"""(channels, windows, kernels): the inner products."""
Kernels = Callable[[Array, float], NDArray[Any]]
"""From times in a window [s] and the top frequency [Hz] to kernel values (times, kernels)."""


def harmonics(t: Array, top_frequency: float) -> NDArray[Any]:
    """Hann-windowed Fourier kernels. The first takes the mean; the others ignore it."""
    phase = 2 * np.pi * np.clip(t, 0, LENGTH)[:, None] / LENGTH
    order = np.arange(int(top_frequency * LENGTH + 0.01) + 1)
    return (1 - np.cos(phase)) * (np.exp(-1j * order * phase) + 0.5 * (order == 1))


def bump_centres(top_frequency: float) -> Array:
    """Times [s] across the middle half of a window, so that neighbours' times join up."""
    count = max(int(top_frequency * LENGTH * 1.5), 6)
    return LENGTH * (0.25 + 0.5 * (np.arange(count) + 0.5) / count)


def bumps(t: Array, top_frequency: float, width: float | None = None) -> Array:
    """Kernels that give the low-passed signal at each of `bump_centres`."""
    width = width or min(1.5 / top_frequency, LENGTH / 4)
    distance = np.clip((t[:, None] - bump_centres(top_frequency)) / width, -0.5, 0.5)
    return (1 + np.cos(2 * np.pi * distance)) * LENGTH / width


def quick_bumps(t: Array, top_frequency: float) -> Array:
    """`bumps` without what is slower than about 1.5 Hz, where that leaves a band worth having."""
    slow = bumps(t, top_frequency, LENGTH / 2) if top_frequency >= 8 else 0
    return bumps(t, top_frequency) - slow


@lru_cache(maxsize=32)
def _kernel_matrix(kernels: Kernels, top: float, size: int, offset: float, slope: bool) -> Any:
    t, h = (np.arange(size) + 0.5) * LENGTH / size + offset, 1e-6
    values = (kernels(t - h, top) - kernels(t + h, top)) / (2 * h) if slope else kernels(t, top)
    return np.ascontiguousarray(values / size)


@dataclass(frozen=True)
class Windows:
    """Stretches of all logs on one even grid, end to end. Signals are (channels, samples)."""

    step: float  # s
    period: float  # s, at which the slower of the gyro and the rotors was logged
    top_frequency: float  # Hz
    starts: NDArray[np.intp]  # each window's first sample
    time: Array  # (samples,) [s], in its own log
    log: NDArray[np.intp]  # (samples,), the index of that log
    gyro: Array
    accel: Array
    gyro_noise: Array
    accel_noise: Array
    speeds: Array | None
    speed_noise: Array | None
    speed_stamps: Array  # where on the grid, in samples, the speeds were measured
    commands: Array | None
    voltage: Array  # (samples,); NaN where it is not logged
    rotation: Array  # (3, 3, samples), body to world; 0 where it is not logged
    velocity: Array  # world frame; 0 where it is not logged
    tracked: NDArray[np.bool_]  # (samples,): both attitude and velocity are logged
    kernels: Kernels = harmonics

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def centres(self) -> NDArray[np.intp]:
        """Each window's middle sample."""
        return self.starts + round(LENGTH / self.step / 2)

    def cells(self, values: Array, delay: float = 0.0, *, slope: bool = False) -> Cells:
        """The inner products of signals that are delayed [s], or with `slope` of their rates."""
        size, whole = round(LENGTH / self.step), round(delay / self.step)
        offset = delay - whole * self.step
        matrix = _kernel_matrix(self.kernels, self.top_frequency, size, offset, slope)
        channels, starts = sliding_window_view(np.atleast_2d(values), size, 1), self.starts - whole
        cells = np.empty((len(channels), len(starts), matrix.shape[1]), matrix.dtype)
        for frames, out in zip(channels, cells, strict=True):  # one fits in the processor's cache
            np.matmul(frames[starts], matrix.view(float), out=out.view(float))
        return cells

    def means(self, values: Array, *, slope: bool = False) -> Array:
        """(channels, windows): each window's weighted mean."""
        return self.cells(values, slope=slope)[..., 0].real

    def untracked(self) -> Self:
        """The same windows without attitude and velocity."""
        none = np.zeros_like(self.tracked)
        return replace(self, rotation=0 * self.rotation, velocity=0 * self.velocity, tracked=none)

    def split(self) -> tuple[Self, Self]:
        """Windows to fit, and a quarter to test on, which share no sample with them."""
        run = int(np.clip(len(self) // 8, 2, _BLOCK))
        testing = np.arange(len(self)) // run % 4 == 2
        touched = np.convolve(testing, [1, 1, 1], "same") > 0
        return replace(self, starts=self.starts[~touched]), replace(
            self, starts=self.starts[testing]
        )


def cut(surveys: Sequence[Survey]) -> Windows:
    """Cut the airborne spans into windows. Of a long flight, keep the blocks that tell most."""
    rate = min(min(survey.drive_rate, survey.imu_rate) for survey in surveys)
    finest = 200 if sum(survey.airtime for survey in surveys) > _LONG else 400  # Hz
    size = 2 * round(np.clip(5 * rate, 100, finest) * LENGTH / 2)
    step, lead, tail = LENGTH / size, round(_LEAD / LENGTH * size), round(2 * MAX_SHIFT * size)

    starts, times, pieces, total = [], [], [], 0
    for index, start, count in stretches(surveys):
        samples = np.arange(-lead, (count + 1) * size // 2 + tail)
        times.append(start + (samples + 0.5) * step)
        pieces.append(index)
        starts.append(total + lead + np.arange(count) * size // 2)
        total += len(samples)

    def gather(sample: Callable[[Survey, Array], Any]) -> Any:
        parts = [sample(surveys[index], t) for index, t in zip(pieces, times, strict=True)]
        return None if any(part is None for part in parts) else np.concatenate(parts, axis=-1)

    def smooth(signal: Signal | None, t: Array, prepare: Any = lambda part: part) -> Any:
        if signal is None:
            return None
        return signals.resample(prepare(signals.excerpt(signal, t[0], t[-1])), t, step)

    def commands(survey: Survey, t: Array) -> Array | None:
        sent = survey.log.commands
        return signals.held(signals.excerpt(sent, t[0], t[-1]), t, step) if sent else None

    def voltage(survey: Survey, t: Array) -> Array:
        volts = survey.log.voltage
        return np.full(len(t), np.nan) if volts is None else smooth(volts, t)[0]

    def rotation(survey: Survey, t: Array) -> Array:
        if not survey.tracks(t[lead], t[-tail]):
            return np.zeros((3, 3, len(t)))
        wxyz = smooth(survey.log.quaternion_wxyz, t, signals.unit_quaternions)
        wxyz[0, ~wxyz.any(axis=0)] = 1
        return Rotation.from_quat(wxyz[[1, 2, 3, 0]].T).as_matrix().transpose(1, 2, 0)

    def velocity(survey: Survey, t: Array) -> Array:
        if not survey.tracks(t[lead], t[-tail]):
            return np.zeros((3, len(t)))
        if survey.log.velocity is not None:
            return smooth(survey.log.velocity, t)
        position = survey.log.position
        return (smooth(position, t + 0.02) - smooth(position, t - 0.02)) / 0.04

    def speed_stamps(index: int, t: Array, first: int) -> Array:
        logged = surveys[index].log.rotor_speeds
        stamps = np.zeros(0) if logged is None else signals.excerpt(logged, t[0], t[-1]).time
        return first + (stamps[(stamps >= t[0]) & (stamps <= t[-1])] - t[0]) / step

    firsts = [run[0] - lead for run in starts]
    rotations = gather(rotation).copy(order="C")
    return Windows(
        step=step,
        period=1 / rate,
        top_frequency=float(np.clip(round(rate / 5), 2, _TOP_FREQUENCY)),
        starts=np.concatenate(starts),
        time=np.concatenate(times),
        log=np.repeat(pieces, [len(t) for t in times]),
        gyro=gather(lambda survey, t: smooth(survey.log.gyro, t)),
        accel=gather(lambda survey, t: smooth(survey.log.accel, t)),
        gyro_noise=gather(lambda survey, t: smooth(survey.log.gyro, t, signals.noise_twin)),
        accel_noise=gather(lambda survey, t: smooth(survey.log.accel, t, signals.noise_twin)),
        speeds=gather(lambda survey, t: smooth(survey.log.rotor_speeds, t)),
        speed_noise=gather(
            lambda survey, t: smooth(survey.log.rotor_speeds, t, signals.noise_twin)
        ),
        speed_stamps=np.concatenate(list(map(speed_stamps, pieces, times, firsts))),
        commands=gather(commands),
        voltage=gather(voltage),
        rotation=rotations,
        velocity=gather(velocity),
        tracked=rotations.any(axis=(0, 1)),
    )


def only_what_is_cut(surveys: Sequence[Survey]) -> list[Survey]:
    """The surveys, with logs that hold just the samples that `cut` reads. A long log is large."""
    runs, kept = stretches(surveys), []
    for index, survey in enumerate(surveys):
        spans = [
            (start - _LEAD, start + (count + 1) * LENGTH / 2 + 2 * MAX_SHIFT)
            for log, start, count in runs
            if log == index
        ] or [(survey.airborne[0].start, survey.airborne[0].start + LENGTH)]
        logged = {name: getattr(survey.log, name) for name in SIGNALS}
        parts: dict[str, Any] = {n: signals.excerpts(s, spans) for n, s in logged.items() if s}
        kept.append(replace(survey, log=replace(survey.log, **parts)))
    return kept


def stretches(surveys: Sequence[Survey]) -> list[tuple[int, float, int]]:
    """Runs of windows: the log's index, the start [s] and the number of windows."""
    hop = LENGTH / 2
    blocks: list[tuple[int, float, int]] = []
    for index, survey in enumerate(surveys):
        for span in survey.airborne:
            count = int((span.end - span.start) / hop + 1e-6) - 1
            blocks += [
                (index, span.start + first * hop, min(_BLOCK, count - first))
                for first in range(0, count, _BLOCK)
            ]
    if len(blocks) > _MAX_BLOCKS:
        motion = np.array(
            [
                surveys[index].motion(start, start + (count + 1) * hop)
                for index, start, count in blocks
            ]
        )
        # A block's rank is its best among the axes, so a short burst on one axis is never lost.
        rank = np.argsort(np.argsort(-motion, axis=0), axis=0).min(axis=1).astype(float)
        rank[np.linspace(0, len(blocks) - 1, _MAX_BLOCKS // 4).astype(int)] = -1
        blocks = [blocks[i] for i in np.sort(np.argsort(rank, kind="stable")[:_MAX_BLOCKS])]

    runs = blocks[:1]
    for index, start, count in blocks[1:]:
        last_index, last_start, last_count = runs[-1]
        if index == last_index and abs(last_start + last_count * hop - start) < 1e-4:
            runs[-1] = (index, last_start, last_count + count)
        else:
            runs.append((index, start, count))
    return runs
