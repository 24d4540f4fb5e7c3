"""Vehicles and avionics that a seed draws whole, so that a new seed gives untried ones."""

import math

import msgspec
import numpy as np

from benchmarks.avionics_cases import BANDWIDTHS, ONE_WAY_DELAYS, PRESETS
from benchmarks.cases import Case, body_drag
from gustline import Trajectory, Vehicle
from gustline.sim import AngleLoop, Scenario
from gustline.trajectory.standard import STANDARD_DURATION, standard_knot
from gustline.vehicle import GRAVITY, Motor, Rotor

change = msgspec.structs.replace


def _between(random, low, high):
    """Even in its logarithm."""
    return math.exp(random.uniform(math.log(low), math.log(high)))


def drawn_vehicle(random):
    """From 30 g to 12 kg. Its sizes scatter about what is usual for its mass."""
    mass, count = _between(random, 0.03, 12), int(random.choice((4, 4, 4, 6, 8)))
    arm = 0.18 * mass**0.42 * _between(random, 0.75, 1.35)
    roll, pitch = (mass * arm**2 * _between(random, 0.13, 0.26) for _ in range(2))
    thrust = _between(random, 1.8, 6) * mass * GRAVITY / count
    radius = arm * math.sin(math.pi / count) * random.uniform(0.6, 0.9)
    coefficient = 0.045 * radius**4 * _between(random, 0.8, 1.25)
    max_speed, angles = math.sqrt(thrust / coefficient), math.tau * (np.arange(count) + 0.5) / count
    motor = Motor(
        thrust_coefficient=coefficient,
        torque_coefficient=coefficient * radius * random.uniform(0.11, 0.2),
        max_speed=max_speed,
        idle_speed=max_speed * random.uniform(0, 0.15),
        time_constant=_between(random, 0.02, 0.08),
        delay=random.uniform(0, 0.006),
    )
    rotors = tuple(
        Rotor(position=(arm * math.cos(a), arm * math.sin(a), 0.0), spin="ccw" if i % 2 else "cw")
        for i, a in enumerate(angles)
    )
    inertia = roll, pitch, 0.9 * (roll + pitch)
    return Vehicle(name=f"{mass:.2g}kg", mass=mass, inertia=inertia, motor=motor, rotors=rotors)


def _drawn_avionics(random, preset):
    """The preset's values, each off by up to a factor of 1.5 or 2."""
    scenario = Scenario.load(preset)

    def scattered(part, factor, *names):
        known = {name: value for name in names if (value := getattr(part, name))}
        return change(
            part, **{k: v * _between(random, 1 / factor, factor) for k, v in known.items()}
        )

    imu = scattered(scenario.imu, 2, "accel_vibration", "gyro_vibration", "accel_noise", "mounting")
    estimator = scattered(scenario.estimator, 2, "position_noise", "wander", "heading_offset")
    down, up = random.uniform(*ONE_WAY_DELAYS, 2).round(3).tolist()
    return change(
        scenario,
        imu=scattered(imu, 1.5, "accel_cutoff", "gyro_cutoff"),
        estimator=scattered(estimator, 1.5, "rate", "latency", "velocity_noise"),
        link=change(scenario.link, state_delay=down, command_delay=up),
        autopilot=change(
            scattered(scenario.autopilot, 2, "integral"),
            bandwidth=random.uniform(*BANDWIDTHS),
            angle_loop=AngleLoop() if random.random() < 0.25 else None,
        ),
    )


def behind(case, angle_loop):
    """The case with this `AngleLoop` in its autopilot, or with none."""
    return case.changed(autopilot=change(case.scenario.autopilot, angle_loop=angle_loop))


def drawn_case(seed, draw=0):
    """In rate actuation, on a vehicle file whose mass, inertia and lag are somewhat wrong.

    Another `draw` gives the same vehicle other noise and gusts.
    """
    random = np.random.default_rng(seed)
    choices = PRESETS, ("hover", "knot"), ("calm", "gusts")
    preset, path, weather = (str(random.choice(among)) for among in choices)
    vehicle, scenario = drawn_vehicle(random), _drawn_avionics(random, preset)
    size = min(vehicle.mass**0.4, 1)  # of the knot; and its root, of the speeds
    wind, bearing = (weather == "gusts") * size**0.5, random.uniform(0, math.tau)
    lag = _between(random, 0.8, 1.25)
    scenario = change(
        scenario,
        seed=seed + 1000 * draw,
        drag=body_drag(vehicle),
        wind=(4.5 * wind * math.cos(bearing), 4.5 * wind * math.sin(bearing), 0.0),
        gusts=1.5 * wind,
        mass_factor=_between(random, 0.93, 1.08),
        inertia_factor=_between(random, 0.8, 1.25),
        lag_factors=(0.8 * lag, 1.25 * lag),
    )
    trajectory = (
        Trajectory.hover((0, 0, 10 * size), duration=STANDARD_DURATION)
        if path == "hover"
        else standard_knot(0.5 / size**0.35, size)
    )
    title = f"drawn-{seed}-{preset}-{vehicle.name}-{path}-{weather}"
    return Case(
        title, None, trajectory, scenario, vehicle, delay=scenario.link_delay, actuation="rates"
    )
