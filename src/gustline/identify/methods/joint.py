"""The default method: every value at once, from one ordinary flight."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from gustline.identify.fitting.solver import fit
from gustline.identify.fitting.unknowns import Fit
from gustline.identify.flights.signals import period
from gustline.identify.flights.survey import MIN_RATE, Survey
from gustline.identify.judging import doubts, evidence
from gustline.identify.judging.air import AIR_NAMES, felt_drag, judge_air
from gustline.identify.judging.allowances import allow_for_the_model
from gustline.identify.judging.body import BodyJudge
from gustline.identify.judging.findings import Doubt, Findings
from gustline.identify.judging.motors import MOTOR_NAMES, MotorJudge, ThrustLaw
from gustline.identify.judging.vehicle_file import build_vehicle
from gustline.identify.models.body import THRUST, BodyModel, BodyValues
from gustline.identify.models.motors import MotorModel, Response
from gustline.identify.result import Identification
from gustline.vehicle import Drag, Vehicle

_NO_PROPELLER = 0.25  # how far the log of thrust's power of the speed must be from that of 2
_IN_RADIANS = ("thrust_coefficient", "torque_coefficient", "max_speed", "rotor_inertia")


@dataclass(frozen=True)
class JointFit:
    """The body and the motors, fitted and judged."""

    model: BodyModel
    body: Fit[BodyValues]
    motors: MotorJudge | None
    drag: Drag | None
    findings: Findings


def identify_jointly(
    surveys: Sequence[Survey],
    model: BodyModel,
    unit_fault: str | None,
    progress: Callable[[float], None],
) -> Identification:
    """Identify from flights that all hold the same kind of signals."""
    progress(0.1)
    joint = fit_jointly(surveys, model, unit_fault)
    progress(0.7)
    model, body, motors, findings = joint.model, joint.body, joint.motors, joint.findings
    allow_for_the_model(findings, model, body)
    full = findings.interval("max_thrust") if findings.value("max_thrust") else None
    warning = (
        f"thrust goes with the rotor speed to the power {2 * np.exp(body.values.steepness):.1f}, "
        "where a propeller's is 2, so the thrust coefficient holds only in hover"
    )
    return Identification(
        method="joint",
        vehicle=_vehicle(joint, in_radians=not unit_fault),
        parameters=findings.parameters,
        undetermined=findings.undetermined,
        next_steps=findings.next_steps,
        warnings=(warning,) if body.values.steepness else (),
        predictions=evidence.held_out_predictions(model, body, turning=not slow_signal(surveys)),
        thrust_curve=motors.thrust_curve(full) if motors and full else None,
        drag_samples=evidence.drag_samples(model, body.values) if joint.drag else None,
    )


def fit_jointly(surveys: Sequence[Survey], model: BodyModel, unit_fault: str | None) -> JointFit:
    """`unit_fault` says why the rotor speeds cannot be in rad/s. Their changes still serve."""
    findings, too_slow, tracked = Findings(), slow_signal(surveys), model.windows.tracked.any()
    body = fit(model)
    if tracked and felt_drag(model, body) is None:
        # Drag and wind that the flight does not show would only blur the other values.
        model = BodyModel.of(model.windows.untracked(), model.frame, model.biases)
        body = fit(model)
    model, body = _with_its_thrust_law(model, body)
    drag = felt_drag(model, body)

    motors = _motor_judge(surveys, model, body, too_slow)
    unused = [survey.unused_speeds for survey in surveys if survey.unused_speeds]
    if unused and model.hover_speed is None:
        findings.refuse(doubts.unusable_speeds(unused[0]), *_IN_RADIANS)
    if motors:
        motors.judge(findings)
    else:
        findings.refuse(doubts.NO_COMMANDS, *MOTOR_NAMES)
    BodyJudge(findings, model, body, too_slow).judge()
    if unit_fault:
        findings.refuse(doubts.WRONG_SPEED_UNIT, *_IN_RADIANS)
    if drag:
        judge_air(findings, model, body)
    else:
        findings.refuse(doubts.LITTLE_SPEED if tracked else no_airspeed(surveys), *AIR_NAMES)
    return JointFit(model, body, motors, drag, findings)


def slow_signal(surveys: Sequence[Survey]) -> Doubt | None:
    """Why the logs cannot follow the body's motion, if they cannot."""
    rate, what = min(
        pair
        for survey in surveys
        for pair in ((survey.drive_rate, "motors"), (survey.imu_rate, "gyro"))
    )
    return doubts.too_slow(what, rate) if rate < MIN_RATE else None


def no_airspeed(surveys: Sequence[Survey]) -> Doubt:
    """Why logs that give no airspeed do not."""
    faults = [survey.unused_state for survey in surveys if survey.unused_state]
    if faults:
        return doubts.unusable_state(faults[0])
    invalid = [survey.log.untracked for survey in surveys if survey.log.untracked]
    return doubts.invalid_state(invalid[0]) if invalid else doubts.NO_AIRSPEED


def _with_its_thrust_law(
    model: BodyModel, body: Fit[BodyValues]
) -> tuple[BodyModel, Fit[BodyValues]]:
    """Give up the square law where the log clearly breaks it, as some simulators' speeds do."""
    if model.hover_speed is None:
        return model, body
    measured, predicted = (
        cells[THRUST, :, 0].real for cells in (model.measured, model.predict(body.values))
    )
    slope = np.cov(measured, predicted)[0, 1] / (np.var(predicted, ddof=1) + 1e-12)
    if slope <= 0 or abs(np.log(slope)) < _NO_PROPELLER:
        return model, body
    freed = model.with_any_thrust_law()
    refit = fit(freed)
    _, low, high = refit.interval(lambda v: v.steepness)
    return (freed, refit) if low > _NO_PROPELLER or high < -_NO_PROPELLER else (model, body)


def _motor_judge(
    surveys: Sequence[Survey], model: BodyModel, body: Fit[BodyValues], too_slow: Doubt | None
) -> MotorJudge | None:
    windows, throttles = model.windows, model.throttles
    if throttles is None:
        return None
    if model.hover_speed is None:
        return MotorJudge(throttles, body, None, model.log_share, windows.period, too_slow)
    slowest = max(period(survey.log.commands) for survey in surveys if survey.log.commands)
    if 1 / slowest < MIN_RATE:
        too_slow = doubts.too_slow("motor commands", 1 / slowest)
    motors = fit(MotorModel(windows, throttles, model.hover_speed))
    law = ThrustLaw(
        body.interval(model.log_coefficient),
        body.interval(lambda v: v.steepness).exp(),
        float(np.log(model.hover_speed)),
    )
    slowest = max(slowest, windows.period)
    return MotorJudge(throttles, motors, law, model.log_share, slowest, too_slow)


def _vehicle(joint: JointFit, *, in_radians: bool) -> Vehicle:
    model, body, values = joint.model, joint.body, joint.body.values
    fastest = np.quantile(model.speeds(Response.of(values)), 0.999)
    spin_up = body.interval(lambda v: v.spin_up).widened(0.2 * model.windows.period)
    by_speed = in_radians and model.hover_speed
    return build_vehicle(
        model.frame,
        joint.findings,
        coefficient=body.interval(model.log_coefficient).exp().value if by_speed else None,
        most_thrust=np.exp(values.thrust + model.log_share) * fastest**2,
        curve=joint.motors.curve() if joint.motors else None,
        drag=joint.drag,
        spin_up=spin_up.value if spin_up.low > 0 and joint.findings.value("yaw_gain") else 0.0,
    )
