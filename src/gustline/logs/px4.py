"""PX4's ULog, decoded by pyulog."""

import io
import math
import re
from pathlib import Path
from typing import Any

import numpy as np

from gustline.files import InputError
from gustline.logs import layouts
from gustline.logs.decoding import CUT_OFF, DAMAGED, Progress, align, converted, stack, third_party
from gustline.logs.flight_log import FlightLog, Signal
from gustline.logs.frames import RPM, attitude_from_ned, enu_from_ned, flu_from_frd
from gustline.vehicle import Array

FORMAT = "PX4 ULog"
MAGIC = b"ULog\x01\x12\x35"

_TOPICS = [
    "sensor_combined",
    "vehicle_angular_velocity",
    "vehicle_acceleration",
    "actuator_motors",
    "actuator_outputs",
    "esc_status",
    "vehicle_local_position",
    "vehicle_attitude",
    "battery_status",
]
_MOTOR_1 = 101  # the output function; the other motors follow it
_DSHOT_MAX = 1999
# By MAV_TYPE.
_ROTOR_COUNTS = {2: 4, 13: 6, 14: 8, 35: 10, 29: 12}
_OTHER_VEHICLES = {1: "plane", 4: "helicopter", 10: "rover", 11: "boat", 15: "tricopter"}
_OTHER_VEHICLES |= dict.fromkeys(range(19, 26), "VTOL plane")
# By SYS_AUTOSTART, which chose the mixer until 1.13.
_MIXERS = dict.fromkeys((4001, 4002, 4010, 4011, 4014, 4015), layouts.QUAD_X) | {
    5001: layouts.QUAD_PLUS,
    6001: layouts.HEXA_X,
    7001: layouts.HEXA_PLUS,
    8001: layouts.OCTO_X,
    9001: layouts.OCTO_PLUS,
    12001: layouts.COAXIAL_X,
}

_Topic = dict[str, Any]


def read(path: Path, progress: Progress) -> list[FlightLog]:
    from pyulog import ULog

    with _WatchedFile(path, progress) as file, third_party(path, FORMAT):
        ulog = ULog(file, _TOPICS)
    warnings = [DAMAGED] if ulog.file_corruption else [CUT_OFF] * file.cut_off
    if lost := sum(dropout.duration for dropout in ulog.dropouts) / 1000:
        warnings.append(f"the logger dropped {lost:.2g} s of data; a faster SD card avoids that")
    try:
        return [_Log(path, ulog, warnings).flight_log()]
    except KeyError as field:
        raise InputError(
            f"{path}: a topic lacks its field {field}, so the log is damaged or from a PX4 that "
            "Gustline does not know. Export it as a table, and give a column map."
        ) from None


class _WatchedFile(io.BufferedReader):
    """pyulog reports neither its progress nor a last message that ends early."""

    def __init__(self, path: Path, progress: Progress) -> None:
        super().__init__(io.FileIO(path))
        self.cut_off = False
        self._progress, self._size, self._reads = progress, path.stat().st_size, 0

    def read(self, size: int | None = -1) -> bytes:
        data = super().read(size)
        # A whole file ends where the next three-byte header would start.
        if size and len(data) < size and (data or size != 3):
            self.cut_off = True
        self._reads += 1
        if self._reads % 100_000 == 0:
            self._progress(self.tell() / self._size)
        return data


