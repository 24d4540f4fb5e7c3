import numpy as np
import pytest

from benchmarks import trials
from benchmarks.cases import CASES, HUMMINGBIRD
from gustline import Controller, Limits, Settings, State, Status, Trajectory, sim
from gustline.baselines import Indi
from gustline.sim import Noise, Payload, Scenario

ACTUATIONS = ["rotors", "rates"]


def largest_change(flight, after=0.0):
    return abs(np.diff(flight.thrust_fractions[flight.time >= after], axis=0)).max()


class Scripted:
    """A pilot whose step is a function of the time and the state."""

    def __init__(self, step):
        self.step = step


@pytest.mark.parametrize("actuation", ACTUATIONS)
@pytest.mark.parametrize("seed", range(6))
def test_wild_start(seed, actuation):
    assert trials.settling_time(seed, actuation=actuation) < 10


@pytest.mark.parametrize("actuation", ACTUATIONS)
def test_a_path_that_needs_twice_the_thrust(actuation):
    flight = trials.infeasible(actuation=actuation)
    assert flight.crash is None
    assert 1 < flight.max_error < 25
    assert trials.distances(flight)[-300:].max() < 0.01


@pytest.mark.parametrize("name", trials.LIMITS)
def test_limits(name):
    share, metres = trials.excess(trials.LIMITS[name], duration=12)
    assert share < 0.05
    assert metres < 0.05


def test_a_body_rate_limit():
    flight, _ = trials.fly(CASES["fast-knot"].trajectory, duration=12, limits=Limits(body_rate=2.0))
    assert 1.8 < abs(flight.true_body_rates).max() < 2.1


@pytest.mark.parametrize("goal", [(3.0, -2.0, 4.0), Trajectory.lemniscate(radius=3, speed=3)])
def test_a_new_reference_causes_no_jolt(goal):
    circle = Trajectory.circle(radius=3, speed=3, duration=12, ramp=2)
    controller = Controller(HUMMINGBIRD, circle)

    def step(t, state):
        if t == 4:
            controller.set_reference(goal)
        return controller.step(t, state)

    flight = sim.fly(HUMMINGBIRD, circle, Scripted(step))
    wanted = goal if isinstance(goal, tuple) else goal.evaluate(8.0)[:3]
    np.testing.assert_allclose(flight.true_position[-1], wanted, atol=0.005)
    np.testing.assert_allclose(controller.reference, wanted, atol=1e-4)
    assert largest_change(flight, after=3) < 0.03


def test_a_path_that_starts_and_ends_in_motion():
    times = np.linspace(0, 8, 400)
    line = Trajectory.from_samples(times, np.c_[5 + 3 * times, 0 * times, 0 * times])
    flight, _ = trials.fly(line, start=State.at_rest((0, 0, 0)), duration=13)
    errors = trials.distances(flight)
    assert errors[700:800].max() < 0.005
    assert errors[-1] < 0.005


def test_yaw_takes_the_short_way_round():
    start = State.at_rest((0, 0, 2), yaw=-3.0)
    flight, _ = trials.fly(Trajectory.hover(yaw=3.0 + 4 * np.pi, duration=3), start=start)
    turned = flight.true_body_rates[:, 2].sum() * 0.01
    assert turned == pytest.approx(6 - 2 * np.pi, abs=0.01)


def test_a_jump_in_position_is_accepted_and_not_learned():
    hover = Trajectory.hover(duration=8)
    controller = Controller(HUMMINGBIRD, hover)

    def step(t, state):
        state.position = state.position + (t >= 2) * np.array([1.0, 0, 0.5])
        return controller.step(t, state)

    flight = sim.fly(HUMMINGBIRD, hover, Scripted(step), Scenario(noise=Noise()))
    assert flight.status[200:205].tolist() == ["coasting"] * 3 + ["state_reset", "ok"]
    np.testing.assert_allclose(flight.true_position[-1], (-1, 0, 1.5), atol=0.01)
    assert controller.belief.mass == pytest.approx(HUMMINGBIRD.mass, rel=0.03)
    assert np.linalg.norm(controller.belief.force) < 0.15


