"""PX4's SITL program, on its MAVLink simulator interface.

Each IMU message moves its clock, and it answers with its outputs. It is started from a script of
our own, which needs only a multicopter's modules and opens one link.
"""

import re
import secrets
import socket
import time
import weakref
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np

from gustline.files.documents import require
from gustline.firmware.program import LOOPBACK, PATIENCE, Program
from gustline.firmware.px4_sensors import GPS_DELAY, Sensors
from gustline.link.mavlink.dialect import mavlink
from gustline.link.mavlink.px4 import SAFE_PARAMETERS
from gustline.link.mavlink.px4_airframe import FIRST_MOTOR, authority, hover_throttle
from gustline.vehicle import Array, State, Vehicle

_MOST_ROTORS = 12
_LINK_PORT = 14580
_IN_STEP, _OUT_OF_STEP = 1.0, 0.02  # s on the wall clock, for an answer

# The angular acceleration [rad/s²] per unit of torque that the rate gains are scaled to. In roll
# and pitch it is the X500's, which PX4's default gains suit.
_USUAL_AUTHORITY = {"ROLL": 176.0, "PITCH": 176.0, "YAW": 30.0}
_SIMULATED = {
    "CAL_ACC0_ID": 1310988,  # the simulator's devices, which count as calibrated once named
    "CAL_GYRO0_ID": 1310988,
    "CAL_MAG0_ID": 197388,
    "CAL_MAG0_PRIO": 50,
    "CBRK_SUPPLY_CHK": 894281,  # no power module, and no measure of the processor's load
    "COM_CPU_MAX": -1,
    "COM_RAM_MAX": -1,
    "COM_RC_IN_MODE": 1,  # sticks, if any, come over MAVLink
    "EKF2_GPS_DELAY": GPS_DELAY / 1000,
    "EKF2_REQ_GPS_H": 0.5,
    "IMU_INTEG_RATE": 250,
    "MAV_PROTO_VER": 2,
}
# In place of a logging profile, whose `esc_status` would hold made-up rotor speeds.
_LOGGED = (
    "sensor_combined",
    "actuator_motors",
    "vehicle_attitude",
    "vehicle_local_position",
    "vehicle_rates_setpoint",
    "vehicle_status",
    "vehicle_land_detected",
    "failsafe_flags",
    "estimator_status_flags",
)
# The outputs start last, so that its first answer means that all is running. No answer comes
# before the logger has had its topic, so that must be one that is published from the first step.
_SCRIPT = """\
. px4-alias.sh
param select parameters.bson
{parameters}
command set -e
dataman start
simulator_mavlink start -t {host} {physics}
manual_control start
sensors start
commander start
ekf2 start
control_allocator start
mc_rate_control start
mc_att_control start
mc_hover_thrust_estimator start
flight_mode_manager start
mc_pos_control start
land_detector start multicopter
navigator start
mavlink start -u {link} -t {host} -o {telemetry} -r 4000000 -m custom
mavlink boot_complete
logger start -b 1000 -p sensor_combined
pwm_out_sim start -m sim
"""


