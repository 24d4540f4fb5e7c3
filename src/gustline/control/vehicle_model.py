"""The controller's model of a vehicle, for use outside it."""

import casadi as ca

from gustline.control.belief import Belief, Subject
from gustline.control.given import as_symbols
from gustline.control.learning.choice import learning_for
from gustline.control.model.airframe import Airframe
from gustline.control.model.dynamics import Model
from gustline.control.settings import Settings
from gustline.files.documents import require
from gustline.trajectory import Trajectory
from gustline.vehicle import State, Vehicle
from gustline.vehicle.dynamics import rigid_body


class VehicleModel:
    """A vehicle's equations of motion as CasADi `SX` expressions, with its numbers put in.

    The world's z is up, and the body frame is forward, left and up. Commands act without delay.

    Args:
        vehicle: The rigid body and the motors. By itself it gives no drag.
        belief: What a built-in learner has learned, whose mean then corrects the physics.
    """

    x: ca.SX
    """The 13 + n symbols of `state` and `thrust_fractions`, in that order."""
    u: ca.SX
    """The symbols of the n rotors' commanded thrust fractions."""
    state: State
    """Position [m], `wxyz` quaternion from body to world, world velocity [m/s], rates [rad/s]."""
    thrust_fractions: ca.SX
    """Each rotor's share of its maximum thrust, which follows `u` as a first-order lag."""
    specific_force: ca.SX
    """What an accelerometer at the centre of mass reads, in the body frame [m/s²]."""
    angular_acceleration: ca.SX
    """In the body frame [rad/s²]."""
    derivative: ca.SX
    """Of `x`, by time."""

    def __init__(self, vehicle: Vehicle, belief: Belief | None = None) -> None:
        if not isinstance(vehicle, Vehicle):
            raise TypeError(f"vehicle must be a Vehicle, such as Vehicle.load({vehicle!r})")
        if not isinstance(belief, Belief | None):
            raise TypeError(f"belief must be a Belief, such as Belief.load({belief!r})")
        learner, settings = belief.learner if belief else "none", Settings()
        require(learner != "custom", "a learner of your own keeps its equations out of its belief.")
        subject, path = Subject.of(vehicle), Trajectory.hover()
        learning = learning_for(learner, vehicle, subject, path, settings, belief)
        model = Model(vehicle.rotor_count, "rotors", learning.form)
        self.x, self.u = model.moving, model.input
        self.state, self.thrust_fractions = model.state, model.thrusts
        spooling = (model.input - model.thrusts) / model.motor_lag
        derivative = ca.vertcat(rigid_body(model.state, *model.accelerations), spooling)
        direct = as_symbols({"delay": 0.0, "rate_lag": 0.0, "yaw_lag": 0.0})
        numbers = Airframe.of(vehicle).constants(model, direct), learning.first_values
        self.specific_force, self.angular_acceleration, self.derivative = ca.substitute(
            [*model.accelerations, derivative],
            [model.constants, model.learned],
            [ca.SX(ca.densify(ca.DM(values))) for values in numbers],
        )
