"""What an optimal control problem is."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import casadi as ca
import numpy as np
from numpy.typing import NDArray


def _nothing() -> ca.SX:
    return ca.SX(0, 1)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Problem:
    """The structure of a problem. Its numbers belong to the `Solver`, and change at no cost.

        minimise    ½ Σₖ Σᵢ wₖᵢ rᵢ(xₖ, uₖ, p, yₖ)² + ½ Σₖ Σⱼ ρⱼ max(0, gⱼ(xₖ, uₖ, p, yₖ))²,  k = 0…N
        subject to  x₀ given,  xₖ₊₁ = RK4(f, xₖ, uₖ, p, yₖ, hₖ),  lower ≤ uₖ ≤ upper

    The last node has no input: u is 0 there, so give residuals of the input no weight in it.
    """

    state: ca.SX
    """The symbols x."""
    input: ca.SX
    """The symbols u."""
    dynamics: ca.SX
    """f(x, u, p, y), the state's derivative. An interval has the y of its first node."""
    residuals: ca.SX
    """r(x, u, p, y)."""
    nodes: int
    """N, the count of intervals."""
    parameters: ca.SX = field(default_factory=_nothing)
    """The symbols p, which all nodes share."""
    reference: ca.SX = field(default_factory=_nothing)
    """The symbols y, which each node has for itself."""
    soft_constraints: ca.SX = field(default_factory=_nothing)
    """g(x, u, p, y), to be kept at or below 0."""
    optional_constraints: ca.SX = field(default_factory=_nothing)
    """More of g, which hold, and take time, only while the solver's `keep_optional` is 1."""
    damping: ca.SX | None = None
    """For each state, a weight (of p and y) on how far one iteration moves it.

    It stands in for the curvature that Gauss–Newton leaves out, and does not change the optimum.
    """
    lags: Mapping[int, ca.SX] = field(default_factory=dict)
    """The time constant of each state that is a first-order lag of the inputs, by its index.

    These are integrated exactly, so they may be far faster than an interval is long.
    """
    anytime: bool = False
    """Whether the guess at the soft constraints that the budget ends on is taken as the answer.

    The next iteration goes on from it. No interior-point method is then compiled.
    """

    def __post_init__(self) -> None:
        if self.dynamics.shape != self.state.shape:
            raise ValueError(
                f"dynamics has shape {self.dynamics.shape}, and the state {self.state.shape}"
            )
        if self.nodes < 1:
            raise ValueError(f"nodes is {self.nodes}; it must be at least 1")


def growing_grid(nodes: int, first: float, last: float) -> NDArray[np.float64]:
    """The lengths of `nodes` intervals, which grow by one ratio from `first` to `last` [s]."""
    return np.geomspace(first, last, nodes)
