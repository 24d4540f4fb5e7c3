"""The closed loop."""

import logging
import math
from collections.abc import Callable
from time import perf_counter
from typing import Protocol

import numpy as np
from msgspec.structs import replace

from gustline.files import shareable_name
from gustline.files.documents import require
from gustline.sim.flight import MAX_STEPS, Crash, Flight, Setup
from gustline.sim.plant import PlantFactory, SimulatorError
from gustline.sim.recorder import Recorder
from gustline.sim.scenario import Scenario
from gustline.sim.simulation import Simulation
from gustline.trajectory import Trajectory
from gustline.vehicle import Command, State, Vehicle
from gustline.vehicle.dynamics import POSITION, RIGID_STATES

_PROGRESS_PERIOD = 0.25  # s of flight
_MOST_UNHEEDED = 50
_UNHEEDED = (
    "The controller's `thrust_fractions` are flown, and are all alike; its `body_rates` are not. "
    "To fly those, return Command(collective_thrust=..., body_rates=...) and nothing else."
)


class Pilot(Protocol):
    """Anything that steps like a `Controller`.

    Its `actuation`, `belief` and `diagnosis` are read if present. Without an `actuation`, the form
    of its first command tells it. Its `set_obstacles`, if present, is given the scenario's.
    """

    def step(self, t: float, state: State, /) -> Command: ...


def fly(
    vehicle: Vehicle,
    trajectory: Trajectory,
    controller: Pilot,
    scenario: Scenario | None = None,
    *,
    sim: str | PlantFactory = "builtin",
    dt: float = 0.01,
    duration: float | None = None,
    start: State | None = None,
    history: int | None = None,
    progress: Callable[[float], None] | None = None,
) -> Flight:
    """Fly a controller, and score the true position against the trajectory.

    Args:
        vehicle: The plant's rigid body and motors, before the scenario changes them.
        trajectory: What the flight is scored against.
        controller: Any object whose `step(t, state)` returns a `Command`.
        scenario: What the plant knows and the controller does not. By default still air.
        sim: The plant: "builtin", "rotorpy" or "gazebo".
        dt: The time between steps [s], from 0.001 to 0.1.
        duration: How long it lasts unless it crashes [s]. By default as long as the trajectory.
        start: By default, a hover at the trajectory's start.
        history: Keep only this many of the last steps, so that memory stays flat. The scores still
            cover the whole flight.
        progress: Is told the share that has been flown.
    """
    scenario = scenario or Scenario()
    duration = trajectory.duration if duration is None else duration
    require(0 < duration < math.inf, f"the duration is {duration:g} s; give a time above 0.")
    require(history is None or 0 < history <= MAX_STEPS, f"give a history of 1 to {MAX_STEPS:,}.")
    if history is None:
        require_recordable(duration, dt)
    *first_position, first_yaw = trajectory.evaluate(0.0)
    start = start or State.at_rest(first_position, first_yaw)
    stated = getattr(controller, "actuation", None)
    setup = Setup(
        vehicle=vehicle,
        scenario=replace(scenario, replay=scenario.replay and shareable_name(scenario.replay)),
        simulator=sim if isinstance(sim, str) else None,
        actuation=stated or "rotors",
        dt=dt,
    )
    recorder = Recorder(setup, controller, history=history or MAX_STEPS)
    with Simulation(vehicle, scenario, start, sim=sim, dt=dt, actuation=stated) as world:
        leash = scenario.crash_distance + math.dist(start.position, first_position)
        try:
            crash = _run(
                world, vehicle, trajectory, controller, recorder, duration, leash, progress
            )
        except SimulatorError as error:
            error.flight = recorder.flight(Crash(time=world.time, cause=str(error)))
            raise
    return recorder.flight(crash)


def require_recordable(duration: float, dt: float) -> None:
    """Require that one recording can hold a flight of this length."""
    require(
        not duration > dt * (MAX_STEPS - 1) > 0,
        f"a flight of {duration:g} s has more than the {MAX_STEPS:,} steps that a recording holds. "
        "Shorten it, or lower the rate.",
    )


def _turns_by_rates_alone(command: Command) -> bool:
    fractions, rates = command.thrust_fractions, command.body_rates
    return fractions is not None and bool(np.any(rates)) and not np.ptp(fractions)


def _run(
    world: Simulation,
    vehicle: Vehicle,
    trajectory: Trajectory,
    controller: Pilot,
    recorder: Recorder,
    duration: float,
    leash: float,
    progress: Callable[[float], None] | None,
) -> Crash | None:
    position, rigid_state = world.tracked[POSITION], world.tracked[:RIGID_STATES]
    progress_due, stated = 0.0, world.actuation
    unheeded = 0  # steps in a row whose command turns by its rates alone
    references: list[list[float]] = []
    warn = getattr(controller, "set_obstacles", None) if world.scenario.obstacles else None
    while (time := world.time) <= duration:
        if not references:
            references = trajectory.evaluate(world.coming_times()[::-1])[:, :3].tolist()
        reference = references.pop()
        state = world.sense()
        if warn:
            warn(world.sense_obstacles())
        began = perf_counter()
        given = controller.step(time, state)
        step_time = perf_counter() - began
        settled, command = world.actuation, world.complete(given)
        if not settled and world.actuation:
            recorder.set_actuation(world.actuation)
        if not stated and unheeded < _MOST_UNHEEDED:
            unheeded = (unheeded + 1) * _turns_by_rates_alone(given)
            if unheeded == _MOST_UNHEEDED:
                logging.getLogger(__name__).warning(_UNHEEDED)
        recorder.add(time, world.reading, command, reference, step_time)
        recorder.add_truth(rigid_state, world.conditions, world.load_position)
        if (distance := math.dist(position.tolist(), reference)) > leash:
            return Crash(time=time, cause=f"it strayed {distance:.0f} m from the reference")
        world.advance(command)
        if world.sent_throttles is not None:
            recorder.add_throttles(world.sent_throttles)
            if given.thrust_fractions is None:
                recorder.add_fractions(vehicle.motor.thrust_fraction(world.sent_throttles))
        if world.crash:
            return world.crash
        if progress and time >= progress_due:
            progress(time / duration)
            progress_due = time + _PROGRESS_PERIOD
    if progress:
        progress(1.0)
    return None
