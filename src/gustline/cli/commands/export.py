"""`gustline export`."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option


def command(
    vehicle: Annotated[str, typer.Argument(metavar="VEHICLE", help="A vehicle file or a preset.")],
    to: Annotated[
        str,
        Option(
            help="c, for the whole controller; gazebo, for an SDF model; or rotorpy, for its "
            "parameters."
        ),
    ] = "gazebo",
    out: Annotated[Path, Option(help="The folder to write.")] = Path("out/export"),
    settings: Annotated[
        str | None, Option(help="For c: a settings file, or default, compact or thesis.")
    ] = None,
    learner: Annotated[
        str | None, Option(help="For c: adaptive (default), rgp, gp or none.")
    ] = None,
    actuation: Annotated[
        str | None, Option(help="For c: rotors (default), rates or attitude.")
    ] = None,
    model: Annotated[str | None, Option(help="For c: a saved belief or a trained GP.")] = None,
    rate: Annotated[
        float | None, Option(help="For c: the control rate [Hz]; by default 100.")
    ] = None,
    delay: Annotated[
        float | None,
        Option(help="For c: from a state's time until its command reaches the motors [s]."),
    ] = None,
    single: Annotated[bool, Option("--single", help="For c: compute in single precision.")] = False,
    name: Annotated[
        str | None, Option(help="For c: the start of every name; by default gustline.")
    ] = None,
    max_obstacles: Annotated[int | None, Option(help="For c: the room for obstacles.")] = None,
    trajectory: Annotated[
        list[str] | None,
        Option(
            help="For c: a file or a shape, as for `gustline fly`, to include. May be repeated."
        ),
    ] = None,
) -> None:
    """Write a vehicle's controller as C, or the vehicle for Gazebo or RotorPy."""
    from gustline.files import claim, write_text
    from gustline.files.documents import require
    from gustline.vehicle import Vehicle

    options = {"settings": settings, "learner": learner, "actuation": actuation, "model": model}
    more = {"rate": rate, "delay": delay, "single": single or None, "name": name}
    everything = options | more | {"max_obstacles": max_obstacles, "trajectory": trajectory or None}
    given: dict[str, Any] = {key: value for key, value in everything.items() if value is not None}
    require(
        to.lower() in ("c", "gazebo", "rotorpy"),
        f"cannot export to {to!r}; choose c, gazebo or rotorpy.",
    )
    if to.lower() == "c":
        _export_c(vehicle, out, **given)
        return
    flags = ", ".join(f"--{key.replace('_', '-')}" for key in given)
    require(not given, f"only an export to C takes {flags}. Add --to c.")

    from gustline.sim.export import export

    files = export(Vehicle.load(vehicle), to.lower())
    with claim(out, "export", list(files), [vehicle]) as draft:
        for file, text in files.items():
            write_text(draft / file, text)
        for path in draft.commit():
            print(f"Wrote {path}")


def _export_c(
    source: str,
    out: Path,
    *,
    learner: str = "adaptive",
    rate: float = 100.0,
    single: bool = False,
    name: str = "gustline",
    trajectory: tuple[str, ...] = (),
    **options: Any,
) -> None:
    from gustline import jit
    from gustline.control import Controller
    from gustline.export import export_c
    from gustline.export.literals import require_prefix
    from gustline.export.project import require_exportable
    from gustline.files.documents import require
    from gustline.trajectory.names import resolve
    from gustline.vehicle import Vehicle

    require_prefix(name)
    require_exportable(learner, single)
    require(10 <= rate <= 2000, f"--rate is {rate:g}; give 10 to 2000 Hz.")
    vehicle, paths = Vehicle.load(source), {}
    for text in trajectory:
        path = resolve(text, vehicle=vehicle)
        label = Path(text).stem if os.path.isfile(text) else text.partition(":")[0]  # noqa: PTH113
        require(label not in paths, f"two trajectories are called {label!r}; rename one's file.")
        paths[label] = path
    first = next(iter(paths.values()), (0.0, 0.0, 0.0))

    class Exported(Controller):  # so that only the exported program is compiled
        _target = jit.Target(single=single, lanes=1)

    controller = Exported(vehicle, first, learner, 1 / rate, **options)
    inputs = [source, options.get("settings"), options.get("model"), *trajectory]
    project = export_c(controller, out, single=single, name=name, trajectories=paths, inputs=inputs)
    for file in project.files:
        print(f"Wrote {file}")
    print(
        f"Each controller needs {project.state_bytes:,} bytes of RAM, besides the stack. Its "
        f"tables take {project.table_bytes:,} bytes of flash, besides the code."
    )
