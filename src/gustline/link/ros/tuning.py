"""Limits and weights that are sent in flight."""

import tomllib

from gustline.control import Controller, Limits, Weights
from gustline.files.documents import Document, convert, require
from gustline.link.ros.bus import Encoded

_MAX_BYTES = 2000


class Tuning(Document, frozen=True, kw_only=True):
    """The tables of a settings file that can change without compiling."""

    limits: Limits | None = None
    weights: Weights | None = None


def retune(controller: Controller, encoded: Encoded) -> None:
    """Apply a string of TOML whole, or raise and change nothing."""
    require(encoded.size <= _MAX_BYTES, f"it is past the limit of {_MAX_BYTES:,} bytes")
    tuning = convert(tomllib.loads(encoded.decode().data), Tuning, "its text")
    if tuning.weights is not None:  # first, since only they can be refused
        controller.set_weights(tuning.weights)
    if tuning.limits is not None:
        controller.set_limits(tuning.limits)
