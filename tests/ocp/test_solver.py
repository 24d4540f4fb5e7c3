import dataclasses
from functools import partial

import casadi as ca
import numpy as np
import pytest
from scipy.optimize import lsq_linear

from gustline import Vehicle, jit
from gustline.jit import machine
from gustline.ocp import Problem, Solver, growing_grid, qp
from gustline.ocp import solver as solver_module
from gustline.vehicle import dynamics

NODES = 6
RECORD = solver_module._record
HUMMINGBIRD = Vehicle.load("hummingbird")


@pytest.fixture(scope="module")
def problem():
    """A quadrotor with drag and a soft speed limit."""
    x, u, goal = ca.SX.sym("x", 13), ca.SX.sym("u", 4), ca.SX.sym("goal", 17)
    body, drag, limit = dynamics.Body.symbols(4), ca.SX.sym("drag"), ca.SX.sym("limit")
    state = dynamics.unpack(x)
    force, torque = dynamics.rotor_wrench(body, u, ca.SX.zeros(4))
    f = dynamics.rigid_body(
        state,
        force / body.mass - drag * ca.tanh(state.velocity),
        dynamics.angular_acceleration(body, state.body_rates, torque),
    )
    return Problem(
        state=x,
        input=u,
        parameters=ca.vertcat(body.vector, drag, limit),
        reference=goal,
        dynamics=f,
        residuals=ca.vertcat(x, u) - goal,
        soft_constraints=ca.sumsqr(state.velocity) - limit**2,
        nodes=NODES,
    )


def rk4_step(problem):
    x, u, p, h = problem.state, problem.input, problem.parameters, ca.SX.sym("h")
    f = ca.Function("f", [x, u, p], [problem.dynamics])
    return ca.Function("step", [x, u, p, h], [dynamics.rk4(lambda _, y: f(y, u, p), x, h)])


def random_instance(problem, seed, *, distance, speed_limit=100.0, **options):
    random = np.random.default_rng(seed)
    intervals = growing_grid(NODES, 0.05, 0.05 if seed % 2 else 0.12)
    solver = Solver(problem, intervals, **options)
    level = np.r_[0, 0, 0, 1, np.zeros(9)]
    solver.restart(level + 0.1 * random.normal(size=13), 0.3)
    solver.parameters[:] = [*dynamics.Body.values(HUMMINGBIRD), random.uniform(), speed_limit]
    solver.reference[:] = np.r_[level, np.full(4, 0.3)]
    solver.reference[:, :3] = distance * random.normal(size=3)
    solver.weights[:] = np.repeat([10, 1, 0.5, 0.2, 1], [3, 4, 3, 3, 4]) * random.uniform(
        0.5, 2, 17
    )
    solver.weights[-1, 13:] = 0
    solver.lower[:], solver.upper[:], solver.penalties[:] = 0.1, 0.55, 20
    return solver, intervals


def ipopt(problem, solver, intervals):
    x, u = ca.MX.sym("x", 13, NODES + 1), ca.MX.sym("u", 4, NODES)
    excess = ca.MX.sym("excess", 1, NODES + 1)
    errors = ca.vertcat(x, ca.horzcat(u, np.zeros(4))) - solver.reference.T
    cost = ca.sum1(ca.sum2(solver.weights.T * errors**2)) + solver.penalties[0] * ca.sumsqr(excess)
    gaps = rk4_step(problem).map(NODES)(x[:, :-1], u, solver.parameters, intervals) - x[:, 1:]
    equal = ca.veccat(x[:, 0] - solver.initial_state, gaps)
    speeds = ca.sum1(x[7:10, :] ** 2) - solver.parameters[-1] ** 2 - excess
    settings = {"tol": 1e-12, "bound_relax_factor": 0, "print_level": 0, "sb": "yes"}
    nlp = {"x": ca.veccat(u, x, excess), "f": cost / 2, "g": ca.veccat(equal, speeds)}
    peer = ca.nlpsol("peer", "ipopt", nlp, {"ipopt": settings, "print_time": False})
    free = np.full(x.numel() + excess.numel(), np.inf)
    answer = peer(
        x0=np.r_[solver.inputs.ravel(), solver.states.ravel(), np.zeros(NODES + 1)],
        lbx=np.r_[np.tile(solver.lower, NODES), -free],
        ubx=np.r_[np.tile(solver.upper, NODES), free],
        lbg=np.r_[np.zeros(equal.numel()), np.full(NODES + 1, -np.inf)],
        ubg=0,
    )
    assert peer.stats()["success"]
    return answer["x"].full().ravel()[: -excess.numel()]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("distance", "speed_limit"), [(0.05, 100), (2.0, 100), (2.0, 0.2)])
