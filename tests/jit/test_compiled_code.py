import casadi as ca
import numpy as np
import pytest

from gustline import jit
from gustline.jit import machine
from tests.jit import test_printers as printers
from tests.jit.test_printers import every_operation, routine_of


@pytest.fixture(params=["", "generic"], ids=["this processor", "no AVX2"], autouse=True)
def processor(request, monkeypatch):
    monkeypatch.setenv("GUSTLINE_CPU", request.param)


@pytest.mark.parametrize(
    "check",
    [
        printers.test_every_operation_matches_casadi_in_every_lane,
        printers.test_exp_saturates_and_keeps_nan,
    ],
)
def test_operations_hold_on_any_processor(check):
    check(jit.Program(), routine_of)


def test_algebra_holds_on_any_processor():
    printers.test_algebra_matches_numpy(jit.Program(), routine_of, 9, 6, 29)


def test_the_cheap_jacobian_is_casadis():
    x = ca.SX.sym("x", 3)
    inner = every_operation()(x[0] * x[2], ca.exp(x[1]))
    expression = ca.vertcat(inner * ca.sum1(ca.tanh(inner)), x[1], 2, ca.SX(1, 1))
    both = ca.Function("f", [x], [jit.jacobian(expression, x), ca.jacobian(expression, x)])
    for point in np.random.default_rng(2).uniform(-0.1, 0.1, (5, 3)):
        np.testing.assert_allclose(*(value.full() for value in both(point)), rtol=1e-9)


def test_next_is_written_back():
    x = ca.SX.sym("x", 2)
    routine = jit.compile_function(
        ca.Function("f", [x], [ca.vertcat(x[1], x[0] + x[1])], ["x"], ["next_x"])
    )
    routine["x"][:] = [0, 1]
    routine(10)
    assert routine["x"].tolist() == [55, 89]


@pytest.fixture
def run_afresh(monkeypatch, tmp_path):
    """Compile and run x ↦ factor × x as a new process would, and count the compilations."""
    monkeypatch.setenv("GUSTLINE_CACHE", str(tmp_path / "cache"))
    compile_source = machine._compile

    def run(factor=3.0):
        compilations = []
        monkeypatch.setattr(jit.routine, "_loaded", {})
        monkeypatch.setattr(machine, "_engines", {})
        monkeypatch.setattr(
            machine, "_compile", lambda *a: compilations.append(1) or compile_source(*a)
        )
        x = ca.SX.sym("x")
        routine = jit.compile_function(ca.Function("f", [x], [factor * x], ["x"], ["y"]))
        routine["x"][:] = 2
        routine()
        assert routine["y"][0] == 2 * factor
        return len(compilations)

    return run


def test_the_cache_is_reused(run_afresh):
    assert [run_afresh(), run_afresh()] == [1, 0]


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:100], lambda b: b[:-1] + b"x"])
def test_a_damaged_cache_is_rebuilt(run_afresh, tmp_path, damage):
    run_afresh()
    for stored in (tmp_path / "cache").iterdir():
        stored.write_bytes(damage(stored.read_bytes()))
    assert [run_afresh(), run_afresh()] == [1, 0]


def test_other_code_under_the_same_name_is_not_believed(run_afresh, tmp_path):
    run_afresh(3.0)
    run_afresh(5.0)
    files = list((tmp_path / "cache").iterdir())
    contents = [file.read_bytes() for file in files]
    for file, content in zip(files, contents[1:] + contents[:1], strict=True):
        file.write_bytes(content)
    assert run_afresh(3.0) == 1


def test_code_for_another_processor_is_not_used(run_afresh, monkeypatch):
    run_afresh()
    name, features = machine._processor()
    monkeypatch.setattr(machine, "_processor", lambda: (name, features + ",-fma"))
    assert run_afresh() == 1


def test_a_cache_that_cannot_be_written_is_bypassed(run_afresh, tmp_path):
    (tmp_path / "cache").write_text("a file stands where the folder should be")
    assert [run_afresh(), run_afresh()] == [1, 1]
