"""The numbers of the terms that a user adds to the model, as the compiled step keeps them."""

from collections.abc import Callable

import casadi as ca

from gustline import jit
from gustline.control.model.dynamics import Model
from gustline.control.model.network import CompiledNetwork, NetworkForm


class TermParameters(jit.Record):
    """Those of the terms that are learners, which write them between steps."""

    parameters = jit.field("see each term", "term_parameters")


def network_name(index: int) -> str:
    """Of the arrays of the network that is the model's term of this index."""
    return f"network{index}"


class TermValues:
    def __init__(self, program: jit.Program, model: Model) -> None:
        self._model = model
        self.parameters = program.record(TermParameters).read_only.parameters
        self._networks = [
            (CompiledNetwork(program, network_name(i), term), term.size)
            for i, term in enumerate(model.terms)
            if isinstance(term, NetworkForm)
        ]

    def linearise(self, use: str, moving: Callable[[jit.Value], ca.SX], tangents: jit.View) -> None:
        """Write into each row k the `Model.tangents` where `Model.moving` is `moving(k)`."""
        model, start = self._model, 0

        def point(k: jit.Value) -> ca.SX:
            return jit.at(model.point, (model.moving, moving(k)))

        for network, size in self._networks:
            network.linearise(use, point, tangents[:, start : start + size])
            start += size

    def write(self, values: jit.View, moving: jit.View) -> None:
        """The `Model.term_values` that hold near one state."""
        shared = len(self.parameters)
        jit.copy(values[:shared], self.parameters)
        self.linearise("filter", lambda _: jit.read(moving), values[shared:].shared)
