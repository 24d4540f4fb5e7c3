"""Seeded sequences of every kind of request, under tight limits."""

import numpy as np

from benchmarks.rig import HOME, Figure
from gustline import Limits, Setpoint, Trajectory
from gustline.control import Weights
from gustline.vehicle import GRAVITY

LIMITS = Limits(speed=4.0, tilt=0.6, box_min=(-8, -8, 6), box_max=(8, 8, 14))
JOLT = 10 * GRAVITY  # m/s³ over 50 ms; an urgent stop is planned with up to 7 g/s


def _request(random):
    """Its name, a function of the controller, the time and the state, and its rate [Hz]."""
    place, velocity = HOME + random.uniform(-10, 10, 3), random.uniform(-5, 5, 3)
    yaw, late = random.uniform(-3, 3), random.uniform(0, 0.06)
    weights = Weights(position=random.uniform(150, 450))
    reach = 6.5 + yaw / 2
    box = {"box_min": (-reach, -reach, 7), "box_max": (reach, reach, 13)}
    tighter = Limits(speed=3 + yaw / 3, tilt=0.5 + yaw / 30, **box)
    circle = Trajectory.circle(radius=3, height=10)

    def stream(c, t, _):
        position = HOME + np.sin(t - late) * velocity + random.normal(0, 0.005, 3)
        moving = np.cos(t - late) * velocity
        c.set_reference(Setpoint(time=t - late, position=position, velocity=moving))

    def plan(c, t, state):
        path = Trajectory.through([state.position, place], speed=3, start_velocity=state.velocity)
        c.set_reference(path, start=t)

    requests = [
        ("stop", lambda c, *_: c.stop(), 0),
        ("land", lambda c, *_: c.land(), 0),
        ("take off", lambda c, *_: c.take_off(2.0), 0),
        ("weights", lambda c, *_: c.set_weights(weights), 0),
        ("limits", lambda c, *_: c.set_limits(tighter), 0),
        ("goal", lambda c, *_: c.set_reference(Setpoint(position=place, yaw=yaw)), 0),
        ("circle", lambda c, t, _: c.set_reference(circle, start=t - 9), 0),
        ("joystick", lambda c, *_: c.set_reference(Setpoint(velocity=velocity, yaw_rate=yaw)), 50),
        ("stream", stream, 20),
        ("plans", plan, 10),
    ]
    return requests[random.integers(len(requests))]


def schedule(seed):
    """For ten seconds, the name and the request at each step that has one; and then a stop."""
    random, requests, step = np.random.default_rng(seed), {}, 50
    while step < 1000:
        (name, request, rate), steps = _request(random), int(random.choice([1, 10, 60, 150]))
        every = 100 // rate if rate else steps
        requests |= dict.fromkeys(range(step, step + steps, every), (name, request))
        step += steps
    return requests | {step: ("stop", lambda controller, *_: controller.stop())}


def fly(rig):
    requests = schedule(rig.seed)
    waiting = sorted(requests, reverse=True)

    def ask(controller, t, state):
        while waiting and waiting[-1] <= round(100 * t):  # a link may have dropped that very step
            requests[waiting.pop()][1](controller, t, state)

    return rig.fly(ask, max(requests) / 100 + 3, limits=LIMITS)


def sequence(rig, number=0):
    flight = fly(rig._replace(seed=rig.seed + number))
    return figures(flight)


def jerks(flight):
    """[m/s³], over 50 ms."""
    return np.linalg.norm(np.diff(flight.true_velocity[::5], 2, axis=0), axis=1) / 0.05**2


def figures(flight):
    speeds = np.linalg.norm(flight.true_velocity, axis=1)
    tilts = 2 * np.arcsin(np.hypot(*flight.true_quaternion_wxyz[:, 1:3].T))
    low, high = LIMITS.box
    outside = np.maximum(low - flight.true_position, flight.true_position - high)
    return [
        Figure("Speed over its limit", speeds.max() / LIMITS.speed, 1.05),
        Figure("Tilt over its limit", tilts.max() / LIMITS.tilt, 1.05),
        Figure("Outside the box [m]", max(outside.max(), 0), 0.05),
        Figure("Jerk [m/s³]", jerks(flight).max(), JOLT),
        Figure("Steps with a fault", sum(s not in ("ok", "saturated") for s in flight.status), 0),
        Figure("Steps with a rotor near full", sum(s == "saturated" for s in flight.status)),
        Figure("Speed at the end [m/s]", speeds[-1], 0.05),
    ]
