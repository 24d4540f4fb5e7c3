"""The IMU, the onboard estimator and the presets, against the figures that they stand for."""

import numpy as np
import pytest
from msgspec.structs import replace
from scipy import signal
from scipy.spatial.transform import Rotation
from sim.pilots import Cascade, Script, attitude_errors

from benchmarks.cases import CRAZYFLIE, HEXAROTOR, HUMMINGBIRD
from gustline import Trajectory
from gustline.sim import Estimator, Imu, Link, Scenario, fly
from gustline.sim.avionics.imu import InertialUnit
from gustline.sim.avionics.navigation import Navigator
from gustline.sim.plant import Physics
from gustline.vehicle import Drag

HOVER = Trajectory.hover((0, 0, 5), duration=2.0, yaw=1.0)
STILL = np.r_[0, 0, 5, 1, np.zeros(11), 9.81, np.sqrt(HUMMINGBIRD.hover_fractions)]
PERFECT = Imu(**dict.fromkeys(Imu.__struct_fields__[1:8], 0.0))


def unit(imu, seed=0, truth=STILL):
    return InertialUnit(
        imu, Physics.of(HUMMINGBIRD, Scenario()), truth, np.random.default_rng(seed)
    )


def samples(imu, truths):
    sensor, rows = unit(imu, truth=truths[0]), []
    for truth in truths:
        sensor.sample(truth)
        rows.append([sensor.raw.copy(), sensor.filtered.copy()])
    return np.swapaxes(rows, 0, 1)


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def test_the_imu_is_tilted_by_a_degree_and_has_its_biases():
    felt = np.array([unit(replace(PERFECT, mounting=Imu().mounting), s).raw for s in range(5)])
    np.testing.assert_allclose(np.degrees(np.arccos(felt[:, 5] / 9.81)), 1)
    biases = np.array([unit(Imu(mounting=0), seed).raw - STILL[10:16] for seed in range(60)])
    assert (rms(biases[:, :3]), rms(biases[:, 3:])) == pytest.approx((0.002, 0.1), rel=0.15)


def test_the_imu_shakes_at_its_rotors_speeds_and_is_filtered_as_scipy_would():
    truth = STILL.copy()
    truth[16:] *= (0.97, 0.99, 1.01, 1.03)
    raw, filtered = samples(
        replace(PERFECT, accel_vibration=2, gyro_vibration=0.05), [truth] * 2000
    )
    np.testing.assert_allclose(raw.std(axis=0), np.repeat([0.05, 2], 3), rtol=0.06)
    hertz, power = signal.periodogram(raw[:, 3], fs=500, window="hann")
    assert power[np.abs(hertz - 453.2 / (2 * np.pi)) < 3].sum() > 0.99 * power.sum()
    for channel, cutoff in ((0, 40), (3, 30)):
        expected = signal.lfilter(*signal.butter(2, cutoff, fs=500), raw[:, channel])
        np.testing.assert_allclose(filtered[:, channel], expected, atol=1e-9)


def errors_at_rest(fixes, imu, seed, seconds):
    """The estimate less the truth, at 50 Hz."""
    sensor, rows = unit(imu, seed), []
    navigator = Navigator(fixes, sensor, STILL, np.random.default_rng([seed, 1]))
    for tick in range(500 * seconds):
        sensor.sample(STILL)
        navigator.update(STILL)
        if tick % 10 == 0:
            rows.append(navigator.motion - STILL[:10])
    return np.array(rows)


@pytest.mark.parametrize(
    ("name", "metres", "speed", "degrees"),
    [
        ("mocap", (0.0002, 0.0006), (0.002, 0.01), 0.0),
        ("vio", (0.03, 0.07), (0.007, 0.03), 0.5),
        ("rtk", (0.01, 0.02), (0.012, 0.05), 2.0),
        ("gps", (0.25, 0.6), (0.02, 0.08), 3.0),
    ],
)
def test_each_preset_errs_as_its_source_does_after_half_a_minute(name, metres, speed, degrees):
    scenario = Scenario.load(name)
    errors = np.array([errors_at_rest(scenario.estimator, scenario.imu, s, 30) for s in range(4)])
    assert metres[0] < rms(errors[:, -250:, :3]) < metres[1]
    assert speed[0] < rms(errors[:, :, 7:]) < speed[1]
    np.testing.assert_allclose(np.degrees(2 * np.abs(errors[:, :, 6].mean(1))), degrees, atol=0.1)


