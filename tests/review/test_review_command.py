import io
import json
import shutil
from pathlib import Path

import pytest

from pytest_aces import cli
from pytest_aces.core.gate import reasons_to_fail
from pytest_aces.core.result import Result
from pytest_aces.core.storage.baseline import read_baseline
from pytest_aces.core.storage.results import load_result
from pytest_aces.core.target import Target
from pytest_aces.pool.answers import editing_answers
from pytest_aces.review.rescoring import rescore

QUICKSTART = Path(__file__).parents[2] / "examples" / "quickstart"
POOL = Path(".aces/latency/median")


@pytest.fixture(scope="module")
def judged_once(tmp_path_factory):
    return tmp_path_factory.mktemp("judged") / "project"


@pytest.fixture
def review(project, judged_once, monkeypatch, capsys):
    """Runs the command in a judged copy of the quickstart, and gives its status and output."""
    if not judged_once.exists():
        ignore = shutil.ignore_patterns(".state")
        shutil.copytree(QUICKSTART, project.root, dirs_exist_ok=True, ignore=ignore)
        assert project.judge().status == 0
        shutil.copytree(project.root, judged_once, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copytree(judged_once, project.root, dirs_exist_ok=True)
    monkeypatch.chdir(project.root)

    def run(*args, typing=""):
        capsys.readouterr()
        monkeypatch.setattr("sys.stdin", io.StringIO(typing))
        status = cli.main(["review", *args])
        return status, " ".join(" ".join(capsys.readouterr()).split())

    return run


def saved():
    return load_result(Path.cwd(), Target("latency.py", "median"))


def test_a_whole_review(review, project):
    status, output = review("--questions=1", typing="two\nm\n")
    assert status == 0
    assert "in current" in output and "'two' is no value" in output
    assert "Moved test_even_count to tests/test_median_reviewed.py" in output
    assert "Take it: aces apply latency.py::median stdlib" in output

    # Judging has not seen the move yet, so its input is still open.
    status, output = review(typing="a\n20\ny\n")
    assert "What should median([1, 2, 3, 4]) give?" in output
    assert "Then test_outlier is wrong" in output
    assert review() == (0, "There is nothing to ask.")

    shutil.rmtree(".aces/.state")
    run = project.judge()
    assert run.says("1 failed, 3 passed")
    assert run.test("test_even_count")["anchor"]
    assert run.test("test_outlier")["verdict"] == "consistent"


def test_skipping_and_quitting_keep_nothing(review):
    assert review(typing="s\ns\nq\n")[0] == review()[0] == 0
    assert not (POOL / "answers.json").exists()


def test_a_correction_needs_a_yes(review):
    before = (POOL / "tests/test_median.py").read_bytes()
    review("--right=test_even_count")
    assert "Correct it so?" in review(typing="w\n\n")[1]
    assert (POOL / "tests/test_median.py").read_bytes() == before


def test_an_answer_counts_at_once_and_in_later_runs(review, project):
    review("median", "--wrong=test_median.py::test_even_count")
    assert saved().best == "current"
    path = POOL / "tests/test_median.py"
    path.write_bytes(b"\xef\xbb\xbf# Moved down.\r\n" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert project.judge().target["best"] == "current"
    review("--forget=test_even_count")
    assert saved().best == "stdlib"


def test_a_typed_value_ranks_and_corrects(review):
    assert review("--expect=median([1,2,3,4]) == 2", "--correct=test_even_count")[0] == 0
    assert saved().best == "floor_mean"
    assert "median([1, 2, 3, 4]) == 2\n" in (POOL / "tests/test_median.py").read_text()
    status, output = review("--right=test_even_count")
    assert status == 1 and "has changed since it was judged" in output


def test_a_value_for_an_input_that_no_test_has(review, project):
    assert "has not been run" in review("--expect=median([1001, 7000]) == 4000")[1]
    assert project.judge().target["best"] == "floor_mean"


def test_a_finding_is_accepted_with_a_reason(review):
    review("--accept-finding=test_outlier", "--reason=The mean is planned.")
    result = Result([saved()])
    read_baseline(Path(".aces/baseline.json")).mark(result)
    assert [test.accepted for test in result.targets[0].tests if test.accepted] == [
        "The mean is planned."
    ]
    assert reasons_to_fail(result, ["suspicious", "possible-bug"]) == ["1 possible-bug"]


@pytest.mark.parametrize(
    ("args", "status", "message"),
    [
        (["--right=test_outlyer"], 2, "Did you mean test_outlier?"),
        (["--wrong=test_no_samples"], 2, "is an anchor"),
        (["--expect=median(xs) == 1"], 2, "With literals as arguments"),
        (["--expect=mean([1]) == 1"], 2, "Did you mean median?"),
        (["--forget=test_outlier"], 2, "There is no answer"),
        (["--accept-finding=test_outlier"], 2, "go together"),
        (["--accept-finding=test_outlier", "--reason=WHY"], 2, "Replace WHY"),
        (["--accept-finding=test_one_sample", "--reason=x"], 2, "There is no finding"),
        (["--move=test_no_samples"], 2, "in your suite already"),
        (["--move=test_outlier", "--to=../away.py"], 2, "outside the project"),
        (["--move=test_outlier"], 1, "--right="),
        (["--correct=test_one_sample"], 1, "There is no correction"),
        (["--questions=0"], 2, "1 or more"),
        (["nothing.py::f"], 2, "has not been judged"),
    ],
)
def test_mistakes(review, args, status, message):
    got, output = review(*args)
    assert got == status and message in output


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("<<<<<<< HEAD", "line 1"),
        ("[]", "expected dict"),
        ('{"format": 2}', "its format is 2"),
        ('{"format": 1, "test": {}}', "'test' is not one of its keys"),
        ('{"format": 1, "tests": {"t": {"right": "yes", "digest": ""}}}', "expected bool"),
        ('{"format": 1, "tests": {"t": {"right": true}}}', "digest"),
    ],
)
def test_unreadable_answers_are_never_overwritten(review, content, message):
    (POOL / "answers.json").write_text(content)
    status, output = review("--right=test_fractions")
    assert status == 2 and "answers.json cannot be read" in output and message in output
    assert (POOL / "answers.json").read_text() == content


def test_unreadable_answers_fail_a_gate_but_not_the_judging(review):
    (POOL / "answers.json").write_text("{")
    result = rescore(Path.cwd(), saved())
    assert result.best == "stdlib" and "Your answers were not counted" in result.notes[0]
    assert reasons_to_fail(Result([result]), ["broken"]) == ["judging could not finish"]


def test_a_matrix_from_another_run_is_not_used(review):
    (path,) = Path(".aces/.state/matrices").iterdir()
    content = json.loads(path.read_text())
    del content["rows"][0]
    path.write_text(json.dumps(content))
    status, output = review()
    assert status == 2 and "Judge again with: pytest --aces" in output


def test_an_answer_given_while_the_prompt_is_open_is_kept(review, monkeypatch):
    def answer_elsewhere_first(prompt):
        test = next(test for test in saved().tests if test.id.endswith("test_outlier"))
        with editing_answers(Path.cwd(), saved().id) as answers:
            answers.add_test(test, right=False)
        return "r"

    monkeypatch.setattr("builtins.input", answer_elsewhere_first)
    assert review("--questions=1")[0] == 0
    answers = json.loads((POOL / "answers.json").read_text())["tests"]
    assert {test.rpartition("::")[2] for test in answers} == {"test_even_count", "test_outlier"}
