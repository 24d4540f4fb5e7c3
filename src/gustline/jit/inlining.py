"""Results that are used once are written where they are used, so that C reads as formulas."""

import re
from collections import Counter
from typing import NamedTuple

_LONGEST = 160  # characters
_ATOM = re.compile(r"\w+(\[[^]]*\])?")
MEMORY = "[]"


class _Formula(NamedTuple):
    declaration: str
    text: str
    reads: frozenset[str]


class Formulas:
    """Holds results back until they are used, or until something that they read is to change."""

    def __init__(self, uses: Counter[str]) -> None:
        self._uses = uses
        self._held: dict[str, _Formula] = {}
        self._reads: set[str] = set()

    def use(self, name: str) -> str:
        """The text for an operand of the formula or statement that is being written."""
        if name not in self._held:
            return name
        _, text, reads = self._held.pop(name)
        self._reads |= reads
        return text if _ATOM.fullmatch(text) else f"({text})"

    def define(self, kind: str, name: str, text: str, reads: str | None, hold: bool) -> list[str]:
        """The lines to write now. `reads` is a variable, `MEMORY`, or None."""
        formula = _Formula(
            f"const {kind} {name} = {text};", text, frozenset(self._reads | {reads or ""})
        )
        self._reads = set()
        if hold and self._uses[name] == 1 and len(text) < _LONGEST:
            self._held[name] = formula
            return []
        return [formula.declaration]

    def before_changing(self, changed: str | None = None) -> list[str]:
        """The lines to write before a variable or `MEMORY` changes, or else at a block's edge."""
        self._reads = set()
        due = [name for name, held in self._held.items() if not changed or changed in held.reads]
        return [self._held.pop(name).declaration for name in due]
