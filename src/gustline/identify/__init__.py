"""A vehicle's values, with their intervals, from its flight logs."""

from gustline.identify.pipeline import identify
from gustline.identify.result import Estimate, Identification

__all__ = ["Estimate", "Identification", "identify"]
