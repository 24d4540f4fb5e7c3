"""An autopilot behind mavros: whether it obeys, and what its parameters make of a thrust."""

import logging
from time import monotonic

from gustline.link.findings import Finding
from gustline.link.mavlink.autopilot import Autopilot
from gustline.link.mavlink.checks import hover_thrust
from gustline.link.mavlink.kinds import KINDS
from gustline.link.ros import topics
from gustline.link.ros.bus import Bus, Message
from gustline.vehicle import Command, State, Vehicle

_log = logging.getLogger(__name__)

_ASK_PERIOD = 1.0  # s
_UNREAD = Finding(
    "The autopilot's thrust curve is not known yet, so nothing is sent.",
    f"It comes from {topics.MAVROS_PARAMETERS}: let mavros' param plugin finish its pull.",
)


class Mavros:
    """mavros pulls the parameters one by one, so they are asked for until two answers agree."""

    def __init__(self, bus: Bus, vehicle: Vehicle) -> None:
        self._bus, self._vehicle = bus, vehicle
        self._autopilot: Autopilot | None = None
        self._kind: type[Autopilot] | None = None
        self._answer: dict[str, float] = {}
        self._settled = self._armed = False
        self._mode, self._ask_due = "", 0.0
        self.findings = [_UNREAD]
        bus.subscribe(topics.MAVROS_STATE, self._on_state)

    @property
    def ready(self) -> bool:
        return not any(finding.refuses for finding in self.findings)

    @property
    def obeys(self) -> bool:
        modes = self._autopilot.OBEDIENT_MODES if self._autopilot else ()
        return self.ready and self._armed and self._mode in modes

    def thrust(self, command: Command, state: State) -> float:
        assert self._autopilot is not None
        return self._autopilot.thrust(command, state)

    def tick(self) -> None:
        if not (self._settled and self.ready) and monotonic() >= self._ask_due:
            self._ask_due = monotonic() + _ASK_PERIOD
            names = self._kind.PARAMETERS if self._kind else [kind.SIGNATURE for kind in KINDS]
            self._bus.ask_parameters(topics.MAVROS_PARAMETERS, names, self._on_parameters)

    def _on_state(self, state: Message) -> None:
        armed = state.connected and state.armed
        self._settled &= armed == self._armed  # They may have been changed on the ground.
        self._armed, self._mode = armed, state.mode

    def _on_parameters(self, values: dict[str, float]) -> None:
        self._kind = kind = next((kind for kind in KINDS if kind.SIGNATURE in values), None)
        agreed, self._answer = values == self._answer, values
        if not (kind and agreed and values.keys() >= set(kind.CURVE)):
            return
        self._settled = True
        if self.obeys:  # A new verdict must not drop a vehicle that is being flown.
            return
        self._autopilot, before = kind(values, self._vehicle), self.findings
        self.findings = [*self._autopilot.thrust_checks(), *hover_thrust(self._autopilot)]
        if self.findings != before:
            _log.info("Thrust follows %s's %s.", kind.NAME, ", ".join(kind.CURVE))
            for finding in self.findings:
                _log.warning("%s", finding)
