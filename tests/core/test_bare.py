"""Tests with no fixture skip two phases on the fast path. That must change no cell."""

import pytest

ODD = """
    import os, threading, warnings, pytest
    from m import f

    class Noisy:
        def __del__(self): raise ValueError

    def test_first(): assert f() == 1
    def test_passes(): assert f() == 1
    def test_fails(): assert f() == 2
    def test_skips(): pytest.skip("no")
    def test_after_a_skip(): assert f() == 1
    def test_xfails(): pytest.xfail("no")
    def test_again(): assert f() == 1
    def test_exits(): raise SystemExit
    def test_returns(): return f()
    def test_warns(): warnings.warn("old", DeprecationWarning)
    def test_makes_warnings_errors(): warnings.simplefilter("error")
    def test_is_not_affected(): warnings.warn("mine", UserWarning)
    def test_finalizer(): Noisy()
    def test_finalizer_then_failure(): Noisy(); assert f() == 2
    def test_is_not_blamed(): assert f() == 1
    def test_knows_its_name(): assert "test_knows_its_name" in os.environ["PYTEST_CURRENT_TEST"]
    async def test_async(): assert f() == 1
    @pytest.mark.skip
    def test_marked(): assert f() == 2
    def test_last(): assert f() == 1
"""


def rows_on_both_paths(project):
    project.write({"m.py": "def f(): return 1"}).pool("m/f", ODD, b="def f(): return 2")
    fast = project.settings("audit = false").judge()
    reference = project.settings("audit = false\nfork = false").judge()
    assert fast.report["path"] == "fast"
    assert fast.target["matrix"] == reference.target["matrix"]
    return fast.row("current")


@pytest.mark.parametrize(("filters", "warned"), [("default", "passed"), ("error", "failed")])
def test_odd_tests_end_as_on_the_reference_path(project, filters, warned):
    project.write({"pytest.ini": f"[pytest]\npythonpath = .\nfilterwarnings = {filters}\n"})
    row = rows_on_both_paths(project)
    assert row["test_warns"] == row["test_finalizer"] == warned
    assert row["test_is_not_blamed"] == row["test_knows_its_name"] == "passed"
    assert row["test_skips"] == row["test_xfails"] == row["test_marked"] == "skipped"


def test_a_package_that_cannot_be_set_up_stops_every_test(project):
    project.write({"tests/__init__.py": "def setup_module(): raise OSError"})
    assert set(rows_on_both_paths(project).values()) == {"error", "skipped"}


def test_a_conftest_still_sees_every_phase(project):
    hook = "def pytest_runtest_setup(item): assert item.name != 'test_passes'"
    project.write({"tests/conftest.py": hook})
    assert rows_on_both_paths(project)["test_passes"] == "error"
