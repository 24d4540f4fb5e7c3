"""What every printer must compute, on every target. tests/integration runs these on the C."""

from dataclasses import replace

import casadi as ca
import numpy as np
import pytest

from gustline import jit
from gustline.jit.operations import OPERATIONS

TARGETS = [jit.Target(single, lanes) for single in (False, True) for lanes in (4, 1)]
TARGETS.append(jit.Target(lanes=8))


@pytest.fixture(params=TARGETS, ids=lambda t: f"{t.real}x{t.lanes}")
def program(request):
    return jit.Program(request.param)


def routine_of(program):
    def adopt(recording):
        vars(recording).update(vars(program))

    return jit.Routine(jit.compiled(adopt))


@pytest.fixture
def build():
    return routine_of


def every_operation():
    x, y = ca.SX.sym("x"), ca.SX.sym("y")
    unary = "sin cos tan atan sinh cosh tanh asinh erf exp expm1 fabs floor ceil sign"
    results = [getattr(ca, name)(2 * x) for name in unary.split()]
    results += [f(x) for f in (ca.asin, ca.acos, ca.atanh, ca.log1p)]
    binary = ca.atan2, ca.fmin, ca.fmax, ca.fmod, ca.remainder, ca.hypot, ca.copysign
    results += [f(x, y) for f in binary] + [ca.copysign(y, x), ca.acosh(2 + y), x - y]
    results += [ca.log(y), ca.sqrt(y), y**x, y**2.5, 1 / y, -x, x * x, x / y, ca.exp(64 * x)]
    results += [ca.SX.unary(ca.OP_TWICE, y), ca.SX.binary(ca.OP_CONSTPOW, y, ca.SX(0.25))]
    results += [ca.if_else(x < 0, x, y), x <= y, x == y, x != y, ca.logic_and(x > 0, y > 0.5)]
    either = ca.if_else(x > 0, y, 0)
    results += [ca.if_else(x, y, 2) + x, ca.if_else(either, x, either), ca.logic_not(x < y) * y]
    results += [ca.if_else(x > 0, x, 0) + either, ca.if_else(ca.logic_not(x < y), x < 0, y)]
    return ca.Function("f", [x, y], [ca.vertcat(*results, ca.logic_or(x > 0, y > 0.5))])


def test_the_sample_has_every_operation():
    function = every_operation()
    used = {function.instruction_id(i) for i in range(function.n_instructions())}
    assert set(OPERATIONS) - used <= {ca.OP_ASSIGN}


def test_every_operation_matches_casadi_in_every_lane(program, build):
    function, count = every_operation(), 37
    x, y = program.array("x", count), program.array("y", count)
    rows = program.array("rows", count, function.size1_out(0))
    columns = program.array("columns", count, function.size1_out(0), lanes=True)

    @program.procedure
    def main():
        jit.call_each(function, x, y, rows)
        jit.call_each(function, x, y, columns)

    routine, random = build(program), np.random.default_rng(0)
    routine["x"][:], routine["y"][:] = random.uniform(-1, 1, count), random.uniform(0.1, 1, count)
    routine["x"][:2] = routine["y"][0], 0
    routine()
    expected = function.map(count)(*(routine[name].astype(float) for name in "xy")).full().T
    for name in ("rows", "columns"):
        np.testing.assert_allclose(routine[name], expected, rtol=100 * program.target.epsilon)


def test_exp_saturates_and_keeps_nan(program, build):
    x, y, symbol = program.array("x", 5), program.array("y", 5), ca.SX.sym("x")

    @program.procedure
    def main():
        jit.call_each(ca.Function("f", [symbol], [ca.exp(symbol)]), x, y)

    routine = build(program)
    routine["x"][:] = [-np.inf, -800, 800, np.inf, np.nan]
    routine()
    np.testing.assert_array_equal(routine["y"], [0, 0, np.inf, np.inf, np.nan])


@pytest.mark.parametrize("name", ["sin", "cos"])
def test_waves_hold_over_many_turns_stay_bounded_and_keep_nan(program, build, name):
    angles = np.r_[np.arange(-20, 20) * np.pi / 2, np.random.default_rng(0).normal(0, 1e5, 40)]
    x, y = (program.array(each, len(angles) + 4) for each in "xy")
    symbol = ca.SX.sym("x")

    @program.procedure
    def main():
        jit.call_each(ca.Function("f", [symbol], [getattr(ca, name)(symbol)]), x, y)

    routine = build(program)
    routine["x"][:] = [*angles, 1e17, -1e30, np.inf, np.nan]
    routine()
    expected = getattr(np, name)(routine["x"][:-4].astype(float))
    np.testing.assert_allclose(routine["y"][:-4], expected, rtol=0, atol=4 * program.target.epsilon)
    assert np.all(abs(routine["y"][-4:-2]) <= 1) and np.isnan(routine["y"][-2:]).all()


