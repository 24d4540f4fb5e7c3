"""The controller: filter, learn, look ahead, optimise, and never emit a bad command."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import msgspec
from numpy.typing import ArrayLike

from gustline import jit
from gustline.control import requests, set_up
from gustline.control.arguments import SampleWriter
from gustline.control.belief import Belief, Subject
from gustline.control.estimation import stage as estimation
from gustline.control.learning.added import Added, Residual
from gustline.control.learning.choice import learning_for
from gustline.control.learning.learner import Learner
from gustline.control.model.dynamics import Actuation, Inputs
from gustline.control.monitor.diagnosis import BY_TERMS, CAUSES
from gustline.control.mpc.problem import Formulation
from gustline.control.mpc.user_terms import UserTerm, UserTerms
from gustline.control.output import stage as output
from gustline.control.reference import obstacles as watched
from gustline.control.reference.preview import Aim
from gustline.control.reference.setpoints import Setpoint
from gustline.control.result import CommandReader
from gustline.control.settings import Limits, Settings, Weights
from gustline.control.signals import Output, Plan, Targets, Verdict
from gustline.control.step import Structure, record_step
from gustline.files.documents import require
from gustline.trajectory import Trajectory
from gustline.vehicle import Array, Command, Obstacle, State, Vehicle
from gustline.vehicle.dynamics import POSITION
from gustline.vehicle.obstacle import MOST_OBSTACLES


class Controller:
    """Model predictive control of a multirotor, on a model that it learns in flight.

    It can be copied with `copy.deepcopy`, or sent to a worker process, and goes on identically.

    Args:
        vehicle: The rigid body and the motors.
        trajectory: A `Trajectory`, a `Setpoint`, or a position to hold [m, world frame].
        learner: "adaptive", "rgp", "gp", "none", or a `Learner` of your own.
        dt: The usual time between steps [s], 0.0005 to 0.1. The stamps give the true one.
        delay: From a state's time stamp until its command reaches the motors [s], up to 0.3 and
            half the settings' `command_history`. The vehicle's `motor.delay` is added.
        settings: A `Settings`, a preset's name, or the path of a TOML file.
        model: A `Belief`, or the path of a saved one, to start from.
        actuation: "rotors", or for an autopilot that takes thrust with them, "rates" or "attitude".
        limits: Soft limits on the state. They replace those of the settings.
        max_obstacles: The room that is compiled for `set_obstacles`, up to 100.
        residual: What to add to the learner's model: a `Network`, a `Learner`, a function from
            the `State` and the thrust fractions, as CasADi symbols, to an acceleration in the body
            frame [m/s²] and perhaps an angular one [rad/s²], or a list of those.
        terms: Your own functions from a `Node` to a `Cost` or `Constraint`.
        parameters: The first value of each number, vector or matrix in their `node.parameters`.
    """

    _target: jit.Target | None = None  # a subclass may fly what is exported, not the host's code

    def __init__(
        self,
        vehicle: Vehicle,
        trajectory: Trajectory | Setpoint | ArrayLike,
        learner: str | Learner = "adaptive",
        dt: float = 0.01,
        delay: float = 0.0,
        *,
        settings: Settings | str | os.PathLike[str] | None = None,
        model: Belief | str | os.PathLike[str] | None = None,
        actuation: Actuation = "rotors",
        limits: Limits | None = None,
        max_obstacles: int = 0,
        residual: Residual | Sequence[Residual] | None = None,
        terms: UserTerm | Sequence[UserTerm] = (),
        parameters: Mapping[str, ArrayLike] | None = None,
    ) -> None:
        if not isinstance(vehicle, Vehicle):
            raise TypeError(f"vehicle must be a Vehicle, such as Vehicle.load({vehicle!r})")
        if not isinstance(settings, Settings | str | os.PathLike | None):
            raise TypeError("settings must be a gustline.Settings, a preset's name or a path")
        _require_limits(limits)
        require(0.0005 <= dt <= 0.1, f"dt is {dt}; give 0.0005 to 0.1 seconds.")
        require(
            actuation in ("rotors", "rates", "attitude"),
            f"no actuation {actuation!r}; give rotors, rates or attitude.",
        )
        require(
            max_obstacles in range(MOST_OBSTACLES + 1),
            f"`max_obstacles` is {max_obstacles!r}; give a whole number, 0 to {MOST_OBSTACLES}.",
        )
        if not isinstance(settings, Settings):
            settings = Settings.load(settings or "default")
        longest = min(0.3, settings.command_history * dt / 2)
        require(0 <= delay <= longest, f"the delay is {delay}; give 0 to {longest:g} seconds.")
        if model is not None and not isinstance(model, Belief):
            model = Belief.load(model)

        self.actuation, self.max_obstacles = actuation, int(max_obstacles)
        self.settings = msgspec.structs.replace(settings, limits=limits or settings.limits)
        self._vehicle, self._dt, self._delay = vehicle, dt, delay
        inputs: Inputs = "rotors" if actuation == "rotors" else "rates"
        goal, subject = requests.to_follow(trajectory), Subject.of(vehicle, inputs)
        first = goal.trajectory or Trajectory.hover()
        learning = self._learning = learning_for(learner, vehicle, subject, first, settings, model)
        added = self._added = Added(residual, vehicle.hover_fractions)
        self._observers = tuple(each for each in (learning, added) if each.observes)
        self._terms = UserTerms(terms, parameters, vehicle, inputs, goal.start)
        formulation = Formulation.of(self.settings, inputs == "rates", max_obstacles > 0)
        self._structure = Structure(
            vehicle.rotor_count,
            inputs,
            learning.form,
            bool(self._observers),
            settings.feedforward,
            replace(formulation, user=self._terms.form),
            added.terms,
            self.max_obstacles,
            settings.command_history,
        )
        self._code = jit.compiled(record_step, self._structure, target=self._target)
        self._start(goal)

    def reset(self) -> None:
        """Forget what was learned, and start the reference afresh. The obstacles stay."""
        before = self._routine
        self._start(self._requester.last)
        if self.max_obstacles:
            watched.carry_over(before, self._routine)

    def set_reference(
        self, trajectory_or_position: Trajectory | Setpoint | ArrayLike, start: float | None = None
    ) -> None:
        """Fly a `Trajectory`, a `Setpoint` or a position from the next engaged step on.

        Args:
            trajectory_or_position: A position [m, world frame] is held at the present heading.
            start: A trajectory's time 0, on the clock of `step` [s]; by default the next step.
        """
        self._requester.post(requests.to_follow(trajectory_or_position, start))

    def stop(self) -> None:
        """Brake, and hold the place where that ends."""
        self._requester.post(requests.to_stop())

    def take_off(self, height: float) -> None:
        """Climb by `height` [m] from where the vehicle is, and hold there."""
        self._requester.post(requests.to_take_off(height))

    def land(self, velocity: ArrayLike = (0.0, 0.0)) -> None:
        """Descend until something carries the vehicle, and idle there.

        `velocity` is that of a moving deck along x and y [m/s].
        """
        self._requester.post(requests.to_land(velocity))

    def set_obstacles(self, obstacles: Iterable[Obstacle], time: float | None = None) -> None:
        """Keep clear of these `obstacles`, in place of the last list. Nothing is compiled.

        `time` is when they were there, on the clock of `step` [s]; by default the next step.
        """
        watched.report(self._reported, obstacles, time)

    def set_limits(self, limits: Limits | None) -> None:
        """Keep to these `limits`, or to none, from the next step on. Nothing is compiled.

        If the vehicle is past them, it first brakes, or flies into the box, and requests wait.
        """
        _require_limits(limits)
        if limits != self.settings.limits:
            self.settings = msgspec.structs.replace(self.settings, limits=limits)
            set_up.write_limits(self._routine, limits)

    def set_weights(self, weights: Weights) -> None:
        """Use these `weights` from the next step on. Nothing is compiled."""
        values = msgspec.structs.asdict(self.settings)
        values["weights"] = weights
        self.settings = Settings(**values)
        set_up.write_weights(self._routine, weights)
        self._routine.procedure("retune")()

    def set_parameters(self, /, **values: ArrayLike) -> None:
        """Give new `values` to some `parameters` of the `terms`, by name. Nothing is compiled."""
        self._terms.set(values)

    def step(
        self,
        t: float,
        state: State,
        applied: Command | ArrayLike | None = None,
        engaged: bool = True,
    ) -> Command:
        """The command for the `state` that was measured at time `t` [s].

        If the last command was overridden, pass as `applied` the `Command` or the thrust fractions
        that acted instead. While another controller is in charge, set `engaged` to False.
        """
        self._sample.write(t, state, applied, engaged)
        self._requester.step()
        for observer in self._observers:
            observer.observe()
        return self._command.read()

    @property
    def belief(self) -> Belief:
        """A snapshot of what the learner holds."""
        return self._learning.belief(self._verdict.degraded)

    @property
    def diagnosis(self) -> str | None:
        """The likely cause of the last step's status, in a sentence; None if all is well."""
        if self._output.cause == BY_TERMS:
            return self._terms.diagnosis
        cause = CAUSES[int(self._output.cause)]
        return cause.value if cause else None

    @property
    def reference(self) -> Array:
        """The position [m] that was aimed at for the last step's time."""
        return self._aim.position.copy()

    @property
    def reference_path(self) -> Array:
        """(nodes + 1, 3): the reference positions over the last step's horizon [m]."""
        return self._targets.states[:, POSITION].copy()

    @property
    def prediction(self) -> Array:
        """(nodes + 1, 3): the positions that the last plan passes through [m]."""
        return self._plan.positions.copy()

    def _start(self, goal: requests.Wish | None) -> None:
        vehicle, settings, by_rates = self._vehicle, self.settings, self.actuation != "rotors"
        routine = self._routine = jit.Routine(self._code)
        estimation.set_up(routine, settings)
        self._learning.attach(routine)
        self._added.attach(routine)
        self._terms.attach(routine)
        set_up.write_settings(routine, settings, self.actuation, self._dt, self._delay)
        set_up.write_vehicle(routine, vehicle)
        output.set_up(routine)
        routine.procedure("begin")()
        routine.procedure("begin_navigation")()
        self._sample = SampleWriter(routine, vehicle, by_rates)
        self._command = CommandReader(routine, bool(vehicle.motor.max_speed))
        self._requester = requests.Requester(routine, vehicle, settings.feedforward)
        if goal:
            self._requester.post(goal)
        self._reported = routine.record(watched.Reported) if self.max_obstacles else None
        self._aim, self._targets = routine.record(Aim), routine.record(Targets)
        self._verdict = routine.record(Verdict)
        self._plan, self._output = routine.record(Plan), routine.record(Output)


def _require_limits(limits: object) -> None:
    if not isinstance(limits, Limits | None):
        raise TypeError("limits must be a gustline.Limits")
