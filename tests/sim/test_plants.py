import msgspec
import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.spatial.transform import Rotation
from sim.pilots import Cascade, Script

from benchmarks.cases import HEXAROTOR, HUMMINGBIRD
from gustline import InputError, State, Trajectory
from gustline.sim import Aerodynamics, Battery, Bump, Payload, RotorFault, Scenario, fly
from gustline.sim.rotorpy import rotorpy_parameters
from gustline.vehicle import Drag, Motor

replace = msgspec.structs.replace
HOVER = Trajectory.hover((0, 0, 5), duration=1.0)
STILL_AIR = Aerodynamics(rotor=0.0)


def wobble(vehicle):
    phases = np.arange(vehicle.rotor_count) ** 2
    return lambda t: vehicle.hover_fractions * (1 + 0.1 * np.sin(20 * t + phases))


def final_state(flight):
    parts = ("true_position", "true_quaternion_wxyz", "true_velocity", "true_body_rates")
    return np.concatenate([getattr(flight, part)[-1] for part in parts])


def rotors_hummingbird(_, y, commanded, wind):
    """RotorS' published model, with the knot's body drag, written apart from the product."""
    q, v, w, speeds = y[3:7], y[7:10], y[10:13], y[13:]
    attitude = Rotation.from_quat(np.roll(q, -1))
    air = attitude.inv().apply(v - wind)
    front, left, back, right = thrusts = 8.54858e-6 * speeds**2
    force = -8.06428e-5 * speeds.sum() * air * (1, 1, 0) + (0, 0, thrusts.sum())
    force -= np.array([0.007, 0.007, 0.02]) * np.linalg.norm(air) * air
    torque = 0.17 * (left - right), 0.17 * (back - front), 0.016 * (front - left + back - right)
    inertia = np.array([0.00752, 0.00752, 0.01304])
    return np.concatenate([
        v,
        0.5 * np.r_[-q[1:] @ w, q[0] * w + np.cross(q[1:], w)],
        attitude.apply(force) / 0.716 - (0, 0, 9.81),
        (torque - np.cross(w, inertia * w)) / inertia,
        (commanded - speeds) / np.where(commanded > speeds, 0.0125, 0.025),
    ])  # fmt: skip


@pytest.mark.parametrize(("dt", "jitter"), [(0.01, 0.0), (0.0137, 0.3)])
def test_the_default_hummingbird_is_rotors_model(dt, jitter):
    wind, drag = (5.0, -3.0, 1.0), Aerodynamics(quadratic=(0.007, 0.007, 0.02))
    start = State((0, 0, 5), (0.9, 0.1, -0.3, 0.3), (3, 1, -1), (1, -2, 0.5))
    scenario, pilot = (
        Scenario(wind=wind, drag=drag, jitter=jitter),
        Script(HUMMINGBIRD, wobble(HUMMINGBIRD)),
    )
    flight = fly(HUMMINGBIRD, HOVER, pilot, scenario, dt=dt, duration=0.3, start=start)

    y = np.r_[start.position, start.quaternion_wxyz, start.velocity, start.body_rates]
    y = np.r_[y, np.full(4, np.sqrt(0.716 * 9.81 / 4 / 8.54858e-6))]
    for k, throttles in enumerate(flight.throttles[:-1]):
        span, inputs = flight.time[k : k + 2], (838 * throttles, wind)
        y = solve_ivp(rotors_hummingbird, span, y, args=inputs, rtol=1e-9, atol=1e-9).y[:, -1]
    np.testing.assert_allclose(final_state(flight), y[:13], atol=2e-6)
    np.testing.assert_allclose(flight.rotor_speeds[-1], y[13:], atol=1e-4)
    acceleration = rotors_hummingbird(0, y, y[13:], wind)[7:10]
    felt = (
        Rotation.from_quat(np.roll(y[3:7], -1)).inv().apply(acceleration + np.array([0, 0, 9.81]))
    )
    np.testing.assert_allclose(flight.accel[-1], felt, atol=1e-5)


