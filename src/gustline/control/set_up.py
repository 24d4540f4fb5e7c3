"""From the vehicle, the limits and the weights to the numbers that the stages work with.

It is recorded like the step, so that exported code can be given new ones in flight too.
"""

import math

import casadi as ca
import numpy as np

from gustline import jit
from gustline.control import given
from gustline.control.estimation import priors
from gustline.control.estimation.noise import NoiseLevels
from gustline.control.given import Ability, Avionics, Bounds, GivenLimits, GivenVehicle
from gustline.control.learning import adaptation
from gustline.control.model.adaptive import AdaptiveForm
from gustline.control.model.airframe import Airframe
from gustline.control.model.dynamics import Actuation, Model
from gustline.control.mpc.stage import Optimiser
from gustline.control.mpc.terms import Tuning
from gustline.control.output.stage import ThrustCurve
from gustline.control.reference import detour, envelope
from gustline.control.reference.easing import EasingTuning
from gustline.control.reference.governor import Envelope
from gustline.control.reference.slip import Attempt
from gustline.control.reference.swerve import Agility
from gustline.control.reference.transition import Departure
from gustline.control.settings import Limits, Settings, Weights
from gustline.control.signals import OPEN, Setup
from gustline.jit.program import AnyRecord
from gustline.ocp import growing_grid
from gustline.vehicle import Vehicle

_MOST_RATES = (10.0, 10.0, 4.0)  # rad/s, asked of an inner rate loop
_MOST_TURN = 1.0  # rad, by which a plan may set an attitude loop's set-point off the vehicle


def write_settings(
    routine: jit.Routine, settings: Settings, actuation: Actuation, dt: float, delay: float
) -> None:
    """What never changes, and the first weights and limits. `write_vehicle` is to follow."""
    setup, avionics, horizon = routine.record(Setup), routine.record(Avionics), settings.horizon
    first = max(horizon.first_interval, dt)
    setup.intervals[:] = growing_grid(horizon.nodes, first, max(horizon.last_interval, first))
    setup.period, setup.most_turning[:] = dt, OPEN
    avionics.delay, avionics.most_rates[:] = delay, _MOST_RATES
    avionics.rate_lag = settings.rate_time_constant
    avionics.yaw_lag = settings.yaw_time_constant or settings.rate_time_constant
    if actuation != "rotors":
        setup.most_turning[:] = np.fmin(settings.max_angular_acceleration or OPEN, OPEN)
    if actuation == "attitude":
        setup.attitude_lags[:] = np.divide(1, settings.attitude_gain)
        avionics.most_rates[:] = np.minimum(_MOST_RATES, _MOST_TURN / setup.attitude_lags)
    tuning = routine.record(Tuning)
    tuning.terminal_time, tuning.mean_interval = horizon.terminal_time, setup.intervals.mean()
    tuning.turning_limit[:] = setup.most_turning[:2]
    routine["solver.budget"][:] = settings.solver_budget
    routine.record(Envelope).max_error = settings.max_error
    routine.record(EasingTuning).bandwidth = min(settings.avionics.bandwidth or math.nan, 1e3)
    write_weights(routine, settings.weights)
    for kind in (GivenLimits, Bounds):
        given.write(routine.record(kind), given.limit_values(settings.limits))


def write_weights(routine: jit.Routine, weights: Weights) -> None:
    """They count from the next `retune`."""
    values = {name: getattr(weights, name) for name in weights.__struct_fields__}
    given.write(routine.record(Tuning), values)


def write_limits(routine: jit.Routine, limits: Limits | None) -> None:
    given.write(routine.record(GivenLimits), given.limit_values(limits))
    routine.procedure("set_limits")()


def write_vehicle(routine: jit.Routine, vehicle: Vehicle) -> None:
    given.write(routine.record(GivenVehicle), given.vehicle_values(vehicle))
    routine.procedure("take_vehicle")()


def reserved(program: jit.Program, kind: type[AnyRecord]) -> AnyRecord:
    """A record that is there already, to be written by whoever sets its stage up."""
    return kind({name: program.arrays[f"{kind.__name__}.{name}"] for name in kind.fields})


class SetUp:
    """Records three procedures, each to be called when what it reads has been written."""

    def __init__(self, program: jit.Program, model: Model, setup: Setup, mpc: Optimiser) -> None:
        self._program, self._model, self._mpc = program, model, mpc
        self._setup = reserved(program, type(setup))
        self._vehicle = program.record(GivenVehicle).read_only
        self._avionics = program.record(Avionics).read_only
        self.limits, self.bounds = program.record(GivenLimits).read_only, program.record(Bounds)
        self.ability, self.paces = program.record(Ability), program.record(envelope.Paces)

        def take_limits() -> None:
            """Plan with the `GivenLimits`. They do not bind yet."""
            plans = self.paces, reserved(program, Departure), reserved(program, Attempt)
            envelope.set_up_planning(*plans, self.ability.symbols, self.limits.symbols, self._slew)

        def retune() -> None:
            """Keep to the `Bounds`, with the weights in `Tuning`."""
            self._bind(self.ability.symbols, self.bounds.symbols)

        def take_vehicle() -> None:
            """Fly the `GivenVehicle`. What was learned stays, as a correction to it."""
            self._derive(self._vehicle.symbols)
            self.take_limits()
            self.retune()

        self.take_limits, self.retune = program.procedure(take_limits), program.procedure(retune)
        program.procedure(take_vehicle)

    @property
    def _slew(self) -> ca.SX:
        return ca.mmin(self._setup.symbols.most_turning[:2])

    def _derive(self, vehicle: GivenVehicle) -> None:
        program, model, setup = self._program, self._model, self._setup
        airframe, thrusts = Airframe(vehicle), model.thrusts.numel()
        curve, avionics = reserved(program, ThrustCurve), self._avionics.symbols
        jit.assign(
            (setup.constants, airframe.constants(model, avionics)),
            (
                setup.hover_input[:thrusts],
                airframe.hover if model.by_rates else airframe.hover_fractions,
            ),
            (setup.least_input[:thrusts], airframe.idle),
            (setup.most_input[:thrusts], 1),
            (curve.coefficients, vehicle.thrust_curve),
            (curve.views["voltage"], vehicle.voltage),
            *((self.ability.views[name], value) for name, value in airframe.ability.items()),
        )
        ability = self.ability.symbols
        priors.scale_noise_levels(reserved(program, NoiseLevels), ability.authority, model.by_rates)
        if isinstance(model.form, AdaptiveForm):
            delay = avionics.delay + vehicle.delay
            adaptation.scale_bounds(program, model.form, vehicle.mass, ability.speed_scale, delay)

    def _bind(self, ability: Ability, bounds: Bounds) -> None:
        program, setup = self._program, self._setup
        envelope.set_up_governor(reserved(program, Envelope), ability, bounds)
        if program.sizes["obstacles"]:
            detour.set_up(reserved(program, Agility), ability, bounds, self._slew)
        if self._model.by_rates:
            rates = ca.fmin(self._avionics.symbols.most_rates, bounds.body_rate)
            jit.assign((setup.least_input[1:], -rates), (setup.most_input[1:], rates))
        self._mpc.tune(ability, bounds)
