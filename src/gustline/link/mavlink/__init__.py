"""ArduPilot and PX4, over MAVLink."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gustline.link.mavlink.link import MavlinkLink
    from gustline.vehicle import Vehicle


def connect(address: str, vehicle: "Vehicle", **options: Any) -> "MavlinkLink":
    """A link that has passed its checks, and runs on between calls. Use it in a `with`.

    Args:
        address: Such as "udp:14550" or "/dev/ttyAMA0:921600".
        vehicle: The rigid body and the motors.
        options: `rate` [Hz], `delay` [s], `timeout` [s], `learner`, `model`, `settings`, `system`,
            `source_system` and `patience` [s], as for `gustline mavlink`. With `out`, it records in
            that folder.
    """
    from gustline.link.mavlink.flying import Mavlink
    from gustline.link.mavlink.options import MavlinkOptions

    return Mavlink(address, vehicle, MavlinkOptions(**options)).open()
