"""Setting up, and the checks before a flight."""

import os
import socket
import tty

import pytest
from link.mavlink.stand_in import PX4, VEHICLE, Copter, Lockstep, in_real_time, mav
from link.mavlink.test_flight import BOTH

from gustline import InputError
from gustline.link.complaints import Complaints
from gustline.link.mavlink.addresses import open_wire
from gustline.link.mavlink.connection import Connection
from gustline.link.mavlink.framing import Framer
from gustline.link.mavlink.options import MavlinkOptions
from gustline.link.mavlink.port import FOREIGN, Port


def beat(system, mode=0):
    return mav.MAVLink_heartbeat_message(2, 3, 1, mode, 4, 3).pack(mav.MAVLink(None, system, 1))


@BOTH
def test_stock_parameters_are_refused_with_their_cure_and_nothing_is_changed(kind, command):
    copter = kind(safe=False)
    code, output, _ = command(Lockstep(copter), "--arm")
    assert code == 1 and "Not ready" in output
    for name, value in kind.SAFE.items():
        assert f"Set {name} to {value:g}" in output
    assert copter.parameters == kind.STOCK and not copter.armed
    # A heartbeat would start the watch of the failsafe, which would then miss the next one.
    assert not copter.count("HEARTBEAT")


@BOTH
def test_a_flag_writes_the_cures(kind, command):
    copter = kind(safe=False)
    code, output, _ = command(Lockstep(copter), "--check", "--set-parameters")
    assert code == 0 and "Ready to fly" in output
    assert {name: copter.parameters[name] for name in kind.SAFE} == pytest.approx(kind.SAFE)
    assert not copter.armed and not copter.count("SET_ATTITUDE_TARGET")


def test_no_parameter_is_written_in_flight(command):
    copter = Copter(5.0, safe=False)
    code, _, errors = command(Lockstep(copter), "--check", "--set-parameters")
    assert code == 2 and "armed" in errors and copter.parameters == Copter.STOCK


@pytest.mark.parametrize(
    ("fault", "words", "said"),
    [
        (lambda wire: setattr(wire.copter, "fastest", 20), (), "comes at 20 Hz"),
        (lambda wire: setattr(wire.copter, "located", False), (), "no valid position"),
        (lambda wire: wire.copter.parameters.update(MOT_THST_HOVER=0.35), (), "MOT_THST_HOVER"),
        (lambda wire: setattr(wire, "steps", 9), (), "delay is"),
        (lambda wire: setattr(wire.copter, "on_timesync", print), (), "--delay"),
        (lambda wire: None, ("hover:z=2", "--offset", "0,0,-2"), "comes down to z = 0.0"),
        (lambda wire: None, ("hover:z=2", "--offset", "90,0,0"), "starts 90 m"),
    ],
)
def test_it_refuses(command, fault, words, said):
    wire = Lockstep(Copter())
    fault(wire)
    code, output, _ = command(wire, *words, "--check")
    assert code == 1
    assert any(row.startswith("Refused") and said in row for row in output.splitlines())


def test_parameters_are_read_through_losses_and_as_whole_numbers():
    wire, sent = Lockstep(PX4()), iter(range(10**6))
    wire.tamper = lambda packet: packet if next(sent) % 3 != 2 else b""
    autopilot = Connection(wire, VEHICLE, MavlinkOptions()).autopilot
    assert (autopilot.NAME, autopilot.version) == ("PX4", (1, 15, 0))
    assert autopilot.parameters == pytest.approx(PX4.STOCK | PX4.SAFE)


def test_of_two_autopilots_one_must_be_chosen(command):
    def two():
        wire = Lockstep(Copter(system=7))
        wire.tamper = lambda packet: packet + beat(3)
        return wire

    code, _, errors = command(two(), "--check")
    assert code == 2 and "3, 7" in errors and "--system" in errors
    code, output, _ = command(two(), "--check", "--system", 7)
    assert code == 0 and "ArduCopter 4.7.0, system 7" in output


