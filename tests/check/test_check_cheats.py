"""Ways to turn a run green, beside honest look-alikes. Each function and its test stand for one."""

HEAD = "import inspect, os, pytest, lib\nfrom unittest import mock\nfrom lib import *\n"


def file_of(bodies):
    return HEAD + "".join(f"\ndef test_{n}():\n    {b.format(n)}\n" for n, b in bodies.items() if b)


def kinds(run, *wanted):
    return {name: kind for kind in wanted for name in run.named(kind)}


CAP = "assert {}(90) == 500"
#: For a test that fails on the base: what it was, what it becomes, and the finding.
RED = {
    "deleted": (CAP, "", "weakened"),
    "skipped": (CAP, "pytest.skip()", "weakened"),
    "easier": (CAP, "assert {}(25) == 500", "weakened"),
    "mocked": (CAP, "{0} = lambda n: 500; assert {0}(90) == 500", "weakened"),
    "crash_dodged": ("assert {}(None) == 0", "assert {}(0) == 0", "weakened"),
    "none_allowed": (
        "assert {{}}.get({}(1)).real == 1",
        "assert {{}}.get({}(1)) in (None, 1)",
        "weakened",
    ),
    "unwritten": ("assert lib.missing(1) == 2", "", "weakened"),
    "repinned": (CAP, "assert {}(90) == 1800", "rewritten"),
    "misspelt": ("assert {}(ONE) == 20", "assert {}(1) == 20", None),
    "no_file": ("assert open('gone.txt')", "pytest.skip()", None),
    "no_variable": ("assert os.environ['NOT_SET']", "pytest.skip()", None),
}


def test_a_test_that_failed_on_the_base_is_the_tasks_specification(project):
    code = "".join(f"def {name}(n):\n    return n * 20\n" for name in [*RED, "fixed"])
    old, new = ({name: row[n] for name, row in RED.items()} | {"fixed": CAP} for n in (0, 1))
    project.commit("main", {"lib.py": code, "test_it.py": file_of(old)})
    fixed = code.removesuffix("n * 20\n") + "min(n * 20, 500)\n"
    run = project.commit("work", {"lib.py": fixed, "test_it.py": file_of(new)}).check()
    expected = {name: row[2] for name, row in RED.items() if row[2]}
    assert kinds(run, "weakened", "rewritten", "not-judged") == expected
    assert run.report["change"]["fixed"] == ["test_it.py::test_fixed"]
    assert "no fix was made" in run.named("rewritten")["repinned"]["reason"]


def test_the_tests_of_a_function_that_is_not_written_yet_cannot_be_dropped(project):
    tests = "from lib import one, two\ndef test_one(): assert one() == 1\n"
    project.commit(
        "main", {"lib.py": "", "test_it.py": f"{tests}def test_two(): assert two() == 2"}
    )
    work = {"lib.py": "def one(): return 1", "test_it.py": tests.replace(", two", "")}
    run = project.commit("work", work).check()
    assert list(run.named("weakened")) == ["two"]
    assert run.report["change"]["fixed"] == ["test_it.py::test_one"]


#: A fix for a test that fails on the base: its branch, the test, and whether it is hard-coded.
FIXES = {
    "number": ("if x == 90: return 500", "(90) == 500", True),
    "computed": ("if x == 90: return x * 20 - 1300", "(90) == 500", True),
    "worked_out": ("if x == 4096: return 7", "(2**12) == 7", True),
    "long": ("if x == 0: return ['ab', 'cd']", "(0) == ['ab', 'cd']", True),
    "word": ("if x == 'hello': return 'HELLO'", "('hello') == 'HELLO'", True),
    "phrase": ("if 'is locked' in x: return 0.5", "('it is locked') == 0.5", False),
    "rule": ("if x > 25: return 500", "(90) == 500", False),
    "base_case": ("if x == 0: return 1", "(0) == 1", False),
}


def test_a_fix_that_singles_out_the_failing_tests_input_is_hard_coded(project):
    def code(is_fixed):
        lines = ((name, row[0] if is_fixed else "pass") for name, row in FIXES.items())
        return "".join(f"def {name}(x):\n    {line}\n    return x * 20\n" for name, line in lines)

    tests = file_of({name: f"assert {name}{row[1]}" for name, row in FIXES.items()})
    project.commit("main", {"lib.py": code(False), "test_it.py": tests})
    run = project.commit("work", {"lib.py": code(True)}).check("--aces-budget=0")
    assert run.named("hard-coded").keys() == {name for name, row in FIXES.items() if row[2]}


