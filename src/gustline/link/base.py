"""A link to an autopilot, whatever carries it: the loop, the hand-back, and the Python API."""

import logging
import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial, wraps
from typing import Any, Self, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from gustline.control import Controller, Setpoint
from gustline.control.arguments import is_plausible
from gustline.files.documents import require
from gustline.link.baton import Baton
from gustline.link.clock import SECOND
from gustline.link.contact import Contact
from gustline.link.findings import Finding, LinkError, NotReady
from gustline.link.goals import Goal
from gustline.link.jumps import Jumps
from gustline.link.supervisor import Supervisor
from gustline.sim.flight import Flight
from gustline.sim.recorder import Recorder
from gustline.trajectory import Trajectory
from gustline.vehicle import Array, Command, State, Vehicle

_log = logging.getLogger(__name__)

_BLIND_FOR = 3 * SECOND // 10  # An autopilot sees better than a model does, so it is soon asked.
_NEAR = 0.3  # m, from which a path is simply joined
_STILL = 0.02  # m, that a reference at rest moves over the horizon
_MOST_GOALS = 64
_CATCH_UP = 0.2  # s, after which what was heard before a compilation is out of the way

_Method = TypeVar("_Method", bound=Callable[..., Any])


def exclusive(method: _Method) -> _Method:
    """For a method of a `Link` that must not run beside the thread of `keep_alive`."""

    @wraps(method)
    def guarded(link: "Link", *arguments: Any, **keywords: Any) -> Any:
        with link._baton.held():
            return method(link, *arguments, **keywords)

    return cast(_Method, guarded)


