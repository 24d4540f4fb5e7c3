"""The options that `gustline ros1` and `gustline ros2` share."""

import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from gustline.cli.arguments import vector

# Whatever is not ours is passed on to ROS.
CONTEXT = {"ignore_unknown_options": True}


def ros_command(bus_module: str, summary: str) -> Callable[..., None]:
    """The command that runs a node on the `Connection` of this module."""

    def command(
        vehicle: Annotated[str, Option(help="A vehicle file, or hummingbird, crazyflie or x500.")],
        ros_arguments: Annotated[
            list[str] | None, typer.Argument(metavar="ROS_ARGUMENTS", help="Passed on to ROS.")
        ] = None,
        trajectory: Annotated[
            str | None,
            Option(help="The first reference, as for `gustline fly`. A plant starts at its start."),
        ] = None,
        offset: Annotated[str | None, Option(metavar="X,Y,Z", help="Move that path [m].")] = None,
        actuation: Annotated[
            str | None, Option(help="rotors (the default), or with the thrust, rates or attitude.")
        ] = None,
        mavros: Annotated[
            bool, Option("--mavros", help="Send thrust and body rates as mavros' AttitudeTarget.")
        ] = False,
        rate: Annotated[float, Option(help="The odometry's rate [Hz].")] = 100.0,
        delay: Annotated[
            float, Option(help="From an odometry stamp until its command arrives [s].")
        ] = 0.0,
        timeout: Annotated[
            float | None,
            Option(help="The age at which odometry is stale [s]: 0.1, or at least three periods."),
        ] = None,
        learner: Annotated[str, Option(help="adaptive, rgp, gp or none.")] = "adaptive",
        model: Annotated[str | None, Option(help="A saved belief or a trained GP.")] = None,
        settings: Annotated[str, Option(help="A settings file, or default or thesis.")] = "default",
        max_obstacles: Annotated[int, Option(help="The room for gustline/obstacles.")] = 0,
        enable: Annotated[
            bool, Option("--enable", help="Start enabled. Meant for simulations.")
        ] = False,
        out: Annotated[
            Path | None, Option(help="The folder for the recording, if not out/ros/DATE-TIME.")
        ] = None,
        plant: Annotated[
            str | None,
            Option(help="Be the vehicle, not its controller: builtin, rotorpy or gazebo."),
        ] = None,
        scenario: Annotated[
            str | None, Option(help="The plant's scenario file, or calm, windy, gusty or thesis.")
        ] = None,
    ) -> None:
        from gustline.link.ros.options import Options
        from gustline.link.ros.run import run
        from gustline.sim import SimulatorError

        options = Options(
            vehicle=vehicle,
            trajectory=trajectory,
            offset=vector(offset, "--offset"),
            actuation=actuation and actuation.lower(),
            mavros=mavros,
            rate=rate,
            delay=delay,
            timeout=timeout,
            learner=learner.lower(),
            model=model,
            settings=settings,
            max_obstacles=max_obstacles,
            enable=enable,
            out=out,
            plant=plant and plant.lower(),
            scenario=scenario,
        )
        try:
            run(import_module(bus_module).Connection, options, ros_arguments or ())
        except SimulatorError as error:
            print(f"error: {error}", file=sys.stderr)
            raise typer.Exit(3) from None

    command.__doc__ = summary
    return command
