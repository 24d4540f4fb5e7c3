"""Between a throttle and a rotor's thrust: the motor's curve and the battery."""

import numpy as np

from gustline.sim.scenario import Battery
from gustline.vehicle import Array, Motor

_DEFAULT_VOLTAGE = 12.0  # V


class Supply:
    """A battery in flight."""

    def __init__(self, battery: Battery, motor: Motor) -> None:
        self._battery, self._motor = battery, motor
        self.voltage = self._full = battery.voltage or motor.voltage or _DEFAULT_VOLTAGE

    def update(self, time: float, spins: Array) -> None:
        """Set the voltage for a time [s], and the rotors' shares of their full speed."""
        charge = 1 - self._battery.drain * min(time / self._battery.duration, 1)
        self.voltage = self._full * charge * (1 - self._battery.sag * float(np.mean(spins**2)))

    def deliver(self, nominal_fractions: Array) -> Array:
        """The thrust fractions of the throttles that give these at the motor's nominal voltage."""
        share = self.voltage / (self._motor.voltage or self._full)
        return self._motor.thrust_fraction(throttles(self._motor, nominal_fractions) * share)


def throttles(motor: Motor, fractions: Array) -> Array:
    """The inverse of the motor's curve, at its nominal voltage."""
    c0, c1, c2 = motor.curve
    rise = np.maximum(fractions - c0, 0)
    root = np.sqrt(np.maximum(c1 * c1 + 4 * c2 * rise, 0))
    return np.minimum(2 * rise / (c1 + root) if c1 > 0 else (root - c1) / (2 * c2), 1)
