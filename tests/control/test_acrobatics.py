"""Loops and flips, and the verdict on feasibility held against flights."""

import math

import numpy as np
import pytest
from msgspec.structs import replace
from scipy.spatial.transform import Rotation

from benchmarks.cases import HUMMINGBIRD
from gustline import Controller, Limits, State, Trajectory, Vehicle, sim
from gustline.sim import Payload, RotorFault, Scenario
from gustline.trajectory.feasibility import demand, exact_range
from gustline.vehicle import GRAVITY
from gustline.vehicle.airframe import Drag

LOOP = Trajectory.loop()
(INVERSION,) = demand(LOOP, HUMMINGBIRD).inversions
X500 = Vehicle.load("x500")
DRAGGY = replace(HUMMINGBIRD, drag=Drag(quadratic=(0.1, 0.1, 0.1)))


class Meddler:
    """Calls `act` with the controller, once, at a time."""

    def __init__(self, controller, time, act):
        self.controller, self.time, self.act = controller, time, act

    def step(self, t, state):
        if t >= self.time:
            self.time = math.inf
            self.act(self.controller)
        return self.controller.step(t, state)


def fly(path, scenario=None, vehicle=HUMMINGBIRD, duration=None, **options):
    return sim.fly(vehicle, path, Controller(vehicle, path, **options), scenario, duration=duration)


def tilt(flight):
    return np.degrees(2 * np.arcsin(np.hypot(*flight.true_quaternion_wxyz[:, 1:3].T).clip(max=1)))


def mapped(path, matrix):
    coefficients = path.coefficients.copy()
    coefficients[:, :3] = matrix @ coefficients[:, :3]
    return Trajectory(path.breaks, coefficients)


def bump(t, start, length):
    return np.sin(np.pi * np.clip((t - start) / length, 0, 1)) ** 2


def flip():
    """A hop, at whose top the thrust turns once about x in 0.7 s. It ends in a drift."""
    t = np.arange(0, 3.5, 0.001)
    s = np.clip((t - 1.3) / 0.7, 0, 1)
    roll = 2 * np.pi * s**3 * (10 - 15 * s + 6 * s**2)
    thrust = GRAVITY + 9 * (bump(t, 0.6, 0.7) + bump(t, 2.0, 0.7))
    acceleration = np.column_stack([0 * t, thrust * np.sin(roll), thrust * np.cos(roll) - GRAVITY])
    position = np.cumsum(np.cumsum(acceleration, axis=0), axis=0) * 1e-6 + (0, 0, 3)
    return Trajectory.from_samples(t[::10], position[::10])


def corkscrew():
    """A loop that moves 2 m sideways, so that its thrust never points straight down."""
    t = np.arange(0, LOOP.duration, 0.01)
    position = LOOP.evaluate(t)[:, :3]
    position[:, 1] = np.tanh(2 * (t - 3.4))
    return Trajectory.from_samples(t, position)


def kink(speed):
    coefficients = np.zeros((2, 4, 8))
    coefficients[1, 0, 1] = speed
    return Trajectory(np.array([0.0, 1.0, 3.0]), coefficients)


def tour(acceleration):
    return Trajectory.random(
        seed=3, size=3, count=5, speed=20, acceleration=acceleration, yaw="path"
    )


def dive(across, acceleration):
    return Trajectory.through([(0, 0, 20), (across, 0, 10)], speed=30, acceleration=acceleration)


ACROBATIC = {
    "pitching": LOOP,
    "askew": Trajectory.loop(yaw=0.8),
    "rolling": Trajectory.loop(yaw=math.pi / 2),
    "leaning": mapped(LOOP, Rotation.from_euler("xz", (0.4, 2.0)).as_matrix()),
    "corkscrew": corkscrew(),
    "flip": flip(),
}


@pytest.mark.parametrize("actuation", ["rotors", "rates"])
@pytest.mark.parametrize("name", ACROBATIC)
def test_a_feasible_inversion_is_flown_and_the_heading_comes_back(name, actuation):
    path = ACROBATIC[name]
    need = demand(path, HUMMINGBIRD)
    assert need.inversions and not need.overloads
    flight = fly(path, actuation=actuation)
    assert flight.max_error < 0.05 and tilt(flight).max() > 130
    assert set(flight.status) == {"ok"}
    yaw = Rotation.from_quat(np.roll(flight.true_quaternion_wxyz[-1], -1)).as_euler("ZYX")[0]
    assert yaw == pytest.approx(path.evaluate(path.duration)[3], abs=0.2)


