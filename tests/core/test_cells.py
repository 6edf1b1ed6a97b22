"""A cell is what the user would see by applying the candidate and running pytest."""

import pytest


@pytest.fixture(params=["fast", "reference"])
def either(request, project):
    """The two paths must give the same matrix."""
    return project.settings(f"fork = {str(request.param == 'fast').lower()}\naudit = false")


def anchors(run):
    return {test["id"].rpartition("::")[2] for test in run.target["tests"] if test["anchor"]}


def test_tests_that_depend_on_the_target_unseen_are_anchors(either):
    either.write(
        {
            "pkg/__init__.py": "from .mod import rate as exported",
            "pkg/__main__.py": "from pkg import exported; print(exported())",
            "pkg/mod.py": """
                import functools

                def rate(scale=1):
                    '''
                    >>> rate()
                    2
                    '''
                    return 2 * scale

                @functools.cache
                def cached():
                    return rate()

                if __name__ == "__main__":
                    print(rate())
            """,
            "conftest.py": """
                import pytest, pkg

                @pytest.fixture(scope="session")
                def shared():
                    return pkg.exported()
            """,
            "tests/test_import.py": """
                from pkg import exported
                AT_IMPORT = exported()
                def test_import(): assert AT_IMPORT == 2
            """,
            "tests/test_mod.py": """
                import inspect, runpy, subprocess, sys
                from pkg.mod import cached, rate

                def run(*args, **options):
                    return subprocess.check_output([sys.executable, *args], **options).strip()

                def test_fills_cache(): assert cached() == 2
                def test_hits_cache(): assert cached() == 2
                def test_sets_up(shared): assert shared == 2
                def test_shares(shared): assert shared == 2
                def test_module(): assert run("-m", "pkg") == b"2"
                def test_script(): assert run("pkg/mod.py", env={}) == b"2"
                def test_runpy(): assert runpy.run_path("pkg/mod.py")["rate"]() == 2
                def test_source(): assert rate() and "2 * scale" in inspect.getsource(rate)
                def test_unrelated(): pass
            """,
        }
    )
    run = either.pool("pkg/mod/rate", b="def rate(scale=2):\n    return scale * 2").judge()
    assert len(anchors(run)) == 10 and {"pkg.mod.rate", "test_hits_cache"} < anchors(run)
    assert set(run.row("current").values()) == {"passed"}
    assert set(run.row("b").values()) == {"failed"}


def test_a_hang_or_a_crash_costs_one_cell(either):
    tests = "from m import f\n" + "".join(
        f"def test_{n}(): assert f({n}) == {n}\n" for n in range(3)
    )
    deeds = {
        "loops": "while True: pass",
        "loops_in_c": "sum(range(10**13))",
        "dies": "os._exit(0)",
        "segfaults": "os.kill(os.getpid(), 11)",
        "interrupts": "raise KeyboardInterrupt",
        "hoards": "x = bytearray(2**33)",
        "exits": "raise SystemExit",
        "reads": "input()",
        "lingers": "threading.Thread(target=threading.Event().wait).start()",
        "forks": "os.fork()",
    }
    candidates = {
        name: f"import os, threading\ndef f(n):\n    if n == 1:\n        {deed}\n    return n"
        for name, deed in deeds.items()
    }
    either.write({"m.py": "def f(n): ..."}).pool("m/f", tests, **candidates)
    either.pool("m/f", at_import="import os\nX = os._exit(1)\ndef f(n): return X")
    matrix = either.judge("--aces-timeout=0.5").target["matrix"]
    assert matrix.pop("at_import") == ["crashed"] * 3
    assert {name: row[1] for name, row in matrix.items()} == {
        **dict.fromkeys(["loops", "loops_in_c"], "timeout"),
        **dict.fromkeys(["dies", "segfaults", "interrupts", "hoards"], "crashed"),
        **dict.fromkeys(["exits", "reads"], "failed"),
        **dict.fromkeys(["lingers", "forks"], "passed"),
    }
    assert {(row[0], row[2]) for row in matrix.values()} == {("passed", "passed")}


