"""The yardstick of `benchmarks.avionics` must itself fly well, or beating it would mean nothing."""

import operator
from dataclasses import replace

import pytest

from benchmarks import avionics, rival, rival_tuning
from benchmarks.avionics_cases import preset_cases, rival_cases
from benchmarks.avionics_jobs import Jobs
from benchmarks.cases import CASES
from benchmarks.table import Table
from gustline.baselines.geometric import Gains


def test_every_case_has_gains():
    assert set(rival_cases(0)) <= set(rival_tuning.stored())


def test_a_seed_changes_the_noise_and_not_the_hardware():
    for first, second in zip(preset_cases(0).values(), preset_cases(1).values(), strict=True):
        assert first.scenario.seed != second.scenario.seed
        assert first.changed(seed=0).scenario == second.changed(seed=0).scenario


@pytest.mark.parametrize("actuation", avionics.ACTUATIONS)
def test_the_observer_cancels_gusts(actuation):
    case = replace(CASES["gusts"], actuation=actuation).changed(extra_sensors=True)
    observing, blind = (
        avionics.settled(rival.fly(case, Gains(force_filter=cutoff), duration=8)).rmse
        for cutoff in (20.0, 0.01)
    )
    assert observing < min(0.025, blind / 3)


def test_stored_gains_hold_on_another_seed():
    case = preset_cases(5)["mocap-racer-knot-gusts"]
    flight = rival.fly(case, rival_tuning.stored()[case.title], duration=8)
    assert flight.estimate_rmse < 0.015 and not flight.crash


@pytest.mark.parametrize("workers", [1, 2])
def test_jobs_pair_each_chosen_name_with_its_own_result(workers):
    jobs, table = Jobs(seed=2, only="a", workers=workers), Table("Jobs")
    results = dict(jobs.results(table, operator.mul, ["ab", "bc", "ca"]))
    assert results == {"ab": "abab", "ca": "caca"} and not table.misses


def test_a_section_without_cases_is_a_miss():
    assert "no case matches" in avionics.presets(Jobs(only="no-such-case")).misses[-1]
