"""A command that gives one form alone, and the baselines, which return such commands."""

from types import SimpleNamespace

import numpy as np
import pytest
from msgspec.structs import replace
from sim.pilots import Cascade

from gustline import Command, Controller, InputError, State, Trajectory, Vehicle
from gustline.baselines import Geometric, Indi
from gustline.sim import Battery, Flaw, Scenario, Signals, Simulation, fly
from gustline.sim.recipe import Recipe

VEHICLE = Vehicle.load("hummingbird")
CIRCLE = Trajectory.circle(radius=2, speed=2, duration=2, ramp=1)
FORMS = {"rotors": ["thrust_fractions"], "rates": ["collective_thrust", "body_rates"]}


def flown(step, scenario=None, vehicle=VEHICLE, **stated):
    return fly(vehicle, CIRCLE, SimpleNamespace(step=step, **stated), scenario)


@pytest.mark.parametrize("scenario", [Scenario(), Scenario(battery=Battery(), delay=0.01)])
@pytest.mark.parametrize("actuation", FORMS)
def test_one_form_flies_as_the_full_command_does(actuation, scenario):
    pilot = Cascade(VEHICLE, CIRCLE, actuation)

    def step(t, state):
        full = pilot.step(t, state)
        return Command(
            **{name: np.array(getattr(full, name)).tolist() for name in FORMS[actuation]}
        )

    short, full = flown(step, scenario), fly(VEHICLE, CIRCLE, pilot, scenario)
    assert short.setup.actuation == actuation and short.rmse < 0.3
    assert short.true_position == pytest.approx(full.true_position, abs=1e-9)
    assert short.throttles == pytest.approx(full.throttles, abs=1e-9)
    assert np.ptp(short.thrust_fractions, axis=1).max() > 0.001


def test_thrust_is_given_at_the_batterys_voltage():
    vehicle = replace(VEHICLE, motor=replace(VEHICLE.motor, voltage=12.0))
    hover = Command(thrust_fractions=vehicle.hover_fractions)
    flight = flown(lambda t, state: hover, Scenario(battery=Battery(voltage=10.5)), vehicle)
    assert np.ptp(flight.true_position[:, 2]) < 0.01


def test_a_loop_of_ones_own_flies_thrust_and_an_attitude():
    heading = State.at_rest((0, 0, 0), yaw=0.5).quaternion_wxyz
    with Simulation(VEHICLE, Scenario(), State.at_rest((0, 0, 2))) as world:
        while world.time < 2:
            world.advance(Command(collective_thrust=9.81 * VEHICLE.mass, quaternion_wxyz=heading))
        assert world.sense().quaternion_wxyz == pytest.approx(heading, abs=0.01)


@pytest.mark.parametrize(
    ("command", "stated", "words"),
    [
        (None, {}, "not NoneType"),
        (Command(body_rates=(0, 0, 0)), {}, "needs `thrust_fractions`, or"),
        (Command(thrust_fractions=[0.3] * 3), {}, "4 numbers"),
        (Command(collective_thrust=7, body_rates=(0, 0)), {}, "3 numbers"),
        (Command(collective_thrust=7, body_rates=(0, 0, 0)), {"actuation": "rotors"}, "under rot"),
    ],
)
def test_what_cannot_be_flown_is_refused(command, stated, words):
    with pytest.raises(InputError, match=words):
        flown(lambda t, state: command, **stated)


def test_rates_that_are_not_flown_are_not_passed_over_in_silence(caplog):
    flown(Cascade(VEHICLE, CIRCLE).step)
    assert not caplog.text
    even = VEHICLE.hover_fractions.mean() * np.ones(4)
    flown(lambda t, state: Command(even, None, even**0.5, 7.0, 0.5, np.array([0, 0.1, 0])))
    assert caplog.text.count("`body_rates` are not") == 1


@pytest.mark.parametrize("controller", ["geometric", "indi"])
@pytest.mark.parametrize("vehicle", ["crazyflie", "x500"])
@pytest.mark.parametrize(("scenario", "most"), [("gusty", 0.02), ("rtk", 0.1)])
def test_a_baseline_suits_its_gains_to_the_vehicle_and_link(controller, vehicle, scenario, most):
    path = "circle:radius=2,speed=1.5,duration=6"
    recipe = Recipe(
        trajectory=path, vehicle=vehicle, scenario=scenario, controller=controller, seed=7
    )
    flight = recipe.prepare().fly()
    assert flight.estimate_rmse < most and flight.wobble < 0.25 and not flight.crash


def test_indi_flies_without_rotor_speeds_and_past_a_jump_of_the_velocity():
    jump = Signals(velocity=Flaw(bias=(0.5, 0, 0), end=0.005))
    path = Trajectory.hover(duration=4)
    pilot = Indi(VEHICLE, path)

    def step(t, state):
        state.rotor_speeds = None
        return pilot.step(t, state)

    flight = fly(
        VEHICLE, path, SimpleNamespace(step=step), Scenario(extra_sensors=True, signals=jump)
    )
    assert np.linalg.norm(flight.errors[-1]) < 0.005


@pytest.mark.parametrize("baseline", [Geometric, Indi])
@pytest.mark.parametrize("distance", [0.3, 3.0])
def test_a_baseline_comes_back_from_afar(baseline, distance):
    path, scenario = Trajectory.hover((0, 0, 2), duration=12), Scenario(extra_sensors=True)
    start = State.at_rest((0.6 * distance, -0.8 * distance, 2))
    flight = fly(VEHICLE, path, baseline(VEHICLE, path), scenario, start=start)
    assert flight.max_error < 1.01 * distance and np.linalg.norm(flight.errors[-1]) < 0.01


def test_a_baseline_names_the_sensor_that_it_lacks():
    with pytest.raises(InputError, match="`specific_force`"):
        fly(VEHICLE, CIRCLE, Geometric(VEHICLE, CIRCLE))


def test_the_mpc_takes_a_short_command_as_the_one_that_acted():
    state, fractions = State.at_rest((0, 0, 2)), [0.5, 0.2, 0.5, 0.2]

    def answer(applied):
        controller = Controller(VEHICLE, (0, 0, 2), "none")
        controller.step(0.0, state)
        return controller.step(0.01, state, applied).thrust_fractions.tolist()

    assert answer(Command(thrust_fractions=fractions)) == answer(fractions) != answer(None)
    assert np.isfinite(answer(Command(collective_thrust=7.0, body_rates=(0, 0, 0)))).all()
