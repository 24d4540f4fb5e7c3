"""A user's costs and constraints as plain data, and their place in the problem."""

import math
from dataclasses import dataclass

import casadi as ca

from gustline.control.model.dynamics import Model
from gustline.control.mpc.terms import Constraint, Cost, Node
from gustline.control.signals import OPEN
from gustline.vehicle.dynamics import RIGID_STATES
from gustline.vehicle.rotations import rotation_matrix

HUGE = 1e6  # of a weighted value or slope; beside its square the tracking would be rounded away
_PENALTY = 1e4  # a usual one, so that a row's value stays near the size that the user gave it
# At a metre of effort, the errors of position [m] that cost as much as 1 rad/s, a change of thrust
# by the weight, 1 m/s sideways and a radian of tilt.
_BY_RATE, _BY_THRUST, _BY_VELOCITY, _BY_TILT = 0.22, 0.9, 1.0, 3.0


@dataclass(frozen=True)
class TermForm:
    function: str
    """Serialised: from the point, the aim and the parameters to the values and their weights.

    The point is the rigid state and the input; the aim is the goal of each, and `Node.ahead`.
    """
    size: int
    is_cost: bool
    terminal: bool  # it counts at the last node too
    steers: bool  # it is a cost that has a heading of its own

    def weighted(self, point: ca.SX, aim: ca.SX, parameters: ca.SX) -> ca.SX:
        """The values times the roots of their weights."""
        values, weights = ca.Function.deserialize(self.function)(point, aim, parameters)
        return ca.sqrt(weights) * values

    def soundness(self, point: ca.SX, aim: ca.SX, parameters: ca.SX) -> tuple[ca.SX, ca.SX]:
        """Whether the values can be optimised at this point, and whether their slopes can."""
        values = self.weighted(point, aim, parameters)
        least = -HUGE if self.is_cost else -math.inf  # a constraint may be kept by any margin
        within = ca.logic_all((values > least) * (values < HUGE))
        return within, ca.sum1(ca.sum2(ca.fabs(ca.jacobian(values, point)))) < HUGE


@dataclass(frozen=True)
class UserForm:
    terms: tuple[TermForm, ...] = ()
    parameters: tuple[tuple[str, tuple[int, ...]], ...] = ()
    """Each one's name and shape. In a vector, a matrix stands column by column."""


class UserSymbols:
    """What the terms add to a `TrackingProblem`. With no terms, all of it is empty."""

    def __init__(self, form: UserForm, model: Model) -> None:
        self.form, self.point = form, ca.vertcat(model.rigid, model.input)
        count = sum(math.prod(shape) for _, shape in form.parameters)
        self.parameters = ca.SX.sym("user_parameters", count)
        self.kept = ca.SX.sym("kept", len(form.terms))
        """1 for each term that is in use, and 0 for one that is set aside."""
        self.aim = ca.SX.sym("aim", RIGID_STATES + model.input.numel() + 1 if form.terms else 0)
        self.slacks = [ca.SX.sym("slack", 0 if t.is_cost else t.size) for t in form.terms]
        """How much of its present violation a constraint may still have at a node, weighted."""
        self.effort = ca.SX.sym("effort", min(len(form.terms), 1))
        """How much the terms ask, as the error of position that would cost as much [m]."""
        self.shared = ca.vertcat(self.parameters, self.kept, self.effort)
        self.per_node = ca.vertcat(*self.slacks, self.aim)

    def costs(self, node: Node) -> list[Cost]:
        given = [
            Cost("user's", self._gated(i, node, 0), 1.0, term.terminal)
            for i, term in enumerate(self.form.terms)
            if term.is_cost
        ]
        return [*given, self._composure(node)] if self.form.terms else []

    def _composure(self, node: Node) -> Cost:
        """Motion is so cheap that a vehicle torn between two aims would thrash, or drift away."""
        model, rates = node.model, node.state.body_rates - node.goal.body_rates
        more = (node.input - node.goal_input)[: model.thrusts.numel()]
        thrust = ca.sum1(more) / more.numel() / model.known.hover
        axis = rotation_matrix(node.state.quaternion_wxyz)[:, 2]
        tilt = rotation_matrix(node.goal.quaternion_wxyz).T @ axis
        error = ca.sqrt(self.effort) * ca.vertcat(
            _BY_RATE * rates * ca.DM([1, 1, 0.5]),
            _BY_THRUST * thrust * (node.interval > 0),
            _BY_VELOCITY * (node.state.velocity - node.goal.velocity)[:2],
            _BY_TILT * tilt[:2],
        )
        return Cost("composure", error, node.tuning.position)

    def constraints(self, node: Node) -> list[Constraint]:
        return [
            Constraint("user's", ca.fmax(self._gated(i, node, -1) / _PENALTY**0.5, -OPEN), _PENALTY)
            for i, term in enumerate(self.form.terms)
            if not term.is_cost
        ]

    def _gated(self, index: int, node: Node, otherwise: float) -> ca.SX:
        term = self.form.terms[index]
        counts = self.kept[index] * (1 if term.terminal else node.interval > 0)
        # Choosing the argument too keeps a NaN out of the derivative.
        values = term.weighted(ca.if_else(counts, self.point, 0), self.aim, self.parameters)
        return ca.if_else(
            counts, values if term.is_cost else values - self.slacks[index], otherwise
        )
