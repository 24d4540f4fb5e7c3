"""A reading that rounding holds still has not stopped."""

import numpy as np
import pytest

from gustline import jit
from gustline.control.monitor import stuck
from gustline.control.signals import Estimate, Sample


def record_watch(program):
    program.sizes |= {"rotors": 4, "inputs": 4, "thrusts": 4}
    memory, sample, estimate = map(program.record, (stuck.StuckMemory, Sample, Estimate))

    @program.procedure
    def main():
        stuck.update(memory, sample, estimate.symbols.elapsed, 0)


@pytest.mark.parametrize(("speed", "rate", "freezes"), [(2e-6, 1e-4, False), (0.05, 0.05, True)])
def test_in_single_precision_a_creeping_pose_is_not_stuck(speed, rate, freezes):
    routine = jit.Routine(jit.compiled(record_watch, target=jit.Target(single=True, lanes=1)))
    sample, memory = routine.record(Sample), routine.record(stuck.StuckMemory)
    sample.present[:4], routine.record(Estimate).elapsed = 1, 0.01
    sample.velocity[2], sample.body_rates[0] = speed, rate

    def show(height, roll):
        sample.position[2] = height
        sample.quaternion_wxyz[:2] = np.cos(roll / 2), np.sin(roll / 2)
        routine()
        return memory.stuck[:2].copy()

    for angle in np.linspace(0, 2 * np.pi, 200):
        show(17 + np.sin(angle), 0.5 * np.sin(angle))
    seen = [show(17 + speed * t, rate * t) for t in np.arange(100) / 100 * (not freezes)]
    assert np.max(seen, axis=0).tolist() == [freezes, freezes]


def test_a_packed_quaternion_that_rests_is_not_stuck():
    """As a Crazyflie sends it: three numbers in steps of 1/723, and the fourth from those."""
    routine = jit.Routine(jit.compiled(record_watch))
    sample, memory = routine.record(Sample), routine.record(stuck.StuckMemory)
    sample.present[:4], routine.record(Estimate).elapsed, sample.body_rates[2] = 1, 0.01, 0.002
    for step in range(300):
        sent = np.array([0, 0, round(200 * np.sin(min(step, 200) / 30) ** 3)]) / 723
        sample.quaternion_wxyz[:] = np.sqrt(1 - sent @ sent), *sent
        routine()
        assert not memory.stuck[1]
