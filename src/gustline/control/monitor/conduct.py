"""Does the vehicle do what was planned?"""

import casadi as ca

from gustline import jit
from gustline.control.model.symbols import clip, followed
from gustline.control.monitor.smoothing import lasting, latched, remember
from gustline.control.signals import Estimate, Forecast, Output, Targets
from gustline.vehicle import GRAVITY
from gustline.vehicle.dynamics import unpack
from gustline.vehicle.rotations import rotation_matrix

_CLIPPED = 1.5  # times its limit, so that no single blow can pass for an oscillation
_SHAKING, _SHAKING_ABOVE, _SHAKING_MEMORY = 0.7, 0.2, 0.6  # rad/s RMS, s and s
_BOUNCING = 0.12  # RMS, of the lift
_TRAILING = 0.3  # of the planned rates, by which the vehicle may miss them
_CALMED = 0.4  # of that limit
_FORCED, _DRAG = 4.5, 0.4  # m/s² of horizontal force that nothing explains, and more for each m/s
_UNEASY = 0.3  # of the shaking's limit, in power
_SPINNING, _SPINNING_FOR = 2.0, 0.3  # rad/s beyond the plan in the mean, and s
_UNPLANNED = 2.5  # times that, where there is no plan
_YAWING = 0.4  # of that, since a weak yaw may trail its plan
_ASTRAY, _BACK, _ON_PATH = 0.8, 0.4, 0.2  # m from the feasible path
_FULL, _FULL_FOR = 0.98, 0.15  # thrust fraction, and s
_CATCHING_UP = 4.0  # s at most, as it may be a limit that keeps it from its path
_LACKING = 0.3  # m/s²
_DEMAND_MEMORY = 0.1  # s; what is briefer is feedback
_DEMANDING, _DEMAND_FADING = 0.75, 0.1  # thrust fraction, and that in a second
_FALLING_FOR, _MOSTLY_FULL, _UPRIGHT = 0.4, 0.85, 0.9  # s, thrust fraction and the tilt's cosine
_LADEN, _BURDENED, _LADEN_MEMORY = 0.6, 0.88, 0.15  # of the lift that the thrust should give, and s
_DISOBEYING, _DISOBEYING_MEMORY = 1.5, 0.15  # rad/s from the commanded roll and pitch rates, and s
_BEYOND_ALL = 0.95  # thrust fraction


class ConductMemory(jit.Record):
    mean_rates = jit.field("rad/s", 3)  # beyond the targets'
    slow_rates = jit.field("rad/s", 3)  # beyond the plan, where there is one
    slow_flown = jit.field("rad/s", 2)
    slow_lift = jit.field("m/s²")  # beyond what is due
    shaking_for = jit.field("s")
    shaking = jit.field("share of its limit, squared")
    spinning_for = jit.field("s")
    full_for = jit.field("s")
    catching_up_for = jit.field("s")  # more, with what it lost while it was saturated
    falling_for = jit.field("s")
    demand = jit.field("thrust fraction")  # the most that the path has lately asked of a rotor
    asked = jit.field("input", "inputs")  # by the targets, smoothed
    velocity = jit.field("m/s", 3)  # the last
    lacking_lift = jit.field("share of what the thrust should give")  # as last seen upright
    unmet_rates = jit.field("rad/s")  # by a rate loop, until the lift lacked
    disobeys = jit.flag()
    uneasy = jit.flag()  # an oscillation may be starting
    forced = jit.flag()
    shakes = jit.flag()
    spins = jit.flag()
    astray = jit.flag()
    saturated = jit.flag()
    demanding = jit.flag()
    falls = jit.flag()
    drops = jit.flag()  # far below its path at full thrust, perhaps after a tumble
    burdened = jit.flag()
    laden = jit.flag()  # far more so