def test_the_converged_answer_is_ipopts(problem, seed, distance, speed_limit):
    solver, intervals = random_instance(problem, seed, distance=distance, speed_limit=speed_limit)
    expected = ipopt(problem, solver, intervals)
    assert solver.solve()
    np.testing.assert_allclose(
        np.r_[solver.inputs.ravel(), solver.states.ravel()], expected, rtol=0, atol=1e-6
    )
    if distance > 1 and speed_limit > 1:
        assert np.isclose(solver.inputs, 0.1).any() or np.isclose(solver.inputs, 0.55).any()
    if speed_limit < 1:
        assert np.linalg.norm(solver.states[:, 7:10], axis=1).max() > speed_limit


@pytest.mark.parametrize("kept", [True, False])
def test_an_optional_constraint_holds_only_while_it_is_kept(problem, kept):
    optional = dataclasses.replace(
        problem, soft_constraints=ca.SX(0, 1), optional_constraints=problem.soft_constraints
    )
    solver, _ = random_instance(optional, 0, distance=2.0, speed_limit=0.2)
    plain, _ = random_instance(problem, 0, distance=2.0, speed_limit=0.2 if kept else 100)
    solver.keep_optional[:] = not kept
    solver.iterate()
    solver.keep_optional[:] = kept
    assert solver.solve() and plain.solve()
    np.testing.assert_allclose(solver.states, plain.states, rtol=0, atol=1e-6)


def test_sensitivities_match_finite_differences(problem):
    solver, intervals = random_instance(problem, 0, distance=1.0)
    solver.iterate()
    states, inputs, step = solver.states.copy(), solver.inputs.copy(), rk4_step(problem)
    solver.iterate()
    for k, G in enumerate(solver._routine["transitions"]):

        def reached(z, h=intervals[k]):
            return step(z[4:], z[:4], solver.parameters, h).full().ravel()

        z = np.r_[inputs[k], states[k]]
        slopes = [(reached(z + d) - reached(z - d)) / 2e-6 for d in 1e-6 * np.eye(17)]
        np.testing.assert_allclose(G[:-1, :-1], np.transpose(slopes), atol=1e-7)
        np.testing.assert_allclose(G[:-1, -1], reached(z) - states[k + 1], atol=1e-12)


@pytest.mark.parametrize("lanes", [1, 4, 8])
@pytest.mark.parametrize("count", [1, 3], ids=["a lag alone", "a lag that drives a pendulum"])
def test_sensitivities_through_a_lag_match_finite_differences(lanes, count, monkeypatch):
    monkeypatch.setattr(machine, "host", lambda: jit.Target(lanes=lanes))
    x, u = ca.SX.sym("x", 3), ca.SX.sym("u")
    f = ca.vertcat((u**2 - x[0]) / 0.05, x[2], x[0] * ca.cos(x[1]) - u * x[2])
    x, f = x[:count], f[:count]
    problem = Problem(state=x, input=u, dynamics=f, residuals=u, nodes=1, lags={0: ca.SX(0.05)})
    solver = Solver(problem, [0.2])

    def transition(z):
        solver.inputs[0], solver.states[0], solver.states[1] = z[0], z[1:], 0
        solver.iterate()
        return solver._routine["transitions"][0, :-1].copy()

    z, steps = np.array([0.7, 0.3, 0.4, -0.8])[: count + 1], 1e-6 * np.eye(count + 1)
    slopes = [(transition(z + d) - transition(z - d))[:, -1] / 2e-6 for d in steps]
    np.testing.assert_allclose(transition(z)[:, :-1], np.transpose(slopes), atol=1e-8)
    assert transition(z)[0, -1] == pytest.approx(0.49 - 0.19 * np.exp(-4))


def plain_riccati(G, H, first, nu):
    P, gains = H[-1][nu:, nu:], []
    for k in reversed(range(len(G))):
        M = H[k] + G[k].T @ P @ G[k]
        gains.insert(0, -np.linalg.solve(M[:nu, :nu], M[:nu, nu:]))
        P = M[nu:, nu:] + M[nu:, :nu] @ gains[0]
    s, steps = first, []
    for k, K in enumerate(gains):
        steps.append(np.r_[K @ s, s])
        s = G[k] @ steps[-1]
    return np.array(steps)


def test_the_compiled_recursion_matches_a_plain_one(problem):
    solver, _ = random_instance(problem, 1, distance=0.05)
    solver.lower[:], solver.upper[:] = -np.inf, np.inf
    guess = np.c_[solver.states, solver._routine["inputs"]]
    assert solver.iterate()
    G, z = (solver._routine[name] for name in ("transitions", "step"))
    J = np.c_[np.roll(np.eye(17), 4, axis=1), np.zeros(17)]
    H = []
    for point, goal, weights in zip(guess, solver.reference, solver.weights, strict=True):
        J[:, -1] = point - goal
        H.append(J.T @ np.diag(weights) @ J)
    np.testing.assert_allclose(z[:-1], plain_riccati(G, H, z[0, 4:], 4), atol=1e-10)


