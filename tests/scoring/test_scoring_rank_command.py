import json

import numpy as np
import pytest

from pytest_aces.cli import main

MATRIX = [["passed", "passed", "failed"], ["passed", "failed", "failed"]]


@pytest.fixture
def aces_rank(tmp_path, capsys):
    def run(content, *flags):
        if isinstance(content, np.ndarray):
            np.save(path := tmp_path / "m.npy", content)
        else:
            data = content if isinstance(content, bytes) else content.encode()
            (path := tmp_path / "m.csv").write_bytes(data)
        return main(["rank", str(path), *flags]), capsys.readouterr()

    return run


def result_of(outcome):
    status, output = outcome
    assert status == 0, output.err
    return json.loads(output.out)["targets"][0]


@pytest.mark.parametrize(
    "content, candidates, tests",
    [
        ("1,1,0\n1,0,0\n", "c0 c1", "t0 t1 t2"),
        ("x,y,z\n1,1,0\n1,0,0", "c0 c1", "x y z"),
        ("a,1,1,0\nb,1,0,0", "a b", "t0 t1 t2"),
        ("\ufeffname;x;y;z\r\na;TRUE;TRUE;FALSE\r\nb;1,00;0,00;0\r\n;;;\r\n", "a b", "x y z"),
        ('Results, May\n\n\tx\ty\tz\n"a"\tpass\tPassed\tfail\nb\t1\t0\t0', "a b", "x y z"),
        ("sep=,\nTitle,,,,\n,,x,y,z,\n,a, 1, 1, 0,\n,b, 1, 0, 0,", "a b", "x y z"),
        (",0,1,2\n0,1,1,0\n1,1,0,0", "0 1", "0 1 2"),
        ("0,1,2\n1.0,1.0,0.0\n1.0,0.0,0.0", "c0 c1", "0 1 2"),
        ('"x","y","z"\n"a",1,1,0\n"b",1,0,0', "a b", "x y z"),
        ("1.0e+00 1.0e+00 0.0e+00\n1 0 0", "c0 c1", "t0 t1 t2"),
        (np.array([[1, 1, 0], [1, 0, 0]], bool), "c0 c1", "t0 t1 t2"),
    ],
)
def test_ways_to_write_one_matrix(aces_rank, content, candidates, tests):
    result = result_of(aces_rank(content, "--json"))
    assert result["matrix"] == dict(zip(candidates.split(), MATRIX, strict=True))
    assert [test["id"] for test in result["tests"]] == tests.split()


@pytest.mark.parametrize("content", ["1,\n1,0", np.array([[1, np.nan], [1, 0]])])
def test_an_empty_cell_was_not_run(aces_rank, content):
    assert result_of(aces_rank(content, "--json"))["matrix"]["c0"] == ["passed", "not-run"]


def test_options(aces_rank):
    flags = ["--transpose", "--anchor=x", "--method=vote", "--json"]
    result = result_of(aces_rank(",a,b\nx,0,1\ny,1,0\nz,1,0", *flags))
    assert [(c["name"], c["score"]) for c in result["candidates"]] == [("b", 1), ("a", 2)]


def test_the_tables(aces_rank):
    _, output = aces_rank(",x,y,z\na,1,1,0\nb,1,1,0\nc,1,0,0", "--method=vote")
    lines = [line.split() for line in output.out.splitlines()]
    assert ["3", "c", "1.000", "1"] in lines
    assert ["z", "suspicious"] in [line[:2] for line in lines]


@pytest.mark.parametrize(
    "content, flags, message",
    [
        ("", [], "there are no cells"),
        ("x,y\n", [], "no cells such as 1 or 0"),
        ("1,0,l\n1,0,0", [], "line 1, field 3: 'l' is not a cell"),
        ("1,0\nl,0\n1,1", [], "line 2, field 1: 'l' is not a cell"),
        ("x,y\n1,0.5", [], "line 2, field 2: '0.5' is not a cell"),
        ("1,0,1\n\n1,0", [], "line 3 has 2 fields"),
        ("a,1,0\na,1,1", [], "2 rows are named 'a'"),
        ("1,0".encode("utf-16"), [], "Save it as CSV UTF-8"),
        (np.zeros(3), [], "shape (3,)"),
        (np.array([[1, 2]]), [], "cell [0, 1] is 2"),
        (np.array([[None]]), [], "not an array of numbers"),
        ("first,second\n1,0", ["--anchor=frist"], "Did you mean first?"),
        ("1,0", ["--method=codex"], "Did you mean codet?"),
    ],
)
def test_bad_input_gets_a_message(aces_rank, content, flags, message):
    status, output = aces_rank(content, *flags)
    assert status == 2
    assert message in output.err


def test_a_missing_file(tmp_path, capsys):
    assert main(["rank", str(tmp_path / "absent.csv")]) == 2
    assert "absent.csv" in capsys.readouterr().err
