"""Vehicles that differ from their files. `benchmarks.mismatches` flies many more."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.avionics import settled
from benchmarks.cases import KNOT
from benchmarks.drawn_cases import drawn_case
from benchmarks.mishaps import Meddled
from benchmarks.mismatches import BELOW, HEALTHY, fly
from gustline import Trajectory
from gustline.control.signals import Forecast
from gustline.sim import RotorFault

SEEDS = 7020, 7023  # of 2.5 and 4.6 kg, on which a place counts for most
QUADROTOR = 7100


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("actuation", ["rotors", "rates"])
@pytest.mark.parametrize("kind", ["autopilot-above", "autopilot-below", "pose-above", "pose-below"])
def test_sensors_off_the_center_of_mass_do_not_rock_the_vehicle(kind, actuation, seed):
    flight, _ = fly(kind, actuation, seed)
    assert settled(flight).estimate_rmse < 0.02
    assert set(flight.status) <= HEALTHY


@pytest.mark.parametrize("learner", ["adaptive", "none"])
def test_the_tracked_point_is_found(learner):
    _, controller = fly("pose-below", "rates", SEEDS[0], learner)
    assert controller._routine.record(Forecast).tracked_height == pytest.approx(BELOW[2], abs=0.1)


def test_it_is_the_tracked_point_that_keeps_the_reference_in_a_wind():
    """The vehicle leans by 13°, which moves that point 4 cm from over the centre of mass."""
    case = replace(KNOT, trajectory=Trajectory.hover((0, 0, 2)))
    flight = case.changed(tracked_point=(0, 0, 1), wind=(5, 0, 0)).fly(duration=8)
    assert settled(flight, 5).max_error < 0.005


@pytest.mark.parametrize("seed", [7071, 7177])
@pytest.mark.parametrize("kind", ["rotor-inertia-unstated", "rotor-inertia-absent"])
def test_a_wrong_rotor_inertia_starts_no_oscillation(kind, seed):
    flight, _ = fly(kind, "rotors", seed)
    assert settled(flight).wobble < 0.2 and set(flight.status) <= HEALTHY


@pytest.mark.parametrize("seed", [7001, 7010, 7023])
def test_a_delay_that_is_stated_too_long_is_not_taken_for_one_too_short(seed):
    case = replace(KNOT, vehicle=drawn_case(seed).vehicle, delay=0.05)
    flight = case.changed(delay=0.01, drag=drawn_case(seed).scenario.drag).fly(duration=4)
    assert set(flight.status) <= HEALTHY


def test_a_center_of_mass_that_is_off_is_no_weak_rotor():
    _, controller = fly("center-of-mass-off", "rotors", QUADROTOR)
    assert controller.belief.rotor_health.min() < 0.9
    assert controller.belief.weak_rotors == ()

    case = replace(drawn_case(QUADROTOR), actuation="rotors")
    controller = case.controller()
    case.changed(rotor_fault=RotorFault(rotor=3, health=0.8, time=0)).fly(controller, duration=10)
    assert controller.belief.weak_rotors == (3,)


def test_a_vehicle_that_loses_its_trim_teaches_no_slow_motors():
    flights = [fly("center-of-mass-off", "rotors", seed)[0] for seed in (7013, 7032, 7041, 7049)]
    assert np.median([settled(flight).estimate_rmse for flight in flights]) < 0.05


def test_the_last_pilots_commands_tell_nothing_of_the_rotors():
    """They are not known. A filter that is sure too soon blames the lost trim on the delay."""
    case = replace(drawn_case(20013), actuation="rotors")
    controller, doubts = case.controller(), []

    def watch(step, t, state):
        doubts.append(controller.belief.rotor_health_std)
        return step(t, state)

    case.fly(Meddled(controller, watch), duration=0.045)
    assert np.all(doubts[4] > 0.9 * doubts[2])


@pytest.mark.parametrize("seed", [20004, 20009, 20011, 20014])
def test_a_slow_rate_loop_is_learned_and_not_taken_for_a_delay(seed):
    flight, _ = fly("slow-rate-loop", "rates", seed)
    assert set(flight.status) <= HEALTHY and settled(flight).estimate_rmse < 0.15
