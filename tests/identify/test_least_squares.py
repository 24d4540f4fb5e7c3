"""The staged method, against the paper's findings."""

from dataclasses import replace

import pytest

from benchmarks import identification_paper
from benchmarks.identification_paper import HOVER, PURE, staged
from benchmarks.mixed_flights import MIXED, NOISY, PAPER, flight, truth
from gustline import InputError
from gustline.identify import identify


def test_the_papers_tables_are_reproduced():
    assert identification_paper.table_1()
    assert identification_paper.table_2()


def test_its_intervals_hold_the_truth_although_its_values_are_biased():
    found, true = staged([HOVER, *PURE, MIXED], NOISY, 1), truth(PAPER)
    assert found["inertia_xx"].value < 0.8 * true["inertia_xx"]
    for name in found.keys() & true.keys():
        assert found[name].low <= true[name] <= found[name].high


def test_it_needs_rotor_speeds():
    log = replace(flight(duration=10, commands=True), rotor_speeds=None)
    with pytest.raises(InputError, match="rotor speeds"):
        identify([log], PAPER, method="ls")
