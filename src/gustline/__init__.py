"""From a multirotor's flight log to millimetre tracking."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gustline.control import Belief, Controller, Limits, Setpoint, Settings
    from gustline.files import InputError
    from gustline.trajectory import Trajectory
    from gustline.vehicle import Command, Obstacle, State, Status, Vehicle

__version__ = "0.2.0.dev0"

__all__ = [
    "Belief",
    "Command",
    "Controller",
    "InputError",
    "Limits",
    "Obstacle",
    "Setpoint",
    "Settings",
    "State",
    "Status",
    "Trajectory",
    "Vehicle",
]

_HOMES = {
    "Belief": "control",
    "Command": "vehicle",
    "Controller": "control",
    "InputError": "files",
    "Limits": "control",
    "Obstacle": "vehicle",
    "Setpoint": "control",
    "Settings": "control",
    "State": "vehicle",
    "Status": "vehicle",
    "Trajectory": "trajectory",
    "Vehicle": "vehicle",
}


def __getattr__(name: str) -> object:
    # Imported on first use, so that `gustline --help` loads neither NumPy nor CasADi.
    if name not in _HOMES:
        raise AttributeError(f"module 'gustline' has no attribute {name!r}")
    return getattr(import_module(f"gustline.{_HOMES[name]}"), name)
