"""How a flight went and, if badly, what came first: for the page and the terminal alike."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gustline.report.learned import weak_rotors
from gustline.report.obstacles import detours
from gustline.report.statuses import GuardEvent, diagnosed, tally
from gustline.report.timeline import Timeline, time_origin
from gustline.report.wording import RESOLUTION, length, sentence, weight
from gustline.sim import Flaw, Flight, Scenario
from gustline.sim.diagnoses import Diagnosis, is_grave
from gustline.vehicle import Array, Status

STRAYED = 1.0
"""[m] from the reference, past which a vehicle is not tracking it."""

WORST_DRIFT = 5.0
"""[m] that a sound estimator may be off by."""

_UNSEEN = 2.0  # m, the same for one that does not wander
_AT_LIMIT = 1e-3  # of full thrust
_LEAD = 5.0  # s before the vehicle leaves its path, in which a cause is looked for
_LAG = 0.5  # s after that, by which the controller may still notice it


@dataclass(frozen=True)
class Change:
    """Something that the scenario did to the vehicle."""

    time: float  # s
    label: str
    words: str
    duration: float = 0.0  # s


def drifts(rmse: float, estimate_rmse: float) -> bool:
    """Whether much of the true error is the estimator's, which no controller can see."""
    return rmse > max(1.25 * estimate_rmse, RESOLUTION)


