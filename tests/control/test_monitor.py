from dataclasses import replace

import numpy as np
import pytest

from benchmarks import monitor, monitor_cases
from benchmarks.cases import HUMMINGBIRD, KNOT
from benchmarks.take_offs import largest_tilt
from gustline import Controller, Limits, State, Status, Trajectory, sim
from gustline.control.monitor.diagnosis import Cause
from gustline.control.signals import Estimate
from gustline.sim import Flaw, Noise, Payload, RotorFault, Scenario, Signals, Wall

HOVER = Trajectory.hover((0, 0, 20), duration=8)
MOVE = Trajectory.through([(0, 0, 5), (3, 0, 5)])
FROZEN, STUCK_HEIGHT = Flaw(stuck="xyz", start=2), Flaw(stuck="z", start=2)


def fly(path, learner="adaptive", duration=8, **faults):
    case = replace(KNOT, trajectory=path, scenario=Scenario(noise=Noise(), **faults))
    return case.fly(case.controller(learner), duration=duration)


def causes(flight):
    return [Cause(diagnosis.text) for diagnosis in flight.diagnoses]


def first_time(flight, *statuses):
    return flight.time[np.isin(flight.status, statuses)][0]


@pytest.mark.parametrize(
    "signals",
    [
        Signals(position=FROZEN, attitude=FROZEN, velocity=FROZEN, body_rates=FROZEN),
        Signals(position=STUCK_HEIGHT, velocity=STUCK_HEIGHT),
    ],
)
def test_a_stuck_pose_calls_for_a_pilot(signals):
    flight = fly(HOVER, signals=signals, duration=4)
    assert 2 < first_time(flight, "degraded") < 2.3
    assert first_time(flight, "state_lost") < 2.8
    assert causes(flight)[0] is Cause.STUCK_POSE


def test_a_stuck_velocity_is_set_aside_and_taken_back_when_it_moves_again():
    flight = fly(
        KNOT.trajectory, signals=Signals(velocity=Flaw(stuck="xyz", start=3, end=4)), duration=12
    )
    assert first_time(flight, "degraded") < 3.3
    assert set(flight.status[-200:]) == {"ok"}
    assert flight.max_error < 0.8


@pytest.mark.parametrize("quantum", [0.001, 0.01])
def test_a_coarse_and_slow_position_is_not_stuck(quantum):
    controller = Controller(HUMMINGBIRD, HOVER)

    class Coarse:
        def step(self, t, state):
            state.position = np.round(state.position / quantum) * quantum
            return controller.step(t, state)

    scenario = Scenario(noise=Noise(), signals=Signals(position=Flaw(rate=10)))
    assert set(sim.fly(HUMMINGBIRD, HOVER, Coarse(), scenario).status) == {"ok"}


def test_a_velocity_in_the_body_frame_is_set_aside():
    flight = fly(HOVER.with_yaw(np.pi / 2), signals=Signals(velocity=Flaw(wrong_frame=True)))
    assert causes(flight)[0] is Cause.VELOCITY
    assert flight.status[-1] == "degraded"
    assert np.linalg.norm(flight.errors[-1]) < 0.1


@pytest.mark.parametrize("scale", [(1, -1, -1), (1 / 9.81,) * 3])
def test_an_accelerometer_in_the_wrong_frame_or_unit_is_set_aside(scale):
    flawed = Signals(specific_force=Flaw(scale=scale))
    flight = fly(HOVER, signals=flawed, extra_sensors=True, duration=4)
    assert causes(flight)[0] is Cause.ACCELEROMETER
    assert flight.max_error < 0.1


def test_a_gyroscope_in_degrees_is_set_aside():
    flight = fly(MOVE, signals=Signals(body_rates=Flaw(scale=(57.3,) * 3)))
    assert causes(flight)[0] is Cause.GYROSCOPE
    assert np.linalg.norm(flight.errors[-1]) < 0.3


def test_a_long_unstated_delay_is_found_and_named():
    case = replace(KNOT, trajectory=HOVER, actuation="rates").changed(delay=0.15)
    flights = [case.changed(seed=seed).fly(duration=12) for seed in range(8)]
    # The filter may find it first, and the vehicle then shakes for a moment at most.
    named = {cause for flight in flights for cause in causes(flight)[:1]}
    assert Cause.LATE in named <= {Cause.LATE, Cause.SHAKING, Cause.UNKNOWN}
    assert all(flight.status[-1] == "ok" for flight in flights)
    assert max(np.linalg.norm(flight.errors[-1]) for flight in flights) < 0.1


def test_a_payload_too_heavy_to_lift():
    flight = fly(HOVER, payload=Payload(mass=2.0, pick_up=2), duration=4)
    assert first_time(flight, "saturated") < first_time(flight, "out_of_control") < 3
    assert causes(flight)[0] is Cause.HEAVY


