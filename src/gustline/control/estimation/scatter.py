"""How much the first poses and velocities scatter, from their readings alone.

The filter at first expects motion capture's noise. Before the likelihood has found a larger one,
a few readings would pass for a dash, and the controller's answer would lose the vehicle.
"""

import casadi as ca

from gustline import jit
from gustline.control.estimation.noise import NoiseLevels
from gustline.control.estimation.vibration import Vibration
from gustline.control.signals import SENSORS, Sample
from gustline.vehicle.rotations import rotation_matrix

AT_FIRST = {"position": 0.03, "quaternion_wxyz": 0.03, "velocity": 0.3}  # SI, until it is seen
# The level that each is, and its first axis.
_LEVELS = {
    "position": ("value_noise", 0),
    "quaternion_wxyz": ("value_noise", 3),
    "velocity": ("rate_noise", 0),
}
_KNOWN, _HEEDED = 5, 15  # readings; later ones would bend with the motion too


def _reading(sample: Sample, name: str) -> ca.SX:
    """Of the attitude, the thrust's axis."""
    value = getattr(sample.symbols, name)
    return rotation_matrix(value / ca.norm_2(value))[:, 2] if name == "quaternion_wxyz" else value


class Scatter:
    def __init__(self, program: jit.Program, levels: NoiseLevels) -> None:
        self._seen = {name: Vibration(program, name, first) for name, first in AT_FIRST.items()}
        self._levels, self._variances = levels, program.array("scatter", len(AT_FIRST))

    def forget(self) -> None:
        for seen in self._seen.values():
            seen.count[()] = 0.0

    def adopt(self, sample: Sample, present: jit.View) -> None:
        for name, seen in self._seen.items():
            with jit.when(seen.count[()].equals(0) & (present[SENSORS.index(name)] > 0)):
                seen.update(_reading(sample, name))

    def least_noises(self, sample: Sample, offered: jit.View) -> list[ca.SX]:
        """The variances of each axis. The likelihood goes on from them, and they are then 0."""
        jit.assign((self._variances, 0))
        for i, (name, seen) in enumerate(self._seen.items()):
            with jit.when((seen.count[()] < _HEEDED) & (offered[SENSORS.index(name)] > 0)):
                seen.update(_reading(sample, name))
                jit.assign((self._variances.at(i), seen.variance))
                with jit.when(seen.count[()] >= _KNOWN):
                    level, first = _LEVELS[name]
                    self._levels.keep_above(level, ca.repmat(seen.variance, 3), first)
        return [ca.repmat(each, 3) for each in ca.vertsplit(jit.read(self._variances))]
