"""A whole flight on firmware: start it, check it, take off, fly a trajectory, and land."""

import math
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Self

import numpy as np
from msgspec.structs import replace

from gustline.control import Setpoint, Settings
from gustline.files.documents import require
from gustline.firmware.lockstep import Crashed, Lockstep
from gustline.firmware.scoring import ScoringRecorder
from gustline.link.clock import SECOND
from gustline.link.findings import LinkError, NotReady
from gustline.link.goals import Goal
from gustline.link.mavlink.link import MavlinkLink
from gustline.link.mavlink.options import MavlinkOptions
from gustline.sim.flight import Crash, Flight, Setup
from gustline.sim.scenario import Scenario
from gustline.trajectory import Trajectory
from gustline.vehicle import Vehicle

_WARM_UP = 120.0  # s, at most, for its estimator
_HOVER = 3.0  # s, at the trajectory's start
_LOWEST = 0.2  # m
_SLOWEST = 0.2  # m/s, on the way to the start


class Sortie:
    """Once made, the firmware has passed the link's checks. Use it in `with`.

    `parameters` are the firmware's own. Gustline is given the `believed` vehicle, by default the
    true one, and `settings` in place of those that the options name.
    """

    def __init__(
        self,
        sim: str,
        vehicle: Vehicle,
        scenario: Scenario,
        options: MavlinkOptions | None = None,
        *,
        believed: Vehicle | None = None,
        settings: Settings | None = None,
        parameters: Mapping[str, float] | None = None,
    ) -> None:
        options = replace(options or MavlinkOptions(), patience=_WARM_UP)
        with ExitStack() as stack:
            self.lockstep = stack.enter_context(Lockstep(sim, vehicle, scenario, parameters))
            if settings:
                settings.save(path := self.lockstep.program.folder / "settings.toml")
                options = replace(options, settings=str(path))
            self.lockstep.run(self.lockstep.backend.BOOT)
            self.link = link = MavlinkLink(self.lockstep, believed or vehicle, options)
            link.connection.read_parameters(parameters or ())
            for name in (parameters or {}).keys() - link.autopilot.parameters.keys():
                require(False, f"{link.autopilot.NAME} has no parameter {name}.")
            findings = link.check(_WARM_UP)
            if any(finding.refuses for finding in findings):
                raise NotReady(findings)
            stack.pop_all()
        self.world = self.lockstep.world
        self._recorder: ScoringRecorder | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.lockstep.program.close()

    def launch(self, trajectory: Trajectory) -> None:
        """The firmware takes off. Gustline takes over, and hovers at the trajectory's start."""
        link = self.link
        *start, yaw = trajectory.evaluate(0.0).tolist()
        if not link.autopilot.armed:
            link.take_off(start[2])
        link.engage()
        link.set_reference(Setpoint(position=start, yaw=yaw))
        patience = 30 + math.hypot(*start[:2]) / _SLOWEST
        arrived = link.wait(patience, lambda: link.finished or not link.engaged)
        link.wait(_HOVER, lambda: not link.engaged)
        if not (arrived and link.engaged):
            raise LinkError(f"it did not reach the trajectory's start. {link.ending or ''}".strip())

    def begin(self, trajectory: Trajectory, seed: int | None = None) -> None:
        """Start the trajectory, the scenario and the recording. The caller lets time pass."""
        lockstep, supervisor = self.lockstep, self.link.supervisor
        setup = Setup(
            vehicle=lockstep.vehicle,
            scenario=lockstep.scenario if seed is None else replace(lockstep.scenario, seed=seed),
            simulator=lockstep.sim,
            actuation=supervisor.controller.actuation,
            dt=1 / self.link.options.rate,
        )
        self.world.begin(seed)
        self._recorder = ScoringRecorder(setup, supervisor, self.world, trajectory)
        supervisor.recorder = self._recorder
        supervisor.follow(Goal(trajectory, stamp=lockstep.now()))

    @property
    def time(self) -> float:
        """Since `begin` [s]."""
        return (self.lockstep.now() - 1000 * self.world.began) / SECOND

    def flight(self, cause: str | None = None) -> Flight:
        """Since `begin`. `cause` is why it ended early."""
        if not self._recorder or self._recorder.last is None:
            raise LinkError(f"the trajectory was not begun. {cause or ''}".strip())
        return self._recorder.flight(Crash(time=self.time, cause=cause) if cause else None)

    def follow(
        self,
        trajectory: Trajectory,
        duration: float | None = None,
        progress: Callable[[float], None] = lambda share: None,
        seed: int | None = None,
    ) -> Flight:
        """Fly the trajectory after `launch`. If Gustline lets go, the flight ends as a crash."""
        link, duration = self.link, duration or trajectory.duration
        self.begin(trajectory, seed)
        try:
            while link.engaged and (left := duration - self.time) > 1e-6:
                link.wait(min(left, 0.25), lambda: not link.engaged)
                progress(min(self.time / duration, 1.0))
        except Crashed as crash:
            return self.flight(str(crash))
        ending = (link.ending or "").rstrip(".")
        return self.flight(None if link.engaged else f"the autopilot took over. {ending}")

    def land(self) -> None:
        """Gustline brakes, and the firmware lands and disarms."""
        link = self.link
        link.stop()
        link.wait(20.0, lambda: link.finished or not link.engaged)
        link.land(60.0 + 3 * float(self.world.truth.position[2]))


def require_above_ground(trajectory: Trajectory) -> None:
    lowest = trajectory.evaluate(np.linspace(0, trajectory.duration, 1000))[:, 2].min()
    require(
        lowest >= _LOWEST,
        f"firmware takes off from z = 0, and the path comes down to {lowest:.2f} m. Raise it to "
        f"{_LOWEST} m or more with --offset.",
    )
