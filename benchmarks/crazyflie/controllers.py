"""What turns a Crazyflie's set-point into four thrusts: its firmware, or a plain stand-in.

Both work in the firmware's units: degrees, a pitch that is nose up, and thrusts of 0 to 65535.
"""

import cmath
import math
import os
import sys
from importlib import import_module
from typing import NamedTuple

import numpy as np

VARIABLE = "GUSTLINE_CFFIRMWARE"
NO_FIRMWARE = f"{VARIABLE} does not name the folder of the Crazyflie firmware's Python bindings"
STEP = 2  # ms


class Rates(NamedTuple):
    roll: float
    pitch: float
    yaw: float
    thrust: int


class Level(NamedTuple):
    thrust: int


class Place(NamedTuple):
    position: np.ndarray
    velocity: np.ndarray
    yaw: float


def angles(quaternion_wxyz):
    w, x, y, z = quaternion_wxyz.tolist()
    roll = math.atan2(2 * (y * z + w * x), 1 - 2 * (x * x + y * y))
    pitch = math.asin(max(min(2 * (x * z - w * y), 1), -1))
    return np.degrees([roll, pitch, math.atan2(2 * (x * y + w * z), 1 - 2 * (y * y + z * z))])


class Firmware:
    """`controllerPid` and `powerDistribution`, at their default gains. One at a time can run."""

    def __init__(self):
        if (folder := os.environ[VARIABLE]) not in sys.path:
            sys.path.append(folder)
        c = self._c = import_module("cffirmware")
        c.controllerPidInit()
        self._control, self._sensors, self._state = c.control_t(), c.sensorData_t(), c.state_t()
        self._motors = c.motors_thrust_uncapped_t()

    def step(self, tick, setpoint, known):
        c, state, motors = self._c, self._state, self._motors
        _fill(state.position, known.position)
        _fill(state.velocity, known.velocity)
        _fill(self._sensors.gyro, np.degrees(known.body_rates))
        _fill(state.attitude, angles(known.quaternion_wxyz), ("roll", "pitch", "yaw"))
        c.controllerPid(self._control, self._setpoint(setpoint), self._sensors, state, tick)
        c.powerDistribution(self._control, motors)
        each = motors.motors
        return self._control.thrust, np.array([each.m1, each.m2, each.m3, each.m4], float)

    def _setpoint(self, given):
        c = self._c
        setpoint = c.setpoint_t()
        mode = setpoint.mode
        if isinstance(given, Place):
            mode.x = mode.y = mode.z = mode.yaw = c.modeAbs
            _fill(setpoint.position, given.position)
            _fill(setpoint.velocity, given.velocity)
            setpoint.attitude.yaw = float(given.yaw)
        elif isinstance(given, Rates):
            mode.roll = mode.pitch = mode.yaw = c.modeVelocity
            _fill(setpoint.attitudeRate, given[:3], ("roll", "pitch", "yaw"))
            setpoint.thrust = given.thrust
        elif isinstance(given, Level):
            mode.roll, mode.pitch, mode.yaw = c.modeAbs, c.modeAbs, c.modeVelocity
            setpoint.thrust = given.thrust
        return setpoint


def _fill(target, values, names="xyz"):
    for name, value in zip(names, values, strict=True):
        setattr(target, name, float(value))


class Plain:
    """PD loops that answer to the same set-points, for where the firmware is not built."""

    _MIXER = np.array([[-1, 1, -1], [-1, -1, 1], [1, -1, -1], [1, 1, 1]])

    def __init__(self):
        self._hover, self._last_rates, self._trim = 40000.0, np.zeros(3), np.zeros(3)

    def step(self, tick, setpoint, known):
        if setpoint is None:
            return 0, np.zeros(4)
        attitude, rates = angles(known.quaternion_wxyz), np.degrees(known.body_rates) * (1, -1, 1)
        if isinstance(setpoint, Place):
            offset = setpoint.position - known.position
            push = 8 * offset + 5 * (setpoint.velocity - known.velocity)
            self._hover += 30 * STEP * offset[2]
            ahead, up = complex(*push[:2]) * cmath.exp(-1j * math.radians(attitude[2])), push[2]
            roll, pitch = (min(max(-6 * part, -25), 25) for part in (ahead.imag, ahead.real))
            turn = (setpoint.yaw - attitude[2] + 180) % 360 - 180
            wanted = 8 * np.array([roll - attitude[0], pitch - attitude[1], turn])
            thrust = self._hover * (1 + up / 9.81)
        elif isinstance(setpoint, Level):
            wanted, thrust = -6 * attitude * (1, 1, 0), setpoint.thrust
        else:
            wanted, thrust = np.array(setpoint[:3]), setpoint.thrust
        change, self._last_rates = (rates - self._last_rates) * 1000 / STEP, rates
        self._trim += (wanted - rates) * STEP / 500
        effort = (125, 125, 60) * (wanted - rates + self._trim) - (2.5, 2.5, 1) * change
        thrust = min(max(thrust, 1), 65535)
        return thrust, thrust + self._MIXER @ effort
