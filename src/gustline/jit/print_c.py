"""The recorded form as C99."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from gustline.jit.form import MEMORY, REACH, Function, Module, Term
from gustline.jit.program import Program
from gustline.jit.pruning import names_read, reached

_LONGEST_FORMULA = 160  # characters
_FEW_USES = 2  # of a truth, for which its comparison may be repeated
_ATOM = re.compile(r"\w+(\[[^]]*\])?")
_AT_HAND = re.compile(r"\w+|\(!\w+\)")
_SIGNS = {"add": "+", "sub": "-", "mul": "*", "div": "/", "and": "&", "or": "|"}
_SIGNS |= {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}

# Merged into their callers, or copied for each, the functions would take more flash and stack.
_APART = """\
#if defined(__GNUC__) && __GNUC__ >= 8 && !defined(__clang__)
#define {prefix}_APART __attribute__((noipa))
#elif defined(__GNUC__)
#define {prefix}_APART __attribute__((noinline))
#else
#define {prefix}_APART
#endif
"""

# For Thumb, GCC works a truth or an address out again at each use, unless its origin is hidden.
_KEEP = """\
#if defined(__GNUC__) && defined(__thumb2__)
#define {prefix}_KEEP(name) __asm__("" : "+r"(name))
#else
#define {prefix}_KEEP(name) (void)name
#endif
"""

_TWO_TO_THE = """\
static double {prefix}_two_to_the(double shifted) {{
  union {{ double real; uint64_t bits; }} number;
  number.real = shifted;
  number.bits = (number.bits + 1023u) << 52;
  return number.real;
}}
"""


def c_name(prefix: str, procedure: str) -> str:
    """What `c_source` calls a procedure."""
    return _identifier(prefix, f"run_{procedure}")


def c_source(program: Program, prefix: str, procedures: Iterable[str] | None = None) -> str:
    """A program as static functions of C99, for the including file to call.

    A procedure becomes `static void NAME(real *memory, const real *given0, ...)`. `c_name` gives
    NAME, and `memory` holds `program.memory_size` reals: `float` or `double`, by the target.

    Args:
        program: What was recorded.
        prefix: The start of every name in the file's scope: a C identifier.
        procedures: Those to print, with all that they call. By default all. C compilers warn of
            any that nothing calls.
    """
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", prefix):
        raise ValueError(f"{prefix!r} cannot start a name in C: use letters, digits and _")
    chosen = program.procedures if procedures is None else list(procedures)
    if unknown := sorted(set(chosen) - set(program.procedures)):
        raise ValueError(f"no procedure is named {unknown[0]!r}; there are {program.procedures}")
    functions = reached(program.module, (f"run_{name}" for name in chosen))
    assert len({_identifier(prefix, name) for name in functions}) == len(functions)
    printer = _Printer(program.module, prefix)
    for name, function in functions.items():
        printer.function(name, function)
    head = "#include <math.h>\n#include <stddef.h>\n#include <stdint.h>\n"
    macros = (macro.format(prefix=prefix) for macro in (_APART, _KEEP))
    return "\n".join([head, *macros, *printer.helpers.values(), *printer.lines])


def _identifier(prefix: str, name: str) -> str:
    return f"{prefix}_{re.sub(r'[^A-Za-z0-9]', '_', name)}"


class _Printer:
    """Each lane of a value is a scalar of its own.

    A result that is used once is held back, and written into its use if no other line comes first.
    The recorded order thus stays, and it is what keeps the values within the registers.

    A pointer is kept as an argument and an unsigned count of reals, which may wrap: in C even
    forming a pointer outside its array is undefined.

    Fixed places far into the memory are reached through windows, each as long as a load can reach.
    """

    def __init__(self, module: Module, prefix: str) -> None:
        self.lines: list[str] = []
        self.helpers: dict[str, str] = {}
        self._prefix, self._target = prefix, module.target
        self._tables = {name: entries for entries, name in module.tables.items()}
        self._real, self._suffix = ("float", "f") if module.target.single else ("double", "")
        self._kinds = {"real": self._real, "index": "ptrdiff_t", "truth": "int"}
        self._held: dict[str, tuple[str, str]] = {}  # each result's type and formula
        self._written: dict[str, list[bool]] = {}  # whether each function writes each argument

    def function(self, name: str, function: Function) -> None:
        start, self._depth = len(self.lines), 1
        self._roots = {pointer: pointer for pointer in function.pointers}
        self._changed: set[str] = set()
        self._windows: set[int] = set()
        read = Counter(name for instruction in function.body for name in names_read(instruction))
        # Each lane of a broadcast would be a further use.
        self._uses = read if self._target.lanes == 1 else Counter()
        for pointer in function.pointers:
            if pointer not in read:
                self._line(f"(void){pointer};")
        for variable in function.variables:
            lanes = ", ".join(f"{self._text(variable, i)} = 0" for i in range(variable.lanes))
            self._line(f"{self._kinds[variable.kind]} {lanes};")
        for operation, result, operands in function.body:
            if result is None:
                getattr(self, f"_{operation}")(*operands)
            elif operation == "loop":
                self._loop(result, *operands)
            else:
                self._define(operation, result, operands)
        self._written[name] = [pointer in self._changed for pointer in function.pointers]
        signature = ", ".join(self._pointer_type(root) + root for root in function.pointers)
        head = f"static {self._prefix}_APART void {_identifier(self._prefix, name)}({signature}) {{"
        windows = (
            "  " + self._kept(self._pointer_type(MEMORY), f"w{first}", f"&{MEMORY}[{first}]")
            for first in sorted(self._windows)
        )
        self.lines[start:start] = [head, *windows]
        self.lines.append("}\n")

    def _pointer_type(self, root: str) -> str:
        return f"{'' if root in self._changed else 'const '}{self._real} *"

    def _kept(self, kind: str, name: str, formula: str) -> str:
        return f"{kind}{name} = {formula}; {self._prefix}_KEEP({name});"

    def _line(self, text: str) -> None:
        held = [f"const {kind} {name} = {formula};" for name, (kind, formula) in self._held.items()]
        self.lines += ["  " * self._depth + line for line in (*held, text)]
        self._held.clear()

    def _use(self, name: str) -> str:
        _, text = self._held.pop(name, ("", name))
        return text if _ATOM.fullmatch(text) else f"({text})"

    def _text(self, term: Term, lane: int = 0) -> str:
        if term.name:
            return self._use(term.name) if term.lanes == 1 else f"{term.name}_{lane}"
        number = self._target.rounded(term.number) if term.kind == "real" else term.number
        if term.kind != "real":
            text = str(number)
        elif math.isfinite(number):
            text = str(self._target.real.type(number)) + self._suffix
        else:
            text = f"({self._real})" + (
                "NAN" if math.isnan(number) else "-" * (number < 0) + "INFINITY"
            )
        return f"({text})" if text[0] in "-(" else text

    def _define(self, operation: str, result: Term, operands: tuple[Any, ...]) -> None:
        for lane in range(result.lanes):
            texts: list[Any] = [self._text(x, lane) if isinstance(x, Term) else x for x in operands]
            if operation in _SIGNS:
                text = self._binary(operation, operands[0].kind, *texts)
            elif operation == "load":
                text = self._entry(operands[0], operands[1] + lane)
            elif operation == "lane":
                text = self._text(*operands)
            elif operation == "gather":
                text = texts[lane]
            else:
                text = self._expression(operation, texts)
            kind, name = self._kinds[result.kind], self._text(result, lane)
            # Compilers warn of comparisons that they can decide, as of an index with itself.
            if self._uses[name] == 1 and len(text) < _LONGEST_FORMULA and result.kind != "index":
                self._held[name] = kind, text
            elif self._uses[name] > _FEW_USES and result.kind == "truth":
                self._line(self._kept("int ", name, text))
            else:
                self._line(f"const {kind} {name} = {text};")
        if operation == "lane":  # the other lanes may have no use
            self._line(
                " ".join(f"(void){self._text(operands[0], i)};" for i in range(operands[0].lanes))
            )

    def _binary(self, operation: str, kind: str, a: str, b: str) -> str:
        if kind == "index" and operation == "mul":
            return f"(ptrdiff_t)((size_t){a} * (size_t){b})"
        if kind != "real" and a == b and operation in ("lt", "le", "gt", "ge", "eq"):
            return str(int(operation in ("le", "ge", "eq")))
        if kind != "truth" or operation not in ("and", "or"):
            return f"{a} {_SIGNS[operation]} {b}"
        # Branching on a truth that is at hand takes more room. Without the cast, Clang warns.
        if _AT_HAND.fullmatch(a) or _AT_HAND.fullmatch(b):
            return f"(int){a} {_SIGNS[operation]} {b}"
        return f"{a} {_SIGNS[operation] * 2} {b}"

    def _expression(self, operation: str, texts: list[str]) -> str:
        first, *rest = texts
        match operation:
            case "get" | "broadcast":
                return first
            case "neg":
                return f"-{first}"
            case "not":
                return f"!{first}"
            case "select":
                return f"{first} ? {rest[0]} : {rest[1]}"
            case "math":
                return f"{first}{self._suffix}({', '.join(rest)})"
            case "to_index":
                return f"(ptrdiff_t){first}"
            case "to_real":
                return f"({self._real}){first}"
            case "two_to_the":
                self.helpers[operation] = _TWO_TO_THE.format(prefix=self._prefix)
                return f"{self._prefix}_two_to_the({first})"
        assert operation == "lookup", operation
        entries, name = self._tables[first], f"{self._prefix}_{first}"
        kind = "int16_t" if max(map(abs, entries)) < 2**15 else "int32_t"
        self.helpers[first] = f"static const {kind} {name}[] = {{{', '.join(map(str, entries))}}};"
        return f"{name}[{rest[0]}]"

    def _entry(self, pointer: str, offset: int) -> str:
        root = self._roots[pointer]
        first = offset - offset % (REACH // self._target.real.itemsize + 1)
        if pointer == MEMORY and first > 0:
            self._windows.add(first)
            return f"w{first}[{offset - first}]"
        if root == pointer:
            return f"{root}[{offset}]"
        return f"{root}[{pointer} {'-' if offset < 0 else '+'} {abs(offset)}]"

    def _advance(self, name: str, pointer: str, position: Term, stride: int) -> None:
        root = self._roots[name] = self._roots[pointer]
        steps = f"(size_t){self._text(position)} * (size_t){stride}"
        self._line(f"const size_t {name} = {steps if root == pointer else f'{pointer} + {steps}'};")

    def _store(self, pointer: str, offset: int, a: Term) -> None:
        self._changed.add(self._roots[pointer])
        for lane in range(a.lanes):
            self._line(f"{self._entry(pointer, offset + lane)} = {self._text(a, lane)};")

    def _set(self, variable: Term, a: Term) -> None:
        for lane in range(a.lanes):
            self._line(f"{self._text(variable, lane)} = {self._text(a, lane)};")

    def _call(self, name: str, *addresses: tuple[str, int]) -> None:
        for (pointer, _), written in zip(addresses, self._written[name], strict=True):
            if written:
                self._changed.add(self._roots[pointer])
        arguments = ", ".join(f"&{self._entry(*address)}" for address in addresses)
        self._line(f"{_identifier(self._prefix, name)}({arguments});")

    def _loop(self, passes: Term, count: Term) -> None:
        self._line(f"ptrdiff_t {passes.name} = 0;")
        self._line(f"for (; {passes.name} < {self._text(count)}; ++{passes.name}) {{")
        self._depth += 1

    def _if(self, condition: Term) -> str:
        """Clang warns of a comparison in two pairs of brackets."""
        text = self._text(condition)
        return f"if {text}" if text.startswith("(") else f"if ({text})"

    def _when(self, condition: Term) -> None:
        self._line(f"{self._if(condition)} {{")
        self._depth += 1

    def _leave_if(self, condition: Term) -> None:
        self._line(f"{self._if(condition)} break;")

    def _end(self) -> None:
        self._depth -= 1
        self._line("}")
