"""What the supervisor is doing, in one word and in a sentence."""

import logging
from typing import NamedTuple

from gustline.link.supervisor import Supervisor
from gustline.sim.diagnoses import TAKE_OVER


class Mode(NamedTuple):
    name: str
    level: int
    explanation: str


WAITING = Mode("waiting", logging.WARNING, "No odometry yet")
DISABLED = Mode("disabled", logging.INFO, "Disabled")
STANDING_BY = Mode("standing_by", logging.WARNING, "Enabled, but nothing obeys the commands yet")
FLYING = Mode("flying", logging.INFO, "Flying")
HOLDING = Mode(
    "holding", logging.WARNING, "Holding since odometry returned: enable again, or send a reference"
)
BLIND = Mode("blind", logging.ERROR, "Odometry is stale: flying on the model, then levelling off")
SILENT = Mode("silent", logging.ERROR, "Odometry is stale: sending no commands")
FAILING = Mode("out_of_control", logging.ERROR, "Out of control: take over")
GIVEN_UP = Mode(
    "given_up", logging.ERROR, "Control was lost: sending no commands until enabled again"
)


def mode_of(supervisor: Supervisor) -> Mode:
    if supervisor.state is None:
        return WAITING
    if supervisor.given_up:
        return GIVEN_UP
    if supervisor.stale:
        return BLIND if supervisor.engaged else SILENT
    if not supervisor.engaged:
        return STANDING_BY if supervisor.enabled else DISABLED
    if supervisor.status.value in TAKE_OVER:
        return FAILING
    return HOLDING if supervisor.interrupted else FLYING
