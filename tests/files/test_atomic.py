import pytest

from gustline.files import InputError, atomic_path, refuse_overwrite, write_text


def test_a_write_makes_its_folders_and_leaves_only_the_file(tmp_path):
    for text in ("old", "né"):
        write_text(tmp_path / "a" / "b.txt", text)
    assert [file.read_bytes() for file in (tmp_path / "a").iterdir()] == ["né".encode()]


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    write_text(tmp_path / "b.txt", "old")
    with pytest.raises(KeyboardInterrupt), atomic_path(tmp_path / "b.txt") as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("target", ["folder", "file/below.txt"])
def test_a_place_that_cannot_be_written_is_named(tmp_path, target):
    (tmp_path / "folder").mkdir()
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=f"{target}: cannot be written"):
        write_text(tmp_path / target, "text")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["file", "folder"]


def test_an_input_is_recognised_under_any_name(tmp_path):
    source = tmp_path / "log.csv"
    source.touch()
    (tmp_path / "soft").symlink_to(source)
    (tmp_path / "hard").hardlink_to(source)
    (tmp_path / "other").touch()
    for name in ("log.csv", "soft", "hard", f"../{tmp_path.name}/log.csv"):
        with pytest.raises(InputError, match="overwrite an input"):
            refuse_overwrite(tmp_path / name, [None, "hummingbird", source])
    refuse_overwrite(tmp_path / "other", [None, "hummingbird", source])
