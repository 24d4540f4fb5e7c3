"""A flight described by names and paths, as `gustline fly` takes it."""

import json
import math
import os
import re
import shlex
import tomllib
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import msgspec

from gustline.baselines import Geometric, Indi
from gustline.control import Controller, Settings
from gustline.control.learning.learner import LEARNERS
from gustline.files import shareable_name
from gustline.files.documents import Document, Vector, convert, plain, require, require_positive
from gustline.sim.avionics.replay import Replay
from gustline.sim.flight import Flight
from gustline.sim.loop import fly, require_recordable
from gustline.sim.scenario import Scenario
from gustline.sim.simulation import ACTUATIONS, SIMULATORS
from gustline.sim.user_code import (
    CODE_OPTIONS,
    UserCode,
    UserPilot,
    names_code,
    shareable_reference,
)
from gustline.trajectory import Trajectory
from gustline.trajectory.names import resolve
from gustline.vehicle import Vehicle

_FILE_OPTIONS = ("trajectory", "vehicle", "scenario", "settings", "model")
_CHANGEABLE = ("scenario", "settings", "vehicle", "firmware")
_ROOM_STEP = 10  # obstacles, so that scenarios with a few more or fewer share their compiled code
FIRMWARES = ("ardupilot", "px4")
MPC = "mpc"
MPC_OPTIONS = {"learner": "adaptive", "settings": "default", "model": None}  # with their defaults
CONTROLLERS = (MPC, "geometric", "indi")

D = TypeVar("D", bound=Document)


class Recipe(Document, frozen=True, kw_only=True):
    """Each field is the `gustline fly` option of that name, and `changes` is its `--set`."""

    trajectory: str
    vehicle: str = "hummingbird"
    controller: str = MPC
    learner: str = "adaptive"
    sim: str = "builtin"
    scenario: str = "calm"
    settings: str = "default"
    model: str | None = None
    seed: int | None = None
    actuation: str | None = None  # unset, rates if the scenario has an autopilot, and else rotors
    delay: float | None = None  # s, what the controller is told; unset, the scenario's link's
    rate: float | None = None  # Hz; unset, 100, or 50 on firmware
    duration: float | None = None  # s
    offset: Vector | None = None  # m
    speed: float | None = None  # m/s
    acceleration: float | None = None  # m/s²
    yaw: float | str | None = None
    axes: str | None = None
    corridor: float | None = None  # m
    changes: dict[str, Any] = msgspec.field(default_factory=dict)
    """Values that replace those of the files, by keys such as `scenario.payload.mass`."""

    def __post_init__(self) -> None:
        for name, choices in (("sim", SIMULATORS + FIRMWARES), ("actuation", ACTUATIONS)):
            value = getattr(self, name)
            require(
                value in (*choices, None),
                f"`{name}` is {value!r}; choose from {', '.join(choices)}",
            )
        self._check_controller()
        rate = self.control_rate
        require(10 <= rate <= 1000, f"`rate` is {rate:g}; give 10 to 1000 Hz")
        require_positive(self, "duration")
        for key in self.changes:
            document, _, rest = key.lower().partition(".")
            require(
                document in _CHANGEABLE and rest,
                f"cannot set `{key}`; start the key with one of {'., '.join(_CHANGEABLE)}.",
            )
        for name, value in self.firmware_parameters.items():
            require(self.sim in FIRMWARES, f"`firmware.{name}` needs --sim ardupilot or px4")
            is_number = isinstance(value, int | float) and math.isfinite(value)
            require(
                is_number and re.fullmatch("[A-Z0-9_]{1,16}", name),
                f"cannot set `firmware.{name}` to {value!r}; give a parameter's name and a number",
            )

    def _check_controller(self) -> None:
        for option, known in (("controller", CONTROLLERS), ("learner", LEARNERS)):
            name = getattr(self, option)
            require(
                name in known or names_code(name) or name.startswith("<"),
                f"no {option} {name!r}; choose from {', '.join(known)}, or give module:factory",
            )
        require(
            self.sim not in FIRMWARES or (self.controller == MPC and self.learner in LEARNERS),
            f"--sim {self.sim} flies only the MPC, with a built-in learner",
        )
        if self.controller != MPC:
            given = [name for name, usual in MPC_OPTIONS.items() if getattr(self, name) != usual]
            for key in (*given, *self.changes):
                require(
                    key.lower().partition(".")[0] not in MPC_OPTIONS,
                    f"`{key}` is for the MPC, not for the controller {self.controller}; remove it",
                )

    @property
    def control_rate(self) -> float:
        """[Hz]"""
        return (50.0 if self.sim in FIRMWARES else 100.0) if self.rate is None else self.rate

    @property
    def firmware_parameters(self) -> dict[str, float]:
        keys: Any = ((*key.upper().split(".", 1), value) for key, value in self.changes.items())
        return {name: value for document, name, value in keys if document == "FIRMWARE"}

    @property
    def inputs(self) -> list[str]:
        """The files that the flight reads."""
        names = (getattr(self, option) for option in _FILE_OPTIONS)
        return [name for name in names if name and os.path.isfile(name)]  # noqa: PTH113

    @property
    def command(self) -> str:
        """The shell command that flies this. It names no absolute path, as people pass it on."""
        idle = ("controller",) if self.controller == MPC else MPC_OPTIONS
        options = {name: value for name, value in plain(self).items() if name not in idle}
        for option in options.keys() & _FILE_OPTIONS:
            options[option] = shareable_name(options[option])
        for option in options.keys() & CODE_OPTIONS:
            options[option] = shareable_reference(options[option])
        words = ["gustline", "fly", _as_argument(options.pop("trajectory"))]
        changes = options.pop("changes", {})
        for name, value in options.items():
            words += [f"--{name}", ",".join(map(str, value)) if name == "offset" else str(value)]
        for key, value in changes.items():
            shown = shareable_name(str(value)) if key.lower() == "scenario.replay" else value
            words += ["--set", f"{key}={_inline_toml(shown)}"]
        return shlex.join(words)

    def load(self) -> tuple[Vehicle, Trajectory, Scenario, Settings]:
        """Read and check the inputs, which needs no compiled code."""
        vehicle = self._changed("vehicle", Vehicle.load(self.vehicle))
        scenario = self._changed("scenario", Scenario.load(self.scenario))
        settings = self._changed("settings", Settings.load(self.settings))
        if self.seed is not None:
            scenario = convert(plain(scenario) | {"seed": self.seed}, Scenario, "--seed")
        if scenario.replay:
            Replay(scenario.replay)
        trajectory = resolve(
            self.trajectory,
            vehicle=vehicle,
            speed=self.speed,
            acceleration=self.acceleration,
            yaw=self.yaw,
            axes=self.axes,
            corridor=self.corridor,
        )
        if self.offset:
            trajectory = trajectory.shifted(self.offset)
        require_recordable(self.duration or trajectory.duration, 1 / self.control_rate)
        return vehicle, trajectory, scenario, settings

    def prepare(self, code: Mapping[str, UserCode] | None = None) -> "PreparedFlight":
        """Read and check every input, and build the controller.

        `code` holds the user's controller or learner, by option. Else it is imported by its name.
        """
        require(self.sim not in FIRMWARES, f"only `gustline fly` runs --sim {self.sim}.")
        vehicle, trajectory, scenario, settings = self.load()
        option = "learner" if self.controller == MPC else "controller"
        name, own = getattr(self, option), (code or {}).get(option)
        if not own and name not in (*LEARNERS, *CONTROLLERS):
            own = UserCode(option, name)
        dt, delay = 1 / self.control_rate, scenario.link_delay if self.delay is None else self.delay
        actuation: Any = self.actuation or ("rates" if scenario.autopilot else "rotors")
        controller: Any
        if self.controller == MPC:
            learner = own.make(vehicle=vehicle, trajectory=trajectory, dt=dt) if own else name
            with own.blamed("cannot be flown") if own else nullcontext():
                controller = Controller(
                    vehicle,
                    trajectory,
                    learner,
                    dt,
                    delay,
                    settings=settings,
                    model=self.model,
                    actuation=actuation,
                    max_obstacles=_ROOM_STEP * math.ceil(len(scenario.obstacles) / _ROOM_STEP),
                )
        elif own:
            made = own.make(vehicle, trajectory, dt, delay=delay)
            controller = UserPilot(own, made, self.actuation)
        else:
            scenario = msgspec.structs.replace(scenario, extra_sensors=True)
            if name == "indi":
                controller = Indi(
                    vehicle, trajectory, dt, delay, actuation=self.actuation or "rotors"
                )
            else:
                controller = Geometric(vehicle, trajectory, dt, delay, actuation=actuation)
        return PreparedFlight(self, vehicle, trajectory, scenario, controller, own)

    def _changed(self, name: str, document: D) -> D:
        original = values = plain(document)
        for key, value in self.changes.items():
            first, *path = key.lower().split(".")
            if first == name:
                for step in reversed(path):
                    value = {step: value}
                values = _merged(values, plain(value))
        source = f"{name} {getattr(self, name)}, as changed"
        return document if values is original else convert(values, type(document), source)


