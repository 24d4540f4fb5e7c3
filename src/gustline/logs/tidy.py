"""From a reader's raw samples to the promises of `FlightLog`."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from gustline.files import InputError
from gustline.logs.decoding import blocks
from gustline.logs.flight_log import SIGNALS, FlightLog, Signal
from gustline.vehicle import Array

MAX_DURATION = 6 * 3600.0  # s

# Far past any measurement, and small enough to square: only damaged bytes give more.
_MAX_VALUE = 1e9
_STRAY_STAMP = 30.0  # s, from the stamps around it


def tidy(log: FlightLog) -> FlightLog:
    """Drop unusable samples and signals, saying so, and start the clock at the gyro's first.

    The log's values are reused, so that a long one is never held twice.
    """
    warnings = [*log.warnings, *filter(None, [log.untracked])]
    gyro, accel = _usable(log.gyro, "gyro", warnings), _usable(log.accel, "accel", warnings)
    if gyro is None or accel is None:
        raise InputError(
            f"{log.source}: holds no {'gyro' if gyro is None else 'accelerometer'} readings"
            f"{''.join(f'; {warning}' for warning in warnings)}. Record a flight with it logged."
        )
    start, end = gyro.time[[0, -1]]
    if end - start > MAX_DURATION:
        raise InputError(
            f"{log.source}: spans {(end - start) / 3600:.3g} hours, past the limit of "
            f"{MAX_DURATION / 3600:g}. Check the unit of time, or give one flight."
        )
    imu = {"gyro": gyro, "accel": accel}
    signals: dict[str, Any] = dict.fromkeys(SIGNALS)
    clocks: list[Array] = []
    for name in SIGNALS:
        signal = imu.get(name) or _usable(getattr(log, name), name, warnings)
        if signal is None:
            continue
        during = slice(*np.searchsorted(signal.time, [start - 1, end + 1]))
        if during.stop - during.start >= 2:
            time = _shared(signal.time[during], start, clocks)
            signals[name] = Signal(time, signal.values[during])
        elif name == "accel":
            raise InputError(
                f"{log.source}: accel was not logged while the gyro was. Give both the same clock."
            )
        else:
            warnings.append(f"{name} is left out: it was not logged while the gyro was")
    return replace(log, **signals, source=_printable(log.source), warnings=tuple(warnings))


def _printable(name: str) -> str:
    """A file's name as text that can be printed and saved, even if its bytes are not UTF-8."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def _shared(time: Array, start: float, clocks: list[Array]) -> Array:
    """The stamps less `start`: one array for all signals that have the same."""
    for clock in (clock for clock in clocks if len(clock) == len(time)):
        if all(np.array_equal(clock[rows], time[rows] - start) for rows in blocks(len(time))):
            return clock
    clocks.append(time - start)
    return clocks[-1]


def _usable(signal: Signal | None, name: str, warnings: list[str]) -> Signal | None:
    if signal is None or len(signal.time) < 2:
        return None
    time, values = signal.time, signal.values
    good, counts, is_zero = np.isfinite(time), [], True
    for channel in values.T:
        low, high = channel.min(), channel.max()
        if -_MAX_VALUE < low <= high < _MAX_VALUE:
            counts.append(len(channel))
            is_zero = is_zero and low == high == 0
            continue
        present = (channel > -_MAX_VALUE) & (channel < _MAX_VALUE)
        good &= present
        counts.append(int(np.count_nonzero(present)))
        is_zero = is_zero and not (present & (channel != 0)).any()
    # Firmware logs zeros for a sensor that it lacks. A simulated gyro may really read zero.
    if is_zero and name not in ("gyro", "position", "velocity"):
        return None
    if min(counts) <= max(counts) / 2:
        warnings.append(f"{name} is left out: its channel {np.argmin(counts)} is mostly missing")
        return None
    if name == "quaternion_wxyz":
        length = np.sqrt(np.einsum("ij,ij->i", values, values))
        good &= np.abs(length - 1) < 0.1
        if np.abs(length - 1).max(where=good, initial=0) > 1e-12:
            values /= length[:, None]
    if good.all() and _rises(time):
        return signal
    rows = np.flatnonzero(good)
    if not _rises(time[rows]):
        rows = rows[_in_order(time[rows])]
    if len(rows) < len(time):
        warnings.append(
            f"{name}: {len(time) - len(rows):,} of {len(time):,} samples are left out, for a "
            "missing or invalid value, or a repeated or stray time stamp"
        )
    if len(rows) < 2:
        return None
    if len(rows) < len(time) / 2:
        return Signal(time[rows], values[rows])
    for channel in values.T:
        channel[: len(rows)] = channel[rows]
    return Signal(time[rows], values[: len(rows)])


def _rises(time: Array) -> bool:
    steps = (np.diff(time[rows.start : rows.stop + 1]) for rows in blocks(len(time) - 1))
    return all(0 < part.min() <= part.max() < _STRAY_STAMP for part in steps)


def _in_order(time: Array) -> NDArray[np.intp]:
    """The indices that make stamps rise strictly, without those far from their neighbours."""
    around = sliding_window_view(np.pad(time, 2, mode="reflect"), 5)
    near = np.empty(len(time), dtype=bool)
    for rows in blocks(len(time)):
        near[rows] = np.abs(time[rows] - np.median(around[rows], axis=1)) < _STRAY_STAMP
    kept = np.flatnonzero(near)
    kept = kept[np.argsort(time[kept], kind="stable")]
    return kept[np.diff(time[kept], prepend=-np.inf) > 0]
