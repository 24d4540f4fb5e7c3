"""A Crazyflie that answers: what it is, its parameters, its readings and the radio's delay."""

import logging
import math
import statistics
import struct
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from itertools import islice

from gustline.files import InputError
from gustline.files.documents import require
from gustline.link.clock import SECOND
from gustline.link.contact import Contact
from gustline.link.crazyflie import packets
from gustline.link.crazyflie.options import CrazyflieOptions
from gustline.link.crazyflie.radio import Radio
from gustline.link.crazyflie.telemetry import (
    HEALTH,
    INERTIAL,
    LOG_TYPES,
    MOTION,
    Block,
    Reading,
    Telemetry,
)
from gustline.vehicle import State, Vehicle

_log = logging.getLogger(__name__)

_OLDEST_PROTOCOL = 10  # of release 2025.09, which brought `manual` set-points and linear thrust
_UPDATE = "Flash firmware 2025.09 or later, built with its default options."
_PARAMETERS = (
    *("stabilizer.controller", "stabilizer.estimator", "motorPowerSet.enable"),
    *(f"pid_rate.{axis}_{gain}" for axis in ("roll", "pitch") for gain in ("kp", "kd")),
)
_PARAMETER_TYPES = {0: "b", 1: "h", 2: "i", 6: "f", 8: "B", 9: "H", 10: "I"}
_ITEM, _COUNT = b"\2", b"\3"  # of a list
_START, _RESET, _CREATE, _APPEND = b"\3", b"\5", b"\6", b"\7"  # log blocks
_AT_ONCE = 8  # questions; the firmware queues 16
_MOST_VARIABLES = 9  # in one packet
_ANSWER_TIME, _PATIENCE = 0.4, 3.0  # s
_ECHO_PERIOD, _HEALTH_PERIOD = SECOND // 5, 200  # ns and ms
_MOST_AT_A_TIME = 10_000  # packets, so that a flood cannot hold a poll for ever

Locate = Callable[[], State | None]


