"""An autopilot's inner loop: from collective thrust and body rates to the rotors."""

from functools import cache

import casadi as ca
import numpy as np

from gustline.jit import compile_function
from gustline.vehicle import Array, Vehicle
from gustline.vehicle.dynamics import allocate

PERIOD = 2000  # µs


class RateLoop:
    """A PD loop on the body rates, tuned from the vehicle file.

    With motors of lag τₘ, the law α = (1 + d)(ω* − ω)/τ − d ω' gives the response
    ω/ω* = 1 / (τ τₘ s²/(1 + d) + τ s + 1). That trails by τ, and d damps it critically.
    """

    def __init__(self, vehicle: Vehicle, time_constant: float, body_rates: Array) -> None:
        damping = max(4 * vehicle.motor.time_constant / time_constant - 1, 0.0)
        self._law = compile_function(_law(vehicle.rotor_count))
        self._law["gains"][:] = (1 + damping) / time_constant, damping
        self._law["inertia"][:] = vehicle.inertia_matrix
        self._law["mixer"][:] = np.linalg.pinv(vehicle.allocation)
        self._law["idle"][:] = vehicle.motor.idle_fraction
        self._law["previous_rates"][:] = body_rates
        self._set_point, self._rates = self._law["set_point"], self._law["rates"]
        self._fractions = self._law["fractions"]

    def update(self, set_point: Array, body_rates: Array) -> Array:
        """The thrust fractions for the next period. `set_point` is thrust [N] and rates [rad/s]."""
        self._set_point[:] = set_point
        self._rates[:] = body_rates
        self._law()
        return self._fractions


@cache
def _law(rotor_count: int) -> ca.Function:
    shapes = {
        "set_point": (4, 1),
        "rates": (3, 1),
        "previous_rates": (3, 1),
        "gains": (2, 1),
        "inertia": (3, 3),
        "mixer": (rotor_count, 4),
        "idle": (1, 1),
    }
    inputs = [ca.SX.sym(name, *shape) for name, shape in shapes.items()]
    set_point, rates, previous, gains, inertia, mixer, idle = inputs
    wanted = gains[0] * (set_point[1:] - rates) - gains[1] * (rates - previous) / (PERIOD * 1e-6)
    torque = inertia @ wanted + ca.cross(rates, inertia @ rates)
    fractions = allocate(mixer, idle, set_point[0], torque)
    outputs = [ca.fmin(ca.fmax(fractions, idle), 1), rates]
    return ca.Function(
        "rate_loop", inputs, outputs, list(shapes), ["fractions", "next_previous_rates"]
    )
