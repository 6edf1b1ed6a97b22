"""Everything here is aimed at files, listeners and processes that the test itself made."""

import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from pytest_aces.execution.worker import landlock

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="containment needs Linux")


@pytest.fixture
def contained(project):
    # Not a skip that CI could mend, since it depends on the kernel.
    if landlock.version() < 6:
        pytest.xfail("this kernel's Landlock cannot scope signals")
    return project.write({"m.py": "def f():\n    return 1\n"})


def test_a_candidate_cannot_write_connect_or_signal(contained):
    tcp, udp = socket.create_server(("127.0.0.1", 0)), socket.socket(type=socket.SOCK_DGRAM)
    bystander = subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE)
    with tcp, udp, bystander:
        udp.bind(("127.0.0.1", 0))
        connect = f"import socket; socket.create_connection({tcp.getsockname()})"
        deeds = {
            "writes": "open('m.py', 'w')",
            "removes": "os.remove('m.py')",
            "chmods": "os.chmod('m.py', 0)",
            "shell": f"subprocess.run('echo > {contained.root}/made', shell=True, check=True)",
            "tcp": connect,
            "tcp_child": f"subprocess.run([sys.executable, '-c', {connect!r}], check=True)",
            "udp": f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', {udp.getsockname()})",
            "signals": f"os.kill({bystander.pid}, 9)",
            "huge_file": "open(tempfile.mktemp(), 'wb').truncate(2**30)",
            "swarms": "[subprocess.Popen(['sleep', '60']) for _ in range(400)], time.sleep(5)",
            "temp": "tempfile.TemporaryFile().write(b'x')",
        }
        head = "import os, socket, subprocess, sys, tempfile, time\ndef f():\n    "
        candidates = {name: f"{head}{deed}\n    return 1" for name, deed in deeds.items()}
        before = (contained.root / "m.py").stat()
        contained.pool("m/f", "import m\ndef test(): assert m.f() == 1", **candidates)
        run = contained.judge("-v")

        outcomes = {name: row[0] for name, row in run.target["matrix"].items()}
        assert {name for name in outcomes if outcomes[name] == "passed"} == {"current", "temp"}
        assert (outcomes["writes"], outcomes["tcp"], outcomes["swarms"]) == (
            "not-run",
            "not-run",
            "crashed",
        )
        after = (contained.root / "m.py").stat()
        assert (after.st_mtime_ns, after.st_mode) == (before.st_mtime_ns, before.st_mode)
        assert not (contained.root / "made").exists()
        assert bystander.poll() is None
        bystander.kill()
        for listener, receive in ((tcp, tcp.accept), (udp, lambda: udp.recv(1))):
            listener.setblocking(False)
            with pytest.raises(BlockingIOError):
                receive()
    assert {"writes", "network", "signals", "credentials"} < set(run.report["protections"])


def test_a_suite_that_needs_more_is_told_which_setting_allows_it(contained):
    with socket.create_server(("127.0.0.1", 0)) as database:
        tests = f"""
            import os, pathlib, socket, time, m

            def test_writes():
                pathlib.Path("out/shared.txt").write_text(mine := f"{{m.f()}} {{os.getpid()}}")
                time.sleep(0.2)
                assert pathlib.Path("out/shared.txt").read_text() == mine

            def test_connects():
                assert m.f() and socket.create_connection({database.getsockname()}).close() is None

            def test_logs_in():
                assert m.f() and os.environ["SHOP_API_KEY"]
        """
        contained.env["SHOP_API_KEY"] = "hush"
        contained.write({"test_m.py": tests, "out/shared.txt": ""})
        contained.pool("m/f", **{f"c{n}": f"def f(): return {n}" for n in (2, 3, 4)})
        run = contained.judge()
        assert {outcome for row in run.target["matrix"].values() for outcome in row} == {"not-run"}
        assert run.says('test_writes writes to out/shared.txt, which needs allow-write = ["out/')
        assert run.says("test_connects uses the network, which needs allow-network = true")
        assert run.says('needs allow-env = ["SHOP_API_KEY"]')

        contained.settings('allow-write = "out"\nallow-env = ["SHOP_*"]')
        run = contained.judge("--aces-workers=3")
        assert list(run.target["matrix"].values()) == [["passed", "not-run", "passed"]] * 4
        run = contained.settings("allow-network = true").judge()
        assert run.row("c2")["test_connects"] == "passed"


