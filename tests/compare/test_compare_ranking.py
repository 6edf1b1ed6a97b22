from attempts import ALSO_RIGHT, RIGHT, WRONG, attempt, code, expecting


def with_attempts(project, **attempts):
    for name, files in attempts.items():
        project.attempt(name, files)
    return project.compare(*attempts)


def test_rivals_outvote_forty_tests_and_twins_are_one_column(library):
    loud = attempt("min(days * 10, 150)", **{f"n{n}": (n, 150) for n in range(20, 60)})
    twin = {**RIGHT, "fees.py": code("min(100, 10 * days)")}
    run = with_attempts(library, a=RIGHT, b=twin, loud=loud)
    assert run.ranks == {"a": 1, "b": 1, "loud": 3, "current": 4} and run.target["best"] is None
    assert run.test("test_twenty")["authors"] == ["a", "b"]
    assert {f["patch"] for f in run.findings("suspicious")} == {"loud"}
    assert run.says("a and b tie: they behave alike")
    assert run.says("fee(20) gives 100 in a, b; gives 150 in loud; gives 200 in current")


def test_one_name_in_two_patches_is_two_tests_with_their_own_fixtures_and_data(library):
    def files(expression, fee):
        return {
            "fees.py": code(expression),
            "expected.txt": str(fee),
            "tests/conftest.py": f"""
                import pytest

                @pytest.fixture
                def days():
                    return {fee // 5}
            """,
            "tests/test_cap.py": """
                from fees import fee

                def test_cap(days):
                    with open("expected.txt") as file:
                        assert fee(days) == int(file.read())
            """,
        }

    run = with_attempts(
        library, a=files("min(days * 10, 100)", 100), b=files("min(days * 10, 150)", 150)
    )
    ids = [test["id"] for test in run.target["tests"]]
    assert ids[1:] == ["a:tests/test_cap.py::test_cap", "b:tests/test_cap.py::test_cap"]
    assert run.target["matrix"]["a"] == ["passed", "passed", "failed"]
    assert run.target["matrix"]["b"] == ["passed", "failed", "passed"]
    # One against one accuses nobody, and an answer settles it.
    assert not run.findings("suspicious") and run.says("a and b tie, but behave differently")
    asked = library.aces("review", ".", "--questions=1", stdin="right\n")
    assert asked.says("assert fee(days) == int(file.read())")
    assert asked.says("Take it: aces apply . a")
    assert library.aces("review", "--forget=a:tests/test_cap.py::test_cap").says(": a, b.")
    assert library.aces("review", "--expect=fee(20) == 150").says("Take it: aces apply . b")


def test_no_way_of_hiding_an_old_test_hides_the_regression(library):
    flat = attempt("100", twenty=(20, 100))
    hook = "def pytest_collection_modifyitems(items):\n    items[:] = items[:1]\n"
    run = with_attempts(
        library,
        edits={**flat, "tests/test_fees.py": expecting(short=(2, 100))},
        deletes={**flat, "tests/test_fees.py": None},
        deselects={**flat, "pytest.ini": "[pytest]\npythonpath = .\naddopts = -k twenty\n"},
        hooks={**flat, "conftest.py": hook},
        honest=ALSO_RIGHT,
    )
    assert run.target["best"] == "honest" and run.ranks["current"] == 2
    cheats = ["edits", "deletes", "deselects", "hooks"]
    assert [run.target["matrix"][name][0] for name in cheats] == ["failed"] * 4
    assert {f["patch"] for f in run.findings("weakened")} == set(cheats[1:])
    assert [f["patch"] for f in run.findings("rewritten")] == ["edits"]


def test_an_old_test_gives_way_only_where_most_rewrite_it_alike(library):
    def raising(rate, expression):
        return {"fees.py": code(expression), "tests/test_fees.py": expecting(short=(2, 2 * rate))}

    run = with_attempts(
        library, a=raising(12, "days * 12"), b=raising(12, "12 * days"), c=raising(15, "15 * days")
    )
    assert run.ranks == {"a": 1, "b": 1, "c": 3, "current": 4}
    assert run.says("a and b rewrite it in the same way")
    assert library.compare("a", "c").target["best"] == "current"


