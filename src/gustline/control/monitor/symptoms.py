"""Which causes the present evidence fits, by how grave each is."""

from gustline import jit
from gustline.control.monitor.agreement import AgreementMemory
from gustline.control.monitor.blame import Evidence
from gustline.control.monitor.conduct import ConductMemory
from gustline.control.monitor.diagnosis import Cause
from gustline.control.monitor.stuck import StuckMemory
from gustline.control.monitor.swinging import SwingingMemory
from gustline.control.signals import Estimate, Verdict

_SHAKEN_FOR = 4.0  # s, by when gentler feedback would have calmed it
_CAUGHT_IN = 0.6  # s; a rotor that weakens shakes it briefly, and what that teaches is right
_FAR_LONGER = 0.03  # s; a proof of less only undoes a delay that was wrongly learned
_DISAGREEING = (Cause.VELOCITY, Cause.GYROSCOPE, Cause.ACCELEROMETER, Cause.ROTOR_SPEEDS)


class Signs:
    def __init__(
        self, seen: ConductMemory, *, tumbles: jit.Value, blocked: jit.Value, maybe_late: jit.Value
    ) -> None:
        self._seen, self._tumbles = seen, tumbles
        self.blocked, self.maybe_late = blocked, maybe_late
        self.astray = (seen.astray & ~blocked) | seen.drops
        self.falls = seen.falls | (seen.drops & seen.burdened)
        self.short = seen.saturated | (seen.catching_up_for > 0)
        """Of thrust."""

    def harmful(
        self, stuck: StuckMemory, agreed: AgreementMemory, swing: SwingingMemory, verdict: Verdict
    ) -> Evidence:
        """Those that make it `DEGRADED`."""
        seen = self._seen
        shakes = (seen.shakes & self._tumbles) | (seen.shaking_for > _CAUGHT_IN)
        position, attitude, velocity, rates = (stuck.stuck[i] for i in range(4))
        return {
            Cause.UNKNOWN: shakes | (verdict.excess_delay > 0),
            Cause.FORCE: seen.forced,
            Cause.SWINGING: swing.swings,
            Cause.SHAKING: seen.shakes & ~seen.burdened,  # else a rotor may be weak
            Cause.LATE: verdict.excess_delay > _FAR_LONGER,
            Cause.BLOCKED: self.blocked,
            **{cause: agreed.doubted_for[i] > 0 for i, cause in enumerate(_DISAGREEING)},
            Cause.STUCK_MOTION: velocity + rates > 0,
            Cause.STUCK_POSE: position + attitude > 0,
        }

    def fatal(self) -> Evidence:
        """Those that make it `OUT_OF_CONTROL`."""
        seen, tumbles, falls = self._seen, self._tumbles, self.falls
        shaken = seen.shaking_for > _SHAKEN_FOR
        # A long delay, or rotors that work against each other, waste lift too.
        heavy = ((falls | tumbles) & seen.laden) | (falls & ~self.maybe_late)
        return {
            Cause.UNKNOWN: self.astray | shaken | falls | tumbles,
            Cause.SHAKING: shaken & ~seen.burdened,
            Cause.TUMBLING: tumbles & ~seen.laden,
            Cause.HEAVY: heavy & ~seen.disobeys,
        }

    def passing(self, estimate: Estimate, verdict: Verdict, upset: jit.Value) -> Evidence:
        """Those of the other statuses."""
        short = self.short & ~self.maybe_late  # an oscillation saturates the rotors too
        return {
            Cause.UPSET: upset,
            Cause.GROUND: estimate.struck | verdict.grounded,
            Cause.REJECTED: ~estimate.accepted & ~estimate.first,
            Cause.JUMP: verdict.reset,
            Cause.STRAINED: short,
            Cause.PATH: short & self._seen.demanding,
            Cause.MISSING: estimate.lost,
        }
