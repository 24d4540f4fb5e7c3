"""The little that the nodes need from ROS, and that differs between its two versions."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any, NamedTuple, TypeAlias

from gustline.files import InputError
from gustline.link.ros.topics import Topic

Message: TypeAlias = Any


class Publisher(NamedTuple):
    publish: Callable[[Message], None]
    listeners: Callable[[], int]


class Encoded(NamedTuple):
    """A message that has not been deserialised, since that can take far longer than a step."""

    size: int  # bytes
    decode: Callable[[], Message]


class Bus(ABC):
    """One node's connection. Callbacks run inside `wait`, and see only a topic's newest message.

    Times are whole nanoseconds.
    """

    simulated: bool
    """Whether the node's clock is /clock."""

    def new(self, kind: str) -> Message:
        """An empty message of a type such as "nav_msgs/Odometry"."""
        return interface(kind)()

    def stamped(self, kind: str, nanoseconds: int, frame: str = "") -> Message:
        """An empty message with its header filled in."""
        message = self.new(kind)
        message.header.stamp, message.header.frame_id = self.stamp(nanoseconds), frame
        return message

    @abstractmethod
    def now(self) -> int:
        """The node's clock; 0 until a simulated one has been heard."""

    @abstractmethod
    def stamp(self, nanoseconds: int) -> Any:
        """A message's time."""

    @abstractmethod
    def nanoseconds(self, stamp: Any) -> int:
        """Of a message's time or duration."""

    @abstractmethod
    def publisher(self, topic: Topic, *, best_effort: bool = False) -> Publisher: ...

    @abstractmethod
    def subscribe(self, topic: Topic, callback: Callable[[Message], None]) -> None:
        """To a stream, in which a lost message is soon replaced."""

    @abstractmethod
    def subscribe_encoded(self, topic: Topic, callback: Callable[[Encoded], None]) -> None:
        """To messages that may be large, and sent only once."""

    @abstractmethod
    def serve_switch(self, service: Topic, callback: Callable[[bool], None]) -> None: ...

    @abstractmethod
    def ask_parameters(
        self, owner: str, names: Sequence[str], callback: Callable[[dict[str, float]], None]
    ) -> None:
        """For those of another node's parameters that are numbers. There may be no answer."""

    @abstractmethod
    def wait(self, seconds: float) -> bool:
        """Until a callback has run, or this much wall time. False once ROS has shut down."""

    @abstractmethod
    def close(self) -> None: ...


@cache
def interface(kind: str, folder: str = "msg") -> Any:
    """The class of a message or service type."""
    package, name = kind.split("/")
    return getattr(import_ros(f"{package}.{folder}"), name)


def import_ros(module: str) -> ModuleType:
    """Import a part of ROS, or say how to make it visible."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"the ROS package {module.partition('.')[0]} cannot be imported ({error}). Install it, "
            "source your ROS setup file, and run Gustline from an environment made by ROS's own "
            "Python: python3 -m venv --system-site-packages DIR"
        ) from None
