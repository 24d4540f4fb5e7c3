"""One real-time iteration in CasADi: condensing, then DAQP, all generated as C and compiled."""

import multiprocessing
from pathlib import Path

import casadi as ca
import numpy as np

from benchmarks.peers import compiler, model


def _node_functions(problem):
    """The backward sweep's step and start, and the soft constraints. Their state is (δx, 1)."""
    x, u, p, y = problem.state, problem.input, problem.parameters, problem.reference
    nx, nu, g = x.numel(), u.numel(), problem.soft_constraints
    h, following = ca.SX.sym("h"), ca.SX.sym("following", nx)
    w = ca.SX.sym("w", problem.residuals.numel())

    def homogeneous(values, variables):
        return ca.horzcat(ca.jacobian(values, variables), values)

    reached, jacobian = model.discretise(problem, h)
    G = ca.vertcat(ca.horzcat(jacobian, reached - following), ca.SX.eye(nu + nx + 1)[-1, :])
    J = homogeneous(problem.residuals, ca.vertcat(u, x))
    last = homogeneous(model.at_last_node(problem, problem.residuals), x)
    P = ca.SX.sym("P", ca.Sparsity.upper(nx + 1))
    damping = ca.diag(ca.vertcat(ca.SX(nu, 1), model.damping(problem), ca.SX(1, 1)))
    M = ca.triu(J.T @ ca.diag(w) @ J + damping + G.T @ (ca.triu2symm(P) @ G))
    R = ca.triu2symm(ca.triu(ca.densify(M[:nu, :nu])))
    results = [ca.project(M[nu:, nu:], P.sparsity()), G[:, nu:], G[:, :nu], R, M[:nu, nu:]]
    terminal = ca.project(last.T @ ca.diag(w) @ last + damping[nu:, nu:], P.sparsity())
    return (
        ca.Function("backward", [P, x, u, following, p, y, w, h], results, {"cse": True}),
        ca.Function("terminal", [x, p, y, w], [terminal], {"cse": True}),
        ca.Function("limits", [x, u, p, y], [ca.jacobian(g, u), homogeneous(g, x)]),
    )


def _products(A, S, width, count):
    """A G and S G for `count` blocks of G, by one kernel that is unrolled for A's sparsity."""
    A, S = ca.SX.sym("A", A.sparsity()), ca.SX.sym("S", S.sparsity())
    G = ca.SX.sym("G", A.size2(), width)
    kernel = ca.Function("products", [A, S, G], [ca.densify(A @ G), ca.densify(S @ G)])
    return kernel.map(count, [True, True, False], [False, False])


