"""What an autopilot has summed up of the rates that the ground kept the vehicle from flying.

Its integrator, or its angle loop's target, would tip the vehicle over as it takes off. So that sum
is commanded back while the ground carries it.
"""

import casadi as ca

from gustline import jit
from gustline.control.model.symbols import clip_norm, followed

_MEMORY = 3.0  # s; in the air, what lasts is a bias of the gyroscope or a torque
_MOST = 0.5  # rad, past which ArduCopter drags its target along
_UNWINDING_TIME = 0.12  # s


class UnwindingMemory(jit.Record):
    unflown = jit.field("rad", 2)  # in roll and pitch


def rates(memory: UnwindingMemory, touching: ca.SX) -> ca.SX:
    """To add to the commanded ones."""
    return ca.vertcat(-touching * memory.symbols.unflown / _UNWINDING_TIME, 0)


def update(
    memory: UnwindingMemory, sent: ca.SX, flown: ca.SX, touching: ca.SX, period: ca.SX
) -> None:
    """On the ground the gyroscope is not heeded, since its bias would add up for as long."""
    unflown = memory.symbols.unflown
    aloft = followed(unflown, 0, period, _MEMORY) - period * flown[:2]
    unflown = ca.if_else(touching, unflown, aloft)
    memory.update(unflown=clip_norm(unflown + period * sent[:2], _MOST))
