"""python -m benchmarks.obstacles [SECTION ...]: random fields, and vehicles that swap places."""

from collections import Counter, deque
from contextlib import ExitStack

import numpy as np
from msgspec.structs import replace
from scipy.integrate import cumulative_trapezoid

from benchmarks.table import Table, run
from gustline import Controller, Obstacle, State, Trajectory, Vehicle
from gustline.sim import Scenario, Simulation, fly

NOISE, LATE = 0.05, 0.05  # m and s, of the reports
_COUNT, _HEIGHT, _RAMP = 10, 3.0, 2.0
_FREE_ENDS = 1.0  # m around the start and the end, when the vehicle is due there
_GRACE, _ARRIVED = 4.0, 0.3  # s after the path's end, and m
_CROWD_GRACE = 9.0  # s, since vehicles that meet slow down and give way
_RING, _APART = 4.0, 0.6  # m


def windy(random, seed):
    """The `mocap` preset, in up to 5 m/s of wind from any side, and gusts."""
    angle, speed = random.uniform(0, 2 * np.pi), random.uniform(2, 5)
    wind = (speed * np.cos(angle), speed * np.sin(angle), 0.0)
    return replace(Scenario.load("mocap"), seed=seed, wind=wind, gusts=1.0)


def controller_for(vehicle, path, scenario, room=_COUNT):
    return Controller(
        vehicle, path, delay=scenario.link_delay, actuation="rates", max_obstacles=room
    )


def cruise(speed, length, curvature=0.0, start=(0, 0, _HEIGHT), heading=0.0):
    """An arc from rest to rest, with `speed` for all but its first and last two seconds."""
    duration = length / speed + _RAMP
    times = np.linspace(0, duration, round(50 * duration))
    s = (np.minimum(times, duration - times) / _RAMP).clip(0, 1)
    speeds = speed * s**3 * (10 - 15 * s + 6 * s**2)
    along = cumulative_trapezoid(speeds, times, initial=0)
    turned = heading + curvature * (along - length / 2)
    velocity = speeds[:, None] * np.c_[np.cos(turned), np.sin(turned), 0 * turned]
    return Trajectory.from_samples(
        times, start + cumulative_trapezoid(velocity, times, axis=0, initial=0)
    )


def field(seed):
    """18 m of a bent path at full speed, where obstacles block it when the vehicle is due.

    In half of the fields, three of the ten lie beside it, where a detour would go.
    """
    random = np.random.default_rng(seed)
    path = cruise(5.0 if seed % 2 else random.uniform(3, 5), 30, random.uniform(-0.04, 0.04))
    times = np.linspace(0, path.duration, 200)
    places, obstacles = path.evaluate(times)[:, :3], []
    while len(obstacles) < _COUNT:
        due = np.searchsorted(places[:, 0], random.uniform(6, 24))
        radius, angle = random.uniform(0.3, 1.0), random.uniform(0, 2 * np.pi)
        speed = random.uniform(0.5, 2.0) * (len(obstacles) < 3)
        velocity = speed * np.array([np.cos(angle), np.sin(angle), 0])
        beside = radius * random.uniform(-0.55, 0.55, 3) * (len(obstacles) % 3 > 0)
        if seed % 4 > 1 and len(obstacles) % 3 == 2:
            beside[1] += random.choice([-1, 1]) * random.uniform(1.5, 3)
        center = places[due] + beside - times[due] * velocity
        obstacle = Obstacle(center[: random.choice([2, 3])], radius, velocity)
        ends = obstacle.clearance(places[0], np.linspace(0, 1, 5))
        ends = np.r_[
            ends, obstacle.clearance(places[-1], path.duration + np.linspace(0, _GRACE, 17))
        ]
        if ends.min() > _FREE_ENDS:
            obstacles.append(obstacle)
    reports = {"obstacles": obstacles, "obstacle_noise": NOISE, "obstacle_delay": LATE}
    return path, replace(windy(random, seed), **reports)


def fly_field(vehicle, seed):
    path, scenario = field(seed)
    controller = controller_for(vehicle, path, scenario)
    return fly(vehicle, path, controller, scenario, duration=path.duration + _GRACE)


