"""The same solver and GP on another system: a pendulum whose friction is learned as it swings."""

import casadi as ca
import numpy as np

from gustline.gp import Kernel, RecursiveGP, mean_expression
from gustline.ocp import Problem, Solver

PERIOD, NODES, INTERVAL = 0.01, 12, 0.05
POINTS, KERNEL = np.linspace(-3, 3, 15), Kernel(length_scale=0.6, signal_std=2.0, noise_std=0.2)

angle, rate, torque, goal = (ca.SX.sym(name) for name in ("angle", "rate", "torque", "goal"))
weights = ca.SX.sym("weights", len(POINTS))
friction = mean_expression(rate, POINTS, weights, KERNEL.length_scale, KERNEL.signal_std)
problem = Problem(
    state=ca.vertcat(angle, rate),
    input=torque,
    parameters=weights,
    reference=goal,
    dynamics=ca.vertcat(rate, torque - 9.81 * ca.sin(angle) + friction),
    residuals=ca.vertcat(angle - goal, torque - 9.81 * ca.sin(goal)),
    nodes=NODES,
)


def hidden_friction(rate):
    return -1.5 * np.tanh(2 * rate) - 0.3 * rate


def swing(learn):
    """Track a sine for 20 s. Returns the RMS error over the second half, and the GP."""
    solver, process = Solver(problem, INTERVAL), RecursiveGP(POINTS, KERNEL)
    solver.weights[:-1], solver.weights[-1] = (1, 1e-4), (1, 0)
    solver.lower[:], solver.upper[:] = -15, 15
    state, errors = np.zeros(2), []
    for time in np.arange(0, 20, PERIOD):
        solver.initial_state[:], solver.parameters[:] = state, process.weights
        solver.reference[:, 0] = np.sin(2 * (time + INTERVAL * np.arange(NODES + 1)))
        solver.iterate()
        errors.append(state[0] - solver.reference[0, 0])

        explained = solver.inputs[0, 0] - 9.81 * np.sin(state[0])
        change = (explained + hidden_friction(state[1])) * PERIOD
        if learn:
            process.update(state[1], change / PERIOD - explained)
        state += (state[1] + change / 2) * PERIOD, change
    return np.sqrt(np.mean(np.square(errors[len(errors) // 2 :]))), process


(physics, _), (hybrid, process) = swing(learn=False), swing(learn=True)
print(
    f"Friction at 1 rad/s: {process.predict(1.0)[0]:.2f} learned, {hidden_friction(1.0):.2f} true"
)
print(f"RMS error: {1e3 * physics:.1f} mrad with physics alone, {1e3 * hybrid:.1f} mrad learning")
