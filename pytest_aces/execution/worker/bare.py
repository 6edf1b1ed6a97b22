"""Run the tests that have no fixture and no mark without pytest's three phases.

Most generated tests are such, and the phases cost them ten times the call. Whatever ends in an
unusual way is handed back to pytest.
"""

from __future__ import annotations

import contextlib
import logging
import os
import sys
import threading
import time
import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import pytest

from pytest_aces.execution.worker import internals
from pytest_aces.execution.worker.guests import PoolModule

if TYPE_CHECKING:
    from pytest_aces.execution.worker.light import Test

#: Through these a plugin would have a say in how a test is run.
HOOKS = ("pytest_runtest_", "pytest_exception_", "pytest_assertion_pass", "pytest_warning_")
#: Captured output, logs and warnings pile up for this long at most.
_STRETCH_SECONDS = 0.05
#: About what pytest's hooks add to the stack. Without them a test could recurse deeper.
_SKIPPED_FRAMES = 15
_WITHOUT_SET_UP = (pytest.Session, pytest.Dir, pytest.Module, PoolModule)

# Bound now, since a test may replace them.
_clock, _fstat = time.perf_counter, os.fstat


def needs_nothing(item: object) -> bool:
    return type(item) is pytest.Function and not item.fixturenames and not any(item.iter_markers())


def find_bare(config: pytest.Config, tests: Sequence[Test]) -> set[Test]:
    """Unless all are bare, each lies between two tests that open and close its file for it."""
    if internals.is_watched(config, HOOKS) or not config.pluginmanager.has_plugin("warnings"):
        return set()
    # These put a buffer in sys.stdout, where a test would find what those before it printed.
    if config.getoption("capture", None) in ("sys", "tee-sys"):
        return set()
    plain = {test for test in tests if not isinstance(test, pytest.Item) or needs_nothing(test)}
    above = {node for parent in {t.parent for t in plain} if parent for node in parent.listchain()}
    if len(plain) == len(tests) and all(type(node) in _WITHOUT_SET_UP for node in above):
        return plain
    return {
        test
        for before, test, after in zip(tests, tests[1:], tests[2:], strict=False)
        if before.parent is test.parent is after.parent and test in plain
    }


class Stretch:
    """Bare tests in a row, which share what pytest puts around each test."""

    def __init__(self, as_item: Callable[[Test], pytest.Item]) -> None:
        self._as_item = as_item
        self._exits = contextlib.ExitStack()
        self._surroundings: object = None
        self._deadline = 0.0

    def run(self, test: Test, following: Test | None) -> Exception | None:
        """The exception of an ordinary failure. Any other ending goes to pytest's report hooks."""
        if self._surroundings is None:
            self._begin(self._as_item(test))
        os.environ["PYTEST_CURRENT_TEST"] = f"{test.nodeid} (call)"
        with warnings.catch_warnings(record=True):
            error, strays = _call(test)
            is_ordinary = isinstance(error, Exception) and type(error).__module__ == "builtins"
            if strays or (error is not None and not is_ordinary):
                _reenact(
                    self._as_item(test),
                    self._as_item(following) if following else None,
                    error,
                    strays,
                )
                error, self._deadline = None, 0.0
        if _clock() > self._deadline or _surroundings() != self._surroundings:
            self.end()
        assert error is None or isinstance(error, Exception)
        return error

    def end(self) -> None:
        self._surroundings = None
        self._exits.close()

    def _begin(self, item: pytest.Item) -> None:
        # These set the warning filters, and explain failed comparisons.
        for impl in reversed(item.ihook.pytest_runtest_protocol.get_hookimpls()):
            if impl.wrapper:
                self._exits.enter_context(contextlib.contextmanager(impl.function)(item))  # type: ignore[arg-type]
        self._exits.callback(internals.forget_output, item)
        plugins = item.config.pluginmanager
        if capture := plugins.get_plugin("capturemanager"):
            self._exits.enter_context(capture.item_capture("call", item))
        if logs := plugins.get_plugin("logging-plugin"):
            self._exits.enter_context(internals.catching_logs_of(logs))
        self._surroundings, self._deadline = _surroundings(), _clock() + _STRETCH_SECONDS


def _surroundings() -> object:
    """What pytest puts right after each test. Once a test has changed it, the stretch must end."""
    try:
        streams = [(id(s), getattr(s, "closed", 0)) for s in (sys.stdin, sys.stdout, sys.stderr)]
        files = [_fstat(descriptor).st_ino for descriptor in (0, 1, 2)]
        # pytest's handlers go on each logger that passes nothing further up.
        loggers = logging.root.manager.loggerDict.values()
        ends = [logging.root, *(end for end in loggers if not getattr(end, "propagate", True))]
        return streams, files, logging.root.level, [(end, [*vars(end)["handlers"]]) for end in ends]
    except Exception:
        return object()


#: An exception in a finalizer or a thread: the module and name of its hook, and the argument.
_Stray = tuple[object, str, object]


def _call(test: Test, depth: int = _SKIPPED_FRAMES) -> tuple[BaseException | None, list[_Stray]]:
    if depth:
        return _call(test, depth - 1)
    strays: list[_Stray] = []
    hooks = sys.unraisablehook, threading.excepthook
    sys.unraisablehook = lambda about: strays.append((sys, "unraisablehook", about))
    threading.excepthook = lambda about: strays.append((threading, "excepthook", about))
    try:
        test.runtest()
    except BaseException as error:
        return error, strays
    finally:
        sys.unraisablehook, threading.excepthook = hooks
    return None, strays


def _reenact(
    item: Any, following: pytest.Item | None, error: BaseException | None, strays: list[_Stray]
) -> None:
    """Let pytest run a function that does nothing but end as the test did."""

    def ending() -> None:
        for module, name, about in strays:
            getattr(module, name)(about)
        if error is not None:
            raise error

    item.obj = ending
    internals.runtestprotocol(item, nextitem=following)
