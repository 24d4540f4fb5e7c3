"""Stopping, live set-points, late plans and landing, and random sequences of all of them."""

import numpy as np
import pytest

from benchmarks import asking, random_requests
from benchmarks.random_requests import JOLT, LIMITS
from benchmarks.rig import HOME, Rig, once, streaming
from gustline import Limits, Setpoint, State, Trajectory

TRIALS = {
    "stop": (asking.stop, 12),
    "hold": (asking.stop, 8, True),
    "hold in a descent": (asking.hold_in_descent,),
    "far goal": (asking.far_goal, (40, 0, 0)),
    "beyond the thrust": (asking.beyond_thrust, "knot", 10.0),
    "set-points with acceleration": (asking.knot_setpoints, 10, 3, 9.0),
    "set-points with velocity": (asking.knot_setpoints, 10, 2, 9.0),
    "positions alone": (asking.knot_setpoints, 10, 1, 9.0),
    "straight previews": (asking.straight_previews, 9.0),
    "late plans": (asking.late_plans, asking.LATENESS, 7.0),
    "velocity step": (asking.velocity_step, (4, 3, 0)),
    "landing": (asking.landing, "still ground"),
    "landing on a slope": (asking.landing, "slope"),
    "landing on a deck": (asking.landing, "deck"),
    "a set-point below the ground": (asking.landing, "still ground", 2.0, -0.05),
}


def missed(figures):
    return [figure for figure in figures if not figure.met]


@pytest.mark.parametrize(
    ("name", "state", "vehicle"),
    [
        *((name, "ideal", "hummingbird") for name in TRIALS),
        *((name, "mocap", "hummingbird") for name in ("stop", "landing on a slope")),
        ("a set-point below the ground", "mocap", "hummingbird"),
        ("landing on a slope", "ideal", "crazyflie"),
        ("far goal", "mocap", "crazyflie"),
        ("landing on a slope", "ideal", "x500"),
        *((name, "mocap", "x500") for name in ("set-points with velocity", "landing on a deck")),
    ],
)
def test_it_does_as_it_is_asked(name, state, vehicle):
    trial, *arguments = TRIALS[name]
    assert missed(trial(Rig(state, vehicle, seed=1), *arguments)) == []


# Among them: plans from the state during a transition, a noisy stream, a dive from hover, a drift
# out of a new box, a sudden turn of a vehicle that yaws easily, and one with little thrust on.
@pytest.mark.parametrize(
    ("vehicle", "seed"),
    [
        *(("hummingbird", seed) for seed in (0, 1, 2, 8, 19, 1002, 30056)),
        ("crazyflie", 1018),
        ("hexarotor", 4768),
    ],
)
def test_under_any_sequence_of_requests_limits_hold_and_nothing_jolts(vehicle, seed):
    figures = random_requests.sequence(Rig(name=vehicle, seed=seed))
    assert missed(figures) == []
    assert figures[0].value > 0.25, "it hardly moved"


def test_a_sudden_yaw_is_not_taken_for_a_delay():
    """A delay that is learned 30 ms too long makes the thrust swing between its limits."""
    assert missed(random_requests.sequence(Rig("mocap", seed=7374))) == []


@pytest.mark.parametrize(("vehicle", "seed"), [("hummingbird", 8276), ("x500", 8288)])
def test_a_step_in_the_planned_thrust_is_no_jolt_behind_a_rate_loop(vehicle, seed):
    assert missed(random_requests.sequence(Rig("mocap", vehicle, seed))) == []


def test_the_tilt_limit_holds_on_an_attitude_that_is_two_degrees_off():
    assert missed(random_requests.sequence(Rig("mocap", "x500", seed=30040))) == []


def test_targets_that_wiggle_under_quick_replanning_are_no_oscillation_of_the_vehicle():
    assert set(random_requests.fly(Rig(name="hexarotor", seed=802)).status) == {"ok"}


@pytest.mark.parametrize("seed", range(8262, 8272))
def test_once_it_idles_on_the_ground_it_stays_idle(seed):
    request = once(2.0, lambda controller, _: controller.set_reference((0, 0, -0.05)))
    start, ground = State.at_rest((0, 0, 1)), asking.GROUNDS["still ground"]
    flight = Rig("mocap", "crazyflie", seed).fly(request, 5.0, start=start, deck=ground)
    idle = flight.thrust_fractions.max(axis=1) == 0
    settles = (idle & (flight.true_position[:, 2] < 0.005)).argmax() + 5
    assert idle[settles:].all() and set(flight.status[settles:]) == {"contact"}


