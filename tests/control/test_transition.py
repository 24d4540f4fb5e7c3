"""Transitions from any motion, against Ruckig's time-optimal ones under the same limits."""

import casadi as ca
import numpy as np
import pytest
import ruckig

from gustline import jit
from gustline.control.reference import transition
from gustline.control.reference.transition import Blend, Departure


def record(program):
    wish, blend = program.record(Departure), program.record(Blend)
    scratch = program.array("scratch", 2)

    @program.procedure
    def main():
        transition.plan(wish, blend, scratch)


def ours(motion, limits, free):
    """The duration, and (times, 5) of the motion along x."""
    routine = jit.Routine(jit.compiled(record))
    wish, blend = routine.record(Departure), routine.record(Blend)
    wish.offset[0, :3], wish.free[0], wish.thrust, wish.tilt_tangent = motion, free, 100, 10
    wish.speed[:], wish.acceleration[:], wish.jerk[:], wish.snap[:] = *limits, 1e6
    routine()
    # A stop is over with its first change of velocity. The second one is then empty.
    duration, t = blend.times[0, 1 if free else -1], ca.SX.sym("t")
    planned = (ca.SX(ca.DM(each)) for each in (blend.start, blend.accelerations, blend.times))
    along = ca.Function("along", [t], [transition.offset_at(t, *planned)[0, :].T])
    return duration, along(np.linspace(0, duration - 1e-9, 400)[None]).full().T


def least_time(motion, limits, free):
    wish, result = ruckig.InputParameter(1), ruckig.Trajectory(1)
    wish.current_position, wish.current_velocity, wish.current_acceleration = motion[:, None]
    wish.max_velocity, wish.max_acceleration, wish.max_jerk = limits[:, None]
    if free:
        wish.control_interface = ruckig.ControlInterface.Velocity
    assert ruckig.Ruckig(1).calculate(wish, result) == ruckig.Result.Working
    return result.duration


@pytest.mark.parametrize("free", [False, True], ids=["to a far goal", "to a stop"])
def test_it_keeps_to_the_limits_and_takes_nearly_the_least_time(free):
    random = np.random.default_rng(0)
    for _ in range(60):
        limits = random.uniform((2, 3, 20), (12, 9, 70))
        motion = random.uniform((10, -0.7, -0.5), (60, 0.7, 0.5)) * (1, *limits[:2])
        duration, flown = ours(motion, limits, free)
        least = least_time(motion, limits, free)
        assert flown[0, :3] == pytest.approx(motion)
        assert flown[-1, free:3] == pytest.approx(0, abs=1e-5)
        assert (np.abs(flown[:, 1:4]).max(axis=0) <= 1.001 * limits).all()
        # Ramps that are smooth through snap take longer, which a short stop cannot hide.
        ramps = 2 * 15 / 8 * (limits[1] + abs(motion[2])) / limits[2]
        assert least <= duration <= (least + max(ramps, 0.3) if free else 1.2 * least)
