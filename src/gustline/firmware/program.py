"""A firmware's process, in a temporary folder and a network of its own."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from gustline.files import InputError
from gustline.files.documents import require
from gustline.sim.plant import SimulatorError

LOOPBACK = "127.0.0.1"
SHARED_NETWORK = "GUSTLINE_SHARED_NETWORK"
PATIENCE = 60.0  # s on the wall clock, for any one answer

_LAST_WORDS = 5  # lines


def locate(name: str, variable: str) -> Path:
    """The program that an environment variable names."""
    cure = f"Build {name} for simulation (SITL), and set {variable} to the program's path."
    given = os.environ.get(variable)
    if not given:
        raise InputError(f"{variable} is not set. {cure}")
    found = shutil.which(Path(given).expanduser())
    if not found:
        raise InputError(f"{variable} is {given}, which is not a program. {cure}")
    return Path(found).absolute()


class Program:
    """Ask it for sockets, and then `start` it. `close` ends it and removes its folder."""

    def __init__(self, name: str, path: Path) -> None:
        self.name, self.path = name, path
        with ExitStack() as stack:
            self._stack = stack
            self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="gustline-")))
            self._console = self.folder / "console.txt"
            self._launcher, theirs = socket.socketpair()
            stack.enter_context(self._launcher).settimeout(PATIENCE)
            script = Path(__file__).with_name("launcher.py")
            with theirs, self._console.open("wb") as console:
                self._process = subprocess.Popen(
                    [sys.executable, "-I", "-S", script, str(theirs.fileno())],
                    cwd=self.folder,
                    stdin=subprocess.DEVNULL,
                    stdout=console,
                    stderr=console,
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,
                )
            stack.callback(self.stop)
            answer = self._launcher.recv(1000).decode()
            require(
                answer == "ok" or os.environ.get(SHARED_NETWORK) == "1",
                f"{name} listens on every interface, and cannot be given a network of its own "
                f"({answer}). Allow user namespaces; or, behind a firewall or in a container, "
                f"set {SHARED_NETWORK}=1.",
            )
            self._stack = stack.pop_all()

    def socket(self, kind: int = socket.SOCK_DGRAM, port: int = 0) -> socket.socket:
        """Bound to the firmware's loopback. By default the port is a free one."""
        self._ask(int(kind))
        _, (number,), *_ = socket.recv_fds(self._launcher, 1, 1)
        made = self._stack.enter_context(socket.socket(fileno=number))
        made.bind((LOOPBACK, port))
        return made

    def start(
        self, arguments: Sequence[object], environment: Mapping[str, str] | None = None
    ) -> None:
        self._ask([[str(word) for word in (self.path, *arguments)], dict(environment or {})])

    def require_running(self) -> None:
        if (code := self._process.poll()) is not None:
            raise self.failure(f"ended with status {code}")

    def failure(self, what: str) -> SimulatorError:
        """An error that ends with the last lines that it printed."""
        lines = self._console.read_text(errors="replace").strip().splitlines()[-_LAST_WORDS:]
        return SimulatorError("\n  ".join([f"{self.name} {what}.", *lines]))

    def stop(self) -> None:
        """End it and its children. The folder stays."""
        if self._process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()

    def close(self) -> None:
        self._stack.close()

    def _ask(self, request: object) -> None:
        self._launcher.sendall(json.dumps(request).encode() + b"\n")
