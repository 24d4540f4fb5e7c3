import json
import shlex

import numpy as np
import pytest

from gustline import Belief
from gustline.sim import Flight
from gustline.sim.recipe import Recipe


def strict_json(text):
    return json.loads(text, parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))


def test_a_flight_is_scored_and_saved_with_its_belief(gustline, tmp_path):
    flags = ("--wind", "2,-1,0", "--offset", "1,0,3", "--duration", 2, "--rate", 200)
    code, output, _ = gustline("fly", "hover:z=1", *flags, "--out", tmp_path, "--json")
    summary, flight = strict_json(output), Flight.load(tmp_path / "flight.parquet")
    assert (code, summary["crash"], summary["steps"]) == (0, None, 401)
    distances = np.linalg.norm(flight.true_position - (1, 0, 4), axis=1)
    assert summary["rmse"] == pytest.approx(np.sqrt(np.mean(distances**2)))
    assert summary["max_error"] == pytest.approx(distances.max()) and distances.max() < 0.05
    np.testing.assert_array_equal(flight.true_wind[-1], (2, -1, 0))
    np.testing.assert_allclose(
        Belief.load(tmp_path / "model.json").wind, summary["learned"]["wind"]
    )


def test_the_summary_names_a_weak_rotor(gustline, tmp_path):
    fault = "scenario.rotor_fault={rotor=2, health=0.7, time=3}"
    code, output, _ = gustline("fly", "knot", "--set", fault, "--duration", 10, "--out", tmp_path)
    assert code == 0 and "rotor 2 is weak" in output and output.count("is weak") == 1


def test_a_crash_exits_with_1_and_gives_its_time(gustline, tmp_path):
    arguments = ("fly", "hover", "--payload", 5, "--ground", "--out", tmp_path)
    code, output, _ = gustline(*arguments, "--json")
    crash = strict_json(output)["crash"]
    assert code == 1 and "hit the ground" in crash["cause"] and 0.64 < crash["time"] < 1
    assert gustline(*arguments)[1].startswith(f"CRASHED        at {crash['time']:.2f} s")


def test_a_recipes_command_replays_its_flight(gustline, tmp_path):
    changes = {
        "scenario.payload": {"mass": np.float64(0.1) / 3},
        "scenario.payload.pick_up": 0.1,
        "scenario.wind": (1e-7, -2, 0),
        "scenario.extra_sensors": True,
        "settings.weights.position": 100,
        "vehicle.name": "it's $HOME",
    }
    recipe = Recipe(
        trajectory="circle:radius=2",
        scenario="gusty",
        seed=5,
        duration=0.5,
        offset=(-1.0, 0.0, 2.0),
        changes=changes,
    )
    flight = recipe.prepare().fly()
    assert gustline(*shlex.split(flight.setup.command)[1:], "--out", tmp_path)[0] == 0
    replay = Flight.load(tmp_path / "flight.parquet")
    np.testing.assert_array_equal(replay.true_position, flight.true_position)
    assert (replay.setup.vehicle.name, replay.setup.scenario.gusts) == ("it's $HOME", 1.5)
    assert replay.setup.settings["weights"]["position"] == 100


def test_the_model_that_was_given_is_never_overwritten(gustline, tmp_path):
    arguments = ("fly", "hover", "--duration", 0.1, "--out", tmp_path)
    gustline(*arguments)
    before = (tmp_path / "model.json").read_bytes()
    code, _, errors = gustline(*arguments, "--model", tmp_path / "model.json")
    assert code == 2 and "would overwrite an input" in errors
    assert (tmp_path / "model.json").read_bytes() == before


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--wind 5,3", "three numbers"),
        ("--offset nan,0,0", "three numbers"),
        ("--gusts -1", "`gusts` is -1"),
        ("--seed -1", "`seed` is -1"),
        ("--rate 0", "10 to 1000 Hz"),
        ("--duration nan", "`duration`"),
        ("--duration 1e9", "2,000,000 steps"),
        ("--sim airsim", "builtin, rotorpy, gazebo"),
        ("--scenario stormy", "calm, windy"),
        ("--set wind=3", "start the key with"),
        ("--set scenario.gusts", "KEY=VALUE"),
        ("--set scenario.gust=1", "did you mean `gusts`"),
        ("--ground --offset 0,0,-3", "below the ground"),
    ],
)
def test_a_bad_option_exits_with_2_and_writes_nothing(flags, message, gustline, tmp_path):
    code, output, errors = gustline("fly", "hover", *flags.split(), "--out", tmp_path)
    assert (code, output, list(tmp_path.iterdir())) == (2, "", [])
    assert message in errors
