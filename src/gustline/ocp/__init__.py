"""Optimal control of any CasADi model, compiled."""

from gustline.ocp.problem import Problem, growing_grid
from gustline.ocp.solver import Solver

__all__ = ["Problem", "Solver", "growing_grid"]
