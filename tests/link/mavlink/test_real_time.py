"""Over UDP on loopback and the wall clock. A long timeout lets them pass on a busy machine."""

import math
import subprocess
import sys
import time

from link.mavlink.stand_in import VEHICLE, Copter, over_udp

from gustline.link.mavlink import connect
from gustline.sim import Flight


def eventually(condition):
    end = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.05)


def test_a_program_sets_references_while_the_link_flies_on(tmp_path):
    copter = Copter(5.0)
    with over_udp(copter) as address:
        options = {"rate": 25, "timeout": 1, "patience": 60, "out": tmp_path}
        with connect(address, VEHICLE, **options) as link:
            link.engage()
            link.set_reference((1, 0.5, 5))
            eventually(lambda: link.finished or not link.engaged)
            assert link.engaged and math.dist(copter.state.position, (1, 0.5, 5)) < 0.3
        assert copter.mode == copter.HOLD
    assert Flight.load(tmp_path / "flight.parquet").reference[-1, 0] > 0.9


def test_a_kill_leaves_the_flight_on_the_disk(gustline, tmp_path):
    copter, journal = Copter(5.0), tmp_path / "unfinished-1.csv"
    with over_udp(copter) as address:
        words = f"{address} --vehicle x500 --engage --rate 25 --timeout 1 --patience 60".split()
        command = [sys.executable, "-m", "gustline", "mavlink", *words, "--out", tmp_path]
        with subprocess.Popen(command) as process:
            try:
                eventually(lambda: process.poll() is not None or copter.obeyed > 200)
                assert process.poll() is None
            finally:
                process.kill()
    flight = Flight.load(journal)
    assert flight.time[-1] > 0.01 * copter.obeyed - 1
    assert gustline("report", tmp_path)[0] == 0