def test_over_budget_the_fallback_flies_and_the_solver_returns():
    start = State((0, 0, 2), (1, 0, 0, 0), (0, 0, 0), (12, 0, 0))
    hover = Trajectory.hover(duration=8)
    # Bounds take no second solve, but a soft limit that is newly passed does.
    settings = Settings(solver_budget=1, limits=Limits(body_rate=8.0))
    flight, _ = trials.fly(hover, start=start, settings=settings)
    assert flight.status[0] == "fallback"
    assert set(flight.status[-300:]) == {"ok"}
    assert trials.distances(flight)[-1] < 0.005


@pytest.mark.parametrize("told_the_inputs", [False, True])
def test_handover_after_another_controller_flew(told_the_inputs):
    circle = Trajectory.circle(radius=5, speed=4, duration=60, ramp=3)
    controller, other = Controller(HUMMINGBIRD, circle), Indi(HUMMINGBIRD, circle)
    beliefs, sent = {}, []

    def step(t, state):
        engaged = not 15 <= t < 45
        applied = sent[-1] if sent and told_the_inputs else None
        motion = State(state.position, state.quaternion_wxyz, state.velocity, state.body_rates)
        ours, theirs = controller.step(t, motion, applied, engaged), other.step(t, state)
        assert engaged or ours.status is Status.DISENGAGED
        if t in (15, 44.99):
            beliefs[t] = controller.belief
        sent.append(ours if engaged else theirs)
        return sent[-1]

    scenario = Scenario(wind=(3, 0, 0), extra_sensors=True)
    flight = sim.fly(HUMMINGBIRD, circle, Scripted(step), scenario, duration=50)
    before, after = beliefs.values()
    np.testing.assert_array_equal(before.wind, after.wind)
    np.testing.assert_array_equal(before.drag(0, [3]), after.drag(0, [3]))
    assert largest_change(flight, after=44) < 0.035
    assert trials.distances(flight)[4500:].max() < 0.02


@pytest.mark.parametrize("actuation", ACTUATIONS)
def test_take_off_and_landing_teach_nothing_false(actuation):
    largest_errors = []
    for seed in range(5):
        flight, controller = trials.take_off_and_land(seed, actuation=actuation)
        assert flight.crash is None
        largest_errors.append(trials.distances(flight)[:1100].max())
        np.testing.assert_allclose(flight.true_position[-1], (2, 0, 0), atol=0.02)
        assert flight.status[-1] == "contact"
        assert flight.thrust_fractions[-1].max() < HUMMINGBIRD.hover_fractions[0] / 2
        assert controller.belief.mass == pytest.approx(HUMMINGBIRD.mass, rel=0.04)
    assert np.median(largest_errors) < 0.02  # the noise decides the moment of lift-off


@pytest.mark.parametrize("mass_factor", [0.6, 0.8, 0.85])
def test_a_light_vehicle_in_hover_is_not_held_for_grounded(mass_factor):
    flight, controller = trials.fly(Trajectory.hover(duration=4), Scenario(mass_factor=mass_factor))
    assert set(flight.status[50:]) == {"ok"}
    assert flight.max_error < 0.025
    assert controller.belief.mass == pytest.approx(mass_factor * HUMMINGBIRD.mass, rel=0.03)


def test_a_dropped_payload_is_not_taken_for_the_ground():
    scenario = Scenario(noise=Noise(), payload=Payload(mass=0.3, drop=6.0))
    flight, controller = trials.fly(Trajectory.hover(duration=10), scenario)
    assert set(flight.status) == {"ok"}
    assert controller.belief.mass == pytest.approx(HUMMINGBIRD.mass, rel=0.03)
