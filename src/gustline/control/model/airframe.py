"""What follows from a vehicle's plain values, as expressions of them."""

from typing import Any

import casadi as ca

from gustline.control.given import Avionics, GivenVehicle, as_symbols, vehicle_values
from gustline.control.model.dynamics import Model, speed_scale
from gustline.trajectory.feasibility import usable_part
from gustline.vehicle import GRAVITY, Vehicle


class Airframe:
    """Its attributes are symbols or numbers, as the `vehicle`'s are."""

    def __init__(self, vehicle: GivenVehicle) -> None:
        self._vehicle = vehicle
        x, y = vehicle.rotor_positions[:, 0], vehicle.rotor_positions[:, 1]
        self.arm = ca.sum1(ca.sqrt(x**2 + y**2)) / x.numel()
        # With levers of like sizes, the normal equations are well conditioned.
        levers = ca.horzcat(ca.DM.ones(x.shape), y / self.arm, -x / self.arm, vehicle.rotor_spins).T
        units = vehicle.max_thrust * ca.vertcat(1, self.arm, self.arm, vehicle.torque_per_thrust)
        self.gram = levers @ levers.T
        self.allocation = ca.diag(units) @ levers
        self.mixer = levers.T @ ca.inv_minor(self.gram) @ ca.diag(1 / units)
        self.inverse_inertia = ca.inv_minor(vehicle.inertia / vehicle.inertia[2, 2])
        self.inverse_inertia /= vehicle.inertia[2, 2]
        self.hover_fractions = self.mixer[:, 0] * (vehicle.mass * GRAVITY)
        self.hover = ca.sum1(self.hover_fractions) / x.numel()
        self.idle = (vehicle.idle_speed / ca.fmax(vehicle.max_speed, 1e-9)) ** 2

    @classmethod
    def of(cls, vehicle: Vehicle) -> "Airframe":
        return cls(as_symbols(vehicle_values(vehicle)))

    @property
    def ability(self) -> dict[str, Any]:
        """The fields of `Ability`."""
        least, most = ca.mmin(self.hover_fractions), ca.mmax(self.hover_fractions)
        turning = ca.sum2(ca.fabs(self.inverse_inertia @ self.allocation[1:, :]))
        return {
            "most_thrust": GRAVITY / most,
            "usable_thrust": usable_part(GRAVITY / most),
            "authority": turning * ca.fmin(least - self.idle, 1 - most),
            "speed_scale": speed_scale(self.arm),
        }

    def constants(self, model: Model, avionics: Avionics) -> Any:
        """In the order of `Model.constants`."""
        vehicle = self._vehicle
        body = {
            "mass": vehicle.mass,
            "inertia": vehicle.inertia,
            "inverse_inertia": self.inverse_inertia,
            "allocation": self.allocation,
            "spin_momentum": vehicle.rotor_spins * (vehicle.rotor_inertia * vehicle.max_speed),
        }
        known = {
            "mixer": self.mixer,
            "hover": self.hover,
            "idle": self.idle,
            "max_speed": vehicle.max_speed,
            "arm": self.arm,
            "motor_lag": vehicle.time_constant,
            "rate_lag": avionics.rate_lag,
            "yaw_lag": avionics.yaw_lag,
            "delay": avionics.delay + vehicle.delay,
        }
        return ca.veccat(*map(body.get, vars(model.body)), *map(known.get, model.known.places))