def test_pool_tests_live_in_their_home_and_every_report_counts(either):
    either.write(
        {
            "pytest.ini": "[pytest]\npythonpath = src\nfilterwarnings = error\n",
            "src/m.py": "def f(): return 1",
            "tests/__init__.py": "",
            "tests/helpers.py": "ONE = 1",
            "tests/data.txt": "1",
            "tests/conftest.py": """
                import os, pytest

                @pytest.fixture(autouse=True)
                def automatic(monkeypatch): monkeypatch.setenv("HERE", "yes")

                @pytest.fixture
                def sour():
                    yield
                    raise OSError

                def pytest_runtest_setup(item):
                    if "hooked" in item.name: pytest.skip()
            """,
            "tests/test_generated.py": """
                import pytest, m
                def test_anchor(): assert m.f() == 1

                @pytest.mark.xfail(strict=True)
                def test_known_bug(): assert m.f() == 2
            """,
        }
    )
    tests = """
        import logging, os, pathlib, unittest, warnings, pytest, m
        from .helpers import ONE

        def test_home():
            assert os.environ["HERE"] and pathlib.Path(__file__).with_name("data.txt").exists()
        def test_hooked(): pass
        def test_teardown(sour): pass
        def test_missing(nowhere): pass
        def test_warns(): warnings.warn("no")
        def test_captures(capsys, caplog):
            print(m.f()); logging.warning("w")
            assert (capsys.readouterr().out, caplog.messages) == ("1\\n", ["w"])

        @pytest.mark.parametrize("n", [ONE, 2], ids=["a b", "c/[d]"])
        def test_each(n): assert m.f() == n

        class TestUnit(unittest.TestCase):
            def test_sub(self):
                for n in (2, 1):
                    with self.subTest(n): self.assertEqual(m.f(), n)

        def test_spoils(): m.f = None
    """
    run = either.pool("src/m/f", tests, two="def f(): return 2").judge()
    assert run.row("current") == {
        "test_anchor": "passed",
        "test_known_bug": "skipped",
        "test_home": "passed",
        "test_hooked": "skipped",
        "test_teardown": "error",
        "test_missing": "error",
        "test_warns": "failed",
        "test_captures": "passed",
        "test_each[a b]": "passed",
        "test_each[c/[d]]": "failed",
        "test_sub": "failed",
        "test_spoils": "passed",
    }
    two = run.row("two")
    assert (two["test_anchor"], two["test_known_bug"]) == ("failed", "passed")


def test_capture_starts_anew_after_the_fixtures(project):
    tests = """
        import io, sys, pytest, m

        @pytest.fixture
        def output():
            sys.stdout = io.StringIO()
            return sys.stdout

        @pytest.mark.parametrize("n", range(8))
        def test_prints(output, n):
            print(m.f())
            assert output.getvalue()
    """
    project.write({"m.py": "def f(): return 1", "tests/test_same.py": tests})
    run = project.pool("m/f", tests).judge()
    assert "8 failed" in run.output
    assert run.target["matrix"]["current"] == ["failed"] * 16


def test_a_class_that_cannot_be_collected_stands_for_its_tests(project):
    tests = """
        import pytest
        from m import f

        def test_first():
            while f() == 3: pass

        class TestSlip:
            @pytest.mark.parametrize(("a", "b"), [(1, 2), (1,)])
            def test_pairs(self, a, b): assert f() == a

        class TestSome:
            @pytest.mark.parametrize(("a", "b"), [(1, 2)[: 3 - f()]])
            def test_pair(self, a, b): assert f() == a

        def test_last(): assert f() == 1
    """
    project.write({"m.py": "def f(): return 1", ".aces/m/f/tests/test_none.py": "import m"})
    project.pool("m/f", tests, two="def f(): return 2", hangs="def f(): return 3")
    for _ in "afresh", "from the cache":
        run = project.judge("--aces-timeout=0.5")
        assert list(run.row("two")) == ["test_first", "test_pair[1-2]", "test_last", "TestSlip"]
        assert list(run.row("current").values()) == ["passed", "passed", "passed", "error"]
        assert list(run.row("hangs").values()) == ["timeout", "error", "failed", "error"]
        assert (run.test("TestSlip")["verdict"], run.test("TestSlip")["line"]) == ("broken", 8)
        assert run.says("tests/test_none.py has no test that pytest finds and selects.")


