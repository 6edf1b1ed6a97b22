import shutil
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing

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


def test_the_path_of_a_temporary_folder_is_no_input(clamp):
    tests = "import pkg.mod\ndef test_x(tmp_path): assert tmp_path.resolve(), pkg.mod.clamp"
    assert clamp.pool(tests=tests).judge().target["executed"]
    assert clamp.judge().target["executed"] == 0


def test_two_runs_at_once_and_a_ruined_cache_corrupt_nothing(judged):
    expected = judged.judge().target["matrix"]
    path = judged.root / ".aces/.state/cache.sqlite"
    path.write_bytes(b"ruined" + path.read_bytes()[:5000])
    command = [sys.executable, "-m", "pytest", "--aces", "-q"]
    runs = [subprocess.Popen(command, cwd=judged.root, env=judged.env) for _ in range(2)]
    assert [run.wait() for run in runs] == [0, 0]
    after = judged.judge().target
    assert (after["matrix"], after["executed"]) == (expected, 0)


def test_what_no_test_depends_on_empties_nothing(judged, tmp_path):
    judged.write({"README.md": "One.", "pkg/spare.py": ""}).with_installed_plugins()
    judged.env.update(GITHUB_RUN_ID="1", RUNNER_NAME="a")
    judged.judge("-p", "no:randomly")
    judged.write({"README.md": "Two words.", "pkg/spare.py": "X = 1", "docs/new.md": ""})
    judged.env.update(GITHUB_RUN_ID="2", RUNNER_NAME="b")
    # As a new checkout does, this gives every file another time and another inode.
    shutil.copytree(judged.root.rename(tmp_path / "old"), judged.root, copy_function=shutil.copy)
    assert judged.judge("-p", "no:randomly").target["executed"] == 0


#: An expression that gives 1, the files at first, and the change after which it gives 2.
HIDDEN_INPUTS = {
    "exists": ("1 + pathlib.Path('flag').exists()", {}, {"flag": ""}),
    "size": ("os.path.getsize('data')", {"data": "a"}, {"data": "bb"}),
    "listing": ("len(glob.glob('d/*'))", {"d/a": ""}, {"d/b": ""}),
    "import_module": ("importlib.import_module('r').N", {"r.py": "N = 1"}, {"r.py": "N = 2"}),
    "find_spec": ("1 + bool(importlib.util.find_spec('extra'))", {}, {"extra.py": ""}),
    "spawned child": (
        "multiprocessing.get_context('spawn').Pool(1).apply(eval, ['__import__(\"r\").N'])",
        {"r.py": "N = 1"},
        {"r.py": "N = 2"},
    ),
    "other program": (
        "int(subprocess.check_output('cd .hidden; cat n', shell=True))",
        {".hidden/n": "1"},
        {".hidden/n": "2"},
    ),
    "other program, outside": (
        "int(subprocess.check_output('cat $OUTSIDE/n', shell=True))",
        {"../n": "1"},
        {"../n": "2"},
    ),
    "c code": (
        "__import__('numpy').int8((c := ctypes.CDLL(None)).read(c.open(b'n', 0), bytes(9), 9))",
        {"n": "1"},
        {"n": "12"},
    ),
    "variable": ("int(os.environ['GITHUB_RUN_ATTEMPT'])", {}, {}),
}


@pytest.mark.parametrize("kind", HIDDEN_INPUTS)
def test_no_cell_is_stale(project, kind):
    expression, files, change = HIDDEN_INPUTS[kind]
    head = "import ctypes, glob, importlib.util, multiprocessing, os, pathlib, subprocess, m\n"
    tests = f"{head}def test(): assert m.f() == ({expression})"
    project.write({"m.py": "def f(): return 1", **files}).settings("audit = false")
    project.pool("m/f", tests, two="def f(): return 2")
    project.env.update(GITHUB_RUN_ATTEMPT="1", OUTSIDE=str(project.root.parent))
    assert project.judge().target["matrix"] == {"current": ["passed"], "two": ["failed"]}
    project.write(change).env["GITHUB_RUN_ATTEMPT"] = "1" if change else "2"
    assert project.judge().target["matrix"] == {"current": ["failed"], "two": ["passed"]}


def test_a_change_to_an_earlier_test_is_seen(project):
    tests = (
        "import m\nseen = []\ndef test_a(): seen.append(1)\ndef test_b(): assert [m.f()] == seen"
    )
    project.write({"m.py": "def f(): return 1"}).pool("m/f", tests).judge()
    run = project.pool("m/f", tests.replace("append(1)", "append(2)")).judge()
    assert run.row("current")["test_b"] == "failed"


def test_what_came_from_a_server_is_not_kept(project):
    with socket.create_server(("127.0.0.1", 0)) as server:
        host, port = server.getsockname()
        tests = f"import socket, m\ndef test(): m.f(); socket.create_connection({(host, port)})"
        project.settings(f'audit = false\nallow-network = "{host}:{port}"')
        project.write({"m.py": "def f(): ..."}).pool("m/f", tests, b="def f(): return 1")
        assert project.judge().row("b") == {"test": "passed"}
    assert project.judge().row("b") == {"test": "failed"}


def test_a_cache_from_before_secrets_were_masked_is_wiped(judged):
    path = judged.root / ".aces/.state/cache.sqlite"
    with closing(sqlite3.connect(path)) as old:
        old.executescript("PRAGMA user_version = 0; INSERT INTO items VALUES ('k', 'hunter2', 0)")
    judged.judge()
    assert b"hunter2" not in path.read_bytes()
