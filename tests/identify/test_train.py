from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sim.pilots import Cascade

from benchmarks.cases import HUMMINGBIRD, Case
from gustline import InputError, Trajectory
from gustline.identify.train import train
from gustline.logs import Signal, read_logs
from gustline.logs.flight_log import SIGNALS
from gustline.sim import Aerodynamics, Noise, Scenario
from gustline.trajectory.standard import standard_knot

LINEAR, QUADRATIC = np.array([0.2, 0.1, 0.3]), np.array([0.01, 0.03, 0.05])
DRAG = Aerodynamics(
    rotor=0.0,
    linear=tuple(LINEAR.tolist()),
    quadratic=(0.0, 0.0, 0.0),
    per_axis_quadratic=tuple(QUADRATIC.tolist()),
)
# With unequal lags, this pilot's chatter would add lift that its commands do not explain.
SCENARIO = Scenario(drag=DRAG, noise=Noise(), lag_factors=(1.0, 1.0))
KNOT = Case("Knot", None, standard_knot(duration=15), SCENARIO)


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    path = tmp_path_factory.mktemp("train") / "flight.parquet"
    KNOT.changed(glitches=0.01).fly(Cascade(HUMMINGBIRD, KNOT.trajectory)).save(path)
    return path


@pytest.fixture(scope="module")
def log(recording):
    return read_logs(recording)[0]


def assert_finds_the_drag(training):
    for curve, linear, quadratic in zip(training.curves, LINEAR, QUADRATIC, strict=True):
        v = np.linspace(curve.points[0], curve.points[-1], 50)
        assert len(curve.points) == 20
        assert np.ptp(v) > 3
        expected = -(linear + quadratic * np.abs(v)) * v / HUMMINGBIRD.mass
        assert_allclose(curve.predict(v)[0], expected, atol=0.12)


@pytest.mark.parametrize("absent", ["commands", "rotor_speeds"])
def test_the_curves_are_the_plants_drag_despite_glitches(log, absent):
    assert_finds_the_drag(train([replace(log, **{absent: None})], HUMMINGBIRD))


def test_time_on_the_ground_and_gaps_are_left_out(log):
    def with_ground(name, signal):
        still = signal.values[0] * (name not in ("velocity", "rotor_speeds", "commands"))
        kept = (signal.time < 7) | (signal.time > 8)
        return Signal(
            np.append(np.arange(-20, 0, 0.01), signal.time[kept]),
            np.vstack([np.tile(still, (2000, 1)), signal.values[kept]]),
        )

    changed = {n: with_ground(n, getattr(log, n)) for n in SIGNALS if getattr(log, n) is not None}
    training = train([replace(log, **changed)], HUMMINGBIRD)
    assert 12 < training.airtime < 14
    assert_finds_the_drag(training)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"velocity": None}, "has no velocity"),
        ({"quaternion_wxyz": None}, "has no attitude"),
        ({"commands": None, "rotor_speeds": None}, "has no motor commands"),
        ({"velocity": Signal(np.arange(100) / 10, np.zeros((100, 3)))}, "only 0.0 s of moving"),
    ],
)
def test_a_log_that_cannot_teach_is_named(log, change, words):
    with pytest.raises(InputError, match=f"flight.parquet: {words}"):
        train([replace(log, **change)], HUMMINGBIRD)


def test_a_trained_model_flies_another_path_far_better_than_none(gustline, recording, tmp_path):
    code, output, _ = gustline("train", recording, "--out", tmp_path / "model.json")
    assert code == 0 and "Wrote" in output
    eight = replace(KNOT, trajectory=Trajectory.lemniscate(radius=5, speed=4, duration=8))
    trained = eight.fly(eight.controller("gp", model=tmp_path / "model.json"))
    assert trained.rmse < eight.fly(eight.controller("none")).rmse / 4


def test_the_command_keeps_its_inputs(gustline, recording):
    code, _, errors = gustline("train", recording, "--out", recording)
    assert code == 2 and "overwrite" in errors