def test_any_real_gives_a_defined_index(program, build):
    reals = [np.nan, np.inf, -np.inf, 1e30, -1e30, 1e9, 2.9, -2.9, -0.0, 2.0**29]
    x, y = program.array("x", len(reals)), program.array("y", len(reals))

    @program.procedure
    def main():
        for i in jit.loop(len(x)):
            y[i] = x[i].as_index().as_real()

    routine = build(program)
    routine["x"][:] = reals
    routine()
    assert routine["y"].tolist() == [0, 0, 0, 0, 0, 0, 2, -2, 0, 2**29]


def test_constants_keep_their_kind_in_any_precision(program, build):
    numbers = [1e300, -1e300, 1e-300, -1e-300, 0.1, 1e16, -0.0, np.inf, -np.inf, np.nan]
    y = program.array("y", len(numbers))

    @program.procedure
    def main():
        for i, number in enumerate(numbers):
            y[i] = number

    routine, limits = build(program), np.finfo(np.float32)
    routine()
    if program.target.single:
        numbers[:4] = limits.max, -limits.max, limits.tiny, -limits.tiny
    np.testing.assert_array_equal(routine["y"], np.array(numbers, program.target.real))
    assert np.signbit(routine["y"][6])


def test_comparisons_and_logic_match_numpy_on_nan(program, build):
    def results(a, b, equal):
        return [a < b, a <= b, a > b, a >= b, equal, ~equal, (a < b) | equal, (a <= b) & ~equal]

    a, b, out = program.array("a", 5), program.array("b", 5), program.array("out", 5, 10)

    @program.procedure
    def main():
        for i in jit.loop(5):
            for j, truth in enumerate(results(a[i], b[i], a[i].equals(b[i]))):
                out[i, j] = truth.as_real()
            out[i, 8], out[i, 9] = jit.minimum(a[i], b[i]), jit.maximum(a[i], b[i])

    r = build(program)
    r["a"][:], r["b"][:] = [1, 2, 3, np.nan, 1], [2, 2, 2, 2, np.nan]
    r()
    np.testing.assert_array_equal(r["out"].T[:8], results(r["a"], r["b"], r["a"] == r["b"]))
    np.testing.assert_array_equal(r["out"].T[8:], [[1, 2, 2, np.nan, 1], [2, 2, 3, np.nan, 1]])


def test_loops_branches_indices_and_calls(program, build):
    out, count = program.array("out", 6, 4), program.array("count")

    def fill(given):
        total, unread = jit.Variable(0.0), jit.Variable(jit.index(0))
        for i in jit.loop(count[()], reverse=True):
            unread.value += 1
            for j in jit.loop(9):
                with jit.when(j > i):
                    jit.leave_if(j.equals(j))
                total.value += given[::-1][j]
            out[i, 0] = total.value
            out[i, 1] = ((-i * 7 + 3) / 2).as_real()
            out[i, 2] = (((i - 2) & 3) | 8).as_real()
            with jit.when(i > 0):
                out[i - 1, 3] = jit.lookup([0, 40_000, -3, 5, 7, 1], i).as_real()

    with program.scope("inner"):
        inner = program.procedure(fill, (6,))

    def outer(unused, given):
        inner(given)

    program.procedure(outer, (1,), (6,))
    routine, given = build(program), np.arange(6, dtype=program.target.real)
    routine["count"][:] = 5.7
    routine.procedure("outer", given, given)()
    i = np.arange(5)
    totals = np.cumsum(np.cumsum(given[::-1])[4::-1])[::-1]
    expected = [totals, np.trunc((3 - 7 * i) / 2), (i - 2) & 3 | 8, [40_000, -3, 5, 7, 0]]
    np.testing.assert_array_equal(routine["out"].T, np.column_stack([expected, np.zeros(4)]))