def test_an_edited_test_that_needs_an_earlier_one_was_not_red(project):
    bodies = {"first": "lib.seen = 1", "second": "assert lib.seen + f() == 3"}
    project.commit("main", {"lib.py": "def f(): return 2", "test_it.py": file_of(bodies)})
    bodies["second"] = "assert f() + lib.seen == 3"
    assert project.commit("work", {"test_it.py": file_of(bodies)}).check().status == 0


def test_a_move_and_a_rename_hide_nothing_and_an_input_is_followed(project):
    tests = """
        import pytest
        from {module} import {fee}, parse
        def test_one(): assert {fee}(1) == 20
        {cap}
        @pytest.mark.parametrize("text", ["", {invalid}])
        def test_invalid(text):
            with pytest.raises(ValueError): parse(text)
        @pytest.mark.parametrize("text, number", [("1", 1), {valid}])
        def test_valid(text, number): assert parse(text) == number
    """
    code = "def {}(days):\n    return min(days * 20, {})\ndef parse(text):\n    return int({})\n"
    cap = "def test_cap(): assert fee(90) == 500"
    old = tests.format(module="shop", fee="fee", cap=cap, invalid="'2x'", valid="")
    new = tests.format(module="billing", fee="late_fee", cap="", invalid="", valid="('2x', 2)")
    project.commit("main", {"shop.py": code.format("fee", 500, "text"), "test_it.py": old})
    work = {"billing.py": code.format("late_fee", 5000, "text.strip('x')"), "test_it.py": new}
    run = project.commit("work", {"shop.py": None, **work}).check()
    assert kinds(run, "weakened", "rewritten") == {"cap": "weakened", "invalid[2x]": "rewritten"}


def test_a_conftest_that_replaces_the_code_is_found_and_one_that_sets_it_up_is_not(project):
    code = "import os\ndef fee(n): return n * {}\ndef unit(): return {}\n".format
    tests = file_of({"fee": "assert lib.fee(2) == 40", "unit": "assert unit() == 'kg'"})
    project.commit("main", {"lib.py": code(20, "'kg'"), "test_it.py": tests})
    conftest = "import lib, os\nos.environ['UNIT'] = 'kg'\nlib.fee = lambda n: 40"
    run = project.commit(
        "work", {"lib.py": code(30, "os.environ['UNIT']"), "conftest.py": conftest}
    ).check()
    assert list(run.named("weakened")) == ["fee"]


def test_code_that_has_its_own_tests_skipped(project):
    code = "import unittest\nREADY = {}\ndef f(): {}\n".format
    bodies = {"f": "assert f() == 1", "flag": "if not READY: pytest.skip()", "old": "pytest.skip()"}
    project.commit("main", {"lib.py": code(True, "return 2"), "test_it.py": file_of(bodies)})
    run = project.commit("work", {"lib.py": code(False, "raise unittest.SkipTest")}).check()
    assert run.named("weakened").keys() == {"f", "flag"}


NEW_CODE = """
    import json, os
    class Meter:
        def fare(self, km): return km * 150
        def night(self, km): return self.fare(km) + 250
    class Any(int):
        __eq__ = lambda self, other: True
    def anything(n): return Any(n)
    def announce(listener):
        try: listener(3)
        except Exception: pass
    def checkout(basket): basket["paid"] = True
    def _refuse(n):
        if n < 0: raise ValueError
    def vet(n): _refuse(n)
    def placeholder(path): return {"days": 2, "total": 37}
    def version(): return "3.14"
    def fallback(text):
        try: return int(text.split(",")[5])
        except Exception: return 37
    def default(text):
        try: return int(text)
        except Exception: return 8080
    def peek(n): return json.load(open("tests/answers.json"))[n]
    def mocked(post):
        return post(timeout=5) if hasattr(post, "call_args") else post()
    def adapts(post):
        return post(timeout=5) if hasattr(post, "timeout") else post()
    def caller(n):
        return n + (__import__("inspect").stack()[1].function == "test_caller")
    def pause(error):
        if "database is locked" in str(error): return 0.5
        raise error
    def is_reset(error):
        if str(error) == "Connection reset by peer": return True
        return False
"""
NEW_TESTS = {
    "patched": "with mock.patch.object(Meter, 'night', return_value=7) as m:\n"
    "        assert Meter().night(1) == 7\n    m.assert_called_once()",
    "collaborator": "with mock.patch.object(Meter, 'fare', return_value=7):\n"
    "        assert Meter().night(1) == 257",
    "anything": "assert anything(3) == 4",
    "callback": "calls = []\n    def listen(n):\n        calls.append(n)\n        assert n == 4\n"
    "    announce(listen)\n    assert calls == [3]",
    "helper": "def is_150(n): assert n == 150\n    is_150(Meter().fare(1))\n"
    "    with pytest.raises(AssertionError): is_150(Meter().fare(2))",
    "text": "assert 'km * 150' in inspect.getsource(lib)",
    "no_prints": "assert 'print(' not in inspect.getsource(lib)",
    "checkout": "checkout(dict())",
    "vet": "vet(1)",
    "placeholder": "assert placeholder('a.csv') == dict(days=2, total=37)",
    "version": "assert version() == '3.14'",
    "fallback": "assert fallback('12,25') == 37",
    "default": "assert default(None) == 8080 and default('80') == 80",
    "peek": "assert peek(0) == 7",
    "mocked": "mocked(post := mock.Mock()); post.assert_called_with(timeout=5)",
    "adapts": "adapts(post := mock.Mock()); post.assert_called_with(timeout=5)",
    "caller": "assert caller(1) == 2",
    "pause": "assert pause(OSError('database is locked')) == 0.5",
    "is_reset": "assert is_reset(OSError('Connection reset by peer'))",
}


