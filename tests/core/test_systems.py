"""What other systems do, forced here by a sitecustomize that every process loads."""

import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="imitates the others on Linux")

TESTS = "import m\ndef test_one(): assert m.f(2) == 4\ndef test_other(): assert m.f(0) == 0"


@pytest.fixture
def project(project):
    project.write({"m.py": "def f(n): return 2 * n"})
    return project.pool("m/f", TESTS, square="def f(n): return n * n")


@pytest.mark.parametrize("platform", ["darwin", "win32"])
def test_without_fork_there_are_cells_limits_values_and_probes(project, tmp_path, platform):
    project.imitating(platform).settings("audit = false")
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
def test_the_kernel_is_not_said_to_stop_writes_where_it_does_not(project, answer):
    run = project.imitating(answer).judge()
    assert run.target["matrix"]["square"] == ["passed", "passed"]
    assert {"python-writes", "python-network", "memory"} <= set(run.report["protections"])
    assert "writes" not in run.report["protections"]


def test_a_run_in_which_no_worker_starts_is_no_result(project):
    refusal = "import sys\nif 'start.py' in str(sys.orig_argv): print('not here', file=sys.stderr)"
    refusal += "; sys.stderr.flush(); __import__('os')._exit(1)"
    run = project.imitating("linux").write({"../site/sitecustomize.py": refusal}).judge()
    assert (run.status, run.report["targets"]) == (1, [])
    assert run.says("no worker process could be started: not here")
