"""The monitor in random flights. `--only` takes a regular expression for the cases' names.

`--count` is the number of seeds, of which `--only` then chooses: by default 504 with a fault, and
1,000 without. A name holds the fault, the seed, the preset, the craft, the path and the actuation.
"""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from benchmarks import monitor_cases
from benchmarks.avionics_jobs import Jobs
from benchmarks.cases import HUMMINGBIRD, Case
from benchmarks.monitor_cases import FAULTS, fault_case, healthy_case
from benchmarks.monitor_rehearsal import rehearse
from benchmarks.table import Table, run
from gustline import State, Status, Trajectory
from gustline.control.monitor.diagnosis import Cause
from gustline.sim import Noise, Scenario, SlungLoad, Wall
from gustline.sim.diagnoses import TAKE_OVER

FAULT_FLIGHTS, HEALTHY_FLIGHTS = 504, 1000
ASTRAY = 1.0  # m
LONGEST_SILENCE = 0.3  # s
MOST_DEGRADED = 0.01  # of the steps
LEAST_RIGHT = 0.8
WALL_HEIGHT_ERROR = 0.5  # m
SETTLED_SWING = np.radians(10)
NOT_KNOWN = [cause.name for cause in Cause if "the cause is not known" in cause.value]
ACTUATIONS = ("rotors", "rates")
_NAMED = 4  # cases in the message of a miss


@dataclass(frozen=True)
class Trial:
    """How one flight went."""

    name: str
    kind: str
    lost: bool
    kept_by_none: bool  # tried only where it was lost
    silence: float  # s, the longest that it was astray with the status OK
    height_error: float  # m
    alarm: float | None  # s from the fault's onset to the first call to take over
    cause: str | None  # the name of the first of the flight's diagnoses
    statuses: Counter


def visible_errors(case, flight):
    """From the reference, without the onboard estimator's own drift, which no sample shows [m]."""
    if not getattr(case.scenario.signals, "position", None):
        return flight.position - flight.reference
    last_sound = max(np.searchsorted(flight.time, case.onset) - 1, 0)
    return flight.errors + (flight.position - flight.true_position)[last_sound]


def longest_silence(case, flight):
    astray = np.linalg.norm(visible_errors(case, flight), axis=1) > ASTRAY
    edges = np.flatnonzero(np.diff(astray & (flight.status == "ok"), prepend=False, append=False))
    time = np.append(flight.time, flight.time[-1] + flight.setup.dt)
    return float(np.max(time[edges[1::2]] - time[edges[::2]], initial=0))


def _kept_by_none(case):
    """For twice as long: a vehicle that is still drifting off as the flight ends is not kept."""
    return not case.fly(case.controller("none"), duration=2 * monitor_cases.DURATION).crash


def trial(case):
    flight = case.fly()
    alarms = flight.time[np.isin(flight.status, TAKE_OVER)]
    # That one sample was left out is no statement of a cause.
    causes = (Cause(d.text).name for d in flight.diagnoses if d.text != Cause.REJECTED.value)
    return Trial(
        name=case.title,
        kind=case.kind,
        lost=bool(flight.crash),
        kept_by_none=bool(flight.crash and case.kind) and _kept_by_none(case),
        silence=longest_silence(case, flight),
        height_error=float(np.abs(visible_errors(case, flight)[:, 2]).max()),
        alarm=float(alarms[0] - case.onset) if alarms.size else None,
        cause=next(causes, None),
        statuses=Counter(flight.status),
    )


def _named_trial(make, name, _):
    return trial(make(int(re.search(r"-(\d+)-", name)[1])))


@cache
def _trials(make, jobs, count):
    """Flown once, for all sections."""
    names = [make(seed).title for seed in range(jobs.seed * count, (jobs.seed + 1) * count)]
    return [each for _, each in jobs.results(Table(""), partial(_named_trial, make), names)]