def test_the_users_plugins_work_and_those_that_fight_the_workers_do_not(project):
    project.with_installed_plugins().write(
        {
            "pytest.ini": """
                [pytest]
                pythonpath = .
                addopts = -x -n 2 --cov=m --import-mode=importlib -p no:cacheprovider
                asyncio_mode = auto
                asyncio_default_fixture_loop_scope = function
            """,
            "m.py": "async def f(n):\n    return abs(n)\n",
            "tests/a/test_m.py": "from m import f\nasync def test_a(): assert await f(-1) == 1",
            "tests/b/test_m.py": """
                import asyncio
                from hypothesis import given, strategies
                from m import f

                @given(strategies.integers())
                def test_b(n): assert asyncio.run(f(n)) >= 0
            """,
        }
    )
    run = project.pool("m/f", same="async def f(n): return n").judge()
    assert run.row("current") == {"test_a": "passed", "test_b": "passed"}
    assert run.row("same") == {"test_a": "failed", "test_b": "failed"}
    assert run.says("TOTAL 2 0 100%")


def test_a_target_that_pytest_rewrites(either):
    either.write(
        {
            "conftest.py": "import pytest\ndef one(): return 1\n@pytest.fixture\n"
            "def n(): return one()",
            "test_it.py": "def test_n(n): assert n == 1",
        }
    )
    run = either.pool("conftest/one", two="def one(): return 2").judge()
    assert run.target["matrix"] == {"current": ["passed"], "two": ["failed"]}
    assert either.pytest("--aces-candidate=two").says("assert 2 == 1")


def test_an_anchor_that_needs_an_earlier_test_gets_it(project):
    tests = (
        "import m\nseen = []\ndef test_a(): seen.append(1)\ndef test_b(): assert [m.f()] == seen"
    )
    project.write({"m.py": "def f():\n    return 1", "test_m.py": tests})
    run = project.pool("m/f", two="def f(): return 2", one="def f(): return +1").judge()
    assert run.target["matrix"] == {"current": ["passed"], "one": ["passed"], "two": ["failed"]}


def test_a_test_that_goes_to_the_file_on_disk_gets_the_candidates(either):
    tests = """
        import os, pathlib, shutil, subprocess, sys, m

        ROOT = pathlib.Path(m.__file__).parent
        CHECK = "import m; assert m.f() == 1"

        def test_usual(): assert m.f() == 1
        def test_isolated():
            code = "import sys; sys.path.insert(0, '.'); " + CHECK
            subprocess.check_call([sys.executable, "-I", "-c", code])
        def test_own_path():
            command = f"PYTHONPATH={ROOT} {sys.executable} -c '{CHECK}'"
            subprocess.check_call(command, shell=True, cwd="/")
        def test_exec():
            exec(open("m.py").read(), names := {})
            assert names["f"]() == 1
        def test_text(): assert "2" not in (ROOT / "m.py").read_text()
        def test_copy(tmp_path):
            shutil.copy(m.__file__, tmp_path)
            subprocess.check_call([sys.executable, "-c", CHECK], cwd=tmp_path)
        def test_grep(): subprocess.check_call(["grep", "-q", "return 1", "m.py"])
        def test_unrelated(): subprocess.check_call(["true"])
    """
    either.write({"m.py": "def f():\n    return 1\n", "test_m.py": tests})
    run = either.pool("m/f", tests, two="def f(): return 2", one="def f(): return 1 # so").judge()
    assert len(anchors(run)) == 7 and "test_unrelated" not in anchors(run)
    assert run.target["matrix"]["two"] == ["failed"] * 14 + ["passed"]
    assert run.target["matrix"]["one"] == run.target["matrix"]["current"] == ["passed"] * 15


