import struct

import pytest
from logs.flights import assert_same
from logs.writers.bags import FLIGHT, write_bag

from gustline.files import InputError
from gustline.logs import read_logs


@pytest.mark.parametrize("storage", ["bag", "sqlite3", "mcap"])
def test_known_types_need_no_map_and_others_take_one(tmp_path, storage):
    columns = [f"/pwm:Widths[{i}]" for i in range(4)]
    (tmp_path / "map.toml").write_text(f"[commands]\ncolumns = {columns}\nrange = [1000, 2000]")
    path = write_bag(tmp_path, storage)
    (log,) = read_logs(path, tmp_path / "map.toml")
    names = ("gyro", "accel", "position", "velocity", "quaternion_wxyz", "rotor_speeds", "commands")
    assert_same(log, FLIGHT, *names, within=1e-5)
    assert log.warnings == ()

    file = path if path.is_file() else next(path.glob("flight.*"))
    assert_same(read_logs(file.rename(tmp_path / "renamed.dat"))[0], FLIGHT, "gyro")


@pytest.mark.parametrize(
    ("storage", "compression"), [("bag", None), ("bag", "LZ4"), ("mcap", None)]
)
def test_a_bag_that_was_never_closed_gives_what_it_holds(tmp_path, storage, compression):
    path = write_bag(tmp_path, storage, compression)
    file = path
    if path.is_dir():
        (path / "metadata.yaml").unlink()
        file = path / "flight.mcap"
    data = file.read_bytes()
    if storage == "bag":
        at = data.index(b"index_pos=") + len(b"index_pos=")
        data = data[:at] + struct.pack("<Q", 0) + data[at + 8 :]
    file.write_bytes(data[: len(data) * 2 // 3])
    (log,) = read_logs(path)
    assert 40 < len(log.gyro.time) < 90
    assert_same(log, FLIGHT, "gyro", "rotor_speeds")
    assert "cut off" in log.warnings[0]


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ("/battery:voltage", "no topic /battery.*/pwm"),
        ("/pwm:volts", "no number at `volts`"),
        ("/pwm:__class__", "topic:field"),
    ],
)
def test_a_wrong_topic_or_field_is_named(tmp_path, column, message):
    (tmp_path / "map.toml").write_text(f"[voltage]\ncolumns = ['{column}']")
    with pytest.raises(InputError, match=message):
        read_logs(write_bag(tmp_path, "bag"), tmp_path / "map.toml")
