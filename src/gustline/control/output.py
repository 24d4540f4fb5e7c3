"""The last stage: from the optimiser's input, or the fallback's, to a command within bounds."""

import casadi as ca
import numpy as np

from gustline import jit
from gustline.control import fallback
from gustline.control.estimator import Estimator
from gustline.control.model import Model
from gustline.control.record import Record, clip
from gustline.ocp import Solver
from gustline.vehicle import GRAVITY, Array, Command, Status, Vehicle
from gustline.vehicle.dynamics import RIGID_STATES, allocate, unpack
from gustline.vehicle.rotations import rotation_matrix

_MOTOR = Record(supply=1, curve=3, max_speed=1)
_MOST_RATE = 35.0  # rad/s, a gyroscope's usual range


def _throttles(fractions: ca.SX) -> ca.SX:
    """The rising root of the thrust curve, in the form that stays exact when it is a line."""
    c0, c1, c2 = ca.vertsplit(_MOTOR.curve)
    root = ca.sqrt(ca.fmax(c1**2 + 4 * c2 * (fractions - c0), 0))
    drive = ca.if_else(c1 > 0, 2 * (fractions - c0) / (c1 + root), (root - c1) / (2 * c2))
    return clip(drive / _MOTOR.supply, 0, 1)


def _finite(values: ca.SX, otherwise: ca.SX | float) -> ca.SX:
    return ca.if_else(ca.fabs(values) < 1e30, values, otherwise)


def _convert(model: Model, lower: ca.SX, upper: ca.SX) -> ca.SX:
    """The input as it is sent, then the fields of a `Command`."""
    known, rates = model.known, model.state.body_rates
    hover = ca.vertcat(known.hover * ca.SX.ones(model.thrusts.shape), ca.SX(3 * model.by_rates, 1))
    u = clip(_finite(model.input, hover), lower, upper)
    full = model.body.allocation[0, :]
    if model.by_rates:
        # Ask only for what the rotors can give, so that the model of the rate loop holds.
        torque = fallback.torque_for(model, (u[1:] - rates) / known.rate_lag)
        fractions = _finite(allocate(known.mixer, known.idle, u[0] * ca.sum2(full), torque), u[0])
        fractions = clip(fractions, known.idle, 1)
        unmet = model.body.inverse_inertia @ (torque - model.body.allocation[1:, :] @ fractions)
        share = ca.sum1(fractions) / model.rotor_count
        set_point = clip(_finite(u[1:] - known.rate_lag * unmet, 0), -_MOST_RATE, _MOST_RATE)
        u = ca.vertcat(share, set_point)
    else:
        fractions, share = u, ca.sum1(u) / model.rotor_count
        # What makes a rate loop of the stated lag ask for the same angular acceleration.
        turning = ca.substitute(model.accelerations[1], model.thrusts, u)
        set_point = clip(_finite(rates + known.rate_lag * turning, 0), -_MOST_RATE, _MOST_RATE)
    speeds = _MOTOR.max_speed * ca.sqrt(fractions)
    collective = share * ca.sum2(full), _throttles(share)
    return ca.vertcat(u, fractions, speeds, _throttles(fractions), set_point, *collective)


def _record(program: jit.Program, model: Model) -> None:
    inputs = model.input.numel()
    lower, upper = ca.SX.sym("lower", inputs), ca.SX.sym("upper", inputs)
    symbols = {
        "situation": ca.vertcat(model.moving, model.learned),
        "input": model.input,
        "constants": model.constants,
        "motor": _MOTOR.vector,
        "goal": ca.SX.sym("goal", RIGID_STATES),
        "lower": lower,
        "upper": upper,
    }
    situation, sent = program.array("situation"), program.array("sent")
    own = [program.array(name, symbol.numel()) for name, symbol in list(symbols.items())[1:]]

    def evaluate(name: str, expression: ca.SX) -> None:
        function = ca.Function(name, list(symbols.values()), [expression], {"cse": True})
        result = program.array(name, *expression.shape[: 1 + (expression.size2() > 1)])
        jit.call(function, situation.borrowed(symbols["situation"].numel()), *own, result)

    @program.procedure
    def main() -> None:
        evaluate("command", _convert(model, lower, upper))
        jit.copy(sent.borrowed(inputs), program.arrays["command"][:inputs])

    @program.procedure
    def stabilise() -> None:
        evaluate("fallback", fallback.stabilise(model, unpack(symbols["goal"])))
        jit.copy(program.arrays["input"], program.arrays["fallback"])

    @program.procedure
    def describe_motion() -> None:
        state, q = model.state, model.state.quaternion_wxyz
        R = rotation_matrix(q)
        acceleration = R @ model.accelerations[0] - ca.vertcat(0, 0, GRAVITY)
        jerk = R @ ca.cross(state.body_rates, model.accelerations[0])
        path = ca.horzcat(state.position, state.velocity, acceleration, jerk, ca.SX(3, 1))
        yaw = ca.horzcat(ca.atan2(R[1, 0], R[0, 0]), R[2, :] @ state.body_rates, ca.SX(1, 3))
        evaluate("flat", ca.vertcat(path, yaw))


class Output:
    """Write `input` (or call `stabilise`), then ask for the `command`. The estimator is told it."""

    def __init__(
        self, model: Model, vehicle: Vehicle, constants: Array, estimator: Estimator, solver: Solver
    ) -> None:
        routine = self._routine = jit.Routine(jit.compiled(_record, model))
        motor = self._motor = vehicle.motor
        routine["constants"][:], routine["lower"][:], routine["upper"][:] = (
            constants,
            solver.lower,
            solver.upper,
        )
        routine.lend("situation", estimator.situation)
        routine.lend("sent", estimator.sent)
        routine["motor"][:] = _MOTOR.pack(
            supply=1, curve=motor.curve, max_speed=motor.max_speed or 0
        )
        self._input = routine["input"]
        self.input = jit.cells(self._input)
        self._hover = model.hover_input(vehicle)
        self._convert = routine.procedure("main")
        self._stabilise = routine.procedure("stabilise")
        self._describe_motion = routine.procedure("describe_motion")
        edges = np.cumsum([len(self._input), *[vehicle.rotor_count] * 3, 3])
        _, *self._parts, collective = np.split(routine["command"], edges)
        self._collective = jit.cells(collective)

    def note_voltage(self, voltage: float) -> None:
        """An implausible reading leaves the last one standing."""
        if 0.5 < (supply := self._motor.supply(voltage)) < 2:
            self._routine["motor"][0] = supply

    def stabilise(self, goal: Array) -> None:
        self._routine["goal"][:] = goal[:RIGID_STATES]
        self._stabilise()

    def stop_steering(self) -> None:
        """Keep the input's thrust and drop its torque, which could tip a grounded vehicle."""
        self._input[:] = self._hover * (self._input @ self._hover / (self._hover @ self._hover))

    def flat_outputs(self) -> Array:
        """(4, 5): the forecast's x, y, z and yaw, and their derivatives."""
        self._describe_motion()
        return self._routine["flat"].copy()

    def command(self, status: Status) -> Command:
        self._convert()
        fractions, speeds, throttles, rates = self._parts
        return Command(
            fractions.copy(),
            speeds.copy() if self._motor.max_speed else None,
            throttles.copy(),
            self._collective[0],
            self._collective[1],
            rates.copy(),
            status,
        )
