"""The bus over rospy."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from gustline.files.documents import require
from gustline.link.ros.bus import Bus, Encoded, Message, Publisher, import_ros, interface
from gustline.link.ros.topics import Topic

rospy, rosgraph = import_ros("rospy"), import_ros("rosgraph")

# rospy drops old messages only among those that one read of its socket holds.
_SOCKET_BUFFER = 2**22  # bytes


class Connection(Bus):
    """rospy calls back from a thread for each topic. Those only leave work for `wait`."""

    def __init__(self, name: str, arguments: Sequence[str]) -> None:
        for argument in arguments:
            require(
                ":=" in argument,
                f"{argument!r} is neither an option nor a remapping such as odometry:=/odom. "
                "See `gustline ros1 --help`.",
            )
        master = rosgraph.get_master_uri()
        require(
            rosgraph.is_master_online(master),
            f"no ROS master answers at {master}. Start roscore, or set ROS_MASTER_URI.",
        )
        rospy.init_node(name, argv=[name, *arguments], disable_signals=True)
        self.simulated = not rospy.rostime.is_wallclock()
        self._arrived = threading.Condition()
        self._asker: threading.Thread | None = None
        self._calls: dict[object, Callable[[], None]] = {}

    def now(self) -> int:
        return rospy.get_rostime().to_nsec()

    def stamp(self, nanoseconds: int) -> Any:
        return rospy.Time(nsecs=nanoseconds)

    def nanoseconds(self, stamp: Any) -> int:
        return stamp.to_nsec()

    def publisher(self, topic: Topic, *, best_effort: bool = False) -> Publisher:
        sender = rospy.Publisher(topic.name, interface(topic.kind), queue_size=2, tcp_nodelay=True)
        return Publisher(sender.publish, sender.get_num_connections)

    def subscribe(self, topic: Topic, callback: Callable[[Message], None]) -> None:
        self._subscribe(topic, interface(topic.kind), callback)

    def subscribe_encoded(self, topic: Topic, callback: Callable[[Encoded], None]) -> None:
        kind = interface(topic.kind)

        class Deferred(kind):  # type: ignore[misc, valid-type]
            def deserialize(self, data: bytes) -> Message:
                self.encoded = Encoded(len(data), lambda: kind().deserialize(data))
                return self

        self._subscribe(topic, Deferred, lambda message: callback(message.encoded))

    def serve_switch(self, service: Topic, callback: Callable[[bool], None]) -> None:
        def answer(request: Message) -> tuple[bool, str]:
            self._leave(object(), callback, bool(request.data))
            return True, ""

        rospy.Service(service.name, interface(service.kind, "srv"), answer)

    def ask_parameters(
        self, owner: str, names: Sequence[str], callback: Callable[[dict[str, float]], None]
    ) -> None:
        def ask() -> None:
            with suppress(OSError, rospy.ROSException):
                values = {name: rospy.get_param(f"{owner}/{name}", None) for name in names}
                numbers = {name: v for name, v in values.items() if isinstance(v, int | float)}
                self._leave(owner, callback, numbers)

        if not (self._asker and self._asker.is_alive()):
            self._asker = threading.Thread(target=ask, daemon=True)
            self._asker.start()

    def wait(self, seconds: float) -> bool:
        with self._arrived:
            self._arrived.wait_for(lambda: self._calls, seconds)
            calls, self._calls = self._calls, {}
        for call in calls.values():
            call()
        return not rospy.is_shutdown()

    def close(self) -> None:
        rospy.signal_shutdown("finished")

    def _subscribe(self, topic: Topic, kind: Any, callback: Callable[[Message], None]) -> None:
        rospy.Subscriber(
            topic.name,
            kind,
            lambda message: self._leave(topic, callback, message),
            queue_size=1,
            buff_size=_SOCKET_BUFFER,
            tcp_nodelay=True,
        )

    def _leave(self, key: object, callback: Callable[[Any], None], argument: object) -> None:
        with self._arrived:
            self._calls.pop(key, None)
            self._calls[key] = partial(callback, argument)
            self._arrived.notify()
