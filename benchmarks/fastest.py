"""The fastest path, beside IPOPT's optimum for the full model, and as the controller flies it.

    python -m benchmarks.fastest [COURSE ...]

IPOPT gets the rigid body with lagging rotors and drag along each body axis, the same range of
commands, body rates and floor, and a free yaw: once upright as the plan is, and once in any
attitude. It starts from the plan, so its optimum is local.
"""

import sys
import time

import casadi as ca
import numpy as np
from msgspec.structs import replace

from gustline import Controller, State, Trajectory, Vehicle
from gustline.sim import fly
from gustline.trajectory.corridor import Corridor
from gustline.trajectory.fastest import (
    BODY_RATES,
    DEFAULT_RESERVE,
    LEAST_LIFT,
    MOST_LEAN,
    command_range,
)
from gustline.trajectory.flatness import feedforward
from gustline.vehicle import Drag, dynamics
from gustline.vehicle.rotations import rotation_matrix

GATES = [
    *((-6, 3, 1), (-1, -2, 4), (8, 7, 1), (8, -5, 1.2)),
    *((-4, -7, 3.6), (-4, -7, 0.8), (5, -1, 1), (-3, 6, 1.2)),
]
SLALOM = [
    *((0, 0, 2), (9, 3, 2.5), (16, -3, 4), (27, 2, 2)),
    *((30, 12, 6), (18, 16, 3), (9, 10, 2), (-2, 14, 3)),
]
TOWER = [
    *((0, 0, 1.5), (7, -4, 2), (13, 3, 5), (6, 9, 8)),
    *((-3, 6, 4), (-9, -2, 2), (-2, -9, 3), (4, -12, 1.5)),
]
HAIRPINS = [
    *((0, 0, 1), (11, 2, 1.5), (3, 6, 3), (14, 11, 2)),
    *((20, 3, 4.5), (24, 13, 1.2), (12, 19, 2.5), (1, 15, 1)),
]
RING = [
    *((8, 0, 1), (3, 9, 3), (-6, 11, 1.5), (-12, 2, 2)),
    *((-4, -3, 5), (-7, -12, 2), (4, -9, 1), (12, -6, 2.5)),
]
RACER_DRAG = Drag(linear=(0.2, 0.2, 0.05), quadratic=(0.007, 0.007, 0.02))
DRAG = Drag(linear=(0.45, 0.55, 0.2), quadratic=(0.02, 0.025, 0.05))
COURSES = {
    "gates": (GATES, Vehicle.load("hummingbird")),
    "gates-crazyflie": (GATES, Vehicle.load("crazyflie")),
    "slalom": (SLALOM, replace(Vehicle.load("x500"), drag=DRAG)),
    "tower": (TOWER, replace(Vehicle.load("hummingbird"), mass=0.8, drag=RACER_DRAG)),
    "hairpins": (HAIRPINS, replace(Vehicle.load("x500"), mass=1.3, drag=RACER_DRAG)),
    "ring": (RING, replace(Vehicle.load("x500"), mass=1.1)),
}
INTERVALS = 20  # on each leg


def _unit(rigid: ca.SX) -> ca.SX:
    """The optimiser would otherwise stretch the quaternion, and with it the thrust."""
    q = rigid[dynamics.QUATERNION]
    return ca.vertcat(rigid[:3], q / ca.norm_2(q), rigid[7:])


def stepper(vehicle: Vehicle) -> ca.Function:
    """The 13 states and the rotors' speeds after a step. Speeds are shares of the full one."""
    count, drag = vehicle.rotor_count, vehicle.drag or Drag()
    x, u, dt = ca.SX.sym("x", 13 + count), ca.SX.sym("u", count), ca.SX.sym("dt")
    inertia = vehicle.inertia_matrix

    def speeds(elapsed):
        return dynamics.lag(x[13:], u, elapsed, vehicle.motor.time_constant)

    def derivative(elapsed, rigid):
        rigid = _unit(rigid)
        state, wrench = dynamics.unpack(rigid), vehicle.allocation @ speeds(elapsed) ** 2
        airspeed = rotation_matrix(state.quaternion_wxyz).T @ state.velocity
        force = dynamics.drag_force(airspeed, ca.DM(drag.linear), ca.DM(drag.quadratic))
        torque = wrench[1:] - ca.cross(state.body_rates, inertia @ state.body_rates)
        force += ca.vertcat(0, 0, wrench[0])
        return dynamics.rigid_body(state, force / vehicle.mass, np.linalg.inv(inertia) @ torque)

    after = ca.vertcat(_unit(dynamics.rk4(derivative, x[:13], dt)), speeds(dt))
    return ca.Function("step", [x, u, dt], [ca.cse(after)])


