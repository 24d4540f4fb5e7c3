"""Controllers and commands, as a link needs them."""

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from gustline.control import Controller, Settings
from gustline.control.model.dynamics import Actuation
from gustline.link.options import LinkOptions
from gustline.sim.power import throttles
from gustline.trajectory import Trajectory
from gustline.vehicle import Array, Command, State, Status, Vehicle

_LONGEST_DELAY = 0.2  # s


def warm_controller(
    vehicle: Vehicle,
    options: LinkOptions,
    actuation: Actuation,
    settings: Settings | None = None,
    delay: float = 0.0,
    max_obstacles: int = 0,
) -> Controller:
    """A new controller that has nothing left to compile or import.

    `settings` replace those of the options. The measured `delay` [s] yields to a stated one.
    """
    measured = min(delay, _LONGEST_DELAY) if delay > 0 else 0.0
    times = np.linspace(0, 1, 20)
    rehearsal = Trajectory.from_samples(times, np.outer(np.sin(times), [1, 1, 1]))
    controller = Controller(
        vehicle,
        rehearsal,
        options.learner,
        1 / options.rate,
        measured if options.delay is None else options.delay,
        settings=settings or options.settings,
        model=options.model,
        actuation=actuation,
        max_obstacles=max_obstacles,
    )
    controller.step(0.0, State.at_rest((0, 0, 0)))
    controller.reset()
    command_of(vehicle, vehicle.hover_fractions, None)
    return controller


def throttled(vehicle: Vehicle, top: float) -> Vehicle:
    """The same vehicle, with a full thrust that is what the throttle `top` gives."""
    motor = vehicle.motor
    if top >= 1 or (share := float(motor.thrust_fraction(top))) >= 1:
        return vehicle
    c0, c1, c2 = (coefficient / share for coefficient in motor.curve)
    weaker = replace(
        motor,
        thrust_curve=(c0, c1, c2),
        max_speed=motor.max_speed and motor.max_speed * share**0.5,
        max_thrust=motor.max_thrust and motor.max_thrust * share,
    )
    return replace(vehicle, motor=weaker)


def command_of(
    vehicle: Vehicle, fractions: Array, voltage: float | None, body_rates: ArrayLike = (0, 0, 0)
) -> Command:
    """The command that asks for these thrust fractions, within the motors' range."""
    motor = vehicle.motor
    fractions = fractions.clip(motor.idle_fraction, 1)
    drives = throttles(motor, np.append(fractions, fractions.mean())) / motor.supply(voltage)
    drives = drives.clip(0, 1)
    return Command(
        thrust_fractions=fractions,
        rotor_speeds=motor.max_speed * np.sqrt(fractions) if motor.max_speed else None,
        throttles=drives[:-1],
        collective_thrust=float(fractions.sum() * motor.full_thrust),
        collective_throttle=float(drives[-1]),
        body_rates=np.array(body_rates, dtype=float),
        status=Status.DISENGAGED,
    )


def is_credible(voltage: float, vehicle: Vehicle) -> bool:
    """Whether a battery's voltage is near enough to the vehicle file's to be believed."""
    return 0 < voltage < np.inf and 0.5 < vehicle.motor.supply(voltage) < 2


def levelled(quaternion_wxyz: Array) -> Array:
    """The level attitude that is nearest to this one."""
    half_yaw = np.arctan2(quaternion_wxyz[3], quaternion_wxyz[0])
    return np.array([np.cos(half_yaw), 0.0, 0.0, np.sin(half_yaw)])
