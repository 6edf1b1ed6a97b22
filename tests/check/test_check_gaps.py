import json
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest

import pytest_aces

SCHEMA = json.loads((Path(pytest_aces.__file__).parent / "reports/report.schema.json").read_text())
EXAMPLE = Path(__file__).parents[2] / "examples" / "branch"
TICKETS = """
    FREE_BELOW = 4

    def price(age):
        if age < FREE_BELOW:
            return 0
        return _rate(age) * 100

    def _rate(age):
        return 5 if age >= 65 else 9

    def refund(paid):
        fee = 50
        return paid - fee
"""
TESTS = """
    import tickets

    def test_prices():
        assert tickets.price(1) == 0
        assert tickets.price(30) == 900
        assert tickets.price(80) == 500
"""


@pytest.fixture
def tickets(project):
    return project.commit("main").commit("work", {"tickets.py": TICKETS, "test_tickets.py": TESTS})


def test_gaps_come_with_tests_that_review_adds_and_that_close_them(tickets):
    run = tickets.check("-v", "--aces-sarif=../aces.sarif", "--aces-markdown=../aces.md")
    jsonschema.validate(run.report, SCHEMA)
    gaps = {gap["line"]: gap for gap in run.findings("gap")}
    assert gaps.keys() == {1, 4, 9, 12} and run.status == 0
    assert gaps[12]["reason"] == "No test runs refund." and list(gaps)[-1] == 12
    assert run.says("No test runs refund. + raise AssertionError fee = 50")
    # A private function is tested through the one that the tests call.
    assert gaps[9]["suggestion"] == (
        "import tickets\n\n\ndef test_price_65():\n    assert tickets.price(65) == 500\n"
    )
    assert "+    return 5 if age > 65 else 9\n" in gaps[9]["mutant"]
    assert run.says("It pins what the code does now, so confirm the value")
    assert "tickets.price(65) == 500" in (tickets.root.parent / "aces.md").read_text()
    (sarif,) = json.loads((tickets.root.parent / "aces.sarif").read_text())["runs"]
    assert [result["ruleId"] for result in sarif["results"]] == ["gap"] * 4

    assert tickets.aces("review", "--add-test=tickets.py:9").says("+def test_price_65():")
    assert tickets.aces("review", "--add-test=tickets.py:9").says("has that test already")
    assert tickets.aces("review", "--add-test=tickets.py:2").says("No test was suggested")
    tickets.aces("review", stdin="y\ny\n")
    again = tickets.check()
    assert again.status == 0 and len(again.report["change"]["tests"]) >= 3
    assert {gap["mutant"] for gap in again.findings("gap")}.isdisjoint(
        gaps[line]["mutant"] for line in (1, 4, 9)
    )


@pytest.mark.parametrize(("letters", "is_suggested"), [("list", True), ("set", False)])
def test_no_suggestion_pins_the_order_of_a_set(project, letters, is_suggested):
    code = f"def pattern():\n    return ''.join({letters}('abcdef')) + '$'\n"
    tests = "import lib\n\ndef test_it():\n    assert 'a' in lib.pattern()\n"
    project.env.pop("PYTHONHASHSEED", None)
    run = project.write({"lib.py": code, "test_lib.py": tests}).judge("--aces-mutate=lib.py")
    (gap,) = run.findings("gap")
    assert bool(gap["suggestion"]) == is_suggested and "found no input" not in gap["reason"]


def test_an_accepted_gap_stays_accepted_when_its_line_moves(tickets):
    assert tickets.check("--aces-fail-on=gap", "--aces-update-baseline").status == 0
    tickets.write({"tickets.py": "\n    # Moved.\n" + TICKETS.replace("fee = 50", "fee = 60")})
    run = tickets.check("--aces-fail-on=gap")
    assert [gap["code"] for gap in run.findings("gap") if gap["accepted"] is None] == ["fee = 60"]
    assert run.status == 1
    tickets.aces("review", "--accept-finding=tickets.py:14", "--reason=Soon gone.")
    assert tickets.check("--aces-fail-on=gap").status == 0


def test_mutate_names_code_without_git_and_a_budget_says_what_is_left(project):
    project.write({"tickets.py": TICKETS, "test_tickets.py": TESTS})
    run = project.judge("--aces-mutate=tickets.py::_rate")
    assert [gap["line"] for gap in run.findings()] == [9] and run.report["change"] is None
    tried = run.report["mutants"]["tried"]
    run = project.judge("--aces-mutate=tickets.py::_rate", "--aces-budget=0")
    assert run.report["mutants"] == {
        "tried": 0,
        "caught": 0,
        "left": tried,
        "unclear": 0,
        "skipped": 0,
    }
    assert run.says(f"The budget left {tried} untried")
    assert project.judge("--aces-mutate=ticket.py").says("Did you mean tickets.py?")


