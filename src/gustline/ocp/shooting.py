"""Multiple shooting: each interval's RK4 step and its sensitivities, one node to a vector lane.

Only f and its sparse Jacobian are generated. The chain rule carries them through the four
stages, at half the cost of differentiating the whole step.
"""

from dataclasses import replace

import casadi as ca

from gustline import jit
from gustline.ocp.problem import Problem

_BACKWARDS = (2, 2, 6), (1, 2, 3), (0, 1, 3)
"""Each stage before the last, with its slope's share of the step, and how far the next stage moves
along that slope. Both are in sixths."""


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


class _Chain:
    """From the four stages: G, which is ∂xₖ₊₁/∂(u, x) and the gap that the step leaves.

    Each row of G is pulled back through the stages, from the last to the first. That takes fewer
    passes than pushing each column forward, since neither an input nor a lag needs one.
    A seed has a column for each row that it picks.
    """

    def __init__(self, problem: Problem, sparsity: ca.Sparsity) -> None:
        (nx, nz), self.sparsity, self._problem = sparsity.shape, sparsity, problem
        self._lags, self.rows = list(problem.lags), sorted(set(range(nx)) - set(problem.lags))
        self._identity = ca.SX.eye(nz)[-nx:, :]
        self._half, self._whole = ca.SX.sym("half", nx), ca.SX.sym("whole", nx)
        self._ends = problem.state, ca.SX.sym("following", nx)
        self._slopes = [ca.SX.sym("slope", nx) for _ in range(4)]
        self._nonzeros = [ca.SX.sym("jacobian", sparsity.nnz()) for _ in range(4)]
        self._J = [ca.SX(sparsity, entries) for entries in self._nonzeros]

    def unrolled(self) -> ca.Function:
        """Gᵀ, so that each row of G is finished before the next begins."""
        h, seed = ca.SX.sym("h"), ca.SX.eye(self.sparsity.size1())[:, self.rows]
        pulled = [self._pull(self._J[3], h / 6 * seed)]
        for stage, share, reach in _BACKWARDS:
            moved = reach * (h / 6) * (self._identity @ pulled[0])
            pulled.insert(0, self._pull(self._J[stage], share * (h / 6) * seed + moved))
        G = self._rest()
        G[self.rows, :-1] = self._rows(seed, pulled).T
        given = [h, *self._ends, self._half, self._whole, *self._slopes, *self._nonzeros]
        return ca.Function("chain", given, [G.T])

    def in_parts(self) -> tuple[ca.Function, ca.Function, ca.Function]:
        """One stage's pull, a row from its four pulls, and the rest of G."""
        seed, reach = ca.SX.sym("seed", self._half.shape), ca.SX.sym("reach")
        first = self._nonzeros[0]
        pulled = [ca.SX.sym("pulled", self._pull(self._J[0], seed).sparsity()) for _ in range(4)]
        pull = self._pull(self._J[0], seed + reach * (self._identity @ pulled[0]))
        row = self._rows(seed, pulled)
        return (
            ca.Function("pull", [seed, reach, pulled[0], first], [pull]),
            ca.Function("row", [seed, self._half, self._whole, *pulled, first], [row]),
            ca.Function("gap", [*self._ends, self._whole, *self._slopes, first], [self._rest()]),
        )

    def _pull(self, J: ca.SX, seed: ca.SX) -> ca.SX:
        return J[self.rows, :].T @ seed[self.rows, :]

    def _rows(self, seed: ca.SX, pulled: list[ca.SX]) -> ca.SX:
        """Every stage feels the lags, but through their first slope."""
        _, second, third, fourth = (self._identity @ each for each in pulled)
        lagged = ca.diag(self._half) @ (second + third) + ca.diag(self._whole) @ fourth
        through_lags = self._J[0][self._lags, :].T @ lagged[self._lags, :]
        return self._pull(self._identity, seed) + sum(pulled) + through_lags

    def _rest(self) -> ca.SX:
        """The lags' rows, and the last column."""
        (x, following), k, whole = self._ends, self._slopes, self._whole
        step = whole / 6 * (k[0] + k[3]) + whole / 3 * (k[1] + k[2])
        G = ca.SX(*(size + 1 for size in self.sparsity.shape))
        G[self._lags, :-1] = (self._identity + ca.diag(whole) @ self._J[0])[self._lags, :]
        G[:, -1] = ca.vertcat(x + _direction(self._problem, step, whole * k[0]) - following, 1)
        return G


