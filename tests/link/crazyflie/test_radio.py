"""cflib's drivers, and the command around them."""

import socket
import sys
import threading
from types import SimpleNamespace

import pytest

from benchmarks.crazyflie.board import Board
from benchmarks.crazyflie.flights import VEHICLE
from gustline.cli import main
from gustline.link.crazyflie.radio import CflibRadio
from gustline.sim import Scenario


def test_a_stalled_driver_holds_up_nothing_and_gets_only_the_newest_set_point(monkeypatch):
    sent, stalled, resumed = [], threading.Event(), threading.Event()

    def send_packet(packet):
        stalled.set()
        resumed.wait(5)
        sent.append(packet)

    answer = SimpleNamespace(header=0x5E, data=b"ab")
    driver = SimpleNamespace(send_packet=send_packet, receive_packet=lambda _: answer, close=list)
    crtp = SimpleNamespace(CLASSES=[None], get_link_driver=lambda *_: driver)
    stack = SimpleNamespace(CRTPPacket=lambda header, data: bytes([header]) + data)
    monkeypatch.setitem(sys.modules, "cflib", SimpleNamespace(crtp=crtp))
    monkeypatch.setitem(sys.modules, "cflib.crtp.crtpstack", stack)
    radio = CflibRadio("radio://0/80/2M")
    radio.write(b"\xf0")
    assert stalled.wait(5)
    for packet in (b"\x70old", b"\x70new", b"\x80plan", b"\x71"):
        radio.write(packet)
    assert radio.read(0.0) == b"\x52ab"
    resumed.set()
    radio.close()
    radio._sender.join(5)
    assert sent == [b"\xf0", b"\x70new", b"\x80plan", b"\x71"]


def test_the_command_reaches_a_vehicle_through_cflib(capsys):
    pytest.importorskip("cflib", reason="cflib is not installed; it is the extra `crazyflie`")
    board, done = Board(VEHICLE, Scenario()), threading.Event()
    board.parameters["stabilizer.estimator"] = 1

    def serve(server):
        client = None
        while not done.is_set():
            try:
                packet, client = server.recvfrom(64)
                board.write(bytes([packet[0] & 0xF3]) + packet[1:])
            except TimeoutError:
                board.idle(0.002)
            while client and (answer := board.read(0)):
                server.sendto(answer, client)

    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        server.settimeout(0.001)
        uri = f"udp://127.0.0.1:{server.getsockname()[1]}"
        (thread := threading.Thread(target=serve, args=(server,))).start()
        try:
            with pytest.raises(SystemExit, match="1"):
                main(["crazyflie", uri, "--vehicle", "crazyflie", "--check"])
        finally:
            done.set()
            thread.join()
    said = capsys.readouterr().out
    assert "Crazyflie 2.1, firmware 2026.08" in said and "stabilizer.estimator is 1" in said


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["E7E7E7E7E7", "--check"], "no Crazyflie's URI"),
        (["radio://0/80/2M", "--check"], "gustline[crazyflie]"),
        (["radio://0/80/2M", "--rate", "70"], "50 or 100"),
        (["radio://0/80/2M", "--check", "--arm"], "Leave out --arm"),
        (["radio://0/80/2M", "--offset", "0,0,1"], "Give a TRAJECTORY"),
    ],
)
def test_bad_input_is_named(arguments, words, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "cflib", None)
    with pytest.raises(SystemExit, match="2"):
        main(["crazyflie", *arguments, "--vehicle", "crazyflie"])
    assert words in capsys.readouterr().err
