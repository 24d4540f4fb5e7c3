import itertools

import casadi as ca
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from benchmarks.cases import HEXAROTOR
from gustline.trajectory.flatness import feedforward
from gustline.vehicle import GRAVITY, Vehicle
from gustline.vehicle.dynamics import Body, angular_acceleration, rigid_body, rotor_wrench

HUMMINGBIRD = Vehicle.load("hummingbird")


def solved(vehicle, **options):
    """flat -> the state, the fractions, and the state's derivative by the path and by physics."""
    body, flat = Body.symbols(vehicle.rotor_count), ca.SX.sym("flat", 4, 5)
    forward = feedforward(body, flat, **options)
    state, fractions = forward.state, forward.thrust_fractions
    x = ca.vertcat(state.position, state.quaternion_wxyz, state.velocity, state.body_rates)
    along = ca.jtimes(x, ca.vec(flat[:, :4]), ca.vec(flat[:, 1:]))
    force, torque = rotor_wrench(body, fractions, 0 * fractions)
    physics = rigid_body(
        state, force / body.mass, angular_acceleration(body, state.body_rates, torque)
    )
    function = ca.Function("solved", [flat, body.vector], [x, fractions, along, physics])
    return lambda values: [out.full().ravel() for out in function(values, Body.values(vehicle))]


@pytest.mark.parametrize("vehicle", [HUMMINGBIRD, HEXAROTOR], ids=lambda vehicle: vehicle.name)
@pytest.mark.parametrize("least_lift", [None, 2.0])
def test_the_feedforward_obeys_the_equations_of_motion(vehicle, least_lift):
    solve = solved(vehicle, least_lift=least_lift)
    for flat in np.random.default_rng(0).normal(0, 8, (100, 4, 5)):
        x, _, along, physics = solve(flat)
        if least_lift:
            physics[9] = min(physics[9], flat[2, 2])
        assert_allclose(along, physics, rtol=1e-7, atol=1e-7)
        if least_lift or flat[2, 2] > -GRAVITY:
            yaw = Rotation.from_quat(np.roll(x[3:7], -1)).as_euler("ZYX")[0]
            assert np.cos(yaw - flat[3, 0]) == pytest.approx(1)


@pytest.mark.parametrize("least_lift", [None, 2.0])
def test_free_fall_and_sideways_thrust_stay_finite(least_lift):
    solve = solved(HUMMINGBIRD, least_lift=least_lift)
    for force in itertools.product((0, 1e-9, -5, 5), repeat=3):
        flat = np.ones((4, 5))
        flat[:, 0], flat[:3, 2] = 0, np.subtract(force, (0, 0, GRAVITY))
        x, fractions, _, _ = solve(flat)
        assert np.isfinite([*x, *fractions]).all()
        assert np.linalg.norm(x[3:7]) == pytest.approx(1)
        assert not least_lift or x[4] ** 2 + x[5] ** 2 < 0.5


def test_hover_needs_the_hover_fractions_with_or_without_a_mixer():
    for mixer in (None, ca.DM(np.linalg.pinv(HEXAROTOR.allocation))):
        fractions = solved(HEXAROTOR, mixer=mixer)(np.zeros((4, 5)))[1]
        assert_allclose(fractions, HEXAROTOR.hover_fractions)
