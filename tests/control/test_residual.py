"""Terms on top of a learner's model, against plain NumPy and finite differences."""

import math
import pickle
from itertools import pairwise

import casadi as ca
import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from scipy.special import expit

from benchmarks import trials
from benchmarks.cases import HUMMINGBIRD
from gustline import Controller, InputError, State, Trajectory, jit
from gustline.control import Network
from gustline.control.learning.custom import network_form
from gustline.control.model.network import CompiledNetwork, write_layers
from gustline.control.signals import Estimate, Forecast

PLAIN = {
    "tanh": np.tanh,
    "relu": lambda x: np.maximum(x, 0),
    "sigmoid": expit,
    "silu": lambda x: x * expit(x),
}
HOME = (0.0, 0.0, 5.0)


def random_layers(widths, size=1.0):
    random = np.random.default_rng(0)
    layers = [
        (random.normal(size=(m, n)) / n**0.5, random.normal(size=m)) for n, m in pairwise(widths)
    ]
    return [*layers[:-1], tuple(size * part for part in layers[-1])]


def outputs(layers, inputs, activation="tanh"):
    for weights, biases in layers[:-1]:
        inputs = PLAIN[activation](weights @ inputs + biases)
    return layers[-1][0] @ inputs + layers[-1][1]


def plain_tangent(layers, inputs, activation="tanh"):
    def at(change):
        return outputs(layers, inputs + change, activation)

    J = np.transpose([(at(h) - at(-h)) / 2e-6 for h in 1e-6 * np.eye(len(inputs))])
    return np.r_[J.ravel("F"), at(0) - J @ inputs]


def default_inputs(point):
    w, x, y, z = point[3:7]
    return np.r_[Rotation.from_quat([x, y, z, w]).inv().apply(point[7:10]), point[13:]]


def record_tangents(program, form, count):
    points, tangents = program.array("points", count, 17), program.array("out", count, form.size)
    network = CompiledNetwork(program, "network", form)

    @program.procedure
    def main():
        network.linearise("test", lambda k: jit.read(points[k]), tangents)


@pytest.mark.parametrize(
    ("widths", "activation", "count"),
    [
        ((7, 32, 32, 3), "tanh", 13),
        ((7, 5, 6), "relu", 1),
        ((7, 9, 1, 3), "sigmoid", 2),
        ((7, 14, 3), "silu", 5),
        ((7, 3), "tanh", 3),
    ],
)
def test_the_tangents_are_those_of_finite_differences(widths, activation, count):
    layers = random_layers(widths)
    network = Network(layers, activation=activation)
    form = network_form(network, HUMMINGBIRD.hover_fractions)
    routine = jit.Routine(jit.compiled(record_tangents, form, count))
    write_layers(routine, "network", network.layers)
    points = np.random.default_rng(1).normal(size=(count, 17))
    points[:, 3:7] /= np.linalg.norm(points[:, 3:7], axis=1, keepdims=True)
    routine["points"][:] = points
    routine()
    expected = [plain_tangent(layers, default_inputs(point), activation) for point in points]
    np.testing.assert_allclose(routine["out"], expected, atol=1e-7)

    at = ca.SX(points[0])
    written_out = network.expression(State(at[:3], at[3:7], at[7:10], at[10:13]), at[13:])
    expected = outputs(layers, default_inputs(points[0]), activation)
    np.testing.assert_allclose(ca.evalf(written_out).full().ravel(), expected, atol=1e-12)

    routine["points"][0, 7:10] = 1e4
    routine()
    assert np.isfinite(routine["out"]).all()


class Push:
    def __init__(self, push):
        self.parameters, self.updates = np.array(push, float), 0

    def residual(self, state, thrust_fractions, parameters):
        return parameters

    def update(self, observation):
        self.updates += 1


def stacked(layers, push):
    """One structure for every test. Its function takes 1 m/s² from what the others add upwards."""
    return {"actuation": "rates", "residual": [lambda *_: (0, 0, -1), Network(layers), push]}


def test_terms_sum_in_the_filter_and_in_the_plan():
    """Three that cancel leave the flight as it is without any."""
    path, lift = Trajectory.circle(radius=3, speed=3, duration=4), Push((0.5, 0, -1))
    layers = random_layers((7, 32, 32, 3), 0.0)
    layers[-1][1][:] = -0.5, 0, 2
    flight, controller = trials.fly(path, **stacked(layers, lift))
    plain, _ = trials.fly(path, actuation="rates")
    np.testing.assert_allclose(flight.true_position, plain.true_position, atol=1e-6)
    assert lift.updates > 300
    assert controller.belief.learner == "adaptive"


