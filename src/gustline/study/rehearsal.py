"""A rehearsal's flights: as stated, with each error alone at rising sizes, and with all at once."""

import hashlib
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from gustline.files import require_file, shareable_name
from gustline.files.documents import require
from gustline.report.rehearsal import AS_STATED, TOGETHER
from gustline.report.results import Case, Plan, Premises
from gustline.sim import Scenario
from gustline.sim.plant import LAG_FACTORS
from gustline.sim.recipe import Recipe
from gustline.study.job import Job
from gustline.study.schedule import MAX_INPUT_BYTES
from gustline.trajectory import Trajectory
from gustline.trajectory.feasibility import demand, eased
from gustline.trajectory.piecewise import peak
from gustline.vehicle import Vehicle

DEFAULT_AVIONICS = "mocap"
MOST_DRAWS = 1000

# The errors that a vehicle must bear, which are those of a fair identification.
_LEAST_DELAY_ERROR, _DELAY_SHARE = 0.015, 0.3  # s, and of the delay
_MASS_ERROR, _INERTIA_ERROR, _LAG_ERROR = 0.1, 0.25, 0.25
_WIND, _WINDPROOF_MASS = 3.0, 0.5  # m/s and kg; a lighter vehicle gets less, by its size
_GUST_SHARE = 1 / 3
_SIZES = (1, 2, 4)  # times those

_LONGEST_DELAY = 0.3  # s, that a controller can be told
_THRUST_USED = 0.6  # of the room beside hover, by a path that leaves enough for corrections
_AT_REST = 0.5  # m/s


@dataclass(frozen=True)
class _Errors:
    """How the vehicle and the air differ from what was stated."""

    delay_error: float = 0.0  # s
    mass_factor: float = 1.0
    inertia_factor: float = 1.0
    lag_factor: float = 1.0  # of the motors and of the rate loop
    wind_speed: float = 0.0  # m/s, with gusts
    wind_bearing: float = 0.0  # rad

    def changes(self, scenario: Scenario) -> dict[str, Any]:
        """As `--set` takes them. They are rounded, so that a command can hold them."""
        values: dict[str, Any] = {}
        if self.delay_error > 0:
            values["delay"] = min(scenario.delay + self.delay_error, 0.5)
        elif self.delay_error < 0:
            left = max(1 + self.delay_error / _true_delay(scenario), 0)
            values["delay"] = scenario.delay * left
            for way in ("state_delay", "command_delay") if scenario.link else ():
                values[f"link.{way}"] = getattr(scenario.link, way) * left
        for name in ("mass_factor", "inertia_factor"):
            if (factor := getattr(self, name)) != 1:
                values[name] = np.clip(getattr(scenario, name) * factor, 0.1, 10)
        if (slower := self.lag_factor) != 1:
            values["lag_factors"] = np.minimum(
                np.multiply(scenario.lag_factors or LAG_FACTORS, slower), 10
            )
            if scenario.autopilot:
                values["autopilot.bandwidth"] = np.clip(
                    scenario.autopilot.bandwidth / slower, 2, 60
                )
            else:
                values["rate_time_constant"] = np.clip(
                    scenario.rate_time_constant * slower, 0.01, 0.5
                )
        if speed := self.wind_speed:
            towards = np.array([math.cos(self.wind_bearing), math.sin(self.wind_bearing), 0])
            values["wind"] = scenario.wind + speed * towards
            values["gusts"] = math.hypot(scenario.gusts, _GUST_SHARE * speed)
        return {f"scenario.{key}": np.round(value, 4).tolist() for key, value in values.items()}


@dataclass(frozen=True)
class _Trial:
    name: str
    size: int  # times the expected error
    words: str
    errors: _Errors
    draw: int = 0


class Rehearsal:
    """Like a study's schedule. `wind` is the most that is expected [m/s].

    A recipe whose scenario is empty flies on the default avionics. Where the scenario says nothing
    of the true delay, it is the one that the recipe states.
    """

    def __init__(
        self, recipe: Recipe, *, wind: float | None = None, tolerance: float = 0.5, draws: int = 12
    ) -> None:
        require(0 < tolerance < math.inf, f"--tolerance is {tolerance:g}; give a distance above 0.")
        require(2 <= draws <= MOST_DRAWS, f"--draws is {draws}; give 2 to {MOST_DRAWS}.")
        require(0 <= (wind or 0) <= 15, f"--max-wind is {wind}; give 0 to 15 m/s.")
        require(
            0 <= (recipe.delay or 0) <= _LONGEST_DELAY,
            f"--delay is {recipe.delay}; give 0 to {_LONGEST_DELAY:g} seconds.",
        )
        recipe = _with_true_delay(recipe)
        vehicle, path, self._scenario, _ = recipe.load()
        stated = self._scenario.link_delay if recipe.delay is None else recipe.delay
        self._recipe = replace(recipe, delay=round(stated, 6))
        self.files = {
            name: require_file(name, MAX_INPUT_BYTES).read_bytes() for name in recipe.inputs
        }

        if wind is None:
            wind = round(_WIND * min(vehicle.mass / _WINDPROOF_MASS, 1) ** (1 / 3), 1)
        delay, random = _true_delay(self._scenario), np.random.default_rng(self._scenario.seed)
        self._trials = [
            _Trial(AS_STATED, 0, "no added error", _Errors()),
            *_alone(delay, wind, random.uniform(0, math.tau)),
            *_together(delay, wind, draws, random),
        ]
        names = (Path(shareable_name(name)) for name in (recipe.vehicle, recipe.trajectory))
        decisive = repr((version("gustline"), self._recipe.command, self._trials, self.files))
        self.plan = Plan(
            kind="rehearsal",
            name=f"{next(names).stem} on {next(names).name}",
            flights=len(self._trials),
            tolerance=tolerance,
            fingerprint=hashlib.sha256(decisive.encode()).hexdigest(),
            premises=_premises(self._recipe, vehicle, path, self._scenario),
        )

    def job(self, flight: int) -> Job:
        trial, base = self._trials[flight], self._recipe
        changes = _after(base.changes, trial.errors.changes(self._scenario))
        recipe = replace(base, seed=self._scenario.seed + trial.draw, changes=changes)
        case = Case(
            flight=flight,
            draw=trial.draw,
            learner=recipe.learner,
            controller=recipe.learner,
            conditions=trial.words,
            command=recipe.command,
            factors={"trial": trial.name, "size": float(trial.size), **vars(trial.errors)},
        )
        tolerance = self.plan.tolerance or math.inf
        return Job(
            case=case,
            recipe=recipe,
            files=self.files,
            tolerance=tolerance,
            traced=False,
            rehearsed=True,
        )


