"""What the readers of binary formats share."""

import io
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gustline.files import InputError
from gustline.logs.flight_log import Signal
from gustline.vehicle import Array

Progress = Callable[[float], None]
"""Called with the share of a file that has been read."""

CUT_OFF = "the log is cut off, as by a power loss; what it holds was read"
DAMAGED = "parts of the log are damaged, and were skipped"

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


def gather(data: Any, offsets: ArrayLike, record: np.dtype[Any]) -> NDArray[Any]:
    """The records that start at these offsets in a buffer, less any that overrun its end."""
    starts = np.asarray(offsets, dtype=np.int64)
    count = max(len(data) - record.itemsize + 1, 0)
    at_every_byte = np.ndarray((count,), f"V{record.itemsize}", buffer=data, strides=(1,))
    return at_every_byte[starts[starts < count]].view(record)


def stack(fields: Any, names: Iterable[str]) -> Array:
    """Named fields of a record array or a mapping, as (samples, names)."""
    return np.stack([fields[name] for name in names], axis=1, dtype=float)


def converted(signal: Signal | None, convert: Callable[[Array], Array]) -> Signal | None:
    return signal and Signal(signal.time, convert(signal.values))


def align(channels: Sequence[Signal]) -> Signal:
    """Single channels with clocks of their own, on the clock of the one with most samples.

    A channel is NaN where it has fallen silent.
    """
    time = max((channel.time for channel in channels), key=len)
    values = np.full((len(time), len(channels)), np.nan)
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
