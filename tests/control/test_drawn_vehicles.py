"""Vehicles and avionics unlike the presets'. `benchmarks.avionics drawn` flies many more."""

import pytest

from benchmarks.drawn_cases import behind, drawn_case
from gustline.sim import AngleLoop

HEALTHY = {"ok", "coasting"}


@pytest.mark.parametrize(("seed", "wobble"), [(316, 0.12), (353, 0.05)])
def test_a_gyroscope_that_slow_rotors_shake_teaches_no_false_lag(seed, wobble):
    """They turn 45 and 55 times a second. Taken for motion, that gives errors of 0.05 m or more."""
    flight = drawn_case(seed).fly(duration=12)
    assert flight.estimate_rmse < 0.012 and flight.wobble < wobble
    assert set(flight.status) <= HEALTHY


@pytest.mark.parametrize("seed", [23, 275])
def test_a_tiny_vehicle_finds_its_slow_rate_loop(seed):
    """With a noise that follows its great authority, the error is 27 mm."""
    assert drawn_case(seed).fly(duration=12).estimate_rmse < 0.009


@pytest.mark.parametrize("seed", [1, 9, 14, 32, 37])
def test_a_sudden_wind_starts_no_swing_against_a_slew_that_is_not_stated(seed):
    case = behind(drawn_case(seed), AngleLoop())
    wind = 7 * min(case.vehicle.mass**0.2, 1), 0.0, 0.0
    flight = case.changed(wind=wind, gusts=0.0).fly(dt=0.02, duration=4)
    assert flight.estimate_rmse < 0.1
    assert set(flight.status) <= HEALTHY
