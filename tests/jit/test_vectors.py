"""Work across lanes, against NumPy."""

import numpy as np
import pytest

from gustline import jit

SHAPES = (4, 4), (5, 19), (22, 18), (16, 3)
LENGTH, ROWS = 101, 9


def record(program):
    pairs = [
        (program.array(f"source{shape}", *shape), program.array(f"target{shape}", *shape[::-1]))
        for shape in SHAPES
    ]
    rows, weights = program.array("rows", ROWS, LENGTH), program.array("weights", ROWS)
    vector, found = program.array("vector", LENGTH), program.array("found", 2)

    @program.procedure
    def transpose():
        for source, target in pairs:
            jit.copy(target, source.T)

    @program.procedure
    def combine():
        jit.combine(vector, rows, jit.index(ROWS - 2), lambda i: weights[i])
        jit.accumulate(vector, 3.0, rows[0], rows[1])
        jit.clear(vector[2:13])

    @program.procedure
    def search():
        most, place = jit.largest(vector)
        found[0], found[1] = most, place.as_real()


@pytest.fixture(params=[1, 4, 8])
def routine(request):
    routine = jit.Routine(jit.compiled(record, target=jit.Target(lanes=request.param)))
    routine.memory[:] = np.random.default_rng(0).normal(size=routine.memory.shape)
    return routine


def test_transposing_writes_its_target_and_nothing_else(routine):
    before = routine.memory.copy()
    routine.procedure("transpose")()
    for shape in SHAPES:
        np.testing.assert_array_equal(routine[f"target{shape}"], routine[f"source{shape}"].T)
    assert (routine.memory != before).sum() == np.prod(SHAPES, axis=1).sum()


def test_sums_of_rows(routine):
    routine.procedure("combine")()
    rows = routine["rows"]
    expected = routine["weights"][:-2] @ rows[:-2] + 3 * rows[0] * rows[1]
    expected[2:13] = 0
    np.testing.assert_allclose(routine["vector"], expected, atol=1e-13)


def test_the_largest_is_found_anywhere_and_nan_is_passed_over(routine):
    for place in range(LENGTH):
        routine["vector"][:] = -5.0
        routine["vector"][[place, place - 8]] = -2.0, np.nan
        routine.procedure("search")()
        assert routine["found"].tolist() == [-2.0, place]
