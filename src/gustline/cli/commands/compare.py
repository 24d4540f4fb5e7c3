"""`gustline compare`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from gustline.cli.arguments import ActuationOption, ChangesOption, JsonOption, vector
from gustline.cli.pages import FolderOption, OpenOption, SchedulerOption, WorkersOption, conclude
from gustline.cli.progress import progress_bar
from gustline.files import InputError, refuse_overwrite, shareable_name


def command(
    trajectories: Annotated[
        list[str],
        typer.Argument(metavar="TRAJECTORY...", help="Files or shapes, as for `gustline fly`."),
    ],
    controller: Annotated[
        list[str] | None,
        Option(help="Rivals of the MPC, by commas or repeated: geometric, indi or module:factory."),
    ] = None,
    learner: Annotated[
        list[str] | None,
        Option(
            help="The MPC's learners, by commas or repeated; your own as module:factory.  "
            "[default: none,rgp,adaptive; with --controller, adaptive]"
        ),
    ] = None,
    settings: Annotated[
        list[str] | None, Option(help="Settings files or presets, repeated.  [default: default]")
    ] = None,
    speed: Annotated[
        list[str] | None, Option(help="The paths' speeds [m/s], by commas or repeated.")
    ] = None,
    seeds: Annotated[int, Option(min=1, help="Fly each with the seeds 0 to N - 1.")] = 1,
    vehicle: Annotated[str, Option(help="A vehicle file or preset.")] = "hummingbird",
    model: Annotated[
        str | None, Option(help="A saved belief or trained GP, for the learner that it names.")
    ] = None,
    actuation: ActuationOption = None,
    sim: Annotated[str, Option(help="builtin, rotorpy or gazebo.")] = "builtin",
    scenario: Annotated[str, Option(help="A scenario file or preset.")] = "calm",
    wind: Annotated[str | None, Option(metavar="X,Y,Z", help="Steady wind [m/s].")] = None,
    changes: ChangesOption = None,
    duration: Annotated[
        float | None, Option(help="How long to fly [s], if not each path's duration.")
    ] = None,
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
    out: FolderOption = Path("out/compare"),
    show: OpenOption = False,
    as_json: JsonOption = False,
) -> None:
    """Fly several controllers, learners or settings on the same paths, speeds and seeds."""
    from gustline.report.results import RESULTS_FILE
    from gustline.sim.recipe import MPC, parse_change
    from gustline.study import Study, compare

    grid: dict[str, list[Any]] = {
        "trajectory": trajectories,
        "speed": sorted(map(_speed, _split(speed))),
        "controller": [MPC, *_split(controller)] if controller else [],
        "learner": _split(learner) or (["adaptive"] if controller else ["none", "rgp", "adaptive"]),
        "settings": settings or [],
    }
    options = {"vehicle": vehicle, "model": model, "actuation": actuation, "sim": sim}
    fixed = {"scenario": scenario, "duration": duration, "scenario.wind": vector(wind, "--wind")}
    names = [Path(shareable_name(name)).name for name in trajectories]
    study = Study(
        name=f"{Path(shareable_name(vehicle)).stem} on {', '.join(names)}",
        draws=seeds,
        flight={key: value for key, value in (options | fixed).items() if value is not None},
        set=dict(map(parse_change, changes or ())),
        grid={key: list(dict.fromkeys(values)) for key, values in grid.items() if values},
    )
    refuse_overwrite(out / RESULTS_FILE, ())  # before the progress bar shows
    with progress_bar("Flying") as progress:
        results = compare(study, out, workers=workers, scheduler=scheduler, progress=progress)
    conclude(results, out, show, as_json)


def _split(texts: list[str] | None) -> list[str]:
    from gustline.sim.user_code import spelled

    return [spelled(word) for word in ",".join(texts or ()).split(",") if word.strip()]


def _speed(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"--speed has {text!r}. Give numbers, as in --speed 3,6,9.") from None