class PX4Backend:
    NAME = "PX4"
    VARIABLE = "GUSTLINE_PX4"
    PERIOD = 4000  # as in PX4's own simulators
    BOOT = 3.0

    def __init__(self, program: Program, vehicle: Vehicle, parameters: Mapping[str, float]) -> None:
        self._program, self._sensors = program, Sensors()
        values = {**_SIMULATED, **airframe(vehicle), **SAFE_PARAMETERS, **parameters}
        for name in values:
            require(bool(re.fullmatch(r"[A-Z]\w{0,15}", name)), f"PX4 has no parameter {name}.")
        door, self._telemetry = program.socket(socket.SOCK_STREAM), program.socket()
        door.listen()
        self._telemetry.setblocking(False)
        script = _SCRIPT.format(
            parameters="\n".join(f"param set {name} {value:.9g}" for name, value in values.items()),
            host=LOOPBACK,
            physics=door.getsockname()[1],
            link=_LINK_PORT,
            telemetry=self._telemetry.getsockname()[1],
        )
        (program.folder / "start.sh").write_text(script)
        (logging := program.folder / "etc/logging").mkdir(parents=True)
        (logging / "logger_topics.txt").write_text("".join(f"{name}\n" for name in _LOGGED))
        instance = 1000 + secrets.randbelow(10**9)
        self._remove_console = weakref.finalize(self, _remove_console, instance)
        program.start(["-d", "-i", instance, "-s", "start.sh"])

        self._physics = self._accept(door)
        weakref.finalize(self, self._physics.close)
        self._codec = mavlink.MAVLink(None)
        self._codec.robust_parsing = True
        self._throttles = np.zeros(vehicle.rotor_count)
        self._patience, self._answered = _OUT_OF_STEP, time.monotonic()

    def step(self, microseconds: int, sensed: State) -> Array:
        """It does not answer while it starts, nor in a mode that drives no motor."""
        readings = self._sensors.read(microseconds, sensed)
        try:
            self._physics.sendall(b"".join(each.pack(self._codec) for each in readings))
            self._physics.settimeout(self._patience)
            self._await_outputs(microseconds)
        except TimeoutError:
            self._patience = _OUT_OF_STEP
            self._program.require_running()
            if time.monotonic() - self._answered > PATIENCE:
                raise self._program.failure(f"has not answered for {PATIENCE:g} s") from None
        except ConnectionError:
            raise self._program.failure("has ended") from None
        else:
            self._patience, self._answered = _IN_STEP, time.monotonic()
            self._remove_console()
        return self._throttles

    def receive(self) -> list[bytes]:
        packets = []
        with suppress(BlockingIOError):
            while True:
                packets.append(self._telemetry.recv(4096))
        return packets

    def send(self, packet: bytes) -> None:
        self._telemetry.sendto(packet, (LOOPBACK, _LINK_PORT))

    def log(self) -> Path | None:
        return max(self._program.folder.glob("log/*/*.ulg"), default=None)

    def _accept(self, door: socket.socket) -> socket.socket:
        door.settimeout(0.5)
        for _ in range(round(2 * PATIENCE)):
            with suppress(TimeoutError):
                physics, _ = door.accept()
                physics.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                return physics
            self._program.require_running()
        raise self._program.failure(f"has not asked for its simulator in {PATIENCE:g} s")

    def _await_outputs(self, microseconds: int) -> None:
        answered = -1
        while answered < microseconds:
            if not (data := self._physics.recv(4096)):
                raise ConnectionError
            for message in self._codec.parse_buffer(data) or ():
                if message.get_type() == "HIL_ACTUATOR_CONTROLS":
                    answered = message.time_usec
                    self._throttles = np.clip(message.controls[: len(self._throttles)], 0, 1)


def airframe(vehicle: Vehicle) -> dict[str, float]:
    """What its owner would have set: the rotors, the thrust curve, and gains for its agility."""
    count = vehicle.rotor_count
    require(count <= _MOST_ROTORS, f"PX4 drives {_MOST_ROTORS} rotors; {vehicle.name} has {count}.")
    _, linear, square = vehicle.motor.curve
    factor, throttle = min(max(square / (linear + square), 0.0), 1.0), hover_throttle(vehicle)
    hover = factor * throttle**2 + (1 - factor) * throttle
    values = {
        "MAV_TYPE": {4: mavlink.MAV_TYPE_QUADROTOR, 6: mavlink.MAV_TYPE_HEXAROTOR}.get(
            count, mavlink.MAV_TYPE_OCTOROTOR
        ),
        "CA_ROTOR_COUNT": count,
        "THR_MDL_FAC": factor,
        "MPC_THR_HOVER": hover,
        "MPC_THR_MIN": min(0.12, hover / 4),
    }
    for index, rotor in enumerate(vehicle.rotors):
        turning = 1 if rotor.spin == "ccw" else -1
        values |= {
            f"PWM_MAIN_FUNC{index + 1}": FIRST_MOTOR + index,
            f"CA_ROTOR{index}_PX": rotor.position[0],
            f"CA_ROTOR{index}_PY": -rotor.position[1],
            f"CA_ROTOR{index}_KM": turning * vehicle.motor.yaw_arm,
        }
    for (axis, usual), own in zip(
        _USUAL_AUTHORITY.items(), authority(vehicle, factor), strict=True
    ):
        values[f"MC_{axis}RATE_K"] = min(usual / own, 5.0)
    return values


def _remove_console(instance: int) -> None:
    """Its script gives commands through these, and so could anyone. Killed, it leaves them."""
    for name in (f"px4-sock-{instance}", f"px4_lock-{instance}"):
        Path("/tmp", name).unlink(missing_ok=True)
