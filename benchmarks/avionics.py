"""Tracking on real avionics. `--only` takes a regular expression for the cases' names.

`thesis`, which needs Gazebo, and `tune`, which rewrites the rival's gains, run only when named.
"""

from collections import defaultdict
from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import numpy as np

from benchmarks import avionics_cases, avionics_ideal, identification_logs, rival, rival_tuning
from benchmarks.avionics_cases import LOGS, preset_cases, rival_cases, shaking_cases, signal_cases
from benchmarks.avionics_jobs import Jobs
from benchmarks.cases import CASES, FAULT_TIME, KNOT
from benchmarks.drawn_cases import drawn_case
from benchmarks.table import Table, run
from benchmarks.tracking import trained_model
from gustline import InputError, Trajectory
from gustline.sim.flight import ARRAYS
from gustline.sim.scores import Scores

ACTUATIONS = ("rotors", "rates")
LEARNERS = ("adaptive", "rgp", "gp", "none")
SETTLED = 3.0  # s
CALM_WOBBLE = 0.06  # rad/s, which always passes
SHARE_OF_RIVAL = 0.8
MOST_YAW = 0.35  # rad
RIVAL_ASTRAY = 0.3  # m; a rival that is further off is no yardstick
RANDOM_FLIGHTS, DRAWN_FLIGHTS = 200, 400
ROTORPY_EVERY = 40  # flights, as it is slow
LEAST_COVERAGE = 0.9


def settled(flight, start=SETTLED):
    """A flight's scores from `start` [s] on; infinite if it crashed."""
    scores, late = Scores(flight.setup.dt), flight.time >= start
    if flight.crash:
        return SimpleNamespace(**dict.fromkeys(scores.values(), np.inf))
    arrays = {name: getattr(flight, name) for name in ARRAYS}
    scores.add(SimpleNamespace(**{k: a if a is None else a[late] for k, a in arrays.items()}))
    return SimpleNamespace(**scores.values())


def _rmse(case, limit):
    return "RMSE [mm]", 1e3 * settled(case.fly()).rmse, limit


def _after_the_jump(case):
    return (
        "Largest error from 5 s after [mm]",
        1e3 * settled(case.fly(), FAULT_TIME + 5).max_error,
        100,
    )


def _oscillation(case, **options):
    """It oscillates if it wobbles half as much again as when it is told the true delay."""
    told = replace(case, delay=case.scenario.delay)
    wrong, right = (settled(each.fly(**options)).wobble for each in (case, told))
    return "Wobble [rad/s]", wrong, max(1.5 * right, CALM_WOBBLE) if right < np.inf else CALM_WOBBLE


