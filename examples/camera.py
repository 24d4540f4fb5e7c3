"""A cost and a constraint of your own: keep a walker within 10° of a fixed camera's axis."""

import casadi as ca
import numpy as np

from gustline import Controller, State, Trajectory, Vehicle
from gustline.control import Constraint, Cost
from gustline.sim import Scenario, Simulation
from gustline.vehicle.rotations import rotation_matrix


def bearing(node):
    """The point's angles to the left of the camera's axis and above it [rad]. It looks along x."""
    point = node.parameters.point + node.ahead * node.parameters.point_velocity
    sight = rotation_matrix(node.state.quaternion_wxyz).T @ (point - node.state.position)
    level = ca.sqrt(ca.sumsqr(sight[:2]) + 1e-6)
    return ca.vertcat(ca.atan2(sight[1], sight[0]), ca.atan2(sight[2], level))


def centred(node):
    return Cost("centred", bearing(node), weight=10)


def in_view(node):
    """An octagon within the cone: the optimiser linearises, and would not see a circle's curve."""
    around = np.arange(8) * np.pi / 4
    outside = ca.DM(np.c_[np.cos(around), np.sin(around)]) @ bearing(node) - np.radians(8.5)
    return Constraint("in view", outside, node.parameters.firmness)


def film(controller):
    """The largest angle from the axis [°], the tracking's RMSE [m], and the statuses."""
    angles, errors, statuses = [], [], set()
    with Simulation(vehicle, Scenario(), State.at_rest(path.evaluate(0.0)[:3])) as world:
        while world.time < path.duration:
            state, point = world.sense(), walker + world.time * pace
            if controller is not plain:
                controller.set_parameters(point=point)
            command = controller.step(world.time, state)
            axis = rotation_matrix(ca.DM(state.quaternion_wxyz)).full()[:, 0]
            sight = point - state.position
            angles.append(np.degrees(np.arccos(axis @ sight / np.linalg.norm(sight))))
            errors.append(np.linalg.norm(state.position - path.evaluate(world.time)[:3]))
            statuses.add(command.status.value)
            world.advance(command)
    return max(angles), np.sqrt(np.mean(np.square(errors))), statuses


vehicle, path = Vehicle.load("hummingbird"), Trajectory.lemniscate(radius=4, speed=3, duration=20)
walker, pace = path.evaluate(0.0)[:3] + np.array([9.0, 0, 0]), np.array([0, 0.8, 0])
plain = Controller(vehicle, path)
results = {"no terms": film(plain)}
for name, firmness in (("the cost", 0), ("cost and constraint", 1e4)):
    parameters = {"point": walker, "point_velocity": pace, "firmness": firmness}
    results[name] = film(Controller(vehicle, path, terms=[centred, in_view], parameters=parameters))
for name, (angle, rmse, statuses) in results.items():
    print(f"With {name}: within {angle:.1f}°, RMSE {1e3 * rmse:.0f} mm, {', '.join(statuses)}")
