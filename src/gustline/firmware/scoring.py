"""Records the steps of a link, beside the plant's truth and against the trajectory itself."""

from typing import Any

from gustline.firmware.world import World
from gustline.link.supervisor import Supervisor
from gustline.sim.flight import Setup
from gustline.sim.recorder import Recorder
from gustline.trajectory import Trajectory
from gustline.vehicle import Command, State


class ScoringRecorder(Recorder):
    """Its time is the trajectory's, which starts with the scenario. Earlier steps are left out."""

    def __init__(
        self, setup: Setup, supervisor: Supervisor, world: World, trajectory: Trajectory
    ) -> None:
        super().__init__(setup, supervisor.controller)
        self._supervisor, self._world, self._trajectory = supervisor, world, trajectory
        self._ahead: float | None = None  # s, the trajectory's clock of the supervisor's
        self.last: int | None = None
        """The time of the last step, on the world's clock [µs]."""

    def add(
        self, time: float, state: State, command: Command, reference: Any, step_time: float
    ) -> None:
        world = self._world
        if self._ahead is None:
            self._ahead = (self._supervisor.stamp / 1000 - world.began) / 1e6 - time
        if (time := time + self._ahead) < 0:
            return
        now = world.began + round(time * 1e6)
        if self.last is not None:
            self.add_throttles(world.mean_throttles(self.last, now))
        self.last, moment = now, world.at(now)
        super().add(time, state, command, self._trajectory.evaluate(time)[:3], step_time)
        self.add_truth(moment.state, moment.conditions, None)
        self.add_throttles(moment.throttles)
