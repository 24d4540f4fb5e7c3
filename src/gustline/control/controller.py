"""The controller: filter, learn, look ahead, optimise, and never emit a bad command."""

import math
import os
from numbers import Real

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from gustline import jit
from gustline.control.arguments import StateReader, numbers
from gustline.control.belief import Belief, Subject
from gustline.control.clock import Clock
from gustline.control.estimator import Estimator
from gustline.control.history import LENGTH
from gustline.control.learners import Learner
from gustline.control.learning import learning_for
from gustline.control.model import Actuation, model_of
from gustline.control.output import Output
from gustline.control.planner import Planner
from gustline.control.reference import Reference
from gustline.control.settings import Limits, Settings
from gustline.control.tracker import Tracker
from gustline.files.documents import require
from gustline.trajectory import Trajectory
from gustline.vehicle import GRAVITY, Array, Command, State, Status, Vehicle
from gustline.vehicle.dynamics import POSITION

# Cosines of the tilt at which the fallback takes over, and hands back.
_UPSET, _RIGHTED = math.cos(math.radians(100)), math.cos(math.radians(45))
_STATE_LOST, _STATE_RESET = Status.STATE_LOST, Status.STATE_RESET  # an enum's look-up is slow
_JUMP = 0.1  # m; a reset that leaves a larger error is flown off smoothly


