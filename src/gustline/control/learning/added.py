"""What a user adds to the learner's model: functions, networks and learners of their own."""

from collections.abc import Callable, Sequence
from typing import Any

import casadi as ca
import numpy as np

from gustline import jit
from gustline.control.learning.custom import custom_form, function_form, network_form
from gustline.control.learning.learner import Learner
from gustline.control.learning.observation import Observed
from gustline.control.learning.pupil import Pupil
from gustline.control.model.dynamics import Term
from gustline.control.model.network import Layers, Network, write_layers
from gustline.control.model.terms import TermParameters, network_name
from gustline.vehicle import Array, State

Residual = Callable[[State, ca.SX], Any] | Network | Learner


class Added:
    """It keeps none of the user's functions, so a lambda does not stop a controller's pickling."""

    def __init__(self, residual: Residual | Sequence[Residual] | None, hover: Array) -> None:
        given: Sequence[Any] = residual if isinstance(residual, list | tuple) else [residual]
        terms: list[Term] = []
        self._layers: dict[str, Layers] = {}
        self._learners: list[tuple[Learner, slice]] = []
        taken = 0
        for index, part in enumerate(() if residual is None else given):
            if isinstance(part, Network):
                terms.append(network_form(part, hover))
                self._layers[network_name(index)] = tuple(
                    (np.array(weights), np.array(biases)) for weights, biases in part.layers
                )
            elif isinstance(part, Learner):
                terms.append(custom_form(part, hover))
                self._learners.append((part, slice(taken, taken + terms[-1].size)))
                taken += terms[-1].size
            elif callable(part):
                terms.append(function_form(part, hover))
            else:
                raise TypeError(
                    "a residual is a function of the state and the thrust fractions, a Network, "
                    f"a Learner, or a list of those, and not {type(part).__name__}"
                )
        self.terms, self.observes = tuple(terms), bool(self._learners)

    def attach(self, routine: jit.Routine) -> None:
        for name, layers in self._layers.items():
            write_layers(routine, name, layers)
        if self.observes:
            self._observed, record = routine.record(Observed), routine.record(TermParameters)
            self._pupils = [Pupil(learner, record, place) for learner, place in self._learners]

    def observe(self) -> None:
        for pupil in self._pupils:
            pupil.teach(self._observed)
