"""What the `adaptive` learner holds, and what it expects before it has flown."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import casadi as ca
import numpy as np

from gustline.control.model.dynamics import Correction, Model, speed_scale
from gustline.control.model.symbols import Symbols
from gustline.control.settings import AdaptiveSettings
from gustline.gp import spectral
from gustline.vehicle import GRAVITY, Array, Vehicle
from gustline.vehicle.dynamics import drag_force
from gustline.vehicle.rotations import rotation_matrix

CURVES = 4  # one of each body axis' airspeed, and one of its magnitude
# The last curve can mimic the others, so it starts smaller and gets only what they cannot explain.
_SIGNAL_SHARES = (1, 1, 1, 0.3)
# The logarithm of a rate loop's first gain. One that is slower than believed rocks the vehicle.
_FIRST_LOOP_GAIN = -0.3
_OFF_CENTER = 0.04  # arms, as when a battery is strapped on by eye


@dataclass(frozen=True)
class AdaptiveForm:
    """The parameters θ. Forces are per unit of nominal mass, and those that change come first."""

    rotor_count: int
    harmonics: int

    def __reduce__(self) -> tuple[type, tuple[int, int]]:
        return AdaptiveForm, (self.rotor_count, self.harmonics)

    @cached_property
    def fields(self) -> Symbols:
        return Symbols(
            wind=3,  # world frame [m/s]
            lightness=1,  # nominal mass / mass − 1
            health=self.rotor_count,  # effectiveness − 1
            force=3,  # world frame [m/s²]
            torque=3,  # in weights times arms
            torque_gain=3,  # its logarithm
            lag=1,  # the logarithm of its factor
            delay=1,  # beyond the stated one [s]
            flapping=2,  # torque, as above, per m/s of in-plane airspeed
            translational_lift=1,  # thrust per squared in-plane airspeed, over the speed scale's
            rotor_drag=2,  # in-plane and axial, at hover thrust [1/s]
            linear_drag=3,  # [1/s]
            quadratic_drag=3,  # [1/m]
            weights=(self.harmonics, CURVES),  # of the GP [m/s²]
        )

    @property
    def size(self) -> int:
        return self.fields.size

    @property
    def changing(self) -> int:
        return self.fields.places["torque"].stop

    def drag(self, parameters: ca.SX, airspeed: ca.SX, loading: ca.SX, scale: ca.SX) -> ca.SX:
        """Per unit mass, in the body frame. `loading` is the rotors' speed over that in hover."""
        θ, t = self.fields.named(parameters), airspeed / scale
        linear = θ.linear_drag + ca.vertcat(θ.rotor_drag[0], θ.rotor_drag) * loading
        by_axis = ca.vertcat(*(spectral.slope(θ.weights[:, i], t[i] ** 2) for i in range(3)))
        by_magnitude = spectral.slope(θ.weights[:, 3], ca.sumsqr(t))
        return drag_force(airspeed, linear, θ.quadratic_drag) + (by_axis + by_magnitude) * t

    def correction(self, model: Model) -> Correction:
        θ, state, fractions = self.fields.named(model.learned), model.state, model.fractions
        body, scale = model.body, speed_scale(model.known.arm)
        to_body = rotation_matrix(state.quaternion_wxyz).T
        airspeed = to_body @ (state.velocity - θ.wind)
        effectiveness = 1 if model.by_rates else 1 + θ.health
        thrust = body.allocation[0, :] @ (effectiveness * fractions) / body.mass
        loading = ca.sqrt(ca.fmax(ca.sum1(fractions) / self.rotor_count / model.known.hover, 0.01))
        lift = θ.translational_lift * GRAVITY * ca.sumsqr(airspeed[:2]) / scale**2
        aerodynamic = self.drag(model.learned, airspeed, loading, scale) + ca.vertcat(0, 0, lift)
        acceleration = (1 + θ.lightness) * aerodynamic + ca.vertcat(0, 0, θ.lightness * thrust)
        flapping = ca.vertcat(θ.flapping[0] * airspeed[1], -θ.flapping[1] * airspeed[0], 0)
        torque = (θ.torque + flapping) * body.mass * GRAVITY * model.known.arm
        return Correction(
            acceleration=acceleration + to_body @ θ.force,
            held_angular_acceleration=body.inverse_inertia @ torque,
            effectiveness=effectiveness,
            torque_gain=ca.exp(θ.torque_gain),
            lag_factor=ca.exp(θ.lag),
            delay=θ.delay,
        )

    def drag_features(self, airspeeds: Array, scale: float) -> Array:
        """(k, 3, size): the drag at hover thrust and each of k airspeeds is this times θ."""
        features = self._features.map(len(airspeeds))(airspeeds.T, scale).full()
        return features.reshape(3, len(airspeeds), -1).swapaxes(0, 1)

    @cached_property
    def _features(self) -> ca.Function:
        airspeed, scale = ca.SX.sym("airspeed", 3), ca.SX.sym("scale")
        features = ca.jacobian(
            self.drag(self.fields.vector, airspeed, 1, scale), self.fields.vector
        )
        return ca.Function("features", [airspeed, scale], [features])

    def weight_variances(self, hyperparameters: Array) -> Array:
        """The GP's prior, for (curves, 2) logarithms of length scale and signal std."""
        if not self.harmonics:
            return np.zeros(0)
        priors = [spectral.prior_variances(self.harmonics, ca.DM(row)) for row in hyperparameters]
        return ca.vertcat(*priors).full().ravel()


