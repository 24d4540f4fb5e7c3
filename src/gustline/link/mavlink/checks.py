"""The checks before a flight that hold for every autopilot."""

import math
from collections.abc import Iterator

from gustline.link.checks import hover_findings, stream_findings
from gustline.link.clock import SECOND
from gustline.link.controllers import command_of
from gustline.link.findings import Finding
from gustline.link.mavlink.autopilot import Autopilot
from gustline.link.mavlink.connection import Connection
from gustline.vehicle import State

_LISTEN = 2.0  # s
_LONGEST_DELAY = 0.15  # s


def check(connection: Connection, patience: float = 0.0) -> list[Finding]:
    def look() -> list[Finding]:
        found = [*_streams(connection), *_delay(connection)]
        return [*found, *connection.autopilot.checks(), *hover_thrust(connection.autopilot)]

    return connection.inspect(look, patience)


def _streams(connection: Connection) -> Iterator[Finding]:
    autopilot, rate = connection.autopilot, connection.options.rate
    connection.poll(0.0)
    before, began = connection.counts.copy(), connection.now()
    connection.wait(_LISTEN)
    seconds, came = (connection.now() - began) / SECOND, connection.counts - before
    if not came["state"]:
        yield Finding(
            "No position and attitude arrive, so the autopilot has no valid position.",
            "Wait for its estimator, or give it a source of position.",
        )
    else:
        cure = "Raise the port's baud rate, turn off other streams on it, or lower --rate."
        yield from stream_findings(came["state"] / seconds, rate, cure)
    if not came["EXTENDED_SYS_STATE"]:
        yield Finding(
            f"{autopilot.NAME} does not say whether it is in the air.",
            "Let EXTENDED_SYS_STATE through to Gustline.",
        )
    if (beats := came["HEARTBEAT"] / seconds) < 4:
        yield Finding(
            f"Heartbeats come at {beats:.1f} Hz, so Gustline learns late of a change of mode.",
            "The autopilot obeys the pilot at once all the same.",
            refuses=False,
        )


def _delay(connection: Connection) -> Iterator[Finding]:
    delay = connection.delay
    if math.isnan(delay) and connection.options.delay is None and connection.reading:
        yield Finding(
            "TIMESYNC gets no answer, so the link's delay is not known.", "Give it as --delay."
        )
    elif delay > _LONGEST_DELAY:
        yield Finding(
            f"The link's delay is {1000 * delay:.0f} ms, past {1000 * _LONGEST_DELAY:.0f} ms.",
            "Run Gustline on board, on a wire to the autopilot.",
        )


def hover_thrust(autopilot: Autopilot) -> Iterator[Finding]:
    if (own := autopilot.hover_thrust()) is None:
        return
    (name, theirs), vehicle, voltage = own, autopilot.vehicle, autopilot.voltage()
    level = State.at_rest((0, 0, 0))
    level.voltage = voltage
    ours = autopilot.thrust(command_of(vehicle, vehicle.hover_fractions, voltage), level)
    yield from hover_findings(
        ours,
        theirs,
        f"By the vehicle file it hovers at a thrust of {ours:.2f}, and by {name} at {theirs:.2f}.",
        f"Check the file's mass, or run `gustline identify` again. If the file is right, "
        f"correct {name} from a hover on the autopilot.",
    )