@pytest.mark.parametrize(("m", "k", "n"), [(1, 1, 1), (5, 3, 7), (12, 18, 16), (9, 37, 29)])
def test_algebra_matches_numpy(program, build, m, k, n):
    shapes = {"a": (k, m), "b": (k, n), "c": (m, n), "d": (m, n), "e": (m, n), "v": (n,)}
    shapes |= {
        "w": (k,),
        "u": (k,),
        "square": (m, m),
        "root": (m, m),
        "turned": (n, k),
        "z": (k, m),
    }
    a, b, c, d, e, v, w, u, square, root, turned, z = (
        program.array(name, *shape) for name, shape in shapes.items()
    )
    random = np.random.default_rng(1)
    nonzero = random.random((m, k)) < 0.4
    nonzero[-1] = False

    @program.procedure
    def main():
        jit.matmul(d, a.T, b, plus=c, sign=-1)
        jit.matmul(e, z.T, b, nonzero=nonzero)
        jit.matmul(c, z.T, b, plus=c, nonzero=nonzero)
        jit.matvec(w, b, v)
        jit.copy(turned, b.T)
        jit.matvec(u, turned.T, v, sign=-1)
        jit.scale(u, 3.0)
        jit.add(u, w)
        jit.inverse_cholesky(root, square)

    r = build(program)
    for name in "abcev":
        r[name][:] = random.normal(size=shapes[name])
    r["square"][:], r["z"][:] = r["c"] @ r["c"].T + m * np.eye(m), r["a"] * nonzero.T
    A, B, C, V, S = (r[name].astype(float) for name in (*"abcv", "square"))
    r()
    sparse = (A.T * nonzero) @ B
    expected = {"d": C - A.T @ B, "e": sparse, "c": C + sparse, "w": B @ V, "u": -2 * B @ V}
    expected |= {"turned": B.T, "root": np.linalg.inv(np.linalg.cholesky(S))}
    for name, value in expected.items():
        np.testing.assert_allclose(r[name], value, atol=300 * program.target.epsilon, err_msg=name)


@pytest.mark.parametrize(("n", "k"), [(7, 3), (22, 9), (11, 34)])
def test_symmetric_products_match_numpy(program, build, n, k):
    a, c, dense, sparse = (program.array(name, n, k if name == "a" else n) for name in "acds")
    random = np.random.default_rng(3)
    nonzero = random.random((n, k)) < 0.6

    @program.procedure
    def main():
        jit.matmul(dense, a, a.T, plus=c, sign=-1, symmetric=True)
        jit.matmul(sparse, a, a.T, nonzero=nonzero, symmetric=True)

    r = build(program)
    r["a"][:], r["c"][:] = random.normal(size=(n, k)) * nonzero, np.add.outer(range(n), range(n))
    square = r["a"].astype(float) @ r["a"].T
    r()
    np.testing.assert_allclose(r["d"], r["c"] - square, atol=300 * program.target.epsilon)
    np.testing.assert_allclose(r["s"], square, atol=300 * program.target.epsilon)


@pytest.mark.parametrize("writable", [True, False])
def test_a_packed_sparse_product_ignores_what_lies_between_the_nonzeros(program, build, writable):
    shapes = {"a": (10, 40), "b": (40, 19), "c": (10, 19)}
    a, b, c = (program.array(name, *shape) for name, shape in shapes.items())
    random = np.random.default_rng(4)
    alike = np.repeat(random.random((4, 40)) < 0.5, 3, axis=0)[:10]
    nonzero = alike & (random.random(alike.shape) < 0.95)

    @program.procedure
    def main():
        jit.matmul(c, replace(a, writable=writable), b, nonzero=nonzero)

    r, A = build(program), random.normal(size=nonzero.shape) * nonzero
    r["a"][:] = np.where(nonzero | (program.target.lanes > 1), A, np.nan)
    r["b"][:] = random.normal(size=shapes["b"])
    r()
    np.testing.assert_allclose(r["c"], A @ r["b"], atol=300 * program.target.epsilon)


def test_a_value_is_what_was_there_when_it_was_read(program, build):
    x, y = program.array("x", 9), program.array("y", 4)

    @program.procedure
    def main():
        variable = jit.Variable(x[0])
        entry, held, far = 2 * x[1], 3 * variable.value, x[8] + 1
        x[1] = variable.value = 50.0
        y[0], y[1] = entry, held
        jit.assign((x, 7), (y[3:], jit.read(x)[2]))
        y[2] = far + variable.value

    routine = build(program)
    routine["x"][:] = range(1, 10)
    routine()
    assert routine["y"].tolist() == [4, 3, 60, 3] and set(routine["x"]) == {7}


