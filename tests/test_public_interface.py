"""docs/api.md is the list of public names."""

import re
from importlib import import_module
from pathlib import Path

import pytest

import gustline

ROOT = Path(__file__).parents[1]
ROWS = re.findall(
    r"^\| `(gustline[\w.]*)` \| (.*?) \|", (ROOT / "docs/api.md").read_text("utf-8"), re.M
)
PUBLIC = {(module, name) for module, names in ROWS for name in re.findall(r"`(\w+)`", names)}


def test_every_listed_name_exists():
    assert {name for module, name in PUBLIC if module == "gustline"} == set(gustline.__all__)
    for module, name in PUBLIC:
        assert hasattr(import_module(module), name), f"{module}.{name}"


@pytest.mark.parametrize("pattern", ["README.md", "docs/*.md", "examples/**/*.py"])
def test_the_manual_and_the_examples_import_only_those(pattern):
    text = "\n".join(path.read_text("utf-8") for path in ROOT.glob(pattern))
    imports = re.findall(r"^from (gustline[\w.]*) import (.+)$", text, re.M)
    used = {(module, name) for module, names in imports for name in names.split(", ")}
    assert used
    assert used - {("gustline", "sim")} <= PUBLIC


def test_the_version_is_printed(gustline):
    from gustline import __version__

    assert gustline("--version")[:2] == (0, f"gustline {__version__}\n")
