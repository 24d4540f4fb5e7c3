"""`gustline fly --sim ardupilot` and `--sim px4`."""

import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import msgspec

from gustline.control import Belief
from gustline.files.documents import require
from gustline.firmware.lockstep import Crashed
from gustline.firmware.sortie import Sortie, require_above_ground
from gustline.link.findings import LinkError
from gustline.link.mavlink.options import MavlinkOptions
from gustline.sim.flight import Crash, Flight
from gustline.sim.plant import SimulatorError
from gustline.sim.recipe import Recipe

_LOG_CLOSES = 2.0  # s after disarming


class Outcome(NamedTuple):
    flight: Flight
    belief: Belief
    account: str
    """What the firmware did, in a line."""


def fly_recipe(
    recipe: Recipe, place: Callable[[str], Path], progress: Callable[[float], None] | None
) -> Outcome:
    """Take off, fly and land. The firmware's own log is copied to the `place` of its name."""
    vehicle, trajectory, scenario, settings = recipe.load()
    require(not recipe.actuation, "the link chooses the actuation of firmware; drop --actuation.")
    require_above_ground(trajectory)
    options = MavlinkOptions(
        rate=recipe.control_rate, delay=recipe.delay, learner=recipe.learner, model=recipe.model
    )
    parameters = recipe.firmware_parameters
    with Sortie(
        recipe.sim, vehicle, scenario, options, settings=settings, parameters=parameters
    ) as sortie:
        try:
            sortie.launch(trajectory)
            flight = sortie.follow(trajectory, recipe.duration, progress or (lambda share: None))
        except (Crashed, LinkError) as error:
            raise SimulatorError(f"before the trajectory, {error}") from None
        link, ending = sortie.link, "did not land"
        belief = link.supervisor.controller.belief
        if not flight.crash:
            try:
                sortie.land()
                ending = "landed and disarmed"
                link.wait(_LOG_CLOSES)
            except (Crashed, LinkError) as error:
                flight = replace(flight, crash=Crash(time=sortie.time, cause=f"landing, {error}"))
        sortie.lockstep.program.stop()
        if log := sortie.lockstep.backend.log():
            shutil.copyfile(log, place(f"autopilot{log.suffix.lower()}"))
        account = f"{link.connection.title}: took off, and {ending}"
    setup = msgspec.structs.replace(flight.setup, command=recipe.command)
    return Outcome(replace(flight, setup=setup), belief, account)
