"""Whether a Crazyflie is fit to be flown by Gustline."""

import math
from collections.abc import Iterator

import numpy as np

from gustline.link import checks
from gustline.link.clock import SECOND
from gustline.link.crazyflie.connection import Connection
from gustline.link.crazyflie.telemetry import Health, Info, Reading
from gustline.link.crazyflie.thrust import FULL_THRUSTS
from gustline.link.findings import Finding
from gustline.trajectory import Trajectory
from gustline.vehicle import GRAVITY, Vehicle

_LISTENINGS, _LISTENING = 10, 0.2  # s
_LONGEST_DELAY = 0.06  # s
_MOST_HOVER = 0.9  # of the full thrust
_SETTLED, _STILL = 1e-3, 0.2  # m²/s² by which a variance may change, and m/s
_LEAST_VOLTAGE = 3.7  # V, at rest
_CABLED, _DRAINED = (1, 2), (3, 4)  # `pm.state`
_FARTHEST_START, _RANGE = 5.0, 30.0  # m; positions wrap at 32.8 m
_NEEDED = {
    "stabilizer.controller": (1, "only the PID controller takes body rates"),
    "stabilizer.estimator": (2, "only the Kalman filter's position can be checked"),
    "motorPowerSet.enable": (0, "the motors then ignore the controller"),
}
_NO_FAILSAFE = Finding(
    "If the radio or this program fails while Gustline flies, the Crazyflie keeps its last rates "
    "for 0.5 s, levels, and stops its motors after 2 s. No parameter changes that.",
    "Fly low, in a net.",
    refuses=False,
)


def check(connection: Connection, patience: float = 0.0) -> list[Finding]:
    wrong_vehicle = list(_airframe(connection))

    def look() -> list[Finding]:
        return [*wrong_vehicle, *_parameters(connection), *_listen(connection), _NO_FAILSAFE]

    # The estimator that a wrong parameter chose may never give a position.
    is_lasting = wrong_vehicle or any(_parameters(connection))
    return connection.inspect(look, 0.0 if is_lasting else patience)


def _airframe(connection: Connection) -> Iterator[Finding]:
    vehicle, builds = connection.vehicle, FULL_THRUSTS.get(connection.device)
    if builds is None:
        yield Finding(
            f"The firmware of a {connection.device} does not make its thrust a force.",
            f"Fly one of: {', '.join(FULL_THRUSTS)}.",
        )
    elif vehicle.rotor_count != 4 or vehicle.mass * GRAVITY > _MOST_HOVER * max(builds):
        yield Finding(
            f"The vehicle file has {vehicle.rotor_count} rotors and {1000 * vehicle.mass:.0f} g, "
            f"which is no {connection.device}.",
            "Give this vehicle's file as --vehicle.",
        )


def _parameters(connection: Connection) -> Iterator[Finding]:
    for name, (needed, reason) in _NEEDED.items():
        if (value := connection.parameters[name]) != needed:
            problem = f"{name} is {value:g}, and {reason}."
            yield Finding(problem, f"Set it to {needed}.", {name: needed})


def _listen(connection: Connection) -> Iterator[Finding]:
    connection.poll(0.0)
    before, began = connection.readings, connection.now()
    healths: list[Health] = []
    for _ in range(_LISTENINGS):
        connection.wait(_LISTENING)
        healths += filter(None, [connection.telemetry.health])
    rate = (connection.readings - before) * SECOND / (connection.now() - began)
    reading, cure = connection.reading, "Use 2M in the URI, a quieter channel, or --rate 50."
    slow = list(checks.stream_findings(rate if healths else 0, connection.options.rate, cure))
    if slow or reading is None:
        yield from slow
        return
    if math.isnan(connection.delay):
        yield Finding("The Crazyflie answers no echo, so the delay is not known.", "Restart it.")
    elif connection.delay > _LONGEST_DELAY:
        yield Finding(
            f"A round trip takes {1000 * connection.delay:.0f} ms, which is over "
            f"{1000 * _LONGEST_DELAY:.0f} ms.",
            "Use a quieter channel, and a radio that serves this vehicle alone.",
        )
    yield from _condition(reading, healths[-1])
    if not reading.aloft:
        yield from _at_rest(reading, healths)
    elif Info.PLANNER_ACTIVE not in reading.info or reading.asked_thrust:
        yield Finding(
            "Someone else's set-points fly the vehicle.",
            "Land it, or have its high-level commander hold it.",
        )


def _condition(reading: Reading, health: Health) -> Iterator[Finding]:
    if Info.TUMBLED in reading.info:
        yield Finding("The vehicle has tumbled.", "Stand it upright.")
    elif reading.info & (Info.LOCKED | Info.CRASHED):
        yield Finding("The firmware has locked the motors.", "Restart the Crazyflie.")
    elif not reading.info & (Info.CAN_ARM | Info.CAN_FLY):
        yield Finding("The firmware cannot be armed.", "Let it stand still, or restart it.")
    if health.power_state in _CABLED:
        yield Finding("The vehicle is on its charger.", "Unplug it.")
    voltage = reading.state.voltage or 0.0
    is_drained = health.power_state in _DRAINED
    if is_drained or (voltage < _LEAST_VOLTAGE and not reading.aloft):
        yield Finding(f"The battery has {voltage:.2f} V.", "Charge it.", refuses=is_drained)


def _at_rest(reading: Reading, healths: list[Health]) -> Iterator[Finding]:
    change = np.ptp([health.velocity_variances for health in healths], axis=0).max()
    if not (change < _SETTLED and math.hypot(*reading.state.velocity) < _STILL):
        yield Finding(
            "The estimator has no valid position: it drifts while the vehicle stands.",
            "Give it Lighthouse, Loco, a Flow deck or motion capture, and let it settle.",
        )


def hover_findings(vehicle: Vehicle, device: str, full_thrust: float) -> Iterator[Finding]:
    """Whether a measured full thrust [N] is one that the firmware is built with."""
    built = min(FULL_THRUSTS[device], key=lambda each: max(each / full_thrust, full_thrust / each))
    weight = vehicle.mass * GRAVITY
    ours, theirs = weight / built, weight / full_thrust
    yield from checks.hover_findings(
        ours,
        theirs,
        f"By the vehicle file it hovers at a thrust of {ours:.0%}, and the firmware needs "
        f"{theirs:.0%}.",
        "Weigh it with its decks and correct the file's mass, or replace worn propellers.",
    )
    if weight > _MOST_HOVER * full_thrust:
        yield Finding(
            f"It hovers at {weight / full_thrust:.0%} of its thrust, which leaves none to steer.",
            "Make it lighter.",
        )


def path_findings(path: Trajectory, reading: Reading) -> Iterator[Finding]:
    yield from checks.path_findings(path, reading.state.position, reading.aloft, _FARTHEST_START)
    if np.abs(checks.sampled(path)).max() > _RANGE:
        yield Finding(
            f"The path leaves the {_RANGE:g} m about the origin in which a position can be sent.",
            "Make it smaller, or move the origin.",
        )


def thrust_findings(path: Trajectory, vehicle: Vehicle, full_thrust: float) -> Iterator[Finding]:
    """The controller plans with the vehicle file's thrust. The firmware may allow less."""
    force = np.add(checks.sampled(path, 2), (0, 0, GRAVITY))
    if (needed := vehicle.mass * np.linalg.norm(force, axis=1).max()) > full_thrust:
        yield Finding(
            f"The path needs {needed:.2f} N, and the firmware gives at most {full_thrust:.2f} N.",
            "Slow it.",
        )
