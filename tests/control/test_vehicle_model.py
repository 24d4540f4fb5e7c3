import casadi as ca
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from benchmarks import trials
from benchmarks.cases import HUMMINGBIRD
from gustline import InputError, Trajectory, Vehicle
from gustline.control import VehicleModel
from gustline.vehicle import GRAVITY


@pytest.mark.parametrize("name", ["hummingbird", "crazyflie"])
def test_it_is_newtons_and_eulers_equations(name):
    vehicle, random = Vehicle.load(name), np.random.default_rng(0)
    model, inertia = VehicleModel(vehicle), vehicle.inertia_matrix
    derivative = ca.Function("f", [model.x, model.u], [model.derivative])
    for _ in range(5):
        position, velocity, rates, turn = random.normal(size=(4, 3))
        attitude, (fractions, commands) = Rotation.from_rotvec(turn), random.uniform(size=(2, 4))
        x = np.r_[position, np.roll(attitude.as_quat(), 1), velocity, rates, fractions]
        thrust, *torque = vehicle.allocation @ fractions
        later, earlier = (attitude * Rotation.from_rotvec(h * rates) for h in (1e-6, -1e-6))
        expected = np.r_[
            velocity,
            np.roll(later.as_quat() - earlier.as_quat(), 1) / 2e-6,
            attitude.apply((0, 0, thrust / vehicle.mass)) - (0, 0, GRAVITY),
            np.linalg.solve(inertia, torque - np.cross(rates, inertia @ rates)),
            np.zeros(4),
        ]
        np.testing.assert_allclose(derivative(x, fractions).full().ravel(), expected, atol=1e-7)
        spooling = derivative(x, commands).full().ravel()[13:]
        np.testing.assert_allclose(spooling, (commands - fractions) / vehicle.motor.time_constant)


def test_with_a_belief_it_explains_the_accelerometer():
    flight, controller = trials.fly(Trajectory.circle(speed=8, duration=15))
    fractions = (flight.rotor_speeds / HUMMINGBIRD.motor.max_speed) ** 2
    x = np.hstack(
        [flight.position, flight.quaternion_wxyz, flight.velocity, flight.gyro, fractions]
    )

    def misfit(model):
        force = ca.Function("force", [model.x], [model.specific_force])(x[-300:].T).full().T
        return np.linalg.norm(force - flight.accel[-300:], axis=1).mean()

    physics, learned = (misfit(VehicleModel(HUMMINGBIRD, b)) for b in (None, controller.belief))
    assert learned < physics / 10
    with pytest.raises(InputError, match="another vehicle"):
        VehicleModel(Vehicle.load("crazyflie"), controller.belief)
