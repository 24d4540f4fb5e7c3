"""When the controller is in charge, what it follows, and the safe action. It knows no messages."""

import logging
import math
from collections.abc import Callable
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np

from gustline.control import Controller
from gustline.control.monitor.diagnosis import Cause
from gustline.link.clock import SECOND
from gustline.link.controllers import command_of, levelled
from gustline.link.goals import Goal
from gustline.link.options import LinkOptions
from gustline.link.timeline import LONGEST_GAP, Step, Timeline
from gustline.sim.diagnoses import TAKE_OVER
from gustline.sim.flight import Flight, Setup
from gustline.sim.journal import Journal
from gustline.sim.recorder import Recorder
from gustline.trajectory import Trajectory
from gustline.vehicle import Command, Obstacle, State, Status, Vehicle

_log = logging.getLogger(__name__)

RECORDED_STEPS = 360_000
_OBSTACLE_SKEW = 5 * SECOND
_PARTING_THRUST = 0.95  # of the weight
_NO_STATE = State(np.full(3, np.nan), np.full(4, np.nan), np.full(3, np.nan), np.full(3, np.nan))


class Supervisor:
    """Times are in nanoseconds. `send` gets each command, with the stamp of its state.

    It flies without a state for `patience`, or until the state is stale if that is later.
    """

    def __init__(
        self,
        controller: Controller,
        vehicle: Vehicle,
        target: Trajectory | None,
        options: LinkOptions,
        send: Callable[[Command, int], None],
        patience: int = LONGEST_GAP,
    ) -> None:
        self._patience = patience
        self.controller, self.vehicle, self._send = controller, vehicle, send
        self._goal = None if target is None else Goal(target)
        self._period, self._timeout = SECOND / options.rate, options.stale_after * SECOND
        setup = Setup(vehicle=vehicle, actuation=controller.actuation, dt=1 / options.rate)
        self.recorder = Recorder(setup, controller, history=RECORDED_STEPS)
        self._timeline = Timeline()
        self._heard = self._stepped = self._overdue = 0
        self._first_recorded: int | None = None
        self._last_recorded = -1
        self._redirect = False
        self._last_in_control = 0
        self._goal_ends: float = 0
        self._commanded_attitude: Any = None

        self.enabled = False
        self.engaged = False
        """Enabled, and the commands act on the vehicle."""
        self.interrupted = False
        """Odometry was lost in flight, so the reference is set aside."""
        self.given_up: str | None = None
        """The diagnosis on which it let go of the vehicle, until it is enabled again."""
        self.stale = False
        self.state: State | None = None
        self.status = Status.DISENGAGED
        self.step_time = 0.0  # s
        self.references = 0
        self.journal: Journal | None = None
        self.path_began = math.nan
        """When the last trajectory began, on the recording's clock [s]."""
        self.on_record: list[Callable[[Recorder], None]] = []
        """Each is called after a step was recorded, and may add to it."""

    def enable(self, on: bool) -> None:
        if not on:
            self.let_go()
        if self.given_up:
            self.controller.reset()  # What it learned as it lost the vehicle would lose it again.
        self._redirect |= self.interrupted
        self.enabled, self.interrupted, self.given_up = on, False, None

    def follow(self, goal: Goal) -> None:
        self._goal, self._redirect, self.interrupted = goal, True, False
        self.references += 1

    def avoid(self, obstacles: list[Obstacle], stamp: int | None) -> None:
        """`stamp` is on the odometry's clock. One from another clock counts as now."""
        time = None
        if stamp is not None and abs(stamp - self.stamp) < _OBSTACLE_SKEW:
            time = (self._timeline.time + stamp - self.stamp) / SECOND
        self.controller.set_obstacles(obstacles, time)

    def forget_goal(self) -> None:
        self._goal = None

    def observe(self, now: int, stamp: int, state: State, obeyed: bool, simulated: bool) -> bool:
        """Answer a state that arrived at `now`, and say whether its stamp was accepted."""
        step = self._timeline.place(stamp)
        if step is Step.DROPPED:
            return False
        if step is Step.REWOUND and simulated:
            _log.warning("Simulated time went back. The learner and the reference start afresh.")
            self.controller.reset()
            self.engaged = self.interrupted = False
            self.given_up = None
            self._goal = self._goal and replace(self._goal, stamp=None)
        elif step is not Step.NEXT and self.engaged:
            self._redirect = self.interrupted = True
        # /clock may trail the odometry that was sent with it.
        self._heard = max(now, stamp) if simulated and stamp - now < LONGEST_GAP else now
        self.state, self.stale, self._overdue = state, False, 0

        was_engaged, self.engaged = self.engaged, self._commands and obeyed
        if self.engaged and (self._redirect or not was_engaged):
            self._hand_over(state, takes_charge=not was_engaged)
        self._step(0, state)
        self._mind_control(was_engaged)
        return True

    def watch(self, now: int) -> None:
        """Call once a period. Takes the safe action while odometry is stale."""
        age = now - self._heard
        if self.state is None or age <= self._timeout:
            return
        # If it was this process that stalled, odometry is waiting, and gets one period to be read.
        self._overdue += 1
        if self._overdue < 2:
            return
        self.stale = True
        if not self.engaged:
            return
        if age > self._patience or self.on_ground:
            self.let_go()
            self.interrupted = True
        elif age - self._stepped >= self._period / 2:
            self._step(age, _NO_STATE)

    def let_go(self) -> None:
        """Send a last command that does little harm if a driver goes on holding it."""
        if not self.engaged or self.state is None:
            return
        vehicle, self.engaged = self.vehicle, False
        weight = (self.controller.belief.mass or vehicle.mass) / vehicle.mass
        lift = _PARTING_THRUST * weight if math.isfinite(weight) else _PARTING_THRUST
        fractions = vehicle.hover_fractions * (0 if self.on_ground else lift)
        parting = command_of(vehicle, fractions, self.state.voltage)
        parting.quaternion_wxyz = levelled(self._commanded_attitude)
        self._send(parting, self._stamp())
        self.status = Status.DISENGAGED

    def flight(self) -> Flight | None:
        """The steps in which the controller was in charge, if there were any."""
        return None if self._first_recorded is None else self.recorder.flight()

    @property
    def past_goal(self) -> bool:
        """Whether the controller has the last goal, and a trajectory's time has run out."""
        return not self._redirect and self._timeline.time > self._goal_ends

    @property
    def stamp(self) -> int:
        """Of the last odometry."""
        return self._timeline.stamp or 0

    @property
    def diagnosis(self) -> str | None:
        return self.given_up or self.controller.diagnosis

    @property
    def on_ground(self) -> bool:
        """A vehicle that presses against a wall is in contact too, and must keep its thrust."""
        return self.status is Status.CONTACT and self.controller.diagnosis == Cause.GROUND.value

    @property
    def _commands(self) -> bool:
        return self.enabled and not self.given_up

    def _hand_over(self, state: State, takes_charge: bool) -> None:
        """On taking charge, nothing is joined halfway: a stamp counts only if it is yet to come."""
        goal, self._redirect = self._goal, False
        self._goal_ends = now = self._timeline.time
        if goal is None or self.interrupted or (takes_charge and goal.moves):
            self.controller.set_reference(state.position)
            return
        time = None
        if goal.stamp is not None and (goal.stamp > self.stamp or not takes_charge):
            time = (self._timeline.time + goal.stamp - self.stamp) / SECOND
        goal.hand_to(self.controller, time)
        if isinstance(goal.target, Trajectory):
            began = now if time is None else round(time * SECOND)
            first = now if self._first_recorded is None else self._first_recorded
            self._goal_ends = began + goal.target.duration * SECOND
            self.path_began = (began - first) / SECOND
        if goal.once or goal.moves:
            self._goal = None

    def _mind_control(self, was_engaged: bool) -> None:
        """Take the safe action when control is lost.

        An autopilot is handed the vehicle at once. Bare rotors have nothing to catch it, so there
        the controller gets as long to recover as odometry gets to return, or to be usable again.
        """
        time, lost = self._timeline.time, self.engaged and self.status.value in TAKE_OVER
        if not (lost and was_engaged):
            self._last_in_control = time
        at_once = self.status is Status.OUT_OF_CONTROL and self.controller.actuation != "rotors"
        patience = 0 if at_once else self._patience
        if lost and time - self._last_in_control >= patience:
            self.given_up = self.controller.diagnosis or "The cause is not known."
            self.let_go()

    def _stamp(self) -> int:
        return self.stamp + self._stepped

    def _step(self, age: int, state: State) -> None:
        """One step, `age` after the last odometry."""
        self._stepped, time = age, self._timeline.time + age
        began = perf_counter()
        command = self.controller.step(time / SECOND, state, engaged=self.engaged)
        self.status, self.step_time = command.status, perf_counter() - began
        self._commanded_attitude = command.quaternion_wxyz
        if self._commands:
            self._send(command, self._stamp())
        if self.engaged and time > self._last_recorded:
            if self._first_recorded is None:
                self._first_recorded = time
            self._last_recorded, elapsed = time, (time - self._first_recorded) / SECOND
            aim = math.nan if self.status is Status.STATE_LOST else self.controller.reference
            self.recorder.add(elapsed, state, command, aim, self.step_time)
            for add in self.on_record:
                add(self.recorder)
            if self.journal:
                self.journal.add()
