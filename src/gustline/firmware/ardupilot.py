"""ArduCopter's SITL program, on its JSON back end.

It sends its outputs and waits for the vehicle's state, from which it makes its own IMU, compass,
barometer and GPS (5 Hz, 100 ms late).
"""

import struct
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np

from gustline.files.documents import require
from gustline.firmware.program import LOOPBACK, PATIENCE, Program
from gustline.link.mavlink.ardupilot import SAFE_PARAMETERS, agility
from gustline.logs.ardupilot import LAYOUTS
from gustline.logs.ardupilot_mixer import ThrustCurve
from gustline.logs.layouts import ALIKE, match
from gustline.sim.power import throttles
from gustline.vehicle import Array, State, Vehicle

_HOME = "-35.363261,149.165230,584,90"  # ArduPilot's usual field
_DENSITY_RATIO = 0.945  # there, which it corrects for
_OUTPUTS = struct.Struct("<HHI16H")  # a magic number, its rate, the frame's number, pulses [µs]
_STATE = (
    '\n{"timestamp":%.9f,"imu":{"gyro":[%.6f,%.6f,%.6f],"accel_body":[%.5f,%.5f,%.5f]},'
    '"position":[%.5f,%.5f,%.5f],"quaternion":[%.8f,%.8f,%.8f,%.8f],'
    '"velocity":[%.5f,%.5f,%.5f],"no_time_sync":1}\n'
)
_ROOT_HALF = 0.5**0.5
_UNUSED_PORTS = (1, 2, 5, 6, 7, 8)  # which would otherwise listen on TCP
_IMU_CHECK = 1 << 4
_RADIO_PORT = 5501
_CURVE = ThrustCurve(expo=0.65, spin_min=0.15, spin_max=1.0)  # its defaults, but for the top

# Its usual rate gains, and the angular acceleration [rad/s²] per unit of output that they suit.
_RATE_GAINS = {
    "RLL": (125.0, {"P": 0.135, "I": 0.135, "D": 0.0036}),
    "PIT": (125.0, {"P": 0.135, "I": 0.135, "D": 0.0036}),
    "YAW": (6.2, {"P": 0.3, "I": 0.02}),
}
_CALIBRATED = {
    f"COMPASS_OFS{number}_{axis}": offset
    for number in ("", "2", "3")
    for axis, offset in zip("XYZ", (5, 13, -18), strict=True)
}
_GENERAL = {
    # Its check of the IMU asks for two samples a loop, which would double a flight's cost.
    "ARMING_CHECK": 0xFFFFF & ~(1 | _IMU_CHECK),
    "ARMING_SKIPCHK": _IMU_CHECK,  # the same, from 4.7
    "GPS1_DELAY_MS": 140,  # the simulated 100, and its serial port
    "SERIAL0_BAUD": 921,
    "LOG_BITMASK": 0b1000110111010111111,  # among it attitude, rates and the IMU at every loop
    "LOG_FILE_BUFSIZE": 2000,  # kB; its writer runs on the wall clock
    "TERRAIN_ENABLE": 0,
}


