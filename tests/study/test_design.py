import numpy as np
import pytest
from scipy import stats

from gustline.files import InputError
from gustline.study import Study
from gustline.study.design import drawn
from gustline.study.schedule import Schedule

HOVER = '[flight]\ntrajectory = "hover"\n'


def draws(table, count=600, seed=0):
    study = Study(flight={"trajectory": "hover"}, random={"scenario.x": table})
    distributions = study.distributions
    return np.array([drawn(distributions, seed, i)["scenario.x"] for i in range(count)])


@pytest.mark.parametrize(
    ("table", "law"),
    [
        ({"uniform": [-1, 3]}, stats.uniform(-1, 4)),
        ({"uniform": [1, 1.00001]}, stats.uniform(1, 1e-5)),
        ({"normal": [5, 0.1]}, stats.norm(5, 0.1)),
        ({"log_uniform": [1e-6, 10]}, stats.loguniform(1e-6, 10)),
    ],
)
def test_draws_follow_their_distribution(table, law):
    assert stats.kstest(draws(table), law.cdf).pvalue > 0.001


def test_a_list_is_drawn_entry_by_entry():
    x, y, z = draws({"uniform": [[0, 0, 2], [1, 1, 2]]}).T
    assert abs(np.corrcoef(x, y)[0, 1]) < 0.15
    assert set(z) == {2}


def test_seeds_differ_and_another_key_changes_no_draw():
    table = {"uniform": [0, 1]}
    assert not set(draws(table, 5, seed=0)) & set(draws(table, 5, seed=1))
    both = Study(flight={"trajectory": "hover"}, random={"scenario.a": table, "scenario.x": table})
    values = drawn(both.distributions, 0, 3)
    assert values["scenario.x"] == draws(table, 4)[3] != values["scenario.a"]


def test_every_grid_point_meets_the_same_draws(samples):
    schedule = Schedule(Study.load(samples / "study-1.toml"), "study")
    recipes = [schedule.job(flight).recipe for flight in range(schedule.plan.flights)]
    assert [(r.learner, r.seed) for r in recipes] == [
        (learner, seed) for seed in (7, 8, 9) for learner in ("none", "adaptive")
    ]
    assert recipes[0].changes == recipes[1].changes != recipes[2].changes
    assert recipes[0].changes["scenario.noise"] == {}


def test_the_example_is_a_thousand_flights(samples):
    study = Study.load(samples.parents[1] / "examples" / "monte_carlo.toml")
    assert Schedule(study, "study").job(999).recipe.load()[1].duration == pytest.approx(10)
    assert study.flights == 1000


def test_files_are_found_beside_the_study_and_count_by_their_content(tmp_path):
    def fingerprint(folder, gusts, comment=""):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "air.toml").write_text(f"gusts = {gusts}")
        (tmp_path / folder / "study.toml").write_text(f'{comment}\n{HOVER}scenario = "air.toml"')
        return Schedule(Study.load(tmp_path / folder / "study.toml"), "study").plan.fingerprint

    assert fingerprint("a", 1) == fingerprint("b", 1, "# moved") != fingerprint("c", 2)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("draws = 2", "give a `trajectory`"),
        (f"format = 3\n{HOVER}", "newer"),
        (f"draws = 0\n{HOVER}", "`draws` is 0"),
        (f"draws = 100001\n{HOVER}", "limit of 100,000"),
        (f"drawz = 2\n{HOVER}", "did you mean `draws`"),
        (f"{HOVER}seed = 3", "seeds each flight"),
        (f"{HOVER}lerner = 'none'", "did you mean `learner`"),
        (f"{HOVER}learner = 'gp'", "needs a model"),
        (f"{HOVER}[grid]\nlearner = ['none', 'magic']", "no learner 'magic'"),
        (f"{HOVER}[grid]\nscenario.gusts = 1", "`grid.scenario.gusts` needs a list"),
        (f"{HOVER}[grid]\nscenario.gusts = [1, 1]", "repeats a value"),
        (f"{HOVER}[grid]\nscenario.gusts = [1, -1]", "`gusts` is -1"),
        (f"{HOVER}[grid]\ntrajectory = ['circle']", "given in two tables"),
        (f"{HOVER}[grid]\nvehicle = ['x500', 'missing.toml']", "missing.toml"),
        (f"{HOVER}[set]\nscenario.gust = 1", "did you mean `gusts`"),
        (f"{HOVER}[random]\nscenario.gusts = [0, 1]", "is no distribution"),
        (f"{HOVER}[random]\nscenario.gusts = {{ unifrom = [0, 1] }}", "is no distribution"),
        (f"{HOVER}[random]\nscenario.gusts = {{ uniform = [2, 1] }}", "low end first"),
        (f"{HOVER}[random]\nscenario.gusts = {{ uniform = [0, inf] }}", "finite"),
        (f"{HOVER}[random]\nscenario.gusts = {{ uniform = [-0.001, 9] }}", "`gusts` is -0.001"),
        (f"{HOVER}[random]\nscenario.gusts = {{ log_uniform = [0, 1] }}", "above 0"),
        (f"{HOVER}[random]\nscenario.wind = {{ normal = [[0, 0, 0], 1] }}", "of one length"),
    ],
)
def test_a_mistake_is_named_before_anything_flies(gustline, tmp_path, text, words):
    (tmp_path / "study.toml").write_text(text)
    code, output, errors = gustline("sweep", tmp_path / "study.toml", "--out", tmp_path / "out")
    assert (code, output) == (2, "")
    assert words in errors and "study.toml" in errors
    assert not (tmp_path / "out").exists()


def test_a_study_made_in_python_is_checked_alike():
    with pytest.raises(InputError, match="needs a list"):
        Study(grid={"trajectory": "hover"})
