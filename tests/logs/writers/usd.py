"""The Crazyflie's uSD log."""

import struct
import zlib

import numpy as np

from .sampling import interleaved, micros


def usd_bytes(events, version=2):
    """`events` maps each name to (times, {"variable(type)": values})."""
    data, streams = struct.pack("<BHH", 0xBC, version, len(events)), []
    for key, (name, (time, variables)) in enumerate(events.items(), 0xFFF0):
        data += struct.pack("<H", key) + name.encode() + b"\0" + struct.pack("<H", len(variables))
        data += b"".join(variable.encode() + b"\0" for variable in variables)
        stamps = micros(time) if version == 2 else micros(time) // 1000
        types = ",".join(["H", "Q" if version == 2 else "I", *(name[-2] for name in variables)])
        columns = [0 * time + key, stamps, *variables.values()]
        streams.append((time, np.rec.fromarrays(columns, dtype=types).view(np.ndarray)))
    data += interleaved(streams)
    return data + struct.pack("<I", zlib.crc32(data))
