"""The controller on flawed signals and real avionics. `benchmarks.avionics` has the whole sets."""

import math
from dataclasses import replace

import msgspec
import numpy as np
import pytest

from benchmarks.avionics_cases import preset_cases, shaking_cases, signal_cases
from benchmarks.cases import CASES, Case
from gustline import Settings, Trajectory
from gustline.control.settings import AvionicsSettings
from gustline.sim import Scenario

SEED = 2


def error_after(flight, start):
    assert flight.crash is None
    return np.sqrt(np.mean(np.sum(flight.errors[flight.time >= start] ** 2, axis=1)))


@pytest.mark.parametrize("actuation", ["rotors", "rates"])
@pytest.mark.parametrize(
    ("flaw", "most"),
    [
        ("velocity-bias", 0.01),
        ("velocity-delay", 0.01),
        ("pose-alone", 0.005),
        ("delay-too-long", 0.01),
        ("delay-too-short", 0.01),
    ],
)
def test_a_flawed_signal(flaw, most, actuation):
    assert error_after(signal_cases(SEED, actuation)[flaw].fly(duration=12), 3) < most


def test_a_late_velocity_starts_no_bounce_before_its_lag_is_found():
    assert signal_cases(3, "rotors")["velocity-delay"].fly(duration=4).max_error < 0.06


def test_a_heading_that_jumps():
    assert error_after(signal_cases(SEED, "rates")["heading-jump"].fly(duration=17), 15) < 0.01


@pytest.mark.parametrize("seed", range(3))
def test_hover_teaches_no_heading_or_lag_that_would_lose_the_knot(seed):
    assert CASES["fast-knot"].changed(seed=seed).fly(duration=5).max_error < 0.02


@pytest.mark.parametrize(
    ("name", "error", "wobble"),
    [
        ("mocap-33g-knot-gusts", 0.012, 0.07),
        ("gps-2kg-knot-gusts", 0.1, 0.07),
        ("rtk-racer-hover-calm", 0.03, 0.06),
        ("gps-racer-knot-calm", 0.1, 0.08),  # steeply tilted, while the height jumps at each fix
    ],
)
def test_a_preset(name, error, wobble):
    flight = preset_cases(SEED)[name].fly(duration=15)
    assert flight.estimate_rmse < error
    assert flight.wobble < wobble
    assert set(flight.status) <= {"ok", "coasting"}


def test_the_accelerometer_makes_gusts_felt_sooner():
    case = CASES["gusts"]
    plain, fused = (case.changed(extra_sensors=given).fly() for given in (False, True))
    assert error_after(fused, 3) < 0.85 * error_after(plain, 3)


def test_gusts_are_anticipated():
    """Without that, this is 3.4 mm."""
    assert error_after(CASES["gusts"].changed(seed=SEED, extra_sensors=True).fly(), 2) < 0.0026


def test_a_centre_of_mass_that_is_off_costs_little_behind_a_rate_loop():
    """Its torque follows the thrust, which the loop's integrator trails."""
    case = preset_cases(SEED)["mocap-33g-knot-calm"]
    centred, off = (case.changed(center_of_mass=(x, 0.0, 0.0)).fly(duration=15) for x in (0, 0.04))
    assert error_after(off, 3) < 1.3 * error_after(centred, 3)


def test_the_thrust_does_not_wait_for_a_slow_rate_loop():
    """Sent as early as the rates, it leaves 2.6 mm in height."""
    flight = preset_cases(SEED)["mocap-33g-knot-calm"].fly(duration=15)
    assert np.sqrt(np.mean(flight.errors[flight.time > 3, 2] ** 2)) < 0.002


def test_the_error_of_a_wrong_heading_on_board_is_met_ahead_of_time():
    """Without that, this is 92 mm."""
    flight = preset_cases(SEED)["gps-racer-knot-calm"].fly()
    late = (flight.position - flight.reference)[flight.time > 10]
    assert np.sqrt(np.mean(np.sum(late**2, axis=1))) < 0.083


def test_a_rate_loop_that_is_slower_than_stated_does_not_rock_it_at_the_start():
    """With no doubt of that loop, and the first corrections led, this is 0.040 rad/s."""
    flights = (preset_cases(seed)["mocap-33g-hover-calm"].fly(duration=3) for seed in range(4))
    assert np.mean([flight.wobble for flight in flights]) < 0.035


@pytest.mark.parametrize(
    ("name", "most"),
    [("unfelt-rtk-hummingbird-hover-calm", 0.08), ("unfelt-vio-hexarotor-hover-calm", 0.09)],
)
def test_the_steps_of_an_onboard_velocity_are_no_force(name, most):
    assert shaking_cases(SEED)[name].fly(duration=15).wobble < most


def test_a_vibration_that_is_aliased_is_no_gust():
    """The rotors turn 106 times a second, and are sampled 100 times. Else this is 0.14."""
    case, change = preset_cases(SEED)["mocap-2kg-hover-calm"], msgspec.structs.replace
    motor = case.vehicle.motor
    faster = 106 * math.tau / motor.max_speed / math.sqrt(case.vehicle.hover_fractions.mean())
    motor = change(
        motor,
        max_speed=motor.max_speed * faster,
        thrust_coefficient=motor.thrust_coefficient / faster**2,
        torque_coefficient=motor.torque_coefficient / faster**2,
    )
    flight = replace(case, vehicle=change(case.vehicle, motor=motor)).fly(duration=15)
    assert flight.wobble < 0.11


@pytest.mark.parametrize("seed", [1, 4])
def test_rgp_does_not_learn_the_search_for_a_velocity_that_is_not_given(seed):
    scenario, hover = Scenario.load("mocap-pose"), Trajectory.hover((0, 0, 5), duration=4)
    case = Case("", None, hover, scenario, delay=scenario.link_delay).changed(seed=seed)
    assert case.fly(case.controller("rgp")).max_error < 0.03


@pytest.mark.parametrize("learner", ["none", "rgp"])
def test_a_learner_that_cannot_find_a_slow_rate_loop_allows_for_one(learner):
    case = preset_cases(SEED)["vio-33g-hover-gusts"]
    flight = case.fly(case.controller(learner), duration=10)
    assert flight.wobble < 0.15
    assert "degraded" not in flight.status


def test_a_low_bandwidth_that_is_stated_keeps_it_calm():
    case, gentle = preset_cases(1)["gps-racer-knot-gusts"], AvionicsSettings(bandwidth=2.0)
    assert case.fly(case.controller(settings=Settings(avionics=gentle)), duration=15).wobble < 0.1
