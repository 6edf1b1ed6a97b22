import subprocess
import sys

import pytest

TESTS = """
from pkg.mod import clamp

def test_limit():
    assert clamp(99, 0, int(open("limit.txt").read())) == 9
"""


@pytest.fixture
def judged(clamp):
    clamp.write({"limit.txt": "9"}).settings("audit = false")
    clamp.pool(tests=TESTS, b="def clamp(value, low, high): return min(value, high)")
    assert clamp.judge().target["executed"] == 6
    return clamp


def test_only_new_cells_are_executed(judged):
    assert judged.judge("-v").says("Cells: 0 executed, 6 from the cache")
    judged.pool(c="def clamp(value, low, high): return high")
    assert judged.judge().target["executed"] == 3
    run = judged.pool(tests=TESTS + "\ndef test_new(): assert clamp(1, 0, 2) == 1\n").judge()
    assert (run.target["executed"], run.row("c")["test_new"]) == (3, "failed")
    run = judged.pool(tests=TESTS.replace("== 9", "== 8")).judge()
    assert (run.target["executed"], list(run.row("c").values())[2:]) == (3, ["failed"])
    assert judged.judge("--aces-no-cache").target["executed"] == 9


@pytest.mark.parametrize(
    "change",
    [
        {"limit.txt": "8"},
        {"pkg/__init__.py": "from . import mod; mod.min = max"},
        {"tests/conftest.py": "def pytest_runtest_call(): assert False"},
        {"pytest.ini": "[pytest]\npythonpath = .\nusefixtures = nowhere\n"},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_change_to_what_the_tests_used_is_seen(judged, change):
    assert judged.write(change).judge().row("b")["test_limit"] != "passed"


def test_a_module_that_was_missing_a_package_and_a_variable_are_seen(clamp, tmp_path):
    (site := tmp_path / "site").mkdir()
    clamp.env["PYTHONPATH"] = str(site)
    tests = "import os, pkg.mod\ndef test_x():\n    import extra\n    assert os.getenv('MODE')"
    clamp.settings("audit = false").pool(tests=tests).judge()
    clamp.write({"extra.py": ""})
    assert "assert None" in clamp.judge().test("test_x")["failure"]
    clamp.env["MODE"] = "on"
    assert clamp.judge().row("current")["test_x"] == "passed"
    (site / "new-1.0.dist-info").mkdir()
    assert clamp.judge().target["cached"] == 0


def test_two_runs_at_once_and_a_ruined_cache_corrupt_nothing(judged):
    expected = judged.judge().target["matrix"]
    for path in (judged.root / ".aces/.state/cache").rglob("*.json"):
        path.write_bytes(path.read_bytes()[:-20])
    command = [sys.executable, "-m", "pytest", "--aces", "-q"]
    runs = [subprocess.Popen(command, cwd=judged.root, env=judged.env) for _ in range(2)]
    assert [run.wait() for run in runs] == [0, 0]
    after = judged.judge().target
    assert (after["matrix"], after["executed"]) == (expected, 0)
