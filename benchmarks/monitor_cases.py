"""Short random flights, healthy or with one fault. The seed draws all of a case."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from benchmarks import avionics_cases
from benchmarks.avionics_cases import BANDWIDTHS, ONE_WAY_DELAYS, Craft
from benchmarks.cases import HUMMINGBIRD, Case, body_drag
from gustline import Trajectory
from gustline.sim import Flaw, Payload, RotorFault, Scenario, Signals, SlungLoad, Wall
from gustline.trajectory.standard import standard_knot

DURATION = 12.0  # s
ONSETS = (3.0, 6.0)  # s
LOST = 10.0  # m from the reference, where a flight is ended
BEHIND_THE_WALL = 0.2  # m
PRESETS = ("calm", "windy", "gusty", *avionics_cases.PRESETS, "mocap-differenced", "mocap-pose")
CRAFTS = avionics_cases.CRAFTS | {"hummingbird": Craft(HUMMINGBIRD, 0.6, 1.0, 1.0)}
PATHS = ("hover", "knot", "move")

_changed = msgspec.structs.replace


@dataclass(frozen=True)
class Fault:
    """A kind of fault. `inject(case, onset, random)` gives the case with it."""

    inject: Callable
    causes: tuple[str | None, ...]  # the names of those that are right; None, that none is given
    paths: tuple[str, ...] = PATHS
    needs: tuple[str, ...] = ()  # the signals that the preset must give


@dataclass(frozen=True)
class FaultCase(Case):
    kind: str = ""
    onset: float = 0.0  # s; a fault of wiring or frames is there from the start


def _path(name, craft, random):
    height, yaw = 10 * craft.knot_scale, random.uniform(-math.pi, math.pi)
    if name == "hover":
        return Trajectory.hover((0, 0, height), duration=DURATION, yaw=yaw)
    if name == "knot":
        return standard_knot(craft.knot_rate, craft.knot_scale, duration=DURATION).with_yaw(yaw)
    bearing, distance = random.uniform(0, math.tau), 3 * math.sqrt(craft.knot_scale)
    here, there = (
        (0, 0, height),
        (distance * math.cos(bearing), distance * math.sin(bearing), height),
    )
    return Trajectory.from_samples([0, 2, 5, DURATION], [here, here, there, there], yaw)


def _gives(preset, signal):
    flaw = getattr(Scenario.load(preset).signals, signal, None)
    return not (flaw and flaw.absent)


def _drawn(title, seed, random, paths=PATHS, needs=()):
    """Any preset, craft, path and actuation, on drawn hardware and in a wind from anywhere."""
    presets = [preset for preset in PRESETS if all(_gives(preset, signal) for signal in needs)]
    choices = presets, tuple(CRAFTS), paths, ("rotors", "rates")
    preset, size, path, actuation = (str(random.choice(among)) for among in choices)
    craft, scenario = CRAFTS[size], Scenario.load(preset)
    speed, gusts = math.hypot(*scenario.wind), scenario.gusts
    if scenario.link:
        down, up = random.uniform(*ONE_WAY_DELAYS, 2).round(3).tolist()
        scenario = _changed(
            scenario,
            link=_changed(scenario.link, state_delay=down, command_delay=up),
            autopilot=_changed(scenario.autopilot, bandwidth=round(random.uniform(*BANDWIDTHS), 1)),
        )
        speed, gusts = random.uniform(0, 5), float(random.choice((0, 1.5)))
    speed, bearing = craft.wind_share * speed, random.uniform(0, math.tau)
    scenario = _changed(
        scenario,
        seed=seed,
        drag=body_drag(craft.vehicle),
        wind=(speed * math.cos(bearing), speed * math.sin(bearing), 0.0),
        gusts=craft.wind_share * gusts,
        extra_sensors="specific_force" in needs and not scenario.imu,
        crash_distance=LOST,
    )
    return FaultCase(
        f"{title}-{seed}-{preset}-{size}-{path}-{actuation}",
        None,
        _path(path, craft, random),
        scenario,
        craft.vehicle,
        delay=scenario.link_delay,
        actuation=actuation,
    )


def _lifts(vehicle):
    """The mass that full thrust holds up [kg]."""
    return vehicle.mass / float(vehicle.hover_fractions.max())


def _bearable(vehicle):
    """A load that leaves thrust for the path [kg]."""
    return min(0.3 * vehicle.mass, 0.3 * (_lifts(vehicle) - vehicle.mass))


def _flawed(*signals, sudden=True, **keys):
    """These signals, where the preset gives them, get a `Flaw` with these keys."""

    def inject(case, onset, random):
        old, start = case.scenario.signals or Signals(), onset * sudden
        flaws = {name: getattr(old, name) or Flaw() for name in signals}
        new = {n: _changed(f, start=start, **keys) for n, f in flaws.items() if not f.absent}
        return replace(case.changed(signals=_changed(old, **new)), onset=start)

    return inject


def _body_velocity(case, onset, random):
    yaw = float(random.choice((-1, 1))) * math.radians(random.uniform(60, 180))
    turned = replace(case, trajectory=case.trajectory.with_yaw(yaw))
    return _flawed("velocity", sudden=False, wrong_frame=True)(turned, onset, random)


def _too_heavy(case, onset, random):
    mass = _lifts(case.vehicle) * random.uniform(1.1, 1.4) - case.vehicle.mass
    return replace(case.changed(payload=Payload(mass=mass, pick_up=onset)), onset=onset)


def _wall(case, onset, random):
    start, end = case.trajectory.evaluate(np.array([0, DURATION]))[:, :3]
    normal = (start - end) / np.linalg.norm(start - end)
    point = end + BEHIND_THE_WALL * normal
    wall = Wall(point=tuple(point.tolist()), normal=tuple(normal.tolist()))
    return replace(case.changed(wall=_changed(wall, friction=random.uniform(0, 0.5))), onset=4.0)


def _slung_load(case, onset, random):
    mass = _bearable(case.vehicle) * random.uniform(0.6, 1)
    return case.changed(slung_load=SlungLoad(mass=mass, length=random.uniform(0.5, 1.5)))


def _rotor_order(case, onset, random):
    right = order = list(range(case.vehicle.rotor_count))
    while order == right:
        order = random.permutation(right).tolist()
    return case.changed(rotor_order=tuple(order))


def _rotor(least, most):
    def inject(case, onset, random):
        rotor, health = int(random.integers(case.vehicle.rotor_count)), random.uniform(least, most)
        fault = RotorFault(rotor=rotor, health=health, time=onset)
        return replace(case.changed(rotor_fault=fault), onset=onset)

    return inject


def _delay(case, onset, random):
    return case.changed(delay=round(random.uniform(0.1, 0.15), 3))


_STATE = ("position", "attitude", "velocity", "body_rates", "specific_force")
_VELOCITY, _GYRO, _ACCEL = ({"needs": (signal,)} for signal in _STATE[2:])
_NED = {"order": "yxz", "scale": (1.0, 1.0, -1.0), "sudden": False}
_FRD, _DEGREES, _IN_G = (
    {"scale": scale, "sudden": False}
    for scale in ((1.0, -1.0, -1.0), (math.degrees(1),) * 3, (1 / 9.81,) * 3)
)
_WEAK = "TUMBLING", "HEAVY", "STRAINED"  # each names a rotor
FAULTS = {
    "frozen-state": Fault(_flawed(*_STATE, stuck="xyz"), ("STUCK_POSE",)),
    "stuck-height": Fault(
        _flawed("position", "velocity", stuck="z"), ("STUCK_POSE", "STUCK_MOTION")
    ),
    "stuck-position": Fault(_flawed("position", stuck="xyz"), ("STUCK_POSE",)),
    "stuck-velocity": Fault(
        _flawed("velocity", stuck="xyz"), ("STUCK_MOTION", "VELOCITY"), **_VELOCITY
    ),
    "stuck-gyro": Fault(_flawed("body_rates", stuck="xyz"), ("STUCK_MOTION", "GYROSCOPE"), **_GYRO),
    "body-velocity": Fault(_body_velocity, ("VELOCITY",), **_VELOCITY),
    "ned-velocity": Fault(_flawed("velocity", **_NED), ("VELOCITY",), **_VELOCITY),
    "frd-gyro": Fault(_flawed("body_rates", **_FRD), ("GYROSCOPE",), **_GYRO),
    "gyro-in-degrees": Fault(_flawed("body_rates", **_DEGREES), ("GYROSCOPE",), **_GYRO),
    "frd-accelerometer": Fault(_flawed("specific_force", **_FRD), ("ACCELEROMETER",), **_ACCEL),
    "accelerometer-in-g": Fault(_flawed("specific_force", **_IN_G), ("ACCELEROMETER",), **_ACCEL),
    "absent-position": Fault(_flawed("position", absent=True), ("MISSING",)),
    "absent-attitude": Fault(_flawed("attitude", absent=True), ("MISSING",)),
    # A pose alone is a whole state, so nothing is wrong.
    "absent-motion": Fault(_flawed(*_STATE[2:], absent=True), (None,), **_VELOCITY),
    "too-heavy": Fault(_too_heavy, ("HEAVY", "STRAINED")),
    "wall": Fault(_wall, ("BLOCKED",), ("move",)),
    "slung-load": Fault(_slung_load, ("SWINGING", "STRAINED", "HEAVY"), ("move", "knot")),
    "rotor-order": Fault(_rotor_order, ("TUMBLING",)),
    "dead-rotor": Fault(_rotor(0.0, 0.0), _WEAK),
    "weak-rotor": Fault(_rotor(0.3, 0.6), _WEAK),
    "unstated-delay": Fault(_delay, ("SHAKING", "LATE")),
}


def fault_case(seed):
    """The kinds take turns, so that any run of seeds has them in equal numbers."""
    kind, random = tuple(FAULTS)[seed % len(FAULTS)], np.random.default_rng([seed, 1])
    fault = FAULTS[kind]
    case = _drawn(kind, seed, random, fault.paths, fault.needs)
    return replace(fault.inject(case, round(random.uniform(*ONSETS), 2), random), kind=kind)


def healthy_case(seed):
    """With a mass that is a little wrong. A third pick up a payload, and half of those drop it."""
    random = np.random.default_rng([seed, 0])
    case = _drawn("healthy", seed, random).changed(mass_factor=random.uniform(0.95, 1.05))
    if random.random() < 1 / 3:
        pick_up, mass = random.uniform(*ONSETS), _bearable(case.vehicle) * random.uniform(0.3, 1)
        drop = pick_up + random.uniform(2, 4) if random.random() < 0.5 else None
        case = case.changed(payload=Payload(mass=mass, pick_up=pick_up, drop=drop))
    return case
