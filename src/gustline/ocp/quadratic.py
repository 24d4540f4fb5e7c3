"""The Gauss–Newton model of the cost, and the linearised inequalities, at each node.

Both are homogeneous in z = (δu, δx, 1): the cost is ½ zᵀ H z, and the inequalities are C z ≤ 0.
"""

from collections.abc import Iterator
from typing import NamedTuple

import casadi as ca

from gustline import jit
from gustline.ocp.problem import Problem

_FAR = 1e6  # stands for an infinite bound


def _homogeneous(values: ca.SX, problem: Problem) -> ca.SX:
    return ca.horzcat(ca.jacobian(values, ca.vertcat(problem.input, problem.state)), values)


class Rows(NamedTuple):
    """C's first rows, or all of them."""

    sparsity: ca.Sparsity
    nonzeros: jit.View
    linearise: ca.Function


class QuadraticModel:
    """Holds the nonzeros of H and C: the upper bounds, the lower, the soft, then the optional."""

    def __init__(self, program: jit.Program, problem: Problem) -> None:
        x, u, count = problem.state, problem.input, problem.nodes + 1
        weights = ca.SX.sym("weights", problem.residuals.numel())
        lower, upper = ca.SX.sym("lower", u.shape), ca.SX.sym("upper", u.shape)
        has_input = ca.SX.sym("has_input")

        J = _homogeneous(problem.residuals, problem)
        H = ca.triu(J.T @ ca.diag(weights) @ J)
        if problem.damping is not None:
            H[u.numel() : -1, u.numel() : -1] += ca.diag(problem.damping)
        bounds = ca.vertcat(u - ca.fmin(upper, _FAR), ca.fmax(lower, -_FAR) - u)
        bounds = has_input * bounds - (1 - has_input)
        always = ca.vertcat(bounds, problem.soft_constraints)
        choices = [always]
        if not problem.optional_constraints.is_empty():
            choices.append(ca.vertcat(always, problem.optional_constraints))
        point = x, u, problem.parameters, problem.reference
        self._cost = ca.Function("cost", [*point, weights], [ca.vec(H.nz[:])], {"cse": True})
        self._choices = []
        for i, inequalities in enumerate(choices):
            C = _homogeneous(inequalities, problem)
            function = ca.Function(
                "inequalities", [*point, lower, upper, has_input], [ca.vec(C.nz[:])], {"cse": True}
            )
            nonzeros = program.array(f"row_nonzeros{i}", count, C.nnz(), lanes=True)
            self._choices.append(Rows(C.sparsity(), nonzeros, function))
        self.cost_sparsity = H.sparsity()
        self.penalised_sparsity = ca.triu(H + C.T @ C + ca.SX.eye(H.size1())).sparsity()
        """Of H's upper triangle, with the square of any row added."""
        self.least_rows, self.most_rows = always.numel(), choices[-1].numel()
        self.keep_optional = program.array("keep_optional")

        self.reference = program.array("reference", count, problem.reference.numel())
        self.weights = program.array("weights", count, weights.numel())
        self.lower, self.upper = (
            program.array("lower", u.numel()),
            program.array("upper", u.numel()),
        )
        self._has_input = program.array("has_input", count)
        self.cost = program.array("cost_nonzeros", count, H.nnz(), lanes=True)

    @property
    def row_count(self) -> jit.Value:
        """Of those that hold now."""
        keeps = self.keep_optional[()] > 0
        return jit.select(keeps, float(self.most_rows), float(self.least_rows))

    def rows(self) -> Iterator[Rows]:
        """`for rows in model.rows()` runs its body once, on the rows that hold now."""
        for rows in self._choices:
            with jit.when(self.row_count.equals(rows.sparsity.size1())):
                yield rows

    def linearise(self, x: jit.View, u: jit.View, p: jit.View) -> None:
        for k in jit.loop(len(x) - 1):
            self._has_input[k] = 1.0
        bounds = self.lower.shared, self.upper.shared, self._has_input
        point = x, u, p.shared, self.reference
        jit.call_each(self._cost, *point, self.weights, self.cost)
        for rows in self.rows():
            jit.call_each(rows.linearise, *point, *bounds, rows.nonzeros)
