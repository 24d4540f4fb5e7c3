"""The closed loop, its scenarios and recordings, and the plants behind one protocol."""

from gustline.sim.flight import Crash, Flight, Setup
from gustline.sim.loop import fly
from gustline.sim.plant import Plant, SimulatorError
from gustline.sim.recorder import Recorder
from gustline.sim.scenario import (
    SCENARIOS,
    Aerodynamics,
    Battery,
    Bump,
    Noise,
    Payload,
    RotorFault,
    Scenario,
    Turbulence,
)
from gustline.sim.simulation import SIMULATORS, Simulation

__all__ = [
    "SCENARIOS",
    "SIMULATORS",
    "Aerodynamics",
    "Battery",
    "Bump",
    "Crash",
    "Flight",
    "Noise",
    "Payload",
    "Plant",
    "Recorder",
    "RotorFault",
    "Scenario",
    "Setup",
    "Simulation",
    "SimulatorError",
    "Turbulence",
    "fly",
]
