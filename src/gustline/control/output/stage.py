"""The optimiser's input if there is one, and else the fallback's."""

import casadi as ca

from gustline import jit
from gustline.control.model.dynamics import Model
from gustline.control.monitor.diagnosis import BY_TERMS, Cause, code
from gustline.control.output import conversion, fallback, unwinding
from gustline.control.signals import (
    STATUSES,
    Forecast,
    Output,
    Plan,
    Sample,
    Setup,
    Targets,
    Verdict,
)
from gustline.vehicle import Status
from gustline.vehicle.dynamics import RIGID_STATES, unpack
from gustline.vehicle.rotations import heading


class ThrustCurve(jit.Record):
    """`SetUp` writes it."""

    coefficients = jit.field("see Motor.thrust_curve", 3)
    voltage = jit.field("V")  # at which it holds; 0 if it ignores the battery


class BatteryMemory(jit.Record):
    supply = jit.field("share of the curve's voltage")


def set_up(routine: jit.Routine) -> None:
    """What it remembers before the first step."""
    routine.record(BatteryMemory).supply = 1.0
    routine.record(Output).input[:] = routine.record(Setup).hover_input


class Actuator:
    def __init__(self, program: jit.Program, model: Model, setup: Setup, output: Output) -> None:
        self._model, self._setup, self._output = model, setup, output
        self._curve = program.record(ThrustCurve).read_only
        self._battery = program.record(BatteryMemory)
        self._unwinding = program.record(unwinding.UnwindingMemory)
        self._goal = program.array("fallback_goal", RIGID_STATES)

    def run(
        self, sample: Sample, forecast: Forecast, verdict: Verdict, targets: Targets, plan: Plan
    ) -> None:
        model, output, battery = self._model, self._output, self._battery
        here = *model.on(self._setup, forecast), (model.input, output.input)
        output.input, output.status = plan.input, verdict.status
        with jit.when(plan.solved & verdict.resting):
            # Torque could tip a grounded vehicle.
            hover = self._setup.symbols.hover_input
            output.update(input=hover * ca.dot(output.symbols.input, hover) / ca.sumsqr(hover))
        with jit.when(~plan.solved & ~verdict.idle):
            self._aim_fallback(forecast, verdict, targets)
            output.update(
                input=jit.at(fallback.stabilise(model, unpack(jit.read(self._goal))), *here)
            )
            with jit.when(verdict.status.equals(STATUSES.index(Status.OK))):
                output.status = STATUSES.index(Status.FALLBACK)

        self._diagnose(verdict)

        with jit.when(verdict.idle):
            least = self._setup.symbols.least_input
            output.update(input=ca.fmax(least, 0))

        # An implausible voltage leaves the last one standing.
        supply = sample.voltage / self._curve.voltage
        battery.supply = jit.select((supply > 0.5) & (supply < 2), supply, battery.supply)
        fields = conversion.convert(
            model,
            self._setup.symbols,
            forecast.symbols,
            self._curve.symbols.coefficients,
            battery.symbols.supply,
            output.symbols.body_rates,
            ca.fmax(verdict.symbols.resting, verdict.symbols.idle),
            unwinding.rates(self._unwinding, verdict.symbols.touching),
        )
        output.update(**{name: jit.at(value, *here) for name, value in fields.items()})
        if model.by_rates:
            flown, period = unpack(forecast.symbols.state).body_rates, self._setup.symbols.period
            sent = output.symbols.body_rates
            unwinding.update(self._unwinding, sent, flown, verdict.symbols.touching, period)
            with jit.when(~sample.engaged):
                self._unwinding.clear()

    def _diagnose(self, verdict: Verdict) -> None:
        def has(status: Status) -> jit.Value:
            return self._output.status.equals(STATUSES.index(status))

        cause = jit.select(verdict.cause > 0, verdict.cause, code(Cause.UNKNOWN))
        cause = jit.select(has(Status.DEGRADED) & ~verdict.degraded, BY_TERMS, cause)
        cause = jit.select(has(Status.FALLBACK) & verdict.tracking, code(Cause.SOLVER), cause)
        self._output.cause = jit.select(has(Status.OK) | has(Status.DISENGAGED), 0.0, cause)

    def _aim_fallback(self, forecast: Forecast, verdict: Verdict, targets: Targets) -> None:
        jit.copy(self._goal, targets.states[0])
        with jit.when(~verdict.tracking):
            state = unpack(forecast.symbols.state)
            half_yaw = heading(state.quaternion_wxyz) / 2
            level = ca.vertcat(ca.cos(half_yaw), 0, 0, ca.sin(half_yaw))
            jit.assign((self._goal, ca.vertcat(state.position, level, ca.SX(6, 1))))
