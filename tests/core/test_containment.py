"""Everything here is aimed at files, listeners and processes that the test itself made."""

import os
import signal
import socket
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest

from pytest_aces.execution.remedies import explain_refusal, grouped
from pytest_aces.execution.report import Refused
from pytest_aces.execution.worker import landlock

HEAD = "import os, pathlib, shutil, socket, sqlite3, subprocess, sys, tempfile, time\n"


def outcomes_of(project, deeds):
    """Each deed is done by a candidate of its own. Return the one cell of each."""
    candidates = {name: f"{HEAD}def f():\n    {deed}\n    return 1" for name, deed in deeds.items()}
    project.write({"m.py": "def f():\n    return 1\n"})
    if not (project.root / "pyproject.toml").exists():
        project.settings("audit = false\nprobe = false")
    run = project.pool("m/f", "import m\ndef test(): assert m.f() == 1", **candidates).judge()
    return {name: row[0] for name, row in run.target["matrix"].items() if name != "current"}, run


def state_of(*folders):
    paths = (path for folder in folders for path in (folder, *folder.rglob("*")))
    files = {p: p.stat() for p in paths if not {".aces", "__pycache__"} & set(p.parts)}
    return {
        p: (s.st_mode, p.is_file() and (s.st_mtime_ns, p.read_bytes())) for p, s in files.items()
    }


def child(code):
    return f"subprocess.run([sys.executable, '-c', {HEAD + code!r}], check=True)"


def test_made_up_code_changes_no_file_that_was_there(anywhere):
    files = {f"{folder}/a": "Mine." for folder in ("../temp/spool", "../home/notes", "uploads")}
    anywhere.commit("main", {".gitignore": "", **files}).write({".gitignore": "uploads\n"})
    spool, notes = (anywhere.root.parent / name for name in ("temp/spool", "home/notes"))
    with closing(sqlite3.connect(notes / "db")) as database:
        database.execute("create table kept (n)")
    a, up = f"{str(spool / 'a')!r}", f"os.open({str(spool)!r}, os.O_RDONLY)"
    refused = {
        "writes": f"open({a}, 'w')",
        "removes": f"os.remove({a})",
        "removes_tree": f"shutil.rmtree({str(notes)!r})",
        "by_descriptor": f"os.open('a', os.O_WRONLY | os.O_TRUNC, dir_fd={up})",
        "moves_away": f"os.rename({a}, tempfile.mktemp())",
        "hard_link": f"os.link({a}, own := tempfile.mktemp()); open(own, 'w')",
        "soft_link": f"os.symlink({a}, own := tempfile.mktemp()); open(own, 'w')",
        "chmods": f"os.chmod(os.open({a}, os.O_RDONLY), 0)",
        "database": f"sqlite3.connect({str(notes / 'db')!r}).execute('drop table kept')",
        "real_project": f"os.remove({str(anywhere.root / 'uploads/a')!r})",
        "linked_in_copy": "open('.git/config', 'w')",
        "child": child(f"os.remove({a})"),
    }
    private = {
        "in_project": "shutil.rmtree('uploads'); open('m.py', 'w')",
        "database_in_project": "sqlite3.connect('uploads/db').execute('create table t (n)')",
        "temp": "tempfile.TemporaryFile().write(b'x')",
        "bare_child": child("tempfile.mkdtemp()").replace("check=True", "check=True, env={}"),
    }
    watched = (spool, notes, anywhere.root / "uploads", anywhere.root / ".git")
    before = state_of(*watched)
    program = {"program": f"subprocess.run(['rm', {a}], check=True, capture_output=True)"}
    outcomes, run = outcomes_of(anywhere, refused | private | program)
    assert state_of(*watched) == before
    assert outcomes == dict.fromkeys(refused | program, "not-run") | dict.fromkeys(
        private, "passed"
    )
    has_kernel = "PYTHONPATH" not in anywhere.env and landlock.version() >= 3
    assert ("writes" if has_kernel else "python-writes") in run.report["protections"]


