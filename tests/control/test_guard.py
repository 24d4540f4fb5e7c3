from dataclasses import replace

import casadi as ca
import msgspec
import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from benchmarks.cases import HUMMINGBIRD
from gustline import Controller, State, Status, Trajectory
from gustline.sim import Noise, Scenario, Simulation
from gustline.vehicle import Motor
from gustline.vehicle.rotations import rotation_matrix

HOME = (0.0, 0.0, 2.0)
LEVEL = State.at_rest(HOME)


def assert_sound(command):
    assert isinstance(command.status, Status)
    for shares in (command.thrust_fractions, command.throttles, command.collective_throttle):
        assert np.all((shares >= 0) & (shares <= 1))
    assert np.all((command.rotor_speeds >= 0) & (command.rotor_speeds <= 838))
    assert 0 <= command.collective_thrust <= 4 * HUMMINGBIRD.motor.full_thrust * (1 + 1e-12)
    assert np.all(abs(command.body_rates) <= 35)


def statuses(controller, stamps, state=LEVEL):
    return [controller.step(t, state).status.value for t in stamps]


def vectors(size):
    return st.lists(st.floats() | st.floats(-3, 3), min_size=size, max_size=size)


def plausible(size):
    return st.lists(st.floats(-1, 1) | st.floats(-40, 40), min_size=size, max_size=size)


WILD_STATES = st.builds(
    State,
    *map(vectors, (3, 4, 3, 3)),
    voltage=st.none() | st.floats(),
    rotor_speeds=st.none() | vectors(4),
    specific_force=st.none() | vectors(3),
) | st.builds(State, *map(plausible, (3, 4, 3, 3)))
WILD_STEPS = st.tuples(
    st.none() | st.floats(), WILD_STATES, st.none() | vectors(4), st.booleans(), st.integers(1, 40)
)


OPTIONS = {}, {"actuation": "rates"}, {"learner": "rgp"}


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@settings(max_examples=12, derandomize=True, database=None, deadline=None, phases=[Phase.generate])
@given(steps=st.lists(WILD_STEPS, min_size=3, max_size=15))
def test_no_floats_give_a_bad_command(options, steps):
    controller, now = Controller(HUMMINGBIRD, HOME, **options), 0.0
    for stamp, state, applied, engaged, repeats in steps:
        for _ in range(repeats):
            now += 0.01
            assert_sound(controller.step(now if stamp is None else stamp, state, applied, engaged))


def drawn(random, size, wild=True):
    def one():
        small = random.uniform(-3, 3), random.uniform(-3, 3), 0, np.nan
        huge = (random.choice([-1, 1]) * 10 ** random.uniform(*r) for r in ((-300, 300), (-5, 8)))
        return random.choice([*small, *huge], p=[0.3, 0.25, 0.1, 0.03, 0.17, 0.15])

    if wild:
        return np.array([one() for _ in range(size)])
    near = random.random(size) < 0.5
    values = np.where(near, random.uniform(-1, 1, size), random.uniform(-40, 40, size))
    return values * (random.random(size) < 0.8)


@pytest.mark.parametrize("seed", [*range(24), 173, 250, 323, 741])
def test_tracking_returns_after_wild_input(seed):
    random, now = np.random.default_rng(seed), 0.0
    controller = Controller(HUMMINGBIRD, HOME, **OPTIONS[seed % 3])

    def perhaps(size):
        return drawn(random, size) if random.random() < 0.5 else None

    def unless(size):
        return None if random.random() < 0.5 else drawn(random, size)

    for _ in range(random.integers(3, 16)):
        wild = random.random() < 0.5
        state = State(*(drawn(random, size, wild) for size in (3, 4, 3, 3)))
        if wild:
            state.rotor_speeds, state.specific_force = perhaps(4), perhaps(3)
        stamp, applied, engaged = unless(1), unless(4), random.random() < 0.5
        for _ in range(random.integers(1, 41)):
            now += 0.01
            controller.step(now if stamp is None else stamp[0], state, applied, engaged)
    with Simulation(HUMMINGBIRD, Scenario(), LEVEL, actuation=controller.actuation) as world:
        while world.time < 10:
            assert_sound(command := controller.step(world.time, world.sense()))
            world.advance(command)
        assert command.status is Status.OK
        np.testing.assert_allclose(world.sense().position, HOME, atol=0.02)


