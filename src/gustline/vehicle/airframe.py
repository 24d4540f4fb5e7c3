"""Vehicle files and frame files."""

import os
from pathlib import Path
from typing import Any, Literal, Self

import msgspec
import numpy as np

from gustline.files import InputError
from gustline.files.documents import (
    Document,
    Vector,
    convert,
    parse_toml,
    preset_name,
    require,
    require_classes,
    require_positive,
    write_toml,
)
from gustline.vehicle.motor import Motor
from gustline.vehicle.signals import GRAVITY, Array

_PRESET_FOLDER = Path(__file__).with_name("presets")
PRESETS = tuple(sorted(path.stem for path in _PRESET_FOLDER.glob("*.toml")))


class Rotor(Document, frozen=True, kw_only=True):
    """One rotor, which pushes along the body's z axis."""

    position: Vector
    """From the centre of mass, in the body frame [m]."""
    spin: Literal["cw", "ccw"]
    """"cw" or "ccw", seen from above. A cw rotor yaws the body about +z."""

    def __post_init__(self) -> None:
        require(np.all(np.abs(self.position) <= 10), "`position` is past 10 m; give it in metres")
        require(self.spin in ("cw", "ccw"), f"`spin` is {self.spin!r}; choose from cw, ccw")


class Drag(Document, frozen=True, kw_only=True):
    """The force −(linear + quadratic ‖v‖) v along each body axis, at airspeed v."""

    linear: Vector = (0.0, 0.0, 0.0)
    """Along the body's x, y and z [N/(m/s)]."""
    quadratic: Vector = (0.0, 0.0, 0.0)
    """Likewise [N/(m/s)²]."""

    def __post_init__(self) -> None:
        require_positive(self, "linear", "quadratic", or_zero=True)


class Frame(Document, frozen=True, kw_only=True):
    """What a user knows of a vehicle before identifying it."""

    format: Literal[1] = 1
    """The file's version."""
    name: str = "vehicle"
    """What reports and exports call it."""
    mass: float
    """As flown [kg]."""
    rotors: tuple[Rotor, ...]
    """A `Rotor` for each, in the order of the outputs."""

    def __post_init__(self) -> None:
        require_positive(self, "mass")
        require(1e-4 <= self.mass <= 1e5, f"`mass` is {self.mass:g}; give 0.0001 to 100,000 kg")
        count = len(self.rotors)
        require(4 <= count <= 16, f"`rotors` has {count} entries; give 4 to 16 [[rotors]] tables")
        levers = self.levers
        size = max(self.arm, 1e-9)
        require(
            np.linalg.matrix_rank(levers[:3] / [[1], [size], [size]], tol=1e-3) == 3,
            "the `rotors` lie on one line, so cannot control roll and pitch; check each `position`",
        )
        require(
            np.linalg.matrix_rank(levers / [[1], [size], [size], [1]], tol=1e-3) == 4,
            "these `rotors` cannot control yaw; neighbours should differ in `spin` (cw, ccw)",
        )

    @classmethod
    def load(cls, source: str | os.PathLike[str]) -> Self:
        """Read `source`: a preset's name, or a TOML file. A vehicle file is also a frame file."""
        preset = preset_name(source, PRESETS)
        require(
            preset or not Path(source).is_dir(),
            f"{source}: is a folder. Give a TOML file, such as {Path(source, 'vehicle.toml')}.",
        )
        values = parse_toml(_PRESET_FOLDER / f"{preset}.toml" if preset else source)
        is_vehicle = any(key.lower() in ("motor", "inertia") for key in values)
        if cls is Vehicle and not is_vehicle:
            convert(values, Frame, source)
            raise InputError(
                f"{source}: has no `inertia` and no [motor] table. Add them, or find them from a "
                "flight log with `gustline identify`."
            )
        schema: Any = Vehicle if is_vehicle else cls
        return convert(values, schema, source)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a TOML file that `load` reads back to `path`."""
        write_toml(path, self)

    @property
    def rotor_count(self) -> int:
        """From 4 to 16."""
        return len(self.rotors)

    @property
    def arm(self) -> float:
        """The rotors' mean distance from the z axis [m]."""
        return float(np.mean([np.hypot(*rotor.position[:2]) for rotor in self.rotors]))

    @property
    def levers(self) -> Array:
        """Per rotor (4, n): 1, the roll and pitch torque per thrust [m], and the yaw sign."""
        x, y, _ = np.array([rotor.position for rotor in self.rotors]).T
        signs = [1.0 if rotor.spin == "cw" else -1.0 for rotor in self.rotors]
        return np.array([np.ones_like(x), y, -x, signs])


