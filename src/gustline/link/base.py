"""A link to an autopilot, whatever carries it: the loop, the hand-back, and the Python API."""

import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Self

from numpy.typing import ArrayLike

from gustline.control import Controller, Setpoint
from gustline.link.clock import SECOND, Clock
from gustline.link.complaints import Complaints
from gustline.link.goals import Goal
from gustline.link.options import LinkOptions
from gustline.link.supervisor import Supervisor
from gustline.sim.flight import Flight
from gustline.trajectory import Trajectory
from gustline.vehicle import Command, State, Vehicle


class Link(ABC):
    """A transport fills in the abstract methods, and passes each state to `_observe`."""

    def __init__(
        self, clock: Clock, controller: Controller, vehicle: Vehicle, options: LinkOptions
    ) -> None:
        self.clock, self.options = clock, options
        self.supervisor = Supervisor(controller, vehicle, None, options, self._send)
        self.complaints = Complaints()
        self.delay = math.nan
        """From a state's stamp until its command arrives, as last measured [s]."""
        self.each_period: list[Callable[[], None]] = []
        self._goals: deque[Goal] = deque()
        self._tick_due = 0
        self._was_engaged = False

    @property
    @abstractmethod
    def mode(self) -> str:
        """The autopilot's own name for what it is doing."""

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

    def _observe(self, stamp: int, state: State, obeyed: bool) -> None:
        """Answer a state. `stamp` is on the vehicle's clock [ns]."""
        if not self.supervisor.observe(self.clock.now(), stamp, state, obeyed, simulated=False):
            self.complaints.add("a state", "its stamp does not follow the last one")
        self._mind_release()

    def set_reference(self, target: Trajectory | Setpoint | ArrayLike) -> None:
        """Fly this from now on, or from when Gustline takes charge."""
        is_position = not isinstance(target, Trajectory | Setpoint)
        self._goals.append(Goal(Setpoint(position=target) if is_position else target))  # type: ignore[arg-type]

    def stop(self) -> None:
        """Brake, and hold the place where that ends."""
        self._goals.append(Goal(Controller.stop))

    def climb(self, height: float) -> None:
        """By `height` [m], under Gustline's control."""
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

    def flight(self) -> Flight | None:
        """The steps in which Gustline was in charge, if there were any."""
        return self.supervisor.flight()

    def wait(self, seconds: float = math.inf, until: Callable[[], object] = bool) -> bool:
        """Fly on for `seconds`, or `until` that holds. Says whether it does."""
        end = self.clock.now() + seconds * SECOND
        while not until():
            if self.clock.now() >= end:
                return False
            self._turn()
        return True

    def hand_back(self) -> None:
        """Let go, and have the autopilot hold the vehicle."""
        self.supervisor.enable(False)
        self._mind_release()

    def close(self) -> None:
        try:
            self.hand_back()
        finally:
            self._disconnect()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _turn(self) -> None:
        while self._goals:
            self.supervisor.follow(self._goals.popleft())
        self._receive(max(self._tick_due - self.clock.now(), 0) / SECOND)
        if (now := self.clock.now()) >= self._tick_due:
            self._tick_due = now + round(SECOND / self.options.rate)
            self.supervisor.watch(now)
            self._mind_release()
            for task in self.each_period:
                task()

    def _mind_release(self) -> None:
        was_engaged, self._was_engaged = self._was_engaged, self.engaged
        if was_engaged and not self.engaged:
            self.supervisor.enabled = False
            self._release()
