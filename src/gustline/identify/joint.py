"""The default method: every value at once, from one ordinary flight."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from gustline.identify import doubts, evidence
from gustline.identify.biases import find_biases
from gustline.identify.body import BodyModel
from gustline.identify.findings import Doubt, Findings, from_logs
from gustline.identify.layout import check_layout
from gustline.identify.motors import MotorModel, Response, Throttles
from gustline.identify.result import Identification
from gustline.identify.signals import period
from gustline.identify.solver import fit
from gustline.identify.survey import MIN_RATE, Survey
from gustline.identify.vehicle_file import Curve, build_vehicle
from gustline.identify.verdict import Verdict
from gustline.identify.windows import cut
from gustline.vehicle import GRAVITY, Frame, Vehicle


def identify_jointly(
    surveys: Sequence[Survey], frame: Frame, progress: Callable[[float], None]
) -> Identification:
    """Fit flights that all hold the same kind of signals."""
    windows = cut(surveys)
    biases = find_biases(windows, surveys)
    throttles = None if windows.commands is None else Throttles(windows)
    hover_speed = None
    if windows.speeds is not None:
        hover_speed = float(np.sqrt(np.median(windows.means(windows.speeds**2).mean(axis=0))))
    drive = hover_speed or throttles
    assert drive is not None
    model_of = partial(BodyModel, frame=frame, drive=drive, biases=biases)
    model = model_of(windows)
    slow_body = slow_signal(surveys)
    if slow_body is None:
        check_layout(model, ", ".join(survey.log.source for survey in surveys))
    progress(0.2)
    body = fit(model)
    progress(0.6)
    motors, slow_motors = None, slow_body
    if throttles is not None and hover_speed is not None:
        motors = fit(MotorModel(windows, throttles, hover_speed))
        rate = min(1 / period(survey.log.commands) for survey in surveys if survey.log.commands)
        slow_motors = doubts.too_slow("motor commands", rate) if rate < MIN_RATE else slow_body
    progress(0.8)

    verdict = Verdict(model, body, biases, throttles, motors, slow_body, slow_motors)
    findings = verdict.findings()
    vehicle = _vehicle(verdict, findings)
    return Identification(
        method="joint",
        vehicle=vehicle,
        parameters=findings.parameters,
        undetermined=findings.undetermined,
        next_steps=findings.next_steps,
        predictions=evidence.held_out_predictions(model_of, windows, body),
        thrust_curve=verdict.thrust_curve() if "max_thrust" in findings.parameters else None,
        drag_samples=vehicle.drag and evidence.drag_samples(model_of, windows, body.values),
    )


def slow_signal(surveys: Sequence[Survey]) -> Doubt | None:
    """Why the logs cannot follow the body's motion, if they cannot."""
    rate, what = min(
        pair
        for survey in surveys
        for pair in ((survey.drive_rate, "motors"), (survey.imu_rate, "gyro"))
    )
    return doubts.too_slow(what, rate) if rate < MIN_RATE else None


def _vehicle(verdict: Verdict, findings: Findings) -> Vehicle:
    model, values, throttles = verdict.model, verdict.body.values, verdict.throttles
    thrust = np.exp(values.thrust) * model.frame.mass * GRAVITY / model.frame.rotor_count
    curve = None
    if throttles is not None and verdict.response_fit is not None:
        response = Response.of(verdict.response_fit.values)
        voltage = throttles.voltage if response.battery > 0.5 else None
        at_hover = from_logs(verdict.log_thrust(throttles.hover))[0]
        curve = Curve(response, throttles.hover, at_hover, voltage)
    spins_up = (
        "yaw_gain" in findings.parameters and verdict.body.interval(lambda v: v.spin_up)[1] > 0
    )
    return build_vehicle(
        model.frame,
        findings,
        coefficient=None if isinstance(model.drive, Throttles) else thrust / model.drive**2,
        most_thrust=thrust * np.quantile(model.speeds(Response.of(values)), 0.999) ** 2,
        curve=curve,
        spin_up=values.spin_up if spins_up else 0.0,
    )