def states_along(path: Trajectory, vehicle: Vehicle, times: np.ndarray) -> np.ndarray:
    body, flat = dynamics.Body.symbols(vehicle.rotor_count), ca.SX.sym("flat", 4, 5)
    ideal = feedforward(body, flat)
    state: State = ideal.state
    parts = (state.position, state.quaternion_wxyz, state.velocity, state.body_rates)
    x = ca.vertcat(*parts, ca.sqrt(ca.fmax(ideal.thrust_fractions, 0)))
    flats = np.concatenate([path.evaluate(times, order) for order in range(5)], axis=1)
    function = ca.Function("states", [ca.vec(flat), body.vector], [x])
    states = function(flats.T, dynamics.Body.values(vehicle)).full()
    turns = states[dynamics.QUATERNION]
    turns[:, 1:] *= np.cumprod(np.sign((turns[:, 1:] * turns[:, :-1]).sum(axis=0)))
    return states


def optimum(points: np.ndarray, vehicle: Vehicle, plan: Trajectory, *, upright: bool) -> float:
    """The least time [s] from hover to hover, by multiple shooting with a duration for each leg."""
    knots = plan.evaluate(plan.breaks)[:, :3]
    passes = plan.breaks[[np.linalg.norm(knots - point, axis=1).argmin() for point in points]]
    count = INTERVALS * (len(points) - 1)
    times = np.interp(np.arange(count + 1) / INTERVALS, np.arange(len(points)), passes)
    guess = states_along(plan, vehicle, times)

    problem = ca.Opti()
    x, u = problem.variable(*guess.shape), problem.variable(vehicle.rotor_count, count)
    durations = problem.variable(len(points) - 1)
    steps = ca.kron(durations.T, np.ones((1, INTERVALS))) / INTERVALS
    least, most = np.sqrt(command_range(vehicle, DEFAULT_RESERVE))
    rates, room = (1 - DEFAULT_RESERVE) * BODY_RATES, Corridor.about(points, np.inf)
    problem.minimize(ca.sum1(durations))
    problem.subject_to(x[:, 1:] == stepper(vehicle).map(count)(x[:, :-1], u, steps))
    problem.subject_to(x[:, 0] == guess[:, 0])
    problem.subject_to(x[4:, -1] == guess[4:, -1])  # all but the position and the quaternion's w
    problem.subject_to(x[:3, INTERVALS::INTERVALS] == points[1:].T)
    problem.subject_to(problem.bounded(np.tile(least, count), ca.vec(u), np.tile(most, count)))
    limits = np.tile(rates, count + 1)
    problem.subject_to(problem.bounded(-limits, ca.vec(x[dynamics.BODY_RATES, :]), limits))
    problem.subject_to(x[2, :] >= room.lowest - room.dip)
    problem.subject_to(durations >= 0.05)
    if upright:
        cosine = 1 - 2 * (x[4, :] ** 2 + x[5, :] ** 2)
        thrust = ca.sum1(x[13:, :] ** 2) * vehicle.motor.full_thrust / vehicle.mass
        problem.subject_to(cosine * thrust >= LEAST_LIFT)
        problem.subject_to(cosine >= 1 / np.hypot(1, MOST_LEAN))
    problem.set_initial(x, guess)
    problem.set_initial(u, guess[13:, 1:])
    problem.set_initial(durations, np.diff(passes))
    options = {"print_level": 0, "sb": "yes", "tol": 1e-4, "mu_init": 1e-3, "max_iter": 500}
    problem.solver("ipopt", {"print_time": False, "detect_simple_bounds": True}, options)
    return float(problem.solve().value(ca.sum1(durations)))


def main() -> None:
    print("| Course | Plan [s] | IPOPT [s] | In any attitude [s] | CPU [s] | Worst error [mm] |")
    for name in sys.argv[1:] or COURSES:
        course, vehicle = COURSES[name]
        points, began = np.array(course, float), time.process_time()
        plan = Trajectory.fastest(points, vehicle)
        took = time.process_time() - began
        optima = (optimum(points, vehicle, plan, upright=upright) for upright in (True, False))
        beside = " | ".join(f"{best:.2f} ({plan.duration / best - 1:+.1%})" for best in optima)
        error = 1000 * fly(vehicle, plan, Controller(vehicle, plan)).max_error
        print(f"| {name} | {plan.duration:.2f} | {beside} | {took:.1f} | {error:.0f} |", flush=True)


if __name__ == "__main__":
    main()