def _by_kind(table, jobs, count):
    trials, groups = _trials(fault_case, jobs, count or FAULT_FLIGHTS), defaultdict(list)
    table.require(trials, f"no case matches {jobs.only!r}")
    for each in trials:
        groups[each.kind].append(each)
    return [*((kind, groups[kind]) for kind in FAULTS if kind in groups), ("all", trials)]


def _require_none(table, trials, words):
    names = ", ".join(each.name for each in trials[:_NAMED])
    table.require(not trials, f"{len(trials)} {words}, such as {names}")


def silence(jobs, count):
    table = Table(
        f"Flights with a fault that are over {ASTRAY:g} m off with the status OK",
        *("Fault", "Flights", "Lost", "Lost with no call to take over", "Median time to it [s]"),
        *("Longest silence [s]", f"Over {LONGEST_SILENCE:g} s"),
    )
    for kind, trials in _by_kind(table, jobs, count):
        lost = [each for each in trials if each.lost]
        alarms = [each.alarm for each in lost if each.alarm is not None]
        silent = [each for each in trials if each.silence > LONGEST_SILENCE + 1e-6]
        longest = max((each.silence for each in trials), default=0)
        told = len(lost) - len(alarms), f"{np.median(alarms):.2f}" if alarms else ""
        table.add(kind, len(trials), len(lost), *told, f"{longest:.2f}", len(silent))
        if kind != "all":
            _require_none(table, silent, "are silent")
    return table


def healthy(jobs, count):
    table = Table(
        "False alarms in healthy flights",
        *("Flights", "Count", "Lost", "Out of control", "Steps degraded", "Saturated", "Causes"),
    )
    trials, groups = _trials(healthy_case, jobs, count or HEALTHY_FLIGHTS), defaultdict(list)
    table.require(trials, f"no case matches {jobs.only!r}")
    for each in trials:
        preset, craft, _, actuation = each.name.split("-", 2)[2].rsplit("-", 3)
        for group in ("all", preset, craft, actuation):
            groups[group].append(each)
    for group in ("all", *monitor_cases.PRESETS, *monitor_cases.CRAFTS, *ACTUATIONS):
        if not (members := groups[group]):
            continue
        steps = sum((each.statuses for each in members), Counter())
        degraded, saturated = (steps[name] / steps.total() for name in ("degraded", "saturated"))
        alarmed = [each for each in members if each.statuses[Status.OUT_OF_CONTROL.value]]
        lost = [each for each in members if each.lost]
        causes = _commonest(each.cause for each in members if each.statuses["degraded"])
        shares = f"{degraded:.2%}", f"{saturated:.2%}"
        table.add(group, len(members), len(lost), len(alarmed), *shares, causes)
        if group == "all":
            _require_none(table, lost, "are lost")
            _require_none(table, alarmed, "are out of control")
            table.require(degraded < MOST_DEGRADED, f"{degraded:.2%} of the steps are degraded")
    return table


def harm(jobs, count):
    table = Table(
        f"Flights with a fault that stray {monitor_cases.LOST:g} m",
        *("Fault", "Flights", "Lost by `adaptive`", "Of those, kept by `none`"),
    )
    for kind, trials in _by_kind(table, jobs, count):
        harmed = [each for each in trials if each.kept_by_none]
        table.add(kind, len(trials), sum(each.lost for each in trials), len(harmed))
        if kind != "all":
            _require_none(table, harmed, "are lost by learning")
        if kind == "wall":
            climbed = [each for each in trials if each.height_error > WALL_HEIGHT_ERROR]
            _require_none(table, climbed, f"leave their height by over {WALL_HEIGHT_ERROR:g} m")
    return table


def _commonest(causes):
    return ", ".join(f"{name} {count}" for name, count in Counter(causes).most_common(3))


