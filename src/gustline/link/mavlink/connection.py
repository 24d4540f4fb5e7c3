"""Finds the autopilot, reads its parameters, asks for its streams, and keeps up with them."""

import logging
import math
import struct
from collections import Counter
from collections.abc import Iterable, Mapping

from gustline.files import InputError
from gustline.files.documents import require
from gustline.link.clock import SECOND
from gustline.link.contact import Contact
from gustline.link.mavlink.autopilot import Autopilot, Reading, Request
from gustline.link.mavlink.dialect import Message, mavlink
from gustline.link.mavlink.kinds import KINDS
from gustline.link.mavlink.options import MavlinkOptions
from gustline.link.mavlink.port import LATE, Port, is_autopilot
from gustline.link.mavlink.timing import Timing
from gustline.link.mavlink.wire import Wire
from gustline.vehicle import Vehicle

_log = logging.getLogger(__name__)

_BEAT = SECOND // 5
_ROLL_CALL = 1.2  # s, in which every autopilot on the link sends a heartbeat
_ANSWER = 0.3  # s
_TRIES = 4
_BATCH = 8  # requests at once; ArduPilot queues 20
_OVERTAKEN = 1000  # ms; a stamp that is further back is of a restarted autopilot
_MULTIROTORS = [
    getattr(mavlink, f"MAV_TYPE_{name}")
    for name in ("QUADROTOR", "HEXAROTOR", "OCTOROTOR", "DECAROTOR", "DODECAROTOR")
] + [43]  # MAV_TYPE_GENERIC_MULTIROTOR


