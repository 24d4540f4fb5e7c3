"""`gustline plan`."""

import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gustline.cli.arguments import AxesOption, CorridorOption, JsonOption
from gustline.files import InputError, claim

if TYPE_CHECKING:
    from gustline.trajectory import Trajectory

_LISTED_OVERLOADS = 10
_EXCITATION_PER_PIECE = 0.65  # s; longer pieces lose the identification flight's quickest tones


def command(
    trajectory: Annotated[
        str,
        typer.Argument(
            metavar="TRAJECTORY",
            help="A file of waypoints, samples or polynomials, a mission, or a shape: hover, "
            "circle, lemniscate, loop, random, knot, standard-circle, thesis-circle, "
            "thesis-random or identification. Options follow a colon, as in "
            "circle:radius=2,speed=3.",
        ),
    ],
    vehicle: Annotated[
        str | None, typer.Option(help="A preset or a vehicle file, to check the path against.")
    ] = None,
    speed: Annotated[float | None, typer.Option(help="The speed limit [m/s].")] = None,
    acceleration: Annotated[
        float | None, typer.Option(help="The acceleration limit [m/s^2].")
    ] = None,
    yaw: Annotated[
        str | None, typer.Option(help="A fixed yaw [rad], or 'path' to face along it.")
    ] = None,
    axes: AxesOption = None,
    corridor: CorridorOption = None,
    fastest: Annotated[
        bool,
        typer.Option(
            "--fastest",
            help="Pass the waypoints as fast as the vehicle's thrust, rates and drag allow, with "
            "no corridor unless one is given.",
        ),
    ] = False,
    reserve: Annotated[
        float | None,
        typer.Option(
            help="The share of the thrust's room and of the rates that --fastest leaves to the "
            "controller.  [default: 0.15]"
        ),
    ] = None,
    pieces: Annotated[
        int | None,
        typer.Option(
            min=0,
            max=1000,
            help="Refit the path in this many pieces at most; 0 keeps it exact.  "
            "[default: 31 for a Crazyflie, whose memory holds no more; else 0]",
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="The piecewise-polynomial CSV file to write.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Write a trajectory, and say where it exceeds a vehicle's thrust."""
    from dataclasses import asdict

    from gustline.trajectory.compact import CRAZYFLIE_PIECES
    from gustline.trajectory.fastest import DEFAULT_RESERVE
    from gustline.trajectory.feasibility import demand
    from gustline.trajectory.names import resolve, resolve_fastest
    from gustline.trajectory.piecewise import MAX_PIECES, peak
    from gustline.vehicle import Vehicle

    airframe = None if vehicle is None else Vehicle.load(vehicle)
    if pieces is None and airframe is not None and "crazyflie" in airframe.name.lower():
        pieces = CRAZYFLIE_PIECES
    if pieces and trajectory.lower() == "identification" and not Path(trajectory).is_file():
        trajectory += f":duration={min(max(10, _EXCITATION_PER_PIECE * pieces), 40):.0f}"
    options: dict[str, Any] = {"speed": speed, "acceleration": acceleration, "corridor": corridor}
    if not fastest:
        if reserve is not None:
            raise InputError("--reserve is for --fastest. Add that, or leave it out.")
        path = resolve(trajectory, vehicle=airframe, yaw=yaw, axes=axes, **options)
    elif airframe is None:
        raise InputError("--fastest depends on the vehicle. Give --vehicle.")
    else:
        options["reserve"] = DEFAULT_RESERVE if reserve is None else reserve
        path = resolve_fastest(trajectory, airframe, yaw=yaw, axes=axes, **options)
    note = None
    if pieces or out:
        path, note = _within(path, pieces or MAX_PIECES, trajectory, strict=out is not None)
    need = None if airframe is None else demand(path, airframe)
    if out is not None:
        with claim(out.parent, "plan", [out.name], [trajectory, vehicle]) as draft:
            path.save(draft / out.name)
            draft.commit()

    top_speed, top_acceleration = peak(path, 1), peak(path, 2)
    if as_json:
        summary = {
            "duration": path.duration,
            "pieces": len(path.coefficients),
            "max_speed": top_speed,
            "max_acceleration": top_acceleration,
            "thrust": None if need is None else asdict(need),
        }
        print(json.dumps(summary))
        return
    print(f"Duration      {path.duration:.2f} s in {len(path.coefficients):,} pieces")
    if note:
        print(f"Pieces        {note}")
    print(f"Speed         up to {top_speed:.2f} m/s")
    print(f"Acceleration  up to {top_acceleration:.2f} m/s²")
    if need is None:
        print("Rotor thrust  not checked: give --vehicle")
    else:
        drag = "before drag" if airframe and airframe.drag is None else "with drag"
        print(f"Rotor thrust  {need.least:.0%} to {need.most:.0%} of full, {drag}")
        for flip in need.inversions[:_LISTED_OVERLOADS]:
            print(f"Acrobatic     from {flip.start:.2f} s to {flip.end:.2f} s, with a free heading")
        if need.overloads:
            print("The path exceeds the vehicle's thrust. Lower its speed or acceleration:")
        for overload in need.overloads[:_LISTED_OVERLOADS]:
            print(f"  {overload}")
        if len(need.overloads) > _LISTED_OVERLOADS:
            print(f"  and in {len(need.overloads) - _LISTED_OVERLOADS} more places (see --json)")
    print("Nothing written: give --out FILE" if out is None else f"Wrote {out}")


def _within(
    path: "Trajectory", pieces: int, name: str, *, strict: bool
) -> tuple["Trajectory", str | None]:
    """The path in 2 to `pieces` pieces, and what that cost. If not `strict`, it may stay longer."""
    from gustline.trajectory import Trajectory
    from gustline.trajectory.compact import compacted
    from gustline.trajectory.piecewise import recut, subdivided

    if pieces == 1:
        raise InputError("--pieces is 1. Give 2 or more, or 0 to keep the path exact.")
    if len(path.coefficients) == 1:  # Older Crazyswarm2 fails on a file of one row.
        breaks = subdivided(path.breaks, 2)
        return Trajectory(breaks, recut(path, breaks[:-1])), None
    if len(path.coefficients) <= pieces:
        return path, None
    fit = compacted(path, pieces)
    errors = (
        f"{fit.distance * 1000:.2f} mm, {math.degrees(fit.yaw):.1f}° of yaw and "
        f"{fit.acceleration:.2f} m/s² RMS"
    )
    if fit.excess <= 1:
        note = f"refitted from {len(path.coefficients):,}, to within {errors}"
        return Trajectory(fit.path.breaks, fit.path.coefficients), note
    fault = (
        f"{pieces} pieces cannot hold it: they would be off by {errors}. Shorten it, or give "
        "--pieces 0 if it is not for a Crazyflie's memory."
    )
    if strict:
        raise InputError(f"{name}: {fault}")
    return path, fault
