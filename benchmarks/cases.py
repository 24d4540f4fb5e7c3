"""The standard cases, on which tests and benchmarks measure tracking. Each lasts 25 s at 100 Hz."""

import math
from dataclasses import dataclass, replace

import msgspec

import gustline
from gustline import Trajectory, Vehicle, sim
from gustline.sim import Aerodynamics, Bump, Noise, Payload, RotorFault, Scenario
from gustline.trajectory.standard import standard_circle, standard_knot
from gustline.vehicle import Motor, Rotor

WIND = (5.0, -3.0, 0.0)  # m/s
FAULT_TIME = 10.0  # s

HUMMINGBIRD = Vehicle.load("hummingbird")
CRAZYFLIE = msgspec.structs.replace(Vehicle.load("crazyflie"), mass=0.033)
HEXAROTOR = Vehicle(
    name="hexarotor",
    mass=3.4,
    inertia=(0.075, 0.075, 0.135),
    motor=Motor(
        thrust_coefficient=2.6e-5, torque_coefficient=5.2e-7, max_speed=750.0, time_constant=0.05
    ),
    rotors=tuple(
        Rotor(
            position=(0.35 * math.cos(math.pi * i / 3), 0.35 * math.sin(math.pi * i / 3), 0.0),
            spin="ccw" if i % 2 else "cw",
        )
        for i in range(6)
    ),
)


@dataclass(frozen=True)
class Case:
    """A flight, and the RMSE [m] that the default controller must not exceed on it."""

    title: str
    target: float | None
    trajectory: Trajectory
    scenario: Scenario
    vehicle: Vehicle = HUMMINGBIRD
    simulator: str = "builtin"
    delay: float = 0.0  # s, what the controller is told
    actuation: str = "rotors"

    def changed(self, **scenario_values):
        """This case with other values in its scenario, such as `seed`."""
        return replace(self, scenario=msgspec.structs.replace(self.scenario, **scenario_values))

    def controller(self, learner="adaptive", **options):
        options = {"delay": self.delay, "actuation": self.actuation} | options
        return gustline.Controller(self.vehicle, self.trajectory, learner, **options)

    def fly(self, controller=None, **options):
        """Fly a controller, or else the default one. `options` are those of `sim.fly`."""
        controller = controller or self.controller(dt=options.get("dt", 0.01))
        return sim.fly(
            self.vehicle, self.trajectory, controller, self.scenario, sim=self.simulator, **options
        )


def body_drag(vehicle, **more):
    """The Hummingbird's body drag, scaled by frontal area at equal density."""
    area = (vehicle.mass / HUMMINGBIRD.mass) ** (2 / 3)
    return Aerodynamics(quadratic=(0.007 * area, 0.007 * area, 0.02 * area), **more)


def _knot(title, target, rate=0.6, scale=1.0, vehicle=HUMMINGBIRD, **values):
    scenario = Scenario(**{"drag": body_drag(vehicle), "noise": Noise()} | values)
    return Case(title, target, standard_knot(rate, scale), scenario, vehicle)


CASES = {
    "circle-6": Case("Circle at 6 m/s", 0.002, standard_circle(6.0), Scenario()),
    "circle-12": Case("Circle at 12 m/s", 0.002, standard_circle(12.0), Scenario()),
    "fast-knot": _knot("Knot at rate 0.8", 0.005, rate=0.8),
    "wind": _knot("Knot in wind", 0.008, wind=WIND),
    "gusts": _knot("Knot in gusts", 0.008, wind=(4.0, 2.0, 0.0), gusts=1.5),
    "weak-rotor": _knot(
        "Knot, a rotor falls to 70%", 0.008, rotor_fault=RotorFault(health=0.7, time=FAULT_TIME)
    ),
    "delay": replace(_knot("Knot, 20 ms stated delay", 0.008, delay=0.02), delay=0.02),
    "glitches": _knot("Knot, 1% of velocities wild", 0.008, glitches=0.01),
    "payload": _knot(
        "Knot, 0.2 kg picked up", 0.010, payload=Payload(mass=0.2, pick_up=FAULT_TIME)
    ),
    "crazyflie": _knot(
        "33 g quadrotor in wind",
        0.008,
        rate=0.8,
        scale=0.25,
        vehicle=CRAZYFLIE,
        wind=(2.5, -1.5, 0),
    ),
    "hexarotor": _knot(
        "3.4 kg hexarotor in wind", 0.008, rate=0.45, scale=1.5, vehicle=HEXAROTOR, wind=WIND
    ),
    "rotorpy-circle": Case(
        "RotorPy, circle at 12 m/s", 0.005, standard_circle(12.0), Scenario(), simulator="rotorpy"
    ),
    "rotorpy-wind": Case(
        "RotorPy, circle at 6 m/s in 5 m/s wind",
        0.0037,
        standard_circle(6.0),
        Scenario(wind=(5.0, 0.0, 0.0)),
        simulator="rotorpy",
    ),
}
"""The tracking table."""

KNOT = _knot("Knot at rate 0.6", None)
RATES = replace(
    CASES["wind"], title="Knot in wind, thrust and rates", target=0.015, actuation="rates"
)
BUMP = _knot("Knot, drag bump at 5 m/s", None, drag=body_drag(HUMMINGBIRD, bump=Bump(force=0.5)))
