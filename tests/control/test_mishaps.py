"""Links, sensors and loads that misbehave. `benchmarks.mishaps` flies many more."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from benchmarks import real_drift
from benchmarks.avionics import settled
from benchmarks.drawn_cases import behind, drawn_case
from benchmarks.mishaps import ONSET, Meddled, fly
from benchmarks.mismatches import HEALTHY, placed
from benchmarks.take_offs import largest_tilt
from gustline import State, Trajectory
from gustline.control.estimation.evidence import EvidenceMemory
from gustline.control.estimation.jitter import JitterMemory
from gustline.control.signals import Forecast
from gustline.sim import Deck, Flaw, Signals

KNOTS = 7003, 7020  # quadrotors, in gusts
NIMBLE = 30012, 30013, 30031, 30040, 30046  # small, on slow links


@pytest.mark.parametrize("seed", KNOTS)
@pytest.mark.parametrize(
    ("kind", "actuation", "error"),
    [
        ("outage", "rates", 0.5),
        ("repeated-states", "rates", 0.01),
        ("delay-shrinks", "rates", 0.015),
        ("attitude-falls-behind", "rates", 0.015),
        ("position-is-late", "rates", 0.02),
        ("position-is-late", "rotors", 0.02),
        ("cameras-are-late", "rates", 0.035),
        ("velocity-is-scaled", "rates", 0.01),
        ("velocity-is-scaled", "rotors", 0.01),
        ("markers-flip", "rates", 0.01),
        ("markers-flip", "rotors", 0.01),
        ("markers-flicker", "rates", 0.01),
        ("markers-are-askew", "rates", 0.01),
        ("markers-are-askew", "rotors", 0.01),
        ("tilt-steps", "rates", 0.01),
        ("noisy-position", "rates", 0.035),
        ("noisy-velocity", "rates", 0.01),
        ("stamped-on-arrival", "rates", 0.02),
        ("stamped-on-arrival", "rotors", 0.02),
        ("turns-sluggishly", "rotors", 0.02),
        ("turns-sluggishly", "rates", 0.02),
        ("rates-are-doubled", "rates", 0.01),
        ("rates-are-halved", "rates", 0.01),
        ("more-thrust", "rates", 0.01),
    ],
)
def test_the_vehicle_keeps_its_path(kind, actuation, error, seed):
    flight = fly(kind, actuation, seed)
    assert settled(flight).estimate_rmse < error
    assert set(flight.status) <= HEALTHY | {"state_reset"}


@pytest.mark.parametrize(
    ("kind", "seeds"),
    [("more-thrust", (15555, 15561, 15562, 15567)), ("load-is-dropped", (2, 8, 11, 18, 25))],
)
@pytest.mark.parametrize("actuation", ["rates", "rotors"])
def test_a_vehicle_that_is_lighter_than_was_thought_is_not_idled_in_the_air(kind, seeds, actuation):
    for seed in seeds:
        assert not {"contact", "out_of_control"} & set(fly(kind, actuation, seed).status)


@pytest.mark.parametrize("kind", ["noisy-attitude", "no-imu"])
def test_noise_does_not_tumble_a_nimble_vehicle_whose_rotors_are_commanded(kind):
    flights = [fly(kind, "rotors", seed) for seed in NIMBLE]
    assert not any("out_of_control" in set(flight.status) for flight in flights)


@pytest.mark.parametrize("seed", KNOTS)
def test_a_late_velocity_that_catches_up_costs_little(seed):
    flights = [fly("velocity-catches-up", "rotors", seed, draw=draw) for draw in range(5)]
    errors = [settled(flight).estimate_rmse for flight in flights]
    assert np.median(errors) < 0.02 and max(errors) < 0.1
    assert all(set(flight.status) <= HEALTHY | {"state_reset"} for flight in flights)


def test_a_delay_that_grows_is_found_with_the_rotors_commanded():
    """Whether a vehicle first shakes turns on the noise, so one flight shows little."""
    flights = [fly("delay-grows", "rotors", seed) for seed in range(7003, 7023)]
    *others, worst = sorted(flights, key=lambda flight: settled(flight).estimate_rmse)
    for flight in others:
        assert settled(flight).estimate_rmse < 0.05
        assert set(flight.status) <= HEALTHY | {"state_reset"}
    assert settled(worst).estimate_rmse < 0.5 and "out_of_control" not in set(worst.status)


@pytest.mark.parametrize("seed", KNOTS)
def test_a_frozen_accelerometer_does_not_shake_the_vehicle(seed):
    flight = fly("accelerometer-freezes", "rates", seed)
    assert settled(flight).wobble < 0.15 and "out_of_control" not in set(flight.status)


@pytest.mark.parametrize("kind", ["repeated-states", "noisy-velocity"])
def test_rgp_learns_as_well_from_these(kind):
    clean, flawed = (settled(fly(each, "rates", KNOTS[0], "rgp")) for each in ("nothing", kind))
    assert flawed.estimate_rmse < 1.4 * clean.estimate_rmse


@pytest.mark.parametrize("lag", [-0.02, 0.0, 0.03, 0.1])
def test_the_positions_lag_is_found(lag):
    """A negative one is that of all the other readings."""
    late = Flaw(delay=abs(lag))
    names = ("position", "velocity") if lag > 0 else ("attitude", "body_rates", "specific_force")
    case = placed(drawn_case(KNOTS[0]), "mocap").changed(
        signals=Signals(**dict.fromkeys(names, late))
    )
    controller = case.controller()
    flight = case.fly(controller, duration=8)
    assert controller._routine.record(Forecast).position_lag == pytest.approx(
        lag, rel=0.25, abs=0.015
    )
    assert settled(flight).estimate_rmse < 0.04 and set(flight.status) <= HEALTHY


@pytest.mark.parametrize("seed", [7001, 7002, 7008, 7015])
def test_a_position_that_leads_by_more_than_the_bound_stays_there_when_startled(seed):
    """As on ArduCopter, whose IMU is older than its position."""
    late = dict.fromkeys(("attitude", "body_rates", "specific_force"), Flaw(delay=0.04))
    case = placed(drawn_case(seed), "mocap").changed(signals=Signals(**late))
    controller, lags = case.controller(), []
    routine = controller._routine

    def startle(step, t, state):
        if t > ONSET:
            lags.append(routine.record(Forecast).position_lag)
            if round(100 * t) % 100 == 0:
                routine.record(EvidenceMemory).startled = 10
        return step(t, state)

    case.fly(Meddled(controller, startle), duration=10)
    assert min(lags) > -0.0201 and max(lags) < -0.01


@pytest.mark.parametrize("seed", [1, 2, 33673])
def test_a_shaken_estimate_is_not_taken_for_a_position_that_leads(seed):
    flight = drawn_case(33673).changed(seed=seed).fly(duration=12)
    assert settled(flight).wobble < 0.19 and set(flight.status) <= HEALTHY


@pytest.mark.parametrize("seed", [41000, 41071, 41190, 41266])
def test_a_vibration_that_sampling_folds_to_a_few_hertz_is_no_gust(seed):
    """These rotors turn about once in each step. Taken for a force, that wobbles by 0.1 rad/s."""
    assert settled(drawn_case(seed).fly(duration=10)).wobble < 0.085


@pytest.mark.parametrize("seed", [*KNOTS, 7001, 7002])
@pytest.mark.parametrize("wrong", real_drift.VELOCITY_SHARES)
def test_a_velocity_that_drifts_from_the_position_raises_no_alarm(wrong, seed):
    """By up to 0.6 m/s, as on GPS and a barometer."""
    time = np.arange(0, 10, real_drift.STEP)[:, None]
    frequencies = np.array([0.5, 0.8, 1.1])  # rad/s
    slip = 0.35 * np.sin(frequencies * time) / frequencies
    flight = real_drift.fly(seed, slip, real_drift.VELOCITY_SHARES[wrong], duration=10)
    assert set(flight.status) <= HEALTHY and settled(flight).estimate_rmse < 0.15


@pytest.mark.parametrize("jitter", [0.0, 0.001, 0.003])
def test_the_stamps_jitter_is_found(jitter):
    case, random = placed(drawn_case(KNOTS[0]), "mocap"), np.random.default_rng(0)
    controller = case.controller()
    case.fly(
        Meddled(controller, lambda step, t, state: step(t + random.normal(0, jitter), state)),
        duration=8,
    )
    found = controller._routine.record(JitterMemory).variance ** 0.5
    assert found == pytest.approx(jitter, rel=0.3, abs=1e-4)


@pytest.mark.parametrize("seed", KNOTS)
@pytest.mark.parametrize("actuation", ["rotors", "rates"])
def test_a_vehicle_whose_rotors_have_inertia_is_taken_over_calmly(actuation, seed):
    flight = fly("handed-over", actuation, seed)
    assert settled(flight, ONSET).max_error < 0.15
    assert set(flight.status[flight.time > ONSET]) <= HEALTHY


def test_a_jump_of_the_position_is_flown_off_in_no_haste():
    flight = fly("position-jumps", "rates", KNOTS[1])
    assert np.abs(flight.true_body_rates[flight.time > ONSET]).max() < 3
    assert np.linalg.norm(flight.position[-1] - flight.reference[-1]) < 0.02


def test_a_first_step_at_speed_with_a_pose_alone_does_not_brake():
    times, place, velocity = np.linspace(0, 5, 30), np.array([0, 0, 10.0]), np.array([3.0, 0, 0])
    line = Trajectory.from_samples(times, place + np.outer(times, velocity))
    case = replace(placed(drawn_case(KNOTS[0]), "mocap-pose"), trajectory=line)
    flight = case.fly(start=State(place, (1, 0, 0, 0), velocity, (0, 0, 0)), duration=3)
    assert flight.max_error < 0.15 and set(flight.status) <= HEALTHY


@pytest.mark.parametrize("seed", [7000, 7001])
def test_a_heading_that_is_put_right_before_the_flight_leaves_no_offset(seed):
    case = behind(drawn_case(seed), None).changed(deck=Deck())
    case = replace(case, trajectory=Trajectory.hover((0, 0, 0)))
    controller = case.controller()

    def meddle(step, t, state):
        if t < 1:
            seen = Rotation.from_quat(np.roll(state.quaternion_wxyz, -1))
            turned = Rotation.from_rotvec((0, 0, 2.5)) * seen
            state = replace(state, quaternion_wxyz=np.roll(turned.as_quat(), 1))
        if t < 2:
            command = step(t, state, engaged=False)
            controller.take_off(1.5)
            return replace(command, collective_thrust=0.0, body_rates=np.zeros(3))
        return step(t, state)

    flight = case.fly(Meddled(controller, meddle), start=State.at_rest((0, 0, 0)), duration=6)
    assert largest_tilt(flight) < 30
    assert flight.position[-1, 2] == pytest.approx(1.5, abs=0.15)
