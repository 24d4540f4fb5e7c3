"""ROS 1 bags, ROS 2 bags and MCAP files, decoded by rosbags.

A column is `topic:field`, such as `/imu:angular_velocity.x` or `/esc:esc_status[0].rpm`.
"""

import math
import re
from array import array
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gustline.files import InputError
from gustline.files.documents import require
from gustline.logs.bag_files import open_bag
from gustline.logs.column_map import ColumnMap, Columns, mapped_log
from gustline.logs.decoding import DAMAGED, Progress, third_party
from gustline.logs.flight_log import FlightLog, Signal

FORMAT = "ROS bag"

_COLUMN = re.compile(r"(.+):([a-zA-Z]\w*(?:\[\d+\])?(?:\.[a-zA-Z]\w*(?:\[\d+\])?)*)")
_SET_POINT = re.compile(
    r"command|cmd|setpoint|reference|[_/]ref\b|target|desired|goal|/in/", re.IGNORECASE
)


def read(path: Path, column_map: ColumnMap | None, progress: Progress) -> list[FlightLog]:
    warnings: list[str] = []
    with third_party(path, f"a {FORMAT}"), open_bag(path, warnings) as bag:
        topics = {connection.topic for connection in bag.connections}
        given = dict((column_map or ColumnMap()).entries())
        require("time" not in given, f"{path}: a bag has its own stamps. Remove the map's [time].")
        where = _by_message_type(bag, given, warnings) | given
        if not {"gyro", "accel"} <= set(where):
            raise InputError(
                f"{path}: has no sensor_msgs/Imu topic (it has {', '.join(sorted(topics)[:12])}). "
                "Record one, or name the gyro's and accelerometer's fields in a column map."
            )
        collectors = {name: _Collector(path, name, entry, topics) for name, entry in where.items()}
        wanted = {collector.topic for collector in collectors.values()}
        connections = [entry for entry in bag.connections if entry.topic in wanted]
        total = max(sum(connection.msgcount for connection in connections), 1)
        for count, (topic, arrival, message) in enumerate(_messages(bag, connections, warnings)):
            for collector in collectors.values():
                if collector.topic == topic:
                    collector.add(message, arrival)
            if count % 5000 == 0:
                progress(count / total)
    lead = collectors["gyro"].latency()
    raw = {name: collector.signal(lead, warnings) for name, collector in collectors.items()}
    return [mapped_log(path, FORMAT, where, raw, warnings)]


def _messages(
    bag: Any, connections: list[Any], warnings: list[str]
) -> Iterator[tuple[str, int, Any]]:
    """Each message's topic, arrival time [ns] and content, up to any damage."""
    count = 0
    try:
        for connection, arrival, data in bag.messages(connections):
            yield connection.topic, arrival, bag.deserialize(data, connection.msgtype)
            count += 1
    except Exception as error:  # rosbags passes on those of SQLite and of each decompressor
        if not count:
            raise
        warnings.append(f"{DAMAGED}: all after {count:,} messages ({error})")


class _Collector:
    """Gathers one signal from the messages of its topic."""

    def __init__(self, path: Path, name: str, entry: Columns, topics: set[str]) -> None:
        self.path, self.name = path, name
        matches = [match for column in entry.columns if (match := _COLUMN.fullmatch(column))]
        require(
            len(matches) == len(entry.columns) and len({match[1] for match in matches}) == 1,
            f"{path}: in the column map, give `{name}.columns` as topic:field, all of one topic.",
        )
        self.topic = matches[0][1]
        require(
            self.topic in topics,
            f"{path}: has no topic {self.topic}. Choose from {', '.join(sorted(topics)[:30])}.",
        )
        self.fields = [(match[2], re.findall(r"\w+", match[2])) for match in matches]
        self.stamps, self.arrivals, self.values = array("d"), array("d"), array("d")

    def add(self, message: Any, arrival_ns: int) -> None:
        for field, steps in self.fields:
            value = message
            try:
                for step in steps:
                    value = value[int(step)] if step.isdigit() else getattr(value, step)
                self.values.append(value)
            except IndexError:
                self.values.append(math.nan)
            except (AttributeError, TypeError):
                raise InputError(
                    f"{self.path}: {self.topic} has no number at `{field}`. Correct "
                    f"`{self.name}.columns` in the column map."
                ) from None
        if hasattr(message, "header"):
            self.stamps.append(message.header.stamp.sec + message.header.stamp.nanosec * 1e-9)
        else:  # PX4's messages count microseconds
            self.stamps.append(getattr(message, "timestamp", 0) * 1e-6)
        self.arrivals.append(arrival_ns * 1e-9)

    def latency(self) -> float:
        """How far the recorder's clock is ahead of the stamps [s]; 0 if there are none."""
        if not self._is_stamped():
            return 0.0
        return float(np.median(np.subtract(self.arrivals, self.stamps)))

    def signal(self, gyro_latency: float, warnings: list[str]) -> Signal:
        """On the gyro's clock."""
        values = np.frombuffer(self.values).reshape(-1, len(self.fields))
        if self._is_stamped() and abs(self.latency() - gyro_latency) < 1:
            return Signal(np.frombuffer(self.stamps), values)
        if self._is_stamped():
            warnings.append(f"{self.topic} is stamped by another clock; its arrival times are used")
        return Signal(np.frombuffer(self.arrivals) - gyro_latency, values)

    def _is_stamped(self) -> bool:
        return len(self.stamps) > 1 and max(self.stamps) > min(self.stamps)


