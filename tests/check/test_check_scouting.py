"""The user's own run tells which tests a change concerns, and the others do not run again."""

import pytest

#: Each run of it leaves a line. A worker may write there too.
BYSTANDERS = """
    import os, pytest
    @pytest.mark.parametrize("n", range(9))
    def test_other(n):
        with open(os.environ["RUNS"], "a") as file:
            file.write("ran\\n")
"""
OLD = "import functools\ndef fee(days):\n    return days\n"
NEW = "import functools\ndef fee(days):\n    return days * 20\n"
#: It notices no mutant of the factor. Where the suite has a test that does, there is no gap.
WEAK = "import m\ndef test_none(): assert m.fee(0) == 0\n"
CACHE = "import functools, m\n@functools.cache\ndef total(): return m.fee(2)\n"
CHILD = "import m; assert m.fee(2) in (2, 40)"

#: The other files of each project, and whether the whole suite has to run again.
PROJECTS = {
    "a call": ({"test_z.py": "import m\ndef test_z(): assert m.fee(2) in (2, 40)"}, False),
    "a subprocess": (
        {
            "test_z.py": "import subprocess, sys\n"
            f"def test_z(): subprocess.check_call([sys.executable, '-c', {CHILD!r}])"
        },
        True,
    ),
    "an import": (
        {"test_z.py": "import m\nFEE = m.fee(2)\ndef test_z(): assert FEE in (2, 40)"},
        True,
    ),
    "a shared fixture": (
        {
            "test_z.py": "import m, pytest\n@pytest.fixture(scope='module')\n"
            "def fee(): return m.fee(2)\ndef test_y(fee): pass\n"
            "def test_z(fee): assert fee in (2, 40)"
        },
        True,
    ),
    "a cache": (
        {
            "totals.py": CACHE,
            "test_y.py": "import totals\ndef test_y(): totals.total()",
            "test_z.py": "import totals\ndef test_z(): assert totals.total() in (2, 40)",
        },
        True,
    ),
}


def checked(project, files, *flags, change=None):
    runs = project.root.with_name("runs")
    runs.touch()
    project.env["RUNS"] = str(runs)
    project.settings(f'allow-write = "{runs}"')
    project.commit("main", {"m.py": OLD, "test_m.py": WEAK, "test_others.py": BYSTANDERS, **files})
    run = project.commit("work", {"m.py": NEW, **(change or {})}).check(*flags)
    return run, len(runs.read_text().split()) > 9


@pytest.mark.parametrize("way", PROJECTS)
def test_a_test_that_catches_a_mutant_is_found_however_it_gets_the_result(project, way):
    files, needs_all = PROJECTS[way]
    run, ran_all = checked(project, files)
    # The one survivor takes the change back.
    assert set(run.named("changed")) == {"fee"} and not run.findings("gap")
    assert run.report["mutants"]["caught"] == 3 and ran_all == needs_all


@pytest.mark.parametrize("flags", [(), ("-n2", "--cov=m")], ids=["alone", "xdist and coverage"])
def test_findings_need_no_second_run_of_the_suite(project, flags):
    project.env["PYTEST_PLUGINS"] += ",xdist.plugin,pytest_cov.plugin"
    test = "import m\ndef test_two(): assert m.fee(2) {}"
    change = {"test_z.py": test.format("> 0"), "README.md": "", "new.py": "def unused(): return 1"}
    run, ran_all = checked(project, {"test_z.py": test.format("== 2")}, *flags, change=change)
    assert set(run.named("weakened")) == {"two"} and set(run.named("changed")) == {"fee"}
    assert set(run.named("gap")) == {"unused"}
    assert run.report["change"]["old_tests"] == ["test_z.py::test_two"] and not ran_all


@pytest.mark.parametrize(
    "change",
    [{"conftest.py": "X = 1"}, {"m.py": f"{NEW}LIMIT = 3"}, {"rates.txt": "2"}],
    ids=["conftest", "constant", "data that is read"],
)
def test_the_whole_suite_is_surveyed_where_any_test_may_be_concerned(project, change):
    files = {"rates.txt": "1", "test_rates.py": "def test_rates(): assert open('rates.txt').read()"}
    assert checked(project, files, change=change)[1]


def test_a_first_check_does_not_say_that_it_used_the_cache(project):
    change = {"test_z.py": "import m\ndef test_two(): assert m.fee(2) == 40"}
    assert checked(project, {}, "-v", change=change)[0].says("executed, 0 from the cache")
    assert project.check("-v").says("Cells: 0 executed")


@pytest.mark.parametrize(
    ("check", "flags", "status", "is_excused"),
    [
        ("not m.fee.__code__.co_names", (), 0, True),
        ("not m.fee.__code__.co_names", ("-x",), 1, True),
        ("m.fee(2) == 2", (), 1, False),
    ],
    ids=["ours", "ours, and the run was cut short", "the project's"],
)
def test_a_failure_is_confirmed_without_the_look_ups(project, check, flags, status, is_excused):
    run, _ = checked(project, {"test_z.py": f"import m\ndef test_z(): assert {check}"}, *flags)
    assert (run.status, not run.report["failing"]) == (status, is_excused)
    assert run.says("is not counted") == is_excused