def test_made_up_code_reaches_only_the_servers_that_it_starts(anywhere):
    tcp, udp = socket.create_server(("127.0.0.1", 0)), socket.socket(type=socket.SOCK_DGRAM)
    unix = socket.socket(socket.AF_UNIX)
    bystander = subprocess.Popen(anywhere.command("-c", "input()"), stdin=subprocess.PIPE)
    with tcp, udp, unix, bystander:
        udp.bind(("127.0.0.1", 0))
        unix.bind(path := str(anywhere.root.with_name("s")))
        unix.listen()
        connect = f"socket.create_connection({tcp.getsockname()})"
        refused = {
            "tcp": connect,
            "tcp_child": child(connect),
            "udp": f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', {udp.getsockname()})",
            "unix": f"socket.socket(socket.AF_UNIX).connect({path!r})",
            "signals": f"os.kill({bystander.pid}, 9)",
        }
        serve = "s = socket.create_server(('127.0.0.1', {})); "
        reach = "socket.create_connection(s.getsockname())"
        with socket.create_server(("127.0.0.1", 0)) as spare:
            vacant = spare.getsockname()[1]
        announce = HEAD + serve.format(0) + "print(s.getsockname()[1]); input()"
        own = {
            "own": serve.format(0) + reach,
            "own_number": serve.format(vacant) + reach,
            "own_unix": "(s := socket.socket(socket.AF_UNIX)).bind(tempfile.mktemp()[:100]); "
            "s.listen(); socket.socket(socket.AF_UNIX).connect(s.getsockname())",
            "own_in_child": "p = subprocess.Popen([sys.executable, '-uc', "
            f"{announce!r}], stdout=-1, stdin=-1); "
            "socket.create_connection(('127.0.0.1', int(p.stdout.readline()))); p.kill()",
            "nobody_listens": f"assert socket.socket().connect_ex(('127.0.0.1', {vacant})) == 111",
        }
        # A Unix socket's path is short, and so must the temporary folder's be.
        del anywhere.env["TMPDIR"]
        outcomes, _ = outcomes_of(anywhere, refused | own)
        assert bystander.poll() is None
        bystander.kill()
        for listener, receive in (
            (tcp, tcp.accept),
            (unix, unix.accept),
            (udp, lambda: udp.recv(1)),
        ):
            listener.setblocking(False)
            with pytest.raises(BlockingIOError):
                receive()
    assert outcomes == dict.fromkeys(refused, "not-run") | dict.fromkeys(own, "passed")


def test_the_kernel_holds_programs_and_c_code(user):
    # Not a skip that CI could mend, since it depends on the kernel.
    if landlock.version() < 4:
        pytest.xfail("this kernel's Landlock does not cover the network")
    with socket.create_server(("127.0.0.1", 0)) as tcp:
        bash = "subprocess.run(['bash', '-c', f'echo > /dev/tcp/127.0.0.1/{{{}}}'], check=True)"
        serve = "s = socket.create_server(('127.0.0.1', 0)); "
        c_write = "assert __import__('ctypes').CDLL(None).creat({!r}, 0o600) > 0"
        deeds = {
            "own_server": serve + bash.format("s.getsockname()[1]"),
            "other_server": serve + bash.format(tcp.getsockname()[1]),
            "c_outside": c_write.format(bytes(user.root.with_name("made"))),
            "huge_file": "open(tempfile.mktemp(), 'wb').truncate(2**30)",
            "swarms": "[subprocess.Popen(['sleep', '60']) for _ in range(400)], time.sleep(5)",
        }
        outcomes, _ = outcomes_of(user, deeds)
        tcp.setblocking(False)
        with pytest.raises(BlockingIOError):
            tcp.accept()
    assert [name for name in deeds if outcomes[name] == "passed"] == ["own_server"]
    assert outcomes["swarms"] == "crashed" and not user.root.with_name("made").exists()


def test_a_refusal_that_is_swallowed_gives_no_outcome(user):
    body = "try: open({!r}, 'w')\n    except OSError: pass"
    deeds = {
        "writes": body.format(f"{user.env['HOME']}/log"),
        "hopeless": body.format("/no/such/x"),
    }
    outcomes, _ = outcomes_of(
        user, deeds | {"in_child": child(deeds["writes"].replace("    ", ""))}
    )
    assert outcomes == {"writes": "not-run", "hopeless": "passed", "in_child": "not-run"}


