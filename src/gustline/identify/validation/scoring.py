"""From a vehicle and its logs to a verdict."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import msgspec

from gustline.files import InputError
from gustline.files.sharing import shareable_names, with_shareable_names
from gustline.identify.checks.layout import WrongLayout
from gustline.identify.flights.pooling import MIN_AIRTIME, require_flight
from gustline.identify.methods.joint import fit_jointly
from gustline.identify.pipeline import Pool, surveyed
from gustline.identify.validation.claims import check_claims
from gustline.identify.validation.replay import Circumstances, Replay
from gustline.identify.validation.result import Check, FlightScore, Validation
from gustline.logs import FlightLog
from gustline.vehicle import Vehicle

_WANTED = ("inertia_xx", "inertia_yy", "inertia_zz", "yaw_gain", "time_constant")
_NO_THRUST = (
    "The file gives thrust by command, and the log holds only rotor speeds. Log the commands too."
)


def validate(
    logs: Sequence[FlightLog],
    vehicle: Vehicle,
    *,
    progress: Callable[[float], None] = lambda share: None,
) -> Validation:
    """Score `vehicle` on each of `logs`, which it should not have been fitted to.

    `progress` is told the share done, from 0 to 1. Raises `InputError` if they hold no flight, or
    can test nothing.
    """
    return validate_flights(*each_flight(logs, vehicle, progress), vehicle, progress)


def each_flight(
    logs: Sequence[FlightLog], vehicle: Vehicle, progress: Callable[[float], None]
) -> tuple[list[Pool], list[str]]:
    """The flights to score, and the sources of those that are too short. They hold no whole log."""
    surveys = surveyed(logs, vehicle, lambda share: progress(0.2 * share))
    require_flight([max(surveys, key=lambda survey: survey.airtime)])
    pools = [Pool.of([survey], vehicle) for survey in surveys if survey.airtime >= MIN_AIRTIME]
    return pools, [survey.log.source for survey in surveys if survey.airtime < MIN_AIRTIME]


def validate_flights(
    flights: Sequence[Pool],
    too_short: Sequence[str],
    vehicle: Vehicle,
    progress: Callable[[float], None],
) -> Validation:
    """The rest of `validate`."""
    warnings = [f"{source}: holds too little flight to be scored" for source in too_short]
    scores = []
    reasons: dict[str, str] = {}
    for flight in flights:
        # On a copy, so that each flight's model is freed before the next is built.
        score, its_reasons, its_warnings = _score(replace(flight), vehicle)
        scores.append(score)
        reasons |= its_reasons
        warnings += its_warnings
        progress(0.2 + 0.8 * len(scores) / len(flights))

    tested = {check.name for score in scores for check in score.checks}
    untested = {name: reasons[name] for name in _WANTED if name in reasons and name not in tested}
    wrong_layout = any(score.wrong_layout for score in scores)
    if not (wrong_layout or tested & {"thrust_coefficient", "max_thrust"}):
        reason = _NO_THRUST if vehicle.motor.max_thrust else reasons.get("thrust_coefficient", "")
        untested = {"thrust": reason} | untested
        if not tested & set(_WANTED):
            sources = ", ".join(score.source for score in scores)
            raise InputError(f"{sources}: can test neither thrust nor inertia. {reason}")
    contradicted = ["rotors"] * wrong_layout + list(_worst(scores, "contradicted"))
    names = shareable_names([*(flight.source for flight in flights), *too_short])
    scores = [_shareable(score, names) for score in scores]
    return Validation(
        vehicle=vehicle.name,
        verdict="fail" if contradicted else "pass",
        summary=" ".join(_summary(scores, untested)),
        contradicted=tuple(contradicted),
        untested=untested,
        warnings=tuple(with_shareable_names(warning, names) for warning in warnings),
        flights=tuple(scores),
    )


def _score(pool: Pool, vehicle: Vehicle) -> tuple[FlightScore, dict[str, str], list[str]]:
    """With why each value is undetermined by this flight, and its warnings."""
    if pool.unit_fault:
        raise InputError(f"{pool.source}: {pool.unit_fault}.")
    warnings, wrong_layout, joint = pool.warnings, None, None
    try:
        warnings += pool.layout_warnings()
        joint = fit_jointly(pool.flights, pool.model, None)
    except WrongLayout as error:
        wrong_layout = str(error)
    replay = Replay(vehicle, pool.model, Circumstances.of(joint.body.values if joint else None))
    score = FlightScore(
        source=pool.source,
        airtime=pool.flights[0].airtime,
        checks=tuple(check_claims(vehicle, joint)) if joint else (),
        wrong_layout=wrong_layout,
        residuals=replay.residuals(),
        prediction=replay.prediction(),
    )
    return score, joint.findings.undetermined if joint else {}, warnings


def _shareable(score: FlightScore, names: dict[str, str]) -> FlightScore:
    layout = score.wrong_layout and with_shareable_names(score.wrong_layout, names)
    return msgspec.structs.replace(score, source=names[score.source], wrong_layout=layout)


def _rounded(value: float) -> str:
    """Three digits, with 1000 not as 1e+03."""
    return f"{float(f'{value:.3g}'):g}"


def _worst(scores: Sequence[FlightScore], status: str) -> dict[str, tuple[Check, str]]:
    """For each value of this status, the check that is furthest out, and its flight."""
    alike = [(c, score.source) for score in scores for c in score.checks if c.status == status]
    worst: dict[str, tuple[Check, str]] = {}
    for check, source in alike:
        if check.name not in worst or _distance(check) > _distance(worst[check.name][0]):
            worst[check.name] = check, source
    return worst


def _distance(check: Check) -> float:
    return abs(check.claimed - check.value) / (check.high - check.low + 1e-30)


def _summary(scores: Sequence[FlightScore], untested: dict[str, str]) -> Iterator[str]:
    faults = [score.wrong_layout for score in scores if score.wrong_layout][:1]
    for check, source in _worst(scores, "contradicted").values():
        hint = f" ({check.hint})" if check.hint else ""
        shown = f"{source} shows {_rounded(check.value)} {check.unit}"
        faults.append(f"{check.name} is {_rounded(check.claimed)}, but {shown}{hint}.")
    if faults:
        yield "Fail: do not fly with this file."
        yield from faults
    else:
        airtime = sum(score.airtime for score in scores)
        yield f"Pass: {airtime:.0f} s of flight contradict no value that the file vouches for."
    if guesses := _worst(scores, "stand-in"):
        yield f"Its guess at {', '.join(guesses)} is wrong: identify again, with these logs too."
    if untested:
        yield f"Not tested: {', '.join(untested)}."
