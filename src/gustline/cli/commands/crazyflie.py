"""`gustline crazyflie`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from gustline.cli.arguments import vector


def command(
    uri: Annotated[str, Argument(metavar="URI", help="Such as radio://0/80/2M/E7E7E7E7E7.")],
    vehicle: Annotated[str, Option(help="A vehicle file, or crazyflie.")],
    trajectory: Annotated[
        str | None,
        Argument(
            metavar="[TRAJECTORY]",
            help="As for `gustline fly`, in the frame of the onboard estimator. Without one, "
            "Gustline holds the position until Ctrl-C.",
        ),
    ] = None,
    check: Annotated[bool, Option("--check", help="Only check. Exits with 1 if it fails.")] = False,
    set_parameters: Annotated[
        bool, Option("--set-parameters", help="Write the values that the checks ask for.")
    ] = False,
    arm: Annotated[bool, Option("--arm", help="Arm, take off, fly the path, and land.")] = False,
    offset: Annotated[str | None, Option(metavar="X,Y,Z", help="Move the path [m].")] = None,
    rate: Annotated[float, Option(help="Of the state and the commands: 50 or 100 Hz.")] = 100.0,
    delay: Annotated[
        float | None, Option(help="The radio's round trip [s], if not as measured.")
    ] = None,
    timeout: Annotated[
        float | None, Option(help="The age at which a state is stale [s], if not 0.1.")
    ] = None,
    learner: Annotated[str, Option(help="adaptive, rgp, gp or none.")] = "adaptive",
    model: Annotated[str | None, Option(help="A saved belief or a trained GP.")] = None,
    settings: Annotated[str, Option(help="A settings file, or default or thesis.")] = "default",
    patience: Annotated[
        float, Option(help="How long to wait for an answer, and then for a position [s].")
    ] = 10.0,
    out: Annotated[
        Path | None, Option(help="The folder for the recording, if not out/crazyflie/DATE-TIME.")
    ] = None,
) -> None:
    """Fly a Crazyflie by radio. A refusal or a flight cut short exits with 1."""
    from gustline.files.documents import require
    from gustline.link.crazyflie.flying import Crazyflie
    from gustline.link.crazyflie.options import CrazyflieOptions
    from gustline.link.crazyflie.radio import CflibRadio
    from gustline.link.transport import Wishes
    from gustline.trajectory.names import resolve
    from gustline.vehicle import Vehicle

    require(not (check and arm), "--check flies nothing. Leave out --arm.")
    require(bool(trajectory or not offset), "--offset moves a path. Give a TRAJECTORY.")
    options = CrazyflieOptions(
        offset=vector(offset, "--offset"),
        rate=rate,
        delay=delay,
        timeout=timeout,
        learner=learner.lower(),
        model=model,
        settings=settings,
        patience=patience,
        out=out,
    )
    airframe, path = Vehicle.load(vehicle), None
    if trajectory:
        path = resolve(trajectory, vehicle=airframe).shifted(options.offset or (0, 0, 0))
    wishes = Wishes(check=check, set_parameters=set_parameters, arm=arm)
    inputs = vehicle, trajectory, settings, model
    if not Crazyflie(lambda: CflibRadio(uri), airframe, options).run(path, wishes, inputs):
        raise typer.Exit(1)
