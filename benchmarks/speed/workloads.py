"""What the solver is given at each step of a flight, and the solvers that are to replay it."""

import dataclasses
from copy import deepcopy
from dataclasses import dataclass
from functools import cache
from types import SimpleNamespace

import numpy as np
from msgspec.structs import replace

from benchmarks.cases import CASES
from benchmarks.peers import acados
from gustline.control import Settings
from gustline.control.model.dynamics import Model
from gustline.control.mpc.problem import TrackingProblem
from gustline.ocp import Problem, Solver


@dataclass(frozen=True, eq=False)
class Workload:
    title: str
    problem: Problem
    flown: SimpleNamespace
    """The controller's own solver's arrays, among them the weights, bounds and intervals."""
    first_input: np.ndarray
    sensed: list
    """The controller's arguments at each step."""
    samples: list
    """The solver's initial state, parameters and reference at each step."""

    seen: list
    """The obstacles that were reported before each step, if any."""

    def gustline(self):
        solver = Solver(self.problem, self.flown.intervals)
        for name in ("weights", "lower", "upper", "penalties"):
            getattr(solver, name)[:] = getattr(self.flown, name)
        return solver

    def acados_solvers(self):
        """One for each way of solving the QP; none where acados is absent."""
        methods = acados.METHODS if acados.HOME else ()
        return [acados.Acados(self.problem, self.flown, method) for method in methods]

    def restart(self, solver):
        solver.restart(self.samples[0][0], self.first_input)


_ARRAYS = ("initial_state", "parameters", "reference", "weights", "penalties", "intervals")
_ARRAYS += ("lower", "upper", "states", "inputs")


class _Eavesdropper:
    def __init__(self, controller):
        self._controller = controller
        self.solver = SimpleNamespace(**{n: controller._routine[f"solver.{n}"] for n in _ARRAYS})
        self.sensed, self.samples, self.seen = [], [], []

    def set_obstacles(self, obstacles):
        self._controller.set_obstacles(obstacles)
        self.seen.append(obstacles)

    def step(self, t, state):
        command, solver = self._controller.step(t, state), self.solver
        given = solver.initial_state, solver.parameters, solver.reference
        self.sensed.append((t, deepcopy(state)))
        self.samples.append(tuple(np.array(array, order="C") for array in given))
        return command


def record(title, case, learner="adaptive", settings=None, duration=20.0, **options):
    controller = case.controller(learner, settings=settings, **options)
    pilot = _Eavesdropper(controller)
    if crash := case.fly(pilot, duration=duration).crash:
        raise RuntimeError(f"the flight for '{title}' crashed: {crash}")
    structure, hover = controller._structure, case.vehicle.hover_fractions
    model = Model(structure.rotor_count, structure.actuation, structure.form)
    problem = TrackingProblem(model, structure.formulation).problem
    # No limits are set, so the peers are not given them either.
    problem = dataclasses.replace(problem, optional_constraints=problem.optional_constraints[:0, :])
    pilot.solver.penalties = pilot.solver.penalties[: problem.soft_constraints.numel()]
    return Workload(title, problem, pilot.solver, hover, pilot.sensed, pilot.samples, pilot.seen)


def thesis_settings(nodes):
    """The thesis' one second of horizon, in this many intervals."""
    settings, interval = Settings.load("thesis"), 1 / nodes
    horizon = replace(
        settings.horizon, nodes=nodes, first_interval=interval, last_interval=interval
    )
    return replace(settings, horizon=horizon)


CASE = CASES["wind"]
PROBLEMS = {
    "Thesis, 5 nodes": ("rgp", thesis_settings(5)),
    "Thesis, 20 nodes": ("rgp", thesis_settings(20)),
    "Default": ("adaptive", None),
}


@cache
def standard(title):
    return record(title, CASE, *PROBLEMS[title])