class Story:
    """Its times are those of the page, which start at 0 if the clock counts from 1970."""

    def __init__(self, flight: Flight) -> None:
        self._flight, self.timeline = flight, Timeline(flight)
        self.distance = np.linalg.norm(flight.errors, axis=1)
        self._width = 2 * flight.setup.vehicle.arm
        self.crash_time = flight.crash.time - time_origin(flight) if flight.crash else None
        scenario, end = flight.setup.scenario, self.timeline.time[-1]
        self._changes = [c for c in _changes(scenario) if c.time <= end] if scenario else []
        self._detours = detours(flight, self.distance > self._width)
        excused = _excused(flight, self.distance, self._width) | self._detours
        own = np.where(excused, 0, np.nan_to_num(self.distance))
        self._worst_step, self._largest = own.argmax(), own.max()
        self.believed_distance = np.linalg.norm(flight.position - flight.reference, axis=1)
        self._largest_believed = np.where(excused, 0, np.nan_to_num(self.believed_distance)).max()

    @property
    def changes(self) -> list[Change]:
        """Those that came in flight."""
        return [change for change in self._changes if change.time > 0]

    @cached_property
    def diagnoses(self) -> list[Diagnosis]:
        origin = time_origin(self._flight)
        return [replace(each, time=each.time - origin) for each in self._flight.diagnoses]

    @property
    def failed(self) -> bool:
        return bool(self._flight.crash) or self.strayed or self._flight.ends_lost

    @property
    def strayed(self) -> bool:
        limit = max(STRAYED, self._width)
        noticed = min(self._largest, self._largest_believed) > limit
        return bool(
            noticed or self._largest > max(limit, _allowed_drift(self._flight.setup.scenario))
        )

    @property
    def when_worst(self) -> str:
        worst = self.timeline.time[np.nan_to_num(self.distance).argmax()]
        return f"at {worst:.2f} s" if self._flight.max_error > RESOLUTION else ""

    @property
    def straying(self) -> str:
        when = self.timeline.time[self._worst_step]
        return f"{length(self._largest)} from the reference at {when:.2f} s"

    @property
    def last_call(self) -> str:
        """Of a flight that ends lost: its last status, and since when."""
        return f"`{self._last_alarm.status}` from {self._last_alarm.start:.2f} s to the end"

    @property
    def _last_alarm(self) -> GuardEvent:
        return next(event for event in reversed(self.timeline.events) if event.alarming)

    @cached_property
    def last_trusted_step(self) -> int:
        """The last before a crash or a final loss of control set in.

        After that the estimates mean little, and the controller may have dropped them.
        """
        flight, time = self._flight, self.timeline.time
        end = time[-1]
        if flight.crash and self._departure is not None:
            end = time[self._departure] + _LAG
        if flight.ends_lost:
            end = min(end, self._last_alarm.start)
        return int(np.flatnonzero(time <= end)[-1])

    @property
    def verdict(self) -> str:
        """The controller's own diagnosis comes first, where it is a grave one."""
        if self.diagnoses and (self.failed or self.alarmed):
            return f"Diagnosis {diagnosed(self.diagnoses[0])} {self._outcome}"
        return self._outcome

    @property
    def alarmed(self) -> bool:
        return any(is_grave(each.status, each.text) for each in self.diagnoses)

    @property
    def _outcome(self) -> str:
        flight = self._flight
        if flight.crash:
            ending = f"Crashed at {self.crash_time:.2f} s: {flight.crash.cause}."
        elif self.strayed:
            ending = f"Strayed {self.straying}."
        elif self.failed:
            ending = f"Control was lost: {self.last_call}."
        else:
            believed = f" By its own estimate, the RMSE was {length(flight.estimate_rmse)}."
            measure = ", by its own estimate of its position" * (flight.true_position is None)
            if (clearance := flight.clearance) is not None:
                return (
                    f"Kept {length(clearance)} clear of the obstacles, and within "
                    f"{length(flight.max_error)} of the reference."
                )
            return (
                f"Tracked the reference to {length(flight.rmse)} RMSE, and to "
                f"{length(flight.max_error)} at worst{measure}."
            ) + believed * drifts(flight.rmse, flight.estimate_rmse)
        return f"{self.lead_up} {ending}" if self._cause else ending

    @property
    def lead_up(self) -> str:
        """The cause of a failure with its time, and when the vehicle left its path."""
        unknown = "" if self.diagnoses else "The recording shows no cause."
        words = sentence(self._cause) if self._cause else unknown
        if self._departure:
            words += f" The vehicle left its path at {self.timeline.time[self._departure]:.2f} s."
        return words.strip()

    def concerns(self) -> Iterator[str]:
        """What qualifies the verdict."""
        flight, events = self._flight, self.timeline.events
        if self.failed and not self._cause and self.lead_up:
            yield self.lead_up
        is_wide = (~self._detours & (self.distance > self._width)).any() or not self._detours.any()
        if is_wide and flight.max_error > self._width and not self.failed:
            yield f"That is more than the vehicle's own width of {length(self._width)}."
        if is_wide and self._largest <= self._width < np.nan_to_num(self.distance).max():
            yield (
                f"Once it was in charge and had reached the reference, it kept within "
                f"{length(self._largest)}."
            )
        if self._largest > max(self._width, 2 * self._largest_believed):
            yield (
                f"By its state estimate it was within {length(self._largest_believed)}, so most "
                "of the error is the estimate's."
            )
        if self.alarmed or any(event.alarming for event in events):
            yield f"{tally(events)}. Each status is explained below."

    @cached_property
    def _departure(self) -> int | None:
        """The step from which it was further off than its own width, until its worst."""
        end = len(self.distance) - 1 if self._flight.crash else self._worst_step
        if not self.distance[end] > self._width:
            return None
        near = np.flatnonzero(self.distance[:end] <= self._width)
        return int(near[-1]) + 1 if near.size else 0

    @cached_property
    def _cause(self) -> str | None:
        return next(self._causes(), None)

    def _causes(self) -> Iterator[str]:
        """What happened as the trouble began, the surest evidence first."""
        flight, time = self._flight, self.timeline.time
        onset = time[-1 if self._departure is None else self._departure]
        for change in sorted(self._changes, key=lambda change: -change.time):
            if onset - _LEAD - change.duration <= change.time <= onset:
                yield change.words
        for rotor, since in weak_rotors(flight, self.last_trusted_step).items():
            if onset - _LEAD <= time[since] <= onset + _LAG:
                yield f"rotor {rotor} was found weak at {time[since]:.2f} s"
        full = at_limits(flight)[1]
        around = np.abs(time - onset) <= _LAG
        if full[around].mean() > 0.5:
            first = time[full & (time >= onset - _LEAD)][0]
            yield f"it ran out of thrust at {first:.2f} s"
        for event in () if self.diagnoses else self.timeline.events:
            if event.alarming and onset - _LEAD <= event.start <= onset + _LAG:
                yield f"the guard reported {event.name} at {event.start:.2f} s"


