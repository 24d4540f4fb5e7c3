"""How much the first positions and velocities scatter, from their readings alone.

The filter at first expects motion capture's noise. Before the likelihood has found a larger one,
a few readings would pass for a dash, and the controller's answer would lose the vehicle.
"""

import casadi as ca

from gustline import jit
from gustline.control.estimation.noise import NoiseLevels
from gustline.control.estimation.vibration import Vibration
from gustline.control.signals import SENSORS, Sample

AT_FIRST = {"position": 0.03, "velocity": 0.3}  # SI, until it has been seen
_LEVELS = {"position": "value_noise", "velocity": "rate_noise"}
_KNOWN, _HEEDED = 5, 15  # readings; later ones would bend with the motion too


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
                seen.update(getattr(sample.symbols, name))

    def least_noises(self, sample: Sample, offered: jit.View) -> list[ca.SX]:
        """The variances of each axis. The likelihood goes on from them, and they are then 0."""
        jit.assign((self._variances, 0))
        for i, (name, seen) in enumerate(self._seen.items()):
            with jit.when((seen.count[()] < _HEEDED) & (offered[SENSORS.index(name)] > 0)):
                seen.update(getattr(sample.symbols, name))
                jit.assign((self._variances.at(i), seen.variance))
                with jit.when(seen.count[()] >= _KNOWN):
                    self._levels.keep_above(_LEVELS[name], ca.repmat(seen.variance, 3))
        return [ca.repmat(each, 3) for each in ca.vertsplit(jit.read(self._variances))]
