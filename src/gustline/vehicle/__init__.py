"""Multirotors, their states and commands, and their equations of motion."""

from gustline.vehicle.airframe import Drag, Frame, Rotor, Vehicle
from gustline.vehicle.motor import Motor
from gustline.vehicle.obstacle import Obstacle
from gustline.vehicle.signals import GRAVITY, Array, Command, State, Status

__all__ = [
    "GRAVITY",
    "Array",
    "Command",
    "Drag",
    "Frame",
    "Motor",
    "Obstacle",
    "Rotor",
    "State",
    "Status",
    "Vehicle",
]
