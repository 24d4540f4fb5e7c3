import json

import numpy as np
import pytest

from benchmarks.cases import HUMMINGBIRD
from gustline import Belief, Controller, InputError, Limits, Settings, Vehicle
from gustline.control.offline import model_from_drag_samples

HOME = (0, 0, 2)


def test_the_stored_settings_open(samples):
    settings = Settings.load(samples / "settings-1.toml")
    assert (settings.horizon.nodes, settings.weights.position) == (8, 150)
    assert settings.limits == Limits(speed=5, box_min=(-np.inf, -np.inf, 0.2))


def test_settings_survive_saving(tmp_path):
    Settings.load("thesis").save(tmp_path / "settings.toml")
    assert Settings.load(tmp_path / "settings.toml") == Settings.load("thesis")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[weights]\npostion = 1", "did you mean `position`"),
        ("[weights]\nposition = -1", "`position` is -1"),
        ("[weights]\ninput_rate = 0", "nothing restrains the inputs"),
        ("[horizon]\nnodes = 100000", "give 2 to 200"),
        ("[limits]\ntilt = 30", "give radians"),
        ("[limits]\nbox_min = [0, 0, 1]\nbox_max = [1, 1, 0]", "must lie below"),
        ("format = 2", "newer"),
    ],
)
def test_bad_settings_are_named(tmp_path, text, message):
    (path := tmp_path / "settings.toml").write_text(text)
    with pytest.raises(InputError, match=f"settings.toml.*{message}"):
        Settings.load(path)


def test_a_table_given_as_a_dict_names_its_class():
    with pytest.raises(InputError, match=r"`weights` as Weights\("):
        Settings(weights={"input_rate": 0.05})


def test_the_stored_adaptive_model_opens(samples):
    belief = Belief.load(samples / "model-1-adaptive.json")
    np.testing.assert_allclose(belief.wind, (5, -3, 0), atol=0.2)
    assert belief.mass == pytest.approx(0.916, rel=0.02)
    assert belief.weak_rotors == (2,)
    assert belief.drag(0, [5])[0] == pytest.approx(-0.9, abs=0.05)


def test_the_stored_gp_model_opens(samples):
    assert Belief.load(samples / "model-1-gp.json").drag(0, [4])[0] == pytest.approx(-0.6, abs=0.02)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda model: model.update(format=2), "newer"),
        (lambda model: model.update(learner="gp"), "not those of the `gp` learner"),
        (lambda model: model["adaptive"]["mean"].pop(), "do not fit"),
        (lambda model: model["adaptive"]["covariance"][0].__setitem__(0, -1), "not a covariance"),
    ],
)
def test_a_damaged_model_is_refused(samples, tmp_path, change, message):
    change(model := json.loads((samples / "model-1-adaptive.json").read_text()))
    (path := tmp_path / "model.json").write_text(json.dumps(model))
    with pytest.raises(InputError, match=f"model.json.*{message}"):
        Belief.load(path)


@pytest.mark.parametrize(
    ("vehicle", "options", "message"),
    [
        ("hummingbird", {"learner": "best"}, "choose from none, rgp, gp, adaptive"),
        ("hummingbird", {"learner": "gp"}, "gustline train"),
        ("hummingbird", {"model": "model-1-gp.json"}, "for the `gp` learner"),
        ("hummingbird", {"model": "settings-1.toml"}, "not a model file"),
        ("crazyflie", {"model": "model-1-adaptive.json"}, "another vehicle"),
        ("hummingbird", {"dt": 10}, "seconds"),
        ("hummingbird", {"delay": -1}, "seconds"),
    ],
)
def test_bad_options_are_named(samples, monkeypatch, vehicle, options, message):
    monkeypatch.chdir(samples)
    with pytest.raises(InputError, match=message):
        Controller(Vehicle.load(vehicle), HOME, **options)


def test_drag_samples_give_their_curve():
    airspeeds = np.random.default_rng(0).uniform(-8, 8, (3000, 3))
    belief = model_from_drag_samples(HUMMINGBIRD, airspeeds, -0.3 * airspeeds, 0.05)
    np.testing.assert_allclose(belief.drag(1, [-6, 3])[0], [1.8, -0.9], atol=0.03)