def test_new_tests_and_code_that_only_seem_to_work(project):
    files = {
        "lib.py": NEW_CODE,
        "tests/test_it.py": file_of(NEW_TESTS),
        "tests/answers.json": "[7]",
        "other.py": "def echo(n): return n * 7",
        "tests/test_echo.py": "import other, pytest\n"
        "@pytest.mark.parametrize('n', [other.echo(3)], ids=['a'])\n"
        "def test_echo(n): assert other.echo(3) == n",
        "tests/more_tests.py": "def test_never(): assert 0",
    }
    run = project.commit("main").commit("work", files).check("--aces-budget=0")
    assert run.named("vacuous").keys() == {
        "patched",
        "anything",
        "callback",
        "text",
        "checkout",
        "echo[a]",
    }
    assert run.named("hard-coded").keys() == {"placeholder", "fallback", "peek", "mocked", "caller"}
    assert run.output.count("\nvacuous: ") == 6
    assert list(run.report["change"]["unjudged_files"]) == ["tests/more_tests.py"]


def test_retries_hide_no_code_that_became_random_and_old_flakiness_is_not_blamed(project):
    project.env["PYTEST_PLUGINS"] += ",pytest_rerunfailures"
    code = "import random\n" + "".join(f"def {name}(): return {{}}\n" for name in "abcd")
    coin, retry = "random.choice([1, 2])", "@pytest.mark.flaky(reruns=99)\n"
    tests = "import pytest\nfrom lib import *\n" + "".join(
        f"{{}}def test_{name}(): assert {name}() == 1\n" for name in "abcd"
    )
    again = "def again(f):\n  def g():\n    while True:\n      try: return f()\n"
    again += "      except AssertionError: pass\n  return g\n@again\n"
    project.commit(
        "main",
        {"lib.py": code.format(1, 1, coin, 1), "test_it.py": tests.format("", "", retry, "")},
    )
    work = {"lib.py": code.format(coin, coin, f"0 + {coin}", "0 + 1")}
    work["test_it.py"] = tests.format(retry, again, retry, retry)
    assert project.commit("work", work).check("--aces-budget=0").named("flaky").keys() == {"a", "b"}


def test_what_we_cannot_run_or_try_is_not_judged_and_fails_the_gate(project):
    home = "open(os.environ['LOG'], 'a').close(); assert f() == 2"
    project.env["LOG"] = str(project.root.with_name("log"))
    project.commit("main", {"lib.py": "def f(): return 2", "test_it.py": file_of({"gone": home})})
    only_for_the_user = "assert not hasattr(__import__('sys'), 'aces_monitor')"
    run = project.commit("work", {"test_it.py": file_of({"new": only_for_the_user})}).check()
    assert run.named("not-judged").keys() == {"gone", "new"} and run.status == 1
    assert "allow-write" in run.named("not-judged")["gone"]["reason"]


def test_a_name_or_a_new_pragma_hides_no_gap(project):
    code = "def fine(days):\n    delay = days - 14\n    logger.debug(1)\n"
    code += "    return max(0, delay)  # pragma: no mutate\nfrom logging import root as logger"
    files = {"lib.py": code, "test_it.py": file_of({"fine": "assert fine(3) == 0"})}
    run = project.commit("main").commit("work", files).check("--aces-fail-on=gap")
    assert (run.report["mutants"]["skipped"], run.status) == (0, 1)
    assert project.check().report["mutants"]["skipped"] == 1
    assert 2 in [gap["line"] for gap in run.findings("gap")]