def fields(vehicle, first, count):
    columns = "Flights", "Touched", "Reached the end", "Least clearance [m]", "Its median [m]"
    table = Table("Random fields", *columns, "Widest detour, median [m]", "Flights by status")
    vehicle, rows, statuses = Vehicle.load(vehicle), [], Counter()
    for seed in range(first, first + count):
        flight = fly_field(vehicle, seed)
        arrived = not flight.crash and np.linalg.norm(flight.errors[-1]) < _ARRIVED
        rows.append((bool(flight.crash), arrived, flight.clearance, flight.max_error))
        statuses.update(set(flight.status))
        table.require(not flight.crash, f"seed {seed}: {flight.crash}")
    touched, arrived, clearances, detours = np.transpose(rows)
    figures = (f"{x:.2f}" for x in (clearances.min(), np.median(clearances), np.median(detours)))
    table.add(count, int(touched.sum()), int(arrived.sum()), *figures, dict(statuses))
    table.require(arrived.mean() >= 0.98, f"{arrived.mean():.1%} reached the end, under 98%")
    return table


def fly_swap(vehicle, seed, count=8, speed=3.0):
    """The least distance between two vehicles, the worst miss of a goal [m], and the statuses.

    Each knows the others' positions and velocities, as noisy and late as in the fields.
    """
    random = np.random.default_rng(seed)
    weather, angles = windy(random, seed), 2 * np.pi * np.arange(count) / count
    starts = np.c_[_RING * np.cos(angles), _RING * np.sin(angles), np.full(count, _HEIGHT)]
    goals, pilots = starts * (-1, -1, 1), []
    with ExitStack() as stack:
        for i, (start, angle) in enumerate(zip(starts, angles, strict=True)):
            path = cruise(speed, 2 * _RING, 0, start, angle + np.pi)
            scenario = replace(weather, seed=seed * count + i)
            world = Simulation(vehicle, scenario, State.at_rest(start), actuation="rates")
            pilots.append((controller_for(vehicle, path, scenario), stack.enter_context(world)))
        history, nearest, statuses = deque(maxlen=round(LATE / 0.01) + 1), np.inf, set()
        for _ in range(round((path.duration + _CROWD_GRACE) / 0.01)):
            truth = np.array([world.truth[:10] for _, world in pilots])
            history.append(truth)
            distances = np.linalg.norm(truth[:, None, :3] - truth[:, :3], axis=2)
            nearest = min(nearest, distances[np.triu_indices(count, 1)].min())
            centers = history[0][:, :3] + random.normal(0, NOISE, (count, 3))
            seen = [Obstacle(c, _APART, v) for c, v in zip(centers, history[0][:, 7:], strict=True)]
            for i, (controller, world) in enumerate(pilots):
                controller.set_obstacles(seen[:i] + seen[i + 1 :])
                command = controller.step(world.time, world.sense())
                statuses.add(command.status.value)
                world.advance(command)
    return nearest, np.linalg.norm(truth[:, :3] - goals, axis=1).max(), statuses


def swap(vehicle, first, count):
    columns = "Swaps", "Touched", "All arrived", "Least distance [m]", "Its median [m]", "Statuses"
    table = Table(f"Eight vehicles that keep {_APART} m apart", *columns)
    seeds = range(first, first + max(count // 40, 1))
    nearest, misses, statuses = zip(
        *(fly_swap(Vehicle.load(vehicle), s) for s in seeds), strict=True
    )
    touched, arrived = np.less(nearest, _APART), np.less(misses, _ARRIVED)
    figures = f"{min(nearest):.2f}", f"{np.median(nearest):.2f}", sorted(set().union(*statuses))
    table.add(len(seeds), touched.sum(), arrived.sum(), *figures)
    table.require(not touched.any() and arrived.all(), "a vehicle touched another, or was late")
    return table


if __name__ == "__main__":
    run(__doc__, {"fields": fields, "swap": swap}, vehicle="hummingbird", first=1000, count=200)
