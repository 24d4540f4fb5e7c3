"""PX4's ULog."""

import struct
from pathlib import Path

import numpy as np

from .sampling import BOOT, FRD, NED, clock, held, interleaved, micros, ned_attitude, sampled

_C_TYPES = {"u1": "uint8_t", "u8": "uint64_t", "i4": "int32_t", "f4": "float", "?": "bool"}


def _ulog_message(kind, body):
    return struct.pack("<HB", len(body), ord(kind)) + body


def _ulog_fields(fields, formats):
    """A topic's definition and its records, from {name: (type, values)}. A type that is no key of
    `_C_TYPES` names a nested message, whose values are a list of such mappings."""
    text, columns = "", {}
    for name, (code, values) in fields.items():
        if code in _C_TYPES:
            column = np.asarray(values).astype(code)
        else:
            nested = [_ulog_fields(entry, formats) for entry in values]
            formats[code] = nested[0][0]
            column = np.stack([rows for _, rows in nested], axis=1)
        size = f"[{column.shape[1]}]" if column.ndim == 2 else ""
        text += f"{_C_TYPES.get(code, code)}{size} {name};"
        columns[name] = column
    rows = np.zeros(len(column), [(name, c.dtype, c.shape[1:]) for name, c in columns.items()])
    for name, column in columns.items():
        rows[name] = column
    return text, rows


def write_ulog_topics(path, parameters, topics):
    """`topics` lists (name, instance, times, {field: (type, values)})."""
    formats, subscriptions, streams = {}, b"", []
    for key, (name, instance, time, fields) in enumerate(topics):
        formats[name], rows = _ulog_fields({"timestamp": ("u8", micros(time))} | fields, formats)
        subscriptions += _ulog_message("A", struct.pack("<BH", instance, key) + name.encode())
        framed = np.zeros(len(rows), [("head", "V5"), ("row", rows.dtype)])
        framed["head"] = np.void(struct.pack("<HBH", rows.itemsize + 2, ord("D"), key))
        framed["row"] = rows
        streams.append((time, framed))
    marks = np.arange(0.5, max(time[-1] for time, _ in streams), 0.5)
    sync = np.void(_ulog_message("S", bytes.fromhex("2f731320250cbb12")))
    streams.append((marks, np.full(len(marks), sync)))
    data = b"ULog\x01\x12\x35\x01" + struct.pack("<Q", int(BOOT * 1e6))
    data += _ulog_message("B", bytes(40))
    for name, text in formats.items():
        data += _ulog_message("F", f"{name}:{text}".encode())
    for name, value in parameters.items():
        kind, code = ("int32_t", "<i") if isinstance(value, int) else ("float", "<f")
        key = f"{kind} {name}".encode()
        data += _ulog_message("P", bytes([len(key)]) + key + struct.pack(code, value))
    Path(path).write_bytes(data + subscriptions + interleaved(streams))


def ulog_imu(log, rate):
    time = clock(log, rate)
    fields = {
        "gyro_rad": ("f4", sampled(log.gyro, time) @ FRD),
        "accelerometer_timestamp_relative": ("i4", 0 * time),
        "accelerometer_m_s2": ("f4", sampled(log.accel, time) @ FRD),
    }
    return ("sensor_combined", 0, time, fields)


def write_ulog(path, log, rotors, *, imu_rate=200, motor_rate=400, thrust_factor=0.3):
    """As PX4 1.16 logs with SDLOG_PROFILE 17. Its default profile has a `motor_rate` of 10."""
    count = len(rotors)
    parameters = {"MAV_TYPE": {4: 2, 6: 13, 8: 14}[count], "SYS_AUTOSTART": 4001}
    parameters |= {"CA_AIRFRAME": 0, "CA_ROTOR_COUNT": count, "THR_MDL_FAC": float(thrust_factor)}
    for i, rotor in enumerate(rotors):
        for axis, value in zip("XYZ", FRD @ rotor.position, strict=True):
            parameters[f"CA_ROTOR{i}_P{axis}"] = float(value)
        parameters[f"CA_ROTOR{i}_KM"] = 0.05 if rotor.spin == "ccw" else -0.05
        # Wired backwards, to the second bank.
        for name, value in (("FUNC", 101 + i), ("MIN", 1100), ("MAX", 1900)):
            parameters[f"PWM_AUX_{name}{count - i}"] = value

    fast, slow = clock(log, motor_rate), clock(log, 10)
    throttles, controls = held(log.commands, fast), np.full((len(fast), 12), np.nan)
    controls[:, :count] = thrust_factor * throttles**2 + (1 - thrust_factor) * throttles
    pulses = np.zeros((len(slow), 16))
    pulses[:, :count] = np.rint(1100 + 800 * held(log.commands, slow))[:, ::-1]
    topics = [
        ulog_imu(log, imu_rate),
        ("actuator_motors", 0, fast, {"control": ("f4", controls)}),
        ("actuator_outputs", 0, slow, {"output": ("f4", np.full_like(pulses, 1000))}),
        ("actuator_outputs", 1, slow, {"output": ("f4", pulses)}),
    ]
    if log.rotor_speeds:
        time = clock(log, min(200, motor_rate))
        rpm = np.rint(sampled(log.rotor_speeds, time) * 60 / (2 * np.pi))
        reports = [
            {
                "timestamp": ("u8", micros(time)),
                "esc_rpm": ("i4", rpm[:, i]),
                "actuator_function": ("u1", np.full(len(time), 101 + i)),
            }
            for i in reversed(range(count))
        ]
        topics.append(("esc_status", 0, time, {"esc": ("esc_report", reports)}))
    if log.position:
        states = np.hstack([sampled(log.position, slow) @ NED, sampled(log.velocity, slow) @ NED])
        names = ("x", "y", "z", "vx", "vy", "vz")
        fields = {name: ("f4", values) for name, values in zip(names, states.T, strict=True)}
        fields |= dict.fromkeys(("xy_valid", "v_xy_valid"), ("?", np.ones(len(slow))))
        topics.append(("vehicle_local_position", 0, slow, fields))
    if log.quaternion_wxyz:
        time = clock(log, imu_rate)
        quaternions = ned_attitude(log, time).as_quat(scalar_first=True)
        topics.append(("vehicle_attitude", 0, time, {"q": ("f4", quaternions)}))
    if log.rate_setpoints:
        rates = sampled(log.rate_setpoints, fast) @ FRD
        fields = {name: ("f4", rates[:, i]) for i, name in enumerate(("roll", "pitch", "yaw"))}
        topics.append(("vehicle_rates_setpoint", 0, fast, fields))
    if log.voltage:
        time = clock(log, 5)
        volts = sampled(log.voltage, time)[:, 0]
        topics.append(("battery_status", 0, time, {"voltage_v": ("f4", volts)}))
    write_ulog_topics(path, parameters, topics)
