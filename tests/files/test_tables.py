import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gustline.files import InputError, kernels
from gustline.files.tables import plain, read_table, write_parquet
from gustline.files.tables.rows import Dialect

CLEAN = [[0.5, -1.25, 2.0], [1.5, 0.001, 3.0]]


@pytest.fixture(params=[0, 10**9], ids=["compiled", "by the rules alone"])
def table(request, tmp_path, monkeypatch):
    monkeypatch.setattr(kernels, "LARGE_BYTES", request.param)

    def open_text(text, name="table.csv"):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return read_table(tmp_path / name, max_bytes=10**6)

    return open_text


@pytest.mark.parametrize(
    "text",
    [
        "x,y,z\n0.5,-1.25,2\n1.5,1e-3,3",
        "\ufeffX;Y;Z\r\n0,5;-1,25;2\r\n1,5;0,001;3\r\n",
        "x\ty\tz\r0.5\t-1.25\t2\r1.5\t0.001\t3\r",
        "x,y,z\r\n0.5,-1.25,2\n1.5,0.001,3\r\n",
        "x, y, z,\n 0.5, −1.25, 2 ,\n1.5, .001, +3,\n",
        'Path, Monday\n\nmass,0.5\n,,\n"x","y","z"\n\n"0,5","-1,25",2\n,,\n  \n"1,5","0,001",3\n',
        '"A title\non two lines"\r\n\r\n\r\nx,y,z\r\n0.5,-1.25,2\r\n1.5,0.001,3\r\n',
        "# a, b, c, d, e, f, g, h, i\nx,y,z\n0.5,-1.25,2\n#9,9,9,9,9,9,9,9,9,9\n1.5,0.001,3\n",
        "# x y z\n0.5 -1.25 2\n1.5 0.001 3\n",
        'note,z,y,x\n"a, b\nc",2,-1.25,0.5\nrun #2 of 5",3,0.001,1.5\n',
        "  x     y \t z\n0.5  -1.25   2\n1.5   0.001\t3  \n",
        "name\tx\ty\tz\nGate 1\t0.5\t-1.25\t2\nGate 2\t1.5\t0.001\t3\n",
        "#,x,y,z\n1,0.5,-1.25,2\n#7,7,7,7\n2,1.5,0.001,3\n",
        "name,x,y,z\n#1,0.5,-1.25,2\n# old,7,7,7\n#2,1.5,0.001,3\n",
        "x,y,z,note\n0.5,-1.25,2\n#7,7,7,old\n1.5,0.001,3,end\n",
        "x\ty\tz\r\n0.5\t−1.25\t2\r\n1.5\t0.001\t3\r\n".encode("utf-16"),
        "name;x;y;z\nTür;0,5;-1,25;2\n„Tor“;1,5;0,001;3\n".encode("cp1252"),
        ",x,y,z\n0,0.5,-1.25,2\n1,1.5,0.001,3\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(table, text):
    assert table(text).matrix(["x", "Y", "z"]).tolist() == CLEAN


@pytest.mark.parametrize("top", ["", "\ufeff", "Waypoints\n", "# for the hall; second try\n\n"])
def test_a_file_without_a_header_keeps_its_first_row(table, top):
    found = table(top + "0,5;-1,25;2\n1,5;0,001;3\n")
    assert (found.names, found.width, len(found)) == ((), 3, 2)
    assert found.matrix().tolist() == CLEAN


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y,z\n1,2,3\n\n# note\n4,five,6\n", "line 5: `y` is 'five'"),
        ("1,2,o\n4,5,6\n", "line 1: column 3 is 'o'"),
        ("x,y,z\n1,2,3\n4,6\n7,8,9\n", "line 3: has 2 cells"),
        ("x,y,z\n1,5,2,5,3,5\n", "line 2: has 6 cells.*semicolons"),
        ("x,y,z\n1,,3\n", "line 2: `y` is empty"),
        ("x,y,z\n1,2,3\n1,nan,3\n", "line 3: `y` is 'nan'"),
        ("x,y,z\n1,2,3\n#N/A,2,3\n", "line 3: `x` is '#N/A'"),
        ("x;y;z\n1,5;2,5;1.234\n", "line 2: `z` is '1.234'.*decimal mark"),
        ('x,y,z\n1,2,3\n4,5,"6\n7,8,9\n', "line 3: .*quotation mark"),
        ("x,y,z\nm,m,cm\n1,2,3\n", "second header row"),
        ("x,y,z,note\nm,m,m,\n1,2,3,a\n", "second header row"),
        ("#t,x,y\ns,m,m\n1,2,3\n", "second header row"),
        ("x,y,z\n", "no rows of numbers"),
        (b"\x89PNG\0\0\x01", "neither Parquet nor text"),
        ('x,y,z,note\n1,2,3,"a\n4,5,6,b"\n7,8,9,c\n', "line 2: .*quotation mark"),
        ('note,x,y\na,0,0\n"b,1,2\n"c",4,5\n', "line 3: .*quotation mark"),
        ("name,x,y\na,1,2\n#b,3,4\n", "line 3: '#b' may be a row's name"),
        ("name,x,y\na,1,2\nb,3,4\nTotal,4,6\n", "line 4: 'Total' looks like a summary"),
        ("x,y,z,speed\n1,2,3,4\n1,3,4\n", "line 3: has 3 cells"),
        ("x,y\n" + "1,2\n" * 700 + "1,b\n", "line 702: `y` is 'b'"),
        (b"PAR1 and no more", "cannot be read as a table"),
    ],
)
def test_a_doubtful_row_is_named(table, text, message):
    with pytest.raises(InputError, match=message):
        table(text).matrix([1, 2] if "note,x" in str(text) or "name" in str(text) else None)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("shift", range(4))
