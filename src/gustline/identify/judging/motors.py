"""What the logs determine of the motors: their lag, their delay and their thrust curve."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gustline.identify.fitting.intervals import Interval
from gustline.identify.fitting.unknowns import Fit
from gustline.identify.judging import doubts
from gustline.identify.judging.body import LEAST_EXPLAINED, NO_LAG
from gustline.identify.judging.findings import Doubt, Findings
from gustline.identify.judging.vehicle_file import Curve
from gustline.identify.models.body import THRUST
from gustline.identify.models.motors import Response, Throttles
from gustline.identify.result import ThrustCurve

MOTOR_NAMES = ("time_constant", "delay", "hover_throttle", "max_thrust", "max_speed")

_EXTRAPOLATION = 0.2  # the half width of log thrust, a whole throttle range from any data
_UNMEASURED = 0.06  # the same, a whole range from hover, where no rotor speed confirms the curve


class ThrustLaw(NamedTuple):
    """Thrust from a measured rotor speed."""

    log_coefficient: Interval  # in hover
    power: Interval  # of the squared speed; 1 for a propeller
    log_speed: float  # in hover [rad/s]


@dataclass(frozen=True)
class MotorJudge:
    throttles: Throttles
    fit: Fit[Any]
    """Of the motors where their speeds are logged, else of the body."""
    law: ThrustLaw | None
    """Where speeds are logged."""
    log_share: float  # of the weight, for one rotor [N]
    period: float  # s, of the slowest signal that is fitted
    too_slow: Doubt | None

    def judge(self, findings: Findings) -> None:
        self._timing(findings)
        self._hover(findings)
        self._full_throttle(findings)

    def _timing(self, findings: Findings) -> None:
        doubt = self.too_slow or doubts.LITTLE_CHANGE
        explained = self.fit.explained[0 if self.law else THRUST :]
        if self.too_slow or explained.max() < LEAST_EXPLAINED:
            findings.refuse(doubt, "time_constant", "delay")
            return
        # Between samples, a lag and a delay look much alike.
        blur = (self.period / np.exp(self.fit.values.lag)) ** 2 / (30 if self.law else 12)
        lag = self.fit.interval(lambda v: v.lag).widened(np.hypot(0.01, min(blur, 0.5)))
        findings.positive("time_constant", "s", lag.exp(), doubt)
        delay = self.fit.interval(lambda v: v.delay).widened(max(self.period / 8, 5e-4))
        findings.signed("delay", "s", delay.at_least_zero(), 0.015, doubt)
        if "time_constant" in findings.doubts and not findings.at_most("time_constant", NO_LAG):
            findings.refuse(doubt, "delay")

    def _log_shape(self, values: Any, throttle: float) -> float:
        return float(np.log(Response.of(values).thrust(throttle / self.throttles.hover) + 1e-6))

    def _unseen(self, throttle: float) -> float:
        least, most = self.throttles.range
        return _EXTRAPOLATION * max(throttle - most, least - throttle, 0) ** 2

    def log_thrust(self, throttle: float) -> Interval:
        """The log of one rotor's steady thrust [N] at a throttle, wider the further from data."""
        if self.law is None:
            found = self.fit.interval(
                lambda v: v.thrust + self.log_share + self._log_shape(v, throttle)
            ).widened(_UNMEASURED * abs(throttle - self.throttles.hover))
        else:
            coefficient, power, log_speed = self.law
            rise = self.fit.interval(
                lambda v: 2 * (v.speed - log_speed) + self._log_shape(v, throttle)
            )
            found = Interval(*(coefficient.value + 2 * log_speed + power.value * np.array(rise)))
            found = found.widened(np.hypot(coefficient.half_width, power.half_width * rise.value))
        return found.widened(self._unseen(throttle))

    def _hover(self, findings: Findings) -> None:
        usual = self.throttles.hover
        excess = np.array(self.log_thrust(usual)) - self.log_share
        value, high, low = np.log(usual) - excess / np.exp(self._response.slope)
        found = Interval(value, low, high).widened(abs(excess[0]) / 3)
        findings.positive("hover_throttle", "1", found.exp(), doubts.UNSTEADY)

    def _full_throttle(self, findings: Findings) -> None:
        doubt, full = self.too_slow or doubts.LITTLE_THRUST, self.log_thrust(1.0)
        # The prior alone would bound the curve too, so ask that data have narrowed its slope.
        if self.fit.interval(lambda v: v.slope).half_width > 0.25 or full.low < self.log_share:
            findings.refuse(doubt, "max_thrust")
        else:
            findings.positive("max_thrust", "N", full.exp(), doubt)
        if self.law is None:
            findings.refuse(doubts.NO_SPEEDS, "max_speed")
        elif "max_thrust" in findings.doubts:
            findings.refuse(doubt, "max_speed")
        else:
            top = self.fit.interval(lambda v: v.speed + self._log_shape(v, 1.0) / 2)
            if self.law.power.value != 1:  # the speed at which the square law gives that thrust
                top = Interval(*((np.array(full) - self.law.log_coefficient.value) / 2))
            findings.accept("max_speed", "rad/s", top.widened(self._unseen(1.0) / 2 + 1e-3).exp())

    @property
    def _response(self) -> Response:
        """In thrust, which a law of its own may set apart from the squared speed."""
        return Response.of(self.fit.values).raised(self.law.power.value if self.law else 1.0)

    def slope(self) -> Interval:
        """The per cent of thrust for each per cent of throttle, in hover."""
        power = self.law.power.value if self.law else 1.0
        return self.fit.interval(lambda v: v.slope + np.log(power)).exp()

    def curve(self) -> Curve:
        response, hover = self._response, self.throttles.hover
        voltage = self.throttles.voltage if response.battery > 0.5 else None
        return Curve(response, hover, self.log_thrust(hover).exp().value, voltage)

    def thrust_curve(self, full: Interval) -> ThrustCurve:
        """`full` is the reported full thrust, whose allowance for the model the whole band gets."""
        reported, fitted = Interval(*np.log(full)).half_width, self.log_thrust(1.0).half_width
        allowance = np.sqrt(max(reported**2 - fitted**2, 0))
        throttle = np.linspace(0, 1, 21).round(2)
        thrusts = [self.log_thrust(t).widened(allowance).exp() for t in throttle]
        thrust, low, high = np.array(thrusts).T
        return ThrustCurve(
            throttle=tuple(throttle.tolist()),
            thrust=tuple(thrust.tolist()),
            low=tuple(low.tolist()),
            # Near zero thrust, an interval that is even in the logarithm has no useful top.
            high=tuple(np.minimum(high, 3 * thrust - 2 * low).tolist()),
            flown=self.throttles.range,
            voltage=self.curve().voltage,
        )
