"""`gustline fly`."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from gustline.cli.arguments import AxesOption, CorridorOption, vector
from gustline.cli.pages import OpenOption, show_page
from gustline.cli.progress import progress_bar

_AUTOPILOT_LOGS = ("autopilot.bin", "autopilot.ulg")


def command(
    trajectory: Annotated[
        str,
        typer.Argument(
            metavar="TRAJECTORY",
            help="A file of waypoints, samples or polynomials, a mission, or a shape such as "
            "circle:radius=2,speed=3. See `gustline plan --help`.",
        ),
    ],
    vehicle: Annotated[
        str, Option(help="A vehicle file, or hummingbird, crazyflie or x500.")
    ] = "hummingbird",
    controller: Annotated[
        str,
        Option(
            help="mpc; the baseline geometric or indi; or module:factory, where "
            "factory(vehicle, trajectory, dt) has step(t, state)."
        ),
    ] = "mpc",
    learner: Annotated[
        str, Option(help="The MPC's: adaptive, rgp, gp, none or module:factory.")
    ] = "adaptive",
    model: Annotated[str | None, Option(help="A saved belief or a trained GP.")] = None,
    settings: Annotated[str, Option(help="A settings file, or default or thesis.")] = "default",
    actuation: Annotated[
        str | None,
        Option(
            help="rotors, or with the collective thrust, rates or attitude. By default rates if "
            "the scenario has an autopilot, and else rotors."
        ),
    ] = None,
    rate: Annotated[
        float | None, Option(help="The control rate [Hz]. By default 100, or 50 on firmware.")
    ] = None,
    delay: Annotated[
        float | None,
        Option(
            help="The delay that the controller is told [s]. By default that of scenario.link, "
            "there and back. The true one is that plus scenario.delay."
        ),
    ] = None,
    sim: Annotated[
        str,
        Option(
            help="builtin, rotorpy or gazebo; or ardupilot or px4, for the firmware that "
            "GUSTLINE_ARDUCOPTER or GUSTLINE_PX4 names."
        ),
    ] = "builtin",
    scenario: Annotated[
        str,
        Option(
            help="A scenario file; calm, windy, gusty or thesis; or real avionics: mocap, "
            "mocap-differenced, mocap-pose, vio, rtk or gps."
        ),
    ] = "calm",
    seed: Annotated[int | None, Option(help="Of the scenario's noise and gusts.")] = None,
    wind: Annotated[str | None, Option(metavar="X,Y,Z", help="Steady wind [m/s].")] = None,
    gusts: Annotated[float | None, Option(help="Gusts [m/s RMS per horizontal axis].")] = None,
    payload: Annotated[float | None, Option(help="A payload to carry [kg].")] = None,
    noise: Annotated[bool, Option("--noise", help="Add sensor noise.")] = False,
    ground: Annotated[bool, Option("--ground", help="Put the ground at z = 0.")] = False,
    changes: Annotated[
        list[str] | None,
        Option(
            "--set",
            metavar="KEY=VALUE",
            help="Change one value of the scenario, settings, vehicle or firmware, as in "
            "scenario.rotor_fault.health=0.7. May be repeated.",
        ),
    ] = None,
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
    out: Annotated[Path, Option(help="The folder for the results.")] = Path("out/flight"),
    show: OpenOption = False,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Fly a trajectory in a simulator, and record the flight. One that fails exits with 1."""
    from gustline.control.belief import Belief, Subject
    from gustline.files import REPORT_FILE, claim
    from gustline.sim import SimulatorError
    from gustline.sim.recipe import FIRMWARES, Recipe, parse_change
    from gustline.sim.user_code import spelled

    shorthands: dict[str, object] = {
        "scenario.wind": vector(wind, "--wind"),
        "scenario.gusts": gusts,
        "scenario.payload.mass": payload,
        "scenario.noise": {} if noise else None,
        "scenario.ground": ground or None,
    }
    recipe = Recipe(
        trajectory=trajectory,
        vehicle=vehicle,
        controller=spelled(controller),
        learner=spelled(learner),
        sim=sim.lower(),
        scenario=scenario,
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
        changes={key: value for key, value in shorthands.items() if value is not None}
        | dict(map(parse_change, changes or ())),
    )
    recording, belief_file, page = names = ("flight.parquet", "model.json", REPORT_FILE)
    account = None
    with claim(out, "flight", (*names, *_AUTOPILOT_LOGS), recipe.inputs) as draft:
        prepared = None if recipe.sim in FIRMWARES else recipe.prepare()
        try:
            with progress_bar("Flying") as progress:
                if prepared:
                    flight = prepared.fly(progress)
                    belief = getattr(prepared.controller, "belief", None)
                else:
                    from gustline.firmware.recipe import fly_recipe

                    flight, belief, account = fly_recipe(
                        recipe, lambda name: draft / name, progress
                    )
        except SimulatorError as error:
            print(f"error: {error}", file=sys.stderr)
            if error.flight:
                error.flight.save(draft / recording)
                draft.commit()
                print(f"The flight so far is in {out / recording}.", file=sys.stderr)
            raise typer.Exit(3) from None

        from gustline.report import summary, write_report  # slow to load, so after the flight
        from gustline.report.story import Story

        flight.save(draft / recording)
        if belief:
            belief.save(draft / belief_file)
        write_report(flight, draft / page)
        draft.commit()
    show_page(out / page, show)
    written = f"{out / recording}, {out / belief_file}" if belief else out / recording
    belief = belief or Belief("none", Subject.of(flight.setup.vehicle))
    if as_json:
        print(summary.as_json(flight, belief))
    else:
        for label, text in summary.as_lines(flight, belief):
            print(f"{label:<15}{text}")
        if account:
            print(f"{'Firmware':<15}{account}")
        print(f"Wrote {written} and {out / page}")
    if Story(flight).failed:
        raise typer.Exit(1)
