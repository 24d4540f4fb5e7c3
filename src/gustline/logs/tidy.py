"""From a reader's raw samples to the promises of `FlightLog`."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from gustline.files import InputError
from gustline.logs.flight_log import SIGNALS, FlightLog, Signal
from gustline.vehicle import Array

MAX_DURATION = 6 * 3600.0  # s

# Far past any measurement, and small enough to square: only damaged bytes give more.
_MAX_VALUE = 1e9
_STRAY_STAMP = 30.0  # s, from the stamps around it


def tidy(log: FlightLog) -> FlightLog:
    """Drop unusable samples and signals, saying so, and start the clock at the gyro's first."""
    warnings = list(log.warnings)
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
    usable = [gyro, accel, *(_usable(getattr(log, name), name, warnings) for name in SIGNALS[2:])]
    signals: dict[str, Any] = dict.fromkeys(SIGNALS)
    for name, signal in zip(SIGNALS, usable, strict=True):
        if signal is None:
            continue
        during = slice(*np.searchsorted(signal.time, [start - 1, end + 1]))
        if during.stop - during.start >= 2:
            signals[name] = Signal(signal.time[during] - start, signal.values[during])
        else:
            warnings.append(f"{name} is left out: it was not logged while the gyro was")
    if signals["accel"] is None:
        raise InputError(f"{log.source}: {warnings[-1]}. Give both the same clock.")
    return replace(log, **signals, warnings=tuple(warnings))


def _usable(signal: Signal | None, name: str, warnings: list[str]) -> Signal | None:
    if signal is None or len(signal.time) < 2:
        return None
    time, values = signal.time, signal.values
    present = (values > -_MAX_VALUE) & (values < _MAX_VALUE)
    # Firmware logs zeros for a sensor that it lacks. A simulated gyro may really read zero.
    if name not in ("gyro", "position", "velocity") and not values.any(where=present):
        return None
    counts = present.sum(axis=0)
    if counts.min() <= counts.max() / 2:
        warnings.append(f"{name} is left out: its channel {counts.argmin()} is mostly missing")
        return None
    good = present.all(axis=1) & np.isfinite(time)
    if name == "quaternion_wxyz":
        length = np.sqrt(np.einsum("ij,ij->i", values, values))
        good &= np.abs(length - 1) < 0.1
        if np.abs(length - 1).max(where=good, initial=0) > 1e-12:
            values = values / length[:, None]
    rows = np.flatnonzero(good)
    rows = rows[_in_order(time[rows])]
    if len(rows) < len(time):
        warnings.append(
            f"{name}: {len(time) - len(rows):,} of {len(time):,} samples are left out, for a "
            "missing or invalid value, or a repeated or stray time stamp"
        )
    if len(rows) < 2:
        return None
    untouched = len(rows) == len(time) and (np.diff(rows) == 1).all()
    return Signal(time, values) if untouched else Signal(time[rows], values[rows])


def _in_order(time: Array) -> NDArray[np.intp]:
    """The indices that make stamps rise strictly, without those far from their neighbours."""
    steps = np.diff(time)
    if ((steps > 0) & (steps < _STRAY_STAMP)).all():
        return np.arange(len(time))
    around = np.median(sliding_window_view(np.pad(time, 2, mode="reflect"), 5), axis=1)
    near = np.flatnonzero(np.abs(time - around) < _STRAY_STAMP)
    return near[np.unique(time[near], return_index=True)[1]]