def _iteration(problem):
    """The whole iteration as one function. Its condensing costs N² products of small blocks."""
    N, nx, nu = problem.nodes, problem.state.numel(), problem.input.numel()
    ng = problem.soft_constraints.numel()
    slacks = (N + 1) * ng
    x0, p = ca.MX.sym("x0", nx), ca.MX.sym("p", problem.parameters.numel())
    y = ca.MX.sym("y", problem.reference.numel(), N + 1)
    w, h = ca.MX.sym("w", problem.residuals.numel(), N + 1), ca.MX.sym("h", N)
    lower, upper, penalties = ca.MX.sym("lower", nu), ca.MX.sym("upper", nu), ca.MX.sym("rho", ng)
    x, u = ca.MX.sym("x", nx, N + 1), ca.MX.sym("u", nu, N)
    arguments = [x0, p, y, w, h, lower, upper, penalties, x, u]

    backward, terminal, limits = _node_functions(problem)
    P, nodes = terminal(x[:, N], p, y[:, N], w[:, N]), []
    for k in reversed(range(N)):
        P, *blocks = backward(P, x[:, k], u[:, k], x[:, k + 1], p, y[:, k], w[:, k], h[k])
        nodes.insert(0, blocks)

    # Node k's state is free + forced (δu₀ … δuₖ₋₁).
    first = free = ca.vertcat(x0 - x[:, 0], 1)
    forced, columns, gradient, rows, margins = ca.MX(nx + 1, 0), [], [], [], []
    for k, (A, B, R, S) in enumerate(nodes):
        D, C = limits(x[:, k], u[:, k], p, y[:, k])
        rows.append(ca.horzcat(C @ forced, D, ca.MX(ng, (N - 1 - k) * nu)))
        margins.append(-C @ free)
        forced, coupling = _products(A, S, nu, k)(A, S, forced) if k else (forced, ca.MX(nu, 0))
        gradient.append(S @ free)
        columns.append(ca.vertcat(coupling.T, R, ca.MX((N - 1 - k) * nu, nu)))
        free, forced = A @ free, ca.horzcat(forced, ca.densify(B))
    _, C = limits(x[:, N], 0, p, y[:, N])
    rows.append(C @ forced)
    margins.append(-C @ free)

    H = ca.diagcat(
        ca.triu2symm(ca.triu(ca.horzcat(*columns))), ca.diag(ca.repmat(penalties, N + 1))
    )
    C = ca.horzcat(ca.vertcat(*rows), -ca.MX.eye(slacks))
    qp = ca.conic("qp", "daqp", {"h": H.sparsity(), "a": C.sparsity()}, {"error_on_fail": False})
    unbounded = np.full(slacks, np.inf)
    answer = qp(
        h=H,
        g=ca.vertcat(*gradient, np.zeros(slacks)),
        a=C,
        lba=-unbounded,
        uba=ca.vertcat(*margins),
        lbx=ca.veccat(lower - u, -unbounded),
        ubx=ca.veccat(upper - u, unbounded),
    )
    du, steps = ca.reshape(answer["x"][: N * nu], nu, N), [first]
    for k, (A, B, _, _) in enumerate(nodes):
        steps.append(A @ steps[-1] + B @ du[:, k])
    return ca.Function("iteration", arguments, [x + ca.horzcat(*steps)[:nx, :], u + du])


def _generate(problem, source):
    code = ca.CodeGenerator(source.name)
    code.add(_iteration(problem))
    source.write_text(code.dump())


def _library(problem):
    key = compiler.digest(model.fingerprint(problem), Path(__file__).read_text())
    library = compiler.CACHE / f"casadi_{key}.so"
    if not library.exists():
        compiler.announce(Condensed.name, problem)
        source, home = library.with_suffix(".c"), Path(ca.__file__).parent
        # CasADi's plug-in loads a libdaqp.so that acados would take for its own.
        child = multiprocessing.get_context("fork").Process(
            target=_generate, args=(problem, source)
        )
        child.start()
        child.join()
        daqp = f"-I{home}/include", home / "libdaqpstat.a", "-lm", "-Wl,-Bsymbolic"
        compiler.gcc(library, "-shared", source, *daqp)
    return library


class Condensed:
    """Takes its weights, bounds and intervals from `like`, a `Solver` of the same problem."""

    name = "CasADi + DAQP"
    exact = True

    def __init__(self, problem, like):
        self._function = ca.external("iteration", str(_library(problem)))
        self._buffer, self._iterate = self._function.buffer()
        self.initial_state, self.parameters, self.reference, self.states, self.inputs = (
            np.array(array, order="C")
            for array in (
                like.initial_state,
                like.parameters,
                like.reference,
                like.states,
                like.inputs,
            )
        )
        fixed = like.weights, like.intervals, like.lower, like.upper, like.penalties
        self._fixed = [np.array(array, order="C") for array in fixed]
        changing = self.initial_state, self.parameters, self.reference
        for i, array in enumerate((*changing, *self._fixed, self.states, self.inputs)):
            self._buffer.set_arg(i, memoryview(array.reshape(-1)))
        for i, array in enumerate((self.states, self.inputs)):
            self._buffer.set_res(i, memoryview(array.reshape(-1)))

    def restart(self, state, input):
        self.initial_state[:], self.states[:], self.inputs[:] = state, state, input

    def iterate(self):
        self._iterate()
        return self._buffer.ret() == 0
