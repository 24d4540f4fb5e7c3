"""Real flights, against their published values."""

from functools import cache

import pytest

from benchmarks import identification_logs
from benchmarks.identification_logs import CASES, disagreements, misses

run = cache(identification_logs.run)
BY_PATTERN = {case.pattern: case for case in CASES}


@pytest.mark.parametrize(
    "case", [case for case in CASES if case.targets or case.says], ids=lambda case: case.pattern
)
def test_a_log_meets_its_reference(shared, case):
    assert misses(case, run(case, shared / "logs")) == []


def test_a_hover_and_a_brisk_flight_of_one_vehicle_agree(shared):
    brisk, hover = (
        run(BY_PATTERN[f"crazyflie-brushless/eckart{n}"], shared / "logs") for n in ("27", "00")
    )
    assert "thrust_coefficient" in brisk.parameters.keys() & hover.parameters.keys()
    assert disagreements(brisk, hover) == []
