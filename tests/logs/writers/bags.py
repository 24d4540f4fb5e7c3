"""A made-up flight as ROS messages, and bags of them."""

import numpy as np
from logs.flights import wavy_flight
from rosbags import rosbag1, rosbag2
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from scipy.spatial.transform import Rotation

FLIGHT = wavy_flight(duration=0.25)
EPOCH = 1_700_000_000


def build(store, kind, **given):
    """A message with zeros in every field that is not given."""
    values = {}
    for name, (node, detail) in store.fielddefs[kind][1]:
        value = given.get(name)
        if node == Nodetype.NAME:
            values[name] = build(store, detail, **(value or {}))
        elif node == Nodetype.BASE:
            values[name] = ("" if detail[0] == "string" else 0) if value is None else value
        elif detail[0][0] == Nodetype.NAME:
            values[name] = [build(store, detail[0][1], **item) for item in value]
        else:
            values[name] = np.array([0] * detail[1] if value is None else value, detail[0][1][0])
    return store.types[kind](**values)


def named(values, names="xyz"):
    return dict(zip(names, values, strict=True))


def messages():
    """Each message's topic, type, time and fields."""
    for k, time in enumerate(FLIGHT.gyro.time):
        row = {name: s.values[k] for name, s in vars(FLIGHT).items() if hasattr(s, "values")}
        header = {"stamp": {"sec": EPOCH, "nanosec": round(time * 1e9)}}
        turn = Rotation.from_quat(row["quaternion_wxyz"], scalar_first=True)
        imu = {"angular_velocity": named(row["gyro"]), "linear_acceleration": named(row["accel"])}
        pose = {
            "position": named(row["position"]),
            "orientation": named(row["quaternion_wxyz"], "wxyz"),
        }
        twist = {"linear": named(turn.inv().apply(row["velocity"]))}
        odometry = {"pose": {"pose": pose}, "twist": {"twist": twist}}
        for topic, kind, fields in [
            ("imu", "sensor_msgs/msg/Imu", imu),
            ("odometry", "nav_msgs/msg/Odometry", odometry),
            ("command/motor_speed", "mav_msgs/msg/Actuators", {"angular_velocities": [1] * 4}),
            ("motor_speed", "mav_msgs/msg/Actuators", {"angular_velocities": row["rotor_speeds"]}),
        ]:
            yield f"/firefly/{topic}", kind, time, fields | {"header": header}
        yield "/pwm", "lab_msgs/msg/Pwm", time, {"Widths": 1000 + 1000 * row["commands"]}


def write_bag(folder, storage, compression=None, content=messages, types=None):
    is_ros1 = storage == "bag"
    store = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_HUMBLE)
    actuators = "std_msgs/Header header\nfloat64[] angular_velocities"
    store.register(get_types_from_msg(actuators, "mav_msgs/msg/Actuators"))
    store.register(get_types_from_msg("float32[4] Widths", "lab_msgs/msg/Pwm"))
    for kind, text in (types or {}).items():
        store.register(get_types_from_msg(text, kind))
    path = folder / ("flight.bag" if is_ros1 else "flight")
    if is_ros1:
        writer, serialize = rosbag1.Writer(path), store.serialize_ros1
        writer.chunk_threshold = 10_000
        if compression:
            writer.set_compression(writer.CompressionFormat[compression])
    else:
        plugin = rosbag2.StoragePlugin[storage.upper()]
        writer = rosbag2.Writer(path, version=9, storage_plugin=plugin)
        serialize = store.serialize_cdr
    connections = {}
    with writer:
        for count, (topic, kind, time, fields) in enumerate(content(), 1):
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=store)
            arrival = (EPOCH + 3) * 10**9 + round(time * 1e9)
            writer.write(connections[topic], arrival, serialize(build(store, kind, **fields), kind))
            if storage == "mcap" and count % 70 == 0:
                writer.storage.close_chunk()
    return path
