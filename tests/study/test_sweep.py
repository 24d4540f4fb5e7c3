import json
import multiprocessing
import shlex

import msgspec
import numpy as np
import pytest

from gustline import Vehicle
from gustline.files import InputError
from gustline.sim import Flight
from gustline.study import Results, Study, sweep, workers
from gustline.study.job import fly_job
from gustline.study.schedule import Schedule

SHORT = {"trajectory": "hover", "duration": 0.3}


@pytest.fixture(scope="module")
def study(samples):
    return Study.load(samples / "study-1.toml")


@pytest.fixture(scope="module")
def results(study, tmp_path_factory):
    return sweep(study, tmp_path_factory.mktemp("whole"), workers=1)


@pytest.fixture
def flown(monkeypatch):
    """The numbers of the flights that this process flies."""
    numbers = []
    monkeypatch.setattr(
        workers, "fly_job", lambda job: numbers.append(job.case.flight) or fly_job(job)
    )
    return numbers


def interrupt_at(share):
    def progress(done):
        if done >= share:
            raise KeyboardInterrupt

    return progress


def test_the_command_of_a_flight_replays_it_exactly(gustline, results, tmp_path):
    outcome = results.outcomes[3]
    code, output, _ = gustline(*shlex.split(outcome.case.command)[1:], "--out", tmp_path, "--json")
    assert code == 0 and json.loads(output)["rmse"] == outcome.score.rmse
    flight = Flight.load(tmp_path / "flight.parquet")
    covariance = np.cov(flight.true_velocity[:, 1], flight.errors[:, 1], bias=True)[0, 1]
    assert outcome.score.covariance_y == pytest.approx(covariance)
    assert outcome.case.factors["scenario.wind_y"] == flight.true_wind[0, 1]


def test_an_interrupted_sweep_flies_only_the_rest(study, results, flown, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        sweep(study, tmp_path, workers=1, progress=interrupt_at(0.5))
    assert len(Results.load(tmp_path).outcomes) == 3
    assert sweep(study, tmp_path, workers=1) == results == Results.load(tmp_path)
    assert sweep(study, tmp_path, workers=1) == results
    assert flown == [0, 1, 2, 3, 4, 5]


def test_processes_give_the_same_results_though_one_is_killed(study, results, tmp_path, caplog):
    killed = []

    def kill_a_worker(_):
        if not killed:
            killed.append(multiprocessing.active_children()[0])
            killed[0].kill()

    longer = msgspec.structs.replace(study, draws=10)
    outcomes = sweep(longer, tmp_path, workers=2, progress=kill_a_worker).outcomes
    assert [outcome.case.flight for outcome in outcomes] == list(range(20))
    assert outcomes[:6] == results.outcomes
    assert "A worker died" in caplog.text and not multiprocessing.active_children()


def test_a_changed_study_or_input_is_not_resumed(gustline, tmp_path):
    file, air = tmp_path / "study.toml", tmp_path / "air.toml"
    text = "[flight]\ntrajectory = 'hover'\nduration = 0.1\nscenario = 'air.toml'\n"

    def run(study_text, air_text, *options):
        file.write_text(study_text)
        air.write_text(air_text)
        code, _, errors = gustline("sweep", file, "--out", tmp_path, *options)
        return code, "Resuming" in errors, "--restart" in errors

    assert run(text, "gusts = 1") == (0, False, False)
    saved = (tmp_path / "results.parquet").read_bytes()
    assert run(f"# a remark\n{text}", "gusts = 1") == (0, True, False)
    assert run(text.replace("0.1", "0.2"), "gusts = 1") == (2, False, True)
    assert run(text, "gusts = 2") == (2, False, True)
    assert (tmp_path / "results.parquet").read_bytes() == saved
    assert run(text, "gusts = 2", "--restart") == (0, False, False)
    (tmp_path / "results.parquet").write_bytes(saved[:100])
    assert run(text, "gusts = 1") == (2, False, True)


def test_crashes_and_strays_are_results(tmp_path):
    study = Study(
        tolerance=0.05,
        flight=SHORT | {"duration": 1.0},
        set={"scenario.crash_distance": 2},
        grid={"scenario.payload.mass": [0, 1.9, 20]},
    )
    scores = [outcome.score for outcome in sweep(study, tmp_path, workers=1).outcomes]
    assert [score.status for score in scores] == ["ok", "strayed", "crashed"]
    assert scores[2].flown < 1 and "from the reference" in scores[2].cause


def test_a_draw_out_of_range_is_no_failure_and_ends_nothing(gustline, tmp_path):
    (tmp_path / "s.toml").write_text(
        "draws = 12\n[flight]\ntrajectory = 'hover'\nduration = 0.05\n"
        "[random]\nscenario.gusts = { normal = [1, 1] }"
    )
    options = ("--out", tmp_path, "--workers", 1, "--json")
    code, output, _ = gustline("sweep", tmp_path / "s.toml", *options)
    outcomes = Results.load(tmp_path).outcomes
    negative = [outcome.case.factors["scenario.gusts"] < 0 for outcome in outcomes]
    assert any(negative) and [o.score.status == "error" for o in outcomes] == negative
    summary = json.loads(output)
    assert (code, summary["errors"], summary["failures"]) == (1, sum(negative), 0)
    assert summary["flights"] == 12 - sum(negative)


def test_a_first_flight_that_cannot_be_flown_stops_the_sweep(tmp_path):
    with pytest.raises(InputError, match="delay"):
        sweep(Study(draws=50, flight=SHORT | {"delay": 9}), tmp_path, workers=1)


def test_a_job_carries_its_files(tmp_path):
    Vehicle.load("x500").save(tmp_path / "mine.toml")
    job = Schedule(Study(flight=SHORT | {"vehicle": str(tmp_path / "mine.toml")}), "study").job(0)
    (tmp_path / "mine.toml").unlink()
    preset = Schedule(Study(flight=SHORT | {"vehicle": "x500"}), "study").job(0)
    assert fly_job(job).score == fly_job(preset).score
    assert fly_job(job).score.status == "ok"
