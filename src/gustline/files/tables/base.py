"""What a table offers, whatever its file."""

import difflib
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gustline.files.errors import InputError


class Table(ABC):
    """An open table. Each call reads the file, so ask for a large CSV file's columns at once.

    A column is given by its name in any letter case, or by its index.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.names: tuple[str, ...] = ()
        """In lower case, with words joined by `_`; empty for a file without a header."""
        self.width = 0
        self.metadata: dict[str, str] = {}
        """A Parquet file's keys and values, or the one in a first line `# gustline.KEY VALUE`."""
        self.cut_off = False
        """Whether `matrix(gaps=True)` met an unfinished last line, and gave NaN for it."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def place(self, row: int) -> str:
        """The start of a message on a row (from 0), such as `path.csv: line 12`."""

    def column(self, name: str | int, *, gaps: bool = False) -> NDArray[np.float64]:
        """One column as (rows,). See `matrix`."""
        return self.matrix([name], gaps=gaps)[:, 0]

    def matrix(
        self, names: Sequence[str | int] | None = None, *, gaps: bool = False
    ) -> NDArray[np.float64]:
        """These columns, or all, as (rows, columns).

        Every cell must be a finite number. With `gaps`, a cell may also be empty (read as NaN),
        NaN or infinite, and the last line may be unfinished.
        """
        wanted = range(self.width) if names is None else names
        return self._matrix([self._index(name) for name in wanted], gaps)

    def text(self, name: str | int) -> list[str]:
        """One column as text."""
        return self._text(self._index(name))

    @abstractmethod
    def _matrix(self, indices: list[int], gaps: bool) -> NDArray[np.float64]: ...

    @abstractmethod
    def _text(self, index: int) -> list[str]: ...

    def _index(self, name: str | int) -> int:
        if not isinstance(name, str):
            if not 0 <= name < self.width:
                raise InputError(f"{self.path}: has only {self.width} columns. Add the others.")
            return name
        name = normalised(name)
        if self.names.count(name) > 1:
            raise InputError(f"{self.path}: has two columns named `{name}`. Rename or remove one.")
        if name not in self.names:
            close = difflib.get_close_matches(name, self.names, n=3) or self.names[:12]
            found = f"it has {', '.join(close)}" if close else "it has no header row"
            raise InputError(f"{self.path}: has no column `{name}` ({found}). Add or rename it.")
        return self.names.index(name)

    def _label(self, index: int) -> str:
        return f"`{self.names[index]}`" if self.names else f"column {index + 1}"


def normalised(name: str) -> str:
    return re.sub(r"(?<=\w) +(?=\w)", "_", name.strip().lower())
