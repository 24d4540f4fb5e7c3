"""From the values that act in one flight to the vehicle's own.

A fit's intervals hold the former, which a controller needs and which decide what is determined.
The latter differ by errors of the model that look just like a value, and so leave no residual.
"""

import numpy as np

from gustline.identify.fitting.unknowns import Fit
from gustline.identify.judging.air import wind_name
from gustline.identify.judging.findings import Findings
from gustline.identify.models.body import ASKEW, FORCE, RATES, THRUST, BodyModel, BodyValues
from gustline.vehicle import GRAVITY

BATTERY_SWING = 0.08  # the share by which a full or an empty battery's voltage is off its middle

_MOST_TORQUE_ERROR = 0.125  # one deviation, of the torque that a change of rotor speed gives
_ROTOR_MISMATCH = 0.03  # one deviation, between the thrusts of like rotors at one speed
_ROUGH_FORCE = 0.1  # the share missed, from which a fit no longer tells wind from mounting


def allow_for_the_model(findings: Findings, model: BodyModel, fit: Fit[BodyValues]) -> None:
    """Widen the reported intervals."""
    _torque(findings, fit)
    _thrust(findings, model, fit.values)
    _wind(findings, model, fit)
    offset = 2 * _ROTOR_MISMATCH * model.frame.arm / np.sqrt(2 * model.frame.rotor_count)
    findings.widen(offset, "centre_of_mass_x", "centre_of_mass_y")
    if model.throttles and not model.throttles.follows_battery:
        findings.widen_by_share(BATTERY_SWING, "hover_throttle", "max_speed")
        findings.widen_by_share(1.6 * BATTERY_SWING, "max_thrust")


def _torque(findings: Findings, fit: Fit[BodyValues]) -> None:
    """A log shows torque over inertia. As much of the torque as the model is seen to miss, it may
    also miss in step with the rotors, where it passes for inertia.
    """
    roll, pitch = 2 * np.minimum(fit.missed[RATES][:2], _MOST_TORQUE_ERROR)
    findings.widen_by_share(roll, "inertia_xx")
    findings.widen_by_share(pitch, "inertia_yy")
    scaled = ("inertia_zz", "torque_per_thrust", "torque_coefficient", "rotor_inertia")
    for name in (*scaled, "inertia_xy", "inertia_xz", "inertia_yz"):
        findings.widen(max(roll, pitch) * abs(findings.value(name) or 0), name)


def _thrust(findings: Findings, model: BodyModel, values: BodyValues) -> None:
    """Ground effect, airflow and load move the thrust for seconds, and may for a whole flight."""
    residual = (model.measured - model.predict(values))[THRUST, :, 0].real
    noise = model.measured_noise[THRUST, :, 0].real
    if (of_speeds := model.predict_noise(values)) is not None:
        noise = noise - of_speeds[THRUST, :, 0].real
    seen, by_chance = (np.quantile(np.abs(x), 0.75) / GRAVITY for x in (residual, noise))
    share = 1.25 * float(np.sqrt(max(seen**2 - 2 * by_chance**2, 0)))
    findings.widen_by_share(share, "thrust_coefficient", "torque_coefficient", "max_thrust")
    findings.widen_by_share(share / 2, "hover_throttle")


def _wind(findings: Findings, model: BodyModel, fit: Fit[BodyValues]) -> None:
    """At one heading, a wind is a steady push on the body, and so is a sensor that is askew.

    Only how each grows with the thrust tells them apart, which asks for a very good model.
    Pooled flights share one mounting and bias, so a change of those goes whole into their winds.
    """
    windows, values = model.windows, fit.values
    doubt = 1 if windows.log.any() else min(fit.missed[FORCE][:2].max() / _ROUGH_FORCE, 1)
    for log in np.unique(windows.log[windows.tracked]):
        flown = windows.tracked & (windows.log == log)
        speed = np.linalg.norm(model.airspeed(values.wind)[:, flown], axis=0).mean()
        drag = np.mean((values.linear_drag + speed * values.quadratic_drag)[:2]) + 1e-3
        one_heading = np.linalg.norm(windows.rotation[:2, 0, flown].mean(axis=1))
        names = (wind_name(axis, log, windows) for axis in "xy")
        findings.widen(2 * ASKEW * GRAVITY / drag * one_heading * doubt, *names)
