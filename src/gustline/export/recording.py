"""The controller's program, with what only C needs of it, and its memory before the first step."""

import copy
from dataclasses import dataclass

import casadi as ca
import numpy as np

from gustline import jit
from gustline.control import Controller
from gustline.control.estimation.state import Taught
from gustline.control.given import GivenVehicle
from gustline.control.learning.learner import CurveLearner
from gustline.control.learning.observation import Observed
from gustline.control.model.adaptive import AdaptiveForm
from gustline.control.reference.obstacles import SERIALS, Reported
from gustline.control.set_up import reserved
from gustline.control.signals import Sample
from gustline.control.step import record_step
from gustline.export.belief import record_belief
from gustline.export.checks import record_checks
from gustline.gp.recursive import update_function
from gustline.vehicle import Array

_LARGEST_WEIGHT = 1e30


@dataclass(frozen=True)
class Recording:
    program: jit.Program
    memory: Array
    """In the target's precision."""


def record(controller: Controller, target: jit.Target) -> Recording:
    """As the controller would be after a `reset`, with nowhere to go and no obstacles."""
    structure, twin = controller._structure, copy.deepcopy(controller)
    twin._code = jit.compiled(record_step, structure, target=target)
    twin._start(None)

    record_step(program := jit.Program(target), structure)
    shared = program.size
    record_checks(program, structure.formulation.motor_lag)
    if isinstance(structure.form, AdaptiveForm):
        record_belief(program, structure.form, structure.actuation == "rates")
    _record_conversions(program)
    starts = {}
    if structure.observed:
        starts = _record_recursion(program, twin._learning._pupil.learner)  # type: ignore[attr-defined]

    memory = np.zeros(program.memory_size, target.real)
    memory[:shared] = twin._routine.memory[:shared]
    for name, values in starts.items():
        memory[program.arrays[name].offset :][: len(values)] = values
    return Recording(program, memory)


def _record_conversions(program: jit.Program) -> None:
    @program.procedure
    def share_applied() -> None:
        """From the collective thrust [N] to the mean thrust fraction."""
        applied, vehicle = reserved(program, Sample).applied, reserved(program, GivenVehicle)
        applied[0] /= vehicle.max_thrust * program.sizes["rotors"]

    if program.sizes["obstacles"]:

        @program.procedure
        def note_obstacles() -> None:
            reported = reserved(program, Reported)
            reported.serial = jit.select(reported.serial < SERIALS - 1, reported.serial + 1, 0.0)


def _record_recursion(program: jit.Program, learner: CurveLearner) -> dict[str, Array]:
    """The procedure `learn`, which is `rgp`'s update. Returns the first values of its arrays."""
    seen, taught = reserved(program, Observed), reserved(program, Taught)
    starts: dict[str, Array] = {}

    @program.procedure
    def learn() -> None:
        for axis, process in enumerate(learner._processes):
            update, views = update_function(len(process.points)), {}
            for name in update.name_in() + update.name_out():
                first = starts[f"rgp{axis}.{name}"] = process._step[name]
                views[name] = program.array(f"rgp{axis}.{name}", len(first))
            x, y = seen.body_velocity[axis], seen.acceleration[axis]
            with jit.when(seen.valid & (abs(x + y) < np.inf)):
                views["observation"][0], views["observation"][1] = x, y
                jit.call(update, *views.values())
                for name in ("mean", "covariance"):
                    jit.copy(views[name], views[f"next_{name}"])
                weights, old = jit.read(views["weights"]), taught.parameters[learner._weights[axis]]
                sound = ca.norm_2(weights) < _LARGEST_WEIGHT
                jit.assign((old, ca.if_else(sound, weights, jit.read(old))))

    return starts
