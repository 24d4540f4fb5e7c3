"""Ordinary mistakes exit with 2 and one message, before any work is done."""

import sys
from pathlib import Path

import numpy as np
import pytest

from gustline.cli import main
from gustline.files import InputError, import_extra
from gustline.files.tables import read_table, write_parquet

LONG = "a" * 300


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fly circle --out notes.txt", "notes.txt is a file"),
        ("compare circle --out notes.txt/below", "notes.txt is a file"),
        ("fly circle --duration 1e9", "steps that a recording holds"),
        ("fly circle --offset 1e300,0,0", "`offset` is past"),
        ("fly circle --set vehicle.mass=1e300", "`mass` is 1e+300"),
        pytest.param(f"fly circle --scenario {LONG}", "no such file or preset", id="long input"),
        pytest.param(f"plan circle --vehicle x500 --out {LONG}", "be written", id="long output"),
    ],
)
def test_a_mistake_is_refused_before_the_flight(command, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("notes.txt").write_text("notes")
    with pytest.raises(SystemExit) as stop:
        main(command.split())
    (line,) = capsys.readouterr().err.splitlines()
    assert stop.value.code == 2
    assert message in line


def test_a_small_parquet_file_may_not_unpack_past_the_limit(tmp_path):
    path = tmp_path / "zeros.parquet"
    write_parquet(path, {"x": np.zeros(100_000), "y": np.zeros(100_000)}, {})
    table = read_table(path, max_bytes=1_000_000)
    assert len(table.column("x")) == 100_000
    with pytest.raises(InputError, match="100,000 rows unpack"):
        table.matrix()


def test_a_missing_extra_can_be_installed_without_the_source(monkeypatch):
    monkeypatch.setitem(sys.modules, "rosbags", None)
    with pytest.raises(InputError, match=r'anywhere: pip install "rosbags>=[\d.]+"\)'):
        import_extra("rosbags", "bags")
