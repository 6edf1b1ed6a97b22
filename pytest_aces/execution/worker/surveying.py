"""The plugin that a traced job adds: it gives each test its own functions, inputs and changes."""

from __future__ import annotations

import sys
from collections.abc import Generator
from typing import Any

import pytest

from pytest_aces.execution.monitor.monitor import Monitor
from pytest_aces.execution.monitor.unpatched import os
from pytest_aces.execution.worker.state import SharedState


class Surveying:
    def __init__(self, monitor: Monitor, modules_at_gate: set[str]) -> None:
        self._monitor, self._modules_at_gate = monitor, modules_at_gate
        self._state = SharedState(monitor.is_project_code)
        #: The modules that were loaded before the project first changed the environment.
        self._modules_before_putenv: set[str] | None = None
        monitor.on_putenv = self._on_putenv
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
        self._monitor.send("modules", self._installed(), self._modules_before_putenv is not None)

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
        """The monitor reports each input once, so it must forget them for a new subject."""
        self._monitor.inputs.clear()

    def _report_changes(self) -> None:
        if changes := self._state.changes():
            self._monitor.send("changes", changes)

    def _on_putenv(self, name: Any) -> None:
        if self._modules_before_putenv is None and not os.fsdecode(name).startswith("PYTEST_"):
            self._modules_before_putenv = set(sys.modules)

    def _installed(self) -> list[str]:
        """What collection imported, apart from the project. A warm process can have it ready."""
        in_time = self._modules_before_putenv or sys.modules
        return [
            name
            for name in dict.fromkeys([*self._monitor.imports.begun, *sys.modules])
            if (module := sys.modules.get(name))
            and name in in_time
            and name not in self._modules_at_gate
            if (spec := object.__getattribute__(module, "__dict__").get("__spec__"))
            and spec.has_location
            and spec.name == name
            and not self._monitor.is_project_code(os.path.realpath(spec.origin))
        ]
