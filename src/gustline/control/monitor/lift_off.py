"""Has the vehicle left the ground?

At about hover thrust nothing shows the ground, yet it keeps the vehicle from turning, which would
teach the filter a slow and late rate loop. So a take-off is taken to begin on the ground.
"""

import casadi as ca

from gustline import jit
from gustline.control.signals import Estimate, Targets, Verdict
from gustline.vehicle.dynamics import POSITION, VELOCITY

_RISEN = 0.01  # m; any later, and a wind would go unanswered
_CLEAR = 0.1  # m beyond an arm's length; below that a foot may strike the ground again
_STILL = 0.3  # m/s; one that is faster flies, or is dragged, and needs what it has learned
_LONGEST = 1.0  # s, after which only learning may lift a vehicle that is heavier than stated
_SPIN_UP, _TOO_WEAK = 0.25, 2.5  # s, and the m/s² of sinking that the thrust would leave


class LiftOffMemory(jit.Record):
    was_asked = jit.flag()
    ground = jit.field("m")
    lifting_for = jit.field("s")  # more, at most
    skims = jit.flag()  # it takes off, and is not yet clear of the ground
    touched = jit.flag()  # surely, and it has not left the ground since


def update(
    memory: LiftOffMemory,
    estimate: Estimate,
    targets: Targets,
    verdict: Verdict,
    has_flown: jit.Value,
    arm: ca.SX,
) -> None:
    height, velocity = estimate.state[POSITION][2], estimate.state[VELOCITY]
    begins = targets.takes_off & ~memory.was_asked & (verdict.grounded | ~has_flown)
    begins &= sum(velocity[i] * velocity[i] for i in range(3)) < _STILL**2
    memory.was_asked = targets.takes_off
    with jit.when(begins):
        memory.ground, memory.lifting_for = height, _LONGEST
    # What the height does while the rotors spin up is the estimator's noise.
    with jit.when((memory.lifting_for > _LONGEST - _SPIN_UP) & (estimate.sink > _TOO_WEAK)):
        memory.ground = height
    lifting = targets.takes_off & (abs(height - memory.ground) < _RISEN)
    memory.lifting_for = jit.select(lifting, memory.lifting_for - estimate.elapsed, 0.0)
    memory.skims = (memory.skims | begins) & targets.takes_off
    low = estimate.symbols.state[POSITION][2] - memory.symbols.ground < arm + _CLEAR
    memory.update(skims=memory.symbols.skims * low)
    verdict.touching = verdict.grounded | (memory.lifting_for > 0)
    # The ground teaches false lags and noises too, and before a flight it has taught all there is.
    verdict.start_over = begins & ~has_flown
    verdict.misled |= verdict.start_over | (memory.touched & ~verdict.touching)
    memory.touched = verdict.touching & (memory.touched | verdict.resting | begins)
