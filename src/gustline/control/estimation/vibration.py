"""How much the rotors shake an inertial sensor, from its readings alone.

The likelihood takes a tenth of a second to find that, by when the first readings have passed for a
gale. And it may take a steady hum for motion, which then teaches the filter false lags and gains.
"""

import casadi as ca

from gustline import jit

_MEMORY = 20  # readings
_SUDDEN, _FAINT = 3.0, 0.03  # times the usual deviation, and the first; more is a blow or a fault
_MOTION = 0.15  # times the first deviation; a smaller first difference may be all motion


class Vibration:
    """Across the thrust, where no true signal bends much between three readings."""

    def __init__(self, program: jit.Program, sensor: str, at_first: float) -> None:
        self._at_first = at_first
        with program.scope(f"{sensor}_vibration"):
            self._last, self.count = program.array("last", 2, 2), program.array("count")
            self._variance = program.array("variance")

    @property
    def variance(self) -> ca.SX:
        """Of a white noise that would bend the readings as much."""
        return jit.read(self._variance)

    def update(self, reading: ca.SX) -> None:
        last, count = jit.read(self._last), jit.read(self.count)
        seen = ca.sumsqr(reading[:2] - 2 * last[:, 0] + last[:, 1]) / 12
        seen = ca.fmin(seen, _SUDDEN**2 * self.variance + (_FAINT * self._at_first) ** 2)
        mean = self.variance + (seen - self.variance) / ca.fmax(count - 1, 1)
        # One difference has the motion in it too, and may be small by chance.
        step = ca.sumsqr(reading[:2] - last[:, 0]) - (_MOTION * self._at_first) ** 2
        step = ca.if_else(count, ca.fmax(step, 0), ca.inf)
        jit.assign(
            (self._last, ca.horzcat(reading[:2], last[:, 0])),
            (self.count, ca.fmin(count + 1, _MEMORY)),
            (self._variance, ca.if_else(count > 1, mean, ca.fmin(step, self._at_first**2))),
        )
