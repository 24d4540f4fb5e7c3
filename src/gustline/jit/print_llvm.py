"""The recorded form as LLVM IR."""

import struct
from typing import Any

from gustline.jit.form import Function, Module, Term

_LONGEST_BLOCK = 400  # instructions
# Without a frame pointer LLVM does not align the stack, and spilled vectors straddle cache lines.
_ATTRIBUTES = 'noinline nounwind "frame-pointer"="all"'
_INTRINSICS = frozenset({"sqrt", "floor", "ceil", "copysign", "fabs"})
# On reals, and on the others. `contract` allows fused multiply-adds, and nothing that hides a NaN.
_BINARY = {
    **{name: (f"f{name} contract", name) for name in ("add", "sub", "mul")},
    "div": ("fdiv contract", "sdiv"),
    **{name: (f"fcmp o{name}", f"icmp s{name}") for name in ("lt", "le", "gt", "ge")},
    "eq": ("fcmp oeq", "icmp eq"),
    **{name: ("", name) for name in ("and", "or")},
}


def llvm_source(module: Module) -> str:
    """The module's functions, under their own names."""
    printer = _Printer(module)
    for entries, name in module.tables.items():
        listed = ", ".join(f"i32 {entry}" for entry in entries)
        printer.lines.append(f"@{name} = private constant [{len(entries)} x i32] [{listed}]")
    for name, function in module.functions.items():
        printer.function(name, function)
    return "\n".join([*printer.lines, *sorted(printer.declarations)])


