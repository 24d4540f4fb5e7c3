"""The default method on flights whose truth is known."""

from dataclasses import replace

import msgspec
import numpy as np
import pytest
from logs.writers.dataflash import write_dataflash
from logs.writers.ulog import write_ulog
from sim.pilots import Cascade

from benchmarks.identification_loop import NOISY, recorded, rmse, through_autopilot, with_battery
from benchmarks.mixed_flights import CLEAN, HEXAROTOR, PAPER, Motion, Sensors, flight, truth
from gustline import Belief, Trajectory, Vehicle
from gustline.identify import identify
from gustline.logs import Signal, read_logs
from gustline.sim import Scenario, fly
from gustline.sim.scenario_tables import Noise
from gustline.vehicle import Frame, Rotor

GOOD = Sensors(gyro=0.02, rotor_speeds=0.003)
INERTIAS = ("inertia_xx", "inertia_yy", "inertia_zz")


def errors(result, vehicle, *names):
    return np.abs([result.parameters[name].value / truth(vehicle)[name] - 1 for name in names])


def assert_nothing_is_far_outside_its_interval(result, vehicle):
    for name, true in truth(vehicle).items():
        if found := result.parameters.get(name):
            slack = (found.high - found.low) / 2
            assert found.low - slack <= true <= found.high + slack, (name, found)


@pytest.mark.parametrize("vehicle", [PAPER, HEXAROTOR], ids=lambda vehicle: vehicle.name)
def test_one_noisy_mixed_flight_at_20_hz_gives_every_value(vehicle):
    result = identify([flight(vehicle)], vehicle)
    found = errors(result, vehicle, "thrust_coefficient", *INERTIAS, "torque_coefficient")
    assert np.all(found < [0.005, 0.02, 0.02, 0.03, 0.03])
    assert_nothing_is_far_outside_its_interval(result, vehicle)
    assert set(result.vehicle.stand_ins) == {"max_speed", "time_constant"}
    assert min(prediction.score for prediction in result.predictions[:3]) > 0.5


def test_noise_on_the_rotor_speeds_does_not_bias_the_inertia():
    noisy = Sensors(rotor_speeds=0.02)
    results = [identify([flight(sensors=noisy, seed=seed)], PAPER) for seed in range(3)]
    moments = [result.parameters[name].value for result in results for name in INERTIAS[:2]]
    assert np.mean(moments) == pytest.approx(8.1e-3, rel=0.025)


def test_a_log_without_noise_gives_the_motor_exactly():
    result = identify([flight(sensors=CLEAN, duration=30, commands=True)], PAPER)
    assert errors(result, PAPER, *truth(PAPER)).max() < 0.003
    assert result.vehicle.stand_ins == ()
    curve = result.thrust_curve
    true = PAPER.motor.full_thrust * np.square(curve.throttle)
    assert curve.thrust == pytest.approx(true, abs=0.02)


def test_commands_alone_give_inertia_lag_and_thrust():
    log = flight(HEXAROTOR, sensors=GOOD, rate=100, duration=20, commands=True)
    result = identify([replace(log, rotor_speeds=None)], HEXAROTOR)
    assert errors(result, HEXAROTOR, *INERTIAS, "max_thrust", "torque_per_thrust").max() < 0.03
    assert errors(result, HEXAROTOR, "time_constant") < 0.1
    assert "not logged" in result.undetermined["thrust_coefficient"]
    assert result.vehicle.motor.max_speed is None


def test_offsets_biases_skew_and_products_of_inertia_are_found():
    inertia = ((8.1e-3, 6e-4, 0.0), (6e-4, 9e-3, 0.0), (0.0, 0.0, 14.2e-3))
    centre = np.array([0.02, -0.01, 0.0])
    rotors = tuple(Rotor(position=tuple(r.position - centre), spin=r.spin) for r in PAPER.rotors)
    vehicle = msgspec.structs.replace(PAPER, inertia=inertia, rotors=rotors)
    log = flight(vehicle, sensors=GOOD, rate=50, duration=40)
    early = Signal(log.gyro.time - 0.012, log.rotor_speeds.values)
    biased = Signal(log.accel.time, log.accel.values + np.array([0, 0, 0.3]))
    result = identify([replace(log, rotor_speeds=early, accel=biased)], PAPER)

    found = {name: estimate.value for name, estimate in result.parameters.items()}
    assert found["time_skew"] == pytest.approx(0.012, abs=0.002)
    assert found["accel_bias_z"] == pytest.approx(0.3, abs=0.06)
    assert errors(result, vehicle, "thrust_coefficient") < 0.007
    assert result.vehicle.inertia_matrix == pytest.approx(np.array(inertia), abs=2e-4)
    assert result.vehicle.levers == pytest.approx(vehicle.levers, abs=1e-3)


