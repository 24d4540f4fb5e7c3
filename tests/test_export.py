"""What an export to C refuses, and how it writes text and numbers. The C's tests are slower."""

import re

import numpy as np
import pytest

from gustline.export import literals


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--to c --learner mine:Learner", "a learner of your own"),
        ("--to c --learner rgp --single", "`rgp` learner in single precision"),
        ("--to c --learner gp", "needs a model"),
        ("--to c --name a-b", "cannot start names in C"),
        ("--to c --name ../up", "cannot start names in C"),
        ("--to c --rate 0", "--rate is 0"),
        ("--to c --rate nan", "--rate is nan"),
        ("--to c --delay 1", "the delay is 1"),
        ("--to c --max-obstacles 101", "max_obstacles"),
        ("--to c --trajectory nowhere.csv", "no such file"),
        ("--to c --trajectory circle --trajectory circle:radius=3", "two trajectories"),
        ("--to gazebo --single --rate 50", "only an export to C takes --rate, --single"),
        ("--to rust", "choose c, gazebo or rotorpy"),
    ],
)
def test_it_refuses_by_name_and_writes_nothing(gustline, tmp_path, flags, said):
    code, _, error = gustline("export", "crazyflie", *flags.split(), "--out", str(tmp_path / "c"))
    assert code
    assert said in error
    assert not (tmp_path / "c").exists()


def test_any_text_stays_in_its_literal_and_its_comment():
    text = "".join(map(chr, range(300))) + "*/??/\\\n"
    literal = literals.text(text)
    assert re.fullmatch(r'"([^\\"?*/]|\\[0-7]{3})*"', literal)
    assert literal.isascii()
    assert literal.isprintable()
    assert literal[1:-1].encode().decode("unicode_escape").encode("latin-1").decode() == text


@pytest.mark.parametrize("real", [np.float32, np.float64])
def test_numbers_are_written_exactly(real):
    values = np.array([0.1, -1e-30, 1e12, 3, np.pi, -np.inf, np.nan] * 9, real)
    entries = literals.table(values).split(",")
    read = [float(entry.removesuffix("f")) for entry in entries]
    np.testing.assert_array_equal(np.array(read, real), values)
