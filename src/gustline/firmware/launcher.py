"""Moves into a network of its own, hands out sockets from there, and becomes the firmware.

Simulated firmware listens on every interface, and obeys whoever writes to it. In here it has only
a loopback that nobody else can reach. This is a script, so it imports nothing of Gustline's. Its
argument is the number of a socket, over which lines of JSON arrive:

    a number:                  make a socket of that kind, and send it back
    [arguments, environment]:  run this

Its first answer is unasked: `ok`, or why it has no network of its own.
"""

import ctypes
import fcntl
import json
import os
import signal
import socket
import struct
import sys
from pathlib import Path

_NEW_USER, _NEW_NETWORK = 0x10000000, 0x40000000
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1
_SET_PARENT_DEATH_SIGNAL = 1


def isolate() -> None:
    if sys.platform != "linux":
        raise OSError("only Linux has network namespaces")
    libc, user, group = ctypes.CDLL(None, use_errno=True), os.getuid(), os.getgid()
    failed = libc.unshare(_NEW_USER | _NEW_NETWORK)
    reason = os.strerror(ctypes.get_errno())
    libc.prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)
    if failed:
        raise OSError(reason)
    maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
    for name, text in maps.items():
        Path("/proc/self", name).write_text(text)
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))


def main() -> None:
    parent = socket.socket(fileno=int(sys.argv[1]))
    parent.set_inheritable(False)
    try:
        isolate()
    except OSError as error:
        parent.sendall(str(error).encode())
    else:
        parent.sendall(b"ok")
    for line in parent.makefile():
        request = json.loads(line)
        if isinstance(request, list):
            arguments, environment = request
            os.execve(arguments[0], arguments, os.environ | environment)
        with socket.socket(socket.AF_INET, request) as made:
            socket.send_fds(parent, [b"."], [made.fileno()])


if __name__ == "__main__":
    main()
