"""The live line: mode, status, error and delay."""

import logging
import math
import shutil
import sys
import threading
from contextlib import suppress
from types import TracebackType
from typing import Self

from gustline.link.base import Link
from gustline.link.modes import mode_of

_REDRAW, _LOG_PERIOD = 0.2, 5.0  # s; the second where there is no terminal
_WIPE = "\r\x1b[K"


def line(link: Link) -> str:
    supervisor, state = link.supervisor, link.state
    parts = [link.mode, mode_of(supervisor).name.replace("_", " ")]
    if link.engaged and state is not None:
        error = math.dist(state.position, supervisor.controller.reference)
        parts += [supervisor.status.value.replace("_", " "), f"error {1000 * error:.0f} mm"]
    if math.isfinite(link.delay):
        parts.append(f"delay {1000 * link.delay:.0f} ms")
    if link.complaints.count:
        parts.append(f"{link.complaints.count} dropped")
    if link.engaged and supervisor.diagnosis:
        parts.append(supervisor.diagnosis)
    return " | ".join(parts)


class LiveLine(logging.Handler):
    """Shows the log too, from a thread: a stalled terminal must not hold up a step."""

    def __init__(self, link: Link) -> None:
        super().__init__()
        self._link, self._line, self._due = link, "", 0
        self._messages: list[str] = []
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="gustline-live", daemon=True)

    def __enter__(self) -> Self:
        log = logging.getLogger("gustline")
        self._handlers, log.handlers = log.handlers, [self]
        self._link.each_period.append(self._refresh)
        self._thread.start()
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._link.each_period.remove(self._refresh)
        logging.getLogger("gustline").handlers = self._handlers
        self._closing.set()
        self._thread.join(2.0)

    def emit(self, record: logging.LogRecord) -> None:
        self._messages.append(record.getMessage())

    def _refresh(self) -> None:
        if (now := self._link.now()) >= self._due:
            self._line, self._due = line(self._link), now + round(_REDRAW * 1e9)

    def _run(self) -> None:
        stream, is_last, quiet, shown = sys.stderr, False, 0.0, ""
        on_terminal = stream.isatty()
        while not is_last:
            is_last, text = self._closing.wait(_REDRAW), _WIPE * on_terminal
            while self._messages:
                text += self._messages.pop(0) + "\n"
            modes, quiet = self._line.split(" | ")[:2], quiet + _REDRAW
            if on_terminal and not is_last:
                text += self._line[: shutil.get_terminal_size().columns - 1]
            elif self._line and (quiet >= _LOG_PERIOD or modes != shown.split(" | ")[:2]):
                shown, quiet = self._line, 0.0
                text += shown + "\n"
            with suppress(OSError):  # as when the terminal has hung up
                stream.write(text)
                stream.flush()