class ArduCopterBackend:
    NAME = "ArduCopter"
    VARIABLE = "GUSTLINE_ARDUCOPTER"
    PERIOD = 2500  # that of its loop
    BOOT = 38.0

    def __init__(self, program: Program, vehicle: Vehicle, parameters: Mapping[str, float]) -> None:
        self._program = program
        (frame_class, frame_type), self._outputs = frame_of(vehicle)
        frame = {"FRAME_CLASS": frame_class, "FRAME_TYPE": frame_type, **_CALIBRATED, **_GENERAL}
        values: dict[str, float] = {**frame, **_tuning(vehicle), **SAFE_PARAMETERS, **parameters}
        lines = (f"{name} {value:.7g}\n" for name, value in values.items())
        (program.folder / "defaults.parm").write_text("".join(lines))

        self._physics, self._telemetry, self._radio = (program.socket() for _ in range(3))
        self._physics.settimeout(0.5)
        self._telemetry.setblocking(False)
        self._physics_peer: Any = None
        self._telemetry_peer: Any = None
        self._frame = -1
        program.start(
            [
                *("--model", f"JSON:{LOOPBACK}", "--home", _HOME, "--defaults", "defaults.parm"),
                *("--sim-port-out", self._physics.getsockname()[1], "--rc-in-port", _RADIO_PORT),
                *("--serial0", f"udpclient:{LOOPBACK}:{self._telemetry.getsockname()[1]}"),
                *(f"--serial{number}=none" for number in _UNUSED_PORTS),
                *("--start-time", 1_750_000_000),
            ]
        )
        self._next_pulses()

    def step(self, microseconds: int, sensed: State) -> Array:
        (p, q, r), (fx, fy, fz) = sensed.body_rates.tolist(), sensed.specific_force.tolist()
        (east, north, up), (ve, vn, vu) = sensed.position.tolist(), sensed.velocity.tolist()
        w, x, y, z = (_ROOT_HALF * sensed.quaternion_wxyz).tolist()
        # It rounds each step's length down to microseconds, so each is made a nanosecond longer.
        time = (microseconds + microseconds / self.PERIOD / 1000) / 1e6
        imu, attitude = (p, -q, -r, fx, -fy, -fz), (w + z, x + y, x - y, w - z)
        text = _STATE % (time, *imu, north, east, -up, *attitude, vn, ve, -vu)
        self._physics.sendto(text.encode(), self._physics_peer)
        pulses = self._next_pulses()
        return np.array([max(pulses[output] - 1000, 0) / 1000 for output in self._outputs])

    def receive(self) -> list[bytes]:
        packets = []
        with suppress(BlockingIOError):
            while True:
                packet, self._telemetry_peer = self._telemetry.recvfrom(4096)
                packets.append(packet)
        return packets

    def send(self, packet: bytes) -> None:
        if self._telemetry_peer:
            self._telemetry.sendto(packet, self._telemetry_peer)

    def move_sticks(self, pulses: Mapping[int, int]) -> None:
        """Set channels of the pilot's radio, counted from 1 [µs]."""
        packet = struct.pack("<8H", *(pulses.get(channel, 0) for channel in range(1, 9)))
        self._radio.sendto(packet, (LOOPBACK, _RADIO_PORT))

    def log(self) -> Path | None:
        return max(self._program.folder.glob("logs/*.BIN"), default=None)

    def _next_pulses(self) -> list[int]:
        """A frame that it repeats, having waited a second, is passed over: it has its answer."""
        end = monotonic() + PATIENCE
        while monotonic() < end:
            try:
                packet, self._physics_peer = self._physics.recvfrom(256)
            except TimeoutError:
                self._program.require_running()
                continue
            _, _, frame, *pulses = _OUTPUTS.unpack_from(packet)
            if frame != self._frame:
                self._frame = frame
                return pulses
        raise self._program.failure(f"has not answered for {PATIENCE:g} s")


def frame_of(vehicle: Vehicle) -> tuple[tuple[int, int], list[int]]:
    """The FRAME_CLASS and FRAME_TYPE that fit best, and the output that drives each rotor."""
    fits = {frame: match(vehicle.rotors, layout) for frame, layout in LAYOUTS.items()}
    frame = min(fits, key=lambda frame: round(fits[frame][0], 3))
    miss, outputs = fits[frame]
    require(miss <= ALIKE, f"none of ArduCopter's frames has the rotors of {vehicle.name}.")
    return frame, outputs


def _tuning(vehicle: Vehicle) -> dict[str, float]:
    """What its owner would have set: rate gains for its agility, and its range of thrust."""
    hover = float(_CURVE.thrust(throttles(vehicle.motor, vehicle.hover_fractions)).mean())
    values = {"MOT_SPIN_MAX": _CURVE.spin_max, "MOT_THST_HOVER": _DENSITY_RATIO * hover}
    for (axis, (usual, gains)), own in zip(_RATE_GAINS.items(), agility(vehicle), strict=True):
        values |= {f"ATC_RAT_{axis}_{term}": gain * usual / own for term, gain in gains.items()}
    return values
