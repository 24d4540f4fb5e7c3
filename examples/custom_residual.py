"""A learner of your own: linear drag on each body axis, by recursive least squares."""

import casadi as ca
import numpy as np

from gustline import Controller, Trajectory, Vehicle, sim
from gustline.vehicle.rotations import rotation_matrix


class LinearDrag:
    def __init__(self):
        self.parameters = np.zeros(3)
        self.information = np.ones(3)

    def residual(self, state, thrust_fractions, parameters):
        """The acceleration to add to the physics, in the body frame, as a CasADi expression."""
        body_velocity = ca.mtimes(rotation_matrix(state.quaternion_wxyz).T, state.velocity)
        return -parameters * body_velocity

    def update(self, observation):
        slope = -observation.body_velocity
        surprise = observation.acceleration - slope * self.parameters
        self.information += slope**2
        self.parameters += slope * surprise / self.information


vehicle, circle = Vehicle.load("hummingbird"), Trajectory.circle(speed=8, duration=15)
learner = LinearDrag()
physics = sim.fly(vehicle, circle, Controller(vehicle, circle, "none"))
hybrid = sim.fly(vehicle, circle, Controller(vehicle, circle, learner))
print(f"Drag per unit of mass: {learner.parameters.round(3)} 1/s")
print(f"RMSE: {1e3 * physics.rmse:.1f} mm with physics alone, {1e3 * hybrid.rmse:.1f} mm learning")
