"""The link to a Crazyflie, through cflib's radio drivers."""

import logging
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from gustline.files.documents import require
from gustline.link.crazyflie.checks import check
from gustline.link.crazyflie.connection import Connection, Locate
from gustline.link.crazyflie.link import CrazyflieLink
from gustline.link.crazyflie.options import CrazyflieOptions
from gustline.link.crazyflie.radio import CflibRadio
from gustline.link.findings import NotReady
from gustline.link.process import make_punctual
from gustline.link.recording import recorded, reserved
from gustline.vehicle import Vehicle

__all__ = ["CrazyflieLink", "connect"]

_log = logging.getLogger(__name__)


def connect(
    uri: str, vehicle: Vehicle, *, locate: Locate | None = None, **options: Any
) -> CrazyflieLink:
    """A link that has passed its checks, and keeps flying in a thread of its own.

    `options` are those of `gustline crazyflie`. `locate` is called at least once a period, and
    gives the newest `State` from motion capture once, or else None. It must not block.
    """
    if not isinstance(vehicle, Vehicle):
        raise TypeError(f"vehicle must be a Vehicle, such as Vehicle.load({vehicle!r})")
    chosen = CrazyflieOptions(**options)
    require(chosen.offset is None, "`offset` is the command's. Use `Trajectory.shifted`.")
    with ExitStack() as stack:
        draft = chosen.out and stack.enter_context(reserved(Path(chosen.out), ()))
        radio = CflibRadio(uri)
        stack.callback(radio.close)
        connection = Connection(radio, vehicle, chosen, locate)
        findings = check(connection, chosen.patience)
        if not connection.passed:
            raise NotReady(findings)
        for finding in findings:
            _log.warning("%s", finding)
        link = CrazyflieLink(connection)
        if draft:
            stack.enter_context(recorded(link.supervisor, draft))
        link.after_close.push(stack.pop_all())
    make_punctual()
    link.keep_alive()
    return link
