"""The optimal control problem of tracking a reference, built from lists of terms."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import casadi as ca

from gustline.control.model.dynamics import Model
from gustline.control.model.symbols import Symbols
from gustline.control.mpc import constraints, costs
from gustline.control.mpc.terms import Constraint, Cost, Node, Tuning
from gustline.control.mpc.user_forms import UserForm, UserSymbols
from gustline.control.settings import Settings
from gustline.control.signals import PLANES
from gustline.ocp import Problem
from gustline.vehicle.dynamics import BODY_RATES, QUATERNION, RIGID_STATES, unpack

_DAMPING = 2.0  # m, over the weight of position, for each metre of strain
_SPINNING = 6.0  # rad/s of yaw, at which that is halved


@dataclass(frozen=True)
class Formulation:
    intervals: int
    motor_lag: bool  # whether the rotors' thrusts are states
    costs: tuple[Callable[[Node], Cost], ...]
    constraints: tuple[Callable[[Node], Constraint], ...]
    limits: tuple[Callable[[Node], Constraint], ...]  # kept only while the user has set one
    user: UserForm = field(default_factory=UserForm, kw_only=True)
    anytime: bool = False

    @classmethod
    def of(cls, settings: Settings, by_rates: bool, avoids: bool = False) -> "Formulation":
        horizon = settings.horizon
        charged = [costs.position, costs.velocity, costs.attitude, costs.body_rates, costs.inputs]
        if horizon.motor_lag:
            charged.append(costs.input_rate)
        kept = (constraints.rotors_behind_rate_loop,) * by_rates + (constraints.obstacles,) * avoids
        limits = [constraints.speed, constraints.tilt, constraints.body_rates, constraints.box]
        limits += [constraints.turning] * by_rates
        terms = tuple(charged), kept, tuple(limits)
        return cls(horizon.nodes, horizon.motor_lag, *terms, anytime=settings.solver_anytime)

    @property
    def sizes(self) -> dict[str, int]:
        planes = 4 * PLANES * (constraints.obstacles in self.constraints)
        return {"intervals": self.intervals, "nodes": self.intervals + 1, "planes": planes}


class TrackingProblem:
    """A `Problem`, with the names of its parameters, and its weights as expressions of them."""

    def __init__(self, model: Model, formulation: Formulation) -> None:
        tuning = Symbols(**{name: field.shape or 1 for name, field in Tuning.fields.items()})  # type: ignore[arg-type]
        self.tuning, self.start = tuning, ca.SX.sym("start", model.moving.shape)
        self.strain, self.spin_up = ca.SX.sym("strain"), ca.SX.sym("spin_up")
        self.tracked_height, self.caution = ca.SX.sym("tracked_height"), ca.SX.sym("caution")
        self.per_node = Symbols(
            state=RIGID_STATES,
            input=model.input.numel(),
            interval=1,
            damping=1,
            planes=formulation.sizes["planes"],
            tangents=model.tangents.numel(),
        )
        goal = unpack(self.per_node.state)
        # Were that torque to follow the airspeed, every state would depend on every other.
        held = model.correction.held_angular_acceleration + ca.SX(3, 1)
        held = ca.substitute(held, model.moving, self.start)
        inputs, interval = self.per_node.input, self.per_node.interval
        planes, strain = self.per_node.planes, self.strain
        node = Node(model, goal, inputs, interval, planes, tuning, strain, self.caution, held)
        charged = [cost(node) for cost in formulation.costs]
        kept = [constraint(node) for constraint in formulation.constraints]
        limits = [constraint(node) for constraint in formulation.limits]
        user = self.user = UserSymbols(formulation.user, model)
        charged, kept = charged + user.costs(node), kept + user.constraints(node)

        self.weights = ca.vertcat(*(_weight(cost, node) for cost in charged))
        self.penalties = ca.vertcat(*(c.penalty + 0 * c.violation for c in kept + limits))
        self.damping = _DAMPING * tuning.position / tuning.turning_room**2
        """Of the attitude, per second and metre of strain."""
        x, dynamics, lags = self._dynamics(model, formulation.motor_lag, held)
        # The optimiser's blind spot, the curvature of turning the thrust, grows with the error.
        damping = ca.SX(x.numel(), 1)
        strain = ca.fmax(strain, user.effort) if formulation.user.terms else strain
        damping[QUATERNION] = self.per_node.damping * strain * costs.height_factor(self.strain)
        # A vehicle that spins has left the last plan's attitudes, and must not be drawn to them.
        damping[QUATERNION] /= 1 + (self.start[BODY_RATES][2] / _SPINNING) ** 4
        found = self.start, model.learned, self.tracked_height, self.spin_up, self.caution
        shared = *found, model.constants, tuning.vector, self.strain
        self.problem = Problem(
            state=x,
            input=model.input,
            parameters=ca.vertcat(*shared, model.term_parameters, user.shared),
            reference=ca.vertcat(self.per_node.vector, user.per_node),
            dynamics=ca.substitute(dynamics, model.tangents, self.per_node.tangents),
            residuals=ca.vertcat(*(cost.residual for cost in charged)),
            soft_constraints=ca.vertcat(ca.SX(0, 1), *(c.violation for c in kept)),
            optional_constraints=ca.vertcat(*(c.violation for c in limits)),
            damping=damping,
            lags=lags,
            nodes=formulation.intervals,
            anytime=formulation.anytime,
        )

    def _dynamics(
        self, model: Model, motor_lag: bool, held: ca.SX
    ) -> tuple[ca.SX, ca.SX, dict[int, ca.SX]]:
        correction = replace(model.correction, held_angular_acceleration=held)
        thrusts = model.thrusts if motor_lag else model.thrust_commands
        accelerations = model.accelerations_under(correction, self.spin_up)
        dynamics = model.motion(*accelerations, self.tracked_height)
        x, dynamics, lags = model.rigid, ca.substitute(dynamics, model.thrusts, thrusts), {}
        if model.by_rates:
            lags = dict(enumerate(ca.vertsplit(model.rate_lags), start=BODY_RATES.start))
        if motor_lag:
            x = ca.vertcat(x, thrusts)
            dynamics = ca.vertcat(dynamics, (model.thrust_commands - thrusts) / model.motor_lag)
            lags |= dict.fromkeys(range(RIGID_STATES, x.numel()), model.motor_lag)
        return x, dynamics, lags


def _weight(cost: Cost, node: Node) -> ca.SX:
    duration = node.interval + cost.terminal * (node.interval == 0) * node.tuning.terminal_time
    return duration * cost.weight * ca.SX.ones(cost.residual.shape)
