"""From a user's functions to their forms, with every check that can be made before a flight."""

import keyword
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import casadi as ca
import numpy as np
from numpy.typing import ArrayLike

from gustline import jit
from gustline.control.model.dynamics import Inputs, Model
from gustline.control.model.residuals import CurveForm
from gustline.control.model.symbols import Symbols
from gustline.control.mpc.terms import Constraint, Cost, Node
from gustline.control.mpc.user_forms import TermForm, UserForm
from gustline.control.mpc.user_stage import FAR_OFF, PARAMETERS, UserMemory
from gustline.files import InputError
from gustline.files.documents import require
from gustline.vehicle import Array, Vehicle
from gustline.vehicle.dynamics import BODY_RATES, QUATERNION, RIGID_STATES, VELOCITY, unpack
from gustline.vehicle.rotations import multiply

UserTerm = Callable[[Node], Cost | Constraint]

_MOST_ENTRIES, _MOST_NUMBERS = 100, 1000  # of all the terms, and of all the parameters
_PROBES = 16


class UserTerms:
    """It keeps none of the user's functions, so a lambda does not stop a controller's pickling."""

    def __init__(
        self,
        terms: UserTerm | Sequence[UserTerm],
        parameters: Mapping[str, ArrayLike] | None,
        vehicle: Vehicle,
        inputs: Inputs,
        start: ArrayLike,
    ) -> None:
        functions: Sequence[Any] = terms if isinstance(terms, list | tuple) else [terms]
        if not isinstance(parameters, Mapping | None):
            raise TypeError("parameters must be a dict from names to numbers")
        self._values = {name: _checked(name, value) for name, value in (parameters or {}).items()}
        count = sum(value.size for value in self._values.values())
        require(count <= _MOST_NUMBERS, f"the parameters hold {count} numbers; give up to 1000.")
        require(functions or not count, "there are `parameters`, but no `terms` to use them.")
        shapes = tuple((name, value.shape) for name, value in self._values.items())
        self._names: list[str] = []
        self._weights: list[ca.Function] = []
        forms = []
        if functions:
            tracer = _Tracer(vehicle, inputs, start, self._values)
            for function in functions:
                name, form, weights = tracer.trace(function)
                self._names.append(name)
                self._weights.append(weights)
                self._require_weights(self._values)
                tracer.probe(name, form)
                forms.append(form)
        self.form = UserForm(tuple(forms), shapes)

    def attach(self, routine: jit.Routine) -> None:
        self._routine = routine
        self._write(self._values)

    def set(self, given: Mapping[str, ArrayLike]) -> None:
        """All of them, or none if one is refused."""
        changed = {}
        for name, value in given.items():
            if name not in self._values:
                raise InputError(_no_such(name, self._values))
            changed[name] = _checked(name, value)
            shape, declared = changed[name].shape, self._values[name].shape
            if shape != declared:
                raise InputError(f"the parameter {name!r} has shape {shape}; give {declared}.")
        self._require_weights(self._values | changed)
        self._values |= changed
        self._write(changed)

    @property
    def diagnosis(self) -> str:
        """Why they make the status `DEGRADED`."""
        memory = self._routine.record(UserMemory)
        unsound = memory.unsound_for
        if names := [name for name, left in zip(self._names, unsound, strict=True) if left > 0]:
            return (
                f"It flies without {' and '.join(names)}: a value or slope is not finite, or huge."
            )
        if memory.allowance > FAR_OFF and not memory.unsolved_for:
            return f"It is held over {FAR_OFF:g} m off its path by {' or '.join(self._names)}."
        return f"It flies without {' and '.join(self._names)}: no safe plan was found otherwise."

    def _write(self, values: Mapping[str, Array]) -> None:
        for name, value in values.items():
            self._routine[f"{PARAMETERS}.{name}"][:] = value

    def _require_weights(self, values: Mapping[str, Array]) -> None:
        vector = _packed(values)
        for name, weights in zip(self._names, self._weights, strict=True):
            for weight in weights.call([vector])[0].nonzeros():
                if not 0 <= weight < np.inf:
                    raise InputError(
                        f"{name} has the weight {weight}; give a finite one from 0 up."
                    )


def _checked(name: object, value: ArrayLike) -> Array:
    is_name = isinstance(name, str) and name.isascii() and name.isidentifier()
    if not is_name or keyword.iskeyword(str(name)) or str(name).startswith("_"):
        raise InputError(f"{name!r} cannot name a parameter; give a name such as 'look_at'.")
    array = np.asarray(value)
    if array.dtype.kind not in "fiub" or array.ndim > 2 or not array.size:
        raise TypeError(f"the parameter {name!r} must be a number, vector or matrix: {value!r}")
    if not np.isfinite(array).all():
        raise InputError(f"the parameter {name!r} is not finite: {array.tolist()}")
    return array.astype(float)


def _no_such(name: str, known: Mapping[str, object]) -> str:
    return f"no parameter {name!r}; the controller was given {', '.join(known) or 'none'}."


def _packed(values: Mapping[str, Array]) -> Array:
    return np.concatenate([np.zeros(0), *(value.ravel("F") for value in values.values())])


class _Parameters:
    def __init__(self, symbols: dict[str, ca.SX]) -> None:
        self._symbols = symbols

    def __getattr__(self, name: str) -> ca.SX:
        if name not in self._symbols:
            raise AttributeError(_no_such(name, self._symbols))
        return ca.SX(self._symbols[name])


