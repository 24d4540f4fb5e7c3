"""The governor's point, steered along a row of times ahead."""

from types import SimpleNamespace
from typing import NamedTuple, cast

import casadi as ca

from gustline import jit
from gustline.control.reference import governor
from gustline.control.reference.governor import Envelope

_ROUNDING = 1e-10  # SI


class Circumstances(NamedTuple):
    """Where the `Forces` are. `free` has an entry for each time."""

    disturbance: jit.View
    sag: jit.View
    free: jit.View


def _functions(envelope: Envelope) -> tuple[ca.Function, ca.Function]:
    """One step of the point; and how hard it would be steered off the path, were it on it."""
    symbol = ca.SX.sym
    limits = {name: symbol(name, *view.shape) for name, view in envelope.views.items()}
    forces = governor.Forces(symbol("disturbance", 3), symbol("sag"), symbol("free"))
    offset, course = symbol("offset", 4, 2), (symbol("goal", 4, 2), symbol("next", 4), symbol("h"))
    named, given = cast(Envelope, SimpleNamespace(**limits)), [*course, *forces, *limits.values()]
    steering, lacking = governor.steer(offset, *course, forces, named)
    leaving, _ = governor.steer(ca.SX.zeros(4, 2), *course, forces, named)
    moved = governor.coast(offset, steering, course[-1])
    return (
        ca.Function("steered", [offset, *given], [steering, moved, lacking], {"cse": True}),
        ca.Function("leaving", given, [ca.norm_1(leaving)], {"cse": True}),
    )


class Steering:
    def __init__(self, program: jit.Program, envelope: Envelope, most_times: int) -> None:
        self._limits = list(envelope.views.values())
        self._step, self._leaving = _functions(envelope)
        self._away = program.array("steered_away", most_times if program.target.lanes > 1 else 0)
        self._moved, self._lacking = program.array("steered_to", 4, 3), program.array("lacked")

    def steer_first(
        self, offset: jit.View, flat: jit.View, h: jit.View, given: Circumstances, lacking: jit.View
    ) -> None:
        """Write the acceleration of one (4, 3) offset at the first time, and the lacking thrust."""
        point = [offset[:, :2], flat[0, :, :2], flat[1, :, 1], h]
        point += [given.disturbance, given.sag, given.free.at(0), *self._limits]
        jit.call(self._step, *point, offset[:, 2], self._moved[:, :2], lacking)

    def run(self, offsets: jit.View, flat: jit.View, spans: jit.View, given: Circumstances) -> None:
        """From the first offset and its rate, write the later ones and the accelerations.

        `offsets` is (times, 4, 3), `flat` holds the path, and `spans` the time to each next [s].
        """
        steers = jit.Variable(jit.index(0).equals(0))
        if len(self._away):
            # Nearly always the point stays on the path, which all lanes can check at once.
            with jit.when(_is_nothing(offsets[0, :, 0]) & _is_nothing(offsets[0, :, 1])):
                away, forces = self._away[: len(spans)], (given.disturbance, given.sag)
                course = flat[:, :, :2], flat[1:, :, 1], spans, *(view.shared for view in forces)
                limits = (view.shared for view in self._limits)
                jit.call_each(self._leaving, *course, given.free, *limits, away)
                steers.value = ~_is_nothing(away)
            with jit.when(~steers.value):
                for axis in jit.loop(4):
                    for order in range(3):
                        jit.clear(offsets[:, axis, order])
        with jit.when(steers.value):
            for k in jit.loop(len(spans)):
                point = [offsets[k, :, :2], flat[k, :, :2], flat[k + 1, :, 1], spans.at(k)]
                point += [given.disturbance, given.sag, given.free.at(k), *self._limits]
                jit.call(self._step, *point, offsets[k, :, 2], offsets[k + 1, :, :2], self._lacking)
            jit.copy(offsets[-1, :, 2], offsets[-2, :, 2])


def _is_nothing(vector: jit.View) -> jit.Value:
    total = jit.Variable(0.0)
    for i in jit.loop(len(vector)):
        total.value += abs(vector[i])
    return total.value < _ROUNDING