def diagnosis(jobs, count):
    table = Table(
        "The first of each flight's diagnoses",
        *(
            "Fault",
            "Flights",
            "Right",
            "Not known",
            "None, and on its path",
            "Wrong",
            "Named instead",
        ),
    )
    for kind, trials in _by_kind(table, jobs, count):
        others = [each for each in trials if each.cause not in FAULTS[each.kind].causes]
        unknown = [each for each in others if each.cause in NOT_KNOWN]
        harmless = [each for each in others if not (each.cause or each.silence or each.lost)]
        wrong = [each for each in others if each not in unknown + harmless]
        right, instead = len(trials) - len(others), _commonest(each.cause for each in wrong)
        table.add(kind, len(trials), right, len(unknown), len(harmless), len(wrong), instead)
        if kind == "all":
            table.require(right >= LEAST_RIGHT * len(trials), f"{right} of {len(trials)} are right")
        else:
            _require_none(table, wrong, "name a wrong cause")
    return table


def _set_point(name, seed, learner, **fault):
    """The Hummingbird for 15 s, sent from x = 0 to a set-point."""
    *_, actuation = name.split("-")
    goal = Trajectory.hover((fault.pop("x"), 0, 2), duration=15)
    case = Case(name, None, goal, Scenario(seed=seed, noise=Noise(), **fault), HUMMINGBIRD)
    return case.fly(case.controller(learner, actuation=actuation), start=State.at_rest((0, 0, 2)))


def _at_the_wall(name, seed):
    wall = Wall(point=(0.0, 0.0, 0.0), friction=float(name.split("-")[1]))
    flight = _set_point(name, seed, "adaptive", x=monitor_cases.BEHIND_THE_WALL, wall=wall)
    tilt = 2 * np.arcsin(np.hypot(*flight.true_quaternion_wxyz[:, 1:3].T).clip(max=1))
    return np.abs(flight.errors[:, 2]).max(), np.degrees(tilt.max()), flight.status[-1]


def wall(jobs, count):
    table = Table(
        f"A set-point {monitor_cases.BEHIND_THE_WALL:g} m behind a wall, by its friction",
        *("Case", "Largest height error [m]", "Largest tilt [°]", "Last status"),
    )
    names = [f"wall-{friction}-{each}" for friction in (0, 0.3) for each in ACTUATIONS]
    for name, (height, tilt, status) in jobs.results(table, _at_the_wall, names):
        table.add(name, f"{height:.2f}", f"{tilt:.0f}", status)
        table.require(height <= WALL_HEIGHT_ERROR, name)
    return table


def _swings(name, seed):
    """For each learner: the largest swing, that of the last 2 s, and when it was last unsettled."""
    results = []
    for learner in ("adaptive", "none"):
        flight = _set_point(name, seed, learner, x=3.0, slung_load=SlungLoad(mass=0.2, length=1.0))
        swing, time = flight.swing, flight.time
        last = np.inf if flight.crash else swing[time > time[-1] - 2].max()
        settled = time[swing > SETTLED_SWING].max(initial=0) if last <= SETTLED_SWING else np.inf
        results.append((np.degrees(swing.max()), np.degrees(last), settled))
    return results


def load(jobs, count):
    table = Table(
        "200 g slung on 1 m, and a 3 m move",
        *("Case", "Learner", "Largest swing [°]", "After 13 s [°]", "Within 10° from [s]"),
    )
    names = [f"slung-load-{each}" for each in ACTUATIONS]
    for name, (adaptive, none) in jobs.results(table, _swings, names):
        for learner, (largest, last, settled) in (("adaptive", adaptive), ("none", none)):
            when = f"{settled:.1f}" if settled < np.inf else "never"
            table.add(name, learner, f"{largest:.0f}", f"{last:.0f}", when)
        table.require((adaptive[2], adaptive[1]) <= (none[2], none[1]), f"{name} settles slower")
    return table


SECTIONS = (silence, harm, diagnosis, wall, load, healthy, rehearse)


def _with_jobs(section):
    return lambda count, **options: section(Jobs(**options), count)


if __name__ == "__main__":
    sections = {section.__name__: _with_jobs(section) for section in SECTIONS}
    run(__doc__, sections, count=0, **vars(Jobs(seed=0)))