class Controller:
    """Model predictive control of a multirotor, on a model that it learns in flight.

    Args:
        vehicle: The rigid body and the motors.
        trajectory: What to follow, or a position to hold.
        learner: "adaptive", "rgp", "gp", "none", or a `Learner` of your own.
        dt: The usual time between steps [s].
        delay: From a state's time stamp until its command reaches the motors [s].
        settings: A `Settings`, a preset's name, or the path of a TOML file.
        model: A `Belief`, or the path of a saved one, to start from.
        actuation: "rotors", or "rates" for an autopilot that takes thrust and body rates.
        limits: Soft limits on the state. They replace those of the settings.
    """

    def __init__(
        self,
        vehicle: Vehicle,
        trajectory: Trajectory | ArrayLike,
        learner: str | Learner = "adaptive",
        dt: float = 0.01,
        delay: float = 0.0,
        *,
        settings: Settings | str | os.PathLike[str] | None = None,
        model: Belief | str | os.PathLike[str] | None = None,
        actuation: Actuation = "rotors",
        limits: Limits | None = None,
    ) -> None:
        if not isinstance(vehicle, Vehicle):
            raise TypeError(f"vehicle must be a Vehicle, such as Vehicle.load({vehicle!r})")
        if not isinstance(settings, Settings | str | os.PathLike | None):
            raise TypeError("settings must be a gustline.Settings, a preset's name or a path")
        if not isinstance(limits, Limits | None):
            raise TypeError("limits must be a gustline.Limits")
        require(0.0005 <= dt <= 0.1, f"dt is {dt}; give 0.0005 to 0.1 seconds.")
        longest = min(0.3, LENGTH * dt / 2)
        require(0 <= delay <= longest, f"the delay is {delay}; give 0 to {longest:g} seconds.")
        require(
            actuation in ("rotors", "rates"), f"no actuation {actuation!r}; give rotors or rates."
        )
        if not isinstance(settings, Settings):
            settings = Settings.load(settings or "default")
        if model is not None and not isinstance(model, Belief):
            model = Belief.load(model)

        self.actuation = actuation
        self.settings = msgspec.structs.replace(settings, limits=limits or settings.limits)
        self._vehicle, self._dt, self._delay = vehicle, dt, delay + vehicle.motor.delay
        self._goal = self._as_goal(trajectory)
        subject, first = Subject.of(vehicle, actuation), self._trajectory(0.0)
        self._learning = learning_for(learner, vehicle, subject, first, settings, model)
        self._model = model_of(vehicle.rotor_count, actuation, self._learning.form)
        self._hardest_push = 1.5 * GRAVITY / vehicle.hover_fractions.mean() + GRAVITY
        self.reset()

    def reset(self) -> None:
        """Be as newly made: forget what was learned, and start the reference afresh."""
        model, vehicle, settings = self._model, self._vehicle, self.settings
        constants = model.values(vehicle, settings, self._delay)
        estimator = Estimator(model, vehicle, constants, settings.rate_time_constant)
        planner = Planner(model, vehicle, settings, constants, self._dt, estimator.situation)
        self._estimator, self._planner = estimator, planner
        self._learning.attach(model, estimator, constants)
        self._tracker = Tracker(estimator, self._learning)
        self._reference = Reference(model, vehicle, settings, constants, estimator, planner)
        self._output = Output(model, vehicle, constants, estimator, planner.solver)
        self._reader, self._clock = StateReader(estimator.measurement), Clock(self._dt)
        self._first_input = jit.cells(planner.solver.inputs[0])
        self._new_goal = self._fresh = True
        self._tracking = self._solved = self._upset = False
        self._was_engaged = True

    def set_reference(self, trajectory_or_position: Trajectory | ArrayLike) -> None:
        """Fly this from the next engaged step on. A position is held at the present heading."""
        goal = self._as_goal(trajectory_or_position)
        if not (isinstance(goal, tuple) and goal == self._goal):
            self._goal, self._new_goal = goal, True

    def step(
        self,
        t: float,
        state: State,
        applied: Command | ArrayLike | None = None,
        engaged: bool = True,
    ) -> Command:
        """The command for the `state` that was measured at time `t` [s].

        If the last command was overridden, pass as `applied` the `Command` or the thrust fractions
        that acted instead. While another controller is in charge, pass `engaged=False`.
        """
        if type(t) is not float:
            if not isinstance(t, Real):
                raise TypeError(f"t must be a number of seconds, not {type(t).__name__}")
            t = float(min(max(t, -1e300), 1e300))
        estimator, clock = self._estimator, self._clock
        valid = self._reader.read(state)
        known = self._was_engaged if applied is None else self._note_applied(applied)
        struck = self._note_sensors(state, known)
        if not known:
            estimator.hold_thrusts()
        usable = clock.tick(t) and valid
        status = self._tracker.update(clock, usable, engaged, known, struck)

        self._upset = estimator.upright < (_RIGHTED if self._upset else _UPSET)
        if not engaged or self._upset or status is _STATE_LOST:
            self._level_off()
        else:
            moved = status is _STATE_RESET and self._has_moved()
            if self._new_goal or moved or not self._tracking:
                self._redirect(rejoin=moved or not self._tracking)
            self._reference.update(clock.now + estimator.delay[0])
            self._optimise(restart=status is _STATE_RESET or not self._solved)
        if not engaged:
            status = Status.DISENGAGED
        elif not self._solved and status is Status.OK:
            status = Status.FALLBACK
        self._was_engaged = engaged
        return self._output.command(status)

    @property
    def belief(self) -> Belief:
        """A snapshot of what the learner holds."""
        return self._learning.belief()

    @property
    def reference(self) -> Array:
        """The position [m] that was aimed at for the last step's time."""
        if not self._tracking:
            return self._estimator.rigid[POSITION].copy()
        return self._reference.position(self._estimator.delay[0])

    @property
    def reference_path(self) -> Array:
        """(nodes + 1, 3): the reference positions over the last step's horizon [m]."""
        return self._planner.targets[:, POSITION].copy()

    @property
    def prediction(self) -> Array:
        """(nodes + 1, 3): the positions that the last plan passes through [m]."""
        return self._planner.solver.states[:, POSITION].copy()

    def _as_goal(self, goal: Trajectory | ArrayLike) -> Trajectory | tuple[float, ...]:
        if isinstance(goal, Trajectory):
            return goal
        if isinstance(goal, str | os.PathLike):
            raise TypeError(f"give a Trajectory, such as Trajectory.load({goal!r}), or a position")
        position = numbers(goal, 3, "a set-point")
        require(
            np.abs(position).max() < 1e7, f"the set-point {position} must be finite, in metres."
        )
        return tuple(position.tolist())

    def _trajectory(self, yaw: float) -> Trajectory:
        goal = self._goal
        return goal if isinstance(goal, Trajectory) else Trajectory.hover(goal, yaw=yaw)

    def _note_applied(self, applied: Command | ArrayLike) -> bool:
        """Replace the last command in the filter's record, and say if the inputs are then known."""
        vehicle = self._vehicle
        fractions = applied.thrust_fractions if isinstance(applied, Command) else applied
        values = numbers(fractions, vehicle.rotor_count, "applied")
        if self._model.by_rates:
            if not isinstance(applied, Command):
                return False
            share = applied.collective_thrust / (vehicle.rotor_count * vehicle.motor.full_thrust)
            values = np.r_[share, numbers(applied.body_rates, 3, "applied.body_rates")]
        if not np.isfinite(values).all():
            return False
        least = np.minimum(self._planner.solver.lower, 0)
        self._estimator.sent[:] = values.clip(least, np.maximum(self._planner.solver.upper, 1))
        return True

    def _note_sensors(self, state: State, inputs_known: bool) -> bool:
        """Use the optional readings, and say whether the accelerometer felt a blow."""
        if state.voltage is not None:
            self._output.note_voltage(numbers([state.voltage], 1, "voltage").item())
        if state.rotor_speeds is not None:
            speeds = numbers(state.rotor_speeds, self._vehicle.rotor_count, "rotor_speeds")
            most = self._vehicle.motor.max_speed
            if most and (self._fresh or not inputs_known) and np.abs(speeds).max() <= 1.2 * most:
                self._estimator.adopt_thrusts((speeds / most) ** 2)
        if state.specific_force is None:
            return False
        felt = math.hypot(*numbers(state.specific_force, 3, "specific_force").tolist())
        return self._hardest_push < felt < math.inf

    def _level_off(self) -> None:
        """Upset, blind or not in charge, there is nothing to track: only come level and to rest."""
        self._tracking = self._solved = False
        flat = self._output.flat_outputs()
        rest = State.at_rest(flat[:3, 0], flat[3, 0])
        self._output.stabilise(np.r_[rest.position, rest.quaternion_wxyz, np.zeros(6)])
        self._fresh = self._fresh and not self._tracker.has_state

    def _redirect(self, rejoin: bool) -> None:
        flat = self._output.flat_outputs()
        if self._new_goal:
            yaw = self._reference.heading if self._tracking else flat[3, 0]
            self._reference.follow(self._trajectory(yaw), self._clock.now)
        if rejoin:
            if self._tracker.contact.grounded:
                flat[:, 1:] = 0
            self._reference.join(
                self._clock.now + self._estimator.delay[0], flat, unless_close=self._fresh
            )
            self._solved = False
        self._tracking, self._new_goal, self._fresh = True, False, False

    def _has_moved(self) -> bool:
        forecast, aim = self._estimator.situation[POSITION], self._planner.targets[0, POSITION]
        return math.dist(forecast, aim) > _JUMP

    def _optimise(self, restart: bool) -> None:
        if restart:
            self._planner.restart()
        self._solved = self._planner.iterate()
        if self._solved:
            self._output.input[:] = self._first_input
            if self._tracker.contact.resting:
                self._output.stop_steering()
        else:
            self._output.stabilise(self._planner.targets[0])