def test_the_estimate_jumps_at_each_late_fix_and_its_parts_disagree():
    errors = errors_at_rest(Scenario.load("gps").estimator, Imu(), seed=0, seconds=10)
    unexplained = np.diff(errors[:, :3], axis=0) - 0.01 * (errors[1:, 7:] + errors[:-1, 7:])
    jumps = np.linalg.norm(unexplained, axis=1)
    at_fixes = np.arange(15, len(jumps), 10)  # 110 ms after each fifth of a second
    assert 0.005 < np.median(jumps[at_fixes]) < 0.05
    assert np.delete(jumps, at_fixes).max() < 2e-4


def test_the_filter_learns_biases_that_appear():
    sensor, truth = unit(PERFECT), STILL.copy()
    navigator = Navigator(Estimator(rate=10), sensor, STILL, np.random.default_rng(0))
    truth[12], truth[15] = 0.002, 9.91
    for _ in range(500 * 40):
        sensor.sample(truth)
        navigator.update(STILL)
    np.testing.assert_allclose(navigator._state[[12, 15]], (0.002, 0.1), rtol=0.25)


@pytest.mark.parametrize(("dt", "jitter"), [(0.01, 0.0), (0.0137, 0.3)])
def test_late_but_exact_fixes_leave_no_error_at_speed(dt, jitter):
    path = Trajectory.circle(radius=3, speed=4)
    fixes = Estimator(rate=5, latency=0.11, position_noise=0.001, velocity_noise=0.001)
    scenario = Scenario(imu=PERFECT, estimator=fixes, jitter=jitter)
    flight = fly(HUMMINGBIRD, path, Cascade(HUMMINGBIRD, path), scenario, dt=dt, duration=6)
    assert np.linalg.norm(flight.true_velocity, axis=1).max() > 3.5
    assert rms(flight.position - flight.true_position) < 0.002  # 110 ms would be 0.4 m
    assert rms(flight.velocity - flight.true_velocity) < 0.005
    assert rms(attitude_errors(flight)) < 0.003


@pytest.mark.parametrize("vehicle", [CRAZYFLIE, HEXAROTOR], ids=lambda vehicle: vehicle.name)
@pytest.mark.parametrize("name", ["mocap", "mocap-differenced", "vio", "rtk", "gps"])
def test_a_plain_controller_hovers_on_each_preset_in_wind(name, vehicle):
    scenario = replace(Scenario.load(name), wind=(2, 1, 0), gusts=0.5, link=Link(state_delay=0.005))
    flight = fly(
        vehicle, HOVER, Cascade(vehicle, HOVER, "rates", gentle=True), scenario, duration=4
    )
    assert flight.crash is None and flight.estimate_rmse < 0.3 and flight.wobble < 0.1


def test_the_presets_give_the_accelerometer_and_pose_alone_gives_nothing_else():
    def first_state(name):
        fly(HUMMINGBIRD, HOVER, pilot := Script(HUMMINGBIRD), Scenario.load(name), duration=0.05)
        return pilot.states[0]

    full, pose = first_state("gps"), first_state("mocap-pose")
    assert full.specific_force[2] == pytest.approx(9.81, abs=0.4) and full.rotor_speeds is None
    assert pose.velocity is pose.body_rates is pose.specific_force is None
    heading = Rotation.from_quat(np.roll(pose.quaternion_wxyz, -1)).as_rotvec()[2]
    assert (*pose.position, heading) == pytest.approx((0, 0, 5, 1), abs=0.01)


def test_a_seed_repeats_a_preset_and_another_does_not():
    first, again, other = (
        fly(HUMMINGBIRD, HOVER, Script(HUMMINGBIRD), scenario, duration=0.3).accel[:20]
        for scenario in (replace(Scenario.load("rtk"), seed=seed) for seed in (3, 3, 4))
    )
    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, other, atol=0.01)


def test_rotorpy_flies_a_preset_as_the_built_in_plant_does():
    pytest.importorskip("rotorpy")
    scenario = replace(Scenario.load("rtk"), lag_factors=(1, 1))
    vehicle = replace(HUMMINGBIRD, drag=Drag())
    ours, theirs = (
        fly(vehicle, HOVER, Cascade(vehicle, HOVER, "rates"), scenario, sim=s, duration=0.5)
        for s in ("builtin", "rotorpy")
    )
    assert ours.max_error > 0.01
    np.testing.assert_allclose(theirs.position, ours.position, atol=0.002)
    np.testing.assert_allclose(theirs.gyro, ours.gyro, atol=0.02)
