"""The optimal control problem of tracking a reference, and its solver's numbers."""

import math
from dataclasses import replace
from functools import lru_cache

import casadi as ca
import numpy as np

from gustline import jit
from gustline.control.model import Model
from gustline.control.record import Record
from gustline.control.settings import Limits, Settings
from gustline.ocp import Problem, Solver, growing_grid
from gustline.vehicle import Array, Vehicle
from gustline.vehicle.dynamics import (
    BODY_RATES,
    POSITION,
    QUATERNION,
    RIGID_STATES,
    VELOCITY,
    rigid_body,
    unpack,
)
from gustline.vehicle.rotations import conjugate, multiply

_NOMINAL_LAG = 0.02  # s; a command's distance from the thrust counts as a change over this time
_MOST_RATES = (10.0, 10.0, 4.0)  # rad/s, asked of an inner rate loop
_DAMPING = 2.0  # m, over the weight of position, for each metre of planned error
_CALMING = 100.0  # times the weight of the inputs' rate, for each such metre
_EASY_ERROR = 0.1  # m, up to which there is neither
_STIFFNESS = 300.0  # of a limit's penalty, over the weight of position
_OPEN = 1e4  # stands for a limit that is not set

_LIMITS = Record(speed=1, tilt=1, body_rate=1, box_min=3, box_max=3, strain=1)


def _soft_constraints(model: Model) -> ca.SX:
    """Speed, tilt and rates as shares of their limits, and the box in metres."""
    state, limits = model.state, _LIMITS
    q = state.quaternion_wxyz
    sine_of_half_tilt = ca.sqrt((q[1] ** 2 + q[2] ** 2) / ca.sumsqr(q) + 1e-6)
    return ca.vertcat(
        ca.sqrt(ca.sumsqr(state.velocity) + 1e-6) / limits.speed - 1,
        sine_of_half_tilt / limits.tilt - 1,
        state.body_rates / limits.body_rate - 1,
        -state.body_rates / limits.body_rate - 1,
        ca.fmax(state.position - limits.box_max, -_OPEN),
        ca.fmax(limits.box_min - state.position, -_OPEN),
    )


def _rotor_constraints(model: Model, urgency: ca.SX) -> ca.SX:
    """What a rate loop would ask of the rotors, to close its error at `urgency` [1/s]."""
    known, body = model.known, model.body
    torque = body.inertia @ (model.input[1:] - model.state.body_rates) * urgency
    fractions = known.mixer @ ca.vertcat(model.input[0] * ca.sum2(body.allocation[0, :]), torque)
    return ca.vertcat(fractions - 1, known.idle - fractions)


@lru_cache(maxsize=32)
def _problem(model: Model, nodes: int, motor_lag: bool, limited: bool) -> Problem:
    reference = ca.SX.sym("reference", RIGID_STATES + model.input.numel())
    start = ca.SX.sym("start", model.moving.shape)
    node = Record(urgency=1, damping=1)
    state, goal = model.state, unpack(reference)
    residuals = ca.vertcat(
        state.position - goal.position,
        state.velocity - goal.velocity,
        multiply(conjugate(goal.quaternion_wxyz), state.quaternion_wxyz)[1:],
        state.body_rates - goal.body_rates,
        model.input - reference[RIGID_STATES:],
    )
    # Were that torque to follow the airspeed, every state would depend on every other.
    held = ca.substitute(ca.SX(model.correction.held_angular_acceleration), model.moving, start)
    accelerations = model.accelerations_under(
        replace(model.correction, held_angular_acceleration=held)
    )
    thrusts = model.thrusts if motor_lag else model.thrust_commands
    dynamics = ca.substitute(rigid_body(state, *accelerations), model.thrusts, thrusts)
    x, lags = model.rigid, {}
    if model.by_rates:
        lags = dict(enumerate(ca.vertsplit(model.rate_lags), start=BODY_RATES.start))
    if motor_lag:
        x = ca.vertcat(x, thrusts)
        dynamics = ca.vertcat(dynamics, (model.thrust_commands - thrusts) / model.motor_lag)
        lags |= dict.fromkeys(range(RIGID_STATES, x.numel()), model.motor_lag)
        followers = ca.vertcat(thrusts, state.body_rates) if model.by_rates else thrusts
        residuals = ca.vertcat(
            residuals, (model.input - followers) * ca.sqrt(1 + _CALMING * _LIMITS.strain)
        )
    constraints = [_soft_constraints(model)] if limited else []
    if model.by_rates:
        constraints.append(_rotor_constraints(model, node.urgency))
    # The optimiser's blind spot, the curvature of turning the thrust, grows with the error.
    damping = ca.SX(x.numel(), 1)
    damping[QUATERNION] = node.damping * _LIMITS.strain
    return Problem(
        state=x,
        input=model.input,
        parameters=ca.vertcat(start, model.learned, model.constants, _LIMITS.vector),
        reference=ca.vertcat(reference, node.vector),
        dynamics=dynamics,
        residuals=residuals,
        soft_constraints=ca.vertcat(ca.SX(0, 1), *constraints),
        damping=damping,
        lags=lags,
        nodes=nodes,
    )


