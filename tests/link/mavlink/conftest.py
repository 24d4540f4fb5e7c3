import pytest

from gustline.link.mavlink import flying


@pytest.fixture
def command(gustline, monkeypatch, tmp_path):
    def run(wire, *words):
        monkeypatch.setattr(flying, "open_wire", lambda _: wire)
        return gustline("mavlink", "udp:1", *words, "--vehicle", "x500", "--out", tmp_path)

    return run
