"""`gustline rehearse`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from gustline.cli.arguments import (
    ActuationOption,
    AxesOption,
    ChangesOption,
    CorridorOption,
    JsonOption,
    vector,
)
from gustline.cli.pages import FolderOption, OpenOption, WorkersOption, present
from gustline.cli.progress import progress_bar


def command(
    trajectory: Annotated[
        str, typer.Argument(metavar="PATH", help="A file or a shape, as for `gustline fly`.")
    ],
    vehicle: Annotated[str, Option(help="A vehicle file, or hummingbird, crazyflie or x500.")],
    settings: Annotated[str, Option(help="A settings file, or default or thesis.")] = "default",
    scenario: Annotated[
        str | None,
        Option(
            help="Your avionics: the scenario.toml of `identify`, or a preset such as vio, rtk "
            "or gps.  [default: mocap]"
        ),
    ] = None,
    delay: Annotated[
        float | None,
        Option(
            help="The delay that you will state [s]. It is also the true one, unless your "
            "scenario has its own."
        ),
    ] = None,
    rate: Annotated[float, Option(help="The control rate [Hz].")] = 100.0,
    actuation: ActuationOption = None,
    learner: Annotated[str, Option(help="adaptive, rgp, gp or none.")] = "adaptive",
    model: Annotated[str | None, Option(help="A saved belief or a trained GP.")] = None,
    max_wind: Annotated[
        float | None,
        Option(
            help="The strongest wind that you expect [m/s].  [default: 3, and less below 0.5 kg]"
        ),
    ] = None,
    tolerance: Annotated[float, Option(help="How far from the path it may get [m].")] = 0.5,
    draws: Annotated[int, Option(help="How many flights have all errors at once.")] = 12,
    seed: Annotated[int | None, Option(help="Of those errors, the noise and the gusts.")] = None,
    changes: ChangesOption = None,
    offset: Annotated[str | None, Option(metavar="X,Y,Z", help="Move the path [m].")] = None,
    speed: Annotated[float | None, Option(help="The path's speed limit [m/s].")] = None,
    acceleration: Annotated[
        float | None, Option(help="The path's acceleration limit [m/s^2].")
    ] = None,
    yaw: Annotated[
        str | None, Option(help="A fixed yaw [rad], or 'path' to face along it.")
    ] = None,
    axes: AxesOption = None,
    corridor: CorridorOption = None,
    duration: Annotated[
        float | None, Option(help="How long to fly [s], if not the path's duration.")
    ] = None,
    workers: WorkersOption = None,
    out: FolderOption = Path("out/rehearsal"),
    show: OpenOption = False,
    as_json: JsonOption = False,
) -> None:
    """Fly a path with the errors that a real flight will have. Exits with 1 if it fails."""
    from gustline.report import rehearsal
    from gustline.sim.recipe import Recipe, parse_change
    from gustline.study.rehearsal import Rehearsal
    from gustline.study.running import fly_afresh

    recipe = Recipe(
        trajectory=trajectory,
        vehicle=vehicle,
        learner=learner.lower(),
        scenario=scenario or "",
        settings=settings,
        model=model,
        seed=seed,
        actuation=actuation and actuation.lower(),
        delay=delay,
        rate=rate,
        duration=duration,
        offset=vector(offset, "--offset"),
        speed=speed,
        acceleration=acceleration,
        yaw=yaw,
        axes=axes,
        corridor=corridor,
        changes=dict(map(parse_change, changes or ())),
    )
    schedule = Rehearsal(recipe, wind=max_wind, tolerance=tolerance, draws=draws)
    with progress_bar("Rehearsing") as progress:
        results = fly_afresh(schedule, out, workers=workers, progress=progress)
    present(rehearsal, results, out, show, as_json)
    if not rehearsal.Verdict(results).passed:
        raise typer.Exit(1)