def _record_loading(
    program: jit.Program, known: int, parameters: int, states: int, stride: int
) -> None:
    """Give the solver the situation, and the strain: how far its last plan ends from the target."""
    names = "situation", "parameters", "initial_state", "last_state", "last_target"
    lent = {name: program.array(name) for name in names}

    @program.procedure
    def main() -> None:
        situation, p = lent["situation"].borrowed(known), lent["parameters"].borrowed(parameters)
        jit.copy(p[:known], situation)
        jit.copy(lent["initial_state"].borrowed(states), situation[:states])
        end, target = lent["last_state"].borrowed(3, stride)[:, 0], lent["last_target"].borrowed(3)
        x, y, z = (end[i] - target[i] for i in range(3))
        error = jit.sqrt(x * x + y * y + z * z) - _EASY_ERROR
        p[-1] = jit.select(error > 0, jit.minimum(error, 1.0), 0.0)


class Planner:
    """A solver, set up for one vehicle. It plans from the estimator's `situation`."""

    def __init__(
        self,
        model: Model,
        vehicle: Vehicle,
        settings: Settings,
        constants: Array,
        dt: float,
        situation: Array,
    ) -> None:
        horizon, limits = settings.horizon, settings.limits or Limits()
        first = max(horizon.first_interval, dt)
        self.intervals = growing_grid(horizon.nodes, first, max(horizon.last_interval, first))
        self.problem = _problem(model, horizon.nodes, horizon.motor_lag, limits != Limits())
        solver = self.solver = Solver(self.problem, self.intervals, budget=settings.solver_budget)
        bounds = _LIMITS.pack(
            strain=0,
            speed=limits.speed or _OPEN,
            tilt=np.sin(limits.tilt / 2) if limits.tilt else _OPEN,
            body_rate=limits.body_rate or _OPEN,
            box_min=limits.box[0],
            box_max=limits.box[1],
        )
        solver.parameters[len(situation) :] = np.concatenate([constants, bounds])
        solver.weights[:] = self._weights(model, vehicle, settings)[:, : solver.weights.shape[1]]
        solver.penalties[:] = _STIFFNESS * settings.weights.position * self.intervals.mean()

        self.targets = solver.reference[:, :-2]
        """(nodes + 1, 13 + inputs): each node's state and input reference."""
        self._start = situation[: len(solver.initial_state)]
        sizes = (
            len(situation),
            len(solver.parameters),
            len(self._start),
            solver.states.strides[1] // 8,
        )
        routine = self._loading = jit.Routine(jit.compiled(_record_loading, *sizes))
        routine.lend("situation", situation)
        routine.lend("parameters", solver.parameters)
        routine.lend("initial_state", solver.initial_state)
        routine.lend("last_state", solver.states[-1])
        routine.lend("last_target", self.targets[-1])
        self._load = routine.procedure("main")
        self._last_attitude = jit.cells(solver.states[-1, QUATERNION])
        room = min(limits.tilt or 1.0, 0.2 * (limits.body_rate or 5.0), 1.0)
        h, lag = self.intervals, settings.rate_time_constant
        solver.reference[:-1, -2] = (1 - np.exp(-h / lag)) / h
        solver.reference[1:, -1] = _DAMPING * settings.weights.position * h / room**2

        idle = vehicle.motor.idle_fraction
        if model.by_rates:
            rates = np.minimum(_MOST_RATES, limits.body_rate or np.inf)
            solver.lower[:], solver.upper[:] = (idle, *-rates), (1, *rates)
        else:
            solver.lower[:], solver.upper[:] = idle, 1

    def iterate(self) -> bool:
        """One real-time iteration. Says if the plan may be used."""
        self._load()
        # A plan whose last quaternion is far from unit length has left the model's validity.
        return self.solver.iterate() and 0.5 < math.hypot(*self._last_attitude.tolist()) < 1.7

    def restart(self) -> None:
        """Guess that the vehicle keeps its attitude and velocity, with the reference's inputs."""
        solver, state = self.solver, self._start
        solver.restart(state, self.targets[:-1, RIGID_STATES:].clip(solver.lower, solver.upper))
        solver.states[1:, POSITION] += np.outer(np.cumsum(solver.intervals), state[VELOCITY])
        solver.states[1:, BODY_RATES] = 0

    def _weights(self, model: Model, vehicle: Vehicle, settings: Settings) -> Array:
        w, h = settings.weights, self.intervals[:, None]
        of_state = np.repeat([w.position, w.velocity, w.tilt, w.yaw, w.body_rates], [3, 3, 2, 1, 3])

        def mean_rate(lag: float) -> Array:
            return (1 - np.exp(-h / lag)) / h

        # Every input is charged for the thrust fractions that it moves.
        shares = np.ones(vehicle.rotor_count)
        changes = mean_rate(_NOMINAL_LAG) * shares
        if model.by_rates:
            lag, mixer = settings.rate_time_constant, np.linalg.pinv(vehicle.allocation)
            steering = np.linalg.norm(mixer[:, 1:] @ vehicle.inertia_matrix, axis=0) / lag
            shares = np.r_[np.sqrt(vehicle.rotor_count), steering]
            changes = mean_rate(_NOMINAL_LAG) * shares
        inner = h * np.hstack(
            [of_state + 0 * h, w.input * shares**2 + 0 * h, w.input_rate * changes**2]
        )
        last = np.r_[settings.horizon.terminal_time * of_state, np.zeros(2 * len(shares))]
        return np.vstack([inner, last])
