"""Running values that no input can leave unsound."""

import casadi as ca

from gustline import jit

_HUGE = 1e30


def lasting(time: ca.SX, holds: ca.SX, elapsed: ca.SX, most: float) -> ca.SX:
    """A timer that runs up while something holds, and down while it does not."""
    return ca.fmin(ca.fmax(time + ca.if_else(holds, elapsed, -elapsed), 0), most)


def remember(record: jit.Record, **values: ca.SX) -> None:
    record.update(**{name: ca.if_else(ca.fabs(v) < _HUGE, v, 0) for name, v in values.items()})