def _after(first: Mapping[str, Any], then: Mapping[str, Any]) -> dict[str, Any]:
    """Changes act in their order, so a key that is set again must move to the end."""
    return {key: value for key, value in first.items() if key not in then} | dict(then)


def _true_delay(scenario: Scenario) -> float:
    return scenario.link_delay + scenario.delay


def _with_true_delay(recipe: Recipe) -> Recipe:
    chosen = recipe.scenario or any(
        key.lower().startswith("scenario.link") for key in recipe.changes
    )
    recipe = replace(recipe, scenario=recipe.scenario or DEFAULT_AVIONICS)
    scenario = recipe.load()[2]
    if recipe.delay is None or scenario.delay or (chosen and scenario.link):
        return recipe
    keys = ("link.state_delay", "link.command_delay") if scenario.link else ("delay",)
    shares = {f"scenario.{key}": recipe.delay / len(keys) for key in keys}
    return replace(recipe, changes=_after(recipe.changes, shares))


def _delay_error(delay: float) -> float:
    return round(max(_LEAST_DELAY_ERROR, _DELAY_SHARE * delay), 3)


def _alone(delay: float, wind: float, bearing: float) -> Iterator[_Trial]:
    step = _delay_error(delay)
    for size in _SIZES:
        longer, shorter = size * step, min(size * step, delay)
        mass, inertia, lag = (1 + size * e for e in (_MASS_ERROR, _INERTIA_ERROR, _LAG_ERROR))
        yield _Trial(
            "longer delay", size, f"{1e3 * longer:.0f} ms more delay", _Errors(delay_error=longer)
        )
        if size // 2 * step < delay - 1e-6:
            yield _Trial(
                "shorter delay",
                size,
                f"{1e3 * shorter:.0f} ms less delay",
                _Errors(delay_error=-shorter),
            )
        yield _Trial("mass", size, f"{mass - 1:.0%} more mass", _Errors(mass_factor=mass))
        yield _Trial(
            "more inertia", size, f"{inertia - 1:.0%} more inertia", _Errors(inertia_factor=inertia)
        )
        yield _Trial(
            "less inertia",
            size,
            f"{1 - 1 / inertia:.0%} less inertia",
            _Errors(inertia_factor=1 / inertia),
        )
        yield _Trial("lag", size, f"{lag - 1:.0%} more lag", _Errors(lag_factor=lag))
        if wind:
            air = _Errors(wind_speed=size * wind, wind_bearing=bearing)
            yield _Trial("wind", size, f"{size * wind:.3g} m/s of wind", air)


def _together(
    delay: float, wind: float, draws: int, random: np.random.Generator
) -> Iterator[_Trial]:
    """A Latin hypercube, so that even a few draws reach both ends of each range."""
    shares = random.permuted(np.tile(np.linspace(-1, 1, draws), (5, 1)), axis=1)
    for draw, (late, heavy, inert, slow, windy) in enumerate(shares.T.tolist(), start=1):
        errors = _Errors(
            delay_error=max(late * _delay_error(delay), -delay),
            mass_factor=1 + heavy * _MASS_ERROR,
            inertia_factor=(1 + _INERTIA_ERROR) ** inert,
            lag_factor=(1 + _LAG_ERROR) ** slow,
            wind_speed=wind * (1 + windy) / 2,
            wind_bearing=random.uniform(0, math.tau),
        )
        words = (
            f"delay {1e3 * errors.delay_error:+z.0f} ms, mass {errors.mass_factor - 1:+z.0%}, "
            f"inertia {errors.inertia_factor - 1:+z.0%}, lag {errors.lag_factor - 1:+z.0%} and "
            f"{errors.wind_speed:.1f} m/s of wind"
        )
        yield _Trial(TOGETHER, 1, words, errors, draw)


def _premises(recipe: Recipe, vehicle: Vehicle, path: Trajectory, scenario: Scenario) -> Premises:
    need = demand(path, vehicle)
    start, end = np.linalg.norm(path.evaluate(np.array([0, path.duration]), 1)[:, :3], axis=1)
    return Premises(
        avionics=Path(shareable_name(recipe.scenario)).name,
        actuation=recipe.actuation or ("rates" if scenario.autopilot else "rotors"),
        rate=recipe.control_rate,
        stated_delay=recipe.delay or 0.0,
        true_delay=round(_true_delay(scenario), 6),
        thrust=float(need.most),
        overload=str(need.overloads[0]) if need.overloads else None,
        top_speed=peak(path, 1),
        slowing=float(eased(path, vehicle, _THRUST_USED).duration / path.duration),
        starts_moving=bool(start > _AT_REST),
        ends_moving=bool(end > _AT_REST),
        guessed=tuple(vehicle.stand_ins),
    )
