"""Flights that are the same on every firmware: against its own controller, and the failures."""

import math
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from benchmarks.cases import body_drag
from benchmarks.table import Table
from gustline.firmware.lockstep import Crashed
from gustline.firmware.sortie import Sortie
from gustline.link.mavlink.dialect import mavlink
from gustline.link.mavlink.framing import Framer
from gustline.sim import Flaw, Link, Scenario, Signals
from gustline.trajectory.standard import standard_knot
from gustline.vehicle import Vehicle

X500 = Vehicle.load("x500")
KNOT = standard_knot()
SHORT_LINK = Link(state_delay=0.01, command_delay=0.01)

FAILS_AT = 10.0  # s into the knot, where it flies at 7 m/s
_WATCHED = 25.0  # s
_SETTLING = 8.0  # s at the start, for the firmware's own integrators


def gusts(seed=0):
    return replace(Scenario.load("gusty"), seed=seed, drag=body_drag(X500), link=SHORT_LINK)


def gustline_errors(sim, scenario, trajectory=KNOT, **keywords):
    """The RMS error of the firmware's estimate and of the truth [m], and the flight."""
    with Sortie(sim, X500, scenario, **keywords) as sortie:
        sortie.launch(trajectory)
        return _errors(sortie.follow(trajectory))


def _errors(flight):
    errors = (math.inf, math.inf) if flight.crash else (flight.estimate_rmse, flight.rmse)
    return *errors, flight