def test_each_message_has_the_line_that_allows_it(user):
    out = user.root.parent / "home/out"
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("", 0)) as other:
        address = f"127.0.0.1:{one.getsockname()[1]}"
        tests = f"""
            import os, pathlib, socket, time, m

            def test_writes():
                path = pathlib.Path("{out}/shared.txt")
                path.write_text(mine := f"{{m.f()}} {{os.getpid()}}")
                time.sleep(0.2)
                assert path.read_text() == mine

            def test_connects():
                assert m.f() and socket.create_connection({one.getsockname()}).close() is None

            def test_connects_elsewhere():
                assert m.f()
                socket.create_connection(("localhost", {other.getsockname()[1]})).close()

            def test_logs_in():
                assert m.f() and os.environ["SHOP_API_KEY"].endswith("zz")
        """
        user.env["SHOP_API_KEY"] = "hush-hush-zz"
        user.write({"m.py": "def f(): return 1", "test_m.py": tests, out / "shared.txt": ""})
        user.pool("m/f", **{f"c{n}": f"def f(): return {n}" for n in (2, 3, 4)})
        run = user.judge()
        assert {outcome for row in run.target["matrix"].values() for outcome in row} == {"not-run"}
        lines = [
            f'allow-write = ["{out}/shared.txt"]',
            f'allow-network = ["{address}"]',
            'allow-env = ["SHOP_API_KEY"]',
        ]
        notes = run.target["notes"]
        assert [sum(line in note for note in notes) for line in lines] == [1, 1, 1]

        run = user.settings("\n".join(lines)).judge("--aces-workers=3")
        assert list(run.target["matrix"].values()) == [["passed"] * 2 + ["not-run", "passed"]] * 4
        run = user.settings("allow-network = true").judge()
        assert run.row("c2")["test_connects_elsewhere"] == "passed"


def test_no_message_suggests_opening_the_home_folder_and_many_are_cut_short(tmp_path):
    refusals = {f"test_{n}": Refused("allow-write", f"{Path.home()}/.no{n}") for n in range(19)}
    notes = grouped({t: explain_refusal(r, tmp_path) for t, r in refusals.items()}, "Not run")
    assert len(notes) == 6 and "14 more tests" in notes[-1]
    assert not any(f'["{Path.home()}"]' in note for note in notes)


@pytest.mark.parametrize("value", ['"localhost"', '["db:0"]', '["http://db:80"]', "[5432]", "1"])
def test_an_address_that_is_none_gets_a_message(project, value):
    run = project.settings(f"allow-network = {value}").judge()
    assert run.status == 4 and run.says("allow-network:")


def test_tests_do_not_get_the_repository_of_a_git_hook(project):
    test = "import subprocess\ndef test(tmp_path): subprocess.run(['git', 'init'], cwd=tmp_path)"
    project.commit("main").git("worktree", "add", "--quiet", "../linked", "-b", "work")
    project.write({"../linked/test_git.py": test})
    before = (project.root / ".git/config").read_text()
    project.env["GIT_DIR"] = str(project.root / ".git/worktrees/linked")
    for run in (
        project.check(cwd="../linked"),
        project.judge("--aces-since=main", cwd="../linked"),
    ):
        assert run.report["change"]["tests"] == ["test_git.py::test"]
    assert (project.root / ".git/config").read_text() == before


@pytest.mark.parametrize("fork", ["true", "false"])
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_no_process_is_left_behind(user, tmp_path, fork, how):
    (pids := tmp_path / "pids").mkdir()
    candidate = f"""
        import os, subprocess
        def f():
            child = subprocess.Popen(["sleep", "600"], start_new_session=True)
            os.mkdir(f"{pids}/{{os.getppid()}} {{os.getpid()}} {{child.pid}}")
            while True: pass
    """
    user.write({"m.py": "def f(): ..."}).settings(f'fork = {fork}\nallow-write = "{pids}"')
    user.pool("m/f", "import m\ndef test(): m.f()", stuck=candidate)
    with subprocess.Popen(
        user.command("-m", "pytest", "--aces", "--aces-timeout=600"),
        cwd=user.root,
        env=user.env,
        # A shell that runs us in the background has SIGINT ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as run:
        wait_until(lambda: os.listdir(pids))
        run.send_signal(how)
    assert run.returncode == (2 if how == signal.SIGINT else -9)
    wait_until(lambda: not any(map(is_running, os.listdir(pids)[0].split())))
    assert not os.listdir(user.env["TMPDIR"])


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
