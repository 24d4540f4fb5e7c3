"""Write docs/reference.md from the docstrings of the names that docs/api.md lists.

An argument is documented by an entry under `Args:`, or by its name in backticks in the docstring.
A field is documented by such an entry, by a string below it, or by a comment on its line.
"""

import ast
import inspect
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

DOCS = Path(__file__).parents[1] / "docs"
HEAD = """# Python reference

<!-- Written by `make reference` from the docstrings. Edit those. -->

Every [public name](api.md), with its arguments. The fields of a class for a file are also that file's keys.
Units are SI. The world frame has z up, the body frame is forward-left-up, and quaternions are Hamilton, `wxyz`, body to world.
"""  # noqa: E501
# Members that other packages of Gustline use, and that may change.
INTERNAL = {
    "AvionicsSettings": {"noise_levels"},
    "Curve": {"whitened"},
    "Flight": {"setup", "drag"},
    "Frame": {"levers"},
    "Identification": {"write"},
    "Kernel": {"factor"},
    "Limits": {"box"},
    "Motor": {"yaw_arm", "idle_fraction", "curve", "supply", "thrust_fraction"},
    "Node": {"model", "interval", "planes", "tuning", "strain", "held_turning", "mean_rate"},
    "NotReady": {"__init__"},
    "Setpoint": {"values"},
    "Simulation": {"coming_times", "complete", "conditions", "reading", "sent_throttles"}
    | {"truth", "load_position"},
    "Study": {"fixed", "axes", "distributions", "choices", "points"},
    "Validation": {"write"},
}


@dataclass
class Entry:
    """A class, function, method or property."""

    name: str
    signature: str = ""
    text: str = ""
    rows: dict[str, tuple[str, str]] = field(default_factory=dict)
    """For each argument or field: its default, and its meaning."""
    members: list["Entry"] = field(default_factory=list)

    def gaps(self) -> Iterator[str]:
        """The names of whatever in it is undocumented."""
        if not self.text:
            yield self.name
        for name, (_, meaning) in self.rows.items():
            if not meaning and f"`{name}`" not in self.text:
                yield f"{self.name}: {name}"
        for member in self.members:
            yield from (f"{self.name}.{gap}" for gap in member.gaps())


def public_names() -> dict[str, list[str]]:
    """For each module of docs/api.md, its names."""
    modules: dict[str, list[str]] = {}
    page = (DOCS / "api.md").read_text("utf-8")
    for module, names in re.findall(r"^\| `(gustline[\w.]*)` \| (.*?) \|", page, re.M):
        modules.setdefault(module, []).extend(re.findall(r"`(\w+)`", names))
    return modules


def describe(thing: Any) -> Entry:
    """A class or a function, as its source documents it."""
    node, lines = _definition(thing)
    if isinstance(node, ast.FunctionDef):
        return _function(node, thing)
    text, arguments = _split(ast.get_docstring(node))
    entry = Entry(node.name, text=text)
    for base in reversed(thing.__mro__):
        if base.__module__.startswith("gustline.files.documents") or (
            base is not thing and base.__module__.partition(".")[0] != "gustline"
        ):
            continue
        node, lines = _definition(base)
        internal = INTERNAL.get(node.name, set())
        _add_fields(entry, node.body, lines, arguments, internal)
        for method in node.body:
            if not isinstance(method, ast.FunctionDef) or method.name in internal:
                continue
            if method.name == "__init__":
                made = _function(method, base.__init__)
                entry.signature = made.signature
                entry.rows |= {k: (v[0], arguments.get(k, "")) for k, v in made.rows.items()}
                entry.members += _attributes(method.body, internal)
            elif not method.name.startswith("_"):
                entry.members.append(_function(method, getattr(base, method.name)))
    return entry


@cache
def _parsed(module: str) -> tuple[ast.Module, list[str]]:
    source = inspect.getsource(sys.modules[module])
    return ast.parse(source), source.splitlines()


def _definition(thing: Any) -> tuple[Any, list[str]]:
    tree, lines = _parsed(thing.__module__)
    return next(n for n in tree.body if getattr(n, "name", "") == thing.__name__), lines


