"""Running values that no input can leave unsound."""

import math

import casadi as ca

from gustline import jit

_HUGE = 1e30


def lasting(time: ca.SX, holds: ca.SX, elapsed: ca.SX, most: float) -> ca.SX:
    """A timer that runs up while something holds, and down while it does not."""
    return ca.fmin(ca.fmax(time + ca.if_else(holds, elapsed, -elapsed), 0), most)


def latched(was: ca.SX, power: ca.SX, ends: float) -> ca.SX:
    """It holds from a power of 1 until the amplitude is below `ends`."""
    return power > ca.if_else(was, ends**2, 1)


def remember(record: jit.Record, **values: ca.SX) -> None:
    """Update the record, with 0 in place of what is not finite."""
    if jit.target().lanes > 1:
        record.update(**{n: ca.if_else(ca.fabs(v) < _HUGE, v, 0) for n, v in values.items()})
        return
    # Packed fields lie end to end, and one loop over them spares a small processor's flash.
    record.update(**values)
    first, *_, last = record.views.values()
    entries = jit.View((last.offset + math.prod(last.shape) - first.offset,), (1,), first.offset)
    for i in jit.loop(len(entries)):
        entries[i] = jit.select(abs(entries[i]) < _HUGE, entries[i], 0.0)