def test_linear_networks_fly_exactly_as_they_do_written_out():
    """The thesis' horizon has no states for the thrusts, and one network gives torques too."""
    path = Trajectory.circle(radius=3, speed=3, duration=4)
    networks = [
        Network(random_layers((7, 6), 0.3)),
        Network(random_layers((3, 3), 0.3), lambda state, _: state.body_rates),
    ]
    linearised, full = (
        trials.fly(path, learner="none", settings="thesis", residual=terms)[0].true_position
        for terms in (networks, [network.expression for network in networks])
    )
    np.testing.assert_allclose(linearised, full, atol=1e-8, rtol=0)


def test_adaptive_learns_what_a_wrong_term_leaves():
    layers = random_layers((7, 32, 32, 3), 0.0)
    hover = Trajectory.hover(HOME, duration=8)
    flight, _ = trials.fly(hover, **stacked(layers, Push((0, 0, 0))))
    errors = trials.distances(flight)
    assert errors[-1] < 1e-3 < errors.max()


def test_the_filter_and_each_node_have_their_own_tangent():
    layers, path = (
        random_layers((7, 32, 32, 3), 0.3),
        Trajectory.circle(radius=3, speed=3, duration=8),
    )
    flight, controller = trials.fly(path, duration=4, **stacked(layers, Push((0, 0, 1))))
    routine = controller._routine
    guess = routine["solver.states"].copy()
    parts = flight.position, flight.quaternion_wxyz, flight.velocity, flight.gyro
    state = State(*(part[-1] for part in parts))
    twin = pickle.loads(pickle.dumps(controller))
    command, twins = (each.step(flight.time[-1] + 0.01, state) for each in (controller, twin))
    np.testing.assert_array_equal(command.body_rates, twins.body_rates)

    def tangent(moving):
        # The model takes a quaternion as it is, and the plan's are not quite of unit length.
        point, square = np.r_[moving[:13], [moving[13]] * 4], moving[3:7] @ moving[3:7]
        inputs = default_inputs(point)
        inputs[:3] = square * inputs[:3] + (1 - square) * point[7:10]
        return plain_tangent(layers, inputs)

    estimate = routine.record(Estimate)
    here = tangent(np.r_[estimate.state, estimate.thrusts])
    np.testing.assert_allclose(routine.record(Forecast).term_values[3:], here, atol=1e-7)
    along = [tangent(midway) for midway in (guess[:-1] + guess[1:]) / 2]
    np.testing.assert_allclose(routine["solver.reference"][:-1, -24:], along, atol=1e-7)
    assert np.ptp(along, axis=0).max() > 1e-3

    controller.reset()
    np.testing.assert_array_equal(controller._routine["network1.weights0"], layers[0][0])


GOOD = random_layers((7, 4, 3))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Network([]), "0 outputs"),
        (lambda: Network([w for w, _ in GOOD]), "layer 0 is no pair"),
        (lambda: Network([(w.T, b) for w, b in GOOD]), "transposing"),
        (lambda: Network([GOOD[0], GOOD[0]]), "layer 1 takes 7 inputs"),
        (lambda: Network([GOOD[0], (np.nan * GOOD[1][0], GOOD[1][1])]), "not finite"),
        (lambda: Network(GOOD[:1]), "4 outputs"),
        (lambda: Network(GOOD, activation="gelu"), "choose from tanh"),
        (lambda: Network(GOOD, lambda state, _: state.velocity), "takes 7 inputs.*gives 3"),
        (lambda: lambda state, _: state.velocity[:2], "2 entries"),
        (lambda: lambda state, _: state.velocity * math.nan, "not finite in hover"),
        (lambda: lambda state, _: ca.SX.sym("other", 3), "symbols besides"),
    ],
)
def test_a_bad_residual_is_refused_at_once(make, message):
    with pytest.raises(InputError, match=message):
        Controller(HUMMINGBIRD, HOME, residual=make())


def test_bare_layers_are_no_residual():
    with pytest.raises(TypeError, match="a Network"):
        Controller(HUMMINGBIRD, HOME, residual=GOOD)