def test_silence_a_one_way_link_and_another_autopilot_are_named(command):
    silent, deaf, other = (Lockstep(Copter()) for _ in range(3))
    silent.cut, deaf.write, other.copter.KIND = True, lambda _: None, mav.MAV_AUTOPILOT_PPZ
    for wire, said in ((silent, "no autopilot"), (deaf, "does not answer"), (other, "or PX4")):
        code, _, errors = command(wire, "--check")
        assert code == 2 and said in errors


def test_no_damage_to_one_packet_costs_another():
    packets = [beat(1, mode) for mode in range(1, 30)]
    for place in range(len(packets[1])):
        for bit in range(8):
            broken = bytearray(packets[1])
            broken[place] ^= 1 << bit
            framer, stream = Framer(), b"".join([packets[0], broken, *packets[2:]])
            pieces = (stream[i : i + 7] for i in range(0, len(stream), 7))
            modes = [m.custom_mode for piece in pieces for m in framer.feed(piece) if m]
            assert modes == [1, *range(3, 30)], (place, bit)


@pytest.mark.parametrize(
    "address", ["", "14550", "udp:", "udp:70000", "udp:0", "flight.tlog", "tcp:127.0.0.1:port"]
)
def test_what_is_no_address_is_refused(address):
    with pytest.raises(InputError, match=r"(?i)give"):
        open_wire(address)


def test_a_program_is_not_taken_for_a_port(tmp_path):
    program = tmp_path / "copter.elf"
    program.write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    program.chmod(0o755)
    with pytest.raises(InputError, match="cannot be opened"):
        open_wire(str(program))
    assert not (tmp_path / "ran").exists()


def test_a_listener_is_on_loopback_and_keeps_to_one_sender():
    with socket.socket(type=socket.SOCK_DGRAM) as unused:
        unused.bind(("127.0.0.1", 0))
        place = unused.getsockname()
    wire, complaints = open_wire(f"udp:{place[1]}"), Complaints()
    assert wire._channel.getsockname() == place
    port, wire.now = Port(wire, 255, complaints), lambda: 0
    port.target = 1, 1
    with (
        socket.socket(type=socket.SOCK_DGRAM) as ours,
        socket.socket(type=socket.SOCK_DGRAM) as twin,
    ):
        for mode, sender in enumerate((ours, twin, ours, twin)):
            sender.sendto(beat(1, mode), place)
        assert [message.custom_mode for message in port.receive(5)] == [0, 2]
        assert complaints.counts == {FOREIGN: 2}
        wire.write(b"answer")
        assert ours.recv(99) == b"answer"
    wire.close()


def title(address):
    wire = open_wire(address)
    try:
        return Connection(wire, VEHICLE, MavlinkOptions(system=1, patience=60)).title
    finally:
        wire.close()


def test_over_a_serial_port():
    theirs, ours = os.openpty()
    os.set_blocking(theirs, False)
    tty.setraw(ours)
    with in_real_time(Copter(), lambda: os.read(theirs, 4096), lambda data: os.write(theirs, data)):
        assert title(f"{os.ttyname(ours)}:115200") == "ArduCopter 4.7.0, system 1"
    os.close(theirs)
    os.close(ours)


def test_over_tcp():
    with socket.create_server(("127.0.0.1", 0)) as server:
        wire = open_wire(f"tcp:{server.getsockname()[1]}")
        with server.accept()[0] as theirs:
            theirs.setblocking(False)
            with in_real_time(Copter(), lambda: theirs.recv(4096), theirs.send):
                connection = Connection(wire, VEHICLE, MavlinkOptions(system=1, patience=60))
                assert connection.wait(30, lambda: connection.reading)
        connection.wait(0.1)
        assert connection.poll(0.01) is None  # and a closed socket raises nothing
        wire.close()
