"""Sequential quadratic programming: one real-time iteration, or as many as converge."""

import numpy as np
from numpy.typing import ArrayLike

from gustline import jit
from gustline.ocp.iteration import Iteration
from gustline.ocp.problem import Problem


def _record(program: jit.Program, problem: Problem) -> None:
    program.procedure(Iteration(program, problem).main)


class Solver:
    """Solves a `Problem`. Write into its arrays, in place, and call `iterate` or `solve`.

    Args:
        problem: What to compile.
        intervals: The length of each [s], or one length for all.
        budget: The most Riccati solves that one iteration may spend on its inequalities.
    """

    def __init__(self, problem: Problem, intervals: ArrayLike, *, budget: int = 60) -> None:
        routine = self._routine = jit.Routine(jit.compiled(_record, problem))
        self.initial_state = routine["initial_state"]
        """x₀ (nx,)."""
        self.parameters = routine["parameters"]
        """p (np,)."""
        self.reference = routine["reference"]
        """y (N + 1, ny)."""
        self.weights = routine["weights"]
        """w (N + 1, nr). They are not scaled by the intervals."""
        self.lower, self.upper = routine["lower"], routine["upper"]
        """The inputs' bounds (nu,)."""
        self.penalties = routine["penalties"]
        """ρ (ng,), those of the optional constraints last."""
        self.keep_optional = routine["keep_optional"]
        """1 or 0 (1,)."""
        self.intervals = routine["intervals"]
        """h (N,)."""
        self.states, self.inputs = routine["states"], routine["inputs"][:-1]
        """The guess, and then the solution: (N + 1, nx) and (N, nu)."""

        self.lower[:], self.upper[:], self.penalties[:] = -np.inf, np.inf, 1e4
        self.intervals[:], routine["budget"][:] = intervals, budget
        routine["step_length"][:] = 1
        self._iterate, self._solved = routine.procedure("main"), jit.cells(routine["solved"])

    def restart(self, state: ArrayLike, input: ArrayLike) -> None:
        """Start from `state`, guessing that it and `input` hold over the whole horizon."""
        self.initial_state[:], self.states[:], self.inputs[:] = state, state, input
        self._routine["active"][:] = 0

    def iterate(self) -> bool:
        """One real-time iteration. If it fails or runs over budget, the guess is left as it was."""
        self._iterate()
        return self._solved[0] > 0

    def solve(self, tolerance: float = 1e-9, max_iterations: int = 500) -> bool:
        """Iterate until no state or input would move by `tolerance`, and say if that happened.

        It gives up after `max_iterations`.
        """
        length, previous = (
            self._routine["step_length"],
            np.zeros(self.states.size + self.inputs.size),
        )
        try:
            for _ in range(max_iterations):
                before = np.append(self.states, self.inputs)
                if not self.iterate():
                    return False
                step = (np.append(self.states, self.inputs) - before) / length
                if np.abs(step).max() < tolerance:
                    return True
                # Gauss–Newton overshoots where residuals stay large. Then its steps turn back.
                turned_back = np.vdot(step, previous) < -0.25 * np.vdot(previous, previous)
                length[:] = length / 2 if turned_back else min(1.0, 1.2 * length[0])
                previous = step
            return False
        finally:
            length[:] = 1