@dataclass(frozen=True)
class Knowledge:
    """A Gaussian over θ, and the GP's hyperparameters: arrays, or the compiled code's views."""

    mean: Any
    covariance: Any
    hyperparameters: Any
    """(curves, 2): the logarithms of the length scale, in the warped input, and the signal std."""
    weight_variances: Any
    """The prior on the GP's weights that `covariance` rests on."""


def _quadratic_scale(mass: Any) -> Any:
    """A typical body drag per unit mass [1/m]: area over mass, at equal density."""
    return 0.01 / mass ** (1 / 3)


def prior(
    form: AdaptiveForm, vehicle: Vehicle, settings: AdaptiveSettings, by_rates: bool = False
) -> Knowledge:
    """Drag starts plausible and positive: at zero drag, no wind could be seen."""
    θ, scale = form.fields, speed_scale(vehicle.arm)
    quadratic = _quadratic_scale(vehicle.mass) * np.array([1, 1, 2])
    mean = θ.pack(
        0.0, rotor_drag=(0.3, 0.2), linear_drag=(0.03, 0.03, 0.05), quadratic_drag=quadratic
    )
    doubt = 1.0
    if vehicle.drag is not None:
        doubt = 0.35
        linear = np.divide(vehicle.drag.linear, vehicle.mass)
        rotor = linear[:2].min()
        mean = θ.pack(
            0.0,
            rotor_drag=(rotor, 0),
            linear_drag=linear - (rotor, rotor, 0),
            quadratic_drag=np.divide(vehicle.drag.quadratic, vehicle.mass),
        )
    mean[θ.places["torque_gain"]][:2] = _FIRST_LOOP_GAIN if by_rates else 0
    length = 2 * (settings.length_scale or 0.15 * scale) / scale
    hyperparameters = np.log([(length, share * settings.signal_std) for share in _SIGNAL_SHARES])
    weights = form.weight_variances(hyperparameters)
    std = θ.pack(
        wind=(4.0, 4.0, 0.3),
        lightness=0.15,
        health=0.03,
        force=0.03,
        torque=0.002,
        torque_gain=0.5 if by_rates else 0.25,
        lag=0.2,
        delay=0.02,
        flapping=0.003,
        translational_lift=0.2,
        rotor_drag=np.multiply((0.2, 0.3), doubt),
        linear_drag=(0.05, 0.05, 0.15 * doubt),
        quadratic_drag=quadratic,
        weights=np.sqrt(weights),
    )
    covariance, health = np.diag(std**2), θ.places["health"]
    # A centre of mass that is off acts as weaker rotors on one side and stronger ones on the other.
    sides = 2 * _OFF_CENTER * vehicle.levers[1:3] / vehicle.arm
    covariance[health, health] += sides.T @ sides
    return Knowledge(mean, covariance, hyperparameters, weights)


def scaled_bounds(mass: Any, scale: Any) -> dict[str, tuple[Any, Any]]:
    """The `bounds` that follow the mass [kg] and the speed scale [m/s], which may be symbols."""
    quadratic, wind = _quadratic_scale(mass), 1.5 * scale
    return {"wind": (-wind, wind), "quadratic_drag": (-4 * quadratic, 30 * quadratic)}


def bounds(form: AdaptiveForm, vehicle: Vehicle) -> tuple[Array, Array]:
    """What θ is held within, whatever the data say.

    Terms of drag trade off against each other, and stopping one alone would upset their sum. So
    each may go well below zero.
    """
    limits = scaled_bounds(vehicle.mass, speed_scale(vehicle.arm)) | {
        "lightness": (-0.75, 1.5),
        "health": (-1.0, 0.5),
        "force": (-GRAVITY, GRAVITY),
        "torque": (-0.3, 0.3),
        "torque_gain": (-1.6, 1.2),
        "lag": (-0.7, 1.2),
        "delay": (-0.3, 0.2),
        "flapping": (-0.03, 0.03),
        "translational_lift": (-0.5, 1.0),
        "rotor_drag": (-1.0, 3.0),
        "linear_drag": (-1.0, 3.0),
        "weights": (-5, 5),
    }
    low, high = (form.fields.pack(**{k: pair[i] for k, pair in limits.items()}) for i in range(2))
    return low, high