def test_a_long_file_keeps_its_encoding_and_every_digit(table, encoding, shift):
    values = np.random.default_rng(0).normal(size=3000)
    rows = "".join(f"{value!r},{'é' * 50}\n" for value in values.tolist())
    found = table(f"{' ' * shift}yaw (°),note\n{rows}".encode(encoding))
    assert found.column("yaw (°)").tolist() == values.tolist()


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("odd", ["", "# note", ",", "#1,2"])
def test_plain_rows_and_those_after_an_odd_line_are_all_read(table, odd, end):
    lines = [f"{i},{i / 7!r}" for i in range(1000)]
    found = table(end.join(["title", "", "a,b", *lines[:450], odd, *lines[450:]]))
    assert found.matrix(["b", "a"]).tolist() == [[i / 7, i] for i in range(1000)]
    assert found.place(450).endswith("line 455")


def compiled_rows(path, text):
    """What the compiled reader alone takes of two columns."""
    path.write_text(text, "utf-8")
    dialect = Dialect(",", ".", (), width=2, fewest_cells=2, labelled=False, first_line=1)
    return np.vstack(list(plain.read_plain_start(path, dialect, [0, 1], lambda rows: iter(()))))


def test_compiled_code_goes_on_after_the_block_with_a_gap(tmp_path, monkeypatch):
    monkeypatch.setattr(plain, "_BLOCK_BYTES", 100)
    found = compiled_rows(tmp_path / "t", "0,\n" + "".join(f"{i},0\n" for i in range(1, 1000)))
    assert 950 < len(found) < 1000 and found[:, 0].tolist() == [*range(1000 - len(found), 1000)]


def test_compiled_numbers_are_python_s_to_the_last_bit(tmp_path, monkeypatch):
    monkeypatch.setattr(plain, "_BLOCK_BYTES", 1000)
    random = np.random.default_rng(0)
    values = (random.normal(size=1000) * 10.0 ** random.integers(-9, 19, 1000)).tolist()
    cells = [format(x, style) for x in values for style in ("", ".0f", ".5f", " .15g", ".3E")]
    cells += ["-0.0", "5.", "-.5", "007", "9007199254740993", "5e-324"]
    found = compiled_rows(
        tmp_path / "t", "\ufeff" + "\r\n".join(map(",".join, zip(cells, cells[::-1], strict=True)))
    )
    assert found[:, 0].tobytes() == found[::-1, 1].tobytes() == np.array(cells, float).tobytes()


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(cell=st.text("0123456789.,-+eEx _é\0", max_size=6) | st.sampled_from(["1e999", "1e", "1e+"]))
def test_the_compiled_reader_stops_at_whatever_is_no_finite_number(tmp_path_factory, cell):
    rows = compiled_rows(tmp_path_factory.getbasetemp() / "cell", f"1,2\n3,{cell}")
    assert rows[0].tolist() == [1, 2]
    if len(rows) > 1:
        assert rows[1].tolist() == [3, float(cell)] and np.isfinite(rows).all()