@dataclass(frozen=True)
class PreparedFlight:
    """What a recipe names, ready to fly once."""

    recipe: Recipe
    vehicle: Vehicle
    trajectory: Trajectory
    scenario: Scenario
    controller: Any
    code: UserCode | None = None

    def fly(self, progress: Callable[[float], None] | None = None) -> Flight:
        recipe, code = self.recipe, self.code
        with code.watched() if code else nullcontext():
            flight = fly(
                self.vehicle,
                self.trajectory,
                self.controller,
                self.scenario,
                sim=recipe.sim,
                dt=1 / recipe.control_rate,
                duration=recipe.duration,
                progress=progress,
            )
        name = None if recipe.controller == MPC else code.name if code else recipe.controller
        setup = msgspec.structs.replace(flight.setup, controller=name, command=recipe.command)
        return replace(flight, setup=setup)


def parse_change(text: str) -> tuple[str, Any]:
    """Split `KEY=VALUE`. The value is as in TOML, but a word needs no quotes."""
    key, equals, value = text.partition("=")
    require(equals, f"--set {text}: give KEY=VALUE, as in scenario.payload.mass=0.2.")
    try:
        return key.strip(), tomllib.loads(f"value = {value}")["value"]
    except (tomllib.TOMLDecodeError, RecursionError):
        return key.strip(), value.strip()


def _merged(old: Any, new: Any) -> Any:
    if not (isinstance(old, dict) and isinstance(new, Mapping)):
        return new
    return old | {key: _merged(old.get(key), value) for key, value in new.items()}


def _inline_toml(value: Any) -> str:
    if isinstance(value, Mapping):
        pairs = (f"{json.dumps(key)}={_inline_toml(entry)}" for key, entry in value.items())
        return f"{{{','.join(pairs)}}}"
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_inline_toml, value))}]"
    return repr(value) if isinstance(value, float) else json.dumps(value, ensure_ascii=False)


def _as_argument(path: str) -> str:
    return f"./{path}" if path.startswith("-") else path
