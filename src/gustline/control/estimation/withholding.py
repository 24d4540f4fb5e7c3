"""What the controller is told of the learned model while the monitor distrusts it.

It gets the trusted note, with two exceptions. The timing stays current, as a wrong delay is a cause
of trouble that only learning cures. And the offsets follow the filter slowly, as an integrator
would, so that a wind or a payload does not carry the vehicle off. The filter learns on unheeded,
which keeps the state unbiased, and afterwards takes up what the controller was told.
"""

import casadi as ca

from gustline import jit
from gustline.control.estimation.state import FilterState
from gustline.control.signals import Verdict
from gustline.vehicle.rotations import rotation_matrix

_FORCE_TIME, _TORQUE_TIME = 2.0, 0.5  # s
_GAIN_FALL = 1.0  # 1/s, of the logarithm of the torque's gain
_DELAY_DOUBT = 0.04  # s, since the filter may have grown sure of a wrong one


class WithholdingMemory(jit.Record):
    active = jit.flag()
    torque_gain = jit.field("its logarithm", 3)  # as last told


class Withholding:
    def __init__(self, program: jit.Program, state: FilterState, told: jit.View) -> None:
        self._state, self._told, self._memory = state, told, program.record(WithholdingMemory)

    def _part(self, view: jit.View, first: str, last: str | None = None) -> jit.View:
        places, start = self._state.unknowns.places, self._state.unknowns.first_parameter
        return view[places[first].start - start : places[last or first].stop - start]

    def resume(self, verdict: Verdict) -> None:
        """Before the filter's step."""
        state, memory = self._state, self._memory
        if state.learning:
            memory.active &= ~verdict.misled
            with jit.when(memory.active & ~verdict.degraded):
                state.learning.take_back()
                jit.copy(state.learned, self._told)
                memory.active = False

    def tell(self, verdict: Verdict) -> None:
        """After it."""
        state, told, memory = self._state, self._told, self._memory
        if not state.learning:
            jit.copy(told, state.learned)
            return
        disputed = sum(verdict.disputed[i] for i in range(len(verdict.disputed))) > 0
        with jit.when(~verdict.degraded & ~disputed):
            jit.copy(told, state.learned)
        with jit.when(verdict.degraded):
            with jit.when(~memory.active):
                jit.copy(told, state.learning.trusted)
                state.variances("delay")[0] += _DELAY_DOUBT**2
                memory.active = True
            timing = "torque_gain", "delay"
            jit.copy(self._part(told, *timing), self._part(state.learned, *timing))
            with jit.when(state.step.learning & ~verdict.blocked):
                self._follow_offsets()
        self._push_harder_slowly(state.learning.trusted)

    def _push_harder_slowly(self, note: jit.View) -> None:
        """A mirrored gyroscope or a weak rotor passes for a low gain. More input would flip it."""
        state, memory = self._state, self._memory
        told, trusted = (self._part(view, "torque_gain") for view in (self._told, note))
        lowered = memory.symbols.torque_gain - _GAIN_FALL * state.step.symbols.elapsed
        gain = ca.fmax(jit.read(told), ca.fmin(lowered, jit.read(trusted)))
        jit.assign((told, gain), (memory.torque_gain, gain))

    def _follow_offsets(self) -> None:
        state, model = self._state, self._state.unknowns.model
        to_world = rotation_matrix(model.state.quaternion_wxyz)
        to_torque = model.body.inertia / state.unknowns.torque_scale
        effects = to_world @ model.accelerations[0], to_torque @ model.accelerations[1]
        pairs = []
        for name, effect, time in zip(
            ("force", "torque"), effects, (_FORCE_TIME, _TORQUE_TIME), strict=True
        ):
            lacking = state.at(effect) - state.at(jit.at(effect, (model.learned, self._told)))
            lacking = ca.if_else(ca.fabs(lacking) < 1e3, lacking, 0)
            view = self._part(self._told, name)
            pairs.append((view, jit.read(view) + lacking * state.step.symbols.elapsed / time))
        jit.assign(*pairs)
