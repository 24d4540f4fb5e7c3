"""A user's neural network, and its tangents as compiled matrix products."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, ClassVar

import casadi as ca
import numpy as np
from numpy.typing import ArrayLike

from gustline import jit
from gustline.files.documents import require
from gustline.vehicle import Array, State
from gustline.vehicle.rotations import rotation_matrix

Layers = tuple[tuple[Array, Array], ...]

_ACTIVATIONS = ("tanh", "relu", "sigmoid", "silu")


def _activated(name: str, x: ca.SX) -> tuple[ca.SX, ca.SX]:
    """The value and the slope. `exp` is the one such function that fills the vector lanes."""
    if name == "relu":
        return ca.fmax(x, 0), x > 0
    s = 1 / (1 + ca.exp(-2 * x if name == "tanh" else -x))
    if name == "tanh":
        return 2 * s - 1, 4 * s * (1 - s)
    return (s, s * (1 - s)) if name == "sigmoid" else (x * s, s * (1 + x * (1 - s)))


def column(entries: Any) -> ca.SX:
    """What a user's function returned, as one vector."""
    return ca.vec(ca.SX(ca.vertcat(*entries) if isinstance(entries, list | tuple) else entries))


def _velocity_and_thrusts(state: State, thrust_fractions: ca.SX) -> ca.SX:
    return ca.vertcat(rotation_matrix(state.quaternion_wxyz).T @ state.velocity, thrust_fractions)


class Network:
    """A trained, fully connected network, for a `Controller`'s `residual`.

    Its 3 outputs add to the acceleration in the body frame [m/s²], and 3 more, if it has them, to
    the angular acceleration [rad/s²]. Other weights of the same shapes need no new code.

    Args:
        layers: A pair for each layer: its (outputs, inputs) weights, and its biases.
        inputs: From the `State` and the rotors' thrust fractions, as CasADi symbols, to the
            network's inputs. By default the body-frame velocity [m/s], then the fractions.
        activation: After each layer but the last: "tanh", "relu", "sigmoid" or "silu".
    """

    def __init__(
        self,
        layers: Sequence[tuple[ArrayLike, ArrayLike]],
        inputs: Callable[[State, ca.SX], Any] = _velocity_and_thrusts,
        activation: str = "tanh",
    ) -> None:
        require(
            activation in _ACTIVATIONS,
            f"no activation {activation!r}; choose from {', '.join(_ACTIVATIONS)}.",
        )
        if not callable(inputs):
            raise TypeError("a network's inputs are a function of the state and thrust fractions")
        self.layers, self.inputs, self.activation = _checked(layers), inputs, activation

    def expression(self, state: State, thrust_fractions: ca.SX) -> ca.SX:
        """The outputs, written out in full for the symbols of `state` and `thrust_fractions`."""
        signal = column(self.inputs(state, thrust_fractions))
        for weights, biases in self.layers[:-1]:
            signal = _activated(self.activation, ca.DM(weights) @ signal + biases)[0]
        weights, biases = self.layers[-1]
        return ca.DM(weights) @ signal + biases


def _checked(layers: Sequence[Any]) -> Layers:
    checked: list[tuple[Array, Array]] = []
    for i, layer in enumerate(layers):
        require(
            isinstance(layer, tuple | list) and len(layer) == 2,
            f"layer {i} is no pair; give each as (weights, biases).",
        )
        weights, biases = (np.array(part, dtype=float) for part in layer)
        require(
            weights.ndim == 2 and weights.size > 0 and biases.shape == weights.shape[:1],
            f"layer {i} has weights of shape {weights.shape} and biases of shape {biases.shape}; "
            "give (outputs, inputs) and (outputs,). Keras' and scikit-learn's need transposing.",
        )
        given = len(checked[-1][1]) if checked else weights.shape[1]
        require(
            weights.shape[1] == given,
            f"layer {i} takes {weights.shape[1]} inputs, but the one before it gives {given}.",
        )
        finite = np.isfinite(weights).all() and np.isfinite(biases).all()
        require(bool(finite), f"layer {i} holds a value that is not finite.")
        checked.append((weights, biases))
    outputs = len(checked[-1][1]) if checked else 0
    require(outputs in (3, 6), f"the network has {outputs} outputs; give 3 or 6.")
    return tuple(checked)


