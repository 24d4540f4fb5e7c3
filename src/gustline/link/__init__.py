"""The controller on a real vehicle: what ROS, MAVLink and the Crazyflie share."""

from gustline.link.findings import LinkError, NotReady

__all__ = ["LinkError", "NotReady"]