def outcome(path, gaps):
    try:
        found = read_table(path, max_bytes=10**6)
        return found.matrix(gaps=gaps).tobytes(), found.cut_off
    except InputError as error:
        return str(error)


@pytest.mark.parametrize("marks", [",.", ";,", ";.", "\t.", "\t,", " .", " ,", "|."])
def test_a_damaged_table_gives_the_same_with_and_without_compiled_code(
    tmp_path, monkeypatch, marks
):
    monkeypatch.setattr(plain, "_BLOCK_BYTES", 64)
    random, path = np.random.default_rng(0), tmp_path / "table"
    rows = "".join(f"{i},{(i + 1) / 7!r},-{i}.5e-3\n" for i in range(12))
    clean = f"a,b,c\n{rows}".translate(str.maketrans(",.", marks)).encode()
    strays = [b"", b"\r\n", b"nan", b"9" * 400, *map(str.encode, '\0\t\n\r "#,;.+-e0é')]
    read = 0
    for trial in range(60):
        at, lost = random.integers(len(clean)), random.integers(3)
        damaged = clean[:at] + strays[trial % len(strays)] + clean[at + lost :]
        damaged = damaged.replace(b"\n2", b"\n# note\n\n2", trial % 3)
        path.write_bytes(damaged[: len(damaged) - trial % 4 * random.integers(9)])
        monkeypatch.setattr(kernels, "LARGE_BYTES", 10**9)
        by_the_rules = outcome(path, gaps=trial % 2)
        monkeypatch.setattr(kernels, "LARGE_BYTES", 0)
        assert outcome(path, gaps=trial % 2) == by_the_rules
        read += not isinstance(by_the_rules, str)
    assert 10 < read < 55


def test_a_unit_stays_with_its_name_in_aligned_columns(table):
    assert table("x [m]   y (cm)\n1       2\n").names == ("x [m]", "y (cm)")


def test_names_are_lower_case_words(table):
    assert table(" Gyro X ,TIME\n1,2\n").names == ("gyro_x", "time")


def test_a_missing_or_repeated_column_is_named(table):
    found = table("time,x,X\n1,2,3\n")
    with pytest.raises(InputError, match=r"no column `tim` .*time"):
        found.column("tim")
    with pytest.raises(InputError, match="two columns named `x`"):
        found.column("x")


def test_gaps_allow_empty_cells_and_an_unfinished_last_line(table):
    found = table("x,y,z\n1,,3\n4,5,6\n7,8")
    expected = [[1, np.nan, 3], [4, 5, 6], [np.nan] * 3]
    np.testing.assert_array_equal(found.matrix(gaps=True), expected)
    assert found.cut_off
    with pytest.raises(InputError, match="line 2"):
        table("x,y,z\n1,3\n4,5,6").matrix(gaps=True)


@pytest.mark.parametrize("name", ["a*.csv", "a[1].csv", "a?.csv", 'it\'s "a".csv', "a.csv.gz"])
def test_a_file_name_is_only_a_name(table, name):
    table("x,y\n9,9\n", "a1.csv")
    assert table("x,y\n1,2\n", name).matrix().tolist() == [[1, 2]]


def test_parquet_keeps_numbers_text_and_metadata(tmp_path):
    path = tmp_path / "x=1" / "it's [a].data"
    columns = {"X": np.array([0.1, np.nan]), 'a"b': np.arange(2), "s": np.array(["o'k", "é"])}
    metadata = {"it's": '{"a": "é\\n\\x41\'"}', "format": "1"}
    write_parquet(path, columns, metadata)
    found = read_table(path, max_bytes=10**6)
    assert (found.names, found.metadata) == (("x", 'a"b', "s"), metadata)
    np.testing.assert_array_equal(found.matrix(["x", 'a"b'], gaps=True), [[0.1, 0], [np.nan, 1]])
    assert found.text("s") == ["o'k", "é"]
    with pytest.raises(InputError, match="row 2: `x`"):
        found.column("x")


def test_tables_need_no_pandas(tmp_path):
    script = """
import sys
sys.modules["pandas"] = None
from gustline.files.tables import read_table, write_parquet
write_parquet(sys.argv[1], {"x": [1.0], "s": ["a"]}, {})
table = read_table(sys.argv[1], max_bytes=10**6)
assert (table.column("x")[0], table.text("s")) == (1, ["a"])
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "t"], check=True)