def _allowed_drift(scenario: Scenario | None) -> float:
    """The true error [m] that is put down to the estimator, where the estimate shows none."""
    if scenario is None or scenario.replay:
        return WORST_DRIFT
    return min(WORST_DRIFT, _UNSEEN + 6 * (scenario.estimator.wander if scenario.estimator else 0))


def _excused(flight: Flight, distance: Array, width: float) -> np.ndarray:
    """The steps whose error is no fault: another is in charge, or it is still on its way.

    It sets out at the start, at each handover, and when the reference leaps.
    """
    steps = np.arange(len(distance))
    disengaged = flight.status == Status.DISENGAGED.value
    leaps = np.linalg.norm(np.diff(flight.reference, axis=0), axis=1) > STRAYED
    start = np.maximum.accumulate(np.where(np.r_[True, leaps | disengaged[:-1]], steps, 0))
    arrival = np.maximum.accumulate(np.where(distance <= width, steps, -1))
    excused = disengaged | ((arrival < start) & (distance <= distance[start] + width))
    # It is not on its way if it stays off for long, and never comes.
    if flight.time[-1] - flight.time[start[-1]] > _LEAD and arrival[-1] < start[-1]:
        excused[start[-1] :] = disengaged[start[-1] :]
    return excused


def at_limits(flight: Flight) -> tuple[np.ndarray, np.ndarray]:
    """For each step: whether a rotor was at idle, and whether one was at full thrust."""
    fractions, idle = flight.thrust_fractions, flight.setup.vehicle.motor.idle_fraction
    return fractions.min(axis=1) <= idle + _AT_LIMIT, fractions.max(axis=1) >= 1 - _AT_LIMIT


def _changes(scenario: Scenario) -> Iterator[Change]:
    if (fault := scenario.rotor_fault) and fault.health < 1:
        share = f"{1 - fault.health:.0%} of" if fault.health else "all"
        when = f"over {fault.duration:g} s from" if fault.duration else "at"
        words = f"rotor {fault.rotor} lost {share} its thrust {when} {fault.time:.2f} s"
        yield Change(fault.time, "rotor fault", words, fault.duration)
    if (payload := scenario.payload) and payload.mass:
        load = f"a payload of {weight(payload.mass)}"
        yield Change(payload.pick_up, "payload", f"it took on {load} at {payload.pick_up:.2f} s")
        if payload.drop is not None:
            yield Change(payload.drop, "drop", f"it dropped {load} at {payload.drop:.2f} s")
    if (order := scenario.rotor_order) and list(order) != sorted(order):
        yield Change(0.0, "rotor order", "its rotors were in a wrong order")
    for signal in ("position", "attitude", "velocity", "body_rates", "specific_force"):
        if (flaw := getattr(scenario.signals, signal, None)) and (fate := _fate(flaw)):
            words = f"its {signal.replace('_', ' ')} {fate} at {flaw.start:.2f} s"
            yield Change(flaw.start, "signal fault", words)


def _fate(flaw: Flaw) -> str | None:
    """None for a flaw that is mild and always there, as a real estimator's are."""
    if flaw.stuck:
        return "got stuck"
    if flaw.wrong_frame or flaw.order not in ("xyz", "wxyz") or set(flaw.scale) != {1}:
        return "came in a wrong frame or unit"
    return ("went missing" if flaw.absent else "went wrong") if flaw.start else None
