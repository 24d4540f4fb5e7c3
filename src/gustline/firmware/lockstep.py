"""A firmware and the plant, taking turns. To a MAVLink link it is the wire and the clock."""

from collections import deque
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from importlib import import_module
from typing import Self

import numpy as np

from gustline.files.documents import require
from gustline.firmware.backend import Backend
from gustline.firmware.program import Program, locate
from gustline.firmware.world import World
from gustline.sim.avionics.parts import Link
from gustline.sim.scenario import Scenario
from gustline.vehicle import Vehicle

_BACKENDS = {"ardupilot": "ArduCopterBackend", "px4": "PX4Backend"}


class Crashed(Exception):
    """The plant has crashed, and goes no further."""


class _Lane:
    """One direction of the link. Packets keep their order."""

    def __init__(self, delay: float, link: Link, random: np.random.Generator) -> None:
        self._delay, self._link, self._random = delay * 1e6, link, random
        self._under_way: deque[tuple[float, bytes]] = deque()

    def put(self, now: int, packet: bytes) -> None:
        luck, haste = self._random.random(2).tolist()
        if luck >= self._link.loss:
            delay = self._delay * (1 + self._link.jitter * (2 * haste - 1))
            self._under_way.append((now + delay, packet))

    def take(self, now: int) -> list[bytes]:
        arrived = []
        while self._under_way and self._under_way[0][0] <= now:
            arrived.append(self._under_way.popleft()[1])
        return arrived


class Lockstep:
    """A `Wire`. Use it in `with`, which ends the firmware."""

    def __init__(
        self,
        sim: str,
        vehicle: Vehicle,
        scenario: Scenario,
        parameters: Mapping[str, float] | None = None,
    ) -> None:
        kind = backend_named(sim)
        path = locate(kind.NAME, kind.VARIABLE)
        self.sim, self.vehicle, self.scenario = sim, vehicle, scenario
        self.world = World(vehicle, scenario, kind.PERIOD)
        link = scenario.link or Link(state_delay=0.0, command_delay=0.0, loss=0.0)
        random = np.random.default_rng([scenario.seed, 1])
        self._down = _Lane(link.state_delay, link, random)
        self._up = _Lane(link.command_delay, link, random)
        self.cut = False
        """While set, nothing passes either way."""
        self.on_packet: list[Callable[[bytes], None]] = []
        """Each is shown what the firmware sends, even while the link is cut."""
        with ExitStack() as stack:
            self.program = Program(kind.NAME, path)
            stack.callback(self.program.close)
            self.backend = kind(self.program, vehicle, parameters or {})
            stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.program.close()

    def now(self) -> int:
        return 1000 * self.world.now

    def read(self, timeout: float) -> bytes:
        world = self.world
        end = world.now + timeout * 1e6
        while not (arrived := self._down.take(world.now)) and world.now < end:
            self._step()
        return b"".join(arrived)

    def write(self, packet: bytes) -> None:
        if not self.cut:
            self._up.put(self.world.now, packet)

    def close(self) -> None:
        """The link leaves. The firmware flies on."""

    def run(self, seconds: float) -> None:
        """Let time pass with nobody on the link."""
        end = self.world.now + seconds * 1e6
        while self.world.now < end:
            self.read((end - self.world.now) / 1e6)

    def _step(self) -> None:
        world, backend = self.world, self.backend
        if world.crash:
            raise Crashed(world.crash.cause)
        for packet in self._up.take(world.now):
            backend.send(packet)
        throttles = backend.step(world.now, world.sense())
        for packet in backend.receive():
            for listener in self.on_packet:
                listener(packet)
            if not self.cut:
                self._down.put(world.now, packet)
        world.advance(throttles)


def backend_named(sim: str) -> type[Backend]:
    require(sim in _BACKENDS, f"the firmware is {sim!r}; choose from {', '.join(_BACKENDS)}.")
    return getattr(import_module(f"gustline.firmware.{sim}"), _BACKENDS[sim])
