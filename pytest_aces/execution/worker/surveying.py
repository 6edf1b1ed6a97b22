"""The plugin that a traced job adds: it gives each test its own functions, inputs and changes."""

from __future__ import annotations

import sys
from collections.abc import Generator
from typing import Any

import pytest

from pytest_aces.execution.monitor.callers import caller_frame, module_of
from pytest_aces.execution.monitor.monitor import Monitor
from pytest_aces.execution.monitor.own_imports import globals_of
from pytest_aces.execution.monitor.unpatched import os
from pytest_aces.execution.worker.state import SharedState


class Surveying:
    def __init__(self, monitor: Monitor, modules_at_gate: set[str]) -> None:
        self._monitor, self._modules_at_gate = monitor, modules_at_gate
        self._state = SharedState(monitor.is_project_code)
        #: The variables that the project has set, and whether any Python code has read each since.
        self._is_read: dict[str, bool] = {}
        #: For each, the modules that were loaded before it could have borne on their import.
        self._unaffected: dict[str, set[str]] = {}
        #: Those of them that a library has read while it was imported.
        self._bearing: set[str] = set()
        monitor.on_putenv, monitor.on_getenv = self._on_putenv, self._on_getenv
        assert monitor.imports.tracer
        self._tracer = monitor.imports.tracer
        self._tracer.flushed_in = os.getpid()

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        # A doctest's module is the project's own.
        if type(collector) is pytest.Module:
            self._state.test_files.add(str(collector.path))

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, Any]:
        if not isinstance(collector, pytest.File):
            return (yield)
        self._state.changes()  # What came before this file was a conftest's doing.
        self._forget_inputs()
        report = yield
        self._report_changes()
        return report

    def pytest_collection_finish(self) -> None:
        self._state.changes()
        self._monitor.send("modules", self._installed(), bool(self._unaffected), len(sys.modules))
        self._monitor.on_putenv = self._monitor.on_getenv = lambda name: None

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        self._state.enter(item.module if isinstance(item, pytest.Function) else None)
        self._forget_inputs()
        outcome = yield
        self._report_changes()
        return outcome

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, object, object]:
        if fixturedef.scope == "function":
            return (yield)
        self._forget_inputs()
        value = yield
        is_local = fixturedef.scope in ("class", "module")
        self._state.watch_fixture(fixturedef.argname, value, is_local=is_local)
        return value

    def _forget_inputs(self) -> None:
        """Have the monitor forget its inputs for a new subject, since it reports each only once."""
        self._monitor.inputs.clear()

    def _report_changes(self) -> None:
        if changes := self._state.changes():
            self._monitor.send("changes", changes)

    def _on_putenv(self, name: Any) -> None:
        name = os.fsdecode(name)
        if name not in self._unaffected and self._monitor.culprit() is not None:
            self._unaffected[name], self._is_read[name] = _loaded(), False

    def _on_getenv(self, name: str) -> None:
        if name in self._unaffected and name not in self._bearing:
            self._is_read[name] = True
            if self._monitor.culprit() is None:
                self._bearing.add(name)
                self._unaffected[name] = _loaded()

    def _installed(self) -> list[str]:
        """Return what collection imported, apart from the project.

        A warm process can have it ready.
        """
        # A variable that no Python code reads is probably meant for a library's C code.
        bearing = self._bearing | {name for name, is_read in self._is_read.items() if not is_read}
        in_time = set(sys.modules).intersection(*(self._unaffected[name] for name in bearing))
        return [
            name
            for name in dict.fromkeys([*self._monitor.imports.begun, *sys.modules])
            if name in in_time and name not in self._modules_at_gate
            if (spec := globals_of(sys.modules.get(name)).get("__spec__"))
            and spec.has_location
            and spec.name == name
            and not self._monitor.is_project_code(os.path.realpath(spec.origin))
        ]


def _loaded() -> set[str]:
    """Return the modules that are loaded, apart from the packages that are being imported."""
    frame, busy = caller_frame(1), set()
    while frame:
        if frame.f_code.co_name == "<module>":
            busy.add(module_of(frame).partition(".")[0])
        frame = frame.f_back
    return {name for name in list(sys.modules) if name.partition(".")[0] not in busy}
