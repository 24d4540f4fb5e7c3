from pathlib import Path

import pytest

from gustline.logs.decoding import plainly_named


@pytest.mark.parametrize("refused", [[], ["symlink_to"], ["symlink_to", "hardlink_to"]])
def test_an_odd_name_is_replaced_where_links_cannot_be_made(tmp_path, monkeypatch, refused):
    def refuse(*_):
        raise OSError("a required privilege is not held")

    for name in refused:
        monkeypatch.setattr(Path, name, refuse)
    (folder := tmp_path / "flight #1").mkdir()
    (folder / "data").write_text("rows")
    file, copy = (
        plainly_named(folder / "data", tmp_path / "a"),
        plainly_named(folder, tmp_path / "b"),
    )
    assert (file, copy) == (tmp_path / "a", tmp_path / "b")
    assert file.read_text() == (copy / "data").read_text() == "rows"