def test_it_leans_on_a_wall_and_keeps_its_height():
    flight = fly(MOVE, wall=Wall(point=(2.8, 0, 0), normal=(-1, 0, 0)))
    assert set(flight.status[-300:]) == {"contact"}
    assert causes(flight)[0] is Cause.BLOCKED
    assert abs(flight.errors[:, 2]).max() < 0.2


@pytest.mark.parametrize("actuation", monitor.ACTUATIONS)
def test_a_slung_load_settles_no_slower_than_without_learning(actuation):
    adaptive, none = monitor._swings(f"slung-load-{actuation}", 0)
    assert adaptive[2] <= none[2] < 15


@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(741, id="a climb rate of the wrong sign is no noise of the height"),
        pytest.param(952, id="a mirrored gyroscope is caught before it tips the vehicle"),
        pytest.param(477, id="a blow on the accelerometer is no drag at speed"),
        pytest.param(2178, id="the rates are found from a pose alone, whatever its lag"),
        pytest.param(922, id="a failing rotor is no delay"),
        pytest.param(98, id="a load is no bad accelerometer"),
        pytest.param(1240, id="a stuck height is no ground"),
        pytest.param(461, id="the way back to the path is not OK"),
        pytest.param(16, id="a swing is no wind"),
        pytest.param(24043, id="it does not rock to make up for a weak rotor"),
        pytest.param(100336, id="a spin beyond the rate loop's range costs no thrust"),
        pytest.param(212514, id="it backs off a wall calmly"),
        pytest.param(213905, id="crossing the path at speed is no return"),
        pytest.param(220486, id="a gyroscope that begins to disagree teaches nothing"),
        pytest.param(221065, id="it leans into the wind even as it sinks"),
        pytest.param(230174, id="no accelerometer makes it fall"),
        pytest.param(232884, id="a wall that drifts is not pressed ever harder"),
        pytest.param(261391, id="a dip of the thrust at the start is no ground"),
        pytest.param(261091, id="undoing a false delay is no lateness"),
        pytest.param(42258, id="a climb rate of the wrong sign is no load"),
        pytest.param(41956, id="a spin is no wall"),
        pytest.param(23807, id="a load's jolt is no wall"),
        pytest.param(201473, id="a long delay that was found may still be to blame"),
        pytest.param(420544, id="a vehicle that spins is not drawn to the last plan"),
        pytest.param(212917, id="it leans enough to stay near its path"),
        pytest.param(451052, id="no accelerometer makes it drop"),
        pytest.param(451748, id="a spin that seems to run backwards is no mirrored gyroscope"),
    ],
)
def test_a_random_fault(seed):
    case = monitor_cases.fault_case(seed)
    trial = monitor.trial(case)
    assert trial.cause in (*monitor_cases.FAULTS[case.kind].causes, *monitor.NOT_KNOWN)
    assert not trial.kept_by_none and trial.silence == 0
    assert case.kind != "wall" or trial.height_error < monitor.WALL_HEIGHT_ERROR


def test_rotors_that_work_against_each_other_are_seldom_named_a_load():
    """Without the rates that go unmet, they are on eight draws of the noise in ten."""
    case = monitor_cases.fault_case(234041)
    trials = [monitor.trial(case.changed(seed=case.scenario.seed + draw)) for draw in range(10)]
    assert all(trial.silence == 0 for trial in trials)
    assert sum(trial.cause == "HEAVY" for trial in trials) <= 4


def test_it_is_not_ok_while_it_catches_up():
    """A rotor at half its thrust loses this vehicle on about one draw of the noise in three."""
    case = monitor_cases.fault_case(230158)
    trials = [monitor.trial(case.changed(seed=case.scenario.seed + draw)) for draw in range(5)]
    assert all(trial.silence == 0 for trial in trials)
    assert not all(trial.lost for trial in trials)


def test_a_yaw_that_does_not_obey_is_no_slow_rate_loop():
    """A weak rotor spins the vehicle. Taken for the loop's answer, that gives a gain of 0.25."""
    case, gains = monitor_cases.fault_case(525187), []
    for seed in range(3):
        controller = case.controller()
        case.changed(seed=seed).fly(controller, duration=case.onset + 0.6)
        gains.append(np.exp(controller.belief._mean("torque_gain")[2]))
    assert np.median(gains) > 0.4


@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(51583, id="the rates are in doubt once the gyroscope is set aside"),
        pytest.param(506569, id="a mirrored gyroscope is no weak torque"),
        pytest.param(504280, id="a mirrored gyroscope is no lag"),
        pytest.param(440481, id="a mirrored climb rate is no lag"),
    ],
)
def test_a_mirrored_reading_neither_flips_nor_throws_the_vehicle(seed):
    """Mostly: with a mirrored gyroscope, one draw of the noise in seven still flips it."""
    case = monitor_cases.fault_case(seed)
    flights = [case.changed(seed=seed + draw).fly(duration=3) for draw in range(20)]
    assert sum(largest_tilt(f) < 60 and np.abs(f.errors).max() < 0.8 for f in flights) >= 14


