"""Cases on real avionics. A case's hardware is fixed; a seed draws its noise, biases and gusts."""

import itertools
import math
import zlib
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import numpy as np

from benchmarks.cases import CRAZYFLIE, FAULT_TIME, HEXAROTOR, HUMMINGBIRD, KNOT, Case, body_drag
from gustline import Trajectory, Vehicle
from gustline.sim import AngleLoop, Flaw, Scenario, Signals
from gustline.trajectory.standard import STANDARD_DURATION, standard_knot
from gustline.vehicle import Motor, Rotor

LOGS = Path(__file__).resolve().parents[2] / "shared/logs"
PRESETS = ("mocap", "vio", "rtk", "gps")
ONE_WAY_DELAYS = (0.005, 0.030)  # s
BANDWIDTHS = (12.0, 30.0)  # rad/s

RACER = Vehicle(  # a typical five-inch quadrotor, with seven times its weight in thrust
    name="racer",
    mass=0.65,
    inertia=(2.1e-3, 2.4e-3, 4.0e-3),
    motor=Motor(
        thrust_coefficient=1.35e-6,
        torque_coefficient=1.8e-8,
        max_speed=2900.0,
        time_constant=0.025,
        rotor_inertia=3e-6,
    ),
    rotors=tuple(
        Rotor(position=(0.075 * x, 0.088 * y, 0.0), spin="cw" if x == y else "ccw")
        for x, y in ((1, 1), (-1, 1), (-1, -1), (1, -1))
    ),
)


@dataclass(frozen=True)
class Craft:
    """A vehicle, and the knot and the share of the standard wind that it can fly."""

    vehicle: Vehicle
    knot_rate: float
    knot_scale: float
    wind_share: float

    def path(self, name):
        if name == "hover":
            return Trajectory.hover((0, 0, 10 * self.knot_scale), duration=STANDARD_DURATION)
        return standard_knot(self.knot_rate, self.knot_scale)


CRAFTS = {
    "33g": Craft(CRAZYFLIE, 0.8, 0.25, 0.5),
    "racer": Craft(RACER, 0.6, 1.0, 1.0),
    "2kg": Craft(Vehicle.load("x500"), 0.5, 1.0, 1.0),
}
SHAKING_CRAFTS = {  # their slow rotors shake the accelerometer through its filter
    "hummingbird": Craft(HUMMINGBIRD, 0.6, 1.0, 1.0),
    "hexarotor": Craft(HEXAROTOR, 0.45, 1.0, 1.0),
}


def _with_hardware(title, preset, craft, path, random, angle_loop=None):
    """In rate actuation, with a drawn link and rate loop, and told the link's nominal delay."""
    scenario, change = Scenario.load(preset), msgspec.structs.replace
    down, up = random.uniform(*ONE_WAY_DELAYS, 2).round(3).tolist()
    bandwidth = round(random.uniform(*BANDWIDTHS), 1)
    scenario = change(
        scenario,
        drag=body_drag(craft.vehicle),
        link=change(scenario.link, state_delay=down, command_delay=up),
        autopilot=change(scenario.autopilot, bandwidth=bandwidth, angle_loop=angle_loop),
    )
    options = {"delay": scenario.link_delay, "actuation": "rates"}
    return Case(title, None, craft.path(path), scenario, craft.vehicle, **options)


def _named(name, seed, angle_loop=None):
    """The case of a name that ends in preset, craft, path and weather."""
    *_, preset, craft, path, weather = name.split("-")
    craft, hardware = (CRAFTS | SHAKING_CRAFTS)[craft], zlib.crc32(name.encode())
    case = _with_hardware(name, preset, craft, path, np.random.default_rng(hardware), angle_loop)
    share = craft.wind_share * (weather == "gusts")
    wind = 4.0 * share, 2.0 * share, 0.0
    return case.changed(seed=seed * 2**32 + hardware, wind=wind, gusts=1.5 * share)


def preset_cases(seed):
    """Each preset, craft, path and weather, by names such as `rtk-2kg-knot-gusts`."""
    parts = itertools.product(PRESETS, CRAFTS, ("hover", "knot"), ("calm", "gusts"))
    return {name: _named(name, seed) for name in map("-".join, parts)}


