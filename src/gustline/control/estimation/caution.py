"""How much more a change of torque is to cost while the filter is unsure.

With the rotors commanded, a wrong rate or gain acts unseen for one delay, and no loop on board
makes up for it.
"""

import casadi as ca

from gustline import jit
from gustline.control.estimation.state import FilterState

_USUAL_DELAY = 0.04  # s, behind which either of the next two doubts doubles the cost
_RASH_RATE, _RASH_GAIN = 0.035, 0.09  # rad/s, and of the gain's logarithm
_UNSEEN_RATE = 0.2  # rad/s; more doubt comes of a gap in the readings, which needs a firm answer


def caution(state: FilterState, period: ca.SX) -> ca.SX:
    rates = ca.fmin(jit.read(state.variances("body_rates"))[0], _UNSEEN_RATE**2) / _RASH_RATE**2
    gain = jit.read(state.variances("torque_gain"))[0] if state.learning else 0
    unseen = state.step.symbols.delay + period / 2
    return (unseen / _USUAL_DELAY) ** 2 * (rates + gain / _RASH_GAIN**2)
