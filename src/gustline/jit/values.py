"""Numbers that exist only when the compiled code runs. Arithmetic on them emits instructions."""

from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from gustline.jit.form import Kind, Term, recorded_function, recorded_module

# The sum of two such indices still fits in 32 bits.
_LARGEST_INDEX = 1e9

Operand: TypeAlias = "Value | float"


def compute(operation: str, kind: Kind, lanes: int, *operands: Any) -> "Value":
    """Record an instruction, and return its result."""
    body = recorded_function().body
    result = Value(f"v{len(body)}", kind, lanes)
    body.append((operation, result, operands))
    return result


def _binary(
    operation: str, kind: Kind | None = None, *, swap: bool = False
) -> Callable[..., "Value"]:
    def method(self: "Value", other: Operand) -> "Value":
        a, b = (self.like(other), self) if swap else (self, self.like(other))
        assert a.kind == b.kind and a.lanes == b.lanes, f"cannot {operation} {a} and {b}"
        return compute(operation, kind or self.kind, self.lanes, a, b)

    return method


class Value(Term):
    """A real, an index or a truth, in one or more vector lanes."""

    __slots__ = ()

    def __bool__(self) -> bool:
        raise TypeError("a compiled value is not known yet: use `when` or `select`")

    def like(self, other: Operand) -> "Value":
        """`other`, as a value of this one's type."""
        return other if isinstance(other, Value) else constant(other, self.kind, self.lanes)

    def as_index(self) -> "Value":
        """A real, rounded towards zero. It is 0 for NaN, and from a size of 10⁹."""
        if self.kind == "index":
            return self
        return compute("to_index", "index", 1, select(abs(self) < _LARGEST_INDEX, self, 0.0))

    def as_real(self) -> "Value":
        """An index as a real, or a truth as 1 or 0."""
        if self.kind == "truth":
            return select(self, 1.0, 0.0)
        return self if self.kind == "real" else compute("to_real", "real", 1, self)

    def lane(self, index: int) -> "Value":
        return self if self.lanes == 1 else compute("lane", self.kind, 1, self, index)

    def broadcast(self, lanes: int) -> "Value":
        return self if lanes == 1 else compute("broadcast", self.kind, lanes, self)

    __add__ = _binary("add")
    __radd__ = _binary("add", swap=True)
    __sub__ = _binary("sub")
    __rsub__ = _binary("sub", swap=True)
    __mul__ = _binary("mul")
    __rmul__ = _binary("mul", swap=True)
    __rtruediv__ = _binary("div", swap=True)
    __lt__ = _binary("lt", "truth")
    __le__ = _binary("le", "truth")
    __gt__ = _binary("gt", "truth")
    __ge__ = _binary("ge", "truth")
    equals = _binary("eq", "truth")
    __and__ = _binary("and")
    __or__ = _binary("or")

    def __truediv__(self, other: Operand) -> "Value":
        by = self.like(other)
        assert self.kind == "real" or by.number > 0, "an index is divided only by a constant"
        return compute("div", self.kind, self.lanes, self, by)

    def __invert__(self) -> "Value":
        assert self.kind == "truth"
        return compute("not", "truth", self.lanes, self)

    def __neg__(self) -> "Value":
        return compute("neg", "real", self.lanes, self) if self.kind == "real" else 0 - self

    def __abs__(self) -> "Value":
        return library("fabs", self)


def constant(number: float, kind: Kind = "real", lanes: int = 1) -> Value:
    return Value("", kind, lanes, float(number) if kind == "real" else int(number))


def index(number: int) -> Value:
    return constant(number, "index")


def lookup(table: Iterable[int], position: Value) -> Value:
    """An entry of a table of indices that is fixed while recording."""
    tables, entries = recorded_module().tables, tuple(map(int, table))
    name = tables.setdefault(entries, f"table{len(tables)}")
    return compute("lookup", "index", 1, name, position)


def gather(scalars: list[Value]) -> Value:
    """One value with a lane for each scalar."""
    return scalars[0] if len(scalars) == 1 else compute("gather", "real", len(scalars), *scalars)


def library(name: str, *arguments: Value) -> Value:
    """A function of the C library, by its name for double precision, in each lane."""
    return compute("math", "real", arguments[0].lanes, name, *arguments)


def ceil(value: Value) -> Value:
    return library("ceil", value)


def sqrt(value: Value) -> Value:
    return library("sqrt", value)


def select(condition: Value, if_true: Operand, if_false: Operand) -> Value:
    known = [side for side in (if_true, if_false) if isinstance(side, Value)]
    model = known[0] if known else constant(0, lanes=condition.lanes)
    sides = model.like(if_true), model.like(if_false)
    return compute("select", model.kind, model.lanes, condition, *sides)


def minimum(a: Value, b: Operand) -> Value:
    """The lesser; NaN if `a` is."""
    return select(a > b, b, a)


def maximum(a: Value, b: Operand) -> Value:
    """The greater; NaN if `a` is."""
    return select(a < b, b, a)