def felt_force(scenario, velocity, vehicle=HUMMINGBIRD):
    """The drag [N] on a level vehicle in hover, 1 ms after it starts at this velocity."""
    start = State((0, 0, 5), (1, 0, 0, 0), velocity, (0, 0, 0))
    flight = fly(vehicle, HOVER, Script(vehicle), scenario, dt=0.001, duration=0.001, start=start)
    return (flight.accel[-1] - (0, 0, 9.81)) * vehicle.mass


def test_the_thesis_preset_has_its_drag_and_no_motor_lag():
    thesis = Scenario.load("thesis")
    np.testing.assert_allclose(felt_force(thesis, (4, -3, 2)), (-0.16, 0.09, -0.2), rtol=2e-3)
    flight = fly(HUMMINGBIRD, HOVER, Script(HUMMINGBIRD, lambda t: 0.25), thesis, duration=0.01)
    np.testing.assert_allclose(flight.rotor_speeds[-1], 419)


@pytest.mark.parametrize(("speed", "force"), [(5, -0.5), (-5, 0.5), (6, -0.3033), (0, 0), (10, 0)])
def test_a_bump_adds_drag_near_its_airspeed(speed, force):
    scenario = Scenario(drag=Aerodynamics(rotor=0.0, bump=Bump(force=0.5)))
    assert felt_force(scenario, (speed, 0, 0))[0] == pytest.approx(force, abs=1e-3)


def test_a_vehicles_own_drag_replaces_the_default_and_yields_to_the_scenario():
    vehicle = replace(HUMMINGBIRD, drag=Drag(linear=(0.1, 0.2, 0.3)))
    np.testing.assert_allclose(felt_force(None, (1, 1, 1), vehicle), (-0.1, -0.2, -0.3), rtol=1e-2)
    scenario = Scenario(drag=Aerodynamics(linear=(0.4, 0.0, 0.0)))
    np.testing.assert_allclose(felt_force(scenario, (1, 1, 1), vehicle), (-0.4, 0, 0), atol=1e-3)


def test_a_payload_weighs_only_while_it_is_carried():
    scenario = Scenario(payload=Payload(mass=0.2, pick_up=0.2, drop=0.7), drag=STILL_AIR)
    flight = fly(HUMMINGBIRD, HOVER, Script(HUMMINGBIRD), scenario)
    assert flight.true_velocity[-1, 2] == pytest.approx(-0.5 * 9.81 * 0.2 / 0.916)
    assert flight.true_mass[[19, 20, 69, 70]] == pytest.approx([0.716, 0.916, 0.916, 0.716])


def test_a_weak_rotor_tips_the_vehicle_by_its_lost_torque_over_the_true_inertia():
    fault = RotorFault(rotor=1, health=0.7)
    scenario = Scenario(rotor_fault=fault, inertia_factor=1.5, drag=STILL_AIR)
    flight = fly(HUMMINGBIRD, HOVER, Script(HUMMINGBIRD), scenario, duration=0.01)
    lost = 0.3 * 0.716 * 9.81 / 4
    expected = np.array([-0.17 * lost / 0.00752, 0, 0.016 * lost / 0.01304]) / 1.5 * 0.01
    np.testing.assert_allclose(flight.gyro[-1], expected, atol=1e-5)


def test_rotor_inertia_conserves_angular_momentum():
    heavy = replace(HUMMINGBIRD, motor=replace(HUMMINGBIRD.motor, rotor_inertia=2e-5))
    pilot = Script(HUMMINGBIRD, lambda t: (0.49, 0.25, 0.49, 0.25))
    with_it, without = (
        fly(v, HOVER, pilot, duration=0.4).gyro[-1, 2] for v in (heavy, HUMMINGBIRD)
    )
    assert (with_it - without) * 0.01304 == pytest.approx(2e-5 * 2 * 838 * (0.7 - 0.5), rel=1e-3)


