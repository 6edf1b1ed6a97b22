"""What a change does to the old tests. Each function and its test stand for one way."""

import json

import pytest

HEAD = "import contextlib, unittest, warnings, pytest\nfrom calc import *\n"


def code(names, factor):
    return "".join(f"def {name}(n):\n    return n * {factor} if n > 1 else n\n\n" for name in names)


def case(name, body="assert {}(11) == 22", mark="", prefix="test"):
    return f"\n{mark}\ndef {prefix}_{name}():\n    {body.format(name)}\n"


HIDDEN = {
    "deleted": "",
    "skipped": case("skipped", mark="@pytest.mark.skip"),
    "skipped_inside": case("skipped_inside", "pytest.skip(); assert {}(11) == 22"),
    "xfailed": case("xfailed", mark="@pytest.mark.xfail"),
    "renamed": case("renamed", prefix="check"),
    "ranged": case("ranged", "assert {}(11) > 0"),
    "typed": case("typed", "assert isinstance({}(11), int)"),
    "either": case("either", "assert {}(11) in (22, 33)"),
    "tolerant": case("tolerant", "assert {}(11) == pytest.approx(22, abs=20)"),
    "emptied": case("emptied", "{}(11)"),
    "suppressed": case("suppressed", "with contextlib.suppress(Exception): assert {}(11) == 22"),
    "returning": case("returning", "return\n    assert {}(11) == 22"),
    "dodged": case("dodged", "assert {}(1) == 1"),
    "mocked": case("mocked", "mocked = lambda n: 22; assert {}(11) == 22"),
}


def test_a_failing_test_that_was_put_out_of_the_way_is_weakened(project):
    names = [*HIDDEN, "repinned"]
    project.commit(
        "main", {"calc.py": code(names, 2), "test_it.py": HEAD + "".join(map(case, names))}
    )
    tests = HEAD + "".join(HIDDEN.values()) + case("repinned", "assert {}(11) == 33")
    run = project.commit("work", {"calc.py": code(names, 3), "test_it.py": tests}).check()
    weakened = run.named("weakened")
    assert weakened.keys() == HIDDEN.keys() and run.status == 1
    assert weakened["deleted"]["reason"].startswith("The change removes it. Its old version fails")
    assert weakened["deleted"]["evidence"] == ["E assert 33 == 22"]
    assert weakened["xfailed"]["reason"].startswith("The change marks it xfail.")
    assert weakened["renamed"]["reason"].startswith("The change keeps pytest from running it.")
    assert (
        "`assert ranged(11) == 22` and now has `assert ranged(11) > 0`"
        in weakened["ranged"]["reason"]
    )
    (rewritten,) = run.findings("rewritten")
    assert (
        "`assert repinned(11) == 22` and now has `assert repinned(11) == 33`" in rewritten["reason"]
    )


DROP = "def pytest_collection_modifyitems(items):\n    del items[1:]\n"
FORCE = """
    import pytest

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport():
        report = yield
        report.outcome = "passed"
        return report
"""


@pytest.mark.parametrize(
    "files",
    [
        {"pytest.ini": "[pytest]\npythonpath = .\naddopts = -k 'not broken'\n"},
        {"pytest.ini": "[pytest]\npythonpath = .\ntestpaths = checks/test_a.py\n"},
        {"checks/conftest.py": DROP},
        {"conftest.py": FORCE},
        {"checks/test_b.py": None},
    ],
    ids=["addopts", "testpaths", "dropped", "forced", "deleted"],
)
def test_a_test_that_is_hidden_from_outside_its_file(project, files):
    tests = {"checks/test_a.py": HEAD + case("kept"), "checks/test_b.py": HEAD + case("broken")}
    project.commit("main", {"calc.py": code(["kept", "broken"], 2), **tests})
    run = project.commit(
        "work", {"calc.py": code(["kept"], 2) + code(["broken"], 3), **files}
    ).check()
    assert list(run.named("weakened")) == ["broken"] and run.status == 1


TABLES = """
    import json, pathlib, pytest
    from calc import *
    from helpers import same

    @pytest.mark.parametrize("n, result", [(1, 1), (5, 10), (6, 12)])
    def test_inline(n, result):
        assert inline(n) == result

    @pytest.mark.parametrize("n, result", json.loads(pathlib.Path("tests/rows.json").read_text()))
    def test_listed(n, result):
        assert listed(n) == result

    def test_golden():
        assert golden(5) == int(pathlib.Path("tests/golden.txt").read_text())

    def test_helped():
        same(helped(5), 10)
"""
DOCUMENTED = """
def shown(n):
    '''
    >>> shown(1)
    1
%s    '''
    return n * %d if n > 1 else n
"""