@pytest.mark.parametrize(
    ("path", "vehicle"),
    [(tour(20), HUMMINGBIRD), (tour(6), X500), (ACROBATIC["askew"], HUMMINGBIRD)],
)
def test_the_heading_does_not_count_against_a_path(path, vehicle):
    least, most = exact_range(path, vehicle)
    assert least < 0 and most > 1.3
    assert not demand(path, vehicle).overloads
    assert fly(path, vehicle=vehicle).max_error < 0.02


@pytest.mark.parametrize(
    ("feasible", "infeasible", "vehicle"),
    [
        (Trajectory.loop(speed=7), Trajectory.loop(speed=7.5), HUMMINGBIRD),
        (Trajectory.loop(speed=5), Trajectory.loop(speed=4), HUMMINGBIRD),
        (Trajectory.loop(radius=0.3), Trajectory.loop(radius=0.15), HUMMINGBIRD),
        (dive(0, 8), dive(0, 12), HUMMINGBIRD),
        (dive(5, 12), dive(0.3, 12), HUMMINGBIRD),
        (kink(0.3), kink(1.5), X500),
        (tour(12), tour(20), Vehicle.load("crazyflie")),
        (*(Trajectory.circle(radius=5, speed=v, duration=12, ramp=4) for v in (7.8, 8.15)), X500),
        (*(Trajectory.circle(radius=20, speed=v, duration=14, ramp=6) for v in (12, 15)), DRAGGY),
    ],
    ids=["fast", "slow", "small", "drop", "dive", "kink", "tour", "reserve", "drag"],
)
def test_the_verdict_agrees_with_the_flight(feasible, infeasible, vehicle):
    assert not demand(feasible, vehicle).overloads
    assert fly(feasible, vehicle=vehicle).max_error < 0.05
    assert demand(infeasible, vehicle).overloads
    flight = fly(infeasible, vehicle=vehicle)
    assert flight.max_error > 0.1 and tilt(flight).max() < 100


@pytest.mark.parametrize("time", np.linspace(INVERSION.start - 0.2, INVERSION.end, 4).round(2))
@pytest.mark.parametrize(
    "act",
    [
        lambda controller: controller.stop(),
        lambda controller: controller.set_reference((0, 3, 4)),
        lambda controller: controller.set_limits(Limits(tilt=0.5, speed=3)),
    ],
    ids=["stop", "goal", "limits"],
)
def test_a_change_of_mind_in_a_loop_ends_safely(time, act):
    flight = sim.fly(
        HUMMINGBIRD, LOOP, Meddler(Controller(HUMMINGBIRD, LOOP), time, act), duration=11
    )
    assert set(flight.status) <= {"ok", "saturated", "fallback"}
    assert (flight.status == "fallback").sum() <= 1
    assert flight.true_position[:, 2].min() > 2.5
    assert np.linalg.norm(flight.true_velocity[-1]) < 0.05


@pytest.mark.parametrize(
    ("options", "scenario", "most"),
    [
        ({"limits": Limits(tilt=0.8)}, None, 49),
        ({"limits": Limits(body_rate=4)}, None, 100),
        ({"limits": Limits(box_max=(20, 20, 5))}, None, 100),
        ({"actuation": "attitude"}, None, 100),
        ({}, Scenario(payload=Payload(mass=0.35)), 100),
    ],
    ids=["tilt", "rate", "ceiling", "attitude", "heavy"],
)
def test_a_loop_is_not_entered_against_a_limit(options, scenario, most):
    flight = fly(LOOP, scenario, duration=11, **options)
    assert tilt(flight).max() < most
    assert np.linalg.norm(flight.errors[-1]) < 0.05


def test_a_loop_is_not_entered_from_off_its_path():
    start = State.at_rest((0, 25, 3))
    flight = sim.fly(HUMMINGBIRD, LOOP, Controller(HUMMINGBIRD, LOOP), start=start, duration=12)
    assert tilt(flight).max() < 100 and np.linalg.norm(flight.errors[-1]) < 0.05


def test_a_tumble_in_a_loop_calls_for_a_pilot():
    fails = INVERSION.start + 0.4
    flight = fly(LOOP, Scenario(rotor_fault=RotorFault(health=0, time=fails)), duration=fails + 1)
    assert fails < flight.time[flight.status == "out_of_control"][0] < fails + 0.6
