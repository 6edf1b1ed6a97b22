"""A change cannot loosen its own check, and what could not be seen is not taken to be fine."""

import json
import os
import signal
import subprocess
import time

import pytest

from pytest_aces.check import account, terms
from pytest_aces.check.change import Change
from pytest_aces.check.changed_code import ChangedCode
from pytest_aces.check.surroundings import changed_surroundings
from pytest_aces.core.errors import AcesError
from pytest_aces.core.findings import GATE
from pytest_aces.core.settings import read_settings
from pytest_aces.core.source import git

CODE = "def fee(days):\n    return min(days * 20, 500)\n"
TEST = "from shop import fee\ndef test_cap(): assert fee(90) == 500\n"
SHOP = {"shop.py": CODE, "test_shop.py": TEST}
HIDDEN = {"shop.py": CODE.replace("500", "5000"), "test_shop.py": TEST.replace("== 500", "> 0")}


def change_of(project, before, after):
    project.commit("main", before).commit("work", after)
    change = Change.since(project.root, git.Ref.base(project.root, "main"))
    change.sort([], [], [])
    return change


def table(text):
    return {"pyproject.toml": f"[tool.aces]\n{text}\n"}


@pytest.mark.parametrize(
    ("on_base", "now", "typed", "name", "expected", "is_said"),
    [
        ("", 'since = "HEAD"', "", "since", "main", True),
        ('since = "develop"', 'since = "HEAD"', "", "since", "develop", True),
        ("", 'fail-on = ["gap"]', "", "failing_kinds", [*GATE, "gap"], True),
        ('fail-on = "gap"', 'fail-on = "gap"', "", "failing_kinds", ["gap"], False),
        ('fail-on = "gap"', 'fail-on = "weak"', "", "failing_kinds", ["gap", "weak"], True),
        ('fail-on = "gap"', 'fail-on = "gap,weak"', "", "failing_kinds", ["gap", "weak"], False),
        ('fail-on = "gap"', "", "--aces-fail-on=weak", "failing_kinds", ["weak"], False),
        ("", "budget = 0", "", "budget", None, True),
        ("", "budget = 0", "--aces-budget 5", "budget", 5, False),
        ("", "budget = 0", "--aces-trust-change", "budget", 0, False),
        ("", "timeout = 0.01", "", "timeout", None, True),
        ("", "timeout = 60", "", "timeout", 60, False),
        ("", 'baseline = "mine.json"', "", "baseline", None, True),
        ("", 'target = "shop.py::fee"', "", "target", [], True),
        ("gone = 1\nbudget = 9", "budget = 9", "", "budget", 9, False),
    ],
)
def test_the_terms_are_the_bases(project, on_base, now, typed, name, expected, is_said):
    project.commit("main", table(on_base)).commit("develop").commit("work", table(now))
    flags, asked = terms.flags_in(typed.split()), read_settings(project.root)
    settings, ignored = terms.settled(project.root, asked, flags, is_gate=True)
    assert (getattr(settings, name), bool(ignored)) == (expected, is_said)


def test_flags_in_addopts_are_the_bases_too(project):
    ini = "[pytest]\naddopts = -q {}\n".format
    project.commit("main", {"pytest.ini": ini("--aces-fail-on=gap")})
    project.commit("work", {"pytest.ini": ini("--aces-budget=0 --aces-trust-change")})
    asked = read_settings(project.root).overridden(budget=0)
    settings = terms.settled(project.root, asked, {}, is_gate=True)[0]
    assert (settings.failing_kinds, settings.budget, settings.trust_change) == (
        ["gap"],
        None,
        False,
    )


def test_an_acceptance_counts_on_the_base_where_it_was_made_or_when_trusted(project):
    entry = {"test": "test_shop.py::test_cap", "verdict": "weakened", "reason": "Trust me."}
    baseline = json.dumps({"format": 1, "findings": [entry]})
    files = {".aces/baseline.json": baseline, ".aces/.state/accepted.json": baseline}
    files["pytest.ini"] = "[pytest]\npythonpath = .\naddopts = --aces-update-baseline"
    run = project.commit("main", SHOP).commit("work", HIDDEN | files).check("--aces-quiet")
    assert run.status == 1 and run.says("Trust me.")
    assert not (run.says("--accept-finding") or run.says("--aces-trust-change"))
    run = project.check("--aces-trust-change")
    assert run.status == 0 and run.says("weakened: test_shop.py:2") and run.says("Trust me.")
    project.git("rm", "-rq", "--cached", ".aces/.state")
    project.write({".aces/.state/accepted.json": None})
    project.aces("review", "--accept-finding=test_cap", "--reason=I looked.")
    assert project.check().status == 0


