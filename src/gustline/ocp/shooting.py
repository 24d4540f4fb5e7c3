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
        J = ca.SX(sparsity, entries)
        moved = ca.diag(span) @ _direction(problem, derivatives[-1], derivatives[0])
        filled = (J + J[:, nu:] @ moved).sparsity()
        derivatives.append(ca.mac(J[:, nu:], moved, ca.project(J, filled)))

    sensitivities = ca.SX.eye(nu + x.numel())[nu:, :] + _step(problem, whole, derivatives)
    following = ca.SX.sym("following", x.shape)
    gap = ca.densify(x + _step(problem, whole, slopes) - following)
    G = ca.blockcat([[sensitivities, gap], [ca.SX(1, sensitivities.size2()), 1]])
    return ca.Function("chain", [x, following, half, whole, *slopes, *nonzeros], [G])


class _ChainByRows:
    """The same in a small fraction of the code, for a processor of one lane.

    Each row of G is pulled back through the stages, from the last to the first. That takes fewer
    passes than pushing each column forward, since neither an input nor a lag needs one.
    """

    def __init__(self, scratch: jit.Workspace, problem: Problem, sparsity: ca.Sparsity) -> None:
        (nx, nz), x, lags = sparsity.shape, problem.state, list(problem.lags)
        self._entries, self._rows = sparsity.get_triplet(), sorted(set(range(nx)) - set(lags))
        self._last = scratch.array("last_jacobian", nx, nz, sparse=True)
        self._pulled = scratch.array("pulled", 3, nz, sparse=True)
        self._seed = scratch.array("seed", nx, sparse=True)
        self._reach = scratch.array("reach")

        half, whole, following, seed = (
            ca.SX.sym(name, nx) for name in ("half", "whole", "following", "seed")
        )
        nonzeros, reach = ca.SX.sym("jacobian", sparsity.nnz()), ca.SX.sym("reach")
        J, identity = ca.SX(sparsity, nonzeros), ca.SX.eye(nz)[-nx:, :]
        others = J[self._rows, :].T
        pulled = [ca.SX.sym("pulled", (others @ seed[self._rows]).sparsity()) for _ in range(4)]
        _, second, third, fourth = (identity @ each for each in pulled)

        pull = others @ (seed + reach * fourth)[self._rows]
        self._pull = ca.Function("pull", [seed, reach, pulled[3], nonzeros], [pull])
        lagged = J[lags, :].T @ (half * (second + third) + whole * fourth)[lags, :]
        row = identity[self._rows, :].T @ seed[self._rows] + sum(pulled) + lagged
        self._row = ca.Function("row", [seed, half, whole, *pulled, nonzeros], [row])

        slopes, rest = [ca.SX.sym("slope", nx) for _ in range(4)], ca.SX(nx + 1, nz + 1)
        rest[lags, :-1] = (identity + ca.diag(whole) @ J)[lags, :]
        rest[:, -1] = ca.vertcat(x + _step(problem, whole, slopes) - following, 1)
        self._rest = ca.Function("gap", [x, following, whole, *slopes, nonzeros], [rest])

    def run(self, h: jit.View, *arguments: jit.View) -> None:
        """For one interval: its length, and then the arguments of `_chain`."""
        x, following, half, whole, *stages, G = arguments
        k, J, seed, pulled = stages[:4], stages[4:], self._seed, self._pulled
        jit.call(self._rest, x, following, whole, *k, J[0], G)
        sixth = h[()] / 6
        for n in jit.loop(len(J[3])):
            i, j = (jit.lookup(places, n) for places in self._entries)
            self._last[i, j] = sixth * J[3][n]
        for n in jit.loop(len(self._rows)):
            i = jit.lookup(self._rows, n)
            back = [pulled[0], pulled[1], pulled[2], self._last[i]]
            # In sixths: each slope's share of the step, and how far the next stage moves along it.
            for stage, share, reach in ((2, 2, 6), (1, 2, 3), (0, 1, 3)):
                seed[i], self._reach[()] = share * sixth, reach * sixth
                jit.call(self._pull, seed, self._reach, back[stage + 1], J[stage], back[stage])
            seed[i] = 1.0
            jit.call(self._row, seed, half, whole, *back, J[0], G[i, :-1])
            seed[i] = 0.0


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
        is_packed = program.target.lanes == 1
        self._by_rows = _ChainByRows(scratch, problem, sparsity) if is_packed else None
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
        chained = x, following, half, whole, *k, *J, G
        if self._by_rows:
            self._by_rows.run(*(view.at(0) for view in (h, *chained)))
        else:
            jit.call_each(self._chain, *chained)
