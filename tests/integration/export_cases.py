"""What the exported C is asked, in earnest and at random."""

import math

import numpy as np
from control.test_guard import HOME, vectors
from hypothesis import strategies as st
from integration.exported import Exported, option
from msgspec.structs import replace

from gustline import Limits, Obstacle, Setpoint, Trajectory, Vehicle
from gustline.control import Weights
from gustline.control.set_up import write_vehicle
from gustline.trajectory.names import resolve

AWKWARD = 'a */ b /* ??/\n\\\n#error "${x}" @y@ %s%n \\ é\u202e {{ 1 }} ??/'
HUMMINGBIRD = replace(Vehicle.load("hummingbird"), name=AWKWARD, stand_ins=(AWKWARD,))
HEAVIER = replace(HUMMINGBIRD, mass=0.55, motor=replace(HUMMINGBIRD.motor, time_constant=0.012))
FLIP = Trajectory.loop()
FLIP = FLIP.shifted(HOME - FLIP.evaluate(0.0)[:3])
CIRCLE = resolve("circle:radius=1,speed=2")


def change_vehicle(controller):
    if isinstance(controller, Exported):
        return controller.set_vehicle(HEAVIER)
    return write_vehicle(controller._routine, HEAVIER)


def stream(step):
    angle = step / 100
    point = Setpoint(time=angle, position=(np.sin(angle), np.cos(angle) - 1, 2), yaw=angle / 2)
    return lambda c: c.set_reference(point)


SCRIPTS = {
    "trajectories": {
        10: lambda c: c.set_reference(CIRCLE),
        80: lambda c: c.set_reference(CIRCLE.slowed(2), start=1.0),
    },
    "set-points": {step: stream(step) for step in range(0, 120, 4)},
    "requests": {
        5: lambda c: c.take_off(1.0),
        50: lambda c: c.set_reference(Setpoint(velocity=(1, 0, 0), yaw_rate=0.5)),
        90: lambda c: c.stop(),
        120: lambda c: c.land((0.1, 0)),
    },
    "changes": {
        0: lambda c: c.set_reference((4, 0, 2)),
        30: lambda c: c.set_weights(Weights(position=100, input_rate=0.02)),
        60: change_vehicle,
        80: lambda c: c.set_limits(Limits(speed=0.8, tilt=0.5, box_max=(2, 2, 3))),
    },
    "obstacles": {
        0: lambda c: c.set_reference((4, 0, 2)),
        5: lambda c: c.set_obstacles([Obstacle((1.5, 0.1), 0.5)]),
        70: lambda c: c.set_obstacles([Obstacle((2, 0, 2), 0.4, (0, 0.2))], time=0.65),
    },
    "flip": {0: lambda c: c.ask("included") if isinstance(c, Exported) else c.set_reference(FLIP)},
}


ANY = st.floats() | st.floats(0, 3) | st.sampled_from([0.0, 1.0, math.inf])


def lists(size):
    return st.lists(ANY, min_size=size, max_size=size) | vectors(size)


def maybe(size):
    return (st.none() | lists(size)).map(lambda values: option(values, size))


def wild_path(pieces):
    breaks = lists(pieces + 1) | st.just(np.arange(pieces + 1))
    coefficients = st.lists(ANY, min_size=1, max_size=5).map(lambda v: np.resize(v, 32 * pieces))
    return st.tuples(st.just("trajectory"), maybe(1), st.just(pieces), breaks, coefficients)


WILD_REQUESTS = st.one_of(
    st.tuples(st.just("setpoint"), *map(maybe, (1, 3, 3, 3, 1, 1))),
    st.integers(0, 3).flatmap(wild_path),
    st.sampled_from([("stop",), ("included",), ("belief",)]),
    st.tuples(st.just("take_off"), ANY),
    st.tuples(st.just("land"), vectors(2)),
    st.tuples(st.just("weights"), lists(7)),
    st.tuples(st.just("limits"), lists(3), vectors(3), st.just((9, 9, 9))),
    st.tuples(st.just("obstacles"), maybe(1), st.just(2), lists(8), lists(8)),
)
WILD_VEHICLES = st.dictionaries(
    st.sampled_from(["mass", "time_constant", "delay", "torque_per_thrust", "voltage"]),
    ANY | st.floats(0, 0.5),
    max_size=2,
)
