"""A problem's interval and residuals as CasADi expressions, written apart from the solver's own."""

from pathlib import Path

import casadi as ca


def discretise(problem, h):
    """The state after an RK4 step of length h, and its Jacobian by (u, x), chained by hand."""
    x, u, p, f = problem.state, problem.input, problem.parameters, problem.dynamics
    model = ca.Function("model", [x, u, p], [f, ca.jacobian(f, ca.vertcat(u, x))], {"cse": True})
    seeds = ca.SX.eye(u.numel() + x.numel())
    of_input = seeds[: u.numel(), :]

    # Column 0 holds a value, and the other columns its derivatives.
    start = ca.horzcat(x, seeds[u.numel() :, :])
    first = ca.horzcat(*model(x, u, p))

    def moved(time, slope):
        change = time * slope
        for row, lag in problem.lags.items():
            change[row, :] = lag * (1 - ca.exp(-time / lag)) * first[row, :]
        return start + change

    slopes = [first]
    for time in (h / 2, h / 2, h):
        point = moved(time, slopes[-1])
        value, jacobian = model(point[:, 0], u, p)
        slopes.append(ca.horzcat(value, jacobian @ ca.vertcat(of_input, point[:, 1:])))
    end = moved(h, (slopes[0] + slopes[3] + 2 * (slopes[1] + slopes[2])) * (1 / 6))
    return end[:, 0], end[:, 1:]


def at_last_node(problem, values):
    return ca.substitute(values, problem.input, ca.SX.zeros(problem.input.shape))


def damping(problem):
    return ca.SX(*problem.state.shape) if problem.damping is None else problem.damping


def fingerprint(problem):
    """Text that differs between problems whose generated code would."""
    symbols = [problem.state, problem.input, problem.parameters, problem.reference]
    values = [problem.dynamics, problem.residuals, problem.soft_constraints, damping(problem)]
    code = ca.CodeGenerator("problem")
    code.add(ca.Function("problem", symbols, [*values, *problem.lags.values()]))
    return (
        code.dump(),
        list(problem.lags),
        problem.nodes,
        ca.__version__,
        Path(__file__).read_text(),
    )