class _Printer:
    """Each `_operation` prints one, and returns what is to be assigned to its result."""

    def __init__(self, module: Module) -> None:
        self.lines: list[str] = []
        self.declarations: set[str] = set()
        self._target = module.target
        self._real = "float" if module.target.single else "double"
        self._kinds = {"real": self._real, "index": "i64", "truth": "i1"}
        self._align = f"align {module.target.real.itemsize}"
        self._blocks: list[tuple[str, Term | None]] = []  # each one's label and counter

    def function(self, name: str, function: Function) -> None:
        lines = self.lines
        signature = ", ".join(f"ptr %{pointer}" for pointer in function.pointers)
        lines.append(f'define void @"{name}"({signature}) {_ATTRIBUTES} {{')
        lines += [f"%{v.name} = alloca {self._type(v)}" for v in function.variables]
        lines += [
            f"%{r.name}.next = alloca i64"
            for op, r, _ in function.body
            if r is not None and op == "loop"
        ]
        self._lanes: dict[str, tuple[Term, int]] = {}  # where each extracted scalar came from
        self._pointer, self._block_began = function.pointers[0], len(lines)
        for operation, result, operands in function.body:
            if operation in _BINARY:
                a, b = operands
                text = f"{_BINARY[operation][a.kind != 'real']} {self._typed(a)}, {self._text(b)}"
            else:
                text = getattr(self, f"_{operation}")(result, *operands)
            if text:
                lines.append(text if result is None else f"%{result.name} = {text}")
        lines.append("ret void }")

    def _type(self, term: Term) -> str:
        scalar = self._kinds[term.kind]
        return scalar if term.lanes == 1 else f"<{term.lanes} x {scalar}>"

    def _text(self, term: Term) -> str:
        if term.name:
            return f"%{term.name}"
        text = str(term.number)
        if term.kind == "real":
            text = "0x" + struct.pack(">d", self._target.rounded(term.number)).hex()
        if term.lanes == 1:
            return text
        return "<" + ", ".join([f"{self._kinds[term.kind]} {text}"] * term.lanes) + ">"

    def _typed(self, term: Term) -> str:
        return f"{self._type(term)} {self._text(term)}"

    def _temporary(self, text: str) -> str:
        self.lines.append(f"%t{len(self.lines)} = {text}")
        return f"%t{len(self.lines) - 1}"

    def _address(self, pointer: str, offset: int) -> str:
        if len(self.lines) - self._block_began > _LONGEST_BLOCK:
            self._split_block()
        return "ptr " + self._temporary(f"getelementptr {self._real}, ptr %{pointer}, i64 {offset}")

    def _split_block(self) -> None:
        """LLVM's time grows with the square of a block's length. This branch is never taken."""
        test, on = self._temporary(f"icmp ne ptr %{self._pointer}, null"), f"b{len(self.lines)}"
        self.lines.append(f"br i1 {test}, label %{on}, label %{on}.no\n{on}.no:\nret void\n{on}:")
        self._block_began = len(self.lines)

    def _neg(self, _: Term, a: Term) -> str:
        return f"fneg {self._typed(a)}"

    def _not(self, _: Term, a: Term) -> str:
        return f"xor {self._typed(a)}, {self._text(Term('', 'truth', a.lanes, 1))}"

    def _select(self, _: Term, *operands: Term) -> str:
        return "select " + ", ".join(map(self._typed, operands))

    def _math(self, result: Term, name: str, *arguments: Term) -> str:
        def call(symbol: str, kind: str, texts: list[str]) -> str:
            self.declarations.add(f"declare {kind} @{symbol}({', '.join([kind] * len(texts))})")
            return f"call {kind} @{symbol}({', '.join(f'{kind} {text}' for text in texts)})"

        lanes, texts = result.lanes, [self._text(argument) for argument in arguments]
        if name in _INTRINSICS:
            suffix = f"{'' if lanes == 1 else f'v{lanes}'}f{8 * self._target.real.itemsize}"
            return call(f"llvm.{name}.{suffix}", self._type(result), texts)
        name += "f" * self._target.single
        if lanes == 1:
            return call(name, self._real, texts)
        scalars = []
        for lane in range(lanes):
            texts = [self._temporary(self._lane(result, argument, lane)) for argument in arguments]
            scalars.append(Term(self._temporary(call(name, self._real, texts))[1:]))
        return self._gather(result, *scalars)

    def _two_to_the(self, result: Term, a: Term) -> str:
        bias, shift = (Term("", "index", a.lanes, number) for number in (1023, 52))
        whole = self._type(bias)
        bits = self._temporary(f"bitcast {self._typed(a)} to {whole}")
        bits = self._temporary(f"add {whole} {bits}, {self._text(bias)}")
        bits = self._temporary(f"shl {whole} {bits}, {self._text(shift)}")
        return f"bitcast {whole} {bits} to {self._type(result)}"

    def _to_index(self, _: Term, a: Term) -> str:
        return f"fptosi {self._typed(a)} to i64"

    def _to_real(self, _: Term, a: Term) -> str:
        return f"sitofp {self._typed(a)} to {self._real}"

    def _lane(self, result: Term, a: Term, lane: int) -> str:
        if result.lanes == 1:
            self._lanes[result.name] = a, lane
        return f"extractelement {self._typed(a)}, i32 {lane}"

    def _gather(self, result: Term, *scalars: Term) -> str:
        origins = [self._lanes[s.name] for s in scalars if s.name in self._lanes]
        vectors = list(dict.fromkeys(vector for vector, _ in origins))
        if len(origins) == result.lanes and [v.lanes for v in vectors] == [result.lanes] * 2:
            picks = (f"i32 {vectors.index(v) * result.lanes + lane}" for v, lane in origins)
            mask = f"<{result.lanes} x i32> <{', '.join(picks)}>"
            return f"shufflevector {', '.join(map(self._typed, vectors))}, {mask}"
        text = ""
        for lane, scalar in enumerate(scalars):
            so_far = self._temporary(text) if text else "poison"
            text = f"insertelement {self._type(result)} {so_far}, {self._typed(scalar)}, i32 {lane}"
        return text

    def _broadcast(self, result: Term, scalar: Term) -> str:
        vector, first = self._type(result), self._temporary(self._gather(result, scalar))
        mask = f"<{result.lanes} x i32> zeroinitializer"
        return f"shufflevector {vector} {first}, {vector} poison, {mask}"

    def _lookup(self, _: Term, table: str, position: Term) -> str:
        place = self._temporary(f"getelementptr i32, ptr @{table}, {self._typed(position)}")
        return f"sext i32 {self._temporary(f'load i32, ptr {place}')} to i64"

    def _advance(self, _: None, name: str, pointer: str, position: Term, stride: int) -> str:
        steps = self._temporary(f"mul {self._typed(position)}, {stride}")
        return f"%{name} = getelementptr {self._real}, ptr %{pointer}, i64 {steps}"

    def _load(self, result: Term, pointer: str, offset: int) -> str:
        return f"load {self._type(result)}, {self._address(pointer, offset)}, {self._align}"

    def _store(self, _: None, pointer: str, offset: int, a: Term) -> str:
        return f"store {self._typed(a)}, {self._address(pointer, offset)}, {self._align}"

    def _get(self, _: Term, variable: Term) -> str:
        return f"load {self._type(variable)}, ptr %{variable.name}"

    def _set(self, _: None, variable: Term, a: Term) -> str:
        return f"store {self._typed(a)}, ptr %{variable.name}"

    def _call(self, _: None, name: str, *addresses: Any) -> str:
        return f'call void @"{name}"({", ".join(self._address(*a) for a in addresses)})'

    def _loop(self, passes: Term, count: Term) -> None:
        label, name = f"b{len(self.lines)}", passes.name
        self.lines.append(f"store i64 0, ptr %{name}.next\nbr label %{label}\n{label}:")
        self.lines.append(f"%{name} = load i64, ptr %{name}.next")
        self._blocks.append((label, passes))
        done = self._temporary(f"icmp sge i64 %{name}, {self._text(count)}")
        self.lines.append(self._leave_if(None, Term(done[1:], "truth")))

    def _leave_if(self, _: None, condition: Term) -> str:
        label = next(label for label, passes in reversed(self._blocks) if passes is not None)
        stay = f"b{len(self.lines)}"
        return f"br {self._typed(condition)}, label %{label}.end, label %{stay}\n{stay}:"

    def _when(self, _: None, condition: Term) -> str:
        self._blocks.append((label := f"b{len(self.lines)}", None))
        return f"br {self._typed(condition)}, label %{label}, label %{label}.end\n{label}:"

    def _end(self, _: None) -> str:
        label, passes = self._blocks.pop()
        if passes is None:
            return f"br label %{label}.end\n{label}.end:"
        following = self._temporary(f"add i64 %{passes.name}, 1")
        return f"store i64 {following}, ptr %{passes.name}.next\nbr label %{label}\n{label}.end:"
