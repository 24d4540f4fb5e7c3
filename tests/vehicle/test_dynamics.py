import casadi as ca
import msgspec
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from gustline.vehicle import GRAVITY, Vehicle, dynamics, rotations
from gustline.vehicle.dynamics import Body, unpack

SKEWED = msgspec.structs.replace(
    Vehicle.load("x500"),
    inertia=((0.02, 0.002, -0.003), (0.002, 0.03, 0.001), (-0.003, 0.001, 0.04)),
)


def scipy_rotation(quaternion_wxyz):
    return Rotation.from_quat(np.roll(ca.DM(quaternion_wxyz).elements(), -1))


def random_state(seed):
    x = np.random.default_rng(seed).normal(0, 3, 13)
    x[dynamics.QUATERNION] /= np.linalg.norm(x[dynamics.QUATERNION])
    return x


def derivative_of(vehicle):
    body, x, fractions = Body.symbols(4), ca.SX.sym("x", 13), ca.SX.sym("fractions", 4)
    force, torque = dynamics.rotor_wrench(body, fractions, 0 * fractions)
    turning = dynamics.angular_acceleration(body, unpack(x).body_rates, torque)
    derivative = dynamics.rigid_body(unpack(x), force / body.mass, turning)
    derivative = ca.substitute(derivative, body.vector, ca.SX(Body.values(vehicle)))
    return ca.Function("derivative", [x, fractions], [derivative])


@pytest.mark.parametrize("seed", range(5))
def test_quaternions_agree_with_scipy(seed):
    a, b = (ca.DM(unpack(random_state(seed + k)).quaternion_wxyz) for k in (0, 100))
    assert_allclose(rotations.rotation_matrix(a), scipy_rotation(a).as_matrix(), atol=1e-12)
    product = scipy_rotation(rotations.multiply(a, rotations.conjugate(b)))
    assert product.approx_equal(scipy_rotation(a) * scipy_rotation(b).inv())
    assert_allclose(rotations.aligned(-a, a), a)


def test_a_tumbling_fall_keeps_its_energy_and_angular_momentum():
    def conserved(x):
        state = unpack(x)
        momentum = SKEWED.inertia_matrix @ state.body_rates
        height_energy = state.velocity @ state.velocity / 2 + GRAVITY * state.position[2]
        in_world = scipy_rotation(state.quaternion_wxyz).apply(momentum)
        return [height_energy, momentum @ state.body_rates, *in_world, *state.velocity[:2]]

    derivative, x = derivative_of(SKEWED), ca.SX.sym("x", 13)
    step = ca.Function("step", [x], [dynamics.rk4(lambda _, y: derivative(y, 0), x, 0.002)])
    start = random_state(0)
    end = step.fold(1000)(start).full().ravel()
    assert np.abs(unpack(end).body_rates - unpack(start).body_rates).max() > 0.5
    assert_allclose(conserved(end), conserved(start), atol=1e-8)


def test_the_equations_are_rotorpys_without_its_aerodynamics():
    multirotor = pytest.importorskip("rotorpy.vehicles.multirotor")
    from rotorpy.vehicles.crazyflie_params import quad_params

    vehicle, speeds = Vehicle.load("crazyflie"), np.array([1700.0, 1900, 1600, 2100])
    ours = unpack(random_state(1))
    state = {"x": ours.position, "v": ours.velocity, "q": np.roll(ours.quaternion_wxyz, -1)}
    # Its first rotor is our last.
    state |= {"w": ours.body_rates, "wind": np.zeros(3), "rotor_speeds": np.roll(speeds, 1)}
    theirs = multirotor.Multirotor(quad_params, state, aero=False).statedot(
        state, {"cmd_motor_speeds": state["rotor_speeds"]}, 0.01
    )
    found = unpack(derivative_of(vehicle)(random_state(1), (speeds / 2500) ** 2).full().ravel())
    assert_allclose(found.velocity, theirs["vdot"], rtol=1e-9)
    assert_allclose(found.body_rates, theirs["wdot"], rtol=1e-4)


def test_a_rotor_that_speeds_up_trades_angular_momentum_with_the_body():
    motor = msgspec.structs.replace(SKEWED.motor, rotor_inertia=3e-5)
    body = Body.symbols(4)
    torque = dynamics.rotor_wrench(body, ca.SX.zeros(4), ca.SX([2, 0, 0, 0]))[1]
    values = Body.values(msgspec.structs.replace(SKEWED, motor=motor))
    found = ca.Function("torque", [body.vector], [torque])(values).full().ravel()
    assert SKEWED.rotors[0].spin == "ccw"
    assert_allclose(found, [0, 0, -3e-5 * 2000])


def test_rk4_is_of_fourth_order_on_a_lag_that_depends_on_time():
    def error(dt):
        end = dynamics.rk4(lambda t, x: x * dynamics.lag(0.0, 1.0, t, 1.0), 1.0, dt)
        return abs(end - np.exp(dt - 1 + np.exp(-dt)))

    assert error(0.04) / error(0.02) == pytest.approx(2**5, rel=0.2)


def test_drag_opposes_the_airspeed():
    force = dynamics.drag_force(ca.DM([3, 0, -4]), ca.DM([1, 1, 0]), ca.DM([0.1, 0.1, 0.2]))
    assert_allclose(force.full().ravel(), [-4.5, 0, 4], rtol=1e-6)