INDIRECT = {
    "lib.py": """
        import functools

        def _at_import():
            return 41

        ANSWER = _at_import()

        @functools.cache
        def cached():
            return _behind_cache()

        def _behind_cache():
            return 7

        def in_fixture():
            return 9

        def in_child():
            return 11

        def adder(n):
            def add(m):
                return n + m
            return add

        add_three = adder(3)

        def spin(n):
            while n:
                n -= 1
            return n
    """,
    "test_a.py": """
        import pytest, lib

        @pytest.fixture(scope="module")
        def shared():
            return lib.in_fixture()

        def test_warms(shared):
            lib.cached()

        def test_shared(shared):
            assert shared == 9
    """,
    "test_b.py": """
        import subprocess, sys
        from lib import *

        def test_answer():
            assert ANSWER == 41

        def test_cached():
            assert cached() == 7

        def test_child():
            code = "import lib; assert lib.in_child() == 11"
            subprocess.run([sys.executable, "-c", code], check=True)

        def test_closure():
            assert add_three(2) == 5

        def test_spin():
            assert spin(3) == 0
    """,
}


def test_a_test_that_gets_a_value_indirectly_still_catches_its_mutants(project):
    run = project.write(INDIRECT).judge("--aces-mutate=.")
    assert not run.findings()
    assert run.report["mutants"]["caught"] == run.report["mutants"]["tried"] >= 12


def test_a_test_that_fails_alone_does_not_pass_for_a_catch(project):
    tests = """
        import json, lib

        def test_prepares():
            json.prepared = True

        def test_needs_that():
            assert json.prepared and lib.big(100)
    """
    project.write({"lib.py": "def big(n):\n    return n > 10\n", "test_lib.py": tests})
    run = project.judge("--aces-mutate=lib.py")
    assert run.report["mutants"] == {"tried": 4, "caught": 2, "left": 0, "unclear": 0, "skipped": 0}


@pytest.mark.parametrize("flags", [(), ("--continue-on-collection-errors",)])
def test_no_gap_is_claimed_while_a_test_file_cannot_be_collected(tickets, flags):
    run = tickets.write({"test_refund.py": "import nowhere\n"}).check(*flags)
    assert run.status != 0 and not run.findings()
    assert run.says("No mutants were tried, since the tests in test_refund.py might catch them")


@pytest.mark.parametrize("way", ["imports an installed copy of", "uses"])
def test_code_that_the_tests_get_from_elsewhere_has_no_gaps_and_does_not_pass(project, way):
    code = "def twice(n):\n    return n * 2\n"
    tests = "import lib\n\ndef test_it():\n    assert lib.twice(2) == 4\n"
    project.commit("main").commit("work", {"src/lib.py": code, "tests/test_lib.py": tests})
    early = {"early.pth": f"{project.root / 'src'}\nimport lib\n"}
    run = project.installing(early if way == "uses" else {"lib.py": code}).check()
    assert run.status == 1 and not run.findings()
    assert run.says(f"your suite {way} src/lib.py")


def test_the_example(project):
    project.env["PATH"] = f"{Path(sys.executable).parent}:{project.env['PATH']}"
    done = subprocess.run([EXAMPLE / "run"], env=project.env, capture_output=True, text=True)
    # A slow machine adds lines of progress.
    lines = [line for line in done.stdout.splitlines() if not line.startswith("aces: ")]
    assert done.returncode == 1 and len(lines) < 45
    assert "weakened: tests/test_library.py:8 test_the_fee_is_capped" in lines
    assert "vacuous: tests/test_library.py:16 test_is_child" in lines
    assert "gap: library.py:11 is_child" in lines


def test_the_default_budget_is_a_count_and_a_function_with_enough_gaps_gets_no_more(project):
    steps = "".join(f"    total += n * {k}\n" for k in range(2, 12))
    code = f"def f(n):\n    total = 0\n{steps}    return total\n"
    tests = "import m\ndef test_f(): assert m.f(0) == 0"
    project.commit("main").commit("work", {"m.py": code, "test_m.py": tests})
    one, three = (project.check(f"--aces-workers={n}", "--aces-no-cache") for n in (1, 3))
    assert (one.report["mutants"], one.findings()) == (three.report["mutants"], three.findings())
    counts = one.report["mutants"]
    assert (len(one.findings("gap")), counts["left"]) == (3, 0) and counts["tried"] <= 16


def test_code_that_nests_too_deeply_is_named_and_the_rest_is_judged(project):
    chain = "".join(f"    elif n == {k}:\n        return {k}\n" for k in range(1, 400))
    files = {
        "codes.py": f"def code(n):\n    if n == 0:\n        return 0\n{chain}",
        "ab_test.py": "def arm(user): return user < 50",
        "pytest.ini": "[pytest]\npythonpath = .\ntestpaths = tests",
        "tests/test_it.py": "import ab_test, codes\ndef test(): assert ab_test.arm(codes.code(3))",
    }
    run = project.commit("main").commit("work", files).check()
    assert list(run.report["change"]["unjudged_files"]) == ["codes.py"]
    assert run.status == 0 and run.says("codes.py nests") and set(run.named("gap")) == {"arm"}