def test_q_and_minus_q_give_the_same_commands():
    q = np.array([0.8, 0.1, -0.2, 0.5]) / np.sqrt(0.94)
    commands = []
    for signs in ([1, 1, 1, 1], [-1, 1, -1, -1]):
        controller = Controller(HUMMINGBIRD, Trajectory.hover())
        states = [State(HOME, sign * q, (0, 0, 0), (0, 0, 0)) for sign in signs]
        commands.append(
            [controller.step(i / 100, s).thrust_fractions for i, s in enumerate(states)]
        )
    np.testing.assert_array_equal(*commands)


@pytest.mark.parametrize(
    "bad",
    [
        State((np.nan, 0, 2), (1, 0, 0, 0), (0, 0, 0), (0, 0, 0)),
        State(HOME, (0, 0, 0, 0), (0, 0, 0), (0, 0, 0)),
    ],
)
def test_a_bad_pose_is_coasted_over_until_that_has_lasted(bad):
    controller = Controller(HUMMINGBIRD, HOME)
    controller.step(0, LEVEL)
    seen = statuses(controller, np.arange(1, 101) / 100, bad)
    assert set(seen[:45]) == {"coasting"}
    assert set(seen[55:]) == {"state_lost"}
    assert statuses(controller, [1.01, 1.02]) == ["state_reset", "ok"]


@pytest.mark.parametrize(
    ("name", "status", "drift"),
    [
        ("position", "state_lost", 0.5),
        ("quaternion_wxyz", "state_lost", 2.0),
        ("velocity", "coasting", 0.01),
        ("body_rates", "coasting", 0.01),
    ],
)
def test_the_sound_readings_of_a_bad_state_keep_the_vehicle(name, status, drift):
    controller = Controller(HUMMINGBIRD, HOME)
    with Simulation(HUMMINGBIRD, Scenario(wind=(3, 1, 0), noise=Noise()), LEVEL) as world:
        while world.time < 10:
            state = world.sense()
            bad = replace(state, **{name: np.nan * getattr(state, name)})
            world.advance(command := controller.step(world.time, bad if world.time > 4 else state))
    assert command.status.value == status
    assert np.linalg.norm(state.position - HOME) < drift


@pytest.mark.parametrize("wild", [0.01, -5.0, 1e9, np.nan])
def test_one_wild_stamp_costs_one_step(wild):
    seen = statuses(Controller(HUMMINGBIRD, HOME), [0, 0.01, wild, 0.03, 0.04])
    assert seen == ["ok", "ok", "coasting", "ok", "ok"]


def test_a_restarted_clock_is_followed_and_the_path_goes_on():
    times = np.linspace(0, 10, 100)
    controller = Controller(
        HUMMINGBIRD, Trajectory.from_samples(times, np.outer(times, [0.01, 0, 0]))
    )
    seen = statuses(controller, [1e9, 1e9 + 0.01, 0, 0.01, 0.02, 0.03], State.at_rest((0, 0, 0)))
    assert seen == ["ok", "ok", "coasting", "coasting", "state_reset", "ok"]
    assert controller.reference[0] == pytest.approx(0.05 * 0.01, abs=1e-5)


@pytest.mark.parametrize(("gap", "passed"), [(0.4, 0.43), (1.9, 1.93), (3.0, 0.04)])
def test_the_path_goes_on_through_an_outage_but_waits_through_a_pause(gap, passed):
    times = np.linspace(0, 10, 100)
    path = Trajectory.from_samples(times, np.outer(times, [0.01, 0, 0]))
    controller, stamps = (
        Controller(HUMMINGBIRD, path),
        [0, 0.01, gap + 0.01, gap + 0.02, gap + 0.03],
    )
    seen = statuses(controller, stamps, State.at_rest((0, 0, 0)))
    assert seen == ["ok", "ok", "coasting", "coasting", "state_reset"]
    controller.step(stamps[-1] + 0.01, State.at_rest((0.01 * passed, 0, 0)))
    assert controller.reference[0] == pytest.approx(0.01 * (passed + 0.01), abs=1e-4)


