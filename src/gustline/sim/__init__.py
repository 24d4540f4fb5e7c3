"""The closed loop, its scenarios and recordings, and the plants behind one protocol."""

from gustline.sim.avionics.parts import AngleLoop, Autopilot, Estimator, Flaw, Imu, Link, Signals
from gustline.sim.flight import Crash, Flight
from gustline.sim.loop import fly
from gustline.sim.plant import SimulatorError
from gustline.sim.scenario import Scenario
from gustline.sim.scenario_tables import (
    Aerodynamics,
    Battery,
    Bump,
    Deck,
    Noise,
    Payload,
    RotorFault,
    SlungLoad,
    Turbulence,
    Wall,
)
from gustline.sim.simulation import Simulation

__all__ = [
    "Aerodynamics",
    "AngleLoop",
    "Autopilot",
    "Battery",
    "Bump",
    "Crash",
    "Deck",
    "Estimator",
    "Flaw",
    "Flight",
    "Imu",
    "Link",
    "Noise",
    "Payload",
    "RotorFault",
    "Scenario",
    "Signals",
    "Simulation",
    "SimulatorError",
    "SlungLoad",
    "Turbulence",
    "Wall",
    "fly",
]