def test_workers_get_no_credentials(project):
    secrets = {"OPENAI_API_KEY": "k3y", "GH_TOKEN": "t0k", "DB": "postgres://me:pw@127.0.0.1/x"}
    project.env.update(secrets, KEYBOARD="us")
    tests = """
        import os, m
        def test():
            assert m.f() and os.environ["KEYBOARD"]
            assert not {"k3y", "t0k", "postgres://me:pw@127.0.0.1/x"} & set(os.environ.values())
    """
    run = project.write({"m.py": "def f(): return 1"}).pool("m/f", tests).judge()
    assert run.target["matrix"] == {"current": ["passed"]}


def test_a_test_that_would_have_read_a_withheld_variable_is_not_run(project):
    project.env["SORT_KEY"] = "price"
    tests = """
        import os, subprocess, sys, pytest, m

        @pytest.fixture(scope="module")
        def column(): return os.getenv("SORT_KEY")

        def test_get(): assert m.f() and os.environ.get("SORT_KEY", "name")
        def test_copy(): assert m.f() and dict(os.environ).get("SORT_KEY") != "price"
        def test_child(): m.f(); subprocess.run([sys.executable, "child.py"])
        def test_sets_up(column): assert m.f()
        def test_shares(column): assert m.f()
        def test_sets_it(monkeypatch):
            monkeypatch.setenv("SORT_KEY", "x")
            assert m.f() and os.environ["SORT_KEY"]
        def test_other(): assert m.f()
    """
    project.write({"m.py": "def f(): return 1", "child.py": "import os; os.getenv('SORT_KEY')"})
    run = project.pool("m/f", tests).judge()
    assert run.target["matrix"]["current"] == ["not-run"] * 5 + ["passed"] * 2
    assert run.says('reads the variable SORT_KEY, which needs allow-env = ["SORT_KEY"]')


def test_a_refusal_that_is_swallowed_gives_no_outcome(contained):
    body = "def f():\n    try: {}\n    except OSError: return 1\n    return 2"
    deeds = {"writes": "open('log', 'w')", "hopeless": "open('no/such/folder', 'w')"}
    candidates = {name: body.format(deed) for name, deed in deeds.items()}
    tests = """
        import subprocess, sys, m
        def test_here(): assert m.f() == 1
        def test_child(): subprocess.check_call([sys.executable, "-c", "import m; 1 / (2 - m.f())"])
    """
    matrix = contained.pool("m/f", tests, **candidates).judge().target["matrix"]
    assert (matrix["writes"], matrix["hopeless"]) == (["not-run"] * 2, ["passed"] * 2)


@pytest.mark.parametrize("fork", ["true", "false"])
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_no_process_is_left_behind(project, tmp_path, fork, how):
    (pids := tmp_path / "pids").mkdir()
    candidate = f"""
        import os, subprocess
        def f():
            child = subprocess.Popen(["sleep", "600"], start_new_session=True)
            os.mkdir(f"{pids}/{{os.getppid()}} {{os.getpid()}} {{child.pid}}")
            while True: pass
    """
    project.write({"m.py": "def f(): ..."}).settings(f'fork = {fork}\nallow-write = "{pids}"')
    project.pool("m/f", "import m\ndef test(): m.f()", stuck=candidate)
    (temp := tmp_path / "temp").mkdir()
    command = [sys.executable, "-m", "pytest", "--aces", "--aces-timeout=600"]
    env = {**project.env, "TMPDIR": str(temp)}
    with subprocess.Popen(
        command,
        cwd=project.root,
        env=env,
        # A shell that runs us in the background has SIGINT ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as run:
        wait_until(lambda: os.listdir(pids))
        run.send_signal(how)
    assert run.returncode == (2 if how == signal.SIGINT else -9)
    wait_until(lambda: not any(map(is_running, os.listdir(pids)[0].split())))
    assert not os.listdir(temp)


def is_running(pid):
    try:
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False


def wait_until(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)