def _column(given: Any, what: str) -> ca.SX:
    try:
        parts = given if isinstance(given, list | tuple) else [given]
        return ca.densify(ca.veccat(ca.SX(0, 1), *map(ca.SX, parts)))
    except (NotImplementedError, RuntimeError, TypeError):
        raise TypeError(f"{what} must be numbers or CasADi SX expressions: {given!r}") from None


class _Tracer:
    def __init__(
        self, vehicle: Vehicle, inputs: Inputs, start: ArrayLike, values: Mapping[str, Array]
    ) -> None:
        model = Model(vehicle.rotor_count, inputs, CurveForm(()))
        self._point = ca.vertcat(model.rigid, model.input)
        self._aim = aim = ca.SX.sym("aim", self._point.numel() + 1)
        symbols = {name: ca.SX.sym(name, *value.shape) for name, value in values.items()}
        self._parameters, self._values = ca.veccat(ca.SX(0, 1), *symbols.values()), _packed(values)
        self._given = [self._point, aim, self._parameters]
        self._node = lambda: Node(
            model,
            unpack(aim[:RIGID_STATES]),
            aim[RIGID_STATES:-1],
            interval=ca.SX.sym("interval"),
            planes=ca.SX(0, 1),
            tuning=Symbols(),
            strain=ca.SX.sym("strain"),
            caution=ca.SX.sym("caution"),
            held_turning=ca.SX.sym("held_turning", 3),
            ahead=aim[-1],
            parameters=_Parameters(symbols),
        )
        self._entries = 0

        hover = vehicle.hover_fractions
        level = np.r_[
            start, 1, np.zeros(9), np.r_[hover.mean(), 0, 0, 0] if model.by_rates else hover
        ]
        self._level, self._probes = np.r_[level, 0], np.tile(level, (_PROBES, 1))
        random, moving = np.random.default_rng(0), self._probes[1:]
        attitudes = random.normal(size=(len(moving), 4)) * (1, 0.1, 0.1, 1)
        attitudes[:, 0] += np.sign(attitudes[:, 0]) / 2  # which bounds the tilt
        moving[:, QUATERNION] = attitudes / np.linalg.norm(attitudes, axis=1, keepdims=True)
        moving[:, VELOCITY], moving[:, BODY_RATES] = random.uniform(-1, 1, (2, len(moving), 3))

    def trace(self, function: UserTerm) -> tuple[str, TermForm, ca.Function]:
        """What to call it, its form, and its weights as a function of the parameters."""
        term = function(self._node()) if callable(function) else None
        if isinstance(term, Cost):
            name, values, weights = f"the cost {term.name!r}", term.residual, term.weight
        elif isinstance(term, Constraint):
            name, values, weights = f"the constraint {term.name!r}", term.violation, term.penalty
        else:
            label = getattr(function, "__name__", type(function).__name__)
            raise TypeError(
                f"a term is a function from a Node to a Cost or Constraint; {label} is not"
            )
        values, weights = _column(values, name), _column(weights, f"the weight of {name}")
        count = values.numel()
        self._entries += count
        require(self._entries <= _MOST_ENTRIES, f"with {name}, the terms pass 100 entries in all.")
        require(weights.numel() in (1, count), f"give {name} one weight, or {count}.")
        free = {"allow_free": True}
        traced = ca.Function("term", self._given, [values, weights], free)
        require(
            not traced.has_free(),
            f"{name} holds symbols besides the node's state, input, goal, goal_input, ahead and "
            "parameters.",
        )
        weigh = ca.Function("weights", [self._parameters], [weights], free)
        require(not weigh.has_free(), f"the weight of {name} may depend on the parameters alone.")
        # `math.sin` of a symbol is a constant NaN, and that is better told by the probes.
        require(
            ca.depends_on(values, self._point)
            or (values.is_constant() and not values.is_regular()),
            f"{name} depends on neither the state nor the input, so no command could change it.",
        )
        is_cost = isinstance(term, Cost)
        terminal = getattr(term, "terminal", True)
        terminal = bool(terminal) and not ca.depends_on(values, self._point[RIGID_STATES:])
        steers = is_cost and self._has_heading(values)
        return name, TermForm(traced.serialize(), count, is_cost, terminal, steers), weigh

    def probe(self, name: str, form: TermForm) -> None:
        """In hover where the path starts, and moving gently there at any heading."""
        within, smooth = self._at_probes(ca.vertcat(*form.soundness(*self._given)))
        for where, probes in (("in hover", slice(1)), ("in gentle motion", slice(None))):
            require(
                within[probes].all(),
                f"{name} is not finite, or is huge, {where} at the start. Check its parameters, "
                "and use CasADi's functions (`casadi.sin`), as those of `math` give NaN.",
            )
            require(
                smooth[probes].all(),
                f"{name} has no finite derivative, or a huge one, {where} at the start. Smooth "
                "each norm or root, as in `casadi.sqrt(casadi.sumsqr(v) + 1e-6)`.",
            )

    def _has_heading(self, values: ca.SX) -> bool:
        """Whether a turn about the thrust's axis changes them, other than by leaving the goal."""
        if ca.depends_on(values, self._aim[QUATERNION]):
            return False
        q = self._point[QUATERNION]
        slopes = ca.jtimes(values, q, multiply(q, ca.SX([0, 0, 0, 1])))
        return bool((np.abs(self._at_probes(slopes)) > 1e-9).any())

    def _at_probes(self, expression: ca.SX) -> Array:
        function = ca.Function("probe", self._given, [expression]).map(_PROBES)
        return function(self._probes.T, self._level, self._values).full()
