"""What a firmware offers to the lockstep."""

from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar, Protocol

from gustline.firmware.program import Program
from gustline.vehicle import Array, State, Vehicle


class Backend(Protocol):
    """A firmware that is set up for a vehicle. Its clock is the simulation's."""

    NAME: ClassVar[str]
    VARIABLE: ClassVar[str]
    """The environment variable that names its program."""
    PERIOD: ClassVar[int]
    """Of one step [µs], 1000 or more."""
    BOOT: ClassVar[float]
    """The time [s] before which connecting is of no use."""

    def __init__(self, program: Program, vehicle: Vehicle, parameters: Mapping[str, float]) -> None:
        """Start the program, set up as `--check` demands. `parameters` replace any of that."""

    def step(self, microseconds: int, sensed: State) -> Array:
        """Show it the vehicle at this time. It answers with throttles, in the vehicle's order."""

    def receive(self) -> list[bytes]:
        """The MAVLink packets that it has sent since the last call. Does not wait."""

    def send(self, packet: bytes) -> None: ...

    def log(self) -> Path | None:
        """Its own log of the flight, in the program's folder."""
