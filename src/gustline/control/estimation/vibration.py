"""How much the rotors shake an inertial sensor, from its readings alone.

The likelihood takes a tenth of a second to find that, by when the first readings have passed for a
gale. And it may take a steady hum for motion, which then teaches the filter false lags and gains.
"""

import casadi as ca

from gustline import jit
from gustline.control.model.symbols import followed

_MEMORY = 20  # readings
_SUDDEN, _FAINT = 3.0, 0.03  # times the usual deviation, and the first; more is a blow or a fault
_MOTION = 0.15  # times the first deviation; a smaller first difference may be all motion
_HUM_TIME, _HUM_MEMORY = 0.05, 1.0  # s; the band is then from 2 to 12 Hz
_HUM_GAIN = 13.0  # over the share of one smoothing; a white noise would need 9
_SUDDEN_HUM, _FAINT_HUM = 2.0, 0.15  # times the usual deviation, and m/s²; more is a gust's onset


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


class Hum:
    """The accelerometer's vibration that sampling has folded to a few hertz, where it is smooth.

    Across the thrust, a true force is slower than that.
    """

    def __init__(self, program: jit.Program) -> None:
        with program.scope("hum"):
            self._smooth, self._variance = program.array("smooth", 2, 3), program.array("variance")

    @property
    def variance(self) -> ca.SX:
        """Of a white noise that would mislead as much."""
        return jit.read(self._variance)

    def update(self, reading: ca.SX, elapsed: ca.SX) -> None:
        stages = [reading[:2]]
        for past in ca.horzsplit(jit.read(self._smooth)):
            stages.append(followed(past, stages[-1], elapsed, _HUM_TIME))
        _, once, twice, thrice = stages
        seen = _HUM_GAIN * (1 + _HUM_TIME / elapsed) * ca.sumsqr(once - 2 * twice + thrice) / 2
        seen = ca.fmin(seen, _SUDDEN_HUM**2 * self.variance + _FAINT_HUM**2)
        jit.assign(
            (self._smooth, ca.horzcat(once, twice, thrice)),
            (self._variance, followed(self.variance, seen, elapsed, _HUM_MEMORY)),
        )
