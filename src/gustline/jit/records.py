"""Records: named fields, each with a unit, in a program's memory."""

from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any, ClassVar, Self, cast

from gustline.jit.algebra import copy
from gustline.jit.arrays import View
from gustline.jit.expressions import assign, read
from gustline.jit.values import Value, select

_FLAG = "true or false"


@dataclass
class Field:
    """A scalar reads as a `Value`, and an array as a `View`. Assigning to either writes it."""

    unit: str
    shape: tuple[int | str, ...]
    lanes: bool
    name: str = ""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, record: "Record", owner: type) -> Any:
        view = record.views[self.name]
        if self.shape:
            return view
        return view.load() > 0 if self.unit == _FLAG else view.load()

    def __set__(self, record: "Record", value: Any) -> None:
        view = record.views[self.name]
        if self.shape:
            copy(view, value)
        elif isinstance(value, Value) and value.kind == "truth":
            view[()] = select(value, 1.0, 0.0)
        else:
            view[()] = value


def field(unit: str, *shape: int | str, lanes: bool = False) -> Any:
    """A number or an array. A length may be the name of one of `Program.sizes`."""
    return Field(unit, shape, lanes)


def flag() -> Any:
    return Field(_FLAG, (), False)


class Record:
    """Subclass it with `field`s. `Program.record` makes one, and `Routine.record` shows it."""

    fields: ClassVar[dict[str, Field]]

    def __init_subclass__(cls) -> None:
        own = {name: f for name, f in vars(cls).items() if isinstance(f, Field)}
        cls.fields = getattr(cls, "fields", {}) | own

    def __init__(self, views: dict[str, View]) -> None:
        self.views = views

    @property
    def read_only(self) -> Self:
        """What every stage but its one writer is given."""
        views = {name: replace(view, writable=False) for name, view in self.views.items()}
        return type(self)(views)

    @property
    def symbols(self) -> Self:
        """The fields as CasADi symbols, for `update` and `assign`."""
        return cast(Self, SimpleNamespace(**{n: read(view) for n, view in self.views.items()}))

    def update(self, **expressions: Any) -> None:
        """Set these fields, all at once, to CasADi expressions."""
        assign(*((self.views[name], value) for name, value in expressions.items()))

    def clear(self) -> None:
        self.update(**dict.fromkeys(self.views, 0))
