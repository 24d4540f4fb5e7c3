"""Multiple shooting: each interval's RK4 step and its sensitivities, one node to a vector lane.

Only f and its sparse Jacobian are generated. The chain rule carries them through the four
stages, at half the cost of differentiating the whole step.
"""

import casadi as ca

from gustline import jit
from gustline.ocp.problem import Problem

_STAGE_TIMES = (0.0, 0.5, 0.5, 1.0)


def _advance(problem: Problem, time: ca.SX, slope: ca.SX, first_slope: ca.SX) -> ca.SX:
    """How far each state, or each row of sensitivities, moves in `time`."""
    rows = ca.vertsplit(time * slope)
    for index, time_constant in problem.lags.items():
        rows[index] = time_constant * (1 - ca.exp(-time / time_constant)) * first_slope[index, :]
    return ca.vertcat(*rows)


def _stage(problem: Problem) -> tuple[ca.Function, ca.Sparsity]:
    """One stage's slope, and the nonzeros of ∂f/∂(u, x) there."""
    x, u, p, f = problem.state, problem.input, problem.parameters, problem.dynamics
    jacobian = ca.jacobian(f, ca.vertcat(u, x))
    model = ca.Function("model", [x, u, p], [f, ca.vec(jacobian.nz[:])])
    h, share = ca.SX.sym("h"), ca.SX.sym("share")
    slope, first_slope = ca.SX.sym("slope", x.shape), ca.SX.sym("first_slope", x.shape)
    results = model(x + _advance(problem, share * h, slope, first_slope), u, p)
    arguments = [x, u, p, h, share, slope, first_slope]
    return ca.Function("stage", arguments, list(results), {"cse": True}), jacobian.sparsity()


def _chain(problem: Problem, sparsity: ca.Sparsity) -> ca.Function:
    """From the four stages: ∂xₖ₊₁/∂(u, x), and the state that the step reaches."""
    x, h = problem.state, ca.SX.sym("h")
    nx, nu = x.numel(), problem.input.numel()
    slopes = [ca.SX.sym("slope", nx) for _ in _STAGE_TIMES]
    nonzeros = [ca.SX.sym("jacobian", sparsity.nnz()) for _ in _STAGE_TIMES]
    identity = ca.SX.eye(nu + nx)
    of_input, of_state = identity[:nu, :], identity[nu:, :]

    derivatives = [ca.SX(sparsity, nonzeros[0])]
    for share, entries in zip(_STAGE_TIMES[1:], nonzeros[1:], strict=True):
        of_stage = of_state + _advance(problem, share * h, derivatives[-1], derivatives[0])
        derivatives.append(ca.SX(sparsity, entries) @ ca.vertcat(of_input, of_stage))

    def step(stages: list[ca.SX]) -> ca.SX:
        mean = stages[0] + stages[3] + 2 * (stages[1] + stages[2])
        return _advance(problem, h, mean / 6, stages[0])

    return ca.Function(
        "chain",
        [x, problem.parameters, h, *slopes, *nonzeros],
        [of_state + step(derivatives), x + step(slopes)],
        {"cse": True},
    )


class Shooting:
    """Builds Gₖ, for which (δxₖ₊₁, 1) = Gₖ (δuₖ, δxₖ, 1)."""

    def __init__(self, program: jit.Program, problem: Problem) -> None:
        nodes, nx, nu = problem.nodes, problem.state.numel(), problem.input.numel()
        self._stage, sparsity = _stage(problem)
        self._chain = _chain(problem, sparsity)
        self._slopes = [program.array(f"slope{i}", nodes, nx, lanes=True) for i in range(5)]
        self._jacobians = [
            program.array(f"jacobian{i}", nodes, sparsity.nnz(), lanes=True) for i in range(4)
        ]
        self._share = program.array("stage_time")
        self._reached = program.array("reached", nodes, nx, lanes=True)
        self.transitions = program.array("transitions", nodes, nx + 1, nu + nx + 1)

    def linearise(self, x: jit.View, u: jit.View, p: jit.View, h: jit.View) -> None:
        # slopes[0] stays zero: it is the slope before the first stage.
        slopes, G = self._slopes, self.transitions
        for stage, share in enumerate(_STAGE_TIMES):
            self._share[()] = share
            earlier = slopes[stage], slopes[min(stage, 1)]
            results = slopes[stage + 1], self._jacobians[stage]
            jit.call_each(self._stage, x, u, p.shared, h, self._share.shared, *earlier, *results)
        stages = (*slopes[1:], *self._jacobians)
        jit.call_each(self._chain, x, p.shared, h, *stages, G[:, :-1, :-1], self._reached)
        for k in jit.loop(len(G)):
            gap, reached, following = G[k, :-1, -1], self._reached[k], x[k + 1]
            for i in range(len(gap)):
                gap[i] = reached[i] - following[i]
            G[k, -1, -1] = 1.0
