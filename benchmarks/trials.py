"""Flights that try the controller's recovery and its beliefs. Tests fly a few, benchmarks many."""

import numpy as np

from benchmarks.cases import HUMMINGBIRD, KNOT
from gustline import Controller, Limits, State, Trajectory, sim
from gustline.sim import Noise, Scenario
from gustline.trajectory.standard import standard_knot

SETTLED = 0.05  # m
BOX = (-5.0, -3.0, 9.5), (6.0, 3.0, 10.5)
LIMITS = {
    "speed": Limits(speed=5.0),
    "tilt": Limits(tilt=0.4),
    "box": Limits(box_min=BOX[0], box_max=BOX[1]),
    "all three": Limits(speed=4.0, tilt=0.3, box_min=BOX[0], box_max=BOX[1]),
}


def distances(flight):
    return np.linalg.norm(flight.errors, axis=1)


def fly(trajectory, scenario=None, *, duration=None, start=None, **options):
    """The Hummingbird's flight under a default controller, and that controller."""
    controller = Controller(HUMMINGBIRD, trajectory, **options)
    flight = sim.fly(HUMMINGBIRD, trajectory, controller, scenario, duration=duration, start=start)
    return flight, controller


def wild_start(seed):
    """Up to 20 m away, at up to 5 m/s and 5 rad/s. Every fourth is exactly upside down."""
    random = np.random.default_rng(seed)

    def within(radius):
        direction = random.normal(size=3)
        return direction / np.linalg.norm(direction) * radius * random.uniform() ** (1 / 3)

    attitude = random.normal(size=4) * ((0, 1, 1, 0) if seed % 4 == 0 else 1)
    return State(within(20), attitude / np.linalg.norm(attitude), within(5), within(5))


def settling_time(seed, **options):
    """When the vehicle is last over 5 cm from the set-point, in 15 s; infinite if it still is."""
    flight, _ = fly(Trajectory.hover((0, 0, 0), duration=15), start=wild_start(seed), **options)
    away = distances(flight) > SETTLED
    return np.inf if flight.crash or away[-100:].any() else flight.time[away].max(initial=0)


def infeasible(**options):
    """A circle that needs twice the thrust for seven seconds, and then slows to rest."""
    most = 9.81 / HUMMINGBIRD.hover_fractions.max()
    circle = Trajectory.circle(radius=5, speed=np.sqrt(5 * 2 * most), duration=15, ramp=4)
    return fly(circle, Scenario(noise=Noise()), duration=20, **options)[0]


def excess(limits, duration=None, **options):
    """On the fast knot: the share by which speed or tilt pass, and the metres outside the box."""
    scenario = Scenario(noise=Noise(), wind=(3.0, 0.0, 0.0))
    flight, _ = fly(standard_knot(0.8), scenario, duration=duration, limits=limits, **options)
    speed = np.linalg.norm(flight.true_velocity, axis=1).max()
    tilt = 2 * np.arcsin(np.hypot(*flight.true_quaternion_wxyz[:, 1:3].T)).max()
    share = max(speed / (limits.speed or np.inf), tilt / (limits.tilt or np.inf)) - 1
    low, high = limits.box
    outside = max((low - flight.true_position).max(), (flight.true_position - high).max())
    return (np.inf, np.inf) if flight.crash else (max(share, 0), max(outside, 0))


def take_off_and_land(seed=0, **options):
    """Two seconds on the ground, a hop of 2 m up and along, and a landing aimed 10 cm low."""
    time = np.arange(0, 18, 0.02)

    def move(start, duration):
        s = np.clip((time - start) / duration, 0, 1)
        return s**4 * (35 - 84 * s + 70 * s**2 - 20 * s**3)

    path = np.c_[2 * move(5, 3), 0 * time, 2 * move(2, 3) - 2.1 * move(9, 4)]
    scenario = Scenario(noise=Noise(), ground=True, seed=seed)
    return fly(Trajectory.from_samples(time, path), scenario, **options)


def windy_knot(seed):
    """The knot, in a wind of up to 7 m/s from anywhere."""
    random = np.random.default_rng(seed)
    speed, bearing = random.uniform(0, 7), random.uniform(0, 2 * np.pi)
    wind = float(speed * np.cos(bearing)), float(speed * np.sin(bearing)), 0.0
    return KNOT.changed(seed=seed, wind=wind)


def drag_prediction_error(case, settings):
    """The RMS error [N] of the drag that a whole flight taught, over the airspeeds that it flew.

    The plant's drag along body x is worked out here from its scenario.
    """
    controller = case.controller(settings=settings)
    flight = case.fly(controller)
    drag, speeds = case.scenario.drag, np.linspace(-5.5, 5.5, 111)
    rotor = 8.06428e-5 * 4 * np.sqrt(HUMMINGBIRD.mass * 9.81 / 4 / 8.54858e-6)
    bump = drag.bump.force * np.exp(
        -(((abs(speeds) - drag.bump.airspeed) / drag.bump.width) ** 2) / 2
    )
    truth = -(rotor + drag.quadratic[0] * abs(speeds)) * speeds - np.sign(speeds) * bump
    return np.sqrt(np.mean((controller.belief.drag(0, speeds)[0] - truth) ** 2)), flight