def _split(docstring: str | None) -> tuple[str, dict[str, str]]:
    """The prose of a docstring, and the entries of its `Args:`."""
    before, _, rest = (docstring or "").partition("\nArgs:\n")
    block, _, after = rest.partition("\n\n")
    entries = re.findall(r"^    (\w+): (.*(?:\n     .*)*)", block, re.M)
    return f"{before}\n{after}".strip(), dict(entries)


def _function(node: ast.FunctionDef, function: Any) -> Entry:
    text, arguments = _split(ast.get_docstring(node))
    if not callable(function):  # a property
        return Entry(node.name, text=text)
    entry, shown = Entry(node.name, text=text), []
    for name, parameter in inspect.signature(function).parameters.items():
        if name == "self":
            continue
        if parameter.kind is parameter.KEYWORD_ONLY and "*" not in shown:
            shown.append("*")
        default = parameter.default
        default = "" if default is parameter.empty else "…" if callable(default) else repr(default)
        stars = {"VAR_KEYWORD": "**", "VAR_POSITIONAL": "*"}.get(parameter.kind.name, "")
        shown.append(stars + name + (f"={default}" if default else ""))
        entry.rows[name] = ("", arguments.get(name, ""))
    entry.signature = f"({', '.join(shown)})"
    return entry


def _described(body: list[ast.stmt]) -> Iterator[tuple[Any, str]]:
    """Each assignment, with the string below it."""
    for node, following in zip(body, [*body[1:], None], strict=True):
        if isinstance(node, ast.Assign | ast.AnnAssign):
            below = following.value if isinstance(following, ast.Expr) else None
            yield node, str(below.value) if isinstance(below, ast.Constant) else ""


def _add_fields(
    entry: Entry, body: list[ast.stmt], lines: list[str], arguments: dict[str, str], skip: set[str]
) -> None:
    for node, below in _described(body):
        name = ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target)
        if name.startswith("_") or name in skip:
            continue
        comment = lines[node.end_lineno - 1].partition("  # ")[2]
        default = ast.unparse(node.value) if node.value else ""
        meaning = arguments.get(name) or below or comment
        entry.rows[name] = ("empty" if "field(" in default else default, meaning)


def _attributes(body: list[ast.stmt], skip: set[str]) -> Iterator[Entry]:
    for node, below in _described(body):
        target = node.targets[0] if isinstance(node, ast.Assign) else node.target
        names = [n.attr for n in ast.walk(target) if isinstance(n, ast.Attribute)]
        if below and not any(name.startswith("_") or name in skip for name in names):
            yield Entry("`, `".join(names), text=below)


def _cell(text: str) -> str:
    return " ".join(text.split()).replace("|", r"\|")


def _markdown(entry: Entry) -> Iterator[str]:
    yield f"\n### {entry.name}\n"
    if entry.signature:
        yield f"`{entry.name}{entry.signature}`\n"
    yield entry.text
    rows = {name: row for name, row in entry.rows.items() if row[1]}
    if any(default for default, _ in rows.values()):
        yield "\n| Name | Default | Meaning |\n| --- | --- | --- |"
        for name, (default, meaning) in rows.items():
            yield f"| `{name}` | {default and f'`{default}`'} | {_cell(meaning)} |"
    elif rows:
        yield "\n| Name | Meaning |\n| --- | --- |"
        yield from (f"| `{name}` | {_cell(meaning)} |" for name, (_, meaning) in rows.items())
    if entry.members:
        yield "\n| Member | Meaning |\n| --- | --- |"
    for member in entry.members:
        listed = [f"`{name}`: {meaning}" for name, (_, meaning) in member.rows.items() if meaning]
        meaning = _cell("<br>".join([member.text, *listed]))
        yield f"| `{member.name}{member.signature}` | {meaning} |"


def entries() -> dict[str, list[Entry]]:
    """For each public module, what it holds."""
    return {
        module: [describe(getattr(import_module(module), name)) for name in names]
        for module, names in public_names().items()
    }


def page() -> str:
    """The text of docs/reference.md."""
    lines = [HEAD.rstrip()]
    for module, described in entries().items():
        lines.append(f"\n## `{module}`")
        for entry in described:
            lines += _markdown(entry)
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    (DOCS / "reference.md").write_text(page(), "utf-8")
