"""A heading that is far off, found from the direction in which the vehicle answers a quick tilt.

The filter cannot be left to find it. In a turn, a drag that it has not learned yet pushes across
the acceleration as a wrong heading does, and it would be turned by tens of degrees. But drag
follows the velocity, so it has little part in the quick changes of the acceleration.
"""

import casadi as ca

from gustline import jit
from gustline.control.model.symbols import clip, followed

_QUICK = 0.1  # s, of each of a low-pass filter and two high-pass ones
_MEMORY = 1.5  # s, of the fit
_FAINT = 0.08  # m/s² RMS of quick acceleration, at which half of the fitted angle is believed
_MOST_ANSWER = 1.5  # times the thrust's acceleration; more has another cause, and counts against it
_CHANCE = 0.1  # rad, which gusts alone may give
_TURNING_TIME = 0.2  # s, in which the heading takes up the rest
_SLOW_TURNING = 0.3  # of the slower acceleration, which counts against the fit


class CompassMemory(jit.Record):
    """Horizontal, in the world frame. The columns are the thrust's and the vehicle's."""

    smooth = jit.field("m/s² and m/s", 2, 2)
    slow = jit.field("m/s²", 2, 2)  # of the smooth accelerations
    slower = jit.field("m/s²", 2, 2)  # of what that leaves
    power = jit.field("m²/s⁴")  # of the thrust's quick acceleration
    across = jit.field("m²/s⁴")  # the vehicle's, crossed with that
    turn = jit.field("rad")  # that is to be added to the heading's offset in this step


def update(
    memory: CompassMemory, thrust: ca.SX, velocity: ca.SX, elapsed: ca.SX, heeded: ca.SX
) -> None:
    past = memory.symbols
    smooth = followed(past.smooth, ca.horzcat(thrust[:2], velocity[:2]), elapsed, _QUICK)
    both = ca.horzcat(smooth[:, 0], (velocity[:2] - smooth[:, 1]) / _QUICK)
    slow = followed(past.slow, both, elapsed, _QUICK)
    slower = followed(past.slower, both - slow, elapsed, _QUICK)
    asked, done = ca.horzsplit(heeded * (both - slow - slower))
    power = ca.fmax(ca.sumsqr(asked), ca.sumsqr(done / _MOST_ANSWER))
    power += ca.sumsqr(_SLOW_TURNING * slower[:, 0])
    power = followed(past.power, power, elapsed, _MEMORY)
    across = followed(past.across, asked[1] * done[0] - asked[0] * done[1], elapsed, _MEMORY)
    angle = across / (power + _FAINT**2)
    turn = heeded * followed(0, angle - clip(angle, -_CHANCE, _CHANCE), elapsed, _TURNING_TIME)
    memory.update(
        smooth=smooth,
        slow=slow,
        slower=slower,
        power=power,
        across=across - turn * power,
        turn=turn,
    )