class _ChainInLoops:
    """For a processor of one lane, which has no room for it unrolled."""

    def __init__(self, scratch: jit.Workspace, chain: _Chain) -> None:
        (nx, nz), self._rows = chain.sparsity.shape, chain.rows
        self._entries = chain.sparsity.get_triplet()
        self._pull, self._row, self._rest = chain.in_parts()
        self._last = scratch.array("last_jacobian", nx, nz, sparse=True)
        self._pulled = scratch.array("pulled", 3, nz)
        self._seed, self._reach = scratch.array("seed", nx, sparse=True), scratch.array("reach")

    def run(self, *arguments: jit.View) -> None:
        """On the arguments of `_Chain.unrolled` for one interval, and its G."""
        h, x, following, half, whole, *stages, G = arguments
        k, J, seed, sixth = stages[:4], stages[4:], self._seed, h[()] / 6
        jit.call(self._rest, x, following, whole, *k, J[0], G)
        # The last stage's pulls are the rows of its Jacobian.
        for n in jit.loop(len(J[3])):
            i, j = (jit.lookup(places or [0], n) for places in self._entries)
            self._last[i, j] = sixth * J[3][n]
        for n in jit.loop(len(self._rows)):
            i = jit.lookup(self._rows or [0], n)
            pulled = [self._pulled[0], self._pulled[1], self._pulled[2], self._last[i]]
            for stage, share, reach in _BACKWARDS:
                seed[i], self._reach[()] = share * sixth, reach * sixth
                jit.call(self._pull, seed, self._reach, pulled[stage + 1], J[stage], pulled[stage])
            seed[i] = 1.0
            jit.call(self._row, seed, half, whole, *pulled, J[0], G[i, :-1])
            seed[i] = 0.0


class Shooting:
    """Builds Gₖ, for which (δxₖ₊₁, 1) = Gₖ (δuₖ, δxₖ, 1)."""

    def __init__(self, program: jit.Program, problem: Problem) -> None:
        nodes, nx, nu = problem.nodes, problem.state.numel(), problem.input.numel()
        self._hoist, self._stage, sparsity = _stage(problem)
        chain = _Chain(problem, sparsity)
        self._span, self._chain = _spans(problem), chain.unrolled()
        self._is_local = bool(_local(problem))

        scratch = self._workspace = jit.Workspace(program)

        def per_node(name: str, size: int = nx, sparse: bool = False) -> jit.View:
            return scratch.array(name, program.target.lanes, size, lanes=True, sparse=sparse)

        self._zero = per_node("zero", sparse=True)
        self._half, self._whole = per_node("half"), per_node("whole")
        self._slopes = [per_node(f"slope{stage}") for stage in range(4)]
        self._jacobians = [per_node(f"jacobian{stage}", sparsity.nnz()) for stage in range(4)]
        self._in_loops = _ChainInLoops(scratch, chain) if program.target.lanes == 1 else None
        self._fixed = program.array("fixed", self._hoist.size1_out(0))
        self.transitions = program.array("transitions", nodes, nx + 1, nu + nx + 1, lanes=True)
        self.nonzero = ca.DM(self._chain.sparsity_out(0), 1).full().T > 0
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
        given = h, x, following, half, whole, *k, *J
        if self._in_loops:
            self._in_loops.run(*(view.at(0) for view in (*given, G)))
        else:
            shape, strides = ((node, across, down) for node, down, across in (G.shape, G.strides))
            jit.call_each(self._chain, *given, replace(G, shape=shape, strides=strides))
