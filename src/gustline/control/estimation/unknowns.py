"""What the filter estimates, and where each part lies in its mean and covariance."""

from typing import Any

import casadi as ca

from gustline import jit
from gustline.control.model.adaptive import AdaptiveForm
from gustline.control.model.dynamics import Model
from gustline.control.model.symbols import Symbols
from gustline.vehicle import GRAVITY
from gustline.vehicle.rotations import from_rotation_vector, multiply, rotation_matrix

_INNER_LAG = 0.4  # of a rate loop's lag, for a damping ratio of 0.8


def lag_weight(composure: ca.SX, wary_for: ca.SX) -> ca.SX:
    """On the slope of the position's lag, and again on its correction."""
    return ca.sqrt(composure) * (wary_for <= 0)


class Unknowns:
    """First the errors of the model's moving state, then the sensors' faults, then the parameters.

    The moving state itself is kept outside the filter, and its errors are 0 between steps.
    """

    def __init__(self, model: Model) -> None:
        self.model, thrusts, axes = model, model.thrusts.numel(), 3 * model.by_rates
        self.loop = Symbols(
            turning=axes,  # rad/s², the angular acceleration that an autopilot's rate loop causes
            windup=axes,  # rad, the integral of the rates' error that it holds
        )
        self.state = ca.vertcat(model.moving, self.loop.vector)
        """The moving state."""
        self.errors = Symbols(
            position=3,
            attitude=3,  # a rotation vector in the body frame
            velocity=3,
            body_rates=3,
            thrusts=thrusts,
            turning=axes,
        )
        self.faults = Symbols(
            heading=1,  # rad, by which the reported attitude is turned about the vertical
            mounting=2,  # rad, by which it is rolled and pitched from the thrust's axis
            twist=1,  # rad, and then turned about that axis, as a rigid body set up askew is
            position_lag=1,  # s
            tracked_height=1,  # in arms over the centre of mass, of the point that is reported
            velocity_height=1,  # in arms over that, of the point whose velocity is read
            velocity_bias=3,  # m/s
            velocity_scale=1,  # by which its horizontal part is too large
            gyroscope_bias=3,  # rad/s
            accelerometer_bias=3,  # m/s²
            accelerometer_place=3,  # from the centre of mass, in arms
            thrust_bias=thrusts,  # of the thrust fractions that the rotors' speeds imply
            velocity_lag=1,  # s, behind the position
            attitude_lag=1,  # s
            gyroscope_lag=1,
            accelerometer_lag=1,
            thrust_lag=1,
            spin_up=int(not model.by_rates),  # s, of the rotors' inertia beyond the stated one
            rate_scale=int(model.by_rates),  # the logarithm of its factor on roll and pitch rates
            integral_gain=int(model.by_rates),  # 1/s, of the autopilot's rate loop
            loop_shape=int(model.by_rates),  # the logarithm of its inner lag over the usual one
            imbalance=2 * model.by_rates,  # in arms, the thrust's lever in roll and pitch
        )
        self.yaw_offset = self.faults.heading + self.faults.twist
        """[rad], the reported yaw less the true one."""
        self.torque_scale = model.body.mass * GRAVITY * model.known.arm
        """[N m] in one unit of the parameter `torque`."""
        self.specific_force, self.angular_acceleration = model.accelerations_under(
            model.correction, self.faults.spin_up
        )
        if model.by_rates:
            correction = model.correction
            disturbance = correction.angular_acceleration + correction.held_angular_acceleration
            torque = ca.vertcat(self.faults.imbalance, 0) * self.torque_scale
            surplus = model.thrusts / model.known.hover - 1
            self.tipping = model.body.inverse_inertia @ torque * surplus
            """[rad/s²], from a centre of mass that is off. The loop is trimmed only for hover."""
            self.angular_acceleration = self.loop.turning + disturbance + self.tipping
            # Yaw is slow for want of torque. Its filters and motors are as quick as the others'.
            lags = model.known.rate_lag / correction.torque_gain * ca.SX.ones(3)
            self.turning_lags = _INNER_LAG * ca.exp(self.faults.loop_shape) * lags
            """[s], by which `turning` follows what the rate loop asks for."""
            self.set_point = ca.exp(self.faults.rate_scale * ca.DM([1, 1, 0])) * model.input[1:]
            """[rad/s], as the rate loop takes it."""
        self.blind = ca.SX.sym("blind")
        """1 where the model cannot explain the motion, as on the ground, and else 0."""
        self.position_lag = (1 - self.blind) * self.faults.position_lag
        """[s]. It acts through the model's acceleration, and so only where that holds."""
        self.evidence = {name: ca.SX.sym(name) for name in ("composure", "wary_for")}
        """The fields of `EvidenceMemory` by which `weighed` goes."""
        if isinstance(model.form, AdaptiveForm):
            self.parameters, self.taught = model.learned, ca.SX(0, 1)
            """The learned values that are in the filter, and those that come from outside it."""
            named = model.form.fields
        else:
            # The controller is not told these. They keep a wrong model from biasing the state.
            named = Symbols(force=3, torque=3)
            self.parameters, self.taught = named.vector, model.learned
            self.specific_force += rotation_matrix(model.state.quaternion_wxyz).T @ named.force
            self.angular_acceleration += (
                model.body.inverse_inertia @ named.torque * self.torque_scale
            )

        self.steady = ca.vertcat(self.faults.vector, self.parameters)
        """All that follows the errors."""
        self.moving: int = self.errors.size
        self.size: int = self.moving + self.steady.numel()
        self.first_parameter: int = self.moving + self.faults.size
        self.places = {
            name: slice(start + place.start, start + place.stop)
            for start, part in (
                (0, self.errors),
                (self.moving, self.faults),
                (self.first_parameter, named),
            )
            for name, place in part.places.items()
        }

    def weighed(self, slope: ca.SX) -> ca.SX:
        """Without what a sudden push or a hard manoeuvre would only seem to tell of a fault."""
        slope, (composure, wary_for) = ca.SX(slope), self.evidence.values()
        for name in ("tracked_height", "velocity_height"):
            slope[:, self.places[name]] *= composure
        slope[:, self.places["position_lag"]] *= lag_weight(composure, wary_for)
        return slope

    def corrected(self, errors: Any, exactly: bool = True) -> ca.SX:
        """The moving state with these errors added."""
        state, turn = self.model.state, errors.attitude
        rotation = from_rotation_vector(turn) if exactly else ca.vertcat(1, turn / 2)
        return ca.vertcat(
            state.position + errors.position,
            multiply(state.quaternion_wxyz, rotation),
            state.velocity + errors.velocity,
            state.body_rates + errors.body_rates,
            self.model.thrusts + errors.thrusts,
            self.loop.turning + errors.turning,
            self.loop.windup,
        )

    def perturbed(self, expression: ca.SX) -> ca.SX:
        """An expression of the model, with the errors added to its state."""
        return ca.substitute(expression, self.state, self.corrected(self.errors, False))

    def slope(self, expression: ca.SX, *more: ca.SX) -> ca.SX:
        """The Jacobian of a `perturbed` expression by every unknown and `more`, at no error."""
        jacobian = jit.jacobian(expression, ca.vertcat(self.errors.vector, self.steady, *more))
        return ca.sparsify(ca.substitute(jacobian, self.errors.vector, ca.SX.zeros(self.moving)))
