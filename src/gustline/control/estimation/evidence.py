"""When the motion tells of a sensor's fault, and when it only seems to.

A wrong heading and a late velocity each multiply the acceleration. In hover that is only the
controller's answer to the filter's own errors, which would pass for evidence and turn the heading
by tens of degrees. So they are learned only while the vehicle really accelerates. Even then a wrong
heading can mimic drag, so a large one is left to `compass`.
"""

import casadi as ca

from gustline import jit
from gustline.control.estimation.kalman import Kalman
from gustline.control.model.symbols import clip, followed

_TELLS_HEADING, _TELLS_LAG = 1.0, 0.7  # m/s², the least accelerations that are more than jitter
_TELLS_SCALE = 0.15  # m/s; a lower speed may be only the filter's own error
# In a hard manoeuvre the model's own errors would pass for a lag of the position, and lose it.
_HARD, _HARD_FOR = 4.0, 4.0  # m/s², and s of waiting for each e-fold beyond that
_VIOLENT = 8.0  # m/s², likewise where the path does not ask for it; a lag's own rocking is less
_AFTER_TROUBLE = 2.2  # s; a swinging load would pass for such a lag too
_SMOOTHING, _SURGE_MEMORY = 0.2, 0.15  # s
_USUAL_HEADING = 0.04  # rad
_YOUTH = 2.0  # s, in which the mass is in doubt, so that a late velocity could start a bounce
_HEADING_DRIFT = 3e-3  # rad/√s
_STARTLING, _SURPRISE_MEMORY, _STARTLED_FOR = 2.0, 0.08, 0.3  # standard deviations, s and s
_TUMBLING = 2.5  # rad/s of roll and pitch, which is as startling
_RELEASE = 0.5  # s, over which that doubt is given to the filter


class EvidenceMemory(jit.Record):
    acceleration = jit.field("m/s², world frame", 3)
    surging = jit.field("m²/s⁴", 3)  # the power of what is too quick for a tangent to the lag
    age = jit.field("s")
    telling = jit.field("1")  # of the lag: from 0 in hover to 1
    wary_for = jit.field("s")  # more, in which the position's lag is not learned
    released = jit.field("rad²")
    surprise = jit.field("standard deviations", 2)  # the recent mean, along x and y
    startled = jit.field("1")  # the most of its square lately, over what is startling
    composure = jit.field("1")  # from 1 to 0 as that grows


def _telling(motion: ca.SX, least: float) -> ca.SX:
    return clip(ca.sumsqr(motion) / least**2 - 1, 0, 1)


def tells_scale(velocity: ca.SX) -> ca.SX:
    """From 0 in hover to 1."""
    return _telling(velocity[:2], _TELLS_SCALE)


def tumbles(rates: ca.SX) -> ca.SX:
    """Far below 1 in an orderly flight, and far above it in a tumble."""
    return (ca.sumsqr(rates[:2]) / _TUMBLING**2) ** 2


def update(
    memory: EvidenceMemory,
    kalman: Kalman,
    places: dict[str, slice],
    up: ca.SX,
    acceleration: ca.SX,
    elapsed: ca.SX,
    knows_drag: bool,
) -> None:
    """`up` is in the body frame. A turn about it, with the opposite offset, reads the same.

    In a turn a wrong heading looks like drag, so only a filter that `knows_drag` may blame it.
    """
    past = memory.symbols
    smooth = followed(past.acceleration, acceleration, elapsed, _SMOOTHING)
    quick = (past.age < _YOUTH) * (acceleration - smooth)
    turning = knows_drag * _telling(smooth[:2], _TELLS_HEADING) * elapsed
    released = turning / _RELEASE * (_USUAL_HEADING**2 - past.released)
    entries = [*range(places["attitude"].start, places["attitude"].stop), places["heading"].start]
    kalman.add_doubt(entries, ca.vertcat(-up, 1), released + turning * _HEADING_DRIFT**2)
    memory.update(
        wary_for=ca.fmax(past.wary_for - elapsed, _wait(ca.norm_2(acceleration) / _VIOLENT)),
        acceleration=smooth,
        surging=followed(past.surging, quick**2, elapsed, _SURGE_MEMORY),
        age=ca.fmin(past.age + elapsed, _YOUTH),
        telling=_telling(smooth, _TELLS_LAG),
        released=past.released + released,
    )


def note_demands(memory: EvidenceMemory, demand: ca.SX, degraded: ca.SX) -> None:
    """`demand` is the path's acceleration [m/s²]."""
    wait = ca.fmax(_wait(demand / _HARD), degraded * _AFTER_TROUBLE)
    memory.update(wary_for=ca.fmax(memory.symbols.wary_for, wait))


def _wait(hardness: ca.SX) -> ca.SX:
    return _HARD_FOR * ca.log(ca.fmax(hardness, 1))


def note_surprise(memory: EvidenceMemory, surprise: ca.SX, rates: ca.SX, elapsed: ca.SX) -> None:
    """The tilt that answers a sudden push would pass for a lever that caused it.

    So would what the model misses in a tumble that it is handed.
    """
    past = memory.symbols
    mean = followed(past.surprise, surprise, elapsed, _SURPRISE_MEMORY)
    fading = followed(past.startled, 0, elapsed, _STARTLED_FOR)
    startled = ca.fmax(fading, ca.sumsqr(mean) / _STARTLING**2)
    startled = ca.fmax(startled, tumbles(rates))
    memory.update(surprise=mean, startled=startled, composure=1 / (1 + startled**2))
