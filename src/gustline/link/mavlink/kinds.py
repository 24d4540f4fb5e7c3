"""The autopilots that Gustline knows."""

from importlib import import_module
from importlib.util import find_spec

from gustline.link.mavlink.autopilot import Autopilot

KINDS: list[type[Autopilot]] = [
    getattr(import_module(f"gustline.link.mavlink.{module}"), name)
    for module, name in (("ardupilot", "ArduCopter"), ("px4", "PX4"))
    if find_spec(f"gustline.link.mavlink.{module}")
]
