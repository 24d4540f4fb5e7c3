"""A rehearsal's verdict: whether it passed, by what margins, and what to change."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import msgspec

from gustline.files import InputError
from gustline.report.page import Row, Table
from gustline.report.results import Outcome, Results
from gustline.report.wording import counted, length, listed, percent, sentence

AS_STATED, TOGETHER = "as stated", "together"

_DELAY_GAP = 0.02  # s between the stated and the true delay, which is worth a word
_GENTLER = "raise `weights.input_rate` tenfold"
_CURES = {
    AS_STATED: "Slow the path, or widen the settings' `limits`. Replay the flight to see why.",
    TOGETHER: f"No one error is to blame. Slow the path, or {_GENTLER}.",
    "longer delay": f"Measure the delay and state all of it. Shorten it, or {_GENTLER}.",
    "shorter delay": f"Measure the delay, and state no more than that. Or {_GENTLER}.",
    "mass": "Lighten the vehicle, or slow the path.",
    "more inertia": f"Identify the inertia from a brisk flight, or {_GENTLER}.",
    "less inertia": f"Identify the inertia from a brisk flight, or {_GENTLER}.",
    "lag": f"Identify the motors' lag and `rate_time_constant` from a log, or {_GENTLER}.",
    "wind": "Fly in calmer air, and give that as --max-wind. Or slow the path.",
}


@dataclass(frozen=True)
class Margin:
    """How far one error alone may grow."""

    trial: str
    flights: Sequence[Outcome]  # by rising size

    @property
    def failure(self) -> Outcome | None:
        return next((outcome for outcome in self.flights if outcome.failed), None)

    @property
    def held(self) -> Outcome | None:
        """The last flight before the first that failed."""
        limit = size(self.failure) if self.failure else math.inf
        return next((o for o in reversed(self.flights) if size(o) < limit), None)


def size(outcome: Outcome) -> float:
    """Of its errors, in multiples of the expected ones."""
    return float(outcome.case.factors["size"])


def largest_error(outcome: Outcome) -> float:
    """By the controller's estimate [m], since no controller can mend that estimate's drift."""
    return outcome.score.estimate_max_error or 0.0


def why(outcome: Outcome) -> str:
    """How a flight failed, and what the controller took to be the cause."""
    words = f"With {outcome.case.conditions}, {outcome.score.cause}."
    return f"{words} {outcome.score.diagnosis}".strip()


class Verdict:
    def __init__(self, results: Results) -> None:
        outcomes, premises = results.outcomes, results.plan.premises
        if premises is None or not {"trial", "size"} <= outcomes[0].case.factors.keys():
            raise InputError("these results are not those of a rehearsal. Rehearse again.")
        self.premises, self.tolerance = premises, results.plan.tolerance or math.inf
        self.required = [outcome for outcome in outcomes if size(outcome) <= 1]
        """The flights that must all succeed."""
        self.failures = sorted((o for o in outcomes if o.failed), key=_order_of_failure)
        """The one with the least errors first."""
        self.missed = sum(outcome.failed for outcome in self.required)
        self.passed = not (self.missed or premises.overload)
        trials = dict.fromkeys(_trial(outcome) for outcome in outcomes)
        self.margins = [
            Margin(trial, sorted((o for o in outcomes if _trial(o) == trial), key=size))
            for trial in trials
            if trial not in (AS_STATED, TOGETHER)
        ]

    @property
    def summary(self) -> str:
        flights = f"{counted(len(self.required), 'flight')} with the errors to be expected"
        if overload := self.premises.overload:
            return f"The path is beyond the vehicle's thrust: {overload}."
        if self.missed:
            return f"{self.missed} of {flights} failed."
        return f"All {flights} kept within {length(self.worst_error)} of the path."

    @property
    def worst_error(self) -> float:
        return max(map(largest_error, self.required), default=math.nan)

    @property
    def first_failure(self) -> str:
        if self.failures:
            return why(self.failures[0])
        most = max((size(margin.flights[-1]) for margin in self.margins), default=1)
        return f"Nothing, with any one error at up to {most:g} times its expected size."

    @property
    def setting(self) -> str:
        given = self.premises
        delay = f"a delay of {1e3 * given.true_delay:.0f} ms"
        if abs(given.true_delay - given.stated_delay) > 5e-4:
            delay += f", stated as {1e3 * given.stated_delay:.0f} ms"
        return f"scenario {given.avionics}, {given.actuation} at {given.rate:g} Hz, {delay}"

    @property
    def changes(self) -> list[str]:
        """What to change, the surest first. Empty if it passed."""
        if self.passed:
            return []
        known = list(self._known_faults())
        first = _trial(self.failures[0]) if self.failures else None
        if first and not (known and first == AS_STATED) and not self.premises.overload:
            known.append(_CURES.get(first, _CURES[TOGETHER]))
        return known

    def _known_faults(self) -> Iterator[str]:
        """Those that show without a flight."""
        given = self.premises
        if abs(gap := given.true_delay - given.stated_delay) > _DELAY_GAP:
            yield (
                f"The delay is {1e3 * abs(gap):.0f} ms {'longer' if gap > 0 else 'shorter'} than "
                f"the controller is told. State it with --delay {given.true_delay:g}"
                f"{', or better, shorten it' * (gap > 0)}."
            )
        if given.overload or given.slowing > 1:
            speed = f", at up to {given.top_speed / given.slowing:.2g} m/s" * (
                given.top_speed > 0.1
            )
            yield f"Leave thrust for corrections: take {given.slowing:.2f} times as long{speed}."
        if given.starts_moving:
            yield "The path starts in motion, and the vehicle in hover. Start it at rest."

    def cautions(self) -> Iterator[str]:
        if self.premises.ends_moving:
            yield "The path ends in motion, so the vehicle will overshoot its end. End it at rest."
        if guessed := self.premises.guessed:
            yield sentence(
                f"guessed, and so perhaps further off than any flight here: {listed(guessed)}"
            )

    @property
    def table(self) -> Table:
        rows = [
            Row(
                [
                    margin.trial,
                    margin.held.case.conditions if margin.held else "–",
                    margin.failure.case.conditions if margin.failure else "–",
                    length(largest_error(margin.held)) if margin.held else "–",
                ]
            )
            for margin in self.margins
        ]
        note = "Each error alone, at 1, 2 and 4 times its expected size. The first must be borne."
        note += " The largest error is that at the size which it bears."
        header = ("Error", "Bears", "Fails with", "Largest error")
        return Table("Margins", header, rows, note, text_columns=3)


def lines(results: Results) -> Iterator[str]:
    verdict = Verdict(results)
    labelled = [
        ("PASSED" if verdict.passed else "FAILED", verdict.summary),
        ("Rehearsed", f"{results.plan.name}, {verdict.setting}"),
        ("Tolerance", length(verdict.tolerance)),
        ("Thrust", f"the path needs {percent(verdict.premises.thrust)} of a rotor's, without drag"),
        ("Fails first", verdict.first_failure),
        *(("Replay", outcome.case.command) for outcome in verdict.failures[:1] if verdict.missed),
        *(("Change", words) for words in verdict.changes),
        *(("Caution", words) for words in verdict.cautions()),
    ]
    yield from (f"{label:<15}{words}" for label, words in labelled)
    yield ""
    yield from verdict.table.lines()


def as_json(results: Results) -> str:
    """One object, in SI units. A number that is not finite becomes null."""
    verdict = Verdict(results)

    def flight(outcome: Outcome | None) -> dict[str, object] | None:
        if outcome is None:
            return None
        score = outcome.score
        return outcome.case.factors | {
            "max_error": largest_error(outcome),
            "cause": score.cause or None,
            "diagnosis": score.diagnosis or None,
            "command": outcome.case.command,
        }

    summary = {
        "passed": verdict.passed,
        "summary": verdict.summary,
        "flights": len(verdict.required),
        "failures": verdict.missed,
        "max_error": verdict.worst_error,
        "tolerance": verdict.tolerance,
        "premises": verdict.premises,
        "margins": {
            m.trial: {"bears": flight(m.held), "fails": flight(m.failure)} for m in verdict.margins
        },
        "fails_first": flight(next(iter(verdict.failures), None)),
        "changes": verdict.changes,
        "cautions": list(verdict.cautions()),
    }
    return msgspec.json.encode(summary).decode()


def _trial(outcome: Outcome) -> str:
    return str(outcome.case.factors["trial"])


def _order_of_failure(outcome: Outcome) -> tuple[float, bool, float]:
    """One error alone tells more than several at once."""
    return size(outcome), _trial(outcome) == TOGETHER, -largest_error(outcome)
