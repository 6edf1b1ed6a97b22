"""Which of the user's tests are found, and what is run with them."""

from pytest_aces.core.settings import Settings
from pytest_aces.execution.engine import Engine
from pytest_aces.execution.invocation import Invocation
from pytest_aces.execution.survey import survey

DOUBLE = {"m.py": "def f(n):\n    return 2 * n\n"}
CANDIDATES = {"right": "def f(n): return n + n", "wrong": "def f(n): return n * n"}


def test_a_test_that_checks_what_an_earlier_one_computed_is_an_anchor(project):
    tests = """
        import pytest, m
        results = []

        @pytest.fixture(scope="module")
        def basket(): return {}

        class TestSteps:
            def test_keeps(self): type(self).kept = m.f(3)
            def test_class(self): assert getattr(self, "kept", 6) == 6

        def test_computes(basket): results.append(m.f(3)); basket["n"] = m.f(3)
        def all_are_six(): return all(result == 6 for result in results)
        def test_global(): assert all_are_six()
        def test_fixture(basket): assert basket.get("n", 6) == 6
        def test_unrelated(): pass
    """
    run = project.write({**DOUBLE, "test_m.py": tests}).pool("m/f", **CANDIDATES).judge()
    assert set(run.row("right").values()) == {"passed"}
    assert run.row("wrong") == {
        **dict.fromkeys(["test_keeps", "test_computes"], "passed"),
        **dict.fromkeys(["test_class", "test_global", "test_fixture"], "failed"),
    }


def test_a_candidate_gets_the_state_that_earlier_tests_and_imports_leave(project):
    project.write(
        {
            **DOUBLE,
            "config.py": "OPTIONS = {'deep': {}}",
            "test_a.py": "import os\ndef test_sets(): os.environ['A'] = '1'",
            "test_b.py": "import config\ndef test_sets(): config.OPTIONS['deep']['b'] = 1",
            "test_m.py": "import m\ndef test_it(): assert m.f(3) == 6",
            "test_z.py": "import os\nos.environ['Z'] = '0'",
        }
    )
    needy = """
        import os, config
        def f(n):
            return n * (int(os.environ["A"]) + config.OPTIONS["deep"]["b"] + int(os.environ["Z"]))
    """
    assert project.pool("m/f", needy=needy).judge().row("needy") == {"test_it": "passed"}


def test_parameters_that_change_from_run_to_run_are_one_column(project):
    tests = """
        import uuid, pytest, m

        @pytest.mark.parametrize("n, order", [(2, str(uuid.uuid4())), (3, str(uuid.uuid4()))])
        def test_it(n, order): assert m.f(n) == 2 * n
    """
    project.write({**DOUBLE, "test_m.py": tests})
    hangs = "def f(n):\n    while n == 2: pass\n    return 6"
    project.pool("m/f", tests, hangs=hangs, **CANDIDATES)
    for _ in "afresh", "from the cache":
        matrix = project.judge("--aces-timeout=0.5").target["matrix"]
        assert matrix["right"] == ["passed"] * 4
        assert matrix["wrong"] == ["passed", "failed"] * 2
        assert matrix["hangs"] == ["timeout", "passed"] * 2


def test_each_target_gets_its_own_anchors(project):
    source = """
        import functools
        def a(): return 1
        def b(): return 2
        def c(): return 3
        @functools.cache
        def sum_of_two(): return a() + b()
    """
    tests = """
        import m
        def test_fills(): assert m.sum_of_two() == 3
        def test_hits(): assert m.c() == m.sum_of_two()
        def test_c(): assert m.c() == 3
    """
    project.write({"m.py": source, "test_m.py": tests})
    for name in "abc":
        project.pool(f"m/{name}", other=f"def {name}(): return 0")
    run = project.judge()
    assert [list(run.row("other", target)) for target in run.report["targets"]] == [
        ["test_fills", "test_hits"],
        ["test_fills", "test_hits"],
        ["test_hits", "test_c"],
    ]


def test_an_edit_runs_again_only_the_files_that_it_can_affect(project, monkeypatch):
    source = "LIMIT = 1\ndef a():\n    return 1\ndef b():\n    return 2\n"
    project.write(
        {
            "m.py": source,
            "n.txt": "3",
            "test_a.py": "import m\ndef test(): m.a()",
            "test_b.py": "import m\ndef test(): m.b()",
            "test_c.py": "def helper(): pass\ndef test(): open('n.txt').close()",
            "test_d.py": "from test_c import helper\ndef test(): helper()",
        }
    )
    whole = Invocation.whole_suite(project.root)
    invocation = Invocation(whole.root, whole.cwd, [], whole.sys_path, project.env)
    ran, execute = [], Engine.execute

    def spy(engine, job, **options):
        report = execute(engine, job, **options)
        ran.extend(test[5] for test in report.cells)
        return report

    monkeypatch.setattr(Engine, "execute", spy)

    def after(change):
        ran.clear()
        project.write(change)
        with Engine(invocation, Settings(workers=1)) as engine:
            suite = survey(engine)
        return "".join(ran), {test[5]: suite.seen(test).functions for test in suite.tests}

    reached = {"a": {"m.py::a"}, "b": {"m.py::b"}, "c": set(), "d": set()}
    assert after({}) == ("abcd", reached)
    assert after({"m.py": "# A comment.\n" + source}) == ("", reached)
    assert after({"n.txt": "4"}) == ("c", reached)
    assert after({"test_c.py": "def helper(): 1\ndef test(): pass"}) == ("cd", reached)
    reached["b"] = {"m.py::a", "m.py::b"}
    assert after({"m.py": source.replace("return 2", "return a()")}) == ("b", reached)
    assert after({"test_e.py": "def test(): pass"})[0] == "e"
    assert after({"m.py": source.replace("LIMIT = 1", "LIMIT = 2")})[0] == "ab"


def test_a_target_that_runs_as_a_callback_of_the_event_loop(project):
    tests = """
        import asyncio, m

        async def main():
            future = asyncio.get_running_loop().create_future()
            future.get_loop().call_soon(m.f, future)
            return await future

        def test_waits(): assert asyncio.run(main()) == 1
        def test_other(): pass
    """
    project.write({"m.py": "def f(future): future.set_result(1)", "test_m.py": tests})
    run = project.pool("m/f", two="def f(future): future.set_result(2)").judge()
    assert run.row("two") == {"test_waits": "failed"}