def test_a_landed_vehicle_is_asked_for_no_turn():
    land, seen = once(2.0, lambda controller, _: controller.land()), []

    def ask(controller, t, state):
        land(controller, t, state)
        seen[:] = controller, t, state

    slope, start = asking.GROUNDS["slope"], State.at_rest((0, 0, 1))
    flight = Rig("mocap", seed=2).fly(ask, 12.0, start=start, deck=slope)
    assert set(flight.status[flight.time > 7.5]) == {"contact"}
    controller, t, state = seen
    assert controller.step(t + 0.01, state).body_rates == pytest.approx(0, abs=1e-9)


def test_a_goal_outside_the_box_is_no_fault():
    ask = once(1.0, lambda controller, _: controller.set_reference((0, 3, 19)))
    flight = Rig().fly(ask, 6.0, limits=LIMITS)
    assert flight.true_position[-1] == pytest.approx((0, 3, 14), abs=0.1)
    assert set(flight.status) == {"ok"}


def test_a_stop_does_not_wait_for_new_limits():
    requests = {
        0.1: lambda controller: controller.set_reference((60, 0, 10)),
        2.0: lambda controller: controller.set_limits(Limits(speed=6)),
        2.05: lambda controller: controller.stop(),
    }
    flight = Rig().fly(lambda c, t, _: t in requests and requests[t](c), 5.0)
    (x, _, _), speed = flight.true_position[205:].T, flight.true_velocity[205, 0]
    assert speed > 8 and np.ptp(x) < 1.5 * speed**2 / (1.4 * 9.81)
    assert flight.true_velocity[-1] == pytest.approx(0, abs=0.01)


def test_the_last_straight_preview_is_flown_to_its_end():
    def line(stamp):
        pieces = np.zeros((1, 4, 8))
        pieces[0, :3, 0] = HOME + np.array([np.sin(stamp), 1 - np.cos(stamp), 0])
        pieces[0, :2, 1] = np.cos(stamp), np.sin(stamp)
        return Trajectory(np.array([0.0, 2.0]), pieces)

    def send(controller, stamp, _):
        if stamp <= 2:
            controller.set_reference(line(stamp), start=stamp)

    flight = Rig().fly(streaming(10, send), 6.0)
    assert flight.true_position[350] == pytest.approx(line(2).evaluate(1.5)[:3], abs=0.01)
    assert flight.true_position[-1] == pytest.approx(line(2).evaluate(2.0)[:3], abs=0.01)


def test_noise_in_streamed_positions_does_not_shake_the_vehicle():
    random = np.random.default_rng(0)

    def send(controller, stamp, _):
        position = HOME + np.array([stamp, 0, 0]) + random.normal(0, 0.005, 3)
        controller.set_reference(Setpoint(time=stamp, position=position, velocity=(1, 0, 0)))

    flight = Rig().fly(streaming(50, send), 4.0)
    assert np.sqrt(np.mean(flight.true_body_rates[200:] ** 2)) < 0.1
    assert flight.true_position[-1, 0] == pytest.approx(flight.time[-1], abs=0.01)


def test_limits_that_are_set_later_are_the_same_as_those_it_was_made_with():
    """Only the optimiser keeps to a body rate on a trajectory."""
    limits, path = Limits(body_rate=0.9), Trajectory.circle(radius=1, speed=2, ramp=2, height=10)
    later = Rig().fly(once(0.0, lambda c, _: c.set_limits(limits)), 4.0, path=path)
    lifted = Rig().fly(once(0.0, lambda c, _: c.set_limits(None)), 4.0, path=path, limits=limits)
    made = Rig().fly(None, 4.0, path=path, limits=limits)
    assert np.array_equal(later.true_position, made.true_position)
    assert np.abs(later.true_body_rates).max() < 1.05 * 0.9 < np.abs(lifted.true_body_rates).max()


@pytest.mark.parametrize(
    ("limits", "when", "kept"),
    [
        (Limits(speed=2), 2.0, lambda f: abs(f.true_velocity[450:, 0] - 1.9).max() < 0.1),
        (Limits(tilt=0.3), 1.0, lambda f: abs(f.true_quaternion_wxyz[200:, 2]).max() < 0.15),
        (Limits(box_max=(5, 9, 20)), 2.0, lambda f: abs(f.true_position[-1, 0] - 5) < 0.05),
        (Limits(body_rate=1), 0.3, lambda f: abs(f.true_body_rates[50:]).max() < 1.05),
    ],
    ids=["speed", "tilt", "box", "body rate"],
)
def test_limits_that_the_vehicle_is_past_are_met_without_a_jolt(limits, when, kept):
    def ask(controller, t, _):
        if t == 0.1:
            controller.set_reference((60, 0, 10))
        if t == when:
            controller.set_limits(limits)

    flight = Rig().fly(ask, 7.0 if limits.box_max else 5.0)
    assert kept(flight) and set(flight.status) == {"ok"}
    assert random_requests.jerks(flight).max() < JOLT
    assert np.abs(flight.true_position[:, 2] - 10).max() < 0.05
