"""Odd tests end on the fast path as they do on the reference path."""

import json

import pytest

ODD = """
    import logging, os, sys, threading, unittest, warnings, pytest
    from m import f

    class Noisy:
        def __del__(self): raise ValueError

    def in_a_thread():
        thread = threading.Thread(target=lambda: 1 / 0)
        thread.start()
        thread.join()

    def descend(n): return n and descend(n - 1)

    def test_first(): assert f() == 1
    def test_passes(): assert f() == 1
    def test_fails(): assert f() == 2
    def test_long_values(): assert "a" * 500 == "b" * 500 * f()
    def test_skips(): pytest.skip("no")
    def test_after_a_skip(): assert f() == 1
    def test_skips_like_unittest(): raise unittest.SkipTest("no")
    def test_xfails(): pytest.xfail("no")
    def test_again(): assert f() == 1
    def test_exits(): raise SystemExit
    def test_returns(): return f()
    def test_warns(): warnings.warn("old", DeprecationWarning)
    def test_makes_warnings_errors(): warnings.simplefilter("error")
    def test_is_not_affected(): warnings.warn("mine", UserWarning)
    def test_finalizer(): Noisy()
    def test_finalizer_then_failure(): Noisy(); assert f() == 2
    def test_thread(): in_a_thread()
    def test_is_not_blamed(): assert f() == 1
    def test_takes_away_the_output(): sys.stdout = None
    def test_has_it_back(): sys.stdout.write("x")
    def test_closes_a_descriptor(): os.close(1)
    def test_has_that_back(): os.write(1, b"x")
    def test_logs_badly(): logging.getLogger("x").error("%d", "x")
    def test_counts_handlers(): assert len(logging.root.handlers) == 0
    def test_cuts_a_logger_off(): logging.getLogger("y").propagate = False
    def test_logs_badly_there(): logging.getLogger("y").error("%d", "x")
    def test_reads_the_keyboard(): input()
    def test_recurses_far(): descend(940)
    def test_recurses_too_far(): descend(970)
    def test_knows_its_name(): assert "test_knows_its_name" in os.environ["PYTEST_CURRENT_TEST"]
    def test_last(): pytest.fail("no")
"""
DEMANDING = """
    async def test_async(): assert f() == 1
    @pytest.mark.skip
    def test_marked(): assert f() == 2
    @pytest.mark.parametrize("n", [1, 2])
    def test_cases(n): assert f() == n
    def test_after_cases(): assert f() == 1
    def test_fixture(tmp_path): assert tmp_path.is_dir()
"""
PLAIN = "".join(f"def test_{name}(): assert f() == 1\n" for name in ("a", "b", "c", "d"))


def row_on_both_paths(project, tests, *args):
    project.write({"m.py": "def f(): return 1"}).pool("m/f", tests, b="def f(): return 2")
    seen = []
    for fork in ("false", "true"):
        run = project.settings(f"audit = false\nfork = {fork}").judge(*args)
        (saved,) = (project.root / ".aces/.state/matrices").iterdir()
        matrix = json.loads(saved.read_bytes())
        cells = [[matrix["cells"][n] for n in row["cells"]] for row in matrix["rows"]]
        seen.append((matrix["columns"], cells))
    assert run.report["path"] == "fast"
    assert seen[0] == seen[1]
    return run.row("current")


@pytest.mark.parametrize(("filters", "warned"), [("default", "passed"), ("error", "failed")])
def test_odd_tests_end_as_on_the_reference_path(project, filters, warned):
    project.write({"pytest.ini": f"[pytest]\npythonpath = .\nfilterwarnings = {filters}\n"})
    row = row_on_both_paths(project, ODD + DEMANDING)
    assert row["test_warns"] == row["test_finalizer"] == row["test_thread"] == warned
    assert row["test_is_not_blamed"] == row["test_knows_its_name"] == "passed"
    assert row["test_has_it_back"] == row["test_has_that_back"] == "passed"
    assert (row["test_recurses_far"], row["test_recurses_too_far"]) == ("passed", "failed")
    assert row["test_logs_badly"] == "failed"
    assert row["test_skips"] == row["test_xfails"] == row["test_skips_like_unittest"] == "skipped"


def test_a_test_finds_only_its_own_output(project):
    body = "print(1); assert sys.stdout.getvalue() == '1\\n'"
    tests = "import m, sys\n" + "".join(f"def test_{n}(): {body}\n" for n in "abc")
    assert list(row_on_both_paths(project, tests, "--capture=sys").values()) == ["passed"] * 3


def test_a_package_that_cannot_be_set_up_stops_every_test(project):
    project.write({"tests/__init__.py": "def setup_module(): raise OSError"})
    assert set(row_on_both_paths(project, ODD).values()) == {"error"}


def test_a_conftest_still_sees_every_phase(project):
    hook = "def pytest_runtest_setup(item): assert item.name != 'test_passes'"
    project.write({"tests/conftest.py": hook})
    assert row_on_both_paths(project, ODD)["test_passes"] == "error"


def test_marks_and_ids_select_among_a_pools_tests_and_keywords_do_not(project):
    tests = f"import pytest\nfrom m import f\n{PLAIN}@pytest.mark.xfail\ndef test_e(): f()"
    options = [
        "-k=not test_b",
        "-m=not xfail",
        "--deselect=.aces/m/f/tests/test_generated.py::test_a",
    ]
    assert list(row_on_both_paths(project, tests, *options)) == ["test_b", "test_c", "test_d"]


LAYOUT = """
    from helpers import test_imported
    from m import f
    def test_a(): assert f() == 1
    def test_twice(): assert f() == 1
    class TestBetween:
        def test_method(self): assert f() == 1
    def test_b(): assert f() == 2
    def test_c(): assert ready
    def setup_module(): global ready; ready = True
    def test_twice(): assert f() == 2
    test_alias = test_a
    def test_hidden(): assert f() == 2
    test_hidden.__test__ = False
"""


@pytest.mark.parametrize(
    "setting", ["", "python_functions = test_ setup_", "collect_imported_tests = false"]
)
def test_the_same_tests_are_found_in_the_same_order(project, setting):
    ini = f"[pytest]\npythonpath = .\n{setting}\n"
    project.write({"pytest.ini": ini, "helpers.py": "def test_imported(): pass"})
    row = row_on_both_paths(project, LAYOUT)
    assert (row["test_c"], row["test_twice"], row["test_alias"]) == ("passed", "failed", "passed")
    assert "test_hidden" not in row


@pytest.mark.parametrize(
    ("reader", "is_loaded_ahead"),
    [("None", True), ("os.environ.get('MODE')", False), ("dict(os.environ).get('MODE')", False)],
)
def test_a_library_is_loaded_ahead_unless_it_reads_what_the_project_sets(
    project, reader, is_loaded_ahead
):
    library = f"import os\nMODE, PID = {reader}, os.getpid()"
    conftest = "import os\nos.environ['MODE'] = 'test'\nimport library\nassert os.environ['MODE']"
    tests = f"""
        import os, library, m
        def test_mode(): assert m.f() and library.MODE == {reader}
        def test_ahead(): assert m.f() and library.PID != os.getpid()
    """
    project.installing({"library.py": library}).settings("audit = false")
    project.write({"conftest.py": conftest, "m.py": "def f(): return 1", "test_m.py": "import m"})
    row = project.pool("m/f", tests).judge().row("current")
    assert row == {"test_mode": "passed", "test_ahead": "passed" if is_loaded_ahead else "failed"}
