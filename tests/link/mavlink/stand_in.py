"""Stand-ins for ArduCopter and PX4: their side of the protocol, around the built-in simulator.

They share no frame conversion and no thrust curve with the link.
"""

import math
import socket
import struct
import threading
import time
from collections import deque
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import numpy as np
from pymavlink.dialects.v20 import ardupilotmega as mav
from scipy.spatial.transform import Rotation

from gustline import Command, State, Vehicle
from gustline.sim import Scenario, Simulation

VEHICLE = Vehicle.load("x500")
STEP = 0.01  # s
FULL = 4 * VEHICLE.motor.full_thrust  # N
TO_NED = np.array([[0.0, 1, 0], [1, 0, 0], [0, 0, -1]])
TO_FRD = np.diag([1.0, -1, -1])
AS_NED = np.array(  # The two half turns are linear in a quaternion.
    [
        (
            Rotation.from_matrix(TO_NED)
            * Rotation.from_quat(unit, scalar_first=True)
            * Rotation.from_matrix(TO_FRD)
        ).as_quat(scalar_first=True)
        for unit in np.eye(4)
    ]
).T
ACCEPTED, DENIED = mav.MAV_RESULT_ACCEPTED, mav.MAV_RESULT_DENIED


class Copter:
    KIND, VERSION, BOOTED = mav.MAV_AUTOPILOT_ARDUPILOTMEGA, 0x040700FF, 321.0
    OBEDIENT, HOLD, LAND, PILOT = 4, 17, 9, 5
    STOCK = {  # noqa: RUF012
        "GUID_OPTIONS": 0,
        "GUID_TIMEOUT": 3.0,
        "FS_GCS_ENABLE": 0,
        "FS_GCS_TIMEOUT": 5.0,
        "MOT_THST_EXPO": 0.65,
        "MOT_SPIN_MIN": 0.15,
        "MOT_SPIN_MAX": 0.95,
        "MOT_THST_HOVER": 0.66,
        "ATC_ANGLE_BOOST": 1,
        "MAV_GCS_SYSID": 255,
    }
    SAFE = {"GUID_OPTIONS": 8, "GUID_TIMEOUT": 0.2, "FS_GCS_ENABLE": 7, "FS_GCS_TIMEOUT": 2.0}  # noqa: RUF012

    def __init__(self, height=0.0, safe=True, system=1, **parameters):
        self.parameters = self.STOCK | (self.SAFE if safe else {}) | parameters
        start = State.at_rest((0, 0, height), yaw=0.7)
        self.world = Simulation(VEHICLE, Scenario(ground=True), start, dt=STEP, actuation="rates")
        self.sense()
        self.outbox, self.heard = [], []
        self.codec = mav.MAVLink(SimpleNamespace(write=self.outbox.append), system, 1)
        self.mode, self.armed, self.goal = self.PILOT, height > 0, start.position
        self.periods, self.fastest, self.steps = {"heartbeat": 100}, 100.0, 0
        self.target, self.target_time, self.obeyed = None, -math.inf, 0
        self.jump, self.located, self.refused_modes = np.zeros(3), True, set()

    @property
    def time(self):
        return self.BOOTED + self.world.time

    def requests(self, command):
        return [m for m in self.heard if m.get_type() == "COMMAND_LONG" and m.command == command]

    def count(self, kind):
        return sum(message.get_type() == kind for message in self.heard)

    def switch(self, mode):
        self.mode, self.goal, self.target = mode, self.state.position.copy(), None

    def take(self, data):
        for message in self.codec.parse_buffer(data) or ():
            self.heard.append(message)
            getattr(self, f"on_{message.get_type().lower()}", lambda _: None)(message)

    def step(self):
        obeys = self.mode == self.OBEDIENT and self.time - self.target_time < 0.2 and self.target
        thrust, rates = self.obey() if obeys else self.steer()
        if obeys:
            self.obeyed += 1
            self.goal = self.state.position.copy()
        self.world.advance(Command(collective_thrust=thrust * self.armed, body_rates=rates))
        assert not self.world.crash, self.world.crash
        self.sense()
        self.steps += 1
        if self.mode == self.LAND and self.state.position[2] < 0.02:
            self.armed = False
        for name, period in self.periods.items():
            if self.steps % period == 0:
                getattr(self, f"send_{name}", lambda: None)()

    def sense(self):
        self.state = self.world.sense()
        w, x, y, z = self.state.quaternion_wxyz.tolist()
        cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
        self.attitude = np.eye(3) + 2 * w * cross + 2 * cross @ cross

    def obey(self):
        target = self.target
        assert target.type_mask == mav.ATTITUDE_TARGET_TYPEMASK_ATTITUDE_IGNORE
        rates = [target.body_roll_rate, target.body_pitch_rate, target.body_yaw_rate]
        return FULL * self.throttle(target.thrust) ** 2, TO_FRD @ rates

    def throttle(self, thrust):
        e, low, high = (self.parameters[f"MOT_{n}"] for n in ("THST_EXPO", "SPIN_MIN", "SPIN_MAX"))
        thrust = min(thrust / max(self.attitude[2, 2], 0.1), 1)
        return low + (high - low) * (e - 1 + math.sqrt((1 - e) ** 2 + 4 * e * thrust)) / (2 * e)

    def steer(self):
        wanted = np.clip(1.5 * (self.goal - self.state.position), -2, 2)
        if self.mode == self.LAND:
            wanted[2] = -1.0
        push = np.clip(3 * (wanted - self.state.velocity), -4, 4) + np.array([0, 0, 9.81])
        body = self.attitude.T @ push
        return VEHICLE.mass * body[2], 8 * np.array([-body[1], body[0], 0]) / np.linalg.norm(body)

    def motion(self):
        """Position, velocity, attitude and rates, in MAVLink's frames."""
        state = self.state
        turn = AS_NED @ state.quaternion_wxyz
        position = TO_NED @ (state.position + self.jump)
        return position, TO_NED @ state.velocity, turn, TO_FRD @ state.body_rates

    def send_heartbeat(self):
        flags = 1 | mav.MAV_MODE_FLAG_SAFETY_ARMED * self.armed
        self.codec.heartbeat_send(mav.MAV_TYPE_QUADROTOR, self.KIND, flags, self.mode, 4)

    def send_local_position_ned(self):
        if self.located:
            position, velocity, _, _ = self.motion()
            self.codec.local_position_ned_send(round(self.time * 1000), *position, *velocity)

    def send_attitude_quaternion(self):
        _, _, turn, rates = self.motion()
        self.codec.attitude_quaternion_send(round(self.time * 1000), *turn, *rates)

    def send_extended_sys_state(self):
        self.codec.extended_sys_state_send(0, 1 + (self.state.position[2] > 0.1))

    def send_ekf_status_report(self):
        self.codec.ekf_status_report_send(0x3F if self.located else 0x81, 0, 0, 0, 0, 0)

    def send_global_position_int(self):
        height = round(1000 * self.state.position[2])
        self.codec.global_position_int_send(0, 0, 0, height, height, 0, 0, 0, 0)

    def send_autopilot_version(self):
        self.codec.autopilot_version_send(0, self.VERSION, 0, 0, 0, *[[0] * 8] * 3, 0, 0, 0)

    def on_timesync(self, message):
        self.codec.timesync_send(round(self.time * 1e9), message.ts1)

    def on_param_request_read(self, message):
        if (name := message.param_id) in self.parameters:
            self.codec.param_value_send(name.encode(), *self.packed(self.parameters[name]), 99, 0)

    def packed(self, value):
        return value, mav.MAV_PARAM_TYPE_INT32 if type(value) is int else mav.MAV_PARAM_TYPE_REAL32

    def on_param_set(self, message):
        self.parameters[message.param_id] = self.unpacked(message)
        self.on_param_request_read(message)

    def unpacked(self, message):
        return type(self.parameters[message.param_id])(message.param_value)

    def on_set_attitude_target(self, message):
        self.target, self.target_time = message, self.time

    def on_command_long(self, message):
        self.codec.command_ack_send(message.command, DENIED if self.refuses(message) else ACCEPTED)

    def refuses(self, message):
        match message.command:
            case mav.MAV_CMD_SET_MESSAGE_INTERVAL:
                period = max(message.param2 / 1e6, 1 / self.fastest) / STEP
                self.periods[_name(message.param1)] = round(period)
            case mav.MAV_CMD_REQUEST_MESSAGE:
                getattr(self, f"send_{_name(message.param1)}")()
            case mav.MAV_CMD_DO_SET_MODE if self.allows(mode := self.mode_in(message)):
                self.switch(mode)
            case mav.MAV_CMD_COMPONENT_ARM_DISARM:
                self.armed = message.param1 == 1
            case mav.MAV_CMD_NAV_TAKEOFF:
                self.take_off(message.param7)
            case _:
                return True
        return False

    def mode_in(self, message):
        return int(message.param2)

    def allows(self, mode):
        return mode not in self.refused_modes

    def take_off(self, height):
        self.goal = np.r_[self.state.position[:2], height]


