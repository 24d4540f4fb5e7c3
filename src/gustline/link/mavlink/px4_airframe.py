"""What PX4's mixer and outputs make of a vehicle."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from gustline.logs.layouts import ALIKE, from_positions, match
from gustline.vehicle import Array, Vehicle

FIRST_MOTOR = 101  # of PWM_MAIN_FUNCn; the other motors follow it
_PINS = range(1, 9)
_ONE_SHOT = -1  # of PWM_MAIN_TIMn; DShot lies below, and rates of PWM above
WIRING = (
    "PWM_MAIN_TIM0",
    *(f"CA_ROTOR{pin - 1}_{key}" for pin in _PINS for key in ("PX", "PY", "KM")),
    *(f"PWM_MAIN_{key}{pin}" for key in ("FUNC", "MIN", "MAX") for pin in _PINS),
)
"""The parameters that `pins` reads."""


class Pin(NamedTuple):
    number: int
    shortest: float  # µs
    longest: float  # µs


def pins(vehicle: Vehicle, parameters: Mapping[str, float]) -> list[Pin]:
    """The output of each rotor in the vehicle file. Empty unless all are main outputs with PWM."""
    rotors = range(vehicle.rotor_count)
    names = [[f"CA_ROTOR{rotor}_{key}" for key in ("PX", "PY", "KM")] for rotor in rotors]
    front, right, turning = np.array([[parameters.get(n, 0.0) for n in row] for row in names]).T
    if not turning.all() or parameters.get("PWM_MAIN_TIM0", 400) <= _ONE_SHOT:
        return []
    layout = from_positions(np.c_[front, -right, 0 * front], (turning < 0).tolist())
    miss, motors = match(vehicle.rotors, layout or ())
    drives = {parameters.get(f"PWM_MAIN_FUNC{pin}"): pin for pin in _PINS}
    numbers = [drives.get(FIRST_MOTOR + motor, 0) for motor in motors]
    if miss > ALIKE or not all(numbers):
        return []
    return [
        Pin(n, parameters.get(f"PWM_MAIN_MIN{n}", 1000), parameters.get(f"PWM_MAIN_MAX{n}", 2000))
        for n in numbers
    ]


def authority(vehicle: Vehicle, thrust_factor: float) -> Array:
    """The angular acceleration in hover per unit of PX4's torque set-point, per axis [rad/s²].

    Its mixer scales roll and pitch together, so that the larger has a mean square of one half
    over the rotors that take part, and scales yaw to a largest share of 1.
    """
    mixer = np.linalg.pinv(vehicle.levers)[:, 1:]
    taking_part = (np.abs(mixer[:, :2]) > 1e-3).sum(axis=0)
    tilting = np.sqrt(2 * (mixer[:, :2] ** 2).sum(axis=0) / taking_part).max()
    torques = np.diag(vehicle.allocation[1:] @ mixer) / [tilting, tilting, mixer[:, 2].max()]
    _, linear, square = vehicle.motor.curve
    throttle = hover_throttle(vehicle)
    slope = (linear + 2 * square * throttle) / (2 * thrust_factor * throttle + 1 - thrust_factor)
    return slope * torques / np.diag(vehicle.inertia_matrix)


def hover_throttle(vehicle: Vehicle) -> float:
    """What the ESCs are sent in hover, at the voltage of the thrust curve."""
    constant, linear, square = vehicle.motor.curve
    roots = np.roots([square, linear, constant - vehicle.hover_fractions.mean()]).real
    return float(max(roots, key=lambda root: linear + 2 * square * root))
