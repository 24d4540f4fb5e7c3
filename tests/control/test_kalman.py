"""The compiled Kalman algebra, against the textbook's formulas."""

import numpy as np
import pytest
from control.plain_filter import corrected

from gustline import jit
from gustline.control.estimation.kalman import Kalman, Update

SIZE, MOVING, READINGS = 41, 7, 5
HOLDS = (9, 37)  # on no edge of a band or a vector
PATTERN = np.random.default_rng(0).uniform(size=(MOVING, SIZE)) < 0.6
DOUBTED, SHARES = [2, 3, 17], [(1, 12, -1.0), (1, 20, 0.4), (4, 12, 0.7)]


def record(program):
    kalman = Kalman(program, SIZE, MOVING)
    for first in HOLDS:
        kalman.hold_all_from(first)
    with program.scope("update"):
        update = Update(program, kalman, PATTERN[:READINGS])
    F, noise = program.array("F", MOVING, SIZE), program.array("noise", MOVING)
    number = program.array("number")
    program.arrays["update.H"] = update.H  # a small target's scratch has no names

    @program.procedure
    def predict():
        kalman.predict(F, PATTERN, noise)

    @program.procedure
    def correct():
        update.project()
        update.correct()

    @program.procedure
    def add_doubt():
        kalman.add_doubt(DOUBTED, jit.read(noise[:3]), jit.read(number))

    @program.procedure
    def inherit():
        heirs, sources, shares = map(list, zip(*SHARES, strict=True))
        jit.assign((noise[:3], np.array(shares)))
        kalman.inherit(heirs, sources, noise[:3])

    @program.procedure
    def shear():
        kalman.shear(10, F[:3])

    @program.procedure
    def decay():
        kalman.decay(slice(10, 14), number[()])

    @program.procedure
    def fix():
        kalman.fix(0, MOVING)

    @program.procedure
    def decouple():
        kalman.decouple(MOVING)

    @program.procedure
    def add_precision():
        kalman.add_precision(20, number[()], about=0.3)

    @program.procedure
    def keep_above():
        kalman.keep_above(20, 0.5)


@pytest.fixture(params=[1, 4, 8])
def filter_(request):
    routine = jit.Routine(jit.compiled(record, target=jit.Target(lanes=request.param)))
    random = np.random.default_rng(1)
    root = random.normal(size=(SIZE, 2 * SIZE))
    routine["covariance"][:], routine["mean"][:] = root @ root.T / SIZE, random.normal(size=SIZE)
    routine["F"][:] = random.normal(size=PATTERN.shape) * PATTERN
    routine["noise"][:], routine["number"][:] = random.uniform(size=MOVING), 0.6
    routine["update.H"][:], routine["update.R"][:] = (
        routine["F"][:READINGS],
        routine["noise"][:READINGS],
    )
    routine["update.innovation"][:] = random.normal(size=READINGS)
    return routine, routine["mean"].copy(), routine["covariance"].copy()


def check(routine, procedure, mean, covariance):
    routine.procedure(procedure)()
    np.testing.assert_allclose(routine["mean"], mean, atol=1e-12)
    np.testing.assert_allclose(routine["covariance"], covariance, atol=1e-12)


def test_predict(filter_):
    routine, mean, P = filter_
    F, Q = np.eye(SIZE), np.zeros(SIZE)
    F[:MOVING], Q[:MOVING] = routine["F"], routine["noise"]
    check(routine, "predict", mean, F @ P @ F.T + np.diag(Q))


@pytest.mark.parametrize("holds", [(), HOLDS[:1], HOLDS[1:], HOLDS])
def test_a_correction_has_josephs_covariance_for_schmidts_gain(filter_, holds):
    (routine, mean, P), free = filter_, min(holds, default=SIZE)
    for first in holds:
        routine[f"held_from_{first}"][:] = 1
    H, R, innovation = routine["update.H"], routine["update.R"], routine["update.innovation"]
    K, after = corrected(P, H, np.diag(R), free)
    check(routine, "correct", mean + K @ innovation, after)
    assert np.array_equal(routine["mean"][free:], mean[free:])
    assert np.array_equal(routine["covariance"][free:, free:], P[free:, free:])
    assert np.array_equal(routine["covariance"], routine["covariance"].T)

    S = H @ P @ H.T + np.diag(R)
    np.testing.assert_allclose(routine["change"], K @ innovation, atol=1e-12)
    np.testing.assert_allclose(routine["explained"], (K @ S @ K.T).diagonal(), atol=1e-12)
    np.testing.assert_allclose(np.linalg.cholesky(S) @ routine["update.e"][0], innovation)


def test_an_ignored_reading_is_as_good_as_absent(filter_):
    (routine, mean, P), kept = filter_, [0, 3, 4]
    routine["update.R"][1:3] = Update.IGNORED
    K, after = corrected(P, routine["update.H"][kept], np.diag(routine["update.R"][kept]), SIZE)
    check(routine, "correct", mean + K @ routine["update.innovation"][kept], after)


def test_add_doubt(filter_):
    routine, mean, P = filter_
    direction = np.zeros(SIZE)
    direction[DOUBTED] = routine["noise"][:3]
    check(routine, "add_doubt", mean, P + 0.6 * np.outer(direction, direction))


def test_inherit(filter_):
    routine, mean, P = filter_
    T = np.eye(SIZE)
    for i, j, share in SHARES:
        T[i, j] = share
    check(routine, "inherit", mean, T @ P @ T.T)


def test_shear(filter_):
    routine, mean, P = filter_
    T = np.eye(SIZE)
    T[10:13, 10:] += routine["F"][:3, 10:]
    check(routine, "shear", mean, T @ P @ T.T)


def test_decay(filter_):
    routine, mean, P = filter_
    T = np.eye(SIZE)
    T[10:14] *= 0.6
    check(routine, "decay", T @ mean, T @ P @ T.T)


@pytest.mark.parametrize("procedure", ["fix", "decouple"])
def test_the_first_entries_are_cut_off(filter_, procedure):
    routine, mean, P = filter_
    P[:MOVING, MOVING:] = P[MOVING:, :MOVING] = 0
    P[:MOVING, :MOVING] *= procedure == "decouple"
    check(routine, procedure, mean, P)


@pytest.mark.parametrize("precision", [2.0, -0.2])
def test_a_changed_prior_is_that_of_the_information_form(filter_, precision):
    routine, mean, P = filter_
    information, added = np.linalg.inv(P), precision * (np.arange(SIZE) == 20)
    changed = np.linalg.inv(information + np.diag(added))
    routine["number"][:] = precision
    check(routine, "add_precision", changed @ (information @ mean + 0.3 * added), changed)


@pytest.mark.parametrize("value", [-1.0, 2.0])
def test_a_bound_gives_the_likeliest_mean_that_keeps_to_it(filter_, value):
    routine, mean, P = filter_
    routine["mean"][20] = mean[20] = value
    information, free = np.linalg.inv(P), np.arange(SIZE) != 20
    raised = max(0.5 - value, 0)
    mean[free] -= np.linalg.solve(information[free][:, free], information[free, 20] * raised)
    mean[20] += raised
    check(routine, "keep_above", mean, P)
