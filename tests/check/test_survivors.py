import pytest

from pytest_aces.check.audit.survivors import find_survivors
from pytest_aces.core.matrix import Cell, Outcome
from pytest_aces.execution.report import Report

TEST = "test_shop.py::test_smoke"


@pytest.mark.parametrize(
    ("when_idle", "survives", "is_untried"),
    [
        (Cell(Outcome.PASSED), True, False),
        (Cell(Outcome.FAILED, "assert None == 3"), False, False),
        # A wrong body can break the import of the test's file.
        (None, False, True),
    ],
)
def test_a_test_that_could_not_run_is_told_from_one_that_noticed(when_idle, survives, is_untried):
    def run(overlay, way, tests):
        cell = when_idle if way == "idle" else Cell(Outcome.PASSED)
        return Report(cells={TEST: cell} if cell else {})

    found = find_survivors({}, [TEST], run)
    assert (TEST in found.idle, TEST in found.untried) == (survives, is_untried)
