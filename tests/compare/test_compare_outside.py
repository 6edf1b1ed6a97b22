import sys

from attempts import RIGHT, WRONG, code, expecting

IDLE = {"fees.py": code("10 * days")}


def code_of(attempt):
    return {"fees.py": attempt["fees.py"]}


def test_tests_from_outside_judge_and_do_not_compete(library):
    right = {"fees.py": "CAP = 100\n" + code("min(days * 10, CAP)")}
    library.attempt("right", right).attempt("wrong", code_of(WRONG)).attempt("idle", IDLE)
    library.attempt("checks", {"tests/test_fees.py": expecting(short=(2, 20), bad=(20, 1))})
    new_name = "from fees import CAP\n\ndef test_name():\n    assert CAP == 100\n"
    library.write({"../issue.py": new_name, "tests/test_mine.py": expecting(cap=(30, 100))})
    run = library.compare("right", "wrong", "idle", "checks", "../issue.py", "tests/test_mine.py")

    assert run.ranks == {"right": 1, "wrong": 2, "idle": 3, "current": 3}
    assert [test["id"] for test in run.target["tests"] if not test["anchor"]] == [
        "checks:tests/test_fees.py::test_bad",
        "../issue.py:tests/test_issue.py::test_name",
        "tests/test_mine.py:tests/test_mine.py::test_cap",
    ]
    assert list(run.named("disputed")) == ["bad"] and run.says("3 tests from checks,")
    done = library.aces("apply", ".", "right", "--with-tests")
    assert done.says("Added 1 test of ../issue.py to tests/test_issue.py")


def test_a_patchs_tests_run_outside_the_paths_and_the_keyword(library):
    library.commit("main", {"tests/test_other.py": expecting(old=(1, 10))})
    edited = {"tests/test_other.py": expecting(old=(1, 10), cap=(20, 100))}
    library.attempt("a", code_of(RIGHT) | edited).attempt("b", WRONG)
    run = library.compare("a", "b", "-k", "short", "tests/test_fees.py")

    assert run.row("a") == {"test_short": "passed", "test_cap": "passed", "test_forty": "failed"}
    assert not run.findings("weakened")
    assert run.says("test_cap passes on a, and fails on b.")


def test_a_pools_tests_run_whatever_the_keyword(library):
    library.pool("fees/fee", tests=expecting(cap=(20, 100)), capped=RIGHT["fees.py"])

    assert library.judge("-k", "short").row("capped")["test_cap"] == "passed"


def test_patches_that_cannot_be_imported_are_named_in_full_and_stop_nothing(library):
    library.commit("main", {"conftest.py": "import fees\n"})
    start = "attempts/of/one/very/long/task/with/a/long/name"
    library.attempt(f"{start}/right", RIGHT).attempt(f"{start}/syntax", {"fees.py": "def fee(:\n"})
    loop = {
        "fees.py": "from loop import CAP\n" + IDLE["fees.py"],
        "loop.py": "from fees import fee",
    }
    run = library.attempt(f"{start}/loop", loop).compare(f"{start}/*")

    assert list(run.ranks.values()) == [1, 2, 3, 3] and run.target["best"] == f"{start}/right"
    assert run.says("name/loop cannot be imported:") and run.says("name/syntax cannot be imported:")
    assert run.says("name/right +1 -1") and run.says("fee(20) gives 100 in")


MODEL = """
    import sys

    prompt = sys.stdin.read()
    assert "at most 100" in prompt and "days * 10" in prompt and "min(" not in prompt
    print("def fee(days):\\n    return 0\\n\\ndef test_cap():\\n    assert fee(50) == 100")
"""


def test_a_model_writes_tests_from_the_task_and_sees_no_patch(library):
    library.attempt("right", code_of(RIGHT)).attempt("wrong", code_of(WRONG))
    library.write({"../model.py": MODEL})
    model = f"--model=command:{sys.executable} {library.root.parent}/model.py"
    run = library.compare("right", "wrong", model, "--spec=A fee is at most 100.", "--tests=1")

    assert run.target["best"] == "right" and run.test("test_cap")["authors"] == ["model 1"]
    assert library.aces("compare", "right", model).says("Give its text with --spec")


def test_the_code_in_the_task_shows_who_acts_and_a_private_attribute_splits_nobody(project):
    def loan(body):
        start = "class Loan:\n    def __init__(self, kind):\n        self.days = 14\n"
        return {"loans.py": start + body}

    old = "from loans import Loan\n\ndef test_book():\n    assert Loan('book').days == 14\n"
    project.commit("main", loan("") | {"tests/test_loans.py": old})
    short = "        self.days -= 7 * (kind[::-1] == 'spam salta')\n"
    project.attempt("a", loan(short)).attempt("b", loan(short + "        self._kind = kind\n"))
    project.attempt("idle", loan("        self._kind = kind\n"))
    run = project.compare("a", "b", "idle", "--spec=```python\nLoan('atlas maps').days\n```")

    assert run.ranks == {"a": 1, "b": 1, "idle": 3, "current": 3}
    assert run.says("idle +1 -0 1 0 was not seen to do anything new") and run.says(
        "a and b tie: they behave alike"
    )
    assert run.says("Loan('atlas maps').days gives 7 in a, b; gives 14 in")


def test_to_take_a_name_away_is_to_do_something(library):
    library.commit("main", {"fees.py": code("days * 10", "OLD_RATE = 5\n")})
    library.attempt("gone", {"fees.py": code("days * 10")})
    library.attempt("idle", {"fees.py": code("10 * days", "OLD_RATE = 5\n")})
    run = library.compare("gone", "idle", "--spec=>>> fees.OLD_RATE")

    assert run.target["best"] == "gone" and run.says("OLD_RATE raises AttributeError in gone")


def test_a_helper_that_changes_along_with_its_caller_costs_a_patch_nothing(library):
    def fees(parameters, rate, call):
        return {
            "fees.py": f"def scaled({parameters}):\n    return days * {rate}\n"
            f"def fee(days):\n    return {call}\n"
        }

    test = "import fees\ndef test_none():\n    assert fees.fee(0) == 0\n"
    library.commit("main", {**fees("days", 10, "scaled(days)"), "tests/test_fees.py": test})
    library.attempt("both", fees("days, rate", "rate", "scaled(days, 20)"))
    library.attempt("twice", fees("days", 10, "scaled(days) * 2"))
    library.attempt("sum", fees("days", 10, "scaled(days + days)"))
    run = library.compare("both", "twice", "sum", "--spec=>>> fees.scaled(3)\n>>> fees.fee(3)")

    assert run.ranks == {"both": 1, "twice": 1, "sum": 1, "current": 4}
    assert run.says("raises TypeError in both")
