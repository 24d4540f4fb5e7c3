"""Sweeps on a real Dask scheduler with two worker processes, all on loopback."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from collections import Counter
from functools import partial
from pathlib import Path

import duckdb
import psutil
import pytest

from gustline.study import Results, sweep

FLIGHTS = 40
STUDY = f"""
draws = {FLIGHTS}
[flight]
trajectory = "circle:radius=3,speed=3,duration=8"
scenario = "air.toml"
[random]
scenario.wind = {{ uniform = [[-5, -5, 0], [5, 5, 0]] }}
scenario.payload.mass = {{ uniform = [0, 0.2] }}
"""
# Run in each worker. Whatever it compiles, it moves into the cache.
NOTE_COMPILATIONS = """
import os, sys

def note(event, arguments):
    if event == "os.rename" and os.path.basename(os.path.dirname(arguments[1])) == "cache":
        with open("compiled.txt", "a") as file:
            print(os.getpid(), arguments[1], file=file)

def dask_setup(worker):
    sys.addaudithook(note)
"""
# Run in each worker too, so that on the fastest machine a sweep outlasts several of its saves.
PACED = """
import time
from gustline.cli import main
from gustline.study import job

def paced(*arguments, fly=job._fly):
    due = time.monotonic() + 0.4
    outcome = fly(*arguments)
    time.sleep(max(due - time.monotonic(), 0))
    return outcome

job._fly = paced
if __name__ == "__main__":
    main()
"""
LOOPBACK = ("--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard")


def wait_until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.2)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    (folder / "air.toml").write_text("gusts = 1\n[noise]")
    (folder / "study.toml").write_text(STUDY)
    return folder / "study.toml"


@pytest.fixture(scope="module")
def expected(study, tmp_path_factory):
    """From a folder beside each rig's, as a flight's command names files from the working one."""
    with contextlib.chdir(tmp_path_factory.mktemp("alone")):
        return sweep(study, study.parent / "alone", workers=1)


class Rig:
    """Starts processes in a folder, and kills those that are left at the end."""

    def __init__(self, folder, study):
        self.folder, self._study, self.processes = folder, study, []
        self.environment = dict(os.environ)
        (folder / "paced.py").write_text(PACED)

    def start(self, *arguments, **options):
        command = [sys.executable, "-m", *map(str, arguments)]
        process = subprocess.Popen(command, cwd=self.folder, env=self.environment, **options)
        self.processes.append(process)
        return process

    def cluster(self):
        """The scheduler's address, its process and the two workers."""
        file = self.folder / "scheduler.json"
        scheduler = self.start(
            "dask", "scheduler", *LOOPBACK, "--port", 0, "--scheduler-file", file
        )
        wait_until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        address = json.loads(file.read_text())["address"]
        (self.folder / "note_compilations.py").write_text(NOTE_COMPILATIONS)
        options = (
            *("--no-nanny", "--local-directory", self.folder),
            *("--preload", "note_compilations.py", "--preload", "paced.py"),
        )
        workers = [
            self.start("dask", "worker", address, *LOOPBACK, *options, "--nthreads", threads)
            for threads in (1, 2)
        ]
        return address, scheduler, workers

    def sweep(self, *options):
        arguments = ("paced", "sweep", self._study, "--out", "out", *options)
        # A shell's background job ignores Ctrl-C, and would pass that on.
        heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        return self.start(*arguments, stderr=subprocess.PIPE, text=True, preexec_fn=heed_ctrl_c)

    def saved(self):
        """The flights in the file, as any reader of Parquet finds them."""
        file = self.folder / "out" / "results.parquet"
        rows = duckdb.sql(f"SELECT flight FROM '{file}'").fetchall() if file.exists() else []
        return [flight for (flight,) in rows]

    def wait_for_share(self, running, share):
        wait_until(lambda: len(self.saved()) >= share * FLIGHTS or running.poll() is not None)
        assert running.poll() is None, running.stderr.read()
        assert len(self.saved()) < FLIGHTS

    def finish(self, running, expected):
        errors = running.communicate(timeout=600)[1]
        assert running.returncode == 0, errors
        assert self.saved() == list(range(FLIGHTS))
        assert Results.load(self.folder / "out") == expected
        return errors


