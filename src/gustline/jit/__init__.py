"""CasADi expressions, and the loops and matrix products around them, as cached machine code.

An algorithm is ordinary Python that runs once, while a `Program` records it in a small form,
which is printed as LLVM IR or as C. Shapes are known by then, so each product is made for its size.
"""

from gustline.jit.algebra import add, copy, inverse_cholesky, matmul, matvec, scale
from gustline.jit.arrays import View
from gustline.jit.derivatives import jacobian
from gustline.jit.expressions import assign, at, read
from gustline.jit.flow import Variable, leave_if, loop, when
from gustline.jit.form import Target, target
from gustline.jit.print_c import c_name, c_source
from gustline.jit.program import Program, padded
from gustline.jit.records import Record, field, flag
from gustline.jit.routine import Routine, cells, compile_function, compiled
from gustline.jit.tape import call, call_each
from gustline.jit.values import Value, ceil, index, lookup, maximum, minimum, select, sqrt
from gustline.jit.vectors import accumulate, clear, combine, largest
from gustline.jit.workspace import Workspace

__all__ = [
    "Program",
    "Record",
    "Routine",
    "Target",
    "Value",
    "Variable",
    "View",
    "Workspace",
    "accumulate",
    "add",
    "assign",
    "at",
    "c_name",
    "c_source",
    "call",
    "call_each",
    "ceil",
    "cells",
    "clear",
    "combine",
    "compile_function",
    "compiled",
    "copy",
    "field",
    "flag",
    "index",
    "inverse_cholesky",
    "jacobian",
    "largest",
    "leave_if",
    "lookup",
    "loop",
    "matmul",
    "matvec",
    "maximum",
    "minimum",
    "padded",
    "read",
    "scale",
    "select",
    "sqrt",
    "target",
    "when",
]
