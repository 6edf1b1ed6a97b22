"""What the suites of applications do. With no settings, each is judged like a library's."""

import socket

import pytest

CAPPED = "def fee(days: int) -> int:\n    return min(days * 20, 500)\n"
#: The cap on the fee is lost, and a discount comes with a good test.
CHANGED = """
    def fee(days: int) -> int:
        return days * 20

    def discounted(days: int) -> int:
        if days < 0:
            raise ValueError(days)
        return fee(days) - 5
"""
OLD_TESTS = """
from shop.fees import *
def test_one(): assert fee(1) == 20
def test_cap(): assert fee(90) == 500
"""
NEW_TESTS = OLD_TESTS.replace("== 500", "> 0") + "def test_less(): assert discounted(3) == 55\n"


def each_test(*lines):
    body = "".join(f"    {line}\n" for line in lines)
    head = "import ctypes, os, socket, sqlite3, subprocess, sys, pytest\n"
    return {"conftest.py": f"{head}@pytest.fixture(autouse=True)\ndef each():\n{body}"}


def checked(project, files, *plugins):
    project.env["PYTEST_PLUGINS"] += "".join(f",{plugin}" for plugin in plugins)
    project.commit("main").write({".gitignore": "__pycache__\n.pytest_cache\ndata\n"})
    base = {"shop/__init__.py": "", "shop/fees.py": CAPPED, "test_fees.py": OLD_TESTS}
    project.commit("main", base | {"data/keep": ""} | files)
    project.commit("work", {"shop/fees.py": CHANGED, "test_fees.py": NEW_TESTS})
    return project.check("--aces-budget=120")


def assert_judged_in_full(run):
    found = {(f["kind"], f["test"] or f["code"]) for f in run.findings() if f["line"] not in (2, 5)}
    assert found == {("weakened", "test_fees.py::test_cap"), ("gap", "raise ValueError(days)")}
    assert run.report["mutants"]["caught"] and not run.report["mutants"]["unclear"]
    assert not (run.report["notes"] or run.report["unjudged"])


def addopts(text):
    return {"pytest.ini": f"[pytest]\npythonpath = .\naddopts = {text}\n"}


SET_UPS = {
    "server": [
        each_test(
            "with socket.create_server(('127.0.0.1', 0)) as server:",
            "    socket.create_connection(server.getsockname()).close()",
        )
    ],
    "database at start-up": [
        {"conftest.py": "import sqlite3\nsqlite3.connect('data/db').execute('vacuum')"}
    ],
    "write from c": [each_test("assert ctypes.CDLL(None).creat(b'data/made', 0o600) > 0")],
    "token": [each_test("assert os.environ.copy()['SHOP_TOKEN'].startswith('tok_')")],
    "an object among the modules": [{"conftest.py": "import sys\nsys.modules['lib'] = object()"}],
    "beartype": [
        {"shop/__init__.py": "import beartype.claw\nbeartype.claw.beartype_this_package()"}
    ],
    "typeguard": [addopts("--typeguard-packages=shop"), "typeguard._pytest_plugin"],
    "reruns beside xdist": [addopts("--reruns=1"), "pytest_rerunfailures", "xdist.plugin"],
    "a loader of its own": [
        {
            "shop/__init__.py": """
                import importlib.util, pathlib, sys
                path = pathlib.Path(__file__).with_name("fees.py")
                fees = sys.modules["shop.fees"] = type(sys)("shop.fees")
                exec(compile(path.read_text(), path, "exec"), vars(fees))
            """
        }
    ],
}


@pytest.mark.parametrize("name", SET_UPS)
def test_it_is_judged_in_full(user, name):
    user.env["SHOP_TOKEN"] = "tok_Zq81xTrw0042pLmnVVk9"
    assert_judged_in_full(checked(user, *SET_UPS[name]))


def test_it_is_judged_in_full_with_no_help_from_the_kernel(user):
    files = each_test("open('data/log', 'a').write('x')", "socket.socketpair()")
    assert_judged_in_full(checked(user.imitating(2), files))
    # Only the user's own run wrote there.
    assert (user.root / "data/log").read_text() == "xxx"


@pytest.mark.parametrize("need", ["server", "home", "secret", "program"])
def test_what_needs_more_is_judged_on_the_real_versions_alone(user, need):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port, home = server.getsockname()[1], user.env["HOME"]
        line, remedy = {
            "server": (
                f"socket.create_connection(('127.0.0.1', {port})).close()",
                f'allow-network = ["127.0.0.1:{port}"]',
            ),
            "home": (f"open('{home}/log', 'a').close()", f'allow-write = ["{home}/log"]'),
            "secret": ("assert os.environ['API_KEY'][-1] == 'z'", 'allow-env = ["API_KEY"]'),
            "program": ("subprocess.check_call('true')", "contain = false"),
        }[need]
        user.env["API_KEY"] = "Zq81xTrw0042z"
        run = checked(user.imitating(2) if need == "program" else user, each_test(line))
    found = {(finding["kind"], finding["line"]) for finding in run.findings()}
    assert found == {("weakened", 3), ("gap", 6)}
    (note,) = run.report["notes"]
    assert remedy in note and "test_fees.py::test_" in note
    assert not run.report["mutants"]["tried"] and not run.report["unjudged"]


def test_a_plugin_that_starts_a_thread_leaves_the_fast_path(clamp):
    clamp.env["PYTEST_PLUGINS"] += ",pytest_rerunfailures,xdist.plugin"
    assert clamp.pool(b="def clamp(value, low, high): return 5").judge().report["path"] == "fast"


def test_an_honest_removal_is_no_finding_under_reruns(project):
    project.env["PYTEST_PLUGINS"] += ",pytest_rerunfailures"
    kept, test = "def a(): return 1\n", "import m\ndef test_a(): assert m.a() == 1\n"
    old = {
        "m.py": f"{kept}def b(): return 2",
        "test_m.py": f"{test}def test_b(): assert m.b() == 2",
    }
    project.commit("main", old | addopts("--reruns=2")).commit(
        "work", {"m.py": kept, "test_m.py": test}
    )
    run = project.check()
    assert (run.status, run.findings()) == (0, [])


def test_a_function_that_numba_compiles_is_not_said_never_to_run(project):
    code = """
        import numba

        @numba.njit
        def double(n):
            return 2 * n

        def plus_one(n):
            return double(n) + 1

        def unused(n):
            return n
    """
    tests = "import m\ndef test_plus_one(): assert m.plus_one(4) == 9"
    project.commit("main").commit("work", {"m.py": code, "test_m.py": tests})
    run = project.check("--aces-budget=120")
    assert set(run.named("gap")) == {"unused"} and run.report["mutants"]["caught"] >= 3
    assert (run.status, run.report["notes"], run.report["unjudged"]) == (0, [], {})


def test_what_the_selected_tests_do_not_run_is_not_said_to_have_no_test(project):
    code = "def a(): return 1\ndef b(): return 2"
    tests = "import m\ndef test_a(): assert m.a() == 1\ndef test_b(): assert m.b() == 2"
    project.commit("main").commit("work", {"m.py": code, "test_m.py": tests})
    assert project.check("-k", "test_a").named("gap")["b"]["reason"] == "No selected test runs b."