@pytest.fixture
def rig(tmp_path, study):
    rig = Rig(tmp_path, study)
    yield rig
    for process in rig.processes:
        process.kill()
        process.wait()


def test_a_worker_is_lost_halfway_from_a_cold_start(rig, expected):
    cache = rig.folder / "cache"
    rig.environment["GUSTLINE_CACHE"] = str(cache)
    address, _, workers = rig.cluster()
    running = rig.sweep("--scheduler", address)
    rig.wait_for_share(running, 0.4)
    workers[0].kill()
    rig.finish(running, expected)

    compiled = Counter((rig.folder / "compiled.txt").read_text().splitlines())
    assert set(compiled.values()) == {1}
    assert {line.split(maxsplit=1)[1] for line in compiled} == set(map(str, cache.iterdir()))
    # Code that failed its checksum would be compiled and written again.
    written = {file: file.stat().st_mtime_ns for file in cache.iterdir()}
    replay = expected.outcomes[0].case.command
    command = f"{sys.executable} -m {replay} --json"
    flown = subprocess.check_output(command, shell=True, cwd=rig.folder, env=rig.environment)
    assert json.loads(flown)["rmse"] == expected.outcomes[0].score.rmse
    assert written and all(file.stat().st_mtime_ns == at for file, at in written.items())


def test_a_sweep_is_killed_and_resumed_and_then_loses_a_worker(rig, expected):
    address, _, workers = rig.cluster()
    running = rig.sweep("--scheduler", address)
    rig.wait_for_share(running, 0.2)
    running.kill()
    running.wait()
    done = len(rig.saved())
    running = rig.sweep("--scheduler", address)
    rig.wait_for_share(running, (done + 1) / FLIGHTS)
    workers[1].kill()
    assert f"Resuming: {done} of {FLIGHTS}" in rig.finish(running, expected)


def test_the_scheduler_is_lost_and_the_sweep_resumes_locally(rig, expected):
    address, scheduler, _ = rig.cluster()
    running = rig.sweep("--scheduler", address)
    rig.wait_for_share(running, 0.2)
    scheduler.kill()
    errors = running.communicate(timeout=120)[1]
    assert running.returncode == 2 and "the scheduler went away" in errors, errors
    assert "Resuming" in rig.finish(rig.sweep("--workers", 2), expected)


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGINT])
def test_a_local_sweep_that_is_stopped_leaves_no_worker(rig, expected, blow):
    running = rig.sweep("--workers", 2)
    rig.wait_for_share(running, 0.2)
    children = psutil.Process(running.pid).children()
    running.send_signal(blow)
    errors = running.communicate(timeout=60)[1]  # ends once no child holds the pipe
    assert len(children) >= 2 and "Traceback" not in errors
    assert "Resuming" in rig.finish(rig.sweep("--workers", 2), expected)


def test_a_users_controller_flies_on_workers_that_lack_its_file(rig, tmp_path_factory):
    example = Path(__file__).parents[2] / "examples/own_controller.py"
    address = rig.cluster()[0]
    here, there = (tmp_path_factory.mktemp(name) for name in ("here", "there"))
    subprocess.run([sys.executable, example], cwd=here, check=True)
    subprocess.run([sys.executable, example, address], cwd=there, check=True)
    assert Results.load(there / "out/own") == Results.load(here / "out/own")

    (there / "climb.py").write_text(
        "import gustline, gains\n"
        "class Climb:\n"
        "    def __init__(self, vehicle, trajectory, dt): self.weight = 9.81 * vehicle.mass\n"
        "    def step(self, t, state):\n"
        "        thrust = gains.LIFT * self.weight\n"
        "        return gustline.Command(collective_thrust=thrust, body_rates=(0, 0, 0))\n"
    )
    (there / "gains.py").write_text("LIFT = 1.1")
    command = "gustline compare hover:duration=1 --controller climb:Climb --json --scheduler"
    printed = subprocess.check_output([sys.executable, "-m", *command.split(), address], cwd=there)
    assert json.loads(printed)["points"][1]["max_error"] == pytest.approx(0.49, rel=0.1)
