"""A recorded flight, and its Parquet file."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from gustline.files import InputError
from gustline.files.documents import Document, convert, plain, require
from gustline.sim.diagnoses import TAKE_OVER, Diagnosis, diagnoses
from gustline.sim.scenario import Scenario
from gustline.sim.scores import Scores
from gustline.vehicle import Array, Status, Vehicle

MAX_STEPS = 2_000_000
MAX_RECORDING_BYTES = 1_500_000_000
METADATA_KEY = "gustline.flight"

Curves = tuple[tuple[float, ...], tuple[float, ...], tuple[float, ...]]


class Crash(Document, frozen=True, kw_only=True):
    """Why a flight ended early."""

    time: float
    """[s]"""
    cause: str
    """In words."""


class DragSnapshot(Document, frozen=True, kw_only=True):
    """The drag that the learner held at one time, along each body axis."""

    time: float  # s
    airspeeds: tuple[float, ...]  # m/s
    mean: Curves  # N
    std: Curves  # N


class Setup(Document, frozen=True, kw_only=True):
    """What flew."""

    vehicle: Vehicle
    scenario: Scenario | None = None  # None for a flight that was not simulated here
    simulator: str | None = None
    actuation: str = "rotors"
    dt: float = 0.01  # s
    controller: str | None = None  # a baseline's name or a user's; None for the MPC
    learner: str | None = None
    settings: dict[str, Any] | None = None  # as in a settings file
    command: str | None = None  # the `gustline fly` that replays it


class _Metadata(Document, frozen=True, kw_only=True, omit_defaults=False):
    format: Literal[1, 2] = 2
    setup: Setup
    rmse: float
    max_error: float
    roughness: float
    estimate_rmse: float | None = None  # where these two are missing, the arrays give them
    wobble: float | None = None
    crash: Crash | None
    drag: tuple[DragSnapshot, ...]


@dataclass(frozen=True)
class Columns:
    """How one of a flight's arrays is stored: as `stem`, or as `stem_x`, `stem_0` and so on."""

    stem: str
    suffixes: str | None = ""  # None for one per rotor

    def names(self, rotor_count: int) -> list[str]:
        suffixes = range(rotor_count) if self.suffixes is None else self.suffixes
        return [f"{self.stem}_{suffix}" for suffix in suffixes] or [self.stem]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Flight:
    """Each array has one row for each control step, and is None where nothing was known."""

    setup: Setup
    rmse: float
    """Of the true position's distance from the reference [m]."""
    max_error: float
    """The largest of those distances [m]."""
    estimate_rmse: float
    """Of the distance from the reference of the position that the controller was given [m]."""
    wobble: float
    """The RMS per axis of the true roll and pitch rates, less their Hann mean over 0.5 s [rad/s].

    The first and last 0.25 s are left out. It is NaN for a real flight without body rates.
    """
    roughness: float
    """The RMS change of a thrust fraction from one step to the next."""
    crash: Crash | None = None
    """A `Crash`, if it ended in one."""
    drag: Sequence[DragSnapshot] = ()

    status: NDArray[np.object_]
    """The value of each step's `Status`."""
    diagnosis: NDArray[np.object_] | None = None
    """The controller's at each step, or "". None if it never gave one."""
    time: Annotated[Array, Columns("time")]
    """The states' stamps [s]."""
    reference: Annotated[Array, Columns("reference", "xyz")]
    """The position to be at, in the world frame [m]."""
    thrust_fractions: Annotated[Array, Columns("thrust_fraction", None)]
    """Commanded: each rotor's share of its maximum thrust."""
    step_time: Annotated[Array, Columns("step_time")]
    """Spent in the controller [s]."""

    position: Annotated[Array, Columns("position", "xyz")]
    """As measured, in the world frame [m]."""
    quaternion_wxyz: Annotated[Array, Columns("quaternion", "wxyz")]
    """As measured, body to world."""
    velocity: Annotated[Array, Columns("velocity", "xyz")]
    """As measured, in the world frame [m/s]."""
    gyro: Annotated[Array, Columns("gyro", "xyz")]
    """The measured body rates [rad/s]."""
    accel: Annotated[Array | None, Columns("accel", "xyz")] = None
    """The measured specific force, in the body frame [m/s²]."""
    rotor_speeds: Annotated[Array | None, Columns("rotor_speed", None)] = None
    """As measured [rad/s]."""
    voltage: Annotated[Array | None, Columns("voltage")] = None
    """Of the battery [V]."""
    throttles: Annotated[Array | None, Columns("command", None)] = None
    """What each ESC was sent, in [0, 1]."""

    true_position: Annotated[Array | None, Columns("true_position", "xyz")] = None
    """In the world frame [m]."""
    true_quaternion_wxyz: Annotated[Array | None, Columns("true_quaternion", "wxyz")] = None
    """Body to world."""
    true_velocity: Annotated[Array | None, Columns("true_velocity", "xyz")] = None
    """In the world frame [m/s]."""
    true_body_rates: Annotated[Array | None, Columns("true_body_rate", "xyz")] = None
    """[rad/s]"""
    true_wind: Annotated[Array | None, Columns("true_wind", "xyz")] = None
    """In the world frame [m/s]."""
    true_mass: Annotated[Array | None, Columns("true_mass")] = None
    """[kg]"""
    true_rotor_health: Annotated[Array | None, Columns("true_rotor_health", None)] = None
    """Each rotor's thrust over its nominal one."""
    true_load_position: Annotated[Array | None, Columns("true_load_position", "xyz")] = None
    """Of a slung load, in the world frame [m]."""

    wind: Annotated[Array | None, Columns("wind", "xyz")] = None
    """As believed, in the world frame [m/s]. Each belief is sampled at 10 Hz, and held."""
    wind_std: Annotated[Array | None, Columns("wind_std", "xyz")] = None
    """Its standard deviation [m/s]."""
    mass: Annotated[Array | None, Columns("mass")] = None
    """As believed [kg]."""
    mass_std: Annotated[Array | None, Columns("mass_std")] = None
    """Its standard deviation [kg]."""
    rotor_health: Annotated[Array | None, Columns("rotor_health", None)] = None
    """As believed: each rotor's thrust over the median rotor's."""
    rotor_health_std: Annotated[Array | None, Columns("rotor_health_std", None)] = None
    """Its standard deviation."""
    force: Annotated[Array | None, Columns("force", "xyz")] = None
    """What nothing else explains, in the world frame [N]."""
    torque: Annotated[Array | None, Columns("torque", "xyz")] = None
    """Likewise, in the body frame [N m]."""

    def __repr__(self) -> str:
        return f"Flight({len(self.time)} steps, rmse={self.rmse:.3g}, crash={self.crash})"

    @property
    def errors(self) -> Array:
        """(steps, 3): the true position, or else the measured one, less the reference [m]."""
        return (
            self.position if self.true_position is None else self.true_position
        ) - self.reference

    @property
    def clearances(self) -> Array | None:
        """At each step, the distance from the nearest of the scenario's obstacles [m]."""
        obstacles = self.setup.scenario.obstacles if self.setup.scenario else ()
        position = self.position if self.true_position is None else self.true_position
        each = (obstacle.clearance(position, self.time) for obstacle in obstacles)
        return reduce(np.minimum, each) if obstacles else None

    @property
    def clearance(self) -> float | None:
        """The least of those [m]."""
        return None if (clearances := self.clearances) is None else float(clearances.min())

    @property
    def diagnoses(self) -> list[Diagnosis]:
        """Each different one with its time, the gravest first."""
        return [] if self.diagnosis is None else diagnoses(self.time, self.status, self.diagnosis)

    @property
    def ends_lost(self) -> bool:
        """Whether the controller's last word was a call to take over."""
        engaged = self.status[self.status != Status.DISENGAGED.value]
        return bool(engaged.size) and engaged[-1] in TAKE_OVER

    @property
    def swing(self) -> Array | None:
        """A slung load's angle from straight below [rad]."""
        if self.true_load_position is None or self.true_position is None:
            return None
        x, y, z = (self.true_position - self.true_load_position).T
        return np.arctan2(np.hypot(x, y), z)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a Parquet file, which is also a flight log, to `path`."""
        from gustline.files.tables import write_parquet

        table: dict[str, Any] = {}
        for name, columns in ARRAYS.items():
            if (array := getattr(self, name)) is not None:
                names = columns.names(self.setup.vehicle.rotor_count)
                table.update(zip(names, np.atleast_2d(array.T), strict=True))
        drawn = replace(self, drag=tuple(self.drag))
        metadata = msgspec.convert(drawn, _Metadata, from_attributes=True)
        text = msgspec.json.encode(plain(metadata)).decode()
        table["status"] = self.status
        if self.diagnosis is not None:
            table["diagnosis"] = self.diagnosis
        write_parquet(path, table, {METADATA_KEY: text})

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Flight":
        """Read from `path` what `save` wrote, or the journal of a flight that was cut short."""
        from gustline.files.tables import read_table
        from gustline.files.tables.delimited import TextTable
        from gustline.sim.journal import read_journal

        table = read_table(path, max_bytes=MAX_RECORDING_BYTES)
        if isinstance(table, TextTable) and METADATA_KEY in table.metadata:
            return read_journal(table)
        try:
            values = msgspec.json.decode(table.metadata[METADATA_KEY])
        except (KeyError, msgspec.DecodeError):
            raise InputError(
                f"{path}: is not a recorded flight. Give a flight.parquet that Gustline wrote."
            ) from None
        metadata = convert(values, _Metadata, path)
        require(
            0 < len(table) <= MAX_STEPS,
            f"{path}: has {len(table):,} steps; a recording holds 1 to {MAX_STEPS:,}.",
        )
        arrays: dict[str, Any] = {}
        for name, columns in ARRAYS.items():
            names = columns.names(metadata.setup.vehicle.rotor_count)
            if name in REQUIRED or names[0] in table.names:
                matrix = table.matrix(names, gaps=True)
                arrays[name] = matrix[:, 0] if columns.suffixes == "" else matrix
        if "diagnosis" in table.names:
            arrays["diagnosis"] = np.array(table.text("diagnosis"), dtype=object)
        known = msgspec.structs.asdict(metadata)
        del known["format"]
        flight = cls(status=np.array(table.text("status"), dtype=object), **known, **arrays)
        if missing := [name for name in ("estimate_rmse", "wobble") if known[name] is None]:
            scores = Scores(metadata.setup.dt)
            scores.add(flight)
            flight = replace(flight, **{name: scores.values()[name] for name in missing})
        return flight


ARRAYS: dict[str, Columns] = {
    name: hint.__metadata__[0]
    for name, hint in Flight.__annotations__.items()
    if hasattr(hint, "__metadata__")
}
REQUIRED = {name for name in ARRAYS if not hasattr(Flight, name)}  # those with no default
