"""ArduPilot's DataFlash."""

import struct
from pathlib import Path

import numpy as np

from .sampling import FRD, NED, clock, held, interleaved, micros, ned_attitude, sampled

_DATAFLASH_TYPES = {"N": "S16", "Z": "S64", "c": "h", "C": "H", "e": "i"}
# FRAME_CLASS, FRAME_TYPE, and each motor's bearing [°] and spin, as ArduPilot's manual draws them.
_FRAMES = [
    (1, 1, [(45, "ccw"), (225, "ccw"), (315, "cw"), (135, "cw")]),
    (1, 3, [(45, "cw"), (225, "cw"), (315, "ccw"), (135, "ccw")]),
    (1, 0, [(90, "ccw"), (270, "ccw"), (0, "cw"), (180, "cw")]),
    (1, 6, [(90, "cw"), (270, "cw"), (0, "ccw"), (180, "ccw")]),
    (2, 1, [(90, "cw"), (270, "ccw"), (330, "cw"), (150, "ccw"), (30, "ccw"), (210, "cw")]),
    (2, 0, [(0, "cw"), (180, "ccw"), (240, "cw"), (60, "ccw"), (300, "ccw"), (120, "cw")]),
]


def ardupilot_frame(rotors):
    """FRAME_CLASS, FRAME_TYPE, and which of `rotors` is each of ArduPilot's motors."""
    ours = [
        (round(np.degrees(np.arctan2(-r.position[1], r.position[0])) / 15) * 15 % 360, r.spin)
        for r in rotors
    ]
    for frame_class, frame_type, motors in _FRAMES:
        if sorted(motors) == sorted(ours):
            return frame_class, frame_type, [ours.index(motor) for motor in motors]
    raise ValueError("these rotors form no quad or hexa of type plus or X")


def write_dataflash_messages(path, parameters, messages, banner="ArduCopter V4.6.2"):
    """`messages` lists (name, format codes, column names, times, rows), all less the stamp."""
    start = np.full(len(parameters), -1.0)
    messages = [
        ("MSG", "Z", "Message", [-1.0], [[banner]]),
        ("PARM", "Nf", "Name,Value", start, list(parameters.items())),
        *messages,
    ]
    declare = struct.Struct("<3sBB4s16s64s").pack
    head = b"\xa3\x95\x80"
    data = declare(head, 128, 89, b"FMT", b"BBnNZ", b"Type,Length,Name,Format,Columns")
    keys, streams = {}, []
    for name, codes, columns, time, rows in messages:
        types = ["V3", "Q", *(_DATAFLASH_TYPES.get(code, code) for code in codes)]
        records = np.zeros(len(time), [(f"f{i}", code) for i, code in enumerate(types)])
        if name not in keys:
            keys[name] = len(keys) + 1
            texts = (name, f"Q{codes}", f"TimeUS,{columns}")
            data += declare(head, keys[name], records.itemsize, *map(str.encode, texts))
        records["f0"] = np.void(b"\xa3\x95" + bytes([keys[name]]))
        records["f1"] = micros(np.asarray(time))
        cells = rows.T if isinstance(rows, np.ndarray) else zip(*rows, strict=True)
        for i, (code, values) in enumerate(zip(codes, cells, strict=True), 2):
            records[f"f{i}"] = np.rint(np.multiply(values, 100)) if code in "cCe" else values
        streams.append((time, records))
    Path(path).write_bytes(data + interleaved(streams))


def dataflash_imu(log, rate, instance=0):
    time = clock(log, rate)
    rows = np.c_[0 * time + instance, sampled(log.gyro, time) @ FRD, sampled(log.accel, time) @ FRD]
    return ("IMU", "Bffffff", "I,GyrX,GyrY,GyrZ,AccX,AccY,AccZ", time, rows)


def write_dataflash(path, log, rotors, *, loop_rate=400, output_rate=10, spin=(0.0, 1.0)):
    """As Copter 4.6 logs with fast attitude and fast IMU: IMU and RATE (what enters the mixer) at
    `loop_rate`, RCOU at `output_rate`, ESC at 100 Hz.

    The log holds the rotors in ArduPilot's order, which is returned as indices into `rotors`.
    `spin` is MOT_SPIN_MIN and MOT_SPIN_MAX, between which the commands must lie.
    """
    frame_class, frame_type, order = ardupilot_frame(rotors)
    count, expo = len(order), 0.65
    parameters = {"FRAME_CLASS": frame_class, "FRAME_TYPE": frame_type, "MOT_PWM_TYPE": 0}
    parameters |= {"MOT_PWM_MIN": 1050, "MOT_PWM_MAX": 1950, "MOT_THST_EXPO": expo}
    parameters |= {"MOT_SPIN_MIN": spin[0], "MOT_SPIN_MAX": spin[1]}
    # Wired backwards from channel 9, as on a board whose first eight outputs are for servos.
    channels = [8 + count - motor for motor in range(count)]
    parameters |= {f"SERVO{n}_FUNCTION": 33 + motor for motor, n in enumerate(channels)}

    loop, outputs, slow = clock(log, loop_rate), clock(log, output_rate), clock(log, 10)
    pulses = np.zeros((len(outputs), 14))
    pulses[:, np.subtract(channels, 1)] = np.rint(
        1050 + 900 * held(log.commands, outputs)[:, order]
    )
    share = (held(log.commands, loop)[:, order] - spin[0]) / (spin[1] - spin[0])
    x, y, _ = np.array([rotors[i].position for i in order]).T
    yaw = np.array([1 if rotors[i].spin == "ccw" else -1 for i in order])
    mixer = np.array([y / y.max() / 2, x / x.max() / 2, yaw / 2, np.ones(count)])
    demands = ((1 - expo) * share + expo * share**2) @ np.linalg.pinv(mixer)
    second_imu = dataflash_imu(log, 25, instance=1)
    second_imu[-1][:, 1:] += 0.5
    wanted = np.zeros((len(loop), 3))
    if log.rate_setpoints:
        wanted = np.degrees(sampled(log.rate_setpoints, loop) @ FRD)
    messages = [
        dataflash_imu(log, loop_rate),
        second_imu,
        ("RATE", "f" * 7, "ROut,POut,YOut,AOut,RDes,PDes,YDes", loop, np.c_[demands, wanted]),
        ("RCOU", "H" * 14, ",".join(f"C{n}" for n in range(1, 15)), outputs, pulses),
    ]
    if log.rotor_speeds:
        for rotor, channel in zip(order, channels, strict=True):
            time = clock(log, 100)
            rpm = sampled(log.rotor_speeds, time)[:, rotor] * 60 / (2 * np.pi)
            rows = np.c_[0 * time + channel - 1, 0.9 * rpm, rpm]
            messages.append(("ESC", "Bff", "Instance,RPM,RawRPM", time, rows))
    if log.position:
        time = clock(log, 25)
        angles = ned_attitude(log, time).as_euler("ZYX", degrees=True)[:, ::-1]
        angles[:, 2] %= 360
        states = [sampled(signal, time) @ NED for signal in (log.velocity, log.position)]
        rows = np.column_stack([0 * time, angles, *states])
        messages.append(("XKF1", "BccCffffff", "C,Roll,Pitch,Yaw,VN,VE,VD,PN,PE,PD", time, rows))
        messages.append(("XKF4", "BI", "C,SS", time, np.c_[0 * time, 0 * time + 0x33F]))
    if log.voltage:
        messages.append(
            ("BAT", "Bf", "Inst,Volt", slow, np.c_[0 * slow, sampled(log.voltage, slow)])
        )
    write_dataflash_messages(path, parameters, messages)
    return order
