"""What costs and constraints are, and what their equations may speak of."""

from dataclasses import dataclass
from typing import Any

import casadi as ca

from gustline import jit
from gustline.control.model.dynamics import Model
from gustline.control.model.symbols import Symbols
from gustline.vehicle import State
from gustline.vehicle.dynamics import unpack


@dataclass(frozen=True)
class Node:
    """One node of the horizon, as CasADi symbols.

    A user's term may read `state`, `input`, `goal`, `goal_input`, `ahead` and `parameters`.
    """

    model: Model
    goal: State
    """What the reference asks of `state` here."""
    goal_input: ca.SX
    """And of `input`."""
    interval: ca.SX
    """To the next node [s]; 0 at the last."""
    planes: ca.SX
    """As in `Targets`."""
    tuning: Symbols
    """The fields of `Tuning`."""
    strain: ca.SX
    """How far the last plan ended from its target, beyond what is easily mended [m]."""
    caution: ca.SX
    """As in `Forecast`."""
    held_turning: ca.SX
    """The learned angular acceleration, at its present value [rad/s²]."""
    ahead: Any = None
    """For a user's term: the time from the stamp of the step's state to this node [s]."""
    parameters: Any = None
    """For a user's term: each of the controller's `parameters`, as an attribute."""

    @property
    def state(self) -> State:
        """Position [m] and velocity [m/s] in the world frame, attitude, and body rates [rad/s]."""
        return unpack(self.model.rigid)

    @property
    def input(self) -> ca.SX:
        """Each rotor's thrust fraction; for an autopilot, their mean and the body rates [rad/s]."""
        return ca.SX(self.model.input)

    def mean_rate(self, lag: Any) -> ca.SX:
        """The share of a step that a lag of this length closes per second of the interval."""
        return (1 - ca.exp(-self.interval / lag)) / ca.fmax(self.interval, 1e-9)


@dataclass(frozen=True)
class Cost:
    """½ Σ weight × residual², per second."""

    name: str
    """What errors and diagnoses call it."""
    residual: ca.SX
    """A number or a vector, as an expression of the `Node`, in any unit."""
    weight: Any
    """One for all entries of the residual, or one for each."""
    terminal: bool = True
    """Whether it is charged at the last node too, which has no input."""


@dataclass(frozen=True)
class Constraint:
    """violation ≤ 0, kept softly: each node is charged ½ penalty × max(0, violation)²."""

    name: str
    """What errors and diagnoses call it."""
    violation: ca.SX
    """A number or a vector, as an expression of the `Node`, in any unit."""
    penalty: Any
    """One for all entries of the violation, or one for each."""


class Tuning(jit.Record):
    """The weights, which the `Controller` writes, and the limits, which `Optimiser.tune` does."""

    position = jit.field("1/(m² s)")
    velocity = jit.field("s/m²")
    tilt = jit.field("1/s")
    yaw = jit.field("1/s")
    body_rates = jit.field("s")
    input = jit.field("1/s")
    input_rate = jit.field("s")
    terminal_time = jit.field("s")
    mean_interval = jit.field("s")
    speed_limit = jit.field("m/s")
    tilt_limit = jit.field("sine of half the angle")
    rate_limit = jit.field("rad/s")
    turning_limit = jit.field("rad/s²", 2)  # in roll and pitch
    most_yaw_rate = jit.field("rad/s")  # that a rate loop is asked for
    yaw_gain = jit.field("1/s")  # of that rate, per radian
    yaw_authority = jit.field("rad/s²")
    turning_room = jit.field("rad")  # the tilt that the limits leave
    box_min = jit.field("m", 3)
    box_max = jit.field("m", 3)