def test_a_battery_scales_the_throttle():
    battery = Battery(voltage=16.0, drain=0.2, duration=0.5, sag=0.0)
    pilot = Script(HUMMINGBIRD, lambda t: 0.25)
    flight = fly(HUMMINGBIRD, HOVER, pilot, Scenario(battery=battery))
    assert (pilot.states[0].voltage, flight.voltage[-1]) == pytest.approx((16, 12.8))
    np.testing.assert_allclose(flight.rotor_speeds[-1], 0.8 * 419)


def test_a_motor_known_only_by_its_command_flies_alike_and_logs_no_speeds():
    known = HUMMINGBIRD.motor
    motor = Motor(
        max_thrust=known.full_thrust, torque_per_thrust=known.yaw_arm, time_constant=0.019
    )
    by_speed, by_command = (
        fly(vehicle, HOVER, Script(vehicle, wobble(vehicle)), Scenario(wind=(3, 0, 0)))
        for vehicle in (HUMMINGBIRD, replace(HUMMINGBIRD, motor=motor))
    )
    np.testing.assert_allclose(final_state(by_command), final_state(by_speed), atol=1e-9)
    assert by_command.rotor_speeds is None


def test_the_scenarios_delay_and_the_motors_add_up():
    vehicle = replace(HUMMINGBIRD, motor=replace(HUMMINGBIRD.motor, delay=0.004))
    flight = fly(vehicle, HOVER, Script(vehicle, lambda t: 1.0), Scenario(delay=0.0215))
    hover = flight.rotor_speeds[0, 0]
    expected = [hover, hover, hover, 838 - (838 - hover) * np.exp(-0.0045 / 0.0125)]
    np.testing.assert_allclose(flight.rotor_speeds[:4, 0], expected)


@pytest.mark.parametrize("vehicle", [HUMMINGBIRD, HEXAROTOR], ids=lambda vehicle: vehicle.name)
def test_the_inner_loop_trails_a_step_by_its_time_constant_without_overshoot(vehicle):
    pilot, scenario = (
        Script(vehicle, body_rates=(0.1, -0.1, 0.02)),
        Scenario(rate_time_constant=0.04, lag_factors=(1, 1)),
    )
    flight = fly(vehicle, HOVER, pilot, scenario, dt=0.002, duration=0.5)
    reached = flight.gyro / pilot.body_rates
    np.testing.assert_allclose(np.trapezoid(1 - reached, flight.time, axis=0), 0.04, rtol=0.05)
    assert reached.max() < 1.03
    assert np.ptp(flight.throttles[0]) > 0.01, "the log holds what the inner loop sent"


def test_the_inner_loop_gives_up_yaw_before_roll():
    pilot = Script(HUMMINGBIRD, body_rates=(2.0, 0.0, 50.0))
    flight = fly(HUMMINGBIRD, HOVER, pilot, duration=0.25)
    assert flight.gyro[-1, 0] == pytest.approx(2.0, rel=0.1)
    assert 0.5 < flight.gyro[-1, 2] < 10


def test_a_vehicle_rests_takes_off_and_lands():
    path = Trajectory.from_samples(
        [0, 1, 2, 3, 4], [(0, 0, 0), (0, 0, 0.5), (0.5, 0, 0.5), (0.5, 0, 0.1), (0.5, 0, 0)]
    )
    cascade, motors_off = Cascade(HUMMINGBIRD, path), Script(HUMMINGBIRD, lambda t: 0.0)

    class Pilot:
        def step(self, t, state):
            return cascade.step(t - 0.5, state) if 0.5 <= t < 4.5 else motors_off.step(t, state)

    flight = fly(HUMMINGBIRD, path, Pilot(), Scenario(ground=True, wind=(2, 0, 0)), duration=5.5)
    assert flight.crash is None
    assert flight.true_position[:, 2].max() > 0.45
    for resting in (49, -1):
        assert abs(flight.true_position[resting, 2]) < 1e-3
        assert np.linalg.norm(flight.true_velocity[resting]) < 1e-3
        np.testing.assert_allclose(flight.accel[resting], (0, 0, 9.81), atol=0.01)