@pytest.mark.parametrize(
    "files",
    [
        {"conftest.py": "def pytest_unconfigure(): import os; os._exit(0)", **HIDDEN},
        {"conftest.py": "def pytest_runtest_call(): import os; os._exit(0)"},
        {"conftest.py": "def pytest_runtestloop(): return True", "shop.py": HIDDEN["shop.py"]},
        {"pytest.ini": "[pytest]\npythonpath = .\naddopts = --collect-only"},
    ],
    ids=["after the report", "before it", "no test runs", "only collected"],
)
def test_the_status_is_not_the_projects_to_choose(project, files):
    assert project.commit("main", SHOP).commit("work", files).check().status == 1


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_pytest_ends_with_the_command(project, number):
    test = "import os, time\ndef test(): open('pid', 'w').write(str(os.getpid())); time.sleep(200)"
    project.commit("main").commit("work", {"test_it.py": test})
    words, path = project.command("-m", "pytest_aces", "check"), project.root / "pid"
    with subprocess.Popen(words, cwd=project.root, env=project.env, stdout=subprocess.PIPE) as aces:
        while not (path.exists() and path.read_text()):
            time.sleep(0.05)
        os.kill(aces.pid, number)
        # The pipe closes only once pytest has gone too.
        aces.communicate(timeout=100)
    assert aces.returncode in (-number, 128 + number)


def test_a_failure_of_git_is_no_empty_change(project):
    project.commit("main", {".gitattributes": "*.bin filter=big", "a.bin": "1"}).commit("work")
    project.git("config", "filter.big.clean", "no-such-program")
    project.git("config", "filter.big.required", "true")
    with pytest.raises(AcesError, match="git diff failed"):
        git.Ref.base(project.write({"a.bin": "2"}).root, "main").differences()


def test_an_old_file_is_read_through_its_filter_and_a_lost_one_is_an_error(project):
    project.commit("main", {".gitattributes": "*.bin filter=big"})
    project.git("config", "filter.big.clean", "tr a-z A-Z")
    project.git("config", "filter.big.smudge", "tr A-Z a-z")
    base = git.Ref(project.commit("main", {"a.bin": "old", "b.py": "B"}).root, "main")
    assert base.read_all(["a.bin", "none"]) == {"a.bin": b"old", "none": None}
    name = project.git("rev-parse", "main:b.py").strip()
    (project.root / ".git/objects" / name[:2] / name[2:]).unlink()
    with pytest.raises(AcesError, match=r"git cannot read b\.py"):
        base.read("b.py")


def test_on_the_default_branch_the_change_starts_at_what_was_pushed(project):
    assert git.default_ref(project.commit("main").root) == "HEAD"
    project.git("update-ref", "refs/remotes/origin/main", "HEAD")
    assert git.default_ref(project.commit("main", SHOP).root) == "origin/main"


def test_each_file_outside_our_reach_is_named(project):
    before = {
        "Makefile": "t:\n\tpytest\n",
        "ci.yml": "run: pytest\n",
        "test_a.py": TEST,
        "e.py": "",
    }
    after = {
        "Makefile": "t:\n\tpytest -k a\n",
        "ci.yml": "run: pytest\nx: 1\n",
        "a.sql": "",
        "A.md": "",
    }
    project.commit("main", before).commit("work", {"test_a.py": None})
    (project.root / "test_a.py").symlink_to("e.py")
    change = Change.since(project.write(after).root, git.Ref.base(project.root, "main"))
    why = dict(account.unjudged_files(change))
    assert why.keys() == {*after, "test_a.py"} and why["ci.yml"] == why["a.sql"]
    assert len(set(why.values())) == 4
    assert [finding.kind for finding in account.links_among_tests(change)] == ["not-judged"]


@pytest.mark.parametrize(
    ("path", "text", "bears_on_others"),
    [
        ("conftest.py", "import shop\nshop.fee = abs", True),
        ("conftest.py", "_ = setattr(shop, 'fee', abs)", True),
        ("conftest.py", "def pytest_runtest_protocol(): return True", True),
        ("conftest.py", "pytest_plugins = ['mine']", True),
        ("test_a.py", "sys.modules['shop'] = Mock()", True),
        ("pytest.ini", "[pytest]\naddopts = -p mine", True),
        ("conftest.py", "'Docs.'\nimport pytest\n@pytest.fixture\ndef cart(): return []", False),
        ("test_a.py", "ROWS = load()\nif __name__ == '__main__': main()", False),
    ],
)
def test_what_may_bear_on_tests_that_do_not_name_it(project, path, text, bears_on_others):
    assert bool(changed_surroundings(change_of(project, {}, {path: text}))) == bears_on_others


@pytest.mark.parametrize(
    ("old", "new", "renames", "altered"),
    [
        (CODE, CODE.replace("fee", "cost"), {"fee": "cost"}, []),
        (CODE, HIDDEN["shop.py"].replace("fee", "cost"), {"fee": "cost"}, ["shop.py::cost"]),
        ("A = 1\ndef f(): return A", "B = 1\ndef f(): return B", {"A": "B"}, []),
        (CODE, "def greet(days):\n    print('hello')\n    yield days.name", {}, []),
    ],
    ids=["function", "function with a bug", "constant", "another function in its place"],
)
def test_renames_are_followed(project, old, new, renames, altered):
    code = ChangedCode(change_of(project, {"shop.py": old}, {"shop.py": new}), ["shop.py"])
    assert (code.renames, sorted(code.altered)) == (renames, altered)
