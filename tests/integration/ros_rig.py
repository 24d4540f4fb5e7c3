"""Real ROS processes, each in the environment that `make test-integration` made for it."""

import json
import os
import signal
import socket
import subprocess
import threading
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from xmlrpc.client import ServerProxy

import numpy as np
from scipy.spatial.transform import Rotation

from gustline.sim import Flight

ROOT = Path(__file__).parents[2]
PATIENCE = 180  # s; only a failure waits this long
LEMNISCATE_TIME = 10.0  # s
LEMNISCATE_START = "hover:z=3"


def lemniscate(t):
    """x, y, z and yaw: one figure of eight from rest to rest, at up to 5 m/s, turning once."""
    share = np.clip(t / LEMNISCATE_TIME, 0, 1)
    angle = 2 * np.pi * share**3 * (10 - 15 * share + 6 * share**2)
    return np.stack([3 * np.sin(angle), 1.5 * np.sin(2 * angle), 3 + 0 * angle, angle], axis=-1)


def lemniscate_errors(flight, rows):
    """The RMSE of position [m] and of yaw [rad], over steps that began with the trajectory."""
    times = flight.time[rows] - flight.time[rows][0]
    assert times[-1] >= LEMNISCATE_TIME
    wanted = lemniscate(times)
    kept = (times <= LEMNISCATE_TIME) & np.isfinite(flight.position[rows, 0])
    distance = np.linalg.norm(flight.position[rows] - wanted[:, :3], axis=1)[kept]
    attitude = Rotation.from_quat(flight.quaternion_wxyz[rows][kept], scalar_first=True)
    turn = np.angle(np.exp(1j * (attitude.as_euler("ZYX")[:, 0] - wanted[kept, 3])))
    return np.sqrt(np.mean(distance**2)), np.sqrt(np.mean(turn**2))


def trajectory_fields(times, poses):
    def point(time, x, y, z, yaw):
        transform = {
            "type": "geometry_msgs/Transform",
            "translation": {"x": x, "y": y, "z": z},
            "rotation": {"z": np.sin(yaw / 2), "w": np.cos(yaw / 2)},
        }
        return {
            "type": "trajectory_msgs/MultiDOFJointTrajectoryPoint",
            "transforms": [transform],
            "time_from_start": round(time * 1e9),
        }

    points = [point(time, *pose) for time, pose in zip(times, poses, strict=True)]
    return {"header": {"frame_id": "map"}, "points": points}


