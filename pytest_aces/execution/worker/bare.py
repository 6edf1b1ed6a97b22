"""Skip the set-up and teardown phases where they provably have nothing to do.

Most generated tests take no fixture, and the two empty phases cost them more than the call.
"""

from __future__ import annotations

from collections.abc import Sequence

import pytest

from pytest_aces.execution.worker import internals


def find_bare(config: pytest.Config, items: Sequence[pytest.Item]) -> set[pytest.Item]:
    """The tests with no fixture or mark, between two that open and close their file for them."""
    if _is_watched(config):
        return set()
    return {
        item
        for before, item, after in zip(items, items[1:], items[2:], strict=False)
        if type(item) is pytest.Function and before.parent is item.parent is after.parent
        if not item.fixturenames and not any(item.iter_markers())
    }


def run_bare(item: pytest.Item, following: pytest.Item | None) -> None:
    hook = item.ihook
    call = pytest.CallInfo.from_call(
        lambda: hook.pytest_runtest_call(item=item),
        when="call",
        reraise=(pytest.exit.Exception, KeyboardInterrupt),
    )
    if call.excinfo:
        hook.pytest_runtest_logreport(report=hook.pytest_runtest_makereport(item=item, call=call))
        # Exceptions in threads and finalizers are still waiting, and would hit the next test.
        internals.call_and_report(item, "teardown", nextitem=following)


def _is_watched(config: pytest.Config) -> bool:
    """Whether anyone but pytest and us has a say in how tests are run."""
    return any(
        not impl.function.__module__.startswith(("_pytest.", "pytest_aces."))
        for impl in internals.implementations(config, "pytest_runtest_", "pytest_exception_")
    )
