"""The files of an export: the printed program, and the templates around it."""

import math
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from gustline import __version__, jit
from gustline.control import Controller, Weights
from gustline.control.given import GivenLimits, GivenVehicle
from gustline.control.monitor.diagnosis import BY_TERMS, CAUSES
from gustline.control.reference.mailbox import Kind
from gustline.control.reference.shelf import SLOTS
from gustline.control.signals import SENSORS, STATUSES
from gustline.export import literals
from gustline.export.belief import Believed
from gustline.export.checks import Result
from gustline.export.recording import Recording, record
from gustline.export.trajectories import tabulate
from gustline.files import claim, write_text
from gustline.files.documents import require
from gustline.trajectory import Trajectory
from gustline.vehicle import Array

_POINTER = 8  # bytes, at most


@dataclass(frozen=True)
class CProject:
    """What `export_c` wrote, and the memory that it needs besides its code and the stack."""

    files: tuple[Path, ...]
    """The header first."""
    state_bytes: int
    """Of RAM, for each controller. With addresses of 32 bits it is a few less."""
    table_bytes: int
    """Of constants, once: the first state and the trajectories."""


def export_c(
    controller: Controller,
    out: str | os.PathLike[str],
    *,
    single: bool = False,
    name: str = "gustline",
    trajectories: Mapping[str, Trajectory] | None = None,
    inputs: Iterable[str | os.PathLike[str] | None] = (),
) -> CProject:
    """Write a controller as C99: a header, its sources, `CMakeLists.txt` and `example.c`.

    The C starts as the controller would after `reset`, with its present weights, limits and
    parameters, and holds the vehicle where it is until it is asked for something else.

    Args:
        controller: Any but one with a `Learner` of your own, whose `update` is Python.
        out: The folder. A file in it that was edited, or is not an export's, is never replaced.
        single: Whether to compute in `float`, and not `double`.
        name: The start of every name in C, so that several exports can share a program.
        trajectories: To be written as constants, each called `NAME_trajectory_KEY`.
        inputs: Files that must not be overwritten.
    """
    if not isinstance(controller, Controller):
        raise TypeError(f"give a gustline.Controller, not {type(controller).__name__}")
    literals.require_prefix(name)
    require_exportable(controller.belief.learner, single)
    require(
        not controller._added.observes,
        "cannot export a `Learner` in `residual`: its `update` is Python. Give a function or a "
        "`Network` with the values that it has learned.",
    )
    target = jit.Target(single=single, lanes=1)
    paths = tabulate(trajectories or {}, controller, target)
    # No name of the user's can then hide a system's header, or one of CMake's own targets.
    stem = name if name.partition("_")[0] == "gustline" else f"gustline_{name}"
    templates = {
        f"{stem}.h": "controller.h",
        f"{stem}.c": "controller.c",
        f"{stem}_start.inc": "start.inc",
        f"{stem}_trajectories.c": "trajectories.c",
        "CMakeLists.txt": "CMakeLists.txt",
        "example.c": "example.c",
    }
    with claim(out, "export", [*templates, f"{stem}_program.inc"], inputs) as draft:
        recording = record(controller, target)
        start = _start_tables(recording.memory)
        facts = {"name": name, "stem": stem, "paths": paths, **start}
        environment = _environment(controller, recording, facts)
        texts = {
            file: environment.get_template(f"{t}.j2").render() for file, t in templates.items()
        }
        called = re.findall(rf"\b{name}_run_(\w+)\(", texts[f"{stem}.c"])
        texts[f"{stem}_program.inc"] = jit.c_source(recording.program, name, sorted(set(called)))
        for file, text in texts.items():
            if paths or not file.endswith("_trajectories.c"):
                write_text(draft / file, text)
        written = draft.commit()
    tables = sum(table.nbytes for table in start.values()) + sum(path.nbytes for path in paths)
    state = math.ceil(recording.memory.nbytes / _POINTER + 3 * SLOTS) * _POINTER
    return CProject(tuple(written), state, tables)


def require_exportable(learner: str, single: bool) -> None:
    require(
        learner != "custom" and ":" not in learner,
        "cannot export a learner of your own: its `update` is Python. Choose adaptive, rgp, gp or "
        "none.",
    )
    require(
        not (single and learner == "rgp"),
        "cannot export the `rgp` learner in single precision, which its kernel's factor needs more "
        "digits than. Choose adaptive, or double precision.",
    )


def _start_tables(memory: Array) -> dict[str, Any]:
    """The start and length of each stretch that is not zero, and which value each entry has."""
    held = memory != 0
    starts, ends = np.flatnonzero(np.diff(held, prepend=False, append=False)).reshape(-1, 2).T
    values, choices = np.unique(memory[held], return_inverse=True)
    return {
        "runs": np.c_[starts, ends - starts].astype(np.min_scalar_type(len(memory))),
        "choices": choices.astype(np.min_scalar_type(len(values))),
        "values": values,
    }


def _environment(
    controller: Controller, recording: Recording, facts: dict[str, Any]
) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    program, vehicle, settings = recording.program, controller._vehicle, controller.settings
    causes = {cause.name: (i, cause.value) for i, cause in enumerate(CAUSES) if cause}
    causes["TERM"] = BY_TERMS, "A cost or constraint of your own fails, or holds the vehicle off."
    environment.filters |= {"text": literals.text, "table": literals.table}
    environment.globals |= facts | {
        "NAME": facts["name"].upper(),
        "version": __version__,
        "arrays": program.arrays,
        "sizes": program.sizes,
        "size": program.memory_size,
        "slots": SLOTS,
        "single": program.target.single,
        "learner": controller.belief.learner,
        "actuation": controller.actuation,
        "vehicle_name": vehicle.name,
        "stand_ins": ", ".join(vehicle.stand_ins),
        "period": float(controller._dt),
        "delay": float(controller._delay),
        "rate_lag": float(settings.rate_time_constant),
        "yaw_lag": float(settings.yaw_time_constant or settings.rate_time_constant),
        "motor_lag": settings.horizon.motor_lag,
        "believed": Believed.fields,
        "sensors": SENSORS,
        "statuses": STATUSES,
        "causes": causes,
        "Result": Result,
        "Kind": Kind,
        "tunables": {
            "weights": ("Tuning", Weights.__struct_fields__, "retune"),
            "limits": ("GivenLimits", GivenLimits.fields, "set_limits"),
            "vehicle": ("GivenVehicle", GivenVehicle.fields, "take_vehicle"),
        },
    }
    return environment
