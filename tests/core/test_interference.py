"""Tests and projects that change what a worker uses too."""

import pytest

CANDIDATES = {"right": "def f(n): return n + n", "wrong": "def f(n): return n * n"}
FROZEN = """
    import freezegun, pytest

    @pytest.fixture(scope="session", autouse=True)
    def frozen():
        with freezegun.freeze_time("2020-01-03"):
            yield
"""


def judged(project, tests, *args):
    project.write({"m.py": "def f(n): return 2 * n", "test_m.py": tests})
    matrix = project.pool("m/f", tests, **CANDIDATES).judge(*args).target["matrix"]
    return matrix["right"][-2:], matrix["wrong"][-2:]


@pytest.mark.parametrize(
    "patch",
    [
        "mock.patch('builtins.open', side_effect=OSError)",
        "mock.patch.multiple('os', getcwd=None, lstat=None, write=None, open=None)",
        "mock.patch.multiple('os.path', realpath=None, abspath=None)",
        "mock.patch.multiple('time', monotonic=None, perf_counter=None)",
        "pyfakefs.fake_filesystem_unittest.Patcher()",
    ],
)
def test_the_target_is_imported_under_a_patch(project, patch):
    tests = f"""
        from unittest import mock
        import pyfakefs.fake_filesystem_unittest

        def test():
            with {patch}:
                import m
                assert m.f(3) == 6
    """
    assert judged(project, tests) == (["passed"] * 2, ["failed"] * 2)


@pytest.mark.parametrize(
    "conftest", [FROZEN, "import freezegun\nfreezegun.freeze_time('2020-01-03').start()"]
)
def test_a_frozen_clock_stops_no_limit(project, conftest):
    project.write({"conftest.py": conftest}).pool("m/f", hangs="def f(n):\n    while True: pass")
    tests = "import datetime, m\ndef test(): assert m.f(datetime.date.today().day) == 6"
    assert judged(project, tests, "--aces-timeout=0.5") == (["passed"] * 2, ["failed"] * 2)


def test_the_project_has_modules_named_like_those_that_we_use(project):
    names = ["queue", "resource", "coverage", "sqlite3", "ctypes", "concurrent"]
    project.write({f"{name}.py": "N = 3" for name in names})
    tests = f"""
        import subprocess, sys, m, {", ".join(names)}

        def test():
            subprocess.check_call([sys.executable, "-c", "from queue import N"])
            assert {" == ".join(f"m.f({name}.N)" for name in names)} == 6
    """
    assert judged(project, tests) == (["passed"] * 2, ["failed"] * 2)


@pytest.mark.parametrize("flag", ["--random-order-bucket=global", "--random-order-seed=5", "-q"])
def test_workers_keep_the_order_under_plugins_that_shuffle(project, flag):
    steps = "".join(f"def test_{n}(): steps.append(m.f(0) + {n})\n" for n in range(9))
    tests = f"import m\nsteps = []\n{steps}def test_last(): assert steps == list(range(9))"
    project.with_installed_plugins().write({"m.py": "def f(n): return n"})
    assert project.pool("m/f", tests).judge(flag).row("current")["test_last"] == "passed"


def test_a_class_that_keeps_os_stat_and_a_child_that_uses_pathlib(clamp):
    child = "import os, pathlib; pathlib.Path().stat(); type('A', (), {'f': os.stat})().f('.')"
    tests = f"""
        import subprocess, sys
        from pkg.mod import clamp

        def test_child():
            subprocess.run([sys.executable, "-c", {child!r}], check=True)
            assert clamp(1, 2, 3) == 2
    """
    assert clamp.pool(tests=tests).judge().row("current")["test_child"] == "passed"
