"""The link over MAVLink: who has the vehicle, and the requests that change that."""

import logging
import math

from gustline.control import Settings
from gustline.link.base import Link, exclusive
from gustline.link.clock import SECOND
from gustline.link.controllers import throttled, warm_controller
from gustline.link.findings import Finding, LinkError
from gustline.link.mavlink.autopilot import Autopilot, Request, Stage
from gustline.link.mavlink.checks import check
from gustline.link.mavlink.connection import Connection
from gustline.link.mavlink.dialect import mavlink
from gustline.link.mavlink.hand_back import AGREED, HandBack
from gustline.link.mavlink.options import MavlinkOptions
from gustline.link.mavlink.wire import Wire
from gustline.vehicle import Array, Command, Vehicle

_log = logging.getLogger(__name__)

_MODE_KNOWN_FOR = 3 * SECOND
_LEAD_IN = 1.2  # s of commands, without which PX4 does not enter its mode


class MavlinkLink(Link):
    """Made from a wire, or from a `Connection` that was checked before anything was compiled."""

    def __init__(self, wire: Wire | Connection, vehicle: Vehicle, options: MavlinkOptions) -> None:
        connection = wire if isinstance(wire, Connection) else Connection(wire, vehicle, options)
        self.connection, self.port = connection, connection.port
        if math.isnan(connection.delay):
            connection.wait(1.0)
        delay = connection.delay if connection.reading else connection.timing.round_trip
        settings = self.autopilot.settings(Settings.load(options.settings))
        vehicle = throttled(vehicle, self.autopilot.top_throttle())
        controller = warm_controller(vehicle, options, self.autopilot.ACTUATION, settings, delay)
        super().__init__(connection, controller, vehicle)
        connection.beats = True
        self.each_period.append(self._press_hand_back)
        self._handing_back: HandBack | None = None
        self._asked_modes: set[str | None] = set()
        self._mode, self._resets = self.mode, self.autopilot.resets()
        self._launching = self._needs_switch = False
        self._involved = False  # Until then the pilot's switches oppose nothing.

    @property
    def autopilot(self) -> Autopilot:
        return self.connection.autopilot

    @property
    def mode(self) -> str:
        return self.autopilot.mode()

    @exclusive
    def take_off(self, height: float) -> None:
        """Arm, and have the autopilot climb by `height` [m]."""
        if not 0 < height <= 1000:
            raise LinkError(f"the height is {height}; give metres above the ground.")
        self._require_ready()
        if self.autopilot.armed:
            raise LinkError("the vehicle is armed already, so it is someone else's to fly.")
        self.overruled, self._launching, self._involved = False, True, True
        for stage in self.autopilot.take_off(height):
            self._go_through(stage)

    @exclusive
    def offer(self) -> None:
        """Take charge when the pilot next switches to the autopilot's obedient mode, in the air."""
        self._require_ready()
        if not self.engaged:
            self._needs_switch = self.mode in self.autopilot.OBEDIENT_MODES
            self._enable()

    @exclusive
    def engage(self) -> None:
        """Switch the mode of a vehicle that is in the air, and return once in charge."""
        self._require_ready()
        if self.engaged:
            return
        if not self.autopilot.airborne:
            raise LinkError("the vehicle is not in the air. Take off first.")
        self._require_unopposed()
        self._needs_switch = False
        self._enable()
        try:
            if not self.wait(_LEAD_IN, lambda: self.engaged or not self.supervisor.enabled):
                purpose = f"enter {self.autopilot.OBEDIENT_MODES[0]}"
                done = lambda: self.engaged or not self.supervisor.enabled  # noqa: E731
                self._go_through(Stage(purpose, self.autopilot.engage(), done, 5.0))
        except LinkError:
            self.hand_back()
            raise

    @exclusive
    def land(self, patience: float = 180.0) -> None:
        """Have the autopilot land, and return once it has disarmed."""
        self._require_unopposed()
        self.hand_back()
        self.wait(2.0, lambda: not self._handing_back)
        self._launching = False
        autopilot = self.autopilot
        self._go_through(Stage("land", autopilot.land(), lambda: not autopilot.armed, patience))

    def _check(self, patience: float) -> list[Finding]:
        return check(self.connection, patience)

    def _receive(self, timeout: float) -> None:
        reading, autopilot = self.connection.poll(timeout), self.autopilot
        self._follow_mode()
        known = self.now() - self.connection.heard < _MODE_KNOWN_FOR
        if self.engaged and not known:
            self.hand_back("The autopilot's heartbeat stopped.")
        if self.engaged and (objection := autopilot.objection()):
            self.hand_back(objection)
        if reading:
            reset, self._resets = autopilot.resets() != self._resets, autopilot.resets()
            offered = autopilot.airborne and not self._needs_switch and not self._handing_back
            self._observe(*reading, known and autopilot.obeys and (self.engaged or offered), reset)

    def _follow_mode(self) -> None:
        autopilot, mode = self.autopilot, self.mode
        changed, self._mode = mode != self._mode, mode
        if mode not in autopilot.OBEDIENT_MODES:
            self._needs_switch = False
            self._handing_back = None
        if self.engaged and not autopilot.obeys:
            self.overruled = True
            self._yield(f"The mode was switched to {mode}." if changed else "It was disarmed.")
        elif changed and autopilot.obeys:
            self.overruled = False
        elif changed and mode in self._asked_modes:
            self._asked_modes.clear()
        elif changed and self._launching:
            self.overruled |= mode not in (*autopilot.TAKE_OFF_MODES, *autopilot.OBEDIENT_MODES)
        elif changed and autopilot.armed:
            self.overruled |= self._involved

    def _send(self, command: Command, stamp: int) -> None:
        # A command would take over from whoever else guides it, or lift it off the ground.
        unwelcome = self.mode in self.autopilot.OBEDIENT_MODES or self.autopilot.objection()
        if unwelcome and not (self.engaged or self._was_engaged):
            return
        assert self.state is not None
        mask, attitude, rates, thrust = self.autopilot.target(command, self.state)
        time, write = stamp * 1000 // SECOND % 2**32, mavlink.MAVLink_set_attitude_target_message
        self.port.send(write(time, *self.port.target, mask, attitude, *rates, thrust))
        self._launching &= not self.engaged

    def _sent_throttles(self) -> Array | None:
        return self.autopilot.throttles()

    def _release(self) -> None:
        if self.autopilot.obeys:
            self._handing_back = HandBack(self.autopilot.hand_back(), self.now())
            self.connection.results.clear()
            self._press_hand_back()

    def _press_hand_back(self) -> None:
        connection, now = self.connection, self.now()
        if not (handing := self._handing_back):
            return
        if now >= handing.ends:
            # Then let its failsafe see that nobody flies it.
            self._handing_back, connection.beats = None, False
            _log.error("%s has not confirmed the hand-back. Take over.", self.autopilot.NAME)
        elif request := handing.request(now, connection.heard, connection.results):
            self._request(request)

    def _disconnect(self) -> None:
        try:
            if self._launching and self.autopilot.airborne and not self._handing_back:
                self._release()
            self.wait(5.0, lambda: not self._handing_back)
        finally:
            self.port.wire.close()

    def _enable(self) -> None:
        self.ending, self.connection.beats, self._involved = None, True, True
        self.supervisor.enable(True)

    def _request(self, request: Request) -> None:
        self._asked_modes.add(self.autopilot.mode_after(request))
        self.port.request(request)

    def _go_through(self, stage: Stage) -> None:
        results, request = self.connection.results, stage.request
        end = self.now() + stage.patience * SECOND
        self.connection.said = ""
        if request:
            results.pop(request.command, None)
        while self.now() < end:
            self._require_unopposed()
            if request and results.get(request.command) in AGREED:
                request = None
            if request:
                self._request(request)
            if self.wait(0.5, lambda: stage.done() or self.overruled) and not self.overruled:
                return
        said = f" It said: {self.connection.said}" if self.connection.said else ""
        raise LinkError(f"the autopilot did not {stage.purpose} in {stage.patience:g} s.{said}")

    def _require_unopposed(self) -> None:
        if self.overruled:
            raise LinkError(f"the pilot or a failsafe chose {self.mode}, and that stands.")