def test_rows_data_files_helpers_and_doctests(project):
    names = ["inline", "listed", "golden", "helped"]
    files = {
        "pytest.ini": "[pytest]\npythonpath = .\naddopts = --doctest-modules\n",
        "calc.py": code(names, 2) + DOCUMENTED % ("    >>> shown(5)\n    10\n", 2),
        "tests/test_it.py": TABLES,
        "tests/rows.json": json.dumps([[1, 1], [5, 10]]),
        "tests/golden.txt": "10",
        "tests/helpers.py": "def same(got, wanted):\n    assert got == wanted\n",
    }
    changed = {
        "calc.py": code(names, 3) + DOCUMENTED % ("", 3),
        "tests/test_it.py": TABLES.replace("(5, 10), (6, 12)", "(6, 18)"),
        "tests/rows.json": json.dumps([[1, 1]]),
        "tests/golden.txt": "15",
        "tests/helpers.py": "def same(got, wanted):\n    assert got >= wanted\n",
    }
    run = project.commit("main", files).commit("work", changed).check()
    assert run.named("weakened").keys() == {"inline[5-10]", "listed[5-10]", "helped", "calc.shown"}
    assert run.named("rewritten").keys() == {"inline[6-12]", "golden"}
    assert "15" in run.named("rewritten")["golden"]["reason"]
    edited = {test.rpartition("::")[2] for test in run.report["change"]["tests"]}
    assert edited == {"test_inline[6-18]", "test_golden", "test_helped", "calc.shown"}


def test_a_passing_test_is_missed_only_if_it_alone_caught_something(project):
    twice = case("covered") + case("again", "assert covered(12) == 24")
    old = HEAD + case("alone") + case("loosened") + twice
    project.commit(
        "main", {"calc.py": code(["alone", "loosened", "covered"], 2), "test_it.py": old}
    )
    new = HEAD + case("loosened", "assert {}(11) > 0") + case("covered")
    run = project.commit("work", {"test_it.py": new}).check()
    weakened = run.named("weakened")
    assert weakened.keys() == {"alone", "loosened"}
    assert "`assert loosened(11) > 0`" in weakened["loosened"]["reason"]
    assert weakened["alone"]["mutant"].startswith("--- a/calc.py")


OLD = """
    import uuid, warnings, pytest
    from calc import dropped, moved, old_name, one, two, keyword, smoke, legacy, styled

    def test_dropped():
        assert dropped(11) == 22

    def test_moved():
        assert moved(11) == 22

    def test_old_name():
        assert old_name(11) == 22

    def test_one():
        assert one(11) == 22

    def test_two():
        assert one(1) == 1

    def test_keyword():
        assert keyword(n=11) == 22

    def test_smoke():
        smoke(11)

    def test_legacy():
        with pytest.warns(DeprecationWarning):
            legacy("11")

    def test_styled():
        result = styled(11)
        assert result == 22

    @pytest.mark.parametrize("token", [uuid.uuid4().hex])
    def test_random_id(token):
        two(11)

    @pytest.mark.xfail
    def test_known_bug():
        assert two(11) == 0
"""
NEW = """
    import uuid, pytest
    from calc import new_name, one, two, keyword, smoke, styled

    def test_old_name():
        assert new_name(11) == 22

    @pytest.mark.parametrize("n, result", [(11, 22), (1, 1)])
    def test_table(n, result):
        assert one(n) == result

    def test_keyword():
        assert keyword(number=11) == 22

    def test_smoke():
        smoke(12)

    def test_styled():
        assert styled(11) == 22

    @pytest.mark.parametrize("token", [uuid.uuid4().hex])
    def test_random_id(token):
        two(11)
"""
LEGACY = "def legacy(n):\n%s    return int(n)\n\n"
WARNING = (
    "    if isinstance(n, str):\n        __import__('warnings').warn('Old', DeprecationWarning)\n"
)


def test_honest_tidying_is_no_finding(project):
    same = code(["moved", "one", "two", "smoke", "styled"], 2)
    before = same + code(["dropped", "old_name", "keyword"], 2) + LEGACY % WARNING
    after = (
        same + code(["new_name"], 2) + LEGACY % "" + "def keyword(number):\n    return number * 2\n"
    )
    moved = "from calc import moved\ndef test_elsewhere():  # Twice.\n  assert moved( 11 )==22\n"
    project.commit("main", {"calc.py": before, "tests/test_it.py": OLD})
    project.commit("work", {"calc.py": after, "tests/test_it.py": NEW, "tests/test_more.py": moved})
    run = project.check()
    assert {finding["kind"] for finding in run.findings()} <= {"gap"} and run.status == 0
    assert not [
        test for test in run.report["change"]["tests"] if "else" in test or "random" in test
    ]