class _Log:
    def __init__(self, path: Path, ulog: Any, warnings: list[str]) -> None:
        self.path, self.warnings = path, warnings
        self.parameters: dict[str, float] = {
            name: value
            for name, value in ulog.initial_parameters.items()
            if isinstance(value, int | float) and math.isfinite(value)
        }
        self.instances: dict[str, list[_Topic]] = {name: [] for name in _TOPICS}
        for dataset in sorted(ulog.data_list, key=lambda dataset: dataset.multi_id):
            self.instances[dataset.name].append(dataset.data)

    def flight_log(self) -> FlightLog:
        kind = self.parameters.get("MAV_TYPE", 2)
        if kind in _OTHER_VEHICLES:
            raise InputError(
                f"{self.path}: is the log of a {_OTHER_VEHICLES[int(kind)]}. Give one of a "
                "multirotor with 4 to 16 rotors."
            )
        layout = self._layout()
        count = len(layout) if layout else _ROTOR_COUNTS.get(int(kind), 4)
        gyro, accel = self._imu()
        position = self._estimate(["x", "y", "z"], "xy_valid")
        velocity = self._estimate(["vx", "vy", "vz"], "v_xy_valid")
        voltages = (_signal(topic, ["voltage_v"]) for topic in self.instances["battery_status"])
        return FlightLog(
            source=str(self.path),
            format=FORMAT,
            gyro=Signal(gyro.time, flu_from_frd(gyro.values)),
            accel=Signal(accel.time, flu_from_frd(accel.values)),
            rotor_speeds=self._rotor_speeds(count),
            commands=converted(self._array("actuator_motors", "control", count), self._throttles)
            or self._outputs(count),
            position=converted(position, enu_from_ned),
            velocity=converted(velocity, enu_from_ned),
            quaternion_wxyz=converted(self._array("vehicle_attitude", "q", 4), attitude_from_ned),
            voltage=next((signal for signal in voltages if signal.values.any()), None),
            layout=layout,
            warnings=tuple(self.warnings),
        )

    def _topic(self, name: str) -> _Topic:
        return next(iter(self.instances[name]), {})

    def _array(self, name: str, field: str, count: int) -> Signal | None:
        topic = self._topic(name)
        return _signal(topic, [f"{field}[{i}]" for i in range(count)]) if topic else None

    def _imu(self) -> tuple[Signal, Signal]:
        """`sensor_combined` comes first because it is not low-pass filtered."""
        gyro = self._array("sensor_combined", "gyro_rad", 3)
        accel = self._array("sensor_combined", "accelerometer_m_s2", 3)
        if accel:
            offset = self._topic("sensor_combined")["accelerometer_timestamp_relative"] * 1e-6
            accel = Signal(accel.time + np.where(np.abs(offset) < 1, offset, np.nan), accel.values)
        gyro = gyro or self._array("vehicle_angular_velocity", "xyz", 3)
        accel = accel or self._array("vehicle_acceleration", "xyz", 3)
        if gyro is None or accel is None:
            raise InputError(
                f"{self.path}: holds no gyro and accelerometer readings (sensor_combined). Set "
                "SDLOG_PROFILE to 17, and fly again."
            )
        return gyro, accel

    def _estimate(self, fields: list[str], flag: str) -> Signal | None:
        topic = self._topic("vehicle_local_position")
        if not topic:
            return None
        signal, valid = _signal(topic, fields), topic[flag] != 0
        return Signal(signal.time[valid], signal.values[valid])

    def _layout(self) -> layouts.Layout | None:
        count = int(self.parameters.get("CA_ROTOR_COUNT", 0))
        if not 0 < count <= 16 or self.parameters.get("SYS_CTRL_ALLOC") == 0:
            return _MIXERS.get(int(self.parameters.get("SYS_AUTOSTART", 0)))

        def of_rotors(*keys: str) -> Array:
            names = [[f"CA_ROTOR{i}_{key}" for key in keys] for i in range(count)]
            return np.array([[self.parameters.get(name, 0.0) for name in row] for row in names])

        if of_rotors("AX", "AY").any():
            self.warnings.append("its rotors are tilted (CA_ROTORn_AX, AY); Gustline ignores that")
        clockwise = (of_rotors("KM")[:, 0] < 0).tolist()
        return layouts.from_positions(flu_from_frd(of_rotors("PX", "PY", "PZ")), clockwise)

    def _throttles(self, thrusts: Array) -> Array:
        """`actuator_motors` holds f u² + (1 − f) u of the throttle u, and NaN while stopped."""
        thrusts = np.nan_to_num(thrusts).clip(0, 1)
        f = self.parameters.get("THR_MDL_FAC", 0)
        if not 1e-6 < f <= 1:
            return thrusts
        return (np.sqrt((1 - f) ** 2 + 4 * f * thrusts) - (1 - f)) / (2 * f)

    def _outputs(self, count: int) -> Signal | None:
        """Throttles from `actuator_outputs`, which has an instance for each bank of pins."""
        wiring = {
            int(value) - _MOTOR_1: (match[1], int(match[2]))
            for name, value in self.parameters.items()
            if (match := re.fullmatch(r"(\w+)_FUNC(\d+)", name)) and value >= _MOTOR_1
        }
        pins = [wiring.get(motor, ("PWM_MAIN", motor + 1)) for motor in range(count)]
        fields = [f"output[{number - 1}]" for _, number in pins]
        banks = [_signal(topic, fields) for topic in self.instances["actuator_outputs"]]
        if not banks:
            return None
        motors = max(banks, key=lambda bank: np.nan_to_num(bank.values).std(axis=0).min())
        low, high = np.array([self._pulse_range(*pin) for pin in pins]).T
        # No pulse is as short as DShot's lower values, which also start from 0 when disarmed.
        if high.max() <= 2500 and ((motors.values > 0) & (motors.values < 800)).any():
            low, high = self.parameters.get("DSHOT_MIN", 0) * _DSHOT_MAX, _DSHOT_MAX
        return Signal(motors.time, ((motors.values - low) / (high - low)).clip(0, 1))

    def _pulse_range(self, bank: str, number: int) -> tuple[float, float]:
        """The outputs for no and full throttle. A negative limit defers to a more general one."""

        def limit(end: str, default: float) -> float:
            names = (f"{bank}_{end}{number}", f"{bank}_{end}", f"PWM_{end}")
            values = (self.parameters.get(name, -1) for name in names)
            return next((value for value in values if value >= 0), default)

        return limit("MIN", 1000), limit("MAX", 2000)

    def _rotor_speeds(self, count: int) -> Signal | None:
        topic = self._topic("esc_status")
        reports = {}
        for slot in range(16):
            if f"esc[{slot}].esc_rpm" not in topic:
                break
            function = int(np.median(topic.get(f"esc[{slot}].actuator_function", 0)))
            stamps = topic.get(f"esc[{slot}].timestamp", np.zeros(0))
            stamps = stamps if stamps.any() else topic["timestamp"]
            speeds = np.abs(stack(topic, [f"esc[{slot}].esc_rpm"])) * RPM
            report = Signal(stamps[stamps > 0] * 1e-6, speeds[stamps > 0])
            if function >= _MOTOR_1:
                reports[function - _MOTOR_1] = report
            else:  # before 1.14, the slots are in the motors' order
                reports.setdefault(slot, report)
        if not set(range(count)) <= set(reports):
            return None
        return align([reports[motor] for motor in range(count)])


def _signal(topic: _Topic, fields: list[str]) -> Signal:
    return Signal(topic["timestamp"] * 1e-6, stack(topic, fields))