class PX4(Copter):
    KIND, VERSION = mav.MAV_AUTOPILOT_PX4, 0x010F00FF
    OBEDIENT, PILOT = 6 << 16, 3 << 16
    TAKE_OFF, HOLD, LAND = (4 << 16 | sub << 24 for sub in (2, 3, 6))
    STOCK = {  # noqa: RUF012
        "THR_MDL_FAC": 0.3,
        "MPC_THR_HOVER": 0.7,
        "COM_OF_LOSS_T": 1.0,
        "COM_OBL_RC_ACT": 0,
        "COM_RC_IN_MODE": 3,
        "BAT1_N_CELLS": -1,
        **{f"CA_ROTOR{rotor}_{key}": 0.0 for rotor in range(8) for key in ("PX", "PY", "KM")},
        **{f"PWM_MAIN_{key}{pin}": 0 for pin in range(1, 9) for key in ("FUNC", "MIN", "MAX")},
    }
    SAFE = {"COM_OF_LOSS_T": 0.2, "COM_OBL_RC_ACT": 5}  # noqa: RUF012

    def step(self):
        self.periods["heartbeat"] = 100
        super().step()
        if self.mode == self.TAKE_OFF and self.state.position[2] > self.goal[2] - 0.2:
            self.mode = self.HOLD

    def throttle(self, thrust):
        f = self.parameters["THR_MDL_FAC"]
        return (f - 1 + math.sqrt((1 - f) ** 2 + 4 * f * thrust)) / (2 * f)

    def send_odometry(self):
        if self.located:
            position, velocity, turn, rates = self.motion()
            frames, doubts = [mav.MAV_FRAME_LOCAL_NED] * 2, [[0] * 21] * 2
            values = *position, turn, *velocity, *rates, *doubts, int(self.jump.any())
            self.codec.odometry_send(round(self.time * 1e6), *frames, *values)

    def send_estimator_status(self):
        self.codec.estimator_status_send(0, 0x3F if self.located else 1, *[0] * 8)

    def packed(self, value):
        value, kind = super().packed(value)
        as_bytes = type(value) is int
        return struct.unpack("<f", struct.pack("<i", value))[0] if as_bytes else value, kind

    def unpacked(self, message):
        if message.param_type == mav.MAV_PARAM_TYPE_REAL32:
            return message.param_value
        return struct.unpack("<i", struct.pack("<f", message.param_value))[0]

    def mode_in(self, message):
        return int(message.param2) << 16 | int(message.param3) << 24

    def allows(self, mode):
        return super().allows(mode) and (
            mode != self.OBEDIENT or self.time < self.target_time + 0.2
        )

    def take_off(self, height):
        self.mode = self.TAKE_OFF
        super().take_off(height)