class Connection(Contact):
    """It changes nothing on the autopilot but the rates of this link's streams."""

    options: MavlinkOptions

    def __init__(self, wire: Wire, vehicle: Vehicle, options: MavlinkOptions) -> None:
        super().__init__(wire, options)
        self.timing = Timing()
        self.port = Port(wire, options.source_system, self.complaints)
        self.counts: Counter[str] = Counter()
        """Of each type of message, and of whole states as "state"."""
        self.results: dict[int, int] = {}
        """The last MAV_RESULT of each command."""
        self.beats = False
        """Whether to send heartbeats. The autopilot's failsafe will miss them once they stop."""
        self.reading: Reading | None = None
        self.heard = self._beat_due = 0
        self._polls_due: dict[str, float] = {}
        self._answered: set[str] = set()
        self._types: dict[str, int] = {}

        heartbeat = self._find()
        self.autopilot = _kind_of(heartbeat)({}, vehicle, options.rate, None, options.source_system)
        self.autopilot.latest["HEARTBEAT"], self.heard = heartbeat, self.now()
        self._introduce()
        self.ask_for_streams()

    @property
    def title(self) -> str:
        version = ".".join(map(str, self.autopilot.version or ())) or "of an unknown version"
        return f"{self.autopilot.NAME} {version}, system {self.port.target[0]}"

    @property
    def delay(self) -> float:
        return self.timing.delay + self.autopilot.LATENCY

    def poll(self, timeout: float) -> Reading | None:
        if (now := self.now()) >= self._beat_due:
            self._beat_due = now + _BEAT
            self.port.send(mavlink.MAVLink_timesync_message(0, self.timing.ask(now)))
            if self.beats:
                self._beat(self.autopilot.OUR_TYPE)
        for name, rate in self.autopilot.POLLED.items():
            if now >= self._polls_due.get(name, 0):
                self._polls_due[name] = now + SECOND / rate
                wanted = getattr(mavlink, f"MAVLINK_MSG_ID_{name}")
                self.port.request(Request(mavlink.MAV_CMD_REQUEST_MESSAGE, (wanted,)))
        newest = None
        for message in self.port.receive(timeout):
            if reading := self._take(message):
                if newest:
                    self.complaints.tally(LATE)
                newest = self.reading = reading
        return newest

    def ask(self, request: Request, tries: int = _TRIES) -> bool:
        """Repeat a request until it is answered, and say whether it was accepted."""
        self.results.pop(request.command, None)
        for _ in range(tries):
            self.port.request(request)
            if self.wait(_ANSWER, lambda: request.command in self.results):
                break
        return self.results.get(request.command) == mavlink.MAV_RESULT_ACCEPTED

    def ask_for_streams(self) -> None:
        for name, rate in self.autopilot.streams().items():
            stream = getattr(mavlink, f"MAVLINK_MSG_ID_{name}")
            interval = round(1e6 / rate) if rate > 0 else -1
            self.ask(Request(mavlink.MAV_CMD_SET_MESSAGE_INTERVAL, (stream, interval)))

    def read_parameters(self, names: Iterable[str]) -> None:
        """One that it lacks gets no answer, so only asking again tells that from a lost packet."""
        missing = list(names)
        self._answered -= set(missing)
        for _ in range(_TRIES):
            for first in range(0, len(missing), _BATCH):
                batch = set(missing[first : first + _BATCH])
                for name in sorted(batch):
                    ask = mavlink.MAVLink_param_request_read_message
                    self.port.send(ask(*self.port.target, name.encode(), -1))
                self.wait(_ANSWER, lambda: batch <= self._answered)  # noqa: B023
            missing = [name for name in missing if name not in self._answered]

    def set_parameters(self, values: Mapping[str, float]) -> None:
        """Write them for good, and read each back."""
        require(not self.autopilot.armed, "the vehicle is armed. Set parameters on the ground.")
        known = self.autopilot.parameters
        self.read_parameters(name for name in values if name not in self._types)
        for name, value in values.items():
            require(name in self._types, f"the autopilot has no parameter {name}.")
            before, kind, sent = known[name], self._types[name], float(value)
            if self._is_bytewise(kind):
                (sent,) = struct.unpack("<f", struct.pack("<i", round(value)))
            for _ in range(_TRIES):
                write = mavlink.MAVLink_param_set_message
                self.port.send(write(*self.port.target, name.encode(), sent, kind))
                if self.wait(_ANSWER, lambda: math.isclose(known[name], value, rel_tol=1e-6)):  # noqa: B023
                    break
            else:
                raise InputError(f"the autopilot kept {name} at {known[name]:g}, not {value:g}.")
            _log.info("Set %s from %g to %g.", name, before, value)

    def _find(self) -> Message:
        wanted = self.options.system
        heard: dict[int, Message] = {}
        began = self.now()
        end, call_due = began + self.options.patience * SECOND, began + _ROLL_CALL * SECOND
        while (now := self.now()) < end and wanted not in heard:
            if now >= call_due and not heard:  # Some autopilots speak only when spoken to.
                call_due = now + SECOND
                self._beat(mavlink.MAV_TYPE_ONBOARD_CONTROLLER)
            for message in filter(is_autopilot, self.port.receive(0.05)):
                if not heard and wanted is None:
                    end = now + _ROLL_CALL * SECOND
                heard[message.get_srcSystem()] = message
        systems = ", ".join(map(str, sorted(heard)))
        require(
            bool(heard),
            f"no autopilot's heartbeat came in {self.options.patience:g} s. Check the address and "
            "the baud rate, and that the autopilot sends MAVLink there.",
        )
        require(
            wanted in heard or (wanted is None and len(heard) == 1),
            f"the systems on this link are: {systems}. Choose one with --system.",
        )
        heartbeat = heard[wanted or next(iter(heard))]
        self.port.target = heartbeat.get_srcSystem(), heartbeat.get_srcComponent()
        return heartbeat

    def _introduce(self) -> None:
        autopilot, latest = self.autopilot, self.autopilot.latest
        self.wait(2.0, lambda: self.counts)  # A listener learns where to write from this packet.
        for _ in range(_TRIES):
            version = mavlink.MAVLINK_MSG_ID_AUTOPILOT_VERSION
            self.port.request(Request(mavlink.MAV_CMD_REQUEST_MESSAGE, (version,)))
            if self.wait(_ANSWER, lambda: "AUTOPILOT_VERSION" in latest):
                major, minor, patch, _ = latest["AUTOPILOT_VERSION"].flight_sw_version.to_bytes(4)
                autopilot.version = major, minor, patch
                break
        self.read_parameters([autopilot.SIGNATURE])
        require(
            autopilot.SIGNATURE in autopilot.parameters,
            f"{autopilot.NAME} is heard, but does not answer. Check the link towards it, and that "
            "it takes unsigned packets.",
        )
        self.read_parameters(autopilot.PARAMETERS)
        # Made anew, since it may work things out from its parameters as it is made.
        self.autopilot = type(autopilot)(
            autopilot.parameters,
            autopilot.vehicle,
            autopilot.rate,
            autopilot.version,
            autopilot.source_system,
        )
        self.autopilot.latest.update(latest)

    def _beat(self, kind: int) -> None:
        nobody, active = mavlink.MAV_AUTOPILOT_INVALID, mavlink.MAV_STATE_ACTIVE
        self.port.send(mavlink.MAVLink_heartbeat_message(kind, nobody, 0, 0, active, 3))

    def _is_bytewise(self, kind: int) -> bool:
        return self.autopilot.BYTEWISE and kind != mavlink.MAV_PARAM_TYPE_REAL32

    def _take(self, message: Message) -> Reading | None:
        kind, latest, now = message.get_type(), self.autopilot.latest, self.now()
        stamps = [getattr(each, "time_boot_ms", 0) for each in (latest.get(kind), message)]
        if 0 < stamps[0] - stamps[1] < _OVERTAKEN:
            self.complaints.tally(LATE)
            return None
        latest[kind] = message
        self.counts[kind] += 1
        if kind == "HEARTBEAT":
            self.heard = now
        elif kind == "TIMESYNC" and message.tc1:
            self.timing.answer(message.ts1, message.tc1, now)
        elif kind == "COMMAND_ACK":
            if getattr(message, "target_system", 0) in (0, self.options.source_system):
                self.results[message.command] = message.result
        elif kind == "PARAM_VALUE":
            self._take_parameter(message)
        elif kind == "STATUSTEXT" and message.severity <= mavlink.MAV_SEVERITY_WARNING:
            text = "".join(filter(str.isprintable, message.text)).strip()
            if text != self.said:
                _log.warning("%s says: %s", self.autopilot.NAME, text)
            self.said = text
        if not (reading := self.autopilot.read(message)):
            return None
        self.counts["state"] += 1
        if self.timing.age(reading.stamp, now) > self.options.stale_after * SECOND + _BEAT // 2:
            self.complaints.tally(LATE)
            return None
        return reading

    def _take_parameter(self, message: Message) -> None:
        name, value = message.param_id, message.param_value
        if self._is_bytewise(message.param_type):
            # From the packet itself: as a float, a negative integer is a NaN that may not survive.
            packet = message.get_msgbuf()
            start = 10 if packet[0] == mavlink.PROTOCOL_MARKER_V2 else 6
            value = int.from_bytes(packet[start : start + 4], "little", signed=True)
        if math.isfinite(value):
            self.autopilot.parameters[name], self._types[name] = value, message.param_type
            self._answered.add(name)


def _kind_of(heartbeat: Message) -> type[Autopilot]:
    kind = next((kind for kind in KINDS if heartbeat.autopilot == kind.KIND), None)
    if kind is None or heartbeat.type not in _MULTIROTORS:
        raise InputError(
            f"system {heartbeat.get_srcSystem()} is of MAV_AUTOPILOT {heartbeat.autopilot} and "
            f"MAV_TYPE {heartbeat.type}. Gustline flies multirotors under ArduCopter or PX4."
        )
    return kind
