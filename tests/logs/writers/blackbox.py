"""Betaflight's Blackbox."""

import numpy as np


def _unsigned(number):
    data = bytearray()
    while number > 127:
        data.append(number & 127 | 128)
        number >>= 7
    return bytes([*data, number])


def _signed(numbers):
    return b"".join(_unsigned(2 * n if n >= 0 else -2 * n - 1) for n in numbers)


def blackbox_frames(fields):
    """Each frame's bytes, from {name: values} that starts with the iteration and the time.

    Every eighth is whole; the others hold differences.
    """
    rows = np.rint(np.column_stack(list(fields.values()))).astype(int)
    changes = np.diff(rows, axis=0, prepend=0).tolist()
    return [
        b"P" + _signed(changes[k])
        if k % 8
        else b"I" + _unsigned(iteration) + _unsigned(time) + _signed(others)
        for k, (iteration, time, *others) in enumerate(rows.tolist())
    ]


def blackbox_header(fields, settings):
    def for_all(number):
        return ",".join([str(number)] * len(fields))

    header = {
        "Product": "Blackbox flight data recorder by Nicholas Sherlock",
        "Data version": 2,
        "Field I name": ",".join(fields),
        "Field I signed": for_all(1),
        "Field I predictor": for_all(0),
        "Field I encoding": "1,1" + for_all(0)[3:],
        "Field P predictor": for_all(1),
        "Field P encoding": for_all(0),
        "Firmware revision": "Betaflight 4.5.1",
        "Craft name": "Flèche",
        "I interval": 8,
        "P interval": 1,
        "gyro_scale": "0x3f800000",
        "acc_1G": 2048,
        "motorOutput": "158,2047",
    }
    return "".join(f"H {key}:{value}\n" for key, value in (header | settings).items()).encode()


def blackbox_bytes(fields, **settings):
    frames = b"".join(blackbox_frames(fields))
    return blackbox_header(fields, settings) + frames + b"E\xffEnd of log\0"