def _name(number):
    return mav.mavlink_map[int(number)].msgname.lower()


class Lockstep:
    """A wire on the stand-in's own time, that takes `steps` of it each way."""

    def __init__(self, copter, steps=0):
        self.copter, self.steps, self.cut, self.closed = copter, steps, False, False
        self.up, self.down, self.events = deque(), deque(), []
        self.tamper = lambda packet: packet

    def at(self, seconds, event):
        self.events.append((self.copter.steps + round(seconds / STEP), event))

    def now(self):
        return self.copter.steps * round(STEP * 1e9)

    def write(self, packet):
        if not self.cut:
            self.up.append((self.copter.steps + self.steps, bytes(packet)))

    def read(self, timeout):
        copter, end = self.copter, self.now() + timeout * 1e9
        while not (data := self._exchange()) and self.now() < end:
            assert copter.world.time < 200, "the link waits for ever"
            copter.step()
            for _, event in (entry for entry in self.events if entry[0] == copter.steps):
                event()
        return data

    def close(self):
        self.closed = True

    def _exchange(self):
        copter, data = self.copter, b""
        while self.up and self.up[0][0] <= copter.steps:
            copter.take(self.up.popleft()[1])
        if not self.cut:
            self.down.extend((copter.steps + self.steps, self.tamper(p)) for p in copter.outbox)
        copter.outbox.clear()
        while self.down and self.down[0][0] <= copter.steps:
            data += self.down.popleft()[1]
        return data


@contextmanager
def in_real_time(copter, receive, send):
    """`receive` raises `OSError` when there is nothing."""
    stopping = threading.Event()

    def run():
        while not stopping.is_set():
            with suppress(OSError):
                while data := receive():
                    copter.take(data)
            copter.step()
            while copter.outbox:
                with suppress(OSError):
                    send(copter.outbox.pop(0))
            time.sleep(max(began + copter.world.time - time.monotonic(), 0))

    began, thread = time.monotonic(), threading.Thread(target=run)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()


@contextmanager
def over_udp(copter):
    """Yields the address at which it waits to be spoken to."""
    with socket.socket(type=socket.SOCK_DGRAM) as channel:
        channel.bind(("127.0.0.1", 0))
        channel.setblocking(False)
        callers = set()

        def receive():
            data, caller = channel.recvfrom(4096)
            callers.add(caller)
            return data

        with in_real_time(copter, receive, lambda data: [channel.sendto(data, c) for c in callers]):
            yield f"udpout:127.0.0.1:{channel.getsockname()[1]}"