class Rig:
    """One ROS graph, with a probe. Use it in a `with`, so that no process is left behind."""

    def __init__(self, version, folder):
        self.version, self.folder, self.bin = version, folder, ROOT / ".ros" / version / "bin"
        assert self.bin.is_dir(), f"{self.bin} is missing: run `make test-integration`"
        routes = Path("/proc/net/route").read_text().splitlines()[1:]
        assert not routes, "ROS must run in a loopback-only namespace: run `make test-integration`"
        with socket.create_server(("127.0.0.1", 0)) as unused:
            self.port = unused.getsockname()[1]
        self.environment = os.environ | {
            "PATH": f"{self.bin}:{os.environ['PATH']}",
            "ROS_MASTER_URI": f"http://127.0.0.1:{self.port}",
            "ROS_IP": "127.0.0.1",
            "ROS_HOME": str(folder / "ros"),
            # Fast DDS's shared memory would reach outside the namespace, and outlive a kill.
            "FASTDDS_BUILTIN_TRANSPORTS": "UDPv4",
        }
        self.processes, self.heard, self.reactions = [], defaultdict(list), {}
        self.log, self._orders = folder / "log.txt", threading.Lock()

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        for process in self.processes:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        if failure:
            print(self.log.read_text())

    def start(self, *words, **streams):
        with self.log.open("a") as log:
            process = subprocess.Popen(
                [str(word) for word in words],
                cwd=self.folder,
                env=self.environment,
                start_new_session=True,
                text=True,
                **{"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log} | streams,
            )
        self.processes.append(process)
        return process

    def open(self, simulated):
        """Start the master, if ROS has one, and the probe."""
        self.simulated = simulated
        if self.version == "ros1":
            self.start("rosmaster", "--core", "-p", self.port)
            master = ServerProxy(self.environment["ROS_MASTER_URI"])

            def is_set():
                with suppress(ConnectionError):
                    return master.setParam("/tests", "/use_sim_time", simulated)

            self.wait(is_set)
        script, pipe = Path(__file__).with_name("ros_probe.py"), subprocess.PIPE
        self.probe = self.start(self.bin / "python", script, self.version, stdin=pipe, stdout=pipe)
        threading.Thread(target=self._collect, daemon=True).start()
        self.listen("/diagnostics", "diagnostic_msgs/DiagnosticArray")

    def gustline(self, *options, remap=()):
        if self.version == "ros2":
            rules = [word for rule in remap for word in ("-r", rule)]
            remap = ["--ros-args", *rules, "-p", f"use_sim_time:={self.simulated}"]
        return self.start("gustline", self.version, "--vehicle", "hummingbird", *options, *remap)

    def controller(self, *options, remap=()):
        return self.gustline("--out", "flight", *options, remap=remap)

    def plant(self, *options, plant="builtin", remap=()):
        return self.gustline(
            "--plant", plant, "--trajectory", LEMNISCATE_START, *options, remap=remap
        )

    def kill(self, process):
        self.processes.remove(process)
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    def interrupt(self, process):
        """Press Ctrl-C, and expect a clean exit."""
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(PATIENCE) == 0
        self.processes.remove(process)
        assert "Traceback" not in self.log.read_text()

    def recording(self):
        return Flight.load(self.folder / "flight" / "flight.parquet")

    def listen(self, topic, kind):
        self._order("listen", topic, kind)
        return self.heard[topic]

    def publish(self, topic, kind, fields, best_effort=False):
        self._order("publish", topic, kind, fields, best_effort)

    def hold_parameters(self, owner, values):
        self._order("hold", owner, values)

    def send_trajectory(self, fields):
        self.publish("gustline/trajectory", "trajectory_msgs/MultiDOFJointTrajectory", fields)

    def send_lemniscate(self):
        times = np.linspace(0, LEMNISCATE_TIME, 501)
        self.send_trajectory(trajectory_fields(times, lemniscate(times)))
        self.wait_for(references="1")

    def enable(self, on=True):
        replies = self.heard["gustline/enable"]
        replies.clear()
        self._order("call", "gustline/enable", on)
        assert self.wait(lambda: replies)[0]["success"]

    def diagnostics(self):
        """The newest: its level, its message and its values."""
        if not (heard := self.heard["/diagnostics"]):
            return {}
        status = heard[-1]["status"][0]
        return status | {pair["key"]: pair["value"] for pair in status["values"]}

    def wait_for(self, **values):
        self.wait(lambda: values.items() <= self.diagnostics().items())

    def fly_for(self, odometry, seconds):
        """Wait until the stamps on a topic have moved on this far."""
        odometry.clear()
        end = self.wait(lambda: odometry)[0]["header"]["stamp"] + seconds * 1e9
        self.wait(lambda: odometry[-1]["header"]["stamp"] >= end)

    def wait(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not (result := condition()):
            for process in self.processes:
                assert process.poll() is None, f"{process.args} ended with {process.returncode}"
            assert time.monotonic() < deadline, f"gave up waiting, at {self.diagnostics()}"
            time.sleep(0.05)
        return result

    def _order(self, *words):
        with self._orders:
            print(json.dumps(words), file=self.probe.stdin, flush=True)

    def _collect(self):
        with suppress(BrokenPipeError, json.JSONDecodeError):  # when the probe is killed
            for line in self.probe.stdout:
                topic, message = json.loads(line)
                self.heard[topic].append(message)
                if topic in self.reactions:
                    self.reactions[topic](message)
