"""What each release stored opens whole. ``format-1`` holds files that the first one wrote."""

import shutil
import sys
from pathlib import Path

import pytest

STORED = Path(__file__).with_name("format-1")
EXAMPLES = Path(__file__).parents[2] / "examples"


def lay_out(project, example):
    (project.root / "pytest.ini").unlink()
    ignore = shutil.ignore_patterns(".state", "__pycache__")
    shutil.copytree(EXAMPLES / example, project.root, dirs_exist_ok=True, ignore=ignore)
    shutil.copytree(STORED / example, project.root / ".aces", dirs_exist_ok=True)
    (project.root / ".aces/state").rename(project.root / ".aces/.state")


def test_results_answers_and_the_baseline(project):
    lay_out(project, "quickstart")
    shown = project.aces("show")
    assert shown.says("You answered that it is right") and not shown.says("Stale")
    assert project.aces("review", "--right=test_fractions").status == 0
    run = project.judge("--aces-fail-on=suspicious")
    assert (run.status, run.test("test_outlier")["accepted"]) == (0, "Kept as an example.")
    assert run.test("test_even_count")["right"] and run.test("test_fractions")["right"]


def test_a_stored_result_can_be_applied(project):
    lay_out(project, "quickstart")
    assert project.aces("apply", "latency.py::median").says("Applied by_parity")


def test_a_checkpoint_and_its_replies(project):
    pytest.importorskip("openai")
    sys.path.append(str(Path(__file__).parents[1] / "generation"))
    from loopback import LoopbackServer

    lay_out(project, "evolve")
    shutil.copy(STORED / "evolve.toml", project.root / "pyproject.toml")
    project.env["no_proxy"] = "127.0.0.1"
    fix = "def is_leap(year):\n    return year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)"
    with LoopbackServer(lambda call: fix) as server:
        run = project.aces(
            "evolve", "years.py::is_leap", "--model=scripted", f"--base-url={server.url}"
        )
    assert (run.status, run.says("Resuming after generation 2.")) == (0, True)


def test_the_released_names_can_be_imported():
    from pytest_aces.generation.backend import Reply
    from pytest_aces.pool import Candidate, Pool, Target
    from pytest_aces.scoring import METHODS, Evidence, rank

    pool = Pool(EXAMPLES / "quickstart", Target("latency.py", "median"))
    assert b"return 0" in pool.splice(Candidate("zero", b"def median(samples): return 0")).data
    assert rank(Evidence.of([[1], [0]]), METHODS["auto"]).ranks.tolist() == [1, 2]
    assert Reply("text").text == "text"
