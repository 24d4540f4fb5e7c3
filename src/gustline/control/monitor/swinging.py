"""Does a force swing to and fro, as that of a slung load does?

All of the force across the thrust counts, since the filter would put much of a swing down to wind.
Drag swings too, but with the velocity, and gusts are stronger in the slower band below.
"""

import casadi as ca

from gustline import jit
from gustline.control.model.symbols import followed
from gustline.control.monitor.smoothing import latched, remember
from gustline.control.signals import Estimate
from gustline.vehicle import GRAVITY
from gustline.vehicle.dynamics import unpack
from gustline.vehicle.rotations import rotation_matrix

_BAND = 0.4, 0.4, 0.12  # s, of two high-pass filters and a low-pass one
_SLOW_BAND = 2.0, 0.5  # s, of one of each
_LEAST = 0.2  # m/s² RMS
_DRAG, _BODY_DRAG = 0.45, 0.03  # 1/s and 1/m
_GUSTS = 0.33  # of the force in the slower band
_EXCUSE_MEMORY, _MEMORY = 0.5, 1.2  # s
_CLIPPED = 2.5  # times the limit, so that no single blow can pass for a swing
_STILLED, _UNEASY = 0.3, 0.85  # of the limit; full feedback would keep a slight swing going


class SwingingMemory(jit.Record):
    force = jit.field("m/s²", 2, len(_BAND))  # each filter's state; the last is the swing
    drag = jit.field("m/s²", 2, len(_BAND))  # the most that is usual
    slow_force = jit.field("m/s²", 2, len(_SLOW_BAND))
    excuse = jit.field("m²/s⁴")  # the power that drag and gusts may add
    power = jit.field("share of its limit, squared")
    uneasy = jit.flag()  # a swing may be starting
    swings = jit.flag()


def _band_passed(states: ca.SX, value: ca.SX, h: ca.SX, times: tuple[float, ...]) -> ca.SX:
    after = []
    for state, time in zip(ca.horzsplit(states), times, strict=True):
        after.append(followed(state, value, h, time))
        value = value - after[-1]
    return ca.horzcat(*after)


def update(memory: SwingingMemory, estimate: Estimate, settled: ca.SX) -> None:
    past, now, h = memory.symbols, estimate.symbols, estimate.symbols.elapsed
    state = unpack(now.state)
    axes = rotation_matrix(state.quaternion_wxyz)[:, :2]
    across = axes[:2, :] @ now.specific_force[:2]
    slope = _DRAG + _BODY_DRAG * ca.norm_2(state.velocity)
    force = _band_passed(past.force, across, h, _BAND)
    drag = _band_passed(past.drag, slope * axes[:2, :] @ axes.T @ state.velocity, h, _BAND)
    slow_force = _band_passed(past.slow_force, across, h, _SLOW_BAND)
    excuse = ca.sumsqr(drag[:, -1]) + ca.sumsqr(_GUSTS * slow_force[:, -1])
    excuse = followed(past.excuse, excuse, h, _EXCUSE_MEMORY)
    # The model's own errors grow with the thrust, and swing with it through a race's turns.
    load = ca.fmax(now.specific_force[2] / GRAVITY, 1)
    power = ca.sumsqr(force[:, -1]) / ((_LEAST * load) ** 2 + excuse)
    power = followed(past.power, settled * ca.fmin(power, _CLIPPED), h, _MEMORY)
    remember(
        memory,
        force=force,
        drag=drag,
        slow_force=slow_force,
        excuse=excuse,
        power=power,
        uneasy=power > _UNEASY**2,
        swings=latched(past.swings, power, _STILLED),
    )
