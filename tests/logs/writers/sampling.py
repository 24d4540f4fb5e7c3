"""The clocks and frames that the writers share."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.spatial.transform import Rotation

BOOT = 40.0  # s on the autopilot's clock when the flight starts
FRD = np.diag([1.0, -1.0, -1.0])  # from forward-left-up
NED = np.array([[0.0, 1.0, 0.0], [1.0, 0.0, 0.0], [0.0, 0.0, -1.0]])  # from east-north-up


def clock(log, rate):
    return np.arange(log.gyro.time[0], log.gyro.time[-1], 1 / rate)


def held(signal, time):
    return signal.values[(np.searchsorted(signal.time, time + 1e-9, side="right") - 1).clip(0)]


def sampled(signal, time):
    return np.column_stack([np.interp(time, signal.time, channel) for channel in signal.values.T])


def ned_attitude(log, time):
    ours = Rotation.from_quat(held(log.quaternion_wxyz, time), scalar_first=True)
    return Rotation.from_matrix(NED @ ours.as_matrix() @ FRD)


def micros(time):
    return np.rint((time + BOOT) * 1e6)


def interleaved(streams):
    """The bytes of (stamps, record array) pairs, in order of time."""
    order = np.argsort(np.concatenate([stamps for stamps, _ in streams]), kind="stable")
    counts = [len(rows) for _, rows in streams]
    sizes = np.repeat([rows.itemsize for _, rows in streams], counts)
    starts = np.empty_like(sizes)
    starts[order] = np.cumsum(sizes[order]) - sizes[order]
    data = np.empty(sizes.sum(), np.uint8)
    for (_, rows), places in zip(streams, np.split(starts, np.cumsum(counts)[:-1]), strict=True):
        if len(rows):
            at_every_byte = sliding_window_view(data, rows.itemsize, writeable=True)
            at_every_byte[places] = rows.view(np.uint8).reshape(len(rows), -1)
    return data.tobytes()
