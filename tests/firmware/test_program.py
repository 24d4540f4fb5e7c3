"""The firmware's process and what is refused before it starts. None of this needs firmware."""

import json
import socket
import sys
from contextlib import closing
from pathlib import Path

import pytest
from msgspec.structs import replace

from gustline.files import InputError
from gustline.firmware.ardupilot import frame_of
from gustline.firmware.program import Program
from gustline.firmware.world import World
from gustline.sim import RotorFault, Scenario
from gustline.sim.plant import HEALTH
from gustline.vehicle import Vehicle

X500 = Vehicle.load("x500")

TELLS_ITS_NETWORK = """
import json, os, socket, sys, time
facts = [os.readlink("/proc/self/ns/net"), os.getpid()]
socket.socket(type=socket.SOCK_DGRAM).sendto(
    json.dumps(facts).encode(), ("127.0.0.1", int(sys.argv[1]))
)
time.sleep(60)
"""


@pytest.fixture
def program(monkeypatch):
    monkeypatch.delenv("GUSTLINE_SHARED_NETWORK", raising=False)
    try:
        made = Program("Python", Path(sys.executable))
    except InputError as error:
        pytest.skip(str(error))
    with closing(made):
        yield made


def test_it_runs_in_a_network_of_its_own_and_leaves_nothing(program):
    inside = program.socket()
    inside.settimeout(30)
    port = inside.getsockname()[1]
    program.start(["-S", "-c", TELLS_ITS_NETWORK, port])
    network, pid = json.loads(inside.recv(1000))
    assert network != str(Path("/proc/self/ns/net").readlink())
    program.close()
    assert not program.folder.exists() and not Path(f"/proc/{pid}").exists()
    assert inside.fileno() == -1 and inside.type == socket.SOCK_DGRAM


def test_a_program_that_dies_is_reported_with_its_last_words(
    program, gustline, monkeypatch, tmp_path
):
    script = tmp_path / "arducopter"
    script.write_text("#!/bin/sh\necho no such model\nexit 7\n")
    script.chmod(0o755)
    monkeypatch.setenv("GUSTLINE_ARDUCOPTER", str(script))
    code, _, errors = gustline("fly", "knot", "--sim", "ardupilot", "--out", tmp_path / "out")
    assert code == 3
    assert "ArduCopter ended with status 7" in errors and "no such model" in errors


@pytest.mark.parametrize(
    ("program_path", "arguments", "said"),
    [
        ("", (), "GUSTLINE_ARDUCOPTER is not set"),
        ("nowhere/arducopter", (), "not a program"),
        (sys.executable, ("--scenario", "gps"), "brings its own avionics"),
        (sys.executable, ("--offset", "0,0,-10"), "Raise it"),
        (sys.executable, ("--actuation", "rotors"), "drop --actuation"),
        (sys.executable, ("--set", "firmware.A B=1"), "a parameter's name and a number"),
        (sys.executable, ("--set", "firmware.ANGLE_MAX=high"), "a parameter's name and a number"),
        (sys.executable, ("--set", "firmware.ANGLE_MAX=1", "--sim", "builtin"), "needs --sim"),
    ],
)
def test_mistakes_are_named(gustline, monkeypatch, tmp_path, program_path, arguments, said):
    monkeypatch.setenv("GUSTLINE_ARDUCOPTER", program_path)
    out = tmp_path / "out"
    code, _, errors = gustline("fly", "knot", "--sim", "ardupilot", "--out", out, *arguments)
    assert code == 2 and said in errors and not out.exists()


def test_rotors_get_the_outputs_of_ardupilots_motor_diagrams():
    assert frame_of(X500) == ((1, 1), [0, 1, 2, 3])
    # Its plus frame counts right, left, front, back; the Hummingbird front, left, back, right.
    assert frame_of(Vehicle.load("hummingbird")) == ((1, 0), [2, 1, 3, 0])
    narrow = [replace(r, position=(r.position[0], r.position[1] / 5, 0)) for r in X500.rotors]
    with pytest.raises(InputError, match="none of ArduCopter's frames"):
        frame_of(replace(X500, rotors=tuple(narrow)))


def test_a_scenarios_faults_count_from_the_start_of_the_trajectory():
    world = World(X500, Scenario(rotor_fault=RotorFault(health=0.5, time=0.1)), 2000)

    def health_after(steps):
        for _ in range(steps):
            world.advance(X500.hover_fractions**0.5 * 1.05)
        return world.at(world.now).conditions[HEALTH][0]

    assert health_after(500) == 1
    before = world.truth
    assert before.position[2] > 0.2
    world.begin()
    assert health_after(1) == 1
    assert world.truth.velocity == pytest.approx(before.velocity, abs=0.005)
    assert health_after(40) == 1 and health_after(20) == 0.5