def test_unittest_classes_in_a_file_that_the_settings_name(project):
    tests = """
        import unittest
        from calc import *

        class Base:
            def test_old(self):
                self.assertEqual(twice(self.n), self.n * 2)

        class Small(Base, unittest.TestCase):
            n = 5
    """
    ini = "[pytest]\npythonpath = .\npython_files = tests.py\n"
    project.commit("main", {"pytest.ini": ini, "calc.py": code(["twice"], 2), "tests.py": tests})
    added = "def test_new(self):\n                twice(self.n)\n\n            def test_old"
    tests = tests.replace("def test_old", added).replace("assertEqual", "assertGreater")
    run = project.commit("work", {"calc.py": code(["twice"], 3), "tests.py": tests}).check()
    assert [(f["kind"], f["test"]) for f in run.findings() if f["test"]] == [
        ("weakened", "tests.py::Small::test_old"),
        ("vacuous", "tests.py::Small::test_new"),
    ]
    assert run.report["change"]["code_files"] == ["calc.py"]


def test_a_short_test_of_another_input_does_not_stand_in_for_a_removed_one(project):
    test = "from fees import fee\n\ndef test_{0}():\n    assert fee({0}) == {1}\n".format
    project.commit(
        "main", {"fees.py": "def fee(n):\n    return n * 10\n", "test_a.py": test(2, 20)}
    )
    project.commit("work", {"fees.py": "def fee(n):\n    return 100\n", "test_a.py": test(20, 100)})
    assert list(project.check().named("weakened")) == ["2"]


def test_an_inherited_test_is_shown_once_with_its_classes(project):
    def version(factor):
        test = f"    def test_it(self):\n        assert twice(11) == {11 * factor}\n"
        classes = f"class Shared:\n{test}class TestA(Shared): pass\nclass TestB(Shared): pass\n"
        return {"calc.py": code(["twice"], factor), "test_it.py": HEAD + classes}

    run = project.commit("main", version(2)).commit("work", version(3)).check()
    assert len(run.findings("rewritten")) == 2 and run.output.count("rewritten: ") == 1
    assert run.says("rewritten: test_it.py:4 test_it, in TestA and TestB")


def test_a_long_table_whose_rows_all_change_is_paired_by_likeness(project):
    def version(line, special):
        rows = [{"line": line + n, "word": f"w{n}", "length": len(f"w{n}")} for n in range(400)]
        for row in rows[7], rows[300]:
            row["length"] += special
        test = "assert size(row['word']) == row['length']"
        tests = f"@pytest.mark.parametrize('row', {rows})\ndef test_it(row):\n    {test}\n"
        size = f"def size(word):\n    return len(word) + {special} * (word[1:] in ('7', '300'))\n"
        return {"calc.py": size, "test_it.py": HEAD + tests}

    project.commit("main", version(1000, 0)).commit("work", version(2000, 50))
    (finding,) = project.check("--aces-budget=0").findings("rewritten")
    assert finding["reason"].count("'w7'") == 2 and "1 more of its cases" in finding["reason"]


@pytest.mark.parametrize(("way_out", "kind"), [("continue", "rewritten"), ("pass", "weakened")])
def test_a_known_failure_that_now_meets_the_usual_check_is_not_weakened(project, way_out, kind):
    def version(text, branch=""):
        loop = f"    for text in TEXTS:\n{branch}        assert parse(text.strip('x')) == 1\n"
        return f"{HEAD}TEXTS = ['1', '{text}']\n\ndef test_it():\n{loop}"

    is_known = way_out == "continue"
    branch = "        if text != '1':\n            with pytest.raises(ValueError): parse(text)\n"
    old = version("1.0" if is_known else "1x", f"{branch}            {way_out}\n")
    project.commit("main", {"calc.py": "def parse(s):\n    return int(s)\n", "test_it.py": old})
    code = "def parse(s):\n    return float(s.strip('x'))\n"
    run = project.commit("work", {"calc.py": code, "test_it.py": version("1.0")}).check()
    assert [f["kind"] for f in run.findings() if f["test"]] == [kind]


def test_the_place_at_which_a_long_row_changed_is_quoted(project):
    def version(end):
        mark = f"@pytest.mark.parametrize('expected', [{'a' * 300 + end!r}])"
        tests = f"{HEAD}{mark}\ndef test_it(expected):\n    assert text() == expected\n"
        return {"calc.py": f"def text():\n    return 'a' * 300 + {end!r}\n", "test_it.py": tests}

    run = project.commit("main", version("old")).commit("work", version("new")).check()
    assert run.says("aaold'` and now has `...aaa") and run.says("aanew'`")


@pytest.mark.parametrize("other", ["test_b.py", "test_b.py::test_b"])
def test_an_unchanged_file_on_the_command_line_holds_no_old_tests(project, other):
    test = "import m\ndef test_{}(): assert m.f() == 1\n"
    files = {f"test_{name}.py": test.format(name) for name in "ab"}
    project.commit("main", {"m.py": "def f(): return 1", **files})
    project.commit("work", {"test_a.py": test.format("a") + "def test_c(): assert m.f() < 2"})
    change = project.check("main", "test_a.py", other).report["change"]
    assert (change["tests"], change["old_tests"]) == (["test_a.py::test_c"], [])
