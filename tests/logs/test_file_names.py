import json
import os

import pytest
from logs.flights import wavy_flight
from logs.test_damage import write_blackbox
from logs.test_table import HEADER, our_columns, rows
from logs.writers.bags import write_bag
from logs.writers.dataflash import write_dataflash
from logs.writers.ulog import write_ulog

from gustline.cli import main
from gustline.files.tables import write_parquet
from gustline.vehicle import Vehicle

WRITERS = {"ulog": write_ulog, "dataflash": write_dataflash, "blackbox": write_blackbox}


def write(folder, kind):
    path = folder / "log"
    if kind == "csv":
        path.write_text(f"{HEADER}\n{rows([0, 0.01, 0.02])}")
    elif kind == "parquet":
        write_parquet(path, our_columns(wavy_flight(count=12, duration=0.1)), {})
    elif kind in WRITERS:
        WRITERS[kind](path, wavy_flight(duration=0.3), Vehicle.load("hummingbird").rotors)
    else:
        return write_bag(folder, kind)
    return path


@pytest.mark.parametrize("kind", [*WRITERS, "bag", "sqlite3", "mcap", "csv", "parquet"])
def test_inspect_takes_a_latin_1_name_with_a_uri_s_marks(tmp_path, capsys, kind):
    path = write(tmp_path, kind)
    path = path.rename(tmp_path / os.fsdecode(b"vol d'\xe9t\xe9 #2?" + path.suffix.encode()))
    for options in ([], ["--json"]):
        with pytest.raises(SystemExit, match="0"):
            main(["inspect", str(path), *options])
        out = capsys.readouterr().out
        source = json.loads(out)["flights"][0]["source"] if options else out
        assert r"vol d'\xe9t\xe9 #2?" in source