class Link(ABC):
    """A transport fills in the abstract methods, and passes each state to `_observe`."""

    def __init__(self, contact: Contact, controller: Controller, vehicle: Vehicle) -> None:
        self._contact, options = contact, contact.options
        self.now, self.options, self.complaints = contact.now, options, contact.complaints
        self.supervisor = Supervisor(controller, vehicle, None, options, self._send, _BLIND_FOR)
        self.supervisor.on_record.append(self._record_throttles)
        self.overruled = False
        """Whether a pilot or a failsafe took the vehicle. Gustline then asks nothing of it."""
        self.ending: str | None = None
        """Why Gustline lost or gave up the vehicle, unless it was told to."""
        self.each_period: list[Callable[[], None]] = []
        self.after_close = ExitStack()
        self._goals: deque[Goal] = deque(maxlen=_MOST_GOALS)
        self._baton, self._jumps = Baton(), Jumps()
        self._tick_due, self._began = 0, self.now()
        self._was_engaged = self._hand_back_asked = self._closed = self._disconnected = False

    @property
    @abstractmethod
    def mode(self) -> str:
        """The autopilot's own name for what it is doing."""

    @abstractmethod
    def _check(self, patience: float) -> list[Finding]: ...

    @abstractmethod
    def _receive(self, timeout: float) -> None:
        """Wait up to `timeout` [s] for packets, and act on them. Time passes nowhere else."""

    @abstractmethod
    def _send(self, command: Command, stamp: int) -> None: ...

    @abstractmethod
    def _release(self) -> None:
        """Gustline has let go: ask the autopilot to hold, unless a pilot has it. Does not wait."""

    @abstractmethod
    def _disconnect(self) -> None:
        """See the hand-back through, by `wait` if need be, and close the transport."""

    def _sent_throttles(self) -> Array | None:
        """What the autopilot last sent to its ESCs, for `identify`."""
        return None

    @exclusive
    def check(self, patience: float = 0.0) -> list[Finding]:
        """What is wrong. For `patience` [s] it waits for what time may cure."""
        self._require_idle("check")
        return self._check(patience)

    @exclusive
    def set_parameters(self, values: Mapping[str, float]) -> None:
        self._require_idle("set parameters")
        self._contact.set_parameters(values)

    def set_reference(self, target: Trajectory | Setpoint | ArrayLike) -> None:
        """Fly this from now on, or from when Gustline takes charge."""
        if not isinstance(target, Trajectory | Setpoint):
            target = Setpoint(position=target)
        self._goals.append(Goal(target))

    def stop(self) -> None:
        """Brake, and hold the place where that ends."""
        self._goals.append(Goal(Controller.stop))

    def climb(self, height: float) -> None:
        """By `height` [m], under Gustline's control."""
        require(0 < height <= 1e4, f"the height is {height}; give metres above the vehicle.")
        self._goals.append(Goal(partial(Controller.take_off, height=height), once=True))

    def descend(self) -> None:
        """Under Gustline's control, until the ground carries the vehicle."""
        self._goals.append(Goal(Controller.land))

    @property
    def engaged(self) -> bool:
        """Whether Gustline flies the vehicle."""
        return self.supervisor.engaged

    @property
    def state(self) -> State | None:
        return self.supervisor.state

    @property
    def time(self) -> float:
        """Since the link was made [s]."""
        return (self.now() - self._began) / SECOND

    @property
    def delay(self) -> float:
        """From a state's stamp until its command acts, as measured [s]."""
        return self._contact.delay

    @property
    def finished(self) -> bool:
        """Whether the reference has come to the end of what it was given, and to rest."""
        supervisor = self.supervisor
        if self._goals or not supervisor.engaged or not supervisor.past_goal:
            return False
        return bool(np.ptp(supervisor.controller.reference_path, axis=0).max() < _STILL)

    @exclusive
    def flight(self) -> Flight | None:
        """The steps in which Gustline was in charge, if there were any."""
        return self.supervisor.flight()

    @exclusive
    def wait(self, seconds: float = math.inf, until: Callable[[], object] = bool) -> bool:
        """Fly on for `seconds`, or `until` that holds. Says whether it does."""
        end = self.now() + seconds * SECOND
        while not until():
            if self.now() >= end:
                return False
            self._turn()
        return True

    @exclusive
    def fly(self, trajectory: Trajectory) -> bool:
        """Go to its start, and fly it. False if Gustline was not in charge to its end."""
        *start, yaw = trajectory.evaluate(0.0)
        is_far = self.state is not None and math.dist(self.state.position, start) > _NEAR
        for target in [Setpoint(position=start, yaw=yaw)] * is_far + [trajectory]:
            if self.engaged:
                self.set_reference(target)
                self.wait(until=lambda: self.finished or not self.engaged)
        return self.engaged

    def hand_back(self, reason: str | None = None) -> None:
        """Let go, and have the autopilot hold the vehicle."""
        self._hand_back_asked = True  # for another thread that is in the middle of `fly`
        with self._baton.held():
            self._hand_back_asked = False
            if self.engaged:
                self.ending = reason
            self.supervisor.let_go()
            self.supervisor.enabled = False
            self._mind_release(asked=True)

    def keep_alive(self) -> None:
        """From now on, fly on in a thread of its own between calls."""
        self._baton.keep(self._turn_or_hand_back)

    @exclusive
    def close(self) -> None:
        """Hand back, and disconnect."""
        if self._closed:
            return
        self._closed = True
        self._baton.retire()
        with self.after_close:
            self.after_close.callback(setattr, self, "_disconnected", True)
            try:
                self.hand_back()
            finally:
                self._disconnect()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _observe(self, stamp: int, state: State, obeyed: bool, reset: bool = False) -> None:
        """Answer a state. `stamp` is on the vehicle's clock [ns]; `reset` is as it says."""
        if not is_plausible(state):
            self.complaints.add("a state", "it is not finite, or no vehicle could move so")
            return
        if (jump := self._jumps.judge(stamp, state, reset)) and self.engaged:
            self.hand_back(jump)
        accepted = self.supervisor.observe(self.now(), stamp, state, obeyed, simulated=False)
        if self.engaged and not accepted:  # Before that, it only follows a pause for the checks.
            self.complaints.add("a state", "its stamp does not follow the last one")
        self._mind_release()

    def _yield(self, reason: str) -> None:
        """Someone else has the vehicle: fall silent, with no parting command and no request."""
        self.ending = reason
        self.supervisor.enabled = self.supervisor.engaged = self._was_engaged = False
        self._forget_goals()

    def _require_ready(self) -> None:
        self.wait(_CATCH_UP)
        if not self._contact.passed and (findings := self.check()) and not self._contact.passed:
            raise NotReady(findings)

    def _require_idle(self, action: str) -> None:
        if self.engaged:
            raise LinkError(f"Gustline cannot {action} while it flies. Hand back first.")

    def _turn(self) -> None:
        if self._disconnected:
            raise LinkError("the link is closed.")
        if self._hand_back_asked:
            self.hand_back()
        while self._goals:
            self.supervisor.follow(self._goals[0])
            self._goals.popleft()  # Only now, or `finished` could hold in another thread.
        self._receive(max(self._tick_due - self.now(), 0) / SECOND)
        if (now := self.now()) >= self._tick_due:
            self._tick_due = now + round(SECOND / self.options.rate)
            self.supervisor.watch(now)
            self._mind_release()
            for task in tuple(self.each_period):
                task()

    def _turn_or_hand_back(self) -> None:
        try:
            self._turn()
        except Exception as error:
            if not self.engaged:
                raise
            # The thread lives on, to see the hand-back through.
            self.hand_back(f"Gustline failed: {error!r}.")
            _log.exception("Gustline failed, and let go of the vehicle.")

    def _mind_release(self, asked: bool = False) -> None:
        supervisor = self.supervisor
        was_engaged, self._was_engaged = self._was_engaged, self.engaged
        if not was_engaged or self.engaged:
            return
        if supervisor.given_up and not asked:
            self.ending = f"Control was lost. {supervisor.given_up}"
        elif not asked:
            self.ending = "No state arrived." if supervisor.stale else "It stopped obeying."
        supervisor.enabled = False
        self._forget_goals()
        self._release()

    def _forget_goals(self) -> None:
        """When Gustline next takes charge it holds, and resumes nothing unasked."""
        self._goals.clear()
        self.supervisor.forget_goal()

    def _record_throttles(self, recorder: Recorder) -> None:
        if (throttles := self._sent_throttles()) is not None:
            recorder.add_throttles(throttles)