@pytest.mark.parametrize("seed", range(3))
def test_the_interior_point_method_agrees_with_the_active_set(problem, seed, monkeypatch):
    guessing, _ = random_instance(problem, seed, distance=3.0, speed_limit=0.05)
    assert guessing.iterate()
    monkeypatch.setattr(qp, "_GUESSES", 1)
    monkeypatch.setattr(solver_module, "_record", lambda *a, record=RECORD: record(*a))
    central, _ = random_instance(problem, seed, distance=3.0, speed_limit=0.05)
    assert central.iterate()
    assert central._routine["multipliers"].any()
    np.testing.assert_allclose(central.inputs, guessing.inputs, atol=1e-6)


@pytest.mark.parametrize("seed", range(6))
def test_pivoting_finds_any_set_of_bounds_at_once(problem, seed):
    solver, _ = random_instance(problem, seed, distance=5.0)
    assert solver.iterate()
    assert solver._routine["active"].sum() >= 6
    assert solver._routine["solves"] == 1


@pytest.mark.parametrize("lanes", [1, 4, 8])
def test_pivoting_gives_the_optimum_of_a_bounded_least_squares_solver(problem, lanes, monkeypatch):
    monkeypatch.setattr(machine, "host", lambda: jit.Target(lanes=lanes))
    for seed in range(12):
        solver, _ = random_instance(problem, seed, distance=0.5 * seed)
        guess, (root, free) = solver.inputs.ravel().copy(), condensed(problem, solver)
        assert solver.iterate() and solver._routine["solves"] == 1
        bounds = 0.1 - guess, 0.55 - guess
        expected = lsq_linear(root, root @ free, bounds, method="bvls", tol=1e-14).x
        np.testing.assert_allclose(solver.inputs.ravel() - guess, expected, atol=1e-8)


def condensed(problem, solver):
    """The root of the Hessian in the inputs alone, and their free step, from CasADi's slopes."""
    moves, step = ca.SX.sym("moves", 4, NODES), rk4_step(problem)
    change, errors = solver.initial_state - solver.states[0], []
    z, h = ca.SX.sym("z", 17), ca.SX.sym("h")
    reached = step(z[:13], z[13:], solver.parameters, h)
    line = ca.Function("line", [z, h], [reached, ca.jacobian(reached, z)])
    for k in range(NODES + 1):
        point = np.r_[solver.states[k], solver.inputs[k % NODES]]
        moved = ca.vertcat(change, moves[:, k % NODES])
        errors.append(np.sqrt(solver.weights[k]) * (point + moved - solver.reference[k]))
        if k < NODES:
            value, slope = line(point, solver.intervals[k])
            change = value - solver.states[k + 1] + slope @ moved
    errors = ca.vertcat(*errors)
    model = ca.Function("model", [moves], [errors, ca.jacobian(errors, moves)])
    offset, root = (part.full() for part in model(0))
    return root, np.linalg.lstsq(root, -offset.ravel())[0]


def test_a_failed_iteration_says_so_and_keeps_the_guess(problem):
    solver, _ = random_instance(problem, 2, distance=2.0, speed_limit=0.2, budget=1)
    guess = solver.states.copy()
    assert not solver.iterate()
    solver, _ = random_instance(problem, 2, distance=2.0)
    solver.reference[3, 0] = np.nan
    assert not solver.iterate()
    np.testing.assert_array_equal(solver.states, guess)
    solver.reference[3, 0] = 0
    assert solver.solve()


def test_a_lag_far_faster_than_the_interval_is_exact():
    x, u, time_constant = ca.SX.sym("x"), ca.SX.sym("u"), ca.SX.sym("time_constant")
    problem = Problem(
        state=x,
        input=u,
        parameters=time_constant,
        dynamics=(u - x) / time_constant,
        residuals=ca.vertcat(x - 1, u),
        lags={0: time_constant},
        nodes=1,
    )
    solver = Solver(problem, 0.16)
    solver.parameters[:], solver.weights[:] = 0.04, [[0, 1], [1, 0]]
    assert solver.iterate()
    gain = 1 - np.exp(-4)
    assert solver.inputs[0, 0] == pytest.approx(gain / (1 + gain**2))
    assert solver.states[1, 0] == pytest.approx(gain * solver.inputs[0, 0])


@pytest.mark.parametrize(("distance", "speed_limit"), [(0.05, 100), (2.0, 100), (2.0, 0.2)])
def test_a_small_processors_iteration_is_the_hosts(problem, monkeypatch, distance, speed_limit):
    def answers():
        for seed in range(30):
            solver, _ = random_instance(problem, seed, distance=distance, speed_limit=speed_limit)
            assert solver.iterate() and solver.iterate()
            yield solver.inputs.copy()

    expected, small = list(answers()), jit.Target(single=True, lanes=1)
    monkeypatch.setattr(jit, "compiled", partial(jit.compiled, target=small))
    found = np.array(list(answers()))
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, expected, rtol=0, atol=5e-3)
