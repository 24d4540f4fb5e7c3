"""What the readers of binary formats share."""

import io
import logging
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from gustline.files import InputError
from gustline.logs.flight_log import LONG, Signal
from gustline.vehicle import Array

Progress = Callable[[float], None]
"""Called with the share of a file that has been read."""

CUT_OFF = "the log is cut off, as by a power loss; what it holds was read"
DAMAGED = "parts of the log are damaged, and were skipped"

_BLOCK = 100_000
_Optional = TypeVar("_Optional", Signal, Signal | None)

_logger = logging.getLogger(__name__)


@contextmanager
def third_party(source: str | Path, format_name: str) -> Iterator[None]:
    """Run another package's decoder: keep what it prints off standard output, and report whatever
    it raises as a damaged file. None of them has one kind of exception for bad bytes."""
    printed = io.StringIO()
    try:
        with redirect_stdout(printed):
            yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"{source}: cannot be decoded as {format_name} ({type(error).__name__}: "
            f"{str(error)[:200]}). Copy it from the vehicle again."
        ) from None
    finally:
        _logger.debug("%s: the decoder printed: %.2000s", source, printed.getvalue())


def plainly_named(path: Path, link: Path) -> Path:
    """`path`, or `link` made to point to it if a library would trip over its name.

    rosbags goes by the suffix and puts the path into a URI, and DuckDB takes only UTF-8.
    """
    has_suffix = path.suffix != ".bag" if path.is_dir() else link.suffix in ("", path.suffix)
    if has_suffix and not re.search("[?#%\ud800-\udfff]", str(path.absolute())):
        return path
    try:
        link.symlink_to(path.absolute(), path.is_dir())
    except OSError:  # Windows lets few users make them
        if path.is_dir():
            shutil.copytree(path, link, copy_function=_link_or_copy)
        else:
            _link_or_copy(path, link)
    return link


def _link_or_copy(source: str | Path, target: str | Path) -> None:
    try:
        Path(target).hardlink_to(source)
    except OSError:
        shutil.copyfile(source, target)


def precision(samples: int) -> np.dtype[Any]:
    """A long signal would fill the memory, and no sensor resolves 24 bits."""
    return np.dtype(np.float32 if samples > LONG else float)


def blank_values(samples: int, channels: int) -> Array:
    """Room for a signal."""
    return np.empty((samples, channels), precision(samples), order="F")


def stack(fields: Any, names: Sequence[str], units: ArrayLike = 1.0) -> Array:
    """Named fields of a mapping, each times its unit, as (samples, names)."""
    for slot, (name, unit) in enumerate(
        zip(names, np.broadcast_to(units, len(names)), strict=True)
    ):
        column = fields[name]
        if slot == 0:
            values = blank_values(len(column), len(names))
        np.multiply(column, unit, out=values[:, slot], dtype=float)
    return values


def blocks(samples: int) -> Iterator[slice]:
    """Rows to work on at a time, so that intermediate results stay small."""
    return (slice(start, start + _BLOCK) for start in range(0, samples, _BLOCK))


def converted(signal: _Optional, convert: Callable[[Array], Array]) -> _Optional:
    """The signal, with each row of its values replaced in place."""
    if signal:
        for rows in blocks(len(signal.time)):
            signal.values[rows] = convert(signal.values[rows])
    return signal


def scaled_like(counts: Signal, other: Signal, units: Sequence[float]) -> Signal:
    """Counts whose unit depends on the firmware, in the one that makes them most like `other`."""
    ours, theirs = (np.nanmean(np.abs(s.values)) + 1e-12 for s in (counts, other))
    unit = min(units, key=lambda unit: abs(np.log(unit * ours / theirs)))
    return converted(counts, lambda values: values * unit)


def align(channels: Sequence[Signal]) -> Signal:
    """Single channels with clocks of their own, on the clock of the one with most samples.

    A channel is NaN where it has fallen silent.
    """
    time = max((channel.time for channel in channels), key=len)
    values = blank_values(len(time), len(channels))
    values[:] = np.nan
    for slot, channel in enumerate(channels):
        if np.array_equal(channel.time, time):
            values[:, slot] = channel.values[:, 0]
            continue
        stamps, first = np.unique(channel.time, return_index=True)
        if len(stamps) > 1:
            steps = np.diff(stamps)
            step = steps[np.searchsorted(stamps, time).clip(1, len(steps)) - 1]
            heard = (step < 10 * np.median(steps)) & (stamps[0] - step < time)
            heard &= time < stamps[-1] + step
            values[heard, slot] = np.interp(time[heard], stamps, channel.values[first, 0])
    return Signal(time, values)