@pytest.mark.parametrize("seed", [420881, 422010], ids=["a long delay", "a wall's friction"])
def test_what_holds_it_up_for_a_moment_is_no_ground(seed):
    flight = monitor_cases.fault_case(seed).fly(duration=7)
    assert Cause.GROUND not in causes(flight)
    assert flight.thrust_fractions.max(axis=1).min() > 0


@pytest.mark.parametrize(
    "fault", [{"rotor_order": (1, 0, 2, 3)}, {"rotor_fault": RotorFault(health=0.0, time=0.5)}]
)
def test_the_call_to_take_over_lasts(fault):
    flight = fly(HOVER, duration=4, **fault)
    began = first_time(flight, "out_of_control")
    _, x, y, _ = flight.quaternion_wxyz[flight.time < began - 0.05].T
    assert (1 - 2 * (x**2 + y**2)).min() > np.cos(np.radians(100))
    assert began < 2
    assert set(flight.status[flight.time >= began]) == {"out_of_control"}


def test_nothing_is_learned_while_it_is_degraded():
    case = KNOT.changed(signals=Signals(velocity=Flaw(stuck="xyz", start=3)))
    flight = case.fly(duration=7)
    degraded = flight.time > first_time(flight, "degraded") + 0.5
    assert set(flight.status[degraded]) == {"degraded"}
    assert np.ptp(flight.mass[degraded]) == 0


def test_the_governors_own_tight_turns_are_no_tumble():
    flight = fly(Trajectory.circle(radius=1, speed=8, duration=5, ramp=2))
    assert set(flight.status) == {"ok", "saturated"}


def test_a_path_beyond_a_limit_is_no_fault_and_one_beyond_the_thrust_is_saturated():
    circle = Trajectory.circle(radius=5, speed=16, duration=8, ramp=3)
    flight = fly(circle)
    assert "saturated" in flight.status
    assert causes(flight) == [Cause.PATH]
    controller = Controller(HUMMINGBIRD, circle)
    controller.set_limits(Limits(speed=3))
    assert set(sim.fly(HUMMINGBIRD, circle, controller).status) == {"ok"}


def test_there_is_a_diagnosis_only_with_a_status():
    controller = Controller(HUMMINGBIRD, (0, 0, 2))
    assert controller.step(0.0, State.at_rest((0, 0, 2))).status is Status.OK
    assert controller.diagnosis is None
    controller.step(0.01, State.at_rest((np.nan, 0, 2)))
    assert controller.diagnosis == Cause.REJECTED.value


def test_a_lost_flight_does_not_spoil_the_next():
    controller = Controller(HUMMINGBIRD, HOVER)
    swapped = Scenario(noise=Noise(), rotor_order=(1, 0, 2, 3))
    assert (
        sim.fly(HUMMINGBIRD, HOVER, controller, swapped, duration=3).status[-1] == "out_of_control"
    )
    with sim.Simulation(HUMMINGBIRD, Scenario(noise=Noise()), State.at_rest((0, 0, 20))) as world:
        pilot = Controller(HUMMINGBIRD, HOVER)
        while world.time < 5:
            state, engaged = world.sense(), world.time > 2
            ours, theirs = (
                controller.step(10 + world.time, state, None, engaged),
                pilot.step(world.time, state),
            )
            world.advance(ours if engaged else theirs)
            if 0.1 < world.time < 2:  # though the first stamps, after the gap, were of no use
                assert controller.belief.mass == pytest.approx(HUMMINGBIRD.mass, rel=1e-6)
            np.testing.assert_allclose(state.position, (0, 0, 20), atol=0.02)
        assert ours.status is Status.OK


def test_while_another_pilot_flies_the_thrusts_are_found_from_the_motion():
    pilot, watcher = (Controller(HUMMINGBIRD, HOVER) for _ in range(2))
    pilot.set_reference((6, 0, 28))
    errors = []
    with sim.Simulation(HUMMINGBIRD, Scenario(noise=Noise()), State.at_rest((0, 0, 20))) as world:
        while world.time < 3:
            state = world.sense()
            watcher.step(world.time, state, None, False)
            world.advance(pilot.step(world.time, state))
            known, found = (each._routine.record(Estimate).thrusts for each in (pilot, watcher))
            errors.append(abs(found.mean() - known.mean()))
    assert np.mean(errors) < 0.2 * HUMMINGBIRD.hover_fractions.mean()


@pytest.mark.parametrize("health", [0.0, 0.3])
def test_a_failing_rotor_is_not_blamed_on_the_path(health):
    flight = fly(HOVER, duration=4, rotor_fault=RotorFault(health=health, time=1))
    assert causes(flight)[0] in (Cause.STRAINED, Cause.TUMBLING)
    assert Cause.PATH not in causes(flight)
