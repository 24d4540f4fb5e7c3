"""The whole control step: its stages in order, and the records that pass between them."""

from dataclasses import dataclass

from gustline import jit
from gustline.control import signals, timing
from gustline.control.arguments import admit
from gustline.control.estimation.stage import Estimation, reserve_scratch
from gustline.control.estimation.unknowns import Unknowns
from gustline.control.learning.adaptation import Adaptation
from gustline.control.learning.observation import observe
from gustline.control.model.adaptive import AdaptiveForm
from gustline.control.model.dynamics import Discrepancy, Inputs, Model, Term
from gustline.control.model.terms import TermValues
from gustline.control.monitor.stage import Monitor
from gustline.control.mpc.problem import Formulation
from gustline.control.mpc.stage import Optimiser
from gustline.control.output.stage import Actuator
from gustline.control.reference.navigator import Navigator
from gustline.control.reference.preview import Preview
from gustline.control.reference.shelf import SHELF_SHAPES
from gustline.control.set_up import SetUp


@dataclass(frozen=True)
class Structure:
    """All that decides the compiled code. Every other value is a number in its memory."""

    rotor_count: int
    actuation: Inputs
    form: Discrepancy
    observed: bool  # a learner outside the filter is told what the physics did not explain
    feedforward: bool
    formulation: Formulation
    terms: tuple[Term, ...] = ()
    obstacles: int = 0  # the room for them
    history: int = 256  # of the commands that were sent


def record_step(program: jit.Program, structure: Structure) -> None:
    model = Model(structure.rotor_count, structure.actuation, structure.form, structure.terms)
    program.sizes |= model.sizes | structure.formulation.sizes | {"obstacles": structure.obstacles}
    program.sizes["history"] = structure.history
    terms = TermValues(program, model)
    setup = program.record(signals.Setup).read_only
    sample = program.record(signals.Sample)
    estimate, forecast = program.record(signals.Estimate), program.record(signals.Forecast)
    innovations = program.record(signals.Innovations)
    verdict, targets = program.record(signals.Verdict), program.record(signals.Targets)
    plan, output = program.record(signals.Plan), program.record(signals.Output)

    # The filter and the solver first, so that all scratch arrays fit into one stretch.
    reserve_scratch(program, unknowns := Unknowns(model))
    mpc = Optimiser(program, model, terms, setup, structure.formulation, plan)
    learning = Adaptation if isinstance(structure.form, AdaptiveForm) else None
    estimation = Estimation(
        program, unknowns, terms, setup, learning, estimate, innovations, forecast
    )
    monitor = Monitor(program, model, setup, verdict, integrates=learning is not None)
    reference = Preview(program, model, setup, structure.feedforward, forecast.read_only, targets)
    actuator = Actuator(program, model, setup, output)
    set_up = SetUp(program, model, setup, mpc)
    # Only the stage that was just given a record can write it.
    estimate, forecast, verdict = estimate.read_only, forecast.read_only, verdict.read_only
    arguments, sample, targets, plan = sample, sample.read_only, targets.read_only, plan.read_only
    memory, clock = signals.Memory(verdict, mpc.amend(targets), output.read_only), estimation.clock
    navigator = Navigator(program, model, setup, reference, set_up, clock, forecast, targets)

    def step(*trajectories: jit.View) -> None:
        admit(arguments)
        estimation.run(sample, memory)
        if structure.observed:
            observe(program, model, setup, estimate)
        monitor.run(sample, estimate, forecast, memory)
        navigator.run(estimate, verdict, *trajectories)
        reference.watch(sample, estimate, forecast, verdict)
        with jit.when(verdict.tracking):
            reference.run(estimate, forecast, verdict, *trajectories)
        reference.tell_aim(estimate, verdict)
        mpc.run(forecast, verdict, targets)
        actuator.run(sample, forecast, mpc.amend(verdict), targets, plan)
        timing.put_back(program, clock.now)

    program.procedure(step, *SHELF_SHAPES)
