"""`gustline mavlink`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from gustline.cli.arguments import vector


def command(
    address: Annotated[
        str,
        Argument(
            metavar="ADDRESS",
            help="udp:14550 to listen on 127.0.0.1, udp:HOST:PORT on another interface, "
            "udpout:HOST:PORT, tcp:HOST:PORT, or a serial port as in /dev/ttyAMA0:921600.",
        ),
    ],
    vehicle: Annotated[str, Option(help="A vehicle file, or hummingbird, crazyflie or x500.")],
    trajectory: Annotated[
        str | None,
        Argument(
            metavar="[TRAJECTORY]",
            help="As for `gustline fly`, with x east and y north of the autopilot's origin. "
            "Without one, Gustline holds the position.",
        ),
    ] = None,
    check: Annotated[bool, Option("--check", help="Only check. Exits with 1 if it fails.")] = False,
    set_parameters: Annotated[
        bool, Option("--set-parameters", help="Write the values that the checks ask for.")
    ] = False,
    engage: Annotated[
        bool, Option("--engage", help="Switch the mode of a hovering vehicle, not waiting for you.")
    ] = False,
    arm: Annotated[bool, Option("--arm", help="Arm, take off, fly the path, and land.")] = False,
    offset: Annotated[str | None, Option(metavar="X,Y,Z", help="Move the path [m].")] = None,
    rate: Annotated[float, Option(help="Of the state and the commands [Hz].")] = 50.0,
    delay: Annotated[
        float | None,
        Option(help="From a state's stamp until its command arrives [s], if not as measured."),
    ] = None,
    timeout: Annotated[
        float | None,
        Option(help="The age at which a state is stale [s]: 0.1, or at least three periods."),
    ] = None,
    learner: Annotated[str, Option(help="adaptive, rgp, gp or none.")] = "adaptive",
    model: Annotated[str | None, Option(help="A saved belief or a trained GP.")] = None,
    settings: Annotated[str, Option(help="A settings file, or default or thesis.")] = "default",
    system: Annotated[
        int | None, Option(help="The autopilot's system number, if the link has several.")
    ] = None,
    source_system: Annotated[int, Option(help="Gustline's own system number.")] = 255,
    patience: Annotated[
        float, Option(help="How long to wait for a heartbeat, and then for a position [s].")
    ] = 10.0,
    out: Annotated[
        Path | None, Option(help="The folder for the recording, if not out/mavlink/DATE-TIME.")
    ] = None,
) -> None:
    """Fly a vehicle under ArduCopter or PX4. A refusal or a flight cut short exits with 1."""
    from gustline.files.documents import require
    from gustline.link.mavlink.flying import Mavlink
    from gustline.link.mavlink.options import MavlinkOptions
    from gustline.link.transport import Wishes
    from gustline.trajectory.names import resolve
    from gustline.vehicle import Vehicle

    require(not (check and (arm or engage)), "--check flies nothing. Leave out --arm and --engage.")
    require(bool(trajectory or not offset), "--offset moves a path. Give a TRAJECTORY.")
    options = MavlinkOptions(
        offset=vector(offset, "--offset"),
        rate=rate,
        delay=delay,
        timeout=timeout,
        learner=learner.lower(),
        model=model,
        settings=settings,
        system=system,
        source_system=source_system,
        patience=patience,
        out=out,
    )
    airframe, path = Vehicle.load(vehicle), None
    if trajectory:
        path = resolve(trajectory, vehicle=airframe).shifted(options.offset or (0, 0, 0))
    wishes = Wishes(check=check, set_parameters=set_parameters, engage=engage, arm=arm)
    inputs = vehicle, trajectory, settings, model
    if not Mavlink(address, airframe, options).run(path, wishes, inputs):
        raise typer.Exit(1)