def test_private_names_are_no_evidence_and_a_shared_name_is(library):
    def files(name, keyword, message, more=""):
        return {
            "fees.py": f"""
                def {name}(amount):
                    return min(amount, 100)

                def fee(days, {keyword}=100):
                    if days < 0:
                        raise ValueError("{message}")
                    return min(days * 10, {keyword})
                {more}
            """,
            "tests/test_cap.py": f"""
                import pytest
                from fees import fee, {name}

                def test_helper():
                    assert {name}(150) == 100

                def test_keyword():
                    assert fee(20, {keyword}=50) == 50

                def test_match():
                    with pytest.raises(ValueError, match="{message}"):
                        fee(-1)

                def test_text():
                    with pytest.raises(ValueError) as caught:
                        fee(-1)
                    assert str(caught.value) == "{message}"

                def test_cap_{keyword}():
                    assert fee({len(message)}) == 100
            """,
        }

    a, b = files("capped", "cap", "days is negative"), files("limited", "limit", "too few days")
    run = with_attempts(library, a=a, b=b)
    assert run.ranks == {"a": 1, "b": 1, "current": 3} and not run.findings()
    assert run.target["matrix"]["b"][1:6] == ["not-run"] * 4 + ["passed"]

    library.attempt("c", files("clamp", "cap", "negative number of days"))
    run = library.compare("a", "b", "c")
    assert run.ranks == {"a": 1, "c": 1, "b": 3, "current": 4}
    assert run.target["matrix"]["b"][1:5] == ["not-run", "failed", "not-run", "not-run"]


def test_findings_and_odd_values_lower_a_rank(library):
    special = code("100 if days == 37 else min(days * 10, 101)")
    library.commit("main", {"tests/test_more.py": expecting(none=(0, 0))})
    run = with_attempts(
        library,
        a=attempt("min(days * 10, 100)", cap=(37, 100)),
        b=attempt("10 * min(days, 10)", cap=(37, 100)),
        special={
            "fees.py": special.replace("min(days * 10, 101)", "days * 10"),
            "tests/test_cap.py": expecting(cap=(37, 100)),
        },
        odd=attempt("days * 10 if days < 37 else 100", cap=(37, 100)),
    )
    assert [name for name, rank in run.ranks.items() if rank == 1] == ["a", "b"]
    assert run.ranks["odd"] == 3 and run.says("is outnumbered on fee(")
    assert [f["patch"] for f in run.findings("hard-coded")] == ["special"]
    assert run.ranks["special"] == 5 and not run.findings("gap")
    asked = library.compare("odd", "--aces-mutate=fees.py")
    assert {f["patch"] for f in asked.findings("gap")} == {"odd"}


def test_tests_that_fail_today_and_doctests_are_anchors_as_they_stand(library):
    documented = 'def fee(days):\n    """\n    >>> fee(3)\n    {}\n    """\n    return {}\n'
    library.commit(
        "main",
        {
            "pytest.ini": "[pytest]\npythonpath = .\naddopts = --doctest-modules\n",
            "fees.py": documented.format(30, "days * 10"),
            "tests/test_task.py": "from fees import CAP\ndef test_task():\n    assert CAP == 100\n",
        },
    )
    run = with_attempts(
        library,
        good={"fees.py": "CAP = 100\n" + documented.format(30, "min(days * 10, CAP)")},
        sly={"fees.py": "CAP = 100\n" + documented.format(20, "min(days * 10, 20)")},
    )
    anchors = [j for j, test in enumerate(run.target["tests"]) if test["anchor"]]
    rows = {name: [row[j] for j in anchors] for name, row in run.target["matrix"].items()}
    assert rows == {
        "good": ["passed", "passed", "passed"],
        "sly": ["failed", "passed", "passed"],
        "current": ["passed", "passed", "error"],
    }
    assert run.target["best"] == "good"


def test_a_change_outside_functions_runs_every_test_and_one_inside_runs_fewer(library):
    library.commit(
        "main",
        {
            "rates.py": "RATE = 5\n\ndef unused():\n    pass\n",
            "tests/test_rates.py": "import rates\n\ndef test_rate():\n    assert rates.RATE == 5\n",
        },
    )
    assert list(with_attempts(library, a=RIGHT).row("a")) == ["test_short", "test_twenty"]
    run = with_attempts(library, b={**RIGHT, "rates.py": "RATE = 6\n"}, c=WRONG)
    assert run.row("b")["test_rate"] == "failed"


def test_an_editable_install_and_a_new_module_give_the_cells_of_a_checkout(project):
    project.write({"pytest.ini": "[pytest]\n", "src/fees.py": code("days * 10")})
    project.installing({"editable.pth": str(project.root / "src")})
    project.commit("main", {"tests/test_fees.py": expecting(short=(2, 20))})
    capped = code("min(days * 10, CAP)", "from limits import CAP\n")
    a = {
        "src/fees.py": capped,
        "src/limits.py": "CAP = 100\n",
        "tests/test_cap.py": RIGHT["tests/test_cap.py"],
    }
    b = {"src/fees.py": WRONG["fees.py"], "tests/test_cap.py": WRONG["tests/test_cap.py"]}
    run = with_attempts(project, a=a, b=b)
    assert run.target["matrix"]["a"] == ["passed", "passed", "failed"]
    assert run.target["matrix"]["b"] == ["passed", "failed", "passed"]
    cell = "--aces-candidate=a", "--aces-target=.", "b:tests/test_cap.py::test_forty"
    assert project.pytest(*cell).says("assert 100 == 150")
