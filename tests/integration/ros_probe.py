"""A plain rospy or rclpy node that shares no code with Gustline.

It takes orders on standard input and prints what it hears, one JSON object a line. Every stamp and
duration is in whole nanoseconds.
"""

import json
import os
import sys
import threading
import time
from importlib import import_module


def kind_of(name, folder="msg"):
    package, kind = name.split("/")
    return getattr(import_module(f"{package}.{folder}"), kind)


def time_fields(value):
    pairs = (("secs", "nsecs"), ("sec", "nanosec"))
    return next((pair for pair in pairs if hasattr(value, pair[1])), None)


def plain(value):
    if names := time_fields(value):
        return getattr(value, names[0]) * 10**9 + getattr(value, names[1])
    if isinstance(value, bytes):
        return value[0]
    if isinstance(value, str | int | float):
        return value
    if hasattr(value, "__len__"):
        return [plain(entry) for entry in value]
    names = getattr(value, "_fields_and_field_types", None) or value.__slots__
    return {name: plain(getattr(value, name)) for name in names if "covariance" not in name}


def filled(message, fields):
    """A message in a list names its type under the key "type"."""
    for name, value in fields.items():
        if name == "type":
            continue
        if names := time_fields(field := getattr(message, name)):
            for part, number in zip(names, divmod(value, 10**9), strict=True):
                setattr(field, part, number)
        elif isinstance(value, dict):
            filled(field, value)
        elif isinstance(value, list):
            setattr(message, name, [filled(kind_of(entry["type"])(), entry) for entry in value])
        else:
            setattr(message, name, value)
    return message


class Ros1:
    def __init__(self):
        self.rospy = import_module("rospy")
        self.rospy.init_node("probe", argv=[], disable_signals=True)

    def listen(self, topic, kind, callback):
        self.rospy.Subscriber(topic, kind, callback, tcp_nodelay=True)

    def publisher(self, topic, kind, best_effort):
        publisher = self.rospy.Publisher(topic, kind, queue_size=100, tcp_nodelay=True)
        return publisher, publisher.get_num_connections

    def call(self, service, kind, value):
        self.rospy.wait_for_service(service)
        return self.rospy.ServiceProxy(service, kind)(value)

    def hold_parameters(self, owner, values):
        self.rospy.set_param(owner, values)


class Ros2:
    def __init__(self):
        rclpy, self.qos = import_module("rclpy"), import_module("rclpy.qos")
        rclpy.init(args=[])
        self.node = rclpy.create_node("probe")
        threading.Thread(target=rclpy.spin, args=[self.node], daemon=True).start()

    def profile(self, best_effort):
        policy = self.qos.ReliabilityPolicy
        reliability = policy.BEST_EFFORT if best_effort else policy.RELIABLE
        return self.qos.QoSProfile(depth=100, reliability=reliability)

    def listen(self, topic, kind, callback):
        self.node.create_subscription(kind, topic, callback, self.profile(best_effort=True))

    def publisher(self, topic, kind, best_effort):
        publisher = self.node.create_publisher(kind, topic, self.profile(best_effort))
        return publisher, publisher.get_subscription_count

    def call(self, service, kind, value):
        client = self.node.create_client(kind, service)
        client.wait_for_service()
        # A reply is lost if the server has yet to discover this client.
        while (reply := client.call(kind.Request(data=value), timeout_sec=5)) is None:
            pass
        return reply

    def hold_parameters(self, owner, values):
        """As mavros does: a name that it lacks gets a value of no type."""
        parameter = import_module("rclpy.parameter").Parameter

        def answer(request, response):
            found = (parameter(name, value=values.get(name)) for name in request.names)
            response.values = [each.get_parameter_value() for each in found]
            return response

        kind = kind_of("rcl_interfaces/GetParameters", "srv")
        self.node.create_service(kind, f"{owner}/get_parameters", answer)


def main(ros):
    publishers, printing = {}, threading.Lock()

    def say(topic, message):
        with printing:
            print(json.dumps([topic, plain(message)]), flush=True)

    def listen(topic, kind):
        ros.listen(topic, kind_of(kind), lambda message: say(topic, message))

    def publish(topic, kind, fields, best_effort):
        key = topic, best_effort
        if key not in publishers:
            publishers[key], listeners = ros.publisher(topic, kind_of(kind), best_effort)
            while not listeners():
                time.sleep(0.02)
            time.sleep(0.3)  # for the other side to finish connecting
        publishers[key].publish(filled(kind_of(kind)(), fields))

    def call(service, value):
        say(service, ros.call(service, kind_of("std_srvs/SetBool", "srv"), value))

    for line in sys.stdin:
        order, *arguments = json.loads(line)
        orders = {"listen": listen, "publish": publish, "call": call, "hold": ros.hold_parameters}
        orders[order](*arguments)
    os._exit(0)


if __name__ == "__main__":
    main({"ros1": Ros1, "ros2": Ros2}[sys.argv[1]]())
