"""One real-time iteration, as compiled code that any program can hold."""

import numpy as np

from gustline import jit
from gustline.ocp.pivoting import Pivoting
from gustline.ocp.problem import Problem
from gustline.ocp.qp import QuadraticProgram
from gustline.ocp.quadratic import QuadraticModel
from gustline.ocp.riccati import Riccati
from gustline.ocp.shooting import Shooting


class Iteration:
    """Its arrays are those that `Solver` documents."""

    def __init__(self, program: jit.Program, problem: Problem) -> None:
        nodes, nx, nu = problem.nodes, problem.state.numel(), problem.input.numel()
        self.states = program.array("states", nodes + 1, nx, lanes=True)
        self.inputs = program.array("inputs", nodes + 1, nu, lanes=True)
        self.parameters = program.array("parameters", problem.parameters.numel())
        self.intervals = program.array("intervals", nodes)
        self.initial_state = program.array("initial_state", nx)
        self.step_length = program.array("step_length")
        jit.Workspace(program).reserve(Pivoting.scratch_size(nodes * nu))
        self._shooting, self.model = Shooting(program, problem), QuadraticModel(program, problem)
        transitions = self._shooting.transitions, self._shooting.nonzero
        self._riccati = Riccati(program, *transitions, self.model.penalised_sparsity)
        self.qp = QuadraticProgram(program, self.model, self._riccati, problem.anytime)

    def main(self) -> None:
        x, u, p, z = self.states, self.inputs, self.parameters, self._riccati.z
        model, qp, length = self.model, self.qp, self.step_length
        nodes, nx, nu = len(self.intervals), x.shape[1], u.shape[1]
        self._shooting.linearise(x, u, p, model.reference, self.intervals)
        model.linearise(x, u, p)
        for i in jit.loop(nx):
            z[0, nu + i] = self.initial_state[i] - x[0, i]
        z[0, -1] = 1.0
        qp.solve()

        # A NaN or an infinity anywhere reaches the last state's step.
        size = jit.Variable(0.0)
        for i in jit.loop(nx):
            size.value += abs(z[nodes, nu + i])
        qp.solved[()] = jit.select(size.value < np.inf, qp.solved[()], 0.0)
        with jit.when(qp.solved[()] > 0):
            for k in jit.loop(nodes + 1):
                for j in range(nx):
                    x[k, j] += length[()] * z[k, nu + j]
            for k in jit.loop(nodes):
                for j in range(nu):
                    stepped = u[k, j] + length[()] * z[k, j]
                    u[k, j] = jit.minimum(jit.maximum(stepped, model.lower[j]), model.upper[j])
