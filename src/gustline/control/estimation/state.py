"""What the filter holds, which its prediction and its correction both work on."""

from collections.abc import Callable
from typing import Protocol

import casadi as ca

from gustline import jit
from gustline.control.estimation import noise, process
from gustline.control.estimation.evidence import EvidenceMemory
from gustline.control.estimation.kalman import Kalman
from gustline.control.estimation.unknowns import Unknowns
from gustline.control.signals import SENSORS, Innovations, Setup
from gustline.vehicle.dynamics import QUATERNION, RIGID_STATES, VELOCITY
from gustline.vehicle.rotations import rotation_matrix


class LearningInFilter(Protocol):
    """A learner whose parameters are the filter's last entries."""

    trusted: jit.View
    note_knowledge: Callable[[], None]
    take_back: Callable[[], None]

    def __init__(
        self, program: jit.Program, unknowns: Unknowns, kalman: Kalman, x: jit.View
    ) -> None: ...

    def forget_notes(self) -> None:
        """What is taken back next is what it started with."""

    def note_delay(self, excess: jit.Value) -> None:
        """It is this much longer than stated [s]."""

    def screen(self, F: jit.View, elapsed: jit.Value, known_for: jit.Value) -> None: ...

    def drift(self, elapsed: jit.View, levels: noise.NoiseLevels, gentle: ca.SX) -> None: ...

    def watch_for_shock(self, innovations: Innovations) -> None:
        """Before a correction."""

    def learn(self, elapsed: jit.View, levels: noise.NoiseLevels) -> None:
        """After all of a step's corrections."""


class Taught(jit.Record):
    """The values of a learner outside the filter, which writes them between steps."""

    parameters = jit.field("see the learner's form", "learned")


class FilterStep(jit.Record):
    """What the filter is told of this step."""

    elapsed = jit.field("s")
    sent = jit.field("input", "inputs")  # at the last step
    delay = jit.field("s")  # until that acts
    lead = jit.field("s")  # and then, behind a rate loop, until it turns the vehicle
    position_lag = jit.field("s")  # as believed before this step's correction
    present = jit.field("1 or 0", len(SENSORS))  # given, and not set aside
    inputs_known = jit.flag()
    known_for = jit.field("s")  # the inputs, without a break
    learning = jit.flag()
    blind = jit.flag()  # the model cannot explain the motion, and may not be corrected


class FilterState:
    def __init__(
        self,
        program: jit.Program,
        unknowns: Unknowns,
        setup: Setup,
        term_values: jit.View,
        learning: type[LearningInFilter] | None,
    ) -> None:
        model, self.unknowns = unknowns.model, unknowns
        self.x = program.array("x", unknowns.state.numel())
        self.acting = program.array("u", model.input.numel())
        moving = self.x[: model.moving.numel()]
        self.thrusts = moving[RIGID_STATES:]
        self.windup = self.x[len(moving) + unknowns.loop.turning.numel() :]
        kalman = self.kalman = Kalman(program, unknowns.size, unknowns.moving)
        self.parameters_held = kalman.hold_all_from(unknowns.first_parameter)
        self.learning = learning(program, unknowns, kalman, moving) if learning else None
        taught = program.record(Taught).read_only.parameters
        self.learned = kalman.mean[unknowns.first_parameter :] if learning else taught
        self.steady = kalman.mean[unknowns.moving :]
        outside = taught[: unknowns.taught.numel()]
        terms = [term_values] if model.terms else []
        self.here = [self.x, self.steady, outside, setup.constants, *terms, self.acting]
        """The views of `process.point`."""
        self.step, self.evidence = program.record(FilterStep), program.record(EvidenceMemory)
        self.noise = noise.NoiseEstimator(program)

    def at(self, expression: ca.SX, point: list[jit.View] | None = None) -> ca.SX:
        """An expression of the model and the unknowns, at the present estimate or at `point`."""
        places = zip(process.point(self.unknowns), point or self.here, strict=True)
        return jit.at(expression, *places)

    def level(self, name: str) -> ca.SX:
        """For each axis, the variance that `noise.LEVELS` calls `name`."""
        return self.noise.levels.variance(name)

    def variances(self, name: str) -> jit.View:
        return self.kalman.covariance.diagonal[self.unknowns.places[name]]

    @property
    def up(self) -> ca.SX:
        """In the body frame."""
        return rotation_matrix(jit.read(self.x[QUATERNION]))[2, :].T

    @property
    def acceleration(self) -> ca.SX:
        """In the world frame."""
        return self.at(process.derivative(self.unknowns)[VELOCITY])
