"""The Crazyflie's uSD deck: a header of event types, their records, and a CRC-32."""

import re
import struct
import zlib
from array import array
from pathlib import Path
from typing import Any

import numpy as np

from gustline.files import InputError
from gustline.logs.decoding import CUT_OFF, DAMAGED, Progress, gather, stack
from gustline.logs.flight_log import FlightLog, Signal
from gustline.logs.frames import DEGREE, RPM
from gustline.logs.layouts import CRAZYFLIE
from gustline.vehicle import GRAVITY

FORMAT = "Crazyflie uSD"

_STAMPS = {1: ("<u4", 1e-3), 2: ("<u8", 1e-6)}  # by version: the type, and its unit [s]
_FULL_SCALE = 65535  # of a command; as an rpm, it marks a missing reading
_VARIABLE = re.compile(r"(.+)\(([bBhHiIlLqQefd?])\)")
_EventTypes = dict[int, np.dtype[Any]]


def read(path: Path, progress: Progress) -> list[FlightLog]:
    data = path.read_bytes()
    version = int.from_bytes(data[1:3], "little")
    if version not in _STAMPS:
        raise InputError(f"{path}: is uSD version {version}; Gustline reads 1 and 2. Upgrade it.")
    stamp, tick = _STAMPS[version]
    try:
        types, start = _event_types(data, stamp)
    except (ValueError, struct.error):
        raise InputError(
            f"{path}: its uSD header is damaged or cut off. Copy it from the card again."
        ) from None
    intact = zlib.crc32(memoryview(data)[:-4]) == int.from_bytes(data[-4:], "little")
    offsets, end = _find_records(data, start, len(data) - 4 * intact, types, progress)
    events = [gather(data, offsets[key], record) for key, record in types.items()]
    events.sort(key=len, reverse=True)
    warnings = []
    if len(data) - end > max((record.itemsize for record in types.values()), default=0) + 4:
        warnings.append(f"{DAMAGED}: all after byte {end:,} of {len(data):,}")
    elif not intact:
        closed = len(data) - end == 4
        warnings.append("the checksum is wrong, so some values may be too" if closed else CUT_OFF)
    del data

    def find(pattern: str, channels: str, unit: float = 1.0) -> Signal | None:
        names = [pattern.format(channel) for channel in channels]
        for records in events:
            if len(records) and set(names) <= set(records.dtype.names or ()):
                return Signal(records["stamp"] * tick, stack(records, names) * unit)
        return None

    gyro, accel = find("gyro.{}", "xyz", DEGREE), find("acc.{}", "xyz", GRAVITY)
    if gyro is None or accel is None:
        raise InputError(
            f"{path}: holds no records of gyro.x, y, z and acc.x, y, z. List them in the card's "
            "config.txt, and fly again."
        )
    speeds = find("rpm.m{}", "1234", RPM) or find("motor.m{}_rpm", "1234", RPM)
    if speeds:
        speeds.values[speeds.values == _FULL_SCALE * RPM] = np.nan
    log = FlightLog(
        source=str(path),
        format=FORMAT,
        gyro=gyro,
        accel=accel,
        rotor_speeds=speeds,
        commands=find("motor.m{}", "1234", 1 / _FULL_SCALE)
        or find("pwm.m{}_pwm", "1234", 1 / _FULL_SCALE),
        position=find("stateEstimate.{}", "xyz")
        or find("stateEstimateZ.{}", "xyz", 1e-3)
        or find("locSrv.{}", "xyz"),
        velocity=find("stateEstimate.v{}", "xyz") or find("stateEstimateZ.v{}", "xyz", 1e-3),
        quaternion_wxyz=find("stateEstimate.q{}", "wxyz") or find("locSrv.q{}", "wxyz"),
        voltage=find("pm.{}bat", "v") or find("pm.{}batMV", "v", 1e-3),
        layout=CRAZYFLIE,
        warnings=tuple(warnings),
    )
    return [log]


def _event_types(data: bytes, stamp: str) -> tuple[_EventTypes, int]:
    """Each event's record, by its id, and the offset of the first record."""
    types: _EventTypes = {}
    at = 5
    for _ in range(struct.unpack_from("<H", data, 3)[0]):
        (key,) = struct.unpack_from("<H", data, at)
        at = data.index(b"\0", at + 2) + 3
        fields = {"id": "<u2", "stamp": stamp}
        for slot in range(struct.unpack_from("<H", data, at - 2)[0]):
            end = data.index(b"\0", at)
            variable = _VARIABLE.fullmatch(data[at:end].decode("ascii"))
            if variable is None:
                raise ValueError("not a variable")
            name, code = variable.groups()
            # In `struct`, a standard long has four bytes; in NumPy it may have eight.
            code = code.replace("l", "i").replace("L", "I")
            fields[f"{name} {slot}" if name in fields else name] = f"<{code}"
            at = end + 1
        types[key] = np.dtype(list(fields.items()))
    return types, at


def _find_records(
    data: bytes, at: int, end: int, types: _EventTypes, progress: Progress
) -> tuple[dict[int, "array[int]"], int]:
    """Each event's offsets, and where the records stop."""
    sizes = {key: record.itemsize for key, record in types.items()}
    offsets = {key: array("q") for key in types}
    report_at = 0
    while at + 2 <= end:
        key = data[at] | data[at + 1] << 8
        if key not in sizes or at + sizes[key] > end:
            break
        offsets[key].append(at)
        at += sizes[key]
        if at > report_at:
            progress(at / end)
            report_at += end // 50
    return offsets, at
