"""Flight logs of every supported format, read into our frames and units."""

from gustline.logs.flight_log import FlightLog, Signal
from gustline.logs.reading import read_logs

__all__ = ["FlightLog", "Signal", "read_logs"]