def test_friction_stops_a_slide_in_coulombs_distance():
    start = State((0, 0, 0), (1, 0, 0, 0), (2, 0, 0), (0, 0, 0))
    pilot = Script(HUMMINGBIRD, lambda t: 0.0)
    flight = fly(HUMMINGBIRD, HOVER, pilot, Scenario(ground=True), start=start)
    assert flight.true_position[-1, 0] == pytest.approx(4 / (2 * 0.8 * 9.81), rel=0.03)


@pytest.mark.parametrize("rates", [None, (0.5, -0.3, 0.2)], ids=["rotors", "rates"])
def test_rotorpy_and_the_built_in_plant_agree_on_the_same_physics(rates):
    vehicle = replace(HUMMINGBIRD, drag=Drag(quadratic=(0.01, 0.02, 0.03)))
    payload = Payload(mass=0.1, pick_up=0.1)
    scenario = Scenario(wind=(5, -3, 1), lag_factors=(1, 1), payload=payload, inertia_factor=1.2)
    path = Trajectory.hover((0, 0, 5), duration=0.2, yaw=1.0)
    ours, theirs = (
        fly(vehicle, path, Script(vehicle, wobble(vehicle), rates), scenario, sim=sim)
        for sim in ("builtin", "rotorpy")
    )
    np.testing.assert_allclose(final_state(theirs), final_state(ours), atol=1e-4)
    np.testing.assert_allclose(theirs.accel[-1], ours.accel[-1], atol=1e-3)


def test_a_vehicle_of_its_hummingbirds_mass_gets_rotorpys_own_aerodynamics():
    from rotorpy.vehicles.hummingbird_params import quad_params

    motor = replace(HUMMINGBIRD.motor, thrust_coefficient=quad_params["k_eta"])
    ours = rotorpy_parameters(replace(HUMMINGBIRD, mass=0.5, motor=motor))
    for key in ("c_Dx", "c_Dy", "c_Dz", "k_d", "k_z", "k_h"):
        assert ours[key] == pytest.approx(quad_params[key])


@pytest.mark.parametrize(
    ("sim", "vehicle", "scenario", "message"),
    [
        ("rotorpy", HEXAROTOR, None, "four rotors"),
        ("rotorpy", HUMMINGBIRD, Scenario(rotor_fault=RotorFault(health=0.5)), "`rotor_fault`"),
        ("rotorpy", HUMMINGBIRD, Scenario(lag_factors=(1, 2)), "one lag"),
        ("gazebo", HUMMINGBIRD, Scenario(payload=Payload(mass=0.1)), "`payload`"),
        ("gazebo", HUMMINGBIRD, Scenario.load("thesis"), "per_axis_quadratic"),
        ("builtin", HUMMINGBIRD, Scenario(rotor_fault=RotorFault(rotor=4, health=0)), "0 to 3"),
        ("flightgear", HUMMINGBIRD, None, "builtin, rotorpy, gazebo"),
    ],
)
def test_what_a_plant_cannot_simulate_is_refused(sim, vehicle, scenario, message):
    with pytest.raises(InputError, match=message):
        fly(vehicle, HOVER, Script(vehicle), scenario, sim=sim)


def test_a_missing_gazebo_says_how_to_get_it(monkeypatch, tmp_path):
    monkeypatch.setenv("GUSTLINE_GAZEBO", str(tmp_path))
    with pytest.raises(InputError, match="make gazebo"):
        fly(HUMMINGBIRD, HOVER, Script(HUMMINGBIRD), sim="gazebo")
