"""Does it go where it is told: stop, follow live set-points, replan and land?

`--only WORDS` keeps the rows whose state, vehicle and case contain them, such as "mocap x500" or
"ideal 12 m/s". `--seed` draws the noise and the lateness; the random sequences count up from it.
"""

import math
import timeit
from functools import partial
from itertools import product

import ruckig

from benchmarks import asking, random_requests
from benchmarks.rig import STATES, VEHICLES, Crashed, Rig
from benchmarks.table import Table, run
from gustline import Trajectory

SPEEDS = (3, 8, 12)  # m/s
GOALS = {
    "40 m level": ((40, 0, 0), None, False),
    "40 m level at 2 m/s, with noise": ((40, 0, 0), 2.0, True),
    "26 m slanting at 5 m/s": ((20, 15, 8), 5.0, False),
}
SEQUENCES = 30
_GIVEN = {3: "with velocity and acceleration", 2: "with velocity", 1: "positions alone"}

# For each section, its title, and each case's flight with its arguments.
FLIGHTS = {
    "stop": ("Stopping", {f"stop() at {v} m/s": (asking.stop, v) for v in SPEEDS}),
    "hold": (
        "Holding the present position",
        {f"at {v} m/s": (asking.stop, v, True) for v in SPEEDS}
        | {"descending at 3 m/s": (asking.hold_in_descent,)},
    ),
    "goal": ("A far goal", {name: (asking.far_goal, *goal) for name, goal in GOALS.items()}),
    "thrust": (
        "Paths beyond the thrust",
        {
            "a fast knot": (asking.beyond_thrust, "knot"),
            "circle at twice the thrust": (asking.beyond_thrust, "circle"),
        },
    ),
    "setpoints": (
        "Stamped set-points along the knot, 10 to 60 ms late",
        {
            f"{rate} Hz, {given}": (asking.knot_setpoints, rate, fields)
            for fields, given in _GIVEN.items()
            for rate in (10, 50)
        },
    ),
    "streams": (
        "Streams without stamps or curvature",
        {
            "positions at 3 m/s": (asking.line_of_positions,),
            "constant-velocity previews": (asking.straight_previews,),
        },
    ),
    "plans": (
        "Ten plans a second",
        {
            "10 to 60 ms late": (asking.late_plans,),
            "30 ms late": (asking.late_plans, (0.03, 0.03)),
        },
    ),
    "velocity": (
        "A step of velocity",
        {f"{v} m/s": (asking.velocity_step, v) for v in ((1, 0, 0), (4, 3, 0), (0, 0, 2))},
    ),
    "replan": ("Replanning from the state", {"a goal 10 m off": (asking.replanning,)}),
    "yaw": ("A path that starts yawing", {"at 4 rad/s": (asking.sudden_yaw,)}),
    "land": (
        "Landing",
        {ground: (asking.landing, ground) for ground in ("still ground", "slope")}
        # A quarter of the heave's period apart.
        | {f"deck, from {t} s": (asking.landing, "deck", t) for t in (2.0, 3.25, 4.5, 5.75)}
        | {"a set-point 5 cm below the ground": (asking.landing, "still ground", 2.0, -0.05)},
    ),
    "random": (
        "Random sequences of requests under tight limits",
        {f"sequence {i}": (random_requests.sequence, i) for i in range(SEQUENCES)},
    ),
}


def flights(title, cases, only, seed):
    table = Table(title, "Flown", "Case", "Figure", "Measured", "Target", "")
    for rig in (Rig(*choice, seed) for choice in product(STATES, VEHICLES)):
        flown = f"{rig.state} {rig.name}"
        for name, (trial, *arguments) in cases.items():
            if not all(word in f"{flown} {name}" for word in only.split()):
                continue
            try:
                figures = trial(rig, *arguments)
            except Crashed as crash:
                table.add(flown, name, crash, "", "", "missed")
                table.require(False, f"{flown}, {name}: {crash}")
                continue
            for figure in figures:
                target = "" if figure.most is None else f"{figure.most:.3g}"
                verdict = "" if figure.met else "missed"
                table.add(flown, name, figure.name, f"{figure.value:.3g}", target, verdict)
                table.require(figure.met, f"{flown}, {name}: {figure.name}")
    return table


def least_times(**_):
    """Checks the formula behind the far goals' targets."""
    table = Table("The least time to a far goal", "Case", "Formula [s]", "Ruckig [s]")
    for name, (offset, speed, _) in GOALS.items():
        leg = sum(x * x for x in offset) ** 0.5, asking.pace(VEHICLES["hummingbird"], speed)
        ours, theirs = asking.least_time(*leg), _ruckig(*leg)
        table.add(name, f"{ours:.3f}", f"{theirs:.3f}")
        table.require(abs(ours - theirs) < 1e-3, f"{name}: they differ")
    return table


def _ruckig(distance, pace):
    wish, result = ruckig.InputParameter(1), ruckig.Trajectory(1)
    wish.current_position, wish.target_position = [0.0], [distance]
    wish.max_velocity, wish.max_acceleration = [pace.speed], [pace.acceleration]
    wish.max_jerk = [pace.jerk]
    ruckig.Ruckig(1).calculate(wish, result)
    return result.duration


def building(**_):
    table = Table("Building a short path", "Waypoints", "Start", "Time [ms]", "Target")
    points = [(0, 0, 2), (4, 1, 3), (6, 5, 2)]
    for count in (2, 3):
        for start, options in (("at rest", {}), ("moving", {"start_velocity": (2, 0, 0)})):
            build = partial(
                Trajectory.through, points[:count], speed=3, corridor=math.inf, **options
            )
            took = 1e3 * min(timeit.repeat(build, number=3, repeat=50)) / 3
            table.add(count, start, f"{took:.2f}", 1)
            table.require(took < 1, f"{count} waypoints, {start}")
    return table


if __name__ == "__main__":
    sections = {name: partial(flights, *section) for name, section in FLIGHTS.items()}
    run(__doc__, sections | {"least": least_times, "build": building}, only="", seed=1)