def test_the_torque_of_accelerating_rotors_gives_their_inertia():
    rotor_inertia = 3e-5
    # With no roll or pitch, the rotors' momentum only adds to the yaw rate.
    yawing = flight(motion=Motion((0, 0, 1.6, 1)), sensors=CLEAN, rate=50, duration=30)
    gyro, speeds = yawing.gyro.values.copy(), yawing.rotor_speeds.values
    gyro[:, 2] += rotor_inertia * (speeds @ PAPER.levers[3]) / 14.2e-3
    motor = identify([replace(yawing, gyro=Signal(yawing.gyro.time, gyro))], PAPER).vehicle.motor
    ratio = motor.rotor_inertia / motor.torque_coefficient
    assert ratio == pytest.approx(rotor_inertia / 1.1e-6, rel=0.05)


def test_separate_roll_and_pitch_flights_are_pooled():
    logs = [flight(motion=Motion(rms), duration=20) for rms in ((1, 0, 0, 1), (0, 1, 0, 1))]
    assert errors(identify(logs, PAPER), PAPER, *INERTIAS[:2]).max() < 0.04


def test_a_recording_in_wind_gives_drag_wind_and_a_vehicle_that_flies(tmp_path):
    vehicle = Vehicle.load("hummingbird")
    windy = msgspec.structs.replace(NOISY, wind=(3.0, -2.0, 0.0))
    log = recorded(vehicle, windy, "builtin", tmp_path, duration=16.0)
    result = identify([log], Frame(mass=vehicle.mass, rotors=vehicle.rotors))
    assert errors(result, vehicle, *truth(vehicle)).max() < 0.05
    found = {name: estimate.value for name, estimate in result.parameters.items()}
    assert (found["wind_x"], found["wind_y"]) == pytest.approx((3, -2), abs=0.3)
    rotor_drag = 8.06428e-5 * np.sqrt(4 * 0.716 * 9.81 / 8.54858e-6)
    assert found["linear_drag_x"] == pytest.approx(rotor_drag, rel=0.1)

    result.save(tmp_path)
    force, _ = Belief.load(tmp_path / "model.json").drag(0, np.array([3.0]))
    assert force[0] == pytest.approx(-3 * rotor_drag, rel=0.15)
    identified = Vehicle.load(tmp_path / "vehicle.toml")
    flown, best = (rmse(vehicle, v, NOISY, "builtin", duration=8.0) for v in (identified, vehicle))
    assert flown < 1.5 * best


@pytest.fixture(scope="module")
def sagging_flight(tmp_path_factory):
    vehicle, scenario = with_battery(Vehicle.load("x500"))
    folder = tmp_path_factory.mktemp("sagging")
    return vehicle, scenario, recorded(vehicle, scenario, "builtin", folder, duration=14.0)


@pytest.mark.parametrize("write", [write_ulog, write_dataflash])
def test_an_autopilot_log_of_commands_gives_a_vehicle_that_flies(sagging_flight, write, tmp_path):
    vehicle, scenario, log = sagging_flight
    result, plant = through_autopilot(log, vehicle, write, tmp_path / "log")
    assert errors(result, vehicle, *INERTIAS).max() < 0.1
    assert 14 < result.vehicle.motor.voltage < 16.8
    assert rmse(plant, result.vehicle, scenario, "builtin", duration=8.0) < 0.02


def test_a_hover_that_only_gyro_noise_stirs_gives_no_inertia(tmp_path):
    """Such a log shows the controller's inverse, with next to no residual."""
    vehicle, hover = Vehicle.load("hummingbird"), Trajectory.hover((0, 0, 2), duration=10)
    noise = Noise(position=0, attitude=0, velocity=0, body_rates=0.1, rotor_speeds=0)
    fly(vehicle, hover, Cascade(vehicle, hover), Scenario(noise=noise)).save(tmp_path / "log")
    result = identify(read_logs(tmp_path / "log"), vehicle)
    assert {*INERTIAS, "torque_coefficient", "yaw_gain"} <= set(result.undetermined)
    assert errors(result, vehicle, "thrust_coefficient") < 0.01
    assert result.warnings == ()


@pytest.mark.parametrize(
    ("rms", "sensors", "known"),
    [
        ((0, 0, 0, 0), CLEAN, set()),
        ((0, 0, 0, 0), Sensors(), set()),
        ((1, 0, 0, 0), Sensors(), {"inertia_xx"}),
        ((0, 0, 1.6, 0), Sensors(), {"yaw_gain"}),
    ],
)
def test_what_was_not_flown_is_undetermined_and_marked(rms, sensors, known):
    result = identify([flight(motion=Motion(rms), sensors=sensors, duration=20)], PAPER)
    unknown = {*INERTIAS, "torque_coefficient", "yaw_gain"} - known
    assert unknown <= set(result.undetermined) - set(result.parameters)
    assert known | {"thrust_coefficient"} <= set(result.parameters)
    assert unknown - {"yaw_gain"} <= set(result.vehicle.stand_ins)
    assert any("gustline plan identification" in step for step in result.next_steps)
    assert_nothing_is_far_outside_its_interval(result, PAPER)


def test_a_slow_log_names_its_rate():
    result = identify([flight(rate=10, duration=20)], PAPER)
    assert "10 Hz" in result.undetermined["inertia_xx"]
    assert errors(result, PAPER, "thrust_coefficient") < 0.01