@dataclass(frozen=True)
class NetworkForm:
    """The model holds only the network's tangent [J c], for which outputs ≈ J inputs + c.

    The inputs stay exact, so the tangent holds however the vehicle turns.
    """

    widths: tuple[int, ...]
    activation: str
    inputs: str
    """A serialised CasADi function of the state and thrust fractions, and no parameters."""
    local: ClassVar[bool] = True

    @property
    def size(self) -> int:
        return self.widths[-1] * (self.widths[0] + 1)

    def inputs_at(self, point: ca.SX) -> ca.SX:
        return ca.Function.deserialize(self.inputs)(point, ca.SX(0, 1))

    def added(self, point: ca.SX, values: ca.SX) -> ca.SX:
        return ca.reshape(values, self.widths[-1], -1) @ ca.vertcat(self.inputs_at(point), 1)


def write_layers(routine: jit.Routine, name: str, layers: Layers) -> None:
    """Give the `CompiledNetwork` of this name its numbers."""
    for i, (weights, biases) in enumerate(layers):
        routine[f"{name}.weights{i}"][:], routine[f"{name}.biases{i}"][:] = weights, biases
        routine[f"{name}.transposed{i}"][:] = weights.T


class CompiledNetwork:
    """Its products stay loops, so the code hardly grows with the widths."""

    def __init__(self, program: jit.Program, name: str, form: NetworkForm) -> None:
        self._program, self._name, self._form = program, name, form
        self._weights, self._transposed, self._biases = [], [], []
        for i, (inputs, outputs) in enumerate(pairwise(form.widths)):
            # `matmul` wants the rows of its right factor contiguous, forwards and backwards.
            self._weights.append(program.array(f"{name}.weights{i}", outputs, inputs))
            self._transposed.append(program.array(f"{name}.transposed{i}", inputs, outputs))
            self._biases.append(program.array(f"{name}.biases{i}", outputs))
        x, y = ca.SX.sym("x"), ca.SX.sym("y")
        self._activate = ca.Function("activate", [x], list(_activated(form.activation, x)))
        self._multiply = ca.Function("multiply", [x, y], [x * y])

    def linearise(self, use: str, point: Callable[[jit.Value], ca.SX], tangents: jit.View) -> None:
        """Write into each row k of `tangents` the one at `point(k)`. `use` names the workspace."""
        widths, count = self._form.widths, len(tangents)

        def arrays(name: str, sizes: Sequence[int], *rows: int) -> list[jit.View]:
            prefix = f"{self._name}.{use}.{name}"
            return [self._program.array(f"{prefix}{i}", *rows, n) for i, n in enumerate(sizes)]

        signals, slopes = arrays("signals", widths, count), arrays("slopes", widths[1:-1], count)
        scratch = arrays("scratch", widths[1:-1], count)
        gradients = arrays("gradients", widths[:-1], widths[-1], count)
        for k in jit.loop(count):
            jit.assign((signals[0][k], self._form.inputs_at(point(k))))
        self._forward(signals, slopes, scratch)
        self._backward(gradients, slopes, scratch)
        for k in jit.loop(count):
            J = jit.read(gradients[0][:, k])
            offset = jit.read(signals[-1][k]) - J @ jit.read(signals[0][k])
            finite = ca.sum1(ca.fabs(offset)) < np.inf
            jit.assign((tangents[k], ca.if_else(finite, ca.veccat(J, offset), 0)))

    def _forward(
        self, signals: list[jit.View], slopes: list[jit.View], scratch: list[jit.View]
    ) -> None:
        for i, sums in enumerate([*scratch, signals[-1]]):
            biases = replace(self._biases[i].shared, shape=sums.shape)
            jit.matmul(sums, signals[i], self._transposed[i], plus=biases)
            if i < len(slopes):
                for k in jit.loop(len(sums)):
                    jit.call_each(self._activate, sums[k], signals[i + 1][k], slopes[i][k])

    def _backward(
        self, gradients: list[jit.View], slopes: list[jit.View], scratch: list[jit.View]
    ) -> None:
        """gradients[i][o, k] is that of output o by the inputs of layer i, at point k."""
        outputs, count, _ = gradients[0].shape
        for o in jit.loop(outputs):
            for k in jit.loop(count):
                jit.copy(gradients[-1][o, k], self._weights[-1][o])
            for i in reversed(range(len(slopes))):
                for k in jit.loop(count):
                    factors = gradients[i + 1][o, k], slopes[i][k]
                    jit.call_each(self._multiply, *factors, scratch[i][k])
                jit.matmul(gradients[i][o], scratch[i], self._weights[i])