def test_an_assignment_reads_all_before_it_writes(program, build):
    x, at = program.array("x", 3, 400), program.array("at")

    @program.procedure
    def main():
        one = at[()].as_index()
        for written, read in ((x[0], x[0]), (x[one], x[1]), (x[2], x[one + 1])):
            old = jit.read(read[::21])
            jit.assign((written[::21], old[::-1] + 2 * old[0]))

    routine = build(program)
    routine["x"][:], routine["at"][:] = range(400), 1
    expected = routine["x"].copy()
    expected[:, ::21] = expected[:, ::21][:, ::-1] + 2 * expected[:, :1]
    routine()
    np.testing.assert_array_equal(routine["x"], expected)


def repeated_formulas(x, random):
    """Each of a few formulas for a run of entries, on runs that overlap and on single entries."""
    count, formulas = int(random.integers(2, 6)), []
    runs = [x[start : start + count] for start in random.integers(0, 24 - count, 3).tolist()]
    runs += [x[: 2 * count : 2], x[int(random.integers(24))], ca.sumsqr(runs[0]), runs[1][::-1]]
    for _ in range(24 // count):
        a, b, c = (runs[i] for i in random.integers(len(runs), size=3))
        formula = ca.if_else(a < 0.5, ca.sin(a * b) + c, b / (2 + c * c)) + ca.SX.zeros(count)
        formulas.append(formula)
        runs.append(formula)
    return ca.vertcat(*formulas)


def test_repeated_formulas_match_casadi_in_place_and_apart(program, build):
    random, symbols = np.random.default_rng(4), ca.SX.sym("x", 24)
    functions = [
        ca.Function("f", [symbols], [repeated_formulas(symbols, random)]) for _ in range(12)
    ]
    x, y = program.array("x", 12, 24), program.array("y", 12, 24)

    @program.procedure
    def main():
        for i, function in enumerate(functions):
            jit.call(function, x[i], y[i, : function.size1_out(0)])
            jit.assign((x[i, : function.size1_out(0)], function(jit.read(x[i]))))

    routine = build(program)
    routine["x"][:] = random.random((12, 24))
    expected = [
        f(row.astype(float)).full()[:, 0] for f, row in zip(functions, routine["x"], strict=True)
    ]
    routine()
    for i, values in enumerate(expected):
        for name in "xy":
            found = routine[name][i, : len(values)]
            np.testing.assert_allclose(found, values, atol=100 * program.target.epsilon)


def test_far_places_are_the_same_by_fixed_and_by_compiled_index(program, build):
    x, places = program.array("x", 1100), [0, 127, 128, 255, 256, 511, 512, 1099]
    y = program.array("y", len(places))

    @program.procedure
    def collect():
        for i, place in enumerate(places):
            y[i] = x[place]

    @program.procedure
    def main():
        for place in places:
            x[place] = float(place)
        for i in jit.loop(len(x)):
            x[i] += 1
        for place in places:
            with jit.when(x[place] > 200):
                x[place] *= 2
        collect()

    routine = build(program)
    routine()
    assert routine["y"].tolist() == [1, 128, 129, 512, 514, 1024, 1026, 2200]


def test_a_result_is_used_up_before_the_next_is_begun():
    program, x = jit.Program(jit.Target(lanes=1)), ca.SX.sym("x")
    first, second = ca.sin(x), ca.cos(x)
    function = ca.Function("f", [x], [ca.vertcat(first, second, ca.tanh(first))])
    arrays = program.array("x"), program.array("y", 3)

    @program.procedure
    def main():
        jit.call(function, *arrays)

    source = jit.c_source(program, "early")
    assert source.index("sin(") < source.index("tanh(") < source.index("cos(")


def test_a_formula_for_many_entries_is_printed_once():
    program = jit.Program(jit.Target(lanes=1))
    x = program.array("x", 20)

    @program.procedure
    def main():
        jit.assign((x[1:], ca.tanh(jit.read(x[1:]) * ca.cos(jit.read(x[:1])))))

    source = jit.c_source(program, "once")
    assert source.count("tanh(") == source.count("cos(") == 1


def test_one_lane_wastes_no_memory():
    program = jit.Program(jit.Target(lanes=1))
    program.array("a", 3, 5), program.array("b"), program.array("c", 7, 3, lanes=True)
    assert program.memory_size == 15 + 1 + 21


def test_bad_names_for_c_are_refused():
    with pytest.raises(ValueError, match="cannot start a name"):
        jit.c_source(jit.Program(), "a; b")
    with pytest.raises(ValueError, match="no procedure is named 'step'"):
        jit.c_source(jit.Program(), "a", ["step"])
