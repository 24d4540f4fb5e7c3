"""The `compact` preset as a small processor runs it: in single precision, on packed memory."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.cases import CASES
from benchmarks.single import EPOCH, SingleController, least_eigenvalue, watched
from gustline import Controller, Limits, Setpoint, Status, Trajectory, jit, sim
from gustline.control.estimation.clock import ClockMemory, tick
from gustline.control.estimation.kalman import Kalman, Update
from gustline.control.learning.hyperparameters import Hyperparameters
from gustline.control.model.adaptive import CURVES
from gustline.control.timing import put_back, write_stamp
from gustline.trajectory.standard import standard_knot

SMALL = SingleController._target
WEIGHTS = CURVES * 4


def small(case, **options):
    return watched(case, SingleController, every=1.0, settings="compact", **options)


@pytest.mark.parametrize("name", ["crazyflie", "circle-12", "payload"])
def test_it_tracks_as_well_as_the_default(name):
    case = CASES[name].changed(seed=3)
    pilot = small(case)
    flight = case.fly(pilot)
    assert flight.rmse < min(case.target, max(2 * case.fly().rmse, 0.001))
    assert pilot.troubled == 0 and pilot.least_eigenvalue > 0


def test_a_spent_budget_still_keeps_to_the_limits():
    case = replace(CASES["wind"], trajectory=standard_knot(0.8, duration=10))
    pilot = small(case, limits=Limits(speed=4.0, tilt=0.5, body_rate=1.5))
    flight = case.fly(pilot)
    assert Status.FALLBACK not in set(flight.status)
    assert np.linalg.norm(flight.true_velocity, axis=1).max() < 4.2
    assert np.abs(flight.true_body_rates).max() < 1.7


def test_requests_keep_their_times_on_a_clock_from_1970():
    """Beside the default in double precision, through a late start and a stream of set-points."""
    case = replace(CASES["wind"], trajectory=Trajectory.hover((0, 0, 10), duration=12))
    aims = []
    for pilot in (watched(case, Controller), small(case)):
        controller, step, aimed = pilot.controller, pilot.step, []
        controller.set_reference(standard_knot(), start=EPOCH + 2.505)

        def requesting(t, state, controller=controller, step=step, aimed=aimed):
            if 7 < t < 10 and round(100 * t) % 5 == 0:
                position = (t - 2, 3, 11)
                controller.set_reference(Setpoint(position=position, time=EPOCH + t - 0.02))
            command = step(t, state)
            aimed.append(controller.reference)
            return command

        pilot.step = requesting
        sim.fly(case.vehicle, case.trajectory, pilot, case.scenario)
        aims.append(np.array(aimed))
    assert np.ptp(aims[0][:700, 0]) > 3
    np.testing.assert_allclose(aims[1][:700], aims[0][:700], rtol=0, atol=1e-4)
    np.testing.assert_allclose(aims[1][-1], aims[0][-1], rtol=0, atol=0.01)


def record_clock(program):
    clock, stamp = program.record(ClockMemory), program.array("stamp", 3)
    put, period = program.array("put_back"), program.array("period")

    @program.procedure
    def main():
        tick(clock, stamp, period[()])
        put[()] += jit.select(clock.now >= 1, 1.0, 0.0)
        put_back(program, clock.now)


def test_the_clock_is_exact_after_an_hour():
    routine = jit.Routine(jit.compiled(record_clock, target=SMALL))
    clock, stamp = routine.record(ClockMemory), jit.cells(routine["stamp"])
    routine["period"][:] = 0.01
    for step in range(360_000):
        write_stamp(stamp, EPOCH + 0.01 * step)
        routine()
    assert clock.elapsed == pytest.approx(0.01, abs=1e-6) and clock.now < 1
    assert float(routine["put_back"][0]) + clock.now == pytest.approx(3600, abs=1e-4)


def record_filter(program):
    kalman = Kalman(program, WEIGHTS, 0)
    with program.scope("update"):
        update = Update(program, kalman, np.ones((1, WEIGHTS), bool))
    priors, row = Hyperparameters(program, kalman, 4), program.array("row", 1, WEIGHTS)
    before, wanted = program.array("before", WEIGHTS), program.array("wanted", WEIGHTS)

    @program.procedure
    def main():
        for _ in jit.loop(100):
            jit.copy(update.H, row)
            update.project()
            update.correct()
        for i in jit.loop(WEIGHTS):
            priors._change_prior(i, before[i], wanted[i])
            before[i] = wanted[i]


def test_priors_that_swing_for_an_hour_leave_the_covariance_within_them():
    routine = jit.Routine(jit.compiled(record_filter, target=SMALL))
    random, covariance = np.random.default_rng(0), routine["covariance"]
    covariance[:], routine["before"][:], routine["update.R"][:] = np.eye(WEIGHTS), 1, 100
    for second in range(3600):
        routine["row"][:] = random.uniform() ** np.arange(WEIGHTS) * 0.5 ** np.arange(WEIGHTS)
        routine["wanted"][:] = np.exp(6 * (np.cos(second / 20) - 1) * np.linspace(0, 1, WEIGHTS))
        routine()
        assert (covariance.diagonal() > 0).all()
        assert (covariance.diagonal() < 1.5 * routine["wanted"]).all()
    assert least_eigenvalue(covariance) > 0