def _offset(case, learner):
    """How far the velocity's bias moves the mean position, over the flight's second half."""
    model = trained_model(KNOT) if learner == "gp" else None
    means = []
    for each in (case, case.changed(signals=None)):
        flight = each.fly(each.controller(learner, model=model))
        means.append(np.nan if flight.crash else flight.errors[len(flight.time) // 2 :].mean(0))
    return "Offset [mm]", 1e3 * np.linalg.norm(means[0] - means[1]), 2


def _signal_checks(cases):
    """By name, functions that fly and then give what is measured, its value and its limit."""
    hover = replace(cases["delay-too-long"], trajectory=Trajectory.hover((0, 0, 2), duration=15))
    return {
        "velocity-bias": lambda: _rmse(cases["velocity-bias"], 10),
        "velocity-delay": lambda: _rmse(cases["velocity-delay"], 10),
        "velocity-lag": lambda: _rmse(cases["velocity-lag"], 10),
        "pose-alone": lambda: _rmse(cases["pose-alone"], 5),
        "heading-jump": lambda: _after_the_jump(cases["heading-jump"]),
        "delay-too-long": lambda: _oscillation(cases["delay-too-long"]),
        "delay-too-long-hover-50hz": lambda: _oscillation(hover, dt=0.02),
        "delay-too-short": lambda: _oscillation(cases["delay-too-short"]),
    } | {
        f"offset-{name}": lambda name=name: _offset(cases["velocity-bias"], name)
        for name in LEARNERS
    }


def _signal(name, seed):
    flaw, _, actuation = name.rpartition("-")
    return _signal_checks(signal_cases(seed, actuation))[flaw]()


def signals(jobs):
    table = Table(
        f"One flawed signal on the standard knot, from {SETTLED:g} s on",
        *("Case", "Measure", "Result", "Target"),
    )
    flaws = _signal_checks(signal_cases(jobs.seed, ACTUATIONS[0]))
    names = [f"{flaw}-{actuation}" for actuation in ACTUATIONS for flaw in flaws]
    for name, (measure, value, limit) in jobs.results(table, _signal, names):
        table.add(name, measure, f"{value:.3g}" if value < np.inf else "lost", f"{limit:.3g}")
        table.require(value <= limit, name)
    return table


def _scores(flight):
    return (np.inf, np.inf) if flight.crash else (flight.estimate_rmse, flight.wobble)


def _cells(error, wobble):
    return (f"{1e3 * error:.1f}", f"{wobble:.3f}") if error < np.inf else ("lost", "")


def _beside_the_rival(name, seed):
    case = rival_cases(seed)[name]
    return _scores(case.fly()), _scores(rival.fly(case, rival_tuning.nearest(name)[0]))


def presets(jobs):
    table = Table(
        "Error of the estimate [mm] and wobble [rad/s], in rate actuation",
        *("Case", "Link [ms]", "Rate loop [rad/s]", "Error", "Wobble"),
        *("Rival's error", "Rival's wobble", "Error ÷ rival's"),
    )
    table.require(LOGS.is_dir(), f"the recorded errors were left out, as {LOGS} is absent")
    tuned, plain, cases = rival_tuning.stored(), preset_cases(jobs.seed), rival_cases(jobs.seed)
    for name, ((error, wobble), theirs) in jobs.results(table, _beside_the_rival, cases):
        share, scenario = error / theirs[0], cases[name].scenario
        hardware = f"{1e3 * scenario.link_delay:.0f}", f"{scenario.autopilot.bandwidth:.0f}"
        table.add(name, *hardware, *_cells(error, wobble), *_cells(*theirs), f"{share:.2f}")
        table.require(name in tuned, f"{name} has only a neighbour's gains, and needs `tune`")
        table.require(theirs[0] < RIVAL_ASTRAY, f"{name} loses the rival, which needs `tune`")
        most = SHARE_OF_RIVAL if name in plain else 1.0
        table.require(share <= most, f"{name} has {share:.2f} of the rival's error, over {most}")
        if name in plain:
            most = max(theirs[1], CALM_WOBBLE)
            table.require(wobble <= most, f"{name} wobbles by {wobble:.3f}, over {most:.3f}")
    return table


def _shaken(name, seed):
    return _scores(shaking_cases(seed)[name].fly())


def shaking(jobs):
    table = Table(
        "Vehicles whose rotors shake the accelerometer, and the same without one",
        *("Case", "Error [mm]", "Wobble [rad/s]"),
    )
    for name, (error, wobble) in jobs.results(table, _shaken, shaking_cases(jobs.seed)):
        table.add(name, *_cells(error, wobble))
        table.require(error < np.inf, f"{name} is lost")
        if name.endswith("calm") and not name.startswith("unfelt"):
            table.require(wobble <= CALM_WOBBLE, f"{name} wobbles by {wobble:.3f}")
    return table


def _drawn(name, _seed):
    flight = drawn_case(int(name.split("-")[1])).fly()
    w, _, _, z = flight.quaternion_wxyz.T
    yaw = np.abs(2 * np.arctan(z / w)).max()  # Every path's is 0.
    return *_scores(flight), yaw, not set(flight.status) <= {"ok", "coasting", "saturated"}


def drawn(jobs):
    table = Table(
        "Drawn vehicles and avionics: the median, the 90th percentile and the worst",
        *("Avionics", "Flights", "Error [mm]", "Wobble [rad/s]", "Largest error of heading [°]"),
        "Reported trouble",
    )
    seeds, groups = jobs.seed * DRAWN_FLIGHTS + np.arange(DRAWN_FLIGHTS), defaultdict(list)
    names = [drawn_case(seed).title for seed in seeds.tolist()]
    for name, (error, wobble, yaw, troubled) in jobs.results(table, _drawn, names):
        table.require(error < np.inf, f"{name} is lost")
        table.require(not troubled, f"{name} reports trouble")
        table.require(yaw < MOST_YAW, f"{name} turns {np.degrees(yaw):.0f}° away")
        groups[name.split("-")[2]].append((1e3 * error, wobble, np.degrees(yaw), troubled))
    for preset in filter(groups.get, avionics_cases.PRESETS):
        *columns, _ = np.percentile(groups[preset], (50, 90, 100), 0, method="higher").T
        cells = (
            ", ".join(f"{value:.{digits}f}" for value in column)
            for column, digits in zip(columns, (1, 3, 0), strict=True)
        )
        table.add(preset, len(groups[preset]), *cells, sum(row[-1] for row in groups[preset]))
    return table


def tune(jobs):
    """Search for the rival's gains on their own seed. In turn, as each starts from the last's."""
    table = Table(
        f"The rival, tuned and then flown on seed {jobs.seed}", "Case", "Error [mm]", "Wobble"
    )
    cases, trials = rival_cases(rival_tuning.SEED), rival_cases(jobs.seed)
    for name in jobs.chosen(table, cases):
        gains = rival_tuning.tune(cases[name])
        table.add(name, *_cells(*_scores(rival.fly(trials[name], gains))))
    return table


@cache
def _random_cases(seed):
    """By names such as `random-207-rtk-2kg-knot-rates-builtin`."""
    cases = {}
    for count in range(RANDOM_FLIGHTS):
        simulator = "builtin" if (count + 1) % ROTORPY_EVERY else "rotorpy"
        case = avionics_cases.random_case(seed * RANDOM_FLIGHTS + count, simulator)
        cases[f"{case.title}-{case.actuation}-{simulator}"] = case
    return cases


def _believed(name, seed):
    """The shares of a flight in which each band held the truth; if it named a rotor; if lost."""
    case = _random_cases(seed)[name]
    controller, named = case.controller(), set()
    flight = case.fly(controller, progress=lambda _: named.update(controller.belief.weak_rotors))
    mass = abs(flight.mass - flight.true_mass) <= 2 * flight.mass_std
    wind = abs(flight.wind - flight.true_wind) <= 2 * flight.wind_std
    return mass.mean(), *wind.mean(axis=0), bool(named), bool(flight.crash)


def beliefs(jobs):
    table = Table(
        "Time with the truth within two standard deviations, in random flights",
        *("Flights", "Count", "Mass", "Wind x", "Wind y", "Wind z", "Named a rotor", "Lost"),
    )
    groups = defaultdict(list)
    for name, result in jobs.results(table, _believed, _random_cases(jobs.seed)):
        *_, named, lost = result
        table.require(not named, f"{name} names a healthy rotor weak")
        table.require(not lost, f"{name} is lost")
        for group in ("all", *name.split("-")[2:]):
            groups[group].append(result)
    for group, results in sorted(groups.items()):
        shares, (named, lost) = np.mean(results, axis=0)[:4], np.sum(results, axis=0)[4:]
        table.add(group, len(results), *(f"{s:.1%}" for s in shares), f"{named:.0f}", f"{lost:.0f}")
        if group == "all":
            table.require(shares[0] >= LEAST_COVERAGE, "the mass' band is too narrow")
            table.require(min(shares[1:]) >= LEAST_COVERAGE, "the wind's band is too narrow")
    return table


def band(jobs):
    """A band that is always wide would pass `beliefs`."""
    table = Table(
        "The wind's band in the standard wind case [m/s]", "Case", "x", "y", "z", "Target"
    )
    for name in jobs.chosen(table, ["wind"]):
        widths = 2 * CASES[name].changed(seed=jobs.seed).fly().wind_std[-1]
        table.add("Two standard deviations, at the end", *(f"{w:.2f}" for w in widths), 1)
        table.require(max(widths) < 1, f"{name} is not found")
    return table


_SIMULATED_LOG = identification_logs.Case("arducopter-sitl/*.BIN", mass_and_arm=(2.0, 0.246))
_LOGS = {log.pattern: log for log in (_SIMULATED_LOG, *identification_logs.CASES)}


def _hovers(name, seed):
    """The largest error under each actuation, or None if no vehicle is made; and what is missed."""
    result = identification_logs.run(_LOGS[name], LOGS)
    if isinstance(result, InputError):
        return None, ["was refused"] if identification_logs.misses(_LOGS[name], result) else []
    cases = [avionics_cases.mocap_hover(result.vehicle, each, seed) for each in ACTUATIONS]
    errors = [settled(case.fly()).max_error for case in cases]
    pairs = zip(cases, errors, strict=True)
    return errors, [f"under {case.actuation}" for case, error in pairs if not error <= case.target]


def identified(jobs):
    table = Table(
        f"Identified vehicles in hover on `mocap`: the largest error from {SETTLED:g} s on [mm]",
        *("Log", "Rotors", "Rates"),
    )
    table.require(LOGS.is_dir(), f"{LOGS} is absent")
    for name, (errors, misses) in jobs.results(table, _hovers, _LOGS) if LOGS.is_dir() else ():
        cells = [f"{1e3 * e:.1f}" if e < np.inf else "lost" for e in errors or ()]
        table.add(f"`{name}`", *(cells or ("no vehicle", "")))
        table.require(not misses, f"{name} {' and '.join(misses)}")
    return table


SECTIONS = (
    *(signals, presets, shaking, drawn, avionics_ideal.gusts, avionics_ideal.standard),
    *(avionics_ideal.thesis, beliefs, band, identified, avionics_ideal.speed, tune),
)


def _with_jobs(section):
    return lambda **options: section(Jobs(**options))


if __name__ == "__main__":
    sections = {section.__name__: _with_jobs(section) for section in SECTIONS}
    run(__doc__, sections, on_request=("thesis", "tune"), **vars(Jobs()))
