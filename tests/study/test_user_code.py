"""A user's controller or learner, from the command line and from Python."""

import json
import shlex
import sys
from functools import partial
from pathlib import Path

import pytest

from gustline import Command, InputError, Vehicle
from gustline.sim import Flight
from gustline.study import Results, Study, compare, sweep
from gustline.study.schedule import Schedule

HOVER = "hover:duration=0.5"
MINE = """
from pathlib import Path
from scipy.spatial.transform import Rotation
from gustline import Command

Path("imported").touch()
LIFT = 1.1

class Climber:
    def __init__(self, vehicle, trajectory, dt, delay=0.0):
        self.thrust = (LIFT + delay) * 9.81 * vehicle.mass

    def step(self, t, state):
        return Command(collective_thrust=self.thrust, body_rates=Rotation.identity().as_rotvec())

class Broken(Climber):
    def step(self, t, state):
        return 1 / (t < 0.2) and super().step(t, state)

class Mute(Climber):
    def step(self, t, state):
        pass
"""
STUDY = f"draws = 2\n[flight]\ntrajectory = '{HOVER}'\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("mine.py").write_text(MINE)


def climb(lift):
    return (lift - 1) * 9.81 * 0.5**2 / 2


def test_fly_takes_a_controller_and_tells_it_the_delay(gustline):
    code, output, _ = gustline("fly", HOVER, "--controller", "mine:Climber", "--delay", 0.1)
    flight = Flight.load("out/flight/flight.parquet")
    assert code == 0 and "Wobble" in output and "model.json" not in output
    assert (flight.setup.controller, flight.setup.actuation) == ("Climber", "rates")
    assert flight.max_error == pytest.approx(climb(1.2), rel=0.1)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--controller mine:Broken", "mine:Broken failed at 0.20 s: ZeroDivisionError"),
        ("--controller mine:Broken", "(mine.py, line 18, in step)"),
        ("--controller mine:Mute", "mine:Mute gave a wrong command: `step` must return"),
        ("--controller mine:Other", "has no `Other`"),
        ("--controller mine:LIFT", "neither a function"),
        ("--controller absent:Pid", "absent:Pid could not be imported"),
        ("--controller pid", "choose from mpc, geometric, indi"),
        ("--controller indi --learner rgp", "`learner` is for the MPC"),
        ("--controller indi --actuation rates", "commands rotors"),
        ("--controller indi --sim px4", "only the MPC"),
        ("--learner mine:Mute", "learner mine:Mute made a Mute, which has no `residual`"),
    ],
)
def test_a_mistake_is_named(gustline, options, words):
    code, _, errors = gustline("fly", HOVER, *options.split())
    assert code == 2 and words in errors


def test_a_factory_may_return_the_mpc(gustline):
    maker = "def make(vehicle, path, dt): return gustline.Controller(vehicle, path, 'none', dt)"
    Path("mpc.py").write_text(f"import gustline\n{maker}")
    options = (("--controller", "mpc:make"), ("--learner", "none"))
    ours, builtin = (
        gustline("fly", HOVER, "--noise", *o, "--json", "--out", o[0][2:])[1] for o in options
    )
    assert json.loads(ours)["rmse"] == json.loads(builtin)["rmse"] > 0
    assert Path("controller/model.json").exists()


def test_compare_flies_each_rival_once_and_can_replay_it(gustline):
    rivals = ("--controller", "Geometric,mine:Climber", "--learner", "none,adaptive")
    code, output, _ = gustline("compare", HOVER, *rivals, "--workers", 1)
    outcomes = Results.load("out/compare").outcomes
    assert code == 0 and "Wobble" in output
    assert [o.case.controller for o in outcomes] == ["none", "adaptive", "geometric", "Climber"]
    again = gustline(*shlex.split(outcomes[-1].case.command)[1:], "--json")[1]
    assert json.loads(again)["rmse"] == outcomes[-1].score.rmse


@pytest.mark.parametrize(
    "line",
    [
        "controller = 'mine:Climber'",
        "[set]\nLearner = 'mine.py:Climber'",
        "[grid]\ncontroller = ['indi', 'mine:Climber']",
        "[random]\ncontroller = { Choice = ['mine:Climber'] }",
    ],
)
def test_a_study_file_runs_no_code_unless_allowed(gustline, line):
    Path("study.toml").write_text(STUDY + line)
    code, _, errors = gustline("sweep", "study.toml")
    assert code == 2 and "--allow-code" in errors and not Path("imported").exists()


def test_a_sweep_resumes_only_while_the_code_does_the_same(gustline):
    Path("work").mkdir()
    source = Path("mine.py").rename("work/mine.py")
    Path("work/study.toml").write_text(STUDY + "controller = 'mine:Climber'")
    run = partial(gustline, "sweep", "work/study.toml", "--allow-code", "--workers", 1)
    assert run()[0] == 0
    source.write_text(f"# A comment.\n{MINE}")
    assert "Resuming: 2 of 2" in run()[2]
    source.write_text(MINE.replace("1.1", "1.2"))
    code, _, errors = run()
    assert code == 2 and "code that it names" in errors


def test_objects_travel_to_workers_and_start_afresh():
    class Tiring:
        def __init__(self, vehicle, trajectory, dt, lift):
            self.thrust, self.steps = lift * 9.81 * vehicle.mass, 0

        def step(self, t, state):
            self.steps += 1
            return Command(collective_thrust=self.thrust * (self.steps < 60), body_rates=(0, 0, 0))

    made = Tiring(Vehicle.load("hummingbird"), None, None, 1.3)
    rivals = [partial(Tiring, lift=1.2), made, "mine:Climber"]
    study = Study(flight={"trajectory": HOVER}, grid={"controller": rivals}, draws=2)
    here, there = (sweep(study, f"out{n}", workers=n) for n in (1, 2))
    assert here == there and made.steps == 0
    assert [o.case.controller for o in here.outcomes[:3]] == [
        "Tiring lift=1.2",
        "Tiring",
        "Climber",
    ]
    errors = [o.score.max_error for o in here.outcomes]
    assert errors == pytest.approx([climb(1.2), climb(1.3), climb(1.1)] * 2, rel=0.1)
    made.thrust += 1
    assert Schedule(study, "study").plan.fingerprint != here.plan.fingerprint


def test_a_learner_is_flown_and_one_that_raises_is_named():
    example = Path(__file__).parents[2] / "examples/custom_residual.py"
    learner = example.read_text().partition("\nvehicle, circle")[0]
    faulty = "class Faulty(LinearDrag):\n    def update(self, seen):\n        seen.absent"
    Path("drag.py").write_text(f"{learner}\n{faulty}")
    flight = {"trajectory": "circle:speed=6,duration=4,ramp=2"}
    study = Study(flight=flight, grid={"learner": ["none", "drag:LinearDrag"]})
    physics, hybrid = compare(study, "out", workers=1).outcomes
    assert hybrid.case.controller == "LinearDrag" and hybrid.score.rmse < physics.score.rmse / 2
    with pytest.raises(InputError, match="drag:Faulty failed: AttributeError"):
        compare(Study(flight=flight | {"learner": "drag:Faulty"}), "out", workers=1)