class Vehicle(Frame, frozen=True, kw_only=True):
    """A multirotor of 4 to 16 like rotors."""

    inertia: tuple[Any, ...]
    """About the centre of mass, in the body frame [kg m²]: three moments, or three rows."""
    motor: Motor
    """The `Motor` of every rotor."""
    drag: Drag | None = None
    """Its `Drag`, where that is known."""
    stand_ins: tuple[str, ...] = ()
    """The values that identification could not determine, and guessed."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_classes(self, motor=Motor, drag=Drag)
        self._check_hover()
        self._check_inertia()
        moments = np.array(self.inertia, dtype=float).tolist()
        frozen = tuple(tuple(row) if isinstance(row, list) else row for row in moments)
        msgspec.structs.force_setattr(self, "inertia", frozen)

    def _check_hover(self) -> None:
        hover, lift = self.hover_fractions, self.rotor_count * self.motor.full_thrust
        require(
            hover.min() > 0,
            "these `rotors` cannot hover level without yawing; give each `position` from the "
            "centre of mass, and as many cw as ccw",
        )
        require(
            hover.max() < 1,
            f"too heavy to hover: a `mass` of {self.mass:g} kg needs {hover.max():.0%} of a "
            f"rotor's thrust, and all give {lift:.3g} N; check `mass` (kg) and the [motor] values",
        )
        require(
            hover.min() > max(self.motor.idle_fraction, 0.005),
            f"cannot throttle down to hover: the rotors give {lift:.3g} N for {self.mass:g} kg; "
            "check `mass` (kg), and that the [motor] speeds are in rad/s",
        )

    def _check_inertia(self) -> None:
        try:
            matrix = self.inertia_matrix
        except (TypeError, ValueError):
            matrix = np.zeros(0)
        require(
            matrix.shape == (3, 3) and np.isfinite(matrix).all(),
            "`inertia` must be three finite numbers, or three rows of three",
        )
        symmetric = np.allclose(matrix, matrix.T, atol=1e-6 * np.abs(matrix).max())
        require(symmetric, "`inertia` must be a symmetric matrix")
        least, middle, most = np.linalg.eigvalsh(matrix)
        # Published and identified values of flat vehicles slightly break the triangle inequality.
        require(
            least > 0 and most <= 1.1 * (least + middle),
            f"`inertia` is impossible: its principal moments {least:.3g}, {middle:.3g}, {most:.3g} "
            "must be above 0, and none above the sum of the other two",
        )
        require(
            self.mass * (0.01 * self.arm) ** 2 <= most <= self.mass * (5 * self.arm) ** 2,
            f"`inertia` of {most:.3g} is impossible for this `mass` and size; give them in kg m² "
            "and kg",
        )

    @property
    def inertia_matrix(self) -> Array:
        """(3, 3): in the body frame [kg m²]."""
        inertia = np.array(self.inertia, dtype=float)
        return np.diag(inertia) if inertia.ndim == 1 else inertia

    @property
    def allocation(self) -> Array:
        """(4, n): thrust [N] and body torque [N m] per unit of each rotor's thrust fraction."""
        return self.levers * self.motor.full_thrust * np.c_[[1, 1, 1, self.motor.yaw_arm]]

    @property
    def hover_fractions(self) -> Array:
        """The thrust fractions that carry the weight with no torque."""
        return np.linalg.pinv(self.levers)[:, 0] * self.mass * GRAVITY / self.motor.full_thrust
