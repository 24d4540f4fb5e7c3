"""Numbers that exist only when the compiled code runs. Arithmetic on them emits instructions."""

import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from gustline.jit.emitter import emitter

LANES = 4

Operand: TypeAlias = "Value | float"


def type_name(kind: str, lanes: int) -> str:
    return kind if lanes == 1 else f"<{lanes} x {kind}>"


def _arithmetic(real: str, whole: str, *, swap: bool = False) -> Callable[..., "Value"]:
    def method(self: "Value", other: Operand) -> "Value":
        a, b = (self.like(other), self) if swap else (self, self.like(other))
        # `contract` allows fused multiply-adds, and nothing that would hide a NaN.
        return a.apply(f"{real} contract" if self.kind == "double" else whole, b)

    return method


def _comparison(real: str, whole: str) -> Callable[..., "Value"]:
    def method(self: "Value", other: Operand) -> "Value":
        opcode = f"fcmp {real}" if self.kind == "double" else f"icmp {whole}"
        return Value(self.apply(opcode, other).text, "i1", self.lanes)

    return method


@dataclass(frozen=True, slots=True)
class Value:
    """A real (`double`), an index (`i64`) or a truth (`i1`), in one or more vector lanes."""

    text: str
    kind: str = "double"
    lanes: int = 1

    @property
    def type(self) -> str:
        return type_name(self.kind, self.lanes)

    def __str__(self) -> str:
        return f"{self.type} {self.text}"

    def __bool__(self) -> bool:
        raise TypeError("a compiled value is not known yet: use `when` or `select`")

    def like(self, other: Operand) -> "Value":
        """`other`, as a value of this one's type."""
        return other if isinstance(other, Value) else constant(other, self.kind, self.lanes)

    def apply(self, opcode: str, other: Operand) -> "Value":
        text = emitter().compute(f"{opcode} {self}, {self.like(other).text}")
        return Value(text, self.kind, self.lanes)

    def cast(self, opcode: str, kind: str) -> "Value":
        text = emitter().compute(f"{opcode} {self} to {type_name(kind, self.lanes)}")
        return Value(text, kind, self.lanes)

    def lane(self, index: int) -> "Value":
        if self.lanes == 1:
            return self
        return Value(emitter().compute(f"extractelement {self}, i32 {index}"), self.kind)

    def broadcast(self, lanes: int) -> "Value":
        if lanes == 1:
            return self
        vector, compute = type_name(self.kind, lanes), emitter().compute
        first = compute(f"insertelement {vector} poison, {self}, i32 0")
        mask = f"<{lanes} x i32> zeroinitializer"
        text = compute(f"shufflevector {vector} {first}, {vector} poison, {mask}")
        return Value(text, self.kind, lanes)

    __add__ = _arithmetic("fadd", "add")
    __radd__ = _arithmetic("fadd", "add", swap=True)
    __sub__ = _arithmetic("fsub", "sub")
    __rsub__ = _arithmetic("fsub", "sub", swap=True)
    __mul__ = _arithmetic("fmul", "mul")
    __rmul__ = _arithmetic("fmul", "mul", swap=True)
    __truediv__ = _arithmetic("fdiv", "sdiv")
    __rtruediv__ = _arithmetic("fdiv", "sdiv", swap=True)
    __lt__ = _comparison("olt", "slt")
    __le__ = _comparison("ole", "sle")
    __gt__ = _comparison("ogt", "sgt")
    __ge__ = _comparison("oge", "sge")
    equals = _comparison("oeq", "eq")

    def __and__(self, other: Operand) -> "Value":
        return self.apply("and", other)

    def __or__(self, other: "Value") -> "Value":
        return self.apply("or", other)

    def __invert__(self) -> "Value":
        return self.apply("xor", 1)

    def __neg__(self) -> "Value":
        return Value(emitter().compute(f"fneg {self}"), self.kind, self.lanes)

    def __abs__(self) -> "Value":
        return intrinsic("fabs", self)


def constant(number: float, kind: str = "double", lanes: int = 1) -> Value:
    text = "0x" + struct.pack(">d", number).hex() if kind == "double" else str(int(number))
    if lanes > 1:
        text = "<" + ", ".join([f"{kind} {text}"] * lanes) + ">"
    return Value(text, kind, lanes)


def index(number: int) -> Value:
    return constant(number, "i64")


def gather(scalars: list[Value]) -> Value:
    """One value with a lane for each scalar."""
    if len(scalars) == 1:
        return scalars[0]
    vector = Value("poison", "double", len(scalars))
    for index, scalar in enumerate(scalars):
        text = emitter().compute(f"insertelement {vector}, {scalar}, i32 {index}")
        vector = Value(text, "double", len(scalars))
    return vector


def external(name: str, *arguments: Value) -> Value:
    """Call a function of reals that is defined outside the module."""
    result, code = arguments[0].type, emitter()
    types = ", ".join(argument.type for argument in arguments)
    code.module.definitions[name] = f"declare {result} @{name}({types})"
    text = code.compute(f"call {result} @{name}({', '.join(map(str, arguments))})")
    return Value(text, "double", arguments[0].lanes)


def intrinsic(name: str, *arguments: Value) -> Value:
    lanes = arguments[0].lanes
    return external(f"llvm.{name}.{'' if lanes == 1 else f'v{lanes}'}f64", *arguments)


def ceil(value: Value) -> Value:
    return intrinsic("ceil", value)


def sqrt(value: Value) -> Value:
    return intrinsic("sqrt", value)


def select(condition: Value, if_true: Operand, if_false: Operand) -> Value:
    known = [side for side in (if_true, if_false) if isinstance(side, Value)]
    model = known[0] if known else Value("", "double", condition.lanes)
    text = emitter().compute(f"select {condition}, {model.like(if_true)}, {model.like(if_false)}")
    return Value(text, model.kind, model.lanes)


def minimum(a: Value, b: Operand) -> Value:
    """The lesser; NaN if `a` is."""
    return select(a > b, b, a)


def maximum(a: Value, b: Operand) -> Value:
    """The greater; NaN if `a` is."""
    return select(a < b, b, a)
