"""From the step's `Output` to the `Command` that `step` returns."""

from typing import Any

from gustline import jit
from gustline.control.signals import STATUSES, Output
from gustline.vehicle import Command


class CommandReader:
    def __init__(self, routine: jit.Routine, with_speeds: bool) -> None:
        self._routine, self._with_speeds = routine, with_speeds
        output = routine.record(Output)
        self._vectors = (
            *(output.thrust_fractions, output.rotor_speeds, output.throttles),
            *(output.body_rates, output.quaternion_wxyz),
        )
        scalars = "collective_thrust", "collective_throttle", "status"
        self._scalars = [jit.cells(routine[f"Output.{name}"]) for name in scalars]

    def __reduce__(self) -> tuple[Any, ...]:
        return CommandReader, (self._routine, self._with_speeds)

    def read(self) -> Command:
        fractions, speeds, throttles, body_rates, attitude = self._vectors
        thrust, throttle, status = self._scalars
        return Command(
            fractions.copy(),
            speeds.copy() if self._with_speeds else None,
            throttles.copy(),
            thrust[0],
            throttle[0],
            body_rates.copy(),
            STATUSES[int(status[0])],
            attitude.copy(),
        )
