"""Betaflight's and Indiflight's Blackbox, decoded by orangebox. A file may hold several flights."""

import logging
import re
import struct
import tempfile
from array import array
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gustline.files import InputError, import_extra
from gustline.logs import layouts
from gustline.logs.decoding import CUT_OFF, DAMAGED, Progress, converted, stack, third_party
from gustline.logs.flight_log import FlightLog, Signal
from gustline.logs.frames import DEGREE, RPM, attitude_from_ned, enu_from_ned, flu_from_frd
from gustline.vehicle import GRAVITY, Array, Frame

FORMAT = "Blackbox"
START = b"H Product:Blackbox flight data recorder"

_END = b"End of log"
_WANTED = re.compile(
    r"vbatLatest|(gyro(ADC|Unfilt|ADCafterRpm)|acc(Smooth|Unfiltered|ADCafterRpm)"
    r"|motor|eRPM|eRPM\(/100\)|omegaUnfiltered|axis[PIDF]|quat|imuQuaternion|pos|vel"
    r"|GPS_velned|debug|dv)\[\d+\]"
)
_DSHOT_RANGE = (48, 2047)  # the values below it are commands to the ESC, not throttle
_RPM_DEBUG_MODE = 45  # DSHOT_RPM_TELEMETRY
_MIN_VOTES, _MAX_VOTES = 200, 100_000
_MIXERS = (
    layouts.QUAD_BETAFLIGHT,
    layouts.ring("-45cw 45ccw 135cw -135ccw"),
    layouts.ring("180cw 90ccw -90ccw 0cw"),
    layouts.ring("150ccw 30ccw -150cw -30cw 90cw -90ccw"),
    layouts.COAXIAL_BETAFLIGHT,
    layouts.ring("-67.5ccw 22.5ccw 112.5ccw -157.5ccw -22.5cw 67.5cw 157.5cw -112.5cw"),
)

# Its warnings are of frames that it skips, which the log's own warnings report.
logging.getLogger("orangebox").setLevel(logging.ERROR)


def read(path: Path, progress: Progress) -> list[FlightLog]:
    """The file's flights. One that cannot be read, such as a brief arming, is skipped."""
    data = path.read_bytes()
    starts = [match.start() for match in re.finditer(START, data)]
    logs, errors = [], []

    def report(start: int, decoded: int) -> None:
        progress((start + decoded) / len(data))

    for number, (start, end) in enumerate(pairwise([*starts, len(data)]), 1):
        source = f"{path}, flight {number}" if len(starts) > 1 else str(path)
        try:
            logs.append(_Frames(source, data[start:end], partial(report, start)).flight_log())
        except InputError as error:
            errors.append(error)
    if not logs:
        raise errors[0]
    for skipped in errors:
        logging.getLogger(__name__).warning("skipped %s", skipped)
    return logs


