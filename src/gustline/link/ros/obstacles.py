"""Obstacles as a point cloud: a point for each centre, and channels for the rest."""

from collections.abc import Sequence

from gustline.files.documents import require
from gustline.link.ros.bus import Bus, Encoded, Message
from gustline.link.ros.geometry import set_xyz
from gustline.vehicle import Obstacle
from gustline.vehicle.obstacle import MOST_OBSTACLES

_MAX_BYTES = 20_000
_VELOCITY = ("vx", "vy", "vz")
_CHANNELS = ("radius", "cylinder", *_VELOCITY)


def decode(encoded: Encoded) -> Message:
    """A sensor's raw cloud would take far longer than a step."""
    require(
        encoded.size <= _MAX_BYTES,
        f"it is past the limit of {_MAX_BYTES:,} bytes; send one point for each obstacle",
    )
    return encoded.decode()


def read(cloud: Message, room: int) -> list[Obstacle]:
    count = len(cloud.points)
    require(
        count <= room,
        f"it has {count} points, and there is room for {room}; start the node with a larger "
        f"--max-obstacles, up to {MOST_OBSTACLES}",
    )
    given = {channel.name.lower(): channel.values for channel in cloud.channels}
    require("radius" in given or not count, "it has no channel `radius`")
    columns = [given.get(name, [0.0] * count) for name in _CHANNELS]
    for name, values in zip(_CHANNELS, columns, strict=True):
        require(len(values) == count, f"`{name}` has {len(values)} values for {count} points")
    return [
        Obstacle((p.x, p.y) if cylinder else (p.x, p.y, p.z), radius, tuple(velocity))
        for p, radius, cylinder, *velocity in zip(cloud.points, *columns, strict=True)
    ]


def write(bus: Bus, cloud: Message, obstacles: Sequence[Obstacle]) -> None:
    rows = []
    for obstacle in obstacles:
        cloud.points.append(point := bus.new("geometry_msgs/Point32"))
        set_xyz(point, (*obstacle.center, 0)[:3])
        rows.append((obstacle.radius, not obstacle.is_sphere, *obstacle.velocity, 0, 0, 0))
    for i, name in enumerate(_CHANNELS):
        cloud.channels.append(channel := bus.new("sensor_msgs/ChannelFloat32"))
        channel.name, channel.values = name, [float(row[i]) for row in rows]
