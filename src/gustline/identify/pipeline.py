"""From logs and a frame to an identification."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import msgspec

from gustline.files import InputError
from gustline.identify.avionics.judging import judge_avionics
from gustline.identify.checks.layout import check_layout
from gustline.identify.checks.plausibility import (
    mass_change_warnings,
    require_lift_off,
    require_one_mass,
    speed_unit_fault,
)
from gustline.identify.flights.pooling import matched_to_frame, pooled, require_flight
from gustline.identify.flights.survey import Survey, survey
from gustline.identify.flights.windows import cut, only_what_is_cut
from gustline.identify.methods.joint import identify_jointly, slow_signal
from gustline.identify.methods.least_squares import identify_in_stages
from gustline.identify.models.biases import find_biases
from gustline.identify.models.body import BodyModel
from gustline.identify.result import Identification, Span
from gustline.logs import FlightLog
from gustline.vehicle import Frame

MAX_FLIGHTS = 50
_METHODS = ("joint", "ls")


def identify(
    logs: Sequence[FlightLog],
    frame: Frame,
    *,
    method: str = "joint",
    progress: Callable[[float], None] = lambda share: None,
) -> Identification:
    """Identify a vehicle from its flights.

    Raises `InputError` if the logs hold no flight, differ in mass, or contradict the frame's rotor
    order or spin.

    Args:
        logs: Flights of one vehicle, which are pooled.
        frame: Its mass and its rotors, which are taken as exact.
        method: "joint", or "ls" for staged least squares.
        progress: Is told the share done, from 0 to 1.
    """
    return identify_pool(prepared(logs, frame, method, progress), method, progress)


def prepared(
    logs: Sequence[FlightLog], frame: Frame, method: str, progress: Callable[[float], None]
) -> "Pool":
    """The first part of `identify`, after which the caller may let go of the logs."""
    if method not in _METHODS:
        raise InputError(f"unknown method {method!r}. Choose from {', '.join(_METHODS)}.")
    surveys = surveyed(logs, frame, lambda share: progress(0.3 * share))
    return Pool.of(surveys, frame, whole=method == "ls")


def identify_pool(pool: "Pool", method: str, progress: Callable[[float], None]) -> Identification:
    """The rest of `identify`."""
    warnings = pool.warnings + pool.layout_warnings()
    if method == "ls":
        if pool.unit_fault:
            raise InputError(f"{pool.source}: {pool.unit_fault}.")
        result = identify_in_stages(pool.flights, pool.frame)
    else:
        result = identify_jointly(
            pool.flights, pool.model, pool.unit_fault, lambda share: progress(0.3 + 0.7 * share)
        )
    avionics = judge_avionics(pool.flights)
    progress(1.0)
    return msgspec.structs.replace(
        result,
        spans=pool.spans,
        warnings=(*warnings, *result.warnings),
        avionics=avionics.parameters,
        avionics_undetermined=avionics.undetermined,
    )


def surveyed(
    logs: Sequence[FlightLog], frame: Frame, progress: Callable[[float], None]
) -> list[Survey]:
    """Each log, cleaned. Raises `InputError` unless they hold some flight."""
    if not 0 < len(logs) <= MAX_FLIGHTS:
        raise InputError(f"{len(logs)} flights were given. Give from 1 to {MAX_FLIGHTS}.")
    surveys = []
    for log in logs:
        surveys.append(survey(matched_to_frame(log, frame)))
        progress(len(surveys) / len(logs))
    require_flight(surveys)
    return surveys


@dataclass(frozen=True)
class Pool:
    """Flights that can be fitted together. Their model is built when it is first needed."""

    flights: list[Survey]
    frame: Frame
    spans: tuple[Span, ...]  # with those of the logs that are left out
    log_warnings: tuple[str, ...]

    @classmethod
    def of(cls, surveys: Sequence[Survey], frame: Frame, *, whole: bool = False) -> Self:
        """Of long logs it keeps only the parts that are fitted, unless they are wanted `whole`."""
        empty = [f"{one.log.source}: holds no flight" for one in surveys if not one.airtime]
        surveys = pooled(surveys)
        require_flight(surveys)
        flights = [survey for survey in surveys if survey.airtime]
        spans = tuple(span for survey in surveys for span in survey.spans)
        warnings = (*(warning for survey in surveys for warning in survey.warnings), *empty)
        return cls(flights if whole else only_what_is_cut(flights), frame, spans, warnings)

    @property
    def sources(self) -> list[str]:
        return [flight.log.source for flight in self.flights]

    @property
    def source(self) -> str:
        return ", ".join(self.sources)

    @cached_property
    def model(self) -> BodyModel:
        """Raises `InputError` for a vehicle that only idles, or whose flights differ in mass."""
        windows = cut(self.flights)
        model = BodyModel.of(windows, self.frame, find_biases(windows, self.flights))
        require_lift_off(model, self.source)
        require_one_mass(model, self.sources)
        return model

    @property
    def unit_fault(self) -> str | None:
        """Why the rotor speeds cannot be in rad/s, if they cannot."""
        return speed_unit_fault(self.model, self.source)

    @property
    def warnings(self) -> list[str]:
        of_mass = mass_change_warnings(self.model, self.sources)
        return [*self.log_warnings, *of_mass, *filter(None, [self.unit_fault])]

    def layout_warnings(self) -> list[str]:
        """Raises `WrongLayout` where another order or spin of the rotors clearly fits better."""
        return [] if slow_signal(self.flights) else check_layout(self.model, self.source)
