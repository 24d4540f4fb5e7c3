"""Multiple shooting: each interval's RK4 step and its sensitivities, one node to a vector lane.

Only f and its sparse Jacobian are generated. The chain rule carries them through the four
stages, at half the cost of differentiating the whole step.
"""

import casadi as ca

from gustline import jit
from gustline.ocp.problem import Problem


def _spans(problem: Problem) -> ca.Function:
    """How far each state moves per unit of slope, in half an interval and in a whole one."""
    h, spans = ca.SX.sym("h"), []
    for time in (h / 2, h):
        span = ca.repmat(time, problem.state.numel())
        for index, time_constant in problem.lags.items():
            span[index] = time_constant * (1 - ca.exp(-time / time_constant))
        spans.append(span)
    return ca.Function("spans", [problem.parameters, h], spans, {"cse": True})


def _direction(problem: Problem, slope: ca.SX, first_slope: ca.SX) -> ca.SX:
    """A lag keeps its first slope, for which its span is exact."""
    rows = ca.vertsplit(slope)
    for index in problem.lags:
        rows[index] = first_slope[index, :]
    return ca.vertcat(*rows)


def _local(problem: Problem) -> list[ca.SX]:
    """y, if the dynamics depend on it."""
    y = problem.reference
    return [y] if not y.is_empty() and ca.depends_on(problem.dynamics, y) else []


def _stage(problem: Problem) -> tuple[ca.Function, ca.Function, ca.Sparsity]:
    """What depends on the parameters alone; then a stage's slope and the nonzeros of ∂f/∂(u, x)."""
    x, u, p, f = problem.state, problem.input, problem.parameters, problem.dynamics
    jacobian = jit.jacobian(f, ca.vertcat(u, x))
    results, symbols, values = ca.extract_parametric(ca.cse(ca.veccat(f, jacobian.nz[:])), p)
    fixed, values = ca.vertcat(ca.SX(0, 1), *symbols), ca.vertcat(ca.SX(0, 1), *values)
    span, slope, first_slope = (ca.SX.sym(name, x.shape) for name in ("span", "slope", "first"))
    results = ca.substitute(results, x, x + span * _direction(problem, slope, first_slope))
    return (
        ca.Function("fixed", [p], [values], {"cse": True}),
        ca.Function(
            "stage",
            [x, u, p, fixed, *_local(problem), span, slope, first_slope],
            [results[: x.numel()], results[x.numel() :, :]],
        ),
        jacobian.sparsity(),
    )


def _step(problem: Problem, whole: ca.SX, k: list[ca.SX]) -> ca.SX:
    weighed = ca.diag(whole / 6) @ (k[0] + k[3]) + ca.diag(whole / 3) @ (k[1] + k[2])
    return _direction(problem, weighed, ca.diag(whole) @ k[0])


def _chain(problem: Problem, sparsity: ca.Sparsity) -> ca.Function:
    """From the four stages: G, which is ∂xₖ₊₁/∂(u, x) and the gap that the step leaves."""
    x, nu = problem.state, problem.input.numel()
    half, whole = ca.SX.sym("half", x.shape), ca.SX.sym("whole", x.shape)
    slopes = [ca.SX.sym("slope", x.shape) for _ in range(4)]
    nonzeros = [ca.SX.sym("jacobian", sparsity.nnz()) for _ in range(4)]

    derivatives = [ca.SX(sparsity, nonzeros[0])]
    for span, entries in zip((half, half, whole), nonzeros[1:], strict=True):
        J, direction = (
            ca.SX(sparsity, entries),
            _direction(problem, derivatives[-1], derivatives[0]),
        )
        moved = ca.diag(span) @ direction
        filled = (J + J[:, nu:] @ moved).sparsity()
        derivatives.append(ca.mac(J[:, nu:], moved, ca.project(J, filled)))

    sensitivities = ca.SX.eye(nu + x.numel())[nu:, :] + _step(problem, whole, derivatives)
    following = ca.SX.sym("following", x.shape)
    gap = ca.densify(x + _step(problem, whole, slopes) - following)
    G = ca.blockcat([[sensitivities, gap], [ca.SX(1, sensitivities.size2()), 1]])
    return ca.Function("chain", [x, following, half, whole, *slopes, *nonzeros], [G])


