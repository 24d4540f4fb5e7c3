"""The bus over rclpy."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from gustline.files import InputError
from gustline.files.documents import require
from gustline.link.clock import SECOND
from gustline.link.ros.bus import Bus, Encoded, Message, Publisher, import_ros, interface
from gustline.link.ros.topics import Topic

rclpy, events, executors, qos, serialization, signals = (
    import_ros(f"rclpy{part}")
    for part in ("", ".event_handler", ".executors", ".qos", ".serialization", ".signals")
)

_TYPES = "rcl_interfaces/ParameterType"
_RELIABLE = qos.QoSProfile(depth=1)
_BEST_EFFORT = qos.QoSProfile(depth=1, reliability=qos.ReliabilityPolicy.BEST_EFFORT)


class Connection(Bus):
    """An ordinary node on a single-threaded executor."""

    def __init__(self, name: str, arguments: Sequence[str]) -> None:
        if arguments:
            require(
                arguments[0] == "--ros-args",
                f"{arguments[0]!r} is not an option. Put ROS's own arguments last, as in "
                "--ros-args -r odometry:=/odom. See `gustline ros2 --help`.",
            )
        try:
            rclpy.init(
                args=[name, *arguments], signal_handler_options=signals.SignalHandlerOptions.NO
            )
            self._node = rclpy.create_node(name)
        except RuntimeError as error:
            raise InputError(f"ROS did not start: {error}. Check its arguments.") from None
        self.simulated = self._node.get_parameter("use_sim_time").value
        self._clients: dict[str, Any] = {}
        self._executor = executors.SingleThreadedExecutor()
        self._executor.add_node(self._node)

    def now(self) -> int:
        return self._node.get_clock().now().nanoseconds

    def stamp(self, nanoseconds: int) -> Any:
        seconds, rest = divmod(nanoseconds, SECOND)
        return interface("builtin_interfaces/Time")(sec=seconds, nanosec=rest)

    def nanoseconds(self, stamp: Any) -> int:
        return stamp.sec * SECOND + stamp.nanosec

    def publisher(self, topic: Topic, *, best_effort: bool = False) -> Publisher:
        profile = _BEST_EFFORT if best_effort else _RELIABLE
        sender = self._node.create_publisher(interface(topic.kind), topic.name, profile)
        return Publisher(sender.publish, sender.get_subscription_count)

    def subscribe(self, topic: Topic, callback: Callable[[Message], None]) -> None:
        self._subscribe(topic, callback, _BEST_EFFORT)

    def subscribe_encoded(self, topic: Topic, callback: Callable[[Encoded], None]) -> None:
        """A reliable subscription misses best-effort publishers, and a best-effort one can lose a
        message. So there is one of each, and the second copy is dropped.
        """
        decode = partial(serialization.deserialize_message, message_type=interface(topic.kind))
        copy_due = None

        def receive(reliable: bool, data: bytes) -> None:
            nonlocal copy_due
            if copy_due == (reliable, data):
                copy_due = None
            else:
                copy_due = (not reliable, data)
                callback(Encoded(len(data), partial(decode, data)))

        self._subscribe(topic, lambda data: receive(True, data), _RELIABLE, raw=True)
        self._subscribe(topic, lambda data: receive(False, data), _BEST_EFFORT, raw=True)

    def serve_switch(self, service: Topic, callback: Callable[[bool], None]) -> None:
        def answer(request: Message, response: Message) -> Message:
            callback(request.data)
            response.success = True
            return response

        self._node.create_service(interface(service.kind, "srv"), service.name, answer)

    def ask_parameters(
        self, owner: str, names: Sequence[str], callback: Callable[[dict[str, float]], None]
    ) -> None:
        service, types = interface("rcl_interfaces/GetParameters", "srv"), interface(_TYPES)
        fields = {types.PARAMETER_INTEGER: "integer_value", types.PARAMETER_DOUBLE: "double_value"}
        if owner not in self._clients:
            self._clients[owner] = self._node.create_client(service, f"{owner}/get_parameters")

        def answered(future: Any) -> None:
            pairs = zip(names, future.result().values, strict=False)
            callback({name: getattr(v, fields[v.type]) for name, v in pairs if v.type in fields})

        if (client := self._clients[owner]).service_is_ready():
            client.call_async(service.Request(names=list(names))).add_done_callback(answered)

    def wait(self, seconds: float) -> bool:
        self._executor.spin_once(seconds)
        return rclpy.ok()

    def close(self) -> None:
        self._executor.shutdown()
        self._node.destroy_node()
        rclpy.try_shutdown()

    def _subscribe(self, topic: Topic, callback: Any, profile: Any, raw: bool = False) -> None:
        # The default would warn of each best-effort publisher, although it is heard.
        quiet = events.SubscriptionEventCallbacks(use_default_callbacks=False)
        self._node.create_subscription(
            interface(topic.kind), topic.name, callback, profile, event_callbacks=quiet, raw=raw
        )
