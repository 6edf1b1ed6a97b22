"""What other systems do, forced here by a sitecustomize that every process loads."""

import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="imitates the others on Linux")

#: Only our own code is told of another system, since the standard library would not survive it.
IMITATION = """
import os, signal, sys, types

class System(types.ModuleType):
    @property
    def platform(self):
        return {platform!r} if "pytest_aces" in sys._getframe(1).f_code.co_filename else "linux"

sys.__class__ = System
del os.fork
if {platform!r} == "win32":
    del os.killpg, signal.SIGALRM, signal.setitimer, signal.pthread_kill
    sys.modules["resource"] = None
"""
#: Landlock's first call answers as given, and the others are real.
LANDLOCK = """
import ctypes

class Library(ctypes.CDLL):
    def syscall(self, number, *rest):
        is_version = number.value == 444 and rest[-1].value == 1
        return {answer} if is_version or {answer} < 0 else self["syscall"](number, *rest)

ctypes.CDLL = Library
"""
TESTS = "import m\ndef test_one(): assert m.f(2) == 4\ndef test_other(): assert m.f(0) == 0"


@pytest.fixture
def forced(project, tmp_path):
    def force(text):
        (tmp_path / "sitecustomize.py").write_text(text)
        project.env["PYTHONPATH"] = str(tmp_path)
        project.write({"m.py": "def f(n): return 2 * n"})
        return project.pool("m/f", TESTS, square="def f(n): return n * n")

    return force


@pytest.mark.parametrize("platform", ["darwin", "win32"])
def test_without_fork_there_are_cells_limits_values_and_probes(forced, tmp_path, platform):
    project = forced(IMITATION.format(platform=platform)).settings("probe = true\naudit = false")
    (tmp_path / "taskkill").write_text('#!/bin/sh\nkill -9 "$4"\n')
    (tmp_path / "taskkill").chmod(0o755)
    project.env["PATH"] += f":{tmp_path}"
    project.pool("m/f", hangs="def f(n):\n    while n: pass\n    return 0")
    run = project.judge("--aces-timeout=1")
    assert run.report["path"] == "reference, since forking is safe only on Linux"
    assert run.target["matrix"]["hangs"] == ["timeout", "passed"]
    assert any(difference["probe"] for difference in run.target["differences"])
    assert "python-network" in run.report["protections"]
    assert "writes" not in run.report["protections"]


@pytest.mark.parametrize("answer", [-1, 2], ids=["forbidden", "cannot stop truncation"])
def test_writes_are_not_said_to_be_stopped_where_they_are_not(forced, answer):
    run = forced(LANDLOCK.format(answer=answer)).judge()
    assert run.target["matrix"]["square"] == ["passed", "passed"]
    assert {"credentials", "python-network", "memory"} <= set(run.report["protections"])
    assert "writes" not in run.report["protections"]
    assert run.says("they could write to your files")


def test_a_run_in_which_no_worker_starts_is_no_result(forced):
    refusal = "import sys\nif 'start.py' in str(sys.orig_argv): print('not here', file=sys.stderr)"
    run = forced(refusal + "; sys.stderr.flush(); __import__('os')._exit(1)").judge()
    assert (run.status, run.report["targets"]) == (1, [])
    assert run.says("no worker process could be started: not here")
