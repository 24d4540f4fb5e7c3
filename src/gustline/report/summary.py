"""A flight's outcome, for people and for programs."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np

from gustline.control import Belief
from gustline.report.learned import findings
from gustline.report.statuses import diagnosed, tally
from gustline.report.story import Story, drifts
from gustline.report.timeline import time_origin
from gustline.report.wording import length
from gustline.sim.flight import Flight
from gustline.vehicle.attitudes import to_body

_MOST_DIAGNOSES = 3
_LEARNED = ("wind", "wind_std", "mass", "mass_std", "rotor_health", "rotor_health_std")


def as_json(flight: Flight, belief: Belief) -> str:
    """One object, in SI units. A number that is not finite becomes null."""
    learned = {name: getattr(belief, name) for name in _LEARNED}
    summary: dict[str, Any] = {
        "rmse": flight.rmse,
        "max_error": flight.max_error,
        "estimate_rmse": flight.estimate_rmse,
        "wobble": flight.wobble,
        "roughness": flight.roughness,
        **({} if flight.clearance is None else {"clearance": flight.clearance}),
        "duration": float(flight.time[-1] - time_origin(flight)),
        "steps": len(flight.time),
        "step_time": {"median": np.median(flight.step_time), "max": flight.step_time.max()},
        "statuses": Counter(flight.status),
        "failed": Story(flight).failed,
        "crash": flight.crash,
        "diagnoses": flight.diagnoses,
        "learned": learned | {"weak_rotors": belief.weak_rotors},
    }
    return msgspec.json.encode(summary, enc_hook=lambda array: array.tolist()).decode()


def as_lines(flight: Flight, belief: Belief) -> Iterator[tuple[str, str]]:
    """Labels and their text, the verdict first."""
    setup, microseconds, story = flight.setup, flight.step_time * 1e6, Story(flight)
    if flight.crash:
        yield "CRASHED", f"at {story.crash_time:.2f} s: {flight.crash.cause}"
    elif story.strayed:
        yield "STRAYED", story.straying
    elif story.failed:
        yield "LOST CONTROL", story.last_call
    for diagnosis in story.diagnoses[:_MOST_DIAGNOSES]:
        yield "Diagnosis", diagnosed(diagnosis)
    if story.failed and story.lead_up:
        yield "Cause", story.lead_up
    pilot = f"controller {setup.controller}" if setup.controller else f"learner {setup.learner}"
    yield (
        "Flight",
        f"{setup.vehicle.name}, {story.timeline.time[-1]:.1f} s, {pilot}, "
        f"simulator {setup.simulator}",
    )
    if stand_ins := setup.vehicle.stand_ins:
        yield "Guessed", f"{', '.join(stand_ins)}: the plant shares these, so they go untested"
    believed = f", and {length(flight.estimate_rmse)} by its estimate"
    believed *= drifts(flight.rmse, flight.estimate_rmse)
    measure = " by its estimate" if flight.true_position is None else believed
    yield "RMSE", length(flight.rmse) + measure
    yield "Largest error", f"{length(flight.max_error)} {story.when_worst}".rstrip()
    if (clearance := flight.clearance) is not None:
        yield "Least clearance", f"{clearance:.3f} m"
    yield "Wobble", f"{flight.wobble:.3f} rad/s"
    yield "Step time", f"{np.median(microseconds):.0f} µs median, {microseconds.max():.0f} µs worst"
    if events := story.timeline.events:
        yield "Guard", tally(events)
    if (step := story.last_trusted_step) == len(flight.time) - 1:
        yield from _learned(flight, belief)
    elif learned := findings(flight, step):
        yield "Learned", f"as of {story.timeline.time[step]:.1f} s"
        yield from ((finding.subject, finding.words) for finding in learned)


def _learned(flight: Flight, belief: Belief) -> Iterator[tuple[str, str]]:
    if belief.wind is not None and belief.wind_std is not None:
        wind, band = (", ".join(f"{x:z.2f}" for x in v) for v in (belief.wind, 2 * belief.wind_std))
        yield "Wind", f"({wind}) ± ({band}) m/s"
    if belief.mass is not None and belief.mass_std is not None:
        digits = max(3 - math.floor(math.log10(flight.setup.vehicle.mass)), 0)
        yield "Mass", f"{belief.mass:.{digits}f} ± {2 * belief.mass_std:.{digits}f} kg"
    if (health := belief.rotor_health) is not None:
        weak = [f"rotor {i} is weak, at {health[i]:.0%}" for i in belief.weak_rotors]
        yield "Rotors", "; ".join(weak) or "none is weak"
    # Quoted at the fastest forward or sideways airspeed, where the learner has seen the drag.
    airspeeds = _body_airspeeds(flight)[:, :2]
    step, axis = np.unravel_index(np.abs(airspeeds).argmax(), airspeeds.shape)
    airspeed = airspeeds[step, axis]
    if abs(airspeed) > 0.5 and (drag := belief.drag(int(axis), np.array([airspeed]))) is not None:
        force, std = -drag[0][0] * np.sign(airspeed), drag[1][0]
        place = f"{abs(airspeed):.1f} m/s along the body's {'xy'[axis]} axis"
        yield "Drag", f"{force:.3g} ± {2 * std:.2g} N at {place}"


def _body_airspeeds(flight: Flight) -> np.ndarray:
    velocity = flight.velocity if flight.true_velocity is None else flight.true_velocity
    air = velocity if flight.wind is None else velocity - flight.wind[-1]
    return to_body(flight.quaternion_wxyz, air)
