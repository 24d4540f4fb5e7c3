"""A bus with no ROS behind it. Its messages have exactly the fields of the real definitions."""

from collections import defaultdict
from dataclasses import field, make_dataclass
from functools import cache

from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_typestore

from gustline.link.clock import SECOND
from gustline.link.ros.bus import Bus, Encoded, Publisher

_DEFINITIONS = get_typestore(Stores.ROS2_JAZZY).fielddefs


def new(kind):
    return _class(kind)()


@cache
def _class(kind):
    constants, fields = _DEFINITIONS[kind if "/msg/" in kind else kind.replace("/", "/msg/")]
    members = [(name, object, field(default_factory=_empty(*shape))) for name, shape in fields]
    namespace = {name: value for name, _, value in constants}
    return make_dataclass(kind.rpartition("/")[2], members, namespace=namespace, slots=True)


def _empty(node, detail):
    if node is Nodetype.NAME:
        return _class(detail)
    if node is Nodetype.BASE:
        return str if detail[0] == "string" else int
    return list


class Loopback(Bus):
    """Shared by every node of a test. A message is delivered as it is published."""

    def __init__(self, simulated=False):
        self.simulated, self.time = simulated, 1000 * SECOND
        self.callbacks, self.sent = defaultdict(list), defaultdict(list)
        self.parameters = defaultdict(dict)

    def new(self, kind):
        return new(kind)

    def now(self):
        return self.time

    def stamp(self, nanoseconds):
        stamp = new("builtin_interfaces/Time")
        stamp.sec, stamp.nanosec = divmod(nanoseconds, SECOND)
        return stamp

    def nanoseconds(self, stamp):
        return stamp.sec * SECOND + stamp.nanosec

    def send(self, name, message):
        self.sent[name].append(message)
        if name == "/clock":
            self.time = self.nanoseconds(message.clock)
        for callback in self.callbacks[name]:
            callback(message)

    def publisher(self, topic, *, best_effort=False):
        return Publisher(
            lambda message: self.send(topic.name, message), lambda: len(self.callbacks[topic.name])
        )

    def subscribe(self, topic, callback):
        self.callbacks[topic.name].append(callback)

    def subscribe_encoded(self, topic, callback):
        def receive(message):
            callback(message if isinstance(message, Encoded) else Encoded(0, lambda: message))

        self.subscribe(topic, receive)

    serve_switch = subscribe

    def ask_parameters(self, owner, names, callback):
        known = self.parameters[owner]
        callback({name: known[name] for name in names if name in known})

    def wait(self, seconds):
        return True

    def close(self):
        pass