def watch_oscillation(
    memory: ConductMemory, estimate: Estimate, forecast: Forecast, targets: Targets, due: ca.SX
) -> None:
    past, now, h = memory.symbols, estimate.symbols, estimate.symbols.elapsed
    planned = unpack(jit.read(targets.states[0])).body_rates
    flown = unpack(forecast.symbols.state).body_rates
    rates = flown - planned
    # Where the governor has left the path, the targets' rates are no plan.
    governed = targets.symbols.governed
    mean_rates = followed(past.mean_rates, rates, h, _SHAKING_ABOVE)
    rates *= 1 - governed
    slow_rates = followed(past.slow_rates, rates, h, _SHAKING_ABOVE)
    unplanned = ca.norm_2(rates[:2] - slow_rates[:2]) - _TRAILING * ca.norm_2(planned[:2])
    # A vehicle that rides calmly through the wiggles of its targets does not shake.
    slow_flown = followed(past.slow_flown, flown[:2], h, _SHAKING_ABOVE)
    power = (clip(unplanned, 0, ca.norm_2(flown[:2] - slow_flown)) / _SHAKING) ** 2
    # No mass comes and goes, so a lift that does shows a bounce that the filter cannot explain.
    slow_lift = followed(past.slow_lift, now.specific_force[2] - due, h, _SHAKING_ABOVE)
    bounce = (now.specific_force[2] - due - slow_lift) / (_BOUNCING * ca.fmax(due, GRAVITY))
    power = ca.fmax(power, bounce**2)
    shaking = followed(past.shaking, ca.fmin(power, _CLIPPED), h, _SHAKING_MEMORY)

    speed = ca.norm_2(unpack(now.state).velocity)
    # The governor's own tight turns roll and pitch it fast, but no tumble keeps it on that path.
    off_path = ca.norm_2(targets.symbols.error) > _ON_PATH
    unplanned_spin = ca.norm_2(mean_rates * ca.vertcat(off_path, off_path, _YAWING)) / _UNPLANNED
    spinning = ca.fmax(ca.norm_2(slow_rates * ca.DM([1, 1, _YAWING])), unplanned_spin) > _SPINNING
    spinning_for = lasting(past.spinning_for, spinning, h, 2 * _SPINNING_FOR)
    remember(
        memory,
        mean_rates=mean_rates,
        slow_rates=slow_rates,
        slow_flown=slow_flown,
        slow_lift=slow_lift,
        forced=ca.norm_2(now.unexplained[:2]) > _FORCED + _DRAG * speed,
        shaking=shaking,
        shaking_for=(shaking > 1) * (past.shaking_for + h),
        uneasy=shaking > _UNEASY,
        shakes=latched(past.shakes, shaking, _CALMED),
        spinning_for=spinning_for,
        spins=spinning_for > _SPINNING_FOR,
    )


def watch_progress(
    memory: ConductMemory,
    estimate: Estimate,
    targets: Targets,
    output: Output,
    due: ca.SX,
    by_rates: bool,
) -> None:
    past, now, aim, h = memory.symbols, estimate.symbols, targets.symbols, estimate.symbols.elapsed
    state, fractions = unpack(now.state), output.symbols.thrust_fractions
    rotation = rotation_matrix(state.quaternion_wxyz)
    up, axis = rotation[2, :], rotation[:, 2]
    full = (ca.mmax(fractions) > _FULL) + (aim.lacking > _LACKING)
    full_for = lasting(past.full_for, full, h, 2 * _FULL_FOR)
    sinks = (state.velocity[2] < 0) * (up @ now.specific_force < GRAVITY) * (up[2] > _UPRIGHT)
    lifts = ca.sum1(fractions) / fractions.numel() > _MOSTLY_FULL
    falling_for = lasting(past.falling_for, lifts * sinks, h, 2 * _FALLING_FOR)
    asked = followed(past.asked, jit.read(targets.inputs[0]), h, _DEMAND_MEMORY)
    catching_up_for = aim.behind * ca.fmax(past.saturated * _CATCHING_UP, past.catching_up_for - h)
    fading = ca.fmax(past.saturated, catching_up_for <= 0) * h * _DEMAND_FADING
    demand = ca.fmax(asked[0] if by_rates else ca.mmax(asked), past.demand - fading)
    shows = (up[2] > _UPRIGHT) * (due > GRAVITY) * (1 - past.spins)
    lift = up[2] * GRAVITY + axis.T @ (state.velocity - past.velocity) / h
    lacking = clip(1 - lift / due, -1, 2)
    lacking = followed(past.lacking_lift, lacking, shows * h, _LADEN_MEMORY)
    unmet = ca.norm_2(output.symbols.body_rates[:2] - state.body_rates[:2]) if by_rates else 0
    unmet = followed(past.unmet_rates, unmet, (1 - past.burdened) * h, _DISOBEYING_MEMORY)
    remember(
        memory,
        unmet_rates=unmet,
        disobeys=unmet > _DISOBEYING,
        velocity=state.velocity,
        asked=asked,
        lacking_lift=lacking,
        burdened=1 - lacking < _BURDENED,
        laden=1 - lacking < _LADEN,
        astray=ca.norm_2(aim.error) > ca.if_else(past.astray, _BACK, _ASTRAY),
        full_for=full_for,
        saturated=full_for > ca.if_else(past.saturated, 0, _FULL_FOR),
        catching_up_for=catching_up_for,
        demand=demand,
        demanding=demand > ca.if_else(1 - lacking < _BURDENED, _BEYOND_ALL, _DEMANDING),
        falling_for=falling_for,
        falls=falling_for > _FALLING_FOR,
        drops=past.saturated * (aim.error[2] > _ASTRAY),
    )
