"""Which cause to name for a spell of trouble, in which one symptom brings on the next."""

from functools import reduce

from gustline import jit
from gustline.control.monitor.diagnosis import Cause, code

Evidence = dict[Cause, jit.Value]

_EARLY, _AT_ONCE = 1.5, 0.3  # s in which a cause can still be the first, and tumbling can
_REFUTED = 0.6  # s, by when a delay that was put right can make nothing tumble
_OF_ANY_TUMBLE = Cause.VELOCITY, Cause.ACCELEROMETER, Cause.ROTOR_SPEEDS, Cause.BLOCKED
_OF_ANY_FALL = Cause.BLOCKED, Cause.SWINGING
_OF_A_WALL = Cause.SWINGING, Cause.SHAKING


class BlameMemory(jit.Record):
    spell = jit.field("s")  # for which the status has been DEGRADED or OUT_OF_CONTROL
    cause = jit.field("place in CAUSES")  # of this spell
    tumbled_for = jit.field("s")  # in it
    disputed = jit.flag()  # two causes fit, such as a long delay and a failed rotor


def likeliest(evidence: Evidence) -> jit.Value:
    """Of the causes that hold, as its place in `CAUSES`."""
    codes = (jit.select(holds, float(code(cause)), 0.0) for cause, holds in evidence.items())
    return reduce(jit.maximum, codes)


def blame(
    memory: BlameMemory,
    harmful: Evidence,
    fatal: Evidence,
    elapsed: jit.Value,
    *,
    degraded: jit.Value,
    lost: jit.Value,
    astray: jit.Value,
    maybe_late: jit.Value,
) -> jit.Value:
    """As a place in `CAUSES`. A lost vehicle soon shows every symptom, so the first ones stand."""

    def is_(cause: Cause) -> jit.Value:
        return memory.cause.equals(code(cause))

    troubled, tumbles = degraded | lost, fatal[Cause.TUMBLING]
    memory.spell = jit.select(troubled, memory.spell + elapsed, 0.0)
    memory.tumbled_for = jit.select(
        lost, memory.tumbled_for + jit.select(tumbles, elapsed, 0.0), 0.0
    )
    harmful = harmful | {c: harmful[c] & (memory.tumbled_for <= 0) for c in _OF_ANY_TUMBLE}
    harmful[Cause.ACCELEROMETER] &= ~lost
    harmful |= {c: harmful[c] & (~lost | is_(c)) for c in _OF_ANY_FALL}
    harmful |= {c: harmful[c] & ~is_(Cause.BLOCKED) for c in _OF_A_WALL}
    harm = likeliest(harmful)
    likely = jit.maximum(harm, likeliest(fatal))
    # Rotors that work against each other lack lift too, before the vehicle tumbles.
    limit = jit.select(likely.equals(code(Cause.TUMBLING)) & ~is_(Cause.HEAVY), _AT_ONCE, _EARLY)
    early = (memory.spell < limit) | (memory.cause <= code(Cause.FORCE))
    cause = jit.select(early, jit.maximum(memory.cause, likely), memory.cause)
    cause = jit.select(~early & ~lost & (harm > code(Cause.FORCE)), harm, cause)
    refuted = cause.equals(code(Cause.SHAKING)) & harmful[Cause.UNKNOWN] & ~harmful[Cause.SHAKING]
    cause = jit.select(refuted, code(Cause.UNKNOWN), cause)
    memory.cause = jit.select(troubled, cause, 0.0)

    either = is_(Cause.TUMBLING) & maybe_late
    either |= is_(Cause.LATE) & (memory.tumbled_for > 0) & (memory.spell > _REFUTED)
    either |= is_(Cause.SHAKING) & ((memory.tumbled_for > 0) | astray)
    # A reading that is set aside does not make the vehicle fall or stray.
    aside = is_(Cause.ACCELEROMETER) | is_(Cause.STUCK_MOTION)
    either |= aside & (fatal[Cause.HEAVY] | astray)
    turning = is_(Cause.TUMBLING) | is_(Cause.LATE) | is_(Cause.SHAKING)
    memory.disputed = lost & (memory.disputed | either) & (turning | aside)
    return jit.select(memory.disputed, code(Cause.UNKNOWN), memory.cause)