def _by_message_type(
    bag: Any, given: Mapping[str, Columns], warnings: list[str]
) -> dict[str, Columns]:
    """Where the signals that the map leaves out are: the busiest topic of a known type."""
    found: dict[str, Columns] = {}
    for connection in sorted(bag.connections, key=lambda entry: (-entry.msgcount, entry.topic)):
        for name, entry in _offered(bag, connection) if connection.msgcount else ():
            if name in given:
                continue
            chosen = found.setdefault(name, entry).columns[0].rpartition(":")[0]
            note = f"{name} is read from {chosen}, not {connection.topic}; a column map can choose"
            if chosen != connection.topic and note not in warnings:
                warnings.append(note)
    return found


def _offered(bag: Any, connection: Any) -> Iterator[tuple[str, Columns]]:
    """The signals that a topic holds, by the meaning of its message type."""

    def at(pattern: str, parts: Any = "xyz", **options: Any) -> Columns:
        columns = tuple(f"{connection.topic}:{pattern.format(part)}" for part in parts)
        return Columns(columns=columns, **options)

    def first_message() -> Any:
        return bag.deserialize(next(bag.messages([connection]))[2], connection.msgtype)

    if _SET_POINT.search(connection.topic):
        return
    match connection.msgtype.replace("/msg/", "/"):
        case "sensor_msgs/Imu":
            yield "gyro", at("angular_velocity.{}")
            yield "accel", at("linear_acceleration.{}")
        case "nav_msgs/Odometry":
            yield "position", at("pose.pose.position.{}")
            yield "quaternion_wxyz", at("pose.pose.orientation.{}", "wxyz")
            yield "velocity", at("twist.twist.linear.{}", frame="flu")
        case "geometry_msgs/PoseStamped":
            yield "position", at("pose.position.{}")
            yield "quaternion_wxyz", at("pose.orientation.{}", "wxyz")
        case "sensor_msgs/BatteryState":
            yield "voltage", at("{}", ["voltage"])
        case "mav_msgs/Actuators" | "actuator_msgs/Actuators":
            field = "angular_velocities" if "mav_" in connection.msgtype else "velocity"
            if (count := len(getattr(first_message(), field))) >= 4:
                yield "rotor_speeds", at(field + "[{}]", range(count))
        case "mavros_msgs/ESCStatus" | "mavros_msgs/ESCTelemetry":
            field = "esc_status" if connection.msgtype.endswith("Status") else "esc_telemetry"
            if (count := len(getattr(first_message(), field))) >= 4:
                yield "rotor_speeds", at(field + "[{}].rpm", range(count), unit="rpm")
        case "px4_msgs/SensorCombined":
            yield "gyro", at("gyro_rad[{}]", range(3), frame="frd")
            yield "accel", at("accelerometer_m_s2[{}]", range(3), frame="frd")
        case "px4_msgs/VehicleLocalPosition":
            yield "position", at("{}", frame="ned")
            yield "velocity", at("v{}", frame="ned")
        case "px4_msgs/VehicleAttitude":
            yield "quaternion_wxyz", at("q[{}]", range(4), frame="ned")
        case "px4_msgs/BatteryStatus":
            yield "voltage", at("{}", ["voltage_v"])