class _Frames:
    """One flight's header, and the fields of its sound frames."""

    def __init__(self, source: str, data: bytes, on_bytes: Callable[[int], None]) -> None:
        self.source = source
        orangebox = import_extra("orangebox", "betaflight")
        # orangebox carries one flight's header over to the next, so it gets a file for each.
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "flight")
            file.write_bytes(re.sub(rb"H Craft name:.*\n", b"", data, count=1))
            with third_party(source, FORMAT):
                parser = orangebox.Parser.load(str(file))
        self.header: dict[str, Any] = parser.headers
        # With other intervals, orangebox would look for the next frame for ever.
        if not re.fullmatch(r"([1-9]\d{0,3}/)?\d{1,4}", str(self.header.get("P interval"))):
            raise InputError(f"{source}: its header is damaged or cut off. Give another log.")
        names = [name for name in parser.field_names if _WANTED.fullmatch(str(name))]
        is_key, clocks, table = _decode(parser, names, on_bytes)
        if is_key.sum() < 2:
            raise InputError(f"{source}: holds a header and no flight. Give another log.")
        sound = _sound_frames(is_key, *clocks.T)
        if sound.sum() < 2:
            raise InputError(f"{source}: all its frames are damaged. Log at a lower rate.")
        self.fields = dict(zip(names, (table if sound.all() else table[sound]).T, strict=True))
        self.time = np.unwrap(clocks[sound, 1], period=2**32) * 1e-6
        self.warnings = []
        if _END not in data:
            self.warnings.append(CUT_OFF)
        elif not parser.reader.has_subsequent(_END):
            self.warnings.append(f"{DAMAGED}: all after {parser.reader.tell():,} bytes of frames")
        if not sound.all():
            self.warnings.append(f"{DAMAGED}: {(~sound).sum():,} of {len(sound):,} frames")

    def flight_log(self) -> FlightLog:
        # The least filtered of each: a filter's lag would be taken for the vehicle's.
        gyro = self._find(
            "gyroUnfilt", "gyroADCafterRpm", "gyroADC", count=3, unit=self._gyro_unit()
        )
        one_g = self._number("acc_1G", 0)
        accel = self._find(
            "accUnfiltered", "accADCafterRpm", "accSmooth", count=3, unit=GRAVITY / (one_g or 1)
        )
        if gyro is None or accel is None or not one_g or not accel.values.any():
            raise InputError(
                f"{self.source}: holds no {'accelerometer' if gyro else 'gyro'} readings. Enable "
                "that sensor and its Blackbox field, and fly again."
            )
        # Indiflight turned to forward-right-down in May 2024, and kept its version number.
        if "dv[0]" in self.fields and np.median(accel.values[:, 2]) < 0:
            gyro, accel = (Signal(self.time, flu_from_frd(s.values)) for s in (gyro, accel))
        commands = converted(self._find("motor"), self._throttles)
        count = commands.values.shape[1] if commands else None
        return FlightLog(
            source=self.source,
            format=FORMAT,
            gyro=gyro,
            accel=accel,
            rotor_speeds=self._find("omegaUnfiltered", count=count) or self._electrical(count),
            commands=commands,
            position=converted(self._estimate("pos", 1e-3), enu_from_ned),
            velocity=converted(self._estimate("vel", 1e-2) or self._gps_velocity(), enu_from_ned),
            quaternion_wxyz=converted(self._attitude(), attitude_from_ned),
            voltage=self._voltage(),
            layout=self._layout(commands.values) if commands else None,
            warnings=tuple(self.warnings),
        )

    def _find(self, *groups: str, count: int | None = None, unit: float = 1.0) -> Signal | None:
        """The first of these groups of fields that was logged."""
        for group in groups:
            names = [name for i in range(count or 16) if (name := f"{group}[{i}]") in self.fields]
            if names and count in (None, len(names)):
                return Signal(self.time, stack(self.fields, names) * unit)
        return None

    def _number(self, key: str, default: float) -> float:
        value = self.header.get(key)
        return value if isinstance(value, int | float) and value > 0 else default

    def _gyro_unit(self) -> float:
        """[rad/s]. The header holds a float's bits: °/s per count, which is 1 since 3.1."""
        bits = int(self._number("gyro_scale", self._number("gyro.scale", 0x3F800000)))
        (scale,) = struct.unpack("<f", struct.pack("<I", bits % 2**32))
        return scale * DEGREE / (10 if self._number("blackbox_high_resolution", 0) else 1)

    def _throttles(self, outputs: Array) -> Array:
        """`motorOutput` runs from idle to the output limit, so only tells the protocol."""
        limits = self.header.get("motorOutput")
        is_dshot = isinstance(limits, list) and isinstance(limits[0], int) and limits[0] < 900
        low, high = _DSHOT_RANGE if is_dshot else (1000, 2000)
        return ((outputs - low) / (high - low)).clip(0, 1)

    def _electrical(self, count: int | None) -> Signal | None:
        """Rotor speeds from hundreds of electrical rpm. Before 4.5, only a debug mode held them."""
        groups = ["eRPM", "eRPM(/100)"]
        is_betaflight = str(self.header.get("Firmware revision")).startswith("Betaflight")
        if is_betaflight and count == 4 and self.header.get("debug_mode") == _RPM_DEBUG_MODE:
            groups.append("debug")
        poles = self._number("motor_poles", 14)
        speeds = self._find(*groups, count=count, unit=100 * RPM / (poles / 2))
        if speeds and "motor_poles" not in self.header:
            self.warnings.append("the header has no `motor_poles`; rotor speeds assume 14")
        return speeds

    def _voltage(self) -> Signal | None:
        if "vbatLatest" not in self.fields:
            return None
        # Betaflight 4 counts 0.01 V and 3 counts 0.1 V, like their limits for a cell.
        cell = self.header.get("vbatcellvoltage")
        in_tenths = isinstance(cell, list) and isinstance(cell[-1], int) and cell[-1] < 100
        volts = stack(self.fields, ["vbatLatest"]) * (0.1 if in_tenths else 0.01)
        return Signal(self.time, volts) if volts.max(initial=0) < 70 else None  # else ADC counts

    def _estimate(self, group: str, unit: float) -> Signal | None:
        """Indiflight logs zeros when it has no position source."""
        signal = self._find(group, count=3, unit=unit)
        return signal if signal and signal.values.any() else None

    def _gps_velocity(self) -> Signal | None:
        held = self._find("GPS_velned", count=3, unit=1e-2)
        if held is None:
            return None
        fresh = np.flatnonzero(np.diff(np.nan_to_num(held.values), axis=0).any(axis=1)) + 1
        return Signal(self.time[fresh], held.values[fresh])

    def _attitude(self) -> Signal | None:
        """Of forward-right-down in north-east-down."""
        vector = self._find("imuQuaternion", count=3, unit=1 / 0x7FFF)
        if vector is None:
            return self._find("quat", count=4, unit=1 / 8127)
        scalar = np.sqrt((1 - (vector.values**2).sum(axis=1)).clip(0))
        return Signal(self.time, np.column_stack([scalar, flu_from_frd(vector.values)]))

    def _torque_demand(self) -> Array | None:
        """What the rate controller asked of the mixer, about the forward-left-up axes."""
        if indiflight := self._find("dv", count=6):
            return flu_from_frd(indiflight.values[:, 3:])
        if "axisP[2]" not in self.fields:
            return None
        return np.column_stack(
            [
                sum(self.fields.get(f"axis{term}[{i}]", 0 * self.time) for term in "PIDF")
                for i in range(3)
            ]
        )

    def _layout(self, throttles: Array) -> layouts.Layout | None:
        """Headers name neither the mixer nor `yaw_motors_reversed`. Both show in how the motors
        follow the controller's demands."""
        demand = self._torque_demand()
        if demand is None:
            return None
        mixers = [mixer for mixer in _MIXERS if len(mixer) == throttles.shape[1]]
        mixers += map(layouts.reversed_spins, mixers.copy())
        rows = np.arange(1, len(demand), 1 + len(demand) // _MAX_VOTES)
        asked, changes = demand[rows] - demand[rows - 1], throttles[rows] - throttles[rows - 1]

        def agreement(mixer: layouts.Layout) -> Array:
            """Per axis, from −1 to 1: how often the motors' torque moves as the demand does."""
            votes = np.sign(asked * (changes @ Frame(mass=1, rotors=mixer).levers[1:].T).round(9))
            return votes.sum(axis=0) / np.maximum(np.abs(votes).sum(axis=0), _MIN_VOTES)

        best = max(mixers, key=lambda mixer: agreement(mixer).sum(), default=None)
        return best if best and agreement(best).min() > 0.3 else None


def _decode(
    parser: Any, names: list[str], on_bytes: Callable[[int], None]
) -> tuple[NDArray[np.bool_], Array, NDArray[np.float32]]:
    """For each frame: whether it is a key frame, its iteration and time [µs], and these fields."""
    slots = [parser.field_names.index(name) for name in names]
    is_key, clocks, values = array("b"), array("d"), array("f")
    frames = parser.frames()
    while True:
        try:
            kind, data = next(frames)
            values.extend([np.nan if data[slot] == "" else data[slot] for slot in slots])
            clocks.extend((data[0], data[1]))
        except Exception:  # orangebox meets the end of a cut-off log with any kind
            break
        is_key.append(kind.value == "I")
        if len(is_key) % 2000 == 0:
            on_bytes(parser.reader.tell())
    count = len(is_key)
    return (
        np.asarray(is_key, dtype=bool),
        np.asarray(clocks)[: 2 * count].reshape(count, 2),
        np.asarray(values)[: count * len(names)].reshape(count, len(names)),
    )


def _sound_frames(is_key: NDArray[np.bool_], iteration: Array, time: Array) -> NDArray[np.bool_]:
    """Frames hold differences from the last key frame on, so one lost frame spoils all up to the
    next key frame. orangebox yields those too; they show by not leading up to that key frame."""
    keys = np.flatnonzero(is_key)
    lengths, strides = np.diff(keys, append=len(is_key)), np.diff(iteration[keys])
    length = np.bincount(lengths[:-1]).argmax()
    steps = np.diff(time, append=time[-1] + 1) % 2**32
    steady = np.logical_and.reduceat((steps > 0) & (steps < 10 * np.median(steps)), keys)
    whole = (lengths[:-1] == length) & (strides == np.median(strides))
    whole = np.append(whole, whole[-1] and lengths[-1] <= length)
    return np.concatenate([np.zeros(keys[0], dtype=bool), np.repeat(whole & steady, lengths)])