def fly_own_controller(sortie, trajectory, enter=None, seed=None):
    """Take off, and stream position, velocity, acceleration and yaw to the firmware.

    Each set-point is for the moment at which it arrives. `enter` is the request for a mode that
    follows them. Returns the RMS error of the estimate and of the truth [m].
    """
    link, world = sortie.link, sortie.world
    if not link.autopilot.armed:
        link.take_off(trajectory.evaluate(0.0)[2])
    lead = (sortie.lockstep.scenario.link or Link(command_delay=0.0)).command_delay
    start, squares = math.inf, []

    def send():
        time = np.clip(world.now / 1e6 + lead - start, 0, trajectory.duration)
        rows = np.array([trajectory.evaluate(time, order) for order in range(3)])
        rows[1:] *= 0 < time < trajectory.duration
        motion = (rows[:, [1, 0, 2]] * (1, 1, -1)).ravel()
        heading = math.remainder(math.pi / 2 - rows[0, 3], math.tau), -rows[1, 3]
        write = mavlink.MAVLink_set_position_target_local_ned_message
        link.port.send(
            write(0, *link.port.target, mavlink.MAV_FRAME_LOCAL_NED, 0, *motion, *heading)
        )

    def score():
        stamp, state = link.connection.reading
        if 0 <= (time := stamp / 1e9 - start) <= trajectory.duration:
            positions = np.array([state.position, world.at(stamp // 1000).state[:3]])
            squares.append(np.sum((positions - trajectory.evaluate(time)[:3]) ** 2, axis=1))

    link.each_period += [send, score]
    if enter:
        link.wait(1.5)
        link.connection.ask(enter)
    link.wait(_SETTLING)
    world.begin(seed)
    start = world.now / 1e6
    link.wait(trajectory.duration)
    link.each_period.remove(send)
    link.each_period.remove(score)
    return tuple(np.sqrt(np.mean(squares, axis=0)))


def _sorties(sim, seeds, laps, **keywords):
    """Each seed with its sortie. As `laps`, they share one."""
    for group in [range(seeds)] if laps else [[seed] for seed in range(seeds)]:
        with Sortie(sim, X500, gusts(group[0]), **keywords) as sortie:
            yield from ((seed, sortie) for seed in group)


def _gustline_lap(sortie, seed):
    if sortie.link.engaged:  # It returns to the start, and forgets all that it learned.
        sortie.launch(KNOT)
        sortie.link.supervisor.controller.reset()
    sortie.launch(KNOT)
    return _errors(sortie.follow(KNOT, seed=seed))[:2]


def against_own_controller(title, sim, name, tuned, seeds, enter=None, laps=False):
    """`tuned` are the parameters for the firmware's own controller. Gustline gets none of them.

    With `laps`, a firmware that is slow to start flies all seeds without landing.
    """
    columns = (f"{who}, {what} [m]" for who in ("Gustline", name) for what in ("estimate", "truth"))
    table = Table(title, "Seed", *columns)
    ours = [_gustline_lap(sortie, seed) for seed, sortie in _sorties(sim, seeds, laps)]
    theirs = [
        fly_own_controller(sortie, KNOT, enter, seed)
        for seed, sortie in _sorties(sim, seeds, laps, parameters=tuned)
    ]
    rows = np.hstack([ours, theirs])
    for seed, row in enumerate(rows):
        table.add(seed, *(f"{error:.3f}" for error in row))
    means = np.mean(rows, axis=0)
    table.add("Mean", *(f"{error:.3f}" for error in means))
    table.require(all(means[:2] <= means[2:] / 2), f"at most half the error of {name}")
    return table


@dataclass(frozen=True)
class Aftermath:
    mode: str
    engaged: bool  # whether Gustline still flies it
    travel: float  # m, the farthest from where the failure came
    lowest: float  # m
    tilt: float  # °, the most
    speed: float  # m/s, at the end
    crash: str | None
    misplaced: float  # m, the last estimate that Gustline heard, from the truth at the end


def failure(sim, kind, switch=None, parameters=None):
    """One failure in mid-knot. `switch(sortie)` is the pilot's move."""
    scenario, path = gusts(), standard_knot(duration=FAILS_AT + _WATCHED)
    if kind == "jump":
        jump = Flaw(bias=(20.0, 0.0, 0.0), start=FAILS_AT)
        scenario = replace(scenario, signals=Signals(position=jump))
    with Sortie(sim, X500, scenario, parameters=parameters) as sortie:
        link, lockstep, states, crash = sortie.link, sortie.lockstep, [], None
        sortie.launch(path)
        sortie.begin(path)
        link.wait(FAILS_AT)
        assert link.engaged, link.ending
        packets = []
        lockstep.on_packet.append(packets.append)
        lockstep.cut = kind == "cut"
        if kind == "switch":
            switch(sortie)
        try:
            for _ in range(round(10 * _WATCHED)):
                states.append(sortie.world.truth)
                (lockstep.run if kind == "kill" else link.wait)(0.1)
        except Crashed as error:
            crash = str(error)
        heard = filter(None, Framer().feed(b"".join(packets[-200:])))
        *_, link.autopilot.latest["HEARTBEAT"] = (m for m in heard if m.get_type() == "HEARTBEAT")
        positions = np.array([state.position for state in states])
        leans = np.array([state.quaternion_wxyz[1:3] for state in states])
        return Aftermath(
            mode=link.mode if link.autopilot.armed else "disarmed",
            engaged=link.engaged and kind != "kill",
            travel=np.linalg.norm(positions - positions[0], axis=1).max(),
            lowest=positions[:, 2].min(),
            tilt=math.degrees(2 * math.asin(min(np.linalg.norm(leans, axis=1).max(), 1))),
            speed=float(np.linalg.norm(states[-1].velocity)),
            crash=crash,
            misplaced=math.dist(link.connection.reading.state.position, positions[-1]),
        )


FAILURES = {
    "kill": "Gustline stops dead",
    "cut": "The link is cut",
    "switch": "The pilot switches mode",
    "jump": "The GPS jumps by 20 m",
}


def failures(title, sim, holding_modes, switch, parameters=None):
    columns = ("Ends in", "Travel [m]", "Lowest [m]", "Most tilt [°]", "Last speed [m/s]")
    table = Table(title, "Failure", *columns)
    for kind, name in FAILURES.items():
        end = failure(sim, kind, switch, parameters)
        figures = (f"{end.travel:.1f}", f"{end.lowest:.1f}", f"{end.tilt:.0f}", f"{end.speed:.1f}")
        table.add(name, end.crash or end.mode, *figures)
        held = end.engaged or (end.mode in holding_modes and end.speed < 1)
        table.require(held and not end.crash and end.lowest > 2, f"{name}: in the air, and held")
        table.require(kind != "jump" or end.misplaced > 15, "the estimate follows the GPS's jump")
    return table