class Connection(Contact):
    """`locate` is asked at each poll for a new pose from motion capture, for the estimator."""

    def __init__(
        self,
        radio: Radio,
        vehicle: Vehicle,
        options: CrazyflieOptions,
        locate: Locate | None = None,
    ) -> None:
        super().__init__(radio, options)
        self.radio, self.vehicle, self._locate = radio, vehicle, locate
        self.reading: Reading | None = None
        self.readings = 0
        self._line, self._period = "", round(1000 / options.rate)
        self.telemetry = Telemetry(self._period)
        self._answers: dict[bytes, bytes | None] = {}
        self._round_trips: deque[float] = deque(maxlen=25)
        self._echo_due, self._streams = math.inf, False

        questions = [packets.VERSION + bytes([what]) for what in range(3)]
        protocol, release, device = self._ask(questions, options.patience)
        self.protocol, self.release, self.device = protocol[0], _text(release), _text(device)
        require(self.protocol >= _OLDEST_PROTOCOL, f"{self.title} is too old. {_UPDATE}")
        self._reset_blocks()  # An earlier program's would crowd the radio.
        self._parameter_list = self._list(packets.PARAMETER_LIST, _PARAMETERS)
        self.parameters: dict[str, float] = {}
        self._read_parameters()
        self._start_blocks()
        self._echo_due = 0

    @property
    def title(self) -> str:
        return f"{self.device}, firmware {self.release}"

    @property
    def delay(self) -> float:
        """The radio's round trip [s], or NaN."""
        return statistics.median(self._round_trips or [math.nan])

    def poll(self, timeout: float) -> Reading | None:
        if (now := self.now()) >= self._echo_due:
            self._echo_due = now + _ECHO_PERIOD
            self.radio.write(packets.ECHO + struct.pack("<q", now))
        if self._locate and (pose := self._locate()):
            self._forward(pose)
        newest = None
        for _ in range(_MOST_AT_A_TIME):
            if not (packet := self.radio.read(timeout)):
                break
            timeout = 0.0
            try:
                newest = self._take(packet[:1], packet[1:]) or newest
            except (ValueError, IndexError, struct.error) as error:
                self.complaints.add("a packet", error)
        return newest

    def set_parameters(self, values: Mapping[str, float]) -> None:
        """They last until the Crazyflie restarts."""
        is_flying = self.reading and self.reading.aloft
        require(not is_flying, "the vehicle is in the air. Set parameters on the ground.")
        for name, value in values.items():
            require(name in self.parameters, f"Gustline does not set {name}.")
            number, code = self._parameter_type(name)
            data = struct.pack(f"<{code}", value if code == "f" else round(value))
            self._ask([packets.PARAMETER_WRITE + number + data])
            _log.info("Set %s to %g.", name, value)
        self._read_parameters()

    def _forward(self, pose: State) -> None:
        attitude = (1,) if pose.quaternion_wxyz is None else pose.quaternion_wxyz
        if math.hypot(*pose.position) < 1e3 and abs(math.hypot(*attitude) - 1) < 0.01:
            self.radio.write(packets.pose(pose))
        else:
            self.complaints.add("a pose", "it is not finite, or its quaternion's length is not 1")

    def _take(self, header: bytes, data: bytes) -> Reading | None:
        if header == packets.LOG_DATA:
            return self._take_block(data) if self._streams else None
        if header == packets.ECHO:
            (sent,) = struct.unpack("<q", data)
            if 0 <= (took := (self.now() - sent) / SECOND) < _PATIENCE:
                self._round_trips.append(took)
        elif header == packets.CONSOLE:
            *lines, self._line = (self._line[-200:] + data.decode("ascii", "replace")).split("\n")
            self.said = _text(lines[-1].encode()) if lines else self.said
        for start in self._answers:
            if (packet := header + data).startswith(start):
                self._answers[start] = packet[len(start) :]
        return None

    def _take_block(self, data: bytes) -> Reading | None:
        reading, last = self.telemetry.read(data), self.reading
        if reading and last and 0 <= last.stamp - reading.stamp < SECOND:
            raise ValueError("it is late")
        if reading:
            self.reading, self.readings = reading, self.readings + 1
        return reading

    def _ask(self, questions: list[bytes], patience: float = _PATIENCE) -> list[bytes]:
        """For questions whose answers start as they do, the rest of each answer."""
        found: dict[bytes, bytes] = {}
        end = self.now() + patience * SECOND
        while batch := list(islice((q for q in questions if q not in found), _AT_ONCE)):
            if answered := self._exchange({question: question for question in batch}):
                found, end = found | answered, self.now() + patience * SECOND
            elif self.now() >= end:
                raise InputError(
                    f"no Crazyflie has answered for {patience:g} s. Switch it on, check the URI, "
                    "and close any other program that uses it."
                )
        return [found[question] for question in questions]

    def _exchange(self, requests: Mapping[bytes, bytes]) -> dict[bytes, bytes]:
        """Send each once. Both are keyed by how the answer starts."""
        answers = self._answers = dict.fromkeys(requests)
        for request in requests.values():
            self.radio.write(request)
        self.wait(_ANSWER_TIME, lambda: None not in answers.values())
        self._answers = {}
        return {start: rest for start, rest in answers.items() if rest is not None}

    def _list(self, header: bytes, wanted: Iterable[str]) -> dict[str, tuple[bytes, int]]:
        """Each variable's number and type."""
        count = int.from_bytes(self._ask([header + _COUNT])[0][:2], "little")
        numbers = [struct.pack("<H", number) for number in range(count)]
        items = self._ask([header + _ITEM + number for number in numbers])
        found = {
            item[1:-1].replace(b"\0", b".").decode("ascii", "replace"): (number, item[0])
            for number, item in zip(numbers, items, strict=True)
            if item
        }
        missing = ", ".join(name for name in wanted if name not in found)
        require(not missing, f"{self.title} lacks {missing}. {_UPDATE}")
        return found

    def _parameter_type(self, name: str) -> tuple[bytes, str]:
        number, kind = self._parameter_list[name]
        require(kind & 0x0F in _PARAMETER_TYPES, f"{name} is of an unknown type. {_UPDATE}")
        return number, _PARAMETER_TYPES[kind & 0x0F]

    def _read_parameters(self) -> None:
        types = [self._parameter_type(name) for name in _PARAMETERS]
        answers = self._ask([packets.PARAMETER_READ + number for number, _ in types])
        for name, (_, code), answer in zip(_PARAMETERS, types, answers, strict=True):
            is_whole = len(answer) == 1 + struct.calcsize(code) and not answer[0]
            require(is_whole, f"{self.title} does not give the value of {name}. Restart it.")
            (self.parameters[name],) = struct.unpack(f"<{code}", answer[1:])

    def _reset_blocks(self) -> None:
        self._ask([packets.LOG_CONTROL + _RESET])

    def _start_blocks(self) -> None:
        # The firmware sends them in the order of their start, so a reading's rates come first.
        periods = [(INERTIAL, self._period), (MOTION, self._period), (HEALTH, _HEALTH_PERIOD)]
        listed = self._list(packets.LOG_LIST, (n for block, _ in periods for n in block.variables))
        steps = [[each] for block, _ in periods for each in _definition(block, listed)]
        steps.append([_START + bytes([block.number, period // 10]) for block, period in periods])
        for _ in range(5):  # An append cannot be repeated, so after a loss all is done again.
            if all(map(self._control_blocks, steps)):
                self._streams = True
                return
            self._reset_blocks()
        raise InputError(f"{self.title} does not start its log blocks. Restart it.")

    def _control_blocks(self, requests: list[bytes]) -> bool:
        whole = [packets.LOG_CONTROL + request for request in requests]
        answers = self._exchange({request[:3]: request for request in whole})
        return list(answers.values()) == [b"\0"] * len(requests)


def _definition(block: Block, listed: Mapping[str, tuple[bytes, int]]) -> list[bytes]:
    entries = [bytes([LOG_TYPES[code]]) + listed[name][0] for name, code in block.variables.items()]
    return [
        (_APPEND if at else _CREATE)
        + bytes([block.number])
        + b"".join(entries[at : at + _MOST_VARIABLES])
        for at in range(0, len(entries), _MOST_VARIABLES)
    ]


def _text(data: bytes) -> str:
    """Without what a terminal would act on."""
    return "".join(filter(str.isprintable, data.split(b"\0")[0].decode("ascii", "replace")))
