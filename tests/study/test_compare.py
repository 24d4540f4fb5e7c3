import json

import numpy as np
import pytest

from gustline import Settings, Vehicle
from gustline.control.offline import model_from_curves
from gustline.gp import Curve, Kernel
from gustline.study import Results, Study, sweep
from gustline.study.schedule import Schedule

PATH = "circle:radius=2,duration=6,ramp=1"


def test_learners_fly_the_same_speeds_and_seeds(gustline, tmp_path):
    options = ("--speed", "3,2", "--seeds", 2, "--scenario", "windy", "--duration", 1.2)
    code, output, _ = gustline(
        "compare", PATH, "--learner", "None,adaptive", *options, "--workers", 1, "--out", tmp_path
    )
    header, *rows = output.splitlines()
    assert code == 0 and "RMSE [mm]" in header
    assert [row.split()[:2] for row in rows[:4]] == [
        [learner, speed] for speed in "23" for learner in ("none", "adaptive")
    ]
    assert "adaptive tracks best" in output and rows[-1].endswith(str(tmp_path / "report.html"))

    outcomes = Results.load(tmp_path).outcomes
    assert [o.score.peak_speed for o in outcomes] == pytest.approx([2, 2, 3, 3] * 2, rel=0.01)
    printed = float(rows[0].split()[3])
    assert printed == pytest.approx(
        500 * (outcomes[0].score.rmse + outcomes[4].score.rmse), abs=0.06
    )
    assert [o.case.flight for o in outcomes if o.trace] == [0, 1, 2, 3]
    rms = np.sqrt(np.mean(np.square(outcomes[2].trace.error)))
    assert rms == pytest.approx(outcomes[2].score.rmse, rel=0.01)


def test_settings_are_told_apart_by_their_files(gustline, tmp_path):
    (tmp_path / "soft.toml").write_text("[weights]\nposition = 3")
    Settings().save(tmp_path / "firm.toml")
    options = ("--settings", tmp_path / "soft.toml", "--settings", tmp_path / "firm.toml")
    flight = ("hover:duration=1", "--learner", "none", "--wind", "6,0,0", "--workers", 1)
    code, output, _ = gustline("compare", *flight, *options, "--out", tmp_path, "--json")
    soft, firm = json.loads(output)["points"]
    assert (code, soft["controller"], firm["controller"]) == (
        0,
        "none, soft.toml",
        "none, firm.toml",
    )
    assert soft["rmse"] > 1.5 * firm["rmse"]


def test_a_model_goes_to_the_learner_that_it_names(tmp_path):
    curve = Curve.prior(np.linspace(-5, 5, 5), Kernel(2.0, 1.0, 0.1))
    model_from_curves(Vehicle.load("hummingbird"), [curve] * 3).save(tmp_path / "gp.json")
    study = Study(
        flight={"trajectory": "hover", "model": str(tmp_path / "gp.json")},
        grid={"learner": ["none", "gp", "rgp"]},
    )
    schedule = Schedule(study, "comparison")
    assert [bool(schedule.job(i).recipe.model) for i in range(3)] == [False, True, False]


def test_a_sweep_is_not_overwritten(gustline, tmp_path):
    sweep(Study(flight={"trajectory": "hover", "duration": 0.05}), tmp_path)
    code, _, errors = gustline("compare", "hover", "--out", tmp_path)
    assert code == 2 and "holds a sweep" in errors


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--speed", "fast"), "--speed has 'fast'"),
        (("--speed", "3,-1"), "speed"),
        (("--learner", "none,magic"), "no learner 'magic'"),
        (("--workers", "0"), "--workers is 0"),
        (("--seeds", "1000000"), "limit"),
    ],
)
def test_bad_options_are_named(gustline, tmp_path, options, words):
    code, _, errors = gustline("compare", "circle", *options, "--out", tmp_path)
    assert code == 2 and words in errors and not list(tmp_path.iterdir())
