"""ArduCopter's DataFlash logs, from 3.3 on."""

import re
from functools import partial
from pathlib import Path

import numpy as np

from gustline.files import InputError
from gustline.logs import ardupilot_sensors, layouts
from gustline.logs.ardupilot_mixer import ThrustCurve, rebuild_throttles
from gustline.logs.dataflash import DataFlash, first_instance, signal_of, time_of
from gustline.logs.decoding import Progress, align, converted, scaled_like
from gustline.logs.flight_log import FlightLog, Signal
from gustline.logs.frames import DEGREE, RPM, flu_from_frd
from gustline.logs.layouts import reversed_spins, ring
from gustline.vehicle import Array

FORMAT = "ArduPilot DataFlash"

_QUAD, _HEXA, _OCTA, _OCTA_QUAD, _Y6, _DODECA, _DECA = 1, 2, 3, 4, 5, 12, 14  # FRAME_CLASS
_PLUS, _X, _H, _PLUS_REVERSED, _Y6B = 0, 1, 3, 6, 10  # FRAME_TYPE
_BETAFLIGHT, _DJI, _CLOCKWISE, _BETAFLIGHT_REVERSED = 12, 13, 14, 18
_CLASS_NAMES = {"QUAD": _QUAD, "HEXA": _HEXA, "OCTA": _OCTA, "OCTA_QUAD": _OCTA_QUAD, "Y6": _Y6}
_ROTOR_COUNTS = {_QUAD: 4, _HEXA: 6, _OCTA: 8, _OCTA_QUAD: 8, _Y6: 6, _DODECA: 12, _DECA: 10}
LAYOUTS = {
    (_QUAD, _PLUS): layouts.QUAD_PLUS,
    (_QUAD, _X): layouts.QUAD_X,
    (_QUAD, _H): reversed_spins(layouts.QUAD_X),
    (_QUAD, _PLUS_REVERSED): reversed_spins(layouts.QUAD_PLUS),
    (_QUAD, _BETAFLIGHT): layouts.QUAD_BETAFLIGHT,
    (_QUAD, _BETAFLIGHT_REVERSED): reversed_spins(layouts.QUAD_BETAFLIGHT),
    (_QUAD, _DJI): ring("45ccw -45cw -135ccw 135cw"),
    (_QUAD, _CLOCKWISE): ring("45ccw 135cw -135ccw -45cw"),
    (_HEXA, _PLUS): layouts.HEXA_PLUS,
    (_HEXA, _X): layouts.HEXA_X,
    (_HEXA, _DJI): ring("30ccw -30cw -90ccw -150cw 150ccw 90cw"),
    (_HEXA, _CLOCKWISE): ring("30ccw 90cw 150ccw -150cw -90ccw -30cw"),
    (_OCTA, _PLUS): layouts.OCTO_PLUS,
    (_OCTA, _X): layouts.OCTO_X,
    (_OCTA, _DJI): ring("22.5ccw -22.5cw -67.5ccw -112.5cw -157.5ccw 157.5cw 112.5ccw 67.5cw"),
    (_OCTA, _CLOCKWISE): ring(
        "22.5ccw 67.5cw 112.5ccw 157.5cw -157.5ccw -112.5cw -67.5ccw -22.5cw"
    ),
    (_OCTA_QUAD, _PLUS): ring("0ccw -90cw 180ccw 90cw -90ccw 0cw 90ccw 180cw"),
    (_OCTA_QUAD, _X): layouts.COAXIAL_X,
    (_OCTA_QUAD, _H): reversed_spins(layouts.COAXIAL_X),
    (_OCTA_QUAD, _CLOCKWISE): ring("45ccw 45cw 135cw 135ccw -135ccw -135cw -45cw -45ccw"),
    (_OCTA_QUAD, _BETAFLIGHT): layouts.COAXIAL_BETAFLIGHT,
    (_OCTA_QUAD, _BETAFLIGHT_REVERSED): reversed_spins(layouts.COAXIAL_BETAFLIGHT),
    (_Y6, _Y6B): ring("60cw 60ccw 180cw 180ccw -60cw -60ccw"),
}
MOTOR_FUNCTIONS = (*range(33, 41), *range(82, 86))  # SERVOn_FUNCTION of motors 1 to 12
_DSHOT, _SERVO_RANGE, _SERVO_ANGLE = range(4, 8), 8, 9  # MOT_PWM_TYPE
_UNTRACKED = (
    "position and velocity are left out: the EKF never had a horizontal velocity. Fly with GPS, "
    "optical flow or motion capture"
)


