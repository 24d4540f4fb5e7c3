import numpy as np
import pytest

from benchmarks import recovery, trials
from benchmarks.cases import BUMP, CASES, HUMMINGBIRD, KNOT, RATES, WIND
from gustline import Belief, Controller, Settings, Trajectory, sim
from gustline.control.learning.hyperparameters import _retune
from gustline.control.settings import AdaptiveSettings
from gustline.sim import Noise, Payload, RotorFault, Scenario


@pytest.mark.parametrize("name", [name for name in CASES if name != "rotorpy-circle"])
def test_standard_case(name):
    flight = CASES[name].fly()
    assert flight.crash is None
    assert flight.rmse <= CASES[name].target
    assert flight.roughness <= 0.015


def test_thrust_and_rates():
    assert RATES.fly().rmse <= RATES.target


def test_rgp_leaves_a_quarter_of_the_nominal_error():
    case = CASES["circle-12"]
    assert case.fly(case.controller("rgp")).rmse <= case.fly(case.controller("none")).rmse / 4


@pytest.mark.parametrize("name", list(recovery.MARGINS)[1:-1])
def test_margin(name):
    flight = recovery.MARGINS[name].fly()
    assert flight.rmse < 0.015
    assert flight.roughness < 0.02


@pytest.mark.parametrize("rate", [50, 500])
def test_control_rate(rate):
    assert CASES["wind"].fly(dt=1 / rate, duration=10).rmse < 0.008


def test_wind_and_mass_are_believed_rightly():
    flight = CASES["wind"].changed(payload=Payload(mass=0.2, pick_up=10)).fly()
    assert np.linalg.norm(flight.wind[-1] - (5, -3, 0)) < 0.5
    assert flight.mass[900] == pytest.approx(0.716, rel=0.03)
    assert flight.mass[-1] == pytest.approx(0.916, rel=0.03)


def test_the_weak_rotor_is_named():
    case = CASES["weak-rotor"]
    case.fly(controller := case.controller(), duration=20)
    assert controller.belief.weak_rotors == (0,)
    np.testing.assert_allclose(controller.belief.rotor_health, [0.7, 1, 1, 1], atol=0.02)


@pytest.mark.parametrize("time", [0.5, 3.0])
def test_a_fault_without_noise_is_not_blamed_on_the_delay(time):
    case = KNOT.changed(noise=None, rotor_fault=RotorFault(health=0.6, time=time))
    assert case.fly(duration=time + 3).max_error < 0.02


def test_the_gp_halves_the_error_of_the_mean_alone():
    # A vanishing prior turns the GP off without compiling another model.
    off = Settings(adaptive=AdaptiveSettings(signal_std=1e-6, adapt_hyperparameters=False))
    errors = [trials.drag_prediction_error(BUMP, settings)[0] for settings in (Settings(), off)]
    assert errors[0] < errors[1] / 2


def test_no_evidence_lets_the_gp_grow_into_the_place_of_the_physical_drag():
    retune, start = _retune(4), np.log([0.3, 0.1])
    now, priors = start, np.ones(4)
    for _ in range(100):
        now, priors = retune(np.full(4, 10.0), 1e-3 * priors, priors, now, start)
    assert np.exp(float(now[1])) == pytest.approx(0.5)


def test_drag_is_physical_far_beyond_the_basis():
    BUMP.fly(controller := BUMP.controller())
    mean, std = controller.belief.drag(0, [0, 30, 60])
    assert mean[0] == std[0] == 0
    assert mean[2] < mean[1] < 0 < std[1] < std[2]


def test_hover_teaches_nothing_about_drag():
    flight, controller = trials.fly(Trajectory.hover(duration=60), Scenario(noise=Noise()))
    fresh = Controller(HUMMINGBIRD, (0, 0, 0)).belief
    np.testing.assert_allclose(controller.belief.drag(0, [5])[0], fresh.drag(0, [5])[0], rtol=0.1)
    assert flight.rmse < 0.003


def test_minutes_of_hover_in_wind_leave_an_honest_belief():
    flight, controller = trials.fly(Trajectory.hover(duration=200), CASES["wind"].scenario)
    belief = controller.belief
    np.testing.assert_allclose(belief.wind, flight.wind[1000], atol=0.2)
    assert (abs(belief.wind - WIND) < 2 * belief.wind_std).all()
    assert abs(belief.mass - HUMMINGBIRD.mass) < 2 * belief.mass_std < 0.15 * HUMMINGBIRD.mass


def test_minutes_on_a_slow_circle_do_not_move_the_mass():
    circle = Trajectory.circle(radius=5, speed=2, duration=150)
    flight, _ = trials.fly(circle, CASES["wind"].scenario)
    np.testing.assert_allclose(flight.mass[-5000:], HUMMINGBIRD.mass, rtol=0.03)


@pytest.mark.parametrize("change", [{"pick_up": 8}, {"drop": 8}])
def test_a_payload_is_weighed_in_hover(change):
    scenario = Scenario(noise=Noise(), payload=Payload(mass=0.2, **change))
    flight, _ = trials.fly(Trajectory.hover(duration=15), scenario)
    assert set(flight.status) == {"ok"}
    assert flight.mass[-1] == pytest.approx(flight.true_mass[-1], rel=0.03)
    assert flight.max_error < 0.03


def test_a_saved_belief_gives_the_next_flight_a_head_start(tmp_path):
    first = BUMP.fly(controller := BUMP.controller())
    controller.belief.save(path := tmp_path / "model.json")
    np.testing.assert_array_equal(Belief.load(path).drag(0, [5]), controller.belief.drag(0, [5]))
    assert BUMP.fly(BUMP.controller(model=path)).rmse < 0.9 * first.rmse


def test_reset_repeats_the_flight_exactly():
    case = CASES["gusts"]
    first = case.fly(controller := case.controller(), duration=3)
    controller.reset()
    again = case.fly(controller, duration=3)
    np.testing.assert_array_equal(again.thrust_fractions, first.thrust_fractions)


def test_another_mass_or_weight_compiles_nothing(monkeypatch):
    from msgspec.structs import replace

    from gustline.jit import machine

    path = Trajectory.hover(duration=1)
    Controller(HUMMINGBIRD, path)
    monkeypatch.setattr(machine, "load", None)
    settings = Settings(weights=replace(Settings().weights, position=100))
    controller = Controller(heavier := replace(HUMMINGBIRD, mass=0.9), path, settings=settings)
    monkeypatch.undo()
    assert sim.fly(heavier, path, controller).rmse < 1e-4
