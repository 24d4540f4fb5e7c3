"""A Crazyflie's radio protocol, commander and supervisor around our plant, on simulated time.

It shares no code with `gustline.link`. Its battery compensation is exact for the vehicle file, so
the thrust is wrong only by what the scenario says.
"""

import math
import struct
from collections import deque

import numpy as np
from msgspec.structs import replace

from benchmarks.crazyflie.controllers import STEP, Level, Place, Plain, Rates, angles
from gustline import Command, State, Status
from gustline.sim import Link, Simulation

_LOG_CODES = dict(enumerate("BHIbhife", 1))
_PARAMETER_TYPES = {"B": 0x28, "f": 0x16}  # with the flags `core` and `extended`
_MOTORS_STOP_BELOW = 0.1068  # of full scale


def packed_quaternion(quaternion_wxyz):
    w, *parts = quaternion_wxyz.tolist()
    parts.append(w)
    largest = max(parts, key=abs)
    packed = parts.index(largest)
    del parts[packed]
    for part in parts:
        packed = packed * 1024 + 512 * (part * largest < 0) + round(511 * math.sqrt(2) * abs(part))
    return packed


class Board:
    """It is a `Radio`. It stands on the ground at the origin."""

    def __init__(self, vehicle, scenario, controller=None, *, yaw=0.0, full_thrust=0.48):
        self.device, self.protocol, self.arms_itself = "Crazyflie 2.1", 12, True
        self.parameters = {
            "stabilizer.controller": 1,
            "stabilizer.estimator": 2,
            "motorPowerSet.enable": 0,
            **{f"pid_rate.{axis}_kp": 250.0 for axis in ("roll", "pitch", "yaw")},
            **{f"pid_rate.{axis}_kd": 2.5 for axis in ("roll", "pitch")},
        }
        self.forced = {}
        """Log variables, and functions of their true values that give others."""
        self.link = scenario.link or Link(state_delay=0.002, command_delay=0.002, loss=0.0)
        self.loses = lambda packet: False
        self.armed = self.locked = self.closed = False
        self.plan = self.setpoint = None
        self.priority, self.tick, self.boot = 0, 0, 0  # and ms, the second at tick 0
        self.heard, self.track = [], []
        self._vehicle, self._controller = vehicle, controller or Plain()
        self._share = full_thrust / 4 / vehicle.motor.full_thrust / 65535
        start, own = State.at_rest((0, 0, 0), yaw), {"link": None, "ground": True}
        scenario = replace(scenario, extra_sensors=True, **own)
        self.world = Simulation(vehicle, scenario, start, dt=STEP / 1000)
        self._known, self._random = self.world.sense(), np.random.default_rng(scenario.seed)
        self._up, self._down, self._blocks, self._started = deque(), deque(), {}, {}
        self._thrust, self._throttles = 0, np.zeros(4)
        self._set_at, self._plan_ends, self._lands, self._spun_at = 0, 0, False, -math.inf

    def now(self):
        return self.tick * 1_000_000

    def write(self, packet):
        assert len(packet) <= 31
        self._post(self._up, packet, self.link.command_delay)

    def read(self, timeout):
        end = self.tick + timeout * 1000
        while not (self._down and self._down[0][0] <= self.tick):
            if self.tick >= end:
                return b""
            self._step()
        return self._down.popleft()[1]

    def close(self):
        self.closed = True

    def idle(self, seconds):
        for _ in range(round(seconds * 1000 / STEP)):
            self._step()

    def answer(self, packet):
        self._post(self._down, packet, self.link.state_delay)

    def command(self, setpoint, priority):
        if priority >= self.priority:
            self.setpoint, self.priority, self._set_at = setpoint, priority, self.tick
            if priority > 1:
                self.plan = None

    def follow(self, plan, duration, lands=False):
        """`plan` gives a `Place` for the seconds since now."""
        began = self.tick
        self.plan = lambda: plan(min((self.tick - began) / 1000, duration))
        self._plan_ends, self._lands = began + 1000 * duration, lands

    def _post(self, queue, packet, delay):
        if self._random.random() >= self.link.loss and not self.loses(packet):
            delay *= 1 + self.link.jitter * self._random.uniform(-1, 1)
            queue.append((self.tick + 1000 * delay - STEP / 2, packet))

    def _step(self):
        while self._up and self._up[0][0] <= self.tick:
            self.heard.append(packet := self._up.popleft()[1])
            self._take(packet)
        if self.plan or self.setpoint or self._spun_at >= 0 or self.world.scenario.estimator:
            self._fly()  # Until then nothing changes, and tests of the checks stay quick.
        self.tick += STEP
        self.track.append(self.world.truth[:3].copy())
        self._send_blocks()

    def _fly(self):
        if self.tick % 10 == 0:
            self.command(self.plan and self.plan(), 1)
            if self._lands and self.tick >= self._plan_ends:
                self.plan, self._lands = None, False
        silence, setpoint = self.tick - self._set_at, self.setpoint
        self.locked |= silence > 2000 and setpoint is not None
        if silence > 500 and isinstance(setpoint, Rates):
            setpoint = Level(setpoint.thrust)
        setpoint = setpoint if self._can_fly else None
        self._thrust, motors = self._controller.step(self.tick, setpoint, self._known)
        fractions = np.where(motors < _MOTORS_STOP_BELOW * 65535, 0, motors * self._share)
        duty = np.sqrt(fractions)
        duty = self._throttles = np.maximum(duty - max(duty.max() - 1, 0), 0)
        self._spun_at = self.tick if duty.any() else self._spun_at
        self.world.advance(Command(duty**2, None, duty, 0.0, 0.0, np.zeros(3), Status.OK))
        self._known = self.world.sense()

    def _send_blocks(self):
        due = [
            n for n, (start, period) in self._started.items() if (self.tick - start) % period == 0
        ]
        values = self._variables() if due else {}
        for number in due:
            stamp = ((self.boot + self.tick) % 2**24).to_bytes(3, "little")
            data = (
                struct.pack(f"<{code}", values[name] if code in "fe" else int(values[name]))
                for code, name in self._blocks[number]
            )
            self.answer(bytes([0x52, number]) + stamp + b"".join(data))

    @property
    def _can_fly(self):
        return (self.armed or self.arms_itself) and not self.locked

    def _variables(self):
        known, ready = self._known, self._can_fly
        flags = [not (ready or self.locked), ready, self.arms_itself, ready]
        flags += [self.tick - self._spun_at < 2000, False, self.locked, False]
        flags += [self.plan is not None, self.tick >= self._plan_ends]
        rates = 1000 * known.body_rates * (1, -1, 1)
        groups = {
            "stateEstimateZ.{}": (
                "x y z vx vy vz",
                1000 * np.append(known.position, known.velocity),
            ),
            "stateEstimateZ.rate{}": ("Roll Pitch Yaw", np.clip(rates, -32767, 32767)),
            "acc.{}": ("x y z", known.specific_force / 9.81),
            "motor.m{}": ("1 2 3 4", 65535 * self._throttles),
            "kalman.varP{}": ("X Y Z", [2e-4] * 3),
        }
        values = {
            "stateEstimateZ.quat": packed_quaternion(known.quaternion_wxyz),
            "pm.vbatMV": 4000,
            "pm.state": 0,
            "supervisor.info": sum(flag << bit for bit, flag in enumerate(flags)),
            "ctrltarget.thrust": getattr(self.setpoint, "thrust", 0) * ready,
            "stabilizer.thrust": self._thrust,
        }
        for pattern, (names, numbers) in groups.items():
            values.update(zip(map(pattern.format, names.split()), numbers, strict=True))
        return values | {name: force(values[name]) for name, force in self.forced.items()}

    def _take(self, packet):
        header, data = packet[0], packet[1:]
        if header == 0xF0:
            self.answer(packet)
        elif header == 0xD1:
            versions = struct.pack("<i", self.protocol), b"2026.08", self.device.encode()
            self.answer(packet + versions[data[0]])
        elif header == (0x91 if self.protocol >= 12 else 0xD0) and data[0] == 1:
            self.armed = bool(data[1])
        elif header in (0x20, 0x50):
            self._list(packet)
        elif header in (0x21, 0x22):
            name = list(self.parameters)[data[0] + 256 * data[1]]
            code = "<f" if isinstance(self.parameters[name], float) else "<B"
            if header == 0x22:
                (self.parameters[name],) = struct.unpack(code, data[2:])
            value = b"\0" + struct.pack(code, self.parameters[name])
            self.answer(packet + value * (header == 0x21))
        elif header == 0x51:
            self.answer((packet + b"\0")[:3] + bytes([self._control_log(data)]))
        elif header == 0x70:
            kind, *values, in_rates = struct.unpack("<BfffHB", data)
            assert (kind, in_rates) == (11, 1)
            self.command(Rates(*values), 2)
        elif header == 0x71:
            assert struct.unpack("<BI", data)[0] == 0
            self.priority = 1
        elif header == 0x80 and self._can_fly:
            self._plan_as_told(data)

    def _list(self, packet):
        if packet[0] == 0x50:
            entries = [(7, name) for name in self._variables()]
        else:
            codes = ("f" if isinstance(v, float) else "B" for v in self.parameters.values())
            entries = list(zip(map(_PARAMETER_TYPES.get, codes), self.parameters, strict=True))
        if packet[1] == 3:
            self.answer(packet + struct.pack("<HI", len(entries), 0))
        else:
            kind, name = entries[packet[2] + 256 * packet[3]]
            self.answer(packet + bytes([kind]) + name.replace(".", "\0").encode() + b"\0")

    def _control_log(self, data):
        """An error's number, or 0."""
        if data[0] == 5:
            self._blocks, self._started = {}, {}
        elif (data[1] in self._blocks) == (data[0] == 6):
            return 17 if data[0] == 6 else 2
        elif data[0] == 3:
            self._started[data[1]] = self.tick, 10 * data[2]
        else:
            names, block = list(self._variables()), self._blocks.setdefault(data[1], [])
            block += [(_LOG_CODES[t], names[n]) for t, n in struct.iter_unpack("<BH", data[2:])]
            return 7 * (struct.calcsize("<" + "".join(code for code, _ in block)) > 26)
        return 0

    def _plan_as_told(self, data):
        known = self._known
        here = Place(known.position, known.velocity, angles(known.quaternion_wxyz)[2])
        start, velocity, yaw = self.plan() if self.plan else here
        if data[0] == 12:
            _, relative, linear, *offset, turn, duration = struct.unpack("<3B5f", data[1:])
            assert (relative, linear, turn) == (1, 0, 0)
        elif self.plan and (data[0] == 7 or self._lands):
            return
        else:
            _, z, _, keeps_yaw, duration = struct.unpack("<BffBf", data[1:])
            assert data[0] in (7, 8) and keeps_yaw
            offset, velocity = (0, 0, z - start[2]), np.zeros(3)
        offset = np.array(offset)

        def cubic(t):
            s = t / duration
            position = start + offset * s * s * (3 - 2 * s) + velocity * t * (1 - s) ** 2
            speed = offset * 6 * s * (1 - s) / duration + velocity * (1 - s) * (1 - 3 * s)
            return Place(position, speed, yaw)

        self.follow(cubic, duration, lands=data[0] == 8)