def test_a_state_that_comes_late_is_left_out_unless_all_do():
    held, late = [0, 0.01, 0.01, 0.01, 0.01], [0.02, 0.02, 0.03, 0.04]
    assert statuses(Controller(HUMMINGBIRD, HOME), [*held, 0.02, 0.06])[-2:] == ["coasting", "ok"]
    assert statuses(Controller(HUMMINGBIRD, HOME), held + late)[-2:] == ["state_reset", "ok"]


def test_the_first_pose_after_a_restarted_clock_is_adopted_even_if_it_comes_late():
    controller = Controller(HUMMINGBIRD, HOME)
    statuses(controller, [100, 100.01, 100.02], State(HOME, (0, 0, 0, 1), (0, 0, 0), (0, 0, 0)))
    statuses(controller, [0, 0.01, 0.02], State(None, (1, 0, 0, 0), (0, 0, 0), (0, 0, 0)))
    assert statuses(controller, [0.03, 0.04]) == ["state_reset", "ok"]


def test_a_trajectory_starts_at_the_first_engaged_step():
    path = Trajectory.circle(radius=2, speed=2, ramp=1)
    controller, start = Controller(HUMMINGBIRD, path), State.at_rest(path.evaluate(0)[:3])
    for step in range(300):
        controller.step(step / 100, start, engaged=False)
    controller.step(3.0, start)
    np.testing.assert_allclose(controller.reference, start.position, atol=1e-6)


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ((0.0, State((0, 0), (1, 0, 0, 0), (0, 0, 0), (0, 0, 0))), ValueError),
        ((0.0, State(1.0, (1, 0, 0, 0), (0, 0, 0), (0, 0, 0))), ValueError),
        ((0.0, State(("0", "0", "0"), (1, 0, 0, 0), (0, 0, 0), (0, 0, 0))), TypeError),
        ((0.0, np.zeros(13)), TypeError),
        (("now", LEVEL), TypeError),
        ((0.0, LEVEL, [0.3, 0.3]), ValueError),
    ],
)
def test_a_wrong_shape_or_type_raises(arguments, error):
    with pytest.raises(error):
        Controller(HUMMINGBIRD, HOME).step(*arguments)


def test_every_form_of_a_hover_command():
    command = Controller(HUMMINGBIRD, HOME).step(0.0, LEVEL)
    speed = np.sqrt(0.716 * 9.81 / 4 / 8.54858e-6)
    np.testing.assert_allclose(command.rotor_speeds, speed, rtol=1e-6)
    np.testing.assert_allclose([*command.throttles, command.collective_throttle], speed / 838, 1e-6)
    assert command.collective_thrust == pytest.approx(0.716 * 9.81)
    np.testing.assert_allclose(command.body_rates, 0, atol=1e-9)


@pytest.mark.parametrize("curve", [(0.02, 0.3, 0.68), (0.0, 1.0, 0.0), (0.05, -0.2, 1.15)])
def test_throttles_follow_the_curve_and_the_battery(curve):
    motor = Motor(
        max_thrust=6, torque_per_thrust=0.016, time_constant=0.02, thrust_curve=curve, voltage=12
    )
    controller = Controller(msgspec.structs.replace(HUMMINGBIRD, motor=motor), HOME)
    command = controller.step(0.0, State(HOME, (1, 0, 0, 0), (0, 0, 0), (0, 0, 0), voltage=10.5))
    assert command.rotor_speeds is None
    fractions = np.polyval(curve[::-1], command.throttles * 10.5 / 12)
    np.testing.assert_allclose(fractions, command.thrust_fractions)


def test_an_upside_down_vehicle_is_not_blamed_on_the_optimiser():
    controller = Controller(HUMMINGBIRD, HOME)
    assert controller.step(0.0, State(HOME, (0, 1, 0, 0))).status is Status.FALLBACK
    assert "upside down" in controller.diagnosis


def test_a_failing_learner_does_not_stop_the_commands(caplog):
    class Broken:
        parameters = np.zeros(3)

        def residual(self, state, thrust_fractions, parameters):
            return -parameters * ca.mtimes(rotation_matrix(state.quaternion_wxyz).T, state.velocity)

        def update(self, observation):
            self.parameters = np.full(3, np.nan)

    controller = Controller(HUMMINGBIRD, HOME, Broken())
    assert set(statuses(controller, np.arange(10) / 100)) == {"ok"}
    assert caplog.text.count("The learner failed") == 1
