import json
import os
import signal
import subprocess
import sys
from importlib import resources
from pathlib import Path

import jsonschema
from attempts import ALSO_RIGHT, RIGHT, WRONG, expecting

REPOSITORY = Path(__file__).parents[2]


def git_files(project):
    return {p: p.read_bytes() for p in (project.root / ".git").rglob("*") if p.is_file()}


def test_the_example_runs_and_offers_its_winner(project):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        [REPOSITORY / "examples/attempts/run"],
        env={**project.env, "PATH": path},
        capture_output=True,
        text=True,
    )

    assert done.returncode == 0 and "aces apply . agent-a" in done.stdout


def test_git_is_untouched_by_a_run_and_by_a_killed_one(library):
    library.attempt("a", RIGHT).git("worktree", "add", "-q", "../tree")
    hanging = "import time\n\ndef test_hangs():\n    time.sleep(60)\n"
    library.write({"../tree/tests/test_hangs.py": hanging, "untracked.txt": "x"})
    library.write({"tests/test_fees.py": expecting(short=(3, 30))})
    before = git_files(library)
    assert library.compare("a").target["best"] == "a"
    words = [sys.executable, "-m", "pytest_aces", "compare", "a", "../tree"]
    with subprocess.Popen(words, cwd=library.root, env=library.env, stdout=subprocess.PIPE) as run:
        assert any(line.startswith(b"aces: ") for line in run.stdout)
        run.send_signal(signal.SIGKILL)
    assert git_files(library) == before
    assert library.git("status", "--porcelain") == " M tests/test_fees.py\n?? untracked.txt\n"


def test_every_report_takes_a_comparison_with_a_conflict(library):
    library.attempt("a", RIGHT).attempt("b", ALSO_RIGHT).attempt("c", WRONG)
    library.attempt("clash", {"notes.txt": "theirs\n"}).write({"notes.txt": "ours\n"})
    flags = [f"--aces-{kind}=../r.{kind}" for kind in ("html", "sarif", "markdown")]
    run = library.compare("?", "clash", *flags, "--aces-fail-on=suspicious", "-v", cwd="tests")
    schema = resources.files("pytest_aces.reports").joinpath("report.schema.json").read_text()
    jsonschema.validate(run.report, json.loads(schema))
    assert run.status == 1 and set(run.row("clash").values()) == {"not-run"}
    assert run.says("Not run: clash conflicts with the working tree in notes.txt.")
    assert run.target["patches"][0] == {
        "name": "a",
        "files": ["fees.py", "tests/test_cap.py"],
        "added": 1,
        "removed": 1,
        "tests": 1,
        "findings": [],
        "unimportable": None,
    }
    assert "In c: It passes on c" in (library.root / "r.sarif").read_text()
    assert library.aces("show").says("a and b tie")
    assert library.aces("apply", ".", "clash").status == 1
    assert library.compare("clash").status == 0 and library.compare().status == 2


def test_applying_brings_good_tests_and_refuses_what_is_stale_or_red(library):
    with_fixture = {
        "fees.py": ALSO_RIGHT["fees.py"],
        "tests/helpers.py": "DAYS = 30\n",
        "tests/test_cap.py": """
            from fees import fee
            from helpers import DAYS

            def test_twenty():
                assert fee(DAYS) == 100

            def test_nothing_new():
                assert fee(1) == 10
        """,
    }
    red = {**RIGHT, "tests/test_red.py": expecting(red=(1, 0))}
    library.attempt("a", RIGHT).attempt("b", with_fixture).attempt("c", WRONG).attempt("red", red)
    run = library.compare("a", "b", "c", "red")
    assert run.says("--with-tests") and run.says("fails 1 of its own tests")
    assert library.aces("show", ".", "a").says("+    return min(days * 10, 100)")
    assert library.aces("apply", ".").says("a and b tie")
    assert library.aces("apply", ".", "red").says("red newly fails 1 test")
    assert library.git("status", "--porcelain") == ""

    done = library.aces("apply", ".", "a", "--with-tests")
    assert done.status == 0 and done.says("Added 1 test of b to tests/test_cap_from_b.py")
    assert library.pytest().says("3 passed")
    assert library.git("status", "--porcelain").split()[::2] == ["M", "??", "??", "??"]
    again = library.aces("apply", ".", "b")
    assert again.status == 1 and again.says("have changed since b was judged")
    assert library.aces("show", ".").says("Stale")