def read(path: Path, progress: Progress) -> list[FlightLog]:
    records = DataFlash(path, progress)
    try:
        return [_Log(path, records).flight_log()]
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path}: a message's fields are not as expected ({error}), so the log is damaged or "
            "from an ArduPilot that Gustline does not know. Export a table, and give a column map."
        ) from None


class _Log:
    def __init__(self, path: Path, records: DataFlash) -> None:
        self.path, self.records, self.warnings = path, records, records.warnings
        settings = records.fields("PARM") or {"Name": (), "Value": ()}
        self.parameters: dict[str, float] = {
            name.split(b"\0")[0].decode("latin-1"): float(value)
            for name, value in zip(settings["Name"], settings["Value"], strict=True)
            if np.isfinite(value)
        }
        self.banner = b"\n".join(records.fields("MSG").get("Message", ())).decode("latin-1")

    def flight_log(self) -> FlightLog:
        frame_class = self._frame_class()
        frame_type = int(self.parameters.get("FRAME_TYPE", self.parameters.get("FRAME", -1)))
        channels = self._channels(_ROTOR_COUNTS[frame_class])
        gyro, accel = ardupilot_sensors.inertial(self.records, self.parameters)
        if gyro is None or accel is None:
            raise InputError(
                f"{self.path}: holds no IMU messages. Set bits 7 and 18 of LOG_BITMASK, and fly "
                "again."
            )
        position, velocity, attitude = ardupilot_sensors.estimate(self.records, self.parameters)
        has_filter = any(map(self.records.fields, ("XKF1", "NKF1", "EKF1")))
        voltage = self._voltage()
        return FlightLog(
            source=str(self.path),
            format=FORMAT,
            gyro=gyro,
            accel=accel,
            rotor_speeds=self._rotor_speeds(channels),
            commands=self._commands(channels, voltage),
            position=position,
            velocity=velocity,
            quaternion_wxyz=attitude,
            voltage=voltage,
            rate_setpoints=self._rate_setpoints(gyro),
            angle_gain=self.parameters.get("ATC_ANG_RLL_P", self.parameters.get("STB_RLL_P")),
            layout=LAYOUTS.get((frame_class, frame_type)),
            untracked=_UNTRACKED if has_filter and not velocity else None,
            warnings=tuple(self.warnings),
        )

    def _rate_setpoints(self, gyro: Signal) -> Signal | None:
        rate = self.records.fields("RATE")
        if "RDes" not in rate:
            return None
        counts = converted(signal_of(rate, ["RDes", "PDes", "YDes"]), flu_from_frd)
        return scaled_like(counts, gyro, (DEGREE, DEGREE / 100))  # the latter on old firmware

    def _frame_class(self) -> int:
        cure = "Give the log of a multirotor with 4 to 16 rotors."
        if other := re.search(r"(?:Ardu|APM:)(Plane|Rover|Sub)\b", self.banner):
            raise InputError(f"{self.path}: is the log of a {other[1].lower()}. {cure}")
        named = re.search(r"Frame: (\w+)", self.banner)  # before 3.5, each class had its firmware
        default = _CLASS_NAMES.get(named[1], 0) if named else _QUAD
        frame_class = int(self.parameters.get("FRAME_CLASS", default))
        if frame_class not in _ROTOR_COUNTS:
            raise InputError(f"{self.path}: FRAME_CLASS {frame_class} is not supported. {cure}")
        return frame_class

    def _channels(self, count: int) -> list[int]:
        """Each motor's output channel, from 1."""
        wiring = {self.parameters.get(f"SERVO{n}_FUNCTION"): n for n in range(32, 0, -1)}
        return [wiring.get(function, n) for n, function in enumerate(MOTOR_FUNCTIONS[:count], 1)]

    def _commands(self, channels: list[int], voltage: Signal | None) -> Signal | None:
        throttles = converted(self._pulses(channels), partial(self._throttles, channels))
        rate = self.records.fields("RATE")
        if not (throttles and rate) or rate.count < 2 * len(throttles.time):
            return throttles
        curve = ThrustCurve(
            self.parameters.get("MOT_THST_EXPO", 0.65),
            self.parameters.get("MOT_SPIN_MIN", 0.15),
            self.parameters.get("MOT_SPIN_MAX", 0.95),
        )
        demands = signal_of(rate, ["AOut", "ROut", "POut", "YOut"])
        rebuilt = rebuild_throttles(throttles, demands, curve, voltage)
        if rebuilt is None:
            self.warnings.append("RATE does not explain RCOU, so commands keep RCOU's low rate")
        return rebuilt or throttles

    def _pulses(self, channels: list[int]) -> Signal | None:
        found = {}
        for message in filter(None, map(self.records.fields, ("RCOU", "RCO2", "RCO3"))):
            time = time_of(message)
            for channel in channels:
                for column in {f"C{channel}", f"Ch{channel}"} & set(message):
                    found[channel] = Signal(time, message[column][:, None])
        return align([found[n] for n in channels]) if len(found) == len(channels) else None

    def _throttles(self, channels: list[int], pulses: Array) -> Array:
        protocol = self.parameters.get("MOT_PWM_TYPE", 0)
        if protocol in (_SERVO_RANGE, _SERVO_ANGLE):
            return np.column_stack(list(map(self._servo_throttles, channels, pulses.T)))
        low, high = 1000.0, 2000.0
        if protocol not in _DSHOT:
            for stem in ("RC3", "MOT_PWM"):  # the later one wins, where it is set
                ends = [self.parameters.get(f"{stem}_{end}", 0) for end in ("MIN", "MAX")]
                if 0 < ends[0] < ends[1]:
                    low, high = ends
        return ((pulses - low) / (high - low)).clip(0, 1)

    def _servo_throttles(self, channel: int, pulses: Array) -> Array:
        """Each output has a range of its own. As an angle, half throttle lies at its trim."""
        low, trim, high, is_reversed = (
            self.parameters.get(f"SERVO{channel}_{name}", default)
            for name, default in (("MIN", 1100), ("TRIM", 1500), ("MAX", 1900), ("REVERSED", 0))
        )
        middle = trim if self.parameters["MOT_PWM_TYPE"] == _SERVO_ANGLE else (low + high) / 2
        throttles = np.interp(
            pulses, [low, middle, high], [1, 0.5, 0] if is_reversed else [0, 0.5, 1]
        )
        return np.where(pulses == 0, 0, throttles)  # no pulse is sent while disarmed

    def _rotor_speeds(self, channels: list[int]) -> Signal | None:
        message = self.records.fields("ESC")
        if message:
            instances = message["Instance"]
            reports = {int(i) + 1: message.rows(instances == i) for i in np.unique(instances)}
        else:  # before 4.1, each had a message of its own
            reports = {n: found for n in range(1, 9) if (found := self.records.fields(f"ESC{n}"))}
        if not reports:
            return None
        if len(reports) == len(channels):  # CAN ESCs may be numbered from another channel
            reports = dict(zip(sorted(channels), reports.values(), strict=True))
        if silent := [motor for motor, channel in enumerate(channels) if channel not in reports]:
            self.warnings.append(f"rotor_speeds is left out: no ESC reports for rotor {silent[0]}")
            return None
        # RPM is smoothed between reports, which delays it.
        column = "RawRPM" if "RawRPM" in message else "RPM"
        speeds = align([signal_of(reports[channel], [column]) for channel in channels])
        return converted(speeds, lambda rpm: np.abs(rpm) * RPM)

    def _voltage(self) -> Signal | None:
        message = first_instance(self.records.fields("BAT") or self.records.fields("CURR"))
        if not message:
            return None
        unit = 1.0 if message["Volt"].dtype.kind == "f" else 0.01
        return converted(signal_of(message, ["Volt"]), lambda counts: counts * unit)
