"""Train a network on recorded flights near the ground, and fly it on top of `adaptive`."""

from itertools import pairwise

import casadi as ca
import numpy as np
from scipy.optimize import minimize

from gustline import Controller, Trajectory, Vehicle, sim
from gustline.control import Network, VehicleModel
from gustline.sim import Noise, Scenario
from gustline.vehicle.rotations import rotation_matrix

vehicle = Vehicle.load("hummingbird")


def skim(radius, hop_rate, seed, **options):
    """Fly a circle that dips to 3 cm above the ground, again and again."""
    times = np.arange(0, 15, 0.02)
    phase = times - 2 * np.tanh(times / 2)
    height = 0.28 + 0.25 * np.cos(hop_rate * phase)
    path = Trajectory.from_samples(
        times, np.c_[radius * np.c_[np.cos(phase), np.sin(phase)], height]
    )
    controller = Controller(vehicle, path, **options)
    scenario = Scenario(ground=True, ground_effect=0.5, noise=Noise(), seed=seed)
    return sim.fly(vehicle, path, controller, scenario), controller.belief


def inputs(state, thrust_fractions):
    """Each is scaled to about 1."""
    body_velocity = rotation_matrix(state.quaternion_wxyz).T @ state.velocity
    return ca.vertcat(5 * (state.position[2] - 0.3), body_velocity / 3, ca.sum1(thrust_fractions))


def train(x, y, hidden=(32, 32), decay=1e-5):
    """Least squares by back-propagation. Each row of `x` and `y` is a sample."""
    shapes = [(m, n + 1) for n, m in pairwise((x.shape[1], *hidden, y.shape[1]))]
    ends = np.cumsum([m * n for m, n in shapes])

    def layers_of(vector):
        blocks = map(np.reshape, np.split(vector, ends[:-1]), shapes)
        return [(block[:, :-1], block[:, -1]) for block in blocks]

    def loss(vector):
        layers, signals, gradient = layers_of(vector), [x], []
        for weights, biases in layers[:-1]:
            signals.append(np.tanh(signals[-1] @ weights.T + biases))
        error = signals[-1] @ layers[-1][0].T + layers[-1][1] - y
        slope = error / len(x)
        for (weights, _), signal in zip(layers[::-1], signals[::-1], strict=True):
            gradient.insert(0, np.c_[slope.T @ signal, slope.sum(0)].ravel())
            slope = slope @ weights * (1 - signal**2)
        value = np.sum(error**2) / len(x) + decay * vector @ vector
        return value / 2, np.concatenate(gradient) + decay * vector

    start = np.random.default_rng(0).normal(0, 0.2, ends[-1])
    return layers_of(minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 300}).x)


# The network learns only what `adaptive` left unexplained, and then flies with that same belief.
first, belief = skim(radius=0.5, hop_rate=3, seed=1)
second, belief = skim(radius=1.5, hop_rate=4, seed=2, model=belief)
model = VehicleModel(vehicle, belief)
given = inputs(model.state, model.thrust_fractions)
evaluate = ca.Function("evaluate", [model.x], [given, model.specific_force])
x, y = [], []
for flight in (first, second):
    fractions = (flight.rotor_speeds / vehicle.motor.max_speed) ** 2
    states = np.c_[flight.position, flight.quaternion_wxyz, flight.velocity, flight.gyro, fractions]
    seen, explained = (values.full().T for values in evaluate(states[::4].T))
    x.append(seen)
    y.append(flight.accel[::4] - explained)
network = Network(train(np.vstack(x), np.vstack(y)), inputs)

alone, _ = skim(radius=1, hop_rate=3.5, seed=3, model=belief)
helped, _ = skim(radius=1, hop_rate=3.5, seed=3, model=belief, residual=network)
for name, flight in (("adaptive alone", alone), ("with the network", helped)):
    height = np.sqrt(np.mean(flight.errors[:, 2] ** 2))
    print(f"RMSE {name}: {1e3 * flight.rmse:.1f} mm, and {1e3 * height:.1f} mm in height")
