import re
import runpy
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[1]
RUNNABLE_PAGES = (
    "getting-started",
    "control",
    "costs",
    "api",
    "obstacles",
    "trajectories",
    "simulators",
)
CHECKS = {
    "camera": lambda n: (
        n["results"]["no terms"][0] > 45
        and n["results"]["the cost"][0] > 10 > n["results"]["cost and constraint"][0]
        and n["results"]["the cost"][1] < 0.005
        and n["results"]["cost and constraint"][1] < 0.5
        and all(statuses == {"ok"} for *_, statuses in n["results"].values())
    ),
    "custom_residual": lambda n: n["hybrid"].rmse < n["physics"].rmse / 5,
    "fastest_lap": lambda n: (  # IPOPT finds 7.01 s in benchmarks/fastest.py.
        n["lap"].duration < 1.15 * 7.01 < n["tour"].duration and n["flight"].max_error < 0.05
    ),
    "follow_setpoints": lambda n: (
        n["error"] < 0.02 and n["braking"] < 1.3 and np.allclose(n["end"].velocity, 0, atol=0.02)
    ),
    "joystick": lambda n: np.allclose(
        [n["cruising"], n["state"].velocity], [(2, 0, 0), (0, 0, 0)], atol=0.05
    ),
    "loop": lambda n: (
        n["tilt"] > 170 and n["flight"].max_error < 0.05 and set(n["flight"].status) == {"ok"}
    ),
    "neural_residual": lambda n: (
        n["helped"].rmse < 0.9 * n["alone"].rmse
        and n["helped"].errors[:, 2].std() < 0.75 * n["alone"].errors[:, 2].std()
    ),
    "obstacles": lambda n: (
        0.1 < min(n["flown"]) < 0.4 and np.allclose(n["state"].position, (12, 0, 2), atol=0.02)
    ),
    "replan": lambda n: np.allclose(n["state"].position, (5, 5, 3), atol=0.05),
    "take_off_and_land": lambda n: (
        np.allclose([n["aloft"].position, n["landed"].position], [(0, 0, 1), (3, 0, 0)], atol=0.05)
        and n["command"].thrust_fractions.max() < 0.03
    ),
    "own_controller": lambda n: is_fit_for_a_paper(n["results"], n["files"]),
    "own_loop": lambda n: np.allclose(n["position"], (1, 2, 3), atol=0.005),
    "thesis_simulation": lambda n: (
        n["flights"]["rgp"].rmse < 0.5 * n["flights"]["none"].rmse
        and abs(n["mean"] + 0.01 * 6**2) < min(2 * n["std"], 0.036)
    ),
    "pendulum": lambda n: (
        n["hybrid"] < n["physics"] / 3
        and abs(n["process"].predict(1.0)[0] - n["hidden_friction"](1.0)) < 0.05
    ),
}


def is_fit_for_a_paper(results, files):
    texts = {file.suffix: file.read_text("utf-8") for file in files if file.suffix != ".pdf"}
    names = {"adaptive", "geometric", "indi", "Cascade"}
    return (
        {o.case.controller for o in results.outcomes} == names
        and all(o.finished and o.score.estimate_rmse < 0.3 for o in results.outcomes)
        and 'width="252pt"' in texts[".svg"]
        and all(name in texts[".svg"] and name in texts[".tex"] for name in names)
    )


@pytest.fixture(autouse=True)
def scratch_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["example"])


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.stem)
def test_example(path, capsys):
    names = runpy.run_path(str(path), run_name="__main__")
    assert capsys.readouterr().out
    if path.stem in CHECKS:
        assert CHECKS[path.stem](names)


@pytest.mark.parametrize("page", ["README.md", *(f"docs/{name}.md" for name in RUNNABLE_PAGES)])
def test_the_python_in_the_manual_runs(page):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    assert blocks
    names = {}
    for block in blocks:
        exec(block, names)