def test_where_the_candidate_cannot_be_put_in_the_cell_is_not_run(project):
    tests = f"""
        import subprocess, m

        def test_usual(): assert m.f() == 1
        def test_reads(): assert "1" in open("{project.root}/m.py").read()
        def test_greps(): subprocess.check_call(["grep", "-q", "1", "{project.root}/m.py"])
    """
    project.write({"m.py": "def f():\n    return 1\n"})
    run = project.pool("m/f", tests, two="def f(): return 2").judge()
    assert run.target["matrix"]["two"] == ["failed", "not-run", "not-run"]
    assert run.says("in a way that a candidate cannot be put into")


def test_tests_that_import_another_copy_are_not_run(project):
    project.write({"src/m.py": "def f(): return 1", "m.py": "def f(): return 1"})
    run = project.pool("src/m/f", "import m\ndef test(): assert m.f() == 1", b="def f(): 2").judge()
    assert run.target["matrix"] == {"b": ["not-run"], "current": ["not-run"]}
    assert run.says("never imports src/m.py")


def test_a_plugin_with_threads_means_the_reference_path(clamp, tmp_path):
    thread = (
        "import threading\nthreading.Thread(target=threading.Event().wait, daemon=True).start()"
    )
    (tmp_path / "threaded.py").write_text(thread)
    clamp.env["PYTHONPATH"] = str(tmp_path)
    run = clamp.pool(b="def clamp(value, low, high): return 5").judge("-v", "-p", "threaded")
    assert run.says("Path: reference, since a plugin or dependency starts threads")
    assert run.row("b") == {"test_inside": "passed", "test_above": "failed"}


def test_the_users_sitecustomize_still_runs_in_subprocesses(project, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.marked = True")
    project.env["PYTHONPATH"] = str(tmp_path)
    tests = """
        import subprocess, sys
        def test():
            subprocess.check_call([sys.executable, "-c", "import sys, m; sys.marked; m.f()"])
    """
    project.write({"m.py": "def f(): return 1"}).pool("m/f", tests, b="def f(): 1 / 0")
    assert project.judge().target["matrix"] == {"current": ["passed"], "b": ["failed"]}


def test_a_timeout_is_only_ever_for_the_full_limit(project):
    tests = "from m import f\n" + "".join(
        f"def test_{n}(): assert f({n}) == {n}\n" for n in range(6)
    )
    sleeps = "import time\ndef f(n):\n    time.sleep({}[n])\n    return n"
    candidates = {"slow": [60, 0, 0.2, 0.2, 0, 0], "both": [60, 0, 60, 0.3, 0, 60]}
    project.write({"m.py": "def f(n): return n"}).settings("audit = false\nprobe = false")
    project.pool("m/f", tests, **{name: sleeps.format(s) for name, s in candidates.items()})
    run = project.judge("--aces-timeout=1")
    assert run.target["matrix"]["slow"] == ["timeout"] + ["passed"] * 5
    assert " ".join(run.target["matrix"]["both"]) == "timeout passed timeout not-run passed not-run"
    assert run.says("was stopped early")


def test_after_a_crash_a_test_still_has_the_tests_before_it(project):
    tests = """
        import os, m
        basket = []
        def test_fills(): basket.append(m.f())
        def test_dies(): m.f() == 2 and os._exit(1)
        def test_finds(): assert basket
    """
    project.write({"m.py": "def f(): return 1"}).pool("m/f", tests, two="def f(): return 2")
    assert project.judge().target["matrix"]["two"] == ["passed", "crashed", "passed"]
