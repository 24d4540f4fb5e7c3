"""The autopilots that Gustline knows."""

from gustline.link.mavlink.ardupilot import ArduCopter
from gustline.link.mavlink.autopilot import Autopilot
from gustline.link.mavlink.px4 import PX4

KINDS: list[type[Autopilot]] = [ArduCopter, PX4]