def shaking_cases(seed):
    """By names such as `rtk-hexarotor-knot-gusts`; after `unfelt-`, with no accelerometer."""
    parts = itertools.product(PRESETS, SHAKING_CRAFTS, ("hover-calm", "knot-gusts"))
    cases = {name: _named(name, seed) for name in map("-".join, parts)}
    unfelt = Signals(specific_force=Flaw(absent=True))
    return cases | {f"unfelt-{name}": case.changed(signals=unfelt) for name, case in cases.items()}


def angle_loop_cases(seed):
    """Behind ArduCopter's angle loop, by names such as `angle-rtk-2kg-knot-gusts`."""
    parts = itertools.product(PRESETS, ("2kg-hover-gusts", "2kg-knot-gusts", "racer-knot-calm"))
    names = [f"angle-{preset}-{flight}" for preset, flight in parts]
    return {name: _named(name, seed, AngleLoop()) for name in names}


def replay_cases(seed):
    """With ArduCopter's recorded errors in place of the estimator's. Empty without the logs."""
    if not LOGS.is_dir():
        return {}
    flights = itertools.product(("hover", "knot"), ("calm", "gusts"))
    names = [f"replay-gps-2kg-{path}-{weather}" for path, weather in flights]
    cases = [_named(name, seed) for name in names]
    cases.append(_named("replay-angle-gps-2kg-knot-gusts", seed, AngleLoop()))
    errors = str(LOGS / "arducopter-sitl/estimate-and-truth.csv")
    return {case.title: case.changed(estimator=None, replay=errors) for case in cases}


def rival_cases(seed):
    """Every case for which the rival is tuned."""
    return preset_cases(seed) | angle_loop_cases(seed) | replay_cases(seed)


def signal_cases(seed, actuation):
    """The standard knot, with one thing wrong."""
    knot, absent = replace(KNOT, actuation=actuation).changed(seed=seed), Flaw(absent=True)
    flaws = {
        "velocity-bias": Signals(velocity=Flaw(bias=(0.08, -0.06, 0.0))),
        "velocity-delay": Signals(velocity=Flaw(delay=0.08)),
        "velocity-lag": Signals(velocity=Flaw(lag=0.08)),
        "pose-alone": Signals(velocity=absent, body_rates=absent),
        "heading-jump": Signals(attitude=Flaw(bias=(0.0, 0.0, math.radians(30)), start=FAULT_TIME)),
    }
    cases = {name: knot.changed(signals=signals) for name, signals in flaws.items()}
    cases["delay-too-long"] = replace(knot.changed(delay=0.01), delay=0.05)
    cases["delay-too-short"] = replace(knot.changed(delay=0.05), delay=0.01)
    return {name: replace(case, title=name) for name, case in cases.items()}


def random_case(seed, simulator="builtin"):
    """Any preset, craft, path and actuation, with a wrong mass, in a wind from anywhere."""
    random = np.random.default_rng(seed)
    choices = PRESETS, tuple(CRAFTS), ("hover", "knot", "knot")
    preset, size, path = (str(random.choice(among)) for among in choices)
    craft, title = CRAFTS[size], f"random-{seed}-{preset}-{size}-{path}"
    case = _with_hardware(title, preset, craft, path, random)
    speed, bearing = craft.wind_share * random.uniform(0, 6), random.uniform(0, math.tau)
    case = case.changed(
        seed=seed,
        wind=(speed * math.cos(bearing), speed * math.sin(bearing), 0.0),
        gusts=craft.wind_share * float(random.choice((0, 0, 1.5))),
        mass_factor=random.uniform(0.9, 1.15),
    )
    return replace(case, simulator=simulator, actuation=str(random.choice(("rotors", "rates"))))


def mocap_hover(vehicle, actuation, seed):
    scenario = Scenario.load("mocap")
    path, options = Trajectory.hover((0, 0, 2), duration=15), {"delay": scenario.link_delay}
    case = Case(vehicle.name, 0.05, path, scenario, vehicle, actuation=actuation, **options)
    return case.changed(seed=seed)
