"""From fitted models to named values, each with its interval or the reason that it has none."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gustline.identify import doubts
from gustline.identify.biases import Biases, steady_value
from gustline.identify.body import RATES, THRUST, BodyModel, BodyValues
from gustline.identify.findings import Doubt, Findings, Interval, around, from_logs
from gustline.identify.motors import MotorValues, Response, Throttles
from gustline.identify.result import ThrustCurve
from gustline.identify.solver import Fit
from gustline.vehicle import GRAVITY

_AXES = ("roll", "pitch", "yaw")
_MOMENTS = ("inertia_xx", "inertia_yy", "inertia_zz")
_PRODUCTS = {"inertia_xy": (0, 1), "inertia_xz": (0, 2), "inertia_yz": (1, 2)}
_DRAG = [f"{kind}_drag_{axis}" for kind in ("linear", "quadratic") for axis in "xyz"]
_LEAST_EXPLAINED = 0.6
_NO_LAG = 0.01  # s
_GYRATION = (0.12, 2.0)  # the radius of gyration over the arm, of anything that flies
_EXTRAPOLATION = 0.1  # the deviation of log thrust, a whole throttle range from any data


@dataclass(frozen=True)
class Verdict:
    """Judges the fit of the body, and that of the motors where speeds and commands give one."""

    model: BodyModel
    body: Fit[BodyValues]
    biases: Biases
    throttles: Throttles | None
    motors: Fit[MotorValues] | None
    slow_body: Doubt | None  # why the log cannot follow the body's motion, if so
    slow_motors: Doubt | None  # the same, for the motors' response to their commands

    def findings(self) -> Findings:
        findings = Findings()
        self._thrust(findings)
        self._timing(findings)
        self._inertia(findings)
        self._yaw(findings)
        self._curve(findings)
        self._centre(findings)
        self._drag(findings)
        self._sensors(findings)
        return findings

    @property
    def _hover_speed(self) -> float | None:
        return None if isinstance(self.model.drive, Throttles) else self.model.drive

    @property
    def _log_share(self) -> float:
        """The log of one rotor's share of the weight [N]."""
        return float(np.log(self.model.frame.mass * GRAVITY / self.model.frame.rotor_count))

    def _log_coefficient(self, values: BodyValues) -> float:
        assert self._hover_speed is not None
        return float(values.thrust + self._log_share - 2 * np.log(self._hover_speed))

    def _positive(self, logarithm: Callable[[BodyValues], float]) -> Interval:
        return from_logs(self.body.interval(logarithm))

    def _axis_doubt(self, axis: int) -> Doubt:
        return self.slow_body or doubts.little_motion(_AXES[axis])

    def _follows(self, axis: int) -> bool:
        return self.slow_body is None and self.body.explained[RATES][axis] >= _LEAST_EXPLAINED

    def _lag_in_doubt(self, findings: Findings) -> bool:
        """Without rotor speeds, a slow motor and a heavy body are alike until the lag is known."""
        if self._hover_speed is not None or "time_constant" in findings.parameters:
            return False
        return findings.rough.get("time_constant", (0, 0, np.inf))[2] > _NO_LAG

    def _thrust(self, findings: Findings) -> None:
        if self._hover_speed is None:
            findings.refuse(
                doubts.NO_SPEEDS, "thrust_coefficient", "torque_coefficient", "rotor_inertia"
            )
        else:
            coefficient = self._positive(self._log_coefficient)
            findings.positive("thrust_coefficient", "N/(rad/s)²", coefficient, doubts.UNSTEADY)

    def _inertia(self, findings: Findings) -> None:
        frame = self.model.frame
        least, most = frame.mass * (frame.arm * np.array(_GYRATION)) ** 2
        for axis, name in enumerate(_MOMENTS):
            moment, doubt = self._positive(lambda v, i=axis: v.inertia[i]), self._axis_doubt(axis)  # type: ignore[misc]
            if axis == 2 and {*_MOMENTS[:2]} & {*findings.parameters}:
                findings.positive(name, "kg m²", moment, doubts.LITTLE_COUPLING)
            elif axis == 2:
                findings.refuse(self.slow_body or doubts.LITTLE_COUPLING, name)
            elif not self._follows(axis):
                findings.refuse(doubt, name)
            elif self._lag_in_doubt(findings):
                findings.refuse(doubts.LITTLE_CHANGE, name)
            elif self._hover_speed is None and self.body.explained[THRUST] < _LEAST_EXPLAINED:
                findings.positive(name, "kg m²", moment, doubts.LITTLE_THRUST)
            else:
                findings.positive(name, "kg m²", moment, doubt)
            if name in findings.parameters and not least < moment[0] < most:
                findings.refuse(doubts.implausible("an inertia"), name)
        known = [findings.parameters.get(name) for name in _MOMENTS]
        if (
            known[0]
            and known[1]
            and known[2]
            and known[2].low > 1.1 * (known[0].high + known[1].high)
        ):
            findings.refuse(doubts.implausible("a yaw inertia"), "inertia_zz")
        for name, (i, j) in _PRODUCTS.items():
            missing = next((_MOMENTS[k] for k in (i, j) if _MOMENTS[k] in findings.doubts), None)
            if missing:
                findings.refuse(findings.doubts[missing], name)
                continue
            product = self.body.interval(lambda v, i=i, j=j: v.inertia_matrix[i, j])  # type: ignore[misc]
            reach = 0.05 * np.exp(self.body.values.inertia[[i, j]].mean())
            findings.signed(name, "kg m²", product, reach, self._axis_doubt(j))

    def _yaw(self, findings: Findings) -> None:
        doubt = self._axis_doubt(2)
        if self._follows(2) and not self._lag_in_doubt(findings):
            gain = self._positive(lambda v: v.yaw_arm - v.inertia[2])
            findings.positive("yaw_gain", "rad/s²/N", gain, doubt)
        else:
            findings.refuse(doubt, "yaw_gain")
        doubt = findings.doubts.get("yaw_gain") or findings.doubts.get("inertia_zz") or doubt
        if {"yaw_gain", "inertia_zz"} & {*findings.doubts}:
            findings.refuse(doubt, "torque_per_thrust", "torque_coefficient", "rotor_inertia")
            return
        findings.positive("torque_per_thrust", "m", self._positive(lambda v: v.yaw_arm), doubt)
        if (speed := self._hover_speed) is None:
            return
        coefficient = self._positive(lambda v: v.yaw_arm + self._log_coefficient(v))
        findings.positive("torque_coefficient", "N m/(rad/s)²", coefficient, doubt)
        spinning = self.body.interval(
            lambda v: v.spin_up * np.exp(v.yaw_arm + self._log_coefficient(v)) * speed
        )
        reach = 0.02 * coefficient[0] * speed
        findings.signed("rotor_inertia", "kg m²", _at_least_zero(spinning), reach, doubt)

    @property
    def response_fit(self) -> Fit[Any] | None:
        """The fit that holds the motors' response to their commands."""
        return self.body if self._hover_speed is None else self.motors

    def _timing(self, findings: Findings) -> None:
        turned = self._follows(0) or self._follows(1)
        if self._hover_speed is not None and turned:
            skew = self.body.interval(lambda v: v.delay)
            findings.signed("time_skew", "s", _widened(skew, 2e-4), 0.015, self._axis_doubt(0))
        elif self._hover_speed is not None:
            findings.refuse(self._axis_doubt(0), "time_skew")

        fit = self.response_fit
        if fit is None or self.slow_motors:
            findings.refuse(self.slow_motors or doubts.NO_COMMANDS, "time_constant", "delay")
        elif fit.explained[THRUST if fit is self.body else 0 :].max() < _LEAST_EXPLAINED:
            findings.refuse(doubts.LITTLE_CHANGE, "time_constant", "delay")
        else:
            lag = from_logs(_widened(fit.interval(lambda v: v.lag), 0.005))
            findings.positive("time_constant", "s", lag, doubts.LITTLE_CHANGE)
            delay = _at_least_zero(_widened(fit.interval(lambda v: v.delay), 5e-4))
            findings.signed("delay", "s", delay, 0.015, doubts.LITTLE_CHANGE)
            if "time_constant" in findings.doubts and lag[2] > _NO_LAG:
                findings.refuse(doubts.LITTLE_CHANGE, "delay")

    def log_thrust(self, throttle: float) -> Interval:
        """The log of one rotor's steady thrust [N] at a throttle, wider the further from data."""
        fit, throttles = self.response_fit, self.throttles
        assert fit is not None and throttles is not None

        def shape(values: Any) -> float:
            return float(np.log(Response.of(values).thrust(throttle / throttles.hover) + 1e-6))

        unseen = max(throttle - throttles.range[1], throttles.range[0] - throttle, 0)
        if self.motors is None:
            interval = fit.interval(lambda v: v.thrust + self._log_share + shape(v))
        else:
            coefficient, low, high = self.body.interval(self._log_coefficient)
            squared_speed = fit.interval(lambda v: coefficient + 2 * v.speed + shape(v))
            interval = _widened(squared_speed, (high - low) / 2)
        return _widened(interval, 2 * _EXTRAPOLATION * unseen**2)

    def _curve(self, findings: Findings) -> None:
        fit, throttles = self.response_fit, self.throttles
        if fit is None or throttles is None:
            findings.refuse(doubts.NO_COMMANDS, "max_speed", "max_thrust", "hover_throttle")
            return
        carried = self.log_thrust(throttles.hover)
        excess = (np.array(carried)[[0, 2, 1]] - self._log_share) / np.exp(fit.values.slope)
        hover = _widened(tuple(np.log(throttles.hover) - excess), abs(excess[0]) / 2)
        findings.positive("hover_throttle", "1", from_logs(hover), doubts.UNSTEADY)

        # A prior alone would bound the curve too, so ask that data have narrowed its slope.
        _, low, high = fit.interval(lambda v: v.slope)
        doubt = self.slow_motors or doubts.LITTLE_THRUST
        full = self.log_thrust(1.0)
        if high - low > 0.5 or full[0] < self._log_share + 0.05:
            findings.refuse(doubt, "max_thrust")
        else:
            findings.positive("max_thrust", "N", from_logs(full), doubt)
        if self._hover_speed is None:
            findings.refuse(doubts.NO_SPEEDS, "max_speed")
        elif "max_thrust" in findings.doubts:
            findings.refuse(doubt, "max_speed")
        else:
            top = fit.interval(
                lambda v: v.speed + np.log(Response.of(v).thrust(1 / throttles.hover)) / 2
            )
            unseen = max(1 - throttles.range[1], 0)
            findings.accept(
                "max_speed", "rad/s", from_logs(_widened(top, _EXTRAPOLATION * unseen**2))
            )

    def thrust_curve(self) -> ThrustCurve | None:
        if self.throttles is None or self.response_fit is None:
            return None
        throttle = np.linspace(0, 1, 21)
        thrust, low, high = np.array([from_logs(self.log_thrust(t)) for t in throttle]).T
        return ThrustCurve(
            throttle=tuple(throttle.round(2).tolist()),
            thrust=tuple(thrust.tolist()),
            low=tuple(low.tolist()),
            # Near zero thrust, an interval that is even in the logarithm has no useful top.
            high=tuple(np.minimum(high, 3 * thrust - 2 * low).tolist()),
            flown=self.throttles.range,
            voltage=self.throttles.voltage,
        )

    def _centre(self, findings: Findings) -> None:
        """The point about which the thrusts leave no torque that motion does not account for."""
        model, values = self.model, self.body.values
        unexplained = (model.measured - model.predict(values))[RATES, :, 0].real
        weight = model.frame.mass * GRAVITY
        torque = (
            values.trim[:2, None] * model.frame.arm
            + (values.inertia_matrix @ unexplained)[:2] / weight
        )
        if {*_MOMENTS[:2]} <= {*findings.doubts}:
            thrusts = model.windows.means(model.speeds(Response.of(values)) ** 2)
            torque = -model.frame.levers[1:3] @ thrusts / np.maximum(thrusts.sum(axis=0), 1e-3)
        mean, spread = steady_value(torque)
        # Where the curve's slope is in doubt, so is the size of the offset.
        scale = np.ptp(self.body.interval(lambda v: v.slope)) / 4 + 0.02
        spread = np.sqrt(spread**2 + (scale * mean) ** 2 + (1e-3 * model.frame.arm) ** 2)
        spread = np.hypot(spread, 0.1 * torque.std(axis=1))
        for name, offset, deviation in (("x", mean[1], spread[1]), ("y", -mean[0], spread[0])):
            interval, reach = around(offset, deviation), 0.05 * model.frame.arm
            findings.signed(f"centre_of_mass_{name}", "m", interval, reach, doubts.UNSTEADY)

    def _drag(self, findings: Findings) -> None:
        windows, mass = self.model.windows, self.model.frame.mass
        logs = np.unique(windows.log[windows.tracked])
        if not logs.size:
            findings.refuse(doubts.NO_AIRSPEED, *_DRAG, "wind_x", "wind_y")
            return
        doubt = doubts.LITTLE_SPEED
        for i, axis in enumerate("xyz"):
            linear = self.body.interval(lambda v, i=i: mass * v.linear_drag[i])  # type: ignore[misc]
            square = self.body.interval(lambda v, i=i: mass * v.quadratic_drag[i])  # type: ignore[misc]
            linear, square = (
                _at_least_zero(_widened(x, 2e-3 * x[0] + 1e-4 * mass)) for x in (linear, square)
            )
            findings.signed(f"linear_drag_{axis}", "N/(m/s)", linear, 0.1 * mass, doubt)
            findings.signed(f"quadratic_drag_{axis}", "N/(m/s)²", square, 0.02 * mass, doubt)
        felt = any(
            name in findings.parameters and findings.parameters[name].low > 0
            for name in _DRAG
            if not name.endswith("z")
        )
        for log in logs:
            for i, axis in enumerate("xy"):
                name = f"wind_{axis}" + (f"_{log + 1}" if windows.log.any() else "")
                wind = _widened(self.body.interval(lambda v, i=2 * log + i: v.wind[i]), 0.02)  # type: ignore[misc]
                if felt:
                    findings.signed(name, "m/s", wind, 1.5, doubt)
                else:
                    findings.refuse(doubt, name)

    def _sensors(self, findings: Findings) -> None:
        gyro, doubt = self.biases.gyro, doubts.NO_REFERENCE
        for i, axis in enumerate("xyz"):
            interval = around(gyro.mean[i], gyro.spread[i])
            findings.signed(f"gyro_bias_{axis}", "rad/s", interval, 0.02, doubt)
        for i, axis in enumerate("xyz"):
            interval = _widened(self.body.interval(lambda v, i=i: v.accel_bias[i]), 0.002)  # type: ignore[misc]
            findings.signed(f"accel_bias_{axis}", "m/s²", interval, 0.15, doubt)


def _widened(interval: Any, by: float) -> Interval:
    """An interval with a further, independent error whose own half width is `by`."""
    value, low, high = interval
    return value, value - np.hypot(value - low, by), value + np.hypot(high - value, by)


def _at_least_zero(interval: Interval) -> Interval:
    """An interval moved up, for a value that cannot be negative."""
    value, low, high = interval
    return max(value, 0.0), max(low, 0.0), high - min(value, 0.0)
