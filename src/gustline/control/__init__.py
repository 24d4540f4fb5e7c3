"""The controller: reference, learner, solver and guard."""

from gustline.control.belief import Belief
from gustline.control.controller import Controller
from gustline.control.learning.learner import Learner, Observation
from gustline.control.model.network import Network
from gustline.control.mpc.terms import Constraint, Cost, Node
from gustline.control.reference.setpoints import Setpoint
from gustline.control.settings import (
    AdaptiveSettings,
    AvionicsSettings,
    Horizon,
    Limits,
    RecursiveSettings,
    Settings,
    Weights,
)
from gustline.control.vehicle_model import VehicleModel

__all__ = [
    "AdaptiveSettings",
    "AvionicsSettings",
    "Belief",
    "Constraint",
    "Controller",
    "Cost",
    "Horizon",
    "Learner",
    "Limits",
    "Network",
    "Node",
    "Observation",
    "RecursiveSettings",
    "Setpoint",
    "Settings",
    "VehicleModel",
    "Weights",
]