def _chain_by_columns(problem: Problem, sparsity: ca.Sparsity) -> tuple[ca.Function, ca.Function]:
    """The same in a sixth of the code, for a small processor: G times a seed, and the gap."""
    x, nu = problem.state, problem.input.numel()
    half, whole, following = (ca.SX.sym(name, x.shape) for name in ("half", "whole", "following"))
    slopes = [ca.SX.sym("slope", x.shape) for _ in range(4)]
    nonzeros = [ca.SX.sym("jacobian", sparsity.nnz()) for _ in range(4)]
    seed = ca.SX.sym("seed", nu + x.numel())

    k = [ca.SX(sparsity, nonzeros[0]) @ seed]
    for span, entries in zip((half, half, whole), nonzeros[1:], strict=True):
        moved = seed[nu:] + span * _direction(problem, k[-1], k[0])
        k.append(ca.SX(sparsity, entries) @ ca.vertcat(seed[:nu], moved))
    column = seed[nu:] + _step(problem, whole, k)
    gap = ca.vertcat(x + _step(problem, whole, slopes) - following, 1)
    return (
        ca.Function("chain_column", [seed, half, whole, *nonzeros], [column]),
        ca.Function("gap", [x, following, whole, *slopes], [gap]),
    )


class Shooting:
    """Builds Gₖ, for which (δxₖ₊₁, 1) = Gₖ (δuₖ, δxₖ, 1)."""

    def __init__(self, program: jit.Program, problem: Problem) -> None:
        nodes, nx, nu = problem.nodes, problem.state.numel(), problem.input.numel()
        self._hoist, self._stage, sparsity = _stage(problem)
        self._span, self._chain = _spans(problem), _chain(problem, sparsity)
        self._is_local = bool(_local(problem))

        scratch = self._workspace = jit.Workspace(program)

        def per_node(name: str, size: int = nx, sparse: bool = False) -> jit.View:
            return scratch.array(name, program.target.lanes, size, lanes=True, sparse=sparse)

        self._zero = per_node("zero", sparse=True)
        self._half, self._whole = per_node("half"), per_node("whole")
        self._slopes = [per_node(f"slope{stage}") for stage in range(4)]
        self._jacobians = [per_node(f"jacobian{stage}", sparsity.nnz()) for stage in range(4)]
        self._by_columns = None
        if program.target.lanes == 1:
            self._by_columns = _chain_by_columns(problem, sparsity)
            self._felt = sorted(set(sparsity.get_col()))  # f depends on these inputs and states
            self._seed = scratch.array("seed", nu + nx, sparse=True)
        self._fixed = program.array("fixed", self._hoist.size1_out(0))
        self.transitions = program.array("transitions", nodes, nx + 1, nu + nx + 1, lanes=True)
        self.nonzero = ca.DM(self._chain.sparsity_out(0), 1).full() > 0
        """Which entries of Gₖ can be other than 0."""

    def linearise(self, x: jit.View, u: jit.View, p: jit.View, y: jit.View, h: jit.View) -> None:
        """A vector of nodes at a time, so that its Jacobians stay in the nearest cache."""
        self._workspace.claim()
        jit.call(self._hoist, p, self._fixed)
        lanes = len(self._zero)
        for batch in jit.loop(-(-len(h) // lanes)):
            parts = (x, x[1:], u, y, h, self.transitions)
            self._linearise_some(p, *(part.window(batch * lanes, lanes) for part in parts))

    def _linearise_some(self, p: jit.View, *nodes: jit.View) -> None:
        (x, following, u, y, h, G), k, J = nodes, self._slopes, self._jacobians
        zero, half, whole = self._zero, self._half, self._whole
        jit.call_each(self._span, p.shared, h, half, whole)
        point = x, u, p.shared, self._fixed.shared, *([y] if self._is_local else [])
        jit.call_each(self._stage, *point, zero, zero, zero, k[0], J[0])
        jit.call_each(self._stage, *point, half, k[0], k[0], k[1], J[1])
        jit.call_each(self._stage, *point, half, k[1], k[0], k[2], J[2])
        jit.call_each(self._stage, *point, whole, k[2], k[0], k[3], J[3])
        if self._by_columns is None:
            jit.call_each(self._chain, x, following, half, whole, *k, *J, G)
            return
        (column, gap), seed, nu = self._by_columns, self._seed, u.shape[1]
        jit.call_each(gap, x, following, whole, *k, G[:, :, -1])
        for unfelt in sorted(set(range(nu, len(seed))) - set(self._felt)):
            G[0, unfelt - nu, unfelt] = 1.0
        for number in jit.loop(len(self._felt)):
            j = jit.lookup(self._felt, number)
            seed[j] = 1.0
            jit.call_each(column, seed.shared, half, whole, *J, G[:, :-1, j])
            seed[j] = 0.0
