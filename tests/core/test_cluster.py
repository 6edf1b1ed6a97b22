import contextlib
import json
import os
import shutil
import subprocess
import sys
import time

import pytest

#: It helps the user's own run along, and no worker.
CONFTEST = "import os, sys\nif not hasattr(sys, 'aces_monitor'): os.environ['PLACE'] = 'own run'"


@contextlib.contextmanager
def dask(project, *args, cwd):
    command = [sys.executable, "-m", "dask", *args, "--host=127.0.0.1", "--no-dashboard"]
    env = {**project.env, "PYTHONHASHSEED": "6640"}
    with subprocess.Popen(command, cwd=cwd, env=env, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value


def test_a_cluster_that_loses_a_worker_gives_the_same_matrix(project, tmp_path):
    distributed = pytest.importorskip("distributed", reason="needs the cluster extra")
    (marks := tmp_path / "marks").mkdir()
    tests = f"""
        import os, time, m

        def test_even():
            open("{marks}/" + os.path.basename(os.getcwd()), "w").close()
            time.sleep(0.4)
            assert m.f() % 2 == 0

        def test_small(): assert m.f() < 3
        def test_order(): assert m.f() >= 0 and os.environ["PYTHONHASHSEED"] == "0"
    """
    project.write({"m.py": "def f(): ..."}).settings(f'allow-write = "{marks}"\naudit = false')
    project.pool("m/f", tests, **{f"c{n}": f"def f(): return {n}" for n in range(6)})
    copies = [shutil.copytree(project.root, tmp_path / name) for name in ("one", "two")]
    expected = project.judge().target["matrix"]

    file, report = tmp_path / "scheduler.json", tmp_path / "cluster.json"
    anywhere = ["--port=0", "--dashboard-address=127.0.0.1:0", f"--scheduler-file={file}"]
    with contextlib.ExitStack() as stack:
        stack.enter_context(dask(project, "scheduler", *anywhere, cwd=tmp_path))
        address = json.loads(wait_for(lambda: file.exists() and file.read_text()))["address"]
        options = ["worker", address, "--nthreads=1", "--no-nanny"]
        workers = [stack.enter_context(dask(project, *options, cwd=copy)) for copy in copies]
        with distributed.Client(address) as client:
            client.wait_for_workers(2, timeout=120)

        flags = ["--aces-no-cache", f"--aces-scheduler={address}"]
        command = [sys.executable, "-m", "pytest", "--aces", f"--aces-json={report}", *flags]
        with subprocess.Popen(command, cwd=project.root, env=project.env) as run:
            wait_for(lambda: "one" in os.listdir(marks))
            workers[0].kill()
        assert run.returncode == 0
        assert json.loads(report.read_bytes())["targets"][0]["matrix"] == expected

        project.pool("m/f", tests + "# edited\n")
        assert project.judge(*flags).says("test_generated.py differs on a cluster worker")


def test_mutants_go_to_a_cluster_too(project, tmp_path):
    pytest.importorskip("distributed", reason="needs the cluster extra")
    tests = "import os, m\ndef test(): assert m.big(100) and os.environ['PLACE']"
    project.write({"m.py": "def big(n):\n    return n > 10\n", "test_m.py": tests})
    project.env["PLACE"] = "here"
    local = project.judge("--aces-mutate=m.py", "--aces-no-cache")

    file = tmp_path / "scheduler.json"
    anywhere = ["--port=0", "--dashboard-address=127.0.0.1:0", f"--scheduler-file={file}"]
    with dask(project, "scheduler", *anywhere, cwd=tmp_path):
        address = json.loads(wait_for(lambda: file.exists() and file.read_text()))["address"]
        with dask(project, "worker", address, "--nthreads=2", "--no-nanny", cwd=project.root):
            # Only the cluster still has the variable, so no worker here could pass the test.
            del project.env["PLACE"]
            project.write({"conftest.py": CONFTEST})
            run = project.judge("--aces-mutate=m.py", f"--aces-scheduler={address}")
    assert run.report["mutants"] == local.report["mutants"] and run.report["mutants"]["caught"]
    assert run.findings() == local.findings() != []
