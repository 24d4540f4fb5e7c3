"""Notes of what `adaptive` knows, so that what it learned in bad moments can be taken back."""

from dataclasses import fields

from gustline import jit
from gustline.control.model.adaptive import Knowledge


class Notes:
    """Copies of what the filter holds: the last noted, the trusted one before, and the first."""

    def __init__(self, program: jit.Program, present: Knowledge) -> None:
        def reserve(copy: str) -> Knowledge:
            views = vars(present).items()
            return Knowledge(**{n: program.array(f"{copy}.{n}", *view.shape) for n, view in views})

        self._present, self.noted, self.trusted = present, reserve("noted"), reserve("trusted")
        self._first = reserve("first")

    def note(self) -> None:
        _copy(self.trusted, self.noted)
        _copy(self.noted, self._present)

    def forget(self) -> None:
        _copy(self.trusted, self._first)

    def take_back(self) -> None:
        _copy(self.noted, self.trusted)
        _copy(self._present, self.trusted)


def _copy(target: Knowledge, source: Knowledge) -> None:
    for name, view in vars(source).items():
        jit.copy(getattr(target, name), view)


def stored(routine: jit.Routine, name: str) -> Knowledge:
    """The arrays of the copy called `name`, in the compiled code's memory."""
    return Knowledge(*(routine[f"filter.{name}.{part.name}"] for part in fields(Knowledge)))
